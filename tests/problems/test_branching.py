import math
from fractions import Fraction

import pytest
import sympy
from scipy import optimize
from sympy import Rational, sqrt

from procs import (
    Bernoulli,
    Binomial,
    Branching,
    Corr,
    Cov,
    E,
    Geometric,
    Law,
    MarkovChain,
    P,
    Poisson,
    ProcsError,
    Quantile,
    Uniform,
    Var,
    oo,
)
from tests.problems.marking import assert_exact, assert_formula, assert_same, assert_solved

FAMILY = [(0, "1/4"), (1, "1/4"), (2, "1/2")]


def generation(n):
    """The law of FAMILY's generation n, from its generating function."""
    s = sympy.Symbol("s")
    pgf = sympy.Poly(s, s, domain="QQ")
    for _ in range(n):
        pgf = (1 + pgf + 2 * pgf**2) * Rational(1, 4)
    return pgf.all_coeffs()[::-1]


def test_extinction_with_geometric_offspring():
    formula = P(Branching(Geometric("p")).hits(0) < oo).exact()
    assert_formula(formula, lambda p: 1 if 2 * p >= 1 else p / (1 - p), p=["1/4", "1/2", "3/4", 1])


def test_extinction_at_the_edges_of_splitting():
    formula = P(Branching([(0, "1 - p"), (2, "p")], start="k").hits(0) < oo).exact()
    assert_formula(
        formula, lambda p, k: 1 if 2 * p <= 1 else ((1 - p) / p) ** k, p=[0, "1/2", "3/4", 1, 1], k=[2, 2, 3, 1, 0]
    )


def test_a_line_of_only_children():
    formula = P(Branching(Bernoulli("p")).hits(0) < oo).exact()
    assert_formula(formula, lambda p: int(bool(p < 1)), p=[0, "1/2", 1])
    assert_exact(P(Branching([(1, 1)]).hits(0) < oo), 0)
    assert_exact(E(Branching(Bernoulli(0.75)).hits(0)), 4)


def test_a_critical_geometric_family():
    Z = Branching(Geometric(0.5))
    assert_exact(P(Z[9] > 0), "1/10")
    assert_exact(P(Z[3] == 2), "3/64")
    assert_exact(E(Z[9], given=Z[9] > 0), 10)


def test_a_critical_family_lasts_infinitely_long_on_average():
    assert_exact(E(Branching(Geometric(0.5)).hits(0)), sympy.oo)


def test_extinction_with_poisson_offspring():
    Z = Branching(Poisson(2), start=3)
    root = optimize.brentq(lambda s: math.exp(2 * (s - 1)) - s, 0, 0.9, xtol=1e-15)
    assert_solved(P(Z.hits(0) < oo), root**3)
    assert_exact(P(Z[2] == 0), sympy.exp(6 * (sympy.exp(-2) - 1)))


def test_extinction_with_three_trials():
    assert_exact(P(Branching(Binomial(3, 0.5)).hits(0) < oo), sqrt(5) - 2)


def test_a_random_number_of_founders():
    Z = Branching(FAMILY, start=Poisson(3))
    assert_exact(Var(Z[1]), "27/4")
    assert_exact(P(Z.hits(0) < oo), sympy.exp(-Rational(3, 2)))


def test_a_fertility_drawn_once_for_the_whole_line():
    Z = Branching(Poisson(Uniform(0, 2)))
    assert_exact(E(Z[3]), 2)


def test_the_variance_at_a_symbolic_mean_and_time():
    formula = Var(Branching(Poisson("m"))["n"]).exact()
    assert_formula(formula, lambda m, n: sum(m ** (n + k) for k in range(n)), m=["1/2", 1, 2, 2, 1], n=[3, 4, 3, 0, 0])


def test_generations_are_correlated():
    Z = Branching(Poisson(1))
    assert_exact(Cov(Z[3], Z[7]), 3)
    assert_exact(Corr(Z[2], Z[8]), "1/2")
    assert_exact(E(Z[7], given=Z[3] == 5), 5)


