"""A trace's verdict in a sentence or two, and the titles and order of its findings."""

from __future__ import annotations

from collections import Counter

from inflight.trace.model import RACES, WORK, Finding, FindingKind, Kind, Op, Spelling, Trace
from inflight.trace.verdict import Coverage, Outcome, RaceVerdict, verdict_of
from inflight.views import gaps
from inflight.views.words import count, short, times

# Any other kind is a note on performance, and comes after these.
_GRAVITY: dict[str, int] = {
    FindingKind.FAULT: 0,
    **dict.fromkeys(RACES, 1),
    FindingKind.LATE_FORK: 2,
    FindingKind.LATE_VARIABLE: 3,
}
_NOUNS = {
    FindingKind.RACE: ("race", "races"),
    FindingKind.POSSIBLE_RACE: ("possible race", "possible races"),
    FindingKind.LATE_FORK: ("fork after CUDA started", "forks after CUDA started"),
    FindingKind.LATE_VARIABLE: ("variable set too late", "variables set too late"),
}
_TITLES: dict[str, str] = {
    FindingKind.FAULT: "The GPU faulted",
    FindingKind.LATE_FORK: "A fork after CUDA started",
    FindingKind.LATE_VARIABLE: "A variable set too late",
    FindingKind.HIDDEN_SYNC: "A hidden wait",
    FindingKind.PAGEABLE_COPY: "A copy with pageable memory",
    FindingKind.DEFAULT_STREAM: "The default stream holds work back",
    FindingKind.NEEDLESS_SYNC: "A needless wait",
    FindingKind.TIMING: "A timing that may mislead",
    FindingKind.FIRST_LAUNCH: "A first launch costs extra",
    FindingKind.LAUNCH_BOUND: "Launches set the pace",
    FindingKind.ONE_STREAM: "Independent chunks share one stream",
    FindingKind.NOT_CAPTURED: "The graph does not hold this work",
    FindingKind.GPU_FULL: "The GPU is full",
    FindingKind.PAGE_FAULTS: "Pages came one fault at a time",
    FindingKind.PING_PONG: "Pages went back and forth",
    FindingKind.THRASHING: "Pages were evicted and fetched again",
    FindingKind.STAGED_PEER_COPY: "A copy between GPUs went through the host",
}
_CPUS_CLOCK = "The clocks of `time` measure the simulation, and say nothing of a GPU: use `inflight.clock()`."


def is_error(finding: Finding) -> bool:
    return finding.kind in _GRAVITY


def gravest_first(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: _GRAVITY.get(finding.kind, len(_GRAVITY))))


def finding_title(finding: Finding) -> str:
    title = _TITLES.get(finding.kind) or finding.kind.replace("-", " ").capitalize()
    where = f", in `{short(finding.process, 60)}`" if finding.process else ""
    return title + where + times(finding.occurrences)


def verdict(trace: Trace, judged: RaceVerdict | None = None) -> str:
    judged, kinds = judged or verdict_of(trace), Counter(finding.kind for finding in trace.findings)
    found = " and ".join(count(kinds[kind], *nouns) for kind, nouns in _NOUNS.items() if kinds[kind])
    notes = sum(number for kind, number in kinds.items() if kind not in _GRAVITY)
    sentences = [
        fault_sentence(trace) or ("The GPU faulted." if kinds[FindingKind.FAULT] else ""),
        f"Found {found}." if found else "",
        _all_clear(judged.covered) if judged.outcome is Outcome.CLEAN else "",
        gaps.sentence(judged.unseen, has_race=any(kinds[kind] for kind in RACES)),
        _CPUS_CLOCK if reads_the_cpus_clock(trace) else "",
        f"A comment silences {count(len(trace.silenced), 'finding')}." if trace.silenced else "",
        f"There {'is' if notes == 1 else 'are'} {count(notes, 'note')} on performance." if notes else "",
    ]
    return " ".join(filter(None, sentences))


def reads_the_cpus_clock(trace: Trace) -> bool:
    """Whether simulated code has timed something with a clock of `time`. In a check, those have a value."""
    readings = (op for op in trace.ops if op.kind is Kind.TIMER and op.value is None)
    return trace.device.simulated and any(op.spelling is Spelling.DIFFERENCE for op in readings)


def _all_clear(covered: Coverage) -> str:
    if not covered.work:
        return "There was no GPU work, so there was nothing to check for races."
    places = [count(covered.streams, "stream")]
    if covered.threads > covered.processes:
        places.append(count(covered.threads, "thread"))
    if covered.processes > 1:
        places.append(count(covered.processes, "process", "processes"))
    on_host = covered.host_accesses and count(covered.host_accesses, "host access", "host accesses")
    work = f"{count(covered.work, 'GPU operation')} ({', '.join(places)})"
    return f"No race found in {work} and {on_host}." if on_host else f"No race found in {work}."


def lost_work(trace: Trace) -> list[Op]:
    """Work that was queued, and whose times the fault destroyed."""
    if not trace.fault:
        return []
    return [op for op in trace.ops if op.kind in WORK and (op.start is None or op.end is None)]


def fault_sentence(trace: Trace) -> str:
    """Empty without a fault."""
    if not trace.fault:
        return ""
    error, lost = short(trace.fault.partition(":")[0]), len(lost_work(trace))
    missing = f", and the times of {count(lost, 'operation')} are missing" if lost else ""
    return f"The GPU faulted ({error}){missing}."
