import contextlib
import math
from fractions import Fraction

import pytest
import sympy
from scipy import stats
from sympy import Rational, binomial, sqrt

from procs import (
    IID,
    Bernoulli,
    Binomial,
    Corr,
    Cov,
    DiscreteUniform,
    E,
    Exponential,
    Geometric,
    Law,
    MarkovChain,
    NoAnswer,
    Normal,
    P,
    Poisson,
    ProcsError,
    Quantile,
    RandomWalk,
    Uniform,
    Var,
    first,
    minimum,
    oo,
)
from tests import brute_force as brute
from tests.problems.marking import assert_exact, assert_formula, assert_same, assert_solved

HALF = Rational(1, 2)
COIN = [(1, brute.HALF), (-1, brute.HALF)]


def test_a_lazy_walk_takes_longer_between_symbolic_barriers():
    X = RandomWalk(step=[(1, "r/2"), (-1, "r/2"), (0, "1 - r")], start="a")
    formula = E(X.hits(0, "c")).exact()
    assert_formula(formula, lambda r, a, c: a * (c - a) / r, r=["1/3", 1, "1/2"], a=[2, 3, 0], c=[7, 4, 5])


def test_ruin_at_the_edges_of_its_parameters():
    X = RandomWalk(p="p", start="a")
    T = X.hits(0, "c")
    points = {"p": [0, 1, "1/2", "1/3", "1/3", 0, 1], "a": [2, 2, 2, 0, 5, 5, 0], "c": [5] * 7}

    def solved(payoffs, cost):
        def truth(p, a, c):
            up = Fraction(p.p, p.q)
            matrix = [[up * (j == i + 1) + (1 - up) * (j == i - 1) for j in range(c + 1)] for i in range(c + 1)]
            return brute.until_absorbed(matrix, payoffs, cost)[a]

        return truth

    assert_formula(P(X[T] == "c").exact(), solved({0: 0, 5: 1}, 0), **points)
    assert_formula(E(T).exact(), solved({0: 0, 5: 0}, 1), **points)


def test_the_variance_of_a_fair_games_length():
    X = RandomWalk(start="a")
    formula = Var(X.hits(0, "c")).exact()
    assert_formula(formula, lambda a, c: a * (c - a) * (a**2 + (c - a) ** 2 - 2) / 3, a=[1, 3, 0], c=[2, 10, 4])


def test_the_length_of_a_fair_game_that_is_won():
    X = RandomWalk(start="a")
    T = X.hits(0, "c")
    assert_formula(E(T, given=X[T] == "c").exact(), lambda a, c: (c**2 - a**2) / 3, a=[1, 3], c=[2, 10])


def test_the_generating_function_of_a_first_passage():
    X = RandomWalk(p=0.6)
    assert_exact(E(0.5 ** X.hits(1)), (1 - sqrt(1 - Rational(24, 100))) / Rational(2, 5))


def test_the_generating_function_of_an_exit_time():
    s = sympy.Symbol("s", positive=True)
    formula = E(s ** RandomWalk().exits(-2, 2)).exact(assume="s < 1")
    assert_formula(formula, lambda s: s**2 / (2 - s**2), s=["1/2", "9/10"])


def test_the_mean_and_variance_of_a_passage_with_the_drift():
    T = RandomWalk(p=0.75).hits("b")
    assert_formula(E(T).exact(), lambda b: 2 * b if b >= 0 else sympy.oo, b=[0, 1, 7])
    assert_formula(Var(T).exact(), lambda b: 6 * b, b=[0, 1, 7])


def test_a_passage_against_the_drift_given_that_it_comes():
    passage = RandomWalk(p=0.25).hits(3)
    assert_exact(P(passage < oo), "1/27")
    assert_exact(E(passage, given=passage < oo), 6)
    assert_exact(E(passage), sympy.oo)


def test_ever_rising_by_one_for_every_bias():
    formula = P(RandomWalk(p="p").hits(1) < oo).exact()
    assert_formula(formula, lambda p: 1 if p >= HALF else p / (1 - p), p=[0, "1/4", "1/2", "3/4", 1])


def test_ever_returning_for_every_bias():
    formula = P(RandomWalk(p="p").returns() < oo).exact()
    assert_formula(formula, lambda p: 1 - abs(2 * p - 1), p=[0, "1/4", "1/2", "3/4", 1])


