"""Everything that procs raises or warns of."""

from __future__ import annotations

import contextlib
import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator

from sympy import PrecisionExhausted


class ProcsError(Exception):
    """The base of every error that procs raises."""


class ModelError(ProcsError, ValueError):
    """A model, a question or an argument that does not make sense as stated."""


class FormulaError(ModelError):
    """A formula that cannot be read, or that uses a name that does not exist."""


class NotAMartingale(ModelError):
    """A process that was declared a martingale and is not one, or could not be proved to be."""


class DataError(ModelError):
    """Data that cannot be read, that could be read in two ways, or that the model cannot be fitted to."""


class TooLarge(ModelError):
    """A number, a formula or a job that is past a limit on size."""


class SpecError(ProcsError, ValueError):
    """A spec file that cannot be read."""


class UsageError(ProcsError, TypeError):
    """A Python operation that has no meaning for a process, a variable or an event."""


class Undefined(ProcsError):
    """What was asked for does not exist, so no method can find it."""


class NoLimit(Undefined):
    """A limit law, or a stationary law, that does not exist or is not unique."""


class NoAnswer(ProcsError):
    """The answer may exist, but the methods that were tried cannot find it."""


class NoExactAnswer(NoAnswer):
    """No exact method applies."""


class NoSimulatedAnswer(NoAnswer):
    """Simulation cannot give a number with an honest error bar."""


class Unavailable(ProcsError):
    """A cluster or a GPU that was asked for cannot be reached, or cannot run this model."""


class Declined(ProcsError):
    """One method does not apply. The engines catch this and try the next; the message is the reason."""


class ProcsWarning(UserWarning):
    """A note on how some input was understood."""


@contextlib.contextmanager
def exhaustion_as(error: type[ProcsError] = TooLarge) -> Iterator[None]:
    """Raise `error` where Python runs out of stack, of memory, or of the range of a float."""
    try:
        yield
    except RecursionError:
        raise error("it is nested too deeply. Build it from fewer layers of operations.") from None
    except MemoryError:
        raise error("it needs more memory than is free. Ask for less.") from None
    except (OverflowError, PrecisionExhausted):
        raise error("a number in it is past the range of a float. Use smaller numbers.") from None


def note(message: str) -> None:
    """Say how some input was understood, pointing at the user's own line of code."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("procs."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ProcsWarning, stacklevel=level)


def listing(names: Iterable[object], most: int = 6) -> str:
    """Names for a message, with text in quotes."""
    shown = [f'"{name:.40}"' if isinstance(name, str) else str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about an unknown name: the nearest known one, or a short list of them."""
    names = list(map(str, known))
    by_case = {candidate.lower(): candidate for candidate in names}
    if close := difflib.get_close_matches(name.lower(), by_case, n=1):
        return f" Did you mean {by_case[close[0]]!r}?"
    return f" Choose from: {', '.join(names)}." if 0 < len(names) <= 12 else ""
