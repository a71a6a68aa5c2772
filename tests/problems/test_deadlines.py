"""A first time together with a fixed one: knock-outs, rebates, and the path before a known passage."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.linalg import expm

from procs import (
    BirthDeath,
    Brownian,
    Diffusion,
    E,
    GeometricBrownian,
    MetropolisHastings,
    NoAnswer,
    NoExactAnswer,
    P,
    PoissonProcess,
    Uniform,
    exp,
    maximum,
    oo,
)
from procs.language import routes

STOPPED = np.array([[0, 0, 0, 0], [3, -5, 2, 0], [0, 3, -5, 2], [0, 0, 0, 0]])  # births at 2 and deaths at 3, on 0…3


def assert_within_its_error(answer, truth, relative=1e-4):
    assert abs(answer.value - truth) <= answer.error <= relative * abs(truth)


def law_at(time):
    return expm(STOPPED * time)[1]


def ending_at(time):
    return law_at(time) @ [0, 3, 2, 0]


@pytest.mark.parametrize("route", ["exact", "numeric"])
def test_a_jump_chain_with_a_race_against_the_clock(route):
    X = BirthDeath(2, 3, start=1)
    T = X.hits(0, 3)
    truths = [
        (P((T <= 1) & (X[T] == 3)), law_at(1)[3]),
        (E(X[1] * (T > 1)), law_at(1) @ [0, 1, 2, 0]),
        (P((T > 2) & (X[1] == 1)), law_at(1)[1] * law_at(1)[1:3].sum()),
        (E(exp(-T) * (T <= 1)), quad(lambda t: math.exp(-t) * ending_at(t), 0, 1)[0]),
        (E(T * (T <= 1)), quad(lambda t: t * ending_at(t), 0, 1)[0]),
    ]
    for question, truth in truths:
        assert float(getattr(question, route)()) == pytest.approx(truth, rel=1e-9)


def test_a_double_knock_out_call_against_the_sine_series():
    S = GeometricBrownian(0.05, 0.2, 100)
    low, high, drift, variance = math.log(0.8), math.log(1.3), 0.03, 0.04
    waves = np.arange(1, 40) * math.pi / (high - low)

    def density(y):
        terms = np.sin(-waves * low) * np.sin(waves * (y - low)) * np.exp(-variance * waves**2 / 2)
        return 2 / (high - low) * terms.sum() * math.exp((drift * y - drift**2 / 2) / variance)

    truth = quad(lambda y: 100 * math.expm1(y) * density(y), 0, high)[0]
    assert_within_its_error(E(maximum(S[1] - 100, 0) * (S.exits(80, 130) > 1)).numeric(), truth)


def test_a_rebate_that_is_paid_at_the_passage():
    T = Brownian().hits(1)
    truth = quad(lambda t: math.exp(-t / 20) * stats.levy.pdf(t), 0, 1)[0]
    assert_within_its_error(E(exp(-T / 20) * (T <= 1)).numeric(), truth)


def test_a_barrier_that_ends_before_the_last_reading_is_no_wall():
    B = Brownian()

    def then_above(x):
        return (stats.norm.pdf(x) - stats.norm.pdf(2 - x)) * stats.norm.sf(1.5 - x)

    answer = P((B.exits(-9, 1) > 1) & (B[2] > 1.5)).numeric()
    assert_within_its_error(answer, quad(then_above, -9, 1)[0], 2e-3)


def test_the_grid_remembers_a_sign_but_not_a_value():
    X = Diffusion("-x + (x > 30)", 1, 0)  # the switch is out of reach, and only keeps the closed forms away
    correlation = math.exp(-1) * math.sqrt(math.expm1(-2) / math.expm1(-4))
    assert_within_its_error(P((X[1] > 0) & (X[2] > 0)).numeric(), 1 / 4 + math.asin(correlation) / (2 * math.pi), 2e-3)
    with pytest.raises(NoAnswer, match="earlier value"):
        E(X[1] * X[2]).numeric()


@pytest.mark.parametrize(("drift", "volatility", "start", "level"), [(0, 1, 0, 1), (-0.3, 2, 1, -1)])
def test_the_way_to_a_known_passage_is_a_bessel_bridge(drift, volatility, start, level):
    """Whatever the drift, the distance left is the length of a Brownian bridge in three dimensions."""
    B = Brownian(drift, volatility, start)
    spread = volatility**2 * 2 / 3
    square = stats.ncx2(3, (2 / 3 * (level - start)) ** 2 / spread, scale=spread)
    distance, known = abs(level - B[1]), B.hits(level) == 3
    assert float(E(distance, given=known).exact()) == pytest.approx(square.expect(np.sqrt), rel=1e-8)
    assert float(P(distance < 1, given=known).exact()) == pytest.approx(square.cdf(1), rel=1e-8)


def test_a_compound_total_of_uniform_sizes():
    """k uniforms total at most x ≤ 1 with probability xᵏ/k!."""
    total = PoissonProcess(2).compound(Uniform(0, 1))[1]
    truth = sum(stats.poisson.pmf(k, 2) * 0.9**k / math.factorial(k) for k in range(40))
    assert_within_its_error(P(total <= 0.9).numeric(), truth, 1e-8)


def test_listing_the_endless_states_of_a_sampler_ends_by_work_and_not_by_the_clock():
    X = MetropolisHastings("1/x**3 if x >= 1 else 0", proposal="x + 2*Bernoulli(1/2) - 1", start=1)
    with pytest.raises(NoExactAnswer, match="too many states"):
        routes.exact(P(X[oo] == 1), hurried=True)
