"""Faults of a flow that its formulas show, and that a method which follows no path would pass over."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError
from procs.formulas.nodes import Comparison, Less, Minimum
from procs.formulas.numbers import as_function, to_float
from procs.formulas.printing import brief
from procs.formulas.requirements import not_negative
from procs.formulas.symbols import TIME
from procs.formulas.trees import contains, find, mentions, nodes, substitute
from procs.model.dynamics import Flow, Source, World
from procs.model.intervals import domain_of, leaves_through, zeros_of
from procs.model.monitors import At, First

_PROBES = 7


def require_sound(question: Expr, world: World) -> None:
    """For a question about fixed times. A path that is stopped may never meet the fault."""
    if not world.is_continuous or contains(question, First | Minimum):
        return
    for source in world.sources:
        if isinstance(source.dynamics, Flow):
            times = [seen.args[1] for seen in find(At, question) if mentions(seen.args[0], source.coordinates)]
            horizon = max((time for time in times if time.is_Rational), default=S.Zero)
            if horizon > 0:
                _require_values(source.dynamics, horizon)
                _require_room(source, source.dynamics)


def _require_values(flow: Flow, horizon: Expr) -> None:
    loadings = [loading for row in flow.noise for loading in row]
    kinds = {"the drift": flow.drift, "the volatility": loadings, "a rate": [jump.rate for jump in flow.jumps]}
    for subject, formulas in kinds.items():
        for formula in (one for one in formulas if mentions(one, [TIME])):
            for time in _telling_times(formula, horizon):
                value = substitute(formula, {TIME: time})
                if value.has(S.NaN, S.ComplexInfinity) or any(map(_is_not_real, nodes(value))):
                    raise ModelError(
                        f"{subject} must be a finite real number, but at time {float(time):.6g} it is not."
                    )
                if subject == "a rate" and value.is_number and value.is_negative:
                    raise not_negative(subject, value).error(value, f" at time {float(time):.6g}")


def _is_not_real(part: Expr) -> bool:
    return bool(part.is_number and part.is_extended_real is False)


def _telling_times(formula: Expr, horizon: Expr) -> Iterator[Expr]:
    """Each time at which the formula may change its nature, and some between them."""
    turning = [
        *(test.gap for test in find(Comparison, formula)),
        *(power.base for power in find(sympy.Pow, formula)),
        *(logarithm.args[0] for logarithm in find(sympy.log, formula)),
        formula,
    ]
    zeros = {zero for part in turning if part.free_symbols == {TIME} for zero in zeros_of(part, TIME)}
    turns = sorted({horizon * k / _PROBES for k in range(_PROBES + 1)} | {z for z in zeros if 0 < z < horizon})
    for earlier, later in itertools.pairwise(turns):
        yield from (time for time in (earlier, (earlier + later) / 2) if time != 0)


def _require_room(source: Source, flow: Flow) -> None:
    for position, (x, start) in enumerate(zip(source.coordinates, source.start or (), strict=False)):
        ends = domain_of([row[position] for row in flow.noise], x, start)
        for end, inward in zip(ends, (1, -1), strict=True):
            if start.is_number and leaves_through(flow.drift[position], x, end, inward):
                raise ModelError(
                    f"the volatility has no value beyond the state {brief(end)}, but the drift there points "
                    f"outward, so paths get there and cannot go on. Stop the process at {brief(end)}, or change "
                    "the drift."
                )


def require_no_explosion(question: Expr, world: World) -> None:
    """For a question about fixed times that no method could answer.

    A process that can explode does so by any time with positive probability, though that may be too small to matter.
    """
    times = [seen.args[1] for seen in find(At, question)]
    if contains(question, First) or not any(time.is_number and time > 0 for time in times):
        return
    for source in world.behind(question).sources:
        if any(_explodes(source, side) for side in (-1, 1)):
            raise ModelError(
                f"the process explodes: it can reach infinity before time {brief(max(times))}, and has no value after "
                "that. Stop it at a high level."
            )


def _explodes(source: Source, side: int) -> bool:
    """Feller's test, on a line: far out, the drift grows faster than the state and outweighs the noise."""
    flow, (x, *others), (start, *_) = source.dynamics, source.coordinates, source.start or (S.NaN,)
    if others or not isinstance(flow, Flow) or not start.is_number or mentions(sympy.Tuple(*flow.formulas), [TIME]):
        return False
    drift = flow.drift[0] + sum(jump.rate * (jump.to[0] - x) for jump in flow.jumps)
    noise = sympy.Add(*(loading**2 for (loading,) in flow.noise))
    variance = noise + sum(jump.rate * (jump.to[0] - x) ** 2 for jump in flow.jumps)
    onward = noise + sum(jump.rate * Less(0, side * (jump.to[0] - x)) for jump in flow.jumps)
    distances = np.concatenate([np.arange(1000), np.rint(np.geomspace(1000, 1e15, 49))])
    try:
        points = to_float(start) + side * distances
        push, spread, way = (
            as_function(sympy.sympify(part, strict=True), x)(points) for part in (drift, variance, onward)
        )
    except Declined:
        return False
    known = np.flatnonzero(np.isfinite(push + spread))
    if len(known) < 10 or not np.all(way[known] > 0) or any(side * (z - start) > 0 for z in zeros_of(noise, x)):
        return False
    near, far = known[-5], known[-1]
    speeds = side * push[[near, far]]
    grows = speeds[0] > 0 and speeds[1] / speeds[0] > (distances[far] / distances[near]) ** 1.02
    return bool(grows and 2 * speeds[1] * distances[far] > 1.02 * spread[far])
