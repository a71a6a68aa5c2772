"""Arrays of numbers inside formulas."""

from __future__ import annotations

import functools

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sympy import Expr, S

from procs.formulas.fingerprints import Fingerprint
from procs.formulas.nodes import Lookup
from procs.formulas.numbers import number
from procs.formulas.symbols import Payload


@attrs.frozen(eq=False, slots=False)
class Column:
    values: NDArray[np.float64]
    formulas: tuple[Expr, ...] = ()

    def __str__(self) -> str:
        if len(self.values) > 6:
            return f"<{len(self.values):,} numbers>"
        return f"[{', '.join(f'{value:.12g}' for value in self.values)}]"

    @functools.cached_property
    def identity(self) -> Fingerprint:
        return Fingerprint("", self.values)

    @functools.cached_property
    def is_whole(self) -> bool:
        return bool(np.all(self.values == np.floor(self.values)))

    def item(self, position: int) -> Expr:
        return number(self.values[position]) if 0 <= position < len(self.values) else S.NaN


def column(values: ArrayLike) -> Payload:
    return Payload(Column(np.ascontiguousarray(values, dtype=np.float64).ravel()))


def look_up(values: ArrayLike, position: Expr) -> Expr:
    return Lookup(column(values), position)
