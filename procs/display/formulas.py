"""Formulas as text, for people to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy
from sympy import Expr

from procs.formulas.printing import FullPrinter, for_reading
from procs.model.spelling import Drawn, ProcessName


def printable(text: object) -> str:
    """A user's text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " if c.isspace() else repr(c)[1:-1] for c in str(text))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def terms_in_order(total: Expr) -> list[Expr]:
    """A positive term first, and a value before the draw that changes it: 1 - p, and X[t] + Normal(0, 1)."""
    terms = total.as_ordered_terms()
    if total.has(Drawn):
        terms.sort(key=lambda term: not term.has(ProcessName))
    lead = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    terms.remove(lead)
    return [lead, *terms]


def branches(formula: Expr, within: Any = sympy.true) -> Iterator[tuple[Expr, Any]]:
    """Each value and its condition, with cases inside cases brought to the top. The first that holds applies."""
    if not isinstance(formula, sympy.Piecewise):
        yield formula, within
        return
    for value, test in formula.args:
        yield from branches(value, sympy.And(within, test))


class _TextPrinter(FullPrinter):
    def _print_Dummy(self, symbol: Expr) -> str:
        return symbol.name

    def _print_Relational(self, relation: Expr) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"

    def _print_And(self, junction: Expr) -> str:
        parts = (
            f"({self._print(part)})" if isinstance(part, sympy.And | sympy.Or) else self._print(part)
            for part in junction.args
        )
        return f" {type(junction).__name__.lower()} ".join(parts)

    _print_Or = _print_And

    def _print_Piecewise(self, formula: Expr) -> str:
        return f"({'; '.join(cases(formula))})"

    def _print_Add(self, total: Expr, order: Any = None) -> str:
        return super()._print_Add(sympy.Add(*terms_in_order(total), evaluate=False), order="none")


def cases(formula: Any) -> list[str]:
    """One line for each branch."""
    if not isinstance(formula, sympy.Piecewise):
        return [as_text(formula)]
    return [
        f"{'no answer' if value is sympy.nan else as_text(value)}  "
        f"{'otherwise' if test is sympy.true else f'if {as_text(test)}'}"
        for value, test in branches(formula)
    ]


def as_text(formula: Any) -> str:
    return printable(_TextPrinter().doprint(for_reading(formula)) if isinstance(formula, sympy.Basic) else formula)
