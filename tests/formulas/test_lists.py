"""A list is written out if it is short, and compiled to a loop if not. Both are held against NumPy."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from procs import IID, E, MarkovChain, ModelError, Normal, P, Uniform, Var, bootstrap, median
from procs.compiling import jit
from procs.compiling.ordering import ranked
from tests.tolerances import assert_fits, assert_near

LENGTHS = [4, 50]


@pytest.mark.parametrize("length", LENGTHS)
def test_reductions_agree_with_numpy(length):
    y, order = np.random.default_rng(length).normal(size=length), np.arange(length)[::-1]
    update = {
        "v": "v[g]/2 + y*s",
        "s": "mean(v) + variance(v*y) - max(v) + min(v + y) + median(v) + v[1] - y[-1] + sum(v > y)/len(y)",
    }
    X = MarkovChain(update=update, start={"v": y, "s": 1}).subs(y=y, g=order)
    v, s, expected = y, 1, [[*y, 1]]
    for _ in range(3):
        spread = np.var(v * y, ddof=1) - v.max() + (v + y).min()
        v, s = v[order] / 2 + y * s, v.mean() + spread + np.median(v) + v[1] - y[-1] + np.mean(v > y)
        expected.append([*v, s])
    paths = X.sample(until=3, paths=5, seed=1)
    np.testing.assert_allclose(paths.values, [expected] * 5, rtol=1e-10)
    assert paths.fields[1] == "v[1]" and paths.fields[-1] == "s"


@pytest.mark.parametrize("length", LENGTHS)
def test_each_item_has_draws_of_its_own_unless_they_are_named(length):
    X = MarkovChain(update={"shock": "Normal(0, 1)", "v": "v + Normal(0, 1) + shock"}, start={"v": [0] * length})
    values = X.v[2].sample(20_000, seed=1)
    assert values.shape == (20_000, length)
    assert_fits(values[:, 0] - values[:, -1], stats.norm(0, 2))
    assert_fits(values[:, 0] + values[:, -1], stats.norm(0, 12**0.5))


def test_a_short_list_has_exact_answers():
    X = MarkovChain(update={"v": "Normal(v + y, 1)"}, start={"v": [0, 0, 0]}).subs(y=[1, 2, 3])
    assert E(X.v["n"][2]).exact() == 3 * sympy.Symbol("n")
    assert Var(sum(X.v[4])).exact() == 12


def test_a_law_with_a_list_of_parameters():
    assert_near(E(Normal(list(range(100)), 1)[7] ** 2).simulate(seed=1), 50)


def test_the_code_does_not_grow_with_the_data():
    def sample(length):
        X = MarkovChain(update={"v": "Gamma(2.2, 1 + (y - m)**2)", "m": "mean(v*y)"}, start={"v": [1] * length, "m": 0})
        X.subs(y=np.linspace(0, 1, length)).m.sample(until=2, seed=1)
        return len(jit._generated)

    assert sample(30) == sample(10_000)


@pytest.mark.parametrize("length", LENGTHS)
def test_a_bad_item_is_shown(length):
    X = MarkovChain(update={"v": "Normal(0, v)"}, start={"v": [1] * (length - 1) + [-7]})
    with pytest.raises(ModelError, match=r"sd.*it is -7"):
        X.sample(until=1, seed=1)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40), st.data())
@settings(deadline=None)
def test_selection_agrees_with_sorting(items, data):
    rank, values = data.draw(st.integers(0, len(items) - 1)), np.array(items, float)
    assert ranked(values.ctypes.data, len(values), float(rank)) == sorted(items)[rank]


def test_the_median_of_many_variables():
    assert_near(P(median(IID(Uniform(0, 1))[range(1, 26)]) < 0.4).simulate(seed=1), stats.beta(13, 13).cdf(0.4))


@pytest.mark.parametrize("length", [5, 2000])
def test_the_bootstrap_variance_of_a_mean(length):
    data = np.random.default_rng(0).exponential(size=length).round(3)
    answer = Var(bootstrap(data, np.mean)).simulate(paths=20_000, seed=1)
    assert_near(answer, data.var() / length, largest_error=0.02 * data.var() / length)


def test_a_small_bootstrap_by_enumeration():
    data = np.array([1, 2, 4, 8])
    resamples = data[np.indices([4] * 4).reshape(4, -1)]
    assert E(bootstrap(data, "max(x) - min(x)")).exact() == sympy.Rational(int(np.ptp(resamples, axis=0).sum()), 256)
    assert_near(E(bootstrap(data, "median(x)")).simulate(seed=1), np.median(resamples, axis=0).mean())


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: MarkovChain(update="x + y", start=0).subs(y=[1, 2]), "is one number"),
        (lambda: MarkovChain(update="sum(a*b)", start=0).subs(a=[1, 2], b=[1, 2, 3]), "2 and 3 items"),
        (lambda: MarkovChain(update="sum(y)", start=0).subs(y=3), "need a list"),
        (lambda: MarkovChain(update="y[5]", start=0).subs(y=[1, 2]), "no item 5"),
        (lambda: MarkovChain(update="sum(y)", start=0).subs(y=[1, float("nan")]), "NaN"),
        (lambda: E(Normal([1, 2], 1)), "not a list"),
        (lambda: bootstrap([1, 2], "x + 1"), "one number"),
        (lambda: bootstrap(3, "mean(x)"), "list of numbers"),
    ],
)
def test_bad_lists(build, cause):
    with pytest.raises(ModelError, match=cause):
        build()


@pytest.mark.parametrize("length", LENGTHS)
def test_a_factor_of_zero_does_not_hide_a_list(length):
    X = MarkovChain(update="sum(1 + Normal(a*y, 1))", start=0).subs(a=0, y=range(length))
    assert_fits(X[1].sample(5000, seed=1), stats.norm(length, length**0.5))


def test_the_variance_of_a_bootstrap_mean_is_exact():
    data = [k * k % 17 + 0.5 for k in range(24)]
    assert float(Var(bootstrap(data, "mean(x)")).exact()) == pytest.approx(np.var(data) / 24)


def test_many_values_of_one_sequence_keep_their_identity():
    X = IID(Uniform())
    total = sum(X[list(range(1, 13))])
    assert_near(Var(total + X[3]).simulate(seed=1), 15 / 12)
    assert_near(Var(total - X.sums()[10]).simulate(seed=1), 2 / 12)
