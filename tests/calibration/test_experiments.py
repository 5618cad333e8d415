"""The measuring code, on a device whose constants are known: the simulator. Its times are computed."""

import itertools
import json
import random

import pytest
from support.processes import python, script

from inflight import cpu_work
from inflight.calibration import experiments, profile_file
from inflight.calibration.stopwatch import Stopwatch
from inflight.devices.sim.profile import load_profile
from inflight.errors import SetupError

pytestmark = pytest.mark.sim

# Slow, as the CPU does its arithmetic. No two times are alike, so that a mix-up shows.
UNLIKE_THE_H100 = {
    "multiprocessors": 3,
    "threads_per_multiprocessor": 1536,
    "blocks_per_multiprocessor": 16,
    "shared_bytes_per_multiprocessor": 102400,
    "cache_bytes": 2 << 20,
    "memory_mib": 512,
    "highest_priority": -2,
    "cupy_launch_us": 19.0,
    "cupy_scalar_us": 3.7,
    "cupy_view_us": 4.4,
    "cupy_reshape_us": 2.7,
    "cupy_wrapper_us": 13.0,
    "cupy_asarray_us": 23.0,
    "host_copy_gbs": 1.1,
    "double_operations": 17.0,
    "kernel_start_us": 1.9,
    "spread_us": 1.2,
    "sort_us": 310.0,
    "pool_us": 5.9,
    "reduction_call_us": 52.0,
    "cublas_call_us": 77.0,
    "raw_launch_us": 12.0,
    "raw_argument_us": 2.1,
    "numba_launch_us": 61.0,
    "numba_cupy_argument_us": 9.0,
    "numba_array_us": 8.2,
    "numba_view_us": 38.0,
    "numba_upload_us": 120.0,
    "numba_download_us": 16.0,
    "copy_call_us": 14.0,
    "mixed_call_share": 0.06,
    "pageable_download_us": 6.8,
    "create_event_us": 1.3,
    "enter_stream_us": 2.9,
    "record_us": 2.6,
    "wait_event_us": 1.7,
    "query_us": 0.9,
    "sync_us": 3.3,
    "create_stream_us": 27.0,
    "malloc_us": 210.0,
    "pinning_gbs": 1.4,
    "operations_per_ns": 60.0,
    "operation_latency_ns": 20.0,
    "loop_operations": 3.0,
    "block_start_ns": 4.0,
    "atomic_ns": 25.0,
    "cublas_efficiency": 0.4,
    "sort_operations": 21.0,
    "memory_latency_ns": 6000.0,
    "cache_gbs": 31.0,
    "memory_gbs": 9.0,
    "device_copy_gbs": 5.5,
    "link_gbs": 3.1,
    "link_duplex_gbs": 1.9,
    "pageable_gbs": 0.8,
    "pageable_inline_gbs": 0.5,
    "uncached_upload_slowdown": 2.3,
    "graph_gap_us": 9.4,
    "event_latency_us": 6.3,
    "engine_switch_us": 5.2,
    "start_latency_us": 7.5,
    "shortest_work_us": 2.2,
    "work_gap_us": 4.1,
    "wake_up_us": 11.0,
    "callback_latency_us": 45.0,
    "graph_launch_us": 33.0,
    "graph_node_us": 0.7,
    "duplex_copy_us": 8.8,
    "host_cached_gbs": 2.4,
    "page_fault_gbs": 0.6,
    "pageable_download_gbs": 1.3,
}


def test_every_constant_of_another_profile_is_recovered(tmp_path):
    lines = [f"{name} = {value}" for name, value in UNLIKE_THE_H100.items()]
    profile = script(tmp_path, "\n".join(["format = 1", "[assumed]", *lines]), "other.toml")
    source = """
        import json, sys
        import inflight
        inflight.setup(profile=sys.argv[1])
        from inflight.calibration.experiments import measure
        from inflight.calibration.stopwatch import Stopwatch
        print(json.dumps(measure(Stopwatch(runs=1, passes=1), print)))
        """
    result = python(script(tmp_path, source), profile)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout.splitlines()[-1]) == pytest.approx(UNLIKE_THE_H100, rel=0.01)
    default = load_profile(None)
    assert [
        name
        for name, value in UNLIKE_THE_H100.items()
        if value == pytest.approx(getattr(default, name), rel=0.2)
    ] == []


class Dictated(Stopwatch):
    """Runs nothing, and reads its times from a list."""

    def __init__(self, times):
        super().__init__(passes=2)
        self.times = iter(times)

    def _median_us(self, run):
        return next(self.times)


def noise(seed):
    generator = random.Random(seed)
    return (10 ** generator.uniform(-2, 6) for _ in itertools.count())


NONSENSE = {
    "all zero": itertools.repeat(0.0),
    "all alike": itertools.repeat(5.0),
    "rising": itertools.count(1.0),
    "falling": itertools.count(1000.0, -1),
    **{f"noise {seed}": noise(seed) for seed in range(8)},
}


@pytest.mark.parametrize("case", NONSENSE)
def test_any_times_give_a_file_that_loads(case, tmp_path, monkeypatch):
    monkeypatch.setattr(experiments, "_LARGEST_BYTES", 64 << 20)  # the least that leaves no experiment out
    measured = experiments.measure(Dictated(NONSENSE[case]), print)
    profile_file.save(tmp_path / "noisy.toml", "Noisy", measured, force=False)
    profile = load_profile(tmp_path / "noisy.toml")
    assert {name: getattr(profile, name) for name in measured} == pytest.approx(measured, rel=1e-3)
    assert profile.link_duplex_gbs <= profile.link_gbs


def test_one_disturbed_run_and_the_warm_up_do_not_count():
    lengths_ms = iter([400, 2, 90, 2])
    assert Stopwatch(runs=3).host_us(lambda: cpu_work(next(lengths_ms))) == pytest.approx(2000)


def test_a_crowded_card_is_refused(monkeypatch):
    monkeypatch.setattr(experiments.runtime, "memGetInfo", lambda: (300 << 20, 4 << 30))
    with pytest.raises(SetupError, match=r"1024 MiB.*300 MiB"):
        experiments.measure(Stopwatch(), print)
