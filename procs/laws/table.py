"""A transition matrix, kept as arrays however large it is."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import attrs
import numpy as np
import sympy
from flint import fmpq
from numpy.typing import NDArray
from sympy import Expr

from procs.formulas.exact_values import Value, from_formula, to_formula
from procs.formulas.numbers import number, to_float, typed_fraction
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement, probability
from procs.formulas.trees import contains


@attrs.frozen(eq=False, slots=False)
class TransitionTable:
    """Sparse rows: row k holds `weights[starts[k]:starts[k + 1]]`, in the like-numbered `columns`.

    A row's probabilities are its weights over their total. The weights are floats, or objects: `Fraction`s and formulas.
    """

    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    weights: NDArray[Any]
    states: tuple[Any, ...] | None = None  # labels or numbers; None stands for 0, 1, …

    def __str__(self) -> str:
        return f"<matrix of {self.size} states>"

    def __reduce__(self) -> tuple[Any, ...]:
        return TransitionTable, (self.starts, self.columns, self.weights, self.states)

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def name(self, position: int) -> str:
        return str(position) if self.states is None else brief(self.states[position])

    @functools.cached_property
    def rows(self) -> NDArray[np.int64]:
        """The row of each weight."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    @functools.cached_property
    def identity(self) -> str:
        digest = hashlib.blake2b(self.starts.tobytes() + self.columns.tobytes(), digest_size=16)
        digest.update(repr(self.states).encode())
        if self.weights.dtype == object:
            keys = [w.as_integer_ratio() if type(w) is Fraction else sympy.srepr(w) for w in self.weights.tolist()]
            digest.update(repr(keys).encode())
        else:
            digest.update(self.weights.tobytes())
        return digest.hexdigest()

    @functools.cached_property
    def _symbolic(self) -> list[int]:
        if self.weights.dtype != object:
            return []
        return [k for k, weight in enumerate(self.weights.tolist()) if type(weight) is not Fraction]

    @property
    def formulas(self) -> tuple[Expr, ...]:
        return tuple(self.weights[self._symbolic])

    def rewritten(self, change: Callable[[Expr], Expr]) -> TransitionTable:
        weights = self.weights.copy()
        weights[self._symbolic] = [as_weight(change(formula)) for formula in self.formulas]
        return attrs.evolve(self, weights=weights)

    def requirements(self) -> list[Requirement]:
        suspects = self._symbolic
        if self.weights.dtype == object:
            suspects = suspects + [k for k, w in enumerate(self.weights.tolist()) if type(w) is Fraction and w.numerator < 0]
        return [probability(self.describe(k), number(self.weights[k])) for k in suspects]

    def describe(self, entry: int) -> str:
        return f"the probability from {self.name(self.rows[entry])} to {self.name(self.columns[entry])}"

    @functools.cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """The weights as floats, each row totalling 1."""
        weights = self.weights
        if weights.dtype == object:
            weights = np.array([float(w) if type(w) is Fraction else to_float(w) for w in weights.tolist()])
        return weights / np.add.reduceat(weights, self.starts[:-1])[self.rows]

    @functools.cached_property
    def is_approximate(self) -> bool:
        if self.weights.dtype == object:
            return any(contains(formula, sympy.Float) for formula in self.formulas)
        return any(_exact_weight(weight) is None for weight in self.weights.flat)

    def exact_row(self, row: int) -> dict[int, Value]:
        """The probabilities that are not 0, by column."""
        span = slice(self.starts[row], self.starts[row + 1])
        weights = [
            fmpq(w.numerator, w.denominator) if type(w) is Fraction else _exact_weight(w) for w in self.weights[span].tolist()
        ]
        total = sum(weights)
        if isinstance(total, Expr):
            total = from_formula(sympy.cancel(total))
        if total != 1:
            weights = [weight / total for weight in weights]
        return {column: weight for column, weight in zip(self.columns[span].tolist(), weights, strict=True) if weight}

    def dense_row(self, row: int) -> list[Expr]:
        entries = self.exact_row(row)
        return [to_formula(entries.get(column, 0)) for column in range(self.size)]

    @functools.cached_property
    def graph(self) -> Any:
        """The possible moves, as a sparse matrix."""
        from scipy.sparse import csr_array

        possible = self.weights != 0
        edges = (self.rows[possible], self.columns[possible])
        return csr_array((np.ones(len(edges[0])), edges), shape=(self.size, self.size))

    @functools.cached_property
    def is_irreducible(self) -> bool:
        if len(self.columns) == self.size**2 and np.all(self.weights != 0):
            return True
        from scipy.sparse import csgraph

        return bool(csgraph.connected_components(self.graph, connection="strong")[0] == 1)

    def can_reach(self, targets: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each state, whether some path leads from it to a target."""
        from scipy.sparse import csgraph

        if not targets.any():
            return targets
        return np.isfinite(csgraph.dijkstra(self.graph.T, indices=np.flatnonzero(targets), min_only=True))


def as_weight(formula: Expr) -> Fraction | Expr:
    return Fraction(formula.p, formula.q) if formula.is_Rational else formula


@functools.lru_cache(maxsize=2**16)
def _exact_weight(weight: float | Expr) -> Value | None:
    if isinstance(weight, Expr):
        return weight
    typed = typed_fraction(weight)
    return None if typed is None else fmpq(typed.numerator, typed.denominator)
