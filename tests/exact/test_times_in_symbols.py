from math import comb

import pytest
from sympy import Rational

from procs import P, RandomWalk

UP = Rational(2, 5)


@pytest.mark.parametrize("n", range(1, 5))
def test_a_first_time_may_equal_a_multiple_of_a_symbol(n):
    X = RandomWalk(p=UP)
    catalan = comb(2 * n, n) // (n + 1)
    assert P(X.hits(1) == "2*n + 1").exact().subs("n", n) == catalan * UP ** (n + 1) * (1 - UP) ** n
    assert P(X.returns() == "2*n").exact().subs("n", n) == comb(2 * n, n) * (UP * (1 - UP)) ** n / (2 * n - 1)
