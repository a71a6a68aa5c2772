"""A formula of several uncertain numbers, and how far each one's error moves it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import sympy
from sympy import Expr

from procs.errors import Declined, Undefined
from procs.formulas.numbers import to_float
from procs.formulas.trees import find, substitute
from procs.model.messages import NO_COMBINATION


class Combination:
    def __init__(self, formula: Expr, values: Mapping[Expr, float]) -> None:
        self.formula = formula
        self.point = {part: sympy.Float(value, 40) if value else sympy.S.Zero for part, value in values.items()}
        self.precise = substitute(formula, self.point)
        self.value = to_float(self.precise)
        if math.isnan(self.value):
            raise Undefined(NO_COMBINATION)

    def effects(self, errors: Sequence[float]) -> list[float]:
        """By differences, which are right at a kink too, such as the root of a variance near 0."""

        def effect(part: Expr, error: float) -> float:
            moved = (substitute(self.formula, self.point | {part: self.point[part] + sign * error}) for sign in (-1, 1))
            changes = (abs(to_float(other - self.precise)) for other in moved if other != self.precise)
            return max((change for change in changes if not math.isnan(change)), default=0.0)

        return [effect(part, error) if error else 0.0 for part, error in zip(self.point, errors, strict=True)]


class Measured(sympy.Function):
    """`Measured(value, error)`: a number from a quadrature. It stays whole through the algebra, to keep its error."""

    is_real = True

    @classmethod
    def _should_evalf(cls, argument: Expr) -> int:
        return -1  # sympy would turn a function of floats into a float

    def _eval_evalf(self, precision: int) -> Expr:
        return self.args[0]._eval_evalf(precision)

    @staticmethod
    def _imp_(value: float, error: float) -> float:
        """What sympy's `lambdify` calls."""
        return value


def value_and_error(formula: Expr) -> tuple[float, float]:
    """Of a formula without symbols."""
    measured = find(Measured, formula)
    if not measured:
        value, effects = to_float(formula), []
    else:
        combination = Combination(formula, {one: to_float(one.args[0]) for one in measured})
        value, effects = combination.value, combination.effects([to_float(one.args[1]) for one in measured])
    if math.isinf(value) and not formula.has(sympy.oo, -sympy.oo):
        raise Declined("its value is past the range of a float")
    return value, abs(value) * 2.0**-50 + sum(effects) if math.isfinite(value) else 0.0
