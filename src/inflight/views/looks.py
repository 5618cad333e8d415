"""How things look, for both painters: colours (Okabe and Ito's, Tol's, and greys), and symbols that say
the same without colour."""

from __future__ import annotations

import math
from enum import StrEnum
from typing import Any

from msgspec import Struct, structs

from inflight.trace.model import HOST, Direction, Kind, Op, Paging, StageKind

WHITE = "#FFFFFF"
INK = "#1F2429"
MUTED = "#5F6973"
FAINT = "#AEB6BE"
GRID = "#E9ECEF"
TRACK = "#F0F2F4"
VERMILION = "#D55E00"

Point = tuple[float, float]
Outlines = tuple[tuple[Point, ...], ...]


class Shape(StrEnum):
    BAND = "band"  # behind the bars; neighbours join
    BAR = "bar"
    LEVEL = "level"  # a step of a curve
    MARK = "mark"  # a moment
    LINE = "line"


class Look(Struct, frozen=True, cache_hash=True):
    """A mark is `symbol` in `fill` and `edge`, with `detail` in `ink`. A bar has `symbol` in `ink`."""

    name: str  # in the legend
    fill: str | None
    ink: str = INK
    symbol: Outlines = ()
    edge: str | None = None
    form: Shape = Shape.BAR
    width: float = 0.5  # of the edge
    dashes: tuple[float, ...] = ()
    detail: Outlines = ()
    hatched: bool = False
    one: str = "{what}{where}"  # its label. Without one, it is named only when pointed at
    many: str = "{count} \N{MULTIPLICATION SIGN} {what}{where}"

    def but(self, **changes: Any) -> Look:
        return structs.replace(self, **changes)

    @property
    def pale(self) -> str:
        channels = bytes.fromhex((self.fill or WHITE)[1:])
        return "#" + "".join(f"{round(255 - 0.28 * (255 - channel)):02X}" for channel in channels)


def ring(radius: float, corners: int = 16) -> tuple[Point, ...]:
    turns = (2 * math.pi * corner / corners for corner in range(corners))
    return tuple((round(radius * math.sin(turn), 2), round(-radius * math.cos(turn), 2)) for turn in turns)


def _block(left: float, top: float, right: float, bottom: float) -> tuple[Point, ...]:
    return (left, top), (right, top), (right, bottom), (left, bottom)


def _chevrons(sign: int) -> Outlines:
    return tuple(((-3.5, sign * (y + 2)), (0, sign * (y - 2)), (3.5, sign * (y + 2))) for y in (-2, 2))


_UP: Outlines = (((0, -3.5), (3.5, 3), (-3.5, 3)),)
_DOWN: Outlines = (((0, 3.5), (3.5, -3), (-3.5, -3)),)
_LEFT: Outlines = (((3, -3.5), (-3.5, 0), (3, 3.5)),)
_RIGHT: Outlines = (((-3, -3.5), (3.5, 0), (-3, 3.5)),)
_ACROSS: Outlines = (_block(-3.5, -2.5, 3.5, -1), _block(-3.5, 1, 3.5, 2.5))
_HOURGLASS: Outlines = (((-3.2, -4.5), (3.2, -4.5), (0.5, 0), (3.2, 4.5), (-3.2, 4.5), (-0.5, 0)),)
_MINUS: Outlines = (_block(-3, -0.8, 3, 0.8),)
_PLUS: Outlines = (*_MINUS, _block(-0.8, -3, 0.8, 3))
_SQUARE: Outlines = (_block(-2.5, -2.5, 2.5, 2.5),)
_BOLT: Outlines = (((1.5, -5), (-3.5, 1), (-0.5, 1), (-1.5, 5), (3.5, -1), (0.5, -1)),)
_STACK: Outlines = tuple(_block(-3.5, y - 0.9, 3.5, y + 0.9) for y in (-3, 0, 3))
_REWIND: Outlines = (((3.5, -3.5), (-2, 0), (3.5, 3.5)), _block(-3.5, -3.5, -2, 3.5))
_SWAP: Outlines = (((-4.5, 0), (-0.8, -3.5), (-0.8, 3.5)), ((4.5, 0), (0.8, -3.5), (0.8, 3.5)))
_ALERT: Outlines = (_block(-1, -4.2, 1, 1), _block(-1, 2.2, 1, 4.2))
_EJECT: Outlines = (((0, -4), (4, 1), (-4, 1)), _block(-4, 2.2, 4, 3.8))
_PRONG = (2.3, -3.8), (3.5, -3), (0.7, 0.5), (0.7, 4)
_FORK: Outlines = (((0, -1), *_PRONG, *((-x, y) for x, y in reversed(_PRONG))),)
_CROSS: Outlines = tuple(((-4 * s, -3), (-3 * s, -4), (4 * s, 3), (3 * s, 4)) for s in (-1, 1))
_TAG: Outlines = (((0, -7), (5.5, -2), (5.5, 5), (-5.5, 5), (-5.5, -2)),)

