"""What a simulation is asked for, and what it gives. Importing this does not import Numba."""

from __future__ import annotations

import math
from typing import Any

import attrs

GPU = "gpu"
MOST_FOR_A_QUANTILE = 2**25  # values, all of which are kept
ENLARGEMENT = 3  # a second attempt is this many times as large as the first
UNVARIED = "every path gave the same value, and a rare event may have gone unseen"


@attrs.frozen
class Place:
    """Where paths run. The trials that prepare a run are always made on this machine's threads."""

    workers: int | None = None  # how many of those threads
    on: Any = None  # a Dask client, or `GPU`

    def __reduce__(self) -> tuple[Any, ...]:
        """An answer can be saved, but a connection cannot."""
        return Place, (self.workers, self.on if self.on == GPU else None)


@attrs.frozen
class Options:
    seed: int
    paths: int | None = None
    within: float | None = None
    place: Place = Place()
    steps: float | None = None  # for a limit: the length of each chain, with its burn-in
    burn_in: float | None = None
    attempt: int = 0  # another attempt with the same seed is independent


@attrs.frozen
class Mixing:
    effective_size: float  # the number of independent draws that would give the same error
    r_hat: float | None
    acceptance: float | None


@attrs.frozen
class Estimate:
    value: float
    sampling: float  # the standard error
    paths: int
    unfinished: int = 0
    spread: float = 0.0  # the standard deviation of one path's contribution
    bracket: float = 0.0  # how far the unfinished paths could move the value, either way
    bias: float = 0.0  # the estimated size of the time step's bias
    counts: tuple[int, int] | None = None  # for a plain probability: hits and trials
    doubt: str | None = None  # why the error bar may be too narrow
    mixing: Mixing | None = None  # for a limit
    wobble: float = 0.0  # how uncertain `sampling` is itself, as a share of it

    @property
    def noise(self) -> float:
        return math.hypot(self.sampling, self.bias)

    @property
    def error(self) -> float:
        return self.noise + self.bracket
