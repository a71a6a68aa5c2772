"""A simple walk or a Brownian motion and one barrier: by reflection up to a fixed time, and its greatest value."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.exact.barriers import Interval, interval_of, lattice_of, with_process_at
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import FALSE, TRUE, AtMost, Comparison, Equal, Less, Minimum, Where, opposite
from procs.formulas.trees import contains, find, power, split_sum, substitute
from procs.laws.continuous import Gamma, Normal
from procs.laws.lattice import NegativeBinomial
from procs.laws.sums import finite_law
from procs.model.dynamics import World
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation, RunningMax, at, is_random
from procs.model.normal_form import Before, normal_form
from procs.model.query import Density
from procs.model.structure import Drifting, as_walk


def by_reflection(solver: Solver, value: Expr, world: World) -> Expr:
    passages = find(First, value, skip=First | Monitor)
    if len(passages) != 1 or passages[0].args[1] != 0:
        raise NotMine
    (passage,), value = passages, _up_to_the_deadline(solver, value, passages[0], world)
    seen = find(Observation, value, skip=Observation)
    horizons = {time for one in seen for time in _times_in(one) if time != passage}
    if len(horizons) != 1 or is_random(time := horizons.pop()) or time is oo:
        raise NotMine
    early, late = Before(passage, time), Before(time, passage)
    if any(one not in (early, late) and not (isinstance(one, At) and set(_times_in(one)) >= {time}) for one in seen):
        raise NotMine
    interval = interval_of(solver, passage.args[0], world)
    if interval.low.is_infinite == interval.high.is_infinite:
        raise NotMine
    if not solver.facts.decide(AtMost(0, time)) and not solver.facts.holds(Less(0, time)):
        return solver.mean(substitute(value, {early: FALSE, late: TRUE}), world)
    end, side = (interval.high, 1) if interval.low.is_infinite else (interval.low, -1)
    position = at(interval.process, time)
    beyond = (sympy.log(position) if interval.in_logs else position) - end
    _require_a_mirror(solver, interval)
    stopped = [one for one in seen if isinstance(one, At) and one.args[1] != time]

    def case(before: Expr, after: Expr) -> Expr:
        values = {
            one: At(one.args[0], time) if after is TRUE else with_process_at(At(one.args[0], time), interval, time, end)
            for one in stopped
        }
        if after is FALSE and any(contains(held, Observation) for held in values.values()):
            raise NotMine
        return substitute(value, {early: before, late: after} | values)

    hit, missed = case(TRUE, FALSE), case(FALSE, TRUE)
    if contains(with_process_at(hit - missed, interval, time, sympy.Dummy()), Observation) or contains(hit, First):
        raise NotMine
    level = interval.level(end)
    total = solver.part(missed, world)
    if hit != missed:
        weight = _mirror_weight(solver, interval, beyond)
        solver.note(
            "Reflect a path in the barrier {} from when it first gets there. One that ends on the near side then "
            f"matches one that ends as far beyond, with {'the same' if weight == 1 else '{} times its'} probability. "
            "So only the position at time {} is needed.",
            level,
            *[weight] * (weight != 1),
            time,
        )
        far, strictly = (
            relation(level, position) if side > 0 else relation(position, level) for relation in (AtMost, Less)
        )
        mirrored = with_process_at(hit - missed, interval, time, end - beyond)
        total += solver.part(Where(far, hit - missed, 0), world) + solver.part(
            Where(strictly, weight * mirrored, 0), world
        )
    if interval.spacing and (extra := with_process_at(case(FALSE, FALSE) - hit, interval, time, end)) != 0:
        steps = side * (end - interval.motion.start) / interval.spacing
        solver.note(
            "By the hitting time theorem, a share {} of the paths that are at the barrier at time {} are "
            "there for the first time.",
            steps / time,
            time,
        )
        if solver.facts.holds(Less(0, time)):
            total += solver.mean(extra, world) * steps / time * solver.part(Equal(position, level), world)
    return total


def _up_to_the_deadline(solver: Solver, value: Expr, passage: Expr, world: World) -> Expr:
    """A Brownian motion's value at one time after the deadline is that at the deadline, plus a normal draw."""
    deadlines = {time for race in find(Before, value) for time in race.args if time != passage}
    if len(deadlines) != 1 or is_random(deadline := deadlines.pop()) or deadline is oo:
        return value
    others = [one for one in find(At, value) if not is_random(one.args[1]) and one.args[1] != deadline]
    if len(others) != 1 or not solver.facts.no_later(deadline, others[0].args[1]):
        return value
    process, span = others[0].args[0], others[0].args[1] - deadline
    if not isinstance(motion := as_walk(process, world, lambda formula, _: formula), Drifting):
        return value
    change = Normal.once(motion.drift * span, sympy.sqrt(motion.variance * span))
    return substitute(value, {others[0]: At(process, deadline) + change})


