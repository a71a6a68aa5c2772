"""Combinations of independent draws that have a named law. Each draw that is saved is an integral saved.

A rule gives a formula with the same mean and fewer or simpler draws, with a sentence that says why; or None.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sympy
from sympy import Expr, S

from procs.formulas.nodes import AtMost, Comparison, Equal, Extreme, Less, Where
from procs.formulas.trees import (
    contains,
    find,
    linear_parts,
    mentions,
    nodes,
    rewrite,
    split_product,
    substitute,
)
from procs.laws.continuous import Beta, Gamma, Normal, Uniform, UniformSum
from procs.laws.draw import Draw
from procs.laws.heavy import Cauchy, FisherF, StudentT
from procs.laws.lattice import Binomial, Hypergeometric, NegativeBinomial, Poisson
from procs.laws.vectors import stick_pieces

_MOST_TRIED = 32  # draws, by a rule that must rewrite the formula to see whether it helps


class Restated(NamedTuple):
    formula: Expr
    reason: str  # with a {} for each item
    items: tuple[Expr, ...] = ()


def with_plain_normals(formula: Expr, random: Any = Draw) -> Expr:
    """Normal(m, s) as m + s·Normal(0, 1), where m or s has a node of a `random` kind. It keeps the draw's identity."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Normal) or not (find(random, *node.parameters) or node.parameters[1] == 0):
            return None
        mean, deviation = (rewrite(parameter, rule) for parameter in node.parameters)
        return mean + deviation * Normal(node.identity, 0, 1)

    return rewrite(formula, rule)


def _tidied(formula: Expr) -> Restated | None:
    """The forms that the other rules look for."""

    def rule(node: Expr) -> Expr | None:
        if node.is_Pow and node.base.is_Pow and isinstance(node.base.base, Gamma):
            return node.base.base ** (node.base.exp * node.exp)
        if isinstance(node, sympy.log) and node.args[0].is_Mul and all(map(_is_above_zero, node.args[0].args)):
            return sympy.Add(*map(sympy.log, node.args[0].args))
        if isinstance(node, Comparison) and (divisor := _common_divisor([side for side in node.args if side != 0])):
            return node.func(*(_without(divisor, side) for side in node.args))
        if node.is_Add and (divisor := _common_divisor([node])):
            return _without(divisor, node) * divisor
        return None

    tidy = rewrite(with_plain_normals(formula), rule)
    return None if tidy == formula else Restated(tidy, "")


def _is_above_zero(factor: Expr) -> bool:
    return isinstance(factor, Gamma | Beta) or isinstance(1 - factor, Beta)


def _common_divisor(sums: list[Expr]) -> Expr | None:
    """1 over a total of gammas, if every term has that factor."""
    factors = [set(sympy.Mul.make_args(term)) for total in sums for term in sympy.Add.make_args(total)]
    shared = (one for one in set.intersection(*factors) if one.is_Pow and one.exp == -1 and _gamma_terms(one.base))
    return min(shared, key=sympy.default_sort_key, default=None)


def _without(factor: Expr, total: Expr) -> Expr:
    return sympy.Add(*(term / factor for term in sympy.Add.make_args(total)))


def _in_exponents(formula: Expr) -> Restated | None:
    """Lognormals multiply, and two of them compare, through their exponents."""

    def rule(node: Expr) -> Expr | None:
        if (node.is_Mul or node.is_Pow) and len(find(sympy.exp, node)) > 1 and (parts := _as_lognormal(node)):
            return parts[0] * sympy.exp(parts[1])
        is_a_pair = isinstance(node, Less | AtMost | Extreme) and len(node.args) == 2
        terms = sympy.Add.make_args(node.args[0] - node.args[1]) if is_a_pair else ()
        if len(terms) != 2 or not all(lognormals := [_as_lognormal(term) for term in terms]):
            return None
        (up, rising), (down, falling) = sorted(filter(None, lognormals), key=lambda one: not one[0].is_positive)
        if not (up.is_positive and down.is_negative):
            return None
        gap = rising - falling + sympy.log(-up / down)
        if isinstance(node, Extreme):
            return Where(Less(0, gap), *(rewrite(side, rule) for side in node.args[:: node.direction]))
        return node.func(gap, 0)

    restated = rewrite(formula, rule)
    return None if restated == formula else Restated(restated, "")


