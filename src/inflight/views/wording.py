"""Operations, streams, lines and GPUs, named as a learner would name them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile, zip_longest
from pathlib import PurePath

from inflight.trace.model import HOST, Kind, Op, Source, StreamKind, Trace

_STATES = {"h": "host", "b": "several places", ".": "nowhere yet", "?": "unknown"}


def line_name(source: Source, files: Iterable[str] = ()) -> str:
    """ "line 7", with its cell or file unless all of `files` are that one."""
    is_plain = all(file == source.file for file in files)
    return f"line {source.line}" + ("" if is_plain else f" of {PurePath(source.file).name}")


def place(op: Op, *others: Op) -> str:
    """The operation's line, with the cell or file when one of the `others` comes from another."""
    files = (other.source.file for other in others if other.source)
    return line_name(op.source, files) if op.source else "the code that follows"


def parting_call(source: Source, others: Sequence[Source]) -> Source:
    """The outermost line of its stack that the others do not all share: the call that sets it apart."""
    outer = zip(*(reversed(one.stack) for one in (source, *others)), strict=False)
    shared = len(list(takewhile(lambda calls: len(set(calls)) == 1, outer)))
    return source.stack[max(0, len(source.callers) - shared)]


def quotes(sources: Iterable[Source], home: str | None = None) -> list[str]:
    """Indented lines: each source, and under it the calls that led there. Bare numbers mean `home`."""
    sources = list(dict.fromkeys(sources))
    files = {call.file for source in sources for call in source.stack}.union([home] if home else [])

    def quote(source: Source) -> str:
        return line_name(source, files) + (source.text and f": {source.text}")

    lines = []
    for source, following in zip_longest(sources, sources[1:]):
        lines.append(f"    {quote(source)}")
        if following is None or following.callers != source.callers:
            lines += (f"      called from {quote(call)}" for call in source.without_repeats().callers)
    return lines


def stream_name(trace: Trace, number: int | None) -> str:
    if number is None:
        return "the host"
    stream, with_gpu = trace.streams[number], trace.numbers_gpus
    if stream.kind is StreamKind.LEGACY:
        return f"GPU {stream.gpu}'s default stream" if with_gpu else "the default stream"
    name = f"stream `{stream.name}`" if stream.has_variable else stream.name
    return ("`stream`" if stream.name == "stream" else name) + f" on GPU {stream.gpu}" * with_gpu


def whole_gpu(trace: Trace, gpu: int) -> str:
    """What a wait for the device covers."""
    return f"GPU {gpu} as a whole" if gpu or trace.numbers_gpus else "the whole device"


def actor(trace: Trace, op: Op) -> str:
    """Who does it: "kernel `scale` in stream `left`"."""
    op = trace.owner(op)
    if op.stream is None or op.kind in (Kind.SYNC, Kind.QUERY):
        return f"`{op.name}`" if op.is_cpu_work else "the host"
    noun = {Kind.ALLOC: "allocation", Kind.RECORD: "event record"}.get(op.kind, op.name)
    what = f"{op.kind} `{op.name}`" if op.kind in (Kind.KERNEL, Kind.CALLBACK) else f"the {noun}"
    replayed = "" if op.replay is None else f" (replayed by {place(trace.ops[op.replay], op)})"
    return f"{what} in {stream_name(trace, op.stream)}{replayed}"


def has_several_gpus(trace: Trace) -> bool:
    return (
        trace.numbers_gpus
        or any(event.place > 0 or (event.origin or 0) > 0 for event in trace.page_events)
        or any(op.pages and (op.pages.place or 0) > 0 for op in trace.ops)
        or bool("".join([state.cells for state in trace.residency]).encode().translate(None, b"h0b.?"))
    )


def place_name(place: int, several: bool) -> str:
    if place == HOST:
        return "host"
    return f"GPU {place}" if several else "GPU"


def the(place: str) -> str:
    """ "the host" and "the GPU", but "GPU 1"."""
    return place if place[-1].isdigit() else f"the {place}"


def state_name(cell: str, several: bool) -> str:
    """A character of `Residency.cells` as a key: "host", "GPU 1", "both"."""
    if cell == "b" and not several:
        return "both"
    return _STATES.get(cell) or place_name(int(cell), several)


def state_phrase(cell: str, several: bool) -> str:
    """A character of `Residency.cells` as the end of a sentence: "on the host"."""
    name = state_name(cell, several)
    if cell == "b":
        return f"in {name}" if several else "on both"
    return {".": name, "?": "in an unknown place"}.get(cell) or f"on {the(name)}"


def op_name(op: Op, several: bool) -> str:
    """The operation's name, with a prefetch's destination or an advice's kind."""
    if op.pages is None:
        return op.name
    where = "" if op.pages.place is None else place_name(op.pages.place, several)
    if op.pages.advice:
        return f"advise {op.pages.advice}" + (where and f" {where}")
    return op.name + (where and f" to {where}")
