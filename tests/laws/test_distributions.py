import math

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import procs
from procs import (
    Beta,
    Binomial,
    Categorical,
    ChiSquared,
    FisherF,
    Gamma,
    Hypergeometric,
    LogNormal,
    ModelError,
    Normal,
    P,
    Poisson,
    StudentT,
    Weibull,
)
from procs.laws import special
from tests.tolerances import assert_fits

LAWS = {
    "Bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "Binomial": ((12, 0.3), stats.binom(12, 0.3)),
    "Geometric": ((0.4,), stats.geom(0.4, loc=-1)),
    "NegativeBinomial": ((3, 0.4), stats.nbinom(3, 0.4)),
    "Poisson": ((2.5,), stats.poisson(2.5)),
    "DiscreteUniform": ((-2, 4), stats.randint(-2, 5)),
    "Uniform": ((-1, 3), stats.uniform(-1, 4)),
    "Exponential": ((2,), stats.expon(scale=0.5)),
    "Gamma": ((2.5, 2), stats.gamma(2.5, scale=0.5)),
    "Normal": ((1, 2), stats.norm(1, 2)),
    "Hypergeometric": ((20, 14, 9), stats.hypergeom(20, 14, 9)),
    "LogNormal": ((0.5, 0.7), stats.lognorm(0.7, scale=math.exp(0.5))),
    "Beta": ((2.3, 1.6), stats.beta(2.3, 1.6)),
    "ChiSquared": ((5,), stats.chi2(5)),
    "StudentT": ((4.5,), stats.t(4.5)),
    "FisherF": ((3, 11), stats.f(3, 11)),
    "Cauchy": ((1, 2), stats.cauchy(1, 2)),
    "Pareto": ((3.5, 0.75), stats.pareto(3.5, scale=0.75)),
    "Weibull": ((1.7, 2), stats.weibull_min(1.7, scale=2)),
}


@pytest.mark.parametrize("name", LAWS)
def test_facts_agree_with_scipy(name):
    arguments, theirs = LAWS[name]
    ours, density = getattr(procs, name)(*arguments), "pmf" if hasattr(theirs, "pmf") else "pdf"
    if name != "Cauchy":
        assert (float(ours.mean()), float(ours.variance())) == pytest.approx((theirs.mean(), theirs.var()))
    mgf = math.inf if name in ("Cauchy", "StudentT") else theirs.expect(lambda x: np.exp(-x / 4), lb=theirs.ppf(1e-15))
    assert float(ours.mgf(-0.25)) == pytest.approx(mgf)
    for point in (-3, 0.5, 1, 2, 13):
        assert float(ours.cdf(point)) == pytest.approx(theirs.cdf(point))
        assert float(getattr(ours, density)(point)) == pytest.approx(getattr(theirs, density)(point))
    for level in (0.05, 0.5, 0.99):
        assert float(ours.quantile(level)) == pytest.approx(theirs.ppf(level))


@pytest.mark.parametrize("name", LAWS)
def test_samples_agree_with_scipy(name):
    arguments, theirs = LAWS[name]
    assert_fits(getattr(procs, name)(*arguments).sample(100_000, seed=1), theirs)


@pytest.mark.parametrize("name", LAWS)
def test_far_tails_agree_with_scipy(name):
    arguments, theirs = LAWS[name]
    ours = getattr(procs, name)(*arguments)
    point = float(f"{theirs.isf(1e-14):.10g}") if math.isinf(theirs.support()[1]) else theirs.ppf(0.5) // 1
    answer = P(ours > point).numeric()
    assert answer.value == pytest.approx(theirs.sf(point), rel=1e-9, abs=0)
    assert answer.error <= 1e-8 * answer.value
    if hasattr(theirs, "pdf"):
        assert float(ours.quantile(1e-12)) == pytest.approx(theirs.ppf(1e-12), rel=1e-8, abs=0)


@pytest.mark.parametrize("name", [name for name in LAWS if name != "LogNormal"])
def test_log_densities_agree_with_scipy(name):
    arguments, theirs = LAWS[name]
    point = theirs.ppf(0.3)
    expected = theirs.logpmf(point) if hasattr(theirs, "pmf") else theirs.logpdf(point)
    assert float(getattr(procs, name)(*arguments).formula.log_density(sympy.Rational(point))) == pytest.approx(expected)


