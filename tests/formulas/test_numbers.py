import math
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from procs import Bernoulli, E, ModelError, NoExactAnswer, RandomWalk, oo
from procs.formulas.numbers import number


@pytest.mark.parametrize(
    "typed",
    [
        0.49,
        F(49, 100),
        Decimal("0.49"),
        np.float64(0.49),
        np.float32(0.49),
        sympy.Float(0.49),
        "0.49",
        "49/100",
        "4.9e-1",
    ],
    ids=repr,
)
def test_every_way_to_write_a_number(typed):
    assert Bernoulli(typed).mean() == F(49, 100)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (1 / 3, F(1, 3)),
        (1 - 0.7, F(3, 10)),
        (0.1 + 0.2, F(3, 10)),
        (1000 / 7, F(1000, 7)),
        (0.333333333333, F(333333333333, 10**12)),
        (1e-30, F(1, 10**30)),
        (1e22, 10**22),
        (np.int8(-3), -3),
        (math.inf, oo),
        (-math.inf, -oo),
    ],
)
def test_a_float_means_what_was_typed(typed, meant):
    assert number(typed) == meant


@settings(max_examples=200)
@given(st.integers(-(10**12) + 1, 10**12 - 1), st.integers(-40, 20))
def test_twelve_digits_are_exact(digits, exponent):
    assert number(float(f"{digits}e{exponent}")) == digits * F(10) ** exponent


@settings(max_examples=200)
@given(st.fractions(0, 1, max_denominator=200))
def test_simple_fractions_are_recovered(fraction):
    assert number(float(fraction)) == fraction


def test_a_tiny_float_is_not_rounded_to_zero():
    assert float(number(math.pi * 1e-20)) == math.pi * 1e-20


def test_an_approximate_number_has_no_exact_answer():
    question = E(RandomWalk(p=math.pi / 4)[10])
    with pytest.raises(NoExactAnswer):
        question.exact()
    answer = question.solve()
    assert answer.method == "numeric"
    assert answer.value == pytest.approx(5 * math.pi - 10, rel=1e-12)


@pytest.mark.parametrize(
    "bad", [math.nan, np.float32("nan"), Decimal("nan"), sympy.nan, "0/0", "sqrt(-1)", 1j, None, b"1"]
)
def test_what_is_not_a_number(bad):
    with pytest.raises(ModelError):
        Bernoulli(bad)
