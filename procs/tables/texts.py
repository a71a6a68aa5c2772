"""The texts of a table's cells, each kept and interpreted once. A cell is the code of its text; 0 is the empty one."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError
from procs.tables.numbers import Style

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\u200b\ufeff]")
_MOST_DOUBTED = 20_000


def cleaned(text: str) -> str:
    """What the eye sees: no padding, quotes or invisible characters, single spaces, and one spelling of each accent."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    text = " ".join(text.split())
    return text[1:-1] if text.count("'") == 2 and text[0] == text[-1] == "'" else text


def coded(items: Iterable[Hashable], *reserved: Hashable) -> tuple[NDArray[np.int32], list[Any]]:
    """Each item's position among the distinct ones, and those, in the order in which they come."""
    places = defaultdict(itertools.count(len(reserved)).__next__, {item: k for k, item in enumerate(reserved)})
    return np.fromiter(map(places.__getitem__, items), np.int32), list(places)


@attrs.frozen(eq=False, slots=False)
class Texts:
    text: Callable[[int], str]
    values: Floats  # NaN where a text is no number, or has not been looked at yet
    style: Style
    sample: str = ""  # how the file begins
    alike: Callable[[NDArray[np.int32]], NDArray[np.bytes_] | None] = lambda _: None  # cells of one length, as bytes

    @classmethod
    def of(cls, texts: list[str], style: Style, sample: str = "") -> Texts:
        return cls(texts.__getitem__, np.full(len(texts), np.nan), style, sample)

    def is_quoted(self, text: str) -> bool:
        return f'"{text}"' in self.sample

    @functools.cached_property
    def _looked_at(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.values), bool)

    def used(self, codes: NDArray[np.int32]) -> NDArray[np.intp]:
        """The distinct codes, ascending."""
        if codes.size * 20 < len(self.values):
            return np.unique(codes)
        is_used = np.zeros(len(self.values), bool)
        is_used[codes] = True
        return np.flatnonzero(is_used)

    def where(self, test: Callable[[str], Any], codes: NDArray[np.int32]) -> NDArray[np.bool_]:
        """For each cell, whether its text passes the test."""
        used, passes = self.used(codes), np.zeros(len(self.values), bool)
        passes[used] = [bool(test(self.text(code))) for code in used.tolist()]
        return passes[codes]

    def numbers(self, codes: NDArray[np.int32]) -> Floats:
        """NaN for a cell that is no number."""
        values = self.values[codes]
        unknown = np.isnan(values)
        if not unknown.any():
            return values
        others = codes[unknown]
        fresh = self.used(others[~self._looked_at[others]])
        self.values[fresh] = [self.style.value(self.text(code)) for code in fresh.tolist()]
        self._looked_at[fresh] = True
        values[unknown] = self.values[others]
        return values

    def require_one_reading(self, codes: NDArray[np.int32], place: Callable[[int], str]) -> None:
        """`place` is given a flat position in `codes`."""
        if self.style.doubtful:
            head = codes.flat[:_MOST_DOUBTED]
            for cell in np.flatnonzero(self.where(self.style.is_doubtful, head))[:1].tolist():
                raise DataError(
                    f"{place(cell)}: in {self.text(head[cell])}, the mark could set off decimals or thousands, and no "
                    "other number in the file shows which. Save it without thousands marks, or add a 0 to the decimals."
                )
