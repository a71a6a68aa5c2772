"""A matrix in any of the forms that people have one in, as a list of the cells that are not 0."""

from __future__ import annotations

import functools
import itertools
import operator
import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr

from procs.errors import ModelError, exhaustion_as
from procs.formulas.numbers import number, to_float
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.sizes import require_short_range
from procs.formulas.trees import contains
from procs.language.expressions import constant, names_of, position_of, resolved
from procs.language.mixtures import is_rest
from procs.laws.draw import Draw
from procs.laws.table import as_weight
from procs.tables.frames import frame_matrix, is_frame
from procs.tables.matrix import read_matrix
from procs.tables.sheet import is_path


class Entries(NamedTuple):
    """The cells that are not 0, row by row."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    weights: NDArray[Any]
    states: tuple[Any, ...] | None
    size: int
    scales: Any = 1  # whole-number weights are over these, one for each row
    file: str = ""
    lines: Mapping[int, int] | None = None  # of the file, by row

    def place(self, row: int) -> str:
        """The beginning of a message about a row."""
        if not self.file:
            return ""
        return f"{self.file}, line {self.lines[row]}: " if self.lines and row in self.lines else f"{self.file}: "

    def name(self, position: int) -> str:
        state = position if self.states is None else self.states[position]
        return f'"{state}"' if isinstance(state, str) else brief(state)

    def where(self, entry: int) -> str:
        return f"from {self.name(self.rows[entry])} to {self.name(self.columns[entry])}"


def read_states(states: Any) -> tuple[Any, ...] | None:
    if states is None:
        return None
    if isinstance(states, str | Mapping) or not hasattr(states, "__len__"):
        raise ModelError("states must be a list of labels or numbers.")
    require_short_range(states)
    if len(states) and all(type(state) is int and state == k for k, state in enumerate(states)):
        return None
    listed = tuple(_state(state) for state in states)
    names = [brief(state) for state in listed]
    if len(set(names)) < len(names):
        raise ModelError(f"the state {next(name for name in names if names.count(name) > 1)} is listed twice.")
    if any(isinstance(state, tuple) for state in listed):
        return tuple(names)
    return None if listed == tuple(range(len(listed))) and listed else listed


def _state(state: Any) -> Any:
    if isinstance(state, str):
        return str(state)
    return tuple(map(_state, state)) if is_list(state) else number(state)


@exhaustion_as()
def read_entries(matrix: Any, states: Any, absorbing: Sequence[Any] | None, what: str) -> Entries:
    """The states in `absorbing` need no row. With None, no state does."""
    path = _located(matrix) if isinstance(matrix, str) else matrix
    if not is_frame(matrix) and not is_path(path):
        return _from_python(matrix, states, absorbing or (), what)
    labelled = frame_matrix(matrix) if is_frame(matrix) else read_matrix(path)
    square = labelled.square(
        None if absorbing is None else [brief(_state(state)) for state in absorbing],
        None if states is None else list(map(brief, read_states(states) or range(len(states)))),
    )
    entries = _from_python(square.values, square.states if states is None else states, (), what)
    return entries._replace(file=labelled.name, lines=square.lines) if square.lines else entries


def _located(text: str) -> str:
    """A file that a spec names lies in the spec's folder."""
    return os.path.join(getattr(names_of(text), "folder", ""), text)


def _from_python(matrix: Any, states: Any, absorbing: Sequence[Any], what: str) -> Entries:
    if isinstance(matrix, Mapping):
        return _from_dicts(matrix, states, absorbing, what)
    listed = read_states(states)
    if hasattr(matrix, "tocsr"):
        sparse = matrix.tocsr(copy=True)
        sparse.sum_duplicates()
        cells = sparse.tocoo()
        _require_square(cells.shape, states, what)
        return Entries(
            cells.row.astype(np.int64), cells.col.astype(np.int64), _floats(cells.data), listed, cells.shape[0]
        )
    matrix = matrix.tolist() if isinstance(matrix, sympy.MatrixBase) else resolved(matrix)
    if isinstance(matrix, np.ndarray) and matrix.dtype.kind in "biuf":
        _require_square(matrix.shape, states, what)
        return _from_array(np.asarray(matrix), listed)
    if not is_list(matrix) or not len(matrix) or not all(map(is_list, matrix)):
        raise ModelError(f"{what} must be a matrix (a list of rows), a dict of dicts, or the path of a CSV file.")
    for k, row in enumerate(matrix):
        if len(row) != len(matrix):
            raise ModelError(
                f"{what} must be square: it has {len(matrix)} rows, but row number {k + 1} has {len(row)} entries."
            )
    _require_square((len(matrix), len(matrix)), states, what)
    rows, columns = np.divmod(np.arange(len(matrix) ** 2), len(matrix))
    return _from_cells(
        Entries(rows, columns, np.zeros(0), listed, len(matrix)), list(itertools.chain.from_iterable(matrix))
    )


def _from_array(matrix: NDArray[Any], states: tuple[Any, ...] | None) -> Entries:
    kept, positions = matrix != 0, np.arange(len(matrix))
    rows, columns = np.repeat(positions, np.count_nonzero(kept, axis=1)), np.broadcast_to(positions, matrix.shape)
    if len(rows) == matrix.size:  # copying is much quicker than choosing
        return Entries(rows, columns.flatten(), _floats(matrix.flatten()), states, len(matrix))
    return Entries(rows, columns[kept], _floats(matrix[kept]), states, len(matrix))


def _floats(values: NDArray[Any]) -> NDArray[np.float64]:
    """A short float means its own digits: single-precision 0.1 is 0.1."""
    return (values.astype(str) if values.dtype.kind == "f" and values.itemsize < 8 else values).astype(
        np.float64, copy=False
    )


