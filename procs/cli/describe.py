"""`procs describe`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from procs.cli import terminal
from procs.cli.files import drawing, inputs_of
from procs.cli.options import Set, blaming, open_spec, parameter_values
from procs.errors import SpecError
from procs.language.chain import Chain
from procs.language.facts import facts
from procs.language.process import Process
from procs.model.derivation import Note, Section, Table
from procs.model.describing import rule
from procs.processes.jump_chains import ContinuousMarkovChain
from procs.processes.markov import MarkovChain
from procs.specs.scope import Scope
from procs.specs.surveying import overview, processes


def describe(
    file: Annotated[Path, typer.Argument(help="A spec, or a CSV file that holds a matrix.", show_default=False)],
    values: Set = None,
    rates: Annotated[bool, typer.Option("--rates", help="The matrix holds rates, in continuous time.")] = False,
    normalize: Annotated[bool, typer.Option("--normalize", help="The matrix holds counts.")] = False,
    absorbing: Annotated[
        list[str] | None, typer.Option(metavar="STATE", help="A state of the matrix with no row. May be repeated.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the chain's diagram: .png, .svg or .pdf.")
    ] = None,
) -> None:
    """State a spec's models or a matrix's chain, and what follows: classes, period, stationary law."""
    is_a_spec = file.suffix.lower() in (".toml", "")
    if (rates or normalize or absorbing) if is_a_spec else values:
        raise SpecError("--set goes with a spec; --rates, --normalize and --absorbing go with a matrix.")
    if rates and (normalize or absorbing):
        raise SpecError("--normalize and --absorbing go with probabilities, and not with --rates.")
    if is_a_spec:
        with blaming(file):
            scope = Scope(open_spec(file), parameter_values(values))
            _describe_spec(scope)
        known, inputs = processes(scope), inputs_of(scope.spec)
    else:
        chain = ContinuousMarkovChain(file) if rates else MarkovChain(file, absorbing=absorbing, normalize=normalize)
        terminal.say(f"{file}\n", "bold")
        terminal.show(rule(chain.formula, chain.world))
        terminal.say("")
        terminal.show(facts(chain))
        known, inputs = {"X": chain}, [file]
    if plot is not None:
        _draw(known, plot, inputs)


def _describe_spec(scope: Scope) -> None:
    parts = overview(scope)
    terminal.show_title(scope.spec)
    if scope.spec.about:
        terminal.say(scope.spec.about.strip() + "\n")
    questions = tuple((f"{k}.", one.ask, one.text) for k, one in enumerate(scope.spec.questions, 1))
    known = processes(scope)
    for name, part in [*parts, *[("", Section(Note("Questions"), (Table((), questions),)))] * bool(questions)]:
        terminal.show([part])
        if name in known and (found := facts(known[name])):
            terminal.say("")
            terminal.show(found, "  ")
        terminal.say("")


def _draw(known: Mapping[str, Process], plot: Path, inputs: Sequence[Path]) -> None:
    chain = next((process for process in known.values() if isinstance(process, Chain)), None)
    if chain is None:
        raise SpecError("only a Markov chain has a diagram. To draw paths, use procs sample with --plot.")
    with drawing(plot, inputs) as figure:
        chain.plot(figure.subplots())
    terminal.inform(f"wrote {plot}")
