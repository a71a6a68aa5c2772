import math
from fractions import Fraction as F

import attrs
import pytest
from scipy import stats

from procs import Bernoulli, Brownian, E, MarkovChain, P, ProcsError, RandomWalk, Var, sqrt
from procs.exact import engine
from tests.tolerances import assert_near

X = RandomWalk(p=0.4, start=2)
T = X.hits(0, 4)
WIN, DURATION = P(X[T] == 4), E(T)  # 4/13 and 50/13
# The noise is symmetric and the map is odd, so the mean is 0; but only simulation applies.
HARD = E(MarkovChain(update="sin(x) + Normal(0, 1)", start=0)[30])


def test_an_exact_answer():
    answer = WIN.solve()
    assert (answer.method, answer.value, answer.error) == ("exact", F(4, 13), 0)
    assert float(answer) == float(WIN) == 4 / 13
    assert answer.interval() == (4 / 13, 4 / 13)
    assert "4/13" in str(answer)
    assert f"{answer:.3f}" == "0.308"


def test_a_numeric_answer_is_within_its_bound():
    answer = DURATION.numeric()
    assert answer.method == "numeric"
    assert abs(F(answer.value) - F(50, 13)) <= answer.error < 1e-7


def test_a_simulated_probability():
    answer = WIN.simulate(paths=10_000, seed=1)
    assert (answer.seed, answer.paths, answer.unfinished) == (1, 10_000, 0)
    assert answer.error == pytest.approx(math.sqrt(answer.value * (1 - answer.value) / 10_000), rel=0.01)
    exact = stats.binomtest(round(answer.value * 10_000), 10_000).proportion_ci(0.99)
    assert answer.interval(0.99) == pytest.approx(tuple(exact))


def test_no_hits_still_gives_an_interval():
    low, high = P(Brownian()[1] > 9).simulate(paths=1000, seed=1).interval()
    assert (low, high) == pytest.approx((0, 1 - 0.025**0.001))


def test_a_formula_is_not_a_float():
    with pytest.raises(ProcsError, match="subs"):
        float(E(RandomWalk(p="p")[1]))


def test_arithmetic_on_questions():
    assert (DURATION / WIN - 1).exact() == F(23, 2)
    assert sqrt(Var(Bernoulli(0.2))).exact() == F(2, 5)


@pytest.mark.parametrize("claim", [None, "4/13", F(4, 13), 0.308, 0.31])
def test_agrees_with_a_right_claim(claim):
    check = WIN.check(claim, seed=1, paths=20_000)
    assert check
    assert check.verdict == "agree"


@pytest.mark.parametrize("claim", ["1/2", "4/13 + 10**-15", 0.307, 0, math.inf])
def test_disagrees_with_a_wrong_claim(claim):
    check = WIN.check(claim, seed=1, paths=20_000)
    assert not check
    assert check.verdict == "disagree"
    assert "claim" in check.reason


@pytest.mark.parametrize("question", [WIN, DURATION])
def test_catches_a_fault_in_the_exact_engine(question, monkeypatch):
    """The planted 3% is some twenty standard errors at this many paths."""
    solve = engine.solve

    def faulty(*arguments):
        solution = solve(*arguments)
        value = solution.value * F(103, 100)
        return attrs.evolve(solution, value=value) if attrs.has(type(solution)) else solution._replace(value=value)

    monkeypatch.setattr(engine, "solve", faulty)
    assert question.check(seed=1, paths=10**6).verdict == "disagree"


def test_with_only_a_simulation():
    assert HARD.check(seed=1, paths=20_000).verdict == "inconclusive"
    assert HARD.check(0, seed=1, paths=20_000).verdict == "agree"
    assert HARD.check("1/5", seed=1, paths=20_000).verdict == "disagree"
    assert_near(HARD.simulate(seed=1, paths=20_000), 0)


def test_a_rare_event_is_inconclusive():
    check = P(Brownian()[1] > 9).check(seed=1, paths=1000)
    assert not check
    assert check.verdict == "inconclusive"


def test_a_mean_that_rests_on_a_rare_event_is_not_called_wrong():
    assert E(10**9 * Bernoulli(1e-9)).check(seed=1, paths=1000).verdict == "inconclusive"
