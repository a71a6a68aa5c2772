import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from procs import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Dirichlet,
    Gamma,
    Hypergeometric,
    MarkovChain,
    NegativeBinomial,
    Poisson,
    ProcsError,
    StudentT,
    Uniform,
)
from procs.simulation.compiled import samplers
from procs.simulation.compiled.alias import alias_cells
from tests.tolerances import assert_counts, assert_fits, assert_mean, assert_share

SIZE = 500_000


def assert_fits_both_ways(law, arguments, theirs):
    """Fixed parameters may be drawn by a table or a short formula. Random ones always reach the general sampler."""
    assert_fits(law(*arguments).sample(SIZE, seed=1), theirs)
    assert_fits(law(arguments[0] * Bernoulli(1), *arguments[1:]).sample(SIZE, seed=1), theirs)


@pytest.mark.parametrize("shape", [0.02, 0.5, 0.999, 1, 1.001, 2.5, 40, 1e9])
def test_gamma(shape):
    assert_fits_both_ways(Gamma, (shape, 3), stats.gamma(shape, scale=1 / 3))


@pytest.mark.parametrize("mean", [0.001, 0.7, 9.99, 13.9, 14, 17.5, 1000, 10**6])
def test_poisson(mean):
    assert_fits_both_ways(Poisson, (mean,), stats.poisson(mean))


@pytest.mark.parametrize(
    ("n", "p"),
    [(1, 0.3), (7, 0.5), (19, 0.5), (20, 0.5), (50, 0.99), (60, 0.7), (1000, 0.011), (10**9, 2e-9), (10**7, 0.4)],
)
def test_binomial(n, p):
    assert_fits_both_ways(Binomial, (n, p), stats.binom(n, p))


@pytest.mark.parametrize("counts", [(10, 1, 9), (10, 7, 4), (50, 45, 20), (400, 150, 200), (10**5, 30, 10**4)])
def test_hypergeometric(counts):
    assert_fits_both_ways(Hypergeometric, counts, stats.hypergeom(*counts))


@pytest.mark.parametrize(("a", "b"), [(0.02, 0.6), (0.4, 0.5), (3.3, 0.5), (2, 5), (1e9, 3e9)])
def test_beta(a, b):
    assert_fits_both_ways(Beta, (a, b), stats.beta(a, b))


@pytest.mark.parametrize("df", [0.1, 1, 2.5, 30, 1e12])
def test_student(df):
    assert_fits(StudentT(df).sample(SIZE, seed=1), stats.t(df))


def test_shapes_so_small_that_every_gamma_underflows():
    assert_share(Beta(1e-5, 3e-5).sample(SIZE, seed=1) > 0.5, stats.beta.sf(0.5, 1e-5, 3e-5))
    shares = Dirichlet([1e-5, 1e-5, 2e-5]).sample(SIZE, seed=1)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert_counts(np.bincount(shares.argmax(axis=1)), [0.25, 0.25, 0.5])


@pytest.mark.parametrize(
    ("law", "mean", "variance"),
    [
        (Poisson(10**14), 1e14, 1e14),
        (Binomial(10**14, 0.25), 2.5e13, 1.875e13),
        (Hypergeometric(4 * 10**14, 10**14, 2 * 10**14), 5e13, 1.875e13),
    ],
)
def test_huge_counts_are_normal(law, mean, variance):
    """The normal law is off by about 1e-7 here, far less than this many draws can see."""
    assert_fits(law.sample(SIZE, seed=1), stats.norm(mean, variance**0.5))


@pytest.mark.parametrize(("r", "p"), [(1, 0.001), (1, 0.9), (0.3, 0.2), (25, 0.6)])
def test_negative_binomial(r, p):
    assert_fits_both_ways(NegativeBinomial, (r, p), stats.nbinom(r, p))


@pytest.mark.parametrize(
    ("law", "value"), [(Binomial(30, 0), 0), (Binomial(30, 1), 30), (Binomial(0, 0.5), 0), (Poisson(0), 0)]
)
def test_laws_with_one_value(law, value):
    assert set(law.sample(1000, seed=1)) == {value}


def test_a_parameter_that_differs_from_draw_to_draw():
    assert_fits(Binomial(60, Uniform()).sample(SIZE, seed=1), stats.randint(0, 61))
    assert_fits(Poisson(Gamma(3, 0.25)).sample(SIZE, seed=1), stats.nbinom(3, 0.2))


@given(st.lists(st.sampled_from([0, 1e-12, 0.1, 1, 3, 1000]), min_size=1, max_size=30).filter(any), st.integers(0, 5))
def test_alias_cells_add_up_to_the_row(weights, padding):
    chances, width = np.array(weights) / sum(weights), len(weights) + padding
    cells = alias_cells(np.array([0, len(chances)]), np.arange(len(chances)), chances, np.array([0, width]))
    totals = np.zeros(len(chances))
    for threshold, below, above in cells:
        totals[int(below)] += np.clip(threshold, 0, 1) / width
        totals[int(above)] += (1 - np.clip(threshold, 0, 1)) / width
    np.testing.assert_allclose(totals, chances, rtol=0, atol=1e-14)


