"""A derivation as text, Markdown or LaTeX."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy

from procs.display.formulas import as_latex, as_text, cases, latex_text, printable
from procs.model.derivation import Equation, Note, Section, Step

FORMATS = ("text", "markdown", "latex")
_WIDTH = 100
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a formula on one line
_LONGEST_FORMULA = 1500  # characters
_GREEK = {"π": r"$\pi$", "·": r"$\cdot$", "−": "-", "ô": r"\^o"}


def render(steps: Sequence[Step], format: str) -> str:
    if format == "text":
        return "\n".join(_text(steps, "")).replace(_GLUE, " ")
    return "\n\n".join(_typeset(steps, format == "markdown"))


def _sentence(
    note: Note, words: Callable[[str], str], formula: Callable[[Any], str], plain: Callable[[str], str]
) -> str:
    pieces = note.template.split("{}")
    items = [formula(item) if isinstance(item, sympy.Basic) else plain(str(item)) for item in note.items]
    return "".join(words(piece) + item for piece, item in zip(pieces, [*items, ""], strict=True))


def _short(formula: Any) -> str:
    text = as_text(formula)
    return text if len(text) <= _LONGEST_FORMULA else text[:_LONGEST_FORMULA] + " …"


def _text(steps: Sequence[Step], indent: str) -> Iterator[str]:
    def sentence(note: Note) -> str:
        return _sentence(note, str, lambda formula: _short(formula).replace(" ", _GLUE), printable)

    for step in steps:
        if isinstance(step, Note):
            yield textwrap.fill(
                sentence(step),
                _WIDTH,
                initial_indent=indent,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        elif isinstance(step, Section):
            yield f"{indent}{sentence(step.title)}:"
            yield from _text(step.steps, indent + "  ")
        else:
            left = f"{indent}    {_short(step.left)} = "
            right = cases(step.right) if isinstance(step.right, sympy.Piecewise) else [_short(step.right)]
            yield (
                left
                + f"\n{' ' * min(len(left), 48)}".join(right)
                + (f"    ({sentence(step.remark)})" if step.remark else "")
            )


def _typeset(steps: Sequence[Step], is_markdown: bool) -> Iterator[str]:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_{}\[\]<>()#+!|$&~-])", r"\\\1", printable(text)) if is_markdown else latex_text(text)

    def words(text: str) -> str:
        return text if is_markdown else "".join(_GREEK.get(character) or latex_text(character) for character in text)

    def math(formula: Any) -> str:
        # Markdown is read for HTML before it is read for mathematics.
        return as_latex(formula).replace("<", r"\lt ").replace(">", r"\gt ") if is_markdown else as_latex(formula)

    def sentence(note: Note) -> str:
        return _sentence(note, words, lambda formula: f"${math(formula)}$", plain)

    for step in steps:
        if isinstance(step, Note):
            yield sentence(step)
        elif isinstance(step, Section):
            yield f"**{sentence(step.title)}:**" if is_markdown else rf"\paragraph{{{sentence(step.title)}:}}"
            yield from _typeset(step.steps, is_markdown)
        else:
            assert isinstance(step, Equation)
            body = f"{math(step.left)} = {math(step.right)}"
            yield (f"$${body}$$" if is_markdown else rf"\[ {body} \]") + (
                f" ({sentence(step.remark)})" if step.remark else ""
            )
