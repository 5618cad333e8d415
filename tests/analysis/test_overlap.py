import re

import pytest
from views import scenes
from views.script import Script

from inflight.trace.model import Direction, Kind
from inflight.views.recording import Recording


def test_a_pipeline_is_bounded_by_its_busiest_stage():
    found = Recording(scenes.double_buffer()).overlap
    assert (found.stage, found.serial, found.bound) == ("kernels", pytest.approx(7), pytest.approx(4))
    assert found.achieved == pytest.approx(0.5 + 4 + 0.25, abs=0.01)
    assert found.efficiency == found.bound / found.achieved
    assert re.search(r"\(kernels\).* 4 ms.* 84%", repr(found))


def test_kernels_side_by_side_count_once_in_the_bound():
    script = Script()
    for name in "abc":
        script.work(name, 1, 2, script.stream(name))
    script.copy(Direction.UPLOAD, 2, 3, script.stream("up"))
    found = Recording(script.trace()).overlap
    assert (found.stage, found.bound, found.serial) == ("uploads", pytest.approx(3), pytest.approx(9))


def test_cpu_work_is_a_stage_and_sleep_is_not():
    script = Script()
    script.work("spin", 1, 2)
    script.call(Kind.CPU, "CPU work", 2, 3)
    script.call(Kind.CPU, "sleep", 3, 50, idle=True)
    found = Recording(script.trace()).overlap
    assert (found.stage, found.serial) == ("CPU work", pytest.approx(5))
    assert found.efficiency == pytest.approx(1)


def test_no_work():
    found = Recording(Script().trace()).overlap
    assert (found.stage, found.achieved, found.efficiency) == (None, 0, 1)
    assert "No work" in repr(found)


def test_start_up_is_left_out_unless_work_ran_beside_it():
    script = Script()
    script.work("first", 1, 2)
    script.call(Kind.COMPILE, "compile second", 2, 100)
    script.work("second", 2, 3)
    found = Recording(script.trace()).overlap
    assert (found.start_up, found.achieved, found.efficiency) == pytest.approx((98, 5, 1), abs=0.02)
