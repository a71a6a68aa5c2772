"""Pictures that show whether long runs of a chain have mixed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from procs.arrays import Floats
from procs.display.plots import axes, caption
from procs.display.plots.laws import plot_law
from procs.display.plots.tracks import Tracks
from procs.errors import ModelError

_FEWEST_LAGS, _FADED = 20, 0.02
_MOST_CHAINS = 64

Panels = Axes | Sequence[Axes]


def in_panels(draw: Callable[[Tracks, Axes], None], tracks: Tracks, ax: Panels | None) -> Panels:
    """Each coordinate on axes of its own."""
    count = len(tracks.names)
    if ax is None:
        from matplotlib import pyplot

        size = (6.4, max(4.8, 1.9 * count))
        ax = pyplot.subplots(count, figsize=size, layout="constrained")[1]
    panels = [axes(one) for one in np.ravel(np.array(ax, object))]
    if len(panels) != count:
        raise ModelError(
            f"ax must hold one axes for each of the {count} coordinates. Or choose some with coordinates=."
        )
    for k, panel in enumerate(panels):
        draw(tracks.coordinates([k]) if count > 1 else tracks, panel)
    return panels if count > 1 else panels[0]


def autocorrelation(chains: Floats) -> Floats:
    """At each lag, for chains × times. The mean is that of all the chains, so chains that differ never decorrelate."""
    from scipy import fft

    length = chains.shape[1]
    padded = fft.next_fast_len(2 * length, real=True)
    power = np.abs(fft.rfft(chains - chains.mean(), padded)) ** 2
    covariance = fft.irfft(power.mean(axis=0), padded)[:length]
    return covariance / covariance[0] if covariance[0] else np.ones(length)


def plot_autocorrelation(tracks: Tracks, ax: Axes) -> None:
    if tracks.labels is not None:
        raise ModelError("labels have no autocorrelation. Sample a condition, such as X == 'a', or use map().")
    times, values = tracks.on_a_grid()
    gaps = np.diff(times)
    if len(gaps) < 2 or not np.allclose([*gaps[:-1], max(gaps[-1], gaps[0])], gaps[0]):  # `until` may cut the last
        raise ModelError("an autocorrelation needs three or more evenly spaced times. Sample with until= and dt=.")
    correlations = autocorrelation(values[:_MOST_CHAINS, :, 0])[: max(2, len(times) // 2)]
    faded = np.flatnonzero(np.abs(correlations) < _FADED)
    shown = correlations[: max(_FEWEST_LAGS, 2 * faded[0])] if len(faded) else correlations
    kept = np.unique(np.linspace(0, len(shown) - 1, 400).astype(int))
    ax.vlines(kept * gaps[0], 0, shown[kept], linewidth=1.5)
    ax.axhline(0, color="0.3", linewidth=0.8)
    caption(ax, tracks.names[0], "lag", "autocorrelation")


def plot_histogram(tracks: Tracks, ax: Axes) -> None:
    """Of all the values of all the paths. For a jump process that is the share of the time in each state."""
    plot_law(tracks.on_a_grid()[1].ravel(), tracks.labels, tracks.names[0], ax)
