"""Finite sums of rational functions, in harmonic numbers."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.integrals import NO_CLOSED_FORM, definite_sum
from procs.exact.solver import Solver
from procs.formulas.nodes import AtMost, Less
from procs.formulas.trees import find, linear_parts, split_product


def rational_sum(solver: Solver, summand: Expr, k: Expr, low: Expr, high: Expr) -> Expr:
    """Over low ≤ k ≤ high, for low ≤ high + 1, with no pole in between. It goes by partial fractions."""
    if not summand.is_rational_function(k):
        return definite_sum(solver, summand, k, low, high)
    inside, total = solver.facts.adding(AtMost(low, k), AtMost(k, high)), S.Zero
    for term in sympy.Add.make_args(sympy.apart(sympy.together(summand), k)):
        scale, rest = split_product(term, [k])
        base, exponent = rest.as_base_exp()
        if rest.is_polynomial(k):
            total += definite_sum(solver, term, k, low, high)
        elif (line := linear_parts(sympy.expand(base), [k])) is None:
            raise Declined(NO_CLOSED_FORM)
        else:
            slope, shift = line[0][k], sympy.cancel(line[1] / line[0][k])
            is_above = inside.decide(Less(0, k + shift)) or solver.facts.holds(Less(0, low + shift))
            least, most = (low + shift, high + shift) if is_above else (-high - shift, -low - shift)
            scale *= (slope if is_above else -slope) ** exponent
            total += scale * (sympy.harmonic(most, -exponent) - sympy.harmonic(least - 1, -exponent))
    return _aligned(total)


def _aligned(formula: Expr) -> Expr:
    """Harmonic numbers a few terms apart, written in the earliest of them, so that they can cancel."""
    numbers = find(sympy.harmonic, formula)
    for number in numbers:
        end, *order = number.args
        steps = max(gap for other in numbers if other.args[1:] == (*order,) and (gap := end - other.args[0]).is_Integer)
        last = sympy.Add(*(1 / (end - back) ** (order or [1])[0] for back in range(steps)))
        formula = formula.xreplace({number: sympy.harmonic(end - steps, *order) + last})
    return formula
