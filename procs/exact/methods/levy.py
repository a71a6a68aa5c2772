"""Identities in law for a Brownian motion, most of them Lévy's. Each trades a part of a path for something simpler."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.exact.barriers import Interval, edges_of, interval_of, with_process_at
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AllOf, AtMost, Comparison, Equal, Less
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, mentions, substitute
from procs.laws.continuous import Beta, Gamma
from procs.model.dynamics import World
from procs.model.monitors import Accumulated, At, First, Monitor, Observation, RunningMax, at, is_random
from procs.model.normal_form import Before
from procs.model.structure import Drifting, as_walk


def _fair_motion(solver: Solver, process: Expr, world: World) -> Drifting:
    if contains(process, Monitor) or not any(source.dynamics.noise for source in world.behind(process).sources):
        raise NotMine
    motion = as_walk(process, world, lambda formula, _: formula)
    if not isinstance(motion, Drifting) or motion.drift != 0 or motion.variance == 0 or any(map(is_random, motion)):
        raise NotMine
    solver.nonzero(motion.variance)
    return motion


def _stands_alone(value: Expr, part: Expr, world: World) -> bool:
    """Whether all else in the value is independent of the path that this part reads."""
    states = [state for source in world.behind(part).sources for state in source.coordinates]
    return not mentions(substitute(value, {part: sympy.Dummy()}), states)


def by_passage_laws(solver: Solver, value: Expr, world: World) -> Expr:
    """The time to reach a level a distance a away has the law of a²/(σ²Z²), for a standard normal Z."""
    times = find(First, value)
    if not times or contains(value, At | Monitor):
        raise NotMine
    laws = {}
    for time in times:
        if time.args[1] != 0 or not _stands_alone(value, time, world):
            raise NotMine
        motion = _fair_motion(solver, edges_of(time.args[0])[0], world)
        interval = interval_of(solver, time.args[0], world)
        if len(ends := [end for end in (interval.low, interval.high) if not end.is_infinite]) != 1:
            raise NotMine
        solver.nonzero(distance := ends[0] - motion.start)
        laws[time] = distance**2 / motion.variance / Gamma.once(S.Half, S.Half)
        solver.note("By reflection, {} has the law of {}.", time, laws[time])
    return solver.mean(substitute(value, laws), world)


def by_the_arcsine_laws(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1:
        raise NotMine
    if isinstance(seen[0], At) and isinstance(seen[0].args[0], Accumulated):
        return _time_on_one_side(solver, value, seen[0], world)
    if isinstance(seen[0], Before):
        return _visit_between_two_times(solver, value, seen[0], world)
    raise NotMine


def _time_on_one_side(solver: Solver, value: Expr, total: Expr, world: World) -> Expr:
    (side,), time = total.args[0].args, total.args[1]
    if not isinstance(side, Less | AtMost) or is_random(time) or _fair_motion(solver, side.gap, world).start != 0:
        raise NotMine
    share = Beta.once(S.Half, S.Half)
    solver.note("By the arcsine law, the share of the time that it spends on one side of its start is {}.", share)
    return solver.mean(substitute(value, {total: time * share}), world)


def _visit_between_two_times(solver: Solver, value: Expr, race: Expr, world: World) -> Expr:
    """Of the paths that meet a level between two times, half end on the other side of it, by reflection."""
    passage, end = race.args if (is_early := isinstance(race.args[0], First)) else race.args[::-1]
    if not isinstance(passage, First) or is_random(end) or end is oo or is_random(start := passage.args[1]):
        raise NotMine
    process, (edge, *others) = edges_of(passage.args[0])
    if others or edge.side != 0 or start == 0:
        raise NotMine
    _fair_motion(solver, process, world)
    if not (solver.facts.presume(Less(0, start)) and solver.facts.presume(Less(start, end))):
        raise NotMine
    solver.note("By reflection, a visit to {} is twice as likely as a change of side.", edge.level)
    before, after = (at(process, time) - edge.level for time in (start, end))
    crossings = (AllOf(Less(sign * before, 0), Less(0, sign * after)) for sign in (1, -1))
    chance = 2 * sympy.Add(*(solver.part(crossing, world) for crossing in crossings))
    met, missed = (solver.mean(substitute(value, {race: S(int(one))}), world) for one in (is_early, not is_early))
    return chance * met + (1 - chance) * missed


def by_the_drawdown(solver: Solver, value: Expr, world: World) -> Expr:
    """The fall from the running maximum is, as a whole process, like the distance from the start."""
    peaks = find(RunningMax, value)
    if len(peaks) != 1 or not contains(value, First):
        raise NotMine
    (process,), fall = peaks[0].args, State.new()
    motion = _fair_motion(solver, process, world)
    tests = [test for test in find(Comparison, value) if mentions(test, peaks) and not contains(test, Observation)]
    gaps = (sympy.expand_mul(substitute(test.gap, {peaks[0]: process + fall})) for test in tests)
    restated = substitute(value, {test: test.func(gap, 0) for test, gap in zip(tests, gaps, strict=True)})
    if mentions(restated, [state for source in world.behind(process).sources for state in source.coordinates]):
        raise NotMine
    solver.note("By Lévy's theorem, the fall from the maximum moves as the distance from the start does.")
    return solver.mean(substitute(restated, {fall: abs(process - motion.start)}), world)


def at_a_drawdown(solver: Solver, value: Expr, world: World) -> Expr:
    """Each new maximum is as likely to be the last before a fall of a given size, so their rise has no memory."""
    times = find(First, value)
    if len(times) != 1 or times[0].args[1] != 0 or len(peaks := find(RunningMax, times[0])) != 1:
        raise NotMine
    (time,), (peak,), (process,), fall = times, peaks, peaks[0].args, State.new()
    test = substitute(time.args[0], {peak: process + fall})
    if not isinstance(test, Less | AtMost) or contains(process, Monitor):
        raise NotMine
    watched, (edge, *others) = edges_of(test.func(sympy.expand_mul(test.gap), 0))
    motion = as_walk(process, world, lambda formula, _: formula)
    if watched != fall or others or edge.side != 1 or motion is None or not solver.facts.presume(Less(0, edge.level)):
        raise NotMine
    if not isinstance(motion, Drifting) or motion.variance == 0 or any(map(is_random, motion)):
        raise NotMine
    solver.nonzero(motion.variance)
    tilt = 2 * motion.drift / motion.variance
    is_fair = solver.facts.holds(Equal(motion.drift, 0))
    rise = edge.level if is_fair else (sympy.exp(tilt * edge.level) - 1) / tilt
    solver.note(
        "The maximum rises by an exponential amount, with mean {}, before the fall of {} comes.", rise, edge.level
    )
    if value == time and not is_fair:
        solver.note("By Wald's identity, the mean time is the mean change over the drift.")
        return (rise - edge.level) / motion.drift
    top = motion.start + Gamma.once(1, 1 / rise)
    value = substitute(value, {Before(time, oo): S.One})
    value = with_process_at(
        substitute(value, {At(peak, time): top}),
        Interval(process, motion, False, -oo, oo, S.Zero),
        time,
        top - edge.level,
    )
    if contains(value, Observation):
        raise NotMine
    return solver.given(Less(0, rise)).mean(value, world)
