"""The program: its commands, and how it ends."""

from __future__ import annotations

import io
import sys
import warnings

import typer

from procs.cli import terminal
from procs.cli.describe import describe
from procs.cli.examples import examples
from procs.cli.fit import fit
from procs.cli.options import BAD_INPUT
from procs.cli.sample import sample
from procs.cli.solve import check, solve
from procs.errors import ProcsError, ProcsWarning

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
        app(prog_name="procs")
    except (ProcsError, OSError) as error:
        terminal.complain(str(error))
        sys.exit(BAD_INPUT)
