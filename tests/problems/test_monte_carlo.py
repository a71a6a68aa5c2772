import math

import numpy as np
import pytest
import sympy
from matplotlib.figure import Figure
from scipy import special, stats

from procs import (
    IID,
    Cauchy,
    Corr,
    E,
    Exponential,
    ModelError,
    NoAnswer,
    Normal,
    P,
    ProcsWarning,
    Quantile,
    Undefined,
    Uniform,
    Var,
    chebyshev_bound,
    exp,
    integrate,
    margin_of_error,
    oo,
    pi,
    running_means,
    sample_size,
    sin,
    sqrt,
    where,
)
from tests.problems.marking import assert_exact, assert_same, assert_solved
from tests.tolerances import FALSE_ALARM, assert_mean, assert_near, assert_share

U, V, X, Z = Uniform(), Uniform(), Exponential(), Normal()


def test_buffons_needle():
    assert_solved(P(sin(pi * V) / 4 >= U / 2), 1 / math.pi)


def test_a_hundred_darts():
    hits = IID(where(U**2 + V**2 <= 1, 1, 0)).sums()
    assert float(P(hits[100] >= 80).exact()) == pytest.approx(stats.binom.sf(79, 100, math.pi / 4))


def test_a_control_variate():
    assert_exact(1 - Corr(exp(U), U) ** 2, "1 - 12*((3 - E)/2)**2/((E**2 - 1)/2 - (E - 1)**2)")


def test_the_variance_of_an_importance_sampler():
    shifted = Normal(4, 1)
    weighted = where(shifted > 4, exp(8 - 4 * shifted), 0)
    assert_solved(Var(weighted), math.exp(16) * stats.norm.sf(8) - stats.norm.sf(4) ** 2)


def test_rejection_sampling_of_a_half_normal():
    kept = exp(-((X - 1) ** 2) / 2) > U
    assert_solved(P(kept), math.sqrt(math.pi / (2 * math.e)))
    assert_solved(E(X, given=kept), math.sqrt(2 / math.pi))


@pytest.mark.parametrize("method", ["chebyshev", "normal"])
def test_a_sample_size_is_the_least_with_that_margin(method):
    n = sample_size(Var(U), 0.01, 0.95, method=method)
    margins = [margin_of_error(1 / 12, count, 0.95, method=method) for count in (n, n - 1)]
    assert margins[0] <= sympy.Rational(1, 100) < margins[1]


def test_planning_figures():
    assert float(margin_of_error(0.25, 1000, 0.95, method="normal")) == pytest.approx(stats.norm.isf(0.025) / 4000**0.5)
    assert sample_size(1, 0.1, 0.9, method="chebyshev") == 1000
    assert chebyshev_bound(1, 0.1, n=1000) == sympy.Rational(9, 10)
    assert chebyshev_bound(1, 0.1) == 0
    assert chebyshev_bound("v", 1, n=4).subs("v", 2) == sympy.S.Half


@pytest.mark.parametrize(
    ("f", "limits", "truth"),
    [
        ("x**2", {"x": (1, 0)}, "-1/3"),
        ("t*exp(-t)", {"t": (0, oo)}, 1),
        ("exp(x)", {"x": (-oo, 1)}, "E"),
        ("1/x**2", {"x": (2, math.inf)}, "1/2"),
        ("exp(-x**2 - y**2)", {"x": (-oo, oo), "y": (-oo, oo)}, "pi"),
        ("x*y", {"x": (0, 1), "y": (0, "x")}, "1/8"),
        (lambda x: x * x if x > 0 else 0, {"x": (-1, 2)}, "8/3"),
    ],
)
def test_an_integral_on_every_route(f, limits, truth):
    question = integrate(f, **limits)
    assert_same(question.exact(), truth)
    assert question.numeric().value == pytest.approx(float(sympy.sympify(truth)), rel=1e-9)
    assert_near(question.simulate(paths=200_000, seed=1), sympy.sympify(truth))


@pytest.mark.parametrize(
    ("f", "limits", "truth"),
    [
        ("x**3/(exp(x) - 1)", {"x": (0, oo)}, math.pi**4 / 15),
        ("exp(-(x - 1000)**2)", {"x": (-oo, oo)}, math.sqrt(math.pi)),
        ("log(x)*log(1 - x)", {"x": (0, 1)}, 2 - math.pi**2 / 6),
        ("sin(x)/x", {"x": (-1, 1)}, 2 * special.sici(1)[0]),
        ("1/(1 - x*y)", {"x": (0, 1), "y": (0, 1)}, math.pi**2 / 6),
        ("x**2 + y**2 + z**2 < 1", dict.fromkeys("xyz", (-1, 1)), 4 * math.pi / 3),
    ],
)
def test_an_awkward_integral(f, limits, truth):
    answer = integrate(f, **limits).numeric()
    assert abs(answer.value - truth) <= answer.error <= 1e-6 * truth