def stirling(n):
    """The greatest value of Poisson(n)'s pmf, and of Gamma(n)'s density at n."""
    return (1 - 1 / (12 * n)) / math.sqrt(2 * math.pi * n)


@pytest.mark.parametrize(
    ("ask", "truth"),
    [
        (lambda: Gamma(10**9).pdf(10**9), stirling(1e9)),
        (lambda: Poisson(10**10).pmf(10**10), stirling(1e10)),
        (lambda: Gamma(0.01).quantile(0.01), (0.01 * math.gamma(1.01)) ** 100),
        (lambda: StudentT(10**12).cdf(-5), stats.norm.cdf(-5)),
        (lambda: ChiSquared(3).cdf(1e-100), 1e-150 * math.sqrt(2 / math.pi) / 3),
        (lambda: Weibull(2.5).cdf(1e-100), 1e-250),
        (lambda: FisherF(2, 1).quantile(0.999), 499_999.5),
        (lambda: Beta(10**6, 10**6).quantile(0.975), stats.beta.ppf(0.975, 1e6, 1e6)),
        (lambda: Binomial(10**9, 0.3).quantile(0.01), stats.binom.ppf(0.01, 10**9, 0.3)),
        (lambda: Hypergeometric(5000, 1900, 1500).cdf(450), stats.hypergeom.cdf(450, 5000, 1900, 1500)),
        (lambda: Normal().quantile("1 - 10**-30"), stats.norm.isf(1e-30)),
        (lambda: LogNormal(1, 0).cdf(3), 1),
    ],
)
def test_extreme_parameters(ask, truth):
    assert float(ask()) == pytest.approx(truth, rel=1e-8, abs=0)


halves = st.integers(1, 14).map(lambda k: sympy.Rational(k, 2))


@given(halves, halves, st.integers(1, 19))
def test_closed_forms_of_the_special_functions(a, b, twentieths):
    x = sympy.Rational(twentieths, 20)
    pairs = [
        (special.BetaBelow(a, b, 3 * x, 3 - 3 * x), mpmath.betainc(a, b, 0, x, regularized=True)),
        (special.GammaAbove(a, 5 * x), mpmath.gammainc(a, 5 * x, regularized=True)),
        (special.StudentBelow(2 * a, 4 * x - 2), stats.t.cdf(float(4 * x - 2), int(2 * a))),
    ]
    for ours, theirs in pairs:
        assert float(special.in_closed_form(ours).evalf(30)) == pytest.approx(float(theirs), rel=1e-10)


def test_variance_in_place_of_sd():
    assert Normal(0, variance=9).variance() == Normal(0, 3).variance() == 9
    with pytest.raises(ModelError):
        Normal(0, 3, variance=9)


def test_a_string_key_is_a_label():
    assert Categorical({"pi": 0.25, "x + 1": "rest"}).pmf("x + 1") == procs.Bernoulli(0.75).mean()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Bernoulli", [1.01]),
        ("Binomial", [2.5, 0.5]),
        ("Binomial", [-1, 0.5]),
        ("Geometric", [0]),
        ("NegativeBinomial", [-1, 0.5]),
        ("Poisson", [-1]),
        ("Poisson", [math.inf]),
        ("DiscreteUniform", [3, 1]),
        ("Uniform", [3, 1]),
        ("Exponential", [0]),
        ("Gamma", [-1, 1]),
        ("Normal", [0, -1]),
        ("Normal", [math.nan, 1]),
        ("Categorical", [{1: 0.5, 2: 0.2}]),
        ("Categorical", [{1: 1.5, 2: -0.5}]),
        ("Categorical", [{}]),
        ("Hypergeometric", [5, 6, 2]),
        ("Hypergeometric", [5, 2, 6]),
        ("Hypergeometric", [5.5, 2, 2]),
        ("LogNormal", [0, -1]),
        ("Beta", [0, 1]),
        ("ChiSquared", [0]),
        ("StudentT", [-1]),
        ("FisherF", [1, math.inf]),
        ("Cauchy", [0, 0]),
        ("Pareto", [1, 0]),
        ("Weibull", [0, 1]),
    ],
)
def test_bad_parameters(name, arguments):
    with pytest.raises(ModelError):
        getattr(procs, name)(*arguments)


def test_a_parameter_is_tested_again_under_its_own_name():
    with pytest.raises(ModelError, match="ChiSquared's df"):
        ChiSquared("k").subs(k=-2)
