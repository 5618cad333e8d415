"""From `explore`'s keyword arguments to widgets."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from html import escape
from numbers import Integral, Real
from typing import Any

import ipywidgets as widgets

from inflight.errors import InflightError

_EMPTY = inspect.Parameter.empty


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
    if isinstance(given, bool):
        return widgets.Checkbox(given, indent=False)
    if isinstance(given, tuple) and len(given) in (2, 3) and all(isinstance(part, Real) for part in given):
        return _slider(name, given, default)
    if isinstance(given, list | range | dict) and len(given):
        return _choice(given, default)
    raise InflightError(
        f"explore cannot make a control from {name}={given!r:.60}. "
        "Give (low, high), (low, high, step), a list or dict of choices, True or False, or a widget."
    )


def _slider(name: str, given: tuple[Any, ...], default: Any) -> Any:
    whole = all(isinstance(part, Integral) for part in given)
    low, high, step = (*given, 1 if whole else (given[1] - given[0]) / 20)[:3]
    if not (low < high and step > 0):
        raise InflightError(f"explore: {name}={given} must run from low to high, in positive steps.")
    value = default if isinstance(default, int | float) and low <= default <= high else low
    slider = widgets.IntSlider if whole else widgets.FloatSlider
    return slider(value=value, min=low, max=high, step=step, layout={"width": "28em"})


def _choice(given: Any, default: Any) -> Any:
    values = list(given.values() if isinstance(given, dict) else given)
    index = next(
        (at for at, value in enumerate(values) if type(value) is type(default) and value == default), 0
    )
    if not isinstance(given, dict) and all(type(value) in (int, float) for value in values):
        options = [(f"{value:,}", value) for value in values]
        return widgets.SelectionSlider(options=options, index=index, layout={"width": "28em"})
    kind = widgets.ToggleButtons if len(values) <= 4 else widgets.Dropdown
    return kind(options=list(zip(map(str, given), values, strict=True)), index=index)
