"""A matrix that is saved as a list, with a row for each move."""

from __future__ import annotations

import functools

import numpy as np

from procs.errors import DataError
from procs.tables.labelled import Labelled
from procs.tables.names import FROM, TO, fits_name
from procs.tables.sheet import Sheet
from procs.tables.states import states_of
from procs.tables.texts import coded

_MOST_CAPTIONS, _MOST_COLUMNS = 30, 10


def matrix_of_listed_moves(sheet: Sheet) -> Labelled | None:
    """A row for each move, under a header such as `from,to,probability`."""
    for top in range(min(len(sheet.codes) - 1, _MOST_CAPTIONS) if sheet.codes.shape[1] < _MOST_COLUMNS else 0):
        header = sheet.row(top)
        ends = [[k for k, name in enumerate(header) if fits_name(name, pattern)] for pattern in (FROM, TO)]
        body = sheet.rows(slice(top + 1, None))
        if list(map(len, ends)) == [1, 1] and body.codes[0, [*ends[0], *ends[1]]].all():
            others = [k for k in range(len(header)) if header[k] and k not in (*ends[0], *ends[1])]
            weights = [k for k in others if not np.isnan(sheet.texts.numbers(body.codes[:1, k])[0])]
            if len(weights) == 1:
                return _moves(body, ends[0][0], ends[1][0], weights[0])
    return None


def _moves(sheet: Sheet, origin: int, target: int, weight: int) -> Labelled:
    from scipy.sparse import coo_array

    weights = sheet.texts.numbers(sheet.codes[:, weight])
    sheet.texts.require_one_reading(sheet.codes[:, weight], sheet.place)
    for row in np.flatnonzero(~np.isfinite(weights) | ~sheet.codes[:, [origin, target]].all(axis=1))[:1].tolist():
        raise DataError(f"{sheet.place(row)}: a move needs two states and a finite number.")
    (rows, origins), (columns, targets) = (coded(sheet.column(end)) for end in (origin, target))
    pairs = rows.astype(np.int64) * len(targets) + columns
    order = np.argsort(pairs, kind="stable")
    for row in order[1:][np.diff(pairs[order]) == 0][:1].tolist():
        raise DataError(
            f'{sheet.place(row)}: the move from "{origins[rows[row]]}" to "{targets[columns[row]]}" is listed twice.'
        )
    lines = sheet.lines[np.unique(rows, return_index=True)[1]]
    states = functools.partial(states_of, style=sheet.texts.style)
    return Labelled(coo_array((weights, (rows, columns))), origins, targets, sheet.name, lines, states)