def _as_lognormal(term: Expr) -> tuple[Expr, Expr] | None:
    """The c and the u of c·exp(u), where u is linear in normal draws."""
    normals = find(Draw, term)
    scale, rest = split_product(term, normals)
    if not normals or not all(isinstance(draw, Normal) for draw in normals):
        return None
    exponent = S.Zero
    for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(rest)):
        if base is sympy.E and linear_parts(power, normals):
            exponent += power
        elif power != 1 and power.is_number and (inner := _as_lognormal(base)) and inner[0].is_positive:
            scale, exponent = scale * inner[0] ** power, exponent + inner[1] * power
        else:
            return None
    return scale, sympy.expand_mul(exponent)


def _flipped(formula: Expr) -> Restated | None:
    """n less a binomial is a binomial, and 1 less a beta is a beta."""
    for draw in find(Binomial | Beta, formula)[:_MOST_TRIED]:
        first, second = draw.parameters
        whole, other = (
            (S.One, Beta.once(second, first)) if isinstance(draw, Beta) else (first, draw.once(first, 1 - second))
        )
        if any(node.is_Add and -draw in node.args for node in nodes(formula)):
            restated = substitute(formula, {draw: whole - other})
            if len(find(sympy.Add, restated)) < len(find(sympy.Add, formula)):
                return Restated(restated, "{} has the law of {}.", (whole - draw, other))
    return None


def _thinned(formula: Expr) -> Restated | None:
    """A count, of which each is kept with some probability."""
    for draw in find(Binomial, formula)[:_MOST_TRIED]:
        count, chance = draw.parameters
        if isinstance(count, Binomial | Poisson):
            kept = count.once(*count.parameters[:-1], count.parameters[-1] * chance)
            if not mentions(restated := substitute(formula, {draw: kept}), [count]):
                return Restated(restated, "{} has the law of {}.", (draw, kept))
    return None


def _uses(formula: Expr, places: Callable[[Expr], list[tuple[Expr, Expr]] | None]) -> dict[Draw, dict[Any, Expr]]:
    """For each draw, its weight in each place where it stands.

    `places` gives the parts of a sum or a product with their weights. A draw that stands anywhere else has itself
    among its places, which no other draw shares.
    """
    uses: dict[Draw, dict[Any, Expr]] = collections.defaultdict(dict)
    seen, pending = set(), [formula]
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        parts = [(node, S.One)] if isinstance(node, Draw) else places(node)
        for part, weight in parts or ():
            draw = part.base if _is_square(part) else part
            if not isinstance(draw, Draw):
                pending += [part, weight]
                continue
            place = (node, draw != part)
            uses[draw][place] = uses[draw].get(place, 0) + weight
            pending += [*draw.parameters, weight]
        pending += node.args if parts is None else ()
    return uses


def _is_square(part: Expr) -> bool:
    return bool(part.is_Pow and part.exp == 2 and isinstance(part.base, Normal) and part.base.parameters[0] == 0)


def _terms(node: Expr) -> list[tuple[Expr, Expr]] | None:
    if not (node.is_Add or isinstance(node, Comparison)) or node.has(S.Infinity, S.NegativeInfinity):
        return None
    terms = sympy.Add.make_args(node if node.is_Add else node.gap)
    return [split_product(term, find(Draw, term))[::-1] for term in terms]


