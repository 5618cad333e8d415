"""Findings in words: each cause and fix has a well-formed sentence, and the lines are the useful ones."""

import re
from dataclasses import replace

import pytest
from msgspec import structs
from views.scenes import READS, WRITES, sheet_of
from views.script import Script

from inflight.analysis.findings import diagnose
from inflight.analysis.findings.base import Cause, Diagnosis, Fix
from inflight.trace.model import Access, FindingKind, Kind, Op, Source, Spelling, Stage, StageKind
from inflight.views.findings import analyse, message

RACE_CAUSES = "no-wait wrong-gpu never-recorded recorded-too-early recorded-again managed-memory pool-reuse"
RACE_FIXES = "join-thread host-waits wait-before-fetch wait-in-capture one-stream-or-event wait-for-event"
# For each kind: its record, its causes and its fixes.
KINDS = {
    "race": (
        "Race",
        f"{RACE_CAUSES} two-default-streams pinned-pool-reuse stray-call wrong-event tensor-reuse "
        "shared-plan no-handover",
        f"{RACE_FIXES} keep-alive wait-for-gpu record-then-wait own-event move-the-call wait-for-record "
        "keep-stream record-stream own-plan hand-over",
    ),
    "possible-race": ("Race", "unknown-elements pool-reuse polled-flag", f"{RACE_FIXES} keep-alive"),
    "fault": ("KernelFault", "known-kernel several-kernels unknown-kernel", "check-indices block-launches"),
    "late-fork": ("TooLate", "late-fork", "spawn"),
    "late-variable": ("TooLate", "late-variable", "set-earlier"),
    "timing": (
        "MisleadingTiming",
        "stops-early starts-early wrong-stream waited-elsewhere not-reached",
        "wait-before-readings wait-before-start record-in-stream wait-for-its-stream wait-for-end",
    ),
    "first-launch": ("FirstLaunch", "timed-load load-waits", "warm-up"),
    "default-stream": (
        "DefaultStream",
        "numba-ignores-with barrier handover-barrier takes-turns",
        "name-the-stream cupy-stream own-stream",
    ),
    "needless-sync": ("NeedlessSync", "no-dependency", "delete-wait wait-in-last-round"),
    "pageable-copy": ("PageableCopy", "pageable-memory pinned-unused", "pin-memory pass-out fill-pinned"),
    "hidden-sync": (
        "HiddenSync",
        "handover mask blocking-fetch python-value numpy-argument synchronous-copy free library-free "
        "blocking-upload full-queue",
        "convert-once fixed-shape fetch-later keep-on-gpu device-array asynchronous-copy keep-pool "
        "queue-upload free-later defer-frees larger-kernels",
    ),
    "launch-bound": ("LaunchBound", "short-kernels", "larger-kernels"),
    "gpu-full": ("GpuFull", "no-room", "fewer-blocks higher-priority"),
    "page-faults": ("PageFaults", "demand-paging first-touch unordered-prefetch", "prefetch order-prefetch"),
    "thrashing": ("PageFaults", "eviction", "tiles"),
    "ping-pong": (
        "PingPong",
        "false-sharing both-read two-gpus host-reads host-writes",
        "own-allocation read-mostly one-gpu read-once step-in-kernel",
    ),
    "staged-peer-copy": ("StagedPeerCopy", "no-peer-access", "enable-peer-access"),
    "one-stream": ("OneStream", "independent-chunks", "streams-in-turn"),
    "not-captured": ("NotCaptured", "other-stream", "capturing-stream"),
}
RECORDS = [
    *KINDS.items(),
    ("race", ("StaleGraph", "stale-graph", "keep-for-graph")),
    ("default-stream", ("SharedDefaultStream", "shared-by-threads", "stream-per-thread")),
]


def test_the_table_above_is_complete():
    assert set(KINDS) == set(FindingKind)
    assert {cause for _, (_, causes, _) in RECORDS for cause in causes.split()} == set(Cause)
    assert {fix for _, (_, _, fixes) in RECORDS for fix in fixes.split()} == set(Fix)


@pytest.mark.parametrize(("kind", "row"), RECORDS)
def test_each_cause_and_fix_makes_a_well_formed_message(kind, row):
    script = Script()
    op = script.work("{user's text}", 4, 1, script.stream("left"), accesses=WRITES)
    stage = Stage(StageKind.VARIABLE, "CUDA_VISIBLE_DEVICES=0", 0, 0, source=op.source)
    samples = {Op: op, Op | None: op, tuple[Op, ...]: (op,), Stage: stage, Stage | None: stage}
    samples |= {Access: WRITES[0], Fix: Fix.HOST_WAITS, int: 5, float: 0.5, str: "an error"}
    name, causes, fixes = row
    (record,) = (one for one in Diagnosis.__subclasses__() if one.__name__ == name)
    fields = {one.name: samples.get(one.type) for one in structs.fields(record) if one.name != "further"}
    for cause in causes.split():
        for fix in fixes.split():
            found = record(**fields | {"kind": FindingKind(kind), "cause": Cause(cause), "fix": Fix(fix)})
            story, quote, advice = message(script.trace(), found).split("\n")
            assert quote == "    line 4: {user's text}(a)"
            assert re.fullmatch(r"[A-Z0-9].*\.\)?", story) and re.fullmatch(r"Fix: [a-z].*\.", advice)
            assert not re.search(r"[{}]|  |None|_Mention| [,.]", (story + advice).replace(op.name, "k"))
            assert (story + advice).count("`") % 2 == 0


