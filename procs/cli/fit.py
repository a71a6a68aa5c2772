"""`procs fit`."""

from __future__ import annotations

import contextlib
import inspect
import io
import re
import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from procs.cli import terminal
from procs.cli.files import writing
from procs.errors import DataError, ProcsError, SpecError, suggestion
from procs.processes.catalogue import PUBLIC
from procs.processes.fitted import has_fit
from procs.specs.writing import spec_of

_KINDS: dict[str, Any] = {name: kind for name, kind in PUBLIC.items() if has_fit(kind)}


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _flag(name: str, text: str) -> Any:
    return typer.Option(f"--{name}/--no-{name}", help=text, show_default=False)


def fit(
    kind: Annotated[str, typer.Argument(metavar="TYPE", help=f"One of {', '.join(_KINDS)}.", show_default=False)],
    data: Annotated[Path, typer.Argument(help="A CSV file of states, event times or values.", show_default=False)],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE.toml", help="Write the spec here, and show the fit.")
    ] = None,
    column: Annotated[list[str] | None, _option("NAME", "The column to fit, or its number. May be repeated.")] = None,
    by: Annotated[str | None, _option("NAME", "The column that tells sequences apart.")] = None,
    times: Annotated[str | None, _option("NAME", "The column of times; `none` to keep the order of the rows.")] = None,
    dt: Annotated[str | None, _option("STEP", "The time between records, such as 1/252.")] = None,
    unit: Annotated[str | None, _option("UNIT", "The unit of time for dates: years (the default) to seconds.")] = None,
    dates: Annotated[str | None, _option("ORDER", "day-first or month-first, for dates such as 01/02/2024.")] = None,
    layout: Annotated[str | None, _option("WAY", "rows or columns: where the sequences of a wide table lie.")] = None,
    missing: Annotated[list[str] | None, _option("CODE", "A code that stands for no value. May be repeated.")] = None,
    header: Annotated[bool | None, _flag("header", "Whether the first row names the columns.")] = None,
    start: Annotated[str | None, _option("VALUE", "Where the process starts; by default where the data ends.")] = None,
    absorbing: Annotated[list[str] | None, _option("STATE", "A state that is never left. May be repeated.")] = None,
    snapshots: Annotated[bool | None, _flag("snapshots", "Whether a chain may have jumped between records.")] = None,
    since: Annotated[str | None, _option("TIME", "When the watch for events began.")] = None,
    until: Annotated[str | None, _option("TIME", "When it ended.")] = None,
    gaps: Annotated[bool | None, _flag("gaps", "Whether the numbers are gaps between events, and not times.")] = None,
    counts: Annotated[str | None, _option("NAME", "The column that counts the events of each period.")] = None,
    law: Annotated[str | None, _option("NAME", "Of renewal gaps: Gamma, Exponential, Weibull or LogNormal.")] = None,
) -> None:
    """Fit a process to a data file, and print it as a spec that `procs solve` reads."""
    given = {name: value for name, value in locals().items() if name in _OPTIONS and value not in (None, [])}
    given |= {"times": False} if times == "none" else {}
    name = {name.lower(): name for name in _KINDS}.get(kind.lower())
    if name is None:
        raise SpecError(f"there is no fit for the type {kind!r}.{suggestion(kind, _KINDS)}")
    if out is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the only encoding of a spec
    with contextlib.nullcontext(sys.stdout) if out is None else writing(out, [data]) as stream:
        process = _fitted(_KINDS[name], data, given)
        stream.write(spec_of(process, data.name))
    if out is not None:
        terminal.show(process.fitted._steps())
        terminal.inform(f"wrote {out}")


_OPTIONS = set(inspect.signature(fit).parameters) - {"kind", "data", "out"}


def _fitted(kind: Any, data: Path, options: dict[str, Any]) -> Any:
    """Notes and errors are reworded to name the options of this command."""
    with warnings.catch_warnings(record=True) as notes:
        try:
            return kind.fit(data, **options)
        except ProcsError as error:
            message = _reworded(str(error))
            raise DataError(message if data.name in message else f"{data}: {message}") from None
        finally:
            for note in notes:
                terminal.complain(_reworded(str(note.message)), "note")


def _reworded(message: str) -> str:
    def option(found: re.Match[str]) -> str:
        name, value = found.groups("")
        if value == "False":
            return "--times none" if name == "times" else f"--no-{name}"
        return f"--{name}" if value in ("", "True") else f"--{name} {shlex.quote(value[1:-1])}"

    return re.sub(rf'\b({"|".join(_OPTIONS)})=(True|False|"[^"]*")?', option, message)
