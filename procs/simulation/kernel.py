"""A program as a compiled kernel, and the error that a failed path stands for."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray
from sympy import S

from procs.compiling.emitter import Inputs
from procs.compiling.jit import generated
from procs.errors import ModelError, NoSimulatedAnswer, ProcsError
from procs.formulas.lists import length_of
from procs.formulas.nodes import Call
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, linear_parts, substitute
from procs.model.dynamics import Flow
from procs.simulation.compiled.layout import EVIDENCE, FAULT, FIRST_STATE, LANES
from procs.simulation.heights import with_heights_kept
from procs.simulation.program import PATH_NUMBER, STEP, Program
from procs.simulation.standard_draws import standardiser
from procs.simulation.writer import KERNEL_NAMES, STAY_COUNTABLE, STAY_FINITE, Writer

_LANES_FOR_CALLBACKS = 32  # enough to share the cost of entering Python, and few enough to keep a chunk short


class Diverged(ModelError):
    """A state became infinite or undefined. A shorter time step may cure that."""

    time = math.inf  # by which it had


class Outrun(Diverged, NoSimulatedAnswer):
    """The steps overflowed, though the drift gives no reason for the process itself to."""


@attrs.frozen(eq=False, slots=False)
class Kernel:
    program: Program
    source: str
    inputs: Inputs
    rows: Mapping[State, int]
    begin_draws: NDArray[np.int64]
    step_draws: NDArray[np.int64]
    checks: tuple[Requirement, ...]  # fault number k is check k − 1
    cost: float  # of one step of one path, in nanoseconds on a typical core; it sets budgets, so it is not measured

    @property
    def address(self) -> int:
        """The source is compiled on first use in each process."""
        return generated(self.source, 8, KERNEL_NAMES)

    @property
    def height(self) -> int:
        return FIRST_STATE + len(self.rows) + self.program.width

    @functools.cached_property
    def most_lanes(self) -> int:
        if self.program.is_lone or self.cost <= 1000:
            return 1 if self.program.is_lone else LANES
        return _LANES_FOR_CALLBACKS if self.inputs.callbacks else 1

    def input_values(self, time_step: float) -> NDArray[np.float64]:
        values = self.inputs.as_array()
        values[self.inputs.position(STEP)] = time_step
        return values

    @functools.cached_property
    def careful(self) -> Kernel:
        """The kernel that takes the same paths more slowly, and whose failures can be explained."""
        return _compiled(attrs.evolve(self.program, is_careful=True))

    def failure(self, lane: NDArray[np.float64]) -> ProcsError:
        """The error that a failed lane of a careful kernel stands for."""
        check, system = self.checks[int(lane[FAULT]) - 1], self.program.system
        state = {symbol: float(lane[row]) for symbol, row in self.rows.items()}
        place = ""
        if check not in self.program.begin_checks and all(math.isfinite(state.get(c, 0)) for c in system.coordinates):
            place = f" in state {system.describe(state)} at time {state[TIME]:.6g}"
        message = str(check.error(float(lane[EVIDENCE]), place)) + "".join(
            f" ({text})" for text in self.inputs.failures
        )
        if check.need == STAY_COUNTABLE:
            return NoSimulatedAnswer(message)
        if check.need != STAY_FINITE:
            explodes = system.is_continuous and lane[EVIDENCE] == math.inf and state[TIME] > 0
            return ModelError(message + " The process explodes: stop it at a high level." * bool(explodes))
        if not place and math.isfinite(state[TIME]):
            message = f"{message[:-1]} by time {state[TIME]:.6g}."
        if isinstance(flow := system.dynamics, Flow) and _is_wild_noise(flow, system.coordinates):
            return Outrun(f"its noise grows faster with the state than a time step can follow ({message[:-1]}).")
        if system.is_continuous:
            message += (
                " The drift or the volatility has no value there, or a step away: stop the process before it."
                if math.isnan(lane[EVIDENCE])
                else " The process explodes, or grows faster than a time step can follow: stop it at a high level."
            )
        return Diverged(message)


def _is_wild_noise(flow: Flow, states: Sequence[State]) -> bool:
    loadings = [loading for row in flow.noise for loading in row]
    is_plain = not flow.jumps and all(one.is_polynomial(*states, TIME) for one in (*flow.drift, *loadings))
    is_tame = [linear_parts(one, states) is not None for one in (*flow.drift, *loadings)]
    return is_plain and all(is_tame[: len(states)]) and not all(is_tame)


def compile_program(original: Program, paths: float = math.inf) -> Kernel:
    """`paths` is the most that it will be asked to run."""
    grain = original.grain
    counts = [state for state in original.system.coordinates if grain(state) == 1]
    program = with_heights_kept(original).rewritten(standardiser(counts))
    if not program.is_instant and (paths < 4 or any(map(length_of, program.begin))):
        program = attrs.evolve(program, is_lone=True)  # a list lies in working memory, which serves one path
    if find(Call, *program.step.values()):  # a Python function may not repeat itself
        program = attrs.evolve(program, is_careful=True)
    if program.is_instant:
        outputs = tuple(substitute(output, {**program.begin, PATH_NUMBER: S.Zero}) for output in program.outputs)
        program = attrs.evolve(program, begin={}, step={}, outputs=outputs)
    return _compiled(program)


def _compiled(program: Program) -> Kernel:
    writer = Writer(program, program.grain)
    source = writer.source()
    begin_draws, step_draws = (np.array(drawing.kinds, np.int64) for drawing in (writer.to_begin, writer.to_step))
    return Kernel(
        program, source, writer.inputs, writer.rows, begin_draws, step_draws, tuple(writer.checks), writer.cost
    )
