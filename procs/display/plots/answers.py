"""Answers against the size of a simulation, or against a parameter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from procs.display.plots import caption, legend

_MOST_MARKERS = 25


class Reading(NamedTuple):
    """An answer at some place on the horizontal axis, with the ends of its 95% interval."""

    place: float
    value: float
    low: float
    high: float


def plot_convergence(
    runs: Sequence[Reading], unit: str, reference: tuple[str, float] | None, question: str, ax: Axes
) -> None:
    """`reference` is the name and the value of the answer that the simulations should close in on."""
    drawn, names = [_with_bars(runs, ax, "o", color="C0")], ["simulated, with its 95% interval"]
    if reference is not None and np.isfinite(reference[1]):
        drawn.append(ax.axhline(reference[1], color="C3", linewidth=1.2, zorder=1))
        names.append(reference[0])
    ax.set_xscale("log")
    legend(ax, drawn, names)
    caption(ax, question, unit)


def plot_sweep(curves: Mapping[str, Sequence[Reading]], parameter: str, question: str, ax: Axes) -> None:
    drawn = [
        _with_bars(sorted(readings), ax, "o-" if len(readings) <= _MOST_MARKERS else "-")
        for readings in curves.values()
    ]
    if len(curves) > 1:
        legend(ax, drawn, list(curves))
    caption(ax, question, parameter)


def _with_bars(readings: Sequence[Reading], ax: Axes, form: str, **style: Any) -> Any:
    """An infinite answer leaves a gap. Bars too short to see are left out."""
    table = np.array(readings, np.float64)
    places, values, lows, highs = np.where(np.isfinite(table), table, np.nan).T
    reach = np.maximum([values - lows, highs - values], 0)
    has_bars = np.any(reach > 1e-6 * np.abs(values))
    return ax.errorbar(places, values, reach if has_bars else None, fmt=form, markersize=4, capsize=2, **style)
