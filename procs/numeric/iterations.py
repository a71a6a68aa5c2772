"""Rough solutions of (D − W)·x = b that need no factors. Whoever uses one must bound its error afterwards."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, tril, triu
from scipy.sparse import linalg as sparse

from procs.arrays import Floats
from procs.numeric.compiled import sparse as loops

_MOST_PRODUCTS = 100
_FILL_KEPT = 0.999  # keeping all of it takes half as many iterations again, and keeping 98% does too


class Equations:
    """`order` lists the states from the farthest to the nearest. Each solver takes a relative residual to aim at."""

    def __init__(self, weights: Any, exits: Floats, order: NDArray[np.integer]) -> None:
        self.weights, self.exits, self.order = weights, exits, order
        self.diagonal = exits + weights.sum(axis=1)
        self.size = len(exits)

    @functools.cached_property
    def matrix(self) -> Any:
        return diags_array(self.diagonal, format="csr") - self.weights

    def applied(self, vector: Floats, transposed: bool) -> Floats:
        return self.diagonal * vector - (vector @ self.weights if transposed else self.weights @ vector)

    def by_a_few_products(self, vector: Floats, transposed: bool, tolerance: float) -> Floats:
        """For a chain with many moves from each state, which usually mixes in a few steps.

        The products cost at most about half as much as the factors.
        """
        products = min(int(self.size**3 / self.weights.nnz / 100), _MOST_PRODUCTS) + 1
        operator = self.operator(lambda x: self.applied(x / self.diagonal, transposed))
        scale = np.abs(vector).max()
        solution, _ = sparse.gmres(operator, vector / scale, rtol=tolerance, restart=products, maxiter=1)
        return solution * scale / self.diagonal

    def by_sweeps(self, vector: Floats, transposed: bool, tolerance: float) -> Floats:
        """For leaving a wide region. Factors that move their fill to the diagonal cut the iterations to about ⁴√size.

        With the pivots P and W = L + U, the equations are taken between (P − L)⁻¹ and (P − U)⁻¹·P. A product then
        costs only those two sweeps (Eisenstat, 1981).
        """
        assert not transposed
        earlier, later, pivots = self.incomplete_factors
        shares, excess = 1 / pivots, self.diagonal[self.order] - 2 * pivots

        def product(x: Floats) -> Floats:
            back = loops.sweep(*later, shares, scaled := pivots * x, True)
            return back + loops.sweep(*earlier, shares, scaled + excess * back, False)

        solution, rest = np.zeros(self.size), vector
        for goal in (tolerance, 1e-3):
            start = loops.sweep(*earlier, shares, rest[self.order], False)
            if not (scale := np.abs(start).max()) > 0:
                break
            most = int(5 * self.size**0.25)
            step, failed = sparse.bicgstab(self.operator(product), start / scale, rtol=goal, maxiter=most)
            if failed:
                return np.full(self.size, np.nan)
            solution[self.order] += loops.sweep(*later, shares, pivots * step * scale, True)
            rest = vector - self.applied(solution, False)
            if np.abs(rest).max() <= 300 * tolerance * np.abs(vector).min():  # a small part of b needs a small residual
                break
        return solution

    @functools.cached_property
    def incomplete_factors(self) -> tuple[Any, Any, Floats]:
        """The rows of L and of U, and the pivots."""
        ordered = self.weights[self.order][:, self.order]
        lower, upper = tril(ordered, format="csr"), triu(ordered, format="csr")
        earlier, later = ((m.indptr.astype(np.uint32), m.indices.astype(np.uint32), m.data) for m in (lower, upper))
        return (
            earlier,
            later,
            loops.pivots_with_fill(*earlier, _FILL_KEPT * upper.sum(axis=1), self.diagonal[self.order]),
        )

    def by_many_products(self, vector: Floats, transposed: bool, tolerance: float) -> Floats:
        """For where nothing else fits in memory."""
        matrix, scale = csr_array(self.matrix.T) if transposed else self.matrix, np.abs(vector).max()
        method = sparse.cg if self.is_symmetric else sparse.bicgstab
        solution, rest = np.zeros(self.size), vector / scale
        goal, most = tolerance * np.linalg.norm(rest), int(4e9 / matrix.nnz) + 50
        for _ in range(3):  # restarts get past a breakdown, and past the drift of the residual
            size = np.linalg.norm(rest)
            if not size > 10 * goal:
                break
            step, _ = method(matrix, rest / size, rtol=goal / size, maxiter=most, M=diags_array(1 / self.diagonal))
            solution = solution + step * size
            rest = vector / scale - matrix @ solution
        return solution * scale

    @functools.cached_property
    def is_symmetric(self) -> bool:
        return not (self.weights != self.weights.T).nnz

    def operator(self, product: Any) -> Any:
        return sparse.LinearOperator(self.weights.shape, product, dtype=np.float64)
