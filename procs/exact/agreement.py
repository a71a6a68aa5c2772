"""Whether a case that was solved by itself needs a branch, or the general formula already covers it."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence

import sympy
from sympy import Expr, S

from procs.errors import ModelError
from procs.exact.facts import Facts
from procs.exact.special_values import divisors_of, root_of, stated
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    Comparison,
    Equal,
    Where,
    opposite,
)
from procs.formulas.trees import find, parameters, substitute

_LEAST_POINTS = 8


def exception_to(general: Expr, special: Expr, case: Expr, facts: Facts) -> tuple[Expr, Expr] | None:
    """The part of a case in which the general formula does not give the special one, and the right value there."""
    if not isinstance(special, Where):
        return None if _agree(general, special, case, facts) else (case, special)
    test, then, otherwise = special.args
    outside = exception_to(general, otherwise, AllOf(case, opposite(test)), facts)
    if outside and all(isinstance(part, Equal) for part in AllOf.parts(test)):
        return case, special
    inside = exception_to(general, then, AllOf(case, test), facts)
    return (case, special) if inside and outside else inside or outside


def _agree(general: Expr, special: Expr, case: Expr, facts: Facts) -> bool:
    """Whether the general formula gives the special one, at points on both sides of every condition in the two."""
    root: dict[Expr, Expr] = {}
    for test in AllOf.parts(case):
        if isinstance(test, Equal) and (found := root_of(substitute(test.gap, root))):
            root = {symbol: substitute(value, found) for symbol, value in root.items()} | found
    try:
        divisors = [substitute(divisor, root) for divisor in divisors_of(general)] if root else []
        there, special, known = (substitute(one, root) for one in (general, special, AllOf(case, *facts.known)))
    except (ModelError, ZeroDivisionError):
        return False
    facts = Facts([known])
    if facts.is_impossible or (special is S.NaN and there in (S.NaN, S.ComplexInfinity)):
        return True
    # Putting in some of the values can cancel a 0/0 that the rest would show.
    if any(divisor != 0 and 0 in facts.signs(divisor) for divisor in divisors):
        return False
    if there == special and 0 not in divisors:
        return True
    tests = find(Comparison, facts.simplify(there), facts.simplify(special))
    unseen = set(itertools.product(tests, (TRUE, FALSE)))
    symbols = [symbol for symbol in parameters(general, special, *root.values()) if symbol not in root]
    for count, point in enumerate(_points(facts.known, symbols)):
        seen = {(test, side) for test, side in unseen if substitute(test, point) is side}
        if seen or count < _LEAST_POINTS:
            point |= {symbol: substitute(value, point) for symbol, value in root.items()}
            if not _are_close(substitute(general, point), substitute(special, point)):
                return False
        unseen -= seen
        if not unseen and count >= _LEAST_POINTS:
            return True
    return False


def _are_close(one: Expr, other: Expr) -> bool:
    """A real number that is written with imaginary ones would not turn into a float, so it does not count."""
    if one == other or not (one.is_finite and other.is_finite) or one.has(sympy.I, S.NaN, S.ComplexInfinity):
        return one == other
    gap = (one - other).evalf(30)
    return bool(gap.is_Number and abs(gap) < 1e-25)


def _points(known: Sequence[Expr], symbols: Sequence[Expr]) -> Iterator[dict[Expr, Expr]]:
    symbols = list(dict.fromkeys([*symbols, *parameters(*known)]))
    chooser = random.Random(0)
    wholes = [sympy.Integer(k) for k in (0, 1, 2, 3, 4, 7, 12, -1, -3)]
    reals = [*wholes, S.Half, *(sympy.Rational(k, 11) for k in (1, 2, 3, 5, 7, 9, 12, 17, -4))]
    condition = AllOf(*known)
    ranges = {s: [v for v in (wholes if s.is_integer else reals) if all(stated(s, v))] for s in symbols}
    for symbol, values in ranges.items():
        own = AllOf(*(part for part in known if parameters(part) == [symbol]))
        values[:] = [value for value in values if substitute(own, {symbol: value}) is TRUE]
    for _ in range(300 * all(ranges.values())):
        point = {symbol: chooser.choice(values) for symbol, values in ranges.items()}
        if substitute(condition, point) is TRUE:
            yield point
