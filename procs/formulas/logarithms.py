"""The logarithm of a product of factors that may each overflow a float, as a sum whose terms do not."""

from __future__ import annotations

import functools
from typing import Any

import sympy
from sympy import Expr, S, oo

from procs.formulas import nodes
from procs.formulas.lists import length_of
from procs.formulas.nodes import FALSE, TRUE, AllOf, AnyOf, AtMost, Equal, Less, Maximum, Node, Where, opposite, sign_of
from procs.formulas.symbols import Internal
from procs.formulas.trees import contains, find, rewrite, substitute

FACTORIALS = sympy.gamma | sympy.factorial | sympy.binomial


class Log(Node):
    """The logarithm as floats have it: −oo at 0, and no value below."""

    @classmethod
    def eval(cls, value: Expr) -> Expr | None:
        if not value.is_number or contains(value, Node):
            return None
        return {1: sympy.log(value), 0: -oo}.get(sign_of(value), S.NaN)  # type: ignore[arg-type]

    def _sympystr(self, printer: Any) -> str:
        return f"log({printer._print(self.args[0])})"


class Exp(Node):
    """An exponential that is left as written. sympy would turn exp(2·log x) into x², which has a value below 0."""

    is_extended_nonnegative = True

    @classmethod
    def eval(cls, exponent: Expr) -> Expr | None:
        if exponent.is_number and not contains(exponent, Node):
            return sympy.exp(exponent) if exponent.is_extended_real else S.NaN
        return None

    def _sympystr(self, printer: Any) -> str:
        return f"exp({printer._print(self.args[0])})"


AS_IN_SYMPY = {Log: sympy.log, Exp: sympy.exp}


@functools.lru_cache(maxsize=256)
def logarithm(formula: Expr) -> Expr:
    """It is −oo where the formula is 0, and NaN where it is negative. Its draws are left exactly as they are."""
    draws = [node for node in find(Node, formula) if node.is_drawn]
    blanks = {draw: Internal.new(length=length_of(draw)) for draw in draws}
    return substitute(_logarithm(substitute(formula, blanks)), {blank: draw for draw, blank in blanks.items()})


def _logarithm(formula: Expr) -> Expr:
    if isinstance(formula, Where):
        return Where(formula.args[0], *map(_logarithm, formula.args[1:]))
    size, sign = _size_and_sign(formula)
    if (size, sign) == _plainly(formula):
        return Log(formula)
    return Where(Less(sign, 0), Where(Equal(size, -oo), -oo, S.NaN), size)


def log_size(formula: Expr) -> Expr:
    """log |formula|."""
    return _size_and_sign(formula)[0]


@functools.lru_cache(maxsize=4096)
def _size_and_sign(formula: Expr) -> tuple[Expr, Expr]:
    """log |formula|, and a formula that is negative exactly where this one is."""
    if isinstance(formula, sympy.exp | Exp):
        return _steadied(formula.args[0]), S.One
    if isinstance(formula, nodes.Condition):
        return Where(formula, 0, -oo), S.One
    if isinstance(formula, Where | nodes.Select):
        sizes, signs = zip(*map(_size_and_sign, formula.args[1:]), strict=True)
        return formula.func(formula.args[0], *sizes), formula.func(formula.args[0], *signs)
    if isinstance(formula, nodes.Extreme):
        return _size_and_sign(formula.as_where())
    if isinstance(formula, sympy.Abs):
        return _size_and_sign(formula.args[0])[0], S.One
    if formula.is_Mul:  # a factor that is a condition hides the others where they have no value
        guard = AllOf(*(factor for factor in formula.args if isinstance(factor, nodes.Condition)))
        parts = [_size_and_sign(factor) for factor in formula.args if not isinstance(factor, nodes.Condition)]
        return Where(guard, sympy.Add(*(size for size, _ in parts)), -oo), sympy.Mul(*(sign for _, sign in parts))
    if formula.is_Pow:
        return _of_a_power(*formula.args)
    if isinstance(formula, FACTORIALS):
        return _of_factorials(formula), S.One
    if formula.is_Add and _may_overflow(formula):
        sizes, signs = zip(*map(_size_and_sign, formula.args), strict=True)
        top = Maximum(*sizes)
        total = sympy.Add(*(sign * Exp(size - top) for size, sign in zip(sizes, signs, strict=True)))
        if signs == (1, 1):  # the larger term is 1, so one exponential will do
            total = 1 + Exp(-sympy.Abs(sizes[0] - sizes[1], evaluate=False))
        size, sign = (Log(total), S.One) if set(signs) == {1} else _plainly(total)
        is_positive = any(one.is_number and one.is_finite for one in sizes)
        return top + size if is_positive else Where(Equal(top, -oo), -oo, top + size), sign
    return _plainly(formula)


def _plainly(formula: Expr) -> tuple[Expr, Expr]:
    if formula.is_extended_nonnegative:
        return Log(formula), S.One
    return Log(sympy.Abs(formula, evaluate=bool(formula.is_number))), Where(Less(formula, 0), -1, 1)


def _of_a_power(base: Expr, exponent: Expr) -> tuple[Expr, Expr]:
    if exponent.is_Integer:
        size, sign = _size_and_sign(base)
        return exponent * size, sign if exponent.is_odd else S.One
    size = exponent * _logarithm(base)
    return size if exponent.is_number or base.is_positive else Where(Equal(exponent, 0), 0, size), S.One  # 0⁰ is 1


def _of_factorials(formula: Expr) -> Expr:
    if not isinstance(formula, sympy.binomial):
        return log_of_factorials(formula)
    n, k = formula.args
    return Where(AllOf(AtMost(0, k), AtMost(k, n)), log_of_factorials(formula), -oo)


def log_of_factorials(formula: Expr) -> Expr:
    """Of a gamma function, a factorial or a binomial coefficient, where that is above 0."""
    if not isinstance(formula, sympy.binomial):
        return sympy.loggamma(formula.args[0] + int(isinstance(formula, sympy.factorial)), evaluate=False)
    n, k = formula.args
    top, *bottom = (sympy.loggamma(count + 1, evaluate=False) for count in (n, k, n - k))
    return top - sympy.Add(*bottom)


def _may_overflow(formula: Expr) -> bool:
    if formula.is_Add or formula.is_Mul:
        return any(map(_may_overflow, formula.args))
    if isinstance(formula, Where):
        return any(map(_may_overflow, formula.args[1:]))
    is_steep = isinstance(formula, sympy.exp | Exp | FACTORIALS) or (formula.is_Pow and not formula.exp.is_number)
    return is_steep and not formula.is_number


def _steadied(exponent: Expr) -> Expr:
    """A formula in which each logarithm, such as log(1 + exp(x)), is safe too."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, sympy.log) or node.is_number:
            return None
        return _logarithm(node.args[0]) if _may_overflow(node.args[0]) else Log(rewrite(node.args[0], rule))

    return rewrite(exponent, rule)


def support_of(log_height: Expr) -> Expr:
    """The condition outside which the branches of a logarithm make it −oo."""
    if isinstance(log_height, Where):
        test, (then, otherwise) = log_height.args[0], map(support_of, log_height.args[1:])
        if then == otherwise or contains(test, type(-oo)):
            return otherwise
        return AnyOf(AllOf(test, then), AllOf(opposite(test), otherwise))
    if log_height.is_Add:
        return AllOf(*map(support_of, log_height.args))
    if log_height.is_Mul and len(log_height.args) == 2 and log_height.args[0].is_Number and log_height.args[0] > 0:
        return support_of(log_height.args[1])
    return FALSE if log_height is -oo else TRUE
