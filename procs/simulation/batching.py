"""Chains cut into batches and summed. This runs where the chains do, so that few readings need to travel."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from procs.arrays import Floats
from procs.errors import NoSimulatedAnswer, Undefined
from procs.formulas.nodes import TRUE
from procs.model.messages import NO_VALUE
from procs.model.query import Estimand, QuantileOf
from procs.simulation.chains import Schedule, read_chains
from procs.simulation.chunks import Runner, chunks_of


class Batched(NamedTuple):
    """What some consecutive chunks of chains add."""

    sums: Floats  # batches × their two halves × the condition and the products
    kept: list[Floats]  # the readings of the chunks that keep them
    accepted: list[float]  # for each chunk
    steps: int


@attrs.frozen(eq=False)
class Batcher:
    """Values are variables × chains × readings, with the condition as the last variable if there is one."""

    estimand: Estimand
    schedule: Schedule
    batches: int  # in each chain
    origins: Floats

    @classmethod
    def around(cls, estimand: Estimand, schedule: Schedule, batches: int, trial: Floats) -> Batcher:
        uncentred = cls(estimand, schedule, batches, np.zeros(len(estimand.variables)))
        met = uncentred.given(trial) != 0
        origins = [np.median(row[met][:4096]) if met.any() else 0.0 for row in trial[: len(estimand.variables)]]
        return attrs.evolve(uncentred, origins=np.nan_to_num(origins, posinf=0.0, neginf=0.0))

    @property
    def values_in_a_chain(self) -> int:
        products = () if isinstance(self.estimand, QuantileOf) else self.estimand.products(self.estimand.variables)
        return 2 * self.batches * (1 + len(products))

    def run(self, key: tuple[int, ...], kept_below: float, runner: Runner, paths: range) -> Batched:
        sums, kept, accepted, steps = [], [], [], 0
        for first, chunk in zip(paths, chunks_of(paths, key), strict=True):
            readings = read_chains(runner, self.schedule, *chunk)
            sums.append(self.sums(readings.values))
            kept += [readings.values] * (first < kept_below)
            accepted.append(readings.accepted)
            steps += readings.steps
        return Batched(np.vstack(sums), kept, accepted, steps)

    def sums(self, values: Floats) -> Floats:
        if np.isnan(values).any():
            raise Undefined(NO_VALUE)
        sums = np.stack([self.in_batches(row) for row in (self.given(values), *self.products(values))], axis=-1)
        if not np.isfinite(sums).all():
            raise NoSimulatedAnswer("on some paths the value is infinite, or too large for a float")
        return sums

    def given(self, values: Floats) -> Floats:
        return np.ones(values.shape[1:]) if self.estimand.given is TRUE else values[-1]

    def in_batches(self, terms: Floats) -> Floats:
        """From chains × readings to the sums over batches × their two halves."""
        cuts = np.arange(2 * self.batches) * terms.shape[1] // (2 * self.batches)
        sums = np.add.reduceat(terms, cuts, axis=1) * (np.diff(cuts, append=terms.shape[1]) > 0)
        return sums.reshape(-1, 2)

    def products(self, values: Floats) -> list[Floats]:
        """About an origin, so that a large mean costs a spread no digits. They are 0 where the condition fails."""
        rows = (values[: len(self.origins)] - self.origins[:, None, None]) * self.given(values)
        return [] if isinstance(self.estimand, QuantileOf) else list(self.estimand.products(list(rows)))
