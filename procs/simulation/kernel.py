"""A program as a compiled kernel: the generated step, inside thin loops over lanes."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr, S

from procs.compiling.emitter import NAMES, Emitter, Inputs, Sharply, indented
from procs.compiling.jit import generated
from procs.errors import Declined, ModelError, NoSimulatedAnswer, ProcsError
from procs.formulas.grain import Grain
from procs.formulas.nodes import FALSE, TRUE, AllOf, Call, Where
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions
from procs.laws.draw import Draw
from procs.simulation.compiled import layout, samplers
from procs.simulation.compiled.layout import BLOCK_ROW, EVIDENCE, FAULT, FIRST_STATE, PATH, RECORDS, ROW, STATUS
from procs.simulation.program import PATH_NUMBER, RECORDED, STEP, Program
from procs.simulation.standard_draws import SAMPLERS, Position, standard_kind, standardiser

_NAMES = NAMES | {name: getattr(samplers, name) for name in SAMPLERS.values()}
_EXACT_WHOLES = 2**53
_STAY_FINITE, _STAY_COUNTABLE = "stay a finite number", "stay below 2**53, past which floats cannot count"


class Diverged(ModelError):
    """A state became infinite or undefined. A shorter time step may cure that."""


@attrs.frozen(eq=False)
class Kernel:
    program: Program
    address: int
    inputs: Inputs
    rows: Mapping[State, int]
    begin_draws: NDArray[np.int64]
    step_draws: NDArray[np.int64]
    checks: tuple[Requirement, ...]  # fault number k is check k − 1
    cost: float  # of one step of one path, in nanoseconds on a typical core; it sets budgets, so it is not measured

    @property
    def height(self) -> int:
        return FIRST_STATE + len(self.rows) + len(self.program.outputs)

    def input_values(self, time_step: float) -> NDArray[np.float64]:
        values = self.inputs.as_array()
        values[self.inputs.position(STEP)] = time_step
        return values

    def failure(self, lane: NDArray[np.float64]) -> ProcsError:
        """The error that a failed lane stands for."""
        check, system = self.checks[int(lane[FAULT]) - 1], self.program.system
        state = {symbol: float(lane[row]) for symbol, row in self.rows.items()}
        place = ""
        if check not in self.program.begin_checks and all(math.isfinite(state[c]) for c in system.coordinates):
            place = f" in state {system.describe(state)} at time {state[TIME]:.6g}"
        message = str(check.error(float(lane[EVIDENCE]), place)) + "".join(
            f" ({text})" for text in self.inputs.failures
        )
        if check.need == _STAY_COUNTABLE:
            return NoSimulatedAnswer(message)
        if check.need != _STAY_FINITE:
            explodes = system.is_continuous and lane[EVIDENCE] == math.inf and state[TIME] > 0
            return ModelError(message + " The process explodes: stop it at a high level." * bool(explodes))
        if not place and math.isfinite(state[TIME]):
            message = f"{message[:-1]} by time {state[TIME]:.6g}."
        if system.is_continuous:
            message += (
                " The drift or the volatility has no value there: stop the process before it."
                if math.isnan(lane[EVIDENCE])
                else " The process explodes, or grows faster than a time step can follow: stop it at a high level."
            )
        return Diverged(message)


def compile_program(original: Program) -> Kernel:
    program = original.rewritten(standardiser())
    grain = Grain.of_states({state: (start, program.step[state]) for state, start in program.begin.items()})
    writer = _Writer(program, grain)
    source = writer.source()
    begin_draws, step_draws = (np.array(list(map(standard_kind, draws)), np.int64) for draws in writer.draws)
    address = generated(source, 8, _NAMES)
    return Kernel(
        program, address, writer.inputs, writer.rows, begin_draws, step_draws, tuple(writer.checks), writer.cost
    )


class _Writer:
    def __init__(self, program: Program, grain: Grain) -> None:
        self.program, self.grain = program, grain
        self.inputs = Inputs()
        self.inputs.scalar(STEP, lambda: math.inf)
        states = [state for state in program.begin if state != RECORDED]
        self.rows = {state: FIRST_STATE + k for k, state in enumerate(states)}
        self.first_output = FIRST_STATE + len(states)
        self.draws: tuple[list[Draw], list[Draw]] = ([], [])
        self.checks: list[Requirement] = []
        self.cost = 0.0
        steps = list(program.step.values())
        self.calls = len(find(Call, *steps))
        self.searches = sum(standard_kind(draw) is None for draw in find(Draw, *steps))

    def source(self) -> str:
        advance = ["for step in range(steps):", *indented(_over_lanes(["at = step * lanes + lane", *self.advance()]))]
        begin, finish, status = (
            _over_lanes(["at = lane", *self.begin()]),
            _over_lanes(self.finish()),
            _over_lanes(self.status()),
        )
        body = [
            *self.inputs.preamble,
            "ended = 0",
            f"if mode == {layout.FINISH}:",
            *indented([*finish, "return ended"]),
            f"if mode == {layout.BEGIN}:",
            *indented(begin),
            "else:",
            *indented(advance),
            *status,
            "return ended",
        ]
        return "\n".join(["def kernel(mode, lanes, steps, work, noise, inputs, stream, trace):", *indented(body)])

    def row(self, state: State) -> int:
        return ({RECORDED: RECORDS, PATH_NUMBER: PATH} | self.rows)[state]

    def emitter(self, prefix: str, draws: list[Draw]) -> Emitter:
        def leaves(emitter: Emitter, node: Expr) -> str | None:
            if isinstance(node, State):
                return _load(self.row(node))
            if isinstance(node, Position):
                return emitter.number(node.args[0])
            if standard_kind(node) is not None:
                draws.append(node)
                return f"read(noise, at + {(len(draws) - 1) * BLOCK_ROW})"
            if isinstance(node, Draw):
                if node.func not in SAMPLERS:
                    raise Declined("there is no way to draw from a law that is known only by its density")
                return f"{SAMPLERS[node.func]}(stream, {', '.join(map(emitter.number, node.parameters))})"
            return self.inputs.names[STEP] if node == STEP else None

        emitter = Emitter(self.inputs, self.grain, leaves, prefix)
        emitter.is_diffuse = self.is_diffuse
        return emitter

    @functools.cache  # noqa: B019
    def is_diffuse(self, node: Expr) -> bool:
        if isinstance(node, State):
            return self.program.step.get(node) == node and self.is_diffuse(self.program.begin[node])
        if node.is_Mul:
            return all(part.is_number or self.is_diffuse(part) for part in node.args) and not node.is_number
        if node.is_Add or node.is_Pow:
            return any(map(self.is_diffuse, node.args))
        return standard_kind(node) is not None

    def faults(self, emitter: Emitter, checks: Iterable[Requirement], live: str, earlier: tuple[str, str]) -> str:
        """Note the first check that a live lane fails. Gives the name of whether the lane is still live."""
        fault, evidence = earlier
        for check in checks:
            self.checks.append(check)
            failed = emitter.named(f"{live} & (not {emitter.test(check.holds)})")
            fault = emitter.named(f"choose({failed}, {float(len(self.checks))}, {fault})")
            evidence = emitter.named(f"choose({failed}, {emitter.number(check.value)}, {evidence})")
            live = emitter.named(f"{live} & (not {failed})")
        emitter.lines += [_store(FAULT, fault), _store(EVIDENCE, evidence)]
        return live

    def trace(self, emitter: Emitter, new: Mapping[Expr, str]) -> list[str]:
        if not self.program.traced:
            return []
        later = self.emitter(f"{emitter.prefix}t", [])
        later.knowing(new)
        values = [later.number(formula) for formula in (RECORDED, *self.program.outputs[: self.program.traced])]
        return [*later.lines, *(f"write(trace, at + {k * BLOCK_ROW}, {value})" for k, value in enumerate(values))]

    def begin(self) -> list[str]:
        emitter = self.emitter("b", self.draws[0])
        self.faults(emitter, self.program.begin_checks, "True", ("0.0", "0.0"))
        new = {state: emitter.number(self.grain.snapped(state, value)) for state, value in self.program.begin.items()}
        return [
            *emitter.lines,
            *(_store(self.row(state), name) for state, name in new.items()),
            *self.trace(emitter, new),
        ]

    def advance(self) -> list[str]:
        program, emitter = self.program, self.emitter("a", self.draws[1])
        if program.done is TRUE:
            self.cost = 0.5 + 0.4 * len(find(Draw, *program.begin.values()))
            return ["pass"]
        checks = [*program.step_checks, *self.must_stay_numbers()]
        live = emitter.named(f"not {emitter.test(program.done)}")
        if checks:
            live = emitter.named(f"{live} & ({_load(FAULT)} == 0.0)")
        if (self.calls or self.searches) and not program.traced:  # this loop is scalar anyway, so it may branch
            emitter.lines.append(f"if not {live}: continue")
        if checks:
            live = self.faults(emitter, checks, live, (_load(FAULT), _load(EVIDENCE)))
        new = {
            state: emitter.named(
                f"choose({live}, {emitter.number(self.rounded(state, value))}, {emitter.number(state)})"
            )
            for state, value in program.step.items()
            if value != state
        }
        self.cost = _cost_of(emitter.lines) + 0.6 * len(self.draws[1])
        return [
            *emitter.lines,
            *(_store(self.row(state), name) for state, name in new.items()),
            *self.trace(emitter, new),
        ]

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

    def must_stay_numbers(self) -> list[Requirement]:
        """A coordinate that a step forgets must be tested at each step.

        The others keep an inf or a NaN until the next look.
        """
        steps = self.program.step
        forgetful = (
            c
            for c in self.watched()
            if not (steps[c].is_Add and c in steps[c].args) and not isinstance(steps[c], Position)
        )
        return [
            _finite(state, steps[state])
            for state in forgetful
            if self.grain(state) != 1 or contains(steps[state], Call)
        ]

    def status(self) -> list[str]:
        program, emitter = self.program, self.emitter("s", [])
        checks = []
        for state in self.watched():
            begun = Sharply(0, TIME) if program.begin[state] is S.NaN else TRUE
            checks.append(attrs.evolve(check := _finite(state, state), holds=Where(begun, check.holds, 1)))
            if self.grain(state) and mentions(program.step[state], [state]):
                countable = Where(begun, Sharply(abs(state) * self.grain(state), _EXACT_WHOLES), 1)
                checks.append(Requirement(str(state), state, countable, _STAY_COUNTABLE))
        sound = self.faults(emitter, checks, emitter.named(f"{_load(FAULT)} == 0.0"), (_load(FAULT), _load(EVIDENCE)))
        hopeless = FALSE if program.settled == program.done else program.settled
        status = emitter.number(Where(program.done, layout.DONE, Where(hopeless, layout.HOPELESS, layout.RUNNING)))
        status = emitter.named(f"choose({sound}, {status}, {float(layout.FAILED)})")
        return [*emitter.lines, _store(STATUS, status), f"ended += {status} != 0.0"]

    def finish(self) -> list[str]:
        """Here the count that is returned is that of the lanes that failed."""
        emitter = self.emitter("f", [])
        stores = [
            _store(self.first_output + k, emitter.number(output)) for k, output in enumerate(self.program.outputs)
        ]
        return [*emitter.lines, *stores, f"ended += {_load(STATUS)} == {float(layout.FAILED)}"]


def _cost_of(lines: Sequence[str]) -> float:
    text = "\n".join(lines)
    calls = (
        20 * (text.count("math.") + text.count(" ** ")) + 45 * text.count("(stream,") + 1500 * text.count("call_back(")
    )
    slow = (
        text.count(" / ")
        + text.count("sqrt(")
        + text.count("position_in(")
        + 3 * len(re.findall(r"= (exp|log|sin|cos)\(", text))
    )
    return 0.2 + calls + (0.035 * len(lines) + 0.3 * slow) * (6 if calls else 1)  # one call makes the whole loop scalar


def _finite(state: State, value: Expr) -> Requirement:
    return Requirement(str(state), value, AllOf(Sharply(sympy.Abs(value, evaluate=False), S.Infinity)), _STAY_FINITE)


def _load(row: int) -> str:
    return f"load(work, lane + {row * ROW})"


def _store(row: int, value: str) -> str:
    return f"store(work, lane + {row * ROW}, {value})"


def _over_lanes(lines: Sequence[str]) -> list[str]:
    return ["for lane in range(lanes):", *indented(lines)]
