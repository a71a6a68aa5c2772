"""Closed forms in a symbolic level, time or count, against textbook formulas and against listing the states."""

import math
from fractions import Fraction

import pytest
import sympy
from sympy import Rational, binomial, harmonic, oo

from procs import (
    BirthDeath,
    Branching,
    ContinuousMarkovChain,
    Cov,
    Diffusion,
    E,
    MarkovChain,
    P,
    PoissonProcess,
    Queue,
    RandomWalk,
    ReactionNetwork,
    Var,
    first,
)
from procs.errors import NoExactAnswer

N, k, n, t = sympy.symbols("N k n t")
COUPONS = MarkovChain(moves=[("x + 1", "(N - x) / N"), ({}, "rest")], start=0)
LINEAGES = ContinuousMarkovChain(moves=[("x - 1", "binomial(x, 2)")], start="N")
YULE = BirthDeath("2 * x", 0, start=1)
WALK = RandomWalk(start=1)


def test_the_coupon_collector():
    assert E(COUPONS.hits("N")).exact() == N * harmonic(N)
    assert sympy.expand(Var(COUPONS.hits("N")).exact()) == N**2 * harmonic(N, 2) - N * harmonic(N)
    assert E(COUPONS.hits("k")).exact().subs({N: 3, k: 4}) is oo


def test_the_coalescent():
    merged = LINEAGES.hits(1)
    assert E(merged).exact(assume="N > 0") == 2 - 2 / N
    assert E(LINEAGES.integral()[merged]).exact(assume="N > 0") == 2 * harmonic(N - 1)


@pytest.mark.parametrize(
    "question",
    [
        E(COUPONS.hits("N") ** 3),
        Var(LINEAGES.hits(1)),
        Var(BirthDeath(0, "3 * x", start="N").hits(0)),
        Cov(YULE.hits("N"), YULE.integral()[YULE.hits("N")]),
        P(YULE.hits("N") <= 1),
        E(BirthDeath("2**x", 0).hits("N")),
        E(ContinuousMarkovChain(moves=[("x + 1", "x * (N - x)")], start=1).hits("N")),
    ],
    ids=str,
)
def test_a_one_way_chain_against_its_states(question):
    formula = question.exact()
    for size in (1, 2, 5):
        assert sympy.simplify(formula.subs(N, size) - question.subs(N=size).exact()) == 0


def test_a_one_way_chain_ends_where_it_is_stuck():
    assert E(Queue("a", 0, capacity="N")[oo]).exact(assume="a > 0") == N
    assert P(Queue(0, 1, start="N")[oo] == 0).exact() == 1


def test_the_tail_of_a_return_time():
    tail = P(RandomWalk().returns() > "2 * n").exact(assume="n >= 0")
    assert tail == binomial(2 * n, n) / 4**n


@pytest.mark.parametrize(
    ("question", "of_a_path"),
    [
        (E(WALK.running_max()["n"]), max),
        (E(WALK.running_min()["n"] ** 2), lambda path: min(path) ** 2),
        (P(WALK.running_max()["n"] == 3), lambda path: max(path) == 3),
        (P(WALK.hits(-2) <= "n"), lambda path: -2 in path),
        (P(WALK.returns() > "n"), lambda path: 1 not in path[1:]),
        (E(abs(WALK["n"])), lambda path: abs(path[-1])),
    ],
)
def test_a_fair_walk_at_any_time_against_all_its_paths(question, of_a_path):
    formula, paths = question.exact(), [[1]]
    for steps in range(8):
        assert formula.subs(n, steps) == Fraction(sum(map(of_a_path, paths)), len(paths))
        paths = [[*path, path[-1] + step] for path in paths for step in (-1, 1)]


def test_the_law_of_a_walks_maximum():
    mass = P(RandomWalk().running_max()["2 * n"] == "k").exact(assume="k >= 0")
    assert [mass.subs({n: 3, k: top}) * 64 for top in range(8)] == [math.comb(6, (7 + top) // 2) for top in range(8)]


def test_arrivals_given_a_count_are_order_statistics():
    events, possible = PoissonProcess(3), ["t > 0", "n >= 0"]
    known = events["t"] == "n"
    assert E(events.arrival("k"), given=known).exact(assume=[*possible, "k <= n"]) == k * t / (n + 1)
    later = E(events.arrival("k"), given=known).exact(assume=[*possible, "k > n"])
    assert sympy.expand(later) == t + k / 3 - n / 3
    spread = Cov(events.arrival(1), events.arrival(2), given=known).exact(assume=["t > 0", "n >= 2"])
    assert sympy.cancel(spread - t**2 * (n - 1) / ((n + 1) ** 2 * (n + 2))) == 0
    rush = PoissonProcess("t")
    assert E(rush[1], given=rush[2] == "n").exact(assume="n >= 0") == n / 4


def test_a_switching_gene_has_the_known_fano_factor():
    a, b, d = sympy.symbols("a b d")
    reactions = {"Off -> On": "a", "On -> Off": "b", "On -> On + M": "k", "M -> 0": "d"}
    copies = ReactionNetwork(reactions, start={"Off": 1, "On": 0, "M": 0}).M[oo]
    fano = (Var(copies) / E(copies)).exact(assume=["a > 0", "b > 0", "k > 0", "d > 0"])
    assert sympy.cancel(fano - 1 - k * b / ((a + b) * (a + b + d))) == 0


def test_a_diffusion_under_a_switch():
    """The level has variance 1/4 and forgets at rate 2, so a unit pull passes on a third of that."""
    X = Diffusion({"y": "g - y", "g": 0}, {"y": 1, "g": 0}, {"y": 0, "g": 0}, moves=[({"g": "1 - g"}, 1)])
    assert Var(X.y[oo]).exact() == Rational(1, 2) + Rational(1, 12)


def test_linear_growth_with_immigration_settles_to_a_negative_binomial():
    X = BirthDeath("l * x + a", "m * x", start="k")
    values = {"l": 1, "a": 4, "m": 2}
    assert P(X[oo] == 0).exact().subs(values) == Rational(1, 16)
    assert Var(X[oo]).exact(assume=["0 < l", "l < m", "a > 0"]).subs(values) == 8


@pytest.mark.parametrize(
    "question",
    [
        E(MarkovChain(moves=[("x + 1", 0.3), ("x + 2", 0.2), ("max(x - 1, 0)", "rest")], start=0).hits(-5)),
        P(Branching([(0, 0.5), (1, 0.2), (3, 0.3)]).hits(7) < oo),
        E(ReactionNetwork({"0 -> A": 1, "2 A -> B": 1, "B -> 0": 1}, start={"A": 0, "B": 0}).B[oo]),
    ],
)
def test_endless_states_are_proved_to_be_so(question):
    with pytest.raises(NoExactAnswer, match="it has endlessly many states"):
        question.exact()


def test_a_long_line_of_states_is_not_taken_for_an_endless_one():
    X = MarkovChain(moves=[("x + 1", 0.5), ("x + 2", 0.5)], start=0)
    assert abs(E(first(X >= 1500)).exact() - 1000) < 1
