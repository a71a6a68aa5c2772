"""Faults of a flow or a time that the formulas show, and that a method which follows no path would pass over."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import attrs
import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError
from procs.formulas.nodes import FALSE, AnyOf, Comparison, Less, Minimum, Not, Where
from procs.formulas.numbers import as_function, to_float
from procs.formulas.printing import brief
from procs.formulas.requirements import not_negative, whole
from procs.formulas.symbols import TIME
from procs.formulas.trees import contains, find, linear_parts, mentions, nodes, substitute
from procs.laws.draw import Draw
from procs.laws.guards import require_for_every_draw
from procs.model.dynamics import Flow, Source, World
from procs.model.intervals import domain_of, leaves_through, zeros_of
from procs.model.monitors import At, First, Observation
from procs.model.normal_form import Before

_PROBES, _A_LITTLE = 7, sympy.Rational(1, 10**9)


def require_sound(question: Expr, world: World) -> None:
    """A path that is stopped at a level may never meet a fault in the state. But some paths outlast any time."""
    _require_real_times(question, world)
    for source in world.sources:
        if isinstance(source.dynamics, Flow):
            seen = [one for one in find(Observation, question, skip=Observation) if mentions(one, source.coordinates)]
            horizon = max((_latest(one) for one in seen), default=S.Zero)
            is_stopped = contains(question, First | Minimum)
            if horizon > 0:
                _require_values(source.dynamics, horizon, is_stopped)
                _require_room(source, source.dynamics, question)


def _require_real_times(question: Expr, world: World) -> None:
    """A time that is drawn must be one that the process has, wherever the question's condition holds."""
    for process, time in (seen.args for seen in find(At, question, skip=Where)):
        if contains(time, Draw) and not contains(time, Observation):
            needs = [
                not_negative("the time", time),
                *[whole("the time", time)] * (not world.behind(process).is_continuous),
            ]
            for need in needs:
                require_for_every_draw(attrs.evolve(need, holds=AnyOf(Not(question.args[-1]), need.holds)))


def _latest(time: Expr) -> Expr:
    """The last time that an observation, or a time, may involve; 0 where that is not known."""
    if isinstance(time, At):
        return _latest(time.args[1])
    if isinstance(time, Before | Minimum):
        return min(map(_latest, time.args))
    return S.Infinity if isinstance(time, First) or time is S.Infinity else time if time.is_Rational else S.Zero


def _require_values(flow: Flow, horizon: Expr, is_stopped: bool) -> None:
    loadings = [loading for row in flow.noise for loading in row]
    kinds = {"the drift": flow.drift, "the volatility": loadings, "a rate": [jump.rate for jump in flow.jumps]}
    clocked = [(subject, one) for subject, formulas in kinds.items() for one in formulas if mentions(one, [TIME])]
    times = {time for _, formula in clocked for time in _telling_times(formula, horizon)}
    for time, (subject, formula) in itertools.product(sorted(times), clocked):
        value = substitute(formula, {TIME: time})
        if is_stopped and value.has(S.ComplexInfinity):
            return  # a rate or a drift that grows without bound may stop every path by then
        if value.has(S.NaN, S.ComplexInfinity) or any(map(_is_not_real, nodes(value))):
            raise ModelError(f"{subject} must be a finite real number, but at time {float(time):.6g} it is not.")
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
    horizon = horizon if horizon.is_finite else 2 * max({S.One, *zeros})
    turns = sorted({horizon * k / _PROBES for k in range(_PROBES + 1)} | {z for z in zeros if 0 < z < horizon})
    for earlier, later in itertools.pairwise(turns):
        yield from (time for time in (earlier, (earlier + later) / 2) if time != 0)


def _require_room(source: Source, flow: Flow, question: Expr) -> None:
    for position, (x, start) in enumerate(zip(source.coordinates, source.start or (), strict=False)):
        loadings, drift = [row[position] for row in flow.noise], flow.drift[position]
        for end, inward in zip(domain_of(loadings, x, start), (1, -1), strict=True):
            if not (start.is_number and end.is_finite) or _may_stop_between(question, x, start, end):
                continue
            variance = sympy.Add(*(loading**2 for loading in loadings))
            noise, push = (substitute(part, {x: end}) for part in (variance, drift))
            is_carried = noise.is_positive and push.is_finite and _has_no_value(variance, x, end - inward * _A_LITTLE)
            if is_carried or leaves_through(drift, x, end, inward):
                raise ModelError(
                    f"the volatility has no value beyond the state {brief(end)}, but "
                    f"{'it does not vanish there' if is_carried else 'the drift there points outward'}, so paths get "
                    f"there and cannot go on. Stop the process at {brief(end)}, or change the "
                    f"{'volatility' if is_carried else 'drift'}."
                )


def _has_no_value(formula: Expr, x: Expr, place: Expr) -> bool:
    return any(map(_is_not_real, nodes(substitute(formula, {x: place}))))


def _may_stop_between(question: Expr, x: Expr, start: Expr, end: Expr) -> bool:
    """False only if every stopping time in the question waits for x to meet levels that lie elsewhere."""
    for test in find(Comparison, *find(First, question)):
        line = linear_parts(test.gap, [x])
        if line is None or x not in line[0] or not (level := -line[1] / line[0][x]).is_number:
            return True
        if ((level - start) * (end - level)).is_nonnegative is not False or substitute(test, {x: start}) is not FALSE:
            return True
    return False


def require_no_explosion(question: Expr, world: World) -> None:
    """For a question about fixed times whose paths no finite set of states could hold.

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
