"""Formulas in a textbook's notation, as LaTeX that MathJax and KaTeX also read."""

from __future__ import annotations

import re
from typing import Any

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter, greek_letters_set

from procs.display.formulas import as_text, branches, printable, terms_in_order
from procs.formulas import nodes
from procs.formulas.lists import Total
from procs.formulas.printing import for_reading
from procs.formulas.symbols import TIME
from procs.model import monitors, spelling
from procs.model.query import Density, Estimand

_SIGNS = {"<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne"}
# Inside \text{}, MathJax shows an escape as it stands. So these characters are set as mathematics.
_SPECIALS = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "~": r"\sim ",
    "^": r"\wedge ",
    "<": "{<}",
    ">": "{>}",
    "|": r"\vert ",
}
_EARLIER_TIMES = "sruvw"


def as_latex(formula: Any) -> str:
    return _Printer().condition(for_reading(formula)) if isinstance(formula, sympy.Basic) else _text(formula)


def digits_latex(text: str) -> str:
    powers = re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text)
    return powers.replace("oo", r"\infty").replace("±", r"\pm").replace("≈", r"\approx")


def _text(words: object) -> str:
    pieces = re.split(f"([{re.escape(''.join(_SPECIALS))}])", printable(words).replace("\n", " "))
    return "{" + "".join(_SPECIALS.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece) + "}"


def _name(name: str) -> str:
    """A letter, with any digits or `_suffix` below it. sympy's own rules would read "local" as a curly "lo"."""
    found = re.fullmatch(r"([A-Za-z]+)_?([0-9]+|(?<=_)[A-Za-z0-9]+)?", name)
    if found is None or name.endswith("_") or (len(found[1]) > 1 and found[1].lower() not in greek_letters_set):
        return name if re.fullmatch(r"-?[0-9]+", name) else _text(name)
    letter = sympy.latex(sympy.Symbol(found[1]))
    return f"{letter}_{{{_name(found[2])}}}" if found[2] else letter


def _bracketed(inside: str, left: str = "(", right: str = ")") -> str:
    is_tall = re.search(r"\\(frac|sum|int|begin|left)", inside)
    return rf"\left{left}{inside}\right{right}" if is_tall else f"{left}{inside}{right}"


def _braced(inside: str) -> str:
    return _bracketed(inside, r"\{", r"\}")


