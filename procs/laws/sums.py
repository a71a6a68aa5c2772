"""The sum of many independent copies of a variable, in a few draws."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Equal, Where
from procs.formulas.symbols import Internal
from procs.formulas.trees import find, linear_parts
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw, redraw
from procs.laws.lattice import Binomial

_MOST_VALUES = 64
_FEW_COPIES = 5  # so few that each can be integrated out in turn


def finite_law(formula: Expr, most: int = _MOST_VALUES) -> dict[Expr, Expr] | None:
    """The probability of each value of a formula in fresh draws, if it has few."""
    law: dict[Expr, Expr] = {}
    for weight, (value,) in outcomes([formula], most):
        if any(draw.is_fresh for draw in find(Draw, value)):
            return None
        value = sympy.expand(value)
        law[value] = law.get(value, 0) + weight
    return law


def sum_of_copies(formula: Expr, count: Expr, kind: type[Internal]) -> Expr | None:
    """The sum of `count` values of a formula in fresh draws, as a formula in new draws of this kind."""
    draws = [draw for draw in find(Draw, formula) if draw.is_fresh]
    line = linear_parts(formula, draws)
    if line is not None and not any(inner.is_fresh for draw in draws for inner in find(Draw, *draw.parameters)):
        sums = [draw.sum_of(count, kind) for draw in line[0]]
        if None not in sums:
            return count * line[1] + sympy.Add(*map(sympy.Mul, line[0].values(), sums))
    law = finite_law(formula)
    if law is None and count.is_Integer and count <= _FEW_COPIES:
        return sympy.Add(*(redraw(formula, lambda draw: draw.is_fresh, kind) for _ in range(count)))
    if law is None:
        return None
    # How often each value comes is multinomial: a binomial among the copies that earlier values left over.
    *others, (last, _) = law.items()
    total, left, mass = count * last, count, S.One
    for value, weight in others:
        share = sympy.cancel(weight / mass)
        times = Binomial(kind.new(), left, share if share.is_polynomial() else Where(Equal(mass, 0), 0, share))
        total, left, mass = total + (value - last) * times, left - times, sympy.expand(mass - weight)
    return total
