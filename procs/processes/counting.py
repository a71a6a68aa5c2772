"""Processes that count events."""

from __future__ import annotations

from typing import Any, ClassVar

from sympy import S

from procs.formulas.requirements import not_negative, positive, whole
from procs.language.process import Process, first
from procs.language.rules import Rules
from procs.language.starts import Start
from procs.language.variables import StoppingTime
from procs.model.dynamics import Flow, Jump, World
from procs.processes.stating import become, demand, parameter


class Counting(Process):
    """A count from 0. The count at time t includes an event at t."""

    _members: ClassVar[tuple[str, ...]] = ("arrival",)

    def arrival(self, k: Any) -> StoppingTime:
        """The time of event number k; the first is number 1."""
        return first(self >= parameter("the number of an arrival", k, positive, whole))


class PoissonProcess(Counting):
    """Events at a rate, which may depend on `t` or be a random variable."""

    def __init__(self, rate: Any) -> None:
        rules = Rules.over(())
        clock = Rules({})
        formula = clock.formula("rate", rate)
        rules.worlds.append(clock.world)
        demand(rules, [not_negative("rate", formula)])
        (count,) = rules.coordinates
        become(self, rules, Start((S.Zero,), (), World()), Flow((S.Zero,), (), (Jump(formula, (count + 1,)),)))
