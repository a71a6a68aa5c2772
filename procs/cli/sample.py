"""`procs sample`."""

from __future__ import annotations

import contextlib
import csv
import re
import sys
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
import typer

from procs.cli import terminal
from procs.cli.files import PICTURES, drawing, inputs_of, writing
from procs.cli.options import On, Seed, Set, blaming, connected, open_spec, parameter_values
from procs.display.formulas import printable
from procs.errors import SpecError, suggestion
from procs.formulas.reading import read
from procs.language.paths import MOST_PLOTTED, Paths
from procs.language.process import Process
from procs.specs.scope import Scope
from procs.specs.surveying import processes, usual_horizon

_KINDS = ("lines", "fan", "plane", "histogram", "autocorrelation")
_ROWS_AT_ONCE = 100_000


def sample(
    spec: Annotated[Path, typer.Argument(help="A spec file.", show_default=False)],
    process: Annotated[
        str | None, typer.Argument(help="A name or a formula. By default the first model.", show_default=False)
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="A number, or a stopping time in the spec's names.")
    ] = None,
    paths: Annotated[int, typer.Option(min=1, metavar="N", help="How many paths.")] = 1,
    dt: Annotated[str | None, typer.Option(metavar="TIME", help="The time between records.")] = None,
    values: Set = None,
    seed: Seed = None,
    on: On = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE.csv", help="Write the CSV here.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw a picture: .png, .svg or .pdf.")] = None,
    kind: Annotated[str | None, typer.Option(metavar="NAME", help=f"Of the picture: {', '.join(_KINDS)}.")] = None,
) -> None:
    """Simulate paths of a spec's process, as CSV or a picture."""
    if kind is not None and (kind not in _KINDS or plot is None):
        raise SpecError(f"--kind goes with --plot, and names a kind of picture.{suggestion(kind, _KINDS)}")
    if out is not None and out.suffix.lower() in PICTURES:
        raise SpecError(f"--out writes CSV. For a picture, use --plot {out}.")
    with blaming(spec):
        scope = Scope(open_spec(spec), parameter_values(values))
    with contextlib.ExitStack() as files:
        table = files.enter_context(writing(out, inputs_of(scope.spec))) if out else None if plot else sys.stdout
        figure = plot and files.enter_context(drawing(plot, inputs_of(scope.spec)))
        with connected(on) as place, blaming(spec):
            sampled = _sampled(scope, process, until, paths, dt, seed, place)
        if figure:
            _draw(sampled, kind, figure)
        if table:
            write_csv(sampled, table)
    if seed is None:
        terminal.inform(f"sampled with --seed {sampled.seed}")
    for path in filter(None, (out, plot)):
        terminal.inform(f"wrote {path}")


def _sampled(
    scope: Scope, formula: str | None, until: str | None, paths: int, dt: str | None, seed: int | None, on: Any
) -> Paths:
    process = next(iter(processes(scope).values()), None) if formula is None else read(formula, scope)
    if not isinstance(process, Process):
        known = ", ".join(processes(scope))
        raise SpecError(f"{formula} is not a process. These are: {known}." if known else "it has no process to sample.")
    horizon = None if until is None else read(until, scope)
    if until is None and process._own_stop.is_infinite:
        horizon = usual_horizon(scope, process)
        terminal.inform(f"sampling with --until {horizon}")
    return process.sample(horizon, paths, seed, dt=dt and read(dt, scope), on=on)


def _draw(sampled: Paths, kind: Any, figure: Any) -> None:
    if kind in ("histogram", "autocorrelation"):
        getattr(sampled, f"plot_{kind}")(figure.subplots(min(len(sampled._names), MOST_PLOTTED)))
    else:
        sampled.plot(figure.subplots(), kind=kind)


def write_csv(sampled: Paths, stream: IO[str]) -> None:
    writer, length = csv.writer(stream, lineterminator="\n"), len(sampled.path(0)[0])
    at_once = max(1, _ROWS_AT_ONCE // max(length, 1))
    for first in range(0, len(sampled), at_once):
        columns = sampled._rows(slice(first, first + at_once))
        if first == 0:
            writer.writerow(columns)
        for top in range(0, len(columns["time"]), _ROWS_AT_ONCE):
            writer.writerows(
                zip(*(_cells(cells[top : top + _ROWS_AT_ONCE]) for cells in columns.values()), strict=True)
            )


def _cells(column: np.ndarray) -> list[Any]:
    if column.dtype == object:
        texts = {value: _inert(value) for value in set(column.tolist())}
        return list(map(texts.__getitem__, column.tolist()))
    is_whole = np.all(np.abs(column) < 2**53) and not np.any(column % 1)
    return (column.astype(np.int64) if is_whole else column).tolist()


def _inert(label: Any) -> Any:
    """A spreadsheet runs a cell that begins with =, +, - or @, unless an apostrophe comes first."""
    if not isinstance(label, str):
        return int(label) if label is not None and label.is_integer() else label
    text = printable(label)
    return f"'{text}" if re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"[+-][\d.]*", text) else text
