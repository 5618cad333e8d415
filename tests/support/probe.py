"""Runs inside a notebook's kernel. After each cell it tests the prose's claims and drives any widget."""

import importlib
import json
import warnings
from pathlib import Path
from types import SimpleNamespace

from IPython import get_ipython

from inflight.jupyter.explore import Explorer
from inflight.recorder import session
from inflight.views.recording import Recording

shell = get_ipython()
cell = SimpleNamespace(recording=None, explorer=None, printed="", variables=shell.user_ns)
shown_warnings = []


def _listen(owner, name, remember):
    original = getattr(owner, name)

    def method(*args, **kwargs):
        remember(*args)
        return original(*args, **kwargs)

    setattr(owner, name, method)


def _print(*values):
    line = " ".join(map(str, values))
    cell.printed += line + "\n"
    print(line)


_listen(Recording, "_bundle", lambda recording: setattr(cell, "recording", recording))
_listen(Explorer, "_show", lambda explorer: setattr(cell, "explorer", explorer))
shell.user_ns["print"] = _print
_listen(warnings, "showwarning", lambda message, *_: shown_warnings.append(str(message)))


def ends_of(control):
    if hasattr(control, "options"):
        return [("index", 0), ("index", len(control.options) - 1)]
    if hasattr(control, "min"):
        return [("value", control.min), ("value", control.max)]
    return [("value", False), ("value", True)]


def drive(explorer):
    """Each control to both its ends, and then all of them to each end together."""
    controls = list(explorer.controls.values())
    starts = [control.value for control in controls]
    pictures = {explorer._picture.value}

    def move(control, attribute, value):
        moved = getattr(control, attribute) != value
        before = explorer.recording
        setattr(control, attribute, value)
        assert explorer.error is None, explorer.error
        assert (explorer.recording is not before) == moved
        assert "<img" in explorer._picture.value
        pictures.add(explorer._picture.value)

    for control, start in zip(controls, starts, strict=True):
        for end in [*ends_of(control), ("value", start)]:
            move(control, *end)
    for side in (0, 1):
        for control in controls:
            move(control, *ends_of(control)[side])
    for control, start in zip(controls, starts, strict=True):
        move(control, "value", start)
    assert len(pictures) > len(controls)


def after(notebook, cell_id):
    try:
        if cell.explorer:
            drive(cell.explorer)
        if claim := _claim(notebook, cell_id):
            claim(cell)
        assert not shown_warnings, shown_warnings
    finally:
        cell.recording, cell.explorer, cell.printed = None, None, ""
        shown_warnings.clear()


def _claim(notebook, cell_id):
    claims = importlib.import_module(f"support.claims.lesson_{notebook[:2]}")
    return getattr(claims, "claim_" + cell_id.replace("-", "_"), None)


def finish(path):
    started = session.start()
    device = started.backend.device
    declared = started.choice.reason.startswith("setup(")
    Path(path).write_text(
        json.dumps({"label": device.label, "simulated": device.simulated, "declared": declared})
    )
