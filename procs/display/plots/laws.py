"""A law, with the histogram of a sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from procs.arrays import Floats
from procs.display.plots import caption, label, legend

_BINS, _MOST_BARS, _MOST_POINTS = 48, 64, 5000
_TAIL = 0.002  # the share at each end that may be left off, so that a long tail does not squash the rest
_ATOM = 0.02  # the share at which one value of an otherwise continuous variable is told apart


class Known(NamedTuple):
    """What is known of the law itself. Each function takes an array of points, and gives NaN where it has no answer."""

    pmf: Callable[[Floats], Floats]
    cdf: Callable[[Floats], Floats]


def plot_law(sample: Floats, labels: Sequence[str] | None, name: str, ax: Axes, known: Known | None = None) -> None:
    """Where there are `labels`, the sample holds positions among them."""
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    shares = counts / len(sample)
    shown = _bulk(values, shares, labels is not None)
    remarks = [f"{_percent(share)} {what}" for what, share in _without_a_place(sample) if share]
    if shares[~shown].sum() > 3 * _TAIL:
        remarks.append(f"{_percent(shares[~shown].sum())} outside the plot")
    if labels is not None or np.count_nonzero(shown) <= np.clip(len(sample) / 2, 2, _MOST_BARS):
        drawn = _bars(values[shown], shares[shown], labels, ax, known)
    else:
        is_atom = shown & (shares > _ATOM) & (counts > 2) & (_grain(values[shown]) is None)
        remarks += [f"{_percent(shares[k])} at {values[k]:.4g}" for k in np.flatnonzero(is_atom)[:3]]
        drawn = _histogram(values[shown], shares[shown], is_atom[shown], ax, known)
    if len(drawn) > 1:
        legend(ax, drawn, [f"{len(sample):,} simulated", "computed"])
    ax.set_ylim(bottom=0)
    caption(ax, ", ".join(remarks), name)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _without_a_place(sample: Floats) -> list[tuple[str, float]]:
    return [("infinite", float(np.isinf(sample).mean())), ("with no value", float(np.isnan(sample).mean()))]


def _bulk(values: Floats, shares: Floats, is_labelled: bool) -> np.ndarray:
    """Which values to show. Of many labels, those are the commonest."""
    if is_labelled or len(values) <= _MOST_BARS // 4:
        return np.isin(np.arange(len(values)), np.argsort(-shares, kind="stable")[:_MOST_BARS])
    levels = np.cumsum(shares) / shares.sum()
    least, low, high, most = values[np.searchsorted(levels, [_TAIL, 0.2, 0.8, 1 - _TAIL])]
    reach = 4 * (high - low) or math.inf
    return (values >= max(least, low - reach)) & (values <= min(most, high + reach))


def _grain(values: Floats) -> float | None:
    """The spacing of values that lie on a lattice."""
    gaps = np.diff(values)
    return float(gaps.min()) if np.allclose(gaps / gaps.min(), np.rint(gaps / gaps.min()), 0, 1e-6) else None


def _bars(values: Floats, shares: Floats, labels: Sequence[str] | None, ax: Axes, known: Known | None) -> list[Any]:
    places = np.arange(len(values)) if labels is not None else values
    width = np.clip(np.diff(places).min(), np.ptp(places) / 150, max(1, np.ptp(places) / 8)) if len(places) > 1 else 1
    drawn: list[Any] = [ax.bar(places, shares, 0.8 * width, alpha=0.55)]
    if known is not None and np.isfinite(exact := known.pmf(values)).any():
        drawn += ax.plot(places, exact, "o", color="C3", markersize=4)
    if labels is not None:
        texts = [label(labels[int(value)]) for value in values]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if max(map(len, texts)) * len(texts) > 50 else {}
        ax.set_xticks(places, texts, parse_math=False, **slant)
    elif not np.any(values % 1):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    caption(ax, y="probability")
    return drawn


def _histogram(values: Floats, shares: Floats, is_atom: np.ndarray, ax: Axes, known: Known | None) -> list[Any]:
    """The law's curve is its mass in the same bins, so the two differ only by chance."""
    if (grain := _grain(values)) is None:
        edges = np.linspace(values[~is_atom][0], values[~is_atom][-1], _BINS + 1)
    else:  # every bin must hold as many points of the lattice as the next
        width = grain * math.ceil(np.ptp(values) / grain / _BINS)
        edges = np.arange(values[0] - grain / 2, values[-1] + width, width)
    heights = np.histogram(values, edges, weights=shares * ~is_atom)[0] / np.diff(edges)
    drawn: list[Any] = [ax.stairs(heights, edges, fill=True, alpha=0.55)]
    if known is not None and np.count_nonzero(found := np.isfinite(levels := known.cdf(edges))) > 4:
        ends = edges[found]
        has_atom = np.histogram(values[is_atom], ends)[0] > 0
        density = np.where(has_atom, np.nan, np.diff(levels[found]) / np.diff(ends))
        if found.all():
            drawn += ax.plot((ends[1:] + ends[:-1]) / 2, density, color="C3")
        else:  # a line through so few points would cut the corners
            drawn.append(ax.stairs(density, ends, baseline=None, color="C3", linewidth=1.5))
    caption(ax, y="density")
    return drawn


def plot_scatter(points: Floats, names: Sequence[str], ax: Axes) -> None:
    ax.plot(*points[:_MOST_POINTS].T, ".", markersize=3, alpha=0.3)
    caption(ax, f"{min(len(points), _MOST_POINTS):,} simulated", *names)
