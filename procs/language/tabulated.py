"""A law on the states of a chain, kept as an array."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy
from sympy import Expr

from procs.display.numbers import decimal
from procs.formulas.nodes import Point
from procs.formulas.numbers import number, to_float
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.symbols import Payload
from procs.formulas.trees import find
from procs.language.expressions import (
    constant,
    coordinates_of,
    position_of,
    resolved,
)
from procs.language.variables import RandomVariable
from procs.laws import lattice
from procs.laws.table import TransitionTable
from procs.model.dynamics import World

_WIDEST = 24  # characters; a probability that is longer is shown by its decimal


class Tabulated(RandomVariable):
    """A law on the states of a chain, such as its stationary law. It stays an array, however many states there are."""

    @classmethod
    def of(cls, table: TransitionTable, world: World, fields: tuple[str, ...]) -> Tabulated:
        """`table` has one row."""
        values = table.values_at(lattice.Row.once(Payload(table), 0))
        return cls._bare(
            Point(*values) if len(values) > 1 else values[0], World((), world.requirements), table.labels, fields
        )

    def __repr__(self) -> str:
        rows = find(lattice.Row, self.formula)
        if not rows:
            return super().__repr__()
        table = rows[0].table
        shown = [
            f"{table.name(state)}: {_shortly(number(weight))}"
            for state, weight in zip(table.columns[:12], table.weights[:12], strict=True)
        ]
        return f"<law {{{', '.join(shown)}{', …' * (len(table.columns) > 12)}}}>"

    def pmf(self, value: Any) -> Any:
        rows = find(lattice.Row, self.formula)
        position = (
            None
            if not rows or (is_list(value) and not self.fields)
            else state_position(rows[0].table, value, self.fields)
        )
        if position is None:
            return super().pmf(value)
        table = rows[0].table
        entry = np.searchsorted(table.columns, position)
        if entry == len(table.columns) or table.columns[entry] != position:
            return sympy.S.Zero if table.weights.dtype == object else 0.0
        return number(table.weights[entry]) if table.weights.dtype == object else float(table.weights[entry])


def _shortly(chance: Expr) -> str:
    text = brief(chance)
    return f"≈{decimal(chance)}" if chance.is_number and len(text) > _WIDEST else text


def state_position(table: TransitionTable, state: Any, fields: tuple[str, ...]) -> int | None:
    """None if it is no state of the table. An unknown label is an error."""
    if table.labels is not None:
        return position_of(state, table.labels)
    state = coordinates_of(resolved(state), fields)
    point = tuple(constant("a state", part).formula for part in (state if is_list(state) else [state]))
    if not all(part.is_number for part in point):
        return None
    if table.states is None:
        return int(point[0]) if point[0].is_Integer and 0 <= point[0] < table.size else None
    if isinstance(table.states, tuple):
        wanted = point if len(point) > 1 else point[0]
        return table.states.index(wanted) if wanted in table.states else None
    matches = np.flatnonzero(
        np.isclose(table.states, [to_float(part) for part in point], rtol=1e-12, atol=0).all(axis=1)
    )
    return int(matches[0]) if len(matches) else None
