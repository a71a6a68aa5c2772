"""A transition matrix in any of the forms that people have one in, as a table with rows that total 1."""

from __future__ import annotations

import functools
import itertools
import operator
import warnings
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr

from procs.errors import ModelError, ProcsWarning
from procs.formulas.nodes import Equal
from procs.formulas.numbers import number, to_float
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement
from procs.formulas.trees import contains
from procs.language.distributions import is_rest
from procs.language.expressions import constant, position_of, resolved
from procs.laws.draw import Draw
from procs.laws.table import TransitionTable, as_weight

_TOLERANCE, _MOST_ROUNDING = 1e-12, 0.02


class Entries(NamedTuple):
    """The cells that are not 0, row by row."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    weights: NDArray[Any]
    states: tuple[Any, ...] | None
    size: int
    scales: Any = 1  # whole-number weights are over these, one for each row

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


def read_entries(matrix: Any, states: Any, absorbing: Sequence[Any], what: str) -> Entries:
    if hasattr(matrix, "to_dict") and hasattr(matrix, "columns"):
        matrix, states = _from_frame(matrix, states)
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
        rows, columns = np.nonzero(matrix)
        return Entries(rows, columns, _floats(np.asarray(matrix)[rows, columns]), listed, len(matrix))
    if not is_list(matrix) or not len(matrix) or not all(map(is_list, matrix)):
        raise ModelError(f"{what} must be a matrix (a list of rows) or a dict of dicts.")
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


def _from_frame(frame: Any, states: Any) -> tuple[Any, Any]:
    """A DataFrame's rows and columns are matched by their labels, as text."""
    rows, columns = ({str(label): label for label in labels} for labels in (frame.index, frame.columns))
    if set(rows) != set(columns) or len(rows) != len(frame):
        return frame.to_dict("index"), states
    order = list(rows) if states is None or set(map(str, states)) != set(rows) else list(map(str, states))
    values = frame.loc[[rows[name] for name in order], [columns[name] for name in order]].to_numpy()
    return values, list(frame.index) if states is None else states


def _floats(values: NDArray[Any]) -> NDArray[np.float64]:
    """A short float means its own digits: single-precision 0.1 is 0.1."""
    return (values.astype(str) if values.dtype.kind == "f" and values.itemsize < 8 else values).astype(np.float64)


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
        values = entries.weights / np.broadcast_to(entries.scales, entries.size)[entries.rows]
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


def transition_table(
    matrix: Any, states: Any, absorbing: Any, normalize: bool
) -> tuple[TransitionTable, list[Requirement]]:
    absorbing = [] if absorbing is None else list(absorbing) if is_list(absorbing) else [absorbing]
    entries = read_entries(matrix, states, absorbing, "transitions")
    staying = [position_of(state, entries.states or range(entries.size)) for state in absorbing]
    values = as_floats(entries)
    for entry in np.flatnonzero(values < 0)[:1]:
        raise ModelError(
            f"the probability {entries.where(entry)} must not be negative, but it is {brief(float(values[entry]))}."
        )
    totals = np.bincount(entries.rows, values, entries.size).astype(np.float64)
    judged = np.setdiff1d(np.arange(entries.size), staying)
    for row in judged[totals[judged] == 0][:1]:
        raise ModelError(
            f"state {entries.name(row)} has no way on: its row is empty. If it is never left, list it in absorbing=."
        )
    requirements = [] if normalize else _judge_totals(entries, values, totals, judged)
    entries = with_loops(entries, staying)
    starts = np.searchsorted(entries.rows, np.arange(entries.size + 1))
    table = TransitionTable(starts, entries.columns, entries.weights, entries.states)
    return table, requirements + table.requirements()


