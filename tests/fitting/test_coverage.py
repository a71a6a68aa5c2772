"""Standard errors mean what they say: over many data sets, the misses in standard errors are standard normal."""

import numpy as np
import pytest
from scipy import stats

from procs import (
    Brownian,
    ContinuousMarkovChain,
    CoxIngersollRoss,
    GeometricBrownian,
    Hawkes,
    MarkovChain,
    OrnsteinUhlenbeck,
    PoissonProcess,
    RenewalProcess,
)
from tests.fitting import simulated
from tests.tolerances import FALSE_ALARM, assert_share

DATA_SETS = 120
REVERTING = {"reversion": 1.5, "mean": 3, "volatility": 0.6}
STEP = np.array([[0.7, 0.3], [0.4, 0.6]])

CASES = {
    "chain": (lambda r: MarkovChain.fit(simulated.steps(r, [STEP] * 500)), {(0, 1): 0.3, (1, 1): 0.6}),
    "jumps": (lambda r: ContinuousMarkovChain.fit(simulated.two_states(r, 1, 3)), {(0, 1): 1, (1, 0): 3}),
    "snapshots": (
        lambda r: ContinuousMarkovChain.fit(simulated.snapshots(r, np.array([[0, 1.0], [2, 0]]), 600), snapshots=True),
        {(0, 1): 1, (1, 0): 2},
    ),
    "Poisson": (lambda r: PoissonProcess.fit(r.exponential(1 / 3, 400).cumsum()), {"rate": 3}),
    "renewal": (lambda r: RenewalProcess.fit(r.gamma(2, 1 / 5, 400).cumsum()), {"shape": 2, "rate": 5}),
    "Hawkes": (lambda r: Hawkes.fit(simulated.hawkes(r, 1, 1.2, 2)), {"baseline": 1, "jump": 1.2, "decay": 2}),
    "Brownian": (lambda r: Brownian.fit(simulated.brownian(r, 1, 2)), {"drift": 1, "volatility": 2}),
    "geometric": (
        lambda r: GeometricBrownian.fit(simulated.geometric_brownian(r, 0.1, 0.4)),
        {"drift": 0.1, "volatility": 0.4},
    ),
    "Ornstein–Uhlenbeck": (lambda r: OrnsteinUhlenbeck.fit(simulated.ornstein_uhlenbeck(r, **REVERTING)), REVERTING),
    "Cox–Ingersoll–Ross": (lambda r: CoxIngersollRoss.fit(simulated.cox_ingersoll_ross(r, **REVERTING)), REVERTING),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_truth(case):
    fit_to_fresh_data, truth = CASES[case]
    random = np.random.default_rng(1)
    fits = [fit_to_fresh_data(random).fitted for _ in range(DATA_SETS)]
    least, most = stats.chi2.ppf([FALSE_ALARM / 2, 1 - FALSE_ALARM / 2], DATA_SETS)
    for name, value in truth.items():
        misses = np.array([(fit.estimates[name] - value) / fit.standard_errors[name] for fit in fits])
        assert_share(np.abs(misses) < 1.96, 0.95)
        assert least < misses @ misses < most, name
