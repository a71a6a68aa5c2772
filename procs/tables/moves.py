"""The moves of a chain that were observed, and data that lists or counts them as such."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.tables import names
from procs.tables.columns import LABELS, NUMBERS, Column, joined
from procs.tables.frames import frame_matrix, is_frame
from procs.tables.labelled import shared_labels
from procs.tables.matrix import matrix_labelled_twice
from procs.tables.sheet import Sheet
from procs.tables.state_columns import read_states
from procs.tables.table import Table


class Moves(NamedTuple):
    """Moves between positions in `states`. `weights` says how often each was seen, if not just once."""

    states: list[Any]
    origins: NDArray[Any]
    targets: NDArray[Any]
    weights: Floats | None = None
    gaps: Floats | None = None  # the time that each took
    is_last: NDArray[np.bool_] | None = None  # whether each ends its sequence
    starts: NDArray[Any] | None = None  # the first state of each sequence; the last, if there is only one
    source: str = ""
    unit: str | None = None

    def kept(self, which: NDArray[np.bool_]) -> Moves:
        parts = {name: getattr(self, name) for name in ("origins", "targets", "weights", "gaps", "is_last")}
        return self._replace(**{name: part[which] for name, part in parts.items() if part is not None})


def counted_moves(data: Any) -> Moves | None:
    """From a matrix whose rows and columns name the same states, or a sparse one."""
    if hasattr(data, "tocoo") and data.shape == data.shape[:1] * 2:
        return _from_counts(data, list(range(data.shape[0])), "this")
    matrix = matrix_labelled_twice(data) if isinstance(data, Sheet) else None
    if is_frame(data) and len(data) <= 2 * len(data.columns) and all(kind.kind in "iuf" for kind in data.dtypes):
        matrix = frame_matrix(data)
    if matrix is None or not matrix.rows or not matrix.columns:
        return None
    shared = len(shared_labels(matrix.rows, matrix.columns))
    # Numbered rows under numbered columns may just as well be sequences, unless they are exactly the same.
    if all(map(str.isdecimal, matrix.columns)):
        if not shared == len(matrix.rows) == len(matrix.columns):
            return None
        note(f'{matrix.name} was read as a matrix of counts. If each row is a sequence, say layout="rows".')
    if 2 * shared < len(matrix.rows):
        return None
    square = matrix.square(matrix.columns)
    return _from_counts(square.values, square.states or [], matrix.name)


def _from_counts(values: Any, states: list[Any], name: str) -> Moves:
    from scipy.sparse import coo_array

    cells = coo_array(values.astype(np.float64))
    if not np.all(np.isfinite(cells.data) & (cells.data == np.rint(cells.data)) & (cells.data >= 0)):
        raise DataError(
            f"{name} is a matrix, but not of counts, so there is nothing to fit. Give it to the chain as its "
            "transitions or its rates, or to `procs describe`."
        )
    return Moves(states, cells.row, cells.col, cells.data, source="in a matrix of counts")


def ends_of_moves(table: Table) -> tuple[Column, Column] | None:
    """Columns such as `from` and `to`, or `page` and `next page`."""
    befores, afters = ([one for one in table.columns if one.is_called(name)] for name in (names.FROM, names.TO))
    for after in table.columns:
        if following := re.fullmatch(r"(?i)next[ _.]?(.+)|(.+?)[ _.]?next", after.name):
            same = [one for one in table.columns if one.name.lower() == "".join(following.groups("")).lower()]
            befores, afters = (same, [after]) if same else (befores, afters)
    if len(befores) != 1 or len(afters) != 1 or befores[0].kind not in (LABELS, NUMBERS):
        return None
    is_spell = any(one.is_called("state|status") for one in table.columns if one not in (*befores, *afters))
    return None if is_spell else (befores[0], afters[0])


def listed_moves(table: Table, options: Mapping[str, Any]) -> Moves | None:
    """From a row for each move, perhaps with a count."""
    if (ends := ends_of_moves(table)) is None:
        return None
    before, after = ends
    codes, states = read_states(joined([before, after], by_rows=False), options)
    origins, targets = codes.reshape(2, -1)
    numeric = [column for column in table.columns if column.kind == NUMBERS and column not in ends]
    counts = [column for column in numeric if column.is_called(f"{names.COUNT}|{names.CHANCE}")]
    weights = np.nan_to_num(counts[0].counts()) if counts else np.ones(len(origins))
    given = (origins >= 0) & (targets >= 0)
    for row in np.flatnonzero(~given)[:1].tolist():
        note(f"{before.place(row)}: a move with a missing state was skipped ({np.count_nonzero(~given):,} in all).")
    return Moves(
        states, origins[given], targets[given], weights[given], source=f'from "{before.name}" to "{after.name}"'
    )
