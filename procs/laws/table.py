"""A transition matrix, kept as arrays however large it is."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import attrs
import numpy as np
import sympy
from flint import fmpq
from numpy.typing import NDArray
from sympy import Expr

from procs.formulas.columns import look_up
from procs.formulas.exact_values import Value, from_formula, to_formula
from procs.formulas.fingerprints import Fingerprint
from procs.formulas.nodes import Select
from procs.formulas.numbers import number, to_float, typed_fraction
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement, not_negative, probability
from procs.formulas.trees import contains, parameters


@attrs.frozen(eq=False, slots=False)
class TransitionTable:
    """Sparse rows: row k holds `weights[starts[k]:starts[k + 1]]`, in the like-numbered `columns`.

    A row's probabilities are its weights over their total. The weights are floats, whole numbers, or objects:
    `Fraction`s and formulas. A table with one row is a law.
    """

    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    weights: NDArray[Any]
    states: Any = None  # a tuple of labels, numbers or points; an array with a row for each; or None for 0, 1, …

    is_computed: bool = False  # whether its floats are results, which stand for no typed decimal
    is_rates: bool = False

    def __str__(self) -> str:
        return f"<matrix of {self.size} states>"

    def __reduce__(self) -> tuple[Any, ...]:
        return TransitionTable, (self.starts, self.columns, self.weights, self.states, self.is_computed, self.is_rates)

    @property
    def size(self) -> int:
        """The number of states."""
        return max(len(self.starts) - 1, int(self.columns[-1]) + 1) if self.states is None else len(self.states)

    def state(self, position: int) -> Any:
        """A label, a formula, or a tuple of formulas."""
        if self.states is None:
            return sympy.Integer(position)
        if isinstance(self.states, tuple):
            return self.states[position]
        point = tuple(map(number, self.states[position]))
        return point if len(point) > 1 else point[0]

    @functools.cached_property
    def labels(self) -> tuple[Any, ...] | None:
        is_labelled = isinstance(self.states, tuple) and any(isinstance(state, str) for state in self.states)
        return self.states if is_labelled else None

    def values_at(self, position: Expr) -> tuple[Expr, ...]:
        """The coordinates of the state at a position. For labels, that is the position itself."""
        if self.states is None or self.labels:
            return (position,)
        if not isinstance(self.states, tuple):
            return tuple(look_up(values, position) for values in self.states.T)
        columns = zip(*self.states, strict=True) if isinstance(self.states[0], tuple) else [self.states]
        return tuple(_along(values, position) for values in columns)

    def name(self, position: int) -> str:
        return brief(self.state(position))

    @functools.cached_property
    def rows(self) -> NDArray[np.int64]:
        """The row of each weight."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @functools.cached_property
    def identity(self) -> Fingerprint:
        arrays, texts = [self.starts, self.columns], []
        if isinstance(self.states, np.ndarray):
            arrays.append(self.states)
        else:
            texts.append(repr(self.states))
        if self.weights.dtype == object:
            texts += [
                f"{w.numerator:x}/{w.denominator:x}" if type(w) is Fraction else sympy.srepr(w)
                for w in self.weights.tolist()
            ]
        else:
            arrays.append(self.weights)
        return Fingerprint(repr(texts), *arrays)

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
        suspects = list({self.weights[k]: k for k in reversed(self._symbolic)}.values())[::-1]
        if self.weights.dtype == object:
            suspects = suspects + [
                k for k, w in enumerate(self.weights.tolist()) if type(w) is Fraction and w.numerator < 0
            ]
        return [
            (not_negative if self.is_rates else probability)(self.describe(k), number(self.weights[k]))
            for k in suspects
        ]

    def describe(self, entry: int) -> str:
        kind = "rate" if self.is_rates else "probability"
        return f"the {kind} from {self.name(self.rows[entry])} to {self.name(self.columns[entry])}"

    @functools.cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """The weights as floats, each row totalling 1."""
        weights = self.weights
        if weights.dtype == object:
            weights = np.array([float(w) if type(w) is Fraction else to_float(w) for w in weights.tolist()])
        totals = np.add.reduceat(weights, self.starts[:-1]).astype(np.float64)
        shares = np.repeat(totals, np.diff(self.starts))
        if totals.all():
            return np.divide(weights, shares, out=shares)
        return np.divide(weights, shares, out=np.ones(len(weights)), where=shares != 0)

    @functools.cached_property
    def is_approximate(self) -> bool:
        if self.weights.dtype == object:
            return any(contains(formula, sympy.Float) for formula in self.formulas)
        if self.is_computed or self.weights.dtype.kind != "f":
            return self.is_computed
        return any(_exact_weight(weight) is None for weight in self.weights.flat)

    def exact_row(self, row: int) -> dict[int, Value]:
        """The probabilities that are not 0, by column."""
        span = slice(self.starts[row], self.starts[row + 1])
        weights = [
            fmpq(w.numerator, w.denominator) if type(w) is Fraction else _exact_weight(w)
            for w in self.weights[span].tolist()
        ]
        total = sum(weights)
        if isinstance(total, Expr):
            total = from_formula(sympy.cancel(total))
        if total != 1:
            weights = [weight / total for weight in weights]
        return {column: weight for column, weight in zip(self.columns[span].tolist(), weights, strict=True) if weight}

    def edges(self) -> Iterator[tuple[int, int, Any]]:
        """Each possible move, with its probability as a float, or as a formula if there are parameters."""
        if self.is_rates:
            moves = zip(self.rows.tolist(), self.columns.tolist(), map(number, self.weights.tolist()), strict=True)
            return (
                (row, column, to_float(rate) if rate.is_number else rate)
                for row, column, rate in moves
                if row != column
            )
        if not any(map(parameters, self.formulas)):
            return zip(self.rows.tolist(), self.columns.tolist(), self.probabilities.tolist(), strict=True)
        return (
            (k, column, to_formula(weight)) for k in range(self.size) for column, weight in self.exact_row(k).items()
        )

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
        possible = self.weights != 0
        if self.size**2 - np.count_nonzero(possible) < self.size - 1:  # too few moves are missing to cut a state off
            return True
        degrees = (np.bincount(ends[possible], minlength=self.size).min() for ends in (self.rows, self.columns))
        if sum(degrees) > self.size:  # then any two states have a neighbour in common, and SciPy need not be loaded
            return True
        from scipy.sparse import csgraph

        return bool(csgraph.connected_components(self.graph, connection="strong")[0] == 1)

    def can_reach(self, targets: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each state, whether some path leads from it to a target."""
        from scipy.sparse import csgraph

        if not targets.any():
            return targets
        return np.isfinite(csgraph.dijkstra(self.graph.T, indices=np.flatnonzero(targets), min_only=True))


def _along(values: Sequence[Expr], position: Expr) -> Expr:
    gaps = {later - earlier for earlier, later in itertools.pairwise(values)}
    return values[0] + gaps.pop() * position if len(gaps) == 1 else Select(position, *values)


def table_of(rows: Sequence[Mapping[int, Expr]], states: Any) -> TransitionTable:
    """From each row's probabilities, by column."""
    entries = [sorted(row.items()) for row in rows]
    starts = np.cumsum([0, *map(len, entries)])
    weights = np.empty(starts[-1], object)
    weights[:] = [as_weight(weight) for row in entries for _, weight in row]
    return TransitionTable(
        starts, np.array([column for row in entries for column, _ in row], np.int64), weights, states
    )


def reversed_table(table: TransitionTable, stationary: TransitionTable) -> TransitionTable:
    """From y, the move to x has the weight π(x)·P(x, y)."""
    if stationary.is_approximate:
        order = np.lexsort((table.rows, table.columns))
        flows = (stationary.weights[table.rows] * table.probabilities)[order]
        return TransitionTable(
            np.searchsorted(table.columns[order], np.arange(table.size + 1)),
            table.rows[order],
            flows,
            table.states,
            True,
        )
    law = stationary.dense_row(0)
    rows: list[dict[int, Expr]] = [{} for _ in law]
    for state, share in enumerate(law):
        for other, weight in table.exact_row(state).items():
            rows[other][state] = sympy.cancel(share * to_formula(weight) / law[other])
    return table_of(rows, table.states)


def as_weight(formula: Expr) -> Fraction | Expr:
    return Fraction(formula) if formula.is_Rational else formula


@functools.lru_cache(maxsize=2**16, typed=True)
def _exact_weight(weight: float | Expr) -> Value:
    """None for a float that is only approximate."""
    if isinstance(weight, Expr):
        return weight
    if isinstance(weight, int):
        return fmpq(weight)
    typed = typed_fraction(weight)
    return None if typed is None else fmpq(typed.numerator, typed.denominator)
