"""How an answer to a problem is marked."""

import math

import sympy

from tests.tolerances import assert_near


def assert_same(formula, truth):
    """Two numbers in closed form, compared to 30 digits."""
    formula, truth = sympy.sympify(formula), sympy.sympify(truth, rational=True)
    assert not formula.has(sympy.Float, sympy.Sum, sympy.Integral), formula
    if formula != truth:
        assert truth.is_finite, f"{formula}, but the truth is {truth}"
        assert abs(formula.evalf(60) - truth.evalf(60)) < 1e-30, f"{formula}, but the truth is {truth}"


def assert_exact(question, truth):
    assert_same(question.exact(), truth)


def assert_formula(formula, truth, **values):
    """`truth` is a function of the named parameters. Each keyword lists one parameter's value at every test point."""
    for point in zip(*values.values(), strict=True):
        named = {name: sympy.Rational(value) for name, value in zip(values, point, strict=True)}
        there = formula.xreplace({symbol: named[symbol.name] for symbol in formula.free_symbols})
        assert_same(there, truth(**named))


def assert_solved(question, truth):
    """By whichever method `solve` picks."""
    answer, truth = question.solve(seed=1), float(truth)
    if answer.method == "simulated":
        assert_near(answer, truth)
    else:
        assert math.isclose(float(answer), truth, rel_tol=1e-7, abs_tol=1e-300), f"{answer!r}, but it is {truth}"
