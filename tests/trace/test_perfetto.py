import json
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest
from views.page_scenes import prefetched, two_gpus, unseen
from views.scenes import SCENES, callback, race

from inflight.trace import perfetto
from inflight.trace.model import PageEvent, Paging, Stage, StageKind


@pytest.fixture
def export(tmp_path):
    def events(trace):
        perfetto.export(trace, tmp_path / "out.json")
        return json.loads((tmp_path / "out.json").read_text())["traceEvents"]

    return events


def names(events, kind):
    return [event["args"]["name"] for event in events if event["name"] == kind]


def test_tracks_are_named_for_the_device_threads_and_streams(export):
    events = export(race())
    assert names(events, "process_name") == ["Host, simulated (H100)", "GPU, simulated (H100)"]
    assert names(events, "thread_name") == [
        "host thread 0",
        "default (legacy)",
        "producer (non-blocking)",
        "consumer (non-blocking)",
    ]


def test_a_kernel_has_its_time_in_microseconds_its_line_and_its_race(export):
    events = export(race())
    (kernel,) = (event for event in events if event["name"] == "RACE: produce")
    assert (kernel["ts"], kernel["dur"]) == (9, 5)
    assert (kernel["args"]["line"], kernel["args"]["code"]) == (4, "produce(a)")
    assert kernel["args"]["race"] == race().findings[0].message
    assert [event["ts"] for event in events if event["name"] == "race"] == [9, 17]
    assert [event["ts"] for event in events if event["name"] == "launch"] == [0, 9, 8, 17]


def test_what_ran_in_a_callback_is_on_its_stream(export):
    events = [event for event in export(callback()) if event["pid"] == 2]
    inside, owner = (
        next(event for event in events if event["name"] == name) for name in ("CPU work", "report")
    )
    assert inside["tid"] == owner["tid"]


@pytest.mark.parametrize("make", SCENES.values())
def test_slices_never_overlap_and_every_arrow_ends_on_one(make, export):
    events = export(make())
    tracks = defaultdict(dict)
    for event in events:
        if event["ph"] == "X" and event["cat"] not in set(StageKind):
            tracks[event["pid"], event["tid"]][event["ts"]] = event["ts"] + event["dur"]
    for slices in tracks.values():
        assert all(first[1] <= second[0] + 1e-6 for first, second in pairwise(sorted(slices.items())))
    assert all(event["ts"] in tracks[event["pid"], event["tid"]] for event in events if event["ph"] in "sf")


def test_a_graph_launch_is_one_call_with_an_arrow_to_each_node(tmp_path):
    perfetto.export(SCENES["graph"](), tmp_path / "p.json")
    events = json.loads((tmp_path / "p.json").read_text())["traceEvents"]
    calls = [event for event in events if event["ph"] == "X" and event["pid"] == 1]
    assert [call["name"] for call in calls] == ["graph launch", "synchronize"]
    assert [event["ts"] for event in events if event["ph"] == "s"] == [calls[0]["ts"]] * 4


def test_stages_nest_on_a_track_of_their_own(export):
    trace = SCENES["nested_start"]()
    sticks_out = Stage(StageKind.MODULE, "load late", 600.0, 700.0)
    events = export(replace(trace, stages=(*trace.stages, sticks_out)))
    slices = {event["name"]: event for event in events if event["ph"] == "X"}
    assert "start-up, thread 0" in names(events, "thread_name")
    assert slices["import helpers"]["tid"] == slices["load table"]["tid"] != slices["compile table"]["tid"]
    assert (slices["import cupy"]["ts"], slices["import cupy"]["dur"]) == (50_000, 280_000)
    assert slices["import cupy"]["args"]["line"] == 1
    assert slices["load late"]["dur"] == 30_000


def test_memory_is_a_counter_and_late_instants_say_so(export):
    events = export(SCENES["too_late"]())
    counter = [(event["ts"], event["args"]["MiB"]) for event in events if event["ph"] == "C"]
    assert counter == [(0, 0), (768_000, 527)]
    instants = {event["name"] for event in events if event["ph"] == "i"}
    assert {"fork", "TOO LATE: fork", "TOO LATE: CUDA_MODULE_LOADING=EAGER"} <= instants


def test_a_fault_is_marked_and_launches_without_times_stay_on_the_host(export):
    events = {event["name"]: event for event in export(SCENES["fault"]())}
    assert any(name.startswith("FAULT: cudaErrorIllegalAddress") for name in events)
    assert "scatter" not in events and "missing" in events["launch scatter"]["args"]["times"]
    assert "fill" in events and "times" not in events["launch fill"]["args"]


def test_each_gpu_is_a_process_and_so_are_the_pages(export):
    events = export(two_gpus())
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    homes = {event["name"]: processes[event["pid"]].split(",")[0] for event in events if event["ph"] == "X"}
    assert [homes[name] for name in ("peer copy", "sharpen", "migration")] == ["GPU 0", "GPU 1", "Pages"]
    assert {"faults on GPU 1", "pages to GPU 0", "pages to GPU 1"} <= set(names(events, "thread_name"))
    assert [event["args"] for event in events if event["ph"] == "C"][-1] == {
        "GPU 0": 8,
        "GPU 1": 8,
        "host": 0,
    }


def test_advice_and_unseen_pages_are_told(export):
    advice = [event["args"] for event in export(prefetched()) if event["name"] == "advise"][-1]
    assert (advice["advice"], advice["place"]) == ("preferred-location", "GPU 0")
    assert any(event["name"].startswith("NOT SEEN: CUPTI") for event in export(unseen()))


def test_page_events_that_overlap_keep_their_times(export):
    faults = tuple(PageEvent(Paging.FAULT, start, start + 2, 0) for start in (0, 1, 2))
    slices = [event for event in export(replace(race(), page_events=faults)) if event["name"] == "fault"]
    first, second, third = sorted(slices, key=lambda event: event["ts"])
    assert [(event["ts"], event["dur"]) for event in (first, second, third)] == [
        (0, 2000),
        (1000, 2000),
        (2000, 2000),
    ]
    assert first["tid"] == third["tid"] != second["tid"]
