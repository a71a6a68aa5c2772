"""A column of data, from a file or from memory, read as numbers, dates or states."""

from __future__ import annotations

import collections
import datetime
import functools
import math
import numbers
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError
from procs.tables.dates import is_clock, is_date, read_dates, read_iso_dates
from procs.tables.names import fits_name
from procs.tables.numbers import Style, is_missing
from procs.tables.states import in_natural_order, plain, states_of
from procs.tables.texts import Texts, coded

NUMBERS, DATES, LABELS, EMPTY = "numbers", "dates", "labels", "empty"
_SAMPLE, _FEW = 300, 30
_LARGEST = 1e100  # so that squares and their sums stay floats
_NEVER_A_LABEL = re.compile(r"|nan|NaN|<NA>|#[A-Z/0]+[!?]|#N/A")


def kind_of(text: str, style: Style) -> str:
    if not math.isnan(style.value(text)):
        return NUMBERS
    return EMPTY if is_missing(text) else DATES if is_date(text) else LABELS


@attrs.frozen(eq=False, slots=False)
class Column:
    """`cells` are codes in `texts`, or without those are numbers, dates or durations."""

    cells: NDArray[Any]
    texts: Texts | None
    place: Callable[[int], str]
    names: tuple[str, ...] = ()  # a header may have several rows; the best name is first
    position: int = 0

    def __len__(self) -> int:
        return len(self.cells)

    def __bool__(self) -> bool:
        return True

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def title(self) -> str | int:
        """What a user would give to choose it."""
        return self.name or self.position + 1

    def is_called(self, pattern: str) -> bool:
        return any(fits_name(name, pattern) for name in self.names)

    def text(self, row: int) -> str:
        return self.texts.text(self.cells[row]) if self.texts else str(self.cells[row])

    def rows(self, kept: Any) -> Column:
        numbers = range(len(self))[kept] if isinstance(kept, slice) else kept
        return attrs.evolve(self, cells=self.cells[kept], place=lambda row: self.place(int(numbers[row])))

    @functools.cached_property
    def head(self) -> Column:
        """Enough of it to judge what it is."""
        return self.rows(slice(10 * _SAMPLE))

    @functools.cached_property
    def kind(self) -> str:
        """Numbers or dates if nearly all are, so that a mistyped one is reported and not taken for a label."""
        spread = self.cells[:: max(len(self) // _SAMPLE, 1)]
        if self.texts is None:
            return EMPTY if np.isnan(self.cells).all() else DATES if spread.dtype.kind in "Mm" else NUMBERS
        spread = spread if spread.any() else self.cells[self.cells != 0][:_SAMPLE]
        counts = collections.Counter(map(self.texts.text, spread.tolist()))
        kinds = {text: kind_of(text, self.texts.style) for text in counts}
        if len(counts) < _FEW and any(kinds[text] == LABELS and count > 1 for text, count in counts.items()):
            return LABELS  # such as the ratings 1, 2, 3 and D
        known = [kind for kind in kinds.values() if kind != EMPTY]
        return next(
            (kind for kind in (NUMBERS, DATES) if known.count(kind) > 0.7 * len(known)), LABELS if known else EMPTY
        )

    def lenient_numbers(self) -> Floats:
        """NaN for whatever is no number."""
        if self.texts:
            return self.texts.numbers(self.cells)
        return np.full(len(self), np.nan) if self.kind == DATES else self.cells.astype(np.float64)

    def numbers(self, missing: Sequence[str] = ()) -> Floats:
        """NaN where there is no value."""
        values = self.lenient_numbers()
        odd = np.flatnonzero(~((values > -_LARGEST) & (values < _LARGEST)))
        if self.texts:
            self.texts.require_one_reading(self.cells, self.place)
            odd = odd[~self.texts.where(lambda text: is_missing(text) or text in missing, self.cells[odd])]
        else:
            odd = odd[~np.isnan(values[odd])]
        for row in odd[:1].tolist():
            raise DataError(
                f"{self.place(row)}: {self.text(row)!r:.60} is no usable number. Mend it, or leave it empty."
            )
        for code in missing:
            values[values == Style().value(code)] = np.nan
        return values

    def counts(self) -> Floats:
        """NaN where there is none."""
        values = self.numbers()
        for row in np.flatnonzero((values < 0) | (values > np.floor(values)))[:1].tolist():
            raise DataError(f"{self.place(row)}: a count must be a whole number, but this is {self.text(row)}.")
        return values

    def dates(self, order: str | None, missing: Sequence[str] = ()) -> NDArray[Any]:
        """NaT where there is no value."""
        if self.texts is None:
            return self.cells
        if not missing and (moments := read_iso_dates(self.texts.alike(self.cells))) is not None:
            return moments
        codes, first, places = np.unique(self.cells, return_index=True, return_inverse=True)
        texts = np.array(list(map(self.texts.text, codes.tolist())), object)
        given = np.array(
            [k for k in np.argsort(first).tolist() if not is_missing(texts[k]) and texts[k] not in missing], int
        )
        moments = np.full(len(codes), np.datetime64("NaT", "us"))
        moments[given] = read_dates(texts[given].tolist(), order, lambda k: self.place(first[given[k]]))
        return moments[places]

    def states(self, missing: Sequence[str] = ()) -> tuple[NDArray[np.int32], list[Any]]:
        """Each cell's position among the states, or −1 where there is none; and the states, in order."""
        if self.texts is None:
            return _states_of_numbers(self.numbers(missing) if missing or self.cells.dtype.kind == "f" else self.cells)
        used = self.texts.used(self.cells)
        merged, labels = coded(map(self.texts.text, used.tolist()))
        kept = self._given(labels, missing)
        named = dict(zip(kept, states_of(kept, self.texts.style), strict=True))
        states = in_natural_order(set(named.values()))
        places = {state: k for k, state in enumerate(states)}
        table = np.zeros(len(self.texts.values), np.int32)
        table[used] = np.array([places[named[label]] if label in named else -1 for label in labels], np.int32)[merged]
        return table[self.cells], states

    def _given(self, labels: list[str], missing: Sequence[str]) -> list[str]:
        """The labels that are states. Among numbers, NA is none; among words, it may be North America."""
        kept = [label for label in labels if not _NEVER_A_LABEL.fullmatch(label) and label not in missing]
        sure = [label for label in kept if not is_missing(label)]
        if sure and not isinstance(states_of(sure, Style())[0], str):
            return sure
        if sure and self.texts and self.texts.is_quoted(sure[0]):  # as R writes: labels in quotes, and a bare NA
            return [label for label in kept if label != "NA" or self.texts.is_quoted(label)]
        return kept

    def blanks(self) -> NDArray[np.bool_]:
        return self.cells == 0 if self.texts else np.isnan(self.cells)

    @property
    def holds_lengths(self) -> bool:
        """Whether its times are such as 1:30:00, which may be lengths of time."""
        return is_clock(self.text(int(np.argmin(self.blanks())))) if self.texts else self.cells.dtype.kind == "m"

    def keys(self) -> NDArray[Any]:
        """Numbers that are equal just where the cells are."""
        if self.texts is None:
            return (
                self.cells.astype(np.int64) if self.cells.dtype.kind in "Mm" else np.nan_to_num(self.cells, nan=np.inf)
            )
        used, table = self.texts.used(self.cells), np.zeros(len(self.texts.values), np.int32)
        table[used] = coded(map(self.texts.text, used.tolist()))[0]
        return table[self.cells]

    def objects(self) -> NDArray[np.object_]:
        if self.texts is None:
            return self.cells.astype(object)
        used, table = self.texts.used(self.cells), np.empty(len(self.texts.values), object)
        table[used] = list(map(self.texts.text, used.tolist()))
        return table[self.cells]


def _states_of_numbers(values: NDArray[Any]) -> tuple[NDArray[np.int32], list[Any]]:
    if values.dtype.kind in "Mm":
        raise DataError("these are dates, which cannot be the states of a chain.")
    low, high = float(values.min()), float(values.max())
    is_whole = values.dtype.kind != "f" or np.array_equal(values, np.rint(values))
    if is_whole and high - low <= len(values) and abs(low) < 2**31:  # then a table can stand in for sorting
        offsets = values.astype(np.intp, copy=False) - int(low)
        is_state = np.zeros(int(high - low) + 1, bool)
        is_state[offsets] = True
        return (np.cumsum(is_state, dtype=np.int32) - 1)[offsets], (np.flatnonzero(is_state) + int(low)).tolist()
    states = np.unique(values[~np.isnan(values)])
    positions = np.where(np.isnan(values), -1, np.searchsorted(states, values))
    return positions.astype(np.int32), list(map(plain, states.tolist()))


def column_of(values: Any, label: Any = None, position: int = 0, what: str = "the data") -> Column:
    """From a list, an array, or a pandas Series or Index. A label that is a tuple gives several names."""
    names = tuple(map(str, label if isinstance(label, tuple) else [] if label is None else [label]))

    def place(row: int) -> str:
        return f"{what}, item {row + 1}" + (f' of "{names[0]}"' if names else "")

    return Column(*_cells_of(values, what), place, names, position)


def _cells_of(values: Any, what: str) -> tuple[NDArray[Any], Texts | None]:
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = getattr(values, "dt", values).tz_convert(None)
    if hasattr(values, "factorize") and values.dtype.kind == "O":
        codes, distinct = values.factorize()
        cells, items = codes + 1, [None, *distinct]
    else:
        if not isinstance(values, list | tuple | str):
            values = np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else np.asarray(values)
            if values.dtype.kind in "biufMm" and values.ndim == 1:
                return values.view(np.uint8) if values.dtype.kind == "b" else values, None
            values = values.tolist()
        try:
            cells, items = coded(values, None)
        except TypeError:
            raise DataError(f"{what} must hold numbers, dates or labels, and not lists among them.") from None
    given = items[1:]
    if all(isinstance(item, numbers.Real | Decimal | np.bool_) and not _is_long_integer(item) for item in given):
        return np.array(items, np.float64)[cells], None
    if all(isinstance(item, datetime.timedelta) for item in given):
        return np.array(items, "timedelta64[us]")[cells], None
    return cells, Texts.of(list(map(_text, items)), Style())


def _is_long_integer(item: Any) -> bool:
    """A code that a float would not keep apart from its neighbours."""
    return isinstance(item, numbers.Integral) and abs(int(item)) >= 2**53


def _text(item: Any) -> str:
    if hasattr(item, "start_time"):  # a pandas Period
        item = item.start_time
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return "" if item is None or str(item) == "NaT" else str(item)


def joined(columns: Sequence[Column], by_rows: bool) -> Column:
    """All their cells, row after row or column after column."""
    first = columns[0]
    is_alike = all(column.texts is first.texts for column in columns)
    parts = [column.cells if is_alike else column.objects() for column in columns]
    cells = np.stack(parts, axis=int(by_rows)).ravel()

    def place(cell: int) -> str:
        row, column = divmod(cell, len(columns)) if by_rows else divmod(cell, len(first))[::-1]
        return columns[column].place(row)

    return Column(cells, first.texts, place) if is_alike else Column(*_cells_of(cells, "the data"), place)
