"""The source of a kernel: a program's step, inside thin loops over lanes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs
import sympy
from sympy import Expr, S

from procs.compiling.emitter import Inputs, Seldom, Sharply, indented
from procs.compiling.loops import LOOP_NAMES, ListEmitter
from procs.formulas.grain import Grain
from procs.formulas.lists import Index, Item, Ranked, Reduction, Total, length_of, like
from procs.formulas.nodes import FALSE, TRUE, AllOf, AnyOf, AtMost, Bracketed, Call, Equal, Less, Not, Select, Where
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions
from procs.laws.draw import Draw
from procs.simulation.alias_tables import Position
from procs.simulation.compiled import layout, streams
from procs.simulation.compiled.layout import BLOCK_ROW, EVIDENCE, FAULT, FIRST_STATE, PATH, RECORDS, ROW, STATUS
from procs.simulation.drawing import DRAWING_NAMES, Drawing
from procs.simulation.program import PATH_NUMBER, RECORDED, STEP, Program
from procs.simulation.standard_draws import standard_kind

KERNEL_NAMES = LOOP_NAMES | DRAWING_NAMES | {"ROW": ROW, "BLOCK_ROW": BLOCK_ROW}
STAY_FINITE, STAY_COUNTABLE = "stay a finite number", "stay below 2**53, past which floats cannot count"
_EXACT_WHOLES = 2**53
_AT_A_STEP = "step * lanes + lane"  # where a lane's random numbers lie in their rows


class Writer:
    def __init__(self, program: Program, grain: Grain) -> None:
        self.program, self.grain = program, grain
        self.inputs = Inputs()
        self.inputs.scalar(STEP, lambda: math.inf)
        states = [state for state in program.begin if state != RECORDED and not state.length]
        self.rows = {state: FIRST_STATE + k for k, state in enumerate(states)}
        self.lists = {state: self.inputs.reserve(state.length) for state in program.begin if state.length}
        self.first_output = FIRST_STATE + len(states)
        self.to_begin, self.to_step, self.to_read = Drawing(), Drawing(), Drawing(is_closed=True)
        self.checks: list[Requirement] = []
        self.cost = 0.0

    def source(self) -> str:
        body = self.instant() if self.program.is_instant else self.modes()
        head = "def kernel(mode, lanes, steps, work, noise, inputs, stream, trace):"
        opening = [*self.inputs.preamble, "ended = 0", *["lanes = 1"] * self.program.is_lone]
        return "\n".join([head, *indented([*opening, *body, "return ended"])])

    def modes(self) -> list[str]:
        advance = self.advance_together() if self.program.clock else self.advance_apart()
        return [
            f"if mode == {layout.FINISH}:",
            *indented([*_over_lanes(self.finish()), "return ended"]),
            f"if mode == {layout.BEGIN}:",
            *indented(self.begin()),
            "else:",
            *indented(advance),
            *_over_lanes(self.status()),
        ]

    def instant(self) -> list[str]:
        ahead = self.drawn_ahead(self.to_begin, self.program.outputs, "lane", {})
        emitter = self.emitter("b", self.to_begin)
        _put(emitter, self.program.outputs, lambda row, value: f"write(work, lane + ({row}) * steps, {value})")
        self.cost = emitter.cost + self.to_begin.cost
        return [*ahead, *_over_lanes(["at = lane", *emitter.lines])]

    def row(self, state: State) -> int:
        return ({RECORDED: RECORDS, PATH_NUMBER: PATH} | self.rows)[state]

    def emitter(self, prefix: str, drawing: Drawing | None = None) -> ListEmitter:
        def leaves(emitter: ListEmitter, node: Expr) -> str | None:
            if isinstance(node, State):
                return _load(self.row(node))
            if isinstance(node, Position):
                return emitter.number(node.args[0])
            if drawing and (isinstance(node, Draw) or node in drawing.rows):
                return drawing.single(emitter, node)
            return self.inputs.names[STEP] if node == STEP else None

        def kept(emitter: ListEmitter, node: Expr) -> str | None:
            return drawing.listed(emitter, node) if drawing and isinstance(node, Draw) else self.lists.get(node)

        emitter = ListEmitter(self.inputs, self.grain, leaves, prefix, kept)
        emitter.is_diffuse = self.is_diffuse
        return emitter

    def drawn_ahead(self, drawing: Drawing, formulas: Iterable[Expr], at: str, known: Mapping[Expr, str]) -> list[str]:
        def new_emitter() -> ListEmitter:
            emitter = self.emitter("d", drawing)
            emitter.knowing(known)
            return emitter

        return [] if self.program.is_lone else drawing.ahead(formulas, new_emitter, at)

    @functools.cache  # noqa: B019
    def is_diffuse(self, node: Expr) -> bool:
        if isinstance(node, State):
            return self.program.step.get(node) == node and self.is_diffuse(self.program.begin[node])
        if node.is_Mul:
            return all(part.is_number or self.is_diffuse(part) for part in node.args) and not node.is_number
        if node.is_Add or node.is_Pow or isinstance(node, Bracketed):
            return any(map(self.is_diffuse, node.args))
        return standard_kind(node) is not None

    def faults(self, emitter: ListEmitter, checks: Sequence[Requirement], live: str) -> str:
        """Note the first check that a live lane fails. Gives the name of whether the lane is still live."""
        if not checks:
            return live
        fault, evidence, first = "0.0", "0.0", len(self.checks) + 1
        self.checks += checks
        for number, check in reversed(list(enumerate(checks, first))):
            length = length_of(check.holds)
            holds = emitter.test(_throughout(check.holds))
            fault = emitter.named(f"choose({holds}, {fault}, {float(number)})")
            if length_of(check.value):  # the first item that fails is looked for only when there is one
                evidence = emitter.named(evidence)
                search = emitter.block(f"{evidence}e")
                value = search.number(Item(check.value, Ranked(Where(check.holds, length, Index.of(length)), 0)))
                emitter.lines += [f"if not {holds}:", *indented([*search.lines, f"{evidence} = {value}"])]
            else:
                evidence = emitter.named(f"choose({holds}, {evidence}, {emitter.number(check.value)})")
        for row, value in ((FAULT, fault), (EVIDENCE, evidence)):
            emitter.lines.append(_store(row, value if live == "True" else f"choose({live}, {value}, {_load(row)})"))
        return emitter.named(f"{live} & ({fault} == 0.0)")

    def assign(self, emitter: ListEmitter, values: Mapping[State, Expr], live: str = "True") -> dict[Expr, str]:
        """Give the states of a live lane these values, all at once. Gives the names of those that are numbers."""
        new = {state: emitter.number(value) for state, value in values.items() if not state.length}
        if live != "True":
            new = {state: emitter.named(f"choose({live}, {new[state]}, {emitter.number(state)})") for state in new}
        copies = {state: emitter.stored(like(state, value)) for state, value in values.items() if state.length}
        for state, copy in copies.items():
            turns = f"{emitter.count(state.length)} if {live} else 0"
            emitter.lines.append(f"for k in range({turns}): store({self.lists[state]}, k, load({copy}, k))")
        for state, name in new.items():
            line, value = _store(self.row(state), name), values[state]
            if self.program.is_lone and live == "True" and isinstance(value, Select) and value.args[1:-1] == (state,):
                # A branch lets the processor guess, and start on the next step while this one is still being decided.
                line = f"if {emitter.test(value.args[0])}: {_store(self.row(state), emitter.number(value.args[2]))}"
            emitter.lines.append(line)
        return new

    def check_outputs(self, emitter: ListEmitter) -> None:
        if self.program.output_checks:
            sound = self.faults(emitter, self.program.output_checks, emitter.named(f"{_load(FAULT)} == 0.0"))
            emitter.lines.append(f"if not {sound}: {_store(STATUS, str(float(layout.FAILED)))}")

    def trace(self, prefix: str, known: Mapping[Expr, str]) -> list[str]:
        emitter = self.emitter(prefix, self.to_read)
        emitter.knowing(known)
        self.check_outputs(emitter)
        traced = self.program.outputs[: self.program.traced]
        _put(emitter, traced, lambda row, value: f"write(trace, at + (1 + {row}) * BLOCK_ROW, {value})")
        if not self.program.clock:
            emitter.lines.append(f"write(trace, at, {emitter.number(RECORDED)})")
        return emitter.lines

    def begin(self) -> list[str]:
        ahead = self.drawn_ahead(self.to_begin, self.program.begin.values(), "lane", {})
        emitter = self.emitter("b", self.to_begin)
        emitter.lines.append(_store(FAULT, "0.0"))
        self.faults(emitter, self.program.begin_checks, "True")
        new = self.assign(emitter, {state: self.grain.snapped(state, to) for state, to in self.program.begin.items()})
        if self.program.done is TRUE:
            self.cost = emitter.cost + self.to_begin.cost
        traced = self.trace("bt", new) if self.program.traced else []
        return [*ahead, *_over_lanes(["at = lane", *emitter.lines, *traced])]

    def advance_apart(self) -> list[str]:
        program, emitter = self.program, self.emitter("a", self.to_step)
        if program.done is TRUE:
            return ["pass"]
        lines = self.drawn_ahead(self.to_step, self.stepped, _AT_A_STEP, {})
        live = emitter.named(f"not {emitter.test(program.done)}")
        if (seldom := find(Seldom, *self.stepped)) and not self.is_scalar:
            lines += self.step_in_two_loops(emitter, live, AnyOf(*seldom))
            lines += _at_a_step(self.trace("at", {})) if program.traced else ()
        else:
            new = self.step(emitter, live, not program.traced)
            self.cost = emitter.cost + self.to_step.cost
            lines += _at_a_step([*emitter.lines, *(self.trace("at", new) if program.traced else ())])
        return ["for step in range(steps):", *indented(lines), f"if mode == {layout.HURRY}: return 0"]

    def step_in_two_loops(self, usual: ListEmitter, live: str, is_unusual: Expr) -> list[str]:
        """The first takes the usual lanes side by side. The second takes the others, one at a time."""
        usual.is_usual, mark = True, f"noise, lane + {self.to_step.new_row(streams.BLANK)} * BLOCK_ROW"
        is_left = usual.named(f"{live} & {usual.test(is_unusual)}")
        usual.lines += [f"store({mark}, choose({is_left}, 1.0, 0.0))", f"left += {is_left}"]
        self.step(usual, usual.named(f"{live} & (not {is_left})"), False)
        self.cost = usual.cost + self.to_step.cost + 0.5
        others = self.emitter("r", self.to_step)
        self.to_step.is_closed = True
        self.step(others, f"load({mark}) != 0.0", True, is_scalar=True)
        return ["left = 0", *_at_a_step(usual.lines), "if left:", *indented(_at_a_step(others.lines))]

    def advance_together(self) -> list[str]:
        """The clock is kept outside the loop over lanes, and only the steps that are due are traced."""
        program, outer, emitter = self.program, self.emitter("t"), self.emitter("a", self.to_step)
        now: dict[Expr, str] = {state: f"clock{k}" for k, state in enumerate(program.clock)}
        outer.knowing(now)
        outer.lines.append(f"if {outer.test(program.done)}: mode = {layout.ADVANCE}; break")
        later = {state: outer.number(self.rounded(state, program.step[state])) for state in program.clock}
        ahead = self.drawn_ahead(self.to_step, self.stepped, _AT_A_STEP, outer.numbers)
        emitter.knowing(outer.numbers)
        self.step(emitter, "True", True)
        self.cost = emitter.cost + self.to_step.cost
        lines = [*outer.lines, *ahead, *_at_a_step(emitter.lines)]
        if program.traced:
            tracing = _over_lanes(["at = traced * lanes + lane", *self.trace("at", later)])
            is_due = "True" if program.step[RECORDED] == RECORDED + 1 else f"{later[RECORDED]} > {now[RECORDED]}"
            lines += [f"if {is_due}:", *indented([*tracing, "traced += 1"])]
        return [
            "traced = 0",
            *(f"{name} = load(work, {self.row(state)} * ROW)" for state, name in now.items()),
            "for step in range(steps):",
            *indented([*lines, *(f"{now[state]} = {later[state]}" for state in now)]),
            *_over_lanes([_store(self.row(state), name) for state, name in now.items()]),
            f"if mode == {layout.HURRY}: return 0",
        ]

    def step(self, emitter: ListEmitter, live: str, may_skip: bool, is_scalar: bool = False) -> dict[Expr, str]:
        """A careful step makes the same draws, in the same order, as one that is not."""
        program = self.program
        emitter.is_scalar = is_scalar or self.is_scalar
        if emitter.is_scalar and may_skip:  # this loop cannot use vector instructions anyway, so it may branch
            emitter.lines.append(f"if not {live}: continue")
            live = "True"
        sound = emitter.test(_all_hold([*program.step_checks, *self.stay_finite(self.forgetful)]))
        values = {state: self.rounded(state, program.step[state]) for state in self.changing}
        if program.is_careful:
            for value in sorted(values.values(), key=lambda value: bool(length_of(value))):
                emitter.address(value) if length_of(value) else emitter.number(value)
            live = emitter.named(f"{live} & ({_load(FAULT)} == 0.0)")
            live = self.faults(emitter, [*program.step_checks, *self.stay_finite(self.watched())], live)
        elif sound != "True" and emitter.is_scalar:
            emitter.lines.append(f"if {live} and not {sound}: {_store(FAULT, '-1.0')}")
        elif sound != "True":
            emitter.lines.append(_store(FAULT, f"choose({live} & (not {sound}), -1.0, {_load(FAULT)})"))
        return self.assign(emitter, values, live)

    def stay_finite(self, states: Iterable[State]) -> list[Requirement]:
        return [_finite(state, self.program.step[state]) for state in states]

    @property
    def is_scalar(self) -> bool:
        """Whether the step cannot use vector instructions."""
        calls = find(Draw | Call | Reduction, *self.program.step.values())
        return self.program.is_lone or not all(map(self.to_step.is_at_hand, calls))

    @property
    def stepped(self) -> list[Expr]:
        return [self.program.step[state] for state in self.changing]

    @functools.cached_property
    def changing(self) -> list[State]:
        """The time is not counted if only the report of a fault would read it."""
        program = self.program
        states = [state for state, value in program.step.items() if value != state and state not in program.clock]
        checks = (check.holds for check in (*program.step_checks, *self.checks_at_a_look()))
        readers = [*checks, program.done, program.settled, *program.outputs]
        readers += [program.step[state] for state in states if state != TIME]
        is_read = program.is_careful or mentions(sympy.Tuple(*readers), [TIME])
        return [state for state in states if is_read or state != TIME]

    def rounded(self, state: State, value: Expr) -> Expr:
        """A state on a lattice is put back on it. Off any lattice, steps that cancel must still give 0."""
        if self.grain(state) or self.program.system.is_continuous or not value.is_Add or state not in value.args:
            return self.grain.snapped(state, value)
        if self.is_diffuse(value) or state not in self.program.system.coordinates:
            return value
        return Where(Sharply(abs(value), abs(state) / 10**12), 0, value)

    def watched(self) -> list[State]:
        """The sources' coordinates that change."""
        system = self.program.system
        return [c for c in system.coordinates if c not in system.meanings and self.program.step[c] != c]

    @functools.cached_property
    def forgetful(self) -> list[State]:
        """A coordinate that a step forgets must be tested at each step.

        The others keep an inf or a NaN until the next look.
        """
        steps = self.program.step
        forgetful = (
            c
            for c in self.watched()
            if not (steps[c].is_Add and c in steps[c].args) and not isinstance(steps[c], Position)
        )
        return [state for state in forgetful if self.grain(state) != 1 or contains(steps[state], Call)]

    def checks_at_a_look(self) -> list[Requirement]:
        program, checks = self.program, list(self.program.lasting_checks)
        for state in self.watched():
            begun = Sharply(0, TIME) if program.begin[state] is S.NaN else TRUE
            if state not in self.forgetful:
                checks.append(attrs.evolve(check := _finite(state, state), holds=Where(begun, check.holds, 1)))
            if self.grain(state) and mentions(program.step[state], [state]):
                countable = Where(begun, Sharply(abs(state) * self.grain(state), _EXACT_WHOLES), 1)
                checks.append(Requirement(str(state), state, countable, STAY_COUNTABLE))
        return checks

    def status(self) -> list[str]:
        program, emitter = self.program, self.emitter("s")
        sound = self.faults(emitter, self.checks_at_a_look(), emitter.named(f"{_load(FAULT)} == 0.0"))
        hopeless = FALSE if program.settled == program.done else program.settled
        status = emitter.number(Where(program.done, layout.DONE, Where(hopeless, layout.HOPELESS, layout.RUNNING)))
        status = emitter.named(f"choose({sound}, {status}, {float(layout.FAILED)})")
        return [*emitter.lines, _store(STATUS, status), f"ended += {status} != 0.0"]

    def finish(self) -> list[str]:
        """Here the count that is returned is that of the lanes that failed."""
        emitter, first = self.emitter("f", self.to_read), self.first_output
        self.check_outputs(emitter)
        _put(emitter, self.program.outputs, lambda row, value: f"store(work, lane + ({first} + {row}) * ROW, {value})")
        return [*emitter.lines, f"ended += {_load(STATUS)} == {float(layout.FAILED)}"]


