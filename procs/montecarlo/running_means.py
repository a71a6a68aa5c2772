"""The law of large numbers at work: means of more and more draws, beside the band that should hold them."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from procs.errors import ModelError, NoAnswer, Undefined
from procs.language import routes
from procs.language.expressions import whole_number
from procs.language.questions import E, Question, Var
from procs.language.variables import RandomVariable, variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK = 2**21  # draws that are held at one time
_MOST_COUNTS, _MOST_PATHS, _MOST_DRAWS = 2000, 10_000, 10**11


@attrs.frozen(eq=False, repr=False)
class RunningMeans:
    """`values[path, k]` is the mean of that path's first `counts[k]` draws.

    `mean` and `variance` are those of one draw. Each is NaN if it does not exist, or if no method finds it.
    """

    counts: np.ndarray
    values: np.ndarray
    mean: float
    variance: float
    seed: int
    subject: str

    def __repr__(self) -> str:
        return f"<RunningMeans: {len(self.values):,} × {self.counts[-1]:,} draws, seed {self.seed}>"

    @property
    def final(self) -> np.ndarray:
        """The mean of all the draws, for each path."""
        return self.values[:, -1]

    def band(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """At each count, the ends between which the central limit theorem puts a mean with this probability."""
        if not 0 < level < 1:
            raise ModelError(f"the level must lie strictly between 0 and 1, but it is {level}.")
        if not math.isfinite(self.mean + self.variance):
            raise NoAnswer("there is no band, since a draw was not found to have a finite mean and variance.")
        reach = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(self.variance / self.counts)
        return self.mean - reach, self.mean + reach

    def plot(self, ax: Axes | None = None) -> Axes:
        """The means against the count of draws, with the mean of a draw and the 95% band where they exist."""
        from procs.display.plots import axes
        from procs.display.plots.running_means import plot_running_means

        ax, band = axes(ax), self.band() if math.isfinite(self.mean + self.variance) else None
        plot_running_means(self.counts, self.values, self.mean, band, self.subject, ax)
        return ax


def running_means(value: Any, n: Any, paths: Any = 1, seed: Any = None) -> RunningMeans:
    """The means of the first 1, 2, …, n independent values of a variable, kept at up to 2,000 counts."""
    subject, seed = variable("running_means()", value), routes.seed_from(seed)
    n, paths = whole_number("n", n), whole_number("paths", paths)
    if paths > _MOST_PATHS or n * paths > _MOST_DRAWS:
        raise ModelError(f"running_means() takes at most {_MOST_PATHS:,} paths, and {_MOST_DRAWS:,} draws in all.")
    spaced = np.unique(np.geomspace(1, n, _MOST_COUNTS).round().astype(np.int64))
    counts = np.arange(1, n + 1) if n <= _MOST_COUNTS else spaced
    values = _totals(subject, counts, paths, seed) / counts
    mean = _found(E(subject), seed)
    variance = _found(Var(subject), seed) if math.isfinite(mean) else math.nan
    return RunningMeans(counts, values, mean, variance, seed, repr(E(subject))[2:-1])


def _totals(subject: RandomVariable, counts: np.ndarray, paths: int, seed: int) -> np.ndarray:
    stretches, rows = np.zeros((len(counts), paths)), max(1, _BLOCK // paths)
    for block, first in enumerate(range(0, counts[-1], rows)):
        size = min(rows, counts[-1] - first)
        draws = subject.sample(size * paths, seed * _MOST_DRAWS + block).reshape(size, paths)
        cuts = np.append(first, counts[(counts > first) & (counts < first + size)])
        stretches[np.searchsorted(counts, cuts, "right")] += np.add.reduceat(draws, cuts - first)
    return np.cumsum(stretches, axis=0).T


def _found(question: Question, seed: int) -> float:
    try:
        return float(question.solve(seed=seed))
    except (NoAnswer, Undefined):
        return math.nan
