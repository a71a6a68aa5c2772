"""What the commands share: exit statuses, options, and opening a spec."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from procs.errors import ProcsError, SpecError, Unavailable
from procs.language.extras import optional
from procs.simulation.estimate import GPU
from procs.specs import examples as bundle
from procs.specs.format import Spec, load

OK, FAILED, BAD_INPUT = range(3)
PIPE_CLOSED = 141  # as a shell reports a program that SIGPIPE ended

Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Another value for a parameter. May be repeated."),
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="Makes simulations repeatable.")]
On = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Simulate on the Dask scheduler at this address, or on the gpu.")
]
_PATIENCE = 10  # seconds to wait for a scheduler


@contextlib.contextmanager
def connected(on: str | None) -> Iterator[Any]:
    """What `on=` takes, for the text of `--on`."""
    if on == GPU:
        from procs.simulation.places import require_gpu

        require_gpu()
    if on is None or on == GPU:
        yield on
        return
    if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d+", on):
        raise SpecError(f"--on takes gpu, or a Dask scheduler's address such as tcp://host:8786, but it is {on!r}.")
    distributed = optional("distributed", "dask")
    try:
        client = distributed.Client(on, timeout=_PATIENCE, set_as_default=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise Unavailable(f"no Dask scheduler could be reached at {on}: {error}") from None
    with client:
        yield client


def parameter_values(settings: list[str] | None) -> dict[str, str]:
    pairs = [setting.partition("=") for setting in settings or ()]
    if any(not name.strip() or not formula.strip() for name, _, formula in pairs):
        raise SpecError("--set takes NAME=VALUE, as in --set p=0.4.")
    return {name.strip(): formula for name, _, formula in pairs}


def open_spec(path: Path) -> Spec:
    if not path.exists() and path.stem in bundle.bundled():
        raise SpecError(f"there is no such file. To copy the bundled spec here, run: procs examples {path.stem}")
    if path.suffix.lower() in (".csv", ".tsv"):
        raise SpecError("this is a table, not a spec. Use procs describe on a matrix, or procs fit on observations.")
    return load(path)


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """An error in the block begins with the file's name."""
    try:
        yield
    except ProcsError as error:
        raise SpecError(f"{path}: {error}") from None
