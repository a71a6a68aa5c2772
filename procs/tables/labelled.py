"""A block of numbers with labels, made into a square matrix whose rows and columns are the same states."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.errors import DataError, listing, note
from procs.tables.names import fits_name
from procs.tables.states import is_total

# Spellings under which a row and a column may be one state, from the strictest: `Rain` and `rain`, `from A` and
# `to A`, and R's `X0.49` for `0-49`.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    str.casefold,
    lambda label: re.sub(r"^(from|to)[ _.:]+|(?<=\d)\.0+$", "", label.casefold()),
    lambda label: re.sub(r"[\W_]+", "", re.sub(r"^x(?=[\d.])", "", label.casefold())),
)
# The labels of the states, and the position among them of each row and of each column.
_Places = tuple[list[str] | None, NDArray[np.intp], NDArray[np.intp]]


def shared_labels(rows: Sequence[str], columns: Sequence[str]) -> dict[int, int]:
    """The column of each row that has one, under the spelling that pairs off the most."""
    best: dict[int, int] = {}
    distinct = [len(set(labels) - {""}) for labels in (rows, columns)]
    for spelling in _SPELLINGS:
        sides = [{spelling(label): k for k, label in enumerate(labels) if label} for labels in (rows, columns)]
        keeps_apart = list(map(len, sides)) == distinct
        pairs = {row: sides[1][key] for key, row in sides[0].items() if key in sides[1]}
        if keeps_apart and len(pairs) > len(best):
            best = pairs
        if len(best) == min(map(len, sides)):
            break
    return best


def _alike_in_place(rows: Sequence[str], columns: Sequence[str], pairs: Mapping[int, int]) -> list[int]:
    """Where a row and a column are both left over, and are as `CCC` and `CCC/C`, or `wet today` and `wet tomorrow`."""
    taken = set(pairs.values())
    left = [k for k in range(min(len(rows), len(columns))) if k not in pairs and k not in taken]
    cores = [_without_common_ends(labels) for labels in (rows, columns)] if left else []

    def are_alike(k: int) -> bool:
        shorter, longer = sorted((rows[k].casefold(), columns[k].casefold()), key=len)
        return longer.startswith(shorter) or cores[0][k] == cores[1][k]

    return list(filter(are_alike, left))


def _without_common_ends(labels: Sequence[str]) -> list[str]:
    def common(texts: Iterable[str]) -> int:
        return sum(1 for _ in itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False)))

    begin, end = common(labels), common(label[::-1] for label in labels)
    return [label[begin : len(label) - end].casefold() for label in labels]


class Square(NamedTuple):
    values: Any
    states: list[Any] | None
    lines: dict[int, int]  # of a file, by row


class Labelled(NamedTuple):
    """`values` is an array, or a sparse matrix. `states_for` turns labels into states."""

    values: Any
    rows: list[str] | None
    columns: list[str] | None
    name: str
    lines: NDArray[np.int32] | None
    states_for: Callable[[Sequence[str]], list[Any]]

    def place(self, row: int) -> str:
        return self.name if self.lines is None else f"{self.name}, line {self.lines[row]}"

    def square(self, absorbing: Collection[str] | None, order: Sequence[str] | None = None) -> Square:
        """The states in `absorbing` need no row; with None, no state does. `order` rearranges the states it names."""
        matrix = self._without_totals()
        for labels, side in ((matrix.rows, "row"), (matrix.columns, "column")):
            if labels and len(set(labels)) < len(labels):
                again = next(k for k, label in enumerate(labels) if label in labels[:k])
                place = matrix.place(again) if side == "row" else matrix.name
                raise DataError(
                    f'{place}: there is a second {side} for "{labels[again]}". Is there more than one table?'
                )
        names, rows, columns = (matrix._matched if matrix.rows and matrix.columns else matrix._in_order)(absorbing)
        if names is not None and order is not None and set(names) & set(order):
            if strangers := [name for name in names if name not in order]:
                raise DataError(f"{self.name} has the state {listing(strangers)}, which is not in states=.")
            places = {name: k for k, name in enumerate(order)}
            moved = np.array([places[name] for name in names])
            names, rows, columns, states = list(order), moved[rows], moved[columns], None
        else:
            states = None if names is None else matrix.states_for(names)
        lines = {} if matrix.lines is None else dict(zip(rows.tolist(), matrix.lines.tolist(), strict=True))
        return Square(_placed(matrix.values, rows, columns, len(names or rows)), states, lines)

    def _without_totals(self) -> Labelled:
        """A last row or column that is called Total, unless it is a state like any other."""
        has_row, has_column = (is_total(labels[-1]) if labels else False for labels in (self.rows, self.columns))
        if self.rows and self.columns and self.columns[-1] not in self.rows:
            has_column = has_column or fits_name(self.columns[-1], "n|count|obs")  # the size of each row's sample
        if not isinstance(self.values, np.ndarray) or self.values.dtype == object or not (has_row or has_column):
            return self
        height, width = self.values.shape
        is_state = has_row == has_column if self.rows and self.columns else height == width
        if is_state and not np.allclose(self.values[:, :-1].sum(axis=1), self.values[:, -1], rtol=0.02):
            return self
        rows, columns = slice(height - has_row), slice(width - has_column)
        return self._replace(
            values=self.values[rows, columns],
            rows=self.rows and self.rows[rows],
            columns=self.columns and self.columns[columns],
            lines=None if self.lines is None else self.lines[rows],
        )

    def _in_order(self, absorbing: Collection[str] | None) -> _Places:
        height, width = self.values.shape
        rows = np.array([k for k, label in enumerate(self.columns or ()) if label not in (absorbing or ())])
        if height != width and len(rows) != height:
            raise DataError(
                f"{self.name} has {height:,} {'row' if height == 1 else 'rows'} of {width:,} numbers, but a matrix "
                "must be square. Is a row or a column missing? For observed data, use fit()."
            )
        return self.rows or self.columns, np.arange(height) if height == width else rows, np.arange(width)

    def _matched(self, absorbing: Collection[str] | None) -> _Places:
        """The states are in the order of the columns if the rows keep to it, and otherwise in that of the rows."""
        rows, columns = self.rows or [], self.columns or []
        pairs = shared_labels(rows, columns)
        if isinstance(self.values, np.ndarray) and (alike := _alike_in_place(rows, columns, pairs)):
            first = alike[0]
            note(f'{self.place(first)}: the row "{rows[first]}" was taken to be the column "{columns[first]}".')
            pairs = dict(sorted([*pairs.items(), *zip(alike, alike, strict=True)]))
        renamed = {column: rows[row] for row, column in pairs.items()}
        listed = list(absorbing or ())
        renamed = {column: listed[k] for k, column in shared_labels(listed, columns).items()} | renamed
        columns = [renamed.get(k, label) for k, label in enumerate(columns)]
        paired = set(pairs.values())
        only_rows = [label for k, label in enumerate(rows) if k not in pairs]
        only_columns = [label for k, label in enumerate(columns) if k not in paired]
        unexplained = [label for label in only_columns if label not in (absorbing or ())]
        if only_rows and unexplained and isinstance(self.values, np.ndarray):
            raise DataError(
                f"{self.place(rows.index(only_rows[0]))}: the row {listing(only_rows)} has no column, and the column "
                f"{listing(unexplained)} has no row. Are they spelled alike? If a state is never left, list it in "
                "absorbing=."
            )
        if unexplained and absorbing is not None:
            raise DataError(
                f"{self.name} has no row for {listing(unexplained)}. If a state is never left, list it in absorbing=."
            )
        if unexplained:
            note(f"{self.name} has no row for {listing(unexplained)}, so that is never left.")
        if only_rows and isinstance(self.values, np.ndarray):
            note(f"{self.name} has no column for {listing(only_rows)}, so nothing leads there.")
        keeps_order = not only_rows and sorted(pairs.values()) == list(pairs.values())
        names = columns if keeps_order else rows + only_columns
        places = {name: k for k, name in enumerate(names)}
        return names, np.array([places[label] for label in rows]), np.array([places[label] for label in columns])


def _placed(values: Any, rows: NDArray[np.intp], columns: NDArray[np.intp], size: int) -> Any:
    if not isinstance(values, np.ndarray):
        return type(values)((values.data, (rows[values.row], columns[values.col])), shape=(size, size))
    if np.array_equal(rows, np.arange(size)) and np.array_equal(columns, rows):
        return values
    square = np.zeros((size, size), values.dtype)
    square[np.ix_(rows, columns)] = values
    return square
