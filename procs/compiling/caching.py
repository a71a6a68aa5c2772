"""Numba's cache on disk, made safe against damaged files and a full disk."""

from __future__ import annotations

import contextlib
import hashlib
import pickle
from typing import Any

from numba.core import caching, serialize


class _Checked(caching.CompileResultCacheImpl):
    """Stores a checksum beside the machine code, which Numba would run as it finds it."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return hashlib.sha256(data).digest(), data

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, data = stored
        if hashlib.sha256(data).digest() != checksum:
            raise pickle.UnpicklingError("the checksum does not match")
        return super().rebuild(context, pickle.loads(data))


class Cache(caching.FunctionCache):
    """Whatever cannot be read is compiled again, and whatever cannot be written is kept in memory only."""

    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(signature, compiled)