def _times_in(observation: Expr) -> tuple[Expr, ...]:
    if not isinstance(observation, At):
        return observation.args if isinstance(observation, Before) else (oo,)
    time = observation.args[1]
    return time.args if isinstance(time, Minimum) else (time,)


def _require_a_mirror(solver: Solver, interval: Interval) -> None:
    motion = interval.motion
    if isinstance(motion, Drifting):
        if motion.variance == 0:
            raise NotMine
        solver.nonzero(motion.variance)
    elif set(finite_law(motion.step) or ()) != {interval.spacing, -interval.spacing} or motion.rate is not None:
        raise NotMine


def _mirror_weight(solver: Solver, interval: Interval, beyond: Expr) -> Expr:
    motion = interval.motion
    if isinstance(motion, Drifting):
        return sympy.exp(-2 * motion.drift * beyond / motion.variance)
    law = finite_law(motion.step) or {}
    solver.nonzero(*law.values())
    return power(law[-interval.spacing] / law[interval.spacing], beyond / interval.spacing)


def before_a_known_passage(solver: Solver, value: Expr, world: World) -> Expr:
    """E[f(X[u])·δ(T − s)] for u < s. A Brownian motion that has not met its barrier by time u starts afresh there."""
    spikes = [spike for spike in find(Density, value) if contains(spike, First)]
    if len(spikes) != 1:
        raise NotMine
    shift, passage = split_sum(spikes[0].args[0], find(First, spikes[0]))
    if not isinstance(passage, First) or passage.args[1] != 0 or is_random(shift):
        raise NotMine
    rest = substitute(value, {spikes[0]: S.One})
    seen = find(Observation, rest, skip=Observation)
    if len(seen) != 1 or not isinstance(seen[0], At) or is_random(time := seen[0].args[1]):
        raise NotMine
    interval = interval_of(solver, passage.args[0], world)
    motion, span = interval.motion, -shift - time
    if not isinstance(motion, Drifting) or interval.low.is_infinite == interval.high.is_infinite:
        raise NotMine
    if motion.variance == 0 or interval.in_logs or not solver.facts.holds(Less(0, span)):
        raise NotMine
    solver.nonzero(motion.variance)
    end, side = (interval.high, 1) if interval.low.is_infinite else (interval.low, -1)
    gap, spread = end - at(interval.process, time), motion.variance * span
    bell = sympy.exp(-((gap - motion.drift * span) ** 2) / (2 * spread)) / sympy.sqrt(2 * sympy.pi * spread)
    density = side * gap / span * bell
    solver.note(
        "From time {}, a path that has not met the barrier needs {} more, with density {}.", time, span, density
    )
    return solver.part(Where(Before(time, passage), rest * density, 0), world)


