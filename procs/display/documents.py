"""Steps (sentences, equations, sections and tables) as text, Markdown, LaTeX or HTML."""

from __future__ import annotations

import html
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import sympy
from rich.cells import cell_len

from procs.display.formulas import as_text, cases, printable, shortened
from procs.display.latex import as_latex
from procs.model.derivation import Equation, Note, Section, Step, Table

_WIDTH = 100
_LONGEST_FORMULA = 1500  # characters
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a formula on one line


class Writer:
    """A format. Users' text reaches it only through `plain`, which keeps it from being read as markup."""

    joint: ClassVar[str] = "\n\n"

    def __call__(self, steps: Iterable[Step]) -> str:
        return self.joint.join(map(self.step, steps))

    def step(self, step: Step) -> str:
        if isinstance(step, Note):
            return self.paragraph(self.sentence(step))
        if isinstance(step, Section):
            return self.section(self.sentence(step.title), self(step.steps))
        if isinstance(step, Table):
            return self.table(list(map(self.item, step.header)), [list(map(self.item, row)) for row in step.rows])
        return self.equation(step, f"({self.sentence(step.remark)})" if step.remark else "")

    def sentence(self, note: Note) -> str:
        pieces = zip(note.template.split("{}"), [*map(self.item, note.items), ""], strict=True)
        return "".join(self.plain(words) + item for words, item in pieces)

    def item(self, item: Any) -> str:
        if isinstance(item, Note):
            return self.sentence(item)
        return self.formula(item) if isinstance(item, sympy.Basic) else self.plain(str(item))

    def paragraph(self, text: str) -> str:
        return text

    def plain(self, text: str) -> str:
        raise NotImplementedError

    def formula(self, formula: Any) -> str:
        raise NotImplementedError

    def equation(self, step: Equation, remark: str) -> str:
        raise NotImplementedError

    def section(self, title: str, body: str) -> str:
        raise NotImplementedError

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        raise NotImplementedError


class Text(Writer):
    joint = "\n"

    def __init__(self, width: int = _WIDTH) -> None:
        self.width = width

    def __call__(self, steps: Iterable[Step]) -> str:
        return super().__call__(steps).replace(_GLUE, " ")

    def step(self, step: Step) -> str:
        if isinstance(step, Section):
            return self.section(self.sentence(step.title), Text(self.width - 2)(step.steps))
        return super().step(step)

    def line(self, steps: Iterable[Step]) -> str:
        """The sentences alone, on one line."""
        return "; ".join(self.sentence(step) for step in steps if isinstance(step, Note)).replace(_GLUE, " ")

    def plain(self, text: str) -> str:
        return printable(text).replace("\n", " ")

    def formula(self, formula: Any) -> str:
        return shortened(as_text(formula), _LONGEST_FORMULA).replace(" ", _GLUE)

    def paragraph(self, text: str) -> str:
        return textwrap.fill(text, max(self.width, 40), break_long_words=False, break_on_hyphens=False)

    def equation(self, step: Equation, remark: str) -> str:
        left = f"    {self.item(step.left)} = "
        right = (shortened(case, _LONGEST_FORMULA) for case in cases(step.right))
        return left + f"\n{' ' * min(len(left), 48)}".join(right) + (f"    {remark}" if remark else "")

    def section(self, title: str, body: str) -> str:
        return f"{title}:\n{textwrap.indent(body, '  ')}".rstrip()

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        lines = [header, *rows] if header else rows
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
            for line in lines
        )
        return "\n".join(line.rstrip() for line in padded)


class Markdown(Writer):
    def plain(self, text: str) -> str:
        """Entities, since a notebook looks for mathematics before it reads backslashes."""
        escaped = re.sub(r"[\\`*_\[\]<>#!|&~@]|(?<=\w):(?=//)", lambda found: f"&#{ord(found[0])};", printable(text))
        return escaped.replace("\n", " ").replace("$", "<span>$</span>")

    def latex(self, formula: Any) -> str:
        """Markdown is read for HTML and for tables before it is read for mathematics."""
        return _bounded_latex(formula).replace("<", r"\lt ").replace(">", r"\gt ").replace("|", r"\vert ")

    def formula(self, formula: Any) -> str:
        return f"${self.latex(formula)}$"

    def equation(self, step: Equation, remark: str) -> str:
        return f"$${self.latex(step.left)} = {self.latex(step.right)}$$ {remark}".rstrip()

    def section(self, title: str, body: str) -> str:
        return f"**{title}:**\n\n{body}"

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        lines = (header or [""] * len(rows[0]), [":--"] * len(header or rows[0]), *rows)
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


class Latex(Writer):
    _ESCAPES: ClassVar[dict[int, str]] = str.maketrans(
        {c: "\\" + c for c in "#$%&_{}"}
        | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": "$<$", ">": "$>$"}
        | {"π": r"$\pi$", "·": r"$\cdot$", "−": "-", "ô": r"\^o"}
    )

    def plain(self, text: str) -> str:
        return printable(text).translate(self._ESCAPES)

    def formula(self, formula: Any) -> str:
        return f"${_bounded_latex(formula)}$"

    def equation(self, step: Equation, remark: str) -> str:
        return rf"\[ {_bounded_latex(step.left)} = {_bounded_latex(step.right)} \] {remark}".rstrip()

    def section(self, title: str, body: str) -> str:
        return rf"\paragraph{{{title}:}}" + self.joint + body

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        lines = [header, *rows] if header else rows
        body = (" & ".join(line) + r" \\" for line in lines)
        return "\n".join([rf"\begin{{tabular}}{{{'l' * len(lines[0])}}}", *body, r"\end{tabular}"])


class Html(Writer):
    """Formulas are MathML, which a browser sets with no script and no download."""

    joint = "\n"

    def plain(self, text: str) -> str:
        return html.escape(printable(text))

    def paragraph(self, text: str) -> str:
        return f"<p>{text}</p>"

    def formula(self, formula: Any) -> str:
        return mathml(_bounded_latex(formula))

    def equation(self, step: Equation, remark: str) -> str:
        sides = mathml(f"{_bounded_latex(step.left)} = {_bounded_latex(step.right)}")
        return f'<div class="equation">{sides} {remark}</div>'

    def section(self, title: str, body: str) -> str:
        return f'<div class="part"><p>{title}:</p>\n{body}</div>'

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        def lines() -> Iterator[str]:
            if header:
                yield f"<thead><tr>{''.join(f'<th>{cell}</th>' for cell in header)}</tr></thead>"
            for name, *cells in rows:
                yield f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"

        return "\n".join(["<table>", *lines(), "</table>"])


def _bounded_latex(formula: Any) -> str:
    text = as_text(formula)
    return as_latex(formula if len(text) <= _LONGEST_FORMULA else shortened(text, _WIDTH))


def mathml(latex: str) -> str:
    from latex2mathml.converter import convert

    return convert(latex)


WRITERS: dict[str, Writer] = {"text": Text(), "markdown": Markdown(), "latex": Latex(), "html": Html()}


class Tabular:
    """Something whose repr is `_steps()` as text, and which a notebook shows as HTML."""

    def _steps(self) -> Sequence[Step]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return Text()(self._steps())

    def _repr_html_(self) -> str:
        return Html()(self._steps())
