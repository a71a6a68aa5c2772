"""A question after lowering: one Markov system, run until it is done, and formulas of its final state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import sympy
from sympy import Expr, S

from procs.formulas.nodes import FALSE, TRUE, AnyOf, AtMost, Condition, Equal, Less, Node, Where
from procs.formulas.numbers import to_float
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement, not_negative
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, nodes, rewrite, split_product, substitute
from procs.laws.guards import draw_requirements
from procs.laws.lattice import Row
from procs.model.dynamics import Change, Flow, Formulas, Stepping

JUMPED = State.new("jumped")  # in continuous time: 1 in the update that follows a jump, 0 in one that follows a flow


class Touches(Condition):
    """Whether a comparison held at some moment of a flow. A simulation scheme gives it a value."""


class Peak(Node):
    """The greatest value of a formula during a flow. A simulation scheme gives it a value."""


class Slot(NamedTuple):
    """A monitor's state. It is updated after the coordinates, from the old state and what is new so far (`.after`)."""

    symbol: State
    start: Expr
    update: Expr


class Barrier(NamedTuple):
    """A comparison that may come to hold during a flow, and the condition under which that would stop something."""

    comparison: Expr
    armed: Expr


@attrs.frozen
class System:
    coordinates: tuple[State, ...]
    start: Formulas  # over draws and earlier coordinates
    dynamics: Stepping | Flow
    slots: tuple[Slot, ...]
    outputs: Formulas
    done: Expr = FALSE  # once this holds, the outputs have their final values; no step follows
    settled: Expr = FALSE  # `done`, or what is still awaited provably never comes
    barriers: tuple[Barrier, ...] = ()
    deadlines: Formulas = ()  # random times that a flow must not step over
    moving: frozenset[State] = frozenset()  # what changes between jumps
    meanings: Mapping[State, Expr] = attrs.field(factory=dict, eq=False)  # the process that each added state is
    labels: Mapping[State, tuple[Any, ...]] = attrs.field(factory=dict, eq=False)

    @property
    def is_continuous(self) -> bool:
        return isinstance(self.dynamics, Flow)

    @property
    def states(self) -> tuple[State, ...]:
        return (*self.coordinates, *(slot.symbol for slot in self.slots))

    @property
    def formulas(self) -> Formulas:
        """Those that are evaluated along a path, or at its end."""
        updates = (slot.update for slot in self.slots)
        return (*self.dynamics.formulas, *updates, *self.outputs, self.done, self.settled)

    def rewritten(self, change: Change) -> System:
        """The system with each formula changed, other than the starts."""
        return attrs.evolve(
            self,
            dynamics=self.dynamics.rewritten(change),
            slots=tuple(slot._replace(update=change(slot.update)) for slot in self.slots),
            outputs=tuple(map(change, self.outputs)),
            done=change(self.done),
            settled=change(self.settled),
            barriers=tuple(Barrier(*map(change, barrier)) for barrier in self.barriers),
            deadlines=tuple(map(change, self.deadlines)),
        )

    def requirements(self) -> list[Requirement]:
        """What must hold in each state that a step or a flow leaves."""
        if isinstance(self.dynamics, Stepping):
            return draw_requirements(self.dynamics.following)
        rates = [_sound_rate(jump.rate) for jump in self.dynamics.jumps]
        taken = (Where(Less(0, jump.rate), value, 0) for jump in self.dynamics.jumps for value in jump.to)
        gaps = (event.to[self.coordinates.index(event.rate)] - event.rate for event in self.dynamics.scheduled)
        due = [not_negative("the gap to the next event", gap) for gap in gaps]
        return (
            rates
            + due
            + draw_requirements([*taken, *(value for event in self.dynamics.scheduled for value in event.to)])
        )

    def last_time(self) -> Expr:
        """A fixed time by which every path is done; oo if there is none."""
        tests = find(Less | AtMost, self.done)
        limits = {test: test.args[0] for test in tests if test.args[1] == TIME and test.args[0].is_number}
        is_final = substitute(self.done, dict.fromkeys(limits, TRUE)) is TRUE
        return max(limits.values(), default=S.Zero) if is_final else S.Infinity

    def initial(self) -> dict[State, Expr]:
        """Each state at time 0, as a formula of draws."""
        values = {TIME: S.Zero}
        starts = (*self.start, *(slot.start for slot in self.slots))
        for state, start in zip(self.states, starts, strict=True):
            values[state] = substitute(start, values)
        return values

    def after_move(self, to: Formulas) -> dict[State, Expr]:
        """Each state after a step or a jump that takes the coordinates to `to`, as a formula of the old state."""
        new = dict(zip(self.coordinates, to, strict=True)) | {TIME: TIME if self.is_continuous else TIME + 1}
        return self.updated(new, {JUMPED: S.One})

    def updated(self, new: dict[State, Expr], placeholders: Mapping[Expr, Expr]) -> dict[State, Expr]:
        """`new`, which has the coordinates and the time, with the slots added."""
        values = {state.after: value for state, value in new.items()} | dict(placeholders)

        def rule(node: Expr) -> Expr | None:
            if node in values or not isinstance(node, Touches | Peak):
                return values.get(node)
            return FALSE if isinstance(node, Touches) else rewrite(afterwards(node.args[0]), rule)

        result = dict(new)
        for slot in self.slots:
            result[slot.symbol] = values[slot.symbol.after] = rewrite(slot.update, rule)
        return result

    def describe(self, values: Mapping[State, Any]) -> str:
        """A state in the user's terms: the sources' coordinates, with a matrix's states by name."""
        tables = {row.parameters[1]: row.table for row in find(Row, *self.dynamics.formulas)}
        own = [state for state in self.coordinates if state in values and state not in self.meanings]

        def name(state: State, value: Any) -> str:
            if value is S.NaN or value != value:  # a sequence of draws, before its first
                return "start"
            if state in self.labels:
                return brief(self.labels[state][int(value)])
            return tables[state].name(int(value)) if state in tables else brief(value)

        shown = [name(state, values[state]) for state in own]
        if len(own) <= 1:
            return shown[0] if own else "any"
        if len({state.label for state in own}) < len(own):
            return f"({', '.join(shown)})"
        return f"({', '.join(f'{state} = {value}' for state, value in zip(own, shown, strict=True))})"

    def watching(self, *formulas: Expr) -> System:
        """The part of the system that these formulas of its state depend on, with them as outputs and no end."""
        return attrs.evolve(self, outputs=formulas, done=FALSE, settled=FALSE).without_unused()

    def without_unused(self) -> System:
        """The system less the coordinates and slots that neither the outputs nor the end depend on."""
        reads = {slot.symbol: (slot.start, slot.update) for slot in self.slots}
        for position, coordinate in enumerate(self.coordinates):
            reads[coordinate] = (self.start[position], *_column(self.dynamics, position, coordinate))
        current = {state.after: state for state in self.states}
        used: set[State] = set()
        pending = [*self.outputs, self.done, self.settled]
        while pending:
            found = {current.get(node, node) for node in nodes(*pending)} & (set(reads) - used)
            used |= found
            pending = [formula for state in found for formula in reads[state]]
        kept = [position for position, coordinate in enumerate(self.coordinates) if coordinate in used]

        def pick(formulas: Formulas) -> Formulas:
            return tuple(formulas[position] for position in kept)

        if isinstance(self.dynamics, Stepping):
            dynamics: Stepping | Flow = Stepping(pick(self.dynamics.following))
        else:
            noise = tuple(loadings for loadings in map(pick, self.dynamics.noise) if any(a != 0 for a in loadings))
            jumps, scheduled = (
                tuple(attrs.evolve(jump, to=pick(jump.to)) for jump in kind if pick(jump.to) != pick(self.coordinates))
                for kind in (self.dynamics.jumps, self.dynamics.scheduled)
            )
            dynamics = Flow(pick(self.dynamics.drift), noise, jumps, scheduled)
        alive = used | {TIME}
        return attrs.evolve(
            self,
            coordinates=pick(self.coordinates),
            start=pick(self.start),
            dynamics=dynamics,
            slots=tuple(slot for slot in self.slots if slot.symbol in used),
            barriers=tuple(barrier for barrier in self.barriers if alive.issuperset(find(State, *barrier))),
            deadlines=tuple(deadline for deadline in self.deadlines if alive.issuperset(find(State, deadline))),
        )


