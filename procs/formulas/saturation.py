"""Comparisons through a function that floats cannot tell from its limit, restated about its argument."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.formulas.nodes import Comparison, is_constant, sign_of
from procs.formulas.numbers import to_float

_NEAR = 1e-6  # closer than this to a limit, a float has lost too many of the digits that tell them apart


def is_near(level: Expr, limit: Expr) -> bool:
    return level == limit or (is_constant(level) and abs(to_float(level - limit)) < _NEAR)


def fixed_and_rest(join: type[Expr], formula: Expr) -> tuple[Expr, Expr]:
    fixed, rest = sympy.utilities.iterables.sift(join.make_args(formula), is_constant, binary=True)
    return join(*fixed), join(*rest)


def by_its_argument(test: Comparison) -> Expr | None:
    """A monotone function is compared with a number at which it is flat: tanh(x) < 1 is x < oo. Otherwise None."""
    left, right = test.args
    if left.func is right.func and isinstance(left, sympy.exp | sympy.tanh | sympy.atan | sympy.erf):
        return test.func(*left.args, *right.args)
    is_flipped = is_constant(left)
    side, level = (right, left) if is_flipped else (left, right)
    best = None
    while is_constant(level) and (inner := _peeled(side, level)) is not None:
        side, level, falls, is_flat = inner
        is_flipped ^= falls
        is_flat |= best is not None and bool(level.is_infinite)
        best = ((level, side) if is_flipped else (side, level)) if is_flat else best
    return best and test.func(*best)


def _peeled(side: Expr, level: Expr) -> tuple[Expr, Expr, bool, bool] | None:
    """The argument of a monotone function, its value at the level, whether it falls, and whether it is flat there."""
    if side.is_Add or side.is_Mul:
        fixed, rest = fixed_and_rest(side.func, side)
        if rest == side or not fixed.is_finite:
            return None
        return (rest, level - fixed, False, False) if side.is_Add else (rest, level / fixed, bool(fixed < 0), False)
    base, exponent = side.as_base_exp()
    if exponent == -1 and is_positive(base) and sign_of(level) in (0, 1):
        return base, 1 / level if sign_of(level) else oo, True, False
    if is_constant(base) and base.is_positive and sign_of(level) in (0, 1):
        is_flat = level in (0, oo) or (base is S.Exp1 and (is_near(level, S.Zero) or is_near(level, S.One)))
        return exponent, (sympy.log(level) if sign_of(level) else -oo) / sympy.log(base), bool(base < 1), is_flat
    if isinstance(side, sympy.erfc):
        if level == 0:
            return side.args[0], oo, True, True
        return (sympy.erfc(-side.args[0], evaluate=False), 2 - level, True, True) if is_near(level, S(2)) else None
    if not isinstance(side, sympy.tanh | sympy.atan | sympy.erf) or not (sign := sign_of(level)):
        return None
    x, short = side.args[0], side.func(oo) - sign * level
    if not is_near(short, S.Zero) or sign_of(short) not in (0, 1):
        return None
    if isinstance(side, sympy.erf):
        return sympy.erfc(sign * x, evaluate=False), short, sign > 0, True
    size = oo if short == 0 else sympy.cot(short) if isinstance(side, sympy.atan) else sympy.log(2 / short - 1) / 2
    return x, sign * size, False, True


def is_positive(total: Expr) -> bool:
    """Whether it is a sum of positive numbers and exponentials."""
    terms = (term.as_coeff_Mul() for term in sympy.Add.make_args(total))
    return all(scale > 0 and (rest == 1 or isinstance(rest, sympy.exp)) for scale, rest in terms)
