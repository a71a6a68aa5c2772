"""Counts of events, period by period."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.tables import names
from procs.tables.clocks import Times, read_watch
from procs.tables.columns import NUMBERS, Column
from procs.tables.dates import SECONDS_IN
from procs.tables.records import is_counter
from procs.tables.table import Table


class Tallies(NamedTuple):
    """The number of events in each of some periods of one length."""

    counts: Floats
    length: float
    unit: str | None
    source: str


def tallies_of(column: Column, kept: Any = slice(None), length: float = 1, unit: str | None = "periods") -> Tallies:
    counts = column.counts()[kept]
    if (is_missing := np.isnan(counts)).any():
        note(f"periods with no count were left out ({np.count_nonzero(is_missing):,} in all).")
    return Tallies(counts[~is_missing], length, unit, f'counted in "{column.name}"' if column.name else "counted")


def find_tallies(
    table: Table, clock: Column, read: Times, asked: list[Column], options: Mapping[str, Any]
) -> Tallies | None:
    """Times that are evenly spaced are those of periods, and not of events."""
    parts = f"{names.TIME}|{names.IDENTITY}"
    others = [column for column in table.columns if column.kind == NUMBERS and column is not clock]
    others = asked or [column for column in others if not (is_counter(column) or column.is_called(parts))]
    named = [column for column in others if column.is_called(names.COUNT)]
    if not others:
        return None
    times, unit = read
    gaps = np.diff(np.sort(times[~np.isnan(times)]))
    length = float(np.median(gaps)) if len(gaps) > (0 if asked or named else 3) else 0.0
    is_usual = np.abs(gaps - length) < (0.11 if unit else 1e-3) * length  # months differ by a tenth
    if not length or is_usual.mean() < 0.7 or gaps.min() < length / 2:
        if asked:
            raise DataError(f"{table.name}: counts= needs one row for each period, and periods of one length.")
        if named:
            note(f'{table.name}: the times are uneven, so each row is one event, whatever "{named[0].name}" says.')
        return None
    if not is_usual.all():
        note(f"{table.name}: some periods have no row. They were left out, and not counted as having no event.")
    column = table.only(named or others, "the counts that evenly spaced times call for", option="counts")
    since, until = read_watch(options, unit)
    length = _nominal(float(gaps[is_usual].mean()), unit)
    middles = times + length / 2
    return tallies_of(column, (middles > since) & (middles < until), length, unit)


def _nominal(length: float, unit: str | None) -> float:
    """A period that is about some whole months is exactly that."""
    months = length * SECONDS_IN[unit] / SECONDS_IN["months"] if unit else 0
    return length * round(months) / months if abs(months - round(months)) < 0.04 and months > 0.5 else length