def _judge_totals(
    entries: Entries, values: NDArray[np.float64], totals: NDArray[np.float64], judged: NDArray[np.int64]
) -> list[Requirement]:
    numeric = judged[~np.isnan(totals[judged])]
    unit = 100 if len(numeric) == len(judged) and np.all(np.abs(totals[numeric] / 100 - 1) <= _MOST_ROUNDING) else 1
    misses = np.abs(totals / unit - 1)
    off = numeric[misses[numeric] > _TOLERANCE]
    starts = np.searchsorted(entries.rows, np.arange(entries.size + 1))
    for row in off:
        if misses[row] > _MOST_ROUNDING * (1 + 1e-9) or not misses[row] * unit < _rounding(
            values[starts[row] : starts[row + 1]]
        ) * (1 - 1e-9):
            raise ModelError(
                f"row {entries.name(row)} sums to {totals[row]:.10g}, not {unit}. "
                f"{_likely_cause(entries, values, totals)}"
            )
    if len(off):
        others = f" (and {len(off) - 1} more)" if len(off) > 1 else ""
        message = (
            f"row {entries.name(off[0])}{others} sums to {totals[off[0]]:.10g} "
            "because its entries are rounded, and was rescaled."
        )
        warnings.warn(message, ProcsWarning, stacklevel=4)
    sums = {
        row: sympy.Add(*map(number, entries.weights[starts[row] : starts[row + 1]]))
        for row in np.setdiff1d(judged, numeric)
    }
    return [
        Requirement(f"the sum of row {entries.name(row)}", total, Equal(sympy.cancel(total), 1), "be 1")
        for row, total in sums.items()
    ]


def _rounding(values: NDArray[np.float64]) -> float:
    """How far rounding to the digits that were typed can have moved a row's total."""
    places = max(-int(Decimal(repr(value)).normalize().as_tuple().exponent) for value in values.tolist())
    if places >= 8 and all(float(str(np.float32(value))) == value for value in values.tolist()):
        return len(values) * 2.0**-23
    return len(values) * 0.5 * 10.0 ** -max(places, 0) if max(values) > 1 or places > 0 else 0.0


def _likely_cause(entries: Entries, values: NDArray[np.float64], totals: NDArray[np.float64]) -> str:
    if np.allclose(np.bincount(entries.columns, values, entries.size), 1, atol=_MOST_ROUNDING):
        return 'The columns do sum to 1: rows must be the "from" states, so transpose the matrix.'
    if np.all(values == np.round(values)):
        return "If these are counts, pass normalize=True."
    if np.nanmax(totals) < 1 + _TOLERANCE and np.count_nonzero(totals < 1 - _TOLERANCE) > 1:
        return "Several rows fall short, so a column may be missing."
    return "Look for a mistyped or missing entry; or pass normalize=True to rescale every row."


def rate_table(matrix: Any, states: Any) -> tuple[TransitionTable, list[Requirement]]:
    """The rates between different states. One that is never left gets a loop, so that its row is not empty."""
    entries = read_entries(matrix, states, (), "rates")
    values, moving = as_floats(entries), entries.rows != entries.columns
    for entry in np.flatnonzero((values < 0) & moving)[:1]:
        raise ModelError(
            f"the rate {entries.where(entry)} must not be negative, but it is {brief(float(values[entry]))}."
        )
    totals, requirements = np.bincount(entries.rows[moving], values[moving], entries.size), []
    for entry in np.flatnonzero(~moving):
        row = entries.rows[entry]
        if np.isnan(values[entry] + totals[row]):
            total = sympy.Add(*map(number, entries.weights[entries.rows == row]))
            requirements.append(
                Requirement(f"the sum of row {entries.name(row)}", total, Equal(sympy.cancel(total), 0), "be 0")
            )
        elif abs(values[entry] + totals[row]) > _TOLERANCE * totals[row] and not (
            values[entry] < 0 and _is_rounded(entries, values, row, totals[row])
        ):
            advice = (
                "For probabilities, use MarkovChain."
                if values[entry] > 0
                else "If it is the columns that sum to 0, transpose the matrix."
            )
            raise ModelError(
                f"row {entries.name(row)} of rates sums to {values[entry] + totals[row]:.10g}, not 0. "
                f"{advice} A diagonal of zeros is filled in."
            )
    weights = (
        entries.weights
        if entries.weights.dtype.kind != "i"
        else np.array(list(map(Fraction, entries.weights.tolist(), entries.scales[entries.rows].tolist())))
    )
    entries = Entries(entries.rows[moving], entries.columns[moving], weights[moving], entries.states, entries.size)
    entries = with_loops(entries, np.setdiff1d(np.arange(entries.size), entries.rows).tolist())
    table = TransitionTable(
        np.searchsorted(entries.rows, np.arange(entries.size + 1)),
        entries.columns,
        entries.weights,
        entries.states,
        is_rates=True,
    )
    return table, requirements + table.requirements()


def _is_rounded(entries: Entries, values: NDArray[np.float64], row: int, total: float) -> bool:
    own = values[entries.rows == row]
    return bool(abs(own.sum()) < min(_rounding(np.abs(own)), _MOST_ROUNDING * total))
