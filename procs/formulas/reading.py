"""The value of a formula's text, given a table of names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self

import sympy

from procs.errors import FormulaError, ModelError, exhaustion_as
from procs.formulas.lists import SHORT, Item, length_of
from procs.formulas.nodes import Select
from procs.formulas.numbers import number
from procs.formulas.operations import OPERATORS, Operand, apply, as_formula, choose, is_list
from procs.formulas.parser import Tree, parse
from procs.formulas.sizes import require_few_items
from procs.formulas.trees import parameters

CONSTANTS: dict[str, Any] = {"pi": sympy.pi, "oo": sympy.oo, "True": True, "False": False, "true": True, "false": False}


class Names(Protocol):
    """What the names in a formula mean."""

    def value(self, name: str) -> Any: ...

    def function(self, name: str) -> Callable[..., Any]: ...

    def defines(self, name: str) -> bool:
        """Whether the user gave this name a meaning, which a state or the time would hide."""


class Text(str):
    """A string that remembers where it was written. Whoever receives it decides if it is a label or a formula."""

    names: Names

    def __new__(cls, text: str, names: Names) -> Self:
        result = super().__new__(cls, text)
        result.names = names
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def call_checked(name: str, function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Call a function on behalf of a user who sees no Python, so that a wrong argument is not a `TypeError`."""
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise FormulaError(f"{name}({', '.join(signature.parameters)}): {error}.") from None
    return function(*arguments, **keywords)


@exhaustion_as()
def read(text: str, names: Names, local: Mapping[str, Any] | None = None) -> Any:
    """The value of `text`. Names in `local` (the state, the time) come before all others."""
    return _Reader(names, local or {}).value(parse(str(text)))


def free_names(text: str) -> list[str]:
    """The names in `text` that are neither functions nor constants."""
    found = (tree.value for tree in parse(str(text)).walk() if tree.kind == "name")
    return [name for name in dict.fromkeys(found) if name not in CONSTANTS]


class _Reader:
    def __init__(self, names: Names, local: Mapping[str, Any]) -> None:
        self.names, self.local = names, local

    def value(self, tree: Tree) -> Any:
        if tree.kind == "choice":
            return self.choice(*tree.children)
        values = [self.value(child) for child in tree.children]
        match tree.kind:
            case "number":
                return number(tree.value)
            case "text":
                return Text(tree.value, self.names)
            case "name":
                return self.named(tree.value)
            case "function":
                return self.names.function(tree.value)
            case "list":
                require_few_items(values)
                return values
            case "dict":
                require_few_items(values)
                return _dictionary(values[::2], values[1::2])
            case "member":
                if not hasattr(type(values[0]), "_member"):
                    raise FormulaError(f"only a process, a variable or a question has members such as .{tree.value}.")
                return values[0]._member(tree.value)
            case "item":
                return _item(*values)
            case "call":
                return _call(tree.children[0].value, values[0], list(zip(tree.value, values[1:], strict=True)))
            case "comparison":
                links = [_compare(*link) for link in zip(tree.value, values, values[1:], strict=False)]
                return links[0] if len(links) == 1 else apply(OPERATORS["and"], *links)
            case "chain":
                return _chain(tree.value, values)
            case _:
                return apply(OPERATORS[tree.value], *values)

    def named(self, name: str) -> Any:
        if name in self.local:
            return self.local[name]
        return CONSTANTS[name] if name in CONSTANTS else self.names.value(name)

    def choice(self, condition: Tree, then: Tree, otherwise: Tree) -> Any:
        test = self.value(condition)
        if isinstance(test, bool | sympy.Number):
            return self.value(then if test else otherwise)
        return apply(choose, test, self.value(then), self.value(otherwise))


def _chain(signs: tuple[str, ...], values: list[Any]) -> Any:
    """In one operation where it can be, since taking the terms one by one costs time in the square of their number."""
    if signs[0] in ("and", "or"):
        return apply(OPERATORS[signs[0]], *values)
    if signs[0] in "+-":
        directions = [1, *(1 if sign == "+" else -1 for sign in signs)]
        return apply(lambda *terms: sympy.Add(*(d * term for d, term in zip(directions, terms, strict=True))), *values)
    if len(values) > SHORT and set(signs) <= {"*", "/"}:
        middle = len(values) // 2  # by halves, so that the size of each product is judged
        left = _chain(signs[: middle - 1], values[:middle])
        return apply(OPERATORS["*"], left, _chain(signs[middle - 1 :], [1, *values[middle:]]))
    result = values[0]
    for sign, value in zip(signs, values[1:], strict=True):
        result = apply(OPERATORS[sign], result, value)
    return result


def _compare(sign: str, left: Any, right: Any) -> Any:
    if sign in ("==", "!=") and isinstance(left, str) and isinstance(right, str):
        return (left == right) == (sign == "==")
    return apply(OPERATORS[sign], left, right)


def _dictionary(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(key, str | sympy.Expr) for key in keys):
        raise FormulaError("a key must be a number or a quoted label.")
    if len(set(keys)) < len(keys):
        raise FormulaError(f"a key is repeated among {', '.join(map(str, keys))}.")
    return dict(zip(keys, values, strict=True))


def _item(container: Any, key: Any) -> Any:
    if isinstance(container, Operand) and hasattr(type(container), "__getitem__"):
        return container[key]  # type: ignore[index]
    if isinstance(container, dict) and isinstance(key, str | sympy.Number):
        if key not in container:
            raise ModelError(f"there is no key {key!r} among {', '.join(map(str, container))}.")
        return container[key]
    if isinstance(container, sympy.Expr) and (length_of(container) or parameters(container)):
        return apply(Item, container, as_formula(key) if is_list(key) else key)
    if not is_list(container):
        raise FormulaError("only a process or a list can be followed by [...].")
    if len(container) > SHORT and not isinstance(key, sympy.Number) and not is_list(key):
        return apply(Item, as_formula(container), key)
    if isinstance(key, sympy.Number):
        if not (key.is_Integer and -len(container) <= key < len(container)):
            raise ModelError(f"a list of {len(container)} items has no item {key}; the first is item 0.")
        return container[int(key)]
    if not len(container):
        raise ModelError("an empty list has no items.")
    if is_list(key):
        return [_item(container, one) for one in key]
    return apply(Select, key, *container)


def _call(name: str, function: Any, arguments: list[tuple[str | None, Any]]) -> Any:
    if not callable(function):
        raise FormulaError(f".{name} is not a function. Write it without brackets.")
    positional = [value for keyword, value in arguments if keyword is None]
    return call_checked(name, function, positional, {key: value for key, value in arguments if key is not None})
