"""The one place where a finding's fields become sentences."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from inflight.analysis.findings import diagnose
from inflight.analysis.findings.base import IGNORE, Cause, Diagnosis
from inflight.analysis.findings.launch_bound import LaunchBound
from inflight.analysis.findings.needless_sync import NeedlessSync
from inflight.analysis.findings.page_faults import PageFaults
from inflight.analysis.findings.ping_pong import PingPong
from inflight.analysis.findings.race import Race
from inflight.analysis.findings.staged_peer_copy import StagedPeerCopy
from inflight.analysis.findings.stale_graph import StaleGraph
from inflight.analysis.findings.timing import MisleadingTiming
from inflight.analysis.findings.too_late import TooLate
from inflight.interpreter.collector import collector_paused
from inflight.trace.model import PYTORCH, Access, Child, Finding, Kind, Op, StageKind, Trace, deadline_of
from inflight.views.findings import sentences
from inflight.views.wording import actor, line_name, parting_call, quotes, stream_name, whole_gpu
from inflight.views.words import size


@collector_paused()
def analyse(trace: Trace) -> Trace:
    """The trace with its findings filled in, the gravest first, and then its children's."""
    every = [
        as_finding(one, message(trace, one))._replace(reason=_reason_to_ignore(one))
        for one in diagnose(trace)
    ]
    findings, silenced = ([one for one in every if bool(one.reason) is wanted] for wanted in (False, True))
    children = tuple(child._replace(trace=analyse(child.trace)) for child in trace.children)
    silenced += [
        one._replace(ops=(), pairs=(), process=name) for name, own in children for one in own.silenced
    ]
    return replace(
        trace, findings=(*findings, *_findings_of(children)), children=children, silenced=tuple(silenced)
    )


def _reason_to_ignore(found: Diagnosis) -> str:
    """From a comment on one of its lines, or on a call that led there."""
    lines = (call.text for source in found.sources for call in source.stack)
    comments = filter(None, map(IGNORE.search, lines))
    return next((comment[2].strip() for comment in comments if comment[1] == found.kind), "")


def _findings_of(children: tuple[Child, ...]) -> list[Finding]:
    """A pool's workers all run the same code, so what several have in common is told once."""
    merged: dict[object, Finding] = {}
    for child in children:
        for found in child.trace.findings:
            key = found.kind, found.cause, *(child.trace.ops[op].location for op in found.ops)
            first = merged.get(key) or found._replace(ops=(), pairs=(), occurrences=0, process=child.name)
            merged[key] = first._replace(occurrences=first.occurrences + found.occurrences)
    return list(merged.values())


def as_finding(found: Diagnosis, text: str) -> Finding:
    lines, ops = tuple(dict.fromkeys(one.line for one in found.sources)), tuple(op.id for op in found.ops)
    cause, fix = found.cause.value, found.fix.value
    pairs = tuple((first.id, second.id) for first, second in found.pairs)
    return Finding(found.kind.value, text, lines, ops, found.occurrences, cause, fix, found.arrays, pairs)


def message(trace: Trace, found: Diagnosis) -> str:
    """What happened and why, the lines, and the fix."""
    opening = "" if isinstance(found, StaleGraph) else sentences.OPENINGS.get(found.kind, "")
    story = f"{opening} {sentences.CAUSES[found.cause]}".strip()
    if isinstance(found, Race) and found.further:
        story += sentences.FURTHER
    is_torch = any(PYTORCH in (op.library, trace.ops[op.id - 1].library) for op in found.ops)  # or its wait
    fix = (sentences.FIXES | sentences.TORCH_FIXES if is_torch else sentences.FIXES)[found.fix]
    if found.cause is Cause.UNKNOWN_ELEMENTS:
        fix = sentences.OWN_SLICES + fix
    words = _words(trace, found)
    lines = quotes(found.sources, trace.home_file)
    return "\n".join([story.format_map(words), *lines, f"Fix: {fix.format_map(words)}"])


def cause_sentence(trace: Trace, found: Diagnosis) -> str:
    return sentences.CAUSES[found.cause].format_map(_words(trace, found))


class _Mention(NamedTuple):
    """The ways in which a sentence can speak of an operation."""

    on: str  # "On line 2, called from line 7"
    line: str  # "line 2, called from line 7"
    call: str  # "line 7", beside which a fix belongs
    who: str
    name: str
    stream: str
    gpu: int
    device: str


