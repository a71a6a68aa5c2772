"""Formulas for people to read, in text and in LaTeX."""

from __future__ import annotations

import re
from typing import Any

import sympy
from sympy import Expr
from sympy.printing.latex import LatexPrinter

from procs.formulas import nodes
from procs.formulas.printing import FullPrinter, for_reading
from procs.model.monitors import At, First, InTheLimit, Previous
from procs.model.normal_form import Before
from procs.model.query import Estimand

_LATEX_SPECIALS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"} | {
    c: "\\" + c for c in "#$%&_{}"
}
_LATEX_SIGNS = {"<": "<", "<=": r"\le", "==": "=", "!=": r"\ne"}


def printable(text: object) -> str:
    """A user's text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " if c.isspace() else repr(c)[1:-1] for c in str(text))


def latex_text(text: object) -> str:
    return "".join(_LATEX_SPECIALS.get(character, character) for character in printable(text))


class _TextPrinter(FullPrinter):
    def _print_Dummy(self, symbol: Expr) -> str:
        return symbol.name

    def _print_Relational(self, relation: Expr) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"

    def _print_Piecewise(self, formula: Expr) -> str:
        return f"({'; '.join(cases(formula))})"

    def _print_Add(self, total: Expr, order: Any = None) -> str:
        """A positive term first: 1 - p, not -p + 1."""
        terms = total.as_ordered_terms()
        lead = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
        terms.remove(lead)
        return super()._print_Add(sympy.Add(lead, *terms, evaluate=False), order="none")


def cases(formula: Expr) -> list[str]:
    """One line for each branch."""
    if not isinstance(formula, sympy.Piecewise):
        return [as_text(formula)]
    return [
        f"{'no answer' if value is sympy.nan else as_text(value)}  "
        f"{'otherwise' if test is sympy.true else f'if {as_text(test)}'}"
        for value, test in formula.args
    ]


def as_text(formula: Any) -> str:
    return printable(_TextPrinter().doprint(for_reading(formula)) if isinstance(formula, sympy.Basic) else formula)


class _LatexPrinter(LatexPrinter):
    def _print_Symbol(self, symbol: Expr, style: str = "plain") -> str:
        name = getattr(symbol, "label", symbol.name)
        is_name = re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?|-?[0-9]+", name)
        return super()._print_Symbol(sympy.Symbol(name)) if is_name else rf"\text{{{latex_text(name)}}}"

    _print_Dummy = _print_Symbol

    def _print_Payload(self, payload: Expr) -> str:
        return rf"\text{{{latex_text(payload)}}}"

    def _print_Node(self, node: Expr, exp: str | None = None) -> str:
        text = self._spelled(node)
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_Function(self, function: Expr, exp: str | None = None) -> str:
        return (self._print_Node if isinstance(function, nodes.Node) else super()._print_Function)(function, exp)

    def _spelled(self, node: Expr) -> str:
        parts = [self._print(part) for part in node.args]
        if isinstance(node, nodes.Comparison):
            if isinstance(node.args[0], nodes.Modulo) and "whole" in str(node):
                return rf"\text{{{latex_text(as_text(node))}}}"
            return f"{parts[0]} {_LATEX_SIGNS[node.sign]} {parts[1]}"
        if isinstance(node, nodes.Junction):
            return rf" \text{{ {node.word} }} ".join(parts)
        if isinstance(node, At | InTheLimit):
            return rf"{{{parts[0]}}}_{{{parts[1] if isinstance(node, At) else self._print(sympy.oo)}}}"
        if isinstance(node, Before):
            return f"{parts[0]} < {parts[1]}"
        if isinstance(node, First) and not node.has(Previous):
            return rf"\min\{{t \ge {parts[1]} : {parts[0]}\}}"
        if isinstance(node, nodes.Extreme):
            return rf"\{'min' if node.direction < 0 else 'max'}\left({', '.join(parts)}\right)"
        if isinstance(node, Estimand):
            name, shown = node.spelled()
            condition = "" if node.given == 1 else rf" \mid {parts[-1]}"
            return rf"\operatorname{{{name}}}\left({', '.join(map(self._print, shown))}{condition}\right)"
        return rf"\text{{{latex_text(as_text(node))}}}"


def as_latex(formula: Any) -> str:
    return (
        _LatexPrinter().doprint(for_reading(formula))
        if isinstance(formula, sympy.Basic)
        else rf"\text{{{latex_text(formula)}}}"
    )
