"""`procs solve`, `procs check` and `procs examples`."""

from __future__ import annotations

import json
import shutil
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from procs.cli import rows, terminal
from procs.errors import ProcsError, ProcsWarning, SpecError, suggestion
from procs.language.checks import DISAGREE, INCONCLUSIVE
from procs.specs import examples as bundle
from procs.specs.answering import Outcome, Settings, outcomes
from procs.specs.format import load, method_named

OK, FAILED, BAD_INPUT = range(3)

app = typer.Typer(
    help="Exact answers about stochastic processes, checked by simulation.\n\n"
    "Try: procs examples gamblers-ruin, and then procs check gamblers-ruin.toml",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Paths = Annotated[list[Path], typer.Argument(help="Spec files, or folders of them.", show_default=False)]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Another value for a parameter. May be repeated."),
]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="exact, numeric or simulated. By default the best that applies.")
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="Makes simulations repeatable.")]
Explain = Annotated[bool, typer.Option("--explain", help="Show how each exact answer was derived.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON list, with an object for each question.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on an inconclusive check too.")]


@app.command(epilog="Example: procs solve gamblers-ruin.toml --set p=0.4 --explain")
def solve(
    paths: Paths,
    values: Set = None,
    method: Method = None,
    seed: Seed = None,
    explain: Explain = False,
    as_json: Json = False,
) -> None:
    """Answer the questions in spec files."""
    raise typer.Exit(_run(paths, _settings(values, method, seed, False), explain, as_json, False))


@app.command(epilog="Example: procs check gamblers-ruin.toml --seed 1")
def check(
    paths: Paths,
    values: Set = None,
    method: Method = None,
    seed: Seed = None,
    explain: Explain = False,
    as_json: Json = False,
    strict: Strict = False,
) -> None:
    """Answer the questions, and test each answer against a simulation and any claim."""
    raise typer.Exit(_run(paths, _settings(values, method, seed, True), explain, as_json, strict))


@app.command(epilog="Example: procs examples gamblers-ruin")
def examples(
    names: Annotated[
        list[str] | None, typer.Argument(help="The specs to copy. With none, they are all listed.", show_default=False)
    ] = None,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to copy them.")] = Path(),
) -> None:
    """List the bundled specs, or copy some. An existing file is never replaced."""
    known = bundle.bundled()
    if not names:
        terminal.show_examples({name: load(path).title for name, path in known.items()})
        return
    wanted = [name.removesuffix(".toml") for name in names]
    for name in wanted:
        if name not in known:
            raise SpecError(f"there is no example {name!r}.{suggestion(name, known)} `procs examples` lists them.")
        if (to / known[name].name).exists():
            raise SpecError(f"{to / known[name].name} already exists. Move it, or choose another folder with --to.")
    to.mkdir(parents=True, exist_ok=True)
    for name in wanted:
        terminal.say(f"wrote {shutil.copyfile(known[name], to / known[name].name)}")


def _settings(values: list[str] | None, method: str | None, seed: int | None, checking: bool) -> Settings:
    pairs = [value.partition("=") for value in values or ()]
    if any(not name.strip() or not formula.strip() for name, _, formula in pairs):
        raise SpecError("--set takes NAME=VALUE, as in --set p=0.4.")
    return Settings(
        {name.strip(): formula for name, _, formula in pairs}, method and method_named(method), seed, checking
    )


def _files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.toml")) if path.is_dir() else [path]
    if not files:
        raise SpecError("this folder has no .toml files.")
    if not path.exists() and path.stem in bundle.bundled():
        raise SpecError(f"there is no such file. To copy the bundled spec here, run: procs examples {path.stem}")
    return files


def _run(paths: list[Path], settings: Settings, explain: bool, as_json: bool, strict: bool) -> int:
    results: list[Outcome] = []
    unread = 0

    def attempt(path: Path, work: Any) -> Iterator[Any]:
        nonlocal unread
        try:
            yield from work(path)
        except ProcsError as error:
            unread += 1
            terminal.complain(f"{path}: {error}")

    for file in (file for path in paths for file in attempt(path, _files)):
        for number, outcome in enumerate(attempt(file, lambda path: outcomes(load(path), settings)), 1):
            results.append(outcome)
            if not as_json:
                terminal.show_outcome(outcome, number, explain)
    if as_json and (results or not unread):
        print(
            json.dumps(
                [rows.row(outcome, settings.checking, explain) for outcome in results], indent=2, allow_nan=False
            )
        )
    elif results:
        terminal.show_summary(results, unread)
    verdicts = {outcome.check.verdict for outcome in results if outcome.check is not None}
    if unread:
        return BAD_INPUT
    return (
        FAILED
        if any(outcome.message for outcome in results) or DISAGREE in verdicts or (strict and INCONCLUSIVE in verdicts)
        else OK
    )


def main() -> None:
    warnings.simplefilter("default", ProcsWarning)
    warnings.showwarning = lambda message, *_, **__: terminal.complain(str(message), "note")
    try:
        app(prog_name="procs")
    except (ProcsError, OSError) as error:
        terminal.complain(str(error))
        sys.exit(BAD_INPUT)
