"""Numbers that were observed over time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from procs.errors import DataError, listing, note
from procs.tables import names
from procs.tables.columns import NUMBERS, Column, column_of, joined
from procs.tables.dates import MONTH_NUMBERS
from procs.tables.records import records_in
from procs.tables.sources import as_records, as_table, is_table, opened
from procs.tables.table import Table
from procs.tables.tracks import Tracks, in_order


def read_series(data: Any, options: Mapping[str, Any]) -> Tracks:
    """Tracks of finite values at times that rise. With no times, the records are one unit apart."""

    def choose(table: Table, columns: list[Column]) -> list[Column]:
        numeric = [column for column in columns if column.kind == NUMBERS and not column.is_called(names.IDENTITY)]
        numeric = numeric or [column for column in columns if column.kind == NUMBERS]
        return (
            numeric
            if numeric and "layout" in options
            else [_column_of_values(table, numeric or columns[:1] * (len(columns) == 1))]
        )

    data = opened(data)
    if is_table(data):
        records = records_in(
            _month_by_month(as_table(data, options, is_timed=True), options), options, choose, is_timed=True
        )
    else:
        records = as_records(data, options, is_timed=True)
    values = records.values.numbers(options.get("missing", ()))
    tracks = in_order(records, values, options, np.isnan(values))
    if tracks.times is None:
        tracks = tracks._replace(times=np.arange(len(tracks.values), dtype=np.float64), unit="steps")
    tracks = tracks.without_missing(np.isnan(tracks.values))
    is_repeat = tracks.follows & (tracks.gaps == 0)
    for row in np.flatnonzero(is_repeat & (np.diff(tracks.values) != 0))[:1].tolist():
        raise DataError(
            f"{tracks.column.place(row + 1)}: this value has the same time as another ({tracks.column.place(row)}). "
            "If there are several series, name their column with by=."
        )
    return tracks.kept(np.append(True, ~is_repeat)) if is_repeat.any() else tracks


def _month_by_month(table: Table, options: Mapping[str, Any]) -> Table:
    """A row for each month, from a row for each year with a column for each month."""
    months = {MONTH_NUMBERS.get(column.name.lower()): column for column in table.columns}
    if not set(range(1, 13)) <= set(months) or "column" in options or table.columns[0].kind != NUMBERS:
        return table
    years = table.columns[0].rows(np.repeat(np.arange(len(table.columns[0])), 12))
    values = joined([months[k] for k in range(1, 13)], by_rows=True)
    numbers = column_of(np.arange(len(values)) % 12 + 1, "month")
    return Table(table.name, [attrs.evolve(years, names=("year",)), numbers, values])


def _column_of_values(table: Table, columns: list[Column]) -> Column:
    if len(columns) > 1:
        columns = [column for column in columns if len(np.unique(column.keys())) > 1] or columns
    for pattern in names.VALUES if len(columns) > 1 else ():
        if len(called := [column for column in columns if column.is_called(pattern)]) == 1:
            note(f"{table.name}: the column {listing([called[0].title])} was used. For another, say column=.")
            return called[0]
    return table.only(columns, "the values", ', or fit them all as paths with layout="columns" or layout="rows"')