def test_the_law_of_a_generation():
    Z, chances = Branching(FAMILY), generation(4)
    law = Law(Z[4]).exact()
    for size in (0, 1, 7, 16):
        assert_same(law.pmf(size), chances[size])
    assert_exact(Quantile(Z[4], 0.9), next(k for k in range(17) if sum(chances[: k + 1]) >= Rational(9, 10)))
    assert_exact(P(Z.hits(0) == 4), chances[0] - generation(3)[0])


def test_looking_back_from_extinction():
    Z = Branching(FAMILY)
    assert_exact(P(Z[1] == 2, given=Z[2] == 0), "1/11")
    assert_solved(E(Z[1], given=Z.hits(0) < oo), Fraction(3, 4))


def test_looking_back_from_survival():
    Z = Branching(FAMILY)
    assert_solved(P(Z[1] == 2, given=Z.hits(0) == oo), Fraction(3, 4))


def test_the_total_size_of_a_small_outbreak():
    Z = Branching(Poisson(0.5))
    total = Z.integral()[Z.hits(0)]
    assert_exact(P(total == 4), sympy.exp(-2) / 3)
    assert_exact(E(total), 2)
    assert_exact(Var(total), 4)


def test_the_total_from_several_founders():
    Z = Branching([(0, 0.75), (2, 0.25)], start=2)
    total = Z.integral()[Z.hits(0)]
    assert_exact(P(total <= 4), Rational(9, 16) + 2 * Rational(3, 4) ** 3 / 4)
    assert_exact(P(total == 3), 0)


def test_the_mean_lifetime_of_a_subcritical_family():
    Z = Branching(Geometric("2/3"))
    assert_solved(E(Z.hits(0)), sum(1 / (2 ** (n + 1) - 1) for n in range(80)))


def test_reaching_a_size_before_dying_out():
    Z = Branching([(0, 0.5), (2, 0.5)])
    assert_exact(P(Z[Z.exits(0, 4)] > 0), "1/4")


def test_the_limit_of_a_subcritical_family():
    assert_solved(P(Branching(Poisson(0.5))[oo] == 0), 1)


def test_immigration():
    Z = MarkovChain(update="Poisson(x/2) + Poisson(3)", start=0)
    assert_formula(E(Z["n"]).exact(), lambda n: 6 - 6 / 2**n, n=[0, 1, 5])
    assert_exact(E(Z[oo]), 6)
    assert_exact(Var(Z[oo]), 8)


def test_two_types():
    Z = MarkovChain(
        update={"young": "Poisson(2*old)", "old": "Binomial(young, 1/4) + old"}, start={"young": 0, "old": 1}
    )
    means = sympy.Matrix([[0, 2], [Rational(1, 4), 1]])
    assert_formula(E(Z.old["n"]).exact(), lambda n: (means**n)[1, 1], n=[0, 1, 6])


@pytest.mark.parametrize(
    "build",
    [
        lambda: Branching(Uniform(0, 2)),
        lambda: Branching([(0, 0.5), (1.5, 0.5)]),
        lambda: Branching(Poisson(1), start=-1),
        lambda: Branching(Poisson(1), start=2.5),
    ],
    ids=["continuous offspring", "half a child", "negative founders", "half a founder"],
)
def test_families_that_make_no_sense(build):
    with pytest.raises(ProcsError):
        E(build()[2]).solve(seed=1)


def test_a_supercritical_family_does_not_surely_end_at_zero():
    try:
        answer = P(Branching(Poisson(2))[oo] == 0).solve(seed=1)
    except ProcsError:
        return
    assert float(answer) == pytest.approx(0.20318787, rel=1e-6)


def test_the_critical_limit_has_mean_zero_though_every_generation_has_mean_one():
    Z = Branching(Geometric(0.5))
    assert_exact(E(Z[50]), 1)
    assert_solved(E(Z[oo]), 0)
