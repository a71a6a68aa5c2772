"""The column of a table that tells the time, and the times that it tells."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, note
from procs.tables import names
from procs.tables.columns import DATES, NUMBERS, Column, column_of
from procs.tables.dates import MONTH_NUMBERS, dates_in_numbers, from_parts, in_units, is_clock, unit_named
from procs.tables.table import Table


class Clock(NamedTuple):
    column: Column
    parts: tuple[Column, ...]  # the columns of the table that it is made of


class Times(NamedTuple):
    values: NDArray[np.float64]  # NaN where there is none
    unit: str | None  # if they were dates


def find_clock(
    table: Table, choice: Any, options: Mapping[str, Any], taken: Sequence[Column] = (), option: str = "times"
) -> Clock | None:
    """`choice` is a column, the times themselves, False for none, or None to look for one."""
    if choice is False:
        return None
    free = [column for column in table.columns if column not in taken]
    if isinstance(choice, str | int):
        column = table.column(choice, option)
        return _with_time_of_day(column, free, options)
    if choice is not None:
        column = column_of(choice, what="the times")
        if len(column) != len(table.columns[0]):
            raise DataError(f"there are {len(column):,} times for the {len(table.columns[0]):,} rows of {table.name}.")
        return Clock(column, ())
    dated = [column for column in free if column.kind == DATES and not _is_time_of_day(column)]
    if dated:
        return _with_time_of_day(min(dated, key=lambda column: not column.is_called("time|date")), free, options)
    named = [
        column for column in free if column.kind == DATES or (column.kind == NUMBERS and column.is_called(names.TIME))
    ]
    if len(named) > 2 and len({column.name.rstrip("0123456789") for column in named}) == 1:
        return None  # time1, time2, … hold the values at those times
    if calendar := _from_calendar(free):
        return calendar
    best = min(named, key=lambda column: not column.is_called(f"t|time|timestamp|{names.DATE}"), default=None)
    return None if best is None else Clock(best, (best,))


def _is_time_of_day(column: Column) -> bool:
    return column.texts is not None and is_clock(column.text(0))


def _with_time_of_day(dates: Column, columns: Sequence[Column], options: Mapping[str, Any]) -> Clock:
    hours = [column for column in columns if column is not dates and column.kind == DATES and _is_time_of_day(column)]
    if dates.kind != DATES or _is_time_of_day(dates) or len(hours) != 1:
        return Clock(dates, (dates,))
    days = dates.dates(options.get("dates")).astype("datetime64[D]")
    moments = days + (hours[0].dates(None) - np.datetime64("1970-01-01"))
    return Clock(attrs.evolve(dates, cells=moments, texts=None), (dates, hours[0]))


def _from_calendar(columns: Sequence[Column]) -> Clock | None:
    """Dates that are spread over columns for the year, the month or quarter, and perhaps the day and the hour."""
    patterns = {"year": "year|yr|yyyy", "month": "month|mon?|mm", "quarter": "quarter|qtr", "day": "day|dy|dd"}
    patterns |= {"hour": "hour|hr|hh", "minute": "minute", "second": "second"}
    found = {part: column for part, pattern in patterns.items() for column in columns if column.is_called(pattern)}
    if "year" not in found or not {"month", "quarter"} & set(found):
        return None

    def part(name: str, default: int) -> NDArray[np.float64]:
        column = found.get(name)
        if column is None or (name == "day" and column.kind != NUMBERS):
            return np.full(len(found["year"]), float(default))
        if column.kind == NUMBERS:
            return column.numbers()
        codes, labels = column.states()
        known = MONTH_NUMBERS | {f"q{k}": k for k in range(1, 5)}
        return np.array([*(known.get(str(label).lower(), np.nan) for label in labels), np.nan])[codes]

    months = part("month", 1) if "month" in found else 3 * part("quarter", 1) - 2
    seconds = 3600 * part("hour", 0) + 60 * part("minute", 0) + part("second", 0)
    moments = from_parts(*(np.nan_to_num(values) for values in (part("year", 0), months, part("day", 1), seconds)))
    for row in np.flatnonzero(np.isnat(moments) | np.isnan(part("year", 0)))[:1].tolist():
        raise DataError(f"{found['year'].place(row)}: the year, month and day of this row make no date.")
    title = ", ".join(column.name for column in found.values())
    return Clock(attrs.evolve(found["year"], cells=moments, texts=None, names=(title,)), tuple(found.values()))


def read_times(column: Column, options: Mapping[str, Any], by_calendar: bool = False) -> Times:
    unit, missing = unit_named(options.get("unit", "years")), options.get("missing", ())
    if column.kind == DATES:
        moments = column.dates(options.get("dates"), missing)
        return Times(np.where(np.isnat(moments), np.nan, in_units(moments, unit, by_calendar)), unit)
    values = column.numbers(missing)
    known = ~np.isnan(values)
    is_date = column.is_called(names.DATE)
    spelled = (
        dates_in_numbers(values[known], is_date)
        if known.any() and (is_date or np.all(values[known] > 1.6e7) or column.is_called("|(year ?)?month|yyyymm"))
        else None
    )
    if spelled is None:
        if "unit" in options:
            raise DataError("unit= is for dates. These times are plain numbers, and keep their own unit.")
        return Times(values, None)
    first = int(np.argmax(known))
    note(f"{column.place(first)}: {column.text(first)} was read as the date {spelled[0].astype('datetime64[D]')}.")
    values[known] = in_units(spelled, unit, by_calendar)
    return Times(values, unit)
