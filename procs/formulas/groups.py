"""Sorting things into groups that have nothing in common, such as the independent factors of a product."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import sympy
from sympy import Expr

from procs.formulas.nodes import TRUE, AllOf, Where, is_condition

Item = TypeVar("Item")


def unlinked_groups(items: Iterable[Item], ingredients: Callable[[Item], Iterable[Expr]]) -> list[list[Item]]:
    """As many groups as there can be, if items that share an ingredient stay together."""
    groups: list[tuple[set[Expr], list[Item]]] = []
    for item in items:
        own = set(ingredients(item))
        linked = [group for group in groups if group[0] & own]
        groups = [group for group in groups if not group[0] & own]
        members = [member for _, earlier in linked for member in earlier]
        groups.append((own.union(*(shared for shared, _ in linked)), [*members, item]))
    return [members for _, members in groups]


def guarded_product(factors: Sequence[Expr]) -> Expr:
    """It is 0 where a factor that is a condition fails, even if the others have no value there."""
    return Where(AllOf(*filter(is_condition, factors)), sympy.Mul(*itertools.filterfalse(is_condition, factors)), 0)


def guard_and_value(formula: Expr) -> tuple[Expr, Expr]:
    """The two parts of `where(guard, value, 0)`. Any other formula has no guard, which is one that always holds."""
    return formula.args[:2] if isinstance(formula, Where) and formula.args[2] == 0 else (TRUE, formula)
