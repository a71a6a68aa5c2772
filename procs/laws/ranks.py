"""The least, the greatest and the middle of several independent variables."""

from __future__ import annotations

import itertools
import math

import sympy
from sympy import Expr, S

from procs.formulas.lists import Listing, Ranked
from procs.formulas.nodes import AllOf, AnyOf, AtMost, Extreme, Less, Minimum, Select, Where
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.algebra import Restated
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.laws.lattice import Choice
from procs.laws.special import BetaBelow
from procs.laws.sums import finite_law

_MOST_RANKS, _MOST_RIVALS = 4, 20
_X = sympy.Dummy("x", real=True)


def direction_of(function: Expr, draw: Draw) -> int:
    """1 or −1 if a formula is seen to rise or to fall, with no break, all along the range of one draw; otherwise 0."""
    x = sympy.Dummy(real=True, positive=draw.is_extended_nonnegative or None)
    plain = substitute(function, {draw: x})
    if any(
        one.has(x) and not isinstance(one, sympy.exp | sympy.log | sympy.atan) for one in plain.atoms(sympy.Function)
    ):
        return 0
    slope = plain.diff(x)
    return 1 if slope.is_positive else -1 if slope.is_negative else 0


def items_of(node: Expr) -> tuple[Expr, ...]:
    """What an extreme or a ranked item is chosen from; nothing for another node, or a list that is not written out."""
    if isinstance(node, Ranked) and isinstance(node.args[0], Listing) and node.args[1].is_Integer:
        return node.args[0].args
    return node.args if isinstance(node, Extreme) else ()


def _rank(node: Expr) -> int:
    """Counted from 1."""
    if isinstance(node, Ranked):
        return int(node.args[1]) + 1
    return 1 if node.direction < 0 else len(node.args)


def by_ranks(formula: Expr) -> Restated | None:
    return _of_like_variables(formula) or _of_unlike_variables(formula)


def _of_like_variables(formula: Expr) -> Restated | None:
    groups: dict[frozenset[Expr], list[Expr]] = {}
    for node in find(Extreme | Ranked, formula):
        groups.setdefault(frozenset(items_of(node)), []).append(node)
    for ranked in groups.values():
        items, ranks = items_of(ranked[0]), sorted(set(map(_rank, ranked))) if items_of(ranked[0]) else []
        draws = [draw for item in items for draw in find(Draw, item, skip=Draw)]
        if len(items) < 3 or len(ranks) > _MOST_RANKS or not len(draws) == len(set(draws)) == len(items):
            continue
        shapes = {(d.func, d.parameters, substitute(item, {d: _X})) for d, item in zip(draws, items, strict=True)}
        if len(shapes) > 1 or mentions(substitute(formula, {node: sympy.Dummy() for node in ranked}), draws):
            continue
        if (found := _listed(items[0], draws, ranks) or _weighed(items[0], draws, ranks)) is not None:
            values, weight = found
            restated = substitute(formula, {node: values[_rank(node)] for node in ranked}) * weight
            reason = "Of {} independent copies, the law of those in given places follows from the cdf of one."
            return Restated(restated, reason, (S(len(items)),))
    return None


def _weighed(item: Expr, draws: list[Draw], ranks: list[int]) -> tuple[dict[int, Expr], Expr] | None:
    """One draw stands for each rank. The weight counts the ways for the others to fall in the gaps between them."""
    count, direction = len(draws), direction_of(item, draws[0])
    if not direction or draws[0].tails(_X) is None:
        return None
    places = sorted(rank if direction > 0 else count + 1 - rank for rank in ranks)
    kept = draws[: len(places)]
    if draws[0].is_lattice:
        return ({ranks[0]: item}, _with_ties(draws[0], places[0], count)) if len(places) == 1 else None
    below, above = zip(*(draw.tails(draw) for draw in kept), strict=True)
    gaps = [below[0], *(later - earlier for earlier, later in itertools.pairwise(below)), above[-1]]
    sizes = [later - earlier - 1 for earlier, later in itertools.pairwise([0, *places, count + 1])]
    ways = math.factorial(count) // math.prod(map(math.factorial, sizes))
    in_order = AllOf(*(Less(*pair) for pair in itertools.pairwise(kept)))
    values = [substitute(item, {draws[0]: draw}) for draw in kept[::direction]]
    return dict(zip(ranks, values, strict=True)), Where(in_order, ways * sympy.Mul(*map(sympy.Pow, gaps, sizes)), 0)


