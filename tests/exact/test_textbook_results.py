"""Fixation, inspection, lineages, occupation and drawdowns, against listed states, simulation and known formulas."""

import math

import numpy as np
import pytest
import sympy
from scipy import linalg, optimize
from sympy import Rational

from procs import (
    BirthDeath,
    Branching,
    Brownian,
    E,
    Exponential,
    MarkovChain,
    ModelError,
    NoExactAnswer,
    Normal,
    P,
    PoissonProcess,
    RandomWalk,
    ReactionNetwork,
    RenewalProcess,
    Uniform,
    exp,
    first,
    is_stopping_time,
    minimum,
    oo,
)
from tests.tolerances import assert_near

N, i, n, t = sympy.symbols("N i n t")
WRIGHT_FISHER = MarkovChain(update="Binomial(N, x/N)", start="i")


def moran(up="x*(N - x)/N**2", down="x*(N - x)/N**2", step=1):
    return MarkovChain(moves=[(f"x + {step}", up), (f"x - {step}", down), ("x", "rest")], start="i")


def test_a_neutral_gene_is_fixed_as_often_as_it_is_common():
    X = WRIGHT_FISHER
    for fixed in (X[X.hits(0, "N")] == "N", X.hits("N") < oo, X[oo] == "N", moran()[oo] > 0):
        assert P(fixed).exact() == i / N


def test_moran_with_selection_agrees_with_its_listed_states():
    X = moran("r*x*(N - x)/(N*(r*x + N - x))", "x*(N - x)/(N*(r*x + N - x))")
    question = P(X.hits("N") < X.hits(0))
    formula = question.exact()
    for values in ({"N": 6, "i": 2, "r": Rational(3, 2)}, {"N": 5, "i": 1, "r": 1}, {"N": 4, "i": 4, "r": 3}):
        assert formula.subs(values) == question.subs(**values).exact()


def test_morans_time_to_fixation_and_loss_of_variety():
    X = moran()
    time = E(X.hits(0, "N"))
    formula = time.exact()
    for start in (0, 1, 3, 6):
        assert formula.subs({N: 6, i: start}) == time.subs(N=6, i=start).exact()
    assert E(X["n"] * ("N" - X["n"])).exact() == i * (N - i) * (1 - 2 / N**2) ** n


@pytest.mark.parametrize(
    "event",
    [
        MarkovChain(update="Binomial(N, 2*x/(N + x))", start="i")[oo] == "N",  # no martingale
        WRIGHT_FISHER[WRIGHT_FISHER.hits(1, "N")] == "N",  # it can jump over 1
        moran("3*x*(N - x)/N**2", "3*x*(N - x)/N**2")[oo] == "N",  # the weights pass 1
        moran(step=2)[oo] == "N",  # it can jump over an end
        moran(*["x*(N - x)*(x - 2)**2/N**4"] * 2)[oo] == "N",  # a third trap
    ],
)
def test_fixation_is_declined_where_its_hypothesis_fails(event):
    with pytest.raises(NoExactAnswer):
        P(event).exact()


def test_the_gap_that_covers_a_time():
    count = PoissonProcess(2)
    before, after = count.arrival(count["t"]), count.arrival(count["t"] + 1)
    assert is_stopping_time(after)
    assert not is_stopping_time(before)
    assert sympy.expand(E(after - before).exact()) == 1 - sympy.exp(-2 * t) / 2
    assert E(before, given=count["t"] == 3).subs(t=2).exact() == Rational(3, 2)
    assert E(count.arrival(count[1] + 3) - count.arrival(count[1] + 1)).exact() == 1
    kept = count.thin("1/2")
    age = E(2 - kept.arrival(kept[2]))
    assert sympy.expand(age.exact()) == 1 - sympy.exp(-2)
    assert_near(age.simulate(paths=20_000, seed=1), 1 - math.exp(-2))


