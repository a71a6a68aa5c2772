"""Error bars for samples that are far from normal: how much to widen one, and when none can be believed."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri, stdtrit

from procs.arrays import Floats
from procs.errors import NoSimulatedAnswer
from procs.simulation.estimate import UNVARIED

_LEAST_TAIL_INDEX = 1.8  # a tail like x^(−index) has a variance only if the index is above 2
_DOUBTFUL_SHARE, _SUSPECT_SHARE = 0.1, 0.005
_FEW_PATHS = "a few paths carry most of the variance: the tail is heavy, an event is rare, or the sample is small"
QUANTILE_REACHES = np.array([1.959, 2.575, 3])  # in standard errors of the cdf; the first two are for 95% and 99%


def widening(values: Floats, count: int) -> float:
    """The factor on the standard error of a mean of `count` values like these, at which a normal 95% interval holds.

    One part is Student's. The other is for the skewness s of the mean: a sample that has missed the long tail has both
    a low mean and a low spread. Cornish and Fisher's expansion moves an end by 0.75·s of its reach. Such a sample
    understates s too, and the term in s² was chosen to make up for that on lognormal and Pareto laws.
    """
    deviations = _scaled(values - values.mean())
    squares = deviations**2
    skew_squared = np.dot(squares, deviations) ** 2 / squares.sum() ** 3 * len(values) / count if squares.any() else 0.0
    skew_squared = max(0.0, skew_squared - 6 / count**2)  # a normal sample shows this much by chance
    return float(stdtrit(count - 1, 0.975) / ndtri(0.975)) * (1 + 0.75 * math.sqrt(skew_squared) + 5 * skew_squared)


def wobble(values: Floats, count: int) -> float:
    """The relative standard error of the spread of `count` values like these: about √(kurtosis/count)/2."""
    squares = _scaled(values - values.mean()) ** 2
    return math.sqrt(np.dot(squares, squares) * len(values) / count) / squares.sum() / 2 if squares.any() else 0.0


def quantile_error(middle: float, lows: Floats, highs: Floats) -> float:
    """The least standard error whose normal intervals hold the sample's quantiles at each of the reaches.

    One reach would do for a smooth law. On a lattice, the next value may lie just inside any of them.
    """
    if lows[-1] == highs[-1]:
        return 0.0
    return float(np.max(np.maximum(highs - middle, middle - lows) / QUANTILE_REACHES))


def needs_a_longer_look(values: Floats) -> bool:
    """Whether these values leave their tail in some doubt, which more of them could settle."""
    return not 0 < largest_share(values) < _SUSPECT_SHARE


def mean_doubt(values: Floats, count: int, spread: float) -> str | None:
    """Why the error bar of a mean cannot be trusted. `values` are the first of `count`, which have this `spread`."""
    if spread == 0:
        return UNVARIED
    is_unlike_the_rest = count > len(values) and spread > 2 * values.std()
    return _FEW_PATHS if is_unlike_the_rest or largest_share(values) * len(values) / count > _DOUBTFUL_SHARE else None


def largest_share(values: Floats) -> float:
    """About 1/k, if k of the values carry their variance; 0 if they have none."""
    squares = _distances(values) ** 2
    return float(np.dot(squares, squares) / squares.sum() ** 2) if len(squares) else 0.0


def require_a_variance(values: Floats) -> None:
    distances = _distances(values)
    top = min(400, len(distances) // 100)
    if top >= 40:
        largest = np.sort(np.partition(distances, -top - 1)[-top - 1 :])
        # Hill's estimator at two depths: a rare second mode spoils only one of them.
        if all(np.mean(np.log(largest[-k:] / largest[-k - 1])) > 1 / _LEAST_TAIL_INDEX for k in (top, top // 4)):
            raise NoSimulatedAnswer(
                "its tail is so heavy that it seems to have no variance, so no error bar would be honest. "
                "Ask for a probability or a quantile instead"
            )


def _distances(values: Floats) -> Floats:
    distances = np.abs(values - np.median(values[:4096]))
    return _scaled(distances[distances > 0])


def _scaled(values: Floats) -> Floats:
    """So that their powers stay within the range of a float."""
    return values / (np.max(np.abs(values), initial=0) or 1)
