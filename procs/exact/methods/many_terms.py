"""Sums of many independent terms, which would take too long if their draws were averaged out one at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import flint
import sympy
from sympy import Expr, S

from procs.errors import Declined, NoLimit, Undefined
from procs.exact.methods.splitting import ingredients
from procs.exact.solver import NotMine, Solver
from procs.formulas.groups import unlinked_groups
from procs.formulas.nodes import Comparison, Select, is_condition
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, substitute
from procs.laws.averaging import MOST_VALUES, outcomes
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.laws.lattice import Choice
from procs.model.dynamics import World
from procs.model.monitors import Observation, is_random

_MANY, _MANY_WAITS = 8, 4
Chances = dict[Expr, Expr]  # of each value


def moments_of_a_sum(solver: Solver, value: Expr, world: World) -> Expr:
    """The mean of a sum, or of the product of two: E VW = E V·E W + Σ Cov(V's part, W's part)."""
    sums = [value.base] * 2 if value.is_Pow and value.exp == 2 else sympy.Mul.make_args(value)
    if len(sums) > 2 or max(len(sympy.Add.make_args(total)) for total in sums) < _MANY:
        raise NotMine
    terms = [(k, term) for k, total in enumerate(sums) for term in sympy.Add.make_args(total)]
    groups = unlinked_groups(terms, lambda term: ingredients(term[1], world))
    if len(groups) < _MANY:
        raise NotMine
    parts = [[sympy.Add(*(term for j, term in group if j == k)) for group in groups] for k in range(len(sums))]
    try:
        with solver.quietly():
            means = [[solver.mean(part, world) for part in row] for row in parts]
            joint = [solver.mean(v * w, world) for v, w in zip(*parts, strict=True)] if len(sums) == 2 else []
    except (NoLimit, Undefined):
        raise Declined("one of its terms has no mean") from None
    result = sympy.Mul(*(sympy.Add(*row) for row in means))
    if joint:
        result += sympy.Add(*(both - v * w for both, v, w in zip(joint, *means, strict=True)))
    if result.has(S.NaN) or (joint and result.has(S.Infinity, S.NegativeInfinity)):
        raise Declined("one of its terms has an infinite mean")
    solver.note(f"It has {len(groups)} independent parts, whose means{' and covariances' * bool(joint)} add up.")
    return result


def by_convolution(solver: Solver, value: Expr, world: World) -> Expr:
    """A sum of independent terms on a lattice is one draw, whose generating function is the product of theirs."""
    if len(_longest_sum(value).args) < _MANY or contains(value, Observation):
        raise NotMine
    value = rewrite(value, _on_one_side)
    name, terms = sympy.Dummy(), _apart(value, world)
    outline = _in_their_sum(value, terms, name)
    if len(terms) < _MANY or not mentions(outline, [name]) or mentions(outline, find(Draw, *terms)):
        raise NotMine
    floors = sympy.Add(*map(_floor, terms))
    room = _highest_level(outline, name) - floors
    laws = [_chances(solver, term, world, room) for term in terms]
    values, chances = zip(*_convolved(laws, room).items(), strict=True)
    solver.note(f"The law of a sum of {len(terms)} independent terms is the convolution of theirs.")
    with solver.quietly():
        if is_random(outline):
            return solver.mean(substitute(outline, {name: Select(Choice.once(*chances), *values)}), world)
        means = (solver.mean(substitute(outline, {name: level}), world) for level in values)
        return sympy.Add(*(chance * mean for chance, mean in zip(chances, means, strict=True)))


def by_partial_fractions(solver: Solver, value: Expr, world: World) -> Expr:
    """The density of a sum of exponential waits with distinct rates is a signed mixture of their own densities."""
    if len(_longest_sum(value).args) < _MANY_WAITS or contains(value, Observation):
        raise NotMine
    value = rewrite(value, _on_one_side)
    name, terms = sympy.Dummy(), [term for term in _longest_sum(value).args if is_random(term)]
    if all(term.could_extract_minus_sign() for term in terms):
        terms = [-term for term in terms]
    waits = [term.as_coeff_Mul() for term in terms]
    if not all(isinstance(draw, Gamma) and draw.parameters[0] == 1 and scale > 0 for scale, draw in waits):
        raise NotMine
    rates, outline = [draw.parameters[1] / scale for scale, draw in waits], _in_their_sum(value, terms, name)
    is_distinct = len(set(rates)) == len(rates) >= _MANY_WAITS and all(rate.is_Rational for rate in rates)
    if not is_distinct or mentions(outline, find(Draw, *terms)):
        raise NotMine
    solver.note(
        f"The density of the sum of {len(rates)} waits is Σ wᵢ·λᵢ·exp(−λᵢ·x), with wᵢ = Π λⱼ/(λⱼ − λᵢ) over j ≠ i."
    )
    try:
        with solver.quietly():
            means = {rate: solver.mean(substitute(outline, {name: Gamma.once(1, rate)}), world) for rate in rates}
    except Undefined:
        raise Declined("it has no mean over a single wait") from None
    if any(mean.has(S.NaN, S.Infinity, S.NegativeInfinity) for mean in means.values()):
        raise Declined("its mean over a single wait is not finite")
    return sympy.Add(*(mean * math.prod(r / (r - rate) for r in rates if r != rate) for rate, mean in means.items()))


def _on_one_side(node: Expr) -> Expr | None:
    return node.func(node.gap, 0) if isinstance(node, Comparison) and all(map(is_random, node.args)) else None


def _longest_sum(value: Expr) -> Expr:
    return max(find(sympy.Add, value), key=lambda total: len(total.args), default=S.Zero)


def _apart(value: Expr, world: World) -> list[Expr]:
    """The independent parts of the longest sum, other than those whose draws also stand outside long sums."""
    rest = rewrite(value, lambda node: sympy.Dummy() if node.is_Add and len(node.args) >= _MANY else None)
    groups = unlinked_groups(filter(is_random, _longest_sum(value).args), lambda term: ingredients(term, world))
    elsewhere = find(Draw, rest)
    return [part for part in (sympy.Add(*group) for group in groups) if not mentions(part, elsewhere)]


def _in_their_sum(value: Expr, parts: Sequence[Expr], name: Expr) -> Expr:
    """The value, with a name for the total of the parts wherever a multiple of that stands."""
    weights = sympy.Add(*parts).as_coefficients_dict()

    def rule(node: Expr) -> Expr | None:
        own = node.as_coefficients_dict() if node.is_Add else {}
        scales = {own.get(term, S.Zero) / weight for term, weight in weights.items()} if own else set()
        if len(scales) != 1 or 0 in scales:
            return None
        return scales.pop() * name + sympy.Add(*(weight * term for term, weight in own.items() if term not in weights))

    return rewrite(value, rule)


def _highest_level(outline: Expr, name: Expr) -> Expr:
    """The level above which the sum makes no difference, if it is only compared with numbers; else oo."""
    lines = {test: linear_parts(test.gap, [name]) for test in find(Comparison, outline) if mentions(test, [name])}
    levels = [-line[1] / line[0][name] if line else S.NaN for line in lines.values()]
    if mentions(substitute(outline, {test: sympy.Dummy() for test in lines}), [name]):
        return S.Infinity
    return max(levels) if all(level.is_Rational for level in levels) else S.Infinity


def _floor(term: Expr) -> Expr:
    if is_condition(term):
        return S.Zero
    weight, draw = term.as_coeff_Mul()
    if isinstance(draw, Draw) and weight > 0 and (low := draw.support()[0]).is_Rational:
        return weight * low
    values = [level for _, (level,) in outcomes([term], MOST_VALUES, lambda _: True)]
    if not all(level.is_Rational for level in values):
        raise NotMine
    return min(values)


def _chances(solver: Solver, term: Expr, world: World, room: Expr) -> Chances:
    """A count with no last value is cut at the first that lies more than `room` above its least."""
    weight, draw = term.as_coeff_Mul()
    if is_condition(term):
        with solver.quietly():
            chance = solver.mean(term, world)
        return {S.Zero: 1 - chance, S.One: chance}
    if isinstance(draw, Draw) and not draw.finite_values(MOST_VALUES):
        if not draw.is_lattice or room / weight >= MOST_VALUES or contains(sympy.Tuple(*draw.parameters), Draw):
            raise NotMine
        *values, cut = (draw.support()[0] + k for k in range(max(int(sympy.floor(room / weight)), 0) + 2))
        chances = {weight * level: draw.density_anywhere(level) for level in values}
        return chances | {weight * cut: 1 - sympy.Add(*chances.values())}
    chances = {}
    for chance, (level,) in outcomes([term], MOST_VALUES, lambda _: True):
        chances[level] = chances.get(level, S.Zero) + chance
    return chances


def _convolved(laws: Sequence[Chances], room: Expr) -> Chances:
    """All the values that lie more than `room` above the least are put together, at the first of them."""
    if not all(level.is_Rational and p.is_Rational and 0 <= p <= 1 for law in laws for level, p in law.items()):
        raise NotMine
    grain = math.lcm(*(level.q for law in laws for level in law))
    width = min(grain * sum(max(law) - min(law) for law in laws), sympy.floor(grain * max(room, S.Zero)))
    digits = sum(max(chance.q.bit_length() for chance in law.values()) for law in laws)
    if width >= MOST_VALUES or width * digits * len(laws) > 10**10:
        raise Declined("its sum has too many values to list")
    product, length = flint.fmpq_poly([1]), int(width) + 1
    for law in laws:
        factor, least = flint.fmpq_poly(), min(law)
        for level, chance in law.items():
            if (power := int(grain * (level - least))) < length:
                factor[power] = flint.fmpq(chance.p, chance.q)
        product = product * factor % flint.fmpq_poly([0, 1]) ** length
    least = sympy.Add(*map(min, laws))
    chances = [*(product[k] for k in range(length)), 1 - product(1)]
    return {
        least + sympy.Rational(k, grain): sympy.Rational(int(chance.p), int(chance.q))
        for k, chance in enumerate(chances)
        if chance != 0
    }
