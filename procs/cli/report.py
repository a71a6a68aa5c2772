"""A report: one page that needs no script and no network."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from typing import Any

import sympy

from procs.cli import figures
from procs.cli.lines import as_note, is_matrix, lines, setting, summary
from procs.display.documents import Html, mathml
from procs.display.numbers import exact_and_decimal_latex
from procs.model.derivation import Table
from procs.progress import Meter
from procs.specs.answering import Outcome, Settings
from procs.specs.format import Spec
from procs.specs.scope import Scope
from procs.specs.surveying import overview

_HTML = Html()
_text = _HTML.plain

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
{body}
<footer>{footer}</footer>
</body>
</html>
"""


def page(results: Sequence[Outcome], faults: Sequence[str], settings: Settings) -> str:
    specs = [(spec, list(group)) for spec, group in itertools.groupby(results, lambda outcome: outcome.spec)]
    with (meter := Meter()).running("drawing", len(results)):
        body = [part for spec, group in specs for part in _article(spec, group, settings, meter)]
    return _PAGE.format(
        title=_text(_title(specs[0][0]) + (f" and {len(specs) - 1} more" if len(specs) > 1 else "")),
        style=resources.files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        body="\n".join([*body, *(f'<p class="failed">{_text(fault)}</p>' for fault in faults)]),
        footer=_text(f"{summary(results, len(faults))}. Made with procs."),
    )


def _title(spec: Spec) -> str:
    return spec.title or spec.path.stem


def _article(spec: Spec, results: Sequence[Outcome], settings: Settings, meter: Meter) -> Iterator[str]:
    scope = Scope(spec, settings.values)
    yield f"<article>\n<h1>{_text(_title(spec))}</h1>"
    yield from (f"<p>{_text(paragraph)}</p>" for paragraph in spec.about.split("\n\n") if paragraph)
    if parts := overview(scope):
        yield f'<h2>The model</h2>\n<div class="model">{_HTML(part for _, part in parts)}</div>'
    yield _figures(figures.of_models(scope, settings.seed))
    for number, outcome in enumerate(results, 1):
        yield from _question(number, outcome, settings.seed)
        meter.advance(1)
    yield "</article>"


def _question(number: int, outcome: Outcome, seed: int | None) -> Iterator[str]:
    asked = outcome.asked
    yield f'<section>\n<h2>{number}. {_text(asked.text or asked.ask)}</h2>\n<table class="answer">'
    yield f"<tr><th>ask</th><td><code>{_text(asked.ask)}</code> {_text(setting(outcome))}</td></tr>"
    for label, value, remark in lines(outcome):
        yield f'<tr class="{label}"><th>{label}</th><td>{_value(value)} <small>{_text(remark)}</small></td></tr>'
    yield "</table>"
    yield _figures(figures.of_outcome(outcome, seed))
    if steps := outcome.derivation:
        yield f"<details open>\n<summary>Derivation</summary>\n{_HTML(steps)}\n</details>"
    yield "</section>"


def _value(value: Any) -> str:
    if isinstance(value, sympy.Expr) and value.is_number:
        return mathml(exact_and_decimal_latex(value).removeprefix("="))
    if is_matrix(value):
        return _HTML([Table((), tuple(("", *map(as_note, row)) for row in value))])
    return _HTML.sentence(as_note(value))


def _figures(pictures: Iterable[figures.Picture]) -> str:
    drawn = "".join(
        f'<figure><img src="{address}" alt="{_text(caption)}"><figcaption>{_text(caption)}</figcaption></figure>'
        for address, caption in pictures
    )
    return drawn and f'<div class="figures">{drawn}</div>'
