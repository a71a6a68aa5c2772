"""On random small chains, the exact, numeric and simulated answers are held against brute force."""

import operator
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from procs import IID, Binomial, Branching, Cov, E, MarkovChain, P, minimum, oo
from procs.errors import Undefined
from tests import brute_force as brute
from tests.tolerances import SIGMAS

PATHS = 4000


def assert_computed(question, truth):
    if truth == brute.NEVER:
        assert question.exact() == sympy.oo
        assert float(question.numeric()) == truth
        return
    assert question.exact() == sympy.Rational(truth)
    answer = question.numeric()
    assert abs(Fraction(float(answer)) - truth) <= answer.error + 2e-16 * abs(truth)
    assert answer.error <= 1e-8 * max(1, abs(truth))


def reachable(matrix, start):
    found = {start}
    for _ in matrix:
        found |= {to for state in found for to, chance in enumerate(matrix[state]) if chance}
    return found


@settings(max_examples=20)
@given(brute.matrices(), st.integers(0, 5), st.integers(0, 5))
def test_fixed_times(matrix, s, t):
    X, paths = MarkovChain(matrix, start=0), brute.chain_paths(matrix, 0, 5)
    assert_computed(Cov(X[s], X[t]), brute.covariance(paths, lambda x: x[s], lambda x: x[t]))
    end = paths[-1][0][t]
    assert_computed(
        E(X.integral()[s], given=X[t] == end), brute.mean(paths, lambda x: sum(x[:s]), lambda x: x[t] == end)
    )


@settings(max_examples=10)
@given(brute.matrices(3, 4), st.integers(1, 4))
def test_a_time_that_comes_at_the_deadline_is_not_before_it(matrix, n):
    T, paths = MarkovChain(matrix, start=0).hits(2), brute.chain_paths(matrix, 0, 4)
    for test in (operator.lt, operator.eq, operator.ge):
        assert_computed(P(test(T, n)), brute.mean(paths, lambda x, test=test: test(brute.hits(x, 2), n)))


@settings(max_examples=25)
@given(brute.matrices(3, 5))
def test_hitting(matrix):
    X, states = MarkovChain(matrix, start=0), range(len(matrix))
    lost = {state for state in states if 1 not in reachable(matrix, state)}
    chance = brute.until_absorbed(matrix, dict.fromkeys(lost, 0) | {1: 1})[0]
    assert_computed(P(X.hits(1) < oo), chance)
    steps = brute.until_absorbed(matrix, dict.fromkeys(lost | {1}, 0), 1)[0]
    assert_computed(E(X.hits(1)), steps if chance == 1 else brute.NEVER)


@settings(max_examples=20)
@given(brute.matrices(3, 5))
def test_limits_of_lazy_chains(matrix):
    states = range(len(matrix))
    lazy = [[(matrix[i][j] + (i == j)) / 2 for j in states] for i in states]
    recurrent = [i for i in states if all(i in reachable(lazy, j) for j in reachable(lazy, i))]
    means = {}
    for state in recurrent:
        members = sorted(reachable(lazy, state))
        balance = [[lazy[i][j] - (i == j) for i in members] for j in members[1:]]
        law = brute.solve([*balance, [1] * len(members)], [0] * len(balance) + [1])
        means[state] = sum(chance * member for chance, member in zip(law, members, strict=True))
    X = MarkovChain(lazy, start=0)
    assert X.recurrent_states() == recurrent
    assert_computed(E(X[oo]), brute.until_absorbed(lazy, means)[0])


@settings(max_examples=8)
@given(brute.matrices(3, 4))
def test_a_capped_wait_by_every_method(matrix):
    X, paths = MarkovChain(matrix, start=0), brute.chain_paths(matrix, 0, 5)
    T = minimum(X.hits(2), 5)

    def value(path):
        time = min(brute.hits(path, 2), 5)
        return time + path[time]

    question, truth = E(T + X[T]), brute.mean(paths, value)
    assert_computed(question, truth)
    error = float(brute.covariance(paths, value, value) / PATHS) ** 0.5
    assert abs(float(question.simulate(paths=PATHS, seed=1)) - truth) <= SIGMAS * error + 1e-12


def test_a_matrix_whose_states_are_all_near_the_start_is_solved_whole():
    matrix = np.random.default_rng(2).dirichlet(np.ones(1100), size=1100)
    expected = np.linalg.solve(np.eye(1099) - matrix[1:, 1:], np.ones(1099))[0]
    assert float(E(MarkovChain(matrix, start=1).hits(0)).numeric()) == pytest.approx(expected, rel=1e-9)


def test_the_draw_before_the_first_is_missing_without_harm():
    X = IID([(1, 3 / 8), (0, 1 / 2), (-2, 1 / 8)])
    assert_computed(E(X[1]), Fraction(1, 8))
    assert_computed(E((X * X.previous())[minimum(X.sees([3, 0]), 2)]), Fraction(1, 64))


def test_a_missing_draw_has_no_mean():
    X = IID([(2, 1 / 4), (-1, 3 / 4)])
    with pytest.raises(Undefined):
        E((X + X.previous())[1]).numeric()


def test_a_draw_with_one_value_is_not_searched_for_it():
    assert float(E(Branching(Binomial(2, 1))[45]).numeric()) == 2.0**45
