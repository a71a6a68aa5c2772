"""Draws from tables, in a time that does not depend on how many outcomes there are."""

from __future__ import annotations

import functools
from collections.abc import Container

import numpy as np
import sympy
from sympy import Expr, S

from procs.compiling.emitter import Sharply
from procs.errors import Declined
from procs.formulas.columns import column, look_up
from procs.formulas.grain import OnLattice
from procs.formulas.lists import length_of
from procs.formulas.nodes import AllOf, AtMost, Less, Lookup, Node, Not, Where
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, substitute
from procs.laws.continuous import Uniform
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Poisson
from procs.simulation.compiled.alias import alias_cells

_WIDEST, _RAREST = 2**13, 1e-20  # a uniform cannot pick out a rarer value
_LARGEST_PARAMETER = 10**6  # with a larger one, the log factorials in a probability cancel too many digits
_MOST_ROWS, _MOST_CELLS = 512, 2**17  # of a law that depends on a count
_COUNT, _VALUE = sympy.Dummy(integer=True), sympy.Dummy(integer=True)


class Position(Node):
    """A value that is known to be whole."""

    is_lattice = True


def by_alias(starts: np.ndarray, columns: np.ndarray, chances: np.ndarray, row: Expr) -> Expr:
    widths = np.diff(starts)
    widest = int(widths.max())
    if widest * len(widths) <= 2 * len(columns) + 4096:  # rows of one width save two reads a step
        places, first, width = np.arange(len(starts)) * widest, row * widest, sympy.Integer(widest)
    else:
        places, first, width = starts, look_up(starts, row), look_up(widths, row)
    point, cells = width * Uniform.fresh(0, 1), alias_cells(starts, columns, chances, places)
    own = sympy.floor(point)
    if widths.min() == widest == columns.max() + 1:
        # In a full matrix a cell's own outcome is its position, so one number holds its alias and its threshold.
        both = look_up(cells[:, 2] + np.clip(cells[:, 0], 0, 1) / 4, first + own)
        return Position(Where(Sharply(point - own, 4 * (both - OnLattice(both, 1))), own, OnLattice(both, 1)))
    table, cell = column(cells), 3 * (first + own)
    return Position(Lookup(table, cell + 1 + Not(Sharply(point - own, Lookup(table, cell)))))


def tabulated(draw: Draw, counts: Container[State]) -> Expr | None:
    """A law on whole numbers whose parameters are fixed, or depend on one count, as in a population model.

    Where the count is past the table's last row, the law's sampler takes over.
    """
    given = sympy.Tuple(*draw.parameters)
    states = find(State, given)
    if length_of(draw) or contains(given, Draw) or len(states) > 1:
        return None
    if states and not (states[0] in counts and isinstance(draw, Binomial | Poisson) and draw.from_standard() is None):
        return None
    try:
        table = _rows(draw.func, substitute(given, dict.fromkeys(states, _COUNT)))
    except Declined:  # a parameter that only compiled code can evaluate
        return None
    if table is None or not states:
        return None if table is None else by_alias(*table, S.Zero)
    (count,) = states
    is_listed = AllOf(AtMost(0, count), Less(count, len(table[0]) - 1))
    # The sampler is called either way, and returns at once from a NaN.
    idle = draw.func(draw.identity, Where(is_listed, S.NaN, draw.parameters[0]), *draw.parameters[1:])
    return Where(is_listed, by_alias(*table, count), idle)


@functools.lru_cache(maxsize=16)
def _rows(law: type[Draw], parameters: sympy.Tuple) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """For the counts 0, 1, …, as far as the law is valid and the table small: the rows' starts, values and chances."""
    from procs.quadrature.points import Budget, Points

    draw, counts = law.once(*parameters), np.arange(_MOST_ROWS if parameters.has(_COUNT) else 1, dtype=np.float64)
    with np.errstate(all="ignore"):
        at_counts = Points({_COUNT: counts}, len(counts), Budget(np.inf))
        low, high = map(at_counts, draw.bulk())
        needs = (
            *(one.holds for one in draw.requirements()),
            *(AtMost(part, _LARGEST_PARAMETER) for part in parameters),
        )
        fits = (at_counts(AllOf(*needs)) != 0) & (high - low <= _WIDEST) & (np.cumsum(high - low) <= _MOST_CELLS)
        if not (rows := int(np.argmin(np.append(fits, False)))):
            return None
        widths = (high - low + 1)[:rows].astype(np.int64)
        row = np.repeat(np.arange(rows), widths)
        values = low[row] + np.arange(len(row)) - (np.cumsum(widths) - widths)[row]
        chances = Points({_COUNT: counts[row], _VALUE: values}, len(row), Budget(np.inf))(draw.float_density(_VALUE))
    totals, likely = np.bincount(row, chances), chances > _RAREST
    if not np.all(np.abs(totals - 1) < 1e-6):
        return None
    starts = np.searchsorted(row[likely], np.arange(rows + 1))
    return starts, values[likely].astype(np.int64), (chances / totals[row])[likely]
