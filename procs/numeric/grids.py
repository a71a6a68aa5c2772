"""The backward equation of a diffusion on a line, on a grid.

Finite differences make the diffusion a birth-and-death chain, which the other methods solve. The grid has a point at
the start and at each level in the question. It is halved several times, and the errors of first and second order are
extrapolated away.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.columns import look_up
from procs.formulas.nodes import Comparison, Equal, Where
from procs.formulas.numbers import as_function, to_float
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, spell_out, substitute
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, Jump, Source, World
from procs.model.intervals import leaves_through, natural_interval
from procs.model.lowering import lower
from procs.model.monitors import Accumulated, At, First, InTheLimit, Observation, is_random
from procs.numeric.compiled.search import Floats
from procs.numeric.truncation import Number

Coefficient = Callable[[Floats], Floats]
_GOAL, _ACCEPTED = 2e-6, 2e-3
_UNLIKELY = 24  # a part of the line that is exp(−this) as likely is cut off
_FEWEST_CELLS, _MOST_CELLS = 48, 1000


def has_noise(world: World) -> bool:
    return any(isinstance(source.dynamics, Flow) and source.dynamics.noise for source in world.sources)


def mean_on_a_grid(value: Expr, world: World, mean: Callable[[Expr, World], Number]) -> Number:
    source, *others = world.sources
    (x, *more), flow, (start, *_) = source.coordinates, source.dynamics, source.start or (S.NaN,)
    if (
        others
        or more
        or not isinstance(flow, Flow)
        or flow.jumps
        or is_random(start)
        or find(Draw, value, *flow.formulas)
    ):
        raise Declined("the grid method needs a single coordinate, a fixed start and no jumps")
    if mentions(sympy.Tuple(*flow.formulas), [TIME]):
        raise Declined("its coefficients depend on the time")
    variance = sympy.Add(*(loading**2 for (loading,) in flow.noise))
    drift, spread = as_function(flow.drift[0], x), as_function(variance, x)
    interval = natural_interval(flow.drift[0], variance, x, start)
    ends = [to_float(end) for end in interval]
    levels = [level for level in _levels(sympy.Tuple(value, *flow.formulas), x) if ends[0] <= level <= ends[1]]
    origin, horizon = to_float(start), _horizon(value, world)
    walls = [level for level in levels if _stops_everything(value, x, level)]
    knots = {origin}
    for side, end in zip((-1, 1), ends, strict=True):
        wall = min(
            (level for level in walls if side * (level - origin) >= 0), key=lambda level: side * level, default=None
        )
        if wall is None and leaves_through(flow.drift[0], x, interval[side > 0], -side):
            raise Declined("it passes through a point where its noise vanishes")
        knots |= _outwards(drift, spread, origin, side, end, levels, horizon) if wall is None else {wall}
    points = np.array(sorted(knots | {level for level in levels if min(knots) < level < max(knots)}))
    cells = np.maximum(np.rint(_FEWEST_CELLS * _shares(points, spread)), 2).astype(int)
    values: list[float] = []
    best = Number(math.nan, math.inf)
    while cells.sum() <= (_MOST_CELLS if 0 < horizon < math.inf else 16 * _MOST_CELLS) or len(values) < 4:
        grid = np.concatenate(
            [
                *(
                    np.linspace(a, b, n, endpoint=False)
                    for (a, b), n in zip(itertools.pairwise(points), cells, strict=True)
                ),
                points[-1:],
            ]
        )
        values.append(mean(*_as_chain(value, x, grid, origin, drift, spread)).value)
        cells = 2 * cells
        if not math.isfinite(values[-1]):
            raise Declined("its value is infinite at some point of the grid")
        if len(values) >= 4:
            earlier, latest = ((8 * c - 6 * b + a) / 3 for a, b, c in (values[-4:-1], values[-3:]))
            best = Number(latest, 2 * abs(latest - earlier) + 1e-9 * abs(latest))
            if best.error <= _GOAL * abs(latest):
                break
    if not best.error <= _ACCEPTED * abs(best.value):
        raise Declined("its answer on a grid did not settle as the grid was refined")
    return best


def _levels(formula: Expr, x: State) -> list[float]:
    levels = set()
    for test in find(Comparison, spell_out(formula, lambda node: mentions(node, [x]))):
        leaves = [
            leaf for leaf in find(Observation | State, test, skip=Observation) if leaf == x or leaf.args[:1] == (x,)
        ]
        if leaves:
            line = linear_parts(test.gap, leaves)
            if len(leaves) > 1 or line is None or not (line[1].is_number and line[0][leaves[0]].is_number):
                raise Declined("a condition in it is not a plain level")
            levels.add(to_float(-line[1] / line[0][leaves[0]]))
    return sorted(level for level in levels if math.isfinite(level))


def _horizon(value: Expr, world: World) -> float:
    """The last time that matters; inf if there is none, and 0 for a limit."""
    if contains(value, InTheLimit):
        return 0.0
    done = lower([value], world).done
    limits = {test: test.args[0] for test in find(Comparison, done) if test.args[1] == TIME and test.args[0].is_number}
    return (
        to_float(max(limits.values())) if limits and substitute(done, dict.fromkeys(limits, S.One)) == 1 else math.inf
    )


def _stops_everything(value: Expr, x: State, level: float) -> bool:
    """Whether nothing is read of a path after it has been at this level."""
    passages = find(First, value)
    if (
        len(passages) != 1
        or passages[0].args[1] != 0
        or any(not mentions(seen, passages) for seen in find(Observation, value, skip=Observation))
    ):
        return False
    near = (
        substitute(passages[0].args[0], {x: sympy.Rational(repr(level)) + shift})
        for shift in (0, S(1) / 10**9, -S(1) / 10**9)
    )
    return all(seen.args[1] == passages[0] for seen in find(At, value)) and any(test == 1 for test in near)


def _outwards(
    drift: Coefficient, spread: Coefficient, origin: float, side: int, end: float, levels: list[float], horizon: float
) -> set[float]:
    """Knots from the start to where a path hardly gets: too far for the time there is, or too far against the drift."""
    place, climb, distance = origin, 0.0, 0.0
    knots: set[float] = set()
    farthest = max([side * origin, *(side * level for level in levels)])
    reach = 7 * math.sqrt(horizon) if horizon else math.inf
    for _ in range(4000):
        push, variance = (float(f(np.array([place]))[0]) for f in (drift, spread))
        if abs(end - place) <= 1e-3 * abs(end - origin) and math.isfinite(end):
            return knots | {end}
        width = min(
            math.sqrt(variance) * reach / 14, variance / abs(push or 1e-300), (1 + abs(place)) / 8, abs(end - place) / 2
        )
        width = max(width, 1e-3 * abs(place - origin), 1e-6) if math.isfinite(width) else 1e-6
        place += side * width
        push, variance = (float(f(np.array([place - side * width / 2]))[0]) for f in (drift, spread))
        if not variance > 0:
            break
        climb = max(0.0, climb - 2 * side * push / variance * width) * (side * place > farthest)
        distance += width / math.sqrt(variance)
        if abs(place - origin) > 2 * max((abs(knot - origin) for knot in knots), default=4 * width):
            knots.add(place)
        carried = horizon * max(0.0, side * push) / math.sqrt(variance) if 0 < horizon < math.inf else 0.0
        if climb > _UNLIKELY or distance > reach + carried:
            return {knot for knot in knots if abs(place - knot) > abs(knot - origin) / 4} | {place}
    raise Declined("the diffusion can wander off without bound, so no grid holds it")


def _shares(points: Floats, spread: Coefficient) -> Floats:
    """Of the cells, for each stretch between knots: half by its length in units of the noise, and half alike."""
    lengths = np.diff(points) / np.sqrt(spread((points[1:] + points[:-1]) / 2))
    return (lengths / lengths.sum() + 1 / len(lengths)) / 2


def _as_chain(
    value: Expr, x: State, grid: Floats, origin: float, drift: Coefficient, spread: Coefficient
) -> tuple[Expr, World]:
    gaps = np.diff(grid)
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    inner = np.concatenate([[grid[0] + 1e-9 * gaps[0]], grid[1:-1], [grid[-1] - 1e-9 * gaps[-1]]])
    # At a switch, the two sides count by the widths of their cells: their drifts add, and so do the times spent there.
    left, right = inner - 1e-10 * below, inner + 1e-10 * above
    push = (drift(left) * below + drift(right) * above) / (below + above)
    on_left, on_right = spread(left), spread(right)
    variance = on_left * on_right * (below + above) / (on_left * above + on_right * below)
    up, down = (
        (variance + push * below) / (above * (above + below)),
        (variance - push * above) / (below * (above + below)),
    )
    up, down = np.where(down < 0, push / above, np.maximum(up, 0)), np.where(up < 0, -push / below, np.maximum(down, 0))
    for end, rates, inward in ((0, up, 1), (-1, down, -1)):
        rate = (variance[end] / gaps[end] + max(0.0, inward * push[end])) / gaps[end]
        rates[end] = rate * (rate > 1e-7 * rates[end + inward])  # where noise and drift both vanish, it stays
    down[0] = up[-1] = 0
    if not np.isfinite(up + down).all():
        raise Declined("its coefficients have no value somewhere on the grid")
    position, killed = State.new(), State.new()
    place = look_up(grid, position)
    jumps = [Jump(look_up(rates, position), (position + step, killed)) for rates, step in ((up, 1), (down, -1))]
    value, hazard = _with_killing(value, x, killed)
    if hazard != 0:
        if as_function(hazard, x)(grid).min() < 0:
            raise Declined("its discount rate can be negative")
        jumps.append(Jump(Where(Equal(killed, 0), substitute(hazard, {x: place}), 0), (position, S.One)))
    source = Source(
        (position, killed),
        (sympy.Integer(np.searchsorted(grid, origin)), S.Zero),
        Flow((S.Zero, S.Zero), (), tuple(jumps)),
    )
    return substitute(value, {x: place}), World((source,))


def _with_killing(value: Expr, x: State, killed: State) -> tuple[Expr, Expr]:
    """exp(−∫ g) is the chance that no event of rate g has come (Feynman and Kac).

    Gives the value with that event, and g.
    """
    for factor in sympy.Mul.make_args(value):
        scale, total = factor.exp.as_coeff_Mul() if isinstance(factor, sympy.exp) else (S.Zero, S.Zero)
        if isinstance(total, At) and isinstance(total.args[0], Accumulated) and set(find(State, total.args[0])) == {x}:
            return value / factor * Equal(At(killed, total.args[1]), 0), -scale * total.args[0].args[0]
        if isinstance(total, First):
            return Where(Equal(At(killed, total), 0), value / factor, 0), -scale
    return value, S.Zero
