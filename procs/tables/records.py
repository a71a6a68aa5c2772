"""From a table to records: which columns hold the values, tell the time, and tell sequences apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import listing, note
from procs.tables import names
from procs.tables.clocks import Clock, find_clock
from procs.tables.columns import DATES, EMPTY, LABELS, NUMBERS, Column, column_of, joined
from procs.tables.dates import is_date
from procs.tables.numbers import is_number
from procs.tables.sources import Records
from procs.tables.states import stem_of_numbered
from procs.tables.table import Table

Chooser = Callable[[Table, list[Column]], list[Column]]
_SHORT, _FEW_COLUMNS = 10, 3


def records_in(table: Table, options: Mapping[str, Any], choose: Chooser, is_timed: bool) -> Records:
    """`choose` picks the values from the columns that have no other part: one column, or several of a kind."""
    chosen, by = (table.chosen(options, option) for option in ("column", "by"))
    clock = None
    if len(table.columns) > 1 or "times" in options:
        clock = find_clock(table, options.get("times"), options, [*chosen, *by])
    taken = [*chosen, *by, *(clock.parts if clock else ())]
    free = [column for column in table.columns if column not in taken and column.kind not in (EMPTY, DATES)]

    def spare() -> list[Column]:
        """The columns that can be given another part, as long as one is left for the values."""
        return free if len(free) + bool(chosen) > 1 else []

    def take(columns: Sequence[Column]) -> list[Column]:
        free[:] = [column for column in free if column not in columns]
        return list(columns)

    take(list(filter(is_counter, spare()))[:1])
    by = by or take(list(filter(is_identity, spare()))[:1])
    if not (clock or by or table.layout or "layout" in options):
        by = take(_in_blocks(spare()))
    if clock is None and "times" not in options and spare() and _is_unnamed_clock(free[0], by, is_timed):
        clock = Clock(free[0], take(free[:1]))
    if clock and not by and spare():
        by = take(_telling_apart(clock.column, free))
    values = chosen or choose(table, free)
    if len(values) > 1:
        return _wide(table, values, clock, by, options, is_timed)
    return Records(values[0], clock.column if clock else None, groups_of(by), source_of(values[0], clock, by))


def source_of(values: Column, clock: Clock | None, by: Sequence[Column]) -> str:
    """The columns that were used, for the user to check."""
    parts = {"in": [values], "by": by, "at": [clock.column] if clock else []}
    named = {word: [column.name for column in columns if column.name] for word, columns in parts.items()}
    return " ".join(f"{word} {listing(titles)}" for word, titles in named.items() if titles)


def is_counter(column: Column) -> bool:
    """Whether it only numbers the rows, of which some may since have been dropped."""
    if column.kind != NUMBERS or len(column) < 2 or (column.name and not column.is_called(names.ROW_NUMBER)):
        return False
    values = column.head.lenient_numbers()
    steps, is_from_the_top = np.diff(values), values[0] in (0, 1)
    if not column.name and len(values) <= _SHORT:
        return column.position == 0 and is_from_the_top and bool(np.all(steps == 1))
    return bool(
        np.mean(steps == 1) > 0.8 or (is_from_the_top and column.name and np.all(steps > 0) and _are_whole(values))
    )


def _are_whole(values: Floats) -> bool:
    return np.array_equal(values, np.rint(values), equal_nan=True)


def is_identity(column: Column) -> bool:
    """Whether it is named as one, and gives some sequence more than one row."""
    if not column.is_called(names.IDENTITY) or column.is_called(names.STATE):
        return False
    return any(len(np.unique(keys_of(part))) < len(part) for part in (column.head, column))


def _in_blocks(columns: Sequence[Column]) -> list[Column]:
    """The first of a few columns, if each of its values fills one block of rows, as the name of a sequence does."""
    if not 0 < len(columns) <= _FEW_COLUMNS or columns[0].is_called(f"{names.STATE}|.*\\d"):
        return []
    keys = keys_of(columns[0])
    firsts = keys[np.append(True, keys[1:] != keys[:-1])]
    if not 1 < len(firsts) <= len(keys) / 3 or len(np.unique(firsts)) < len(firsts):
        return []
    note(f"each value of the column {listing([columns[0].title])} was read as a sequence, since it fills one block.")
    return [columns[0]]


def _is_unnamed_clock(column: Column, by: Sequence[Column], is_timed: bool) -> bool:
    """Numbers that only rise, or only fall, within each sequence, and for longer than states would."""
    if column.kind != NUMBERS or column.is_called(f"{names.IDENTITY}|{names.DURATION}"):
        return False
    steps, groups = np.diff(column.head.lenient_numbers()), groups_of([other.head for other in by])
    steps = steps if groups is None else steps[groups[1:] == groups[:-1]]
    return len(steps) >= (2 if is_timed else _SHORT) and bool(np.all(steps > 0) or np.all(steps < 0))


def _telling_apart(times: Column, columns: Sequence[Column]) -> list[Column]:
    """Where most times come more than once: the first column in which such rows always differ, if there is one."""
    moments = keys_of(times)
    if np.all(moments[1:] > moments[:-1]) or len(np.unique(moments)) > 0.7 * len(moments):
        return []
    for column in columns:
        if column.is_called(names.STATE) or not (column.kind == LABELS or _are_whole(column.head.lenient_numbers())):
            continue
        keys = keys_of(column)
        order = np.lexsort((moments, keys))
        is_same = np.diff(keys[order]) == 0
        if 2 * is_same.sum() >= len(keys) and np.all(np.diff(moments[order])[is_same] != 0):
            note(f"times repeat, so each value of the column {listing([column.title])} was read as a sequence.")
            return [column]
    return []


def keys_of(column: Column) -> NDArray[Any]:
    """Numbers that are equal just where the cells are; for a column of numbers, those themselves."""
    if column.kind == NUMBERS and np.all(np.abs(values := column.lenient_numbers()) < 2**53):
        return values
    return column.keys()


def groups_of(columns: Sequence[Column]) -> NDArray[Any] | None:
    """A number for each row's sequence. A spreadsheet often names a sequence only in its first row."""
    groups = None
    for column in columns:
        keys, is_blank = keys_of(column), column.blanks()
        if is_blank.any():
            keys = keys[np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(keys))))]
        groups = keys if groups is None else _ranks(groups) * len(keys) + _ranks(keys)
    return groups


