"""The times of events, and how long they were watched for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, note
from procs.tables import names
from procs.tables.clocks import find_clock, read_times
from procs.tables.columns import DATES, NUMBERS, Column, column_of
from procs.tables.dates import in_units, is_date
from procs.tables.numbers import Style
from procs.tables.records import groups_of, is_counter, read_records
from procs.tables.sources import Records, as_table, is_paths, is_table, opened
from procs.tables.table import Table


class Events(NamedTuple):
    """Sequences of rising times, end to end: number k is `times[bounds[k]:bounds[k + 1]]`, watched until `until[k]`.

    Without `since`, each watch began at its first event, which therefore says nothing about the rate.
    """

    times: NDArray[np.float64]
    bounds: NDArray[np.intp]
    since: NDArray[np.float64] | None
    until: NDArray[np.float64]
    unit: str | None = None
    source: str = ""

    @property
    def beginnings(self) -> NDArray[np.float64]:
        return self.times[self.bounds[:-1]] if self.since is None else self.since

    @property
    def counted(self) -> int:
        return len(self.times) - len(self.until) * (self.since is None)

    @property
    def span(self) -> float:
        return float(np.sum(self.until - self.beginnings))


class Tallies(NamedTuple):
    """The number of events in each of some periods of one length."""

    counts: NDArray[np.float64]
    length: float
    unit: str | None
    source: str


def read_events(data: Any, options: Mapping[str, Any]) -> Events | Tallies:
    if is_paths(data):
        return _from_paths(data)
    data = opened(data)
    if is_table(data):
        table = as_table(data, options)
        column = _column_of_times(table, options)
        if tallies := _tallies(table, column, options):
            return tallies
        records = Records(column, groups=groups_of(table.column(options["by"], "by")) if "by" in options else None)
    else:
        records = read_records(data, options, lambda _, columns: columns, is_timed=False)
    column, (times, unit) = records.values, read_times(records.values, options)
    groups = np.zeros(len(times), np.int8) if records.groups is None else records.groups
    if (is_missing := np.isnan(times)).any():
        rows = np.flatnonzero(~is_missing)
        note(f"{column.place(int(np.argmax(is_missing)))}: a missing time was skipped ({is_missing.sum():,} in all).")
        times, groups, column = times[rows], groups[rows], column.rows(rows)
    if len(times) < 2 - ("since" in options):
        raise DataError("a rate cannot be fitted to fewer than two events, unless since= and until= give the watch.")
    if records.groups is not None:
        order = np.argsort(groups, kind="stable")
        times, groups, column = times[order], groups[order], column.rows(order)
    bounds = np.concatenate([[0], np.flatnonzero(groups[1:] != groups[:-1]) + 1, [len(times)]])
    sequences = np.split(times, bounds[1:-1])
    if _are_gaps(column, times, bounds, unit, options):
        sequences = [np.append(0, np.cumsum(gaps)) for gaps in sequences]
    since, until = (_moment(name, options, unit) for name in ("since", "until"))
    return _watched([np.sort(one) for one in sequences], since, until)._replace(unit=unit, source=column.name)


def _column_of_times(table: Table, options: Mapping[str, Any]) -> Column:
    if "column" in options:
        clock = find_clock(table, options["column"], options, option="column")
    else:
        gaps = [column for column in table.columns if column.kind == NUMBERS and column.is_called(names.DURATION)]
        clock = None if options.get("gaps") else find_clock(table, None, options)
    if clock is not None and not (clock.column.name == "index" and clock.column.kind == NUMBERS):
        return clock.column
    numeric = [column for column in table.columns if column.kind == NUMBERS and column.name != "index"]
    numeric = [
        column for column in numeric if not is_counter(column) and not column.is_called(names.IDENTITY)
    ] or numeric
    rising = [
        column for column in numeric if np.all(np.diff(column.lenient_numbers()) >= 0) and not options.get("gaps")
    ]
    return table.only(rising or gaps or numeric or table.columns[:1] * (len(table.columns) == 1), "the times of events")


def _tallies(table: Table, clock: Column, options: Mapping[str, Any]) -> Tallies | None:
    """Times that are evenly spaced are those of periods, and not of events."""
    others = [
        column for column in table.columns if column.kind == NUMBERS and column is not clock and not is_counter(column)
    ]
    others = [column for column in others if not column.is_called(f"{names.TIME}|{names.IDENTITY}")]
    if "counts" not in options and (not others or len(clock) < 5 or "gaps" in options):
        return None
    if "counts" in options and clock is table.column(options["counts"], "counts"):
        return Tallies(_given(clock.counts()), 1.0, "steps", clock.name)
    times, unit = read_times(clock, options, by_calendar=True)
    gaps = np.diff(np.sort(times[~np.isnan(times)]))
    usual = float(np.median(gaps)) if len(gaps) else 0.0
    if usual == 0 or np.mean(np.abs(gaps / usual - 1) < 1e-3) < 0.7:
        if "counts" in options:
            raise DataError(f"{table.name}: counts= needs one row for each period, and periods of one length.")
        return None
    column = table.column(options["counts"], "counts") if "counts" in options else None
    column = column or table.only(others, "counts of events, since the times are evenly spaced", option="counts")
    since, until = (_moment(name, options, unit) for name in ("since", "until"))
    slack = usual / 4  # the periods' own times may be by the calendar
    is_inside = (times >= (-np.inf if since is None else since - slack)) & (
        times < (np.inf if until is None else until - slack)
    )
    return Tallies(_given(column.counts()[is_inside]), usual, unit, column.name)


def _given(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    if (is_missing := np.isnan(counts)).any():
        note(f"periods with no count were left out ({np.count_nonzero(is_missing):,} in all).")
    return counts[~is_missing]


def _are_gaps(
    column: Column, times: NDArray[np.float64], bounds: NDArray[np.intp], unit: str | None, options: Mapping[str, Any]
) -> bool:
    are_gaps = options.get("gaps")
    if are_gaps is None:
        steps = np.delete(np.diff(times), bounds[1:-1] - 1)
        is_ordered = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)) <= 0.05 * len(steps)
        are_gaps = (column.cells.dtype.kind == "m" and not is_ordered) or (
            column.kind != DATES and column.is_called(names.DURATION)
        )
        if not (are_gaps or is_ordered or unit or column.is_called(names.DATE)):
            raise DataError(
                f"{column.place(int(np.argmax(np.diff(times) < 0)) + 1)}: the numbers are not in order. If they are "
                "the gaps between events, say gaps=True; if they are times, gaps=False."
            )
    if are_gaps and unit and column.cells.dtype.kind != "m" and not column.text(0).count(":"):
        raise DataError("these are dates, so they cannot be the gaps between events.")
    for row in np.flatnonzero(times < 0)[:1].tolist() if are_gaps else ():
        raise DataError(f"{column.place(row)}: a gap between events cannot be negative, but it is {column.text(row)}.")
    return bool(are_gaps)


def _moment(name: str, options: Mapping[str, Any], unit: str | None) -> float | None:
    """`since` or `until`, on the scale of the times. Among dates, a year stands for its first day."""
    if name not in options:
        return None
    text = str(options[name]).strip()
    text = f"{text}-01-01" if unit and len(text) == 4 and text.isdecimal() else text
    if unit and is_date(text):
        return float(in_units(column_of([text], what=name).dates(options.get("dates")), unit)[0])
    if unit or not np.isfinite(value := Style().value(text)):
        raise DataError(f"{name} must be {'a date' if unit else 'a number'}, as the times are, not {text!r:.40}.")
    return value


def _watched(sequences: list[NDArray[np.float64]], since: float | None, until: float | None) -> Events:
    low, high = -np.inf if since is None else since, np.inf if until is None else until
    if low >= high:
        raise DataError("since must come before until.")
    kept = [times[np.searchsorted(times, low) : np.searchsorted(times, high, "right")] for times in sequences]
    kept = [times for times in kept if len(times) or None not in (since, until)]
    if not kept:
        raise DataError("no event lies between since and until.")
    return Events(
        np.concatenate(kept),
        np.cumsum([0, *map(len, kept)]),
        None if since is None else np.full(len(kept), since),
        np.array([times[-1] if until is None else until for times in kept]),
    )


def _from_paths(paths: Any) -> Events:
    if not isinstance(paths.times, list) or paths.fields or paths.labels:
        raise DataError("these paths do not hold the times of a count's events. Sample it with neither times= nor dt=.")
    sequences = [times[1:][np.diff(values) != 0] for times, values in zip(paths.times, paths.values, strict=True)]
    bounds = np.cumsum([0, *map(len, sequences)])
    return Events(
        np.concatenate(sequences), bounds, np.zeros(len(sequences)), np.minimum(paths.stop_times, paths.until)
    )
