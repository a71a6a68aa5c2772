"""The paths behind one estimand.

Where a time step biases them, they are run at two steps, to measure and shrink that bias.
"""

from __future__ import annotations

import math

import attrs
import sympy
from sympy import Expr

from procs.errors import NoSimulatedAnswer
from procs.formulas.nodes import STEPS, TRUE, AllOf, Comparison, Equal, Extreme, Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find
from procs.model.dynamics import Flow, World
from procs.model.logarithms import in_logarithms
from procs.model.lowering import lower
from procs.model.monitors import At, First, InTheLimit, Monitor, RunningMax, is_random
from procs.model.query import Correlation, Covariance, Estimand, QuantileOf
from procs.simulation.audit import require_digits, require_resolution
from procs.simulation.bridges import Bridge
from procs.simulation.chunks import Runner, after_chunks
from procs.simulation.compiled.layout import HOPELESS
from procs.simulation.estimate import MOST_FOR_A_QUANTILE, Estimate, Options, Place
from procs.simulation.kernel import Diverged, Kernel, compile_program
from procs.simulation.long_run import FEWEST_BATCHES, Batches, planned
from procs.simulation.pilot import BUDGET, calibrated, coarsest_step, program_for
from procs.simulation.places import placed
from procs.simulation.tally import KEPT_OF_A_LONG_TAIL, Summariser, Tally

_REFINEMENT = 4
_LONGEST_PATH = 2**21  # steps; a time step is not shortened past this
_MOST_DIVERGENCES = 6
_FEWEST_PATHS = 256


class Sample:
    """Paths of one kernel at one time step."""

    def __init__(self, estimand: Estimand, runner: Runner, key: tuple[int, ...], place: Place) -> None:
        runner, trial = calibrated(runner)
        self.runner, self.key, self.local_runner = placed(runner, place), key, runner
        self.tally = Tally.around(estimand, trial)
        if isinstance(estimand, Covariance | Correlation):
            require_resolution(trial, len(estimand.variables))
        # Paths that were on their way to a fixed time have been given a higher cap than the trial had.
        is_given_up = runner.cap < 2**62 and runner.cap * trial.unfinished <= 2 * trial.steps
        if is_given_up and not runner.kernel.program.is_stepped and HOPELESS not in trial.statuses:
            self.tally.require_finished(trial.unfinished, len(trial.statuses))

    @property
    def paths(self) -> int:
        return self.tally.paths

    @property
    def most_paths(self) -> float:
        return MOST_FOR_A_QUANTILE if isinstance(self.tally.estimand, QuantileOf) else math.inf

    def estimate(self, thorough: bool = False) -> Estimate:
        if thorough:
            self.require_a_variance()
        return self.tally.estimate(thorough)

    def require_a_variance(self) -> None:
        """In a small sample a lognormal tail looks like a power, so a larger one has the last word."""
        try:
            self.tally.require_a_variance()
        except NoSimulatedAnswer:
            if (paths := int(min(KEPT_OF_A_LONG_TAIL, BUDGET / 4 / self.path_cost))) < 2 * self.paths:
                raise
            larger = Sample(self.tally.estimand, self.local_runner, self.key, Place(self.runner.workers))
            larger.grow_to(paths)
            larger.tally.require_a_variance()

    @property
    def path_cost(self) -> float:
        """In nanoseconds."""
        if not self.tally.paths:
            return self.runner.path_cost
        return self.runner.kernel.cost * self.tally.steps / self.tally.paths + 1

    def grow_to(self, paths: int) -> None:
        tally, size = self.tally, self.runner.chunk_size
        with self.runner.meter.running("simulating", paths - tally.paths):
            while tally.paths < paths:
                # While the tally keeps values it grows by stages, so that few are sent back only to be dropped.
                stage = size * math.ceil(8 * max(tally.room, tally.paths) / size) if tally.room else paths
                numbers = after_chunks(tally.chunks, min(stage, paths - tally.paths), size)
                summariser = Summariser(tally.estimand, tally.origins, self.key, bool(tally.room))
                for part in self.runner.spread(summariser, numbers, summariser.keeps_values):
                    tally.add(part)


def _has_a_density(process: Expr, world: World) -> bool:
    if not isinstance(process, State) or not isinstance(flow := (source := world.source_of(process)).dynamics, Flow):
        return False
    return any(row[source.coordinates.index(process)].is_nonzero for row in flow.noise)


def _has_broken_noise(world: World) -> bool:
    """Whether a volatility jumps at some level of the state."""
    flows = (source.dynamics for source in world.sources if isinstance(source.dynamics, Flow))
    breaks = find(Comparison | sympy.sign | sympy.floor, *(one for flow in flows for row in flow.noise for one in row))
    return bool(set(find(State, *breaks)) - {TIME})


def _with_straight_barriers(estimand: Estimand, world: World) -> tuple[Estimand, World]:
    """A price crosses a level when its logarithm does, and that is a Brownian bridge between steps."""
    changed = (
        in_logarithms(estimand, world, lambda x: x.is_number and x.is_positive)
        if contains(estimand, First | RunningMax)
        else None
    )
    if changed is None:
        return estimand, world
    watched = (*(one.args[0] for one in find(First | Monitor, changed[0])), *changed[1].formulas)
    return (estimand, world) if any(contains(one, State) for one in find(sympy.exp, *watched)) else changed


