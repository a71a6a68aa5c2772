"""The diagnostics are held against an autoregression, whose autocorrelation time is (1 + a)/(1 − a)."""

import math

import numpy as np
import pytest
from scipy import signal, stats

from procs import (
    E,
    MarkovChain,
    MetropolisHastings,
    ModelError,
    Normal,
    NoSimulatedAnswer,
    OrnsteinUhlenbeck,
    P,
    Quantile,
    Var,
    oo,
)
from procs.simulation.diagnostics import autocorrelation_time, r_hat
from tests.tolerances import assert_fits, assert_near, assert_share

SLOW = MarkovChain(update="0.9*x + Normal(0, 1)", start=30)
VARIANCE, MEMORY = 1 / (1 - 0.81), 19


def autoregression(a, chains, length):
    noise = np.random.default_rng(1).normal(size=(chains, length + 500))
    return signal.lfilter([1], [1, -a], noise)[:, 500:]


@pytest.mark.parametrize("a", [-0.3, 0, 0.5, 0.9])
def test_the_autocorrelation_time(a):
    assert autocorrelation_time(autoregression(a, 8, 50_000)) == pytest.approx((1 + a) / (1 - a), rel=0.1)


def test_r_hat_sees_a_shift_a_change_of_scale_and_a_trend():
    chains = autoregression(0.5, 4, 4000)
    assert r_hat(chains) < 1.01
    assert r_hat(np.tan(chains)) < 1.01
    assert r_hat(chains + [[2], [0], [0], [0]]) > 1.1  # noqa: RUF005
    assert r_hat(chains * [[5], [1], [1], [1]]) > 1.1
    assert r_hat(chains + np.linspace(0, 4, 4000)) > 1.1
    assert r_hat(np.repeat([[0.0], [1.0]], 100, axis=1)) == math.inf


@pytest.mark.parametrize(("paths", "steps", "spread"), [(1000, 2500, 0.25), (1, 2_000_500, 0.9)])
def test_the_effective_size(paths, steps, spread):
    """It comes from the variance of 1,000 or of 64 batches, and `spread` is five of its standard errors."""
    answer = E(SLOW[oo]).simulate(paths=paths, steps=steps, burn_in=500, seed=1)
    assert_near(answer, 0)
    assert abs(math.log(answer.effective_size / (2e6 / MEMORY))) < spread
    assert 1 <= answer.r_hat + 1e-3 < 1.03


@pytest.mark.parametrize(
    ("question", "truth"),
    [(Var(SLOW[oo]), VARIANCE), (Quantile(SLOW[oo], 0.8), stats.norm.ppf(0.8) * math.sqrt(VARIANCE))],
)
def test_intervals_from_one_chain_cover(question, truth):
    intervals = (question.simulate(paths=1, steps=30_000, seed=seed, workers=1).interval(0.7) for seed in range(30))
    assert_share([low <= truth <= high for low, high in intervals], 0.7)


def test_a_conditional_limit():
    assert_near(E(SLOW[oo], given=SLOW[oo] > 0).simulate(seed=1), math.sqrt(2 * VARIANCE / math.pi))


def test_a_limit_with_no_hits_keeps_an_interval():
    answer = P(SLOW[oo] > 25).simulate(paths=100, seed=1)
    assert answer.value == 0 and 1e-9 < answer.interval()[1] < 0.1


def test_the_acceptance_rate_of_a_normal_walk():
    X = MetropolisHastings("exp(-x**2/2)", "Normal(x, 2.4)", start=0)
    answer = E(X[oo]).simulate(paths=500, steps=2500, burn_in=500, seed=1)
    assert answer.acceptance == pytest.approx(2 / math.pi * math.atan(2 / 2.4), abs=0.005)


def test_threads_do_not_change_the_answer():
    one, two = (E(SLOW[oo]).simulate(paths=3000, seed=5, workers=workers) for workers in (1, 2))
    assert (one.value, one.error, one.r_hat) == (two.value, two.error, two.r_hat)


def test_in_continuous_time_the_lengths_are_times():
    X = OrnsteinUhlenbeck(0.5, 1, 2, start=5)
    assert_near(Var(X[oo]).simulate(paths=1, steps=100_000.5, burn_in=40, seed=1), 4)


def test_a_limit_can_be_sampled():
    assert_fits(SLOW[oo].sample(20_000, seed=1), stats.norm(0, math.sqrt(VARIANCE)))


def test_a_burn_in_that_is_too_short_is_refused():
    with pytest.raises(NoSimulatedAnswer, match="still depends on the start"):
        E(SLOW[oo]).simulate(paths=1000, steps=60, burn_in=10, seed=1)


def test_one_short_chain_is_refused():
    with pytest.raises(NoSimulatedAnswer, match="steps="):
        E(SLOW[oo]).simulate(paths=1, steps=700, burn_in=500, seed=1)


def test_one_chain_cannot_stand_for_several_closed_classes():
    X = MarkovChain([[1, 0, 0], [0.3, 0.4, 0.3], [0, 0, 1]], start=1)
    assert_near(E(X[oo]).simulate(seed=1), 1)
    with pytest.raises(NoSimulatedAnswer, match="at least 8 paths"):
        E(X[oo]).simulate(paths=1, steps=100_000, seed=1)


@pytest.mark.parametrize("period", [2, 3, 16, 17])
def test_a_cycle_has_no_limit(period):
    X = MarkovChain(update=f"(x + 1) % {period}", start=0)
    with pytest.raises(NoSimulatedAnswer, match="periodic"):
        E(X[oo]).simulate(seed=1)


@pytest.mark.parametrize(
    ("question", "keywords", "cause"),
    [
        (E(SLOW[3]), {"steps": 10}, "about a limit"),
        (E(SLOW[3]), {"paths": 1}, "at least 2"),
        (E(SLOW[oo]), {"steps": 10, "burn_in": 10}, "includes the burn-in"),
        (E(SLOW[oo]), {"steps": 10.5}, "whole"),
    ],
)
def test_bad_lengths(question, keywords, cause):
    with pytest.raises(ModelError, match=cause):
        question.simulate(**keywords)


def test_a_few_chains_cannot_stand_for_a_state_that_never_mixes():
    chain = MarkovChain(update={"a": "a/2 + Normal(m, 1)", "m": "m"}, start={"a": 0, "m": Normal(0, 0.05)})
    with pytest.raises(NoSimulatedAnswer, match="at least 8 paths"):
        P(chain.a[oo] > 1).simulate(paths=2, steps=100_000, seed=1)
