"""How well chains have mixed, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each function takes chains × draws.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri

from procs.arrays import Floats


def _split(chains: Floats) -> Floats:
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: Floats) -> Floats:
    """Equal values share their mean rank."""
    _, positions, counts = np.unique(chains, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))[positions].reshape(chains.shape)


def _variances(chains: Floats) -> tuple[float, float]:
    """Within the chains; and an estimate of the whole variance, which is larger if they disagree."""
    within, length = float(chains.var(axis=1, ddof=1).mean()), chains.shape[1]
    return within, within * (length - 1) / length + float(chains.mean(axis=1).var(ddof=1))


def r_hat(chains: Floats) -> float:
    """Split and rank-normalised: the larger of those for the values, and for their distances from the median."""

    def plain(values: Floats) -> float:
        within, whole = _variances(_normal_scores(values))
        return 1.0 if whole < 1e-20 else math.sqrt(whole / within) if within > 1e-20 else math.inf

    halves = _split(chains)
    return max(plain(halves), plain(np.abs(halves - np.median(halves))))


def autocorrelation_time(chains: Floats) -> float:
    """How many successive draws are worth one independent draw, by Geyer's initial monotone sequence."""
    halves = _split(chains)
    within, whole = _variances(halves)
    if not 0 < whole < math.inf:
        return 1.0
    length = halves.shape[1]
    spectrum = np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariances = np.fft.irfft(spectrum.mean(axis=0))[:length] / (length - 1)
    correlations = 1 - (within - covariances) / whole
    pairs = correlations[: length - length % 2].reshape(-1, 2).sum(axis=1)
    return max(2 * float(np.minimum.accumulate(np.maximum(pairs, 0)).sum()) - 1, 0.1)
