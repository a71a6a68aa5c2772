"""Short trial runs that size the real one: how long paths are, where to give up on one, and the scale of time.

All work is reckoned from counts of steps, never from the clock, so a seed gives one result on a fast machine or a slow
one.
"""

from __future__ import annotations

import math

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.formulas.symbols import TIME
from procs.formulas.trees import find, mentions
from procs.model.dynamics import Flow
from procs.model.system import System
from procs.model.timetable import course_of, curves
from procs.simulation.bumps import time_across_a_bump
from procs.simulation.chunks import Ended, Runner
from procs.simulation.compiled.layout import DONE, UNFINISHED
from procs.simulation.flow_step import flow_program
from procs.simulation.kernel import Diverged
from procs.simulation.program import Program, stepping_program

BUDGET = 3e9  # nanoseconds of work on one core, when the user has set neither paths nor within
PILOT_PATHS = 64
_PILOT_KEY = (0,)
_STEPS_IN_A_TYPICAL_PATH = 8.54  # at the coarsest; not round, so that a periodic rate cannot hide between the steps


def program_for(system: System, grid: Expr | None = None) -> Program:
    return flow_program(system, grid) if system.is_continuous else stepping_program(system)


def calibrated(runner: Runner) -> tuple[Runner, Ended]:
    """The runner with the length of a typical path and a cap on any one, and the trial paths that set them."""
    system, cost = runner.kernel.program.system, runner.kernel.cost
    cap, stalled, end, reached = 2**10, None, system.last_time(), math.inf
    last = None if system.is_continuous or end.is_infinite else int(end)
    while True:
        trial = attrs.evolve(runner, cap=cap, length=max(16, cap // 64) if stalled else 1).run(_PILOT_KEY, PILOT_PATHS)
        unfinished = trial.unfinished
        length = trial.steps / PILOT_PATHS
        if not unfinished:
            return attrs.evolve(runner, length=length, cap=max(64 * cap, int(BUDGET / 200 / cost))), trial
        if last is not None and last > 2**20:
            return attrs.evolve(runner, length=max(length, last * unfinished / PILOT_PATHS)), trial
        if system.is_continuous and end.is_finite:  # if the clock keeps its pace, every path will get to the end
            earlier, reached = reached, float(np.min(trial.outputs[-1][trial.statuses == UNFINISHED]))
            if reached > min(8 * earlier, cap * runner.time_step / 4):
                steps = cap * float(end) / reached
                length = max(length, steps * unfinished / PILOT_PATHS)
                return attrs.evolve(runner, length=length, cap=int(min(64 * steps, 2**62))), trial
        escaping = last is None and cap > 2**14 and unfinished == stalled and unfinished < PILOT_PATHS
        if escaping or (last is None and 16 * cap * max(unfinished, 16) * cost > BUDGET / 4):
            return attrs.evolve(runner, length=length, cap=cap), trial
        cap, stalled = 16 * cap, unfinished


def coarsest_step(runner: Runner) -> float:
    """A time step that cuts a typical path into a few parts. The kernel's last output must be the time."""
    step, divergence = 1 / _STEPS_IN_A_TYPICAL_PATH, None
    for _ in range(24):
        try:
            cap = 2**12 if divergence is None else 2**18
            trial = attrs.evolve(runner, time_step=step, cap=cap, length=8).run(_PILOT_KEY, 4 * PILOT_PATHS)
        except Diverged as error:
            if step < 1e-4:
                raise
            step, divergence = step / 8, error
            continue
        times = trial.outputs[-1][(trial.statuses == DONE) & (trial.outputs[-1] > 0)]
        if not len(times):
            if divergence is not None and trial.unfinished and np.max(trial.outputs[-1]) < 4 * divergence.time:
                raise divergence
            if divergence or not trial.unfinished or np.max(trial.outputs[-1]) < 2**10 * step:
                break
            step *= 64
            continue
        wanted = float(np.median(times)) / _STEPS_IN_A_TYPICAL_PATH
        if wanted > step / 2:
            system, horizon = runner.kernel.program.system, float(np.max(times))
            quickest = min(_quickest_change(system, horizon), time_across_a_bump(system, horizon))
            return min(step if divergence else wanted, quickest)
        step = wanted
    return step


def _quickest_change(system: System, horizon: float) -> float:
    """The least time in which a function of the clock crosses its range smoothly, or between two of its landmarks.

    A longer step could miss a brief rush.
    """
    quickest = math.inf
    if isinstance(flow := system.dynamics, Flow):  # a rate that decays between jumps is such a function too
        rated = (pair for pair in zip(system.coordinates, flow.drift, strict=True) if flow.jumps)
        slopes = (drift.diff(x) for x, drift in rated if any(mentions(jump.rate, [x]) for jump in flow.jumps))
        quickest = min((2 / abs(float(slope)) for slope in slopes if slope.is_number and slope), default=quickest)
    formulas, start = system.dynamics.formulas, dict(zip(system.coordinates, system.start, strict=True))
    for curve in curves([*formulas, *find(sympy.Function | sympy.Pow, *formulas)], TIME, [start]):
        course = course_of(curve, TIME, 0, horizon)
        quickest = min(quickest, course.crossing, np.diff(course.landmarks).min(initial=math.inf))
    return quickest
