"""Questions about events in time: ruin by claims, renewals, and means as integrals of a tail."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.barriers import edges_of
from procs.exact.integrals import integral_of_pieces
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AtMost, Comparison, Equal, Less, Not, Unequal, Where
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, substitute
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, Source, Stepping, World
from procs.model.generator import between_jumps
from procs.model.lowering import lower_processes
from procs.model.monitors import At, First, Observation, RunningMax, at, is_random
from procs.model.normal_form import Before, normal_form
from procs.model.structure import change_of


def ruin_by_claims(solver: Solver, value: Expr, world: World) -> Expr:
    """Cramér and Lundberg's formula, for a steady income and exponential claims at a steady rate."""
    if (
        not isinstance(value, Before)
        or value.args[1] is not oo
        or not isinstance(value.args[0], First)
        or value.args[0].args[1] != 0
    ):
        raise NotMine
    process, edges = edges_of(value.args[0].args[0])
    if len(edges) != 1 or edges[0].side == 0:
        raise NotMine
    system = lower_processes([edges[0].side * (edges[0].level - process)], world).without_unused()
    (reserve,), flow = system.outputs, system.dynamics
    if not isinstance(flow, Flow) or flow.noise or len(flow.jumps) != 1:
        raise NotMine
    claim = -change_of(substitute(reserve, system.after_move(flow.jumps[0].to)), reserve)
    size, draw = claim.as_independent(Draw, as_Add=False)
    start, income, rate = (
        substitute(reserve, system.initial()),
        sympy.expand(between_jumps(system, reserve)),
        flow.jumps[0].rate,
    )
    if (
        not isinstance(draw, Gamma)
        or draw.parameters[0] != 1
        or any(map(is_random, (size, start, income, rate, draw.parameters[1])))
    ):
        raise NotMine
    mean, facts = size / draw.parameters[1], solver.facts
    if not (facts.presume(Less(0, mean)) and facts.presume((AtMost if edges[0].strict else Less)(0, start))):
        raise NotMine
    solver.nonzero(rate)
    if not facts.holds(Less(rate * mean, income)):
        solver.note(
            "The income does not exceed the mean claims, {} in a unit of time, so ruin is certain.", rate * mean
        )
        return S.One
    decay = 1 / mean - rate / income
    solver.note(
        "With R = {}, exp(−R·reserve) is a martingale that dies away if ruin never comes. The deficit at "
        "ruin is exponential "
        "with mean {}, whatever went before, so stopping there gives the probability.",
        decay,
        mean,
    )
    return rate * mean / income * sympy.exp(-decay * start)


def on_a_schedule(solver: Solver, value: Expr, world: World) -> Expr:
    """A renewal process and an interpolated walk are each a walk in discrete time, seen another way."""
    source = next((one for one in world.sources if isinstance(one.dynamics, Flow) and one.dynamics.scheduled), None)
    if source is None or source.start is None:
        raise NotMine
    flow = source.dynamics
    assert isinstance(flow, Flow)
    (event,), own, total = flow.scheduled, source.coordinates[0], State.new("x")
    gap = event.to[-1] - source.coordinates[-1]
    is_renewal = len(source.coordinates) == 2
    walk = Source(
        (total,),
        (S.Zero if is_renewal else source.start[0],),
        Stepping((total + (gap if is_renewal else event.to[1] * gap),)),
    )

    def arrival(count: Expr) -> Expr:
        return At(total, count) if count.is_positive else S.Zero

    def rule(node: Expr) -> Expr | None:
        if is_renewal and isinstance(node, Before):
            return Less(*(rewrite(time, rule) for time in node.args))
        if (
            is_renewal
            and isinstance(node, First)
            and node.args[1] == 0
            and node.args[0].args[-1:] == (own,)
            and isinstance(node.args[0], AtMost)
        ):
            return arrival(sympy.ceiling(node.args[0].args[0]))
        seen = find(Observation, node, skip=Observation)
        if (
            len(seen) != 1
            or not isinstance(seen[0], At)
            or seen[0].args[0] != own
            or is_random(time := seen[0].args[1])
        ):
            return node if isinstance(node, Observation) else None
        if not is_renewal and node == seen[0]:
            steps = sympy.floor(time / gap)
            return (steps + 1 - time / gap) * At(total, steps) + (time / gap - steps) * At(total, steps + 1)
        line = linear_parts(node.gap, seen) if is_renewal and isinstance(node, Comparison) else None
        if line is None or not (line[0][seen[0]].is_number and line[1].is_number):
            return None
        level, rises = -line[1] / line[0][seen[0]], line[0][seen[0]] > 0
        reaches, passes = (AtMost(arrival(count), time) for count in (sympy.ceiling(level), sympy.floor(level) + 1))
        if isinstance(node, Equal | Unequal):
            return reaches - passes if isinstance(node, Equal) else 1 - reaches + passes
        return (
            Not(reaches if isinstance(node, Less) else passes)
            if rises
            else passes
            if isinstance(node, Less)
            else reaches
        )

    value = rewrite(value, rule)
    if mentions(value, source.coordinates):
        raise Declined("only its arrival times and the chances of its counts have closed forms" if is_renewal else "")
    solver.note(
        "Event number k comes at the sum of k gaps." if is_renewal else "Between its knots the path is a straight line."
    )
    return solver.mean(value, World.join([World((walk,)), world]))


def by_its_tail(solver: Solver, value: Expr, world: World) -> Expr:
    """f(V) = f(least) + ∫ f'(s)·[V > s] ds, for a first time or a running maximum V in continuous time."""
    seen = find(Observation, value, skip=Observation)
    bare = [
        one for one in seen if isinstance(one, First) or (isinstance(one, At) and isinstance(one.args[0], RunningMax))
    ]
    if (
        not world.is_continuous
        or len(bare) != 1
        or any(mentions(test, bare) for test in find(Comparison, value, skip=Observation))
    ):
        raise NotMine
    (variable,) = bare
    least = S.Zero if isinstance(variable, First) else normal_form(at(variable.args[0], S.Zero), world)
    if is_random(least) or contains(least, Observation):
        raise NotMine
    rise = sympy.Dummy("s", positive=True)

    def when(level: Expr) -> Expr:
        return rewrite(
            value, lambda node: level if node == variable else node if isinstance(node, Observation) else None
        )

    solver.note("Write the mean as an integral over s of the part in which {} is above {}.", variable, least + rise)
    tail = solver.by_cases(
        [rise], lambda solver: solver.part(Where(Less(least + rise, variable), when(least + rise).diff(rise), 0), world)
    )
    solver.generic = {formula: None for formula in solver.generic if not formula.has(rise)}
    return solver.mean(when(least), world) + integral_of_pieces(solver, tail, rise, S.Zero, oo)
