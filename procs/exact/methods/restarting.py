"""The strong Markov property: after a stopping time, a process starts afresh from where it then is."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator

import attrs
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.given_the_past import in_terms_of, stand_in
from procs.exact.methods.conditioning import is_never_negative, require_a_mean
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import TRUE, AllOf, AnyOf, AtMost, Comparison, Equal, Extreme, Less, Not, Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, split_sum, substitute
from procs.laws.draw import Draw
from procs.laws.lattice import Row
from procs.model.dynamics import Source, World
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation, is_random, is_stopping, no_later
from procs.model.normal_form import Before


def after_a_stopping_time(solver: Solver, value: Expr, world: World) -> Expr:
    if contains(value, InTheLimit) or world.is_mixed:
        raise NotMine
    for time, later in dict(_cuts(value)).items():
        sources = world.behind(later).sources
        if len(sources) == 1 and _can_restart(sources[0], value, time):
            with contextlib.suppress(NotMine):
                return _Cut(solver, world, sources[0], time).mean(value)
    raise NotMine


def _cuts(value: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The times from which something in the question is counted, each with the process that is then watched."""
    for seen in find(First | At, value):
        delay, time = split_sum(seen.args[1], find(Observation, seen.args[1]))
        if time != 0 and (isinstance(seen, First) or delay != 0):
            yield time, seen.args[0]
        elif isinstance(seen, First) and delay != 0:
            yield delay, seen.args[0]


def _can_restart(source: Source, value: Expr, time: Expr) -> bool:
    is_a_step = source.is_continuous or isinstance(time, First) or time.is_integer
    has_memory = source.dynamics.scheduled or source.begins_late
    is_fixed = all(draw.is_fresh for draw in find(Draw, value, *source.dynamics.formulas))
    return bool(is_stopping(time) and is_a_step and is_fixed and not has_memory)


