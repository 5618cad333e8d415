"""From `explore`'s keyword arguments to widgets."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from html import escape
from numbers import Integral, Real
from typing import Any

import ipywidgets as widgets
import numpy as np

from inflight.errors import InflightError

_EMPTY = inspect.Parameter.empty
_MOST_CHOICES = 2000  # each is sent to the browser


def controls_for(function: Callable[..., Any], specifications: dict[str, Any]) -> dict[str, Any]:
    """A control starts at its parameter's default, where that is in range."""
    try:
        signature = inspect.signature(function)
        signature.bind(**specifications)
    except (TypeError, ValueError) as error:
        raise InflightError(f"explore needs a function that takes each control by name: {error}.") from None
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    return {name: _control(name, given, defaults.get(name, _EMPTY)) for name, given in specifications.items()}


def labelled(name: str, control: Any) -> Any:
    """In a row with its name, which a widget's own description would cut short."""
    if getattr(control, "description", ""):
        return control
    label = widgets.HTML(f"<code>{escape(name)}</code>", layout={"min_width": "9em"})
    return widgets.HBox([label, control])


def _control(name: str, given: Any, default: Any) -> Any:
    if isinstance(given, widgets.ValueWidget):
        return given
    if isinstance(given, np.ndarray | np.generic) and given.ndim < 2:
        given = given.tolist()
    if isinstance(given, bool):
        return widgets.Checkbox(given, indent=False)
    if isinstance(given, tuple) and len(given) in (2, 3) and all(map(_is_number, given)):
        return _slider(name, given, default)
    if isinstance(given, list | range | dict) and len(given):
        if len(given) > _MOST_CHOICES:
            raise InflightError(
                f"explore: {name} has {len(given):,} choices. Give (low, high, step) instead."
            )
        return _choice(given, default)
    raise InflightError(
        f"explore cannot make a control from {name}={given!r:.60}. "
        "Give (low, high), (low, high, step), a list or dict of choices, True or False, or a widget."
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _slider(name: str, given: tuple[Any, ...], default: Any) -> Any:
    whole = all(isinstance(part, Integral) for part in given)
    low, high, step = (*given, 1 if whole else (given[1] - given[0]) / 20)[:3]
    if not (low < high and 0 < step <= high - low):
        raise InflightError(f"explore: {name}={given} must run from low to high, in positive steps that fit.")
    value = default if _is_number(default) and low <= default <= high else low
    settings = {"value": value, "min": low, "max": high, "step": step, "layout": {"width": "28em"}}
    if whole:
        return widgets.IntSlider(**settings)
    # The usual two decimals would show small steps as no change.
    return widgets.FloatSlider(**settings, readout_format=f".{max(2, 1 - math.floor(math.log10(step)))}f")


def _choice(given: Any, default: Any) -> Any:
    values = list(given.values() if isinstance(given, dict) else given)
    if any(getattr(value, "ndim", 0) for value in values):  # a widget compares its values with ==
        raise InflightError(
            "explore cannot choose between arrays. Give names, and look the array up by name."
        )
    index = next((at for at, value in enumerate(values) if _is_same(value, default)), 0)
    if not isinstance(given, dict) and all(map(_is_number, values)):
        options = [
            (f"{value:,}" if isinstance(value, int) else f"{float(value):,g}", value) for value in values
        ]
        return widgets.SelectionSlider(options=options, index=index, layout={"width": "28em"})
    kind = widgets.ToggleButtons if len(values) <= 4 else widgets.Dropdown
    labels = [str(getattr(choice, "__name__", choice)) for choice in given]
    return kind(options=list(zip(labels, values, strict=True)), index=index)


def _is_same(value: Any, default: Any) -> bool:
    comparable = type(value) is type(default) or (_is_number(value) and _is_number(default))
    return comparable and bool(value == default)
