"""The density of a proposal, read from its formula, and the Hastings ratio that follows from it.

Draws with few values are summed over. Each other draw is found again from the proposed point, one coordinate at a time,
by undoing the formula around it; the density is then that of the draws, times the slopes of those inverses.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, ModelError
from procs.formulas.groups import unlinked_groups
from procs.formulas.lists import Item, Listing, Speller, Total, length_of, like
from procs.formulas.logarithms import log_size
from procs.formulas.nodes import TRUE, AllOf, AtMost, Call, Equal, Less, Modulo, Where, is_whole
from procs.formulas.symbols import Internal, State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, split_product, split_sum, substitute
from procs.laws import continuous, heavy, lattice
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw, Fresh, redraw
from procs.laws.vectors import stick_pieces

_MOST_CASES = 256


class Way(NamedTuple):
    """One way in which a proposal can land on a point."""

    possible: Expr
    weight: Expr  # a probability, or a density
    spread: frozenset[State]  # the coordinates in which it is a density


class _Unreadable(Exception):
    """A formula that cannot be undone."""


def _is_fresh(draw: Draw) -> bool:
    return draw.is_fresh


def _fresh_draws(*formulas: Expr) -> list[Draw]:
    return list(filter(_is_fresh, find(Draw, *formulas)))


def _preimages(formula: Expr, draw: Draw, value: Expr) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Each value of the draw that makes the formula this value; when there is one; and the size of its slope."""
    if formula == draw:
        yield value, TRUE, S.One
        return
    for inner, solved, possible, slope in _undone(formula, draw, value):
        for found, further, steeper in _preimages(inner, draw, solved):
            yield found, AllOf(possible, further), slope * steeper


def _undone(formula: Expr, draw: Draw, value: Expr) -> list[tuple[Expr, Expr, Expr, Expr]]:
    if formula.is_Add or formula.is_Mul:
        if line := linear_parts(formula, [draw]):
            slope = line[0].get(draw, S.Zero)
            return [(draw, (value - line[1]) / slope, TRUE, 1 / abs(slope))]
        free, rest = (split_sum if formula.is_Add else split_product)(formula, [draw])
        if rest.func != formula.func:
            return [(rest, value - free, TRUE, S.One) if formula.is_Add else (rest, value / free, TRUE, 1 / abs(free))]
    inner = formula.args[0]
    if isinstance(formula, sympy.exp):
        return [(inner, sympy.log(value), Less(0, value), 1 / value)]
    if isinstance(formula, sympy.log):
        return [(inner, sympy.exp(value), TRUE, sympy.exp(value))]
    if isinstance(formula, sympy.Abs):
        return [(inner, value, AtMost(0, value), S.One), (inner, -value, Less(0, value), S.One)]
    if formula.is_Pow and not mentions(inner, [draw]):
        return [(formula.exp, sympy.log(value) / sympy.log(inner), Less(0, value), abs(1 / value / sympy.log(inner)))]
    if formula.is_Pow and formula.exp.is_number:
        root = abs(value) ** (1 / formula.exp)
        slope = root / abs(formula.exp * value)
        if formula.exp.is_odd:
            return [(inner, Where(Less(value, 0), -root, root), TRUE, slope)]
        return [(inner, sign * root, Less(0, value), slope) for sign in (1, -1)[: 1 + bool(formula.exp.is_even)]]
    raise _Unreadable


def _solved(left: Mapping[State, Expr], to: Mapping[State, Expr], way: Way) -> Iterator[Way]:
    """The ways in which the coordinates that are left can land, given the way that the others did."""
    if not left:
        yield way
        return
    state = min(left, key=lambda one: len(_fresh_draws(left[one])))
    formula, draws = left[state], _fresh_draws(left[state])
    rest = {other: value for other, value in left.items() if other != state}
    if not draws:
        gap = sympy.expand_mul(to[state] - formula)
        yield from _solved(rest, to, way._replace(possible=AllOf(way.possible, Equal(gap, 0))))
        return
    if len(draws) > 1:
        raise _Unreadable
    (draw,) = draws
    for value, possible, slope in _preimages(formula, draw, to[state]):
        low, high = draw.support()
        ends = [AtMost(low, value)] * (low is not -oo) + [AtMost(value, high)] * (high is not oo)
        inside = AllOf(way.possible, possible, *ends, is_whole(value) if draw.is_lattice else TRUE)
        weight = way.weight * draw.density(value) * (1 if draw.is_lattice else slope)
        known = {other: substitute(one, {draw: value}) for other, one in rest.items()}
        yield from _solved(known, to, Way(inside, weight, way.spread if draw.is_lattice else way.spread | {state}))


