"""Finding the top of a log-likelihood, and reading standard errors from its curvature there."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError

Vector = NDArray[np.float64]

_STEP, _MOST_ROUNDS, _SETTLED = 1e-4, 200, 1e-9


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

    def parameters(point: Vector) -> Vector:
        return np.where(is_signed, first + units * point, first * np.exp(np.where(is_signed, 0, point)))

    def height(point: Vector) -> float:
        value = log_likelihood(*parameters(point))
        return float(value) if np.isfinite(value) else -np.inf

    with np.errstate(all="ignore"):
        point, top, curvature = climb(height, np.zeros(len(first)), lambda point: _derivatives(height, point))
    values = parameters(point)
    errors = np.sqrt(np.diag(np.linalg.inv(curvature))) * np.where(is_signed, units, values)
    return estimates(dict(zip(start, values, strict=True)), errors, top, observations)


def climb(
    height: Callable[[Vector], float], point: Vector, derivatives: Callable[[Vector], tuple[Vector, Vector]]
) -> tuple[Vector, float, Vector]:
    """The top, its height, and the curvature there. `derivatives` gives the slope, and the Hessian's negative."""
    top = height(point)
    for _ in range(_MOST_ROUNDS):
        slope, curvature = derivatives(point)
        if not np.isfinite(curvature).all():
            break
        bends, axes = np.linalg.eigh(curvature)
        step = axes @ (axes.T @ slope / np.maximum(np.abs(bends), 1e-12))  # uphill, even away from the top
        if slope @ step < _SETTLED * max(1, 1e-3 * abs(top)):
            if bends.min() <= 0:
                break
            return point + step, height(point + step), curvature
        step /= max(1, np.abs(step).max())
        while (reached := height(point + step)) < top - 1e-13 * abs(top) and np.abs(step).max() > 1e-12:
            step /= 2
        point, top = point + step, reached
    raise DataError("the likelihood has no clear top, so the data does not settle this model. Try a simpler one.")


def _derivatives(height: Callable[[Vector], float], point: Vector) -> tuple[Vector, Vector]:
    """Central differences. Those of second order take a longer step, since they lose twice the digits."""
    size = len(point)
    slope = np.array([height(point + step) - height(point - step) for step in _STEP * np.eye(size)]) / (2 * _STEP)
    steps, middle, curvature = 20 * _STEP * np.eye(size), height(point), np.empty((size, size))

    def bend(step: Vector) -> float:
        return (2 * middle - height(point + step) - height(point - step)) / (20 * _STEP) ** 2

    for i in range(size):
        curvature[i, i] = bend(steps[i])
    for i, j in itertools.combinations(range(size), 2):
        curvature[i, j] = curvature[j, i] = (bend(steps[i] + steps[j]) - bend(steps[i] - steps[j])) / 4
    return slope, curvature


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