def _with_ties(draw: Draw, place: int, count: int) -> Expr:
    """The value in that place is the draw's quantile at a beta. This is its pmf over the draw's own."""
    shapes, (low, high) = (place, count + 1 - place), draw.support()
    earlier = [Where(Less(low, draw), *pair) for pair in zip(draw.tails(draw - 1) or (), (0, 1), strict=True)]
    own = [Where(Less(draw, high), *pair) for pair in zip(draw.tails(draw) or (), (1, 0), strict=True)]
    from_below = BetaBelow(*shapes, *own) - BetaBelow(*shapes, *earlier)
    from_above = BetaBelow(*shapes[::-1], *earlier[::-1]) - BetaBelow(*shapes[::-1], *own[::-1])
    return Where(Less(own[0], S(place) / (count + 1)), from_below, from_above) / draw.float_density(draw)


def _listed(item: Expr, draws: list[Draw], ranks: list[int]) -> tuple[dict[int, Expr], Expr] | None:
    """The value of rank k is at most x when k or more of the values are."""
    if not draws[0].is_lattice:
        return None
    law = finite_law(substitute(item, {draws[0]: draws[0].fresh(*draws[0].parameters)}), 200)
    if len(ranks) > 1 or law is None or not all(part.is_Rational for pair in law.items() for part in pair):
        return None
    (rank,), count, values = ranks, len(draws), sorted(law)
    cdf = [
        sum(math.comb(count, k) * below**k * (1 - below) ** (count - k) for k in range(rank, count + 1))
        for below in itertools.accumulate((law[value] for value in values), initial=S.Zero)
    ]
    return {rank: Select(Choice.once(*(b - a for a, b in itertools.pairwise(cdf))), *values)}, S.One


def _of_unlike_variables(formula: Expr) -> Restated | None:
    for node in find(Minimum, formula):
        is_race = all(isinstance(item, Gamma) and item.parameters[0] == 1 for item in node.args)
        if is_race and not mentions(substitute(formula, {node: _X}), node.args):
            first = Gamma.once(1, sympy.Add(*(item.parameters[1] for item in node.args)))
            if not mentions(first, node.args):
                return Restated(
                    substitute(formula, {node: first}), "The first of several exponentials is {}.", (first,)
                )

    def rule(node: Expr) -> Expr | None:
        for side in (0, 1) if isinstance(node, Less | AtMost) else ():
            extreme = node.args[side]
            if isinstance(extreme, Extreme) and sum(contains(item, Draw) for item in extreme.args) > 2:
                tests = (node.func(*(item, node.args[1 - side])[:: -1 if side else 1]) for item in extreme.args)
                return (AllOf if (extreme.direction > 0) != side else AnyOf)(*tests)
        return None

    spelled = rewrite(formula, rule)
    return None if spelled == formula else Restated(spelled, "Compare each of the values with the level.")


def by_the_winner(formula: Expr) -> Expr:
    """A term for each value that may be the extreme one. In each, the others have only to fall short of it."""
    for node in find(Extreme, formula):
        draws = [draw for draw in find(Draw, node) if not draw.is_lattice]
        if 3 < len(node.args) <= min(len(draws), _MOST_RIVALS) and not mentions(substitute(formula, {node: _X}), draws):
            terms = []
            for k, item in enumerate(node.args):
                pairs = [(other, item)[:: node.direction] for other in node.args]
                wins = AllOf(*(Less(*pair) for pair in pairs[:k]), *(AtMost(*pair) for pair in pairs[k + 1 :]))
                terms.append(Where(wins, substitute(formula, {node: item}), 0))
            return sympy.Add(*terms)
    return formula