def _require_square(shape: tuple[int, ...], states: Any, what: str) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ModelError(f"{what} must be a square matrix, but its shape is {' × '.join(map(str, shape))}.")
    if states is not None and len(states) != shape[0]:
        raise ModelError(f"there are {len(states)} states, but {what} has {shape[0]} rows.")


def _from_dicts(matrix: Mapping[Any, Any], states: Any, absorbing: Sequence[Any], what: str) -> Entries:
    if not matrix or not all(isinstance(row, Mapping) for row in matrix.values()):
        raise ModelError(
            f"{what} must give a dict for each state, such as {{'sun': {{'sun': 0.8, 'rain': 0.2}}, ...}}."
        )
    if states is None:
        keys = [*matrix, *absorbing, *(key for row in matrix.values() for key in row)]
        states = list({brief(_state(key)): key for key in keys}.values())
        if all(isinstance(state, str) and state.lstrip("-").isdecimal() for state in states) and _from_a_spec(matrix):
            states = list(map(int, states))  # a key in TOML is always text
    listed = read_states(states)
    names = {brief(state): k for k, state in enumerate(listed or range(len(states)))}

    @functools.cache
    def place(key: Any) -> int:
        if listed is None and type(key) is int and 0 <= key < len(states):
            return key
        name = brief(_state(key))
        return names[name] if name in names else position_of(name, list(names))

    cells = sorted(
        ((place(state), place(other), weight) for state, row in matrix.items() for other, weight in row.items()),
        key=lambda c: c[:2],
    )
    rows, columns = (np.array([cell[k] for cell in cells], np.int64) for k in range(2))
    return _from_cells(Entries(rows, columns, np.zeros(0), listed, len(names)), [cell[2] for cell in cells])


def _from_a_spec(matrix: Mapping[Any, Any]) -> bool:
    return all(type(key) is not str for key in matrix)


def _from_cells(frame: Entries, cells: list[Any]) -> Entries:
    kinds, scales = set(map(type, cells)), 1
    weights: NDArray[Any] | None = None
    if kinds <= {int, float, np.float64}:
        weights = np.array(cells, np.float64)
    elif kinds <= {int, Fraction} and len(cells) == frame.size**2:
        weights, scales = _over_one_denominator_a_row(cells, kinds, frame.size)
    if weights is None:
        weights = np.empty(len(cells), object)
        weights[:] = [0 if is_rest(cell) else _cell(cell, frame, k) for k, cell in enumerate(cells)]
        for k in (k for k, cell in enumerate(cells) if is_rest(cell)):
            weights[k] = as_weight(1 - sympy.Add(*map(number, weights[frame.rows == frame.rows[k]])))
    kept = weights != 0
    return Entries(frame.rows[kept], frame.columns[kept], weights[kept], frame.states, frame.size, scales)


def _over_one_denominator_a_row(cells: list[Any], kinds: set[type], size: int) -> tuple[NDArray[np.int64] | None, Any]:
    try:
        ratios = itertools.chain.from_iterable(
            map(operator.methodcaller("as_integer_ratio") if int in kinds else Fraction.as_integer_ratio, cells)
        )
        tops, bottoms = (
            np.fromiter(ratios, np.int32, 2 * len(cells)).astype(np.int64).reshape(size, size, 2).transpose(2, 0, 1)
        )
    except OverflowError:
        return None, 1
    scales = np.lcm.reduce(bottoms, axis=1)
    if not np.all((scales > 0) & (scales < 2**31)) or np.any(scales[:, None] % bottoms):
        return None, 1
    if int(np.abs(tops).max()) * int(scales.max()) * size >= 2**63:  # a row's total would wrap round
        return None, 1
    return (tops * (scales[:, None] // bottoms)).ravel(), scales


def _cell(cell: Any, frame: Entries, entry: int) -> Fraction | Expr:
    if type(cell) in (int, Fraction):
        return cell if type(cell) is Fraction else Fraction(cell)
    formula = constant(f"the entry {frame.where(entry)}", cell).formula
    if contains(formula, Draw):
        raise ModelError(f"the entry {frame.where(entry)} is random. For a chain with a random parameter, use moves=.")
    return as_weight(formula)


def as_floats(entries: Entries) -> NDArray[np.float64]:
    """NaN stands for a formula with a parameter."""
    if entries.weights.dtype != object:
        values = entries.weights if np.isscalar(entries.scales) else entries.weights / entries.scales[entries.rows]
        unknown = np.zeros(len(values), bool)
    else:
        values = np.array(
            [float(w) if type(w) is Fraction else to_float(w) if w.is_number else np.nan for w in entries.weights],
            float,
        )
        unknown = np.array([type(w) is not Fraction and not w.is_number for w in entries.weights], bool)
    for entry in np.flatnonzero(~np.isfinite(values) & ~unknown)[:1]:
        raise ModelError(
            f"the entry {entries.where(entry)} is {brief(float(values[entry]))}. Every entry must be a finite number."
        )
    return values


def with_loops(entries: Entries, staying: Sequence[int]) -> Entries:
    """The entries with each of these rows replaced by a certain move to itself."""
    if not len(staying):
        return entries
    kept, added = ~np.isin(entries.rows, staying), np.unique(staying)
    ones = (
        np.full(len(added), Fraction(1))
        if entries.weights.dtype == object
        else np.broadcast_to(entries.scales, entries.size)[added]
    )
    rows, columns = (np.concatenate([ends[kept], added]) for ends in (entries.rows, entries.columns))
    order = np.argsort(rows, kind="stable")
    return entries._replace(
        rows=rows[order], columns=columns[order], weights=np.concatenate([entries.weights[kept], ones])[order]
    )
