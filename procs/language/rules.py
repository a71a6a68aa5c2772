"""Arguments that are functions of the state and the time: formula strings, sympy formulas and Python callables."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
from sympy import Expr

from procs.errors import ModelError, suggestion
from procs.formulas import tracing
from procs.formulas.lists import Listing, Reduction, length_of
from procs.formulas.nodes import Point, Select
from procs.formulas.operations import is_list
from procs.formulas.reading import free_names
from procs.formulas.stand_ins import Untraceable
from procs.formulas.symbols import TIME, State, next_serial
from procs.formulas.trees import by_name, find, substitute
from procs.language.expressions import Expression, constant, constants, coordinates_of, names_of, resolved
from procs.language.invocation import Invocation
from procs.laws.draw import Draw, Fresh, Once, redraw
from procs.model.dynamics import World


class Rules:
    """Reads the functions that define one process, and gathers the worlds of what they mention."""

    def __init__(self, state: Mapping[str, Expr]) -> None:
        self.state = dict(state)
        self.local: dict[str, Any] = {"t": TIME} | self.state
        self.worlds: list[World] = []
        self.began = next_serial()

    @classmethod
    def over(cls, fields: Sequence[str], like: Sequence[Expr] = ()) -> Rules:
        """A coordinate is a list if its formula in `like` is."""
        named = itertools.zip_longest(fields or ("x",), map(length_of, like), fillvalue=0)
        return cls({name: State.new(name, length) for name, length in named})  # type: ignore[misc, arg-type]

    @property
    def coordinates(self) -> tuple[Any, ...]:
        return tuple(self.state.values())

    @property
    def world(self) -> World:
        return World.join(self.worlds)

    def fresh(self, *formulas: Expr) -> tuple[Expr, ...]:
        """The formulas, with each distribution that was written inside a rule drawn anew at every step."""
        return redraw(sympy.Tuple(*formulas), lambda draw: draw.identity.serial > self.began, Fresh).args

    def read(self, value: Any) -> Any:
        """A string as what it evaluates to: a formula, a variable, a list or a dict."""
        if isinstance(value, str):
            for name in free_names(value):
                if name in self.local and names_of(value).defines(name):
                    meaning = "the time" if name == "t" else "the state"
                    raise ModelError(
                        f"in {str(value)!r}, {name} is {meaning}, but it is also defined elsewhere. Rename that one."
                    )
        return resolved(value, self.local)

    def value(self, name: str, value: Any, gives_list: bool = False) -> Expr:
        """A number or a formula, but no callable.

        In a sympy formula, a symbol with a coordinate's name is that coordinate.
        """
        given = value
        try:
            value = self.read(value)
        except ModelError as error:
            raise type(error)(f"{name}: {error}") from None
        is_vector = gives_list and isinstance(value, Expression) and isinstance(value.formula, Point)
        result = constants(name, coordinates_of(value, ()) if is_vector else value)
        self.worlds.append(result.world)
        if not isinstance(given, sympy.Basic):
            return result.formula
        return by_name({key: known for key, known in self.local.items() if isinstance(known, Expr)})(result.formula)

    def formula(self, name: str, value: Any, gives_list: bool = False) -> Expr:
        if not is_function(value):
            return self.value(name, value, gives_list)
        return self.called(name, value, lambda result: (self.value(name, result, gives_list),), 1, gives_list)[0]

    def coordinate(self, name: str, value: Any, state: Any) -> Expr:
        """A coordinate's next value. For a list, each distribution that is written there is drawn for each item."""
        began, formula = next_serial(), self.formula(name, value, bool(state.length))
        written = find(Draw, formula, skip=Reduction | Listing)
        own = {draw for draw in written if state.length and draw.identity.serial > began}
        return redraw(formula, own.__contains__, Once, state.length) if own else formula

    def next_state(self, name: str, value: Any) -> tuple[Expr, ...]:
        """A formula, a list, a dict of the coordinates that change, or a callable that gives one of those."""
        if is_function(value):
            has_list = any(map(length_of, self.coordinates))
            return self.called(name, value, lambda result: self.next_state(name, result), len(self.state), has_list)
        if len(self.state) == 1 and self.coordinates[0].length and not isinstance(value, Mapping):
            return (self.coordinate(name, value, *self.coordinates),)
        try:
            value = self.read(value)
        except ModelError as error:
            raise type(error)(f"{name}: {error}") from None
        if isinstance(value, Mapping):
            for key in value:
                if key not in self.state:
                    raise ModelError(f"{name} sets {key!r}, which is not in start.{suggestion(str(key), self.state)}")
            return tuple(
                self.coordinate(f"{name}, for {key}", value.get(key, old), old) for key, old in self.state.items()
            )
        if isinstance(value, Expression) and isinstance(value.formula, Point):
            value = [getattr(value, field) for field in value.fields]
        values = list(value) if is_list(value) else [value]
        if len(values) != len(self.state):
            raise ModelError(f"{name} must give {', '.join(self.state)}. Write a dict of the coordinates that change.")
        return tuple(self.formula(name, one) for one in values)

    def called(
        self,
        name: str,
        function: Any,
        formulas: Callable[[Any], tuple[Expr, ...]],
        count: int,
        gives_list: bool = False,
    ) -> tuple[Expr, ...]:
        """The `count` formulas that a callable's result stands for."""
        call = Invocation(name, function, self)
        try:
            branches = [(tests, formulas(result)) for tests, result in tracing.trace(function, call.arguments, call.of)]
            merged = tuple(tracing.merge([(tests, results[k]) for tests, results in branches]) for k in range(count))
            for k, formula in enumerate(merged):
                tracing.verify(
                    formula, call.arguments, lambda *point, k=k: call.coordinate(call(*point), point, k, count)
                )
            return merged
        except Untraceable as reason:
            if gives_list:
                raise ModelError(f"{name} gives a list, so it must be readable as a formula; but {reason}.") from None
            return call.opaque(str(reason), count)


