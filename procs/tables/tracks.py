"""Records in the order of their sequences and times."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.tables.clocks import read_times
from procs.tables.columns import Column
from procs.tables.sources import Records


class Tracks(NamedTuple):
    """Sequences end to end. `follows[k]` says whether record k + 1 is of the same sequence as record k."""

    values: NDArray[Any]
    times: Floats | None
    follows: NDArray[np.bool_]
    column: Column  # the values as they were written, in this order
    unit: str | None
    source: str

    def kept(self, rows: NDArray[np.bool_]) -> Tracks:
        positions = np.flatnonzero(rows)
        sequences = np.concatenate([[0], np.cumsum(~self.follows)])[positions]
        times = None if self.times is None else self.times[positions]
        return Tracks(self.values[positions], times, np.diff(sequences) == 0, self.column.rows(positions), *self[4:])

    @property
    def gaps(self) -> Floats:
        """From each record to the next, of whatever sequence. Without times, they are 1."""
        return np.ones(len(self.follows)) if self.times is None else np.diff(self.times)

    @property
    def firsts(self) -> NDArray[np.intp]:
        return np.concatenate([[0], np.flatnonzero(~self.follows) + 1])

    def without_missing(self, is_missing: NDArray[np.bool_]) -> Tracks:
        """Those at the end of a sequence only pad it, and need no note."""
        if not is_missing.any():
            return self
        note_missing(self, is_missing, "skipped")
        return self.kept(~is_missing)


def note_missing(tracks: Tracks, is_missing: NDArray[np.bool_], treatment: str) -> None:
    if is_missing.all():
        raise DataError(f"{tracks.column.place(0)}: there is no value here, or anywhere after.")
    rows = np.flatnonzero(is_missing)
    ends = np.append(np.flatnonzero(~tracks.follows), len(is_missing) - 1)
    # Inside a sequence, fewer values are missing from here to its end than there are records.
    last = ends[np.searchsorted(ends, rows)]
    inside = rows[np.searchsorted(rows, last, "right") - np.arange(len(rows)) <= last - rows] if len(ends) > 1 else rows
    if len(inside):
        others = f", like {len(inside) - 1:,} more" if len(inside) > 1 else ""
        note(f"{tracks.column.place(int(inside[0]))}: a missing value was {treatment}{others}.")


def in_order(
    records: Records, values: NDArray[Any], options: Mapping[str, Any], is_missing: NDArray[np.bool_]
) -> Tracks:
    """Sorted by sequence and time. Records at one time keep their order, or its reverse if the newest comes first."""
    column, groups, times, unit = records.values, records.groups, None, None
    if records.times is not None:
        times, unit = read_times(records.times, options, by_calendar=True)
        for row in np.flatnonzero(np.isnan(times) & ~is_missing)[:1].tolist():
            raise DataError(f"{records.times.place(row)}: there is no time for this value. Give one, or drop the row.")
    elif "unit" in options:
        raise DataError("unit= is for dates, and this data has none. For the time between records, use dt=.")
    if not _is_sorted(times, groups):
        order = np.arange(len(values)) if times is None else np.flatnonzero(~np.isnan(times))
        if times is not None and _is_newest_first(times[order], None if groups is None else groups[order]):
            order = order[::-1]
        order = order[np.lexsort([key[order] for key in (times, groups) if key is not None])]
        values, column = values[order], column.rows(order)
        times, groups = (None if key is None else key[order] for key in (times, groups))
    follows = np.ones(max(len(values) - 1, 0), bool) if groups is None else groups[1:] == groups[:-1]
    tracks = Tracks(values, times, follows, column, unit, records.source)
    if "dt" in options:
        return tracks._replace(times=options["dt"] * np.arange(len(values), dtype=np.float64), unit=None)
    return tracks


def _is_sorted(times: Floats | None, groups: NDArray[Any] | None) -> bool:
    is_later = True if times is None else times[1:] >= times[:-1]
    if groups is None:
        return bool(np.all(is_later))
    return bool(np.all((groups[1:] > groups[:-1]) | ((groups[1:] == groups[:-1]) & is_later)))


def _is_newest_first(times: Floats, groups: NDArray[Any] | None) -> bool:
    steps = np.diff(times) if groups is None else np.diff(times)[groups[1:] == groups[:-1]]
    return bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))
