"""A timeline as data, placed by lane and time. The browser and matplotlib each paint it at their own scale.

browser/types.js describes the same fields.
"""

from __future__ import annotations

from msgspec import Struct, field

from inflight.views.looks import Look
from inflight.views.window import Window


class Lane(Struct):
    name: str
    caption: str
    height: float
    headroom: float  # above it, for labels
    role: str = ""  # "host", "stream", or neither
    heading: str = ""  # of the group of lanes that starts here
    life: Window | None = None  # of a host thread


class QuotedLine(Struct, frozen=True, array_like=True):
    file: str  # or cell
    line: int
    code: str


class Description(Struct, frozen=True):
    """What is said of an item. Items that differ only in their times share one."""

    what: str
    where: str = ""  # ", line 3", with its cell unless that is the recording's own
    facts: tuple[str, ...] = ()
    stack: tuple[QuotedLine, ...] = ()  # innermost first


class SceneItems(Struct):
    """All that can be drawn or pointed at, by columns. Item n is operation n's call; others follow."""

    start: list[float]
    end: list[float]
    lane: list[int]
    description: list[int]
    op: list[int]  # -1 if it is no operation


class Series(Struct):
    """Items of one look in one lane, in order of their starts."""

    look: Look
    lane: int
    top: float  # below the top of the lane. A mark is centred here
    bottom: float
    items: list[int]
    legend: list[Look]
    faded: bool = False
    levels: list[float] = field(default_factory=list)  # for a curve: each item's share of the lane's height


class Caption(Struct):
    """A label that comes before the items' own: of a race's end, or of many items together."""

    lane: int
    start: float
    end: float
    look: Look
    texts: list[str]  # the fullest first
    is_solid: bool = False  # it may be written on what it names
    is_total: bool = False  # and so untrue of a part


class Arrows(Struct):
    """From the end of each of `sources` to the start of its target."""

    look: Look
    sources: list[int]
    targets: list[int]


class FindingMarker(Struct):
    """A finding: its items, and for a race its look and the words of its badge."""

    items: list[int]
    calls: list[QuotedLine | None]  # for each item, the one in its stack that sets it apart from the others
    look: Look | None = None
    badges: list[str] = field(default_factory=list)


class PageMap(Struct):
    """Where one allocation's pages were, from each of `times` on."""

    lane: int
    times: list[float]
    states: list[str]
    legend: dict[str, Look]  # by a cell's character
    addresses: list[str]  # at the bottom and the top
    words: list[str]  # before the first of `times`, and from each


class Reasons(Struct):
    """By operation: those that come directly before it, and what held it until it started."""

    firsts: list[int]  # operation n has `before[firsts[n] : firsts[n + 1]]`
    before: list[int]
    holder: list[int]  # -1 for none
    hold: list[int]  # in `sentences`; -1 if it is no work
    sentences: list[str]  # `{}` stands for the holder


class Panel(Struct):
    """One trace."""

    title: str
    total: str
    device: str
    duration: float
    operations: int
    items: SceneItems
    alert: str = ""
    lanes: list[Lane] = field(default_factory=list)
    descriptions: list[Description] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)
    arrows: list[Arrows] = field(default_factory=list)
    notices: list[FindingMarker] = field(default_factory=list)  # one for each of the trace's findings
    maps: list[PageMap] = field(default_factory=list)
    remarks: list[tuple[int, float | None, str]] = field(default_factory=list)  # a lane, from when, the words
    reasons: Reasons | None = None


class Scene(Struct):
    panels: list[Panel]
    window: Window  # what is shown first
    notes: list[str]
    cursor: float | None = None  # a residency map has one
