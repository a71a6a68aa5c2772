"""What one path does, as formulas: how it begins, one step, when it ends, and what it gives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping

import attrs
from sympy import Expr

from procs.formulas.grain import Grain
from procs.formulas.lists import length_of
from procs.formulas.nodes import TRUE, Call
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import TIME, Internal, State
from procs.formulas.trees import find
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.model.dynamics import Formulas, Stepping
from procs.model.system import System

RECORDED = State.fixed("records")  # how many records a path has made; only a program that records has this state
PATH_NUMBER = State.fixed("path")  # within its chunk
STEP = Internal.fixed("dt")  # the longest time step; it gets its value at run time


@attrs.frozen(slots=False)
class Program:
    system: System
    begin: Mapping[State, Expr]  # formulas of draws
    step: Mapping[State, Expr]  # formulas of the old state and draws
    begin_checks: tuple[Requirement, ...]
    step_checks: tuple[Requirement, ...]
    output_checks: tuple[Requirement, ...]
    done: Expr
    settled: Expr
    outputs: Formulas
    traced: int = 0  # how many of the first outputs are recorded along the way
    is_stepped: bool = False  # whether the time step biases the results
    lasting_checks: tuple[Requirement, ...] = ()  # once one fails it goes on failing, so it is tested only at times
    is_careful: bool = False  # whether a failed step says which check it failed, and in what state
    is_lone: bool = False  # whether its kernel runs one path at a time, which is quicker for very few

    @functools.cached_property
    def width(self) -> int:
        """How many numbers the outputs are, since one may be a list."""
        return width_of(self.outputs)

    @property
    def traced_width(self) -> int:
        return width_of(self.outputs[: self.traced])

    @property
    def is_instant(self) -> bool:
        """Whether a path ends as it begins, and cannot fail."""
        return self.done is TRUE and not self.begin_checks and not self.traced

    @functools.cached_property
    def clock(self) -> tuple[State, ...]:
        """If all paths end together: the states that they share, which are worked out once for all."""
        shared = tuple(state for state in (TIME, RECORDED) if state in self.begin)
        formulas = [self.done, self.settled, *(values[state] for values in (self.begin, self.step) for state in shared)]
        return shared if set(find(State | Draw | Call, *formulas)) <= set(shared) and self.done is not TRUE else ()

    @property
    def grain(self) -> Grain:
        return Grain.of_states({state: (start, self.step[state]) for state, start in self.begin.items()})

    def rewritten(self, change: Callable[[Expr], Expr]) -> Program:
        return attrs.evolve(
            self,
            begin={state: change(value) for state, value in self.begin.items()},
            step={state: change(value) for state, value in self.step.items()},
            begin_checks=tuple(check.rewritten(change) for check in self.begin_checks),
            step_checks=tuple(check.rewritten(change) for check in self.step_checks),
            output_checks=tuple(check.rewritten(change) for check in self.output_checks),
            lasting_checks=tuple(check.rewritten(change) for check in self.lasting_checks),
            done=change(self.done),
            settled=change(self.settled),
            outputs=tuple(map(change, self.outputs)),
        )


def width_of(formulas: Iterable[Expr]) -> int:
    return sum(length_of(formula) or 1 for formula in formulas)


def program_of(system: System, step: Mapping[State, Expr], is_stepped: bool = False) -> Program:
    begin = system.initial()
    at_first, in_a_step, at_last = (
        tuple(check for check in checks if check.holds is not TRUE)
        for checks in (draw_requirements(begin.values()), system.requirements(), draw_requirements(system.outputs))
    )
    return Program(
        system, begin, step, at_first, in_a_step, at_last, system.done, system.settled, system.outputs, 0, is_stepped
    )


def stepping_program(system: System) -> Program:
    assert isinstance(system.dynamics, Stepping)
    return program_of(system, system.after_move(system.dynamics.following))
