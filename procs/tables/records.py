"""From a table to records: which columns hold the values, tell the time, and tell sequences apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, listing, note
from procs.tables import names
from procs.tables.clocks import Clock, find_clock
from procs.tables.columns import DATES, EMPTY, LABELS, NUMBERS, Column, column_of, joined
from procs.tables.dates import is_date
from procs.tables.numbers import is_number
from procs.tables.sources import Records, as_records, as_table, is_table
from procs.tables.states import stem_of_numbered
from procs.tables.table import Table

Chooser = Callable[[Table, list[Column]], list[Column]]
_ABOUT_COLUMNS = ("column", "by", "header")


def read_records(data: Any, options: Mapping[str, Any], choose: Chooser, is_timed: bool) -> Records:
    """`choose` picks the columns of values from those that are left: one, or several of a kind."""
    if is_table(data):
        return records_in(as_table(data, options), options, choose, is_timed)
    for name in filter(options.__contains__, _ABOUT_COLUMNS):
        raise DataError(f"{name}= is for a file or a DataFrame. This data has no named columns.")
    if options.get("layout") == "columns":
        data = data.T if isinstance(data, np.ndarray) else list(zip(*data, strict=False))
    return as_records(data, options.get("times", False if "dt" in options else None), is_timed)


def records_in(table: Table, options: Mapping[str, Any], choose: Chooser, is_timed: bool) -> Records:
    if not table.columns or not len(table.columns[0]):
        raise DataError(f"{table.name} has no rows of data.")
    wanted = options.get("column", [])
    chosen = [table.column(one, "column") for one in (wanted if isinstance(wanted, list | tuple) else [wanted])]
    by = table.column(options["by"], "by") if "by" in options else None
    taken = [*chosen, *([by] if by else [])]
    clock = (
        find_clock(table, options.get("times"), options, taken)
        if len(table.columns) > 1 or "times" in options
        else None
    )
    free = [column for column in table.columns if column not in (*taken, *(clock.parts if clock else ()))]
    free = [column for column in free if column.kind not in (EMPTY, DATES) or column.cells.dtype.kind == "m"]
    if by is None and len(free) + bool(chosen) > 1:
        by = next((column for column in free if column.is_called(names.IDENTITY) and _repeats(column)), None)
    free = [column for column in free if column is not by]
    if len(free) + bool(chosen) > 1:
        free = [column for column in free if not (column.position == 0 and is_counter(column))]
    if clock is None and "times" not in options and len(free) + bool(chosen) > 1:
        clock = _unnamed_clock(free, is_timed)
        free = [column for column in free if not clock or column not in clock.parts]
    if by is None and clock is not None and len(free) + bool(chosen) > 1:
        by = _telling_apart(clock.column, free)
        free = [column for column in free if column is not by]
    values = chosen or choose(table, free)
    if len(values) > 1:
        return _wide(table, values, clock, by, options)
    return Records(values[0], clock.column if clock else None, groups_of(by) if by else None)


def is_counter(column: Column) -> bool:
    """Whether it only numbers the rows."""
    if column.kind != NUMBERS or len(column) < 2:
        return False
    values = column.head.lenient_numbers()[:999]  # beyond, a thousands mark may be in the way
    has_no_name = column.name == "" or column.is_called("unnamed 0|index|x|n|no|row ?(names?)?|id|obs")
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1)) and (has_no_name or len(values) > 10)


def _repeats(column: Column) -> bool:
    return len(np.unique(column.head.keys())) < len(column.head) or (
        len(column) > len(column.head) and column.kind == LABELS and len(np.unique(column.keys())) < len(column)
    )


def _unnamed_clock(columns: Sequence[Column], is_timed: bool) -> Clock | None:
    """A first column of numbers that only rise, or only fall, beside at most one more of numbers."""
    first = columns[0]
    if first.kind != NUMBERS or len(first) < 3 or first.is_called(f"{names.IDENTITY}|{names.DURATION}"):
        return None
    steps = np.diff(first.head.lenient_numbers())
    is_ordered = np.all(steps > 0) or np.all(steps < 0)
    return Clock(first, (first,)) if is_ordered and (is_timed or len(first) > 10) else None


def _telling_apart(times: Column, columns: Sequence[Column]) -> Column | None:
    """Where most times come more than once: the first column in which such rows always differ."""
    if not _repeats(times) and len(times) == len(times.head):
        return None
    moments = times.lenient_numbers() if times.kind == NUMBERS else times.keys()
    if np.all(moments[1:] > moments[:-1]) or len(np.unique(moments)) > 0.7 * len(moments):
        return None
    for column in columns[:-1] if len(columns) > 1 else columns:
        keys = column.keys()
        order = np.lexsort((moments, keys))
        is_same = np.diff(keys[order]) == 0
        if 2 * is_same.sum() >= len(keys) and np.all(np.diff(moments[order])[is_same] != 0):
            note(f"each value in the column {listing([column.title])} was read as a sequence of its own.")
            return column
    return None


def groups_of(column: Column) -> NDArray[Any]:
    """A spreadsheet often names a sequence only in its first row."""
    keys = column.lenient_numbers() if column.kind == NUMBERS else column.keys()
    is_blank = column.cells == 0 if column.texts else np.isnan(keys)
    if column.kind == NUMBERS and (np.isnan(keys[~is_blank]).any() or np.nanmax(np.abs(keys)) >= 2**53):
        keys = column.keys()
    return keys[np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(keys))))] if is_blank.any() else keys


def _wide(
    table: Table, columns: list[Column], clock: Clock | None, by: Column | None, options: Mapping[str, Any]
) -> Records:
    """A sequence in each row, or in each column."""
    height, count = len(columns[0]), len(columns)
    titles = [column.name for column in columns]
    layout = table.layout or options.get("layout") or _likely_layout(table, columns, clock)
    if layout == "rows":
        is_clock = all(map(is_date, titles)) or (all(map(is_number, titles)) and len(set(titles)) == count)
        times = (
            column_of(titles * height, what="the header") if is_clock and options.get("times") is not False else None
        )
        return Records(joined(columns, by_rows=True), times, np.repeat(np.arange(height), count))
    within = np.zeros(height, int) if by is None else np.unique(groups_of(by), return_inverse=True)[1]
    times = None if clock is None else clock.column.rows(np.tile(np.arange(height), count))
    return Records(joined(columns, by_rows=False), times, (np.arange(count)[:, None] * height + within).ravel())


def _likely_layout(table: Table, columns: list[Column], clock: Clock | None) -> str:
    titles = [column.name for column in columns]
    stem = stem_of_numbered(titles)
    if clock is not None or (stem and names.fits_name(stem, names.IDENTITY)):
        return "columns"
    has_names = any(column.is_called(names.IDENTITY) for column in table.columns if column not in columns)
    is_timed = all(map(is_date, titles)) or (stem and names.fits_name(stem, f"{names.TIME}|[ymwd]|{names.STATE}"))
    is_ragged = columns[0].texts is not None and not titles[0] and not columns[-1].cells.all()
    if has_names or is_timed or is_ragged or (stem == "" and len(titles[0]) == 4):
        return "rows"
    layout, other = ("columns", "rows") if titles[0] and stem is None else ("rows", "columns")
    note(f'{table.name}: each {layout[:-1]} was read as a sequence. If it is each {other[:-1]}, say layout="{other}".')
    return layout
