"""The events of a count on either side of a time: the wait for the next, and the age of the last."""

from __future__ import annotations

from typing import NamedTuple

from sympy import Expr, S

from procs.exact.methods.splitting import ingredients
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AtMost, Equal, Less, Maximum, Where
from procs.formulas.trees import find, substitute
from procs.laws.averaging import over_fresh_draws
from procs.laws.continuous import Beta, Gamma
from procs.laws.sums import finite_law
from procs.model.dynamics import World
from procs.model.monitors import At, First, LastEvent, Stopped, at, is_random, no_later
from procs.model.structure import Walk, as_walk, is_fixed


class _Event(NamedTuple):
    count: Expr
    time: Expr
    number: Expr  # counted from that time: 1 for the next, and 0 for the last


def _event(seen: Expr) -> _Event | None:
    if isinstance(seen, At) and isinstance(seen.args[0], LastEvent):
        return _Event(seen.args[0].args[0], seen.args[1], S.Zero)
    if not isinstance(seen, First) or seen.args[1] != 0 or not isinstance(test := seen.args[0], AtMost):
        return None
    for held in find(Stopped, test):
        number = test.gap - held + held.args[0]
        if not is_random(number) and number.is_integer and number.is_positive:
            return _Event(held.args[0], held.args[1], number)
    return None


def around_a_time(solver: Solver, value: Expr, world: World) -> Expr:
    events = {seen: event for seen in find(First | At, value) if (event := _event(seen)) is not None}
    if len({event[:2] for event in events.values()}) != 1:
        raise NotMine
    count, time, number = next(iter(events.values()))
    source, *others = world.behind(count).sources
    if not all(is_fixed(formula) for one in (source, *others) for formula in one.dynamics.formulas):
        raise NotMine
    if source.dynamics.scheduled and not others and value in events and number != 0 and count == source.coordinates[0]:
        gap = over_fresh_draws(source.dynamics.scheduled[0].to[-1] - source.coordinates[-1])
        solver.note(
            "That number of gaps is known when they end, so Wald's identity applies, with the mean gap {}.", gap
        )
        return gap * (solver.part(at(count, time), world) + number)
    rate = _steady_rate(count, world)
    solver.nonzero(rate)
    solver.note(
        "Events come at the steady rate {}, so from the time {} the gaps are exponential, either way.", rate, time
    )
    times, latest, reached = {}, time, S.Zero
    for seen, event in sorted(events.items(), key=lambda item: solver.facts.order(item[1].number)):
        if solver.facts.holds(Less(reached, event.number)):
            latest, reached = latest + Gamma.once(event.number - reached, rate), event.number
        if event.number != 0:
            times[seen] = latest
    value, last, so_far = substitute(value, times), At(LastEvent(count), time), at(count, time)
    own = ingredients(count, world)
    past = [seen for seen in find(At | First, value) if own & ingredients(seen, world)]
    if not all(no_later(seen.args[1] if isinstance(seen, At) else seen, time) for seen in past):
        raise NotMine
    if last not in past:
        return solver.mean(value, world)
    if is_random(time) or not set(past) <= {last, so_far}:
        raise NotMine
    if past == [last]:
        return solver.mean(substitute(value, {last: Maximum(time - Gamma.once(1, rate), 0)}), world)
    solver.note("Given their number, the events up to that time are uniform, and the last is the greatest.")
    return solver.mean(
        substitute(value, {last: Where(Equal(so_far, 0), 0, time * Beta.once(Maximum(so_far, 1), 1))}), world
    )


def _steady_rate(count: Expr, world: World) -> Expr:
    walk = as_walk(count, world, lambda formula, _: formula)
    if not isinstance(walk, Walk) or not walk.rate or is_random(walk.rate):
        raise NotMine
    law = finite_law(walk.step) or {}
    if set(law) - {0} != {1}:
        raise NotMine
    return walk.rate * law[S.One]
