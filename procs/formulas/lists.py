"""Formulas that stand for lists.

A formula is a list if one of its leaves is: the index 0, 1, …, n − 1, a `Listing`, or a state or a draw whose symbol
has a length. Everything above such a leaf works item by item, up to a `Reduction`, which is one number again. So a
formula's size does not grow with its data, and a parameter can be given a list after the formula was written.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import ModelError
from procs.formulas.columns import look_up
from procs.formulas.nodes import AtMost, Lookup, Maximum, Minimum, Node, Select, Where, is_condition
from procs.formulas.numbers import number, to_float
from procs.formulas.symbols import Internal
from procs.formulas.trees import build, parameters, rewrite, substitute

SHORT = 20  # a list of up to this many items is written out, one formula an item
NEEDS_A_LIST = "len(), sum(), mean(), median(), variance() and [...] need a list."


class Index(Internal):
    """The list 0, 1, …, n − 1."""

    is_index = True

    @classmethod
    def of(cls, length: int) -> Index:
        return cls(f"{0:012d}:*{length}:i", integer=True)


class Listing(Node):
    """The list of its arguments."""

    is_number = False

    def _sympystr(self, printer: Any) -> str:
        return f"[{printer.stringify(self.args, ', ')}]"


class Reduction(Node):
    """One number from the list that is its first argument.

    Once that list's length is known it becomes the last argument, since a factor of 0 may yet hide the list.
    """

    is_number = False
    spelling: ClassVar[str]
    takes: ClassVar[int] = 0  # arguments besides the list

    @classmethod
    def eval(cls, items: Expr, *others: Expr) -> Expr | None:
        length, is_measured = length_of(items), len(others) > cls.takes
        if not length:
            if not is_measured and not parameters(items):
                raise ModelError(NEEDS_A_LIST)
            return cls.of_repeats(items, others[-1]) if is_measured else None
        if (folded := cls.fold(items, *others)) is not None:
            return folded
        return None if is_measured or isinstance(items, Listing) else cls(items, *others, length)

    @classmethod
    def fold(cls, items: Expr, *others: Expr) -> Expr | None:
        """The value, where it can be had without going through the items."""
        return None

    @classmethod
    def of_repeats(cls, item: Expr, length: Expr) -> Expr:
        return item

    def of_items(self, items: Sequence[Expr], *others: Expr) -> Expr:
        raise NotImplementedError

    def _sympystr(self, printer: Any) -> str:
        return self.spelling.format(*map(printer._print, self.args))


class Count(Reduction):
    spelling = "len({})"

    @classmethod
    def fold(cls, items: Expr, *others: Expr) -> Expr:
        return sympy.Integer(length_of(items))


class Total(Reduction):
    spelling = "sum({})"

    @classmethod
    def of_repeats(cls, item: Expr, length: Expr) -> Expr:
        return length * item

    def of_items(self, items: Sequence[Expr], *others: Expr) -> Expr:
        return sympy.Add(*items)


class Ranked(Reduction):
    """`Ranked(items, k)`: item k, counted from 0, of the list in ascending order."""

    spelling, takes = "sorted({})[{}]", 1

    @classmethod
    def fold(cls, items: Expr, *others: Expr) -> Expr | None:
        if isinstance(items, Listing) and all(part.is_number for part in (*items.args, *others)):
            return sorted(items.args, key=to_float)[int(others[0])]
        return None

    def of_items(self, items: Sequence[Expr], *others: Expr) -> Expr:
        extreme = {0: Minimum, len(items) - 1: Maximum}.get(others[0])
        return Ranked(Listing(*items), others[0]) if extreme is None else extreme(*items)


class Item(Reduction):
    """`Item(items, k)`, counted from 0, or from the end if k is negative. A list of positions gives a list."""

    spelling, takes = "{}[{}]", 1

    @classmethod
    def fold(cls, items: Expr, *others: Expr) -> Expr | None:
        position, length = others[0], length_of(items)
        stray = [position] * (position.is_Number and not (position.is_Integer and -length <= position < length))
        if isinstance(position, Lookup) and isinstance(position.args[1], Index):
            listed = position.args[0].content.values
            stray = list(map(number, listed[(listed < 0) | (listed >= length) | (listed % 1 != 0)][:1]))
        if stray:
            raise ModelError(f"a list of {length} items has no item {stray[0]}; the first is item 0.")
        if is_condition(position) and length_of(position) == length > 2:
            raise ModelError(
                "[...] takes positions, and cannot filter a list. Multiply instead, as in sum(y*(z == 1))."
            )
        return cls(items, position + length) if position.is_Number and position < 0 else None

    def of_items(self, items: Sequence[Expr], *others: Expr) -> Expr:
        return Select(others[0], *items)


class Passed(Reduction):
    """A whole list as one argument of a Python callable."""

    spelling = "{}"

    @classmethod
    def of_repeats(cls, item: Expr, length: Expr) -> Expr:
        return cls(like(Index.of(int(length)), item))

    def of_items(self, items: Sequence[Expr], *others: Expr) -> Expr:
        return Passed(Listing(*items))


@functools.lru_cache(maxsize=2**14)
def length_of(formula: Expr) -> int:
    """0 for a formula that is one number."""
    if isinstance(formula, Internal):
        return formula.length
    if isinstance(formula, Listing):
        return len(formula.args)
    lengths = sorted(set(map(length_of, formula.args[isinstance(formula, Reduction) :])) - {0})
    if len(lengths) > 1:
        raise ModelError(f"lists of {lengths[0]} and {lengths[1]} items cannot be combined item by item.")
    return lengths[0] if lengths else 0


def packed(items: Sequence[Any] | np.ndarray) -> Expr:
    """Numbers or formulas as one formula. Plain numbers stay an array."""
    if not len(items):
        raise ModelError("a list needs at least one value.")
    if isinstance(items, np.ndarray) and items.ndim == 1 and items.dtype.kind in "biuf" and np.isfinite(items).all():
        return look_up(items.astype(np.float64), Index.of(len(items)))
    formulas = list(map(number, items))
    if all(item.is_Number for item in formulas):
        return look_up(list(map(to_float, formulas)), Index.of(len(items)))
    return Listing(*formulas)


def like(shape: Expr, formula: Expr) -> Expr:
    """A formula as a list as long as `shape`, if that is a list and the formula is one number."""
    if length_of(formula) or not length_of(shape):
        return formula
    return Where(AtMost(0, Index.of(length_of(shape))), formula, S.NaN)


def rolled_up(terms: Iterable[Expr]) -> Expr:
    """The sum of the terms. Many that differ only in their numbers become one formula over lists of those numbers."""
    alike: dict[Expr, list[tuple[Expr, list[float]]]] = collections.defaultdict(list)
    for term in terms:
        numbers: list[float] = []
        alike[term if length_of(term) else _shape(term, numbers)].append((term, numbers))
    parts: list[Expr] = []
    for shape, members in alike.items():
        columns = np.array([numbers for _, numbers in members]).T
        if len(members) > SHORT and np.ptp(columns, axis=1).any():
            values = (packed(column) if np.ptp(column) else number(column[0]) for column in columns)
            parts.append(Total(substitute(shape, {_blank(k): value for k, value in enumerate(values)})))
        else:
            parts += [term for term, _ in members]
    return sympy.Add(*parts)


@functools.cache
def _blank(position: int) -> Expr:
    return sympy.Dummy()


def _shape(node: Expr, numbers: list[float]) -> Expr:
    """The formula with a blank for each number that a float can hold, which is added to `numbers`."""
    if node.is_Number and node.is_finite and number(value := to_float(node)) == node:
        numbers.append(value)
        return _blank(len(numbers) - 1)
    if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
        return _shape(node.base, numbers) ** node.exp
    if not node.args or isinstance(node, Reduction) or getattr(node, "is_drawn", False):
        return node
    return node.func(*(_shape(part, numbers) for part in node.args))


class Speller:
    """Writes out the lists of up to `longest` items. A state or a draw becomes one of its own for each item."""

    def __init__(self, longest: int) -> None:
        self.longest = longest
        self.known: dict[tuple[Expr, int], Expr] = {}

    def __call__(self, formula: Expr) -> Expr:
        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Reduction) and self.is_short(node.args[0]) and not length_of(node):
                return node.of_items(self.items(node.args[0]), *map(self, node.args[1:]))
            if isinstance(node, Item) and self.is_short(node.args[0]):  # at a long list of positions
                return Item(Listing(*self.items(node.args[0])), self(node.args[1]))
            return None

        if (formula, -1) not in self.known:
            self.known[formula, -1] = rewrite(formula, rule)
        return self.known[formula, -1]

    def is_short(self, formula: Expr) -> bool:
        return 0 < length_of(formula) <= self.longest

    def items(self, formula: Expr) -> list[Expr]:
        """One formula for each item of a short list; otherwise only the formula."""
        if not self.is_short(formula):
            return [self(formula)]
        return [self.item(formula, position) for position in range(length_of(formula))]

    def item(self, formula: Expr, position: int) -> Expr:
        if not length_of(formula):
            return self(formula)
        if (formula, position) not in self.known:
            self.known[formula, position] = self.work_out(formula, position)
        return self.known[formula, position]

    def work_out(self, node: Expr, position: int) -> Expr:
        if isinstance(node, Internal):
            return sympy.Integer(position) if isinstance(node, Index) else node.part(position)
        if isinstance(node, Listing):
            return self(node.args[position])
        if isinstance(node, Item):
            items, chosen = node.args[0], self.item(node.args[1], position)
            return node.of_items(self.items(items), chosen) if self.is_short(items) else Item(self(items), chosen)
        return build(node.func, *(self.item(part, position) for part in node.args))
