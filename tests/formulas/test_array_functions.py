"""A Python function of a list gives what it gives on a NumPy array, whether it is traced or called."""

import math
import statistics

import numpy as np
import pytest
from scipy import special

from procs import E, MarkovChain, ModelError, ProcsWarning, Var, bootstrap
from tests.tolerances import assert_near


def table(length):
    return np.sin(np.arange(3 * length) ** 2).reshape(3, length)


TRACED = {
    "std": lambda v: np.std(v) + 2 * v.std(ddof=1),
    "var": lambda v: np.var(v, ddof=1) - v.var() / v.size,
    "percentile": lambda v: np.percentile(v, 90) + 3 * np.quantile(v, 0.25),
    "extremes": lambda v: np.ptp(v) + v.max() * v.min(),
    "slices": lambda v: np.sum(v[1:] * v[:-1]) + v[[0, -1]].mean() + v[::2].sum(),
    "fixed_mask": lambda v: v[np.arange(len(v)) > 1].mean(),
    "special": lambda v: (
        np.sum(special.gammaln(300 + v) + special.expit(v) + np.logaddexp(v, 1)) + math.lgamma(v[0] ** 2)
    ),
    "matrix": lambda v: np.sum((table(len(v)) @ v) ** 2) + (v @ table(len(v)).T)[1] + v @ v + np.dot(v, v),
}
CALLED = {
    "sort": lambda v: np.sort(v)[1:-1].mean(),
    "mask": lambda v: v[v > 0].sum(),
    "asarray": lambda v: np.asarray(v).size + np.asarray(v).mean(),
    "axis": lambda v: np.std(v, 0),
    "broadcast": lambda v: (table(len(v)) * v).sum(),
    "statistics": lambda v: statistics.stdev(v),
}


def assert_followed(functions, length):
    start = np.random.default_rng(length).normal(size=length)
    X = MarkovChain(update={"v": "v/2 + 1/4"} | functions, start={"v": start} | dict.fromkeys(functions, 0))
    found = X.sample(2).values[0, 1:, length:]
    for (name, function), values in zip(functions.items(), found.T, strict=True):
        assert values == pytest.approx([function(start), function(start / 2 + 1 / 4)]), name


@pytest.mark.parametrize("length", [5, 30])
def test_numpy_statistics_become_formulas(length):
    assert_followed(TRACED, length)


@pytest.mark.parametrize("length", [5, 30])
def test_any_other_function_is_called_on_an_array(length):
    with pytest.warns(ProcsWarning, match="slowly"):
        assert_followed(CALLED, length)


def test_a_sum_over_plain_data_becomes_a_loop():
    data = [0, 1, *np.sin(np.arange(400)).tolist()]

    def total(x):
        return sum(math.log(1 + (y - x) ** 2) + y * x if k % 3 else abs(x - y) for k, y in enumerate(data)) / 400

    X = MarkovChain(update=total, start=0.5)
    assert X.sample(2).values[0, 1:] == pytest.approx([total(0.5), total(total(0.5))])


def test_a_series_of_data_is_read_as_an_array():
    data = pytest.importorskip("pandas").Series(table(30)[0])
    X = MarkovChain(update=lambda x: ((data - x) ** 2).mean(), start=2)
    assert X.sample(1).final == pytest.approx([data.var(ddof=0) + (data.mean() - 2) ** 2])


def test_a_called_function_cannot_give_a_list():
    with pytest.raises(ModelError, match="gives a list"):
        MarkovChain(update={"v": lambda v: np.sort(v)}, start={"v": [2, 1, 3]})
    with pytest.warns(ProcsWarning), pytest.raises(ModelError, match="list of 3 values"):
        bootstrap([2, 1, 3], np.sort).sample(5)


def test_a_condition_is_not_taken_for_positions():
    with pytest.raises(ModelError, match="cannot filter"):
        bootstrap([2, 1, 3], "sum(x[x > 1])")


def test_columns_are_resampled_by_rows():
    u, y = table(40)[:2]
    y = y + u
    products = bootstrap({"u": u, "y": y}, "mean(u*y)")
    assert_near(E(products).simulate(paths=20_000, seed=1), np.mean(u * y))
    assert_near(Var(products).simulate(paths=20_000, seed=1), np.var(u * y) / 40)
    with pytest.raises(ModelError, match="one length"):
        bootstrap({"u": u, "y": y[1:]}, "mean(u*y)")
