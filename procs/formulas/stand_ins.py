"""What a traced callable gets in place of numbers and arrays. Each records what is done with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import sympy
from sympy import Expr

from procs.formulas import nodes
from procs.formulas.lists import Item, Ranked, length_of, packed
from procs.formulas.numbers import number
from procs.formulas.operations import REDUCTIONS, Operand, Operation, apply, elementwise, is_list

MAX_BRANCHES = 64
_MOST_OPERATIONS, _MOST_TERMS = 30_000, 250  # beyond these, reading a callable takes longer than calling it often


class Untraceable(Exception):
    """The message says why."""


class Route:
    """The decisions taken in one run: those prescribed, and then `True`."""

    def __init__(self, prescribed: Sequence[bool]) -> None:
        self.prescribed = prescribed
        self.taken: dict[Expr, bool] = {}
        self.operations = 0

    def decide(self, condition: Expr) -> bool:
        if condition.is_Number:
            return bool(condition)
        if condition not in self.taken:
            if len(self.taken) >= MAX_BRANCHES:
                raise Untraceable(f"it has more than {MAX_BRANCHES} branches")
            depth = len(self.taken)
            self.taken[condition] = self.prescribed[depth] if depth < len(self.prescribed) else True
        return self.taken[condition]


class StandIn(Operand):
    """What a traced callable gets in place of a number. It has no hash, so a look-up in a dict cannot go wrong."""

    _rank = 0
    __pandas_priority__ = 5000  # a Series then leaves `series - stand_in` to us
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, formula: Expr, route: Route) -> None:
        self.formula, self._route = formula, route

    def _combine(self, operation: Operation, operands: Sequence[Any]) -> Any:
        operands = [one.to_numpy() if hasattr(one, "to_numpy") else one for one in operands]
        operands = [packed(one) if isinstance(one, np.ndarray) and one.ndim == 1 else one for one in operands]
        if any(map(is_list, operands)):
            return elementwise(operation, operands)
        formulas = (one.formula if isinstance(one, StandIn) else number(one) for one in operands)
        result = operation(*formulas)
        self._route.operations += 1
        if self._route.operations > _MOST_OPERATIONS or len(result.args) > _MOST_TERMS:
            raise Untraceable("it goes through long data one item at a time (NumPy arrays avoid that)")
        return stand_in(result, self._route)

    def __bool__(self) -> bool:
        return self._route.decide(nodes.truth(self.formula))


class ListStandIn(StandIn):
    """In place of a NumPy array. What it cannot do as an array does must raise, so that a real one is passed."""

    def _combine(self, operation: Operation, operands: Sequence[Any]) -> Any:
        if any(getattr(one, "ndim", 1) > 1 for one in operands):
            raise TypeError("a list cannot be spread over a matrix")
        return super()._combine(operation, operands)

    def __len__(self) -> int:
        return length_of(self.formula)

    size = property(__len__)

    def __bool__(self) -> bool:
        raise TypeError("a list is neither true nor false")

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a list of formulas is no array of numbers")

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice | int | np.integer | list | np.ndarray):
            return apply(Item, self, np.arange(len(self))[position])
        if not isinstance(position, StandIn) or nodes.is_condition(position.formula):
            raise TypeError("a list can be indexed only by positions")
        return apply(Item, self, position)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if ufunc is np.matmul and not keywords:
            return _matrix_product(*operands)
        return super().__array_ufunc__(ufunc, method, *operands, **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _ARRAY_FUNCTIONS:
            return _ARRAY_FUNCTIONS[function](*arguments, **keywords)
        return super().__array_function__(function, types, arguments, keywords)

    def dot(self, other: Any) -> Any:
        return _matrix_product(self, other)

    __matmul__ = dot

    def sum(self) -> Any:
        return REDUCTIONS["sum"](self)

    def mean(self) -> Any:
        return REDUCTIONS["mean"](self)

    def min(self) -> Any:
        return REDUCTIONS["min"](self)

    def max(self) -> Any:
        return REDUCTIONS["max"](self)

    def var(self, *, ddof: int = 0) -> Any:
        return REDUCTIONS["variance"](self) * (len(self) - 1) / (len(self) - ddof)

    def std(self, *, ddof: int = 0) -> Any:
        return np.sqrt(self.var(ddof=ddof))


def stand_in(formula: Expr, route: Route) -> StandIn:
    return (ListStandIn if length_of(formula) else StandIn)(formula, route)


def _matrix_product(left: Any, right: Any) -> Any:
    """A matrix of numbers gives a sum over its columns, so the formula does not grow with its rows."""
    if getattr(right, "ndim", 1) == 2:
        left, right = right.T, left
    if getattr(left, "ndim", 1) == 1:
        return (left * right).sum() if len(left) == len(right) else NotImplemented
    return apply(sympy.Add, *(column * item for column, item in zip(left.T, right, strict=True)))


def _quantile(values: Any, q: Any) -> Any:
    """NumPy's, which interpolates between two ranks."""
    if not 0 <= q <= 1:
        raise ValueError("a quantile's level must lie between 0 and 1")
    place = (len(values) - 1) * number(q)
    low, high = (apply(Ranked, values, rank) for rank in (sympy.floor(place), sympy.ceiling(place)))
    return low + (high - low) * (place - sympy.floor(place))


_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.dot: _matrix_product,
    np.var: ListStandIn.var,
    np.std: ListStandIn.std,
    np.ptp: lambda values: values.max() - values.min(),
    np.quantile: _quantile,
    np.percentile: lambda values, q: _quantile(values, number(float(q)) / 100),
}
