"""Conditions that fail at time 0 but hold at once after it, as `B > 0` does for a Brownian motion from 0.

A path is followed for a hair's length, and each comparison is read from the first term of its series. The way that
the path takes is blurred, since noise follows no exact direction. A term that the blur can outweigh proves nothing.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.nodes import STEPS, TRUE, Comparison, Condition, Less, Node
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, World
from procs.model.monitors import Accumulated, First, Monitor, RunningMax

_HAIR = sympy.Dummy("hair", positive=True)
_SOON = sympy.Dummy("soon", positive=True)  # the time, in hairs squared: noise outruns any multiple of its root
Point = dict[Expr, Expr]


def holds_at_once(condition: Expr, world: World) -> bool:
    flows = [(one.coordinates, one.dynamics) for one in world.sources if isinstance(one.dynamics, Flow)]
    if any(one.start is None for one in world.sources):
        return False
    start = _start_of(world)
    if isinstance(condition, Less) and RunningMax(condition.args[0]) == condition.args[1]:
        condition = Less(condition.args[0], substitute(condition.args[0], start))  # below its start is below its peak
    totals = {total: State.new() for total in find(Accumulated, condition) if not contains(total.args[0], Monitor)}
    condition = substitute(condition, totals)
    drifts = {x: slope for own, flow in flows for x, slope in zip(own, flow.drift, strict=True)}
    drifts |= {state: total.args[0] for total, state in totals.items()}
    start |= dict.fromkeys(totals.values(), S.Zero)
    if contains(condition, Monitor) or all(substitute(test.gap, start) != 0 for test in find(Comparison, condition)):
        return False
    if any(substitute(slope, start).has(S.NaN, S.ComplexInfinity, S.Infinity) for slope in drifts.values()):
        return False  # a pole of the drift may keep the path on one side
    noises = [dict(zip(own, row, strict=True)) for own, flow in flows for row in flow.noise]
    ways = _along_the_noise(start, drifts, noises) if noises else [(_along_the_drift(start, drifts), [])]
    return any(_read(condition, point, blur) is TRUE for point, blur in ways)


def require_a_clear_start(question: Expr, world: World) -> None:
    """For a question in normal form. No time step shows what noise does at the very start, if that is on an edge.

    One coordinate that starts on a level is no trouble, as a bridge then judges rightly.
    """
    start = _start_of(world)
    compared_with_zero = {test.args[-1] for test in find(Condition, question) if test.args[:1] == (0,)}
    rows = (zip(one.coordinates, row, strict=True) for one in world.sources for row in one.dynamics.noise)
    noisy = [x for row in rows for x, loading in row if loading != 0]
    for time in find(First, question):
        if time.args[1] != 0 or not mentions(time, noisy):
            continue
        gaps = {test: substitute(test.gap, start) for test in find(Comparison, time) if not contains(test, Monitor)}
        edges = [test for test, gap in gaps.items() if gap == 0]
        closed = substitute(time.args[0], dict.fromkeys(edges, TRUE) | start)
        is_unclear = closed is TRUE and len(states := find(State, *edges)) > 1 and not set(states).isdisjoint(noisy)
        if is_unclear or (time in compared_with_zero and any(draw.is_lattice for draw in find(Draw, *gaps.values()))):
            raise Declined("it may start on the very edge of a condition that it waits for. Start it a little way off")


def _start_of(world: World) -> Point:
    known = (zip(one.coordinates, one.start, strict=True) for one in world.sources if one.start is not None)
    return {x: value for pairs in known for x, value in pairs} | {TIME: S.Zero}


def _along_the_drift(start: Point, drifts: Point) -> Point:
    moved = {x: substitute(slope, start) + _HAIR * sympy.Dummy() for x, slope in drifts.items() if slope != 0}
    return start | {x: start[x] + _HAIR * slope for x, slope in moved.items()} | {TIME: _HAIR}


def _along_the_noise(start: Point, drifts: Point, noises: list[Point]) -> Iterator[tuple[Point, list[Expr]]]:
    """Each noise, both ways, with the symbols that may be made as small as is needed."""
    shares = [sympy.Dummy(real=True) for _ in noises]
    point, blur = start | {TIME: _SOON * _HAIR**2}, [_SOON, *shares]
    for x, slope in drifts.items():
        loadings = [noise.get(x, S.Zero) for noise in noises]
        if slope != 0 or any(loadings):
            first = sympy.Add(*(share * substitute(one, start) for share, one in zip(shares, loadings, strict=True)))
            second = sympy.Dummy(real=True)
            point[x] += _HAIR * first + _HAIR**2 * second
            blur += [second] * (not find(State, *loadings))  # or it has a part of Itô's, which is not small
    for share in shares:
        for side in (S.One, S.NegativeOne):
            yield {x: substitute(value, {share: side}) for x, value in point.items()}, blur


def _read(condition: Expr, point: Point, blur: list[Expr]) -> Expr:
    def rule(test: Expr) -> Expr | None:
        if not isinstance(test, Comparison):
            return None
        gap = substitute(test.gap, point)
        if not mentions(gap, [_HAIR]):
            return test.func(gap, 0)
        return test.func(sign, 0) if (sign := _sign_at_first(gap, blur)) else test

    return rewrite(condition, rule)


def _sign_at_first(formula: Expr, blur: list[Expr]) -> Expr:
    """That of the first term of its series in the hair's length; 0 where that proves nothing."""
    sizes = [size for size in find(sympy.Abs, formula, skip=sympy.Abs) if mentions(size, [_HAIR])]
    signs = {size: _sign_at_first(size.args[0], blur) for size in sizes}  # sympy has no series for |u|
    if all(signs.values()) and not any(mentions(step, [_HAIR]) for step in find(Node | STEPS, formula)):
        plain = substitute(formula, {size: sign * size.args[0] for size, sign in signs.items()})
        with contextlib.suppress(NotImplementedError, ValueError, sympy.PoleError):
            first = substitute(plain.leadterm(_HAIR)[0], dict.fromkeys(blur, S.Zero))
            if first.is_positive or first.is_negative:
                return sympy.sign(first)
    return S.Zero
