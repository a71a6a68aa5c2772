"""Which draws a formula makes, in what order, and under what conditions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import attrs
import sympy
from sympy import Expr

from procs.formulas.nodes import FALSE, AllOf, AnyOf, Equal, Not, Select, Where
from procs.formulas.requirements import Requirement
from procs.formulas.trees import find, substitute
from procs.laws.draw import Draw

_MOST_ROUTES = 16  # a draw that is reached in more ways than this counts as always made
_MOST_TRIED, _FAR = 3, 1_000_003  # draws in one requirement; and a value far out in a tail


class Guarded(NamedTuple):
    draw: Draw
    needed: Expr  # over the state and the draws before this one


def guarded_draws(formulas: Iterable[Expr]) -> list[Guarded]:
    """Each draw after those that it depends on. One in a branch that is not taken is neither made nor validated."""
    routes: dict[Expr, list[tuple[Expr, ...]]] = {}
    order: dict[Draw, None] = {}
    has_draws: dict[Expr, bool] = {}

    def draws_in(node: Expr) -> bool:
        if node not in has_draws:
            has_draws[node] = isinstance(node, Draw) or any([draws_in(part) for part in node.args])  # noqa: C419
        return has_draws[node]

    def visit(node: Expr, route: tuple[Expr, ...]) -> None:
        if not draws_in(node):
            return
        known = routes.setdefault(node, [])
        if any(set(other) <= set(route) for other in known):
            return
        route = route if len(known) < _MOST_ROUTES else ()
        known.append(route)
        for position, part in enumerate(node.args):
            if position and isinstance(node, Where):
                visit(part, (*route, node.args[0] if position == 1 else Not(node.args[0])))
            elif position and isinstance(node, Select):
                visit(part, (*route, Equal(node.args[0], position - 1)) if draws_in(part) else route)
            else:
                visit(part, route)
        if isinstance(node, Draw):
            order.setdefault(node)

    for formula in formulas:
        visit(formula, ())
    plan: list[Guarded] = []
    earlier: set[Draw] = set()
    for draw in order:
        ways = (AllOf(*(test for test in route if earlier.issuperset(find(Draw, test)))) for route in routes[draw])
        plan.append(Guarded(draw, AnyOf(*ways)))
        earlier.add(draw)
    return plan


def draw_requirements(formulas: Iterable[Expr]) -> list[Requirement]:
    """What the parameters of the draws must satisfy, each where its draw is made."""
    return [
        attrs.evolve(requirement, holds=AnyOf(Not(needed), requirement.holds))
        for draw, needed in guarded_draws(formulas)
        for requirement in draw.requirements()
    ]


def require_for_every_draw(requirement: Requirement) -> None:
    """Try a requirement at or near both ends of the range of each draw in it."""
    draws = find(Draw, requirement.holds)
    if len(draws) <= _MOST_TRIED and all(part.is_number for draw in draws for part in draw.parameters):
        for values in itertools.product(*map(_telling_values, draws)):
            if substitute(requirement.holds, dict(zip(draws, values, strict=True))) is FALSE:
                raise requirement.error(requirement.value, ", which can break that")


def _telling_values(draw: Draw) -> list[Expr]:
    low, high = (end if end.is_finite else sympy.sign(end) * _FAR for end in draw.support())
    if not draw.is_lattice:
        return [low + (high - low) / _FAR**2, high - (high - low) / _FAR**2]
    return [k for k in (low, low + 1, min(high, low + 64)) if k <= high and draw.density(k) != 0]
