"""Python callables as formulas.

The callable runs on recording stand-ins, once for each way through its `if`s. The formula that results is then
compared with the real callable at probe points. Where any of this fails, the callable stays an `Opaque` call.
"""

from __future__ import annotations

import functools
import math
import random
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined, ModelError, ProcsError, ProcsWarning
from procs.formulas import nodes
from procs.formulas.lists import SHORT, Item, Passed, Ranked, Speller, length_of, packed, rolled_up
from procs.formulas.numbers import number, to_float
from procs.formulas.operations import FOREIGN, FUNCTIONS, REDUCTIONS, Operand, Operation, apply, elementwise, is_list
from procs.formulas.symbols import Internal, Payload
from procs.formulas.trees import substitute

MAX_BRANCHES = 64
_MOST_OPERATIONS, _MOST_TERMS = 30_000, 250  # beyond these, reading a callable takes longer than calling it often
_MOST_WRITTEN = 50  # terms of a sum(); more become a loop, which compiles quickly but which fewer methods can read
_PROBES = (0, 1, 2, 3, 7, 20, -1, -4, 0.25, 0.625, 1.5, -2.75, 100)

Branches = list[tuple[tuple[Expr, ...], Any]]  # for each way through the callable: the tests it passed, and its result


class Untraceable(Exception):
    """The message says why."""


class _Route:
    """The decisions taken in one run: those prescribed, and then `True`."""

    def __init__(self, prescribed: Sequence[bool]) -> None:
        self.prescribed = prescribed
        self.taken: dict[Expr, bool] = {}
        self.operations = 0

    def decide(self, condition: Expr) -> bool:
        if condition.is_Number:
            return bool(condition)
        if condition not in self.taken:
            if len(self.taken) >= MAX_BRANCHES:
                raise Untraceable(f"it has more than {MAX_BRANCHES} branches")
            depth = len(self.taken)
            self.taken[condition] = self.prescribed[depth] if depth < len(self.prescribed) else True
        return self.taken[condition]


class StandIn(Operand):
    """What a traced callable gets in place of a number. It has no hash, so a look-up in a dict cannot go wrong."""

    _rank = 0
    __pandas_priority__ = 5000  # a Series then leaves `series - stand_in` to us
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, formula: Expr, route: _Route) -> None:
        self.formula, self._route = formula, route

    def _combine(self, operation: Operation, operands: Sequence[Any]) -> Any:
        operands = [one.to_numpy() if hasattr(one, "to_numpy") else one for one in operands]
        operands = [packed(one) if isinstance(one, np.ndarray) and one.ndim == 1 else one for one in operands]
        if any(map(is_list, operands)):
            return elementwise(operation, operands)
        formulas = (one.formula if isinstance(one, StandIn) else number(one) for one in operands)
        result = operation(*formulas)
        self._route.operations += 1
        if self._route.operations > _MOST_OPERATIONS or len(result.args) > _MOST_TERMS:
            raise Untraceable("it goes through long data one item at a time (NumPy arrays avoid that)")
        return _stand_in(result, self._route)

    def __bool__(self) -> bool:
        return self._route.decide(nodes.truth(self.formula))


class _ListStandIn(StandIn):
    """In place of a NumPy array. What it cannot do as an array does must raise, so that a real one is passed."""

    def _combine(self, operation: Operation, operands: Sequence[Any]) -> Any:
        if any(getattr(one, "ndim", 1) > 1 for one in operands):
            raise TypeError("a list cannot be spread over a matrix")
        return super()._combine(operation, operands)

    def __len__(self) -> int:
        return length_of(self.formula)

    size = property(__len__)

    def __bool__(self) -> bool:
        raise TypeError("a list is neither true nor false")

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a list of formulas is no array of numbers")

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice | int | np.integer | list | np.ndarray):
            return apply(Item, self, np.arange(len(self))[position])
        if not isinstance(position, StandIn) or nodes.is_condition(position.formula):
            raise TypeError("a list can be indexed only by positions")
        return apply(Item, self, position)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if ufunc is np.matmul and not keywords:
            return _matrix_product(*operands)
        return super().__array_ufunc__(ufunc, method, *operands, **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _ARRAY_FUNCTIONS:
            return _ARRAY_FUNCTIONS[function](*arguments, **keywords)
        return super().__array_function__(function, types, arguments, keywords)

    def dot(self, other: Any) -> Any:
        return _matrix_product(self, other)

    __matmul__ = dot

    def sum(self) -> Any:
        return REDUCTIONS["sum"](self)

    def mean(self) -> Any:
        return REDUCTIONS["mean"](self)

    def min(self) -> Any:
        return REDUCTIONS["min"](self)

    def max(self) -> Any:
        return REDUCTIONS["max"](self)

    def var(self, *, ddof: int = 0) -> Any:
        return REDUCTIONS["variance"](self) * (len(self) - 1) / (len(self) - ddof)

    def std(self, *, ddof: int = 0) -> Any:
        return np.sqrt(self.var(ddof=ddof))


def _stand_in(formula: Expr, route: _Route) -> StandIn:
    return (_ListStandIn if length_of(formula) else StandIn)(formula, route)


def _matrix_product(left: Any, right: Any) -> Any:
    """A matrix of numbers gives a sum over its columns, so the formula does not grow with its rows."""
    if getattr(right, "ndim", 1) == 2:
        left, right = right.T, left
    if getattr(left, "ndim", 1) == 1:
        return (left * right).sum() if len(left) == len(right) else NotImplemented
    return apply(sympy.Add, *(column * item for column, item in zip(left.T, right, strict=True)))


def _quantile(values: Any, q: Any) -> Any:
    """NumPy's, which interpolates between two ranks."""
    if not 0 <= q <= 1:
        raise ValueError("a quantile's level must lie between 0 and 1")
    place = (len(values) - 1) * number(q)
    low, high = (apply(Ranked, values, rank) for rank in (sympy.floor(place), sympy.ceiling(place)))
    return low + (high - low) * (place - sympy.floor(place))


_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.dot: _matrix_product,
    np.var: _ListStandIn.var,
    np.std: _ListStandIn.std,
    np.ptp: lambda values: values.max() - values.min(),
    np.quantile: _quantile,
    np.percentile: lambda values, q: _quantile(values, number(float(q)) / 100),
}


