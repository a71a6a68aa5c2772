"""Judging a matrix of probabilities or rates, and making it a table."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from procs.errors import ModelError, note
from procs.formulas.nodes import Equal
from procs.formulas.numbers import number
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement
from procs.language.expressions import position_of
from procs.laws.table import TransitionTable
from procs.processes.entries import Entries, as_floats, read_entries, with_loops

_TOLERANCE, _MOST_ROUNDING = 1e-12, 0.02
_LEAST_FIGURES = 3  # numbers with fewer significant figures were typed, not rounded


def transition_table(
    matrix: Any, states: Any, absorbing: Any, normalize: bool
) -> tuple[TransitionTable, list[Requirement]]:
    absorbing = [] if absorbing is None else list(absorbing) if is_list(absorbing) else [absorbing]
    entries = read_entries(matrix, states, absorbing, "transitions")
    staying = [position_of(state, entries.states or range(entries.size)) for state in absorbing]
    values = as_floats(entries)
    for entry in np.flatnonzero(values < 0)[:1]:
        raise ModelError(
            f"{entries.place(entries.rows[entry])}the probability {entries.where(entry)} must not be negative, "
            f"but it is {brief(float(values[entry]))}."
        )
    totals = _row_totals(entries, values)
    judged = np.setdiff1d(np.arange(entries.size), staying)
    for row in judged[totals[judged] == 0][:1]:
        raise ModelError(
            f"{entries.place(row)}state {entries.name(row)} has no way on: its row is empty. "
            "If it is never left, list it in absorbing=."
        )
    requirements = [] if normalize else _judge_totals(entries, values, totals, judged)
    entries = with_loops(entries, staying)
    starts = np.searchsorted(entries.rows, np.arange(entries.size + 1))
    table = TransitionTable(starts, entries.columns, entries.weights, entries.states)
    return table, requirements + table.requirements()


def _row_totals(entries: Entries, values: NDArray[np.float64]) -> NDArray[np.float64]:
    starts, totals = np.searchsorted(entries.rows, np.arange(entries.size + 1)), np.zeros(entries.size)
    filled = np.flatnonzero(np.diff(starts))
    totals[filled] = np.add.reduceat(values, starts[filled])
    return totals


def _judge_totals(
    entries: Entries, values: NDArray[np.float64], totals: NDArray[np.float64], judged: NDArray[np.int64]
) -> list[Requirement]:
    numeric = judged[~np.isnan(totals[judged])]
    unit = 100 if len(numeric) == len(judged) and np.all(np.abs(totals[numeric] / 100 - 1) <= _MOST_ROUNDING) else 1
    misses = np.abs(totals / unit - 1)
    off = numeric[misses[numeric] > _TOLERANCE]
    starts = np.searchsorted(entries.rows, np.arange(entries.size + 1))
    for row in off:
        if misses[row] > _MOST_ROUNDING * (1 + 1e-9) or not _is_rounding(
            misses[row] * unit, values[starts[row] : starts[row + 1]]
        ):
            raise ModelError(
                f"{entries.place(row)}row {entries.name(row)} sums to {totals[row]:.10g}, not {unit}. "
                f"{_likely_cause(entries, values, totals)}"
            )
    if len(off):
        others = f" (and {len(off) - 1} more)" if len(off) > 1 else ""
        note(
            f"{entries.place(off[0])}row {entries.name(off[0])}{others} sums to {totals[off[0]]:.10g} "
            "because its entries are rounded, and was rescaled."
        )
    sums = {
        row: sympy.Add(*map(number, entries.weights[starts[row] : starts[row + 1]]))
        for row in np.setdiff1d(judged, numeric)
    }
    return [
        Requirement(f"the sum of row {entries.name(row)}", total, Equal(sympy.cancel(total), 1), "be 1")
        for row, total in sums.items()
    ]


def _is_rounding(miss: float, values: NDArray[np.float64]) -> bool:
    """Whether rounding to the digits that were typed can have moved a row's total so far."""

    def finest(spread: float) -> int:
        """The most digits for which half of the last, times `spread`, is still more than the miss."""
        return math.ceil(math.log10(spread * (1 - 1e-9) / (2 * miss))) - 1

    values = values[values != 0]
    places = finest(len(values))
    if places >= (values.max() <= 1) and np.array_equal(values.round(places), values):
        return True
    sizes = 10 ** np.ceil(np.log10(values))
    figures = finest(sizes.sum())
    if figures >= _LEAST_FIGURES and np.allclose((values / sizes).round(figures), values / sizes, rtol=1e-14, atol=0):
        return True
    in_single_precision = values.astype(np.float32).astype(str).astype(np.float64)
    return miss < len(values) * 2.0**-23 and np.array_equal(in_single_precision, values)


def _likely_cause(entries: Entries, values: NDArray[np.float64], totals: NDArray[np.float64]) -> str:
    if np.allclose(np.bincount(entries.columns, values, entries.size), 1, atol=_MOST_ROUNDING):
        return 'The columns do sum to 1: rows must be the "from" states, so transpose the matrix.'
    if np.all(values == np.round(values)):
        return "If these are counts, pass normalize=True."
    if np.nanmax(totals) < 1 + _TOLERANCE and np.count_nonzero(totals < 1 - _TOLERANCE) > 1:
        return "Several rows fall short, so a column may be missing. To rescale every row, pass normalize=True."
    return "Look for a mistyped or missing entry; or pass normalize=True to rescale every row."


def rate_table(matrix: Any, states: Any) -> tuple[TransitionTable, list[Requirement]]:
    """The rates between different states. One that is never left gets a loop, so that its row is not empty."""
    entries = read_entries(matrix, states, None, "rates")
    values, moving = as_floats(entries), entries.rows != entries.columns
    for entry in np.flatnonzero((values < 0) & moving)[:1]:
        raise ModelError(
            f"{entries.place(entries.rows[entry])}the rate {entries.where(entry)} must not be negative, "
            f"but it is {brief(float(values[entry]))}."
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
            values[entry] < 0 and _is_rounded(entries, values, int(entry), totals[row])
        ):
            advice = (
                "For probabilities, use MarkovChain."
                if values[entry] > 0
                else "If it is the columns that sum to 0, transpose the matrix."
            )
            raise ModelError(
                f"{entries.place(row)}row {entries.name(row)} of rates sums to {values[entry] + totals[row]:.10g}, "
                f"not 0. {advice} A diagonal of zeros is filled in."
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


def _is_rounded(entries: Entries, values: NDArray[np.float64], entry: int, total: float) -> bool:
    """For a diagonal entry that does not quite cancel the total of the others."""
    own = values[slice(*np.searchsorted(entries.rows, entries.rows[entry] + np.arange(2)))]
    miss = abs(values[entry] + total)
    return bool(miss < _MOST_ROUNDING * total) and _is_rounding(miss, np.abs(own))
