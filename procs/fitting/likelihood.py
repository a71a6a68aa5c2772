"""Finding the top of a log-likelihood, and reading standard errors from its curvature there."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from procs.arrays import Floats
from procs.errors import DataError

_STEP, _MOST_ROUNDS, _SETTLED = 0.02, 200, 1e-7


class Estimates(NamedTuple):
    """Parameters by name. A standard error is NaN where the data says nothing of it."""

    values: Mapping[Any, float]
    errors: Mapping[Any, float]
    log_likelihood: float
    observations: int
    freedom: int  # the number of parameters that were free


def estimates(
    values: Mapping[str, Any], errors: Collection[Any], log_likelihood: float, observations: int
) -> Estimates:
    return Estimates(
        {name: float(value) for name, value in values.items()},
        dict(zip(values, map(float, errors), strict=True)),
        float(log_likelihood),
        int(observations),
        len(values),
    )


def maximise(
    log_likelihood: Callable[..., float],
    start: Mapping[str, float],
    observations: int,
    scales: Mapping[str, float] | None = None,
) -> Estimates:
    """Newton's method from a fair start. A parameter that has a scale may have either sign; the others are positive."""
    first = np.array(list(start.values()), np.float64)
    is_signed = np.array([name in (scales or {}) for name in start])
    units = np.array([(scales or {}).get(name, 1.0) for name in start])

    def parameters(point: Floats) -> Floats:
        return np.where(is_signed, first + units * point, first * np.exp(np.where(is_signed, 0, point)))

    def height(point: Floats) -> float:
        value = log_likelihood(*parameters(point))
        return float(value) if np.isfinite(value) else -np.inf

    with np.errstate(all="ignore"):
        point, top, covariance = _climb(height, len(first))
    values = parameters(point)
    errors = np.sqrt(np.diag(covariance)) * np.where(is_signed, units, values)
    return estimates(dict(zip(start, values, strict=True)), errors, top, observations)


def _climb(height: Callable[[Floats], float], size: int) -> tuple[Floats, float, Floats]:
    """The top, its height, and the inverse of the curvature there, from a start at 0.

    Differences are taken along axes that each round stretches to one standard error, so that they are neither lost
    in rounding on a long ridge nor too coarse across it. The last parameter changes only along the last axis.
    """
    point, axes = np.zeros(size), np.eye(size) / 20
    top = height(point)
    for _ in range(_MOST_ROUNDS):
        slope, curvature = _derivatives(height, point, top, _STEP * axes)
        if not np.isfinite(curvature).all() or not np.isfinite(slope).all():
            axes = axes / 10
            continue
        bends, turn = np.linalg.eigh(curvature)
        sizes = np.maximum(np.abs(bends), 1e-12)  # so that the step is uphill, even away from the top
        step = turn @ (turn.T @ slope / sizes)
        if slope @ step < _SETTLED and bends.max() < 4:
            if bends.min() <= 0:
                break
            return point + axes @ step, height(point + axes @ step), axes @ np.linalg.inv(curvature) @ axes.T
        move = axes @ step / max(1, np.abs(axes @ step).max())
        while (reached := height(point + move)) < top - _SETTLED and np.abs(move).max() > 1e-12:
            move /= 2
        precision = (turn * sizes) @ turn.T + axes.T @ axes  # no axis grows longer than 1
        point, top, axes = point + move, reached, axes @ np.linalg.inv(np.linalg.cholesky(precision)).T
    raise DataError("the likelihood has no clear top, so the data does not settle this model. Try a simpler one.")


def _derivatives(
    height: Callable[[Floats], float], point: Floats, middle: float, steps: Floats
) -> tuple[Floats, Floats]:
    """The slope, to fourth order, and the Hessian's negative. Each column of `steps` is `_STEP` of one unit."""
    back2, back, on, on2 = (np.array([height(point + k * step) for step in steps.T]) for k in (-2, -1, 1, 2))
    curvature = np.diag(2 * middle - on - back)
    for (i, a), (j, b) in itertools.combinations(enumerate(steps.T), 2):
        across = height(point + a - b) + height(point - a + b) - height(point + a + b) - height(point - a - b)
        curvature[i, j] = curvature[j, i] = across / 4
    return (8 * (on - back) - (on2 - back2)) / (12 * _STEP), curvature / _STEP**2


def best_on_a_scale(height: Callable[[float], float], low: float, high: float, ratio: float) -> float:
    """The top of a function of one positive number that may have several: first on a geometric grid, then nearby.

    It is `low` or `high` itself if the function rises towards that end.
    """
    from scipy.optimize import minimize_scalar

    grid = np.geomspace(low, high, max(int(np.log(high / low) / np.log(ratio)) + 2, 3))
    best = int(np.argmax([height(value) for value in grid]))
    if best in (0, len(grid) - 1):
        return (low, high)[best > 0]
    bounds = np.log(grid[[best - 1, best + 1]])
    found = minimize_scalar(lambda x: -height(np.exp(x)), bounds=bounds, method="bounded", options={"xatol": 1e-5})
    return float(np.exp(found.x))
