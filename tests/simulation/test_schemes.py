"""Weak orders of convergence, measured from `sample(dt=)` on models whose bias dwarfs the sampling error."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from procs import (
    Bessel,
    Brownian,
    BrownianBridge,
    CoxIngersollRoss,
    Diffusion,
    E,
    GeometricBrownian,
    Heston,
    ModelError,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    RenewalProcess,
    first,
)
from tests.tolerances import SIGMAS, assert_fits, assert_mean, assert_near, assert_share

PATHS = 100_000
FADING, RISING = (stats.poisson(2 * rest - gap * math.expm1(-4) / 2) for rest, gap in ((1.5, 7.5), (7.5, -7.5)))


def assert_order(process, measure, truth, horizon, steps, order, scale=lambda mean: mean):
    """Each halving of the step must shrink the bias by about 2**order. `scale` is what the bias is measured in."""
    biases, doubts = [], []
    for seed, dt in enumerate(steps):
        values = measure(process.sample(times=[horizon], dt=dt, paths=PATHS, seed=seed).final)
        mean, error = values.mean(), values.std() / math.sqrt(PATHS)
        biases.append(scale(mean) - scale(truth))
        doubts.append(abs((scale(mean + error) - scale(mean)) / biases[-1]))
    assert max(doubts) < 0.1, f"the biases {biases} are too small to measure"
    for k in range(len(steps) - 1):
        width = math.log(steps[k] / steps[k + 1])
        measured = math.log(biases[k] / biases[k + 1]) / width
        # The 0.3 is for the terms of higher order, which steps this long still feel.
        assert abs(measured - order) <= 0.3 + SIGMAS * math.hypot(*doubts[k : k + 2]) / width, (measured, biases)


def test_heun_is_of_second_order_in_a_nonlinear_drift():
    X = Diffusion("-x**2", 1e-4, 1)  # noise this weak moves the mean by 1e-8 or so
    assert_order(X, lambda x: x, 1 / 2, 1, [1 / 8, 1 / 16, 1 / 32], order=2)


def test_heun_is_of_second_order_in_additive_noise():
    # From 0, the whole second moment comes from the noise.
    X = Diffusion("(1 + t/20)*x", 1, 0)
    truth = integrate.quad(lambda s: math.exp(2 * (16 - s) + (16**2 - s**2) / 20), 0, 16)[0]
    assert_order(X, np.square, truth, 16, [1 / 4, 1 / 8, 1 / 16], order=2, scale=math.log)


def test_noise_that_depends_on_the_state_is_of_first_order():
    X = Diffusion(0, {"a": 1, "b": "a"}, {"a": 0, "b": 0})
    assert_order(X, lambda x: x[:, 1] ** 2, 1 / 2, 1, [1 / 2, 1 / 4, 1 / 8], order=1)


def test_the_first_wait_under_a_varying_rate_needs_few_steps():
    # The midpoint rule would be more than 10 standard errors off at this step.
    counts = PoissonProcess("5*t**4").sample(times=[1], dt=1 / 4, paths=PATHS, seed=1).final
    assert_share(counts == 0, math.exp(-1))


def test_a_rate_that_varies_is_of_second_order_in_the_count():
    N = PoissonProcess("1000*t**4")
    assert_order(N, lambda n: n, 200, 1, [1 / 4, 1 / 8, 1 / 16], order=2)


@pytest.mark.parametrize("dt", [2, 0.3, 0.05])
@pytest.mark.parametrize(
    ("process", "law"),
    [
        (Brownian(1, 3, 2), stats.norm(4, 3 * math.sqrt(2))),
        (GeometricBrownian(1, 1.5, 2), stats.lognorm(1.5 * math.sqrt(2), scale=2 * math.exp(-0.25))),
        (OrnsteinUhlenbeck(2, 1, 2, 30), stats.norm(1 + 29 * math.exp(-4), math.sqrt(-math.expm1(-8)))),
        (CoxIngersollRoss(1, 0.5, 2, 3), stats.ncx2(0.5, 3 / math.expm1(2), scale=-math.expm1(-2))),
        (CoxIngersollRoss(1, 4, 2, 3), stats.ncx2(4, 3 / math.expm1(2), scale=-math.expm1(-2))),
        (CoxIngersollRoss(1, 1, 2, 3), stats.ncx2(1, 3 / math.expm1(2), scale=-math.expm1(-2))),
        (PoissonProcess("5 - 4*cos(9*t)"), stats.poisson(10 - 4 * math.sin(18) / 9)),
        (Diffusion({"r": "3 - 2*r", "n": 0}, 0, {"r": 9, "n": 0}, moves=[({"n": "n + 1"}, "r")]).n, FADING),
        (Diffusion({"r": "3 - 2*r", "n": 0}, 0, {"r": -6, "n": 0}, moves=[({"n": "n + 1"}, "r + 6")]).n, RISING),
        (Bessel(3), stats.chi(3, scale=math.sqrt(2))),
        (BrownianBridge(1, 6, 2.5), stats.norm(5, math.sqrt(0.4))),
        (PoissonProcess(4), stats.poisson(8)),
    ],
    ids=[
        "constant",
        "geometric",
        "mean-reverting",
        "square root",
        "wide square root",
        "square root of one degree",
        "wave",
        "fading rate",
        "rising rate",
        "Bessel",
        "bridge",
        "Poisson",
    ],
)
def test_exact_transitions_do_not_feel_the_step(process, law, dt):
    assert_fits(process.sample(times=[2], dt=dt, paths=20_000, seed=1).final, law)


def test_a_wave_that_turns_negative_is_refused_though_it_starts_at_0():
    with pytest.raises(ModelError, match="negative"):
        PoissonProcess("cos(t) - 1").sample(until=5, paths=100, seed=1)


def test_a_price_follows_the_step_of_its_variance():
    """Andersen (2008), case I, where the variance is mostly near 0."""
    H = Heston(0, reversion=0.5, mean=0.04, volatility=1, correlation=-0.9, start={"S": 100, "V": 0.04})
    prices = H.S.sample(times=[10], dt=1 / 8, paths=4 * PATHS, seed=1).final
    assert_mean(np.maximum(100 - prices, 0), 13.0847)


def test_a_step_that_is_kept_inside_has_the_exact_mean_and_variance():
    H = Heston(0, reversion=2, mean=1, volatility=1.5, correlation=0.5, start={"S": 1, "V": 3})
    law = stats.ncx2(8 / 2.25, 3 * 8 / 2.25 / math.expm1(2), scale=-2.25 * math.expm1(-2) / 8)
    variances = H.sample(times=[1], dt=1, paths=PATHS, seed=1).final[:, 1]
    assert_mean(variances, law.mean())
    assert_mean((variances - law.mean()) ** 2, law.var())


def euler_crossings(drift, volatility, level, steps, paths=20_000):
    """Whether a path from 0 is at or above the level at some point of a grid on [0, 1]."""
    rng, x, crossed = np.random.default_rng(1), np.zeros(paths), np.zeros(paths, bool)
    for _ in range(steps):
        x += drift(x) / steps + volatility(x) * rng.standard_normal(paths) / math.sqrt(steps)
        crossed |= x >= level
    return crossed


def test_euler_on_a_grid_misses_crossings_that_the_default_counts():
    # This diffusion is the hyperbolic sine of a Brownian motion, so the reflection principle gives the truth.
    X, truth = Diffusion("x/2", "sqrt(1 + x**2)", 0), 2 * stats.norm.sf(math.asinh(0.5))
    crossed = euler_crossings(lambda x: x / 2, lambda x: np.sqrt(1 + x**2), 0.5, steps=100)
    assert truth - crossed.mean() > SIGMAS * math.sqrt(truth * (1 - truth) / crossed.size)
    assert_near(P(X.hits(0.5) <= 1).simulate(paths=20_000, seed=1), truth, largest_error=0.005)


def test_one_long_step_counts_every_crossing_of_a_brownian_motion():
    B = Brownian()
    paths = B.stop(B.hits(0.5)).sample(times=[1], dt=1, paths=20_000, seed=1)
    assert_share(np.isfinite(paths.stop_times), 2 * stats.norm.sf(0.5))
    assert_mean(paths.final, 0)


def test_an_event_that_falls_on_a_set_time_counts_there():
    R = RenewalProcess([(0.5, 0.5), (1, 0.5)])
    # Half-steps: R[1] is 2 only after two short gaps, and R[2] follows by the renewal equation.
    means = [0, 0.5]
    for _ in range(3):
        means.append(1 + (means[-1] + means[-2]) / 2)
    assert_near(E(R[1] + R[2]).simulate(seed=1), means[2] + means[4])
    third = first(R >= 3)
    assert_near(E(third, given=third <= 2).simulate(seed=1), 15 / 8)


def test_a_strict_and_a_closed_barrier_at_one_level_are_met_together():
    X = GeometricBrownian(1, 0.5, 1)
    assert P(first(X >= 1.5) < first(X > 1.5)).simulate(paths=2000, seed=1).value == 0


def test_a_coefficient_with_no_value_is_reported_with_the_state_that_it_was_met_in():
    with pytest.raises(ModelError, match=r"in state [\d.e-]+ at time [\d.]+"):
        Diffusion("log(x)", 1, 0.1).sample(until=1, dt=0.01, paths=100, seed=1)
