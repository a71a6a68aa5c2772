"""The summary of many paths, in memory that does not grow with them, and the estimate that it gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import sympy

from procs.arrays import Floats
from procs.errors import NoSimulatedAnswer, Undefined
from procs.formulas.nodes import TRUE, is_condition
from procs.formulas.numbers import to_float
from procs.model.messages import BOTH_INFINITIES, MAY_NEVER_COME, NO_VALUE
from procs.model.query import Estimand, Mean, QuantileOf
from procs.simulation.chunks import Ended, Runner, chunks_of
from procs.simulation.compiled.driver import sums_of_products
from procs.simulation.compiled.layout import DONE, HOPELESS, UNFINISHED
from procs.simulation.estimate import MOST_FOR_A_QUANTILE, Estimate
from procs.simulation.tails import (
    QUANTILE_REACHES,
    mean_doubt,
    needs_a_longer_look,
    quantile_error,
    require_a_variance,
    widening,
    wobble,
)

_KEPT, KEPT_OF_A_LONG_TAIL = 2**17, 2**21  # values, to judge the tails by


class Part(NamedTuple):
    """What some consecutive chunks add."""

    paths: int
    unfinished: int
    steps: int
    sums: Floats  # a matrix for each chunk: adding them one by one gives the same digits however chunks are grouped
    rows: Floats
    infinite: frozenset[float]

    @classmethod
    def joined(cls, parts: Sequence[Part]) -> Part:
        if len(parts) == 1:
            return parts[0]
        paths, unfinished, steps, sums, rows, infinite = zip(*parts, strict=True)
        return cls(
            sum(paths), sum(unfinished), sum(steps), np.vstack(sums), np.hstack(rows), frozenset().union(*infinite)
        )


@attrs.frozen(eq=False)
class Summariser:
    """Runs where the paths do. Their outputs are the variables, and then the condition if there is one."""

    estimand: Estimand
    origins: Floats  # of the variables: a spread is measured about these, so that a large mean costs it no digits
    key: tuple[int, ...]
    keeps_values: bool

    def __call__(self, runner: Runner, paths: range) -> Part:
        return Part.joined([runner.summary(self, *chunk) for chunk in chunks_of(paths, self.key)])

    @property
    def needs_only_sums(self) -> bool:
        return isinstance(self.estimand, Mean) and self.estimand.given is TRUE and not self.keeps_values

    def from_sums(self, sums: Floats) -> Part:
        return Part(int(sums[0, 0]), 0, int(sums[0, 0]), sums[None], np.empty((1, 0)), frozenset())

    def summarise(self, ended: Ended) -> Part:
        rows, statuses = _usable(self.estimand, ended)
        infinite: frozenset[float] = frozenset()
        if isinstance(self.estimand, Mean | QuantileOf):
            sums = sums_of_products(rows, self.origins)
        else:
            rows = np.array(self.estimand.products(list(rows - self.origins[:, None])))
            sums = sums_of_products(rows, np.zeros(len(rows)))
        if not np.isfinite(sums).all():
            infinite = self.infinities(rows, statuses)
        kept = rows if self.keeps_values else np.empty((len(rows), 0))
        return Part(len(ended.statuses), ended.unfinished, ended.steps, sums[None], kept, infinite)

    def infinities(self, rows: Floats, statuses: Floats) -> frozenset[float]:
        if np.isnan(rows).any():
            raise Undefined(MAY_NEVER_COME if np.any(statuses[np.isnan(rows).any(axis=0)] == HOPELESS) else NO_VALUE)
        if isinstance(self.estimand, QuantileOf):
            return frozenset()
        endless = np.isinf(rows[0])
        if not isinstance(self.estimand, Mean) or not endless.any() or np.any(statuses[endless] == DONE):
            raise NoSimulatedAnswer("on some paths the value is infinite, or too large for a float")
        return frozenset(np.unique(rows[0][endless]).tolist())


@attrs.define(eq=False)
class Tally:
    estimand: Estimand
    origins: Floats
    room: int  # how many more values it will keep
    chunks: int = 0
    paths: int = 0
    unfinished: int = 0
    steps: int = 0
    sums: Floats = attrs.field(factory=lambda: np.zeros((1, 1)))
    kept: list[Floats] = attrs.field(factory=list)
    infinite: frozenset[float] = frozenset()

    @classmethod
    def around(cls, estimand: Estimand, trial: Ended) -> Tally:
        rows, _ = _usable(estimand, trial)
        medians = [np.median(row[np.isfinite(row)]) if np.isfinite(row).any() else 0.0 for row in rows]
        if _is_probability(estimand):
            return cls(estimand, np.zeros(1), 0)
        return cls(estimand, np.array(medians), MOST_FOR_A_QUANTILE if isinstance(estimand, QuantileOf) else _KEPT)

    def keep(self, rows: Floats) -> None:
        rows, later = rows[:, : self.room], rows[:, self.room :]
        self.kept.append(rows)
        self.room -= rows.shape[1]
        if not self.room and sum(part.shape[1] for part in self.kept) == _KEPT:
            values = np.hstack(self.kept)
            if np.isfinite(values).all() and any(map(needs_a_longer_look, values)):
                self.room = KEPT_OF_A_LONG_TAIL - _KEPT
                self.keep(later)

    def add(self, part: Part) -> None:
        if self.room:
            self.keep(part.rows)
        self.sums = np.cumsum(np.vstack([self.sums[None], part.sums]) if self.paths else part.sums, axis=0)[-1]
        self.chunks += len(part.sums)
        self.paths, self.unfinished, self.steps = (
            self.paths + part.paths,
            self.unfinished + part.unfinished,
            self.steps + part.steps,
        )
        self.infinite |= part.infinite

    @property
    def count(self) -> int:
        """Of the finished paths that meet the condition."""
        return int(self.sums[0, 0])

    def estimate(self, thorough: bool = False) -> Estimate:
        """`thorough` looks at the tails too, which takes a few milliseconds."""
        if len(self.infinite) > 1:
            raise Undefined(BOTH_INFINITIES)
        if self.infinite:
            return Estimate(min(self.infinite), 0.0, self.paths, self.unfinished)
        self.require_finished(self.unfinished, self.paths)
        if self.count < 2:
            return Estimate(math.nan, math.inf, self.paths, self.unfinished)
        if _is_probability(self.estimand):
            return self.probability()
        return self.quantile() if isinstance(self.estimand, QuantileOf) else self.smooth(thorough)

    def require_finished(self, unfinished: int, paths: int) -> None:
        if unfinished == paths and _is_probability(self.estimand):
            raise NoSimulatedAnswer(f"{paths:,} of {paths:,} paths had not finished when their steps ran out")
        if unfinished and not _is_probability(self.estimand) and not isinstance(self.estimand, QuantileOf):
            raise NoSimulatedAnswer(
                f"{unfinished:,} of {paths:,} paths had not finished when their steps ran out, and a mean without them "
                "would be biased. The time may be infinite, or have no mean; bound it with minimum(T, n)"
            )

    def probability(self) -> Estimate:
        hits, trials = round(self.sums[0, 1]), self.count + self.unfinished
        low, high = hits / trials, (hits + self.unfinished) / trials
        centre = ((low + high) / 2 * trials + 2) / (trials + 4)  # Agresti and Coull's, which holds with few hits
        spread = math.sqrt(centre * (1 - centre))
        sampling, bracket = spread / math.sqrt(trials), (high - low) / 2
        return Estimate((low + high) / 2, sampling, self.paths, self.unfinished, spread, bracket, counts=(hits, trials))

    def smooth(self, thorough: bool) -> Estimate:
        """A function of means, with its error by the delta method."""
        means = self.sums[0, 1:] / self.count
        covariance = (self.sums[1:, 1:] - self.count * np.outer(means, means)) / (self.count - 1)
        value, slopes = value_and_slopes(self.estimand, means, self.origins)
        spread = math.sqrt(max(0.0, float(slopes @ covariance @ slopes)))
        terms = np.concatenate([slopes @ rows for rows in self.kept])
        error = widening(terms, self.count) * spread / math.sqrt(self.count)
        doubt = mean_doubt(terms, self.count, spread) if thorough else None
        return Estimate(float(value), error, self.paths, 0, spread, doubt=doubt, wobble=wobble(terms, self.count))

    def require_a_variance(self) -> None:
        if self.kept and self.count > 1 and not self.infinite and not isinstance(self.estimand, QuantileOf):
            _, slopes = value_and_slopes(self.estimand, self.sums[0, 1:] / self.count, self.origins)
            require_a_variance(np.concatenate([slopes @ rows for rows in self.kept]))

    def quantile(self) -> Estimate:
        """The error comes from the order statistics on either side. Unfinished paths count against each end."""
        assert isinstance(self.estimand, QuantileOf)
        values, level = np.concatenate([rows[0] for rows in self.kept]), to_float(self.estimand.level)
        total = len(values) * (1 + self.unfinished / self.count)
        reaches = np.maximum(QUANTILE_REACHES * math.sqrt(total * level * (1 - level)), 1)
        lows, middle, highs = ranks = [
            np.ceil(level * total + shift).astype(int) - 1
            for shift in (len(values) - total - reaches, np.zeros(1), reaches + 1)
        ]
        if lows[-1] < 0 or highs[-1] >= len(values):
            return Estimate(math.nan, math.inf, self.paths, self.unfinished)
        values.partition(np.concatenate(ranks))
        value = float(values[middle[0]])
        error = quantile_error(value, values[lows], values[highs])
        return Estimate(value, error, self.paths, self.unfinished, error * math.sqrt(total))


def value_and_slopes(estimand: Estimand, means: Floats, origins: Floats) -> tuple[float, Floats]:
    """From the means of its products, taken about the origins; with its slope in each, for the delta method."""
    if isinstance(estimand, Mean):
        return float(means[0] + origins[0]), np.ones(1)
    symbols = sympy.symbols(f"m:{len(means)}")
    formula, point = estimand.from_means(*symbols), dict(zip(symbols, map(sympy.Float, means), strict=True))
    value, *slopes = (to_float(part.xreplace(point)) for part in (formula, *map(formula.diff, symbols)))
    if math.isnan(value):
        raise Undefined("a correlation needs two variables that vary, and one of these was the same on every path.")
    return value, np.array(slopes)


def _is_probability(estimand: Estimand) -> bool:
    return isinstance(estimand, Mean) and is_condition(estimand.variables[0])


def _usable(estimand: Estimand, ended: Ended) -> tuple[Floats, Floats]:
    """The variables and statuses of the finished paths that meet the condition."""
    rows = ended.outputs[: len(estimand.variables)]
    if estimand.given is TRUE and not ended.unfinished:
        return rows, ended.statuses
    chosen = ended.statuses != UNFINISHED
    if estimand.given is not TRUE:
        chosen &= ended.outputs[len(rows)] != 0
    return np.compress(chosen, rows, axis=1), ended.statuses[chosen]
