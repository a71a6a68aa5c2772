"""A bound in time on sympy's general routines, which may never return."""

from __future__ import annotations

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from procs.errors import Declined

Result = TypeVar("Result")
_MOST_EXTENSIONS = 8


def within(seconds: float, work: Callable[[], Result]) -> Result:
    class Overdue(BaseException):
        """Of this call only, so that calls can nest; and not an `Exception`, which sympy would swallow."""

    worker, finished, lock = ctypes.c_ulong(threading.get_ident()), threading.Event(), threading.Lock()

    def watch() -> None:
        began, left = time.process_time(), seconds
        for _ in range(_MOST_EXTENSIONS):  # a busy machine should not turn an answer into a refusal
            if finished.wait(left):
                return
            if (left := seconds - (time.process_time() - began)) < seconds / 20:
                break
        # Python reports, and then drops, an exception that lands in a finaliser. So hide that, and raise it again.
        report = sys.unraisablehook
        sys.unraisablehook = hook = lambda event: None if event.exc_type is Overdue else report(event)
        while not finished.is_set():
            with lock:
                if not finished.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(Overdue))
            finished.wait(0.5)
        if sys.unraisablehook is hook:
            sys.unraisablehook = report

    threading.Thread(target=watch, daemon=True).start()
    try:
        try:
            return work()
        finally:
            with lock:
                finished.set()
    except Overdue:
        raise Declined(f"the algebra did not finish within {seconds:g} seconds") from None
    finally:
        finished.set()