def test_inspection_is_declined_where_the_future_or_the_rate_interferes():
    count, rising = PoissonProcess(2), PoissonProcess("t")
    for variable in (count.arrival(count[1]) * count.arrival(1), rising.arrival(rising[1])):
        with pytest.raises(NoExactAnswer):
            E(variable).exact()
    for number in (count[1] - 1, 2 * count[1], rising[1] + 1):
        with pytest.raises(ModelError, match="number of an arrival"):
            count.arrival(number)


def test_the_renewals_on_either_side_of_a_time():
    """With uniform gaps, the renewal function is exp(t) − 1 up to time 1."""
    count = RenewalProcess(Uniform(0, 1))
    assert float(E(count.arrival(count[1] + 1)).numeric()) == pytest.approx(math.e / 2, rel=1e-9)
    assert_near(E(count.arrival(count[1])).simulate(paths=20_000, seed=1), math.e - 2)


def epidemic(infection, **start):
    reactions = {"E -> I": 1, "I -> I + E": infection, "I -> R": 1, "E -> 0": "1/4"}
    return ReactionNetwork(reactions=reactions, start={"E": 0, "I": 0, "R": 0} | start)


@pytest.mark.parametrize(("infection", "chance"), [(2, Rational(5, 8)), ("5/4", 1), (1, 1)])
def test_an_outbreak_dies_out_with_one_over_its_reproduction_number(infection, chance):
    X = epidemic(infection, I=2)
    assert P(first(X.E + X.I == 0) < oo).exact() == chance**2
    assert P(X.E[oo] + X.I[oo] > 0).exact() == 1 - chance**2


def test_a_fixed_point_with_no_closed_form_is_enclosed():
    X = MarkovChain(update={"a": "Poisson(a/2 + b)", "b": "Poisson(a)"}, start={"a": 1, "b": 0})
    question = P(first(X.a + X.b == 0) < oo)
    truth = optimize.brentq(lambda q: math.exp((q - 1) / 2 + math.exp(q - 1) - 1) - q, 0, 0.9, xtol=1e-15)
    answer = question.numeric()
    assert answer.error < 1e-14
    assert answer.value == pytest.approx(truth, abs=1e-14)
    with pytest.raises(NoExactAnswer, match="no closed-form solution"):
        question.exact()


def test_two_types_whose_fixed_point_is_algebraic():
    reactions = {"A -> A + B": 2, "A -> 0": 1, "B -> 2 A": 3, "B -> 0": 1}
    X = ReactionNetwork(reactions=reactions, start={"A": 1, "B": 2})
    one = other = 0.0
    for _ in range(500):
        one, other = (2 * one * other + 1) / 3, (3 * one**2 + 1) / 4
    assert float(P(first(X.A + X.B == 0) < oo).exact()) == pytest.approx(one * other**2, rel=1e-12)


def test_lineages_are_declined_where_they_are_not_independent_or_not_all_watched():
    X, Y = epidemic(2, I=1), ReactionNetwork(reactions={"A -> 2 A + B": 2, "A + B -> 0": 1}, start={"A": 1, "B": 0})
    for empty in (X.I == 0, Y.A + Y.B == 0):
        with pytest.raises(NoExactAnswer):
            P(first(empty) < oo).exact()


@pytest.mark.parametrize(("p", "level"), [("2/3", 0), ("2/3", 3), ("3/4", -2)])
def test_visits_below_a_level(p, level):
    states = np.arange(-60, 61)
    up = float(Rational(p))
    moves = up * np.eye(121, k=1) + (1 - up) * np.eye(121, k=-1)
    truth = np.linalg.solve(np.eye(121) - moves, states <= level)[60]
    assert float(E((RandomWalk(p=p) <= level).integral()[oo]).exact()) == pytest.approx(truth, rel=1e-12)