def _put(emitter: ListEmitter, formulas: Iterable[Expr], line: Callable[[str, str], str]) -> None:
    """Write out values in consecutive rows. `line` is given the code for the row, and for the value."""
    row = 0
    for formula in formulas:
        if length_of(formula):
            emitter.copy(formula, lambda value, position, row=row: line(f"{row} + {position}", value))  # type: ignore[misc]
        else:
            emitter.lines.append(line(str(row), emitter.number(formula)))
        row += length_of(formula) or 1


def _all_hold(checks: Iterable[Requirement]) -> Expr:
    """The values that must be finite are added up and tested once. A sum that overflows costs only a careful run."""
    tests = AllOf.parts(AllOf(*(check.holds for check in checks)))
    floors = {test.args[1] for test in tests if isinstance(test, Less | AtMost) and test.args[0].is_number}
    ceilings = [test for test in tests if isinstance(test, Less) and test.args[1] is S.Infinity]
    finite = [value for value, _ in (test.args for test in ceilings) if value in floors or isinstance(value, sympy.Abs)]
    finite = [value for value in finite if not length_of(value)]
    merged = {
        test for value in finite for test in (Less(-S.Infinity, value), *(c for c in ceilings if c.args[0] == value))
    }
    terms = (Bracketed(value.args[0] if isinstance(value, sympy.Abs) else value) for value in finite)
    together = Sharply(sympy.Abs(sympy.Add(*terms), evaluate=False), S.Infinity) if finite else TRUE
    return AllOf(together, *(_throughout(test) for test in tests if test not in merged))


def _throughout(condition: Expr) -> Expr:
    return Equal(Total(Not(condition)), 0) if length_of(condition) else condition


def _finite(state: State, value: Expr) -> Requirement:
    return Requirement(str(state), value, AllOf(Sharply(sympy.Abs(value, evaluate=False), S.Infinity)), STAY_FINITE)


def _load(row: int) -> str:
    return f"load(work, lane + {row} * ROW)"


def _store(row: int, value: str) -> str:
    return f"store(work, lane + {row} * ROW, {value})"


def _over_lanes(lines: Sequence[str]) -> list[str]:
    return ["for lane in range(lanes):", *indented(lines)]


def _at_a_step(lines: Sequence[str]) -> list[str]:
    return _over_lanes([f"at = {_AT_A_STEP}", *lines])
