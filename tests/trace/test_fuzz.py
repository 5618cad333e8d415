import json
import os
import random
from contextlib import suppress

import pytest
from views.page_scenes import two_gpus
from views.scenes import callback, early_read, events, every_field, graph, race
from views.startup_scenes import cold_start, fault, stalled_load, too_late

from inflight.analysis.index import TraceIndex
from inflight.errors import TraceError
from inflight.trace import files, perfetto, schema
from inflight.trace.model import (
    Direction,
    Kind,
    Mode,
    Paging,
    StageKind,
)
from inflight.views import summary
from inflight.views.dependencies import Dependencies
from inflight.views.findings import analyse
from inflight.views.recording import Recording
from inflight.views.residency import ResidencyMap

ROUNDS, SWEPT = 300, 1000
STARTUP = (cold_start, fault, stalled_load, too_late)


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def mutate(document, rng):
    numbers = [0, 1, 2, 3, -1, 2**31, 2**62, 2**64, -(2**62), 1e-300, 1e-7, 0.5, 1e12, -1e12, float("inf")]
    words = [
        "",
        " ",
        "$\\frac$",
        "\ud800\0",
        "x" * 999,
        *Kind,
        *Mode,
        *Direction,
        *StageKind,
        *Paging,
        "h9b.?",
        "legacy",
        "race",
    ]
    pages = [document[key] for key in ("page_events", "residency") if key in document]
    for _ in range(rng.randint(1, 3)):
        part = rng.choice(pages) if pages and rng.random() < 0.5 else document
        holder, key = rng.choice(list(slots(part)) or list(slots(document)))
        chance = rng.random()
        if chance < 0.15:
            del holder[key]
        elif chance < 0.25:
            holder[key] = rng.choice([None, True, [], {}, [0], *numbers, *words])
        elif chance < 0.45 and isinstance(holder, dict):
            holder[
                rng.choice(
                    ["stream", "parent", "replay", "thread", "event", "start", "end", "overhead", "gpu"]
                )
            ] = rng.randrange(5)
        elif not isinstance(holder[key], dict | list):
            holder[key] = rng.choice(words if isinstance(holder[key], str) else numbers)


@pytest.mark.filterwarnings("error")
def test_whatever_loads_can_be_analysed_and_drawn(tmp_path, monkeypatch, sweep):
    path, rounds = tmp_path / "run.json", SWEPT if sweep else ROUNDS
    monkeypatch.setattr(os, "fsync", lambda _: None)
    rng = random.Random(0)
    originals = [
        files.to_json(schema.encode(make()), path)
        for make in (race, early_read, callback, events, every_field, graph, two_gpus, *STARTUP)
    ]
    loaded = 0
    for _ in range(rounds):
        document = json.loads(rng.choice(originals))
        mutate(document, rng)
        path.write_text(json.dumps(document))
        try:
            trace = files.load(path)
        except TraceError:
            continue
        loaded += 1
        summary.summarise(TraceIndex(analyse(trace))).text().encode()
        Recording(trace)._output().live().encode()
        Dependencies(trace)._sheet()
        with suppress(TraceError):  # which says that there is no managed memory
            residency = ResidencyMap(trace)
            residency.summary().encode()
            residency._sheet() if loaded % 5 else residency.png()
        perfetto.export(trace, path)
        Recording(trace)._sheet() if loaded % 20 else Recording(trace).png()
    assert loaded > 0.15 * rounds
