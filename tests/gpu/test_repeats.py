"""Compiled code times repeated launches. Here it runs over a MOCK of CUPTI."""

import json
from collections import Counter

import pytest
from support import mock_cupti
from support.headers import require_headers
from support.processes import ROOT, python


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    require_headers()
    library = mock_cupti.build(tmp_path_factory.mktemp("mock"))
    result = python("-m", "support.mock_programs", library, cwd=ROOT / "tests")
    assert result.returncode == 0, result.stderr
    assert "Exception" not in result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("mode", ["times", "races"])
@pytest.mark.parametrize(
    ("program", "launches", "are_repeats"),
    [
        ("loop", 800, True),
        ("every_difference", 800, True),
        ("among_other_calls", 200, True),
        ("reused_handles", 200, True),
        ("failing", 133, True),
        ("other_arrays", 400, True),
        ("from_the_pool", 200, True),
        ("far_below_the_learner", 400, True),
        ("two_callers_far_up", 400, True),
        ("named_spins", 200, False),
    ],
)
def test_the_trace_is_the_one_that_the_listener_alone_makes(answers, program, launches, are_repeats, mode):
    checked, timed = answers[program]["long way"], answers[program][mode]
    assert checked["entered Python"] >= launches
    assert mode == "times" or timed["accesses"] == checked["accesses"]
    assert len(timed["ops"]) == timed["starts"] == launches
    assert all(timed[part] == checked[part] for part in ("ops", "kinds", "signatures"))
    assert timed["ran in its call"]
    assert timed["references kept"] <= 0
    # Two keys in one slot push each other out, so a few launches may never count as repeats.
    assert timed["entered Python"] < launches * 0.75 if are_repeats else timed["entered Python"] == launches


@pytest.mark.parametrize("mode", ["times", "races"])
def test_launches_that_differ_only_in_a_distant_caller_keep_it(answers, mode):
    callers = Counter(tuple(op[3]) for op in answers["two_callers_far_up"][mode]["ops"])
    assert [(len(lines), times) for lines, times in callers.items()] == [(13, 200), (13, 200)]


def test_a_block_from_the_pool_is_fresh_once_each_time(answers):
    assert sum("fresh=True" in text for text in answers["from_the_pool"]["races"]["accesses"]) == 10


def test_an_array_that_is_pinned_midway_is_watched_from_then_on(answers):
    assert answers["pinned midway"] == [False] * 8 + [True] * 4


@pytest.mark.parametrize("mode", ["times", "races"])
def test_each_thread_keeps_its_own_launches(answers, mode):
    def by_thread(answer):
        threads = {thread for thread, *_ in answer["ops"]}
        return Counter(str([op[1:3] for op in answer["ops"] if op[0] == thread]) for thread in threads)

    checked, timed = answers["threads"]["long way"], answers["threads"][mode]
    assert by_thread(timed) == by_thread(checked)
    assert list(by_thread(timed).values()) == [4]
    assert timed["ran in its call"]
    assert timed["entered Python"] < len(timed["ops"]) / 2


def test_starting_and_joining_a_thread_order_its_work(answers):
    assert answers["joined"] == "clean"


def test_a_captured_launch_keeps_its_arguments(answers):
    assert answers["arguments kept"] == [0, 0, 0, 3, 3, 3]


def test_an_interrupt_ends_the_loop(answers):
    assert answers["interrupted"] == "KeyboardInterrupt"


def test_a_launch_that_outlives_its_recording_leaves_the_next_one_whole(answers):
    assert answers["outlived"] == ["kernel 1", "kernel 7", "kernel 7", "kernel 7"]
