"""The interval that a diffusing coordinate lives in."""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy import Expr, oo

from procs.formulas.nodes import AtMost, Less, Node, Not
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, spell_out, substitute


def zeros_of(formula: Expr, x: State) -> list[Expr]:
    """The real roots that are numbers, of the factors of a formula that are polynomials in x."""
    roots = []
    for factor in sympy.Mul.make_args(formula):
        base, exponent = factor.as_base_exp()
        if base.has(x) and exponent.is_positive and not contains(base, Node) and base.is_polynomial(x):
            for part, _ in sympy.factor_list(base)[1]:
                if part.free_symbols == {x} and sympy.degree(part, x) <= 2:
                    roots += [root for root in sympy.roots(part, x) if root.is_real]
    return roots


def around(start: Expr, marks: list[Expr], leans_up: bool = True) -> tuple[Expr, Expr]:
    """The nearest marks on either side of the start.

    A start that is a symbol, or on the last mark, is taken to be inside.
    """
    marks = sorted(set(marks))
    if not start.is_number:
        return (marks[0] if marks else -oo), (marks[1] if len(marks) > 1 else oo)
    is_top = (len(marks) > 1 and start == marks[-1]) or not leans_up
    below = [mark for mark in marks if mark < start or (mark == start and not is_top)]
    return max(below, default=-oo), min((mark for mark in marks if mark not in below), default=oo)


def natural_interval(drift: Expr, variance: Expr, x: State, start: Expr) -> tuple[Expr, Expr]:
    """Between the points at which the noise vanishes or the drift has a pole."""
    poles = (root for power in find(sympy.Pow, drift) if power.exp.is_negative for root in zeros_of(power.base, x))
    return around(start, [*zeros_of(variance, x), *poles])


def domain_of(loadings: list[Expr], x: State, start: Expr) -> tuple[Expr, Expr]:
    """The interval outside which the noise has no value, because it takes a root."""
    radicands = [power.base for power in find(sympy.Pow, *loadings) if power.base.has(x) and not power.exp.is_integer]
    marks = [root for radicand in radicands for root in zeros_of(radicand, x)]
    leans_up = not start.is_number or all(
        (radicand.subs(x, start + sympy.Rational(1, 10**9))).is_negative is not True for radicand in radicands
    )
    return around(start, marks, leans_up)


def can_reach(drift: Expr, variance: Expr, x: State, level: Expr, inward: int) -> bool:
    """Feller's test at a level where the noise vanishes or the drift has a pole.

    If it cannot be settled, it is passed.
    """
    spread, slope = (part.subs(x, level) for part in (variance, variance.diff(x)))
    if spread != 0:
        return (2 * sympy.cancel((x - level) * drift).subs(x, level) / spread - 1).is_nonnegative is not True
    push = drift.subs(x, level)
    return bool((inward * push).is_negative) or (slope != 0 and (2 * push / slope - 1).is_nonnegative is not True)


def leaves_through(drift: Expr, x: Expr, end: Expr, inward: int) -> bool:
    """Whether the drift points outward at an end where the noise vanishes."""
    return bool(end.is_finite and (inward * substitute(drift, {x: end})).is_negative)


def closed(condition: Expr, keeps: Callable[[Expr], bool] = lambda test: False) -> Expr:
    """The condition with `<` as `<=`. A diffusion passes a level at the instant when it first gets there."""
    condition = spell_out(condition, lambda part: isinstance(part, Not))
    return substitute(condition, {test: AtMost(*test.args) for test in find(Less, condition) if not keeps(test)})