def test_being_at_the_origin_at_a_symbolic_time():
    formula = P(RandomWalk(p="p")["n"] == 0).exact()

    def truth(p, n):
        return 0 if n % 2 else binomial(n, n // 2) * (p * (1 - p)) ** (n // 2)

    assert_formula(formula, truth, p=["1/3", "1/3", "1/3", 0, 1, 1], n=[0, 5, 6, 0, 0, 2])


def test_the_fourth_moment_and_a_correlation_at_symbolic_times():
    X = RandomWalk()
    assert_formula(E(X["n"] ** 4).exact(), lambda n: 3 * n**2 - 2 * n, n=[0, 1, 9])
    assert_formula(Corr(X["m"], X["n"]).exact(), lambda m, n: sqrt(min(m, n) / max(m, n)), m=[2, 9, 3], n=[8, 4, 3])


def test_the_time_spent_above_zero_follows_the_arcsine_law():
    X = RandomWalk()
    above = ((X > 0) | (X.previous() > 0)).integral()[11]
    assert_exact(P(above == 4), binomial(4, 2) * binomial(6, 3) / 2**10)


def test_visits_to_a_level_between_barriers():
    X = RandomWalk(start=1)
    assert_exact(E((X == 4).integral()[X.hits(0, 10)]), "6/5")


def test_visits_to_a_level_with_no_upper_barrier():
    X = RandomWalk(start=1)
    assert_solved(E((X == 4).integral()[X.hits(0)]), 2)


def test_the_range_and_the_drawdown_of_a_short_walk():
    X, paths = RandomWalk(), brute.walk_paths(COIN, 0, 8)
    top, bottom = X.running_max(), X.running_min()
    assert_exact(E((top - bottom)[8]), brute.mean(paths, lambda x: max(x) - min(x)))
    assert_exact(Cov(top[8], X[5]), brute.covariance(paths, max, lambda x: x[5]))


def test_the_wait_for_a_drawdown():
    X = RandomWalk()
    assert_solved(E(first(X.running_max() - X >= 3)), 12)


def test_the_wait_for_the_distance_from_the_origin():
    X = RandomWalk()
    assert_exact(E(abs(X).hits(6)), 36)


def test_the_highest_point_before_ruin():
    X = RandomWalk(start=2)
    assert_solved(P(X.running_max()[X.hits(0)] >= 7), Fraction(2, 7))


def test_a_walk_in_the_plane():
    X = RandomWalk(dim=2)
    assert_exact(P((X.x1[10] == 0) & (X.x2[10] == 0)), (binomial(10, 5) / 2**10) ** 2)
    assert_formula(E((X.x1**2 + X.x2**2)["n"]).exact(), lambda n: n, n=[0, 7])
    assert_exact(E(first(abs(X.x1) + abs(X.x2) >= 2)), "8/3")


def test_recurrence_by_dimension_and_by_drift():
    assert [RandomWalk(dim=dim).is_recurrent() for dim in (1, 2, 3)] == [True, True, False]
    assert RandomWalk(step=[(2, "1/3"), (-1, "2/3")]).is_recurrent()
    assert not RandomWalk(p=0.51).is_recurrent()


def test_two_walkers_meet():
    X, Y = RandomWalk(), RandomWalk(start=4)
    gap = Y - X
    assert_exact(P(X[6] == Y[6]), binomial(12, 4) / 2**12)
    assert_solved(E(gap.hits(0, 10)), 12)


def test_normal_steps():
    X = RandomWalk(step=Normal(1, 2))
    assert_exact(P(X[9] > 3), (1 + sympy.erf(1 / sqrt(2))) / 2)
    assert_exact(E(X[4], given=X[10] == 5), 2)
    assert_exact(Var(X[4], given=X[10] == 5), "48/5")
    assert_solved(Quantile(X[9], 0.9), stats.norm(9, 6).ppf(0.9))


def test_a_symmetric_continuous_walk_stays_positive():
    X = RandomWalk(step=Uniform(-1, 1))
    assert_solved(P(first(X < 0) > 4), Fraction(70, 256))


def test_uniform_steps_pass_one_after_e_steps():
    X = IID(Uniform(0, 1)).sums()
    assert_exact(P(X[3] <= 1), "1/6")
    assert_solved(E(first(X > 1)), math.e)


def test_exponential_steps_overshoot_without_memory():
    X = RandomWalk(step=Exponential(2))
    assert_exact(P(X[3] > 1), 5 * sympy.exp(-2))
    assert_solved(E(X[first(X > 3)]), 3.5)


def test_a_total_of_dice_lands_on_a_number():
    chances = [Fraction(1)]
    for _ in range(20):
        chances.append(sum(chances[-6:]) / 6)
    assert_exact(P(IID(DiscreteUniform(1, 6)).sums().hits(20) < oo), chances[20])


def test_a_random_start():
    X = RandomWalk(start=Binomial(6, 0.5))
    T = X.hits(0, 6)
    assert_exact(E(T), "15/2")
    assert_exact(E(X[0], given=X[T] == 6), "7/2")


def test_a_coin_of_unknown_bias():
    U = Uniform(0, 1)
    heads = IID(Bernoulli(U)).sums()
    assert_exact(P(heads[4] == 2), "1/5")
    assert_exact(E(U, given=heads[4] == 3), "2/3")


def test_a_walk_of_unknown_bias():
    X = RandomWalk(p=Uniform(0, 1))
    assert_exact(P(X[6] == 2), "1/7")
    assert_formula(Var(X["n"]).exact(), lambda n: n**2 / 3 + 2 * n / 3, n=[0, 1, 5])


def test_a_walk_seen_at_an_independent_time():
    X = RandomWalk(p=0.75)
    assert_exact(Var(X[Poisson(4)]), 4)
    assert_exact(E(X[Geometric(0.2)]), 2)
    assert_solved(P(RandomWalk()[Geometric(0.5)] == 0), 1 / math.sqrt(3))


def test_a_game_cut_short():
    X, paths = RandomWalk(start=2), brute.walk_paths(COIN, 2, 9)
    assert_exact(E(minimum(X.hits(0), 9)), brute.mean(paths, lambda x: min(brute.hits(x, 0), 9)))


def test_the_median_passage_time_of_a_fair_walk():
    assert_solved(Quantile(RandomWalk().hits(1), 0.7), 7)


def test_the_law_of_a_walk_given_its_end():
    X = RandomWalk(p=0.3)
    law = Law(X[2], given=X[6] == 2).exact()
    for value, chance in {2: "2/5", 0: "8/15", -2: "1/15", 1: 0}.items():
        assert_same(law.pmf(value), chance)


def test_steps_of_a_tenth():
    X = RandomWalk(step=[(0.1, 0.5), (-0.1, 0.5)], start=0.3)
    assert_exact(E(X.hits(0, 1)), 21)


def test_even_steps_miss_an_odd_level():
    X = RandomWalk(step=[(2, 0.5), (-2, 0.5)])
    assert_exact(P(X.hits(3) < oo), 0)
    assert_exact(E(X.exits(-3, 3)), 4)


def test_a_walk_reflected_at_zero():
    X = MarkovChain(update="abs(x + 2*Bernoulli(1/2) - 1)", start=0)
    assert_exact(E(X.hits(12)), 144)


def test_the_second_visit_to_a_level():
    X = RandomWalk(p=0.75)
    assert_solved(P(X.hits(0, after=X.hits(2)) < oo), Fraction(1, 9))


IMPOSSIBLE = {
    "a limit of a walk": lambda X: P(X[oo] == 0),
    "a value at a time that may not come": lambda X: E(X[X.hits(-1)]),
    "a condition of the wrong parity": lambda X: P(X[1] == 1, given=X[4] == 1),
    "half a step": lambda X: E(X[2.5]),
    "a negative time": lambda X: E(X[-1]),
    "a correlation with the start": lambda X: Corr(X[0], X[3]),
    "a draw before the first": lambda _: E(IID(Bernoulli(0.5))[0]),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_questions_without_an_answer_are_refused(name):
    with pytest.raises(ProcsError):
        IMPOSSIBLE[name](RandomWalk(p=0.6)).solve(seed=1)


def test_the_first_return_at_a_symbolic_time():
    formula = P(RandomWalk().returns() == "n").exact()
    assert_formula(formula, lambda n: binomial(n, n // 2) / (n - 1) / 2**n if n > 0 and n % 2 == 0 else 0, n=range(7))


def test_the_lowest_point_ever():
    assert_exact(E(RandomWalk(p=0.75).running_min()[oo]), "-1/2")


def test_crossing_a_sloping_line():
    X, s = RandomWalk(), sympy.Symbol("s")
    (root,) = sympy.real_roots(s**3 + s**2 + s - 1)
    assert_exact(P(first(X - X.time / 2 >= 1) < oo), root**2)


def test_the_remainder_of_a_periodic_walk_is_not_said_to_have_no_limit():
    with contextlib.suppress(NoAnswer):
        assert_solved(P((RandomWalk() % 3)[oo] == 0), Fraction(1, 3))


def test_a_walk_that_is_known_never_to_be_ruined():
    X = RandomWalk(p=0.75)
    assert_solved(P(X[2] == 2, given=X.hits(-1) == oo), Fraction(13, 16))


def test_the_covariance_of_two_passage_times():
    X = RandomWalk(p=0.75)
    assert_solved(Cov(X.hits(1), X.hits(3)), 6)