def _ranks(keys: NDArray[Any]) -> NDArray[np.intp]:
    return np.unique(keys, return_inverse=True)[1]


def _wide(
    table: Table,
    columns: list[Column],
    clock: Clock | None,
    by: list[Column],
    options: Mapping[str, Any],
    is_timed: bool,
) -> Records:
    """A sequence in each row, or in each column."""
    if len({column.name.rstrip("0123456789") for column in columns}) == 1 and "column" not in options:
        columns = sorted(columns, key=lambda column: (len(column.name), column.name))  # t1, t2, …, t10
    height, count, titles = len(columns[0]), len(columns), [column.name for column in columns]
    layout = table.layout or options.get("layout") or _likely_layout(table, columns, clock)
    source = f"in the {layout}"
    if layout == "rows":
        has_times = all(map(is_date, titles)) or (is_timed and all(map(is_number, titles)))
        header = column_of(titles, what="the header") if has_times and options.get("times") is not False else None
        times = header.rows(np.tile(np.arange(count), height)) if header else None
        return Records(joined(columns, by_rows=True), times, np.arange(height, dtype=np.int32).repeat(count), source)
    within = np.zeros(height, int) if (groups := groups_of(by)) is None else _ranks(groups)
    times = clock.column.rows(np.tile(np.arange(height), count)) if clock else None
    return Records(joined(columns, by_rows=False), times, (np.arange(count)[:, None] * height + within).ravel(), source)


def _likely_layout(table: Table, columns: list[Column], clock: Clock | None) -> str:
    titles = [column.name for column in columns]
    stem = stem_of_numbered(titles)
    if stem and names.fits_name(stem, names.IDENTITY):
        return "columns"
    has_names = any(column.is_called(names.IDENTITY) for column in table.columns if column not in columns)
    are_years = all(title.isdecimal() and len(title) == 4 for title in titles)
    are_steps = bool(stem) and names.fits_name(str(stem), f"{names.TIME}|[ymwd]")
    is_ragged = not titles[-1] and columns[-1].blanks().any() and not columns[0].blanks().any()
    if are_years or are_steps or all(map(is_date, titles)) or (clock is None and (has_names or is_ragged)):
        return "rows"
    if clock is not None and not has_names:
        return "columns"
    layout, other = ("columns", "rows") if titles[0] and stem is None and not has_names else ("rows", "columns")
    note(f'{table.name}: each {layout[:-1]} was read as a sequence. If it is each {other[:-1]}, say layout="{other}".')
    return layout