def test_time_on_one_side_of_a_level():
    B = Brownian(drift=-2, volatility=2)
    assert E((B > -3).integral()[oo]).exact() == Rational(3, 2) + Rational(1, 2)  # the passage, and σ²/2μ² after it
    assert E((B > 1).integral()[oo]).exact() == sympy.exp(-1) / 2
    assert E((B < 0).integral()[oo]).exact() is oo
    assert E(Brownian().between(0, 1).integral()[oo]).exact() is oo


def test_a_fair_walks_maximum_before_ruin_has_no_mean():
    X = RandomWalk(start=3)
    assert E(X.running_max()[X.hits(0)]).exact() is oo


def test_the_maximum_at_a_drawdown():
    B, D = Brownian(start=1), Brownian(drift="1/2")
    fall, drifting_fall = first(B.running_max() - B >= 2), first(D.running_max() - D >= 1)
    assert E(B.running_max()[fall]).exact() == 3
    assert E(B[fall] ** 2).exact() == 1 + E(fall).exact()
    assert E(D.running_max()[drifting_fall]).exact() == sympy.E - 1  # Taylor's formula
    assert sympy.expand(E(drifting_fall).exact()) == 2 * sympy.E - 4


def test_the_earlier_of_an_exit_and_an_exponential_time():
    for deadline in (Exponential(2), PoissonProcess(2).arrival(1)):
        assert float(E(minimum(deadline, Brownian().exits(-1, 1))).exact()) == pytest.approx((1 - 1 / math.cosh(2)) / 2)
    may_never_come = Brownian(drift=-1).hits(1)
    assert float(E(minimum(Exponential(4), may_never_come)).exact()) == pytest.approx((1 - math.exp(-4)) / 4)
    with pytest.raises(NoExactAnswer):
        E(Normal(0, 1) * Brownian().hits(1)).exact()


def test_a_poisson_count_passes_a_line():
    """By the ballot theorem it passes c·t with probability λ/c. Far out, the chance decays at Lundberg's rate."""
    count = PoissonProcess(2)
    assert P(first(count > 3 * count.time) < oo).exact() == Rational(2, 3)
    rate = optimize.brentq(lambda s: 2 * math.expm1(s) - 3 * s, 0.1, 2, xtol=1e-14)
    chance = P(first(count >= 3 * count.time + 40) < oo).solve()
    assert float(chance) == pytest.approx(math.exp(-40 * rate) / (2 * math.exp(rate) - 3), rel=1e-9)


def test_a_sum_of_exponentials_with_distinct_rates():
    rates = np.array([1, 2, 4, 5, 7, 8, 11, 13, 20])
    total = sum(Exponential(int(rate)) for rate in rates)
    truth = linalg.expm(3 * (np.diag(rates[:-1], 1) - np.diag(rates)))[0].sum()
    assert float(P(total > 3).exact()) == pytest.approx(truth, rel=1e-12)
    with pytest.raises(NoExactAnswer):
        P(total + Exponential(1) > 3).exact()


def test_the_scaled_limit_of_a_growing_population():
    for X, tail in (
        (BirthDeath("x", 0, start=2), 2 * sympy.exp(-1)),
        (BirthDeath("2*x", "x", start=1), sympy.exp(-Rational(1, 2)) / 2),
    ):
        assert sympy.simplify(P((X * exp(-X.time))[oo] > 1).exact() - tail) == 0


def test_the_largest_generation():
    fair, growing = Branching([(0, "1/2"), (2, "1/2")]), Branching([(0, "1/4"), (2, "3/4")])
    assert E(fair.running_max()[oo]).exact() is oo
    assert E(growing.running_max()[oo]).exact() is oo
    assert P(fair.running_max()[oo] >= 4).exact() == Rational(1, 4)  # from 2, a size of 4 is as likely as one of 0


def test_a_square_touches_zero_when_its_root_does():
    B = Brownian()
    assert P(((B - 1) ** 2).hits(0) <= 1).exact() == P(B.hits(1) <= 1).exact()
