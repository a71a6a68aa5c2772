import math
import random
from fractions import Fraction as F

import numpy as np
import pytest

from procs import Diffusion, E, MarkovChain, ModelError, P, ProcsError, ProcsWarning, RandomWalk
from tests import brute_force as brute
from tests.tolerances import assert_near

X = RandomWalk(p=0.4)
PATHS = brute.walk_paths([(1, F(2, 5)), (-1, F(3, 5))], 0, 4)
PRIZES = {-4: 1, -2: 5, 0: 0, 2: 7, 4: 100}


def staircase(x):
    if x < -2:
        return 10
    if x == 0 or x > 3:
        return x + 1
    return -x


TRACED = {
    "branches": staircase,
    "any name": lambda fortune: fortune**2,
    "builtins": lambda x: max(x, 1) * min(abs(x), 3),
    "math": lambda x: math.exp(x / 2) + math.floor(x / 3) + math.sqrt(x + 4),
    "numpy": lambda x: np.cos(x) + np.maximum(x, 0),
    "chained comparison": lambda x: -2 <= x < 2,
    "membership": lambda x: x in (0, 4),
    "remainder": lambda x: x % 3 + x // 3,
}


@pytest.mark.parametrize("name", TRACED)
def test_a_traced_callable_has_an_exact_answer(name):
    truth = brute.mean(PATHS, lambda x: float(TRACED[name](x[4])))
    assert float(E(X.map(TRACED[name])[4]).exact()) == pytest.approx(truth, rel=1e-12)


def test_arguments_are_matched_by_name():
    assert E(X.map(lambda t, x: t - 10 * x)[4]).exact() == brute.mean(PATHS, lambda x: 4 - 10 * x[4])
    with pytest.raises(ModelError, match="speed"):
        X.map(lambda x, speed: x * speed)


def test_a_callable_drift_is_as_good_as_a_formula():
    Y = Diffusion(drift=lambda x: -x, volatility=1, start=2)
    assert float(E(Y[1]).exact()) == pytest.approx(2 / math.e)


def test_moves_from_a_callable():
    def moves(x):
        return [(1, 1)] if x == 0 else [(x + 1, F(1, 3)), (x // 2, F(2, 3))]

    paths = brute.rule_paths(lambda x, _: moves(x), 0, 6)
    assert P(MarkovChain(moves=moves, start=0)[6] == 2).exact() == brute.mean(paths, lambda x: x[6] == 2)


def test_an_untraceable_callable_simulates_and_says_so_once():
    with pytest.warns(ProcsWarning) as notes:
        answer = E(X.map(lambda x: PRIZES.get(x, 0))[4]).simulate(paths=20_000, seed=1)
    assert len(notes) == 1
    assert_near(answer, brute.mean(PATHS, lambda x: PRIZES[x[4]]), 0.2)


def test_a_callable_that_draws_is_not_frozen_at_one_draw():
    source = random.Random(1)
    with pytest.warns(ProcsWarning):
        answer = E(X.map(lambda x: source.random())[1]).simulate(paths=5000, seed=1, workers=1)
    assert answer.error > 0
    assert_near(answer, 0.5)


def test_a_fault_inside_an_untraceable_callable_is_not_swallowed():
    with pytest.warns(ProcsWarning), pytest.raises((ProcsError, KeyError)):
        E(X.map(lambda x: PRIZES[x])[3]).simulate(paths=1000, seed=1)
