"""Rules in discrete time whose draws are continuous, so that their states cannot be listed."""

from __future__ import annotations

import itertools
from functools import partial

from sympy import Dummy, Expr, S, Tuple

from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import TRUE, AtMost, Condition, Equal, Less, Select
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, substitute
from procs.laws.continuous import Beta
from procs.laws.draw import Draw, Once, redraw
from procs.laws.lattice import Binomial, Choice
from procs.laws.ranks import direction_of
from procs.laws.sums import finite_law
from procs.model.dynamics import Source, World
from procs.model.lowering import lower_processes
from procs.model.monitors import At, Observation, RunningMax, is_random

_MOST_STEPS = (100, 1000)  # of a sequence of independent draws: with a monitor along it, and with none
_MOST_VALUES = 200
_MOST_LINKED_DRAWS = 4  # where each step builds on the last, every draw is one more nested integral


def with_coins_for_events(solver: Solver, value: Expr, world: World) -> Expr:
    """Continuous draws that only decide one event in each step are a coin with that event's probability."""
    rules = Tuple(*(formula for source in world.sources for formula in source.dynamics.formulas))
    for event in () if world.is_continuous else find(Condition, rules):
        draws = find(Draw, event)
        if contains(event, State) or not all(draw.is_fresh for draw in draws) or all(draw.is_lattice for draw in draws):
            continue
        if not mentions(substitute(rules, {event: Dummy()}), draws):
            chance = solver.part(redraw(event, lambda draw: True, Once), World())
            solver.note("Each step depends on its draws only through an event of probability {}.", chance)
            return solver.mean(value, world.rewritten(partial(substitute, values={event: Binomial.fresh(1, chance)})))
    raise NotMine


def in_the_draws_of_each_step(solver: Solver, value: Expr, world: World) -> Expr:
    """Values at fixed steps, written out as formulas in the draws that are made on the way."""
    seen = find(Observation, value, skip=Observation)
    if not seen or world.is_continuous or not all(isinstance(one, At) and one.args[1].is_Integer for one in seen):
        raise NotMine
    leaves, times = list(dict.fromkeys(one.args[0] for one in seen)), {int(one.args[1]) for one in seen}
    system = lower_processes(leaves, world).without_unused()
    new = system.after_move(system.dynamics.formulas)
    fixed = {state for state, meaning in system.meanings.items() if isinstance(meaning, Draw)}
    is_memoryless = set(find(State, *(new[state] for state in system.coordinates))) <= {TIME, *fixed}
    draws = [draw for draw in find(Draw, *new.values()) if draw.is_fresh]
    is_bare = is_memoryless and not system.slots  # then only the steps that are read need be taken
    steps = sorted(times - {0}) if is_bare else range(1, max(times) + 1)
    if all(draw.is_lattice for draw in draws) and not (is_bare and len(steps) > 2):
        raise NotMine
    if len(steps) > _MOST_STEPS[is_bare] or (not is_memoryless and len(steps) * len(draws) > _MOST_LINKED_DRAWS):
        raise NotMine
    state = system.initial()
    values: dict[Expr, Expr] = {}
    for time in (0, *steps):
        if time:
            fresh = redraw(Tuple(*new.values()), lambda draw: draw.is_fresh, Once)
            state = dict(zip(new, substitute(fresh, state | {TIME: S(time - 1)}).args, strict=True))
        if time in times:
            values |= {At(leaf, time): substitute(out, state) for leaf, out in zip(leaves, system.outputs, strict=True)}
    written = substitute(value, values)
    if contains(written, State | Observation):
        raise NotMine
    solver.note("Write each value as a formula in the draws that are made up to its step.")
    return solver.mean(written, world)


def at_any_step(solver: Solver, value: Expr, world: World) -> Expr:
    """Independent draws that are read at steps which are symbols: the draws themselves, or the greatest so far."""
    for source in (one for one in world.sources if one.begins_late):
        seen = [one for one in find(Observation, value, skip=Observation) if mentions(one, source.coordinates)]
        step = Tuple(*source.dynamics.formulas)
        if contains(step, State) or not all(isinstance(one, At) and not is_random(one.args[1]) for one in seen):
            continue
        if all(one.args[1].is_Integer for one in seen):
            continue
        if all(one.args[0] in source.coordinates for one in seen):
            return solver.mean(substitute(value, _own_draws(solver, seen, source)), world)
        if len(seen) == 1 and isinstance(seen[0].args[0], RunningMax):
            return solver.mean(substitute(value, {seen[0]: _greatest(solver, seen[0], source)}), world)
    raise NotMine


def _own_draws(solver: Solver, seen: list[At], source: Source) -> dict[Expr, Expr]:
    drawn: dict[Expr, Tuple] = {}
    values = {}
    for one in seen:
        coordinate, time = one.args
        time = next((other for other in drawn if solver.facts.holds(Equal(other, time))), time)
        step = drawn.setdefault(time, redraw(Tuple(*source.dynamics.formulas), lambda draw: draw.is_fresh, Once))
        values[one] = step[source.coordinates.index(coordinate)]
    solver.note("Each step has its own draw, with the same law.")
    return values


def _greatest(solver: Solver, seen: At, source: Source) -> Expr:
    """A continuous draw is its quantile at a uniform, and the greatest of n uniforms is Beta(n, 1)."""
    peak, count = seen.args
    item = substitute(
        peak.args[0], {AtMost(1, TIME): TRUE} | dict(zip(source.coordinates, source.dynamics.formulas, strict=True))
    )
    draws = find(Draw, item)
    if len(draws) != 1 or contains(item, State) or not solver.facts.presume(Less(0, count)):
        raise NotMine
    if draws[0].is_lattice:
        if (law := finite_law(item, _MOST_VALUES)) is None or not all(value.is_number for value in law):
            raise NotMine
        cdf = [below**count for below in itertools.accumulate(law[value] for value in sorted(law))]
        solver.note("The greatest of {} draws is at most a value when all of them are.", count)
        return Select(Choice.once(*(b - a for a, b in itertools.pairwise([0, *cdf]))), *sorted(law))
    share, direction = Beta.once(count, 1), direction_of(item, draws[0])
    if not direction or (place := draws[0].quantile(*(share, 1 - share)[::direction])) is None:
        raise NotMine
    solver.note("The greatest of {} independent uniforms is {}.", count, share)
    return substitute(item, {draws[0]: place})
