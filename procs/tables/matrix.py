"""Finding the matrix in a sheet: its block of numbers, and the labels above and beside it."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.tables.edge_list import matrix_of_listed_moves
from procs.tables.labelled import Labelled, shared_labels
from procs.tables.numbers import fraction, is_missing
from procs.tables.sheet import Sheet, read_sheet
from procs.tables.states import is_total, states_of, stem_of_numbered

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
    return matrix_of_listed_moves(sheet) or matrix_labelled_twice(sheet) or _matrix_by_shape(sheet)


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
                below = list(filter(None, labels[row + 1 :]))
                beside = list(filter(None, header[:side] + header[side + 1 :]))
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
    # A margin of totals may have no label. Numbers to the left of the labels only number the rows.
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


def _is_sum(values: Floats) -> bool:
    return len(values) > 2 and np.allclose(np.nansum(values[:-1], axis=0), np.nan_to_num(values[-1]), rtol=0.02)


def _numbers_in(sheet: Sheet, is_number: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and the columns of the block that is mostly numbers."""
    counts, filled = np.count_nonzero(is_number, axis=1), np.count_nonzero(sheet.codes, axis=1)
    full = np.flatnonzero((2 * counts > counts.max()) | (counts == filled))
    inside = slice(full[0], full[-1] + 1) if len(full) else slice(0)
    numbers, cells = np.count_nonzero(is_number[inside], axis=0), np.count_nonzero(sheet.codes[inside], axis=0)
    numeric = np.flatnonzero((2 * numbers >= cells) & (numbers > 0))
    if not len(numeric):
        raise DataError(f"{sheet.name} has no block of numbers, so it is no matrix. {_FIT_INSTEAD}")
    rows = inside.start + np.flatnonzero(sheet.codes[inside, numeric[0] : numeric[-1] + 1].any(axis=1))
    columns = np.arange(numeric[0], numeric[-1] + 1)
    if len(rows) > 2 * len(columns) + 1:
        raise DataError(f"{sheet.name} has far more rows than columns, so it is no matrix. {_FIT_INSTEAD}")
    return rows, columns


def _matrix_by_shape(sheet: Sheet) -> Labelled:
    """Labels on one side or none; or on both, where they are spelled differently."""
    values = sheet.texts.numbers(sheet.codes)
    rows, columns = _numbers_in(sheet, ~np.isnan(values))
    beside = [k for k in (columns[0] - 1, columns[-1] + 1) if 0 <= k < values.shape[1] and sheet.codes[rows[-1], k]]
    side = next((k for k in beside if len(set(sheet.column(k, rows))) == len(rows)), None)
    if side is not None and len(rows) > len(columns) and is_total(sheet.column(side, rows)[-1]):
        rows = rows[:-1]
    header = _header_above(sheet, rows[0], columns, side is None and len(columns) > len(rows))
    if header is None and _has_numbers_for_a_header(values, rows, columns):
        if np.any(np.diff(values[rows[0], columns]) < 0) and side is None:
            raise DataError(
                f"{sheet.place(rows[0])}: the header's numbers are out of order, and the rows have no labels to show "
                "their own order. Add a column of labels."
            )
        header, rows = sheet.row(rows[0]), rows[1:]
    if side is None and len(columns) == len(rows) + 1 and _count_up(values[rows, columns[0]]):
        side, columns = columns[0], columns[1:]
    labels = None if side is None else sheet.column(side, rows)
    return _matrix(sheet, values, _Block(rows, columns, labels, header and [header[k] for k in columns]))


def _has_numbers_for_a_header(values: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> bool:
    """There is one row too many; or the first counts up over rows of probabilities, of which some may be left out."""
    first = values[rows[0], columns]
    if len(rows) == len(columns) + 1:
        return _are_codes(first)
    return len(rows) > 2 and _count_up(first) and bool(np.isclose(values[rows[1], columns].sum(), 1, atol=0.02))


def _header_above(sheet: Sheet, first: int, columns: NDArray[np.intp], is_numbered: bool) -> list[str] | None:
    """The nearest row that has a different label for each column, bar perhaps a column of row numbers."""
    for row in range(first - 1, max(first - _MOST_CAPTIONS, -1), -1):
        for header in reversed(_alignments(sheet, row)):
            header[columns[0]] = header[columns[0]].removeprefix("#").strip()
            labels = [header[k] for k in columns]
            if all(labels[is_numbered:]) and len(set(labels)) == len(labels):
                return header
    return None


def _are_codes(values: Floats) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.rint(values)))) and len(set(values.tolist())) == len(values)


def _count_up(values: Floats) -> bool:
    return len(values) > 1 and _are_codes(values) and bool(np.all(np.diff(values) == 1))


def _matrix(sheet: Sheet, values: Floats, block: _Block) -> Labelled:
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
    states = functools.partial(states_of, style=texts.style)
    return Labelled(values, rows, columns, sheet.name, sheet.lines[block.rows], states)


def _as_slice(positions: NDArray[np.intp]) -> Any:
    """A slice copies nothing."""
    return slice(positions[0], positions[-1] + 1) if positions[-1] - positions[0] == len(positions) - 1 else positions


def _fill_gaps(
    sheet: Sheet,
    codes: NDArray[np.int32],
    values: Floats,
    gaps: NDArray[np.bool_],
    place: Callable[[int], str],
) -> None:
    """An empty cell or a dash is 0. So is NA in a row that has no number, as 0/0 leaves for a state never seen."""
    cells, unknown = np.flatnonzero(gaps), codes[gaps]
    in_empty_row = np.logical_and.reduce(gaps, axis=1)[cells // codes.shape[1]]
    is_zero = sheet.texts.where(_NOTHING.fullmatch, unknown) | (in_empty_row & sheet.texts.where(is_missing, unknown))
    for k in np.flatnonzero(~is_zero)[:1].tolist():
        raise DataError(f"{place(int(cells[k]))}: {sheet.texts.text(unknown[k])!r:.60} is not a finite number.")
    if not in_empty_row.all():
        count = np.count_nonzero(~in_empty_row)
        others = f", as were {count - 1:,} more such" if count > 1 else ""
        note(f"{place(int(cells[~in_empty_row][0]))}: a cell with no number was read as 0{others}.")
    values[gaps] = 0