def _factors(node: Expr) -> list[tuple[Expr, Expr]] | None:
    if not node.is_Mul:
        return None
    return [factor.args if factor.is_Pow and factor.exp.is_Rational else (factor, S.One) for factor in node.args]


def _kin(uses: dict[Draw, dict[Any, Expr]]) -> Iterator[dict[Draw, Expr]]:
    """Groups of draws that stand only in one combination, with their weights in it."""
    groups: dict[Any, dict[Draw, Expr]] = collections.defaultdict(dict)
    order: dict[Any, int] = {}
    for draw, weights in uses.items():
        if len({is_squared for _, is_squared in weights}) == 1 and 0 not in weights.values():
            unit = weights[min(weights, key=lambda place: order.setdefault(place[0], len(order)))]
            groups[frozenset((place, weight / unit) for (place, _), weight in weights.items())][draw] = unit
    return (group for group in groups.values() if len(group) > 1)


def _summed(formula: Expr) -> Restated | None:
    uses = _uses(formula, _terms)
    for group in _kin(uses):
        families: dict[Any, list[tuple[Expr, Expr, Draw]]] = collections.defaultdict(list)
        for draw, weight in group.items():
            is_squared = next(iter(uses[draw]))[1]
            law = Gamma.once(S.Half, 1 / (2 * draw.parameters[1] ** 2)) if is_squared else draw
            if (family := _family(law, weight)) is not None:
                families[family].append((draw**2 if is_squared else draw, weight, law))
        for members in families.values():
            if len(members) > 1:
                (first, unit, _), *others = members
                total = _total([(weight / unit, law) for _, weight, law in members])
                combination = sympy.Add(*(weight / unit * part for part, weight, _ in members))
                restated = substitute(formula, {first: total} | {part: S.Zero for part, _, _ in others})
                return Restated(restated, "The sum {} has the law of {}.", (combination, total))
    return None


def _family(law: Draw, weight: Expr) -> Any:
    """What draws must share for their weighted sum to have a named law."""
    if isinstance(law, Normal | Cauchy):
        return law.func
    if isinstance(law, Uniform):
        return Uniform, abs(weight * (law.parameters[1] - law.parameters[0])) if weight.is_number else object()
    if isinstance(law, Gamma):
        return Gamma, law.parameters[1] / weight
    return (law.func, weight, law.parameters[1:]) if isinstance(law, Poisson | Binomial | NegativeBinomial) else None


def _total(members: list[tuple[Expr, Draw]]) -> Expr:
    """The first weight is 1."""
    first = members[0][1]
    if isinstance(first, Uniform):
        least = sympy.Add(*(weight * law.parameters[bool(weight < 0)] for weight, law in members))
        return least + (first.parameters[1] - first.parameters[0]) * UniformSum.once(len(members))
    if not isinstance(first, Normal | Cauchy):
        return first.once(sympy.Add(*(law.parameters[0] for _, law in members)), *first.parameters[1:])
    centre = sympy.Add(*(weight * law.parameters[0] for weight, law in members))
    if isinstance(first, Cauchy):
        return Cauchy.once(centre, sympy.Add(*(abs(weight) * law.parameters[1] for weight, law in members)))
    return Normal.once(centre, sympy.sqrt(sympy.Add(*((weight * law.parameters[1]) ** 2 for weight, law in members))))


def _gamma_terms(total: Expr) -> dict[Draw, Expr] | None:
    """The weights, if it is a sum of gammas that have one scale."""
    terms = dict(_terms(total) or ()) if total.is_Add else {}
    if not terms or not all(isinstance(draw, Gamma) and weight.is_positive for draw, weight in terms.items()):
        return None
    return terms if len({weight / draw.parameters[1] for draw, weight in terms.items()}) == 1 else None


