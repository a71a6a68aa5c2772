"""The part of the line that a grid must cover for a question about a diffusion, and the points that it must have."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np
import sympy
from sympy import Expr, S

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.nodes import FALSE, TRUE, Comparison, Where, is_condition
from procs.formulas.numbers import as_function, to_float
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, rewrite, spell_out, substitute
from procs.model.intervals import closed, leaves_through, natural_interval
from procs.model.monitors import At, First, InTheLimit, Observation
from procs.model.normal_form import Before
from procs.numeric.truncation import Unbounded

_UNLIKELY = 24  # a part of the line that is exp(−this) as likely is cut off
_PROBES = 17  # times at which coefficients that follow the clock are looked at


@attrs.frozen(eq=False, slots=False)
class Line:
    x: State
    drift: Expr
    variance: Expr
    start: Expr
    horizon: float  # the last time that matters; inf if there is none, and 0 for a limit

    @property
    def is_steady(self) -> bool:
        return not mentions(self.drift + sympy.I * self.variance, [TIME])

    @functools.cached_property
    def interval(self) -> tuple[Expr, Expr]:
        return natural_interval(self.drift, self.variance, self.x, self.start)

    @functools.cached_property
    def pushes(self) -> Callable[[Floats], Floats]:
        """The drift at some points, with a row for each time that is looked at."""
        return self._over_time(self.drift)

    @functools.cached_property
    def spreads(self) -> Callable[[Floats], Floats]:
        return self._over_time(self.variance)

    def _over_time(self, formula: Expr) -> Callable[[Floats], Floats]:
        count = _PROBES if formula.has(TIME) else 1
        times = [sympy.Float(self.horizon * (k + 0.5) / count) for k in range(count)]
        functions = [as_function(substitute(formula, {TIME: time}), self.x) for time in times]
        return lambda points: np.array([function(points) for function in functions])

    def outward(self, points: Floats, side: int) -> tuple[Floats, Floats]:
        """The most that the drift ever pushes towards a side, and the greatest variance."""
        return (side * self.pushes(points)).max(axis=0), self.spreads(points).max(axis=0)


def with_closed_barriers(value: Expr, line: Line) -> Expr:
    """The grid may end at a barrier, so getting there must count. But no path passes an end of its range."""
    ends = {
        to_float(end)
        for end in line.interval
        if not leaves_through(line.drift, line.x, end, sympy.sign(line.start - end))
    }

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, First):
            return None
        condition = closed(node.args[0], keeps=lambda test: not ends.isdisjoint(_levels(test, line.x)))
        return First(condition, rewrite(node.args[1], rule))

    return rewrite(value, rule)


class Range(NamedTuple):
    points: Floats
    is_open: tuple[bool, ...]  # at each end: whether a path that gets there is gone for ever
    wider: Floats  # the points, and one more beyond each end that only cuts the line off


def range_for(value: Expr, line: Line) -> Range:
    x, origin = line.x, to_float(line.start)
    ends = [to_float(end) for end in line.interval]
    levels = [k for k in _levels(sympy.Tuple(value, line.drift, line.variance), x) if ends[0] <= k <= ends[1]]
    walls = [level for level in levels if _stops_everything(value, x, level)]
    knots, beyond = {origin}, set()
    is_open: list[bool] = []
    for side, end in zip((-1, 1), ends, strict=True):
        wall = min((k for k in walls if side * (k - origin) >= 0), key=lambda level: side * level, default=None)
        if wall is None and leaves_through(line.drift, x, line.interval[side > 0], -side):
            raise Declined("it passes through a point where its noise vanishes")
        may_escape = line.horizon == math.inf and is_condition(value)
        more, escapes = _outwards(line, side, end, levels, may_escape) if wall is None else ({wall}, False)
        knots, is_open = knots | more, [*is_open, escapes]
        if wall is None and end not in more:
            cut = max(more, key=lambda knot: side * knot)
            beyond.add(cut + side * min(abs(cut - origin), abs(end - cut)) / 2)
    knots |= {k for k in levels if min(knots) < k < max(knots)}
    return Range(np.array(sorted(knots)), tuple(is_open), np.array(sorted(knots | beyond)))


def _levels(formula: Expr, x: State) -> list[float]:
    """The values of x at which some condition in a formula changes."""
    levels = set()
    for test in find(Comparison, spell_out(formula, lambda node: mentions(node, [x]))):
        leaves = [
            leaf for leaf in find(Observation | State, test, skip=Observation) if leaf == x or leaf.args[:1] == (x,)
        ]
        if not leaves or any(side.is_infinite for side in test.args):
            continue
        gap = substitute(test.gap, {leaves[0]: x})
        switches = [choice.args[0] for choice in find(Where, gap)]
        for case in itertools.product((S.Zero, S.One), repeat=min(len(switches), 4)):
            piece = sympy.numer(sympy.together(substitute(gap, dict(zip(switches, case, strict=False)))))
            if (
                len(leaves) > 1
                or piece.free_symbols - {x}
                or contains(piece, Observation)
                or not piece.is_polynomial(x)
            ):
                raise Declined("a condition in it is not a plain level")
            roots = sympy.roots(piece, x) if piece.has(x) else {}
            if sum(roots.values()) < sympy.degree(piece, x):
                raise Declined("a condition in it is not a plain level")
            levels |= {to_float(root) for root in roots}
    return sorted(level for level in levels if math.isfinite(level))


def _stops_everything(value: Expr, x: State, level: float) -> bool:
    """Whether nothing is read of a path after it has been at this level."""
    passages = find(First, value)
    if len(passages) != 1 or passages[0].args[1] != 0 or contains(value, InTheLimit):
        return False
    (passage,), place = passages, sympy.Rational(repr(level))
    near = (substitute(passage.args[0], {x: place + shift}) for shift in (0, S(1) / 10**9, -S(1) / 10**9))
    return any(test == 1 for test in near) and not any(_is_read_after(value, seen, passage) for seen in find(At, value))


def _is_read_after(value: Expr, seen: Expr, passage: Expr) -> bool:
    """A knock-out option reads the path at its expiry, but only if the passage has not come by then."""
    if not (time := seen.args[1]).is_number:
        return time != passage
    later = (moment for race in find(Before, value) for moment in race.args if moment.is_number and moment >= time)
    outcomes = [{Before(passage, moment): TRUE, Before(moment, passage): FALSE} for moment in later]
    return mentions(substitute(value, dict(collections.ChainMap(*outcomes))), [seen])


def _outwards(line: Line, side: int, end: float, levels: list[float], may_escape: bool) -> tuple[set[float], bool]:
    """Knots from the start to where a path hardly gets: too far for the time there is, or too far against the drift.

    Or, if the second result is true, to where the drift has carried it too far to come back.
    """

    def at(point: float) -> tuple[float, float]:
        push, variance = line.outward(np.array([point]), side)
        return float(push[0]), max(float(variance[0]), 0.0)

    place = origin = to_float(line.start)
    climb = descent = distance = travel = 0.0
    knots: set[float] = set()
    farthest = max([side * origin, *(side * level for level in levels)])
    horizon = line.horizon or math.inf
    reach = 7 * math.sqrt(horizon)
    for step in range(4000):
        push, variance = at(place)
        if abs(end - place) <= 1e-3 * abs(end - origin) and math.isfinite(end):
            return knots | {end}, False
        width = min(
            math.sqrt(variance) * reach / 14, variance / abs(push or 1e-300), (1 + abs(place)) / 8, abs(end - place) / 2
        )
        width = (
            max(width, (1e-3 if step < 2000 else 4e-3) * abs(place - origin), 1e-6) if math.isfinite(width) else 1e-6
        )
        place += side * width
        push, variance = at(place - side * width / 2)
        if not variance > 0:
            break
        rise, is_beyond = 2 * push / variance * width, side * place > farthest
        climb, descent = max(0.0, climb - rise) * is_beyond, max(0.0, descent + rise) * is_beyond
        distance += width / math.sqrt(variance)
        if abs(place - origin) > 2 * max((abs(knot - origin) for knot in knots), default=4 * width):
            knots.add(place)
        is_far = False
        if horizon < math.inf:  # a path would need too much help from the noise, on top of the drift
            travel += width / (max(0.0, push) + 2 * reach * math.sqrt(variance) / horizon)
            is_far = travel > horizon or distance > reach + horizon * max(0.0, push) / math.sqrt(variance)
        escapes = may_escape and descent > _UNLIKELY and math.isinf(end) and _keeps_pushing(line, place, side)
        if climb > _UNLIKELY or is_far or escapes:
            return {knot for knot in knots if abs(place - knot) > abs(knot - origin) / 4} | {place}, escapes
    raise Unbounded("the diffusion can wander off without bound, so no grid holds it")


def _keeps_pushing(line: Line, place: float, side: int) -> bool:
    """Whether no stretch further out undoes what the drift has done."""
    offsets = np.geomspace(1e-3, 1e9, 20_000) * (1 + abs(place))
    push, variance = line.outward(place + side * offsets, side)
    return bool(np.all(np.cumsum(2 * push / variance * np.gradient(offsets)) > -2))
