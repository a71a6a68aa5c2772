# ruff: noqa: SIM300 (a capital letter here is a process or a time, not a constant)
"""Unbounded times, on chains that come to rest within a few steps, so that every whole path can be listed."""

from fractions import Fraction as F

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from procs import E, MarkovChain, P, ProcsError, RandomWalk, is_stopping_time, maximum, minimum, oo
from tests import brute_force as brute
from tests.brute_force import NEVER, at, hits
from tests.tolerances import assert_near

MATRIX = [
    [0, F(1, 2), F(1, 4), F(1, 8), F(1, 8), 0],
    [0, 0, F(1, 3), F(1, 3), 0, F(1, 3)],
    [0, 0, 0, F(1, 5), F(2, 5), F(2, 5)],
    [0, 0, 0, 0, F(3, 4), F(1, 4)],
    [0, 0, 0, 0, 1, 0],
    [0, 0, 0, 0, 0, 1],
]
X = MarkovChain(MATRIX, start=0)
PATHS = brute.chain_paths(MATRIX, 0, 6)
S, T = X.hits(2), X.hits(3, 5)

# The second of each pair takes a path, and the values of S and T on it.
VARIABLES = {
    "comes": (lambda: S < oo, lambda x, s, t: s < NEVER),
    "never comes": (lambda: S == oo, lambda x, s, t: s == NEVER),
    "before": (lambda: S < T, lambda x, s, t: s < t),
    "not after": (lambda: S <= T, lambda x, s, t: s <= t),
    "together": (lambda: S == T, lambda x, s, t: s == t),
    "apart": (lambda: S != T, lambda x, s, t: s != t),
    "one step apart": (lambda: S + 1 == T, lambda x, s, t: s + 1 == t),
    "well before": (lambda: S + 1.5 < T, lambda x, s, t: s + 1.5 < t),
    "nearly before": (lambda: S - 1 <= T, lambda x, s, t: s - 1 <= t),
    "either": (lambda: minimum(S, T) < oo, lambda x, s, t: min(s, t) < NEVER),
    "both": (lambda: maximum(S, T) < oo, lambda x, s, t: max(s, t) < NEVER),
    "sum": (lambda: S + T > 4, lambda x, s, t: s + t > 4),
    "value": (lambda: X[T] == 3, lambda x, s, t: at(x, t) == 3),
    "other value": (lambda: X[T] != 3, lambda x, s, t: at(x, t) == 5),
    "negated value": (lambda: ~(X[T] == 3), lambda x, s, t: at(x, t) != 3),
    "negated order": (lambda: ~(X[T] < 4), lambda x, s, t: not at(x, t) < 4),
    "value or time": (lambda: (X[T] == 3) | (S < oo), lambda x, s, t: at(x, t) == 3 or s < NEVER),
    "step before": (lambda: X[T - 1] == 1, lambda x, s, t: at(x, t - 1) == 1),
    "steps after": (lambda: X[S + 3] == 4, lambda x, s, t: at(x, s + 3) == 4),
    "after never": (lambda: X.hits(4, after=S) < oo, lambda x, s, t: hits(x, 4, after=s) < NEVER),
    "integral": (lambda: X.integral()[T] >= 2, lambda x, s, t: t < NEVER and sum(x[:t]) >= 2),
    "maximum": (lambda: X.running_max()[T] <= 3, lambda x, s, t: at(x, t) <= 3),
    "discount": (lambda: F(1, 2) ** T, lambda x, s, t: 0 if t == NEVER else F(1, 2) ** t),
    "capped": (lambda: minimum(S, 50), lambda x, s, t: min(s, 50)),
    "stopped": (lambda: X.stop(S)[20], lambda x, s, t: at(x, min(s, 20))),
}


def listed(value):
    return lambda x: value(x, hits(x, 2), hits(x, 3, 5))


@pytest.mark.parametrize("name", VARIABLES)
def test_exact_mean(name):
    ours, theirs = VARIABLES[name]
    assert E(ours()).exact() == brute.mean(PATHS, listed(theirs))


@pytest.mark.parametrize("name", ["comes", "together", "other value", "negated value", "step before", "discount"])
def test_simulated_mean(name):
    ours, theirs = VARIABLES[name]
    assert_near(E(ours()).simulate(paths=100_000, seed=1), brute.mean(PATHS, listed(theirs)))


def test_mean_of_a_time_that_may_not_come_is_infinite():
    assert E(T).exact() == oo


@pytest.mark.parametrize("route", ["exact", "simulate"])
def test_mean_at_a_time_that_may_not_come_suggests_a_condition(route):
    with pytest.raises(ProcsError, match="given="):
        getattr(E(X[T]), route)()


def test_given_whether_it_comes():
    comes = listed(lambda x, s, t: t < NEVER)
    assert E(X[T], given=T < oo).exact() == brute.mean(PATHS, listed(lambda x, s, t: x[t]), comes)
    assert E(T, given=T < oo).exact() == brute.mean(PATHS, listed(lambda x, s, t: t), comes)
    assert E(X[1], given=T == oo).exact() == brute.mean(PATHS, lambda x: x[1], lambda x: not comes(x))


def test_condition_of_probability_zero():
    with pytest.raises(ProcsError, match=r"probability 0|impossible"):
        P(X[2] == 4, given=X[1] == 5).exact()


def test_which_times_are_stopping_times():
    assert all(map(is_stopping_time, [3, T, T + 3, S + T, minimum(S, T), maximum(S, 2), X.hits(4, after=S)]))
    assert not any(map(is_stopping_time, [T - 1, T - S, T / 2]))
    with pytest.raises(ProcsError, match="stopping time"):
        RandomWalk().stop(T - 1)


@settings(max_examples=15)
@given(brute.settling_matrices(), st.integers(1, 5), st.integers(1, 5), st.integers(-2, 2))
def test_random_races(matrix, a, b, lead):
    chain, paths = MarkovChain(matrix, start=0), brute.chain_paths(matrix, 0, 5)
    one, other = chain.hits(a), chain.hits(b)
    assert P(one + lead <= other).exact() == brute.mean(paths, lambda x: hits(x, a) + lead <= hits(x, b))
    assume(brute.mean(paths, lambda x: hits(x, a) < NEVER))
    truth = brute.mean(paths, lambda x: x[hits(x, a) - 1], lambda x: hits(x, a) < NEVER)
    assert E(chain[one - 1], given=one < oo).exact() == truth
