"""Ties, edges and degenerate parts, where a method that is right elsewhere could be wrong."""

import math

import pytest
import sympy
from sympy import Rational

from procs import (
    IID,
    Brownian,
    DiscreteUniform,
    E,
    Geometric,
    MarkovChain,
    MetropolisHastings,
    ModelError,
    NoAnswer,
    NoExactAnswer,
    Normal,
    P,
    Poisson,
    PoissonProcess,
    RandomWalk,
    Undefined,
    Uniform,
    exp,
    first,
    floor,
    integrate,
    maximum,
    oo,
)
from procs.errors import UsageError
from tests.problems.marking import assert_exact
from tests.tolerances import assert_near


def test_the_greater_of_two_continuous_draws_has_no_atom():
    U, V = Uniform(0, 1), Uniform(0, 1)
    assert_exact(P(maximum(U, V) == 0.5), 0)
    assert_exact(E(U, given=maximum(U, V) == 0.5), Rational(3, 8))


def test_a_series_that_only_cancels_is_no_mean():
    K = Geometric(0.5)
    for value in ((-2) ** K, (-2) ** K / (K + 1)):
        with pytest.raises(Undefined):
            E(value).exact()
    assert_exact(E((-1) ** K), Rational(1, 3))
    assert_exact(E(0**K), Rational(1, 2))


def test_an_integral_that_swings_for_ever_has_no_exact_value():
    with pytest.raises(NoExactAnswer):
        integrate("sin(x)", x=(0, oo)).exact()


@pytest.mark.parametrize("X", [Brownian(), PoissonProcess(1)])
def test_the_clock_of_a_continuous_process_is_continuous(X):
    assert_exact(E(X.time.integral()[5]), Rational(25, 2))
    assert_exact(E((0 * X + 1).integral()[2.5]), Rational(5, 2))
    assert_exact(E(X[1] + exp(-X.time).integral()[2]) - E(X[1]), 1 - sympy.exp(-2))
    assert float(E(first(X.time > 1.5)).simulate(paths=64, seed=1)) == pytest.approx(1.5)


@pytest.mark.parametrize(
    "value",
    [
        lambda: Brownian()[Normal(0, 1)],
        lambda: RandomWalk()[Poisson(2) - 1],
        lambda: RandomWalk()[Poisson(2) / 2],
        lambda: RandomWalk()[Uniform(0, 3)],
        lambda: RandomWalk()[PoissonProcess(1).arrival(1)],
    ],
)
def test_a_random_time_must_be_one_that_the_process_has(value):
    with pytest.raises(ModelError, match="the time must"):
        E(value() ** 2).solve()


def test_a_condition_or_a_rounding_can_mend_such_a_time():
    X, K = RandomWalk(), Poisson(2)
    assert_exact(E(X[K - 1] ** 2, given=K > 0), 2 / (1 - sympy.exp(-2)) - 1)
    assert float(E(X[floor(Uniform(0, 3))] ** 2)) == pytest.approx(1)


def test_a_condition_that_holds_just_after_the_start_is_met_at_once():
    B, N = Brownian(), PoissonProcess(1)
    for condition in (abs(B) > 0, B**2 > 0, N.time > N):
        assert_exact(P(first(condition) == 0), 1)
    assert_exact(P(first(N.time < N) == 0), 0)


def test_a_rounded_barrier_is_refused_with_the_way_out():
    with pytest.raises(NoAnswer, match="rounded value"):
        P(floor(Brownian()).hits(1) < 1).simulate(seed=1)


def test_a_rescaled_walk_comes_back_to_exactly_0():
    assert_near(P(RandomWalk().rescaled(10)[1] == 0).simulate(paths=20_000, seed=1), math.comb(10, 5) / 2**10)


def test_a_target_counts_only_where_the_proposals_go():
    X = MetropolisHastings(target="x + 1", proposal="(x + 2*Bernoulli(1/2) - 1) % 5", start=1)
    assert_near(E(X[oo]).simulate(within=0.05, seed=1), sum(x * (x + 1) for x in range(5)) / 15)


def test_a_square_that_is_unequal_to_a_negative_count():
    a, b = DiscreteUniform(-2, 14), DiscreteUniform(-2, 14)
    kept = [x for x in range(-2, 15) for y in range(-2, 15) if x * x != y]
    assert_exact(E(a, given=a * a != b), Rational(sum(kept), len(kept)))


def test_a_comparison_without_its_brackets_is_refused():
    X = RandomWalk()
    with pytest.raises(UsageError, match="bind tighter"):
        P(X[1] == 1 | (X[2] == 0))
    assert_exact(P(True & (X[2] == 0)), Rational(1, 2))


def test_a_comparison_that_fails_only_before_the_first_draw():
    draws = IID([(1, 0.5), (0, 0.5)])
    assert P(draws[1] <= draws[1]).exact() == 1
    assert P(draws[2] + 1 > draws[2]).numeric().value == 1


def test_a_pattern_is_given_up_once_its_last_state_is_out_of_reach():
    chain = MarkovChain([[0, 0.5, 0.5], [0.5, 0, 0.5], [0, 0, 1]], start=0)
    assert_near(P(chain.sees([1, 0]) < oo).simulate(paths=20_000, seed=1), 1 / 4)


def test_a_total_that_is_read_before_the_last_time():
    chain = MarkovChain(moves=[("x - 1", "x/3"), ("x + 1", "rest")], start=1)
    assert P((chain.integral()[2] <= 1) & (chain[3] == 0)).exact() == sympy.Rational(1, 9)