@attrs.frozen(eq=False)
class Opaque:
    """A callable of numbers that is called, because it could not be read."""

    function: Callable[..., Any]
    name: str
    is_random: bool
    identity: Internal = attrs.field(factory=Internal.new)
    formulas: tuple[Expr, ...] = ()

    def __str__(self) -> str:
        return self.name

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*as_arguments(arguments))

    def exactly(self, arguments: Sequence[Expr]) -> Expr:
        if self.is_random:
            raise Declined(f"the function {self} draws its own random numbers")
        if not all(argument.is_Rational for argument in arguments):
            raise Declined(f"the function {self} can be called only on numbers")
        try:
            result = number(self(*map(to_float, arguments)))
        except Exception as error:
            raise ModelError(f"the function {self} failed at {', '.join(map(str, arguments))}: {error!r}") from error
        if result.is_Float:
            raise Declined(f"the function {self} returns approximate numbers")
        return result


def as_arguments(values: Sequence[Any]) -> list[Any]:
    """A whole number is passed as an `int`, so that it can index a list."""
    return [int(one) if isinstance(one, float) and one.is_integer() else one for one in values]


def opaque_call(function: Callable[..., Any], arguments: Sequence[Expr], name: str, is_random: bool) -> Expr:
    return nodes.Call(
        Payload(Opaque(function, name, is_random)), *(Passed(one) if length_of(one) else one for one in arguments)
    )


def warn_untraced(name: str, reason: str, is_random: bool) -> None:
    consequence = " A seed will not fix its results: draw with procs's own distributions." if is_random else ""
    warnings.warn(
        f"{name} cannot be turned into a formula, because {reason}. It will be simulated slowly.{consequence}",
        ProcsWarning,
        stacklevel=2,
    )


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
        route = _Route(pending.pop())
        try:
            result = call(double, *(_stand_in(argument, route) for argument in arguments))
        except (Untraceable, ProcsError):
            raise
        except Exception as error:
            raise Untraceable(f"it needs a plain number ({type(error).__name__}: {error!s:.120})") from error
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


def _code_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _code_names(constant)


def _is_users(function: Any) -> bool:
    return isinstance(function, types.FunctionType) and not (function.__module__ or "").startswith("procs.")


def draws_random_numbers(function: Any) -> bool:
    """Whether a generator of random numbers can be reached from the names that the callable uses."""
    seen: set[int] = set()
    pending: list[tuple[Any, tuple[str, ...]]] = [(function, ())]
    while pending and len(seen) < 10_000:
        value, names = pending.pop()
        if id(value) in seen or type(value).__module__.startswith(("procs.", "sympy.")):
            continue
        seen.add(id(value))
        owner = getattr(value, "__self__", value)
        if isinstance(owner, random.Random | np.random.Generator | np.random.RandomState):
            return True
        if isinstance(value, types.ModuleType):
            if value in (random, np.random) or (value is np and "random" in names):
                return True
        elif _is_users(value):
            names = tuple(_code_names(value.__code__))
            if "rvs" in names:
                return True
            cells = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
            used = [value.__globals__[name] for name in names if name in value.__globals__]
            pending += [(one, names) for one in (*cells, *used, *(value.__defaults__ or ()))]
        elif isinstance(value, functools.partial):
            pending += [(one, names) for one in (value.func, *value.args, *value.keywords.values())]
        elif not isinstance(value, type):
            methods = (getattr(value, "__func__", None), type(value).__call__)
            pending += [(one, names) for one in (*methods, *getattr(owner, "__dict__", {}).values())]
    return False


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
    if isinstance(values, _ListStandIn):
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
    if not _is_users(value) or value in open_functions:
        return value
    inner = functools.partial(_with_stand_ins, open_functions=open_functions | {value})
    used = {name: inner(value.__globals__[name]) for name in _code_names(value.__code__) if name in value.__globals__}
    cells = tuple(
        c if c == types.CellType() else types.CellType(inner(c.cell_contents)) for c in value.__closure__ or ()
    )
    double = types.FunctionType(value.__code__, _BUILTINS | value.__globals__ | used, None, value.__defaults__, cells)
    double.__kwdefaults__ = value.__kwdefaults__
    return double
