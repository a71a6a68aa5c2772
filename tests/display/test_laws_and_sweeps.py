import numpy as np
import pytest
from scipy import stats

from procs import (
    Binomial,
    E,
    Gamma,
    Law,
    MarkovChain,
    ModelError,
    NoAnswer,
    Normal,
    P,
    Pareto,
    Queue,
    RandomWalk,
    maximum,
    oo,
    sqrt,
)
from tests.tolerances import SIGMAS, assert_counts

X = RandomWalk(p="p", start="a")
WIN = P(X[X.hits(0, 6)] == 6)


def ruin(p, a):
    odds = (1 - p) / p
    return a / 6 if p == 0.5 else (1 - odds**a) / (1 - odds**6)


def test_a_discrete_law_stands_over_its_sample(ax):
    Binomial(4, 0.4).plot(ax, seed=1)
    truth = stats.binom(4, 0.4).pmf(range(5))
    assert ax.lines[0].get_ydata() == pytest.approx(truth)
    assert_counts(np.rint([20_000 * bar.get_height() for bar in ax.patches]), truth)


def test_a_continuous_law_stands_over_its_sample(ax):
    heights, edges, _ = Gamma(2, 3).plot(ax, seed=1).patches[0].get_data()
    masses = np.diff(stats.gamma(2, scale=1 / 3).cdf(edges))
    assert ax.lines[0].get_ydata() * np.diff(edges) == pytest.approx(masses)
    assert np.all(np.abs(heights * np.diff(edges) - masses) < SIGMAS * np.sqrt(masses / 20_000) + 2 / 20_000)


def test_a_condition_is_kept(ax):
    walk = RandomWalk()
    Law(walk[2], given=walk[1] == 1).plot(ax, seed=1)
    assert ax.lines[0].get_xydata().tolist() == [[0, 0.5], [2, 0.5]]


def test_a_limit_law(ax):
    states, chances = Queue(1, 2, capacity=3)[oo].plot(ax, seed=1).lines[0].get_data()
    assert chances == pytest.approx(2.0**-states * 8 / 15)
    assert_counts(np.rint([20_000 * bar.get_height() for bar in ax.patches]), chances)


@pytest.mark.parametrize(
    ("variable", "remark"),
    [(maximum(Normal(0, 1), 0), "% at 0"), (RandomWalk(p=0.3).hits(1), "% infinite"), (Pareto(0.5), "% outside")],
)
def test_what_cannot_be_drawn_is_said(variable, remark, ax):
    assert remark in variable.plot(ax, paths=2000, seed=1).get_title()


def test_a_check_closes_in_on_its_answer(ax):
    check = WIN.subs(p=0.4, a=3).check(paths=40_000, seed=1)
    check.plot(ax)
    paths, values = ax.containers[0].lines[0].get_data()
    truth = ruin(0.4, 3)
    assert (min(paths), max(paths)) == (100, 40_000) and check.simulated.value in values
    assert np.all(np.abs(values - truth) < SIGMAS * np.sqrt(truth * (1 - truth) / paths.astype(float)))
    assert ax.lines[-1].get_ydata()[0] == pytest.approx(truth)


def test_a_sweep_over_two_parameters(ax):
    chances, starts = [0.3, 0.5, 0.6], [1, 4]
    sweep = WIN.sweep(p=chances, a=starts)
    truth = np.array([[ruin(p, a) for a in starts] for p in chances])
    assert np.asarray(sweep) == pytest.approx(truth)
    assert sweep.to_pandas().loc[(0.6, 4), "value"] == pytest.approx(truth[2, 1])
    assert np.array([line.get_ydata() for line in sweep.plot(ax).lines], float) == pytest.approx(truth.T)
    assert "1/6" in repr(sweep) and "<td>1/6" in sweep._repr_html_()


def test_a_simulated_sweep():
    sweep = WIN.subs(a=3).sweep(p=[0.4, 0.6], method="simulated", paths=5000, seed=1)
    for p, answer in zip([0.4, 0.6], sweep, strict=True):
        assert answer.paths == 5000 and abs(answer.value - ruin(p, 3)) < SIGMAS * answer.error


def test_a_point_without_an_answer_leaves_a_gap():
    sweep = E(X[2], given=X[1] == 1).subs(a=0).sweep(p=[0, 1])
    assert np.array_equal(sweep.values, [np.nan, 2], equal_nan=True)
    assert sweep[0] is None and "probability 0" in repr(sweep)
    with pytest.raises(NoAnswer, match="probability 0"):
        E(X[2], given=X[1] == 1).subs(a=0).sweep(p=[0])


@pytest.mark.parametrize(
    "keywords",
    [{}, {"q": [1]}, {"p": 0.4}, {"p": []}, {"p": [2]}, {"p": [0.4], "method": "guess"}, {"p": range(10**9)}],
    ids=str,
)
def test_a_bad_sweep(keywords):
    with pytest.raises(ModelError):
        WIN.subs(a=3).sweep(**keywords)


def test_one_long_chain_is_plotted_against_its_effective_size(ax):
    answer = E(MarkovChain(update="x/2 + Normal(1, 1)", start=0)[oo]).simulate(paths=1, steps=200_000, seed=1)
    sizes, values = np.array(answer.plot(ax).containers[0].lines[0].get_data(), float)
    assert len(sizes) > 2 and sizes.max() == answer.effective_size
    assert np.all(np.abs(values - 2) < 1.5 * SIGMAS * np.sqrt(4 / 3 / sizes))  # a size is itself an estimate


def test_values_that_no_float_equals_keep_their_probabilities(ax):
    (Binomial(2, 0.5) * sqrt(2)).plot(ax, seed=1)
    assert ax.lines[0].get_ydata() == pytest.approx([0.25, 0.5, 0.25])
