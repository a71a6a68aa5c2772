"""Ctrl-C, held back while an exception would do harm or be lost."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def held() -> Iterator[list[Any]]:
    """Ctrl-C acts when the block ends, or at once if it is pressed again. The list is empty until it is pressed."""
    pressed: list[Any] = []
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield pressed
        return

    def hold(number: int, frame: Any) -> None:
        pressed.append(frame)
        if len(pressed) > 1:
            usual(number, frame)

    signal.signal(signal.SIGINT, hold)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            usual(signal.SIGINT, pressed[0])
