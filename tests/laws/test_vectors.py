import numpy as np
import pytest
import sympy
from scipy import stats

from procs import IID, Cov, Dirichlet, E, ModelError, Multinomial, MultivariateNormal, Normal, P, Poisson, Var
from tests.tolerances import assert_fits

COVARIANCE = [[4, 1, -1], [1, 2, 0.5], [-1, 0.5, 3]]
CHANCES, ALPHA = [0.1, 0.2, 0.3, 0.15, 0.25], [1.5, 2, 3, 4]
LAWS = {
    "Multinomial": (Multinomial(12, CHANCES), stats.multinomial(12, CHANCES), [1, 3, 4, 0, 4]),
    "Dirichlet": (Dirichlet(ALPHA), stats.dirichlet(ALPHA), [0.125, 0.25, 0.125, 0.5]),
    "MultivariateNormal": (
        MultivariateNormal([1, 2, 3], COVARIANCE),
        stats.multivariate_normal([1, 2, 3], COVARIANCE),
        [0, 2.5, 1],
    ),
}


def called(member):
    return member() if callable(member) else member


@pytest.mark.parametrize("name", LAWS)
def test_facts_agree_with_scipy(name):
    ours, theirs, point = LAWS[name]
    density = "pmf" if name == "Multinomial" else "pdf"
    assert float(getattr(ours, density)(point)) == pytest.approx(getattr(theirs, density)(point))
    np.testing.assert_allclose(np.array(ours.mean(), float), called(theirs.mean))
    np.testing.assert_allclose(np.array(ours.variance(), float), called(theirs.cov))


def test_joint_cdf_and_mgf():
    pair = MultivariateNormal([0, 0], [[1, 0.5], [0.5, 1]])
    assert pair.cdf([0, 0]) == sympy.Rational(1, 3)
    assert pair.mgf([1, 2]) == sympy.exp(sympy.Rational(7, 2))


def test_samples_agree_with_scipy():
    """Each coordinate, and one sum, which a wrong dependence would spoil."""
    counts, shares, normals = (LAWS[name][0].sample(100_000, seed=1) for name in LAWS)
    assert (counts.sum(axis=1) == 12).all()
    for columns in ([0], [1], [2], [3], [0, 3]):
        chance, shape = np.sum(np.take(CHANCES, columns)), np.sum(np.take(ALPHA, columns))
        assert_fits(counts[:, columns].sum(axis=1), stats.binom(12, chance))
        assert_fits(shares[:, columns].sum(axis=1), stats.beta(shape, sum(ALPHA) - shape))
    for weights in (*np.eye(3), np.array([1, -2, 1])):
        assert_fits(normals @ weights, stats.norm(weights @ [1, 2, 3], np.sqrt(weights @ COVARIANCE @ weights)))


def test_one_coordinate_is_drawn_afresh_with_the_rest_of_its_vector():
    X = IID(Multinomial(5, [0.2, 0.5, 0.3]).x2)
    assert Cov(X[1], X[2]).exact() == 0


def test_a_random_parameter_is_drawn_once():
    X, Y = IID(MultivariateNormal([Normal(), 0], np.eye(2))), IID(Multinomial(Poisson(4), [0.5, 0.5]))
    assert Cov(X[1].x1, X[2].x1).exact() == Cov(Y[1].x2, Y[2].x2).exact() == 1


def test_a_singular_covariance():
    V = MultivariateNormal([0, 1, 2], [[1, "r", "r"], ["r", 1, "r"], ["r", "r", 1]]).subs(r=1)
    assert Var(V.x3 - V.x1).exact() == 0
    np.testing.assert_allclose(np.diff(V.sample(10, seed=1)), 1)


def test_a_covariance_that_rounding_has_left_a_hair_from_singular():
    loadings = np.random.default_rng(1).normal(size=(4, 2))
    V = MultivariateNormal([0] * 4, loadings @ loadings.T)
    assert float(Var(V.x4)) == pytest.approx(loadings[3] @ loadings[3])


def test_many_outcomes():
    assert P(Multinomial(20, [0.01] * 100).x37 == 0).exact() == sympy.Rational(99, 100) ** 20


def test_outcomes_that_cannot_come():
    M = Multinomial(5, ["p", "q", "rest"])
    assert (M.subs(p=0, q=0).sample(5, seed=1) == [0, 0, 5]).all()
    assert E(M.x2).exact() == 5 * sympy.Symbol("q")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "positive semidefinite"),
        (lambda: MultivariateNormal([0, 0], [[0, 1], [1, 1]]), "positive semidefinite"),
        (lambda: MultivariateNormal([0, 0], [[1, "r"], ["r", 1]]).subs(r=2), "positive semidefinite"),
        (lambda: MultivariateNormal([0, 0], [[1, 0.2], [0.3, 1]]), "symmetric"),
        (lambda: MultivariateNormal([0, 0], [1, 1]), "2 rows of 2"),
        (lambda: MultivariateNormal([0] * 51, np.eye(51)), "2 to 50"),
        (lambda: Multinomial(5, [0.2, 0.5]), "must be 1"),
        (lambda: Multinomial(2.5, [0.5, 0.5]), "whole"),
        (lambda: Dirichlet([1, 0]), r"alpha\[1\]"),
        (lambda: Dirichlet(3), "a list"),
        (lambda: Dirichlet([1, 2]).pdf(0.5), "a list of 2"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(ModelError, match=cause):
        build()
