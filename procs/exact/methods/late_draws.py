"""Laws whose parameters are read from a path, such as `Binomial(N[t], p)`. Given the path, they are plain laws."""

from __future__ import annotations

from sympy import Expr, S

from procs.errors import Declined
from procs.exact.facts import DrawnValue
from procs.exact.given_the_past import in_terms_of, stand_in
from procs.exact.integrator import Integrator
from procs.exact.methods.conditioning import is_never_negative, require_a_mean
from procs.exact.methods.splitting import ingredients
from procs.exact.solver import NoOtherWay, NotMine, Solver
from procs.formulas.nodes import Less, Where, is_condition
from procs.formulas.trees import contains, find, mentions, substitute
from procs.laws.algebra import with_plain_normals
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.model.dynamics import World
from procs.model.monitors import At, First, Monitor, Observation, is_late_draw, is_random


def over_late_draws(solver: Solver, value: Expr, world: World) -> Expr:
    if not any(map(is_late_draw, find(Draw, value))):
        raise NotMine
    try:
        return solver.part(_given_the_path(solver, value, world), world)
    except Declined as reason:
        raise NoOtherWay(str(reason)) from None  # the other methods take every draw to be independent of the path


def over_a_deadline(solver: Solver, value: Expr, world: World) -> Expr:
    """An independent draw that is only held against a first time is averaged out first, given that time."""
    times, draws = find(First, value), find(Draw, value)
    if len(times) != 1 or len(draws) != 1 or contains(value, At | Monitor) or draws[0] in ingredients(times[0], world):
        raise NotMine
    (time,), wait = times, DrawnValue("u", nonnegative=True, integer=not world.is_continuous or None)

    def given(moment: Expr) -> Expr:
        return substitute(value, {time: moment})

    def integrated(inner: Solver) -> Expr:
        return inner.facts.simplify(Integrator(inner)(given(wait), lambda draw: draw in draws))

    with solver.quietly():
        mean = in_terms_of(solver, {time: wait}, integrated, world)
        never = solver.mean(given(S.Infinity), world) if solver.mean(Less(time, S.Infinity), world) != 1 else None
    if mean.has(S.NaN, S.Infinity, S.NegativeInfinity):
        raise Declined("given the path, it may have no mean")
    if not is_never_negative(value):
        require_a_mean(solver, lambda bound: bound(solver.mean(value**2, world)))
    solver.note("Given the time {}, its mean is {}.", time, mean)
    return solver.part(mean if never is None else Where(Less(time, S.Infinity), mean, never), world)


def _given_the_path(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if any(map(is_late_draw, find(Draw, *seen))):
        raise Declined("a time in it is drawn from a law that depends on a path")
    times = (one.args[1] if isinstance(one, At) else one for one in seen if isinstance(one, At | First))
    with solver.quietly():
        if any(solver.mean(Less(time, S.Infinity), world) != 1 for time in filter(is_random, times)):
            raise Declined("it reads a path at a time that may never come")
        stand_ins = {one: stand_in(solver, one, world) for one in seen if not is_condition(one)}
        needs = [substitute(requirement.holds, stand_ins) for requirement in draw_requirements([value])]
        needs = [solver.facts.simplify(need) for need in needs if mentions(need, stand_ins.values())]
        if any(solver.mean(_averaged(solver, need, stand_ins, world), world) != 1 for need in needs):
            raise Declined("a parameter that is read from a path could not be shown to suit its law")
        known = solver.given(*(need for need in needs if not is_random(need)))
        mean = _averaged(known, substitute(value, stand_ins), stand_ins, world)
    solver.note("Given the path, its mean is {}.", mean)
    return mean


def _averaged(solver: Solver, value: Expr, stand_ins: dict[Expr, Expr], world: World) -> Expr:
    late = {draw.identity for draw in find(Draw, value) if mentions(draw, stand_ins.values())}
    value = with_plain_normals(value, DrawnValue)  # so that a deviation of 0 comes up as a case

    def integrated(inner: Solver) -> Expr:
        return inner.facts.simplify(Integrator(inner)(value, lambda draw: draw.identity in late))

    mean = in_terms_of(solver, stand_ins, integrated, world)
    if mean.has(S.NaN):
        raise Declined("given the path, it may have no mean")
    return mean
