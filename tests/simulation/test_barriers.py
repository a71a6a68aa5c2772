"""Barriers that leap or curve, and extremes near the end of a range. A stopped martingale keeps its mean."""

import math

import pytest
from scipy import special, stats

from procs import Brownian, CoxIngersollRoss, Diffusion, E, GeometricBrownian, P, first, minimum, sin, where
from tests.tolerances import assert_fits, assert_mean, assert_near, assert_share

B, OTHER = Brownian(), Brownian()
PATHS = 10_000


def final(process, until, dt):
    return process.sample(until=until, times=[until], dt=dt, paths=PATHS, seed=1).final


@pytest.mark.parametrize(
    "condition",
    [where(B.time < 1, 9, 0) <= B, 8 * ((1.1 - B.time) % 1.5) <= B, where(OTHER > 0.5, 0, 9) <= B, B**3 >= 0.001],
)
def test_a_path_is_not_moved_to_meet_a_barrier(condition):
    assert_near(E(B[minimum(first(condition), 2)]).simulate(paths=PATHS, seed=1), 0, 0.05)


def test_a_barrier_that_is_low_for_a_moment():
    time = first(where((B.time > 0.5) & (B.time < 0.500001), 0.5, 9) <= B)
    assert_near(P(time <= 1).simulate(paths=PATHS, seed=1), stats.norm.sf(math.sqrt(0.5)), 0.01)


def test_an_extreme_stays_in_the_range_of_its_process():
    assert final(CoxIngersollRoss(1, 0.02, 0.5, 0.04).running_min(), 1, 0.1).min() == 0
    assert final(sin(B).running_max(), 4, 0.1).max() == 1


def test_the_minimum_of_a_price_is_exact_at_any_step():
    lowest = final(GeometricBrownian(2, 2, 1).running_min(), 1, 0.5)
    assert_share(lowest < 0.2, 2 * stats.norm.cdf(math.log(0.2) / 2))


@pytest.mark.parametrize("elasticity", [0.25, 0.75])
def test_a_power_of_the_price_as_volatility_is_exact_at_any_step(elasticity):
    values, power = final(Diffusion(0, f"x**{elasticity}", 0.2), 2, 1), 2 - 2 * elasticity
    assert_share(values == 0, special.gammaincc(1 / power, 0.2**power / power**2))
    assert_mean(values, 0.2)


def test_a_strict_local_martingale_loses_mean():
    assert_mean(final(Diffusion(0, "x**2", 1), 1, 0.5), 2 * stats.norm.cdf(1) - 1)


def test_a_path_does_not_leap_over_a_pole_of_its_drift():
    values = final(Diffusion("0.6/x - x**3", 1, 0.2), 6, 0.02)
    assert values.min() > 0
    assert_fits(values**4 / 2, stats.gamma(0.55))  # the stationary density is x^1.2·exp(−x⁴/2)


def test_a_path_with_little_noise_does_not_step_over_a_thin_band():
    stay = Brownian(drift=1, volatility=0.001).map("0.5 < x < 0.501").integral()[1]
    assert_near(E(stay).simulate(paths=PATHS, seed=1), 0.001, 0.0002)


@pytest.mark.parametrize("condition", [abs(B - 1) <= 0.01, (B - 1) ** 2 <= 0.0001])
def test_a_thin_target_is_met_at_any_step(condition):
    paths = B.stop(condition).sample(until=1, dt=0.25, paths=PATHS, seed=1)
    assert_share(paths.stop_times <= 1, 2 * stats.norm.sf(0.99))


def test_a_narrow_bump_in_the_drift_is_not_stepped_over():
    pushed = Diffusion("15 if abs(x - 0.3) < 0.02 else 0", 1, 0)
    across, beyond = (1 - math.exp(-1.2)) / 30, 0.68 * math.exp(-1.2)  # the scale function's rise in each part
    assert_near(P(pushed[pushed.exits(-1, 1)] > 0).simulate(paths=20_000, seed=1), 1 / (1.28 + across + beyond))
