"""Sequences of states, with or without times."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, listing, note
from procs.tables import names
from procs.tables.columns import LABELS, NUMBERS, Column, joined
from procs.tables.frames import frame_matrix, is_frame
from procs.tables.labelled import Labelled
from procs.tables.matrix import matrix_labelled_twice
from procs.tables.records import read_records, records_in
from procs.tables.sheet import Sheet
from procs.tables.sources import as_table, is_table, opened
from procs.tables.table import Table
from procs.tables.tracks import Tracks, in_order, note_missing

_MOST_STATES = 10**6


class Moves(NamedTuple):
    """Observed moves between positions in `states`. `weights` says how often each was seen, if not just once."""

    states: list[Any]
    origins: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[np.float64] | None = None
    gaps: NDArray[np.float64] | None = None  # the time that each took
    is_last: NDArray[np.bool_] | None = None  # whether each ends its sequence
    starts: NDArray[Any] | None = None  # the first state of each sequence; the last, if there is only one
    source: str = ""
    unit: str | None = None


def read_steps(data: Any, options: Mapping[str, Any]) -> Moves:
    """From sequences in which each record is one step after the last; or from pairs, or a matrix of counts."""
    data = opened(data)
    if "column" not in options and (matrix := _counted(data)) is not None:
        return _from_matrix(*matrix)
    if is_table(data):
        table = as_table(data, options)
        if "column" not in options and (pairs := _from_pairs(table, options)):
            return pairs
        records = records_in(table, options, _columns_of_states, is_timed=False)
    else:
        records = read_records(data, options, _columns_of_states, is_timed=False)
    codes, states = _states(records.values, options)
    tracks = in_order(records, codes, options, codes < 0)
    if tracks.times is not None:
        _judge_steps(tracks)
    linked, is_missing = tracks.follows, tracks.values < 0
    if is_missing.any():
        note_missing(tracks, is_missing, "left out with the steps to and from it")
        linked = linked & ~is_missing[1:] & ~is_missing[:-1]
    origins, targets = tracks.values[:-1], tracks.values[1:]
    if not linked.all():
        origins, targets = origins[linked], targets[linked]
    starts = _starts(tracks.kept(~is_missing) if is_missing.any() else tracks)
    return Moves(states, origins, targets, starts=starts, source=records.values.name)


def read_timed_moves(data: Any, options: Mapping[str, Any]) -> Moves:
    """From states with the times at which they were seen, or with how long each lasted."""
    data, durations = opened(data), None
    if is_table(data):
        table = as_table(data, options)
        lasting = [column for column in table.columns if column.kind == NUMBERS and column.is_called(names.DURATION)]
        others = table._replace(columns=[column for column in table.columns if column not in lasting[:1]])
        records = records_in(table if "times" in options else others, options, _columns_of_states, is_timed=True)
        if lasting and records.times is None and "dt" not in options and len(lasting[0]) == len(records.values):
            durations = lasting[0]
    else:
        records = read_records(data, options, _columns_of_states, is_timed=True)
    codes, states = _states(records.values, options)
    if durations is not None:
        records, codes = _from_durations(records, codes, durations, options)
    tracks = in_order(records, codes, options, codes < 0)
    if tracks.times is None:
        raise DataError("a chain in continuous time needs the time of each state. Give times=, or dt= for even steps.")
    tracks = tracks.without_missing(tracks.values < 0)
    linked, gaps = tracks.follows, tracks.gaps
    return Moves(
        states,
        tracks.values[:-1][linked],
        tracks.values[1:][linked],
        gaps=gaps[linked],
        is_last=np.append(~linked[1:], True)[: len(linked)][linked],
        starts=_starts(tracks),
        source=records.values.name,
        unit=tracks.unit,
    )


def _from_durations(records: Any, codes: NDArray[np.int32], durations: Column, options: Mapping[str, Any]) -> Any:
    """Each stay becomes a record of its beginning, and the last of a sequence also one of its end."""
    lengths = np.nan_to_num(durations.numbers(options.get("missing", ())), nan=-1)
    groups = np.zeros(len(codes)) if records.groups is None else records.groups
    order = np.argsort(groups, kind="stable")
    is_last = np.append(np.diff(groups[order]) != 0, True)
    lengths = np.where(is_last, np.maximum(lengths[order], 0), lengths[order])
    for row in order[lengths < 0][:1].tolist():
        raise DataError(f"{durations.place(row)}: each stay but the last needs a length that is not negative.")
    rows, times = np.repeat(order, 1 + is_last), np.repeat(np.cumsum(lengths), 1 + is_last)
    is_beginning = np.append(True, np.diff(rows) != 0)
    times[is_beginning] = np.append(0, np.cumsum(lengths)[:-1])
    clock = attrs.evolve(durations.rows(rows), cells=times, texts=None)
    return records._replace(values=records.values.rows(rows), times=clock, groups=groups[rows]), codes[rows]


def _states(column: Column, options: Mapping[str, Any]) -> tuple[NDArray[np.int32], list[Any]]:
    if column.kind == NUMBERS and column.texts:
        column.texts.require_one_reading(column.cells, column.place)
    codes, states = column.states(options.get("missing", ()))
    if len(states) > _MOST_STATES or (len(states) > 10 and len(states) > 0.9 * len(codes)):
        raise DataError(
            f"{column.place(0)}: {len(states):,} different values, such as {listing(states[:3])}, are too many to be "
            f"the states of {len(codes):,} records. Choose another column, or group the values into states."
        )
    column.note_doubtful_states(states)
    return codes, states


def _starts(tracks: Tracks) -> NDArray[Any]:
    return tracks.values[-1:] if tracks.follows.all() else tracks.values[tracks.firsts]


def _judge_steps(tracks: Tracks) -> None:
    gaps = tracks.gaps if tracks.follows.all() else np.where(tracks.follows, tracks.gaps, np.nan)
    if not tracks.follows.any() or np.nanmax(gaps) <= 1.2 * np.nanmin(gaps):
        return
    ties, usual = np.flatnonzero(gaps == 0), np.nanmedian(gaps)
    if 3 * len(ties) > len(gaps):
        raise DataError(
            f"{tracks.column.place(int(ties[0]) + 1)}: this and many other records share their time with another. "
            "If there are several sequences, name their column with by=. To keep the rows' order, say times=False."
        )
    if (
        len(late := np.flatnonzero(gaps > 1.5 * usual))
        and np.count_nonzero(np.abs(gaps / usual - 1) < 0.1) > 0.6 * tracks.follows.sum()
    ):
        note(
            f"{tracks.column.place(int(late[0]) + 1)}: this record comes after a gap in the times (there are "
            f"{len(late):,}). Each was still counted as one step."
        )


def _columns_of_states(table: Table, columns: list[Column]) -> list[Column]:
    if len(columns) == 1:
        return columns
    seen = {column: column.head.states() for column in columns}
    varied = [column for column in columns if _could_be_states(column, *seen[column])]
    if len(alike := _sharing_states(columns, seen)) > 1:
        return alike
    named = [column for column in varied if column.is_called(names.STATE)]
    # Columns that code the same states count as one, and the labels are kept.
    distinct: list[Column] = []
    for column in sorted(named or varied, key=lambda column: column.kind != LABELS):
        if not any(_are_equivalent(column, other) for other in distinct):
            distinct.append(column)
    return [table.only(distinct, "the states")]


def _could_be_states(column: Column, codes: NDArray[np.int32], states: list[Any]) -> bool:
    is_whole = not any(isinstance(state, float) for state in states)
    is_varied = len(states) > 1 or (len(column) > len(codes) and len(column.states()[1]) > 1)
    repeats = len(states) < int(np.count_nonzero(codes >= 0)) * (0.5 if len(codes) > 30 else 1)
    return is_whole and is_varied and repeats and not column.is_called(names.IDENTITY)


def _sharing_states(columns: list[Column], seen: dict[Column, tuple[NDArray[np.int32], list[Any]]]) -> list[Column]:
    """The columns from the last back to the first that has mostly other values, if their names are of one pattern."""
    pool: set[str] = set()
    alike: list[Column] = []
    for column in reversed(columns):
        states = set(map(str, seen[column][1]))
        is_name = column is columns[0] and (
            column.is_called(names.IDENTITY) or (len(states) == len(column.head) > 2 and not states <= pool)
        )
        if is_name or (alike and column.name and alike[0].name and not _are_alike(column, alike[-1], states, pool)):
            alike, pool = (alike, pool) if len(alike) > 1 else ([], set())
            if alike or is_name:
                break
        alike.append(column)
        pool |= states
    return alike[::-1]


def _are_alike(column: Column, other: Column, states: set[str], pool: set[str]) -> bool:
    stems = {"".join(filter(str.isalpha, one.name)) for one in (column, other)}
    return len(stems) == 1 or (
        column.kind == LABELS
        and 2 * len(states & pool) > len(states)
        and not column.is_called(names.STATE)
        and not other.is_called(names.STATE)
    )


def _are_equivalent(first: Column, second: Column) -> bool:
    (a, left), (b, right) = first.states(), second.states()
    given = (a >= 0) & (b >= 0)
    partner = np.zeros(len(left), np.int32)
    partner[a[given]] = b[given]
    return len(left) == len(right) and np.array_equal(partner[a[given]], b[given])


def _counted(data: Any) -> tuple[Any, list[Any], str] | None:
    """A matrix whose rows and columns name the same states, or a sparse one."""
    if hasattr(data, "tocoo") and data.ndim == 2 and data.shape[0] == data.shape[1]:
        return data, list(range(data.shape[0])), "the matrix"
    matrix: Labelled | None = matrix_labelled_twice(data) if isinstance(data, Sheet) else None
    if is_frame(data) and data.index.dtype.kind == "O" and set(data.index) <= set(data.columns):
        matrix = frame_matrix(data)
    if matrix is None:
        return None
    square = matrix.square(matrix.columns)
    return square.values, square.states or [], matrix.name


def _from_matrix(values: Any, states: list[Any], name: str) -> Moves:
    from scipy.sparse import coo_array

    cells = coo_array(values.astype(np.float64))
    if np.any((cells.data % 1 != 0) | (cells.data < 0)):
        raise DataError(
            f"{name} is a matrix, but not of counts, so there is nothing to fit. Give it to the chain as its "
            "transitions or rates."
        )
    return Moves(states, cells.row, cells.col, cells.data)


def _from_pairs(table: Table, options: Mapping[str, Any]) -> Moves | None:
    """Columns such as `from` and `to`, perhaps with a count."""
    ends = [[column for column in table.columns if column.is_called(pattern)] for pattern in (names.FROM, names.TO)]
    if list(map(len, ends)) != [1, 1] or ends[0][0].kind not in (LABELS, NUMBERS):
        return None
    codes, states = _states(joined([ends[0][0], ends[1][0]], by_rows=False), options)
    origins, targets = codes.reshape(2, -1)
    counts = [column for column in table.columns if column.kind == NUMBERS and column.is_called(names.COUNT)]
    weights = np.nan_to_num(counts[0].counts()) if counts else np.ones(len(origins))
    given = (origins >= 0) & (targets >= 0)
    for row in np.flatnonzero(~given)[:1].tolist():
        note(f"{ends[0][0].place(row)}: a move with a missing state was skipped ({np.count_nonzero(~given):,} in all).")
    return Moves(states, origins[given], targets[given], weights[given])
