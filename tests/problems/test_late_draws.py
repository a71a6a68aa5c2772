"""Laws whose parameters are read from a path."""

import math

import pytest
import sympy
from scipy import stats

from procs import (
    Bernoulli,
    Binomial,
    Brownian,
    Cauchy,
    CoxIngersollRoss,
    E,
    MarkovChain,
    MetropolisHastings,
    ModelError,
    NoAnswer,
    NoExactAnswer,
    Normal,
    P,
    Poisson,
    PoissonProcess,
    Queue,
    RandomWalk,
    Undefined,
    Uniform,
    Var,
    oo,
)
from tests.problems.marking import assert_exact, assert_solved
from tests.tolerances import assert_near

N, B, X = PoissonProcess(2), Brownian(), RandomWalk()


@pytest.mark.parametrize(
    ("question", "truth"),
    [
        (P(Binomial(N[3], 0.5) == 2), "9*exp(-3)/2"),  # thinning leaves a Poisson count
        (E(N[1], given=Binomial(N[1], 0.5) == 2), 3),
        (P(Poisson(X[2] ** 2) == 0), "(1 + exp(-4))/2"),
        (P(Normal(0, variance=N[1]) == 0), "exp(-2)"),
        (Var(Poisson(Queue(1, 2)[oo])), 3),  # the mean of the queue, 1, and its variance, 2
    ],
    ids=str,
)
def test_exactly_and_by_simulation(question, truth):
    assert_exact(question, truth)
    assert_near(question.simulate(seed=1, paths=4000 if "oo" in str(question) else 50_000), sympy.N(truth))


def test_a_noisy_reading_is_conditioned_on():
    assert_exact(E(B[1], given=Normal(B[1], 1) == 2), 1)


def test_a_cox_count_has_the_mean_of_its_intensity():
    assert_exact(E(Poisson(CoxIngersollRoss(1, 2, 1, start=2).integral()[3])), 6)


def test_a_posterior_predictive():
    rate = MetropolisHastings(target="x**2*exp(-x) if x > 0 else 0", proposal="Normal(x, 2)", start=1)[oo]
    assert_solved(Var(Poisson(rate)), stats.nbinom(3, 0.5).var())


def test_a_draw_beside_a_limit_is_not_kept_along_one_long_chain():
    level = MarkovChain(update="x/2 + Normal(0, 1)", start=0)[oo]
    assert_near(P(level + Normal() > 1).simulate(paths=1, steps=100_000, seed=1), stats.norm.sf(math.sqrt(3 / 7)))


def test_there_is_no_draw_where_the_time_never_comes():
    drifting = RandomWalk(0.3)
    coin = Bernoulli(drifting[drifting.hits(1)] / 2)
    assert_solved(P(coin == 0), 3 / 7 / 2)
    with pytest.raises(Undefined):
        E(coin).solve(seed=1)


@pytest.mark.parametrize("variable", [Poisson(X[4]), Normal(0, variance=X[1]), Normal(0, variance=Uniform(-1, 2))])
def test_a_parameter_that_can_be_negative_is_an_error(variable):
    with pytest.raises(ModelError, match="not negative"):
        E(variable**2).solve(seed=1)


def test_a_mean_that_does_not_exist_is_not_given():
    with pytest.raises(NoAnswer):
        E(Cauchy(B[1], 1)).numeric()


def test_such_a_draw_is_not_taken_for_an_independent_time():
    with pytest.raises(NoExactAnswer):
        E(X[Binomial(X[2] ** 2, 0.5)]).exact()


def test_a_process_cannot_use_one():
    with pytest.raises(ModelError, match="not known at the start"):
        N.split(X[1] ** 2 / 2, "rest")
    with pytest.raises(ModelError, match="not known at the start"):
        RandomWalk(step=Poisson(X[2] ** 2))
