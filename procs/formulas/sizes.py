"""Limits on numbers and lists. sympy works out a number on the spot and cannot be interrupted, so sizes come first."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any

import sympy
from sympy import Expr

from procs.errors import TooLarge

MAX_DIGITS = 300_000
MAX_ROOT_DIGITS = 2000  # sympy tests what is under a root for being prime
MAX_ARGUMENT, MAX_ARGUMENT_PARTS = 10**300, 3000
MAX_FACTORS = 200  # of a binomial coefficient that sympy multiplies out one factor at a time
MAX_PARTS = 100_000
MAX_RANGE = 10**7


def _require_digits(digits: float, what: str) -> None:
    if digits > MAX_DIGITS:
        raise TooLarge(f"{what} would have more than {MAX_DIGITS:,} digits, which is the limit. Use smaller numbers.")


def _digits(number: Expr) -> float:
    return math.log10(max(abs(number.p), number.q))


def require_moderate(argument: Expr, of: str) -> None:
    """For a function that needs every digit before its argument's decimal point, as exp, sin and floor do."""
    if argument.is_number and argument.is_finite is not False and not argument.is_Float:
        if written_size(argument) > MAX_ARGUMENT_PARTS:
            raise TooLarge(f"written out, {of} would have more than {MAX_ARGUMENT_PARTS:,} parts, which is the limit.")
        size = abs(argument if argument.is_Rational else argument.evalf(3))
        if size.is_Number and size.is_finite and size > MAX_ARGUMENT:
            raise TooLarge(f"{of} can be at most {MAX_ARGUMENT:.0e} in size. Use smaller numbers.")


def require_small_power(base: Expr, exponent: Expr) -> None:
    if not exponent.is_Rational or abs(exponent.p) > MAX_ARGUMENT:
        require_moderate(exponent, "an exponent")
    if not exponent.is_Rational:
        return
    pairs = (factor.as_base_exp() for factor in sympy.Mul.make_args(base))
    roots = [(root, degree) for root, degree in pairs if root.is_Rational and degree.is_Rational]
    size = sum(_digits(root) * abs(degree.p / degree.q) for root, degree in roots)
    _require_digits(size * min(abs(exponent.p) // exponent.q, 10**18), "a power")
    if exponent.q > 1 and any(_digits(root) > MAX_ROOT_DIGITS for root, _ in roots):
        raise TooLarge(f"a root can be taken of at most {MAX_ROOT_DIGITS:,} digits. Use smaller numbers.")


def require_small_factorial(argument: Expr) -> None:
    require_moderate(argument, "the argument of a factorial")
    if argument.is_Rational:
        top = abs(int(argument)) + 2
        _require_digits(top * math.log10(top), "a factorial")


def require_small_binomial(n: Expr, k: Expr) -> None:
    if not k.is_Integer:
        if k.is_number:  # it becomes gamma functions
            require_small_factorial(k)
            require_small_factorial(n)
    elif n.is_Integer and n >= 0:
        if (fewer := int(min(k, n - k))) > 0:
            _require_digits(min(fewer, 10**18) * (_digits(n) + math.log10(math.e) - math.log10(fewer)), "a factorial")
    elif n.is_number and k > MAX_FACTORS:
        raise TooLarge(f"in binomial(n, k), k can be at most {MAX_FACTORS} unless n is a whole number from 0 up.")


@functools.lru_cache(maxsize=2**16)
def written_size(formula: Expr) -> int:
    """The number of nodes, if each shared branch were written out at each use."""
    return 1 + sum(map(written_size, formula.args))


@functools.lru_cache(maxsize=2**16)
def _depth(formula: Expr) -> int:
    return 1 + max(map(_depth, formula.args), default=0)


def require_shallow(formula: Expr) -> None:
    """sympy walks a formula by recursion, with about three calls a level."""
    if _depth(formula) > (most := sys.getrecursionlimit() // 3):
        raise TooLarge(f"this is nested too deeply: over {most} operations. For a long recursion, use a MarkovChain.")


def require_small_result(formula: Expr) -> None:
    """Arithmetic can double the digits of a coefficient, so this ends a chain of it before any step is slow."""
    for term in formula.args if formula.is_Add else (formula,):
        if (number := term.args[0] if term.is_Mul else term).is_Rational:
            _require_digits(_digits(number) - 1, "a number")
            # Asked anything else first, sympy tries its facts in a random order, and one is a test for being prime.
            _ = number.is_positive or number.is_zero


def require_few_items(values: Sequence[Any]) -> None:
    """For a list that a formula builds, whose items may be one list many times over."""
    pending, count = list(values), 0
    while pending:
        if isinstance(value := pending.pop(), list | dict):
            pending += value.values() if isinstance(value, dict) else value
        if (count := count + 1) + len(pending) > MAX_PARTS:
            raise TooLarge(f"a formula can build a list of at most {MAX_PARTS:,} items, counting those inside others.")


def require_short_range(values: Any) -> None:
    """A range is the one list that costs nothing to state, however long it is."""
    if isinstance(values, range) and values[MAX_RANGE:]:
        raise TooLarge(f"a range can have at most {MAX_RANGE:,} items, and {values} has more.")
