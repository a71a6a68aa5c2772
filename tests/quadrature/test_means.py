"""The quadrature by itself, with none of the algebra that usually goes first. Each error must cover the truth."""

import math

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from procs import (
    Beta,
    Binomial,
    Cauchy,
    ChiSquared,
    Gamma,
    Geometric,
    Normal,
    P,
    Pareto,
    Poisson,
    Uniform,
    exp,
    floor,
    log,
    sin,
    sqrt,
)
from procs.errors import Declined
from procs.model.query import Density
from procs.quadrature.means import mean

U, V, W, Z, Y, G = Uniform(), Uniform(), Uniform(), Normal(), Normal(), Gamma(2.5, 2)


def assert_covers(formula, truth, share=1e-7):
    found = mean(formula)
    assert abs(found.value - truth) <= found.error <= share * found.size


@pytest.mark.parametrize(
    ("variable", "truth"),
    [
        (Z + Y > 30, stats.norm.sf(30 / math.sqrt(2))),
        ((U - 0.3) ** 2 + (V - 0.4) ** 2 < 1e-8, math.pi * 1e-8),
        (exp(-(10**8) * (U - 0.3) ** 2), math.sqrt(math.pi) * 1e-4),
        (U + V + W <= 1.2, 0.284),
        (sqrt(abs(U - V)), 8 / 15),
        (log(G), special.digamma(2.5) - math.log(2)),
        (exp(Beta(0.01, 0.01)), special.hyp1f1(0.01, 0.02, 1)),
        (Z / sqrt(ChiSquared(5) / 5) > 2, stats.t.sf(2, 5)),
        (floor(10 * U), 4.5),
        (sin(Z) > 0, 0.5),
        (Pareto(1.5), 3),
        (Gamma(10**12), 1e12),
        (Poisson(G) == 2, stats.nbinom.pmf(2, 2.5, 2 / 3)),
        (Poisson(3) > 200, float(mpmath.gammainc(201, 0, 3, regularized=True))),
        (Binomial(10**6, U) == 700_000, 1 / (10**6 + 1)),
        (abs(Binomial(100, 0.5) / 100 - 0.5) < 0.1, stats.binom.cdf(59, 100, 0.5) - stats.binom.cdf(40, 100, 0.5)),
        (1.9 ** Geometric(0.5), 10),
    ],
)
def test_means(variable, truth):
    assert_covers(variable.formula, truth)


def test_a_pole_away_from_zero_costs_digits_and_says_so():
    assert_covers((1 / sqrt(abs(U - 0.3))).formula, 2 * (math.sqrt(0.3) + math.sqrt(0.7)), 1e-5)


@pytest.mark.parametrize(
    ("gap", "truth"),
    [
        (Z * Y - 1, special.k0(1) / math.pi),
        (Z**2 - 1, stats.chi2.pdf(1, 1)),
        (1 / Z - 2, stats.norm.pdf(0.5) / 4),
        (Normal(Z, 0.001) - 3, stats.norm.pdf(3, 0, math.hypot(1, 0.001))),
    ],
)
def test_densities(gap, truth):
    assert_covers(Density(gap.formula), truth)


@settings(max_examples=25)
@given(st.integers(2, 300), st.integers(2, 300), st.integers(2, 300))
def test_one_gamma_below_another(a, b, c):
    below = Gamma(a / 10) < c / 10 * Gamma(b / 10)
    assert_covers(below.formula, float(mpmath.betainc(a / 10, b / 10, 0, c / (10 + c), regularized=True)))


@pytest.mark.parametrize(
    "variable",
    [Cauchy(), 1 / Z, 1 / (U * (1 - log(U)) ** 2), 2 ** Geometric(0.5), sin(Cauchy()) > 0, log(Z), log(Gamma(0.01))],
)
def test_what_floats_cannot_reach_is_declined(variable):
    with pytest.raises(Declined):
        mean(variable.formula)


def test_a_formula_that_only_touches_its_level_at_the_end_of_a_lattice():
    count = Poisson(1)
    for event in (count**3 > 0, count / (1 + count) < count, log(1 + count) < count):
        assert P(event).numeric().value == pytest.approx(1 - math.exp(-1))
    assert P((5 - Binomial(5, 0.5)) ** 3 > 0).numeric().value == pytest.approx(31 / 32)
