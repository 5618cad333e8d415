import errno
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.refusals import file_refused, refused
from views.scenes import SCENES, callback, events, every_field, graph, race

from inflight.errors import TraceError
from inflight.trace import files
from inflight.trace.model import (
    Advice,
    Direction,
    Kind,
    MemoryUse,
    Op,
    PageEvent,
    Pages,
    Paging,
    Residency,
    Stage,
    StageKind,
    StreamKind,
    Trace,
)
from inflight.views.findings import analyse

DOC = Path(__file__).parents[2] / "docs" / "trace-format.md"
REGION = ("ops", 0, "accesses", 0, "region")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


def saved(trace, path):
    files.save(trace, path)
    return json.loads(path.read_text())


def refusal(path):
    with pytest.raises(TraceError) as caught:
        files.load(path)
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def assert_located(trace, keys, value, path):
    document = holder = saved(trace, path)
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = value
    path.write_text(json.dumps(document))
    # A missing key is reported at its object, and an impossible region as a whole.
    place = REGION if keys[:5] == REGION else keys[:-1] if value is None else keys
    where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place)
    assert f"`${where}`" in refusal(path)
    assert value is not None or f"`{keys[-1]}`" in refusal(path)


@pytest.mark.parametrize("make", [*SCENES.values(), every_field])
def test_a_trace_comes_back_exactly(make, path):
    trace = make()
    files.save(trace, path)
    assert files.load(path) == trace


def test_the_round_trip_covers_every_field_of_the_model(path):
    document = saved(every_field(), path)
    assert set(document["ops"][-1]) == set(Op.__struct_fields__)
    assert set(document["stages"][-1]) == set(Stage.__struct_fields__)
    assert set(document["memory"][0]) == set(MemoryUse.__struct_fields__)
    assert set(document["ops"][-1]["pages"]) == set(Pages.__struct_fields__)
    assert set(document["page_events"][-1]) == set(PageEvent.__struct_fields__)
    assert set(document["residency"][-1]) == set(Residency.__struct_fields__)
    assert set(Trace.__dataclass_fields__) <= set(document)


@pytest.mark.parametrize(("keys", "value"), [((2, "replay"), 1), ((2, "replay"), 99), ((0, "stream"), 1)])
def test_a_damaged_graph_launch(path, keys, value):
    assert_located(graph(), ("ops", *keys), value, path)


def test_a_trace_without_stages_memory_or_fault_has_no_such_keys_and_loads(path):
    optional = {"stages", "memory", "fault", "page_events", "residency", "pages_unseen"}
    assert not optional & set(saved(race(), path))
    trace = files.load(path)
    assert (trace.stages, trace.memory, trace.fault) == ((), (), None)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (("stages",), {}),
        (("stages", 0, "kind"), "boot"),
        (("stages", 0, "end"), -1),
        (("stages", 0, "start"), None),
        (("stages", 1, "late"), "yes"),
        (("memory", 0), [0, 0]),
        (("memory", 1, "nbytes"), -1),
        (("memory", 1, "time"), float("inf")),
        (("fault",), 700),
        (("page_events", 1, "end"), 0),
        (("page_events", 0, "place"), -2),
        (("page_events", 0, "kind"), "swap"),
        (("residency", 0, "cells"), "hx"),
        (("residency", 0, "cells"), "h\N{ARABIC-INDIC DIGIT ONE}\n"),
        (("residency", 0, "cells"), "h" * 4097),
        (("residency", 0, "cells"), None),
    ],
)
def test_damage_to_the_optional_keys_is_located(keys, value, path):
    assert_located(every_field(), keys, value, path)


def test_the_promised_keys(path):
    document = saved(race(), path)
    assert (document["format"], document["device"]) == (1, {"name": "H100", "simulated": True})
    assert [(found["kind"], found["lines"]) for found in document["findings"]] == [("race", [4, 5])]
    assert set(document["ops"][2]) == {"id", "kind", "name", "host_start", "host_end", "source"}
    assert saved(callback(), path)["unchecked"] == [
        {"op": 3, "name": "matmul", "line": 3, "reason": "cuBLAS is out of sight"}
    ]


