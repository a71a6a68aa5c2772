"""Sequences of states, with or without times."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, note
from procs.tables import names
from procs.tables.columns import NUMBERS, Column
from procs.tables.moves import Moves, counted_moves, ends_of_moves, listed_moves
from procs.tables.records import Chooser, records_in
from procs.tables.sources import Records, as_records, as_table, is_table, opened
from procs.tables.state_columns import columns_of_states, read_states
from procs.tables.tracks import Tracks, in_order, note_missing


def _chooser(options: Mapping[str, Any]) -> Chooser:
    return functools.partial(columns_of_states, is_wide="layout" in options)


def read_steps(data: Any, options: Mapping[str, Any]) -> Moves:
    """From sequences in which each record is one step after the last; or from pairs, or a matrix of counts."""
    data, is_open = opened(data), not {"column", "layout"} & set(options)
    if is_open and (counted := counted_moves(data)):
        return counted
    table = as_table(data, options, False) if is_table(data) else None
    if is_open and table and (listed := listed_moves(table, options)):
        return listed
    records = records_in(table, options, _chooser(options), False) if table else as_records(data, options, False)
    codes, states = read_states(records.values, options)
    tracks = in_order(records, codes, options, codes < 0)
    if tracks.times is not None:
        _judge_steps(tracks)
    origins, targets, linked, is_missing = tracks.values[:-1], tracks.values[1:], tracks.follows, tracks.values < 0
    if is_missing.any():
        note_missing(tracks, is_missing, "left out, with the steps to and from it")
        linked, tracks = linked & ~is_missing[1:] & ~is_missing[:-1], tracks.kept(~is_missing)
    if not linked.all():
        origins, targets = origins[linked], targets[linked]
    return Moves(states, origins, targets, starts=_starts(tracks), source=records.source)


def _starts(tracks: Tracks) -> NDArray[Any]:
    return tracks.values[-1:] if tracks.follows.all() else tracks.values[tracks.firsts]


def _judge_steps(tracks: Tracks) -> None:
    """Each record is one step, which is worth a word where the times are regular but for some gaps."""
    gaps = tracks.gaps if tracks.follows.all() else tracks.gaps[tracks.follows]
    if not len(gaps) or 0 < gaps.max() <= 1.2 * gaps.min():
        return

    def place(is_meant: NDArray[np.bool_]) -> str:
        return tracks.column.place(int(np.flatnonzero(tracks.follows)[np.argmax(is_meant)]) + 1)

    if np.mean(gaps == 0) > 1 / 3:
        raise DataError(
            f"{place(gaps == 0)}: this and many other records share their time with another. If there are several "
            "sequences, name their column with by=. To keep the order of the rows, say times=False."
        )
    ratios = gaps / np.median(gaps)
    if np.mean(np.abs(ratios - 1) < 0.1) > 0.6 and (late := np.count_nonzero(ratios > 1.5)):
        note(f"{place(ratios > 1.5)}: a gap in the times before this was counted as one step ({late:,} in all).")


def read_timed_moves(data: Any, options: Mapping[str, Any]) -> Moves:
    """From states with the times at which they were seen, or with how long each lasted."""
    data, lasting = opened(data), []
    if is_table(data):
        table = as_table(data, options, is_timed=True)
        if not {"times", "dt"} & set(options):
            lasting = [
                column for column in table.columns if column.kind == NUMBERS and column.is_called(names.DURATION)
            ]
        # In a list of moves with their times, it is the state moved to that holds from then on.
        ends = () if "column" in options or lasting else ends_of_moves(table) or ()
        options = {**options, "column": ends[1].name} if ends else options
        table = table._replace(columns=[column for column in table.columns if column not in (*lasting, *ends[:1])])
        records = records_in(table, options, _chooser(options), is_timed=True)
    else:
        records = as_records(data, options, is_timed=True)
    codes, states = read_states(records.values, options)
    if (
        len(lasting) == 1
        and len(lasting[0]) == len(codes)
        and (records.times is None or records.times.is_called(names.STEP))
    ):
        records, codes = _from_durations(records, codes, lasting[0])
    tracks = in_order(records, codes, options, codes < 0)
    if tracks.times is None:
        raise DataError("a chain in continuous time needs the time of each state. Give times=, or dt= for even steps.")
    tracks = tracks.without_missing(tracks.values < 0)
    linked = tracks.follows
    origins, targets, gaps = tracks.values[:-1][linked], tracks.values[1:][linked], tracks.gaps[linked]
    is_last = ~np.append(linked, False)[1:][linked]
    return Moves(states, origins, targets, None, gaps, is_last, _starts(tracks), records.source, tracks.unit)


def _from_durations(records: Records, codes: NDArray[np.int32], durations: Column) -> tuple[Records, NDArray[np.int32]]:
    """Each stay becomes a record of its beginning, and the last of a sequence also one of its end."""
    groups = np.zeros(len(codes)) if records.groups is None else records.groups
    order = np.argsort(groups, kind="stable")
    is_last, lengths = np.append(np.diff(groups[order]) != 0, True), durations.numbers()[order]
    lengths[is_last & np.isnan(lengths)] = 0
    for row in order[~(lengths >= 0)][:1].tolist():
        raise DataError(f"{durations.place(row)}: each stay but the last needs a length that is not negative.")
    ends = np.cumsum(lengths)
    rows, times = np.repeat(order, 1 + is_last), np.repeat(ends, 1 + is_last)
    times[np.append(True, np.diff(rows) != 0)] = np.append(0, ends[:-1])
    clock = attrs.evolve(durations.rows(rows), cells=times, texts=None)
    return Records(records.values.rows(rows), clock, groups[rows], records.source), codes[rows]
