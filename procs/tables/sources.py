"""Whatever a user passes as data, as a table of columns or as records in which each column's part is known."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError
from procs.tables.columns import DATES, Column, column_of
from procs.tables.frames import is_frame
from procs.tables.layout import table_of
from procs.tables.numbers import Style
from procs.tables.sheet import Sheet, is_path, read_sheet
from procs.tables.table import Table

_NAME = "the data"


class Records(NamedTuple):
    """One value a row. Rows of one sequence share a number in `groups`."""

    values: Column
    times: Column | None = None
    groups: NDArray[Any] | None = None


def opened(data: Any) -> Any:
    return read_sheet(data) if is_path(data) else data


def is_paths(data: Any) -> bool:
    return hasattr(data, "stop_times") and hasattr(data, "path")


def is_table(data: Any) -> bool:
    is_named = isinstance(data, Mapping) and all(isinstance(key, str) and _is_many(data[key]) for key in data)
    is_columns = is_named and len({len(column) for column in data.values()}) == 1
    has_fields = isinstance(data, np.ndarray) and data.dtype.names is not None
    return isinstance(data, Sheet) or hasattr(data, "iloc") or is_columns or has_fields


def as_table(data: Any, options: Mapping[str, Any]) -> Table:
    if isinstance(data, Sheet):
        return table_of(data, options.get("header"), options.get("layout"))
    if hasattr(data, "iloc"):
        return _from_pandas(data)
    names = list(data) if isinstance(data, Mapping) else data.dtype.names
    columns = [column_of(_listed(data[name]), name, k) for k, name in enumerate(names)]
    return Table(_NAME, columns)


def _from_pandas(data: Any) -> Table:
    """An index counts as columns, unless it only numbers the rows. A Series is timed by its index."""
    name = "the DataFrame" if is_frame(data) else "the Series"
    labelled = data.items() if is_frame(data) else [("" if data.name is None else data.name, data)]
    columns = [column_of(values, str(label), k, name) for k, (label, values) in enumerate(labelled)]
    for level, label in enumerate(data.index.names):
        index = data.index.get_level_values(level)
        is_numbering = index.dtype.kind in "iu" and (
            is_frame(data) or not index.is_monotonic_increasing or not index.is_unique
        )
        if label is not None or not (is_numbering or (type(index).__name__ == "RangeIndex" and index.step == 1)):
            column = column_of(index, "index" if label is None else str(label), len(columns), name)
            is_time = column.kind == DATES or (
                index.dtype.kind in "iuf" and data.index.nlevels == 1 and (label is None or not is_frame(data))
            )
            columns.append(attrs.evolve(column, names=(*column.names, "time")) if is_time else column)
    return Table(name, columns)


def _is_many(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def _listed(data: Any) -> Any:
    if isinstance(data, str) or hasattr(data, "iloc") or (isinstance(data, np.ndarray) and data.ndim):
        return data
    if (
        hasattr(data, "tocsr")
        or isinstance(data, set | frozenset | bytes)
        or not isinstance(data, Iterable)
        or getattr(data, "ndim", 1) == 0
    ):
        raise DataError(f"data must be a file's path, a list, an array or a pandas object, not {type(data).__name__}.")
    return list(data.values() if isinstance(data, Mapping) else data) if not hasattr(data, "dtype") else data


def as_records(data: Any, times: Any, is_timed: bool) -> Records:
    """One sequence or several, each with times or without. Only if `is_timed` can a pair be times and values."""
    if is_paths(data):
        return _together([_observed(data, k) for k in range(len(data))])
    if isinstance(data, str):
        return _together([(None, _letters(data))], times)
    if isinstance(data, Mapping) and is_timed and not any(map(_is_many, data.values())):
        return _together([(list(data), list(data.values()))])
    data = _listed(data)
    if not len(data):
        raise DataError("the data is empty.")
    if getattr(data, "ndim", 1) > 2:
        raise DataError(f"data can have two axes at most, a row for each sequence, but its shape is {data.shape}.")
    if getattr(data, "shape", ())[1:] == (1,):
        data = np.ravel(data)
    if not _is_many(data[0]):
        return _together([(None, data)], times)
    if is_timed and times is None:
        if timed := _with_times(data):
            return _together([timed])
        if all(several := [_with_times(one) for one in data]):
            return _together([one for one in several if one])
    return _together([(_index_of(one) if is_timed else None, one) for one in data], times)


def _letters(text: str) -> Sequence[str]:
    if any(mark in text for mark in "/\\."):
        raise DataError(f"there is no file {text!r:.200}.")
    words = text.replace(",", " ").split()
    return words if len(words) != 1 else words[0]


def _index_of(sequence: Any) -> Any:
    return sequence.index if hasattr(sequence, "iloc") else None


def _with_times(data: Any) -> tuple[Any, Any] | None:
    """From `(times, values)` or from pairs of a time and a value, which are known by times that keep to one order."""
    if not _is_many(data) or not len(data) or hasattr(data, "iloc") or not all(map(_is_many, data[:2])):
        return None
    readings: list[Any] = []
    if len(data) == 2 and len(data[0]) == len(data[1]) and not _is_many(next(iter(data[0]), None)):
        readings.append((data[0], data[1]))
    if isinstance(data, np.ndarray):
        readings += [tuple(data.T)] * (data.shape[1] == 2)
    elif all(_is_many(pair) and len(pair) == 2 and not _is_many(pair[0]) for pair in data):
        readings.append(tuple(zip(*data, strict=True)))
    return next((reading for reading in readings if _could_be_times(reading[0])), None)


def _could_be_times(values: Any) -> bool:
    column = column_of(values)
    return column.kind == DATES or bool(len(column) > 1 and np.all(np.diff(column.lenient_numbers()) >= 0))


def _observed(paths: Any, number: int) -> tuple[Any, Any]:
    """A sampled path up to its stop. One that was sampled at its jumps is seen once more, at the end."""
    if paths.fields:
        raise DataError("these paths have several coordinates. Fit one at a time, as in paths.values[..., 0].")
    times, values = paths.path(number)
    end = min(paths.stop_times[number], paths.until)
    if isinstance(paths.times, list) and times[-1] < end < np.inf:
        return np.append(times, end), np.append(values, values[-1:])
    return times[times <= end], values[times <= end]


def _together(sequences: list[tuple[Any, Any]], times: Any = None) -> Records:
    if not all(_is_many(values) or isinstance(values, str) for _, values in sequences):
        raise DataError("the data mixes sequences with single values.")
    lengths = [len(values) for _, values in sequences]
    clocks = [clock for clock, _ in sequences]
    if times is not None and times is not False:
        if not _is_many(times):
            raise DataError(f"this data has no columns, so times= must list the times, and not be {times!r:.40}.")
        clocks = list(times) if len(times) and _is_many(next(iter(times))) else [times] * len(sequences)
        if list(map(len, clocks)) != lengths:
            raise DataError(
                f"there must be a time for each value, but there are {len(clocks[0]):,} for {lengths[0]:,}."
            )
    has_times = times is not False and all(clock is not None for clock in clocks)
    return Records(
        column_of(_chained([values for _, values in sequences])),
        column_of(_chained(clocks), what="the times") if has_times else None,
        np.repeat(np.arange(len(lengths)), lengths) if len(lengths) > 1 else None,
    )


def _chained(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if all(hasattr(part, "dtype") for part in parts):
        return np.concatenate(parts)
    return [item for part in parts for item in part]


def positive_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real | str):
        raise DataError(f"{name} must be a number above 0, not {value!r:.40}.")
    number = Style().value(value) if isinstance(value, str) else float(value)
    if not 0 < number < np.inf:
        raise DataError(f"{name} must be a number above 0, not {value!r:.40}.")
    return number
