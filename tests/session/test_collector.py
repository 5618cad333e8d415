import gc

import pytest
from support.processes import in_new_process, python, script

from inflight.interpreter.collector import collector_paused


@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_collector_is_left_as_it_was_even_after_an_error(was_enabled):
    (gc.enable if was_enabled else gc.disable)()
    try:
        with pytest.raises(KeyboardInterrupt), collector_paused():
            with collector_paused():
                pass
            assert not gc.isenabled()
            raise KeyboardInterrupt
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()


def is_collecting():
    return gc.isenabled()


def test_it_runs_again_by_the_time_a_fresh_process_reaches_the_learners_code():
    assert in_new_process(is_collecting).value is True


def test_a_file_that_a_traced_script_leaves_open_is_written(tmp_path):
    path = script(tmp_path, "log = open('log', 'w')\ndef note(): log.write('kept')\nnote()")
    assert python("-m", "inflight", "trace", path, cwd=tmp_path).returncode == 0
    assert (tmp_path / "log").read_text() == "kept"
