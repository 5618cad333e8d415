from dataclasses import replace

import pytest
from views import scenes
from views.script import Script

from inflight.analysis.dependencies import dependencies
from inflight.trace.model import Finding, Kind

DIAMOND = {
    ("load", "blur"): "stream order",
    ("blur", "merge"): "stream order",
    ("load", "edges"): "event",
    ("edges", "merge"): "event",
}


def arrows(trace):
    graph = dependencies(trace)
    names = [node.ops[0].name for node in graph.nodes]
    return {(names[arrow.source], names[arrow.target]): arrow.flaw or arrow.reason for arrow in graph.arrows}


def test_a_stage_is_one_box():
    nodes = dependencies(scenes.diamond()).nodes
    assert [(len(node.ops), node.stages, node.depth) for node in nodes] == [
        (2, 1, depth) for depth in (0, 1, 1, 2)
    ]
    assert arrows(scenes.diamond()) == DIAMOND


@pytest.mark.parametrize("edge", [("load", "edges"), ("edges", "merge")])
def test_a_removed_edge_is_missing_between_the_same_boxes(edge):
    assert arrows(scenes.diamond(without=edge[1])) == DIAMOND | {edge: "missing"}


def test_an_edge_too_many_is_needless_and_hides_no_other():
    assert arrows(scenes.diamond(extra=Kind.WAIT)) == DIAMOND | {("blur", "edges"): "needless"}


def test_a_needless_host_wait_gets_a_box():
    extra = {("blur", "synchronize"): "host wait", ("synchronize", "edges"): "needless"}
    assert arrows(scenes.diamond(extra=Kind.SYNC)) == DIAMOND | extra


def test_any_other_host_wait_is_an_arrow_only_across_streams():
    trace = replace(scenes.diamond(extra=Kind.SYNC), findings=())
    assert arrows(trace) == DIAMOND | {("blur", "edges"): "host wait"}
    assert len(dependencies(scenes.wait_each_step()).nodes) == 1


def test_every_wait_on_a_needless_line_is_marked():
    script = Script()
    for index in range(4):
        script.work(f"k{index}", 1, 1, script.stream(f"s{index}"))
        script.sync(2)
    graph = dependencies(script.trace(Finding("needless-sync", "", (2,), (1, 0, 2))))
    assert [graph.nodes[arrow.target].ops[0].name for arrow in graph.arrows if arrow.flaw] == [
        "k1",
        "k2",
        "k3",
    ]


def test_the_default_streams_barrier():
    trace = scenes.barrier()
    assert set(arrows(trace).values()) == {"default-stream barrier"}
    blamed = replace(trace, findings=(Finding("default-stream", "", (5,), (1, 0, 2)),))
    assert arrows(blamed) == {("spin", "fill"): "needless", ("fill", "spin"): "needless"}


def test_a_host_access_shows_only_in_a_race():
    assert arrows(scenes.early_read()) == {("scale", "read"): "missing"}
    assert all(node.stream is not None for node in dependencies(scenes.callback()).nodes)


def test_a_possible_race_is_not_called_missing_outright():
    assert arrows(scenes.race(exact=False)) == {("produce", "consume"): "missing?"}


def test_a_replayed_graph_has_ordinary_edges():
    assert arrows(scenes.graph()) == DIAMOND


def test_a_double_buffer_waits_for_the_kernel_two_chunks_back():
    def backwards(trace):
        graph = dependencies(trace)
        assert len(graph.nodes) == 12
        rows = [node.stream for node in graph.nodes]
        return [
            (a.source // 3, a.target // 3, a.flaw) for a in graph.arrows if rows[a.source] > rows[a.target]
        ]

    assert backwards(scenes.double_buffer()) == [(0, 2, None), (1, 3, None)]
    assert backwards(scenes.double_buffer(guarded=False)) == [(0, 2, "missing")]


def test_a_long_trace_is_cut():
    graph = dependencies(scenes.double_buffer(100))
    assert (len(graph.nodes), graph.left_out) == (40, 260)
