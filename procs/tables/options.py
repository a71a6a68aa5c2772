"""The keywords that say how data is to be read, where it does not show that itself."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from procs.errors import DataError, suggestion
from procs.tables.numbers import Style


class ColumnOptions(TypedDict, total=False):
    column: Any  # the name or number (from 1) of the column to fit, or a list of them
    by: Any  # the column that tells sequences apart
    header: bool | None
    dates: Literal["day-first", "month-first"] | None
    missing: Any  # a code, or a list of codes, that stands for no value


class SequenceOptions(ColumnOptions, total=False):
    times: Any  # a column, the times themselves, or False to ignore a column that looks like one
    layout: Literal["rows", "columns"] | None  # where the sequences lie, in a table of several


class TimedOptions(SequenceOptions, total=False):
    dt: float | None  # the time between records
    unit: str | None  # the unit of time for dates


class EventOptions(ColumnOptions, total=False):
    since: Any  # when the watch began, and
    until: Any  # when it ended
    gaps: bool | None  # whether the numbers are the gaps between events
    counts: Any  # the column that counts the events of each period
    unit: str | None


def checked(options: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    """Those that have a value."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in kind.__annotations__:
            raise DataError(f"this fit takes no {name}=.{suggestion(name, kind.__annotations__)}")
    if given.get("layout", "rows") not in ("rows", "columns"):
        raise DataError(f'layout must be "rows" or "columns", not {given["layout"]!r}.')
    if "dt" in given:
        given["dt"] = Style().value(str(given["dt"]))
        if not 0 < given["dt"] < math.inf:
            raise DataError(f"dt must be a number above 0, not {options['dt']!r:.40}.")
    if "missing" in given:
        codes = given["missing"]
        given["missing"] = tuple(map(str, codes if isinstance(codes, list | tuple | set) else [codes]))
    return given