def _column(dynamics: Stepping | Flow, position: int, coordinate: State) -> list[Expr]:
    """The formulas that move one coordinate."""
    if isinstance(dynamics, Stepping):
        return [dynamics.following[position]]
    jumping = [
        (jump.rate, jump.to[position])
        for jump in (*dynamics.jumps, *dynamics.scheduled)
        if jump.to[position] != coordinate
    ]
    return [formulas[position] for formulas in (dynamics.drift, *dynamics.noise)] + [f for j in jumping for f in j]


def afterwards(formula: Expr) -> Expr:
    """A formula of the state, at the end of a step."""
    return rewrite(formula, lambda node: node.after if isinstance(node, State) else None)


def quiet_until(rate: Expr) -> Expr | None:
    """For a rate with a factor like t^(a − 1), infinite at time 0: a time before which all but no jump comes."""
    rate = split_product(rate, set(find(State, rate)) - {TIME})[0]
    if rate.free_symbols != {TIME} or substitute(rate, {TIME: S.Zero}).is_finite:
        return None
    near, far = (to_float(substitute(rate * TIME, {TIME: sympy.Rational(1, 10**k)})) for k in (60, 30))
    power = math.log10(far / near) / 30 if 0 < near < far < math.inf else 0
    return sympy.Rational(1, 10 ** math.ceil(6 / power)) if power > 0.03 else None


def _sound_rate(rate: Expr) -> Requirement:
    """A rate may be infinite at time 0, if its integral is not."""
    sound = not_negative("a rate", rate)
    return attrs.evolve(sound, holds=AnyOf(Equal(TIME, 0), sound.holds)) if quiet_until(rate) else sound
