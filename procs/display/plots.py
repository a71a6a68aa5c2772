"""Pictures of paths."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

_MOST_PATHS = 200


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plot_paths(paths: Any, ax: Axes | None) -> Axes:
    ax = axes(ax)
    count = min(len(paths), _MOST_PATHS)
    style = {"drawstyle": "steps-post" if paths.jumps else "default", "linewidth": 1.0, "alpha": max(0.3, count**-0.25)}
    places = {label if isinstance(label, str) else float(label): k for k, label in enumerate(paths.labels or ())}
    firsts = []
    for number in range(count):
        times, values = _until_it_stops(paths, number)
        heights = np.array([places.get(value, np.nan) for value in values]) if places else values
        for k, column in enumerate(heights.reshape(len(times), -1).T):
            (line,) = ax.plot(times, column, color=f"C{k if heights.ndim > 1 else number % 10}", **style)
            firsts += [line] * (number == 0)
            if np.isfinite(paths.stop_times[number]):
                ax.plot(times[-1], column[-1], "o", color=line.get_color(), markersize=4)
    ax.set_xlabel("time")
    if places:
        ax.set_yticks(range(len(places)), [str(label) for label in paths.labels], parse_math=False)
    if len(firsts) > 1:
        ax.legend(firsts, paths.fields)
    if count < len(paths):
        ax.set_title(f"the first {count} of {len(paths):,} paths")
    return ax


def _until_it_stops(paths: Any, number: int) -> tuple[np.ndarray, np.ndarray]:
    times, values = paths.path(number)
    end = min(paths.stop_times[number], paths.until)
    if not np.isfinite(end):
        return times, values
    kept = times < end
    return np.append(times[kept], end), np.concatenate([values[kept], paths.final[number : number + 1]])
