"""Keeping paths: their values on a grid of times, or at each of their events."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs
import numpy as np
import sympy
from sympy import Expr, S, oo

from procs.arrays import Floats, Wholes
from procs.compiling.emitter import Sharply
from procs.errors import Declined, NoSimulatedAnswer, TooLarge
from procs.formulas.columns import look_up
from procs.formulas.nodes import AnyOf, Minimum, Not, Unequal, Where
from procs.formulas.numbers import number, to_float
from procs.formulas.symbols import TIME
from procs.formulas.trees import mentions, substitute
from procs.model.dynamics import World
from procs.model.lowering import lower_processes
from procs.model.monitors import Reached
from procs.model.normal_form import normal_form
from procs.model.system import System
from procs.model.unrolling import unrolled
from procs.simulation.chunks import Ended, Runner
from procs.simulation.estimate import Place
from procs.simulation.kernel import compile_program
from procs.simulation.memory import require_memory
from procs.simulation.pilot import calibrated, coarsest_step, program_for
from procs.simulation.places import placed
from procs.simulation.program import PATH_NUMBER, RECORDED, Program, width_of
from procs.simulation.values import in_order, time_step

_DEFAULT_INTERVALS = 1000
_LONGEST_PATH = 2**32  # steps
_LONG_PROBE = 5e7  # nanoseconds, at the speed of full lanes
_JUST_UNDER = 1 - S(1) / 10**14  # a record is due even if rounding leaves the clock short of its time
_LANES_FOR_DENSE_RECORDS = 32  # few lanes take many steps a block, so each path's values are written in long runs


@attrs.frozen
class Request:
    processes: tuple[Expr, ...]
    world: World
    stop: Expr  # the processes' own stopping time, or oo
    until: Expr  # a number, or oo
    times: Floats | None = attrs.field(eq=False)  # ascending and distinct
    dt: Expr | None
    paths: int
    seed: int
    place: Place


class Recording(NamedTuple):
    times: Floats  # the grid; or, with `offsets`, the time of each event
    values: Floats  # processes × paths × times; or, with `offsets`, processes × events
    final: Floats  # processes × paths
    stop_times: Floats
    offsets: Wholes | None = None  # where each path's events begin
    jumps: bool = True  # whether a path is constant between its steps or events


def record(request: Request) -> Recording:
    (stop, *processes), world = unrolled([request.stop, *request.processes], request.world)
    request = attrs.evolve(request, processes=tuple(processes), stop=stop, world=world)
    try:
        system = _system(request)
        flows = any(mentions(formula, system.moving) for formula in system.outputs[: len(request.processes)])
        if system.is_continuous and not flows and request.times is None and request.dt is None:
            return _events(request, system, time_step(system, request.seed))
        return _at_times(request, system)._replace(jumps=not flows)
    except Declined as reason:
        raise NoSimulatedAnswer(f"this cannot be sampled: {reason}.") from None


def _system(request: Request) -> System:
    stop, *processes = normal_form(sympy.Tuple(request.stop, *request.processes), request.world)
    system = lower_processes([*processes, Reached(stop)], request.world, Minimum(stop, request.until), to_simulate=True)
    *shown, stopped = system.outputs
    # The driver fills the rest of a stopped path's records from the first outputs. The time comes last, for the pilot.
    system = attrs.evolve(system, outputs=(*shown, Where(stopped, TIME, oo), PATH_NUMBER, TIME))
    return system if request.until is oo else attrs.evolve(system, settled=system.done)


def _at_times(request: Request, system: System) -> Recording:
    step = to_float(request.dt) if request.dt is not None else time_step(system, request.seed)
    if request.times is not None:
        return _on_grid(request, system, step, look_up(np.append(request.times, np.inf), RECORDED), request.times)
    interval = request.dt or (_interval(request, system) if system.is_continuous else S.One)
    times = None
    if request.until is not oo:
        count = int(sympy.ceiling(request.until / interval - S(1) / 10**9)) + 1
        require_memory(count * request.paths * width_of(request.processes))
        times = _multiples(interval, count)
        times[-1] = min(times[-1], to_float(request.until))
    return _on_grid(request, system, step, RECORDED * interval, times, interval)


def _multiples(interval: Expr, count: int) -> Floats:
    times = np.arange(count, dtype=np.float64)
    is_exact = interval.is_Rational and max(interval.p, interval.q) < 2**53  # 3/10, where 3 × 0.1 is a little more
    if interval != 1:
        times *= float(interval.p) if is_exact else to_float(interval)
        times /= float(interval.q) if is_exact else 1.0
    return times


def _interval(request: Request, system: System) -> Expr:
    if request.until is not oo:
        return request.until / _DEFAULT_INTERVALS if request.until else S.One
    typical = 8 * coarsest_step(Runner(compile_program(program_for(system)), request.seed))
    return number(float(f"{typical / 200:.0e}"))


def _on_grid(
    request: Request, system: System, step: float, due: Expr, times: Floats | None, interval: Expr = S.One
) -> Recording:
    count, grid = width_of(request.processes), request.dt
    if system.deadlines or (
        grid
        and request.times is not None
        and np.abs(np.rint(request.times / step) * step - request.times).max() > 1e-10 * step
    ):
        grid = None
    if times is not None and len(times) == 1 and times[0] == to_float(request.until):
        outputs = in_order(_runner(request, program_for(system, grid), step), request.paths)
        return Recording(times, outputs[:count, :, None], outputs[:count], outputs[count])
    runner = _runner(request, recorded_at(system, len(request.processes), due, grid), step)
    if times is None:  # a first run finds how long the paths are; the second repeats it
        longest = np.max(in_order(runner, request.paths)[-1])
        require_memory((longest / to_float(interval) + 1) * request.paths * count)
        times = _multiples(interval, math.ceil(longest / to_float(interval) - 1e-9) + 1)
    require_memory(len(times) * request.paths * count)
    records = np.empty((count, request.paths * len(times)))
    outputs = in_order(runner, request.paths, np.arange(request.paths + 1) * len(times), records)
    return Recording(times, records.reshape(count, request.paths, len(times)), outputs[:count], outputs[count])


def recorded_at(system: System, traced: int, due: Expr, grid: Expr | None = None) -> Program:
    """The program that records its first outputs. `due` is the time of the next record, as a formula in `RECORDED`."""
    program = program_for(attrs.evolve(system, deadlines=(*system.deadlines, due)), grid)
    is_always = due == RECORDED and not system.is_continuous
    is_due = S.One if is_always else Not(Sharply(program.step[TIME], due * _JUST_UNDER))
    return _tracing(program, traced, Not(Sharply(0, substitute(due, {RECORDED: S.Zero}))), is_due)


def _events(request: Request, system: System, step: float) -> Recording:
    count = len(request.processes)
    program = program_for(attrs.evolve(system, outputs=(TIME, *system.outputs[:-2], RECORDED, *system.outputs[-2:])))
    changed = AnyOf(*(Unequal(substitute(shown, program.step), shown) for shown in system.outputs[:count]))
    runner = _runner(request, _tracing(program, count + 1, S.One, changed), step)
    lengths = in_order(runner, request.paths)[-3]
    require_memory(lengths.sum() * (count + 1))
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    records = np.empty((count + 1, offsets[-1]))
    outputs = in_order(runner, request.paths, offsets, records)
    return Recording(records[0], records[1:], outputs[1 : count + 1], outputs[count + 1], offsets)


def _tracing(program: Program, traced: int, at_start: Expr, in_step: Expr) -> Program:
    begin, step = {**program.begin, RECORDED: at_start}, {**program.step, RECORDED: RECORDED + in_step}
    return attrs.evolve(program, begin=begin, step=step, traced=traced)


def _runner(request: Request, program: Program, step: float) -> Runner:
    runner = Runner(compile_program(program, request.paths), request.seed, step)
    if program.traced:
        runner = attrs.evolve(runner, lanes=_LANES_FOR_DENSE_RECORDS)
    return placed(_paced(request, runner), request.place)


def _paced(request: Request, runner: Runner) -> Runner:
    """With the usual length of a path, and a cap on it."""
    program, step = runner.kernel.program, runner.time_step
    if request.until is oo:
        return calibrated(runner)[0]
    if program.clock and (step < math.inf or not program.system.is_continuous):  # every path takes the same steps
        steps = to_float(request.until) / (step if program.system.is_continuous else 1)
        if steps > _LONGEST_PATH and request.stop is oo:
            raise _too_long(steps)
        return attrs.evolve(runner, cap=_LONGEST_PATH, length=max(min(steps, _LONGEST_PATH), 1))
    probe = attrs.evolve(runner, cap=2**12).run((0,), min(request.paths, 16))
    if probe.unfinished and request.stop is oo and _steps_at_this_pace(request, probe, 2**12) > _LONGEST_PATH:
        longer = attrs.evolve(runner, cap=int(_LONG_PROBE / runner.kernel.cost), length=2**12)
        if (steps := _steps_at_this_pace(request, longer.run((0,), 1), longer.cap)) > 16 * _LONGEST_PATH:
            raise _too_long(steps)
    length = probe.steps / len(probe.statuses) * (16 if probe.unfinished else 1)
    return attrs.evolve(runner, cap=_LONGEST_PATH, length=length)


def _steps_at_this_pace(request: Request, probe: Ended, steps: int) -> float:
    """To the end, for the fastest of some paths that were cut off after `steps`."""
    reached = float(np.max(probe.outputs[-1]))
    return steps * to_float(request.until) / reached if reached > 0 else 0


def _too_long(steps: float) -> TooLarge:
    return TooLarge(
        f"a path would take about {steps:.0e} steps, and can take at most {_LONGEST_PATH:,}. "
        "Give an earlier until=, or a longer dt=."
    )
