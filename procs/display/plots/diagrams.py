"""A chain's states and moves, as a picture."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from procs.display.formulas import as_text
from procs.display.plots import axes, label
from procs.errors import ModelError
from procs.laws.table import TransitionTable
from procs.model.describing import as_typed

_MOST_STATES, _MOST_WEIGHTS, _LONGEST_ROW = 60, 40, 8
_INK, _FILL, _ABSORBING_FILL = "0.35", "#dbe9f6", "#f9dfc0"
_ALONG, _ROOM = np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.22]), 0.27  # where a number may stand, best first; and its room
_LOOP = 20  # points across
_WORDS: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}


def plot_chain(table: TransitionTable, ax: Axes | None) -> Axes:
    """The states stand in their order: in a row if each moves only to its neighbours, and otherwise on a circle."""
    if table.size > _MOST_STATES:
        raise ModelError(
            f"a diagram of more than {_MOST_STATES} states cannot be read. Use classes() or to_networkx()."
        )
    ax = axes(ax)
    edges = [edge for edge in table.edges() if edge[2] != 0]
    is_a_row = table.size <= _LONGEST_ROW and all(abs(source - target) <= 1 for source, target, _ in edges)
    turns = np.arange(table.size) / table.size
    places = (
        np.linspace(-1.3, 1.3, table.size) * (table.size > 1) + 0j if is_a_row else 1j * np.exp(-2j * np.pi * turns)
    )
    leaving = {source for source, target, _ in edges if source != target}
    size = "medium" if table.size <= 12 else "x-small"
    boxes = [_state(ax, place, table.name(k), k in leaving, size) for k, place in enumerate(places)]
    pairs, written = {(source, target) for source, target, _ in edges}, list(places)
    for source, target, weight in edges:
        text = label(as_text(as_typed(weight, 3))) if len(edges) <= _MOST_WEIGHTS else ""
        if source == target:
            _loop(ax, places[source], text)
            continue
        span = places[target] - places[source]
        bend = np.clip(0.24 / abs(span), 0.14, 0.45) if (target, source) in pairs else 0.0
        # With no room for numbers, the shade of an arrow shows its probability.
        shade = 1.0 if text or table.is_rates or not isinstance(weight, float) else 0.1 + 0.9 * weight
        _arrow(ax, boxes[source], boxes[target], bend, shade)
        if text:
            spots = places[source] + (_ALONG - 2j * _ALONG * (1 - _ALONG) * bend) * span  # on the arrow's parabola
            room = np.abs(spots[:, None] - written).min(axis=1)
            written.append(spot := spots[np.argmax(np.minimum(room, _ROOM))])
            ax.text(spot.real, spot.imag, text, size="small", bbox=_BACKING, zorder=5, **_WORDS)
    ax.set(xlim=(-1.6, 1.6), ylim=(-0.7, 0.7) if is_a_row else (-1.35, 1.35), aspect="equal")
    ax.set_axis_off()
    return ax


def _state(ax: Axes, place: complex, name: str, is_left: bool, size: str) -> Text:
    box = {"boxstyle": "round,pad=0.5,rounding_size=0.9", "facecolor": _FILL if is_left else _ABSORBING_FILL}
    return ax.text(place.real, place.imag, f" {label(name)} ", bbox=box | {"edgecolor": _INK}, size=size, **_WORDS)


def _loop(ax: Axes, place: complex, text: str) -> None:
    """Measured in points, as the state's box is."""
    side = 1 if place.imag > -1e-9 else -1
    ring, above = (offset_copy(ax.transData, ax.figure, y=side * k * _LOOP, units="points") for k in (0.8, 1.65))  # type: ignore[arg-type]
    ax.plot(place.real, place.imag, "o", color=_INK, fillstyle="none", markersize=_LOOP, transform=ring, clip_on=False)
    ax.text(place.real, place.imag, text, transform=above, size="small", **_WORDS)


def _arrow(ax: Axes, source: Text, target: Text, bend: float, shade: float) -> None:
    """It is drawn after the boxes, since only then are their outlines known."""
    style: dict[str, Any] = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={bend}", "mutation_scale": 13}
    style |= {"patchA": source.get_bbox_patch(), "patchB": target.get_bbox_patch(), "color": _INK, "alpha": shade}
    ax.add_patch(FancyArrowPatch(source.get_position(), target.get_position(), zorder=4, **style))
