"""Finding the matrix in a sheet: its block of numbers, and the labels above and beside it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, note
from procs.tables.labelled import Labelled, shared_labels
from procs.tables.names import FROM, TO, fits_name
from procs.tables.numbers import fraction, is_missing
from procs.tables.sheet import Sheet, read_sheet
from procs.tables.states import is_total, states_of, stem_of_numbered
from procs.tables.texts import coded

_MOST_CAPTIONS, _MOST_LABEL_COLUMNS, _MOST_EXACT_CELLS = 30, 3, 10**6
_FIT_INSTEAD = "For observed states, use MarkovChain.fit, or `procs fit`."
_NOTHING = re.compile(r"[-–—.·]*")


class _Block(NamedTuple):
    """Where the numbers are, and the labels of those rows and columns."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    row_labels: list[str] | None
    column_labels: list[str] | None


def read_matrix(path: str | os.PathLike[str]) -> Labelled:
    sheet = read_sheet(path)
    return _list_of_moves(sheet) or matrix_labelled_twice(sheet) or _matrix_by_shape(sheet)


def matrix_labelled_twice(sheet: Sheet) -> Labelled | None:
    """The matrix, if the sheet has a row and a column that name the same states."""
    height, width = sheet.codes.shape
    if height > 2 * width + 2 * _MOST_CAPTIONS:
        return None
    best, most = None, 0
    sides = {*range(min(width, _MOST_LABEL_COLUMNS)), *range(max(width - _MOST_LABEL_COLUMNS, 0), width)}
    tops = [row for row in range(min(height - 1, _MOST_CAPTIONS)) if _may_be_header(sheet, row)]
    columns = {side: sheet.column(side) for side in sorted(sides) if tops}
    for row in (row for row in tops if most < height - row - 1):  # a lower row cannot share more
        for header in _alignments(sheet, row):
            for side, labels in columns.items():
                below, beside = (
                    list(filter(None, labels[row + 1 :])),
                    list(filter(None, header[:side] + header[side + 1 :])),
                )
                if min(len(below), len(beside)) <= most:
                    continue
                shared = len(shared_labels(below, beside))
                has_corner = np.isnan(sheet.texts.style.value(header[side]))
                if has_corner and shared > most and _name_one_set(shared, below, beside):
                    best, most = (row, header, side), shared
    if best is None:
        return None
    row, header, side = best
    return _block_under(sheet, row, header, side, columns[side])


def _name_one_set(shared: int, rows: list[str], columns: list[str]) -> bool:
    fewer = min(len(rows), len(columns))
    return 2 * shared >= fewer and shared >= min(len(rows), 2) and 3 * len(set(rows)) >= 2 * len(rows)


def _may_be_header(sheet: Sheet, row: int) -> bool:
    values = sheet.texts.numbers(sheet.codes[row])
    return bool(np.isnan(values).any() and np.count_nonzero(sheet.codes[row]) > (len(values) > 2))


def _alignments(sheet: Sheet, row: int) -> list[list[str]]:
    """R, and whatever is laid out with spaces, writes no cell for the corner."""
    header = sheet.row(row)
    end = int(np.flatnonzero(sheet.codes[row])[-1]) + 1
    is_short = end < len(header) and 2 * np.count_nonzero(sheet.codes[row + 1 :, end]) > len(sheet.codes) - row - 1
    return [header, ["", *header[:-1]]] if is_short and header[0] else [header]


