import math

import pytest
from scipy import stats

import procs
from procs import Categorical, ModelError, Normal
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
}


@pytest.mark.parametrize("name", LAWS)
def test_facts_agree_with_scipy(name):
    arguments, theirs = LAWS[name]
    ours, density = getattr(procs, name)(*arguments), "pmf" if hasattr(theirs, "pmf") else "pdf"
    assert (float(ours.mean()), float(ours.variance())) == pytest.approx((theirs.mean(), theirs.var()))
    assert float(ours.mgf(-0.25)) == pytest.approx(theirs.expect(lambda x: math.e ** (-x / 4), lb=theirs.ppf(1e-15)))
    for point in (-3, 0.5, 1, 2, 13):
        assert float(ours.cdf(point)) == pytest.approx(theirs.cdf(point))
        assert float(getattr(ours, density)(point)) == pytest.approx(getattr(theirs, density)(point))
    for level in (0.05, 0.5, 0.99):
        assert float(ours.quantile(level)) == pytest.approx(theirs.ppf(level))


@pytest.mark.parametrize("name", LAWS)
def test_samples_agree_with_scipy(name):
    arguments, theirs = LAWS[name]
    assert_fits(getattr(procs, name)(*arguments).sample(100_000, seed=1), theirs)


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
    ],
)
def test_bad_parameters(name, arguments):
    with pytest.raises(ModelError):
        getattr(procs, name)(*arguments)
