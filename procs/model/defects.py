"""Faults of a flow that its formulas show, and that a method which follows no path would pass over."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import sympy
from sympy import Expr, S

from procs.errors import ModelError
from procs.formulas.nodes import Comparison, Minimum
from procs.formulas.printing import brief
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
                    raise ModelError(
                        f"a rate must not be negative, but it is {brief(value)} at time {float(time):.6g}."
                    )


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
