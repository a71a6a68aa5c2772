"""Python callables as formulas.

The callable runs on recording stand-ins, once for each way through its `if`s. The formula that results is then
compared with the real callable at probe points. Where any of this fails, the callable stays an `Opaque` call.
"""

from __future__ import annotations

import functools
import math
import textwrap
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
from sympy import Expr

from procs.errors import ProcsError
from procs.formulas import nodes
from procs.formulas.lists import SHORT, Speller, length_of, rolled_up
from procs.formulas.numbers import number, to_float
from procs.formulas.opaque import (
    code_names,
    draws_random_numbers,
    is_users,
)
from procs.formulas.operations import FOREIGN, FUNCTIONS, Operand, apply, is_list
from procs.formulas.stand_ins import MAX_BRANCHES, ListStandIn, Route, StandIn, Untraceable, stand_in
from procs.formulas.trees import substitute

_MOST_WRITTEN = 50  # terms of a sum(); more become a loop, which compiles quickly but which fewer methods can read
_PROBES = (0, 1, 2, 3, 7, 20, -1, -4, 0.25, 0.625, 1.5, -2.75, 100)

Branches = list[tuple[tuple[Expr, ...], Any]]  # for each way through the callable: the tests it passed, and its result


def trace(function: Callable[..., Any], arguments: Sequence[Expr], call: Callable[..., Any]) -> Branches:
    """Every way through `call(function, *arguments)`."""
    if draws_random_numbers(function):
        raise Untraceable("it draws its own random numbers")
    double = _with_stand_ins(function, frozenset())
    branches: Branches = []
    pending: list[list[bool]] = [[]]
    while pending:
        if len(branches) == MAX_BRANCHES:
            raise Untraceable(f"it has more than {MAX_BRANCHES} branches")
        route = Route(pending.pop())
        try:
            result = call(double, *(stand_in(argument, route) for argument in arguments))
        except (Untraceable, ProcsError):
            raise
        except Exception as error:
            said = "" if "procs." in str(error) else f": {textwrap.shorten(str(error), 120)}"
            raise Untraceable(f"it needs a plain number ({type(error).__name__}{said})") from error
        decisions = list(route.taken.values())
        pending += [[*decisions[:k], False] for k in range(len(route.prescribed), len(decisions))]
        tests = (condition if taken else nodes.Not(condition) for condition, taken in route.taken.items())
        branches.append((tuple(tests), result))
    return branches


def merge(branches: Branches) -> Expr:
    """One formula from branches in the order that `trace` found them, which is that of their decision tree."""
    if len(branches) == 1:
        return branches[0][1]
    test = branches[0][0][0]
    then = [(tests[1:], value) for tests, value in branches if tests[0] == test]
    otherwise = [(tests[1:], value) for tests, value in branches if tests[0] != test]
    return nodes.Where(test, merge(then), merge(otherwise))


def probe_points(count: int) -> Iterator[list[float]]:
    for shift in range(1 if count == 1 else 3):
        for k in range(len(_PROBES)):
            yield [_PROBES[(k + shift * position) % len(_PROBES)] for position in range(count)]


def verify(formula: Expr, arguments: Sequence[Expr], real: Callable[..., Any]) -> None:
    """Compare a traced formula with the callable, wherever both give a number."""
    if any(map(length_of, arguments)):  # the probes are single numbers
        return
    written_out = Speller(10 * SHORT)(formula)
    for point in probe_points(len(arguments)):
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = float(real(*point))
            traced = substitute(written_out, dict(zip(arguments, map(number, point), strict=True)))
        except Exception:  # the point is outside the callable's domain, or its result is a draw
            continue
        if traced.is_number and abs(to_float(traced) - expected) > 1e-9 * max(1, abs(expected)):
            raise Untraceable("it does something else for a plain number than for a formula")


def _lifted(real: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    def function(*arguments: Any, **keywords: Any) -> Any:
        flat = [one for argument in arguments for one in (argument if is_list(argument) else [argument])]
        return (
            traced(*arguments, **keywords)
            if any(isinstance(one, Operand) for one in flat)
            else real(*arguments, **keywords)
        )

    return function


def _exact_math(name: str) -> Callable[..., Any]:
    return lambda *arguments: apply(FOREIGN[name], *arguments)


def _sum(values: Any, start: Any = 0) -> Any:
    if isinstance(values, ListStandIn):
        return start + values.sum()
    terms = list(values)
    if len(terms) > _MOST_WRITTEN and all(isinstance(term, StandIn) for term in terms):
        return start + apply(lambda *formulas: rolled_up(formulas), *terms)
    return sum(terms, start)


_MATH = {name: _lifted(getattr(math, name), _exact_math(name)) for name in FOREIGN if hasattr(math, name)}
_MATH.pop("remainder")  # math's rounds to the nearest multiple; NumPy's is `%`
_BUILTINS: dict[str, Callable[..., Any]] = {
    "min": _lifted(min, FUNCTIONS["minimum"]),
    "max": _lifted(max, FUNCTIONS["maximum"]),
    "sum": _sum,
}


def _with_stand_ins(value: Any, open_functions: frozenset[Any]) -> Any:
    """A copy of a callable in which `math`, `min` and `max` accept stand-ins."""
    if value is math:
        return types.SimpleNamespace(**vars(math) | _MATH | {"pi": sympy.pi, "e": sympy.E})
    if isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math":
        return _MATH.get(value.__name__, value)
    if not is_users(value) or value in open_functions:
        return value
    inner = functools.partial(_with_stand_ins, open_functions=open_functions | {value})
    used = {name: inner(value.__globals__[name]) for name in code_names(value.__code__) if name in value.__globals__}
    cells = tuple(
        c if c == types.CellType() else types.CellType(inner(c.cell_contents)) for c in value.__closure__ or ()
    )
    double = types.FunctionType(value.__code__, _BUILTINS | value.__globals__ | used, None, value.__defaults__, cells)
    double.__kwdefaults__ = value.__kwdefaults__
    return double
