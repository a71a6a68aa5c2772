"""Running `procs` as a user does, but in this process, where compiled kernels are shared between tests."""

import contextlib
import io
import json
import sys
import warnings
from typing import NamedTuple
from unittest import mock

from procs.cli import main

RUIN = """
title = "Ruin"

[parameters]
p = 0.4
a = 2
c = 4

[model.X]
type = "RandomWalk"
p = "p"
start = "a"

[define]
T = "X.hits(0, c)"
"""
WIN = "P(X[T] == c)"  # 4/13


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Everything printed, without the breaks that depend on the terminal's width."""
        return " ".join((self.out + self.err).split())


def question(ask, *lines):
    return "\n".join(["\n[[question]]", f"ask = {json.dumps(ask)}", *lines, ""])


def run(*arguments):
    """Any exception but an exit would be a traceback for the user, so it is left to fail the test."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["procs", *map(str, arguments)]),
        warnings.catch_warnings(),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as leaving:
            status = leaving.code or 0
    return Result(status, out.getvalue(), err.getvalue())


def run_spec(folder, text, command="solve", *options):
    path = folder / "spec.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return run(command, path, *options)
