"""X[oo] by simulation: averages along chains that have settled, with an error from the scatter of batch means.

A batch is a whole chain, or where there are few chains a stretch of one that is far longer than its memory.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from typing import NamedTuple

import attrs
import numpy as np
import sympy

from procs.arrays import Floats
from procs.errors import Declined, ModelError, NoSimulatedAnswer
from procs.formulas.nodes import TRUE, Where, is_condition
from procs.formulas.numbers import number, to_float
from procs.model.dynamics import World
from procs.model.landscape import landscape_of
from procs.model.query import Estimand, Mean, QuantileOf
from procs.model.targets import Target
from procs.simulation.batching import Batched, Batcher
from procs.simulation.chains import Chains, Schedule
from procs.simulation.chunks import after_chunks
from procs.simulation.diagnostics import r_hat
from procs.simulation.estimate import ENLARGEMENT, MOST_FOR_A_QUANTILE, Estimate, Mixing, Options
from procs.simulation.pilot import BUDGET
from procs.simulation.places import placed
from procs.simulation.settling import Settling, settling
from procs.simulation.tails import QUANTILE_REACHES, mean_doubt, quantile_error, require_a_variance, widening, wobble
from procs.simulation.tally import value_and_slopes

FEWEST_BATCHES, _MANY_BATCHES = 8, 256
_GROUPS = 1024  # batches beyond this many are added to earlier ones, so memory does not grow with the chains
_MEMORIES_IN_A_BATCH = 16
_MOST_READINGS = 2**22  # of one chain
_KEPT = 2**19


class Plan(NamedTuple):
    chains: Chains
    batcher: Batcher


def planned(estimand: Estimand, world: World, options: Options) -> Plan:
    variables = [Where(estimand.given, variable, 0) for variable in estimand.variables]
    variables += [estimand.given] * (estimand.given is not TRUE)
    if not world.is_continuous and any(time is not None and time % 1 for time in (options.steps, options.burn_in)):
        raise ModelError("in discrete time, steps and burn_in must be whole numbers.")
    _require_a_light_target(estimand, world)
    found = settling(variables, world, options, 20 * (options.steps or 0) * (options.paths or 1))
    burn_in, length = _lengths(found, options)
    memory = found.memory if found.memory < math.inf else found.burn_in / 8
    gap = max(1 if options.steps else int(memory / 4), math.ceil(length / _MOST_READINGS))
    schedule = Schedule(found.unit, burn_in + gap, gap, max(length // gap, 1))
    chains = Chains.of(variables, world, schedule, options.seed, options.paths or math.inf)
    count = options.paths or int(np.clip(BUDGET / 16 / chains.runner.path_cost, FEWEST_BATCHES, 64))
    batches = max(
        1,
        min(
            int(length / found.memory / _MEMORIES_IN_A_BATCH), _wanted_batches(options) // count, schedule.readings // 2
        ),
    )
    if count * batches < FEWEST_BATCHES:
        remedy = f"Use at least {FEWEST_BATCHES} paths"
        if found.memory < math.inf:
            needed = burn_in + found.memory * _MEMORIES_IN_A_BATCH * math.ceil(FEWEST_BATCHES / count)
            remedy += f", or about steps={1.2 * to_float(needed * found.unit):.2g}"
        raise NoSimulatedAnswer(f"so few chains of this length do not see enough of the law for an error bar. {remedy}")
    return Plan(chains, Batcher.around(estimand, schedule, batches, found.values))


def _wanted_batches(options: Options) -> int:
    """A second attempt has more chains, and they must not be the shorter for that."""
    return int(64 * ENLARGEMENT**options.attempt)


def _require_a_light_target(estimand: Estimand, world: World) -> None:
    """A chain explores a heavy tail so slowly that its own values do not show it. A sampler's target does."""
    target = Target.of(world)
    if target is None or isinstance(estimand, QuantileOf):
        return
    for product in estimand.products(estimand.variables):
        if not is_condition(product) and (asked := target.asked(Where(estimand.given, product, 0))) is not None:
            with contextlib.suppress(Declined):
                landscape = landscape_of(target)
                if landscape.hills and landscape.outweighs_the_tails(asked):
                    raise NoSimulatedAnswer(
                        "under the target's heavy tail it has no variance, and perhaps no mean, so no error bar would "
                        "be honest. Call numeric(), or ask for a probability or a quantile"
                    )


