"""The program: its commands, and how it ends."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import warnings
from collections.abc import Iterator

import typer

from procs.cli import terminal
from procs.cli.describe import describe
from procs.cli.examples import examples
from procs.cli.fit import fit
from procs.cli.options import BAD_INPUT, PIPE_CLOSED
from procs.cli.sample import sample
from procs.cli.solve import check, solve
from procs.errors import ProcsError, ProcsWarning, exhaustion_as

app = typer.Typer(
    help="Exact answers about stochastic processes, checked by simulation.\n\n"
    "Try: procs examples gamblers-ruin, and then procs check gamblers-ruin.toml",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(epilog="Example: procs solve gamblers-ruin.toml --set p=0.4 --explain")(solve)
app.command(epilog="Example: procs check gamblers-ruin.toml --seed 1 --report ruin.html")(check)
app.command(epilog='Example: procs sample gamblers-ruin.toml "X.stop(T)" --paths 20 --plot games.png')(sample)
app.command(epilog="Example: procs describe weather.csv --plot weather.png")(describe)
app.command(epilog="Example: procs fit OrnsteinUhlenbeck yields.csv --out yields.toml")(fit)
app.command(epilog="Example: procs examples gamblers-ruin")(examples)


def main() -> None:
    warnings.simplefilter("default", ProcsWarning)
    warnings.showwarning = lambda message, *_, **__: terminal.complain(str(message), "note")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has ± and ≈
    try:
        with exhaustion_as(), _flushing():
            app(prog_name="procs")
    except BrokenPipeError:
        sys.exit(PIPE_CLOSED)
    except (ProcsError, OSError) as error:
        terminal.complain(str(error))
        sys.exit(BAD_INPUT)


@contextlib.contextmanager
def _flushing() -> Iterator[None]:
    """Raise any failure to write the output, which would otherwise come to light only as Python exits."""
    try:
        yield
    except SystemExit as end:
        if isinstance(end.__context__, BrokenPipeError):  # typer and rich turn this into the status of a failed check
            raise end.__context__ from None
        raise
    finally:
        try:
            print(end="", flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again, and complain
            raise