def is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, Expression | sympy.Basic)


def mapped(subject: Expression, function: Any) -> Any:
    """`subject.map(function)`, for a process."""
    parts = {field: getattr(subject, field) for field in subject.fields} or {"x": subject}
    if subject.labels is not None and (is_function(function) or isinstance(function, Mapping)):
        return _relabelled(subject, function)
    formulas = [part.formula for part in parts.values()]
    if isinstance(function, str) and not any(map(length_of, formulas)):
        rules = Rules({})
        rules.local = {"t": subject._of(TIME, subject.world)} | ({"x": subject} if len(parts) == 1 else {}) | parts
        result = rules.read(function)
        return result if isinstance(result, subject._family()) else subject._of(sympy.S.Zero, subject.world) + result
    rules = Rules.over(subject.fields, formulas)
    formula = rules.formula("the function", function)
    values = dict(zip(rules.coordinates, formulas, strict=True))
    return subject._of(substitute(formula, values), World.join([subject.world, rules.world]))


def _relabelled(subject: Expression, function: Any) -> Any:
    assert subject.labels is not None
    if isinstance(function, Mapping) and (missing := [label for label in subject.labels if label not in function]):
        raise ModelError(f"map() was given no value for the state {missing[0]!r}.")
    results = [function[label] if isinstance(function, Mapping) else function(label) for label in subject.labels]
    if not isinstance(function, Mapping) and all(isinstance(result, str) for result in results):
        labels = tuple(dict.fromkeys(results))
        return subject._of(Select(subject.formula, *map(labels.index, results)), subject.world, labels)
    values = [constant("a value of map()", result) for result in results]
    world = World.join([subject.world, *(value.world for value in values)])
    return subject._of(Select(subject.formula, *(value.formula for value in values)), world)
