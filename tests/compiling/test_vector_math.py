import math

import numpy as np
import pytest
from scipy import special

from procs.compiling import vector_math

RANDOM = np.random.default_rng(1)
NEAR_ZERO = np.geomspace(1e-300, 1, 500)
ANGLES = [*RANDOM.uniform(-7, 7, 5000), *RANDOM.uniform(-1e6, 1e6, 5000), *NEAR_ZERO, *np.arange(2000) * (math.pi / 2)]
BOTH_SIDES = np.array([*RANDOM.uniform(-1, 1, 3000), *NEAR_ZERO, *-NEAR_ZERO, *1 - NEAR_ZERO[-30:]])
POINTS = {
    "exp": [*RANDOM.uniform(-745, 709.7, 10_000), *RANDOM.uniform(-1, 1, 5000), *NEAR_ZERO, *-NEAR_ZERO, 709.78],
    "log": [*np.geomspace(5e-324, 1.7e308, 10_000), *RANDOM.uniform(0.5, 2, 5000), *1 + np.geomspace(1e-16, 1, 500)],
    "expm1": [*BOTH_SIDES, *BOTH_SIDES * 60, *BOTH_SIDES * 709.78],
    "log1p": [*BOTH_SIDES[BOTH_SIDES > -1], *np.geomspace(1, 1.7e308, 1000)],
    "sin": ANGLES,
    "cos": ANGLES,
    "tan": ANGLES,
    "atan": [*BOTH_SIDES * 3, *np.geomspace(1e-300, 1e300, 1000)],
    "asin": BOTH_SIDES,
    "acos": BOTH_SIDES,
    "sinh": [*BOTH_SIDES, *BOTH_SIDES * 710],
    "cosh": [*BOTH_SIDES, *BOTH_SIDES * 710],
    "tanh": [*BOTH_SIDES, *BOTH_SIDES * 25],
    "erf": [*BOTH_SIDES, *BOTH_SIDES * 7],
    "erfc": [*BOTH_SIDES * 2, *BOTH_SIDES * 28],
}


@pytest.mark.parametrize("name", POINTS)
def test_within_a_few_units_in_the_last_place(name):
    ours, theirs = getattr(vector_math, name), getattr(math, name)
    worst, where = max((abs(ours(x) - theirs(x)) / math.ulp(theirs(x)), x) for x in map(float, POINTS[name]))
    assert worst <= (4 if name in ("exp", "log", "sin", "cos") else 8), f"at {where!r}"


@pytest.mark.parametrize("name", POINTS)
@pytest.mark.parametrize("x", [0.0, -0.0, math.inf, -math.inf, math.nan])
def test_special_values(name, x):
    with np.errstate(all="ignore"):
        np.testing.assert_equal(
            getattr(vector_math, name)(x) + 0.0, getattr(special if "erf" in name else np, name)(x) + 0.0
        )


def test_ends_of_the_range():
    assert vector_math.exp(709.79) == vector_math.exp(1e300) == math.inf
    assert vector_math.exp(-745.2) == vector_math.exp(-1e300) == 0
    assert vector_math.log(1.0) == 0
    assert math.isnan(vector_math.log(-1e-300))


def test_turns():
    for turns in [*RANDOM.uniform(-0.5, 0.5, 2000), *np.arange(-4, 5) / 8]:
        angle = 2 * math.pi * turns
        assert vector_math.sine_and_cosine_of_turns(turns) == pytest.approx(
            (math.sin(angle), math.cos(angle)), abs=2e-15
        )


def test_powers():
    bases = [*RANDOM.uniform(0, 3, 3000), *np.geomspace(5e-324, 1e308, 3000), *RANDOM.uniform(0.99, 1.01, 3000)]
    exponents = [*RANDOM.uniform(-9, 9, 3000), *RANDOM.uniform(-0.9, 1, 3000), *RANDOM.uniform(-3000, 3000, 3000)]
    for x, y in zip(map(float, bases), map(float, exponents), strict=True):
        assert abs(vector_math.power(x, y) - x**y) <= (4 + abs(y) * min(1.5, 4 * abs(x - 1))) * math.ulp(x**y), (x, y)


def test_powers_that_are_exact_or_have_no_value():
    for x in (0.0, 1.0, -1.0, 2.0, -2.0, 0.25, math.inf, math.nan):
        for y in (0.0, 1.0, -1.0, 2.0, 7.0, -0.5 if x != 2 else 60, 1023.0, -1074.0, 5000.0, math.inf, -math.inf):
            with np.errstate(all="ignore"):
                np.testing.assert_equal(vector_math.power(x, float(y)) + 0.0, np.float_power(x, y) + 0.0, str((x, y)))
    assert math.isnan(vector_math.power(2.0, math.nan))
    assert math.isnan(vector_math.power(0.0, math.nan))


def test_the_logarithm_of_gamma():
    for x in [*RANDOM.uniform(-30, 30, 4000), *np.geomspace(1e-300, 1e300, 2000), *-NEAR_ZERO[:-1], 1.0, 2.0]:
        assert vector_math.lgamma(x) == pytest.approx(math.lgamma(x), rel=1e-15, abs=3e-14), x
    assert {vector_math.lgamma(x) for x in (0.0, -1.0, -20.0, math.inf)} == {math.inf}
    assert math.isnan(vector_math.lgamma(math.nan))