def kernel_for(estimand: Estimand, world: World) -> Kernel:
    for test in (part for part in AllOf.parts(estimand.given) if isinstance(part, Equal)):
        seen = find(At, test, skip=At)
        if (
            len(seen) == 1
            and not find(Comparison | Extreme | STEPS, *test.args, skip=At)
            and not is_random(seen[0].args[1])
            and seen[0].args[1] != 0
            and _has_a_density(seen[0].args[0], world)
        ):
            raise NoSimulatedAnswer(
                "its condition sets a continuous variable equal to one value, which no path will meet"
            )
    estimand, world = _with_straight_barriers(estimand, world)
    given, variables = estimand.given, list(estimand.variables)
    if given is not TRUE:
        variables = [*(Where(given, variable, 0) for variable in variables), given]
    system = lower(variables, world, to_simulate=True)
    if system.is_continuous:
        system = attrs.evolve(system, outputs=(*system.outputs, TIME))
    return compile_program(program_for(system.without_unused()))


class Levels:
    """`samples` has one member if the scheme is exact; otherwise a coarse one and a fine one."""

    def __init__(self, estimand: Estimand, world: World, options: Options, number: int) -> None:
        self.estimand, self.options, self.number = estimand, options, number
        self.plan = planned(estimand, world, options) if contains(estimand, InTheLimit) else None
        self.runner = self.plan.chains.runner if self.plan else Runner(kernel_for(estimand, world), options.seed)
        self.is_stepped = self.runner.kernel.program.is_stepped
        self.next_step = math.inf
        if self.is_stepped:
            self.next_step = 2 * self.runner.time_step if self.plan else coarsest_step(self.runner)
        # The gap between two steps, over the finer one's bias, which shrinks like the step.
        self.gap_ratio = _REFINEMENT - 1.0
        if _has_broken_noise(world):  # then it shrinks like the root of the step, and only once that is very short
            self.gap_ratio, self.next_step = math.sqrt(_REFINEMENT) - 1, self.next_step / 64
        elif Bridge.is_curved(self.runner.kernel.program.system):  # then it may shrink like the root
            self.gap_ratio, self.next_step = math.sqrt(_REFINEMENT) - 1, self.next_step / _REFINEMENT
        self.made = self.divergences = 0
        self.samples: list[Sample | Batches] = []
        self.grow_to(0)
        if isinstance(coarsest := self.samples[0], Sample):
            require_digits(coarsest.local_runner)

    @property
    def path_cost(self) -> float:
        return sum(sample.path_cost for sample in self.samples)

    @property
    def fewest_paths(self) -> int:
        return FEWEST_BATCHES if self.plan else _FEWEST_PATHS

    def sample_at(self, time_step: float) -> Sample | Batches:
        key = (1 + self.options.attempt, self.number, self.made)
        if self.plan:
            return Batches(self.estimand, self.plan, time_step, key, self.options)
        return Sample(self.estimand, attrs.evolve(self.runner, time_step=time_step), key, self.options.place)

    def grow_to(self, paths: int) -> None:
        while True:
            try:
                while len(self.samples) < 1 + self.is_stepped:
                    step, self.next_step, self.made = self.next_step, self.next_step / _REFINEMENT, self.made + 1
                    self.samples.append(self.sample_at(step))
                for sample in self.samples:
                    sample.grow_to(paths)
                return
            except Diverged:
                self.divergences += 1
                if not self.is_stepped or self.divergences > _MOST_DIVERGENCES:
                    raise
                self.samples = self.samples[1:]

    def gap(self) -> tuple[float, float]:
        """The difference between the two steps' estimates, and its standard error."""
        try:
            coarse, fine = (sample.estimate() for sample in self.samples)
        except NoSimulatedAnswer:
            self.samples[-1].estimate()
            return math.inf, 0.0
        return 0.0 if coarse.value == fine.value else abs(coarse.value - fine.value), math.hypot(
            coarse.error, fine.error
        )

    def is_biased(self, final_paths: float) -> bool:
        """Whether the bias shows, and would matter beside the sampling error of this many paths."""
        if not self.is_stepped:
            return False
        gap, noise = self.gap()
        return gap > 2.5 * noise and gap / self.gap_ratio > 0.35 * noise * math.sqrt(
            self.samples[-1].paths / final_paths
        )

    @property
    def can_refine(self) -> bool:
        return self.samples[-1].runner.length * _REFINEMENT <= _LONGEST_PATH

    def refine(self) -> None:
        paths = self.samples[-1].paths
        self.samples = self.samples[1:]
        self.grow_to(paths)

    def estimate(self, thorough: bool = False) -> Estimate:
        estimate = self.samples[-1].estimate(thorough)
        if not self.is_stepped:
            return estimate
        gap, noise = self.gap()
        if gap > 4 * noise:  # even a bias that shrinks like the root of the step is no more than the gap
            return attrs.evolve(
                estimate, bias=gap, doubt="the time step could not be made short enough within the budget"
            )
        return attrs.evolve(
            estimate, bias=estimate.bias + (gap / self.gap_ratio if math.isfinite(estimate.sampling) else 0.0)
        )
