import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from procs.formulas import nodes
from procs.formulas.enclosures import Enclosure
from procs.formulas.numbers import to_float
from procs.formulas.rounding import Fragile
from procs.formulas.steadying import steadied
from procs.formulas.trees import substitute

x, y = sympy.symbols("x y", real=True)
CALLS = [getattr(sympy, name) for name in ["exp", "sin", "cos", "tanh", "atan", "erf", "erfc", "cosh", "Abs", "floor"]]
JOINS = [
    sympy.Add,
    sympy.Mul,
    nodes.Maximum,
    lambda a, b: a - b,
    lambda a, b: a / (1 + sympy.exp(b)),
    lambda a, b: sympy.sqrt(1 + a**2) - b,
    lambda a, b: sympy.log(1 + a**2) * b**3,
    lambda a, b: nodes.Where(nodes.Less(a, 1), b, a),
]
FORMULAS = st.recursive(
    st.sampled_from([x, x / 3, sympy.S.One, -sympy.S.One]),
    lambda inner: (
        st.builds(lambda call, a: call(a), st.sampled_from(CALLS), inner)
        | st.builds(lambda join, a, b: join(a, b), st.sampled_from(JOINS), inner, inner)
    ),
    max_leaves=3,
)


def at(formula, point):
    return to_float(substitute(formula, {x: sympy.Rational(point)}).replace(nodes.Bracketed, lambda inner: inner))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(FORMULAS, st.integers(-20, 20), st.sampled_from([0, 1e-3, 2]))
def test_bounds_hold_the_value_which_a_steadier_form_keeps(formula, tenths, width):
    start = tenths / 10 + 0.013
    low, high = Enclosure({x: (np.array([start]), np.array([start + width]))})(formula)
    for point in (start, start + width / 3, start + width):
        assert low <= at(formula, point) <= high
    assert at(steadied(formula), start) == pytest.approx(at(formula, start), rel=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        nodes.Maximum(sympy.exp(x) - 100, 0),
        nodes.AtMost(x**2 + y**2, 1),
        sympy.sin(3 * x) + sympy.cos(y),
        1 / (1 + sympy.exp(-x)),
        x**3 * sympy.exp(-x * y),
        1 - sympy.exp(-x),
    ],
)
def test_an_ordinary_formula_pays_for_no_more_digits(formula):
    assert Fragile.of(formula) is None
