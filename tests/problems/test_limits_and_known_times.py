"""Limits of totals, conditions on an exact time, and weights that grow or fade with a stopping time."""

import math

import numpy as np
import pytest
import sympy
from scipy import linalg, stats
from sympy import Rational, exp

import procs
from procs import (
    IID,
    Bernoulli,
    BirthDeath,
    Brownian,
    Cauchy,
    ContinuousMarkovChain,
    Cov,
    Diffusion,
    E,
    Exponential,
    Gamma,
    GeometricBrownian,
    Hawkes,
    MarkovChain,
    NoAnswer,
    NoLimit,
    Normal,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    Queue,
    RandomWalk,
    RenewalProcess,
    Uniform,
    Var,
    first,
    oo,
    sqrt,
)
from tests.problems.marking import assert_exact, assert_formula, assert_solved


def per_unit_of_time(process):
    return (process / process.time)[oo]


LONG_RUN_RATES = {
    "renewals": (lambda: RenewalProcess(Gamma(3, 2)), "2/3"),
    "renewal rewards": (lambda: RenewalProcess(Uniform(0, 4)).compound(Normal(5, 1)), "5/2"),
    "claims": (lambda: PoissonProcess(3).thin(0.5).compound(Exponential(4)), "3/8"),
    "self-excited events": (lambda: Hawkes(1, 1, 3), "3/2"),
    "a walk": (lambda: RandomWalk(0.7), "2/5"),
    "the length of a queue": (lambda: Queue(2, 3).integral(), 2),
    "the time that a diffusion is positive": (lambda: (OrnsteinUhlenbeck(1, 0, 1, start=5) > 0).integral(), "1/2"),
    "a periodic chain": (lambda: MarkovChain([[0, 1], [1, 0]], start=0).integral(), "1/2"),
}


@pytest.mark.parametrize(("make", "rate"), LONG_RUN_RATES.values(), ids=LONG_RUN_RATES)
def test_long_run_rates(make, rate):
    assert_exact(E(per_unit_of_time(make())), rate)


def test_a_random_rate_is_not_averaged_away():
    assert_exact(Var(per_unit_of_time(PoissonProcess(Gamma(2, 1)))), 2)


def test_the_ratio_of_two_counts():
    assert_exact(E((PoissonProcess(2) / PoissonProcess(3))[oo]), "2/3")


def test_swings_about_the_trend_are_normal():
    S, N = IID(Bernoulli(0.5)).sums(), PoissonProcess(2)
    assert_exact(E(((S - S.time / 2) ** 2 / S.time)[oo]), "1/4")
    assert_solved(P(((N - 2 * N.time) / sqrt(N.time))[oo] < 1), stats.norm.cdf(1, scale=math.sqrt(2)))


def test_swings_of_the_time_in_a_state():
    X = ContinuousMarkovChain([[0, 1], [2, 0]], start=0)
    assert_exact(E(((X.integral() - X.time / 3) ** 2 / X.time)[oo]), Rational(2 * 1 * 2, 3**3))


@pytest.mark.parametrize("count", [Hawkes(1, 1, 2), PoissonProcess(1), RenewalProcess(Uniform(0, 1))], ids=type)
def test_a_count_has_no_limit(count):
    with pytest.raises(NoLimit, match="grows without bound"):
        E(count[oo]).solve()


@pytest.mark.parametrize(
    "question",
    [
        P(PoissonProcess(1)[oo] % 2 == 0),
        P(IID(Cauchy(0, 1)).means()[oo] < 1),
        Var(per_unit_of_time(MarkovChain([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]], start=1).integral())),
    ],
    ids=["a parity", "terms with no mean", "two closed classes"],
)
def test_limits_that_rates_do_not_settle(question):
    with pytest.raises(NoAnswer):
        question.exact()


def test_limits_at_an_end_of_the_range():
    assert_exact(P(GeometricBrownian(0, 1, 1)[oo] == 0), 1)
    assert_exact(P(Diffusion(0, "sqrt(x*(1 - x))", 0.3)[oo] == 1), "3/10")
    assert_exact(E(BirthDeath("x", "x", start=2)[oo]), 0)
    assert_exact(P(BirthDeath("2*x", "x", start=2)[oo] == 0), "1/4")


def test_events_that_die_away():
    N = PoissonProcess("3*exp(-t)")
    assert_exact(E(N[oo]), 3)
    assert_exact(P(N.arrival(2) < oo), 1 - 4 * exp(-3))


def test_a_damped_spring_in_equilibrium():
    X = Diffusion({"q": "p", "p": "-k*q - g*p"}, {"q": 0, "p": "s"}, {"q": 1, "p": 0})
    assert_formula(Var(X.q[oo]).exact(), lambda k, g, s: s**2 / (2 * g * k), k=[1, 2], g=[1, 5], s=[1, 3])
    assert Cov(X.q[oo], X.p[oo]).exact(assume=["k > 0", "g > 0"]) == 0


