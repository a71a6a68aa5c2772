"""Poisson probabilities as floats, for series that are weighted by them."""

from __future__ import annotations

import math

import numpy as np

from procs.arrays import Floats


def poisson_weights(mean: float) -> Floats:
    """Those of 0, 1, 2, …, up to a count beyond which there is less than 1e-35."""
    from scipy.special import gammaln, xlogy

    counts = np.arange(int(mean + 13 * math.sqrt(mean) + 60))
    weights = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    return weights / weights.sum()
