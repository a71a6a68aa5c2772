"""What tells one large array in a formula from another."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAMPLE = 4096  # items of each array


@functools.total_ordering
class Fingerprint:
    """Equal for equal contents. sympy hashes every leaf, so all of the contents are read only if two samples match."""

    def __init__(self, text: str, *arrays: NDArray[Any]) -> None:
        self.arrays = arrays
        self.sample = _digest(text, [array[:: 1 + len(array) // _SAMPLE] for array in arrays])

    @functools.cached_property
    def whole(self) -> bytes:
        return _digest("", self.arrays)

    def __hash__(self) -> int:
        return hash(self.sample)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Fingerprint) and self.sample == other.sample and self.whole == other.whole
        )

    def __lt__(self, other: Fingerprint) -> bool:
        return self.sample < other.sample if self.sample != other.sample else self != other and self.whole < other.whole


def _digest(text: str, arrays: Iterable[NDArray[Any]]) -> bytes:
    digest = hashlib.sha256(text.encode())  # the quickest of hashlib's, as processors have it built in
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