def _share_by_share(proposal: Mapping[State, Expr]) -> Mapping[State, Expr]:
    """Gammas over their total cannot be undone one at a time. The pieces of a stick have the same law, and can be."""
    gammas = [formula.as_numer_denom()[0] for formula in proposal.values()]
    if not all(isinstance(gamma, continuous.Gamma) and gamma.is_fresh and gamma.parameters[1] == 1 for gamma in gammas):
        return proposal
    if len(set(gammas)) < len(gammas) or list(proposal.values()) != [gamma / sympy.Add(*gammas) for gamma in gammas]:
        return proposal
    shapes = [gamma.parameters[0] for gamma in gammas]
    pieces = redraw(sympy.Tuple(*stick_pieces(shapes)), lambda draw: draw not in find(Draw, *shapes), Fresh)
    return dict(zip(proposal, pieces.args, strict=True))


def ways(proposal: Mapping[State, Expr], to: Mapping[State, Expr]) -> list[Way] | None:
    """None if the formulas cannot be undone."""
    proposal = _share_by_share(proposal)
    # A draw of many values is undone if it can be, which gives a shorter formula than a sum over them.
    for widest in (4, _MOST_CASES):

        def is_summed(draw: Draw, widest: int = widest) -> bool:
            few = _MOST_CASES if isinstance(draw, lattice.Choice) else widest
            return draw.is_fresh and draw.finite_values(few) is not None

        try:
            return [
                way
                for weight, formulas in outcomes(list(proposal.values()), _MOST_CASES, is_summed)
                for way in _solved(dict(zip(proposal, formulas, strict=True)), to, Way(TRUE, weight, frozenset()))
            ]
        except _Unreadable:
            continue
    return None


def independent_parts(proposal: Mapping[State, Expr]) -> list[dict[State, Expr]]:
    """The coordinates, in groups that share no draw."""
    return list(map(dict, unlinked_groups(proposal.items(), lambda item: _fresh_draws(item[1]))))


def _mirror(draw: Draw) -> Expr:
    """A formula in the draw that has the same law, and runs the other way; or the draw, if its law is not symmetric."""
    if isinstance(draw, continuous.Normal | heavy.Cauchy):
        return 2 * draw.parameters[0] - draw
    is_fair = isinstance(draw, lattice.Binomial) and draw.parameters[1] == S.Half
    if is_fair or isinstance(draw, continuous.Uniform | lattice.DiscreteUniform):
        return sympy.Add(*draw.support()) - draw
    return -draw if isinstance(draw, heavy.StudentT) else draw


def _shifted(node: Expr) -> Expr | None:
    """A draw as its location, plus a draw that has none."""
    if isinstance(node, continuous.Normal | heavy.Cauchy):
        return node.parameters[0] + node.func(node.identity, 0, node.parameters[1])
    if isinstance(node, continuous.Uniform | lattice.DiscreteUniform):
        return node.parameters[0] + node.func(node.identity, 0, node.parameters[1] - node.parameters[0])
    return None


def has_symmetric_steps(proposal: Mapping[State, Expr]) -> bool:
    """Whether it adds a step that does not depend on the state, and is as likely as its opposite."""
    points = rewrite(
        sympy.Tuple(*(one.args[0] if isinstance(one, Modulo) else one for one in proposal.values())), _shifted
    )
    steps = [point - state for state, point in zip(proposal, points, strict=True)]
    if contains(sympy.Tuple(*steps), State):
        return False
    draws = _fresh_draws(*steps)
    mirrored = {draw: _mirror(draw) for draw in draws}
    twins = [(a, b) for a, b in itertools.combinations(draws, 2) if (a.func, a.parameters) == (b.func, b.parameters)]
    changes = [mirrored, *({one: mirror} for one, mirror in mirrored.items()), *({a: b, b: a} for a, b in twins[:20])]
    return any(
        all(sympy.expand_mul(step + substitute(step, change)) == 0 for step in steps)
        for change in changes
        if not _fresh_draws(*(parameter for draw in change for parameter in draw.parameters if len(change) > 1))
    )


