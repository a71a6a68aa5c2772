"""Totals that grow in step with the time, by the law of large numbers and the ergodic theorem."""

from __future__ import annotations

import contextlib

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, NoLimit
from procs.exact import birth_death, long_run, moments, scale
from procs.exact.solver import NotMine, Solver
from procs.exact.static import Integrator
from procs.formulas.nodes import Comparison
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, World
from procs.model.generator import generator
from procs.model.lowering import lower_processes
from procs.model.monitors import Accumulated, InTheLimit, Marked, Monitor, Observation, Summed, at
from procs.model.structure import is_fixed

_UNBOUNDED = (
    "what is asked about grows without bound, so it has no limit law. Divide it by the time, or ask at a fixed time."
)
_CLOCK = sympy.Dummy("t", positive=True)


def long_run_average(solver: Solver, value: Expr, world: World) -> Expr:
    """Each total is its rate times the time, and a remainder that is small beside that but may matter elsewhere."""
    limits = find(Observation, value, skip=Observation)
    if not limits or not all(isinstance(limit, InTheLimit) for limit in limits):
        raise NotMine
    if not all(is_fixed(formula) for source in world.sources for formula in source.dynamics.formulas):
        raise NotMine
    rates = {limit: _rate(solver, limit.args[0], world) for limit in limits}
    if any(rate.is_infinite for rate in rates.values()):
        raise Declined("a total in it grows faster than the time")
    solver.note("By the law of large numbers, each total grows in step with the time.")
    for limit in (limit for limit in limits if limit.args[0] != TIME):
        solver.equation(limit / InTheLimit(TIME), rates[limit])

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Comparison) and mentions(node, limits):
            if (gap := rewrite(node.gap, rule)).is_infinite and len(find(InTheLimit, node)) == 1:
                raise NoLimit(_UNBOUNDED)
            return node.func(gap, 0)
        return _limit(solver, node, rates) if mentions(node, limits) else node

    limit = rewrite(value, rule)
    if limit in (oo, -oo):
        raise NoLimit(_UNBOUNDED)
    if limit.has(oo, -oo, S.NaN, S.ComplexInfinity, sympy.AccumBounds):
        raise Declined("its limit depends on more than the rates at which its totals grow")
    return solver.mean(limit, world)


def _limit(solver: Solver, formula: Expr, rates: dict[Expr, Expr]) -> Expr | None:
    """Of a ratio of polynomials in the totals; None for any other formula."""
    unknowns = {limit: sympy.Dummy() for limit in rates}
    scaled = substitute(formula, {limit: _CLOCK * unknown for limit, unknown in unknowns.items()})
    if any(part.has(_CLOCK) for part in find(sympy.Function, scaled)) or not scaled.is_rational_function(_CLOCK):
        return None
    top, bottom = (sympy.Poly(part, _CLOCK) for part in sympy.fraction(sympy.cancel(scaled)))
    above, below = (part.LC().xreplace({unknowns[limit]: rates[limit] for limit in rates}) for part in (top, bottom))
    grows = top.degree() > bottom.degree()
    if solver.facts.sign(below) == 0 or (grows and solver.facts.sign(above) == 0):
        raise Declined("its limit depends on how a total swings about its trend")
    return solver.facts.sign(above / below) * oo if grows else above / below * int(top.degree() == bottom.degree())


def _rate(solver: Solver, total: Expr, world: World) -> Expr:
    world = world.behind(total)
    if total == TIME:
        return S.One
    if isinstance(total, Accumulated | Summed):
        return _time_average(solver, total.args[0], world)
    if isinstance(total, Marked) and is_fixed(total.args[1]):
        count, mark = total.args
        return _rate(solver, count, world) * _over_draws(solver, mark)
    if not isinstance(total, State):
        raise NotMine
    source = world.source_of(total)
    if isinstance(source.dynamics, Flow) and source.dynamics.scheduled:
        (event,), position = source.dynamics.scheduled, source.coordinates.index(total)
        if (step := event.to[position] - total) != 1 or source.dynamics.moves(position):
            raise NotMine
        return step / _over_draws(solver, event.to[source.coordinates.index(event.rate)] - event.rate)
    system = lower_processes([total], world).without_unused()
    flow, position = system.dynamics, system.coordinates.index(total)
    if isinstance(flow, Flow):
        shocks = [*(row[position] for row in flow.noise), *(jump.to[position] - total for jump in flow.jumps)]
    else:
        shocks = [flow.following[position] - total]
    if any(contains(shock, State) for shock in shocks):
        raise NotMine
    drift = sympy.expand(generator(system, total, lambda formula: _over_draws(solver, formula)))
    if mentions(drift, [total]):
        raise NotMine
    return _time_average(solver, drift, world)


def _over_draws(solver: Solver, formula: Expr) -> Expr:
    return Integrator(solver)(formula, lambda draw: True) if contains(formula, Draw) else formula


def _time_average(solver: Solver, gain: Expr, world: World) -> Expr:
    """The mean under the stationary law, where a test shows that every path has this same average."""
    world = world.behind(gain)
    if contains(gain, Monitor | Draw) or mentions(sympy.Tuple(gain, *world.formulas), [TIME]):
        raise NotMine
    if all(source.begins_late for source in world.sources):
        return solver.part(at(gain, S.One), world)
    limit = at(gain, oo)
    for stationary_variable in (_on_a_ladder, scale.stationary_variable):
        with contextlib.suppress(Declined, NoLimit):
            law = stationary_variable(solver, world)
            return solver.part(substitute(gain, {world.sources[0].coordinates[0]: law}), world)
    with contextlib.suppress(Declined):
        return moments.limit_of_moments(solver, limit, world)
    return long_run.limit_of_finite_chain(solver, limit, world, averaged=True)


def _on_a_ladder(solver: Solver, world: World) -> Expr:
    return birth_death.stationary_variable(solver, birth_death.ladder_of(solver, world), False)
