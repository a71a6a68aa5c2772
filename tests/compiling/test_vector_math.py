import math

import numpy as np
import pytest

from procs.compiling import vector_math

RANDOM = np.random.default_rng(1)
NEAR_ZERO = np.geomspace(1e-300, 1, 500)
ANGLES = [*RANDOM.uniform(-7, 7, 5000), *RANDOM.uniform(-1e6, 1e6, 5000), *NEAR_ZERO, *np.arange(2000) * (math.pi / 2)]
POINTS = {
    "exp": [*RANDOM.uniform(-745, 709.7, 10_000), *RANDOM.uniform(-1, 1, 5000), *NEAR_ZERO, *-NEAR_ZERO, 709.78],
    "log": [*np.geomspace(5e-324, 1.7e308, 10_000), *RANDOM.uniform(0.5, 2, 5000), *1 + np.geomspace(1e-16, 1, 500)],
    "sin": ANGLES,
    "cos": ANGLES,
}


@pytest.mark.parametrize("name", POINTS)
def test_within_a_few_units_in_the_last_place(name):
    ours, theirs = getattr(vector_math, name), getattr(math, name)
    worst, where = max((abs(ours(x) - theirs(x)) / math.ulp(theirs(x)), x) for x in map(float, POINTS[name]))
    assert worst <= 4, f"at {where!r}"


@pytest.mark.parametrize("name", POINTS)
@pytest.mark.parametrize("x", [0.0, -0.0, math.inf, -math.inf, math.nan])
def test_special_values(name, x):
    with np.errstate(all="ignore"):
        np.testing.assert_equal(getattr(vector_math, name)(x) + 0.0, getattr(np, name)(x) + 0.0)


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
