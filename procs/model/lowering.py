"""Variables and processes as one `System`: every monitor and observation becomes a slot or a coordinate."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
import sympy
from sympy import Expr, S, Tuple, oo

from procs.errors import Declined
from procs.formulas.lists import length_of
from procs.formulas.nodes import (
    FALSE,
    STEPS,
    TRUE,
    AllOf,
    AnyOf,
    AtMost,
    Comparison,
    Extreme,
    Junction,
    Maximum,
    Minimum,
    Not,
    Unequal,
    Where,
)
from procs.formulas.sizes import written_size
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, nodes, rewrite, substitute
from procs.laws.draw import Draw
from procs.model.crossings import in_plain_crossings
from procs.model.dynamics import Flow, Jump, Stepping, World
from procs.model.hopeless import as_good_as_never, left_behind, never_again
from procs.model.independent import with_plain_draws
from procs.model.monitors import (
    Accumulated,
    At,
    First,
    InTheLimit,
    LastEvent,
    Marked,
    Monitor,
    Observation,
    Previous,
    Reached,
    RunningMax,
    Stopped,
    Summed,
    is_late_draw,
    is_stopping,
    no_later,
)
from procs.model.normal_form import Before
from procs.model.rewards import has_tame_rate
from procs.model.starts import require_starts
from procs.model.system import JUMPED, Barrier, Peak, Slot, System, Touches, afterwards
from procs.model.unrolling import require_no_lists


def lower(variables: Sequence[Expr], world: World, to_simulate: bool = False) -> System:
    """The system whose outputs, once it is done, are these variables (in normal form).

    Only a simulation can follow scheduled jumps, or give up on a path that is as good as lost.
    """
    if to_simulate:
        variables = with_plain_draws(variables, world)
    else:
        require_no_lists(variables, world.behind(*variables))
    builder = _Builder(
        world.behind(*variables), _last_time(variables, world.behind(*variables).is_continuous), to_simulate
    )
    outputs = tuple(map(builder.value, variables))
    if any(contains(variable, InTheLimit) for variable in variables):
        return builder.system(outputs)
    done = AllOf(*(builder.known(variable, None) for variable in variables))
    system = builder.system(outputs, done)
    return attrs.evolve(system, settled=AllOf(*(builder.known(variable, system) for variable in variables)))


def lower_processes(processes: Sequence[Expr], world: World, until: Expr = oo, to_simulate: bool = False) -> System:
    """The system whose outputs are, at every time up to a stopping time, these processes."""
    if not to_simulate:
        require_no_lists(processes, world.behind(*processes))
    builder = _Builder(world.behind(*processes, until), until, to_simulate)
    outputs = tuple(map(builder.process, processes))
    system = builder.system(outputs, builder.reached(until))
    return attrs.evolve(system, settled=AnyOf(system.done, builder.hopeless(until, system)))


def _time_of(observation: Expr) -> Expr:
    if isinstance(observation, Before):
        return Minimum(*observation.args)
    return observation.args[1] if isinstance(observation, At) else observation


def _is_clocked(node: Expr, is_continuous: bool) -> bool:
    """Whether a node is a stopping time whose value can be counted up as the path goes."""
    if isinstance(node, First):
        return True
    if not isinstance(node, Extreme) or not contains(node, Observation) or not is_stopping(node):
        return False
    fixed = [
        part
        for part in nodes(node, skip=Observation)
        if part.is_Number or (part in node.args and not contains(part, Observation))
    ]
    return all(part.is_nonnegative and (is_continuous or part.is_integer) for part in fixed)


def _last_time(variables: Sequence[Expr], is_continuous: bool) -> Expr:
    """A time by which every observation has been made, if one of their times is that."""
    times: list[Expr] = []

    def note(node: Expr) -> Expr | None:
        if not isinstance(node, Observation) and not _is_clocked(node, is_continuous):
            return None
        times.append(_time_of(node))
        return node

    rewrite(Tuple(*variables), note)
    return next((time for time in times if all(no_later(other, time) for other in times)), oo)


class _Builder:
    def __init__(self, world: World, last: Expr, to_simulate: bool) -> None:
        require_starts(world)
        if world.is_mixed:
            raise Declined("it mixes processes in discrete and in continuous time")
        if not to_simulate and any(source.dynamics.scheduled for source in world.sources):
            raise Declined("its jumps come at set times, and not at a rate")
        self.world, self.is_continuous, self.to_simulate = world, world.is_continuous, to_simulate
        self.marks: dict[State, tuple[Expr, Expr]] = {}  # each total's count, and its mark
        # The system stops at these times, so nothing that is read at one of them has to be remembered.
        self.final = {last, *(last.args if isinstance(last, Minimum) else ())}
        self.starts: dict[State, Expr] = {}
        self.drifts: dict[State, Expr] = {}  # of the coordinates that are added here
        self.slots: list[Slot] = []
        self.barriers: list[Barrier] = []
        self.deadlines: list[Expr] = []
        self.meanings: dict[State, Expr] = {}
        self.moving: set[State] = {TIME} if self.is_continuous else set()
        for name in ("constant", "monitor", "reached", "held", "total"):
            setattr(self, name, functools.cache(getattr(self, name)))
        self.sources = []
        for source in world.sources:
            self.sources.append(source.dynamics.rewritten(self.process))
            self.starts |= zip(source.coordinates, map(self.process, source.start or ()), strict=True)
            if isinstance(source.dynamics, Flow):
                self.moving |= {c for k, c in enumerate(source.coordinates) if source.dynamics.moves(k)}

    def system(self, outputs: tuple[Expr, ...], done: Expr = FALSE) -> System:
        coordinates = tuple(self.starts)

        def spread(own: Sequence[State], formulas: Sequence[Expr], stay: bool) -> tuple[Expr, ...]:
            given = dict(zip(own, formulas, strict=True))
            return tuple(given.get(coordinate, coordinate if stay else S.Zero) for coordinate in coordinates)

        def landing(own: Sequence[State], jump: Jump) -> tuple[Expr, ...]:
            new = dict(zip(own, jump.to, strict=True))
            for total, (count, mark) in self.marks.items():
                new[total] = total + mark * sympy.expand(substitute(count, new) - count)
            return tuple(new.get(coordinate, coordinate) for coordinate in coordinates)

        parts = [(source.coordinates, moves) for source, moves in zip(self.world.sources, self.sources, strict=True)]
        own = [coordinate for source in self.world.sources for coordinate in source.coordinates]
        flows = [(mine, moves) for mine, moves in parts if isinstance(moves, Flow)]
        dynamics: Stepping | Flow
        if self.is_continuous:
            drift = [*(formula for _, flow in flows for formula in flow.drift), *self.drifts.values()]
            dynamics = Flow(
                spread([*own, *self.drifts], drift, False),
                tuple(spread(mine, loadings, False) for mine, flow in flows for loadings in flow.noise),
                tuple(Jump(jump.rate, landing(mine, jump)) for mine, flow in flows for jump in flow.jumps),
                tuple(Jump(jump.rate, landing(mine, jump)) for mine, flow in flows for jump in flow.scheduled),
            )
        else:
            dynamics = Stepping(spread(own, [formula for _, moves in parts for formula in moves.formulas], True))
        labels = {source.coordinates[0]: source.labels for source in self.world.sources if source.labels}
        extras = tuple(self.barriers), tuple(self.deadlines), frozenset(self.moving), self.meanings, labels
        return System(
            coordinates, tuple(self.starts.values()), dynamics, tuple(self.slots), outputs, done, done, *extras
        )

    def constant(self, draw: Draw) -> State:
        """A draw that is made once a path is a coordinate that never moves."""
        start = draw.func(draw.identity, *map(self.process, draw.parameters))
        symbol = self.state(draw)
        self.starts[symbol] = start
        return symbol

    def state(self, meaning: Expr) -> State:
        meaning = substitute(meaning, self.meanings)
        label = str(meaning) if written_size(meaning) < 100 else type(meaning).__name__
        symbol = State.new(label, length_of(meaning))
        self.meanings[symbol] = meaning
        return symbol

    def slot(self, meaning: Expr, start: Expr, update: Expr) -> State:
        symbol = self.state(meaning)
        self.slots.append(Slot(symbol, start, substitute(update, {_OWN: symbol})))
        if mentions(update, [state.after for state in self.moving]) or contains(update, Peak):
            self.moving.add(symbol)
        return symbol

    def process(self, formula: Expr) -> Expr:
        """A process formula over the system's state."""

        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Observation):
                raise Declined("a process in it looks at a value from another time")
            if isinstance(node, Draw) and not node.is_fresh:
                return self.constant(node)
            return self.monitor(node) if isinstance(node, Monitor) else None

        return rewrite(formula, rule)

    def monitor(self, node: Monitor) -> Expr:
        if isinstance(node, Reached):
            return self.reached(node.args[0])
        inner = self.process(node.args[0])
        if isinstance(node, Stopped):
            return Where(self.reached(node.args[1]), self.held(inner, node.args[1]), inner)
        if isinstance(node, Accumulated):
            return self.total(inner)
        if isinstance(node, Marked):
            total = self.state(node)
            self.starts[total], self.marks[total] = S.Zero, (inner, self.process(node.args[1]))
            return total
        if isinstance(node, Summed):
            return self.slot(node, S.Zero, _OWN + afterwards(inner))
        if isinstance(node, RunningMax):
            if any(mentions(step, self.moving) for step in find(STEPS, inner)):
                raise Declined("it takes the extreme of a rounded value of something that flows. Round afterwards")
            highest = Peak(inner) if mentions(inner, self.moving) else afterwards(inner)
            return self.slot(node, inner, Maximum(_OWN, highest))
        if isinstance(node, LastEvent):
            latest = self.slot(node, S.Zero, Where(AllOf(JUMPED, Unequal(inner, afterwards(inner))), TIME, _OWN))
            self.moving.discard(latest)
            return latest
        assert isinstance(node, Previous)
        if not self.is_continuous:
            return self.slot(node, self.process(node.args[1]), inner)
        watched = (c for source in self.world.behind(node).sources for c in source.coordinates)
        jumped = AllOf(JUMPED, AnyOf(*(Unequal(coordinate, coordinate.after) for coordinate in watched)))
        before = self.slot(node, self.process(node.args[1]), Where(jumped, inner, _OWN))
        self.moving.discard(before)
        return before

    def total(self, gain: Expr) -> State:
        if not self.is_continuous:
            return self.slot(Accumulated(gain), S.Zero, _OWN + gain)
        symbol = self.state(Accumulated(gain))
        self.starts[symbol], self.drifts[symbol] = S.Zero, gain
        self.moving.add(symbol)
        return symbol

    def held(self, formula: Expr, time: Expr) -> Expr:
        """A formula of the state that follows `formula` until a time comes, and then stays."""
        if time in self.final:
            return formula
        update = Where(self.reached(time), _OWN, afterwards(formula))
        return self.slot(Stopped(formula, time), formula, update)

    def reached(self, time: Expr) -> Expr:
        """The condition, on the state, that a stopping time has come."""
        if not contains(time, Observation):
            return FALSE if time is oo else TRUE if time == 0 else AtMost(self.process(time), TIME)
        if not is_stopping(time):
            raise Declined(
                f"{time} is not a stopping time of a plain form, so a path cannot be read there as it unfolds"
            )
        if isinstance(time, First):
            return self.latch(time)
        if isinstance(time, Extreme):
            return (AnyOf if isinstance(time, Minimum) else AllOf)(*map(self.reached, time.args))
        delay, since = time.as_coeff_Add()
        if delay > 0 and not self.is_continuous:
            begun = self.reached(since)
            count = self.slot(Minimum(Accumulated(begun), delay), S.Zero, Where(begun, Minimum(_OWN + 1, delay), 0))
            return AtMost(delay, count)
        due = self.value(time)
        self.deadlines.append(due)
        return AtMost(due, TIME)

    def latch(self, time: First) -> Expr:
        condition, opened = self.process(time.args[0]), self.reached(time.args[1])
        flows = mentions(condition, self.moving)
        if time in self.final and not flows:
            return AllOf(opened, condition)
        crossings: list[Expr] = []
        condition = in_plain_crossings(condition, set(self.moving) - {TIME}) if flows else condition

        def watch(node: Expr) -> Expr | None:
            if isinstance(node, Junction):
                return None
            if not isinstance(node, Comparison) or not mentions(node, self.moving):
                return afterwards(node)
            crossings.append(node)
            return AnyOf(afterwards(node), Touches(node))

        update = AnyOf(_OWN, AllOf(afterwards(opened), rewrite(condition, watch)))
        symbol = self.slot(Reached(time), AllOf(opened, condition), update)
        self.moving.discard(symbol)
        for comparison in crossings:
            self.barriers.append(
                Barrier(comparison, AllOf(Not(symbol), opened, substitute(condition, {comparison: TRUE})))
            )
        return Unequal(symbol, 0)

    def value(self, variable: Expr) -> Expr:
        """A variable formula over the state, right from the moment when it is `known`."""

        def rule(node: Expr) -> Expr | None:
            if isinstance(node, InTheLimit):
                return self.process(node.args[0])
            if isinstance(node, Before):
                one, other = map(self.reached, node.args)
                return Unequal(self.held(AllOf(one, Not(other)), Minimum(*node.args)), 0)
            if isinstance(node, At):
                return Where(self.reached(node.args[1]), self.observed(*node.args), S.NaN)
            if _is_clocked(node, self.is_continuous):
                return Where(self.reached(node), self.clock_until(node), oo)
            if is_late_draw(node):
                return self.late_draw(node)
            return self.process(node) if isinstance(node, Draw) else None

        return rewrite(variable, rule)

    def clock_until(self, time: Expr) -> Expr:
        """For listing states it is a total, and so a reward. A simulation just keeps the time."""
        if not self.to_simulate:
            return self.total(Not(self.reached(time)))
        kept = self.held(TIME, time)
        self.moving -= {kept} - {TIME}  # it is read only once it has stopped
        return kept

    def late_draw(self, draw: Draw) -> Expr:
        """It stays in the outputs, which a simulation works out once for each path."""
        if not self.to_simulate:
            raise Declined("a law in it has a parameter that is read from a path")
        return Where(self.known(draw, None), draw.func(draw.identity, *map(self.value, draw.parameters)), S.NaN)

    def observed(self, process: Expr, time: Expr) -> Expr:
        if isinstance(process, Accumulated) and time not in self.final:
            return self.total(Where(self.reached(time), 0, self.process(process.args[0])))
        return self.held(self.process(process), time)

    def known(self, node: Expr, system: System | None) -> Expr:
        """The condition that a variable's value is final. With the system, also where a time can no longer come."""
        if not contains(node, Observation):
            return TRUE
        if isinstance(node, Observation) or _is_clocked(node, self.is_continuous):
            awaited = node.args[0] if isinstance(node, Before) else _time_of(node)
            return AnyOf(self.reached(_time_of(node)), FALSE if system is None else self.hopeless(awaited, system))
        parts = [self.known(part, system) for part in node.args]
        seen = find(Observation, node, skip=Observation)
        if (
            system is not None
            and not self.to_simulate
            and isinstance(node, Comparison)
            and len(seen) == 1
            and isinstance(seen[0], At)
        ):
            # What can no longer hold will not hold at the time asked about. Until then, it reads as false anyway.
            condition = self.process(substitute(node, {seen[0]: seen[0].args[0]}))
            may_explode = not all(has_tame_rate(jump.rate, system.states) for jump in system.dynamics.jumps)
            passed = FALSE if may_explode else left_behind(condition, system.watching(condition))
            return AnyOf(AllOf(*parts), AllOf(Not(self.reached(seen[0].args[1])), passed))
        if len(set(parts)) == 1 or any(map(is_late_draw, find(Draw, node))):  # a late draw cannot end a path early
            return AllOf(*parts)
        if isinstance(node, Junction):
            values = [self.value(part) if isinstance(node, AnyOf) else Not(self.value(part)) for part in node.args]
            return AnyOf(AllOf(*parts), *map(AllOf, parts, values))
        if isinstance(node, Where):
            test = self.value(node.args[0])
            return AllOf(parts[0], AnyOf(AllOf(test, parts[1]), AllOf(Not(test), parts[2])))
        return AllOf(*parts)

    def never(self, condition: Expr, system: System) -> Expr:
        if system.dynamics.scheduled:
            return FALSE
        condition = self.process(condition)
        return AnyOf(never_again(condition, system), as_good_as_never(condition, system) if self.to_simulate else FALSE)

    def hopeless(self, time: Expr, system: System) -> Expr:
        """A condition under which a time that has not come never will."""
        if not contains(time, Observation):
            return FALSE
        if isinstance(time, First):
            never = self.never(time.args[0], system)
            return AllOf(Not(self.reached(time)), AnyOf(never, self.hopeless(time.args[1], system)))
        return (AllOf if isinstance(time, Minimum) else AnyOf)(*(self.hopeless(part, system) for part in time.args))


_OWN = State.new("own")  # stands for a slot in its own update
