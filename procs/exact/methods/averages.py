"""Totals that grow in step with the time, by the law of large numbers and the ergodic theorem."""

from __future__ import annotations

import contextlib

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, NoLimit, Undefined
from procs.exact.integrator import Integrator
from procs.exact.methods import birth_death, limit_moments, long_run, scale
from procs.exact.sequences import limit_of
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import Comparison, Less, Modulo, Node, is_condition
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.continuous import Normal
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, World
from procs.model.generator import generator
from procs.model.lowering import lower_processes
from procs.model.monitors import Accumulated, InTheLimit, Marked, Monitor, Observation, Summed, at, is_random
from procs.model.structure import is_fixed

_UNBOUNDED = (
    "what is asked about grows without bound, so it has no limit law. Divide it by the time, or ask at a fixed time."
)
_ON_THE_TREND = "its limit depends on how a total swings about its trend"
_INFINITIES = (oo, -oo, S.ComplexInfinity)
_CLOCK = sympy.Dummy("root", positive=True)  # the square root of the time


class _OnTheTrend(Declined):
    """The trends of the totals cancel, and so leave the limit open."""


def long_run_average(solver: Solver, value: Expr, world: World) -> Expr:
    """Each total is its rate times the time, and a remainder that is small beside that but may matter elsewhere."""
    limits = find(Observation, value, skip=Observation)
    if not limits or not all(isinstance(limit, InTheLimit) for limit in limits):
        raise NotMine
    if not all(is_fixed(formula) for source in world.sources for formula in source.dynamics.formulas):
        raise NotMine
    try:
        rates = {limit: _rate(solver, limit.args[0], world) for limit in limits}
    except Undefined:
        if is_condition(value):
            raise Declined("its terms have no mean, so the law of large numbers does not apply") from None
        raise
    if any(rate.is_infinite for rate in rates.values()):
        raise Declined("a total in it grows faster than the time")
    solver.note("By the law of large numbers, each total grows in step with the time.")
    for limit in (limit for limit in limits if limit.args[0] != TIME):
        solver.equation(limit / InTheLimit(TIME), rates[limit])

    sizes = {limit: rate * _CLOCK**2 for limit, rate in rates.items()}
    try:
        return solver.mean(_limit_of(solver, value, sizes), world)
    except _OnTheTrend:
        totals = [limit for limit in limits if limit.args[0] != TIME]
        if len(totals) != 1:
            raise
    variance = _variance_rate(solver, totals[0].args[0], rates[totals[0]], world)
    solver.note(
        "By the central limit theorem, its swings about that are normal, with variance {} times the time.", variance
    )
    sizes[totals[0]] += _CLOCK * Normal.once(0, sympy.sqrt(variance))
    return solver.mean(_limit_of(solver, value, sizes), world)


def _limit_of(solver: Solver, value: Expr, sizes: dict[Expr, Expr]) -> Expr:
    """`sizes` are the leading terms of the totals, in the root of the time."""
    limits = list(sizes)

    def rule(node: Expr) -> Expr | None:
        if not mentions(node, limits):
            return node
        if isinstance(node, Modulo):
            raise NotMine
        if not isinstance(node, Comparison):
            return _limit_of_ratio(solver, node, sizes)
        gap = of(node.gap)
        if gap is S.ComplexInfinity and len(find(InTheLimit, node)) > 1:
            raise Declined(_ON_THE_TREND)
        if gap.is_infinite and len(find(InTheLimit, node)) == 1:
            raise NoLimit(_UNBOUNDED)
        return node.func(gap, 0)

    def of(formula: Expr) -> Expr:
        limit = rewrite(formula, rule)
        if limit not in _INFINITIES and limit.has(*_INFINITIES, S.NaN, sympy.AccumBounds):
            raise Declined("its limit depends on more than the rates at which its totals grow")
        return limit

    if (limit := of(value)) in _INFINITIES:
        raise NoLimit(_UNBOUNDED)
    return limit


def _limit_of_ratio(solver: Solver, formula: Expr, sizes: dict[Expr, Expr]) -> Expr | None:
    """Of a ratio of polynomials in the totals; None for any other formula.

    Each total gets an unknown remainder of the next order, and the limit must not depend on that.
    """
    remainders = {limit: sympy.Dummy() for limit in sizes if limit.args[0] != TIME}
    orders = {limit: S.One if is_random(sizes[limit]) else _CLOCK for limit in remainders}
    scaled = substitute(
        formula, {limit: size + remainders.get(limit, 0) * orders.get(limit, 0) for limit, size in sizes.items()}
    )
    if any(part.has(_CLOCK) for part in find(sympy.Function, scaled)) or not scaled.is_rational_function(_CLOCK):
        return None
    top, bottom = (sympy.Poly(part, _CLOCK) for part in sympy.fraction(sympy.together(scaled)))
    lead, excess = top.LC() / bottom.LC(), top.degree() - bottom.degree()
    if bottom.LC().has(*remainders.values()) or (excess >= 0 and lead.has(*remainders.values())):
        raise _OnTheTrend(_ON_THE_TREND)
    solver.nonzero(*[bottom.LC()] * (not is_random(bottom.LC())))
    if excess <= 0:
        return lead if excess == 0 else S.Zero
    if is_random(lead):
        return S.ComplexInfinity  # large, and of either sign
    if (sign := solver.facts.sign(lead)) == 0:
        raise Declined(_ON_THE_TREND)
    return sign * oo


def _variance_rate(solver: Solver, total: Expr, rate: Expr, world: World) -> Expr:
    time = sympy.Dummy("t", positive=True, integer=not world.is_continuous or None)
    with solver.quietly():
        spread = solver.mean((at(total, time) - rate * time) ** 2, world)
    solver.forget(time)
    variance = limit_of(solver, spread.diff(time), time) if not contains(spread, Node) else None
    if variance is None or not solver.facts.holds(Less(0, variance)):
        raise Declined("its swings about its trend have no steady variance")
    return variance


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
    flow, position, activity = system.dynamics, system.coordinates.index(total), S.Zero
    if isinstance(flow, Flow):
        shocks = [*(row[position] for row in flow.noise), *(jump.to[position] - total for jump in flow.jumps)]
        activity = sympy.Add(*(jump.rate for jump in flow.jumps))
    else:
        shocks = [flow.following[position] - total]
    if any(contains(shock, State) for shock in shocks) or mentions(activity, [total]):
        raise NotMine
    drift = sympy.expand(generator(system, total, lambda formula: _over_draws(solver, formula)))
    with solver.quietly():  # the noise averages out only if the jumps come at a finite rate
        if mentions(drift, [total]) or _time_average(solver, activity, world).is_infinite:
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
        return limit_moments.limit_of_moments(solver, limit, world)
    return long_run.limit_of_finite_chain(solver, limit, world, averaged=True)


def _on_a_ladder(solver: Solver, world: World) -> Expr:
    return birth_death.stationary_variable(solver, birth_death.ladder_of(solver, world), presuming=True)
