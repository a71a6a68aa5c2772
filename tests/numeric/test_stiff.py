"""Large chains that make far too many jumps to take one by one."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm
from scipy.sparse import block_array, csr_array, diags_array

from procs import BirthDeath, ContinuousMarkovChain, P
from procs.numeric.stiff import carried_far


def test_a_fast_switch_that_gates_a_slow_count():
    moves = [({"on": "1 - on"}, "1e14"), ({"count": "count + 1"}, "200*on*(count < 3000)")]
    answer = P(ContinuousMarkovChain(moves=moves, start={"on": 0, "count": 0}).count[3] <= 300).numeric()
    assert abs(answer.value - stats.poisson.cdf(300, 300)) <= answer.error < 1e-7


def test_a_long_walk_is_a_reflected_normal():
    answer = P(BirthDeath("1*(x < 50000)", "1*(x > 0)")[1e7] < 3000).numeric()
    assert answer.value == pytest.approx(math.erf(3000 / math.sqrt(4e7)), abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_masses_and_a_reward_against_the_dense_exponential(seed):
    random, size = np.random.default_rng(seed), 150
    rates = 10 ** random.uniform(-3, 3, (size, size)) * (random.random((size, size)) < 0.03)
    plain = csr_array(rates - np.diag(rates.sum(axis=1)))
    matrix = csr_array(block_array([[plain, diags_array(random.random(size))], [None, plain]]))
    start = np.eye(1, 2 * size)
    masses, error = carried_far(matrix, start.reshape(2, size), 20.0, size)
    true = (start @ expm(20 * matrix.toarray())).reshape(2, size)
    assert np.all(np.abs(masses - true).sum(axis=1) <= error * true.sum(axis=1))
    assert error < 1e-7
