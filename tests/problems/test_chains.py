import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy import stats
from sympy import Rational

from procs import (
    IID,
    Categorical,
    Corr,
    Cov,
    DiscreteUniform,
    E,
    Law,
    MarkovChain,
    P,
    ProcsError,
    Quantile,
    Var,
    first,
    oo,
)
from tests import brute_force as brute
from tests.problems.marking import assert_exact, assert_formula, assert_same, assert_solved

WEATHER = [[Fraction(n, 10) for n in row] for row in ([5, 3, 2], [2, 6, 2], [1, 4, 5])]


def stationary(matrix):
    size = len(matrix)
    return np.linalg.lstsq(np.vstack([np.transpose(matrix) - np.eye(size), np.ones(size)]), np.eye(size + 1)[-1])[0]


def test_a_shelf_with_poisson_demand():
    X = MarkovChain(update="max((4 if x <= 1 else x) - Poisson(3/2), 0)", start=4)
    demand = stats.poisson(1.5)
    matrix = [[demand.pmf(full - j) if j else demand.sf(full - 1) for j in range(5)] for full in (4, 4, 2, 3, 4)]
    assert_solved(P(X[3] == 0), np.linalg.matrix_power(matrix, 3)[4, 0])
    assert_solved(E(X[oo]), stationary(matrix) @ np.arange(5))


def test_waiting_times_on_a_lattice():
    W = MarkovChain(update="max(x + 2*Bernoulli(1/3) - 1, 0)", start=0)
    assert_solved(P(W[oo] >= 3), Fraction(1, 8))
    assert_solved(Var(W[oo]), 2)
    assert_solved(E(W.returns()), 2)


def test_waiting_times_with_exponential_services():
    W = MarkovChain(update="max(x + Exponential(2) - Exponential(1), 0)", start=0)
    assert_solved(E(W[1]), Fraction(1, 6))
    assert_solved(E(W[oo]), 0.5)


def test_a_slotted_queue_with_poisson_arrivals():
    X = MarkovChain(update="max(x - 1, 0) + Poisson(3/5)", start=0)
    assert_solved(P(X[oo] == 0), 0.4)
    assert_solved(E(X[oo]), 0.6 + 0.36 / 0.8)


def test_a_population_that_is_thinned_and_topped_up():
    X = MarkovChain(update="Binomial(x, 1/2) + Poisson(2)", start=0)
    assert_formula(E(X["n"]).exact(), lambda n: 4 - 4 / 2**n, n=[0, 1, 6])
    assert_solved(P(X[oo] == 3), stats.poisson(4).pmf(3))


def test_the_stationary_law_of_a_ladder_with_a_symbol():
    X = MarkovChain(moves=[("x + 1", "p"), ("max(x - 1, 0)", "1 - p")], start=0)
    assert_formula(X.stationary().mean(), lambda p: p / (1 - 2 * p), p=["1/4", "2/5"])
    assert [X.subs(p=p).is_recurrent() for p in (0.4, 0.5, 0.6)] == [True, True, False]


@pytest.mark.parametrize("p", [0.5, 0.6])
def test_a_ladder_that_does_not_settle(p):
    X = MarkovChain(moves=[("x + 1", p), ("max(x - 1, 0)", "rest")], start=0)
    with pytest.raises(ProcsError):
        X.stationary()
    with pytest.raises(ProcsError):
        E(X[oo]).solve(seed=1)


def test_the_age_of_a_part_that_is_replaced():
    X = MarkovChain(moves=[("x + 1", "1/(x + 2)"), (0, "rest")], start=0)
    assert_solved(P(X[oo] == 0), 1 / (math.e - 1))
    assert_solved(E(X.returns()), math.e - 1)


def test_a_ladder_with_a_fading_drift_is_transient():
    X = MarkovChain(moves=[("x + 1", "(x + 2)/(2*x + 2)"), ("x - 1", "rest")], start=3)
    assert not X.is_recurrent()
    assert_solved(P(X.hits(0) < oo), Fraction(1, 4))


