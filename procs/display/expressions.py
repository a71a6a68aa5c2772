"""Processes, variables and questions: a short repr, and what a notebook shows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from sympy import Expr

from procs.display.documents import Markdown, Text
from procs.display.formulas import as_text, shortened
from procs.display.latex import as_latex
from procs.model.describing import described, is_whole_source, rule, too_long
from procs.model.dynamics import World
from procs.model.naming import Names, Naming, labelled

_LONGEST_REPR = 200


def written(formula: Expr, world: World, labels: Sequence[Any] | None = None, names: Names | None = None) -> str:
    return "…" if too_long(formula) else as_text(labelled(Naming(world, [formula], names)(formula, True), labels))


def variable_repr(kind: str, formula: Expr, world: World, labels: Sequence[Any] | None) -> str:
    text = shortened(written(formula, world, labels), _LONGEST_REPR)
    return text if re.fullmatch(rf"{kind}\([^()]*\)", text) else f"<{kind} {text}>"


def process_repr(kind: str, formula: Expr, world: World) -> str:
    shown, rules = described(formula, world)
    subject = kind if is_whole_source(formula, world) else f"{kind} {as_text(shown)}"
    return f"<{shortened(f'{subject}: {Text().line(rules)}'.removesuffix(': '), _LONGEST_REPR)}>"


def process_markdown(kind: str, formula: Expr, world: World) -> str:
    return f"**{kind}**\n\n{Markdown()(rule(formula, world))}"


def typeset(formula: Expr, world: World, labels: Sequence[Any] | None = None, value: str = "") -> str | None:
    """`value` is LaTeX that follows the formula. First times are named, and defined at the end of the line."""
    if too_long(formula):
        return None
    naming = Naming(world, [formula], names_times=True)
    naming.shorten_coordinates()
    line = as_latex(labelled(naming(formula, True), labels)) + value
    definitions = (f"{as_latex(name)} = {as_latex(time)}" for name, time, _ in naming.definitions)
    parts = list(definitions) if formula in naming.names and not value else [line, *definitions]
    return r"$\displaystyle " + r",\qquad ".join(parts or [line]).replace("<", r"\lt ").replace(">", r"\gt ") + "$"
