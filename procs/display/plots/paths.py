"""Paths against time, their quantiles, and paths in the plane."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from procs.arrays import Floats
from procs.display.plots import caption, label, legend
from procs.display.plots.tracks import Tracks
from procs.errors import ModelError

MOST_LINES = 100
_MOST_POINTS, _FEWEST_COLUMNS = 40_000, 300  # in all the lines; and across one, however many there are
_MOST_IN_THE_PLANE, _MOST_NAMED = 1_000_000, 30
_MOST_INK = 1500  # the length of all the lines in the plane, in widths of the plot; more is slow, and one blot
_FAN_TIMES, _FAN_PATHS = 400, 10_000
_BANDS = {"90% of paths": (0.05, 0.95, 0.18), "50% of paths": (0.25, 0.75, 0.35)}  # levels, and the shade


def plot_lines(tracks: Tracks, ax: Axes) -> None:
    """Steps for a path that jumps, and a dot where each stops."""
    count, several = min(len(tracks), MOST_LINES), len(tracks.names) > 1
    columns = max(_FEWEST_COLUMNS, _MOST_POINTS // (4 * count * len(tracks.names)))
    style: dict[str, Any] = {"drawstyle": "steps-post" if tracks.jumps else "default", **_ink(count)}
    for number in range(count):
        times, values = tracks.path(number)
        lines = [
            ax.plot(*outline(times, heights, columns), color=f"C{(k if several else number) % 10}", **style)[0]
            for k, heights in enumerate(values.T)
        ]
        for line, last in zip(lines, values[-1], strict=True):
            if np.isfinite(tracks.stop_times[number]):
                ax.plot(times[-1], last, "o", color=line.get_color(), markersize=4, zorder=3)
    if several:
        legend(ax, lines, tracks.names, loc="upper left", bbox_to_anchor=(1, 1))
    _mark_values(ax, tracks)
    caption(ax, _first_of(count, tracks), "time", "" if several or tracks.labels else tracks.names[0])


def outline(times: Floats, heights: Floats, columns: int) -> tuple[Floats, Floats]:
    """The first, lowest, highest and last point in each narrow column of time. They draw as the whole line would."""
    if len(times) <= 4 * columns:
        return times, heights
    firsts = np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], columns, endpoint=False)))
    lasts = np.append(firsts[1:], len(times)) - 1
    lows, highs = np.fmin.reduceat(heights, firsts), np.fmax.reduceat(heights, firsts)
    across = np.column_stack([times[firsts], times[firsts], times[lasts], times[lasts]])
    rises = heights[firsts] <= heights[lasts]
    up = np.column_stack([heights[firsts], np.where(rises, lows, highs), np.where(rises, highs, lows), heights[lasts]])
    return across.ravel(), up.ravel()


def plot_fan(tracks: Tracks, ax: Axes) -> None:
    """The median and two bands of quantiles; for labels, the share in each state. It ends when nearly all stop."""
    times, values = tracks.first(_FAN_PATHS).on_a_grid(
        _FAN_TIMES, np.quantile(tracks.stop_times, 0.98, method="higher")
    )
    caption(ax, _first_of(len(values), tracks) or f"{len(tracks):,} paths")
    if tracks.labels is not None:
        _plot_shares(times, values[..., 0], tracks, ax)
        return
    step: Any = "post" if tracks.jumps and len(times) < _FAN_TIMES else None
    medians = []
    for k, heights in enumerate(np.moveaxis(values, -1, 0)):
        levels = [0.5, *(level for *band, _ in _BANDS.values() for level in band)]
        median, *ends = np.quantile(heights, levels, axis=0, method="inverted_cdf")
        bands = [
            ax.fill_between(times, low, high, step=step, color=f"C{k % 10}", alpha=shade, linewidth=0)
            for low, high, (*_, shade) in zip(ends[::2], ends[1::2], _BANDS.values(), strict=True)
        ]
        medians += ax.plot(times, median, color=f"C{k % 10}", drawstyle=f"steps-{step}" if step else "default")
    several = len(medians) > 1
    names = [f"median of {name}" for name in tracks.names] if several else ["median"]
    legend(ax, [*medians, *bands[::-1]], [*names, *reversed(_BANDS)])
    _mark_values(ax, tracks)
    caption(ax, x="time", y="" if several else tracks.names[0])


def _plot_shares(times: Floats, positions: Floats, tracks: Tracks, ax: Axes) -> None:
    labels = tracks.labels or ()
    seen = np.unique(positions[np.isfinite(positions)]).astype(int)
    layers = ax.stackplot(times, [np.mean(positions == k, axis=0) for k in seen], step="post", alpha=0.85)
    if len(seen) <= _MOST_NAMED:
        legend(ax, layers[::-1], [label(labels[k]) for k in seen[::-1]], loc="upper left", bbox_to_anchor=(1, 1))
    ax.margins(0)
    caption(ax, x="time", y="share of paths")


def plot_plane(tracks: Tracks, ax: Axes) -> None:
    """One coordinate against the other, from a square at the start to a dot at the end."""
    if len(tracks.names) != 2:
        raise ModelError(
            f"a plot in the plane needs two coordinates, not {len(tracks.names)}. Choose them with coordinates=."
        )
    paths = [tracks.path(number)[1] for number in range(min(len(tracks), MOST_LINES))]
    count, stride = len(paths), _stride(paths)
    for number, points in enumerate(paths):
        (line,) = ax.plot(*np.vstack([points[::stride], points[-1:]]).T, color=f"C{number % 10}", **_ink(count))
        ax.plot(*points[0], "s", color="black", markersize=4, zorder=3)
        ax.plot(*points[-1], "o", color=line.get_color(), markeredgecolor="black", markersize=5, zorder=3)
    if tracks.is_planar:
        ax.set_aspect("equal", "datalim")
    remarks = (_first_of(count, tracks), f"one point in {stride:,}" * (stride > 1))
    caption(ax, ", ".join(filter(None, remarks)), *tracks.names)


def _stride(paths: list[Floats]) -> int:
    points = np.nan_to_num(np.concatenate(paths), posinf=0, neginf=0)
    ink = np.sum(np.abs(np.diff(points, axis=0)).sum(axis=0) / np.maximum(np.ptp(points, axis=0), 1e-300)) / 2
    return max(1, round(len(points) / _MOST_IN_THE_PLANE), round(ink / _MOST_INK))


def _ink(count: int) -> dict[str, Any]:
    return {"linewidth": 1.0, "alpha": max(0.35, count**-0.2)}


def _first_of(count: int, tracks: Tracks) -> str:
    return f"the first {count:,} of {len(tracks):,} paths" if count < len(tracks) else ""


def _mark_values(ax: Axes, tracks: Tracks) -> None:
    if tracks.labels is not None:
        places = range(0, len(tracks.labels), -(-len(tracks.labels) // _MOST_NAMED))
        ax.set_yticks(places, [label(tracks.labels[k]) for k in places], parse_math=False)
    elif tracks.jumps and not np.any(np.nan_to_num(tracks.final) % 1):
        ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
