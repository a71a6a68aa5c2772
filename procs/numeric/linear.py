"""Solving (D − W)·x = b, where W ≥ 0 holds the weights between different states and D is all that leaves each one.

Elimination without subtraction keeps every digit of a probability of 1e-200. Where it would fill the matrix, a faster
solver is tried first, and its error is bounded afterwards: the inverse is not negative, so if (D − W)·y ≥ |residual|,
then y ≥ |error|.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg as dense
from scipy.sparse import csgraph, csr_array
from scipy.sparse import linalg as sparse

from procs.arrays import Floats
from procs.errors import Declined
from procs.numeric.compiled import sparse as loops
from procs.numeric.iterations import Equations

EPSILON = 2.0**-52
TINY = 1e-290
GOAL = 1e-8  # the relative error that is aimed at
_MOST_FILL, _MOST_WORK = 2**27, 1.5e10
_DENSE_UP_TO = 6000
_SWEPT_FROM = 5000  # states

Solve = Callable[[Floats, bool], Floats]
Rough = Callable[[Floats, bool, float], Floats]  # it is also given a relative residual to aim at
Bounded = tuple[Floats, Floats]  # a solution, and a bound on the error of each part


def among(matrix: Any, kept: NDArray[np.integer]) -> tuple[Any, Floats]:
    """The weights between different kept states, and the total from each of them to all the others."""
    rows = (part.astype(np.int32, copy=False) for part in (matrix.indptr, matrix.indices))
    places, values = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz)
    bounds, exits = loops.restrict(*rows, matrix.data, kept.astype(np.int64), places, values)
    return csr_array((values[: bounds[-1]], places[: bounds[-1]], bounds), shape=(len(kept), len(kept))), exits


def without_loops(matrix: Any) -> Any:
    """With duplicates added up, and neither a diagonal nor stored zeros."""
    return among(matrix, np.arange(matrix.shape[0]))[0]


class Absorbing(Equations):
    """`widest` is the most states at one distance."""

    def __init__(self, weights: Any, exits: Floats, order: NDArray[np.integer], widest: int) -> None:
        super().__init__(weights, exits, order)
        self.widest, self.uses_factors = widest, False
        self.rounding = EPSILON * (16 + 4 * self.size)  # of an elimination without subtraction

    def solve(self, vector: Floats, importance: Floats, transposed: bool = False) -> Bounded:
        """What matters is the sum of the solution's parts, weighted by `importance`."""
        if not vector.any():
            return vector, vector
        if self.size * self.widest**2 < 5e7 + 200 * self.weights.nnz and (plain := self.in_order):
            return self.by_addition(plain, vector, transposed)
        if plain := self.along_the_flow:
            return self.by_addition(plain, vector, transposed)
        for rough in self.rough_solvers(transposed):
            quick = self.verified(rough, vector, transposed)
            if quick is None:
                continue
            if (error := importance @ quick[1]) <= GOAL * (importance @ np.abs(quick[0])):
                return quick
            # Where terms of both signs cancel, elimination would do no better.
            if vector.min() < 0 and error <= self.rounding * (importance @ rough(np.abs(vector), transposed, 1e-3)):
                return quick
        careful = self.in_order or self.in_sparse_order
        if careful:
            return self.by_addition(careful, vector, transposed)
        if quick is None:
            raise Declined("its equations are too ill-conditioned for a fast solver, and too large for a careful one")
        return quick

    def by_addition(self, solve: Solve, vector: Floats, transposed: bool) -> Bounded:
        solution = solve(vector, transposed)
        size = solution if np.all(vector >= 0) else solve(np.abs(vector), transposed)
        if not np.isfinite(size).all():
            raise Declined("a number in it is beyond the range of a float")
        return solution, size * self.rounding + TINY

    @functools.cached_property
    def in_order(self) -> Solve | None:
        return self.eliminated(self.order, 2e8 + 200 * self.weights.nnz)

    @functools.cached_property
    def along_the_flow(self) -> Solve | None:
        """Where no state can come back, as with a count of rounds, the right order fills in nothing."""
        if self.is_dense:
            return None
        count, labels = csgraph.connected_components(self.weights, connection="strong")
        return self.eliminated(np.argsort(labels), 2e8) if count == self.size else None  # SciPy numbers sinks first

    @functools.cached_property
    def in_sparse_order(self) -> Solve | None:
        factors = self.factors
        if factors is None or not hasattr(factors, "perm_c"):
            return self.eliminated(self.order, _MOST_WORK) if self.size**3 / 3 < _MOST_WORK else None
        return (
            self.eliminated(np.argsort(factors.perm_c), _MOST_WORK) if factors.nnz**2 / self.size < _MOST_WORK else None
        )

    def eliminated(self, order: NDArray[np.integer], work: float) -> Solve | None:
        weights, exits = self.weights[order][:, order], self.exits[order]
        rows = weights.indptr.astype(np.int64), weights.indices.astype(np.int32), weights.data
        bounds, pivots, progress = np.zeros(2 * self.size + 1, np.int64), np.zeros(self.size), np.zeros(2, np.int64)
        places, values = np.zeros(2 * weights.nnz + 64, np.int32), np.zeros(2 * weights.nnz + 64)
        while progress[0] < self.size:
            if work <= 0 or len(places) > _MOST_FILL:
                return None
            progress[1] = allowed = min(work, 2e8)
            if loops.eliminate(*rows, exits, bounds, places, values, pivots, progress) == loops.NEEDS_ROOM:
                places, values = np.resize(places, 2 * len(places)), np.resize(values, 2 * len(values))
            work -= allowed - progress[1]

        def solve(vector: Floats, transposed: bool) -> Floats:
            ordered, solution = vector[order], np.empty(self.size)
            loops.substitute(bounds, places, values, pivots, ordered, transposed)
            solution[order] = ordered
            return solution

        return solve

    @functools.cached_property
    def factors(self) -> Any:
        """None where a direct solver would run out of memory: the widest level is about the largest dense block."""
        if self.size <= _DENSE_UP_TO and self.is_dense:
            return _DenseFactors(self.diagonal, self.weights)
        if self.widest > 2000 and self.widest**2 > 24 * self.size:
            return None
        try:
            options = {"SymmetricMode": True}
            return sparse.splu(
                self.matrix.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=4, panel_size=8, options=options
            )
        except (RuntimeError, MemoryError):  # singular in floating point
            return None

    @property
    def is_dense(self) -> bool:
        return bool(self.weights.nnz > self.size**2 / 50)

    def rough_solvers(self, transposed: bool) -> Iterator[Rough]:
        """The quickest first. Once there are factors, nothing is quicker."""
        if not self.uses_factors:
            if self.is_dense:
                yield self.by_a_few_products
            elif not transposed and self.size > _SWEPT_FROM:
                yield self.by_sweeps
        self.uses_factors = self.factors is not None
        yield self.by_factors if self.uses_factors else self.by_many_products

    def by_factors(self, vector: Floats, transposed: bool, tolerance: float) -> Floats:
        return self.factors.solve(vector, "N" if transposed else "T")  # the factors are those of the transpose

    def verified(self, rough: Rough, vector: Floats, transposed: bool) -> Bounded | None:
        if not transposed:
            counts = np.diff(self.weights.indptr)
        else:
            counts = self.size if self.is_dense else np.bincount(self.weights.indices, minlength=self.size)
        rounding = (3 + np.sqrt(counts)) * EPSILON * self.diagonal  # the roundings of a sum grow about like its root
        with np.errstate(all="ignore"):
            solution = rough(vector, transposed, 1e-11)
            image = self.applied(solution, transposed)
            residual = np.abs(vector - image) + rounding * np.abs(solution) + TINY
            if not np.isfinite(residual).all():
                return None
            # Where b is level, as for a mean time, a multiple of the solution is itself a close bound.
            if vector.min() > vector.max() / 4 and (share := residual.max() / vector.min()) < 0.5:
                return solution, np.abs(solution) * share / (1 - share)
            # An iteration cannot follow the small parts of a residual, so it is given a level one.
            for target in (residual, self.diagonal * np.max(residual / self.diagonal))[rough != self.by_factors :]:
                bound = 1.5 * rough(target, transposed, 0.02 / np.sqrt(self.size))
                if np.all(self.applied(bound, transposed) - rounding * np.abs(bound) >= residual):
                    return solution, bound
        return None


class _DenseFactors:
    def __init__(self, diagonal: Floats, weights: Any) -> None:
        matrix = weights.toarray()
        matrix *= -1
        matrix[np.diag_indices(len(matrix))] += diagonal
        # `lu_factor` would warn the user of a pivot that rounds to 0, which the test of the solution finds anyway.
        self.factors = dense.lapack.dgetrf(matrix.T, overwrite_a=True)[:2]

    def solve(self, vector: Floats, how: str) -> Floats:
        return dense.lu_solve(self.factors, vector, trans=int(how == "T"), check_finite=False)
