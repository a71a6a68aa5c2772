"""Everything that procs raises or warns of."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class ProcsError(Exception):
    """The base of every error that procs raises."""


class ModelError(ProcsError, ValueError):
    """A model, a question or an argument that does not make sense as stated."""


class FormulaError(ModelError):
    """A formula that cannot be read, or that uses a name that does not exist."""


class NotAMartingale(ModelError):
    """A process that was declared a martingale and is not one, or could not be proved to be."""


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


class Declined(ProcsError):
    """One method does not apply. The engines catch this and try the next; the message is the reason."""


class ProcsWarning(UserWarning):
    """A note on how some input was understood."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about an unknown name: the nearest known one, or a short list of them."""
    names = list(known)
    by_case = {candidate.lower(): candidate for candidate in names}
    if close := difflib.get_close_matches(name.lower(), by_case, n=1):
        return f" Did you mean {by_case[close[0]]!r}?"
    return f" Choose from: {', '.join(names)}." if 0 < len(names) <= 12 else ""