def test_a_second_order_autoregression():
    X = MarkovChain(update={"now": "now/2 + last/4 + Normal(0, 1)", "last": "now"}, start={"now": 1, "last": 0})
    assert_exact(E(X.now[4]), "5/16")
    assert_exact(Var(X.now[3]), "3/2")
    assert_exact(Var(X.now[oo]), "48/25")
    assert_exact(Corr(X.now[oo], X.last[oo]), "2/3")


def test_an_autoregression_with_a_symbolic_coefficient():
    X = MarkovChain(update="a*x + Normal(0, 1)", start=0)
    formula = Var(X["n"]).exact()
    assert_formula(formula, lambda a, n: sum(a ** (2 * k) for k in range(n)), a=["1/2", 1, -1, 0, 0], n=[3, 4, 5, 0, 2])


@pytest.mark.parametrize("update", ["x + Normal(0, 1)", "-x", "2*x + Normal(0, 1)"])
def test_an_autoregression_that_does_not_settle(update):
    with pytest.raises(ProcsError):
        E(MarkovChain(update=update, start=1)[oo]).solve(seed=1)


def test_powers_of_a_two_state_matrix_at_the_edges():
    power = MarkovChain([["1 - a", "a"], ["b", "1 - b"]]).transition_matrix("n")
    assert_formula(
        power[0, 1],
        lambda a, b, n: (sympy.Matrix([[1 - a, a], [b, 1 - b]]) ** n)[0, 1],
        a=["1/3", 0, 1, "1/2", "1/2", 0],
        b=["1/4", 0, 1, "1/2", "1/2", 1],
        n=[3, 4, 5, 0, 1, 0],
    )


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 1, 0], [0, 1, 1], [0, 0, 2]],
        [[0, 2, 0], [0, 0, 2], [0, 0, 2]],
        [[0, 2, 0], [0, 0, 2], [2, 0, 0]],
        [[1, 1, 0], [0, 1, 1], [1, 0, 1]],
    ],
    ids=["repeated root", "nilpotent part", "rotation", "complex roots"],
)
def test_symbolic_powers_of_awkward_matrices(rows):
    matrix = sympy.Matrix(rows) / 2
    power = MarkovChain(matrix).transition_matrix("n")
    for i, j in itertools.product(range(3), repeat=2):
        assert_formula(power[i, j], lambda n, i=i, j=j: (matrix**n)[i, j], n=range(5))


def test_moving_the_top_card_to_a_random_place():
    decks = ["".join(deck) for deck in itertools.permutations("abcd")]
    rows = {deck: {deck[1 : k + 1] + deck[0] + deck[k + 1 :]: "1/4" for k in range(4)} for deck in decks}
    X = MarkovChain(rows, start="abcd")
    matrix = np.array([[0.25 * (to in rows[deck]) for to in decks] for deck in decks])
    distances = [abs(np.linalg.matrix_power(matrix, n) - 1 / 24).sum(axis=1).max() / 2 for n in range(30)]
    assert X.mixing_time(0.01) == next(n for n, distance in enumerate(distances) if distance <= 0.01)
    assert_same(X.spectral_gap(), "1/2")
    assert_exact(E(X.returns()), 24)
    assert not X.is_reversible()


def test_a_mixing_time_whose_distance_equals_epsilon():
    X = MarkovChain([[0.75, 0.25], [0.25, 0.75]])
    assert [X.mixing_time(epsilon) for epsilon in (0.5, 0.25, 0.125, 0.12)] == [0, 1, 2, 3]
    assert MarkovChain([[0.9, 0.1], [0.1, 0.9]]).mixing_time(0.32) == 2


def test_the_gap_of_a_lazy_walk_on_a_pentagon():
    X = MarkovChain(moves=[("(x + 1) % 5", 0.25), ("(x - 1) % 5", 0.25), ("x", 0.5)], start=0)
    assert_same(X.spectral_gap(), (1 - sympy.cos(2 * sympy.pi / 5)) / 2)


