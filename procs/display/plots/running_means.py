"""Means of more and more draws."""

from __future__ import annotations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from procs.display.plots import caption, legend

_MOST_LINES = 200


def plot_running_means(
    counts: np.ndarray, values: np.ndarray, mean: float, band: tuple[np.ndarray, np.ndarray] | None, name: str, ax: Axes
) -> None:
    shown = values[:_MOST_LINES]
    lines = ax.plot(counts, shown.T, color="C0", linewidth=1, alpha=max(0.15, len(shown) ** -0.5))
    drawn: list[Artist] = [lines[0]]
    names = ["running mean"]
    if np.isfinite(mean):
        drawn.append(ax.axhline(mean, color="C3", linewidth=1.2))
        names.append(f"mean, {mean:.6g}")
    if band is not None:
        drawn.append(ax.fill_between(counts, *band, color="C3", alpha=0.15, linewidth=0))
        names.append("95% band")
    ax.set_xscale("log")
    legend(ax, drawn, names, loc="upper right")
    caption(ax, name, "draws")
