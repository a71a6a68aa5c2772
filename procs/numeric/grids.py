"""The backward equation of a diffusion on a line, on a grid.

Finite differences make the diffusion a birth-and-death chain, which the other methods solve. The grid has a point at
the start and at each level in the question. It is halved several times, and the errors of first and second order are
extrapolated away.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray
from sympy import Expr, S

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.columns import look_up
from procs.formulas.nodes import Comparison, Maximum, Not
from procs.formulas.numbers import to_float
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, rewrite, substitute
from procs.laws.draw import Draw
from procs.model.autonomous import in_own_coordinate
from procs.model.deadlines import deadline_of
from procs.model.dynamics import Flow, Jump, Source, World
from procs.model.monitors import At, First, InTheLimit, Observation, RunningMax, is_random
from procs.model.normal_form import Before
from procs.model.timetable import details
from procs.numeric import finite
from procs.numeric.ranges import Line, range_for, with_closed_barriers
from procs.numeric.truncation import Number

_GOAL, _ACCEPTED = 2e-6, 2e-3
_TAIL = 20  # times what a range that is half as long again adds, for all that lies beyond
_FEWEST_CELLS, _MOST_CELLS = 48, 1000


def has_noise(world: World) -> bool:
    return any(isinstance(source.dynamics, Flow) and source.dynamics.noise for source in world.sources)


def mean_on_a_grid(value: Expr, world: World) -> Number:
    value, world = in_own_coordinate(value, world) or (value, world)
    line = _line(value, world)
    value = with_closed_barriers(value, line)
    points, is_open, wider = range_for(value, line)
    if len(points) < 2:
        raise Declined("it stops at once, which leaves no range for a grid")
    _require_no_spike(value, line, points)
    cells = np.maximum(np.rint(_FEWEST_CELLS * _shares(points, line)), 2).astype(int)
    most = _MOST_CELLS if 0 < line.horizon < math.inf else 16 * _MOST_CELLS

    def on_a_grid(knots: Floats, counts: NDArray[np.int64]) -> float:
        stretches = zip(itertools.pairwise(knots), counts, strict=True)
        grid = np.concatenate([*(np.linspace(a, b, n, endpoint=False) for (a, b), n in stretches), knots[-1:]])
        result = finite.mean(*_as_chain(value, line, grid, is_open), tolerance=_GOAL).value
        if not math.isfinite(result):
            raise Declined("its value is infinite at some point of the grid")
        return result

    values, cut_off = [on_a_grid(points, cells)], 0.0
    if len(wider) > len(points):  # a rare excursion can still carry much of a mean, if it is long or goes far
        added = (int(wider[0] < points[0]), int(wider[-1] > points[-1]))
        cut_off = _TAIL * abs(on_a_grid(wider, np.pad(cells, added, "edge")) - values[0])
        if cut_off > _ACCEPTED * abs(values[0]):
            raise Declined("its value depends on how far the grid reaches")
    while True:
        values.append(on_a_grid(points, cells := 2 * cells))
        if len(values) >= 4:
            *_, earlier, latest = limits = np.convolve(values, [8, -6, 1], "valid") / 3
            error = 2 * abs(latest - earlier) * _changes_to_come(limits if len(limits) > 2 else values) + 1e-9 * abs(
                latest
            )
            if error <= _GOAL * abs(latest) or 2 * cells.sum() > most or not line.is_steady:
                break
    if not error <= _ACCEPTED * abs(latest):
        raise Declined("its answer on a grid did not settle as the grid was refined")
    return Number(float(latest), float(error + cut_off))


def _require_no_spike(value: Expr, line: Line, points: Floats) -> None:
    """Every grid could miss it alike. A pole at an end is no spike."""
    plain = substitute(value, {seen: seen.args[0] for seen in find(At | InTheLimit, value)})
    margin = np.ptp(points) / _FEWEST_CELLS
    if len(
        details(sympy.Tuple(line.drift, line.variance, plain), line.x, points[0] + margin, points[-1] - margin).steep
    ):
        raise Declined("a part of it changes too steeply for a grid")


def _changes_to_come(sequence: ArrayLike) -> float:
    """Their sum, in units of the last, and at least 1. Where the noise vanishes at an end, they shrink only slowly."""
    earlier, latest = np.diff(sequence)[-2:]
    ratio = min(latest / earlier, 0.9) if 0 < latest * earlier < earlier**2 else 0
    return max(1, ratio / (1 - ratio))


def _line(value: Expr, world: World) -> Line:
    source, *others = world.sources
    (x, *more), flow, (start, *_) = source.coordinates, source.dynamics, source.start or (S.NaN,)
    if others or more or not isinstance(flow, Flow) or flow.jumps or is_random(start):
        raise Declined("the grid method needs a single coordinate, a fixed start and no jumps")
    if find(Draw, value, *flow.formulas):
        raise Declined("the grid method has no place for a separate draw")
    if contains(value, RunningMax):
        raise Declined("the grid method follows a maximum only where it is compared with a level")
    horizon = 0.0 if contains(value, InTheLimit) else to_float(deadline_of(value))
    line = Line(x, flow.drift[0], sympy.Add(*(loading**2 for (loading,) in flow.noise)), start, horizon)
    if not line.is_steady and not 0 < horizon < math.inf:
        raise Declined("its coefficients depend on the time, and it has no deadline")
    return line


def _shares(points: Floats, line: Line) -> Floats:
    """Of the cells, for each stretch between knots: half by its length in units of the noise, and half alike."""
    lengths = np.diff(points) / np.sqrt(line.spreads((points[1:] + points[:-1]) / 2).max(axis=0))
    return (lengths / lengths.sum() + 1 / len(lengths)) / 2


def _jumps(line: Line, grid: Floats, is_open: tuple[bool, ...], position: State) -> Iterator[tuple[Expr, int]]:
    """The rates down and up: central differences, or one-sided ones where those would be negative."""
    gaps = np.diff(grid)
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    inner = np.concatenate([[grid[0] + 1e-9 * gaps[0]], grid[1:-1], [grid[-1] - 1e-9 * gaps[-1]]])
    # At a switch, the two sides count by the widths of their cells: their drifts add, and so do the times spent there.
    left, right, across = inner - 1e-10 * below, inner + 1e-10 * above, below + above
    pushes = (line.pushes(left) * below + line.pushes(right) * above) / across
    on_left, on_right = line.spreads(left), line.spreads(right)
    spreads = on_left * on_right * across / np.maximum(on_left * above + on_right * below, 1e-300)
    spreads[:, [0, -1]] *= line.spreads(grid[[0, -1]]) != 0  # a low power of the distance is large even just inside
    if not np.isfinite(pushes + spreads).all() or (not line.is_steady and line.spreads(inner).min() < 0):
        raise Declined("its coefficients have no value somewhere on the grid")
    for step, ahead, behind in ((-1, below, above), (1, above, below)):
        weights = np.array([1 / (ahead * across), step * behind / (ahead * across), step / ahead])
        near, far = (0, -1)[::step]
        weights[:, near] = np.array([1 / ahead[near], step, step]) / ahead[near]  # the grid's end sends a path back
        at_end, beside = (
            spreads[:, k] * weights[0, k] + np.maximum(pushes[:, k] * weights[2, k], 0) for k in (near, near + step)
        )
        weights[:, near] *= np.any(at_end > 1e-7 * beside) and not is_open[near]  # if noise and drift vanish, it stays
        weights[:, far] = 0
        if line.is_steady:
            central, one_sided = spreads[0] * weights[0] + pushes[0] * weights[1], pushes[0] * weights[2]
            yield look_up(np.maximum(np.maximum(central, one_sided), 0), position), step
        else:
            push, variance = (
                substitute(part, {line.x: look_up(inner, position)}) for part in (line.drift, line.variance)
            )
            by_noise, by_drift, one_sided = (look_up(row, position) for row in weights)
            yield Maximum(variance * by_noise + push * by_drift, push * one_sided, 0), step


def _as_chain(value: Expr, line: Line, grid: Floats, is_open: tuple[bool, ...]) -> tuple[Expr, World]:
    position, start = State.new(), sympy.Integer(np.searchsorted(grid, to_float(line.start)))
    jumps = tuple(Jump(rate, (position + step,)) for rate, step in _jumps(line, grid, is_open, position))
    source = Source((position,), (start,), Flow((S.Zero,), (), jumps))
    value = rewrite(value, functools.partial(_as_a_race, line.horizon))
    if any(seen.args[0] == line.x and _is_early(seen, line.horizon) for seen in find(At, value)):
        raise Declined("the grid method can remember an earlier value only as a comparison with a level")
    return substitute(value, {line.x: look_up(grid, position)}), World((source,))


def _as_a_race(horizon: float, node: Expr) -> Expr | None:
    """X[1] > 0 as first(X > 0, after=1) ≤ 1. Remembering that doubles the states, and X[1] would square them."""
    seen = find(Observation, node, skip=Observation) if isinstance(node, Comparison) else ()
    if len(seen) != 1 or not isinstance(seen[0], At) or not _is_early(seen[0], horizon):
        return None
    process, time = seen[0].args
    return Not(Before(time, First(substitute(node, {seen[0]: process}), time)))


def _is_early(seen: At, horizon: float) -> bool:
    return bool(seen.args[1].is_number and to_float(seen.args[1]) < horizon)
