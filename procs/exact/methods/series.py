"""Means that are a series over a count: of the events of a Poisson process, of renewals, or of steps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import mpmath
import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.facts import DrawnValue
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import Comparison, Equal, Less, Node, Where
from procs.formulas.numbers import to_float, to_sympy
from procs.formulas.trees import contains, find, mentions, parameters, rewrite, substitute
from procs.laws.averaging import exponential_terms
from procs.laws.draw import Draw, Once
from procs.laws.lattice import Poisson
from procs.laws.sums import sum_of_copies
from procs.laws.weights import poisson_weights
from procs.model.combination import Measured
from procs.model.dynamics import Source, World
from procs.model.monitors import At, First, Marked, Observation, is_random
from procs.model.normal_form import can_fire_at_once

_NO_CLOSED_FORM = "it is a series with no closed form"
_TOO_SLOW = "a series in it has too many terms that matter"
_NEGLIGIBLE = 1e-12  # beside the sum of the sizes of the terms
_LEAST_WEIGHT, _EDGE = 1e-32, 1e-26  # of a count that is left out, and of those that must show that it can be
_MOST_TERMS, _MOST_TAILS, _MOST_COUNTS = 5000, 300, 3


def mean_of_draws(solver: Solver, value: Expr, world: World) -> Expr:
    """Where a formula bends in its continuous draws, they are integrated out with the Poisson counts held fixed."""
    draws = find(Draw, value)
    counts = [draw for draw in draws if isinstance(draw, Poisson) and not is_random(draw.parameters[0])]
    if any(len(find(Poisson, test)) > _MOST_COUNTS for test in find(Comparison, value)):
        raise Declined("a condition in it is about too many counts at once")
    if not counts or all(draw.is_lattice or exponential_terms(value, draw) is not None for draw in draws):
        return solver.mean(value, world)
    levels = {count: DrawnValue("k", integer=True, nonnegative=True) for count in counts}
    solver.note("Condition on the number of events, and then add up over its law.")
    term = _given_counts(solver, substitute(value, levels), list(levels.values()), world)
    solver.forget(*levels.values())
    tail = solver.facts.adding(*(Less(_MOST_TERMS, k) for k in levels.values())).simplify(term)
    if all(exponential_terms(tail, k) is not None for k in levels.values()):
        return solver.mean(substitute(term, {k: count for count, k in levels.items()}), world)
    if (
        not solver.may_approximate
        or sympy.Tuple(term, *(count.parameters[0] for count in counts)).free_symbols - {*levels.values()}
        or contains(term := to_sympy(term), Node)
    ):
        raise Declined(_NO_CLOSED_FORM)
    return _summed(term, {k: to_float(count.parameters[0]) for count, k in levels.items()})


def _given_counts(solver: Solver, value: Expr, levels: Sequence[Expr], world: World) -> Expr:
    """A count of 0 is a case of its own, since it can leave a draw with no spread."""
    if not levels:
        return solver.part(solver.facts.simplify(rewrite(value, _if_certain)), world)
    (level, *others), positive = levels, DrawnValue("k", integer=True, positive=True)

    def given(k: Expr) -> Expr:
        return solver.by_cases([k], lambda inner: _given_counts(inner, substitute(value, {level: k}), others, world))

    none, some = given(S.Zero), given(positive)
    solver.forget(positive)
    return Where(Equal(level, 0), none, substitute(some, {positive: level}))


def _if_certain(node: Expr) -> Expr | None:
    only = node.certain_value() if isinstance(node, Draw) else S.NaN
    return None if only.has(S.NaN) else only


def _summed(term: Expr, means: dict[Expr, float]) -> Expr:
    evaluate = sympy.lambdify(list(means), term, "mpmath")
    total = size = edge = mpmath.mpf(0)
    laws = [_likely_counts(mean) for mean in means.values()]
    if math.prod(map(len, laws)) > _MOST_TERMS:
        raise Declined(_TOO_SLOW)
    with mpmath.workdps(50):  # a small tail may be written as 1 less a large one
        for outcome in itertools.product(*laws):
            if (weight := math.prod(weight for _, weight in outcome)) > _LEAST_WEIGHT:
                part = weight * evaluate(*(mpmath.mpf(count) for count, _ in outcome))
                total, size, edge = total + part, size + abs(part), edge + abs(part) * (weight < _EDGE)
    if not isinstance(total, mpmath.mpf) or not edge < _NEGLIGIBLE * size:
        raise Declined(_TOO_SLOW)
    return Measured(float(total), float(_NEGLIGIBLE * size))


def _likely_counts(mean: float) -> list[tuple[int, float]]:
    if 13 * math.sqrt(mean) > _MOST_TERMS:
        raise Declined(_TOO_SLOW)
    return [(count, weight) for count, weight in enumerate(poisson_weights(mean).tolist()) if weight > _LEAST_WEIGHT]


def by_its_tails(solver: Solver, value: Expr, world: World) -> Expr:
    """f(V) = f(0) + Σ (f(k + 1) − f(k))·[V > k], for a count of events, or a first time under continuous draws.

    The count is a renewal count, or any other that has marks on its events.
    """
    seen = find(Observation, value, skip=Observation)
    if len(world.sources) != 1 or not seen or parameters(value, *world.formulas):
        raise NotMine
    (source,) = world.sources
    marks = [marked.args[1] for marked in find(Marked, value)]
    if any(sum_of_copies(mark, sympy.Integer(_MOST_TAILS), Once) is None for mark in marks):
        raise NotMine
    if (marks or source.dynamics.scheduled) and all(isinstance(one, At) for one in seen):
        variable = At(source.coordinates[0], seen[0].args[1])
    elif not source.is_continuous and isinstance(variable := seen[0], First):
        if all(draw.is_lattice for draw in find(Draw, *source.formulas)):
            raise NotMine
    else:
        raise NotMine
    shared = [draw for draw in find(Draw, *source.formulas) if not draw.is_fresh and mentions(value, [draw])]
    if shared or (isinstance(variable, At) and is_random(variable.args[1])):
        raise NotMine

    def at_count(count: int) -> Expr:
        known = rewrite(value, lambda node: _given_count(node, variable, sympy.Integer(count)))
        return solver.mean(known, world)

    solver.note("Add up, over k, the probability that {} is above k times what that adds to the value.", variable)
    with solver.quietly():
        terms = [latest := at_count(0)]
        for k in range(_MOST_TAILS):
            if (chance := solver.mean(Less(k, variable), world)) == 0:
                return sympy.Add(*terms)
            earlier, latest = latest, at_count(k + 1)
            terms.append((latest - earlier) * chance)
            if not solver.may_approximate and chance != 1 and not _must_end(source):
                raise Declined(_NO_CLOSED_FORM)
            sizes = [abs(to_float(term)) for term in terms]
            if solver.may_approximate and to_float(chance) < _NEGLIGIBLE and sum(sizes[-2:]) < _NEGLIGIBLE * sum(sizes):
                return Measured(math.fsum(map(to_float, terms)), 100 * _NEGLIGIBLE * sum(sizes))
    raise Declined(_TOO_SLOW)


def _given_count(node: Expr, variable: Expr, count: Expr) -> Expr | None:
    if not isinstance(node, Observation):
        return None
    if node == variable:
        return count
    marked = node.args[0]
    if isinstance(marked, Marked) and node.args[1:] == variable.args[1:] and marked.args[0] == variable.args[0]:
        total = sum_of_copies(marked.args[1], count, Once) if count else S.Zero
        if total is not None:
            return total
    raise NotMine


def _must_end(source: Source) -> bool:
    """Whether all is decided by draws with finitely many values, so that a tail may come to be exactly 0."""
    is_endless = bool(source.dynamics.jumps) or can_fire_at_once(World((source,)))
    return not is_endless and all(draw.finite_values(64) for draw in find(Draw, *source.formulas))
