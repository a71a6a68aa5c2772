"""Printing for a person at a terminal. A user's text is always printed as it is, never as markup."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import Any

import sympy
from rich.console import Console
from rich.text import Text

from procs.cli.lines import FAILED, as_note, is_matrix, lines, setting
from procs.display import documents
from procs.display.formulas import cases, printable
from procs.display.numbers import exact_and_decimal
from procs.language.checks import AGREE, DISAGREE, INCONCLUSIVE
from procs.model.derivation import Step, Table
from procs.specs.answering import Outcome
from procs.specs.format import Spec

_STYLES = {AGREE: "green", DISAGREE: "bold red", INCONCLUSIVE: "yellow", FAILED: "bold red"}
_MARGIN = 16


def _print(*parts: tuple[str, str], stderr: bool = False) -> None:
    Console(stderr=stderr, soft_wrap=True, highlight=False).print(
        Text.assemble(*((printable(text), style) for text, style in parts))
    )


def say(text: str, style: str = "") -> None:
    _print((text, style))


def inform(text: str) -> None:
    """On stderr, which leaves stdout to the JSON or the CSV."""
    _print((text, "dim"), stderr=True)


def complain(text: str, kind: str = "error") -> None:
    _print((f"{kind}: ", "bold red" if kind == "error" else "yellow"), (text, ""), stderr=True)


def show(steps: Iterable[Step], indent: str = "") -> None:
    say(textwrap.indent(documents.Text()(steps), indent))


def show_title(spec: Spec) -> None:
    _print((spec.title or spec.path.stem, "bold"), (f"  ({spec.path})\n", "dim"))


def _line(label: str, text: str, remark: str = "") -> None:
    body = text.replace("\n", "\n" + " " * _MARGIN)
    _print((f"   {label}".ljust(_MARGIN), _STYLES.get(label, "dim")), (body, ""), (remark and f"  {remark}", "dim"))


def _shown(value: Any) -> str:
    if isinstance(value, sympy.Expr):
        return exact_and_decimal(value) if value.is_number else "\n".join(cases(value))
    if is_matrix(value):
        return documents.Text()([Table((), tuple(tuple(map(as_note, row)) for row in value))])
    return value if isinstance(value, str) else documents.Text().line([as_note(value)])


def show_outcome(outcome: Outcome, number: int, explain: bool) -> None:
    asked = outcome.asked
    if number == 1:
        show_title(outcome.spec)
    say(f"{number}. {asked.text or asked.ask}", "bold")
    if asked.text or asked.set:
        _line("ask", asked.ask, setting(outcome))
    for label, value, remark in lines(outcome):
        _line(label, _shown(value), remark and f"({remark})")
    if explain and outcome.message is None:
        say("")
        show(outcome.derivation or [as_note("This answer has no derivation to show.")], "   ")
    say("")
