"""A process that has been proved fair."""

from __future__ import annotations

from typing import Any

from procs.errors import ModelError
from procs.language import martingales
from procs.language.expressions import Expression, resolved
from procs.language.process import Process


class Martingale(Process):
    """The given process, with its randomness shared.

    If it is not proved to be a martingale, `NotAMartingale` is raised.
    """

    def __init__(self, process: Any) -> None:
        process = resolved(process)
        if not isinstance(process, Process):
            raise ModelError("Martingale needs a process, such as RandomWalk() or X**2 - X.time.")
        martingales.require(process)
        Expression.__init__(self, process.formula, process.world)
