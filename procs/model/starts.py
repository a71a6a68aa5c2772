"""Sources that have no start take one from the condition of a question."""

from __future__ import annotations

from typing import Any

import attrs
import sympy
from sympy import Expr

from procs.errors import ModelError
from procs.formulas.nodes import AllOf, Equal
from procs.formulas.symbols import TIME
from procs.formulas.trees import find, linear_parts, mentions, rewrite
from procs.model.dynamics import Source, World
from procs.model.monitors import At, First, Monitor
from procs.model.normal_form import by_position


def with_starts(estimand: Any, world: World) -> tuple[Any, World]:
    for source in world.sources:
        if source.start is None:
            time, start = _pinned(source, estimand.given)
            if time != 0:
                estimand = restarted(estimand, source, time)
            world = world.replacing(attrs.evolve(source, start=start))
    return estimand, world


def require_starts(world: World) -> None:
    if any(source.start is None for source in world.sources):
        raise ModelError("this chain has no start. Give it start=, or use starting_at(state).")


def _pinned(source: Source, given: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    """The earliest time at which the condition fixes the whole state, and that state."""
    fixed: dict[Expr, dict[Expr, Expr]] = {}
    for part in map(by_position, AllOf.parts(given)):
        seen = find(At, part)
        if isinstance(part, Equal) and len(seen) == 1 and (line := linear_parts(part.gap, seen)):
            coordinate, time = seen[0].args
            fixed.setdefault(time, {})[coordinate] = -line[1] / line[0][seen[0]]
    times = [time for time, values in fixed.items() if set(source.coordinates) <= set(values)]
    if not times:
        raise ModelError("this chain has no start. Give it start=, or ask with given=X[0] == state.")
    earliest = min(times, key=lambda time: time if time.is_number else sympy.oo)
    return earliest, tuple(fixed[earliest][coordinate] for coordinate in source.coordinates)


def restarted(estimand: Any, source: Source, time: Expr) -> Any:
    """By the Markov property, what follows a known state is the same chain started there."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, At | First | Monitor) or not mentions(node, source.coordinates):
            return None
        if isinstance(node, At) and node.args[0] in source.coordinates:
            since = node.args[1] - time
            if since.is_number and since >= 0 and not any(mentions(f, [TIME]) for f in source.formulas):
                return At(node.args[0], since)
        raise ModelError(
            f"this chain has no start, and the question depends on its path before time {time}. Give it start=."
        )

    return rewrite(estimand, rule)
