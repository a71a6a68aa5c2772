"""Whether a standard error can be believed: it needs a variance, and many paths that share in it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from procs.errors import NoSimulatedAnswer

_LEAST_TAIL_INDEX = 1.8  # a tail like x^(−index) has a variance only if the index is above 2
_LARGEST_SHARE = 0.05


def tail_doubt(values: NDArray[np.float64]) -> str | None:
    distances = np.abs(values - np.median(values[:4096]))
    distances = distances[distances > 0]
    if not len(distances):
        return None
    distances /= distances.max()
    top = min(400, len(distances) // 100)
    if top >= 40:
        largest = np.sort(np.partition(distances, -top - 1)[-top - 1 :])
        # Hill's estimator at two depths: a rare second mode spoils only one of them.
        if all(np.mean(np.log(largest[-k:] / largest[-k - 1])) > 1 / _LEAST_TAIL_INDEX for k in (top, top // 4)):
            raise NoSimulatedAnswer(
                "its tail is so heavy that it seems to have no variance, so no error bar would be honest. "
                "Ask for a probability or a quantile instead"
            )
    squares = distances**2
    if np.dot(squares, squares) > _LARGEST_SHARE * squares.sum() ** 2:
        return "a few extreme paths carry most of the variance (a heavy tail, or a rare event)"
    return None