def _block_under(sheet: Sheet, top: int, header: list[str], side: int, labels: list[str]) -> Labelled | None:
    values = sheet.texts.numbers(sheet.codes)
    is_number = ~np.isnan(values)
    is_number[: top + 1] = is_number[:, side] = False
    if not is_number.any():
        return None
    named = shared_labels(labels[top + 1 :], [*header[:side], "", *header[side + 1 :]])
    after = top + 2 + max(named)
    is_number[after:] &= 2 * np.count_nonzero(is_number[after:], axis=1, keepdims=True) > len(named)  # not a footnote
    has_row, has_column = (np.logical_or.reduce(is_number, axis) for axis in (1, 0))
    has_row[[top + 1 + row for row in named]] = has_column[list(named.values())] = True
    rows, columns = np.flatnonzero(has_row), np.flatnonzero(has_column)
    paired = list(named.values())[:_MOST_CAPTIONS]
    if 2 * np.count_nonzero(is_number[:, paired]) < np.count_nonzero(sheet.codes[:, paired][rows]):
        return None
    # A margin of totals may have no label, and so may a column of row numbers.
    if not labels[rows[-1]] and labels[rows[0]]:
        labels[rows[-1]] = "Total" if _is_sum(values[rows][:, columns]) else ""
    if not header[columns[-1]] and _is_sum(values[rows][:, columns].T):
        header[columns[-1]] = "Total"
    columns = columns[(columns > side) | np.isin(columns, list(named.values()))] if side < columns[-1] else columns
    for row in (row for row in rows.tolist() if not labels[row]):
        raise DataError(f"{sheet.place(row)}: this row has numbers, but no label.")
    for column in (column for column in columns.tolist() if not header[column]):
        row = int(np.argmax(is_number[:, column]))
        raise DataError(f"{sheet.place(row)}: cell {column + 1} has a number, but the header has no label above it.")
    return _matrix(sheet, values, _Block(rows, columns, [labels[k] for k in rows], [header[k] for k in columns]))


def _is_sum(values: NDArray[np.float64]) -> bool:
    return len(values) > 2 and np.allclose(np.nansum(values[:-1], axis=0), np.nan_to_num(values[-1]), rtol=0.02)


def _matrix_by_shape(sheet: Sheet) -> Labelled:
    """Labels on one side or none; or on both, where one side only counts."""
    values = sheet.texts.numbers(sheet.codes)
    is_number = ~np.isnan(values)
    if not is_number.any():
        raise DataError(f"{sheet.name} has no numbers, so it is no matrix. {_FIT_INSTEAD}")
    counts, filled = np.count_nonzero(is_number, axis=1), np.count_nonzero(sheet.codes, axis=1)
    full = np.flatnonzero((2 * counts > counts.max()) | ((counts == filled) & (counts > 0)))
    rows = np.arange(full[0], full[-1] + 1)
    inside = slice(full[0], full[-1] + 1)
    numbers, cells = np.count_nonzero(is_number[inside], axis=0), np.count_nonzero(sheet.codes[inside], axis=0)
    numeric = np.flatnonzero((2 * numbers >= cells) & (numbers > 0))
    if not len(numeric):
        raise DataError(f"{sheet.name} has no column of numbers, so it is no matrix. {_FIT_INSTEAD}")
    columns = np.arange(numeric[0], numeric[-1] + 1)
    rows = rows[sheet.codes[inside, numeric[0] : numeric[-1] + 1].any(axis=1)]
    if len(rows) > 2 * len(columns) + 1:
        raise DataError(f"{sheet.name} has far more rows than columns, so it is no matrix. {_FIT_INSTEAD}")
    beside = [k for k in (columns[0] - 1, columns[-1] + 1) if 0 <= k < len(cells) and cells[k] >= max(len(rows) - 1, 1)]
    side = next((k for k in beside if len(set(sheet.column(k, rows))) == len(rows)), None)
    if side is not None and is_total(sheet.column(side, rows)[-1]):
        rows = rows[:-1]
    header = _header_above(sheet, rows[0], columns, side is None and len(columns) > len(rows))
    if header is None and len(rows) == len(columns) + 1 and _are_codes(values[rows[0], columns]):
        header, rows = sheet.row(rows[0]), rows[1:]
        if np.any(np.diff(values[rows[0] - 1, columns]) < 0) and side is None:
            raise DataError(
                f"{sheet.place(rows[0] - 1)}: the header's numbers are out of order, and the rows have no labels to "
                "show their own order. Add a column of labels."
            )
    if side is None and len(columns) == len(rows) + 1 and _are_row_numbers(values[rows, columns[0]]):
        side, columns = columns[0], columns[1:]
    labels = None if side is None else sheet.column(side, rows)
    return _matrix(sheet, values, _Block(rows, columns, labels, header and [header[k] for k in columns]))