def by_reversing_time(solver: Solver, value: Expr, world: World) -> Expr:
    """The fall from the maximum at a fixed time has the law of the fall from the start to the minimum."""
    seen = find(Observation, value, skip=Observation)
    peaks = [one for one in seen if isinstance(one, At) and isinstance(one.args[0], RunningMax)]
    if len(seen) != 2 or len(peaks) != 1 or is_random(time := peaks[0].args[1]):
        raise NotMine
    process, fall = peaks[0].args[0].args[0], sympy.Dummy()
    motion = as_walk(process, world, lambda formula, _: formula)
    if motion is None or is_random(motion.start) or is_random(getattr(motion, "rate", None) or S.Zero):
        raise NotMine
    value = substitute(value, {peaks[0]: at(process, time) + fall})
    value = substitute(value, {test: test.func(sympy.expand_mul(test.gap), 0) for test in find(Comparison, value)})
    if contains(value, Observation):
        raise NotMine
    solver.note("Take the steps in reverse order, and the fall from the maximum is the fall to the minimum.")
    return solver.mean(substitute(value, {fall: motion.start + At(RunningMax(-process), time)}), world)


def maximum_of_a_fair_motion(solver: Solver, value: Expr, world: World) -> Expr:
    """At a fixed time, for a Brownian motion with no drift or a fair simple walk."""
    seen = find(Observation, value, skip=Observation)
    peaks = {one: _peak_in(one) for one in seen}
    if len(asked := set(peaks.values())) != 1 or (peak := asked.pop()) is None or is_random(time := peak.args[1]):
        raise NotMine
    process = peak.args[0].args[0]
    motion = as_walk(process, world, lambda formula, _: formula)
    if motion is None or is_random(motion.start):
        raise NotMine
    rise = at(process, time) - motion.start
    if isinstance(motion, Drifting):
        if motion.drift != 0 or seen != [peak]:
            raise NotMine
        solver.note("By reflection, the rise of the maximum has the law of the distance from the start.")
        return solver.mean(substitute(value, {peak: motion.start + abs(rise)}), world)
    law = finite_law(motion.step) or {}
    if motion.rate is not None or law != dict.fromkeys((spacing := abs(next(iter(law), S.One)), -spacing), S.Half):
        raise NotMine
    if not solver.facts.holds(AtMost(0, time)):
        raise NotMine
    solver.note("By reflection, the maximum rises by k steps as often as the walk ends k up, or k + 1 down.")

    def case(top: Expr) -> Expr:
        passed = {race: substitute(_test_of(race), {process: motion.start + top}) for race in seen if race != peak}
        return substitute(value, {peak: motion.start + top} | passed)

    return solver.mean(Where(AtMost(0, rise), case(rise), case(-rise - spacing)), world)


def _peak_in(seen: Expr) -> Expr | None:
    """The running maximum that settles an observation."""
    if isinstance(seen, At):
        return seen if isinstance(seen.args[0], RunningMax) else None
    if not isinstance(seen, Before) or not isinstance(passage := seen.args[1], First) or passage.args[1] != 0:
        return None
    test = passage.args[0]
    is_upward = isinstance(test, Less | AtMost) and not is_random(test.args[0])
    return At(RunningMax(test.args[1]), seen.args[0]) if is_upward else None


def _test_of(race: Expr) -> Expr:
    return opposite(race.args[1].args[0])


def law_of_the_maximum(solver: Solver, value: Expr, world: World) -> Expr:
    """Over all time."""
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or not isinstance(seen[0], InTheLimit) or not isinstance(seen[0].args[0], RunningMax):
        raise NotMine
    process = seen[0].args[0].args[0]
    motion = as_walk(process, world, lambda formula, _: formula)
    if motion is None or is_random(motion.start):
        raise NotMine
    spacing, (_, reach) = (S.One, (S.One, S.One)) if isinstance(motion, Drifting) else lattice_of(motion.step)
    if reach > 1 or (isinstance(motion, Drifting) and motion.variance == 0):
        raise NotMine
    solver.note("From each new maximum the process has the same chance of ever getting {} higher.", spacing)
    chance = solver.part(normal_form(Less(First(AtMost(motion.start + spacing, process), 0), oo), world), world)
    if chance == 1:
        rise = oo
    elif isinstance(motion, Drifting):
        rise = Gamma.once(1, -2 * motion.drift / motion.variance)
    else:
        rise = spacing * NegativeBinomial.once(1, 1 - chance)
    return solver.mean(substitute(value, {seen[0]: motion.start + rise}), world)
