"""The HTML around a picture: the verdict and findings, captions, and the rest folded away."""

from __future__ import annotations

import re
import sys
from html import escape
from itertools import groupby

from inflight.trace.model import RACES, Finding, FindingKind, Trace
from inflight.views.summary import ReportSection, Summary
from inflight.views.verdicts import finding_title, gravest_first, is_error
from inflight.views.words import NO_MATH, WRAPPED, count, printable

_MAX_OPEN = 5  # further findings are folded away
# Text keeps the theme's colours. These only tint borders, and show on light and on dark.
_ERROR_ACCENT, _DOUBT_ACCENT, _PLAIN_ACCENT = "solid #D55E00", "dashed #D55E00", "solid #8C96A0"


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def report(summary: Summary, trace: Trace, *, findings: bool = True) -> str:
    """What stands under a timeline."""
    parts = [_section(summary.startup), _section(summary.pages)]
    folded = [_paragraph(summary.headline), *map(_section, summary.details)]
    unchecked = _section(summary.unchecked)
    if findings:
        parts += [_headline(summary.verdict), listed(trace), unchecked]
    else:
        folded.append(unchecked)
    return _column([*parts, details("Times and waits", folded)])


def listed(trace: Trace, panel: int = 0) -> str:
    """The findings, the gravest first. The live view gives each a button, by its panel and its number."""
    numbers = {id(finding): number for number, finding in enumerate(trace.findings)}
    parts = [_finding(one, f"{panel}:{numbers[id(one)]}") for one in gravest_first(trace.findings)]
    if rest := parts[_MAX_OPEN:]:
        parts[_MAX_OPEN:] = [details(count(len(rest), "more finding"), rest)]
    return "".join(parts)


def captioned(caption: list[str], folded: ReportSection | None = None, more: str = "") -> str:
    """A few lines, the first of them in bold. `more` is HTML."""
    first, *rest = caption
    parts = ['<div class="inflight-caption">', _headline(first), *map(_paragraph, rest), "</div>"]
    if folded and folded.rows:
        parts.append(details(folded.heading, list(map(_paragraph, folded.rows))))
    return _column([*parts, more])


def side_by_side(outputs: list[tuple[str, str]]) -> str:
    """Headings, each over its printed text. Nothing if there is no text."""
    style = f"flex:1 1 240px;min-width:0;padding-left:10px;border-left:3px {_PLAIN_ACCENT}"
    columns = "".join(
        f'<div style="{style}">{_headline(heading)}<pre style="margin:0;{WRAPPED}">'
        f"{escape(printable(text))}</pre></div>"
        for heading, text in outputs
    )
    row = f'<div style="display:flex;flex-wrap:wrap;gap:12px;margin:8px 0">{columns}</div>'
    return row if any(text for _, text in outputs) else ""


def buttons_for_a_race(trace: Trace) -> str:
    """A place for the live view's buttons, where a check's verdict stands in for the findings."""
    races = (number for number, finding in enumerate(trace.findings) if finding.kind in RACES)
    return next((f'<div data-finding="0:{number}"></div>' for number in races), "")


def _column(parts: list[str]) -> str:
    return f'<div style="max-width:900px">{"".join(parts)}</div>'


def _headline(text: str) -> str:
    return f'<div style="margin:6px 0"><strong>{_inline(text)}</strong></div>'


def remark(text: str, accent: str = _PLAIN_ACCENT) -> str:
    """A few paragraphs beside a coloured rule."""
    paragraphs = "".join(map(_paragraph, text.splitlines()))
    style = f"margin:8px 0;padding-left:10px;max-width:60em;border-left:3px {accent}"
    return f'<div class="{NO_MATH}" style="{style}">{paragraphs}</div>'


def box_opening(heading: str, note: str) -> str:
    """What follows, up to `</details>`, is in view and can be folded away."""
    title = f'<summary style="cursor:pointer"><strong>{_inline(heading)}</strong></summary>'
    style = f"margin:10px 0;padding:6px 10px;border:1px {_PLAIN_ACCENT};border-radius:4px"
    return f'<details open style="{style}">{title}{_paragraph(note)}'


def _finding(finding: Finding, key: str) -> str:
    blocks = [f"<strong>{_inline(finding_title(finding))}</strong>"]
    for quoted, lines in groupby(finding.message.split("\n"), key=lambda line: line.startswith("    ")):
        if quoted:
            source = escape(printable("\n".join(line[4:] for line in lines)))
            blocks.append(f'<pre style="margin:4px 0 4px 16px;{WRAPPED}">{source}</pre>')
        else:
            blocks += map(_paragraph, lines)
    accent = _ERROR_ACCENT if is_error(finding) else _PLAIN_ACCENT
    accent = _DOUBT_ACCENT if finding.kind == FindingKind.POSSIBLE_RACE else accent
    style = f"margin:8px 0;padding-left:10px;border-left:3px {accent}"
    return f'<div data-finding="{key}" style="{style}">{"".join(blocks)}</div>'


def _section(section: ReportSection) -> str:
    if not section.rows:
        return ""
    rows = "".join(f"<li>{_inline(row)}</li>" for row in section.rows)
    return f'{_paragraph(section.heading + ":")}<ul style="margin:0 0 4px">{rows}</ul>'


def details(heading: str, parts: list[str]) -> str:
    return f'<details><summary style="cursor:pointer">{_inline(heading)}</summary>{"".join(parts)}</details>'


def _paragraph(text: str) -> str:
    return f'<div style="margin:2px 0">{_inline(text)}</div>'


def _inline(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(printable(text)))
