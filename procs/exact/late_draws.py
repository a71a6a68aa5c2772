"""Laws whose parameters are read from a path, such as `Binomial(N[t], p)`. Given the path, they are plain laws."""

from __future__ import annotations

import contextlib

from sympy import Expr, S

from procs.errors import Declined
from procs.exact.facts import DrawnValue
from procs.exact.integrator import Integrator
from procs.exact.invariants import reachable
from procs.exact.solver import NoOtherWay, NotMine, Solver
from procs.formulas.nodes import AtMost, Equal, Less, is_condition
from procs.formulas.trees import find, mentions, substitute
from procs.laws.algebra import with_plain_normals
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.model.dynamics import World
from procs.model.lowering import lower_processes
from procs.model.monitors import Accumulated, At, First, Observation, is_late_draw, is_random


def over_late_draws(solver: Solver, value: Expr, world: World) -> Expr:
    if not any(map(is_late_draw, find(Draw, value))):
        raise NotMine
    try:
        return solver.part(_given_the_path(solver, value, world), world)
    except Declined as reason:
        raise NoOtherWay(str(reason)) from None  # the other methods take every draw to be independent of the path


def _given_the_path(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if any(map(is_late_draw, find(Draw, *seen))):
        raise Declined("a time in it is drawn from a law that depends on a path")
    with solver.quietly():
        stand_ins = {one: _stand_in(solver, one, world) for one in seen if not is_condition(one)}
        back = {stand_in: one for one, stand_in in stand_ins.items()}
        needs = [substitute(requirement.holds, stand_ins) for requirement in draw_requirements([value])]
        needs = [solver.facts.simplify(need) for need in needs if mentions(need, back)]
        if any(solver.mean(_averaged(solver, need, back), world) != 1 for need in needs):
            raise Declined("a parameter that is read from a path could not be shown to suit its law")
        known = solver.given(*(need for need in needs if not is_random(need)))
        mean = _averaged(known, substitute(value, stand_ins), back)
        for edge in [substitute(formula, back) for formula in solver.generic if formula.has(*back)]:
            if solver.mean(Equal(edge, 0), world) != 0:
                raise Declined("its formula needs special cases for some values of a random parameter")
    solver.forget(*back)
    solver.note("Given the path, its mean is {}.", mean)
    return mean


def _averaged(solver: Solver, value: Expr, back: dict[Expr, Expr]) -> Expr:
    late = {draw.identity for draw in find(Draw, value) if mentions(draw, back)}
    value = with_plain_normals(value, DrawnValue)  # so that a deviation of 0 comes up as a case

    def integrated(inner: Solver) -> Expr:
        return inner.facts.simplify(Integrator(inner)(value, lambda draw: draw.identity in late))

    mean = solver.by_cases(list(back), integrated)
    if mean.has(S.NaN):
        raise Declined("given the path, it may have no mean")
    return substitute(mean, back)


def _stand_in(solver: Solver, seen: Expr, world: World) -> Expr:
    """A symbol that knows whether the value is whole, and whether it can be negative."""
    time = seen.args[1] if isinstance(seen, At) else seen if isinstance(seen, First) else S.Zero
    if is_random(time) and solver.mean(Less(time, S.Infinity), world) != 1:
        raise Declined("it reads a path at a time that may never come")
    if isinstance(seen, First):
        is_whole, is_not_negative = not world.behind(seen).is_continuous, True
    else:
        is_whole, is_not_negative = _range_of(solver, seen.args[0], world)
    return DrawnValue("x", real=True, integer=is_whole or None, nonnegative=is_not_negative or None)


def _range_of(solver: Solver, process: Expr, world: World) -> tuple[bool, bool]:
    if isinstance(process, Accumulated):
        is_whole, is_not_negative = _range_of(solver, process.args[0], world)
        return is_whole and not world.behind(process).is_continuous, is_not_negative
    with contextlib.suppress(Declined):
        system = lower_processes([process], world).without_unused()
        known, (formula,) = reachable(solver.facts, system), system.outputs
        return bool(substitute(formula, known.stand_ins).is_integer), known.proves(AtMost(0, formula))
    return False, False
