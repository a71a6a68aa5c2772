"""The families of cases, and a seeded stream from each."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.generated import along_paths, clocks, diffusions, draws, edges, first_steps, scales


class Family(NamedTuple):
    cases: Callable  # gives a strategy for lists of cases
    share: float  # of a long run, in parts of 100


FAMILIES = {
    "horizon": Family(along_paths.finite_horizon, 25),
    "passages": Family(first_steps.passages_and_limits, 24),
    "settling": Family(along_paths.settling, 11),
    "iid": Family(along_paths.independent_draws, 10),
    "unlimited": Family(along_paths.unlimited_horizon, 2),
    "edges": Family(edges.formulas, 4),
    "static": Family(draws.static, 14),
    "renewals": Family(along_paths.renewals, 2),
    "jumps": Family(along_paths.jumps, 2),
    "gaussian": Family(diffusions.gaussian_paths, 1.5),
    "pinned": Family(diffusions.pinned, 1),
    "exits": Family(diffusions.exits, 0.5),
    "clocks": Family(clocks.timed_rates, 0.5),
    "scales": Family(scales.extreme_chains, 1.5),
    "tails": Family(scales.extreme_draws, 1),
}


class _Enough(BaseException):
    """Hypothesis would take an `Exception` for a failure."""


def cases_of(family, count, number):
    """`count` different cases, which `number` fixes. Each is dropped once it is given, and its oracle's sample too."""
    found = {}

    @seed(number)
    @settings(
        max_examples=100 * count + 100,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(FAMILIES[family].cases())
    def collect(cases):
        for case in cases:
            if len(found) == count:
                raise _Enough
            found[repr(case)] = case

    with contextlib.suppress(_Enough):
        collect()
    return map(found.pop, list(found))
