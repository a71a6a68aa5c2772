"""Rates with brief peaks, which a step through time could pass over. Each truth is the rate's integral."""

import math
import random

import numpy as np
import pytest

from procs import ContinuousMarkovChain, E, MarkovChain, NoAnswer, P, PoissonProcess, ProcsWarning, Var, integrate
from tests.tolerances import assert_near

ROTA = [1] * 12 + [10] + [1] * 11


def assert_both_routes(question, truth, paths=4000):
    answer = question.numeric()
    assert abs(float(answer) - truth) <= answer.error + 1e-12 * truth
    assert answer.error <= 1e-6 * truth
    assert_near(question.simulate(paths=paths, seed=1), truth, largest_error=0.05 * truth)


@pytest.mark.parametrize(
    ("rate", "until", "truth"),
    [
        ("10 if 12 <= t % 24 < 13 else 1", 168, 7 * 33),
        ("10 if sin(2*pi*t) > 0.99 else 0.1", 16, 16 * (0.1 + 9.9 * math.acos(0.99) / math.pi)),
        ("1000 if 12 <= t % 24 < 12.01 else 0.01", 48, 2 * 10.2399),
        ("max(0, sin(2*pi*t))", 6, 6 / math.pi),
        ("1 + 50*(tanh(20*(t - 20)) - tanh(20*(t - 21)))", 36, 136),
    ],
)
def test_a_count_meets_every_peak(rate, until, truth):
    assert_both_routes(E(PoissonProcess(rate)[until]), truth)


def survival(rate):
    return P(ContinuousMarkovChain(moves=[(1, f"({rate})*(1 - x)")], start=0)[10] == 0)


@pytest.mark.parametrize(
    ("rate", "total"),
    [
        ("1e6*exp(-((t - 3.3)*1e6)**2)", math.sqrt(math.pi)),
        ("1e6*exp(-abs(t - 3.3)*1e6) + t/100", 2.5),
        ("1e9*exp(-1e9*t)", 1),
        ("1e3 if sin(t) > 1 - 1e-9 else 0", 8e3 * math.asin(math.sqrt(0.5e-9))),
        ("1e5 if t % 1 < 1e-6 else 0", 1),
    ],
)
def test_a_rush_that_no_even_scan_would_meet(rate, total):
    answer = survival(rate).numeric()
    assert abs(float(answer) - math.exp(-total)) <= answer.error < 1e-5


def test_a_rush_whose_time_depends_on_the_state():
    X = ContinuousMarkovChain(moves=[("x + 1", "1e4 if x + 1 < t < x + 1.0001 else 0")], start=0)
    assert float(P(X[2.5] == 2).numeric()) == pytest.approx(math.expm1(-1) ** 2, rel=1e-7)


def test_a_rush_too_brief_for_a_float_is_refused():
    with pytest.raises(NoAnswer, match="too briefly"):
        survival("1e12 if 25 < t*t < 25 + 1e-11 else 0").numeric()


def test_a_rate_with_a_pole_is_not_followed():
    X = ContinuousMarkovChain(moves=[("x + 1", "1/sqrt(abs(1.1 - t))/(1 + x)")], start=0)
    with pytest.raises(NoAnswer, match="unbounded"):
        P(X[2] == 0).numeric()


def test_a_machine_that_fails_at_noon():
    X = ContinuousMarkovChain(moves=[(1, "(0.1 if 12 <= t % 24 < 13 else 0.001)*(1 - x)")], start=0)
    assert_both_routes(P(X[168] == 0), math.exp(-7 * 0.123))


@pytest.mark.parametrize(
    ("rate", "truth"),
    [(lambda t: ROTA[int(t) % 24], 66), (lambda t: np.interp(t, [0, 12, 12.5, 13, 48], [1, 1, 50, 1, 1]), 72.5)],
)
def test_a_rate_that_is_a_black_box(rate, truth):
    with pytest.warns(ProcsWarning):
        N = PoissonProcess(rate)
    assert_both_routes(E(N[48]), truth, paths=200)


def test_terms_that_cancel_inside_a_logarithm_keep_their_digits():
    for reach in (100, 300, 300_000):
        assert float(integrate("tanh(x)", x=(-reach, 0))) == pytest.approx(math.log(2) - reach, rel=1e-14)
    assert float(E("log(cosh(200) - sinh(200)) + 1")) == pytest.approx(-199, rel=1e-14)
    assert float(E(PoissonProcess("1 + tanh(20*(t - 200))")[365])) == pytest.approx(330, rel=1e-14)


@pytest.mark.parametrize(
    "step", [lambda x: x + random.choice([-1, 1]), lambda x: x + __import__("random").choice([-1, 1])]
)
def test_a_callable_that_draws_for_itself_is_only_simulated(step):
    with pytest.warns(ProcsWarning, match="seed"):
        spread = Var(MarkovChain(update=step, start=0)[10])
    with pytest.raises(NoAnswer, match="its own random numbers"):
        spread.numeric()
    assert_near(spread.simulate(paths=2000), 10, largest_error=1)


def test_a_rate_of_the_state_may_be_infinite_at_the_start():
    failed = ContinuousMarkovChain(moves=[("x + 1", "(1 - x)/sqrt(t)")], start=0)
    assert_near(P(failed[1] == 0).simulate(paths=20_000, seed=1), math.exp(-2))
