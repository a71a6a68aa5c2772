"""`procs solve` and `procs check`."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import attrs
import typer

from procs.cli import rows, terminal
from procs.cli.files import inputs_of, writing
from procs.cli.lines import summary
from procs.cli.options import BAD_INPUT, FAILED, OK, On, Seed, Set, blaming, connected, open_spec, parameter_values
from procs.errors import SpecError
from procs.language.checks import DISAGREE, INCONCLUSIVE
from procs.specs.answering import Outcome, Settings, outcomes
from procs.specs.format import Spec, method_named

Paths = Annotated[list[Path], typer.Argument(help="Spec files, or folders of them.", show_default=False)]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="exact, numeric or simulated. By default the best that applies.")
]
Explain = Annotated[bool, typer.Option("--explain", help="Show how each exact answer was derived.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON list, with an object for each question.")]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write one page with the formulas, derivations and plots.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on an inconclusive check too.")]


def solve(
    paths: Paths,
    values: Set = None,
    method: Method = None,
    seed: Seed = None,
    on: On = None,
    explain: Explain = False,
    as_json: Json = False,
    report: Report = None,
) -> None:
    """Answer the questions in spec files."""
    with connected(on) as place:
        settings = Settings(parameter_values(values), method and method_named(method), seed, on=place)
        raise typer.Exit(_Run(settings, explain, as_json).status_after(paths, report, {DISAGREE}))


def check(
    paths: Paths,
    values: Set = None,
    method: Method = None,
    seed: Seed = None,
    on: On = None,
    explain: Explain = False,
    as_json: Json = False,
    report: Report = None,
    strict: Strict = False,
) -> None:
    """Answer the questions, and test each answer against a simulation and any claim."""
    failing = {DISAGREE, INCONCLUSIVE} if strict else {DISAGREE}
    with connected(on) as place:
        settings = Settings(parameter_values(values), method and method_named(method), seed, checking=True, on=place)
        raise typer.Exit(_Run(settings, explain, as_json).status_after(paths, report, failing))


@attrs.define
class _Run:
    """A file that cannot be used is reported, and does not stop the others."""

    settings: Settings
    explain: bool
    as_json: bool
    results: list[Outcome] = attrs.field(factory=list)
    faults: list[str] = attrs.field(factory=list)

    def status_after(self, paths: Sequence[Path], report: Path | None, failing: set[str]) -> int:
        files = [file for path in paths for file in self._files(path)]
        specs = [spec for file in files for spec in self._read(file)]
        if report is None or not specs:
            self._answer(specs)
        else:
            self._answer_and_report(specs, report, [*files, *(used for spec in specs for used in inputs_of(spec))])
        if self.faults:
            return BAD_INPUT
        verdicts = {outcome.check.verdict for outcome in self.results if outcome.check is not None}
        return FAILED if verdicts & failing or any(outcome.message for outcome in self.results) else OK

    @contextlib.contextmanager
    def _trying(self, path: Path) -> Iterator[None]:
        try:
            with blaming(path):
                yield
        except SpecError as error:
            self.faults.append(str(error))
            terminal.complain(str(error))

    def _files(self, path: Path) -> list[Path]:
        files = sorted(path.rglob("*.toml")) if path.is_dir() else [path]
        with self._trying(path):
            if not files:
                raise SpecError("this folder has no .toml files.")
        return files

    def _read(self, file: Path) -> list[Spec]:
        with self._trying(file):
            return [open_spec(file)]
        return []

    def _answer(self, specs: Sequence[Spec]) -> None:
        for spec in specs:
            with self._trying(spec.path):
                for number, outcome in enumerate(outcomes(spec, self.settings), 1):
                    self.results.append(outcome)
                    if not self.as_json:
                        terminal.show_outcome(outcome, number, self.explain)
        if not self.results:
            return
        if self.as_json:
            listed = [rows.row(outcome, self.settings.checking, self.explain) for outcome in self.results]
            print(json.dumps(listed, indent=2, allow_nan=False))
        else:
            terminal.say(summary(self.results, len(self.faults)))

    def _answer_and_report(self, specs: Sequence[Spec], report: Path, inputs: Sequence[Path]) -> None:
        from procs.cli.report import page

        if report.suffix.lower() not in (".html", ".htm"):
            raise SpecError(f"a report is a web page, so its name must end in .html, and {report} does not.")
        with writing(report, inputs) as stream:
            self._answer(specs)
            if not self.results:
                raise SpecError(f"no question could be read, so {report} was not written.")
            stream.write(page(self.results, self.faults, self.settings))
        terminal.inform(f"wrote {report}")