@pytest.mark.parametrize(
    ("spelling", "fix"),
    [(Spelling.EMPTY_POOL, Fix.KEEP_POOL), (Spelling.FREE, Fix.FREE_LATER), (None, Fix.DEFER_FREES)],
)
def test_the_fix_for_a_free_fits_its_line(spelling, fix):
    script = Script()
    script.work("spin", 2, 5)
    script.call(Kind.FREE, "free", 3, 5, spelling=spelling)
    script.call(Kind.CPU, "CPU work", 4, 2)
    assert [found.fix for found in diagnose(script.trace())] == [fix]


@pytest.mark.parametrize(
    ("spelling", "call"),
    [
        (Spelling.CUPY_WAIT, ["cp.cuda.Device(1).synchronize()"]),
        (Spelling.RUNTIME_WAIT, ["cudaSetDevice(1)"]),
        (Spelling.WAIT, []),
    ],
)
def test_the_fix_for_a_wait_on_the_wrong_gpu_is_in_its_library(spelling, call):
    script = Script()
    far = script.stream("far")
    script.streams[far] = script.streams[far]._replace(gpu=1)
    script.work("fill", 2, 5, far, accesses=WRITES)
    script.call(Kind.SYNC, "synchronize", 3, spelling=spelling)
    script.call(Kind.HOST_ACCESS, "read", 4, accesses=READS)
    (race,) = script.trace().findings
    assert (race.cause, re.findall("`(.*?)`", race.message.splitlines()[-1])) == (Cause.WRONG_GPU, call)


def test_the_first_race_is_with_the_latest_writer_whose_fix_mends_both():
    def program(waits_after=None):
        script = Script()
        left, right = script.stream("left"), script.stream("right")
        for line in (2, 4):
            script.work("write", line, 1, left, accesses=WRITES)
            if line == waits_after:
                script.record(line + 1, left, 0)
                script.wait(line + 1, right, 0)
        script.work("read", 6, 1, right, accesses=READS)
        return script.trace().findings

    assert [race.lines for race in program()] == [(4, 6), (2, 6)]
    assert program(waits_after=2) and not program(waits_after=4)


def test_a_race_in_a_helper_names_both_calls_and_puts_its_fix_between_them():
    script, main = Script(), Source("cell 3", 20, "main()")
    for call, stream in ((7, "left"), (8, "right")):
        op = script.work("add", 2, 1, script.stream(stream), accesses=(WRITES[0]._replace(array="xs[0]"),))
        callers = (Source("cell 3", call, f"bump({stream})"), main)
        script.ops[-1] = op._replace(source=op.source._replace(callers=callers))
    (race,) = script.trace().findings
    story, *quoted, fix = race.message.splitlines()
    assert (re.findall(r"line (\d+)", story), re.findall(r"line (\d+)", fix)) == (["2", "7", "2", "8"], ["7"])
    assert [int(re.search(r"\d+", line)[0]) for line in quoted] == [2, 7, 20, 2, 8, 20]
    assert "`xs[0]`" in story
    assert "RACE: lines 7 and 8" in [label.text for label in sheet_of(script.trace()).labels]


def test_a_finding_that_lies_wholly_in_another_cell_names_that_cell():
    script = Script()
    script.work("prepare", 1, 1, stream := script.stream("producer"))
    script.work("produce", 4, 1, stream, accesses=WRITES)
    script.call(Kind.HOST_ACCESS, "read", 5, 0, accesses=READS)
    first, *rest = (trace := script.trace()).ops
    elsewhere = first._replace(source=Source("cell 9", 1, "prepare()"))
    story = analyse(replace(trace, ops=(elsewhere, *rest))).findings[0].message.splitlines()[0]
    assert re.findall(r"line (\d) of cell 3", story) == ["4", "5"]


def test_a_race_names_its_cell_if_it_is_another_and_the_limits_between_threads():
    script = Script()
    script.work("produce", 4, 1, script.stream("producer"), accesses=WRITES)
    read = script.call(Kind.HOST_ACCESS, "read", 5, 0, accesses=READS)
    plain = script.trace()
    called = plain.ops[0].source._replace(callers=(Source("cell 9", 1, "run()"),))
    apart = analyse(replace(plain, ops=(plain.ops[0]._replace(source=called), read._replace(thread=1))))
    for trace, cell in ((plain, ""), (apart, " of cell 3")):
        assert f"    line 4{cell}: produce(a)" in trace.findings[0].message
        assert ("two threads" in trace.findings[0].message) == bool(cell)
        badge = f"RACE: line 1 and line 5{cell}" if cell else "RACE: lines 4 and 5"
        assert badge in [label.text for label in sheet_of(trace).labels]