def test_the_gap_with_symbols():
    gap = MarkovChain([["1 - a", "a"], ["b", "1 - b"]]).spectral_gap()
    assert_formula(gap, lambda a, b: 1 - abs(1 - a - b), a=["1/4", "9/10", 1], b=["1/4", "4/5", 1])


def test_running_the_weather_backwards():
    X = MarkovChain(WEATHER)
    law = brute.solve([[WEATHER[i][j] - (i == j) for i in range(3)] for j in range(2)] + [[1, 1, 1]], [0, 0, 1])
    backwards = X.reversed()
    assert backwards.transition_matrix() == sympy.Matrix(3, 3, lambda i, j: law[j] * WEATHER[j][i] / law[i])
    assert_exact(P(backwards[1] == 2, given=backwards[0] == 0), law[2] * WEATHER[2][0] / law[0])
    Y = X.starting_at(X.stationary())
    assert_exact(P(Y[4] == 2, given=Y[5] == 0), law[2] * WEATHER[2][0] / law[0])


def test_the_days_of_rain_in_a_week():
    X, paths = MarkovChain(WEATHER, start=0), brute.chain_paths(WEATHER, 0, 6)
    wet = (X == 2).integral()[7]

    def count(path):
        return path.count(2)

    assert_exact(Var(wet), brute.covariance(paths, count, count))
    assert_exact(Quantile(wet, 0.9), brute.quantile(paths, count, Fraction(9, 10)))
    assert_exact(E(wet, given=X[6] == 1), brute.mean(paths, count, lambda x: x[6] == 1))
    assert_same(Law(wet).exact().pmf(3), brute.mean(paths, lambda x: count(x) == 3))


def test_the_visits_in_a_symbolic_number_of_steps():
    X, matrix = MarkovChain(WEATHER, start=0), sympy.Matrix(WEATHER)
    formula = E((X == 2).integral()["n"]).exact()
    assert_formula(formula, lambda n: sum((matrix**k)[0, 2] for k in range(n)), n=[0, 1, 2, 7])


def test_the_law_of_a_wait_for_rain():
    X = MarkovChain(WEATHER, start=0)
    T = X.hits(2)
    assert_exact(E(0.9**T), "9/14")
    assert_exact(Quantile(T, 0.5), 4)
    assert_formula(P(T > "n").exact(), lambda n: Rational(4, 5) ** n, n=[0, 1, 5])


def test_two_copies_of_a_chain_couple():
    X = MarkovChain(WEATHER, start=0)
    Y = X.starting_at(2)
    pairs = list(itertools.product(range(3), repeat=2))
    matrix = [[WEATHER[a][c] * WEATHER[b][d] for c, d in pairs] for a, b in pairs]
    assert_exact(E(first(X == Y)), brute.until_absorbed(matrix, {0: 0, 4: 0, 8: 0}, 1)[2])


def test_patterns_one_after_another():
    coin = IID(Categorical({"H": 0.5, "T": 0.5}))
    S = coin.sees("HTH")
    assert_exact(E(coin.sees("HTH", after=S + 1)), 18)
    assert_exact(E(coin.sees("HH", after=S)), 14)
    assert_exact(Var(S), 58)
    assert_exact(P(coin.sees("THH") < coin.sees("HHH")), "7/8")


def test_a_pattern_with_a_symbolic_bias():
    coin = IID(Categorical({"H": "p", "T": "1 - p"}))
    formula = E(coin.sees("HTH")).exact()
    assert_formula(formula, lambda p: 1 / p + 1 / (p**2 * (1 - p)) if 0 < p < 1 else sympy.oo, p=["1/3", 0, 1])


def test_rolling_until_a_six_given_only_even_rolls():
    die = IID(DiscreteUniform(1, 6))
    T = die.hits(6)
    assert_exact(E(T, given=die.hits(1, 3, 5) > T), "3/2")


def test_the_total_rolled_until_a_six():
    die = IID(DiscreteUniform(1, 6))
    assert_exact(E(die.sums()[die.hits(6)]), 21)