@pytest.mark.parametrize("size", [4, 40])
def test_categorical(size):
    weights = [k % 5 for k in range(size)]
    law = Categorical({k: f"{weight}/{sum(weights)}" for k, weight in enumerate(weights)})
    assert_counts(np.bincount(law.sample(SIZE, seed=1).astype(int), minlength=size), np.divide(weights, sum(weights)))


def test_every_row_of_a_matrix():
    weights = np.array([[(i * j + i + 2 * j) % 4 for j in range(12)] for i in range(12)])
    paths = MarkovChain(weights, normalize=True, start=0).sample(until=100, paths=2000, seed=1).values.astype(int)
    counts = np.zeros((12, 12), int)
    np.add.at(counts, (paths[:, :-1], paths[:, 1:]), 1)
    for row in np.flatnonzero(counts.any(axis=1)):
        assert_counts(counts[row], weights[row] / weights[row].sum())


def test_one_variable_is_one_draw():
    U, V = Uniform(), Uniform()
    assert not (U - U).sample(100, seed=1).any()
    assert_mean((U * V).sample(SIZE, seed=1), 1 / 4)


@pytest.mark.parametrize("count", [0, 1, 37, 300, 5000])
def test_a_law_that_depends_on_a_count_is_right_inside_its_table_and_past_it(count):
    bred = MarkovChain(update="Poisson(1.3*x + 0.5)", start=count)[1].sample(50_000, seed=1)
    assert_fits(bred, stats.poisson(1.3 * count + 0.5))
    thinned = MarkovChain(update="Binomial(x + 9, 0.3)", start=count)[1].sample(50_000, seed=1)
    assert_fits(thinned, stats.binom(count + 9, 0.3))


@pytest.mark.parametrize("chance", [0, 0.001, 0.2, 0.5])
@pytest.mark.parametrize("mean", [10, 10.8, 14.2, 33, 1000.2, 10**5])
def test_the_hat_and_the_quick_tests_of_rejection_hold_at_every_value(mean, chance):
    """A sample could not show a fault in a value that is seldom tried."""
    law = stats.binom(round(mean / chance), chance) if chance else stats.poisson(mean)
    tries = [samplers.hat(law.mean(), float(chance), first, 1.0) for first in np.linspace(1e-4, 1 - 1e-4, 1500)]
    values, tops, (mode, *_), _ = map(np.array, zip(*tries, strict=True))
    rough, doubts = np.array([samplers.rough_height(k, mode, law.mean(), float(chance)) for k in values]).T
    heights = law.logpmf(values) - law.logpmf(mode)
    assert np.all(heights <= tops)
    likely = heights > -120
    assert np.all(np.abs(heights[likely] - rough[likely]) <= doubts[likely])
    assert np.all(rough[~likely] + doubts[~likely] < -60)


@pytest.mark.parametrize(("mean", "chance"), [(10, 0), (10, 0.5), (33, 0.2), (1000, 0)])
def test_the_box_keeps_only_tries_that_the_full_test_would(mean, chance):
    law = stats.binom(round(mean / chance), chance) if chance else stats.poisson(mean)
    grid = itertools.product(np.linspace(0.01, 0.99, 150), np.linspace(0.005, 1, 200))
    values, levels, modes, boxed = np.array([samplers.hat(float(mean), float(chance), *pair) for pair in grid]).T
    assert boxed.any()
    assert np.all((levels <= law.logpmf(values) - law.logpmf(modes))[boxed == 1])


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        ("Poisson(4 + {})", stats.poisson(4)),
        ("Poisson(12 + {})", stats.poisson(12)),
        ("Binomial(70, 0.6 + {})", stats.binom(70, 0.6)),
        ("Gamma(1.1 + {}, 1)", stats.gamma(1.1)),
    ],
)
def test_one_path_alone_and_a_list_draw_from_the_same_law(draw, law):
    nothing = "floor(Uniform(0, 1))"  # it keeps the law out of a table
    alone = MarkovChain(update=draw.format(nothing), start=0).sample(until=200_000, seed=1)
    assert_fits(alone.values[0, 1:], law)
    listed = MarkovChain(update={"v": draw.format("0*v + zeros")}, start={"v": [0] * 700}).subs(zeros=[0] * 700)
    assert_fits(listed.v.sample(until=300, seed=1).values[0, 1:].ravel(), law)


def test_lanes_that_need_different_samplers_keep_their_own_draws():
    means = np.array([0, 0.5, 13, 15, 5000])
    which = MarkovChain(
        update={"m": "Categorical({0: 0.2, 0.5: 0.2, 13: 0.2, 15: 0.2, 5000: 0.2})", "k": "Poisson(m)", "mean": "m"},
        start={"k": 0, "mean": 0},
    )
    counts, chosen = which.sample(until=1, paths=SIZE, seed=1).final.T
    assert not counts[chosen == 0].any()
    for mean in means[1:]:
        assert_fits(counts[chosen == mean], stats.poisson(mean))


def test_a_mean_near_the_largest_float_ends_in_an_error():
    with pytest.raises(ProcsError):
        MarkovChain(update="Poisson(x*Uniform(1, 1.5))", start=1e308).sample(until=1, paths=100, seed=1)
    with pytest.raises(ProcsError, match="too large"):
        Poisson(10**400).sample(3)