def _mention(trace: Trace, op: Op, ops: tuple[Op, ...]) -> _Mention:
    """`ops` are those of the finding."""
    on, line, call = "Outside your code", "the code that follows", "the code that follows"
    if source := op.source:
        # Only calls from one thread's own code have stacks that can be compared.
        is_one_stack = all((one.thread, one.parent, one.replay) == (op.thread, None, None) for one in ops)
        sources = [one.source for one in ops if one.source]
        calls = [parting_call(one, sources) if is_one_stack else one.stack[0] for one in (source, *sources)]
        files = {trace.home_file or source.file, *(one.file for one in (source, *sources, *calls))}
        line, call = line_name(source, files), line_name(calls[0], files)
        line += "" if line == call else f", called from {call}"
        on = f"On {line}"
    stream, gpu = stream_name(trace, trace.stream_of(op)), trace.gpu_of(trace.owner(op))
    return _Mention(
        on, line, call, actor(trace, op), op.subject or op.name, stream, gpu, whole_gpu(trace, gpu)
    )


def _words(trace: Trace, found: Diagnosis) -> dict[str, Any]:
    """What the sentences' placeholders stand for: the record's fields, and a few phrases made from them."""
    fields = structs.asdict(found) | {"culprit": next(iter(found.ops), None)}
    words: dict[str, Any] = {
        name: _mention(trace, value, found.ops) if isinstance(value, Op) else value
        for name, value in fields.items()
    }
    several = trace.numbers_gpus
    match found:
        case Race():
            words |= _race_words(found, words["first"], words["second"])
            polls = (line_name(one, {trace.home_file or one.file, one.file}) for one in trace.polls)
            words["poll"] = " or ".join(polls) or "another line"
        case TooLate(step, deadline):
            by_driver = deadline_of(step.name) is StageKind.DRIVER
            words["on"] = f"On line {step.source.line}" if step.source else "Outside your code"
            words["when"] = f"on line {deadline.source.line}" if deadline and deadline.source else "earlier"
            words["passed"] = "the driver has started" if by_driver else "the context was created"
            words["variable"] = step.variable
        case MisleadingTiming(reading, _, Op() as work):
            is_elsewhere = (gpu := trace.gpu_of(work)) != trace.gpu_of(reading)
            words["every_gpu"] = " every GPU" * several
            words["made_there"] = f", and make them while GPU {gpu} is current" * is_elsewhere
        case NeedlessSync(wait):
            words["waiter"] = "the host" if wait.kind is Kind.SYNC else words["wait"].stream
            words["everything"] = "every GPU" if several else "the whole device"
        case LaunchBound():
            words["median_us"] = found.median_ms * 1e3
        case PageFaults():
            words |= {"share": found.ms / found.kernel.device_ms, "size": size(round(found.nbytes))}
        case PingPong(one, other):
            words["here"] = "the host" if one.kind is Kind.HOST_ACCESS else f"GPU {trace.gpu_of(one)}"
            words["there"] = f"GPU {trace.gpu_of(other)}" if several else "the GPU"
            words["size"] = size(found.nbytes)
        case StagedPeerCopy():
            words["size"] = size(found.nbytes)
    return words


def _race_words(race: Race, one: _Mention, other: _Mention) -> dict[str, str]:
    first, second, access = race.first, race.second, race.first_access
    # After the pool has reused a block, the second name is that of another array.
    name = access.array or ("" if race.second_access.fresh else race.second_access.array)
    in_two_threads = first.thread != second.thread and first.parent is None and second.parent is None
    how_to_wait = sentences.HOW_TO_WAIT.get(
        race.wait.spelling if race.wait else None, sentences.HOW_TO_WAIT[None]
    )
    return {
        "first_verb": _verb(first, access),
        "second_verb": _verb(second, race.second_access),
        "array": f"`{name}`" if name else f"its argument `{access.name}`" if access.name else "an array",
        "threads": sentences.BETWEEN_THREADS * in_two_threads,
        "before": f"before {other.call}" if second.source else "before you return",
        "how_to_wait": how_to_wait.format(gpu=one.gpu),
        "after": f" after {one.call}" if first.source else "",
    }


def _verb(op: Op, access: Access) -> str:
    return sentences.VERBS.get(op.kind) or sentences.VERBS[access.mode]