def _header_above(sheet: Sheet, first: int, columns: NDArray[np.intp], is_numbered: bool) -> list[str] | None:
    """The nearest row that has a different label for each column, bar perhaps a column of row numbers."""
    for row in range(first - 1, max(first - _MOST_CAPTIONS, -1), -1):
        for header in reversed(_alignments(sheet, row)):
            header[columns[0]] = header[columns[0]].removeprefix("#").strip()
            labels = [header[k] for k in columns]
            if all(labels[is_numbered:]) and len(set(labels)) == len(labels):
                return header
    return None


def _are_codes(values: NDArray[np.float64]) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.rint(values)))) and len(set(values.tolist())) == len(values)


def _are_row_numbers(values: NDArray[np.float64]) -> bool:
    return len(values) > 1 and _are_codes(values) and bool(np.all(np.diff(values) == 1))


def _matrix(sheet: Sheet, values: NDArray[np.float64], block: _Block) -> Labelled:
    def part(grid: NDArray[Any]) -> NDArray[Any]:
        rows, columns = map(_as_slice, block[:2])
        return grid[rows][:, columns]

    codes, values, texts = part(sheet.codes), part(values), sheet.texts

    def place(cell: int) -> str:
        row, column = divmod(cell, codes.shape[1])
        name = f'"{block.column_labels[column]}"' if block.column_labels else block.columns[column] + 1
        return f"{sheet.place(block.rows[row])}, column {name}"

    texts.require_one_reading(codes, place)
    if (gaps := ~np.isfinite(values)).any():
        _fill_gaps(sheet, codes, values, gaps, place)
    if "/" in texts.sample and codes.size <= _MOST_EXACT_CELLS and (exact := texts.where(fraction, codes)).any():
        values = values.astype(object)
        values[exact] = [fraction(texts.text(code)) for code in codes[exact].tolist()]
    rows, columns = block.row_labels, block.column_labels
    if rows and columns and not shared_labels(rows, columns) and len(rows) == len(columns):
        # One side only counts, as V1, V2, … or 0, 1, … do, and the other has the names.
        if stem_of_numbered(columns) is not None and (stem_of_numbered(rows) is None or stem_of_numbered(columns)):
            columns = None
        elif stem_of_numbered(rows) is not None:
            rows = None
    return Labelled(
        values, rows, columns, sheet.name, sheet.lines[block.rows], lambda labels: states_of(labels, texts.style)
    )


def _as_slice(positions: NDArray[np.intp]) -> Any:
    """A slice copies nothing."""
    return slice(positions[0], positions[-1] + 1) if positions[-1] - positions[0] == len(positions) - 1 else positions


def _fill_gaps(
    sheet: Sheet, codes: NDArray[np.int32], values: NDArray[np.float64], gaps: NDArray[np.bool_], place: Any
) -> None:
    """An empty cell or a dash is 0. So is NA in a row that has no number, as 0/0 leaves for a state never seen."""
    cells, unknown = np.flatnonzero(gaps), codes[gaps]
    in_empty_row = np.logical_and.reduce(gaps, axis=1)[cells // codes.shape[1]]
    is_zero = sheet.texts.where(_NOTHING.fullmatch, unknown) | (in_empty_row & sheet.texts.where(is_missing, unknown))
    for k in np.flatnonzero(~is_zero)[:1].tolist():
        raise DataError(f"{place(cells[k])}: {sheet.texts.text(unknown[k])!r:.60} is not a finite number.")
    if not in_empty_row.all():
        count = np.count_nonzero(~in_empty_row)
        others = f", as were {count - 1:,} more such" if count > 1 else ""
        note(f"{place(cells[~in_empty_row][0])}: a cell with no number was read as 0{others}.")
    values[gaps] = 0


def _list_of_moves(sheet: Sheet) -> Labelled | None:
    """A row for each move, under a header such as `from,to,probability`."""
    for top in range(min(len(sheet.codes) - 1, _MOST_CAPTIONS) if sheet.codes.shape[1] < _MOST_CAPTIONS else 0):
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

    def states(labels: Sequence[str]) -> list[Any]:
        return states_of(labels, sheet.texts.style)

    return Labelled(coo_array((weights, (rows, columns))), origins, targets, sheet.name, lines, states)