class _Printer(LatexPrinter):
    """A process is printed at `time`. A condition is an indicator, except where `condition` is asked for it."""

    def __init__(self) -> None:
        super().__init__({"mul_symbol": r"\,"})
        self.time, self.depth = "t", 0

    def condition(self, node: Expr) -> str:
        if isinstance(node, nodes.Comparison):
            if isinstance(node.args[0], nodes.Modulo) and (node.args[0].args[1], node.args[1]) == (1, 0):
                return (
                    self._print(node.args[0].args[0]) + (r" \in" if node.sign == "==" else r" \notin") + r" \mathbb{Z}"
                )
            return f" {_SIGNS.get(node.sign, node.sign)} ".join(map(self._print, node.args))
        if isinstance(node, nodes.Junction | sympy.And | sympy.Or):
            word = getattr(node, "word", type(node).__name__.lower())
            return rf" \text{{ {word} }} ".join(map(self._clause, node.args))
        if isinstance(node, nodes.Not):
            return r"\text{not }" + _bracketed(self.condition(node.args[0]))
        if isinstance(node, monitors.Reached):
            return rf"{self._print(node.args[0])} \le {self.time}"
        return _text(as_text(node)) if isinstance(node, nodes.Condition) else self._print(node)

    def _clause(self, node: Expr) -> str:
        is_compound = isinstance(node, nodes.Junction | sympy.And | sympy.Or)
        return _bracketed(self.condition(node)) if is_compound else self.condition(node)

    def _at(self, process: Expr, time: str, inner: bool = False) -> str:
        outer = self.time, self.depth
        self.time, self.depth = time, self.depth + inner
        try:
            return (
                self.condition(process) if isinstance(process, nodes.Condition) and not inner else self._factor(process)
            )
        finally:
            self.time, self.depth = outer

    def _factor(self, node: Expr) -> str:
        return _bracketed(self._print(node)) if node.is_Add or node.could_extract_minus_sign() else self._print(node)

    def _call(self, name: str, *arguments: Expr) -> str:
        return name + _bracketed(", ".join(map(self._print, arguments)))

    def _needs_mul_brackets(self, node: Expr, first: bool = False, last: bool = False) -> bool:
        if isinstance(node, nodes.Node):
            return isinstance(node, nodes.Modulo) or (not last and self._is_open(node))
        return super()._needs_mul_brackets(node, first, last)

    def _is_open(self, node: Expr) -> bool:
        """Whether it begins with a sum, an integral or an extreme, which would take in what follows."""
        if isinstance(node, spelling.ValueAt):
            return self._is_open(node.args[0])
        return isinstance(node, monitors.Monitor | Total) and not isinstance(node, monitors.Stopped | monitors.Previous)

    def _print_Symbol(self, symbol: Expr, style: str = "plain") -> str:
        if symbol == TIME:
            return self.time
        if isinstance(symbol, spelling.ProcessName):
            name, _, field = symbol.name.partition(".")
            above = f"^{{({_name(re.sub('^x(?=[0-9]+$)', '', field))})}}" if field else ""
            return f"{{{_name(name) if name.isalpha() or '_' in name else _text(name)}{above}}}_{{{self.time}}}"
        return (
            _text(symbol.name) if isinstance(symbol, spelling.Label) else _name(getattr(symbol, "label", symbol.name))
        )

    _print_Dummy = _print_Symbol

    def _print_Rounded(self, number: Expr) -> str:
        return _bracketed(digits_latex(number.name)) if "e" in number.name else number.name

    def _print_Payload(self, payload: Expr) -> str:
        return _text(payload)

    def _print_Add(self, total: Expr, order: Any = None) -> str:
        return super()._print_Add(sympy.Add(*terms_in_order(total), evaluate=False), order="none")

    def _print_Piecewise(self, formula: Expr) -> str:
        return self._cases(list(branches(formula)))

    def _cases(self, values: list[tuple[Expr, Any]]) -> str:
        rows = (
            (r"\text{no answer}" if value is sympy.nan else self._print(value))
            + (r" & \text{otherwise}" if test is sympy.true else rf" & \text{{if }} {self.condition(test)}")
            for value, test in values
        )
        return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"

    def _print(self, node: Any, exp: str | None = None, **options: Any) -> str:
        """sympy finds a method by the name of a class, and has classes of its own with some of ours."""
        if isinstance(node, AppliedUndef):
            name, primes = re.split("('*)$", node.name)[:2]
            text = self._call(_name(name) + primes, *node.args)
        elif isinstance(node, nodes.Node):
            text = self._node(node)
        else:
            return super()._print(node, **options | ({} if exp is None else {"exp": exp}))
        if exp is None:
            return text
        is_closed = isinstance(node, AppliedUndef | spelling.ValueAt | Estimand) and not self._is_open(node)
        return f"{{{text if is_closed else _bracketed(text)}}}^{{{exp}}}"

    def _node(self, node: Expr) -> str:
        if isinstance(node, nodes.Condition):
            return r"\mathbb{I}" + _braced(self.condition(node))
        spell = next(filter(None, (getattr(self, f"_spell_{kind.__name__}", None) for kind in type(node).__mro__)))
        return spell(node)

    def _spell_Node(self, node: Expr) -> str:
        return _text(as_text(node))

    def _spell_Estimand(self, node: Estimand) -> str:
        name, shown = node.spelled()
        given = "" if node.given == 1 else rf" \mid {self.condition(node.given)}"
        inside = ", ".join(map(self.condition if name == "P" else self._print, shown))
        return _text(name) + _bracketed(inside + given)

    def _spell_Density(self, node: Density) -> str:
        return self._call(r"\delta", *node.args)

    def _spell_Where(self, node: Expr) -> str:
        test, then, otherwise = node.args
        if otherwise == 0:
            return rf"{self._factor(then)}\, {self._print(test)}"
        return self._cases([(then, test), (otherwise, sympy.true)])

    def _spell_Extreme(self, node: nodes.Extreme) -> str:
        return self._call(r"\min" if node.direction < 0 else r"\max", *node.args)

    def _spell_Exp(self, node: Expr) -> str:
        return self._call(r"\exp", *node.args)

    def _spell_Total(self, node: Expr) -> str:
        return rf"\sum {self._factor(node.args[0])}"

    def _spell_Listing(self, node: Expr) -> str:
        return _bracketed(", ".join(map(self._print, node.args)), "[", "]")

    def _spell_Modulo(self, node: Expr) -> str:
        return r" \bmod ".join(map(self._factor, node.args))

    def _spell_Point(self, node: Expr) -> str:
        return _bracketed(", ".join(map(self._print, node.args)))

    def _spell_Drawn(self, node: spelling.Drawn) -> str:
        name, _, number = node.args[1].name.partition("_")
        return self._call(_text(name) + (number and f"_{{{number}}}"), *node.parameters)

    def _spell_Chances(self, node: spelling.Paired) -> str:
        return r",\ ".join(rf"{self._print(value)}:\, {self._print(chance)}" for value, chance in node.pairs)

    def _spell_Move(self, node: spelling.Paired) -> str:
        return r",\ ".join(rf"{self._print(old)} \to {self._print(new)}" for old, new in node.pairs)

    def _spell_Differential(self, node: spelling.Paired) -> str:
        def term(factor: Expr, process: Expr) -> str:
            written = _bracketed(self._print(factor)) if factor.is_Add else self._print(factor)
            return (
                {"1": "", "-1": "-"}.get(written, written + r"\,")
                + ("d" if len(str(process)) < 4 else r"d\,")
                + self._print(process)
            )

        return " + ".join(term(*pair) for pair in node.pairs).replace("+ -", "- ")

    def _spell_ValueAt(self, node: Expr) -> str:
        return self._at(node.args[0], self._print(node.args[1]))

    def _spell_Stopped(self, node: Expr) -> str:
        return self._at(node.args[0], rf"{self.time} \wedge {self._factor(node.args[1])}")

    def _spell_Previous(self, node: Expr) -> str:
        return _text("previous") + _bracketed(self.condition(node.args[0]))

    def _spell_First(self, node: Expr) -> str:
        if node.has(monitors.Previous):
            return _text(as_text(node))
        return r"\inf" + _braced(rf"t \ge {self._print(node.args[1])} \;:\; {self._at(node.args[0], 't')}")

    def _over_the_past(self, template: str, node: Expr) -> str:
        earlier = _EARLIER_TIMES[self.depth % len(_EARLIER_TIMES)]
        return template.format(s=earlier, t=self.time, x=self._at(node.args[0], earlier, inner=True))

    def _spell_RunningMax(self, node: Expr) -> str:
        return self._over_the_past(r"\max_{{{s} \le {t}}} {x}", node)

    def _spell_RunningMin(self, node: Expr) -> str:
        return self._over_the_past(r"\min_{{{s} \le {t}}} {x}", node)

    def _spell_Accumulated(self, node: Expr) -> str:
        return self._over_the_past(r"\int_{{0}}^{{{t}}} {x}\, d{s}", node)

    def _spell_SumBefore(self, node: Expr) -> str:
        return self._over_the_past(r"\sum_{{{s} < {t}}} {x}", node)

    def _spell_Summed(self, node: Expr) -> str:
        return self._over_the_past(r"\sum_{{{s} = 1}}^{{{t}}} {x}", node)

    def _spell_LastEvent(self, node: Expr) -> str:
        return rf"\max \{{ s \le {self.time} \;:\; \Delta {self._at(node.args[0], 's')} > 0 \}}"

    def _spell_Marked(self, node: Expr) -> str:
        return rf"\sum_{{k = 1}}^{{{self._print(node.args[0])}}} {{{self._factor(node.args[1])}}}_{{k}}"
