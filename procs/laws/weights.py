"""Poisson probabilities as floats, for series that are weighted by them."""

from __future__ import annotations

import math

import numpy as np

from procs.arrays import Floats


def poisson_weights(mean: float, is_deep: bool = False) -> Floats:
    """Those of 0, 1, 2, …, up to a count beyond which there is less than 1e-35; or than 1e-300, if it is deep."""
    from scipy.special import gammaln, xlogy

    counts = np.arange(int(mean + (38 * math.sqrt(mean) + 240 if is_deep else 13 * math.sqrt(mean) + 60)))
    weights = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    return weights / weights.sum()
