"""The column of a table that tells the time, and the times that it tells."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.tables import names
from procs.tables.columns import DATES, NUMBERS, Column, column_of
from procs.tables.dates import (
    MONTH_NUMBERS,
    are_recent_serials,
    dates_in_numbers,
    from_parts,
    in_units,
    is_date,
    unit_named,
    with_centuries,
)
from procs.tables.numbers import Style
from procs.tables.table import Table


class Clock(NamedTuple):
    column: Column
    parts: Sequence[Column]  # the columns of the table that it is made of


class Times(NamedTuple):
    values: Floats  # NaN where there is none
    unit: str | None  # if they were dates


def find_clock(table: Table, choice: Any, options: Mapping[str, Any], taken: Sequence[Column] = ()) -> Clock | None:
    """`choice` is a column, the times themselves, False for none, or None to look for one."""
    if choice is False:
        return None
    free = [column for column in table.columns if column not in taken]
    if isinstance(choice, str | int):
        column = table.column(choice, "times")
        return with_time_of_day(column, free, options)
    if choice is not None:
        column = column_of(choice, what="the times")
        if len(column) != len(table.columns[0]):
            raise DataError(f"there are {len(column):,} times for the {len(table.columns[0]):,} rows of {table.name}.")
        return Clock(column, ())
    return _likely_clock(free, options)


def _likely_clock(columns: list[Column], options: Mapping[str, Any]) -> Clock | None:
    dated = [column for column in columns if column.kind == DATES and not _is_time_of_day(column)]
    if dated:
        return with_time_of_day(min(dated, key=lambda column: not column.is_called("time|date")), columns, options)
    if calendar := _from_calendar(columns):
        return calendar
    named = [column for column in columns if column.is_called(names.TIME) or column.kind == DATES]
    stems = collections.Counter(column.name.rstrip("0123456789") for column in named)
    # Columns such as time1, time2, … hold the values at those times.
    named = [column for column in named if stems[column.name.rstrip("0123456789")] == 1]
    if timed := [column for column in named if column.kind in (NUMBERS, DATES)]:
        best = max(timed, key=lambda column: (column.is_called("t|time|date"), len(np.unique(column.head.keys()))))
        return Clock(best, (best,))
    for column in (column for column in named if column.is_called(f"time|{names.DATE}")):
        note(f"{column.place(0)}: {column.text(0)!r:.60} is no date or number, so the rows were taken in their order.")
        return None
    return None


def _is_time_of_day(column: Column) -> bool:
    return column.kind == DATES and column.texts is not None and column.holds_lengths


def with_time_of_day(dates: Column, columns: Sequence[Column], options: Mapping[str, Any]) -> Clock:
    hours = [column for column in columns if column is not dates and _is_time_of_day(column)]
    if dates.kind != DATES or _is_time_of_day(dates) or len(hours) != 1:
        return Clock(dates, (dates,))
    days = dates.dates(options.get("dates")).astype("datetime64[D]")
    moments = days + (hours[0].dates(None) - np.datetime64("1970-01-01"))
    return Clock(attrs.evolve(dates, cells=moments, texts=None), (dates, hours[0]))


def _from_calendar(columns: Sequence[Column]) -> Clock | None:
    """Dates that are spread over columns for the year, the month or the quarter, the day, and so on."""
    found = {part: column for part, name in names.CALENDAR.items() for column in columns if column.is_called(name)}
    found = {part: column for part, column in found.items() if column.kind == NUMBERS or part in ("month", "quarter")}
    if not {"month", "quarter"} & set(found) or not {"year", "day"} & set(found):
        return None
    first = next(iter(found.values()))

    def part(name: str, default: int) -> Floats:
        if name not in found:
            return np.full(len(first), float(default))
        if found[name].kind == NUMBERS:
            return found[name].numbers()
        codes, labels = found[name].states()
        known = MONTH_NUMBERS | {f"q{k}": k for k in range(1, 5)}
        return np.array([*(known.get(str(label).lower(), np.nan) for label in labels), np.nan])[codes]

    months, days = part("month", 1) if "month" in found else 3 * part("quarter", 1) - 2, part("day", 1)
    has_leap_day = np.any((months == 2) & (days == 29))
    years = with_centuries(part("year", 2000 if has_leap_day else 2001))
    parts = np.stack([years, months, days, 3600 * part("hour", 0) + 60 * part("minute", 0) + part("second", 0)])
    moments = from_parts(*np.clip(np.nan_to_num(parts), -1e6, 1e6))
    for row in np.flatnonzero(np.isnat(moments) | np.isnan(parts).any(axis=0))[:1].tolist():
        raise DataError(f"{first.place(row)}: the {' and '.join(found)} of this row make no date. Name one in times=.")
    title = ", ".join(column.name for column in found.values())
    return Clock(attrs.evolve(first, cells=moments, texts=None, names=(title,)), tuple(found.values()))


def read_times(column: Column, options: Mapping[str, Any], by_calendar: bool = False) -> Times:
    """Dates are in years, and times of day or lengths of time in hours, unless the options name a unit."""
    missing = options.get("missing", ())
    if column.kind == DATES:
        unit = unit_named(options.get("unit", "hours" if _is_time_of_day(column) else "years"))
        moments = column.dates(options.get("dates"), missing)
        return Times(np.where(np.isnat(moments), np.nan, in_units(moments, unit, by_calendar)), unit)
    values = column.numbers(missing)
    known = np.flatnonzero(~np.isnan(values)) if np.isnan(values).any() else range(len(values))
    given = values if len(known) == len(values) else values[known]
    if not len(known):
        return Times(values, None)
    example = f"{column.place(int(known[0]))}: {column.text(int(known[0]))}"
    spelled = dates_in_numbers(given, "unit" in options or column.is_called(names.DATE))
    if spelled is None:
        if "unit" in options:
            raise DataError("unit= is for dates. These times are plain numbers, and keep their own unit.")
        if column.texts and are_recent_serials(given):
            note(f"{example} was read as a plain number. If it is a spreadsheet's date, give a unit=.")
        return Times(values, None)
    note(f"{example} was read as the date {spelled[0].astype('datetime64[D]')}.")
    unit = unit_named(options.get("unit", "years"))
    values[~np.isnan(values)] = in_units(spelled, unit, by_calendar)
    return Times(values, unit)


def read_watch(options: Mapping[str, Any], unit: str | None) -> tuple[float, float]:
    """`since` and `until` on the scale of the times, or infinite. Among dates, a year stands for its first day."""

    def moment(name: str, default: float) -> float:
        if name not in options:
            return default
        text = str(options[name]).strip()
        text = f"{text}-01-01" if unit and len(text) == 4 and text.isdecimal() else text
        if unit and is_date(text):
            return float(in_units(column_of([text], what=name).dates(options.get("dates")), unit)[0])
        if unit or np.isnan(value := Style().value(text)):
            raise DataError(f"{name}= must be {'a date' if unit else 'a number'}, as the times are, not {text!r:.40}.")
        return value

    since, until = moment("since", -np.inf), moment("until", np.inf)
    if since >= until:
        raise DataError("since= must come before until=.")
    return since, until