def test_a_queue_with_any_capacity():
    def blocked(a, s, K):
        weights = [(a / s) ** k for k in range(K + 1)]
        return weights[-1] / sum(weights)

    full = P(Queue("a", "s", capacity="K")[oo] == "K")
    assert_formula(full.exact(), blocked, a=[1, 3, 2], s=[2, 1, 2], K=[3, 4, 5])


def test_arrivals_given_the_time_of_one():
    N = PoissonProcess(2)
    assert_exact(P(N.arrival(1) < 1, given=N.arrival(3) == 2), "3/4")
    assert_exact(E(N.arrival(3), given=(N.arrival(1) == 2) & (N.arrival(4) == 5)), 4)
    assert_exact(E(N[2], given=N.arrival(3) == 2), 3)
    count = E(N["t"], given=N.arrival(2) == "s").exact()
    assert_formula(count, lambda s, t: 2 + 2 * (t - s) if s <= t else t / s, s=[1, 3], t=[4, 2])


def test_an_earlier_arrival_under_a_rising_rate():
    N = PoissonProcess("2*t")
    assert_exact(E(N[1], given=N.arrival(4) == 2), "3/4")


def test_a_renewal_given_a_later_one():
    R = RenewalProcess(Gamma(2, 1))
    assert_exact(E(R.arrival(1), given=R.arrival(3) == 6), 2)


def test_a_time_that_has_a_chance_of_its_own_needs_no_density():
    R = RenewalProcess([(1, 0.5), (2, 0.5)])
    assert_exact(P(R.arrival(1) == 1, given=R.arrival(2) == 3), "1/2")


def test_brownian_motion_after_a_known_passage():
    B = Brownian(drift=0.5)
    assert_exact(E(B[4], given=B.hits(1) == 2), 2)


def test_arrivals_against_other_times():
    N, B = PoissonProcess(2), Brownian()
    assert_exact(P(N.arrival(2) > 2 * N.arrival(1)), "1/2")
    assert_exact(P(B.hits(1) < N.arrival(1)), exp(-2))
    assert_exact(P(B[N.arrival(1)] > 1), exp(-2) / 2)


def test_the_first_offer_that_is_good_enough():
    offers = IID(Uniform(0, 1))
    T = first(offers > 0.9)
    assert_exact(E(offers[T] - T / 100), "85/100")


GROWING_WEIGHTS = {
    "a geometric wait": (lambda: 1.1 ** MarkovChain([[0.5, 0.5], [0, 1]], start=0).hits(1), "11/9"),
    "at the edge": (lambda: 2 ** MarkovChain([[0.5, 0.5], [0, 1]], start=0).hits(1), oo),
    "two barriers": (lambda: 1.2 ** RandomWalk().exits(-2, 2), "18/7"),
    "past a pole": (lambda: 1.5 ** RandomWalk().exits(-2, 2), oo),
    "past a branch point": (lambda: 1.1 ** RandomWalk(0.7).hits(1), oo),
    "a barrier that may be missed": (lambda: 1.01 ** RandomWalk(0.3).hits(1), oo),
    "a passage with drift": (lambda: procs.exp(Brownian(drift=1).hits(1) * 3 / 8), exp(sympy.S.Half)),
}


@pytest.mark.parametrize(("make", "truth"), GROWING_WEIGHTS.values(), ids=GROWING_WEIGHTS)
def test_weights_that_grow_with_a_stopping_time(make, truth):
    assert_exact(E(make()), truth)


def test_an_overflow_is_not_an_infinite_mean():
    T = MarkovChain([[0.5, 0.5], [0, 1]], start=0).hits(1)
    assert math.isclose(float(E(1.1**T).numeric()), 11 / 9, rel_tol=1e-9)


def test_a_discount_that_depends_on_the_state():
    rates = np.array([[-3, 1, 2], [1, -2, 1], [3, 0, -3]])
    X = ContinuousMarkovChain(rates, start=1)
    assert_solved(E(procs.exp(-X.integral()[1])), linalg.expm(rates - np.diag([0, 1, 2]))[1].sum())
    with pytest.raises(NoAnswer, match="can be negative"):
        E(procs.exp(-(X - 1).integral()[1])).numeric()


def test_the_transform_of_a_return_time():
    T = ContinuousMarkovChain([[0, "a"], ["b", 0]], start=0).returns()
    assert_formula(E(procs.exp(-T)).exact(), lambda a, b: a / (a + 1) * b / (b + 1), a=[1, 2], b=[3, 2])
