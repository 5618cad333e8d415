"""What a verdict does not speak for, in words."""

from __future__ import annotations

from collections.abc import Sequence

from inflight.effects import unchecked
from inflight.trace.model import Gap, Unseen
from inflight.trace.verdict import BlindSpot
from inflight.views.wording import line_name
from inflight.views.words import count, short, times

# For each gap: its clause in the verdict, and its row in the list below that.
_WORDS: dict[str, tuple[str, str]] = {
    Gap.STOPPED_EARLY: ("the code stopped early", "the code stopped early ({subject})"),
    Gap.THREAD_FAILED: (
        "a thread or task stopped early",
        "a thread, task or callback stopped early ({subject})",
    ),
    Gap.THREAD_RUNNING: (
        "a thread was still running",
        "thread `{subject}` was still running at the end; join it first",
    ),
    Gap.REFUSED_CALL: (
        "the simulator refused a call",
        "the simulator refused `{subject}`, and the code went on without it",
    ),
    Gap.CHILD_NOT_FOLLOWED: (
        "a child process was not traced",
        "process `{subject}` was not traced, so any GPU work in it is unknown",
    ),
    Gap.CHILD_UNFINISHED: (
        "a child process did not finish",
        "process `{subject}` was killed, or was still running at the end",
    ),
    Gap.PLAIN_ALIAS: (
        "pinned memory has a plain alias",
        "the host's use of `{subject}`, a plain alias of pinned memory, cannot be seen; "
        "use the pinned array itself",
    ),
    Gap.UNCHECKED_WORK: ("{operations} could not be checked", "{reason}"),
}
_OTHER = ("part of the program was not seen", "{kind}: {subject}")  # from a later version
_ALONE: dict[str, str] = {
    Gap.FAULT: "",  # it has a sentence of its own
    Gap.TIMES_ONLY: "Races were not checked: this recording took times only.",
}
BLIND_SPOTS = {
    BlindSpot.WITHIN_KERNELS: "races between the threads of one kernel",
    BlindSpot.BETWEEN_HOST_THREADS: "races between two host threads, with no GPU work in them",
    BlindSpot.PAGEABLE_MEMORY: "the host's use of pageable memory",
    BlindSpot.FOREIGN_HOST_CODE: "use of a pinned or managed array by raw pointers, by installed packages, "
    "or where it comes straight from a call",
    BlindSpot.BETWEEN_PROCESSES: "races between processes, on memory that they share",
    BlindSpot.OTHER_LOCK_ORDERS: "races that need the threads to win a lock in another order",
    BlindSpot.EARLIER_GRAPHS: "a graph's memory that a pool gave to another array before this recording",
    BlindSpot.LIBRARY_SCRATCH: "races on the scratch memory of a library that two streams call",
    BlindSpot.RANDOM_STATE: "races between two streams that draw from one random generator",
}


def sentence(unseen: Sequence[Unseen], has_race: bool) -> str:
    """Empty if everything was seen."""
    alone = "".join(_ALONE.get(gap.kind, "") for gap in unseen)
    unseen = [gap for gap in unseen if gap.kind not in _ALONE]
    if alone or not unseen:
        return alone
    operations = count(sum(gap.occurrences for gap in unseen if gap.kind == Gap.UNCHECKED_WORK), "operation")
    clauses = dict.fromkeys(_WORDS.get(gap.kind, _OTHER)[0].format(operations=operations) for gap in unseen)
    why = " and ".join(clauses)
    return f"There may be more: {why}." if has_race else f"Incomplete: {why}, so a race cannot be ruled out."


def rows(unseen: Sequence[Unseen]) -> list[str]:
    files = {gap.source.file for gap in unseen if gap.source}
    found = []
    for gap in (gap for gap in unseen if gap.kind not in _ALONE):
        where = [
            f"in `{short(gap.process, 60)}`" if gap.process else "",
            line_name(gap.source, files) if gap.source else "",
            f"`{short(gap.subject)}`{times(gap.occurrences)}" if gap.kind == Gap.UNCHECKED_WORK else "",
        ]
        subject = short(gap.subject.replace("`", ""), 100)
        what = _WORDS.get(gap.kind, _OTHER)[1].format(kind=gap.kind, subject=subject, reason=gap.reason)
        what += "; `inflight.declare` can say it" * (gap.reason == unchecked.FOREIGN_KERNEL)
        found.append(": ".join(filter(None, (", ".join(filter(None, where)), what))))
    return found