def _log_ratio(part: Mapping[State, Expr], to: Mapping[State, Expr]) -> Expr:
    if (found := ways(part, to)) is None:
        if has_symmetric_steps(part):
            return S.Zero
        raise ModelError(
            f"the density of the proposal for {', '.join(map(str, part))} cannot be derived from its formula, and the "
            "Hastings ratio needs it. Write a law, a function of one draw, a mixture of those, or a symmetric step."
        )
    ratio = -oo
    # A point that a way with fewer densities can reach was reached that way, with probability 1.
    for spread in sorted({way.spread for way in found}, key=lambda one: (-len(one), sorted(x.name for x in one))):
        alike = [way for way in found if way.spread == spread]
        forward = sympy.Add(*(Where(way.possible, way.weight, 0) for way in alike))
        if len(alike) == 1:
            size = log_size(alike[0].weight)
            difference = _swapped(size, to) - size
            difference = min(difference, sympy.expand(difference), key=sympy.count_ops)
            own = Where(_swapped(alike[0].possible, to), difference, -oo)
        else:
            own = log_size(_swapped(forward, to)) - log_size(forward)
        ratio = own if ratio is -oo else Where(Less(-oo, log_size(forward)), own, ratio)
    return ratio


def hastings_ratio(proposal: Mapping[State, Expr]) -> Expr:
    """log q(x | y) − log q(y | x), where y is the proposed point."""
    if any(call.draws_its_own for call in find(Call, *proposal.values())):
        raise ModelError("a proposal must draw with procs's own distributions, so that its density can be derived.")
    spelled, meanings = _item_by_item(proposal)
    to = stand_ins(list(spelled))
    values = {state: old for state, (old, _) in meanings.items()} | {to[x]: new for x, (_, new) in meanings.items()}
    total = S.Zero
    for part in independent_parts(spelled):
        if all(formula == state for state, formula in part.items()) or _is_plainly_symmetric(part):
            continue
        ratio = substitute(_log_ratio(part, to), values)
        total += Total(ratio) if length_of(ratio) else ratio
    return total


def _item_by_item(proposal: Mapping[State, Expr]) -> tuple[dict[Any, Expr], dict[Any, tuple[Expr, Expr]]]:
    """The proposal with a coordinate for each item of a list whose items have different draws, as a vector's do.

    With it come each coordinate's present and proposed value, in the proposal's own terms.
    """
    listed = [len(node.args) for node in find(Listing, *proposal.values()) if _fresh_draws(node)]
    spell = Speller(max(listed, default=0))
    spelled, meanings = {}, {}
    for state, formula in proposal.items():
        for k, own in enumerate(spell.items(state)):
            is_item = own != state
            spelled[own] = spell.item(formula, k) if is_item else spell(formula)
            meanings[own] = (Item(state, k), Item(like(state, formula), k)) if is_item else (state, formula)
    return spelled, meanings


def log_ratio_between(proposal: Mapping[State, Expr], to: Mapping[State, Expr]) -> Expr:
    """The same at any two points. It is finite only where each can be proposed from the other."""
    total = S.Zero
    for part in independent_parts(proposal):
        if (found := ways(part, to)) is None:
            raise Declined("the density of its proposal is not known")
        forward = log_size(sympy.Add(*(Where(way.possible, way.weight, 0) for way in found)))
        total += _swapped(forward, to) - forward
    return total


def _swapped(formula: Expr, to: Mapping[State, Expr]) -> Expr:
    return substitute(formula, {**to, **{new: old for old, new in to.items()}})


def _is_plainly_symmetric(part: Mapping[State, Expr]) -> bool:
    return not any(isinstance(formula, Modulo) for formula in part.values()) and has_symmetric_steps(part)


def stand_ins(states: Sequence[State]) -> dict[State, Expr]:
    return {state: Internal.new(f"{state}'", state.length) for state in states}
