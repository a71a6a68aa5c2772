"""What is said of an outcome, on the terminal and in a report alike."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from procs.cli.rows import method_of
from procs.language.answers import Answer
from procs.language.checks import AGREE, DISAGREE, INCONCLUSIVE
from procs.model.derivation import Note
from procs.specs.answering import Outcome, plain

FAILED = "failed"


class Line(NamedTuple):
    label: str
    value: Any  # a formula, text, a `Note`, a list of values, or a list of rows
    remark: str = ""


def setting(outcome: Outcome) -> str:
    values = ", ".join(f"{name} = {value}" for name, value in outcome.asked.set.items())
    return values and f"with {values}"


def lines(outcome: Outcome) -> Iterator[Line]:
    if outcome.message is not None:
        yield Line(FAILED, outcome.message)
        return
    if outcome.formula is not None:
        yield _line("formula", outcome.formula)
        if isinstance(outcome.formula, Answer) and (found := outcome.formula.solution) and found.assumptions:
            yield Line("assuming", Note(", ".join(["{}"] * len(found.assumptions)), found.assumptions))
    yield _line(method_of(outcome.value), outcome.value)
    if (check := outcome.check) is not None:
        for other in (check.answer, check.simulated):
            if other is not None and other is not outcome.value:
                yield _line(other.method, other)
        yield Line(check.verdict, check.reason)


def _line(label: str, value: Any) -> Line:
    return Line(label, _shown(value), value._support if isinstance(value, Answer) else "")


def _shown(value: Any) -> Any:
    if isinstance(value, list):
        return [_shown(item) for item in value]
    if isinstance(value, Answer) and value.method != "exact":
        return str(value)
    return f"{value:.10g}" if isinstance(value, float) else plain(value)


def is_matrix(value: Any) -> bool:
    is_nested = isinstance(value, list) and len(value) > 1 and all(isinstance(row, list) for row in value)
    return is_nested and len(set(map(len, value))) == 1 and len(value[0]) > 1


def as_note(value: Any) -> Note:
    """A list in brackets, however deep."""
    if not isinstance(value, list):
        return value if isinstance(value, Note) else Note("{}", (value,))
    return Note(f"[{', '.join(['{}'] * len(value))}]", tuple(map(as_note, value)))


def summary(results: Sequence[Outcome], unread: int) -> str:
    counts = collections.Counter(
        FAILED if one.message else "answered" if one.check is None else one.check.verdict for one in results
    )
    parts = [f"{counts[kind]} {kind}" for kind in (AGREE, DISAGREE, INCONCLUSIVE, "answered", FAILED) if counts[kind]]
    files = f"; {unread} {'file' if unread == 1 else 'files'} could not be used" if unread else ""
    return f"{len(results)} {'question' if len(results) == 1 else 'questions'}: {', '.join(parts)}{files}"