class _Cut:
    """A question, split at one time into what is known by then and what comes after."""

    def __init__(self, solver: Solver, world: World, source: Source, time: Expr) -> None:
        self.solver, self.world, self.source, self.time = solver, world, source, time
        self.stand_ins: dict[Expr, Expr] = {}
        self.now = self.symbol_for(time) if is_random(time) else time

    def symbol_for(self, seen: Expr) -> Expr:
        if seen not in self.stand_ins:
            self.stand_ins[seen] = stand_in(self.solver, seen, self.world)
        return self.stand_ins[seen]

    def is_impossible(self, event: Expr) -> bool:
        with contextlib.suppress(Declined), self.solver.quietly():
            return bool(self.solver.mean(event, self.world) == 0)
        return False

    def own(self, process: Expr) -> Expr:
        """A process formula on the clock that starts at the cut."""
        if contains(process, Monitor | Observation) or not {*self.source.coordinates, TIME} >= set(
            find(State, process)
        ):
            raise NotMine
        return substitute(process, {TIME: TIME + self.now})

    def since(self, time: Expr) -> Expr | None:
        """How long after the cut a time comes, if it cannot come before it."""
        if time in (self.time, oo):
            return oo if time is oo else S.Zero
        if not is_random(time):
            is_later = not is_random(self.time) and self.solver.facts.holds(AtMost(self.time, time))
            return time - self.time if is_later else None
        if no_later(time, self.time):
            return None
        if isinstance(time, First):
            after = self.since(time.args[1])
            if after is None and time.args[1] == 0 and self.is_impossible(Less(time, self.time)):
                after = S.Zero
            return None if after is None else First(self.own(time.args[0]), after)
        if isinstance(time, Extreme):
            parts = list(map(self.since, time.args))
            return None if None in parts else time.func(*parts)
        delay, rest = split_sum(time, find(Observation, time))
        wait = self.since(rest) if delay != 0 and self.solver.facts.holds(AtMost(0, delay)) else None
        return None if wait is None else wait + delay

    def afterwards(self, node: Expr) -> Expr | None:
        """A rule that writes the past as symbols, and the rest as readings of the restarted process."""
        if isinstance(node, First | Extreme) and is_random(node) and no_later(node, self.time):
            return self.symbol_for(node)
        if isinstance(node, Before):
            one, other = map(self.since, node.args)
            if one is not None and other is not None:
                return Before(one, other)
            return Less(*(rewrite(time, self.afterwards) for time in node.args))
        if not isinstance(node, Observation):
            return None
        time = node.args[1] if isinstance(node, At) else node
        wait = self.since(time)
        if isinstance(node, At) and (wait == 0 or (wait is None and self.is_past(time))):
            return self.symbol_for(node)
        if wait is None:
            raise NotMine
        return At(self.own(node.args[0]), wait) if isinstance(node, At) else self.now + wait

    def is_past(self, time: Expr) -> bool:
        """For a time that is not after the cut."""
        return no_later(time, self.time) or not (is_random(time) or is_random(self.time))

    def never(self, node: Expr) -> Expr | None:
        """A rule for the paths on which the cut never comes."""
        time = node.args[1] if isinstance(node, At) else node
        if (isinstance(node, At | First) or node == self.time) and self.since(time) is not None:
            return S.NaN if isinstance(node, At) else oo
        return node if isinstance(node, At | First) else None

    def levels(self, comes: Expr) -> list[Expr]:
        """The few values that a state on a line can have at the cut, if its condition names them all."""
        x, *others = self.source.coordinates
        if others or not isinstance(self.time, First):
            return []
        lines = (linear_parts(test.gap, [x]) for test in find(Comparison, self.time.args[0]))
        levels = list(dict.fromkeys(-line[1] / line[0][x] for line in lines if line and x in line[0]))
        if not levels or any(map(is_random, levels)):
            return []
        is_named = AnyOf(*(Equal(x, level) for level in levels)) == self.time.args[0]
        elsewhere = AllOf(comes, *(Not(Equal(At(x, self.time), level)) for level in levels))
        return levels if is_named or self.is_impossible(elsewhere) else []

    def mean(self, value: Expr) -> Expr:
        later, comes = rewrite(value, self.afterwards), Less(self.time, oo) if is_random(self.time) else TRUE
        state = [At(x, self.time) for x in self.source.coordinates]
        start = tuple(map(self.symbol_for, state))
        if not (levels := self.levels(comes)) and find(Row, *self.source.formulas):
            raise NotMine
        self.solver.note("By the strong Markov property, at the time {} the process starts afresh.", self.time)
        is_certain = self.is_impossible(Not(comes))

        def averaged(later: Expr, then: Callable[[Expr], Expr] = lambda mean: mean) -> Expr:
            mean = S.Zero if levels else then(self.given_the_past(later, start))
            for number, level in enumerate(levels):
                there = then(self.given_the_past(substitute(later, {start[0]: level}), (level,)))
                mean = Where(Equal(state[0], level), there, mean) if number else there
            return self.solver.part(mean if is_certain else Where(comes, mean, 0), self.world)

        result = averaged(later)
        is_varied = mentions(later, set(self.stand_ins.values()) - set(start)) or not levels
        if is_varied and not result.is_infinite and not is_never_negative(value):
            require_a_mean(self.solver, functools.partial(averaged, later**2))
        if not is_certain:
            result += self.solver.part(Where(comes, 0, rewrite(value, self.never)), self.world)
        if result.has(S.NaN):
            raise Declined("what follows the stopping time may have no mean")
        return result

    def given_the_past(self, later: Expr, start: tuple[Expr, ...]) -> Expr:
        source = attrs.evolve(self.source, start=start, dynamics=self.source.dynamics.rewritten(self.own))
        restarted = self.world.replacing(source)
        return in_terms_of(self.solver, self.stand_ins, lambda solver: solver.part(later, restarted), self.world)
