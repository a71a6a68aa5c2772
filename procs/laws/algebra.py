"""Combinations of independent draws that have a named law. Each draw that is saved is an integral saved.

A rule gives a formula with the same mean and fewer or simpler draws, with a sentence that says why; or None.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Comparison
from procs.formulas.trees import contains, find, mentions, nodes, rewrite, split_product, substitute
from procs.laws.continuous import Gamma, Normal, Uniform, UniformSum
from procs.laws.draw import Draw
from procs.laws.heavy import Cauchy, FisherF, StudentT
from procs.laws.lattice import Binomial, NegativeBinomial, Poisson
from procs.laws.vectors import stick_pieces

_GAMMA_LIKE = Gamma | Normal


class Restated(NamedTuple):
    formula: Expr
    reason: str  # with a {} for each item
    items: tuple[Expr, ...] = ()


def with_plain_normals(formula: Expr) -> Expr:
    """Normal(m, s) as m + s·Normal(0, 1), where m or s is random. It keeps the draw's identity."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Normal) or not (find(Draw, *node.parameters) or node.parameters[1] == 0):
            return None
        mean, deviation = (rewrite(parameter, rule) for parameter in node.parameters)
        return mean + deviation * Normal(node.identity, 0, 1)

    return rewrite(formula, rule)


def _tidied(formula: Expr) -> Restated | None:
    """Forms that the other rules look for: powers of powers are joined, and a comparison loses a common divisor."""

    def rule(node: Expr) -> Expr | None:
        if node.is_Pow and node.base.is_Pow and isinstance(node.base.base, Gamma):
            return node.base.base ** (node.base.exp * node.exp)
        if isinstance(node, Comparison):
            sides = [sympy.Add.make_args(side) for side in node.args if side != 0]
            shared = set.intersection(*(set(sympy.Mul.make_args(term)) for side in sides for term in side))
            if divisors := [one for one in shared if one.is_Pow and one.exp == -1 and _gamma_terms(one.base)]:
                return node.func(*(sympy.Add(*(t / divisors[0] for t in sympy.Add.make_args(s))) for s in node.args))
        return None

    tidy = rewrite(with_plain_normals(formula), rule)
    return None if tidy == formula else Restated(tidy, "")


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
    for divisor in (power.base for power in find(sympy.Pow, formula) if power.exp.is_negative):
        terms = _gamma_terms(divisor)
        if terms is None or mentions(sympy.Tuple(*(part for draw in terms for part in draw.parameters)), terms):
            continue
        elsewhere = set(nodes(substitute(formula, {divisor: sympy.Dummy()})))
        draws = sorted(terms, key=lambda draw: draw not in elsewhere)
        shapes = [draw.parameters[0] for draw in draws]
        total = Gamma.once(sympy.Add(*shapes), draws[0].parameters[1] / terms[draws[0]])
        parts = {draw: total * piece / terms[draw] for draw, piece in zip(draws, stick_pieces(shapes), strict=True)}
        reason = (
            "Gammas of one scale are their total times shares that do not depend on it, and those are made of betas."
        )
        return Restated(substitute(formula, parts | {divisor: total}), reason)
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
    if not isinstance(top, _GAMMA_LIKE) or not isinstance(bottom, _GAMMA_LIKE):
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
    return next(filter(None, (rule(formula) for rule in (_tidied, _summed, _shared_out, _divided))), None)
