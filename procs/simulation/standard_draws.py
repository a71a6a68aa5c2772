"""Every draw in terms of those that the driver supplies: standard uniforms, normals and exponentials."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import sympy
from sympy import Expr

from procs.compiling.emitter import Sharply
from procs.formulas.columns import column, look_up
from procs.formulas.grain import OnLattice
from procs.formulas.lists import length_of
from procs.formulas.nodes import Bracketed, Lookup, Node, Not, Where, is_condition
from procs.formulas.numbers import to_float
from procs.formulas.symbols import next_serial
from procs.formulas.trees import contains, find, rewriter
from procs.laws.continuous import Gamma, Normal, Uniform
from procs.laws.draw import Draw, Fresh, redraw
from procs.laws.lattice import Binomial, Choice, Hypergeometric, Poisson, Row
from procs.simulation.compiled import streams
from procs.simulation.compiled.alias import alias_cells

_STANDARD = {(Uniform, 0, 1): streams.UNIFORM, (Normal, 0, 1): streams.NORMAL, (Gamma, 1, 1): streams.EXPONENTIAL}
_WIDEST_TABLE, _RAREST = 2**13, 1e-20  # a uniform cannot pick out a rarer value
_LARGEST_TABLED = 10**6  # with a larger parameter, the log factorials in a probability cancel too many digits
_LONGEST_SEARCH = 8  # a choice among more outcomes than this uses an alias table


class Position(Node):
    """A value that is known to be whole."""

    is_lattice = True


class GammaFrom(Gamma):
    """A gamma of rate 1. Parameters: its shape, and the standard normal and uniform of its sampler's first try."""

    def from_standard(self) -> None:
        return None


# The laws that are drawn by the functions of `compiled/samplers.py`.
SAMPLERS = {GammaFrom: "gamma", Poisson: "poisson", Binomial: "binomial", Hypergeometric: "hypergeometric"}


def standard_kind(node: Expr) -> int | None:
    return _STANDARD.get((node.func, *node.parameters)) if isinstance(node, Draw) else None


def standardiser() -> Callable[[Expr], Expr]:
    """The change that rewrites draws. It gives one draw the same formula wherever that draw appears."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Draw) or standard_kind(node) is not None:
            return None
        if isinstance(node, Row):
            table = node.table
            return _by_alias(table.starts, table.columns, table.probabilities, change(node.parameters[1]))
        weights = node.parameters
        is_wide = isinstance(node, Choice) and len(weights) > _LONGEST_SEARCH and not length_of(node)
        if is_wide and all(weight.is_number for weight in weights):
            chances = np.array([to_float(weight) for weight in weights])
            return _by_alias(np.array([0, len(weights)]), np.arange(len(weights)), chances, sympy.S.Zero)
        began, formula = next_serial(), node.from_standard()
        if node.func is Gamma and formula is None:
            shape, rate = node.parameters
            formula = GammaFrom.fresh(shape, Normal.fresh(0, 1), Uniform.fresh(0, 1)) / rate
        if node.is_lattice and (formula is None or contains(formula, Poisson)) and (table := _tabulated(node)):
            return table
        if formula is not None and length_of(node):  # each item has standard draws of its own
            formula = redraw(formula, lambda draw: draw.identity.serial > began, Fresh, length_of(node))
        if formula is None:
            return None
        # In a sweep each draw holds those before it, and written out they would double in size with each.
        is_nested = find(Draw, *node.parameters) and not is_condition(formula)
        return Bracketed(change(formula)) if is_nested else change(formula)

    change = rewriter(rule)
    return change


def _tabulated(draw: Draw) -> Expr | None:
    """A law with fixed parameters and few likely values, by an alias table."""
    if length_of(draw) or not all(part.is_number and 0 <= part <= _LARGEST_TABLED for part in draw.parameters):
        return None
    low, high = map(int, draw.bulk())
    if high - low > _WIDEST_TABLE:
        return None
    from procs.quadrature.points import Budget, Points

    values, x = np.arange(low, high + 1), sympy.Dummy(integer=True)
    with np.errstate(all="ignore"):
        chances = Points({x: values.astype(np.float64)}, len(values), Budget(np.inf))(draw.float_density(x))
    likely = chances > _RAREST
    return _by_alias(np.array([0, likely.sum()]), values[likely], chances[likely] / chances.sum(), sympy.S.Zero)


def _by_alias(starts: np.ndarray, columns: np.ndarray, chances: np.ndarray, row: Expr) -> Expr:
    widths = np.diff(starts)
    widest = int(widths.max())
    if widest * len(widths) <= 2 * len(columns) + 4096:  # rows of one width save two reads a step
        places, first, width = np.arange(len(starts)) * widest, row * widest, sympy.Integer(widest)
    else:
        places, first, width = starts, look_up(starts, row), look_up(widths, row)
    point = width * Uniform.fresh(0, 1)
    if widths.min() == widest == columns.max() + 1:
        # In a full matrix a cell's own outcome is its position, so one number holds its threshold and its alias.
        thresholds, _, aliases = alias_cells(starts, columns, chances, places).T
        own = sympy.floor(point)
        cell = look_up(aliases + np.clip(thresholds, 0, 1) / 4, first + own)
        alias = OnLattice(cell, 1)
        return Position(Where(Sharply(point - own, 4 * (cell - alias)), own, alias))
    cells = column(alias_cells(starts, columns, chances, places))
    cell = 3 * (first + sympy.floor(point))
    return Position(Lookup(cells, cell + 1 + Not(Sharply(point - sympy.floor(point), Lookup(cells, cell)))))
