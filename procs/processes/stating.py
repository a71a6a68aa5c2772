"""Turning a start and dynamics into a process."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from procs.formulas.nodes import Point
from procs.formulas.requirements import Requirement, checked
from procs.language.expressions import Expression, constant, required
from procs.language.rules import Rules
from procs.language.starts import Start
from procs.laws.guards import draw_requirements
from procs.model.dynamics import Flow, Source, Stepping, World
from procs.model.unrolling import require_matching_lengths


def become(
    process: Expression, rules: Rules, start: Start, dynamics: Stepping | Flow, labels: tuple[Any, ...] | None = None
) -> None:
    source = Source(rules.coordinates, start.values, dynamics, labels)
    require_matching_lengths(source)
    checked(draw_requirements(source.formulas))
    formula = Point(*source.coordinates) if len(source.coordinates) > 1 else source.coordinates[0]
    Expression.__init__(
        process, formula, World.join([World((source,)), start.world, rules.world]), labels, start.fields
    )


def demand(rules: Rules, requirements: Iterable[Requirement]) -> None:
    """Requirements on parameters are tested now, and again after `subs`."""
    rules.worlds.append(required(World(), *requirements))


def parameter(name: str, value: Any, *requirements: Any) -> Expression:
    """A number or a formula that is no function of the state, with what it must satisfy."""
    given = constant(name, value)
    return Expression(given.formula, required(given.world, *(require(name, given.formula) for require in requirements)))