KERNEL = Look("kernel", "#0072B2", WHITE)
UPLOAD = Look("upload", "#009E73", WHITE, _UP)
DOWNLOAD = Look("download", "#56B4E9", symbol=_DOWN)
COPY = Look("other copy, or memset", "#CC79A7", symbol=_ACROSS)
PEER = Look("peer copy", "#AA4499", WHITE, _SWAP)
PREFETCH_IN = Look("prefetch to a GPU", "#117733", WHITE, _chevrons(1))
PREFETCH_OUT = Look("prefetch to the host", "#A6D8B0", symbol=_chevrons(-1))
LEG_OUT = DOWNLOAD.but(name="staged copy: out to the host", one="{what}{where}: out to the host")
LEG_IN = UPLOAD.but(name="staged copy: on to the GPU", one="on to the other GPU", many="on to the other GPU")
CALLBACK = Look("callback", "#F0E442", symbol=_PLUS, edge="#B5AA1E")
CPU = Look("CPU work", "#5E6872", WHITE)
SLEEP = Look("sleep", "#DDE1E5", edge=FAINT)
COMPILE = Look("compilation", "#2F353B", WHITE, _SQUARE)
WAIT = Look("host waits", "#E69F00", symbol=_HOURGLASS, one="waits{where}", many="waits {count} times{where}")
MISSING = Look("times missing", WHITE, edge=VERMILION, width=1, dashes=(4, 3))
MEMORY = Look("GPU memory", "#4F6D8A", form=Shape.LEVEL, many="{what}")

CROWDED = KERNEL.but(name="many short bars (solid: share of time busy)")

# What is added to a bar's own look.
UNCHECKED = KERNEL.but(name="not checked for races", hatched=True)
CRITICAL = Look("on the critical path (the rest is faded)", None, edge=INK, width=2)
# What replaces it, when another operation is selected.
BEFORE = Look("guaranteed before", "#44546A", WHITE, _LEFT)
AFTER = Look("guaranteed after", "#BBDDF2", symbol=_RIGHT)
UNORDERED = Look("not ordered with it", "#F2C14E", hatched=True)

RUNNING = Look("host runs", TRACK, form=Shape.BAND, one="")
IN_CALL = Look("inside a call", "#C9CFD5", form=Shape.BAND, one="")
OVERHEAD = Look("added by tracing", WHITE, edge=MUTED, form=Shape.BAND, width=0.75, dashes=(1.5, 1.5), one="")
HELD_UP = Look("host held up by start-up", "#D9D2EE", form=Shape.BAND, one="{what}")


def _mark(name: str, symbol: Outlines, detail: Outlines = (), **changes: Any) -> Look:
    return Look(name, WHITE, INK, symbol, INK, Shape.MARK, 1.2, detail=detail, one="").but(**changes)


def _named_mark(name: str, symbol: Outlines, detail: Outlines = (), **changes: Any) -> Look:
    return _mark(name, symbol, detail, one="{what}{where}").but(**changes)


_LATE: dict[str, Any] = {"fill": VERMILION, "edge": VERMILION, "ink": WHITE}
CALL = _mark("launch or other call", (_block(0, -5, 1, 5),), fill=INK, edge=None)
EVENT = _mark("event recorded", (ring(4.5, 4),))
ALLOCATE = _mark("stream allocates", (_block(-4.5, -4.5, 4.5, 4.5),), _PLUS)
FREE = ALLOCATE.but(name="stream frees", detail=_MINUS)
TIMER = _mark("timer read", (ring(4.5),), (_block(-0.5, -3, 0.5, 0.5), _block(0, -0.5, 2.5, 0.5)))
READ = _mark("host reads an array", (ring(3.2),))
WRITE = _mark("host writes an array", (ring(4),), fill=INK, edge=WHITE, width=0.8)
ADVICE = _named_mark("advice", (((-0.6, 6), (-0.6, -6), (7, -3), (0.6, 0), (0.6, 6)),), fill=INK, edge=None)
LOST = _named_mark(
    "launched; its times are missing", _CROSS, fill=VERMILION, edge=None, one="launch {what}{where}"
)
INSTANTS = {
    (StageKind.VARIABLE, False): _named_mark("variable set", _TAG, one="{what}"),
    (StageKind.VARIABLE, True): _named_mark(
        "variable set too late", _TAG, _ALERT, one="too late: {what}", **_LATE
    ),
    (StageKind.FORK, False): _named_mark("fork", (ring(6.5),), _FORK, one="fork", many="{count} forks"),
    (StageKind.FORK, True): _named_mark(
        "fork after CUDA started",
        (ring(6.5),),
        _ALERT,
        one="fork after CUDA started",
        many="{count} forks after CUDA started",
        **_LATE,
    ),
}


