"""A progress bar for long work. It shows only on a terminal or in a notebook, and leaves nothing behind."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import TextIO

_QUIET, _REDRAW = 1.0, 0.2  # seconds: before the bar first shows, and between its frames
_CELLS = 24


class Meter:
    """Any thread may report work. Outside `running`, reports are ignored."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._screen: TextIO | None = None

    @contextlib.contextmanager
    def running(self, task: str, total: float) -> Iterator[None]:
        self._task, self._total, self._done, self._width = task, total, 0.0, 0
        self._began = time.monotonic()
        self._due, self._screen = self._began + _QUIET, _screen()
        try:
            yield
        finally:
            with self._lock:
                if self._width:
                    self._draw("")
                self._screen = None

    def advance(self, amount: float) -> None:
        with self._lock:
            if self._screen is None:
                return
            self._done += amount
            if (now := time.monotonic()) >= self._due and self._done > 0:
                self._due = now + _REDRAW
                self._draw(_bar(self._task, min(self._done / self._total, 1.0), now - self._began))

    def _draw(self, line: str) -> None:
        print(f"\r{line:{self._width}}", end="" if line else "\r", file=self._screen, flush=True)
        self._width = len(line)


def _screen() -> TextIO | None:
    if type(sys.stdout).__module__.startswith("ipykernel."):
        return sys.stdout  # a notebook paints stderr red
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def _bar(task: str, share: float, elapsed: float) -> str:
    minutes, seconds = divmod(round(elapsed * (1 - share) / share), 60)
    return f"{task} [{'#' * round(share * _CELLS):{_CELLS}}] {share:4.0%}, {minutes}:{seconds:02} left"
