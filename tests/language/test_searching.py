"""`find` with `between=`."""

import math

import pytest
from scipy import stats

from procs import (
    Binomial,
    E,
    ModelError,
    NoAnswer,
    NoExactAnswer,
    NoLimit,
    Normal,
    P,
    Quantile,
    Queue,
    cos,
    find,
    oo,
)


@pytest.mark.parametrize("chance", [0.3, 1e-30])
def test_a_search_inverts_a_tail(chance):
    found = find("a", P(Normal("a") > 0) == chance, between=(-20, 1))
    assert found == pytest.approx([stats.norm.ppf(chance)], rel=1e-9)


def test_a_search_lists_each_crossing_once():
    assert find("a", cos(E(Normal("a"))) == 0, between=(0, 8)) == pytest.approx([k * math.pi / 2 for k in (1, 3, 5)])
    assert find("a", E(Normal("a")) == 0, between=(-1, 1)) == find("a", E(Normal("a")) == 0, between=(-1, 1.1)) == [0]


def test_a_jump_and_a_pole_are_no_solutions():
    assert find("p", Quantile(Binomial(10, "p"), 0.5) == 4.001, between=(0.1, 0.9)) == []
    assert find("a", 1 / E(Normal("a")) == 0, between=(-1, 1.1)) == []


@pytest.mark.parametrize(
    ("name", "equation", "between", "error", "message"),
    [
        ("mu", E(Queue(3, "mu")[oo]) == 2, (1, 10), NoLimit, "At mu = 1,"),
        ("p", Quantile(Binomial(10, "p"), 0.5) == 4, (0.1, 0.9), NoAnswer, "whole range"),
        ("a", E(Normal("a", "b")) == 0, (-1, 1), NoAnswer, "value for b"),
        ("a", E(Normal("a")) == 0, (1, 0), ModelError, "lower first"),
        ("a", E(Normal("a")) == 0, (0, oo), ModelError, "finite"),
        ("a", P(Normal("a") > 0) + E(Normal("a")) == 2, None, NoExactAnswer, "between="),
    ],
)
def test_a_search_that_cannot_be_made_says_why(name, equation, between, error, message):
    with pytest.raises(error, match=message):
        find(name, equation, between=between)


def test_an_inequality_is_tested_at_each_listed_value():
    enough = [n for n in range(40, 50) if stats.binom.sf(0, n, 0.1) >= 0.99]
    assert find("n", P(Binomial("n", 0.1) >= 1) >= 0.99, among=range(49, 39, -1)) == enough == list(range(44, 50))


def test_a_tie_is_told_exactly():
    chance = P(Binomial("n", 0.5) == 0)
    assert find("n", chance <= 1 / 8, among=[2, 3, 4]) == [3, 4]
    assert find("n", chance < 1 / 8, among=[2, 3, 4]) == [4]
    assert find("n", chance == 1 / 8, among=[2, 3, 4]) == [3]


@pytest.mark.parametrize("among", [3, [], ["m"]])
def test_the_values_to_try_must_be_a_list_of_numbers(among):
    with pytest.raises(ModelError, match=r"numbers|a list"):
        find("n", P(Binomial("n", 0.5) == 0) < 0.1, among=among)
