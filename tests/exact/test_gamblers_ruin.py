"""Formulas in the coin, the start and the goal, against the linear equations solved in fractions."""

from fractions import Fraction as F

import pytest
import sympy
from hypothesis import given, settings
from sympy.external.gmpy import GROUND_TYPES

from procs import E, MarkovChain, ModelError, P, RandomWalk, Var, find, oo
from tests import brute_force as brute

X = RandomWalk(p="p", start="a")
T = X.hits(0, "c")
QUESTIONS = {"win": P(X[T] == "c"), "duration": E(T), "fortune": E(X[T])}
COINS = [F(49, 100), F(1, 2), F(2, 3), F(0), F(1)]


def truth(name, p, a, c):
    matrix = [[{1: p, -1: 1 - p}.get(to - state, 0) for to in range(c + 1)] for state in range(c + 1)]
    prize, cost = {"win": (1, 0), "duration": (0, 1), "fortune": (c, 0)}[name]
    return brute.until_absorbed(matrix, {0: 0, c: prize}, cost)[a]


def test_sympy_works_in_flint():
    """With a FLINT that it does not know, sympy falls back to slow arithmetic without a word."""
    assert GROUND_TYPES == "flint"


@pytest.mark.parametrize("name", QUESTIONS)
def test_one_formula_holds_for_every_coin(name):
    formula = QUESTIONS[name].exact()
    assert formula.free_symbols == set(sympy.symbols("p a c"))
    assert not formula.has(sympy.Float, sympy.Sum, sympy.Integral)
    for p in COINS:
        for a, c in [(1, 2), (3, 7), (9, 10)]:
            assert formula.subs({"p": p, "a": a, "c": c}) == truth(name, p, a, c), (p, a, c)


@pytest.mark.parametrize("p", COINS, ids=str)
@pytest.mark.parametrize("name", QUESTIONS)
def test_values_given_first(name, p):
    assert QUESTIONS[name].subs(p=p).exact().subs({"a": 2, "c": 5}) == truth(name, p, 2, 5)
    for a in (0, 2, 5):
        assert QUESTIONS[name].subs(p=p, a=a, c=5).exact() == truth(name, p, a, 5)


@pytest.mark.parametrize("name", QUESTIONS)
def test_only_the_coin_unknown(name):
    formula = QUESTIONS[name].subs(a=2, c=5).exact()
    assert [formula.subs("p", p) for p in COINS] == [truth(name, p, 2, 5) for p in COINS]


def test_the_stopped_game_expects_its_final_fortune():
    answer = X.stop(T).subs(p=0.49, a=10, c=20).expect()
    assert (answer.method, answer.value) == ("exact", truth("fortune", F(49, 100), 10, 20))


def test_a_fair_game():
    """Bach's formula for the variance, and Stern's for the length of a game that is won."""
    fair, a, c = {"p": 0.5, "a": 3, "c": 8}, 3, 8
    assert Var(T).subs(**fair).exact() == F(a * (c - a) * (a**2 + (c - a) ** 2 - 2), 3)
    assert E(T, given=X[T] == "c").subs(**fair).exact() == F(c**2 - a**2, 3)


@pytest.mark.parametrize(("p", "chance", "wait"), [(0.75, F(1, 9), oo), (0.5, 1, oo), (0.25, 1, 4)])
def test_against_an_endless_bank(p, chance, wait):
    ruin = RandomWalk(p=p, start=2).hits(0)
    assert (P(ruin < oo).exact(), E(ruin).exact()) == (chance, wait)


def test_the_coin_that_makes_it_even():
    assert find("p", QUESTIONS["win"].subs(a=1, c=3) == F(4, 7)) == [F(2, 3)]


@settings(max_examples=15)
@given(brute.matrices(3, 4))
def test_absorption_in_a_random_chain(matrix):
    size = len(matrix)
    leaky = [[*(F(3, 4) * p for p in row), F(k, 16), F(4 - k, 16)] for k, row in enumerate(matrix)]
    leaky += [[int(to == state) for to in range(size + 2)] for state in (size, size + 1)]
    chain = MarkovChain(leaky, start=0)
    end = chain.hits(1, size, size + 1)
    assert P(chain[end] == 1).exact() == brute.until_absorbed(leaky, {1: 1, size: 0, size + 1: 0})[0]
    assert E(end).exact() == brute.until_absorbed(leaky, {1: 0, size: 0, size + 1: 0}, cost=1)[0]


def test_explanation_as_text():
    text = QUESTIONS["win"].subs(p=0.4, a=2, c=5).explain()
    assert str(truth("win", F(2, 5), 2, 5)) in text
    assert "$" not in text and "\\" not in text


@pytest.mark.parametrize("format", ["markdown", "latex"])
def test_explanation_typeset(format):
    text, value = QUESTIONS["win"].subs(p=0.4, a=2, c=5).explain(format), truth("win", F(2, 5), 2, 5)
    assert rf"\frac{{{value.numerator}}}{{{value.denominator}}}" in text
    assert text.count("{") == text.count("}")
    assert text.count("$") % 2 == 0


def test_explanation_in_an_unknown_format():
    with pytest.raises(ModelError, match="markdown"):
        QUESTIONS["win"].explain("markdwn")
