"""Numbers for people to read."""

from __future__ import annotations

import math

from sympy import Expr

from procs.display.formulas import as_text
from procs.display.latex import as_latex, digits_latex
from procs.formulas.digits import decimal_value
from procs.formulas.numbers import to_float

_LONGEST_FORMULA = 160  # characters; an exact number that is longer is shown by its decimal alone


def decimal(value: float | Expr, digits: int = 6) -> str:
    nearest = value if isinstance(value, float) else to_float(value)
    if (
        not isinstance(value, float)
        and value.is_finite
        and (math.isinf(nearest) or (abs(nearest) < 1e-300 and value != 0))
    ):
        return str(decimal_value(value, digits))  # past the range of a float
    return f"{nearest:.{digits}g}".replace("inf", "oo")


def _ways_to_show(value: Expr) -> tuple[bool, str, str]:
    """Whether the formula is worth showing; and a decimal, if that is, with "=" or "≈" for how it relates."""
    text = as_text(value)
    if not value.is_number or value.is_infinite or (value.is_Integer and len(text) < 40 and "e" not in text):
        return True, "", ""
    if len(text) > _LONGEST_FORMULA or (value.is_Rational and "/" not in text):
        return False, "≈", decimal(value, 12)
    shown = decimal(value)
    return True, "=" if value.is_Rational and float(shown) == to_float(value) else "≈", shown


def exact_and_decimal(value: Expr) -> str:
    has_formula, sign, digits = _ways_to_show(value)
    return f"{as_text(value) * has_formula} {sign} {digits}".strip()


def exact_and_decimal_latex(value: Expr) -> str:
    """It begins with a sign, so that it can follow a question."""
    has_formula, sign, digits = _ways_to_show(value)
    return f"= {as_latex(value)} " * has_formula + digits_latex(f"{sign} {digits}")


def with_error(value: float, error: float) -> str:
    """To two digits of the error. An error of 0, or one that is not known, is left out."""
    if not error or not math.isfinite(value) or not math.isfinite(error):
        return decimal(value) + (f" ± {decimal(error)}" if error > 0 else "")
    error = float(f"{error:.2g}")  # first, since 0.00996 has become 0.010
    places = 1 - math.floor(math.log10(error))
    if -6 < places < 9:
        return f"{round(value, places):.{max(places, 0)}f} ± {round(error, places):.{max(places, 0)}f}"
    digits = max(2, min(15, places + 1 + math.floor(math.log10(abs(value) or error))))
    return f"{value:.{digits}g} ± {error:.2g}"


def to_its_error(value: float, error: float) -> str:
    """Up to ten digits, but only those that a bound on the error supports."""
    digits = 10 if not error or not math.isfinite(value) else math.floor(math.log10(abs(value) / error)) if value else 0
    return decimal(value, min(max(digits, 1), 10)) if digits >= 3 or error < 1e-280 else with_error(value, error)
