"""The command line."""

from procs.cli.commands import main

__all__ = ["main"]
