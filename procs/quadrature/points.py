"""Formulas, evaluated at many points at once."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray
from scipy import special
from sympy import Expr

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas import nodes
from procs.formulas.lists import Ranked
from procs.formulas.logarithms import AS_IN_SYMPY
from procs.formulas.numbers import to_float
from procs.formulas.rounding import Fragile
from procs.formulas.steadying import steadier
from procs.laws.ranks import items_of
from procs.laws.special import Special

Indices = NDArray[np.intp]
EPSILON = 2.0**-52
_CALL_COST = 2000  # of a Python callable at one point, in multiplications
_BALL_COST = 500  # and of one node with more digits
_ROUNDING = 1e-12  # whole numbers and fractions that differ by this share of their terms are equal


class Budget:
    """Counts operations on single numbers, so that the limit does not depend on the machine."""

    def __init__(self, operations: float) -> None:
        self.left = operations

    def spend(self, operations: float) -> None:
        self.left -= operations
        if self.left < 0:
            raise Declined("its integral or sum would take too long")


class Points:
    """Values of some symbols at each of `count` points. A symbol that is whole marks a lattice draw."""

    def __init__(self, values: Mapping[Expr, Floats], count: int, budget: Budget) -> None:
        self.values, self.count, self.budget = values, count, budget
        self._known: dict[Expr, Any] = dict(values)

    def taking(self, chosen: Any) -> Points:
        """The points at these positions."""
        self.budget.spend(len(chosen) * (20 + 2 * len(self.values)))  # with the bookkeeping that goes with a point
        return Points({symbol: values[chosen] for symbol, values in self.values.items()}, len(chosen), self.budget)

    def adding(self, symbol: Expr, values: Floats) -> Points:
        return Points({**self.values, symbol: values}, self.count, self.budget)

    def __call__(self, formula: Expr) -> Floats:
        return np.broadcast_to(np.asarray(self._value(formula), np.float64), self.count)

    def with_errors(self, formula: Expr) -> tuple[Floats, Floats]:
        """With more digits on the way, where floats would lose them."""
        values = self(formula)
        if (fragile := Fragile.of(formula)) is None:
            return values, 4 * EPSILON * np.abs(values)
        self.budget.spend(10 * (1000 + self.count) * fragile.size)
        leaves = np.array([self(leaf) for leaf in fragile.leaves])
        return fragile.values(leaves, values, lambda count: self.budget.spend(_BALL_COST * count * fragile.size))

    def _value(self, node: Expr) -> Any:
        if node not in self._known:
            self._known[node] = _constant(node) if nodes.is_constant(node) else self._compute(node)
            self.budget.spend(1000 + np.size(self._known[node]) * getattr(node, "cost", 1 + 3 * node.is_Function))
        return self._known[node]

    def _compute(self, node: Expr) -> Any:
        if (better := node.args[0] if isinstance(node, nodes.Bracketed) else steadier(node)) is not None:
            return self._value(better)
        if isinstance(node, nodes.Lookup):
            positions = np.nan_to_num(self._value(node.args[1])).astype(np.intp)
            return np.take(node.args[0].content.values, positions, mode="clip")
        if isinstance(node, Ranked) and (items := items_of(node)):
            return np.sort([self(item) for item in items], axis=0)[int(node.args[1])]
        if isinstance(node, nodes.Call):
            return self._called(node.args[0].content, *map(self, node.args[1:]))
        if node.is_Atom:
            raise Declined("a part of it cannot be evaluated on its own")
        parts = [self._value(argument) for argument in node.args]
        if node.is_Add or node.is_Mul:
            return functools.reduce(operator.add if node.is_Add else operator.mul, parts)
        if node.is_Pow:
            return parts[0] ** parts[1]
        if isinstance(node, nodes.Condition):
            return np.asarray(self._holds(node, parts), np.float64)
        if isinstance(node, nodes.Where):
            return np.where(parts[0] != 0, *parts[1:])
        if isinstance(node, nodes.Select):
            return np.select([parts[0] == k for k in range(len(parts) - 1)], parts[1:], np.nan)
        if isinstance(node, nodes.Extreme):
            return functools.reduce(np.minimum if node.direction < 0 else np.maximum, parts)
        if isinstance(node, sympy.floor | sympy.ceiling):
            slack = self._slack(node.args[0]) / 100
            return np.floor(parts[0] + slack) if isinstance(node, sympy.floor) else np.ceil(parts[0] - slack)
        if isinstance(node, nodes.Modulo):
            rest = parts[0] - parts[1] * self._value(sympy.floor(node.args[0] / node.args[1], evaluate=False))
            return np.where(np.abs(rest) <= self._slack(node.args[0]), 0.0, rest)
        if isinstance(node, Special):
            return node.numerically(special, *parts)
        return np.asarray(_function(AS_IN_SYMPY.get(node.func, node.func), len(parts))(*parts), np.float64)

    def _called(self, function: Callable[..., float], *arguments: Floats) -> Floats:
        self.budget.spend(_CALL_COST * self.count)
        try:
            return np.array([function(*point) for point in np.transpose(arguments).tolist()], np.float64)
        except (ArithmeticError, ValueError) as error:
            raise Declined(f"{function} raised {error!r}") from None

    def _holds(self, condition: Expr, parts: list[Any]) -> Any:
        if isinstance(condition, nodes.Junction):
            return functools.reduce(np.logical_and if isinstance(condition, nodes.AllOf) else np.logical_or, parts)
        if isinstance(condition, nodes.Not):
            return parts[0] == 0
        left, right = parts
        if _is_on_a_lattice(condition):
            left = np.where(np.abs(left - right) <= sum(map(self._slack, condition.args)), right, left)
        return (left < right) | (left > right) if isinstance(condition, nodes.Unequal) else condition.test(left, right)

    def _slack(self, formula: Expr) -> Any:
        if not _is_on_a_lattice(formula):
            return 0.0
        size = sum(np.abs(self._value(term)) for term in sympy.Add.make_args(formula))
        return _ROUNDING * np.where(size < np.inf, size, 0.0)


@functools.lru_cache(maxsize=4096)
def _is_on_a_lattice(formula: Expr) -> bool:
    return all(symbol.is_integer for symbol in formula.free_symbols)


def _constant(number: Expr) -> np.float64:
    return np.float64(to_float(number))


@functools.cache
def _function(kind: Any, count: int) -> Callable[..., Any]:
    arguments = [sympy.Dummy() for _ in range(count)]
    function = None if issubclass(kind, nodes.Node) else sympy.lambdify(arguments, kind(*arguments), ["scipy", "numpy"])

    def evaluate(*parts: Any) -> Any:
        try:
            return function(*parts)  # type: ignore[misc]
        except (NameError, TypeError):
            raise Declined(f"the function {kind.__name__} cannot be evaluated in floats") from None

    return evaluate
