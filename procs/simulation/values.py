"""Keeping each path's outputs. The last two must be the path's number and the time."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.arrays import Floats, Wholes
from procs.errors import Declined, NoSimulatedAnswer
from procs.formulas.nodes import AnyOf, AtMost
from procs.formulas.symbols import TIME
from procs.formulas.trees import contains
from procs.model.dynamics import World
from procs.model.lowering import lower
from procs.model.monitors import InTheLimit
from procs.model.normal_form import normal_form
from procs.model.system import System
from procs.model.unrolling import unrolled
from procs.simulation.chunks import Runner
from procs.simulation.estimate import Options
from procs.simulation.kernel import Diverged, compile_program
from procs.simulation.memory import require_memory
from procs.simulation.pilot import calibrated, coarsest_step, program_for
from procs.simulation.places import placed
from procs.simulation.program import PATH_NUMBER, width_of

_PROBE_PATHS = 2**13
_DEAREST_PROBE = 1e5  # nanoseconds a path
_STEPS_IN_A_BEGINNING, _MOST_SHORTENINGS = 1024, 14


def sample_values(variables: Sequence[Expr], world: World, size: int, options: Options) -> Floats:
    """variables × size."""
    variables, world = unrolled(variables, world)
    require_memory(size * (width_of(variables) + 2))
    try:
        if any(contains(variable, InTheLimit) for variable in variables):
            from procs.simulation.settling import once_settled  # it is built on this module

            variables = once_settled(variables, world.behind(*variables), options)
        system = lower(normal_form(sympy.Tuple(*variables), world), world, to_simulate=True)
        if not (program := program_for(system)).is_instant:
            system = attrs.evolve(system, outputs=(*system.outputs, PATH_NUMBER, TIME))
            program = program_for(system)
        step = time_step(system, options.seed)
        runner, _ = calibrated(Runner(compile_program(program), options.seed, step))
    except Declined as reason:
        raise NoSimulatedAnswer(f"this cannot be sampled: {reason}.") from None
    return in_order(placed(runner, options.place), size)[: width_of(variables)]


def time_step(system: System, seed: int) -> float:
    """A step at which shortening it no longer changes the law of the final values, as far as a sample can tell.

    Where whole paths are too long to try, their beginnings are tried instead.
    """
    program = program_for(system)
    if not program.is_stepped:
        return math.inf
    runner = Runner(compile_program(program), seed)
    step, earlier = coarsest_step(runner) / 16, None
    for level in range(7):
        try:
            probe, _ = calibrated(attrs.evolve(runner, time_step=step))
            if probe.path_cost > _DEAREST_PROBE:
                break
            outputs = _probed(probe, level)[:-2]
        except Diverged:
            outputs = None
        if earlier is not None and outputs is not None and all(map(alike, earlier, outputs)):
            return step
        step, earlier = step / 4, outputs
    return _step_for_beginnings(system, step, seed)


def _probed(runner: Runner, level: int) -> Floats:
    return attrs.evolve(runner, cap=int(16 * runner.length)).run((0, level), _PROBE_PATHS).outputs


def _step_for_beginnings(system: System, step: float, seed: int) -> float:
    watched = [state for state in system.coordinates if state not in system.meanings]
    for level in range(_MOST_SHORTENINGS):
        is_over = AnyOf(system.done, AtMost(sympy.Float(_STEPS_IN_A_BEGINNING * step), TIME))
        short = attrs.evolve(system, done=is_over, settled=is_over, outputs=(*watched, TIME))
        runner = Runner(compile_program(program_for(short)), seed, 4 * step)
        try:
            coarse = calibrated(runner)[0]
            if coarse.path_cost < _DEAREST_PROBE:
                fine = calibrated(attrs.evolve(runner, time_step=step))[0]
                if all(map(alike, _probed(coarse, 2 * level), _probed(fine, 2 * level + 1))):
                    return step
        except Diverged:
            if level > 4:
                raise
        step /= 4
    raise NoSimulatedAnswer("no time step was short enough for the law to stop changing with it. Give one with dt=.")


def alike(one: Floats, other: Floats) -> bool:
    """Kolmogorov and Smirnov's test at about one in a thousand, blind to shifts that are too small to matter."""
    one, other = np.sort(one), np.sort(other)
    finite = other[np.isfinite(other)]
    slack = 1e-4 * np.max(np.abs(finite), initial=0)
    excess = max(
        np.max(np.arange(len(a)) - np.searchsorted(b, a + slack, "right")) for a, b in ((one, other), (other, one))
    )
    return bool(excess < 2 * math.sqrt(2 * len(one)))


def in_order(runner: Runner, count: int, offsets: Wholes | None = None, records: Floats | None = None) -> Floats:
    """The outputs of every path, in the order of the paths. `offsets` says where each one's `records` go."""
    require_memory(runner.kernel.program.width * count + (0 if records is None else records.size))
    kept = _Kept(0, np.empty((runner.kernel.program.width, count)), offsets, records)
    paths = range(0, count, runner.chunk_size)
    with runner.meter.running("sampling", count):
        if runner.shares_memory:
            collections.deque(runner.spread(kept.fill, paths), 0)
        else:
            values = len(kept.outputs) + (0 if records is None else records.size / count)
            for part in runner.spread(functools.partial(_Kept.apart, offsets), paths, values):
                kept.copy(part)
    return kept.outputs


class _Kept(NamedTuple):
    """Room for consecutive paths."""

    first: int
    outputs: Floats
    offsets: Wholes | None
    records: Floats | None

    @classmethod
    def apart(cls, offsets: Wholes | None, runner: Runner, paths: range) -> _Kept:
        """These paths, in arrays of their own."""
        program, records = runner.kernel.program, None
        if offsets is not None:
            offsets = offsets[paths.start : paths.stop + 1] - offsets[paths.start]
            records = np.empty((program.traced_width, offsets[-1]))
        kept = cls(paths.start, np.empty((program.width, paths.stop - paths.start)), offsets, records)
        kept.fill(runner, paths)
        return kept

    def fill(self, runner: Runner, paths: range) -> None:
        for first in paths:
            begin, end = first - self.first, min(first + paths.step, paths.stop) - self.first
            if runner.kernel.program.is_instant:
                runner.run_instant((1, first), self.outputs[:, begin:end])
                continue
            where: Sequence[np.ndarray] = (
                () if self.offsets is None or self.records is None else (self.offsets[begin : end + 1], self.records)
            )
            ended = runner.run((1, first), end - begin, *where)
            self.outputs[:, begin + ended.outputs[-2].astype(np.intp)] = ended.outputs
            if ended.unfinished:
                raise NoSimulatedAnswer(
                    f"a path had not stopped after {runner.cap:,} steps, and may never. Give an earlier until=."
                )

    def copy(self, part: _Kept) -> None:
        begin, end = part.first, part.first + part.outputs.shape[1]
        self.outputs[:, begin:end] = part.outputs
        if self.offsets is not None and self.records is not None:
            self.records[:, self.offsets[begin] : self.offsets[end]] = part.records
