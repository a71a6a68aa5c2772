"""A chain's states and moves, as a picture."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch

from procs.display.formulas import as_text
from procs.display.plots import axes
from procs.errors import ModelError
from procs.laws.table import TransitionTable

_MOST_STATES, _MOST_LABELS, _BEND = 60, 60, 0.15


def plot_chain(table: TransitionTable, ax: Axes | None) -> Axes:
    """The states stand on a circle, in their order."""
    if table.size > _MOST_STATES:
        raise ModelError(
            f"a diagram of more than {_MOST_STATES} states cannot be read. Use classes(), or to_networkx()."
        )
    ax = axes(ax)
    places = 1j * np.exp(-2j * np.pi * np.arange(table.size) / table.size)
    radius = min(0.24, 1.6 / table.size)
    discs = [
        ax.add_patch(Circle(_xy(place), radius, facecolor="#dbe9f6", edgecolor="C0", zorder=2)) for place in places
    ]
    for position, place in enumerate(places):
        ax.text(*_xy(place), table.name(position), ha="center", va="center", parse_math=False, zorder=3)
    edges = list(table.edges())
    for source, target, weight in edges:
        start, end = places[source], places[target]
        if source == target:
            ax.add_patch(Circle(_xy(start * (1 + 1.2 * radius)), 0.6 * radius, fill=False, edgecolor="0.35", zorder=1))
            middle = start * (1 + 2.3 * radius)
        else:
            style = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={_BEND}", "mutation_scale": 14, "color": "0.35"}
            ax.add_patch(FancyArrowPatch(_xy(start), _xy(end), patchA=discs[source], patchB=discs[target], **style))  # type: ignore[arg-type]
            middle = 0.58 * start + 0.42 * end - 0.5j * _BEND * (end - start)
        if len(edges) <= _MOST_LABELS:
            label = f"{weight:.3g}" if isinstance(weight, float) else as_text(weight)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.text(*_xy(middle), label, ha="center", va="center", fontsize="small", parse_math=False, bbox=backing)
    reach = 1 + 3 * radius
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    return ax


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
