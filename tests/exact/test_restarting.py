"""What happens after a stopping time, against textbook formulas and sums over paths."""

import pytest
import sympy
from sympy import Rational

from procs import (
    Brownian,
    ContinuousMarkovChain,
    Cov,
    E,
    NoExactAnswer,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    Queue,
    RandomWalk,
    Undefined,
    Var,
    oo,
)
from tests.problems.marking import assert_exact, assert_formula

B, D, N, Y = Brownian(), Brownian(drift=1), PoissonProcess(2), RandomWalk(0.6)
PULLED, SWITCH = OrnsteinUhlenbeck(1, 0, 1, start=0), ContinuousMarkovChain([[0, 1], [2, 0]], start=0)
QUEUE = Queue(1, 2)
CASES = {
    "two passages add up": (Var(D.hits(3, after=D.hits(1))), 3),
    "and are independent": (Cov(D.hits(3, after=D.hits(1)), D.hits(1)), 1),
    "up, and back against the drift": (P(Y.hits(0, after=Y.hits(2)) < oo), "4/9"),
    "a first time that may never come": (P(Y.hits(-3, after=Y.hits(-2)) == oo), "1 - 8/27"),
    "an infinite mean": (E(Y.hits(0, after=Y.hits(1))), oo),
    "a race that starts at the cut": (P(B.hits(0, after=B.hits(1)) < B.hits(2)), "1/2"),
    "two levels at the cut": (E(B[B.exits(-1, 2) + 1] ** 2), 3),
    "steps after a time that may never come": (P(Y[Y.hits(-2) + 4] == -2), "4/9 * 6 * (6/25)**2"),
    "a count after an arrival": (P(N[N.arrival(2) + 1] == 2), "exp(-2)"),
    "a pull after a passage": (E(PULLED[PULLED.hits(1) + 1]), "exp(-1)"),
    "a chain after a passage": (P(SWITCH[SWITCH.hits(1) + 1] == 1), "1/3 + 2*exp(-3)/3"),
    "a queue that fills and empties": (E(QUEUE.hits(0, after=QUEUE.hits(3))), (1 + 3 + 7) + 3),
    "a fixed time": (E(Y.hits(5, after=2)), 25),
}


@pytest.mark.parametrize("name", CASES)
def test_the_process_starts_afresh(name):
    assert_exact(*CASES[name])


def test_the_arcsine_law_of_the_zeros():
    formula = P(B.hits(0, after="s") > "t").exact()
    assert_formula(
        formula, lambda s, t: 2 * sympy.asin(sympy.sqrt(min(s / t, 1))) / sympy.pi, s=[1, 0, 2, 3], t=[4, 1, 2, 1]
    )


def test_a_symbolic_drift():
    walk = RandomWalk("p")
    formula = P(walk.hits(0, after=walk.hits(2)) < oo).exact()
    assert_formula(formula, lambda p: (min(p, 1 - p) / max(p, 1 - p)) ** 2, p=[0, Rational(1, 3), 0.5, 0.75, 1])


def test_there_is_no_value_after_a_time_that_may_never_come():
    with pytest.raises(Undefined):
        E(Y[Y.hits(-2) + 4]).exact()
    assert_exact(E(Y[Y.hits(-2) + 4], given=Y.hits(-2) < oo), "-2 + 4/5")


@pytest.mark.parametrize("factor", [B[B.hits(1) + 1] - 1, Brownian()[1]])
def test_parts_of_both_signs_with_no_mean_do_not_cancel(factor):
    with pytest.raises((NoExactAnswer, Undefined)):
        E(B.hits(1) * factor).exact()
