"""A bound in time on sympy's general routines, which may never return."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import mpmath

from procs.errors import Declined, TooLarge, exhaustion_as

Result = TypeVar("Result")
_MOST_EXTENSIONS = 8


def _own_clock() -> Callable[[], float]:
    """The processor's time for this thread alone, where another thread can read that, and else for the process."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return time.process_time
    return functools.partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))


def within(seconds: float, work: Callable[[], Result]) -> Result:
    class Overdue(BaseException):
        """Of this call only, so that calls can nest; and not an `Exception`, which sympy would swallow."""

    worker, finished, lock = ctypes.c_ulong(threading.get_ident()), threading.Event(), threading.Lock()

    clock = _own_clock()
    began, precision = clock(), mpmath.mp.prec

    def watch() -> None:
        left = seconds
        for _ in range(_MOST_EXTENSIONS):  # a busy machine should not turn an answer into a refusal
            if finished.wait(left):
                return
            with lock:  # a thread's clock ends with the thread
                if finished.is_set() or (left := seconds - (clock() - began)) < seconds / 20:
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
            with exhaustion_as():
                return work()
        finally:
            with lock:
                finished.set()
    except Overdue:
        mpmath.mp.prec = precision  # it may have been stopped before it could set that back
        raise Declined(f"the algebra did not finish within {seconds:g} seconds") from None
    except TooLarge as reason:
        raise Declined(str(reason).rstrip(".")) from None
    finally:
        finished.set()
