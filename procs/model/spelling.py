"""Nodes that exist only to be read. `naming.py` puts them in place of the forms that the engines work with."""

from __future__ import annotations

from typing import Any

import sympy
from sympy import Expr
from sympy.printing.precedence import PRECEDENCE

from procs.formulas.nodes import Comparison, Node
from procs.model.monitors import Accumulated, Marked, Monitor, Observation
from procs.model.query import Estimand

OMITTED = sympy.Symbol("…")


class ProcessName(sympy.Symbol):
    """It has a value at every time, so in mathematics it takes a subscript."""


class Label(sympy.Symbol):
    def _sympystr(self, printer: Any) -> str:
        return repr(self.name)


class Greater(Comparison):
    sign = ">"


class AtLeast(Comparison):
    sign = ">="


class LawOf(Estimand):
    name = "Law"


class ValueAt(Observation):
    """`ValueAt(process, time)`. Unlike `At`, it is never rewritten."""

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], 100)}[{printer._print(self.args[1])}]"


class RunningMin(Monitor):
    method = "running_min"


class SumBefore(Accumulated):
    """`integral()` in discrete time."""


class Thinned(Marked):
    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], 100)}.thin({printer._print(self.args[1].parameters[0])})"


class Split(Marked):
    """One part of a split. The mark is whether a `Drawn` choice is that part."""

    def _sympystr(self, printer: Any) -> str:
        choice, part = self.args[1].args
        shares = printer.stringify(choice.parameters[0].args[1::2], ", ")
        return f"{printer.parenthesize(self.args[0], 100)}.split({shares})[{part}]"


class Drawn(Node):
    """`Drawn(identity, name, *parameters)`: a draw, under the name that a user knows its law by."""

    @property
    def parameters(self) -> tuple[Expr, ...]:
        return self.args[2:]

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[1].name}({printer.stringify(self.parameters, ', ')})"


class Paired(Node):
    """Its arguments come in twos."""

    @property
    def pairs(self) -> list[tuple[Expr, Expr]]:
        return list(zip(self.args[::2], self.args[1::2], strict=True))


class Chances(Paired):
    """Values and their probabilities."""

    def _sympystr(self, printer: Any) -> str:
        return "{" + ", ".join(printer.stringify(pair, ": ") for pair in self.pairs) + "}"


class Move(Paired):
    """The coordinates that change, and their new values."""

    def _sympystr(self, printer: Any) -> str:
        return " and ".join(printer.stringify(pair, " -> ") for pair in self.pairs)


class Differential(Paired):
    """Coefficients, and the processes whose changes they multiply: a·dt + b·dW."""

    def _sympystr(self, printer: Any) -> str:
        def term(factor: Expr, process: Expr) -> str:
            written = printer.parenthesize(factor, PRECEDENCE["Add"], strict=not factor.is_Add)
            name = printer._print(process)
            change = f"d({name})" if name[:2].isalpha() and len(name) > 1 else f"d{name}"
            return {"1": "", "-1": "-"}.get(written, f"{written} ") + change

        return " + ".join(term(*pair) for pair in self.pairs).replace("+ -", "- ")