def test_swapping_balls_between_two_urns():
    X = MarkovChain(moves=[("x + 1", "(1 - x/4)**2"), ("x - 1", "(x/4)**2"), ("x", "rest")], start=0)
    assert_same(X.stationary().pmf(2), "36/70")
    assert_exact(E(X.returns()), 70)
    assert_formula(E(X["n"]).exact(), lambda n: 2 - 2 / 2**n, n=[0, 1, 4])
    assert X.is_reversible()


def test_drawing_cards_until_the_first_ace():
    X = MarkovChain(moves=[(1, "1 if x == 1 else 4/(52 - t)"), (0, "rest")], start=0)
    assert_exact(E(X.hits(1)), "53/5")


def test_the_limit_of_a_chain_with_a_periodic_class():
    X = MarkovChain([[0, 0.25, 0.25, 0.5], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], start=0)
    assert_exact(P(X[oo] == 1), "1/4")
    Y = X.starting_at(1)
    assert_exact(P(Y[oo] == 3), 0)
    with pytest.raises(ProcsError):
        P(Y[oo] == 1).solve(seed=1)
    with pytest.raises(ProcsError):
        X.stationary()


def test_the_limit_of_a_chain_with_two_closed_classes():
    X = MarkovChain([[0.2, 0.2, 0, 0.6], [0, 0.5, 0.5, 0], [0, 1, 0, 0], [0, 0, 0, 1]], start=0)
    assert_exact(P(X[oo] == 2), "1/12")
    assert_exact(Var(X[oo]), Rational(29, 4) - Rational(31, 12) ** 2)
    assert_exact(P(X[oo] == 1, given=X[oo] != 3), "2/3")


def test_the_limit_of_a_two_state_chain_at_the_edges():
    X = MarkovChain([["1 - a", "a"], ["b", "1 - b"]], start=0)
    formula = P(X[oo] == 1).exact()
    assert_formula(formula, lambda a, b: a / (a + b) if a else 0, a=["1/3", 0, 0, 1], b=["1/4", "1/2", 0, 0])


def test_the_covariance_of_a_switch_across_symbolic_times():
    X = MarkovChain([[0.75, 0.25], [0.25, 0.75]], start=[0.5, 0.5])
    formula = Cov(X["m"], X["m + k"]).exact()
    assert_formula(formula, lambda m, k: 1 / 2 ** (k + 2), m=[0, 3, 2], k=[0, 1, 5])


def test_a_knight_comes_home_to_its_corner():
    def moves(square):
        file, rank = divmod(square, 8)
        jumps = [(file + a, rank + b) for a in (-2, -1, 1, 2) for b in (-2, -1, 1, 2) if abs(a) != abs(b)]
        legal = [8 * a + b for a, b in jumps if 0 <= a < 8 and 0 <= b < 8]
        return {to: Fraction(1, len(legal)) for to in legal}

    X = MarkovChain({square: moves(square) for square in range(64)}, start=0)
    assert_exact(E(X.returns()), 168)
    assert X.period() == 2


def test_a_tennis_game_from_deuce():
    X = MarkovChain(
        {
            "deuce": {"in": "p", "out": "1 - p"},
            "in": {"won": "p", "deuce": "1 - p"},
            "out": {"deuce": "p", "lost": "1 - p"},
        },
        absorbing=["won", "lost"],
        start="deuce",
    )
    formula = P(X[oo] == "won").exact()
    assert_formula(formula, lambda p: p**2 / (p**2 + (1 - p) ** 2), p=[0, "1/2", "3/5", 1])


def test_a_reward_discounted_for_ever():
    X = MarkovChain([[0.75, 0.25], [0.5, 0.5]], start=0)
    assert_solved(E((0.9**X.time * X).integral()[oo]), Fraction(90, 31))


def test_the_generating_function_of_a_wait():
    X = MarkovChain([[0.75, 0.25], [0.5, 0.5]], start=0)
    formula = E(sympy.Symbol("s") ** X.hits(1)).exact(assume="0 < s < 1")
    assert_formula(formula, lambda s: s / (4 - 3 * s), s=["1/3", "9/10"])
