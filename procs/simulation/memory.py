"""Refusing a sample that would not fit in memory."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from procs.errors import TooLarge

_USUAL = 2**34  # bytes, where the system does not say
_OF_THE_CONTAINER = Path("/sys/fs/cgroup/memory.max")


def require_memory(values: float) -> None:
    if not 8 * values < (room := min(_caps()) // 2):
        raise TooLarge(
            f"that sample has {min(values, 1e300):.3g} values, which would fill more than half of the memory "
            f"({2 * room / 1e9:.1f} GB). Record fewer times=, or ask a question such as E(...), which keeps no paths."
        )


def _caps() -> Iterator[int]:
    """In bytes: the machine's memory, and the limits set for this process and its container."""
    if sys.platform == "win32":
        yield _USUAL
        return
    import resource

    yield os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        yield limit
    with contextlib.suppress(OSError, ValueError):  # with no limit, the file is missing or says "max"
        yield int(_OF_THE_CONTAINER.read_text())
