"""Sums over a binomial law whose number of trials is a symbol, as those of a walk at time n are."""

from __future__ import annotations

import itertools

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.formulas.nodes import AtMost, Extreme, Less, is_whole
from procs.formulas.trees import linear_parts, parameters, rewrite, substitute
from procs.laws.lattice import Binomial

_MOST_TERMS = 24
_NO_CLOSED_FORM = "a sum in it has no closed form"


def binomial_sum(facts: Facts, draw: Binomial, summand: Expr, k: Expr, low: Expr, high: Expr) -> Expr:
    """E[summand; low ≤ k ≤ high].

    There is a closed form for a few terms; and for a polynomial, if its mean is 0 or if a fair draw is cut near its
    middle.
    """
    low, high = (_plain(facts, _uncut(*ends)) for ends in zip((low, high), draw.support(), (-oo, oo), strict=True))
    first, last = (edge if end.is_infinite else end for end, edge in zip((low, high), draw.support(), strict=True))
    if facts.decide(Less(last - first, _MOST_TERMS)):
        count = next(count for count in itertools.count() if facts.holds(Less(last - first, count)))
        return sympy.Add(*(substitute(summand * _mass(draw, k), {k: first + j}) for j in range(count)))
    if not summand.is_polynomial(k):
        raise Declined(_NO_CLOSED_FORM)
    if not facts.holds(AtMost(low, high + 1)):
        return S.Zero
    mean, boundary = _telescoped(draw, summand, k)

    def from_on(least: Expr) -> Expr:
        if least.is_infinite:
            return mean if least is -oo else S.Zero
        return substitute(boundary * _mass(draw, k), {k: least}) + (mean and mean * _tail(draw, least))

    return from_on(low) - from_on(high + 1)


def _uncut(end: Expr, edge: Expr, beyond: Expr) -> Expr:
    """The mass is 0 outside the range of the draw, so a sum need not stop at its edge."""
    if isinstance(end, Extreme):
        return end.func(*(part for part in end.args if part != edge))
    return beyond if end == edge else end


def _mass(draw: Binomial, k: Expr) -> Expr:
    trials, chance = draw.parameters
    return sympy.binomial(trials, k) / 2**trials if chance == S.Half else draw.density_anywhere(k)


def _telescoped(draw: Binomial, polynomial: Expr, k: Expr) -> tuple[Expr, Expr]:
    """The c and g for which Σ over k ≥ m of polynomial·mass is c·P(k ≥ m) + g(m)·mass(m).

    For any h, the terms (k·q·h(k) − (n − k)·p·h(k + 1))·mass(k) add up from m on to m·q·h(m)·mass(m).
    """
    (trials, chance), rest, boundary = draw.parameters, sympy.expand(polynomial), S.Zero
    for power in reversed(range(sympy.degree(rest, k) if rest.has(k) else 0)):
        weight = rest.coeff(k, power + 1)
        own = (1 - chance) * k ** (power + 1)
        rest = sympy.expand(rest - weight * (own - (trials - k) * chance * (k + 1) ** power))
        boundary += weight * own
    return rest, boundary


def _tail(draw: Binomial, least: Expr) -> Expr:
    """P(k ≥ least) for a fair draw: by symmetry, the two tails are equal and leave a few terms between them."""
    trials, chance = draw.parameters
    between = sympy.expand(2 * least - trials - 1)
    if chance != S.Half or not between.is_Integer or abs(between) > _MOST_TERMS:
        raise Declined(_NO_CLOSED_FORM)
    first = trials - least + 1 if between > 0 else least
    return (1 - sympy.sign(between) * sympy.Add(*(_mass(draw, first + j) for j in range(abs(between))))) / 2


def _plain(facts: Facts, end: Expr) -> Expr:
    """With each choice made: floor(n/2) is n/2 or (n − 1)/2, by the parity of n."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Extreme):
            return (max if node.direction > 0 else min)((rewrite(part, rule) for part in node.args), key=facts.order)
        if not isinstance(node, sympy.floor | sympy.ceiling):
            return None
        twice = sympy.expand(2 * node.args[0])
        line = linear_parts(twice, parameters(twice))
        if line is None or not twice.is_integer:
            return None
        odd = sympy.Add(*(symbol for symbol, slope in line[0].items() if slope % 2))
        is_even = facts.holds(is_whole(odd / 2)) == (line[1] % 2 == 0)
        return (twice + (0 if is_even else -1 if isinstance(node, sympy.floor) else 1)) / 2

    return sympy.expand(rewrite(end, rule))


def with_central_terms(facts: Facts, formula: Expr) -> Expr:
    """Binomial coefficients near the middle of a row, as multiples of one C(2m, m), so that they can be added."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, sympy.binomial):
            return None
        top, bottom = node.args
        shift = sympy.floor(bottom.as_coeff_Add()[0])
        middle = bottom - shift
        rise = top - 2 * middle
        if not rise.is_Integer or max(abs(rise), abs(shift)) > _MOST_TERMS or not facts.decide(AtMost(0, middle)):
            return None
        ratio = sympy.rf(2 * middle + 1, rise) / sympy.rf(middle + 1, shift) / sympy.rf(middle + 1, rise - shift)
        return sympy.cancel(sympy.expand_func(ratio)) * sympy.binomial(2 * middle, middle)

    return rewrite(formula, rule)
