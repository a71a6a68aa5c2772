"""Questions about events in time: ruin by claims, renewals, and the times of arrivals."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.barriers import edges_of
from procs.exact.methods.splitting import ingredients
from procs.exact.solver import NotMine, Solver
from procs.formulas.groups import unlinked_groups
from procs.formulas.nodes import AnyOf, AtMost, Comparison, Condition, Equal, Less, Minimum, Modulo, Not, Unequal
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, substitute
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, Jump, Source, Stepping, World
from procs.model.generator import between_jumps
from procs.model.lowering import lower_processes
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation, is_random
from procs.model.normal_form import Before
from procs.model.structure import change_of

_MOST_CLAIMS = 200


def ruin_by_claims(solver: Solver, value: Expr, world: World) -> Expr:
    """Cramér and Lundberg's formula, for a steady income, and exponential or equal claims at a steady rate."""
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
    if draw != 1 and (not isinstance(draw, Gamma) or draw.parameters[0] != 1):
        raise NotMine
    mean, facts = size if draw == 1 else size / draw.parameters[1], solver.facts
    if rate == 0 or any(map(is_random, (mean, start, income, rate))):
        raise NotMine
    if not (facts.presume(Less(0, mean)) and facts.presume((AtMost if edges[0].strict else Less)(0, start))):
        raise NotMine
    solver.nonzero(rate)
    if not facts.holds(Less(rate * mean, income)):
        solver.note(
            "The income does not exceed the mean claims, {} in a unit of time, so ruin is certain.", rate * mean
        )
        return S.One
    if draw == 1:
        return _ruin_by_equal_claims(solver, start / size, rate * size / income)
    decay = 1 / mean - rate / income
    solver.note(
        "With R = {}, exp(−R·reserve) is a martingale that dies away if ruin never comes. The deficit at "
        "ruin is exponential with mean {}, whatever went before, so stopping there gives the probability.",
        decay,
        mean,
    )
    return rate * mean / income * sympy.exp(-decay * start)


def _ruin_by_equal_claims(solver: Solver, reserve: Expr, load: Expr) -> Expr:
    """Erlang's formula. The reserve is counted in claims, and the load is the share of the income that they take."""
    if not reserve.is_number or reserve > _MOST_CLAIMS:
        raise Declined("its formula has a term for each claim that the reserve can pay")
    solver.note(
        "The chance f(u) of no ruin solves f'(u) = {}·(f(u) − f(u − 1)), one claim at a time, from f(0) = {}.",
        load,
        1 - load,
    )
    lags = (load * (reserve - k) for k in range(int(reserve) + 1))
    return 1 - (1 - load) * sympy.Add(
        *((-lag) ** k / sympy.factorial(k) * sympy.exp(lag) for k, lag in enumerate(lags))
    )


def on_a_schedule(solver: Solver, value: Expr, world: World) -> Expr:
    """A renewal process and an interpolated walk are each a walk in discrete time, seen another way."""
    source = next((one for one in world.sources if isinstance(one.dynamics, Flow) and one.dynamics.scheduled), None)
    if source is None or source.start is None:
        raise NotMine
    flow = source.dynamics
    assert isinstance(flow, Flow)
    (event,), own, total = flow.scheduled, source.coordinates[0], State.new("S")
    gap = event.to[-1] - source.coordinates[-1]
    is_renewal = len(source.coordinates) == 2
    if is_renewal and (restated := _as_poisson(value, source, gap)) is not None:
        solver.note("Each gap is {} exponential stages, which end at the events of a Poisson process.", gap.args[1])
        return solver.mean(restated[0], World.join([World((restated[1],)), world]))
    walk = Source(
        (total,),
        (S.Zero if is_renewal else source.start[0],),
        Stepping((total + (gap if is_renewal else event.to[1] * gap),)),
    )

    def arrival(count: Expr) -> Expr:
        return At(total, count) if solver.facts.holds(Less(0, count)) else S.Zero

    def rule(node: Expr) -> Expr | None:
        if is_renewal and isinstance(node, Before):
            return Less(*(rewrite(time, rule) for time in node.args))
        if is_renewal and (number := arrival_number(node, own)) is not None:
            return arrival(number)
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
        if rises:
            return Not(reaches if isinstance(node, Less) else passes)
        return passes if isinstance(node, Less) else reaches

    value = rewrite(value, rule)
    if mentions(value, source.coordinates):
        raise Declined("only its arrival times and the chances of its counts have closed forms" if is_renewal else "")
    solver.note(
        "Event number k comes at S[k], the sum of k gaps."
        if is_renewal
        else "Between its knots the path is a straight line."
    )
    return solver.mean(value, World.join([World((walk,)), world]))


def _as_poisson(value: Expr, source: Source, gap: Expr) -> tuple[Expr, Source] | None:
    """For gaps of one exponential stage, or of two where the count is only read at fixed times and not compared."""
    if not isinstance(gap, Gamma) or gap.parameters[0] not in (1, 2) or contains(gap.parameters[1], Draw):
        return None
    (stages, rate), events = gap.parameters, State.new("stages")
    if stages != 1 and contains(value, Condition | First | Monitor | InTheLimit):
        return None
    poisson = Source((events,), (S.Zero,), Flow((S.Zero,), (), (Jump(rate, (events + 1,)),)))
    count = events if stages == 1 else (events - Modulo(events, stages)) / stages
    return substitute(value, {source.coordinates[0]: count}), poisson


def by_arrival_times(solver: Solver, value: Expr, world: World) -> Expr:
    """At a steady rate, the times of the events are sums of exponential gaps."""
    value = rewrite(value, lambda node: _earliest_of_several(node, world))
    for source in world.sources:
        flow, (count, *others) = source.dynamics, source.coordinates
        if others or not isinstance(flow, Flow) or flow.moves(0) or source.start != (0,) or len(flow.jumps) != 1:
            continue
        (jump,) = flow.jumps
        numbers = {time: k for time in find(First, value) if (k := arrival_number(time, count)) is not None}
        if not numbers or jump.to != (count + 1,) or contains(jump.rate, State):
            continue
        times, latest, reached = {}, S.Zero, S.Zero
        for time, number in sorted(numbers.items(), key=lambda item: solver.facts.order(item[1])):
            if solver.facts.holds(Less(reached, number)):
                latest, reached = latest + Gamma.once(number - reached, jump.rate), number
            times[time] = latest
        if not mentions(restated := substitute(value, times), [count]):
            solver.nonzero(*[jump.rate] * (not is_random(jump.rate)))
            solver.note("The gaps between events are independent and exponential, with rate {}.", jump.rate)
            return solver.mean(restated, world)
    raise NotMine


def _earliest_of_several(node: Expr, world: World) -> Expr | None:
    """The first time of either of two conditions on different sources, as the earlier of two times."""
    if not isinstance(node, First):
        return None
    groups = unlinked_groups(AnyOf.parts(node.args[0]), lambda test: ingredients(test, world))
    return Minimum(*(First(AnyOf(*tests), node.args[1]) for tests in groups))


def arrival_number(time: Expr, count: State) -> Expr | None:
    """The k for which this is the time of event number k."""
    if not isinstance(time, First) or time.args[1] != 0 or not isinstance(test := time.args[0], AtMost):
        return None
    return sympy.ceiling(test.args[0]) if test.args[1] == count and not is_random(test.args[0]) else None
