from dataclasses import replace

import pytest
from views import scenes
from views.script import Script

from inflight.analysis.critical_path import critical_path
from inflight.analysis.index import TraceIndex
from inflight.trace.model import Direction, Kind, Stage, StageKind, Transfer


def names(trace):
    return [op.name for op in critical_path(TraceIndex(trace)).ops if op.name != "cupy_add"]


@pytest.mark.parametrize("make", scenes.SCENES.values())
def test_the_shares_add_up_to_the_duration(make):
    trace = make()
    shares = critical_path(TraceIndex(trace)).shares.values()
    assert min(shares) >= 0 and sum(shares) == pytest.approx(trace.duration)


def test_a_diamond_takes_its_longer_side_unless_a_wait_puts_both_in_line():
    assert names(scenes.diamond()) == ["load", "edges", "merge"]
    for extra in (Kind.WAIT, Kind.SYNC):
        assert names(scenes.diamond(extra=extra)) == ["load", "blur", "edges", "merge"]


def test_it_follows_a_shared_resource_across_streams():
    path = critical_path(TraceIndex(scenes.pipeline()))
    assert [op.name for op in path.ops] == ["upload", *["blur"] * 8, "download"]
    expected = {"kernels": 5.6, "uploads": 0.6, "downloads": 0.6, "other work": 0, "host": 0}
    assert path.shares == pytest.approx(expected, abs=0.02)


def test_it_goes_through_cpu_work_to_what_the_host_waited_for():
    script = Script()
    awaited, other = script.stream("awaited"), script.stream("other")
    script.work("first", 1, 2, awaited)
    script.work("bystander", 2, 2.5, other)
    script.sync(3, awaited)
    script.call(Kind.CPU, "think", 4, 1)
    script.work("second", 5, 2, other)
    assert names(script.trace()) == ["first", "think", "second"]
    assert critical_path(TraceIndex(script.trace())).shares["host"] == pytest.approx(1, abs=0.03)


def test_a_wait_that_did_not_block_is_passed_over():
    script = Script()
    script.work("hidden", 1, 1)
    script.call(Kind.CPU, "think", 2, 3)
    script.sync(3)
    script.work("last", 4, 1)
    assert names(script.trace()) == ["think", "last"]


def test_a_blocking_copy_is_a_wait_too():
    script = Script()
    script.work("first", 1, 2)
    transfer = Transfer(Direction.DOWNLOAD, 8, synchronous=True)
    script.call(Kind.COPY, "download", 2, 3.01, stream=0, start=2.01, end=3.01, transfer=transfer)
    script.work("second", 3, 1, script.stream("other"))
    assert names(script.trace()) == ["first", "download", "second"]


def test_polling_is_a_wait_too():
    script = Script()
    script.work("first", 1, 2)
    script.call(Kind.QUERY, "query", 2, 2.01, stream=0, ready=False, repeats=99)
    script.call(Kind.QUERY, "query", 2, stream=0, ready=True)
    script.work("second", 3, 1, script.stream("other"))
    assert names(script.trace()) == ["first", "second"]


def test_tiny_launches_are_the_hosts_time():
    trace = scenes.tiny_launches()
    assert critical_path(TraceIndex(trace)).shares["host"] > 0.99 * trace.duration


def test_cpu_work_that_outlasts_the_device_decides():
    script = Script()
    script.work("spin", 1, 1)
    script.call(Kind.CPU, "think", 2, 5)
    assert names(script.trace()) == ["think"]


def test_start_up_has_a_share_of_its_own():
    script = Script()
    script.now = 500  # imports, the driver, and Python that makes the input
    script.work("first", 1, 2)
    script.sync(2)
    script.call(Kind.COMPILE, "compile second", 3, 100)
    script.work("second", 3, 3)
    trace = replace(script.trace(), stages=(Stage(StageKind.DRIVER, "driver", 200, 300),))
    expected = {"start-up": 600, "kernels": 5, "uploads": 0, "downloads": 0, "other work": 0, "host": 0}
    assert critical_path(TraceIndex(trace)).shares == pytest.approx(expected, abs=0.03)
    assert names(trace) == ["first", "second"]


def test_work_that_ends_during_a_compilation_is_on_the_path():
    script = Script()
    script.work("first", 1, 2)
    script.call(Kind.COMPILE, "compile second", 2, 100)
    script.work("second", 2, 3)
    assert names(script.trace()) == ["first", "second"]
    assert critical_path(TraceIndex(script.trace())).shares["host"] < 0.03
