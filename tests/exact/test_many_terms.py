"""Long sums of independent terms, against NumPy's convolution and textbook formulas."""

import functools
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from procs import (
    Bernoulli,
    Categorical,
    Cauchy,
    Cov,
    DiscreteUniform,
    E,
    Geometric,
    P,
    Pareto,
    Undefined,
    Uniform,
    Var,
    oo,
)


def dice(count):
    return [DiscreteUniform(1, 6) for _ in range(count)]


@settings(max_examples=8)
@given(st.lists(st.lists(st.integers(1, 4), min_size=2, max_size=4), min_size=8, max_size=12), st.integers(-16, 20))
def test_the_law_of_a_sum_is_the_convolution(weights, level):
    laws = [{(k - 1) / 2: Fraction(weight, sum(row)) for k, weight in enumerate(row)} for row in weights]
    chances = functools.reduce(np.convolve, (np.array(row) / sum(row) for row in weights))
    values, total = (np.arange(len(chances)) - len(weights)) / 2, sum(map(Categorical, laws))
    assert float(P(total > level / 4).exact()) == pytest.approx(chances[values > level / 4].sum(), abs=1e-12)
    assert float(E(abs(total)).exact()) == pytest.approx(chances @ np.abs(values))


def test_counts_with_no_last_value_are_cut_past_the_level():
    waits = sum(Geometric(Fraction(20 - k, 20)) + 1 for k in range(20))
    collected = sympy.functions.combinatorial.numbers.stirling(100, 20) * sympy.factorial(20) / 20**100
    assert P(waits <= 100).exact() == collected


def test_a_term_that_also_stands_alone_is_kept_apart():
    rolls = dice(10)
    assert E(rolls[0], given=sum(rolls) == 38).exact() == sympy.Rational(38, 10)


def test_two_sums_are_compared():
    tie = P(sum(dice(10)) == sum(dice(10))).exact()
    assert P(sum(dice(10)) > sum(dice(10))).exact() == (1 - tie) / 2
    assert float(tie) == pytest.approx(np.sum(functools.reduce(np.convolve, [np.ones(6) / 6] * 10) ** 2))


def test_events_of_continuous_draws_are_counted():
    hits = sum(Uniform() < 0.3 for _ in range(40))
    assert float(P(hits >= 15).exact()) == pytest.approx(stats.binom.sf(14, 40, 0.3))


def test_means_and_covariances_add_up():
    records = [Bernoulli(Fraction(1, k)) for k in range(1, 101)]
    assert E(sum(records)).exact() == sympy.harmonic(100)
    assert Cov(sum(records), sum(records[:50])).exact() == sympy.harmonic(50) - sympy.harmonic(50, 2)


def test_one_heavy_tail_is_not_lost_among_the_terms():
    assert Var(sum(dice(9)) + Pareto(1.5)).exact() == oo
    with pytest.raises(Undefined):
        E(sum(dice(9)) + Cauchy()).exact()
