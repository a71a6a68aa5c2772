"""Long paths, read at regular times."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import sympy
from sympy import Expr, S

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.nodes import AtMost, Equal, Modulo, Where
from procs.formulas.numbers import to_float
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, rewrite
from procs.laws.draw import Draw, Fresh, redraw
from procs.laws.sampling import Accept
from procs.model.dynamics import World
from procs.model.lowering import lower_processes
from procs.model.monitors import InTheLimit
from procs.model.normal_form import normal_form
from procs.model.system import Slot
from procs.simulation.chunks import Runner
from procs.simulation.kernel import compile_program
from procs.simulation.program import PATH_NUMBER, RECORDED
from procs.simulation.recording import recorded_at

_MOST_VALUES = 2**22  # in one chunk of chains


class Schedule(NamedTuple):
    """Reading k comes at (first + k·gap)·unit. If they are staggered, the odd ones come a unit later."""

    unit: Expr
    first: int
    gap: int
    readings: int
    is_staggered: bool = False

    def time(self, number: Expr) -> Expr:
        return (self.first + self.gap * number + (Equal(Modulo(number, 2), 1) if self.is_staggered else 0)) * self.unit

    @property
    def end(self) -> Expr:
        return self.time(sympy.Integer(self.readings - 1))


class Readings(NamedTuple):
    values: Floats  # variables × chains × readings
    steps: int
    accepted: float  # the sum over the chains of the share of their proposals that were accepted


def in_time(variables: Sequence[Expr], world: World) -> Any:
    """The processes whose limits are meant. A draw that has no part in the paths is made afresh at each reading."""
    together = sympy.Tuple(*variables)
    lasting = set(find(Draw, *find(InTheLimit, together), *world.formulas))
    together = redraw(together, lambda draw: draw not in lasting, Fresh)
    return normal_form(rewrite(together, lambda node: node.args[0] if isinstance(node, InTheLimit) else None), world)


def states_behind(variables: Sequence[Expr], world: World) -> list[State]:
    """The coordinates that the variables depend on. Others, such as a tally of deaths, need have no limit."""
    used = lower_processes(in_time(variables, world), world, to_simulate=True).without_unused()
    return [state for source in world.sources for state in source.coordinates if state in used.coordinates]


@attrs.frozen(eq=False)
class Chains:
    runner: Runner
    schedule: Schedule
    is_sampler: bool

    @classmethod
    def of(cls, variables: Sequence[Expr], world: World, schedule: Schedule, seed: int, most: float = np.inf) -> Chains:
        system = lower_processes(in_time(variables, world), world, schedule.end, to_simulate=True).without_unused()
        accepts, accepted, begins = (
            find(Accept, *system.dynamics.formulas),
            State.new("accepted"),
            schedule.time(S.Zero),
        )
        share = sympy.Add(*accepts) / max(len(accepts), 1) / max(schedule.end - begins, S.One)
        system = attrs.evolve(
            system,
            slots=(*system.slots, Slot(accepted, S.Zero, accepted + Where(AtMost(begins, TIME), share, 0))),
            outputs=(*system.outputs, accepted, PATH_NUMBER, TIME),
            settled=system.done,
        )
        program = recorded_at(system, len(variables), schedule.time(RECORDED))
        runner = Runner(compile_program(program, most), seed, length=to_float(schedule.end / schedule.unit))
        return cls(runner, schedule, bool(accepts)).at_step(to_float(schedule.unit))

    def at_step(self, time_step: float) -> Chains:
        if not self.runner.kernel.program.is_stepped:
            return self
        runner = attrs.evolve(self.runner, time_step=time_step, length=to_float(self.schedule.end) / time_step)
        return attrs.evolve(self, runner=runner)

    @property
    def chunk_size(self) -> int:
        runner, values = self.runner, self.schedule.readings * self.runner.kernel.program.traced
        return max(1, min(runner.chunk_size // 4, _MOST_VALUES // values))


def read_chains(runner: Runner, schedule: Schedule, key: tuple[int, ...], chains: int) -> Readings:
    count, traced = schedule.readings, runner.kernel.program.traced
    records = np.empty((traced, chains * count))
    ended = runner.run(key, chains, np.arange(chains + 1) * count, records)
    if ended.unfinished:
        raise Declined("its jumps come so fast that a path cannot be followed until it settles, if it ever does")
    return Readings(records.reshape(traced, chains, count), ended.steps, float(ended.outputs[traced].sum()))