def _line(name: str, colour: str, width: float, *dashes: float) -> Look:
    return Look(name, None, edge=colour, form=Shape.LINE, width=width, dashes=dashes)


QUEUED = _line("from launch to start", FAINT, 0.7)
EVENT_WAIT = _line("waits for an event", INK, 1.3)
LIBRARY_WAIT = _line("wait added by a library", MUTED, 1.5, 1.5, 2)
BARRIER = _line("default-stream barrier", INK, 1.3, 4.5, 2.5)
STUCK = _line("a load waits for running work", "#882255", 1.5, 3, 2)
RACE = Look("race", None, edge=VERMILION, width=2.2)
POSSIBLE_RACE = Look("possible race", None, edge=VERMILION, width=1.6, dashes=(4, 2.5))

STAGES = {
    StageKind.IMPORT: Look("import", "#DDCC77", symbol=_RIGHT),
    StageKind.DRIVER: Look("driver starts", "#332288", WHITE, _BOLT),
    StageKind.CONTEXT: Look("context is created", "#66C2B3", symbol=(ring(3.5),)),
    StageKind.MODULE: Look("module loads", "#882255", WHITE, _STACK),
    StageKind.FUNCTION: Look("kernel loads", "#EE99AA", symbol=(ring(4, 4),)),
    StageKind.RESET: Look("device is reset", "#6B6B1F", WHITE, _REWIND),
}
PAGING = {
    Paging.FAULT: Look("page faults", "#882255", WHITE, _ALERT, many="{what}{where}"),
    Paging.MIGRATION: Look("pages move on demand", "#EE99AA", symbol=_RIGHT),
    Paging.EVICTION: Look("pages are evicted", "#2F353B", WHITE, _EJECT),
    Paging.REMOTE: Look("remote access", "#999933", symbol=(ring(3.5),)),
}

# By the characters of `Residency.cells`. The host is light and GPU 0 dark, so that grey tells them apart.
_GPUS = (
    "#332288",
    "#44AA99",
    "#882255",
    "#88CCEE",
    "#117733",
    "#AA4499",
    "#6B6B1F",
    "#0072B2",
    "#663300",
    INK,
)
CELLS = {
    "h": "#EEDD99",
    **{str(gpu): colour for gpu, colour in enumerate(_GPUS)},
    "b": "#CC6677",  # and striped
    ".": "#FAFBFC",
    "?": FAINT,
}

# On a dark page, for all but the ink on a bar. Other colours stay.
DARK = {
    WHITE: "#16191D",
    INK: "#E8ECF0",
    MUTED: "#A5AFB9",
    FAINT: "#66707A",
    GRID: "#2B3036",
    TRACK: "#272C32",
    "#C9CFD5": "#4A525B",
    "#D9D2EE": "#433B63",
    "#2F353B": "#565F69",
    "#332288": "#5B4BC4",
    "#882255": "#A8386F",
    "#44546A": "#55677F",
    "#FAFBFC": "#1D2126",
}

_BY_KIND = {Kind.KERNEL: KERNEL, Kind.CALLBACK: CALLBACK, Kind.COMPILE: COMPILE}
_BY_DIRECTION = {Direction.UPLOAD: UPLOAD, Direction.DOWNLOAD: DOWNLOAD, Direction.PEER: PEER}


def prefetch_to(place: int | None) -> Look:
    return PREFETCH_OUT if place == HOST else PREFETCH_IN


def look_of(op: Op) -> Look:
    if op.kind is Kind.CPU:
        return SLEEP if op.idle else CPU
    if op.kind is Kind.COPY and op.transfer:
        return _BY_DIRECTION.get(op.transfer.direction, COPY)
    if op.kind is Kind.PREFETCH:
        return prefetch_to(op.pages.place if op.pages else None)
    return _BY_KIND.get(op.kind, COPY)
