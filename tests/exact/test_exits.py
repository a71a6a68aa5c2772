"""Transforms of passage times, and the paths that never arrive."""

import math

import numpy as np
import pytest

from procs import Brownian, E, P, RandomWalk, exp, oo, where
from tests.problems.marking import assert_exact


def test_the_transform_of_a_lazy_walk_agrees_with_its_linear_equations():
    X = RandomWalk(step=[(-1, 0.2), (0, 0.5), (1, 0.3)], start=2)
    moves = 0.9 * (0.2 * np.eye(4, k=-1) + 0.5 * np.eye(4) + 0.3 * np.eye(4, k=1))
    truth = np.linalg.solve(np.eye(4) - moves, [0.9 * 0.2, 0, 0, 0.9 * 0.3])[1]
    formula = E(0.9 ** X.hits(0, "c")).exact()
    assert float(formula.subs("c", 5)) == pytest.approx(truth, rel=1e-12)


@pytest.mark.parametrize("drift", [-1, 0, 2])
def test_the_transform_of_a_brownian_passage(drift):
    answer = E(exp(-3 * Brownian(drift=drift).hits(1))).exact()
    assert float(answer) == pytest.approx(math.exp(drift - math.sqrt(drift**2 + 6)), rel=1e-12)


def test_paths_that_escape_have_a_payoff_too():
    T = Brownian(drift=-1).hits(1)
    assert_exact(P(oo == T), "1 - exp(-2)")
    assert_exact(E(where(oo > T, T, 5)), "5 - 4*exp(-2)")
