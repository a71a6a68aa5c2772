"""Callables that cannot be read as formulas, and so are called as they are."""

from __future__ import annotations

import contextlib
import functools
import random
import types
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from sympy import Expr

from procs.errors import Declined, ModelError, ProcsWarning
from procs.formulas import nodes
from procs.formulas.lists import Passed, length_of
from procs.formulas.numbers import number, to_float
from procs.formulas.symbols import Internal, Payload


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


def code_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_names(constant)


def is_users(function: Any) -> bool:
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
        elif is_users(value):
            names = tuple(code_names(value.__code__))
            if "rvs" in names or "random" in names:  # the module may be imported inside it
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


def varies_between_calls(function: Callable[..., Any], points: Iterable[Sequence[float]]) -> bool:
    """For randomness that no name gives away."""
    for point in points:
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):  # it may have no value there
            if len({repr(function(*as_arguments(point))) for _ in range(4)}) > 1:
                return True
    return False
