"""Carrying masses through a time in which a large chain makes too many jumps to take them one by one.

R = (I − γQ)⁻¹ moves the masses through an exponential time of mean γ, and exp(tQ) = exp((t/γ)·(I − R⁻¹)). Arnoldi's
process projects R on a few of its own powers, however fast the fastest rate is (van den Eshof and Hochbruck, 2006).
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from scipy.sparse import eye_array, kron, tril

from procs.arrays import Floats
from procs.errors import Declined
from procs.numeric.linear import TINY, Absorbing, without_loops

_WAITS = 40  # t/γ
_MOST_POWERS, _BETWEEN_TESTS = 128, 4
_TOLERANCE = 2e-10  # of the total mass
_MOST_WORK = 8e8  # of about 15 ns each
_MOST_NUMBERS = 2**26  # in the basis
# Padé's approximant of exp, of degrees 2 over 3. It vanishes far away, as the fast modes do.
_POLES, _ZEROS, _PARTS = np.roots([-1 / 60, 3 / 20, -3 / 5, 1]), [*np.roots([1 / 20, 2 / 5, 1]), math.inf], 2**13
_TOO_STIFF = "it makes too many jumps, on too many states, and its law does not change smoothly enough to skip them"


class Resolvent:
    """R for the states of each monomial in turn. They all move alike, and each feeds only later ones."""

    def __init__(self, matrix: Any, states: int, wait: float, widest: int) -> None:
        plain, self.count, self.wait = matrix[:states, :states], matrix.shape[0] // states, wait
        feeds = matrix - kron(eye_array(self.count), plain)
        if tril(feeds, k=0).count_nonzero() or not np.isfinite(feeds.data).all():
            raise Declined(_TOO_STIFF)
        self.feeds = [feeds[:, k * states : (k + 1) * states].T for k in range(self.count)]
        order = np.arange(states, dtype=np.int32)[::-1]
        self.system = Absorbing(without_loops(plain), np.full(states, 1 / wait), order, widest)
        self.error = 0.0  # the largest of any solution, as a share of its total size

    def __call__(self, masses: Floats) -> Floats:
        """Of monomials × states."""
        moved = np.zeros_like(masses)
        for k, feed in enumerate(self.feeds):
            inflow = masses[k] / self.wait + feed @ moved.ravel()
            moved[k], errors = self.system.solve(inflow, np.ones(len(inflow)), transposed=True)
            self.error = max(self.error, errors.sum() / (self.wait * np.abs(inflow).sum() + TINY))
        return moved


def carried_far(matrix: Any, masses: Floats, length: float, widest: int) -> tuple[Floats, float]:
    """The masses (monomials × states) at the end, and an estimate of their total error as a share of their total.

    The span is halved while the projection does not settle. A chain never enlarges an error, so those of spans add.
    """
    resolvent = functools.lru_cache(maxsize=2)(lambda span: Resolvent(matrix, masses.shape[1], span / _WAITS, widest))
    cost = masses.size * (4 + 4 * math.sqrt(widest)) + 20_000  # of one power
    spans, error, left = [length], 0.0, int(_MOST_WORK / cost)
    while spans:
        if (most := min(left, _MOST_POWERS, _MOST_NUMBERS // masses.size)) < 4 * _BETWEEN_TESTS:
            raise Declined(_TOO_STIFF)
        span = spans.pop()
        moved, powers = _projected(resolvent(span), masses, most)
        left -= powers
        if moved is None:
            spans += [span / 2] * 2
        else:
            masses, error = moved, error + 2 * _TOLERANCE + _WAITS * resolvent(span).error
    masses[0] = np.maximum(masses[0], TINY)
    return masses, error


def _projected(resolvent: Resolvent, masses: Floats, most: int) -> tuple[Floats | None, int]:
    """The masses after one span, or None if they do not settle; and how many powers that took."""
    scales = np.abs(resolvent(masses)).sum(axis=1, keepdims=True) + TINY
    size = np.linalg.norm(masses / scales)
    basis, projection = np.zeros((most + 1, masses.size)), np.zeros((most + 1, most))
    basis[0], earlier = (masses / scales).ravel() / size, np.full(masses.shape, np.inf)
    for count in range(1, most + 1):
        image = (resolvent(basis[count - 1].reshape(masses.shape) * scales) / scales).ravel()
        for _ in range(2):  # a second pass takes out what rounding left of the first
            projection[:count, count - 1] += (parts := basis[:count] @ image)
            image -= parts @ basis[:count]
        projection[count, count - 1] = rest = np.linalg.norm(image)
        basis[count], is_closed = image / (rest + TINY), rest < 1e-14
        if count % _BETWEEN_TESTS and not is_closed:
            continue
        with np.errstate(all="ignore"):
            moved = (size * _exponential(projection[:count, :count])[:, 0] @ basis[:count]).reshape(
                masses.shape
            ) * scales
            change = np.abs(moved - earlier).sum(axis=1) / (np.abs(moved).sum(axis=1) + TINY)
        gap = max(0.0 if is_closed else change.max(), abs(moved[0].sum() / masses[0].sum() - 1))
        if gap <= _TOLERANCE + resolvent.error:
            return moved, count
        earlier = moved
    return None, most


def _exponential(projection: Floats) -> Floats:
    """exp((t/γ)·(I − H⁻¹)) without the inverse, whose huge entries would swamp the slow modes."""
    part = (projection - np.eye(len(projection))) * _WAITS / _PARTS
    factors = (
        np.linalg.solve(projection - part / pole, projection - part / zero)
        for pole, zero in zip(_POLES, _ZEROS, strict=True)
    )
    return np.linalg.matrix_power(functools.reduce(np.matmul, factors).real, _PARTS)
