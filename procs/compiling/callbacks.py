"""Python callables that machine code can call. Addresses and counts come as floats."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from procs.formulas.opaque import as_arguments
from procs.formulas.symbols import Payload


class Callback:
    """For one call. An argument with a length comes as an address."""

    def __init__(self, payload: Payload, lengths: tuple[int, ...]) -> None:
        self.payload, self.lengths = payload, lengths
        self.failure: str | None = None  # what it last raised
        self.pressed: list[Any] = []  # not empty after a Ctrl-C
        self.pointer = ctypes.CFUNCTYPE(*[ctypes.c_double] * (len(lengths) + 1))(self.called)
        self.address = ctypes.cast(self.pointer, ctypes.c_void_p).value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.payload, self.lengths)

    def called(self, *arguments: Any) -> float:
        if any(self.lengths):
            arguments = tuple(
                np.array(_values_at(one, length)) if length else one
                for one, length in zip(arguments, self.lengths, strict=True)
            )
        return self.results([as_arguments(arguments)])[0]

    def results(self, calls: Iterable[Sequence[Any]]) -> list[float]:
        function, results = self.payload.content.function, []
        for arguments in calls:
            try:
                results.append(math.nan if self.pressed else float(function(*arguments)))
            except Exception as error:  # it cannot pass through machine code, and may be in a branch not taken
                self.failure = f"{self.payload} raised {error!r}"
                results.append(math.nan)
        return results


class RowCallback(Callback):
    """For a call in each lane, since entering Python costs more than most callables do.

    It takes a count, and the address of a row for each argument. The results replace the first row.
    """

    def called(self, *arguments: Any) -> float:
        count, *addresses = arguments
        rows = [_values_at(address, int(count)) for address in addresses]
        rows[0][:] = self.results(zip(*(as_arguments(row[:]) for row in rows), strict=True))
        return 0.0


def _values_at(address: float, count: int) -> Any:
    return (ctypes.c_double * count).from_address(int(address))
