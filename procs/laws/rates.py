"""Tables of rates.

Watched at the events of a fast Poisson process, a chain in continuous time is one in discrete time.
"""

from __future__ import annotations

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.formulas.columns import look_up
from procs.formulas.nodes import Select
from procs.formulas.numbers import number, to_float
from procs.laws.table import TransitionTable, table_of

_MOST_EXACT_ENTRIES = 50_000


def _is_exact(rates: TransitionTable) -> bool:
    return bool(rates.formulas) or (len(rates.columns) <= _MOST_EXACT_ENTRIES and not rates.is_approximate)


def _rows(rates: TransitionTable) -> list[dict[int, Expr]]:
    """Without the diagonal."""
    rows: list[dict[int, Expr]] = [{} for _ in range(rates.size)]
    for row, column, weight in zip(rates.rows.tolist(), rates.columns.tolist(), rates.weights.tolist(), strict=True):
        if row != column:
            rows[row][column] = number(weight)
    return rows


def _totals(rates: TransitionTable) -> np.ndarray:
    return np.bincount(rates.rows, rates.weights.astype(np.float64) * (rates.rows != rates.columns), rates.size)


def leaving_rate(rates: TransitionTable, position: Expr) -> Expr:
    if _is_exact(rates):
        return Select(position, *(sympy.Add(*row.values()) for row in _rows(rates)))
    return look_up(_totals(rates), position)


def generator(rates: TransitionTable) -> sympy.Matrix:
    rows = [{**row, k: -sympy.Add(*row.values())} for k, row in enumerate(_rows(rates))]
    return sympy.Matrix([[row.get(column, 0) for column in range(rates.size)] for row in rows])


def uniformised(rates: TransitionTable) -> tuple[TransitionTable, Expr]:
    """The table of I + Q/pace, and that pace. It has the same classes, stationary laws and balance, and no period."""
    if _is_exact(rates):
        rows = _rows(rates)
        totals = [sympy.Add(*row.values()) for row in rows]
        pace = 1 + (sympy.Add(*set(totals)) if rates.formulas else sympy.ceiling(max(totals)))
        return table_of(
            [{**{j: rate / pace for j, rate in row.items()}, k: 1 - totals[k] / pace} for k, row in enumerate(rows)],
            rates.states,
        ), pace
    from scipy.sparse import csr_array, diags_array

    leaving, moving = _totals(rates), rates.rows != rates.columns
    pace = sympy.Integer(2) ** int(np.ceil(np.log2(2 * leaving.max() or 1)))
    entries = rates.weights.astype(np.float64)[moving], (rates.rows[moving], rates.columns[moving])
    matrix = csr_array(csr_array(entries, shape=(rates.size, rates.size)) + diags_array(to_float(pace) - leaving))
    matrix.sort_indices()
    return TransitionTable(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, rates.states, True
    ), pace


def rates_of(table: TransitionTable, pace: Expr) -> TransitionTable:
    """The inverse of `uniformised`. A state that is never left keeps its loop, so that its row is not empty."""
    kept = (table.rows != table.columns) | (np.diff(table.starts)[table.rows] == 1)
    if table.weights.dtype == object:
        rows = [
            {j: sympy.cancel(rate * pace) for j, rate in row.items()} or {k: sympy.S.One}
            for k, row in enumerate(_rows(table))
        ]
        return table_of(rows, table.states)
    starts = np.searchsorted(table.rows[kept], np.arange(table.size + 1))
    return attrs.evolve(
        table, starts=starts, columns=table.columns[kept], weights=table.probabilities[kept] * to_float(pace)
    )
