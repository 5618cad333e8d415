"""What a label, a tooltip and the details say of an operation."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from inflight.trace.model import Kind, Mode, Op, Source, Trace
from inflight.views.timeline.scene import Description, QuotedLine
from inflight.views.wording import has_several_gpus, line_name, op_name
from inflight.views.words import count, exact_size, printable, short

_VERBS = {Mode.READ: "reads", Mode.WRITE: "writes", Mode.UPDATE: "updates", Mode.ATOMIC: "updates atomically"}
_LONGEST_CODE = 200


def as_call(source: Source) -> QuotedLine:
    return QuotedLine(
        printable(short(PurePath(source.file).name)), source.line, printable(source.text[:_LONGEST_CODE])
    )


class Describer:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.several_gpus = has_several_gpus(trace)
        self.descriptions: list[Description] = []
        self._home = [trace.home_file or ""]
        self._numbers: dict[Description, int] = {}

    def number(self, description: Description) -> int:
        if (number := self._numbers.setdefault(description, len(self.descriptions))) == len(
            self.descriptions
        ):
            self.descriptions.append(description)
        return number

    def of_ops(self) -> list[int]:
        """A description's number for each operation. The rounds of a loop are described once."""
        known: dict[Any, int] = {}
        numbers = []
        for op in self.trace.ops:
            arrays = [(one.array, one.mode, one.region.shape) for one in op.accesses]
            key = (op.name, op.source, op.transfer, op.launch, op.pages, op.unchecked, op.replay, *arrays)
            if (number := known.get(key)) is None:
                number = known[key] = self.number(self.describe(self._name(op), op.source, *self._facts(op)))
            numbers.append(number)
        return numbers

    def describe(self, what: str, source: Source | None, *facts: str) -> Description:
        stack = source.without_repeats().stack if source else ()
        return Description(
            printable(short(what)),
            f", {self.line(source)}" if source else "",
            tuple(printable(short(fact, _LONGEST_CODE)) for fact in facts),
            tuple(map(as_call, stack)),
        )

    def line(self, source: Source) -> str:
        """A bare number would be taken for a line of the recording's own cell."""
        return printable(short(line_name(source, self._home)))

    def _name(self, op: Op) -> str:
        if op.kind is Kind.HOST_ACCESS:
            return "reads" if op.only_reads else "writes"
        return op_name(op, self.several_gpus) or op.kind.value

    def _facts(self, op: Op) -> Iterator[str]:
        if op.transfer:
            yield exact_size(op.transfer.nbytes) + " of pageable memory" * op.transfer.pageable
            if op.transfer.staged:
                yield "in two legs: out to the host, and on to the other GPU"
        elif op.pages:
            yield exact_size(op.pages.nbytes)
        if op.launch:
            blocks, threads = (math.prod(sizes) for sizes in (op.launch.grid, op.launch.block))
            yield f"{count(blocks, 'block')} of {count(threads, 'thread')}"
        uses: dict[Mode, dict[str, None]] = {}
        for access in op.accesses if op.kind not in (Kind.ALLOC, Kind.FREE) else ():
            nbytes = exact_size(math.prod(access.region.shape) * access.region.itemsize)
            name = access.array or access.name or "an array"
            uses.setdefault(access.mode, {})[name if op.transfer else f"{name} ({nbytes})"] = None
        for mode, names in uses.items():
            yield f"{_VERBS[mode]} {', '.join(names)}"
        if op.replay is not None and (launch := self.trace.ops[op.replay].source):
            yield f"part of the graph that {self.line(launch)} launched"
        if op.unchecked:
            yield f"not checked for races: {op.unchecked}"
