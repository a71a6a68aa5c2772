"""Whatever a user passes as data, as a table of columns or as records in which each column's part is known."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError
from procs.tables.columns import DATES, Column, column_of
from procs.tables.frames import is_frame
from procs.tables.layout import table_of
from procs.tables.sheet import Sheet, is_path, read_sheet
from procs.tables.states import is_letters
from procs.tables.table import Table

INDEX = "index"  # the name of a pandas index that has none


class Records(NamedTuple):
    """One value a row. Rows of one sequence share a number in `groups`."""

    values: Column
    times: Column | None = None
    groups: NDArray[Any] | None = None
    source: str = ""  # which columns these were
    sequences: int = 0  # if `groups` numbers them from 0, some of which may have no row


def opened(data: Any) -> Any:
    return read_sheet(data) if is_path(data) else data


def is_paths(data: Any) -> bool:
    return hasattr(data, "stop_times") and hasattr(data, "path")


def is_table(data: Any) -> bool:
    is_named = isinstance(data, Mapping) and all(isinstance(key, str) and _is_many(data[key]) for key in data)
    is_columns = is_named and len({len(column) for column in data.values()}) == 1
    has_fields = isinstance(data, np.ndarray) and data.dtype.names is not None
    is_pandas = is_frame(data) or (hasattr(data, "iloc") and not any(map(_is_many, data.iloc[:1])))
    return isinstance(data, Sheet) or is_pandas or is_columns or has_fields


def as_table(data: Any, options: Mapping[str, Any], is_timed: bool) -> Table:
    if isinstance(data, Sheet):
        return table_of(data, options.get("header"), options.get("layout"))
    name = f"the {type(data).__name__}" if hasattr(data, "iloc") else "the data"
    if hasattr(data, "iloc"):
        labelled = list(data.items()) if is_frame(data) else [(data.name, data)]
    else:
        labelled = [(key, data[key]) for key in (data if isinstance(data, Mapping) else data.dtype.names)]
    if not labelled or not len(labelled[0][1]):
        raise DataError(f"{name} is empty.")
    columns = [column_of(values, label, k, name) for k, (label, values) in enumerate(labelled)]
    return Table(name, columns + _index_columns(data, name, is_timed) if hasattr(data, "iloc") else columns)


def _index_columns(data: Any, what: str, is_timed: bool) -> list[Column]:
    """A Series is timed by its index. That of a DataFrame counts as columns, unless it only numbers the rows."""
    columns, is_lone = [], data.index.nlevels == 1
    for level, label in enumerate(data.index.names):
        index = data.index.get_level_values(level)
        if label is None and is_lone and index.dtype.kind in "iu":
            steps = np.diff(index.astype(np.int64))
            is_even = len(steps) > 0 and np.all(steps == steps[0])
            if not (is_timed and index.is_unique and (is_even or not is_frame(data))) or np.all(steps == 1):
                continue
        position = level + (len(data.columns) if is_frame(data) else 1)
        column = column_of(index, INDEX if label is None else label, position, what)
        is_time = is_lone and index.dtype.kind in "iuf" and (label is None or not is_frame(data))
        columns.append(attrs.evolve(column, names=(*column.names, "time")) if is_time else column)
    return columns


def _is_many(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | Mapping) and getattr(value, "ndim", 1) > 0


def _listed(data: Any) -> Any:
    if isinstance(data, np.ndarray) and data.ndim:
        return np.asarray(data) if isinstance(data, np.matrix) else data
    is_unfit = isinstance(data, set | frozenset | bytes | np.ndarray) or hasattr(data, "tocsr")
    if is_unfit or not isinstance(data, Iterable):
        raise DataError(f"data must be a file's path, a list, an array or a pandas object, not {type(data).__name__}.")
    return (
        data
        if hasattr(data, "dtype") and not hasattr(data, "iloc")
        else list(data.values() if isinstance(data, Mapping) else data)
    )


def as_records(data: Any, options: Mapping[str, Any], is_timed: bool) -> Records:
    """One sequence or several, each with times or without. Only if `is_timed` can a pair be times and values."""
    for name in filter(options.__contains__, ("column", "by", "header")):
        raise DataError(f"{name}= is for a file or a DataFrame. This data has no named columns.")
    times = options.get("times")
    if is_paths(data):
        return _together([_observed(data, k) for k in range(len(data))], times)
    if isinstance(data, Mapping) and not any(map(_is_many, data.values())):
        return _together([(list(data), list(data.values()))], times)
    data = _letters(data) if isinstance(data, str) else _listed(data)
    if getattr(data, "ndim", 1) > 2:
        raise DataError(f"data can have two axes at most, a row for each sequence, but its shape is {data.shape}.")
    if getattr(data, "shape", ())[1:] == (1,):
        data = np.ravel(data)
    if len(data) and isinstance(data[0], str) and all(isinstance(one, str) and is_letters(one) for one in data):
        data = list(map(list, data))
    if not len(data) or not _is_many(data[0]):
        return _together([(None, data)], times)
    if options.get("layout") == "columns":
        data = data.T if isinstance(data, np.ndarray) else list(itertools.zip_longest(*data))
    elif is_timed and not {"times", "dt", "layout"} & set(options):
        if timed := _with_times(data):
            return _together([timed])
        if not isinstance(data, np.ndarray) and all(several := list(map(_with_times, data))):
            return _together(list(filter(None, several)))
    return _together([(one.index if is_timed and hasattr(one, "iloc") else None, one) for one in data], times)


def _letters(text: str) -> Sequence[str]:
    if any(mark in text for mark in "/\\."):
        raise DataError(f"there is no file {text!r:.200}.")
    words = text.replace(",", " ").split()
    return words if len(words) != 1 else list(words[0])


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
    if not all(_is_many(values) for _, values in sequences):
        raise DataError("the data mixes sequences with single values.")
    lengths = [len(values) for _, values in sequences]
    if not sum(lengths):
        raise DataError("the data is empty.")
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
        sequences=len(lengths),
    )


def _chained(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) and part.ndim == 1 for part in parts):
        return np.concatenate(parts)
    return [item for part in parts for item in part]
