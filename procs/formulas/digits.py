"""The digits of a formula without symbols, where its terms may cancel."""

from __future__ import annotations

import sympy
from sympy import Expr
from sympy.core.evalf import PrecisionExhausted

_MOST_DIGITS = 5000  # a tail such as 1 − Σ pmf cancels over many


def _unsaturated(number: Expr) -> Expr:
    """With each function that is nearly ±1 written as ±1 less its tail, so that the ones cancel on paper."""
    tails = {sympy.tanh: lambda size: 2 / (1 + sympy.exp(2 * size)), sympy.erf: sympy.erfc}
    rewritten = {}
    for call in number.atoms(*tails):
        if (argument := call.args[0].evalf(3)).is_Float and abs(argument) > 5:
            sign = 1 if argument > 0 else -1
            rewritten[call] = sign - sign * tails[call.func](sign * call.args[0])
    return number.xreplace(rewritten)


def sure_digits(number: Expr, digits: int, most: int = _MOST_DIGITS) -> Expr | None:
    """None if some sum in it cannot be told from 0 with the `most` working digits.

    Unless it is strict, sympy returns noise where a sum inside another cancels: it gives such a sum only twice the
    digits that were asked for.
    """
    try:
        return _unsaturated(number).evalf(digits, maxn=most, strict=True)
    except PrecisionExhausted:
        return None


def decimal_value(number: Expr, digits: int = 20) -> Expr:
    """NaN if its digits cannot be found."""
    for working in (digits, max(2 * digits, 300)):
        if (value := sure_digits(number, working)) is not None:
            return value.evalf(digits)
    # Some sum is 0, or nearly. That does no harm if the value does not depend on the digits that the sum is given.
    rough, fine = (_unsaturated(number).evalf(working, maxn=_MOST_DIGITS) for working in (1000, 2000))
    if not (rough.is_Number and fine.is_Number):
        return fine
    return fine.evalf(digits) if abs(rough - fine) <= abs(fine) / 10**digits + sympy.Float("1e-900") else sympy.nan
