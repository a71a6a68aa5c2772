"""Outcomes for a person at a terminal. A user's text is always printed as it is, never as markup."""

from __future__ import annotations

import collections
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
from rich.console import Console
from rich.text import Text

from procs.cli.rows import derivation, method_of
from procs.display.formulas import as_text, cases, printable
from procs.display.numbers import exact_and_decimal
from procs.language.answers import Answer
from procs.language.checks import AGREE, DISAGREE, INCONCLUSIVE
from procs.specs.answering import Outcome, plain

_STYLES = {AGREE: "green", DISAGREE: "bold red", INCONCLUSIVE: "yellow", "failed": "bold red"}
_MARGIN = 16


def _print(*parts: tuple[str, str], stderr: bool = False) -> None:
    Console(stderr=stderr, soft_wrap=True, highlight=False).print(
        Text.assemble(*((printable(text), style) for text, style in parts))
    )


def say(text: str, style: str = "") -> None:
    _print((text, style))


def complain(text: str, kind: str = "error") -> None:
    _print((f"{kind}: ", "bold red" if kind == "error" else "yellow"), (text, ""), stderr=True)


def _line(label: str, text: str, style: str = "dim") -> None:
    _print((f"   {label}".ljust(_MARGIN), style), (text.replace("\n", "\n" + " " * _MARGIN), ""))


def _shown(value: Any) -> str:
    if isinstance(value, list):
        joint = ",\n " if value and isinstance(value[0], list) and len(value[0]) > 1 else ", "
        items = (as_text(plain(item)) if isinstance(plain(item), sympy.Basic) else _shown(item) for item in value)
        return f"[{joint.join(items)}]"
    if isinstance(value, Answer) and value.estimate:
        unfinished = f", {value.unfinished:,} unfinished" if value.unfinished else ""
        return f"{value}  ({value.paths:,} paths{unfinished}, seed {value.seed})"
    if isinstance(value, Answer) and not value.solution:
        return f"{value}  (error at most about {value.error:.1g})"
    value = plain(value)
    if isinstance(value, sympy.Expr):
        return exact_and_decimal(value) if value.is_number else "\n".join(cases(value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def show_outcome(outcome: Outcome, number: int, explain: bool) -> None:
    asked, check = outcome.asked, outcome.check
    if number == 1:
        _print((outcome.spec.title or outcome.spec.path.stem, "bold"), (f"  ({outcome.spec.path})\n", "dim"))
    say(f"{number}. {asked.text or asked.ask}", "bold")
    setting = ", ".join(f"{name} = {value}" for name, value in asked.set.items())
    if asked.text or setting:
        _line("ask", asked.ask + (f"  with {setting}" if setting else ""))
    if outcome.message is not None:
        _line("failed", outcome.message, _STYLES["failed"])
    else:
        if outcome.formula is not None:
            _line("formula", _shown(outcome.formula))
            if (
                isinstance(outcome.formula, Answer)
                and outcome.formula.solution
                and outcome.formula.solution.assumptions
            ):
                _line("assuming", ", ".join(map(as_text, outcome.formula.solution.assumptions)))
        _line(method_of(outcome.value), _shown(outcome.value))
    if check is not None:
        for other in (check.answer, check.simulated):
            if other is not None and other is not outcome.value:
                _line(other.method, _shown(other))
        _line(check.verdict, check.reason, _STYLES[check.verdict])
    if explain and outcome.message is None:
        say("\n" + textwrap.indent(derivation(outcome) or "This answer has no derivation to show.", "   "))
    say("")


def show_summary(results: Sequence[Outcome], unread: int) -> None:
    counts = collections.Counter(
        "failed" if one.message else "answered" if one.check is None else one.check.verdict for one in results
    )
    parts = [f"{counts[kind]} {kind}" for kind in (AGREE, DISAGREE, INCONCLUSIVE, "answered", "failed") if counts[kind]]
    files = f"; {unread} {'file' if unread == 1 else 'files'} could not be used" if unread else ""
    say(f"{len(results)} {'question' if len(results) == 1 else 'questions'}: {', '.join(parts)}{files}")


def show_examples(titles: Mapping[str, str]) -> None:
    width = max(map(len, titles), default=0) + 2
    for name, title in titles.items():
        _print((name.ljust(width), "bold"), (title, ""))
    say("\nCopy one here with: procs examples NAME", "dim")
