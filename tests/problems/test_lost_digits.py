"""Formulas that floats saturate, cancel or overflow. Each route must be right within its error, or refuse."""

import math

import mpmath
import pytest
from scipy import special, stats

import procs
from procs import (  # fmt: skip
    Brownian,
    E,
    Exponential,
    Normal,
    P,
    Poisson,
    RandomWalk,
    Uniform,
    Var,
    cos,
    erf,
    exp,
    floor,
    gamma_function,
    log,
    sin,
    sqrt,
    tanh,
)
from procs.errors import NoSimulatedAnswer

WIDE, TINY, HUGE, COUNT = Normal(0, 20), Uniform(0, 1e-9), Uniform(1e9, 2e9), Poisson(200)
STEPS = RandomWalk(p=0.9)[3]
CUBES = sum(stats.binom.pmf(k, 3, 0.9) * (2 * k - 3) ** 3 for k in range(4))

REWRITTEN = {
    "tanh below 1": (P(tanh(WIDE) < 1), 1),
    "tanh near 1": (P(tanh(WIDE) > "1 - 1e-30"), special.ndtr(-math.log(2e30) / 40)),
    "two of tanh": (P(tanh(WIDE) < tanh(Normal(0, 20))), 0.5),
    "Phi near 0": (P(procs.Phi(WIDE) < 1e-20), special.ndtr(special.ndtri(1e-20) / 20)),
    "erf near 1": (P(1 - erf(WIDE) < 1e-20), special.ndtr(-special.erfcinv(1e-20) / 20)),
    "logistic": (P(1 / (1 + exp(-10 * WIDE)) < 1), 1),
    "underflow": (P(exp(-(WIDE**2)) > 0), 1),
    "one less an exponential": (P(1 - exp(-Exponential(0.01)) < 1), 1),
    "1 - erf": (E(1 - erf(Uniform(6, 7))), 1.746638757114407e-18),
    "1 - cos": (E(1 - cos(TINY)), 1e-18 / 6),
    "exp - 1, and log of 1 +": (E(exp(TINY / 10**9) - 1 + log(1 + TINY / 10**9)), 1e-18),
    "a root less its size": (E(sqrt(1 + HUGE**2) - HUGE), math.log(2) / 2e9),
    "gamma over gamma": (
        E(gamma_function(COUNT + 1.5) / gamma_function(COUNT + 1)),
        float(mpmath.gamma(1.5) * mpmath.hyp1f1(-0.5, 1, -200)),
    ),
}
CAUGHT = {
    "a square of tanh": (P(tanh(WIDE) ** 2 < 1), 1),
    "floor of tanh": (E(floor(tanh(Uniform(0, 40)))), 0),
    "x - sin x": (E(TINY - sin(TINY)), 1e-27 / 24),
    "x - sin x of a walk": (E(STEPS / 10**9 - sin(STEPS / 10**9)), CUBES * 1e-27 / 6),
    "overflow": (E(exp(50 * WIDE) / (1 + exp(50 * WIDE))), 0.5),
    "a variance far from 0": (Var(Normal(1e16, 1)), 1),
    "a comparison far from 0": (P(Brownian(start=1e13)[1] > 1e13), 0.5),
}


@pytest.mark.parametrize("name", [*REWRITTEN, *CAUGHT])
def test_numeric_keeps_the_digits(name):
    question, true = (REWRITTEN | CAUGHT)[name]
    answer = question.numeric()
    assert abs(answer.value - true) <= answer.error + 1e-14 * true
    assert answer.error <= 1e-8 * true


@pytest.mark.parametrize("name", REWRITTEN)
def test_simulation_takes_a_steady_form(name):
    question, true = REWRITTEN[name]
    low, high = question.simulate(paths=20_000, seed=1).interval(1 - 1e-6)
    assert low <= true <= high < low + 0.5 * true


@pytest.mark.parametrize("name", CAUGHT)
def test_simulation_refuses_what_floats_lose(name):
    with pytest.raises(NoSimulatedAnswer, match="floats"):
        CAUGHT[name][0].simulate(paths=2000, seed=1)


def test_simulation_refuses_the_parity_of_a_number_past_counting():
    with pytest.raises(NoSimulatedAnswer, match="cannot count"):
        P(procs.DiscreteUniform(1, 10**18) % 2 == 0).simulate(seed=1)


def test_a_fragile_formula_is_simulated_where_it_loses_nothing():
    X = Normal(0, 1)
    low, high = E(X - sin(X) + X**2).simulate(paths=20_000, seed=1).interval(1 - 1e-6)
    assert low <= 1 <= high


def test_a_tie_on_a_lattice_is_still_met():
    N = Poisson(3)
    assert P(sqrt(N / 10) ** 3 == sqrt(0.027)).numeric().value == pytest.approx(stats.poisson.pmf(3, 3))
    assert P(cos(N * "2 * pi / 3") == 1).numeric().value == pytest.approx(stats.poisson.pmf(range(0, 90, 3), 3).sum())


def test_a_draw_that_underflows_is_still_inside_its_range():
    for event in (procs.Gamma(0.001, 1) > 0, procs.Beta(0.001, 0.001) < 1):
        assert P(event).simulate(paths=1000, seed=1).value == 1


def test_a_draw_on_both_sides_cancels_before_it_can_swamp_another():
    U, V = procs.Uniform(0, 3), procs.Uniform(0, 3)
    assert P((U + V <= U) & (V < 1)).numeric().value == 0
    assert P(U + V / 10**20 > U).simulate(paths=1000, seed=1).value == 1


def test_a_quantile_does_not_depend_on_the_precision_that_mpmath_was_left_at():
    with mpmath.workprec(3):
        median = procs.Quantile(procs.maximum(procs.Normal(), procs.Normal()), 0.5).numeric()
    assert median.value == pytest.approx(stats.norm.ppf(math.sqrt(0.5)), rel=1e-8)
