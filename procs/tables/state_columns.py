"""Which columns of a table hold the states of a chain, and what those states are."""

from __future__ import annotations

import collections
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, listing, note
from procs.tables import names
from procs.tables.columns import LABELS, NUMBERS, Column
from procs.tables.dates import MONTH_NUMBERS
from procs.tables.table import Table

MOST_STATES, _MOST_COMPARED = 10**6, 8
_SELDOM_A_LABEL = re.compile(r"(?i)n/?a|null|\?|\.|\*|%")


def read_states(column: Column, options: Mapping[str, Any]) -> tuple[NDArray[np.int32], list[Any]]:
    """As `Column.states`, with a word on whatever is unlikely to be meant."""
    if column.kind == NUMBERS and column.texts:
        column.texts.require_one_reading(column.cells, column.place)
    codes, states = column.states(options.get("missing", ()))
    if len(states) > min(MOST_STATES, max(10, 0.9 * len(codes))):
        raise DataError(
            f"{column.place(0)}: {len(states):,} different values, such as {listing(states[:3])}, are too many to be "
            f"the states of {len(codes):,} records. Choose another column, or group the values into states."
        )
    labels, spellings = [state for state in states if isinstance(state, str)], collections.defaultdict(list)
    for label in filter(_SELDOM_A_LABEL.fullmatch, labels):
        note(f'"{label}" was read as a state. If it marks a missing value, say missing="{label}".')
    for label in labels:
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    # Single letters do differ by case, as the notes d and D do.
    for alike in [alike for key, alike in spellings.items() if len(alike) > 1 and len(key) > 2][:1]:
        note(f"{listing(alike)} are spelled almost alike, but were read as different states.")
    return codes, states


def columns_of_states(table: Table, columns: list[Column], is_wide: bool) -> list[Column]:
    """One column, or several if each row or each column is a sequence."""
    if len(columns) <= 1 or table.layout == "rows":
        return columns or [table.only(columns, "the states")]
    seen = {column: set(map(str, column.head.states()[1])) for column in columns}
    spread = collections.Counter(state for states in seen.values() for state in states)
    sharing = {column for column in columns if 2 * sum(spread[state] > 1 for state in seen[column]) > len(seen[column])}

    def names_rows(column: Column) -> bool:
        if column.is_called(names.IDENTITY) and not column.is_called(names.STATE):
            return column is columns[0] or column not in sharing
        return column.position == 0 and column not in sharing and len(seen[column]) == len(column.head)

    columns = list(itertools.filterfalse(names_rows, columns)) or columns
    varied = list(filter(_could_be_states, columns))
    family = max(_families(columns), key=len)
    if len(family) > 1 and sharing.intersection(family) and (len(family) > 2 or set(varied) <= set(family)):
        return family
    is_all_labels = 2 < len(table.columns) == sum(column.kind == LABELS for column in sharing)
    if is_wide or table.layout or is_all_labels:
        return columns
    remedy = ', or fit them all with layout="rows" or layout="columns"' if sharing else ""
    return [table.only(_distinct(_best_named(varied)), "the states", remedy)]


def _best_named(columns: list[Column]) -> list[Column]:
    named = ([column for column in columns if column.is_called(name)] for name in ("state", names.STATE))
    return next(filter(None, named), columns)


def _distinct(columns: list[Column]) -> list[Column]:
    """Columns that code the same states count as one, and it is the labels that are kept."""
    if len(columns) > _MOST_COMPARED:
        return columns
    kept: list[Column] = []
    for column in sorted(columns, key=lambda column: column.kind != LABELS):
        if not any(_are_equivalent(column, other) for other in kept):
            kept.append(column)
    return kept


def _families(columns: Sequence[Column]) -> list[list[Column]]:
    """Columns whose names differ only in numbers or months, as those of t1, t2, … do; or that have none."""
    families = collections.defaultdict(list)
    for column in columns:
        words = re.findall(r"[^\W\d_]+", column.name.lower())
        families[tuple(word for word in words if word not in MONTH_NUMBERS)].append(column)
    return list(families.values())


def _could_be_states(column: Column) -> bool:
    codes, states = column.head.states()
    if any(isinstance(state, float) for state in states):
        return False
    if len(states) < 2:
        return len(column) > len(codes) and len(column.states()[1]) > 1
    given = np.count_nonzero(codes >= 0)
    return bool(len(states) < (given / 2 if given > 30 else given)) or column.is_called(names.STATE)


def _are_equivalent(first: Column, second: Column) -> bool:
    (a, left), (b, right) = first.states(), second.states()
    given = (a >= 0) & (b >= 0)
    partner = np.zeros(len(left), np.int32)
    partner[a[given]] = b[given]
    return len(left) == len(right) and np.array_equal(partner[a[given]], b[given])
