"""`procs examples`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from procs.cli import terminal
from procs.cli.files import writing
from procs.errors import SpecError, suggestion
from procs.model.derivation import Table
from procs.specs.examples import bundled
from procs.specs.format import load


def examples(
    names: Annotated[
        list[str] | None, typer.Argument(help="The specs to copy. With none, they are all listed.", show_default=False)
    ] = None,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to copy them.")] = Path(),
) -> None:
    """List the bundled specs, or copy some. An existing file is never replaced."""
    known = bundled()
    if not names:
        terminal.show([Table((), tuple((name, load(path).title) for name, path in known.items()))])
        terminal.say("\nCopy one here with: procs examples NAME", "dim")
        return
    wanted = [name.removesuffix(".toml") for name in names]
    for name in wanted:
        if name not in known:
            raise SpecError(f"there is no example {name!r}.{suggestion(name, known)} `procs examples` lists them.")
        if (to / known[name].name).exists():
            raise SpecError(f"{to / known[name].name} already exists. Move it, or choose another folder with --to.")
    to.mkdir(parents=True, exist_ok=True)
    for source in map(known.__getitem__, wanted):
        with writing(to / source.name, [source], binary=True) as copy:
            copy.write(source.read_bytes())
        terminal.say(f"wrote {to / source.name}")
