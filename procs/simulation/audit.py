"""Trials of whether floats keep the value of what is asked. Only a formula that could lose it pays for a run."""

from __future__ import annotations

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.arrays import Floats
from procs.compiling.emitter import ROUNDING
from procs.errors import Declined
from procs.formulas.lists import length_of
from procs.formulas.nodes import Comparison, Modulo
from procs.formulas.rounding import LOST_DIGITS, Fragile
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find
from procs.simulation.chunks import Ended, Runner
from procs.simulation.compiled.layout import DONE
from procs.simulation.kernel import compile_program
from procs.simulation.pilot import BUDGET, PILOT_PATHS
from procs.simulation.program import Program

_KEY = (0, 0, 0)
_MOST_PATHS = 2048
_TOO_CLOSE = "its values differ by too little for floats of their size. Measure them from a number near them"
_LARGE, _FEWEST_UNITS = 10**7, 1000
_HARMLESS = 1e-5  # of an output's spread: the sampling error of 10¹⁰ paths


def require_digits(runner: Runner) -> None:
    """A second kernel gives the leaves of each fragile output too, from which its true values are worked out."""
    program = runner.kernel.program
    for output in program.outputs:
        if (fragile := Fragile.of(output)) is not None:
            rough, *leaves = _final_values(runner, output, *fragile.leaves)
            if _differ(fragile.values(np.array(leaves), rough)[0], rough):
                raise Declined(LOST_DIGITS)
    for remainder in filter(_has_a_large_number, find(Modulo, *program.outputs)):
        if not length_of(remainder) and np.any(np.abs(_final_values(runner, remainder.args[0])) > 2**53):
            raise Declined("it takes the remainder of a number past 2**53, where floats cannot count")
    if sides := _compared_with_large_numbers(program):
        for values in map(np.unique, _final_values(runner, *sides)):  # a comparison takes close values for equal
            slack = ROUNDING * np.abs(values).max(initial=0)
            if len(values) > 8 and np.ptp(values) < 1e5 * slack and np.median(np.diff(values)) < 10 * slack:
                raise Declined(_TOO_CLOSE)


def require_resolution(trial: Ended, variables: int) -> None:
    """A spread of a few units in the last place is mostly rounding."""
    for row in trial.outputs[:variables, trial.statuses == DONE]:
        if len(row) and np.isfinite(row).all() and 0 < np.ptp(row) < _FEWEST_UNITS * np.spacing(np.abs(row).max()):
            raise Declined(_TOO_CLOSE)


def _final_values(runner: Runner, *formulas: Expr) -> Floats:
    kernel = compile_program(attrs.evolve(runner.kernel.program, outputs=formulas))
    paths = int(np.clip(BUDGET / 64 / runner.path_cost, PILOT_PATHS, _MOST_PATHS))
    trial = attrs.evolve(runner, kernel=kernel).run(_KEY, paths)
    return trial.outputs[:, trial.statuses == DONE]


def _differ(true: Floats, rough: Floats) -> bool:
    is_changed, finite = (true != rough) & ~(np.isnan(true) & np.isnan(rough)), true[np.isfinite(true)]
    allowance = _HARMLESS * finite.std() + 1e-10 * np.abs(finite).mean() if len(finite) else 0.0
    return not np.abs(true[is_changed] - rough[is_changed]).sum() <= allowance * len(true)


def _compared_with_large_numbers(program: Program) -> list[Expr]:
    """The states in such comparisons, unless they are whole, which are compared exactly."""
    system = program.system
    tests = find(Comparison, *program.outputs, system.done, *(slot.update for slot in system.slots))
    current, states = {state.after: state for state in system.states}, find(State, *filter(_has_a_large_number, tests))
    read = (current.get(state, state) for state in states)
    return [x for x in read if x in program.begin and x != TIME and not length_of(x) and program.grain(x) != 1]


def _has_a_large_number(formula: Expr) -> bool:
    return any(one.is_finite and abs(one) > _LARGE for one in find(sympy.Number, formula))