def _shared_out(formula: Expr) -> Restated | None:
    divisors = [power.base for power in find(sympy.Pow, formula) if power.exp.is_negative]
    for divisor in sorted(divisors, key=lambda one: len(one.args)):
        terms = _gamma_terms(divisor)
        if terms is None or mentions(sympy.Tuple(*(part for draw in terms for part in draw.parameters)), terms):
            continue
        blank = sympy.Dummy()
        outline = _with_total(formula, divisor, blank)
        elsewhere = set(nodes(outline))
        draws = sorted(terms, key=lambda draw: draw not in elsewhere)
        shapes = [draw.parameters[0] for draw in draws]
        total = Gamma.once(sympy.Add(*shapes), draws[0].parameters[1] / terms[draws[0]])
        parts = {draw: total * piece / terms[draw] for draw, piece in zip(draws, stick_pieces(shapes), strict=True)}
        reason = (
            "Gammas of one scale are their total times shares that do not depend on it, and those are made of betas."
        )
        return Restated(substitute(outline, parts | {blank: total}), reason)
    return None


def _with_total(formula: Expr, total: Expr, name: Expr) -> Expr:
    """A name in place of some terms, in each sum that has them all."""

    def rule(node: Expr) -> Expr | None:
        return name + rewrite(node - total, rule) if node.is_Add and set(total.args) <= set(node.args) else None

    return rewrite(formula, rule)


def _dealt_out(formula: Expr) -> Restated | None:
    """Where the total of two counts is set equal to a symbol, their values cannot be listed."""
    for test in find(Equal, formula):
        line = linear_parts(test.gap, counts := find(Draw, test, skip=Draw))
        if len(counts) != 2 or line is None or line[1].is_number or len(set(line[0].values())) != 1:
            continue
        (one, *rest), (other, *others) = (count.parameters for count in counts)
        if counts[0].func != counts[1].func or not isinstance(counts[0], Poisson | Binomial) or rest != others:
            continue
        if any(mentions(parameter, counts) for parameter in (one, other)):
            continue
        whole = counts[0].once(size := sympy.expand_mul(one + other), *rest)
        part = Hypergeometric.once(size, one, whole) if rest else Binomial.once(whole, sympy.cancel(one / size))
        restated = substitute(formula, {counts[0]: part, counts[1]: whole - part})
        return Restated(restated, "Given the total of the two counts, the first is {}.", (part,))
    return None


def _divided(formula: Expr) -> Restated | None:
    for group in _kin(_uses(formula, _factors)):
        for top, order in group.items():
            for bottom, other in group.items():
                if (ratio := _ratio(top, bottom, other / order)) is not None and (order > 0 or top.func != bottom.func):
                    restated = substitute(formula, {top: ratio, bottom: S.One})
                    return Restated(
                        restated, "The ratio {} has the law of {}.", (top * bottom ** (other / order), ratio)
                    )
    return None


def _ratio(top: Draw, bottom: Draw, exponent: Expr) -> Expr | None:
    """top·bottomᵉ, in one draw."""
    if not isinstance(top, Gamma | Normal) or not isinstance(bottom, Gamma | Normal):
        return None
    (a, b), (c, d) = top.parameters, bottom.parameters
    if isinstance(top, Gamma):
        is_ratio = isinstance(bottom, Gamma) and exponent == -1
        return a * d / (b * c) * FisherF.once(2 * a, 2 * c) if is_ratio else None
    if a == 0 and isinstance(bottom, Gamma) and exponent == -S.Half:
        return b * sympy.sqrt(d / c) * StudentT.once(2 * c)
    is_cauchy = a == 0 == c and isinstance(bottom, Normal) and exponent == -1 and b.is_positive
    return Cauchy.once(0, b / d) if is_cauchy else None


def with_named_laws(formula: Expr) -> Restated | None:
    """The first rule that applies."""
    if not contains(formula, Draw):
        return None
    rules = (_tidied, _in_exponents, _thinned, _flipped, _summed, _dealt_out, _shared_out, _divided)
    return next(filter(None, (rule(formula) for rule in rules)), None)
