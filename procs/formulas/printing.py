"""Formulas and numbers as text."""

from __future__ import annotations

import math
import re
from typing import Any

import flint
import sympy
from sympy import Expr
from sympy.printing.str import StrPrinter

LONGEST_SHOWN = 40  # digits; a longer number is shown as a decimal


class FullPrinter(StrPrinter):
    """sympy's own text, but with no limit on digits, and with e spelled so that it is not a parameter's name."""

    def _print_Integer(self, value: Expr) -> str:
        return str(flint.fmpz(value.p))

    def _print_Rational(self, value: Expr) -> str:
        return str(flint.fmpq(value.p, value.q))

    def _print_Exp1(self, value: Expr) -> str:
        return "exp(1)"


def full_text(formula: Any) -> str:
    return FullPrinter().doprint(formula)


class Rounded(sympy.Symbol):
    """A decimal that is only to be read. A `Float` would be computed with, and turn 1 - exp(-1e-200) into 0."""


def is_long(formula: Any) -> bool:
    return bool(formula.is_Rational) and max(abs(formula.p), formula.q) >= 10**LONGEST_SHOWN


def for_reading(formula: Any) -> Any:
    """The formula with Phi in place of erfc, and decimals in place of numbers that nobody could read."""
    if is_long(formula):
        return formula.evalf(12)
    roots = formula.atoms(sympy.CRootOf)  # which are no longer defined once their coefficients are rounded
    formula = formula.xreplace({root: root.evalf(12) for root in roots if any(map(is_long, root.poly.coeffs()))})
    long = filter(is_long, formula.atoms(sympy.Rational))
    formula = formula.xreplace(
        {n: sympy.sign(n) * Rounded(re.sub(r"\.?0*(?=e|$)", "", str(abs(n).evalf(12)), count=1)) for n in long}
    )
    phi = sympy.Function("Phi")
    return formula.replace(sympy.erfc, lambda z: 2 * phi(sympy.expand_mul(-z * sympy.sqrt(2))))


def brief(value: object) -> str:
    """A value as a user would have typed it: 0.49 and 1/3, not 49/100 and 0.333…."""
    if isinstance(value, float):
        return "not a number" if math.isnan(value) else f"{value:.12g}".replace("inf", "oo")
    if isinstance(value, tuple):
        return f"({', '.join(map(brief, value))})"
    if not isinstance(value, sympy.Basic):
        return str(value)
    if value is sympy.nan or value is sympy.zoo:
        return "undefined (a division by zero?)"
    if value.is_Rational and value.q > 1 and 10**12 % value.q == 0 and abs(value) < 10**6:
        return repr(value.p / value.q)
    return full_text(for_reading(value))