def test_the_documented_example_loads_and_every_key_is_documented(path):
    text = DOC.read_text(encoding="utf-8")
    path.write_text(re.search(r"```json\n(.*?)```", text, re.DOTALL)[1])
    trace = files.load(path)
    assert analyse(trace).findings[0].lines == trace.findings[0].lines == (4, 5)
    files.save(every_field(), path)
    for word in {
        *re.findall(r'"(\w+)":', path.read_text()),
        *Kind,
        *StageKind,
        *StreamKind,
        *Paging,
        *Advice,
        *Direction,
    }:
        assert f"`{word}`" in text


def test_numpy_numbers_are_saved_as_numbers(path):
    trace = race()
    op = trace.ops[0]._replace(stream=np.int64(1), overhead=np.float32(0.5), implicit=np.True_)
    files.save(replace(trace, ops=(op, *trace.ops[1:])), path)
    assert files.load(path).ops[0] == op


def test_saving_makes_folders_and_follows_links(tmp_path):
    target = tmp_path / "a" / "b" / "run.json"
    files.save(race(), str(target))
    if os.name == "posix":
        target.chmod(0o640)
        (link := tmp_path / "latest.json").symlink_to(target)
        files.save(events(), link)
        assert files.load(target) == events()
        assert target.stat().st_mode & 0o777 == 0o640


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    files.save(race(), path)
    with pytest.raises(TraceError, match="not finite"):
        files.save(replace(events(), host_end=float("nan")), path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with file_refused(errno.ENOSPC, path):
        files.save(events(), path)
    assert files.load(path) == race()
    assert list(path.parent.iterdir()) == [path]


def test_bad_paths(path):
    path.touch()
    for bad, code in [
        (path.parent, errno.EISDIR),
        (f"{path.parent}/new/", errno.EISDIR),
        (path / "x.json", errno.ENOTDIR),
        (path.parent / ("x" * 300), errno.ENAMETOOLONG),
    ]:
        with file_refused(code, path.parent):
            files.save(race(), bad)
    for bad in ("", None, 3, "a\0b"):
        with refused(TraceError, repr(bad)):
            files.save(race(), bad)
    assert "no such file" in refusal(path.with_name("absent.json"))
    assert "folder" in refusal(path.parent)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (bytes(range(128, 256)), "not text"),
        (bytes(64), "binary"),
        (b"\x89PNG\r\n", "PNG picture"),
        (b"import cupy", "not JSON"),
        (b"[1, 2]", "not a trace"),
        (b'{"cells": [], "nbformat": 4}', "a notebook"),
        (b'{"traceEvents": []}', "perfetto"),
        (b'{"format": 2}', "Update"),
        (b'{"format": true}', "should be 1"),
        (b'{"format": 1,, "ops": []}', "line 1, column 14"),
        (b'{"format": 1}', "`device`"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="nesting"),
        pytest.param(b'{"format": ' + b"9" * 5000 + b"}", "digits", id="digits"),
        pytest.param(b'{"format": 1, "ops": [' + b"0," * 250_000 + b"0]}", "at most 250,000", id="length"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, cause, path):
    path.write_bytes(content)
    assert cause in refusal(path).replace(str(path), "")


def test_a_file_cut_anywhere_says_so(path):
    files.save(race(), path)
    content = path.read_bytes().rstrip()
    for length in range(1, len(content), 7):
        path.write_bytes(content[:length])
        assert "cut off" in refusal(path)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (("ops",), {}),
        (("ops", 1, "start"), float("nan")),
        (("ops", 1, "start"), "0.5"),
        (("ops", 1, "end"), 0),
        (("ops", 1, "kind"), "kernal"),
        (("ops", 1, "id"), 0),
        (("ops", 1, "stream"), 3),
        (("ops", 1, "stream"), -1),
        (("ops", 1, "stream"), True),
        (("ops", 1, "parent"), 1),
        (("ops", 1, "parent"), 0),
        ((*REGION, "strides"), []),
        ((*REGION, "shape"), [2**62]),
        ((*REGION, "address"), 0),
        (("streams", 1, "id"), 2),
        (("findings", 0, "ops"), [0, 3]),
        (("device", "simulated"), None),
    ],
)
def test_damage_is_located(keys, value, path):
    assert_located(race(), keys, value, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_saved_again_by_another_tool_loads_the_same(encoding, path):
    trace = replace(race(), device=race().device._replace(name="Größe"))
    document = saved(trace, path) | {"comment": ["mine"]}
    document["ops"][0] |= {"colour": {}, "parent": None, "stream": 1.0}
    text = json.dumps(document, indent=4, sort_keys=True, ensure_ascii=False)
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert files.load(path) == trace
