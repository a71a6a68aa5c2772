"""The times of events, and how long they were watched for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError, listing, note
from procs.tables import names
from procs.tables.clocks import Clock, Times, find_clock, read_times, read_watch, with_time_of_day
from procs.tables.columns import NUMBERS, Column
from procs.tables.records import groups_of, is_counter, is_identity, keys_of, source_of
from procs.tables.sources import INDEX, Records, as_records, as_table, is_paths, is_table, opened
from procs.tables.table import Table
from procs.tables.tallies import Tallies, find_tallies, tallies_of

_MOST_DISORDER = 0.05


class Events(NamedTuple):
    """Sequences of rising times, end to end: number k is `times[bounds[k]:bounds[k + 1]]`, watched until `until[k]`.

    Without `since`, each watch began at its first event, which therefore says nothing about the rate.
    """

    times: Floats
    bounds: NDArray[np.intp]
    since: Floats | None
    until: Floats
    unit: str | None = None
    source: str = ""

    @property
    def beginnings(self) -> Floats:
        return self.times[self.bounds[:-1]] if self.since is None else self.since

    @property
    def counted(self) -> int:
        return len(self.times) - len(self.until) * (self.since is None)

    @property
    def span(self) -> float:
        return float(np.sum(self.until - self.beginnings))


def read_events(data: Any, options: Mapping[str, Any]) -> Events | Tallies:
    if is_paths(data):
        return _from_paths(data, options)
    data = opened(data)
    if not is_table(data):
        records = as_records(data, options, is_timed=False)
        if options.get("counts"):
            return tallies_of(records.values)
        return _from_records(records, read_times(records.values, options), options)
    table = as_table(data, options, is_timed=bool(options.get("counts")))
    counts = table.columns[:1] if options.get("counts") is True else table.chosen(options, "counts")
    clock = find_clock(table, None, options, counts)
    if counts and clock is None and "column" not in options:
        return tallies_of(counts[0])
    column, by = _column_of_times(table, clock, options), table.chosen(options, "by")
    times = read_times(column, options)
    if "gaps" not in options and (tallies := find_tallies(table, column, times, counts, options)):
        return tallies
    if not by and np.any(is_back := np.diff(times.values) < 0):
        others = (other for other in table.columns if other is not column and is_identity(other))
        by = [other for other in others if _begin_sequences(is_back, other)][:1]
    return _from_records(Records(column, None, groups_of(by), source_of(column, None, by)), times, options)


def _begin_sequences(is_back: NDArray[np.bool_], identity: Column) -> bool:
    """Whether the times go back only where another sequence begins."""
    is_new = np.diff(keys_of(identity)) != 0
    return bool(is_new[is_back].all() and is_new.mean() < 0.5)


def _column_of_times(table: Table, clock: Clock | None, options: Mapping[str, Any]) -> Column:
    if chosen := table.chosen(options, "column"):
        return with_time_of_day(table.only(chosen, "the times of events"), table.columns, options).column
    numeric = [column for column in table.columns if column.kind == NUMBERS and column.name != INDEX]
    gaps = [column for column in numeric if column.is_called(names.DURATION)]
    is_index = clock is not None and clock.column.name == INDEX and clock.column.kind == NUMBERS
    if clock is not None and not is_index and not (options.get("gaps") and gaps):
        return clock.column
    numeric = [column for column in numeric if not (is_counter(column) or column.is_called(names.IDENTITY))] or numeric
    if len(numeric) > 1 and not gaps and not options.get("gaps") and _rises(numeric[0]):
        note(f"{table.name}: the times were taken from the column {listing([numeric[0].title])}, since it rises.")
        return numeric[0]
    lone = table.columns if len(table.columns) == 1 else []
    return table.only(gaps or numeric or lone, "the times of events")


def _rises(column: Column) -> bool:
    steps = np.diff(column.lenient_numbers())
    return bool(np.all(steps >= 0) and 2 * np.count_nonzero(steps) > len(steps))


def _from_records(records: Records, read: Times, options: Mapping[str, Any]) -> Events:
    column, (times, unit) = records.values, read
    rows = np.flatnonzero(~np.isnan(times))
    if skipped := len(times) - len(rows):
        note(f"{column.place(int(np.argmax(np.isnan(times))))}: a missing time was skipped ({skipped:,} in all).")
    if not len(rows):
        raise DataError("the data has no event.")
    cuts: Any = []
    if records.groups is not None:
        rows = rows[np.argsort(records.groups[rows], kind="stable")]
        groups = records.groups[rows]
        cuts = np.searchsorted(groups, (np.arange(records.sequences) if records.sequences else np.unique(groups))[1:])
    column, times = column.rows(rows), times[rows]
    are_gaps = options["gaps"] if "gaps" in options else _are_gaps(column, times, cuts, unit)
    if are_gaps and unit and not column.holds_lengths:
        raise DataError("these are dates, so they cannot be the gaps between events.")
    for row in np.flatnonzero((times < 0) & are_gaps)[:1].tolist():
        raise DataError(f"{column.place(row)}: a gap between events cannot be negative, but it is {column.text(row)}.")
    sequences = [np.append(0, np.cumsum(one)) if are_gaps else np.sort(one) for one in np.split(times, cuts)]
    return _watched(sequences, *read_watch(options, unit))._replace(unit=unit, source=records.source)


def _are_gaps(column: Column, times: Floats, cuts: Any, unit: str | None) -> bool:
    if unit and not column.holds_lengths:
        return False
    if column.is_called(names.DURATION):
        return True
    steps = np.diff(times)
    steps[[cut - 1 for cut in cuts if 0 < cut < len(times)]] = 0
    is_back = steps < 0 if np.count_nonzero(steps < 0) <= np.count_nonzero(steps > 0) else steps > 0
    if is_back.any():
        place = column.place(int(np.argmax(is_back)) + 1)
        if is_back.mean() > _MOST_DISORDER:
            raise DataError(
                f"{place}: the numbers are not in order. If they are times of events, say gaps=False; if they are the "
                "gaps between events, gaps=True; and if they count the events of each period, name them in counts=."
            )
        note(f"{place}: this time is out of order, so all were sorted. If a new sequence begins here, use by=.")
    return False


def _watched(sequences: list[Floats], since: float, until: float) -> Events:
    kept = [times[np.searchsorted(times, since) : np.searchsorted(times, until, "right")] for times in sequences]
    kept = [times for times in kept if len(times) or np.isfinite(until - since)]
    if not kept:
        raise DataError("no event lies between since= and until=.")
    return Events(
        np.concatenate(kept),
        np.cumsum([0, *map(len, kept)]),
        np.full(len(kept), since) if np.isfinite(since) else None,
        np.array([until if np.isfinite(until) else times[-1] for times in kept]),
    )


def _from_paths(paths: Any, options: Mapping[str, Any]) -> Events:
    if not isinstance(paths.times, list) or paths.fields or paths.labels:
        raise DataError("these paths do not hold the times of a count's events. Sample with neither times= nor dt=.")
    since, until = read_watch(options, None)
    since, ends = max(since, 0), np.minimum(paths.stop_times, min(paths.until, until))
    sequences = [times[1:][np.diff(values) != 0] for times, values in zip(paths.times, paths.values, strict=True)]
    return _watched(sequences, since, ends.max())._replace(until=np.maximum(ends, since))
