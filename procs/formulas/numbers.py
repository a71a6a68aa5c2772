"""Numbers as they were typed, and the way back from formulas to floats and to plain sympy."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError, TooLarge
from procs.formulas import nodes
from procs.formulas.digits import decimal_value
from procs.formulas.trees import contains, rewrite

MAX_EXPONENT = 10_000
_NOT_A_NUMBER = "NaN is not a number that a model can use. Look for a missing value, or for 0/0."

_RELATIONS = {nodes.Less: sympy.Lt, nodes.AtMost: sympy.Le, nodes.Equal: sympy.Eq, nodes.Unequal: sympy.Ne}
_LOGIC = {nodes.AllOf: sympy.And, nodes.AnyOf: sympy.Or, nodes.Not: sympy.Not}
_FUNCTIONS = {nodes.Minimum: sympy.Min, nodes.Maximum: sympy.Max, nodes.Modulo: sympy.Mod}
_OURS = {theirs: ours for ours, theirs in (_RELATIONS | _LOGIC | _FUNCTIONS).items()}


def typed_fraction(value: float | np.floating) -> Fraction | None:
    """The fraction that a finite float was typed as, or None if it is only approximate."""
    written = Decimal(str(value))
    if len(written.normalize().as_tuple().digits) <= 12:
        return Fraction(written)
    binary = Fraction(float(value))
    simple = binary.limit_denominator(10**4)
    return simple if simple and abs(simple - binary) <= max(Fraction(1), abs(binary)) / 2**52 else None


def number(value: Any) -> Expr:
    """A Python, NumPy or sympy value as a formula."""
    if isinstance(value, sympy.Basic):
        return _from_sympy(value)
    if isinstance(value, bool | np.bool_ | numbers.Integral):
        return sympy.Integer(int(value))
    if isinstance(value, numbers.Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal) and value.is_finite():
        if abs(value.adjusted()) > MAX_EXPONENT:
            raise TooLarge(f"{value:.6g} is out of range: an exponent can be at most {MAX_EXPONENT:,}.")
        return number(Fraction(value))
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            raise ModelError(_NOT_A_NUMBER)
        if isinstance(value, Decimal) or math.isinf(value):
            return S.Infinity if value > 0 else S.NegativeInfinity
        typed = typed_fraction(value)
        return sympy.Float(float(value)) if typed is None else number(typed)
    raise ModelError(f"expected a number or a formula, not {type(value).__name__} {value!r:.60}.")


def _from_sympy(formula: sympy.Basic) -> Expr:
    def rule(node: sympy.Basic) -> Expr | None:
        if isinstance(node, nodes.Node):
            return node
        if node is S.NaN and node is formula:  # inside a formula, it marks a branch that has no value
            raise ModelError(_NOT_A_NUMBER)
        if node.is_Float:
            return number(float(node))
        if node is S.true or node is S.false:
            return number(bool(node))
        if isinstance(node, sympy.Piecewise):
            result = S.NaN
            for value, condition in reversed(node.args):
                result = nodes.Where(_from_sympy(condition), value if value is S.NaN else _from_sympy(value), result)
            return result
        if isinstance(node, sympy.Gt | sympy.Ge):
            return _from_sympy(node.reversed)
        if node.func in _OURS:
            return _OURS[node.func](*map(_from_sympy, node.args))
        if not isinstance(node, Expr) or node.is_Matrix or isinstance(node, sympy.core.function.AppliedUndef):
            raise ModelError(f"expected a number or a formula, not {node}.")
        return None

    return formula if formula.is_Rational else rewrite(formula, rule)


def to_relation(condition: Expr) -> sympy.Basic:
    """A condition in plain sympy."""
    if condition.func in _RELATIONS:
        return _RELATIONS[condition.func](*map(to_sympy, condition.args))
    if condition.func in _LOGIC:
        return _LOGIC[condition.func](*map(to_relation, condition.args))
    return sympy.Ne(to_sympy(condition), 0)


def to_sympy(formula: Expr) -> Expr:
    """A formula in plain sympy, as users get it."""

    def rule(node: Expr) -> Expr | None:
        if node.func in _RELATIONS or node.func in _LOGIC:
            return sympy.Piecewise((1, to_relation(node)), (0, True))
        if isinstance(node, nodes.Where):
            branches = []
            while isinstance(node, nodes.Where):
                branches.append((to_sympy(node.args[1]), to_relation(node.args[0])))
                node = node.args[2]
            return sympy.Piecewise(*branches, (to_sympy(node), True))
        if isinstance(node, nodes.Select):
            position, *options = map(to_sympy, node.args)
            return sympy.Piecewise(*((option, sympy.Eq(position, k)) for k, option in enumerate(options)))
        return _FUNCTIONS[node.func](*map(to_sympy, node.args)) if node.func in _FUNCTIONS else None

    return rewrite(formula, rule) if contains(formula, nodes.Node) else formula


def all_digits(value: float) -> Expr:
    """`sympy.Rational` would round it to mpmath's precision, which sympy lowers for a moment in any thread."""
    return sympy.Rational(*float(value).as_integer_ratio())


def to_float(formula: Expr) -> float:
    """The float nearest to a formula without symbols; NaN if it is not a real number."""
    if formula.is_Rational and abs(formula.p.bit_length() - formula.q.bit_length()) < 1000:
        return formula.p / formula.q
    value = decimal_value(formula)
    return float(value) if value.is_Number else math.nan


def as_function(formula: Expr, variable: Expr) -> Callable[[Any], Any]:
    """A formula in one variable, for arrays. The only name in the code that sympy writes is one of its own."""
    x = sympy.Dummy(real=True)
    plain = to_sympy(formula.xreplace({variable: x}))
    if plain.free_symbols - {x} or contains(plain, nodes.Node):
        raise Declined("a part of it cannot be evaluated on its own")
    function = sympy.lambdify(x, plain, ["scipy", "numpy"])

    def evaluate(points: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.broadcast_to(np.asarray(function(points), np.float64), np.shape(points)).copy()

    return evaluate