def test_an_integral_of_a_function_that_is_no_formula():
    with pytest.warns(ProcsWarning):
        question = integrate(special.j1, x=(0, 3))
    assert question.numeric().value == pytest.approx(1 - special.j0(3))


def test_integrals_that_diverge():
    assert integrate("1/x", x=(1, oo)).exact() == integrate("1/x**2", x=(-1, 1)).exact() == oo
    with pytest.raises(Undefined):
        integrate("1/x", x=(-1, 1)).solve()


@pytest.mark.parametrize(
    ("question", "truth", "paths"),
    [
        (Quantile(Z, 0.5), 0, 2000),
        (Var(U), 1 / 12, 2000),
        (Corr(X, X + Z), math.sqrt(0.5), 2000),
        (E(X) / E(X + U), 2 / 3, 2000),
    ],
)
def test_intervals_cover_as_often_as_they_say(question, truth, paths):
    intervals = np.array([question.simulate(paths=paths, seed=seed).interval(0.8) for seed in range(200)])
    assert_share((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]), 0.8)


@pytest.mark.parametrize(("question", "scale"), [(P(Z > 3.3), 1), (4 * P(Z > 3.3), 4), (E(where(Z > 3.3, 50, 0)), 50)])
def test_intervals_hold_with_few_hits_or_none(question, scale):
    """One run in seven has no hit."""
    intervals = np.array([question.simulate(paths=4000, seed=seed).interval() for seed in range(200)])
    truth = scale * stats.norm.sf(3.3)
    misses = np.count_nonzero((truth < intervals[:, 0]) | (intervals[:, 1] < truth))
    assert stats.binom.sf(misses - 1, 200, 0.05) > FALSE_ALARM
    assert (intervals[:, 1] > 0).all()


def test_a_quantile_beyond_the_sample_is_refused():
    with pytest.raises(NoAnswer):
        Quantile(Z, "1 - 10**-20").simulate(paths=1000, seed=1)


def test_running_means_stay_in_their_band():
    means = running_means(Normal(3, 2), 5000, paths=600, seed=1)
    low, high = means.band(0.9)
    assert (means.counts[0], means.counts[-1], means.mean, means.variance) == (1, 5000, 3, 4)
    for k in (0, len(means.counts) // 2, -1):
        assert_share((low[k] <= means.values[:, k]) & (means.values[:, k] <= high[k]), 0.9)


def test_running_means_share_their_early_draws():
    means = running_means(U < 0.3, 50, paths=200, seed=1)
    draws = np.diff(means.values * means.counts, prepend=0)
    np.testing.assert_allclose(draws, draws.round(), atol=1e-9)
    assert set(draws.round().flat) == {0, 1}
    assert_mean(draws, 0.3)


def test_a_plot_has_a_band_only_where_there_is_a_variance():
    settled, wild = (running_means(law, 100, paths=3, seed=1) for law in (sqrt(U), Cauchy()))
    assert [len(means.plot(Figure().subplots()).collections) for means in (settled, wild)] == [1, 0]
    with pytest.raises(NoAnswer):
        wild.band()


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: sample_size(1, 0.1, 0.95), "give method="),
        (lambda: sample_size(1, 0.1, 0.95, method="Normal"), "Did you mean 'normal'"),
        (lambda: sample_size(1, 0.1, 95, method="normal"), "0.95 for 95%"),
        (lambda: sample_size(1, 0, 0.95, method="normal"), "within must be above 0"),
        (lambda: margin_of_error(1, 2.5, 0.95, method="normal"), "whole"),
        (lambda: chebyshev_bound(-1, 1), "variance"),
        (lambda: chebyshev_bound(U, 1), r"Var\(v\)"),
        (lambda: integrate("x"), "needs the limits"),
        (lambda: integrate("x", x=3), "a pair"),
        (lambda: integrate("x", x=(0, "y"), y=(0, 1)), "named before"),
        (lambda: integrate(U, x=(0, 1)), "not random"),
        (lambda: running_means(U, 0), "n must be"),
        (lambda: running_means(U, 10**12), "at most"),
    ],
)
def test_bad_input(ask, cause):
    with pytest.raises(ModelError, match=cause):
        ask()