def _lengths(found: Settling, options: Options) -> tuple[int, int]:
    """Of the burn-in and of what follows it, in units."""
    steps, burn_in = (
        None if t is None else int(sympy.ceiling(number(t) / found.unit)) for t in (options.steps, options.burn_in)
    )
    if burn_in is None:
        burn_in = found.burn_in if steps is None else min(found.burn_in, steps // 2)
    if steps is not None:
        length = steps - burn_in
    else:
        length = 4 * found.burn_in
        if found.memory < math.inf and options.paths:
            length = max(length, int(found.memory * _MEMORIES_IN_A_BATCH * _wanted_batches(options) / options.paths))
    if found.unsettled - burn_in > length / 1000:
        time = to_float(found.unit * found.unsettled)
        raise NoSimulatedAnswer(
            f"at the time {time:,.6g} its law still depends on the start. Use a longer burn-in, such as "
            f"burn_in={3 * time:.6g}, or leave out steps= and burn_in="
        )
    return burn_in, length


class Batches:
    """Chains at one time step, and their summary."""

    def __init__(
        self, estimand: Estimand, plan: Plan, time_step: float, key: tuple[int, ...], options: Options
    ) -> None:
        self.estimand, self.batcher, self.batches, self.key = estimand, plan.batcher, plan.batcher.batches, key
        chains = plan.chains.at_step(time_step)
        self.runner = placed(chains.runner, options.place)
        self.chains = attrs.evolve(chains, runner=self.runner)
        self.chunks = self.paths = self.steps = self.kept_readings = 0
        self.accepted = 0.0
        self.sums: Floats | None = None
        self.kept: list[Floats] = []

    @property
    def path_cost(self) -> float:
        steps = self.steps / self.paths if self.paths else self.runner.length
        return self.runner.kernel.cost * steps + 10 * self.chains.schedule.readings

    @property
    def most_paths(self) -> float:
        return MOST_FOR_A_QUANTILE // self.chains.schedule.readings if self.is_quantile else math.inf

    @property
    def is_quantile(self) -> bool:
        return isinstance(self.estimand, QuantileOf)

    def grow_to(self, paths: int) -> None:
        numbers = after_chunks(self.chunks, paths - self.paths, self.chains.chunk_size)
        room = (MOST_FOR_A_QUANTILE if self.is_quantile else _KEPT) - self.kept_readings
        work = functools.partial(self.batcher.run, self.key, numbers.start + room / self.chains.schedule.readings)
        with self.runner.meter.running("simulating", paths - self.paths):
            for part in self.runner.spread(work, numbers, self.batcher.values_in_a_chain):
                self.add(part)

    def add(self, part: Batched) -> None:
        self.sums = np.zeros((_GROUPS, *part.sums.shape[1:])) if self.sums is None else self.sums
        np.add.at(self.sums, (self.paths * self.batches + np.arange(len(part.sums))) % _GROUPS, part.sums)
        self.kept += part.kept
        self.kept_readings += sum(values[0].size for values in part.kept)
        self.chunks, self.paths = self.chunks + len(part.accepted), self.paths + len(part.sums) // self.batches
        self.steps += part.steps
        self.accepted = functools.reduce(operator.add, part.accepted, self.accepted)

    def estimate(self, thorough: bool = False) -> Estimate:
        assert self.sums is not None
        sums = self.sums[: self.paths * self.batches]
        count = sums[..., 0].sum()
        if np.count_nonzero(sums[..., 0].sum(axis=1)) < FEWEST_BATCHES:
            return Estimate(math.nan, math.inf, self.paths)
        kept = np.hstack(self.kept)
        result = self.quantile(kept) if self.is_quantile else self.smooth(sums, count, kept, thorough)
        if not thorough:
            return result
        stride = max(1, kept.shape[2] // _KEPT)
        shown = kept[:, : max(1, _KEPT // kept.shape[2]), ::stride]
        worst = max(map(r_hat, shown)) if shown.shape[2] >= 4 else math.inf  # inf too if every chain is at rest
        size = (result.spread / result.sampling) ** 2 if result.sampling else float(len(sums))
        accepted = self.accepted / self.paths if self.chains.is_sampler else None
        return attrs.evolve(result, mixing=Mixing(size, worst if worst < math.inf else None, accepted))

    def errors(self, deviations: Floats, count: float) -> tuple[float, float, float]:
        """From sums about a mean in batches × halves: its standard error, any drift between the halves, the wobble."""
        batches = len(deviations)
        wholes, changes = deviations @ [1, 1], deviations @ [1, -1]
        error, noise = (
            widening(sums, batches) * math.sqrt(batches) * float(np.std(sums, ddof=1)) / count
            for sums in (wholes, changes)
        )
        drift = abs(float(np.sum(changes))) / count
        return error, 2 * drift if drift > 3.5 * noise and self.batches == 1 else 0.0, wobble(wholes, batches)

    def smooth(self, sums: Floats, count: float, kept: Floats, thorough: bool) -> Estimate:
        means = sums[..., 1:].sum(axis=(0, 1)) / count
        value, slopes = value_and_slopes(self.estimand, means, self.batcher.origins)
        deviations = (sums[..., 1:] - sums[..., :1] * means) @ slopes
        error, drift, unsure = self.errors(deviations, count)
        first = kept[:, : max(1, _KEPT // 4 // kept.shape[2])]
        terms = np.tensordot(slopes, self.batcher.products(first), 1)[self.batcher.given(first) != 0]
        spread = float(terms.std()) if len(terms) else 0.0
        doubt = "its average was still drifting along the chains" if drift > 4 * error else None
        if isinstance(self.estimand, Mean) and is_condition(self.estimand.variables[0]):
            return attrs.evolve(self.probability(min(max(value, 0.0), 1.0), error, drift, count), wobble=unsure)
        if thorough and len(terms):
            require_a_variance(terms)
            doubt = doubt or mean_doubt(terms, len(terms), spread or error)
            if len(sums) >= _MANY_BATCHES:  # a chain that has come to rest repeats its value, which hides a long tail
                doubt = doubt or mean_doubt(deviations.sum(axis=1), len(sums), error)
        return Estimate(value, error, self.paths, spread=spread, bias=drift, doubt=doubt, wobble=unsure)

    def probability(self, value: float, error: float, drift: float, count: float) -> Estimate:
        """With few hits, it counts as so many independent trials: one for each batch, if there are no hits at all."""
        spread = math.sqrt(value * (1 - value))
        trials = round(min(count, (spread / error) ** 2)) if error else self.paths * self.batches
        hits = round(value * trials)
        if min(hits, trials - hits) >= 30:
            return Estimate(value, error, self.paths, spread=spread, bias=drift)
        error = max(error, math.sqrt(min(hits, trials - hits) + 1) / (trials + 2))
        return Estimate(value, error, self.paths, spread=error * math.sqrt(trials), bias=drift, counts=(hits, trials))

    def quantile(self, kept: Floats) -> Estimate:
        """The error comes from the quantiles at a few standard errors of the cdf on either side."""
        assert isinstance(self.estimand, QuantileOf)
        given, level = self.batcher.given(kept), to_float(self.estimand.level)
        values = kept[0][given != 0]
        middle = float(np.quantile(values, level, method="inverted_cdf"))
        tests = (kept[0] <= middle, kept[0] < middle)
        errors = (self.errors(self.batcher.in_batches((t - t[given != 0].mean()) * given), len(values)) for t in tests)
        noise, unsure = max((math.hypot(error, drift), unsure) for error, drift, unsure in errors)
        reaches = QUANTILE_REACHES * noise
        if not reaches[-1] < level < 1 - reaches[-1]:
            return Estimate(math.nan, math.inf, self.paths)
        error = quantile_error(middle, *np.quantile(values, [level - reaches, level + reaches], method="inverted_cdf"))
        size = level * (1 - level) / noise**2 if noise else len(values)
        return Estimate(middle, error, self.paths, spread=error * math.sqrt(size), wobble=unsure)
