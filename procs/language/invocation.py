"""Calling a user's function of the state and the time."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sympy import Expr

from procs.errors import ModelError
from procs.formulas.lists import length_of
from procs.formulas.opaque import draws_random_numbers, opaque_call, varies_between_calls, warn_untraced
from procs.formulas.operations import is_list
from procs.formulas.tracing import probe_points
from procs.language.expressions import constant

if TYPE_CHECKING:
    from procs.language.rules import Rules


class Invocation:
    """How a callable is given the state and the time: by the names of its arguments."""

    def __init__(self, name: str, function: Callable[..., Any], rules: Rules) -> None:
        self.name, self.function, self.keys = name, function, list(rules.state)
        try:
            listed = inspect.signature(function).parameters.values()
            wanted = [one.name for one in listed if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
        except ValueError:  # a built-in function that does not tell
            wanted = ["state"]
        if len(wanted) == 1 and not self.keys:  # there is only the time
            wanted = ["t"]
        self.takes_whole_state = len(wanted) == 1 and wanted[0] not in rules.local
        unknown = [one for one in wanted if one not in rules.local]
        if unknown and not self.takes_whole_state:
            raise ModelError(
                f"{name} has an argument {unknown[0]!r}, but its arguments must be among: {', '.join(rules.local)}."
            )
        self.names = [*self.keys, *(one for one in wanted if one in rules.local and one not in self.keys)]
        self.arguments = [constant(name, rules.local[one]).formula for one in self.names]
        self.places = [] if self.takes_whole_state else list(map(self.names.index, wanted))

    def of(self, function: Callable[..., Any], *values: Any) -> Any:
        if not self.takes_whole_state:
            return function(*map(values.__getitem__, self.places))
        return function(values[0] if len(values) == 1 else _StateTuple(values, self.keys))

    def __call__(self, *values: Any) -> Any:
        return self.of(self.function, *values)

    def coordinate(self, result: Any, point: Sequence[Any], position: int, count: int) -> Any:
        """One of the `count` numbers in a result.

        A dict leaves the coordinates that it lacks as they were at `point`.
        """
        if isinstance(result, Mapping):
            return result.get(self.keys[position], point[position])
        if is_list(result) and len(result) != count:
            raise ValueError(f"it gave a list of {len(result)} values in place of {count}")
        return result[position] if count > 1 or is_list(result) else result

    def opaque(self, reason: str, count: int) -> tuple[Expr, ...]:
        probes = () if any(map(length_of, self.arguments)) else probe_points(len(self.arguments))
        is_random = draws_random_numbers(self.function) or varies_between_calls(self, probes)
        warn_untraced(self.name, reason, is_random)
        latest = _Latest()

        def leader(*point: Any) -> Any:
            result = self.of(self.function, *point)
            if count == 1 and isinstance(result, (float, int)):  # the usual case, which needs no unpacking
                return result
            latest.result, latest.point = result, point
            return self.coordinate(latest.result, point, 0, count)

        def follower(position: int) -> Callable[[Any], Any]:
            return lambda _: self.coordinate(latest.result, latest.point, position, count)

        # The other coordinates take the first as an argument, so they are read right after the one real call.
        first = opaque_call(leader, self.arguments, self.name, is_random)
        return first, *(opaque_call(follower(k), [first], self.name, is_random) for k in range(1, count))


class _Latest(threading.local):
    """A thread's last call of a function. A copy that is sent to another process starts empty."""

    result: Any
    point: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Latest, ()


class _StateTuple(tuple[Any, ...]):
    """A state with several coordinates, as one argument: `s[0]`, `s["S"]` and `s.S` all work."""

    keys: list[str]

    def __new__(cls, values: Sequence[Any], keys: list[str]) -> _StateTuple:
        state = super().__new__(cls, values)
        vars(state).update(zip(keys, values, strict=True), keys=keys)
        return state

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.keys.index(key) if isinstance(key, str) else key)
