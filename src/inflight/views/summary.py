"""A trace in a few lines of plain text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from inflight.analysis.index import TraceIndex
from inflight.analysis.overlap import covered
from inflight.analysis.waits import Wait, WaitReason
from inflight.interpreter.collector import collector_paused
from inflight.trace.model import WORK, Finding, Kind, Op, Paging, Trace
from inflight.trace.verdict import verdict_of
from inflight.views import gaps, paging, startup_costs
from inflight.views.measures import critical_path_of, overlap_of
from inflight.views.verdicts import finding_title, gravest_first, lost_work, verdict
from inflight.views.wording import has_several_gpus, place, stream_name, whole_gpu
from inflight.views.words import count, duration, printable, short, times

_MAX_ROWS = 8
_PLURALS = {"copy": "copies", "peer copy": "peer copies", "prefetch": "prefetches"}
_REASONS = {  # these complete "the host waited ..."
    WaitReason.SYNC: "for {subject}",
    WaitReason.POLLING: "by polling {subject}",
    WaitReason.THREAD: "for another thread",
    WaitReason.FREE: "to free memory",
    WaitReason.PAGEABLE_COPY: "in a pageable {name}",
    WaitReason.SYNCHRONOUS_COPY: "in a synchronous {name}",
    WaitReason.FULL_QUEUE: "for room in a full queue",
    WaitReason.PREFETCH: "while the driver prepared a prefetch",
    WaitReason.SLOW_CALL: "inside a slow call (a first use, or a blocking launch)",
}


class ReportSection(NamedTuple):
    heading: str
    rows: list[str]

    def lines(self) -> list[str]:
        return [f"{self.heading}:", *(f"  {row}" for row in self.rows)] if self.rows else []


class Summary(NamedTuple):
    headline: str
    startup: ReportSection
    pages: ReportSection
    details: list[ReportSection]
    unchecked: ReportSection
    findings: tuple[Finding, ...]
    verdict: str

    def text(self, *, findings: bool = True) -> str:
        lines = [self.headline]
        for section in (self.startup, self.pages, *self.details, self.unchecked):
            lines += section.lines()
        if findings:
            for finding in self.findings:
                lines += ["", f"{finding_title(finding)}: {finding.message}"]
            lines += ["", self.verdict] if self.findings else [self.verdict]
        return printable("\n".join(lines))


@collector_paused()
def summarise(index: TraceIndex) -> Summary:
    trace, found = index.trace, index.waits
    added = sum(op.overhead for op in trace.ops)
    overhead = [f"added {duration(added)} to the host's time"] if added > 0.05 * trace.duration > 0 else []
    several = len(index.pieces) > 1 and not lost_work(trace)
    judged, rough = verdict_of(trace), dict.fromkeys(op.name for op in trace.ops if op.rough)
    details = [
        ReportSection("Work", _work(trace)),
        ReportSection("The host waited", _waits(trace, found)),
        ReportSection("Overlap", [str(overlap_of(index))] if several else []),
        ReportSection("Critical path", str(critical_path_of(index)).splitlines() if several else []),
        ReportSection(
            "Child processes", _capped([f"{short(name, 60)}: {_busy(own)}" for name, own in trace.children])
        ),
        ReportSection("Tracing", overhead),
        ReportSection(
            "Priced only roughly, by their arrays' sizes", [short(", ".join(rough), 200)] if rough else []
        ),
        ReportSection("Silenced by a comment", _capped([_silenced(finding) for finding in trace.silenced])),
        ReportSection("No trace can show", [gaps.BLIND_SPOTS[spot] for spot in judged.blind_spots]),
    ]
    startup = ReportSection(startup_costs.heading(trace), startup_costs.rows(trace))
    findings = gravest_first(trace.findings)
    # Remote access alone may be to mapped memory, which is not managed.
    is_managed = trace.residency or any(event.kind is not Paging.REMOTE for event in trace.page_events)
    pages = ReportSection(
        "Managed memory" if is_managed or trace.pages_unseen else "Mapped memory", paging.rows(trace)
    )
    headline = _headline(trace, found)
    unchecked = ReportSection("Not checked for races", _capped(gaps.rows(judged.unseen)))
    return Summary(headline, startup, pages, details, unchecked, findings, verdict(trace, judged))


def _silenced(finding: Finding) -> str:
    lines = " and ".join(map(str, finding.lines))
    return f"{finding_title(finding)}, line {lines}: {short(finding.reason, 100)}"


def _headline(trace: Trace, found: list[Wait]) -> str:
    faults = paging.holding_host(trace)
    held = f", and lost {duration(paging.time_of(faults))} to page faults" if faults else ""
    return (
        f"{duration(trace.duration)} in all, {trace.device.label}. "
        f"{_busy(trace)}; the host waited for {duration(_waited(found))}{held}."
    )


def _busy(trace: Trace) -> str:
    if lost_work(trace):
        return "The GPU faulted, so its busy time is unknown"
    spans: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for op in trace.ops:
        if op.kind in WORK and op.kind is not Kind.CALLBACK and op.start is not None and op.end is not None:
            spans[trace.gpu_of(op)].append((op.start, op.end))
    if not spans or not has_several_gpus(trace):
        return f"The GPU was busy for {duration(covered(spans[0]))}"
    return ", ".join(
        f"GPU {gpu} {'' if at else 'was busy '}for {duration(covered(spans[gpu]))}"
        for at, gpu in enumerate(sorted(spans))
    )


def _noun(op: Op) -> str:
    return op.transfer._replace(staged=False).label if op.kind is Kind.COPY and op.transfer else op.kind.value


def _work(trace: Trace) -> list[str]:
    tallies: dict[int, Counter[str]] = defaultdict(Counter)
    for op in trace.ops:
        if op.kind in WORK and op.stream is not None:
            tallies[op.stream][_noun(op)] += 1
    several = has_several_gpus(trace)
    rows = []
    for stream in sorted(tallies, key=lambda stream: (trace.streams[stream].gpu, stream)):
        name, gpu = short(stream_name(trace, stream)), f"GPU {trace.streams[stream].gpu}"
        where = f" on {gpu}" if several and gpu not in name else ""
        work = ", ".join(count(n, noun, _PLURALS.get(noun, "")) for noun, n in tallies[stream].items())
        rows.append(f"{name}{where}: {work}")
    return _capped(rows)


def _waits(trace: Trace, found: list[Wait]) -> list[str]:
    others = _one_per_file(wait.op for wait in found)
    groups: dict[object, list[Wait]] = defaultdict(list)
    for wait in found:
        groups[wait.op.location].append(wait)
    rows = []
    for group in sorted(groups.values(), key=_waited, reverse=True):
        first, *rest = dict.fromkeys(wait_reason(trace, *wait) for wait in group)
        reason = short(first, 80) + (f", and for {count(len(rest), 'other reason')}" if rest else "")
        rows.append(f"{place(group[0].op, *others)}{times(len(group))}: {duration(_waited(group))} {reason}")
    return _capped(rows)


def wait_reason(trace: Trace, op: Op, reason: WaitReason) -> str:
    subject = whole_gpu(trace, op.gpu) if op.stream is None else stream_name(trace, op.stream)
    return _REASONS[reason].format(subject=subject if op.event is None else "an event", name=op.name)


def _one_per_file(ops: Iterable[Op]) -> list[Op]:
    """Operations from up to two files, enough for `place` to tell whether a line needs its file."""
    return list({op.source.file: op for op in ops if op.source}.values())[:2]


def _waited(found: list[Wait]) -> float:
    return covered((wait.op.host_start, wait.op.host_end) for wait in found)


def _capped(rows: list[str]) -> list[str]:
    if len(rows) <= _MAX_ROWS + 1:
        return rows
    return [*rows[:_MAX_ROWS], f"and {len(rows) - _MAX_ROWS:,} more"]
