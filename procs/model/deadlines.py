"""The last time at which a path can matter to a variable."""

from __future__ import annotations

from collections.abc import Mapping

from sympy import Expr, S, oo

from procs.formulas.nodes import AllOf, Minimum, Not, Where, opposite
from procs.model.monitors import At, Observation
from procs.model.normal_form import Before

Bounds = Mapping[Expr, Expr]  # for some stopping times, a number that each is known not to pass


def deadline_of(value: Expr, bounds: Bounds | None = None) -> Expr:
    """A number, or oo, for a value in normal form. In `where(T <= 1, X[T], 0)`, T is read only if it is at most 1."""
    bounds = bounds or {}
    if isinstance(value, Observation):
        times = value.args if isinstance(value, Before) else value.args[1:] if isinstance(value, At) else (value,)
        return min(_bound(time, bounds) for time in times)
    if isinstance(value, Where):
        test, then, otherwise = value.args
        branches = ((test, S.One), (then, test), (otherwise, opposite(test)))
        return max(deadline_of(branch, {**bounds, **_implied(known)}) for branch, known in branches)
    if isinstance(value, AllOf):  # if a part fails, the others do not matter
        bounds = {**bounds, **_implied(value)}
    return max((deadline_of(part, bounds) for part in value.args), default=S.Zero)


def _bound(time: Expr, bounds: Bounds) -> Expr:
    if isinstance(time, Minimum):
        return min(_bound(part, bounds) for part in time.args)
    return time if time.is_number else bounds.get(time, oo)


def _implied(condition: Expr) -> Bounds:
    """By parts of the form T < c, or not c < T."""
    races = (part.args[0].args[::-1] if isinstance(part, Not) else part.args for part in _races_in(condition))
    return {time: moment for time, moment in races if moment.is_number}


def _races_in(condition: Expr) -> list[Expr]:
    parts = AllOf.parts(condition)
    return [part for part in parts if isinstance(part.args[0] if isinstance(part, Not) else part, Before)]
