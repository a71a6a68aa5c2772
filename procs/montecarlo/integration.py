"""An integral as a mean: ∫ f = E[f(X)/p(X)], for a draw X whose density p is above 0 all over the region."""

from __future__ import annotations

from typing import Any

from sympy import Expr, S, oo

from procs.errors import ModelError
from procs.formulas.lists import length_of
from procs.formulas.nodes import TRUE
from procs.formulas.operations import is_list
from procs.formulas.symbols import State
from procs.formulas.trees import contains, mentions, substitute
from procs.language.questions import Question
from procs.language.rules import Rules
from procs.laws.continuous import Uniform
from procs.laws.draw import Draw
from procs.laws.heavy import Cauchy, FisherF, Pareto
from procs.model.query import Mean


def integrate(f: Any, /, **limits: Any) -> Question:
    """The integral of a quoted formula or a callable, as in `integrate("x*y", x=(0, 1), y=(0, "x"))`.

    A limit may be infinite, and may use the variables that are named before it.
    """
    if not limits:
        raise ModelError("integrate() needs the limits of each variable, as in integrate('x**2', x=(0, 1)).")
    rules = Rules({name: State.new(name) for name in limits})
    rules.local = dict(rules.state)  # there is no time here, so t is a name like any other
    points: dict[Expr, Expr] = {}
    weight = S.One
    for name, pair in limits.items():
        if not is_list(pair) or len(pair) != 2:
            raise ModelError(f"the limits of {name} must be a pair, such as {name}=(0, 1).")
        low, high = (rules.value(f"a limit of {name}", end) for end in pair)
        later = set(rules.coordinates) - set(points)
        if any(mentions(end, later) or contains(end, Draw) or length_of(end) for end in (low, high)):
            raise ModelError(f"a limit of {name} must be a number, or a formula in the variables named before it.")
        points[rules.state[name]], stretch = _spread_over(*(substitute(end, points) for end in (low, high)))
        weight *= stretch
    integrand = rules.formula("the integrand", f)
    if contains(integrand, Draw) or length_of(integrand):
        raise ModelError("the integrand must be one number that is not random. For a mean, use E().")
    return Question(Mean(weight * substitute(integrand, points), TRUE), rules.world)


def _spread_over(low: Expr, high: Expr) -> tuple[Expr, Expr]:
    """A draw between the limits, and 1 over its density. A tail like 1/x² leaves most integrands a variance."""
    if low == high:
        return S.One if low.is_infinite else low, S.Zero
    if low is oo or high is -oo:
        point, stretch = _spread_over(high, low)
        return point, -stretch
    if low is -oo and high is oo:
        draw = Cauchy.once(0, 1)
        return draw, 1 / draw.density(draw)
    if low is -oo:
        point, stretch = _spread_over(-high, oo)
        return -point, stretch
    if high is oo:
        is_far = low.is_number and low >= 1
        draw = Pareto.once(1, low) if is_far else FisherF.once(2, 2)
        return draw if is_far else low + draw, 1 / draw.density(draw)
    is_ordered = (high - low).is_number and high > low
    return Uniform.once(low, high) if is_ordered else low + (high - low) * Uniform.once(0, 1), high - low
