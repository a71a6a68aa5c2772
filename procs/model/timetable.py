"""When the functions of the clock in a model jump or turn. A method that steps through time must not step over these.

A formula is scanned at times that interval arithmetic chooses, so no rush escapes. A Python function that could not be
traced is scanned at even times, and a rush that is shorter than 1/65,536 of the whole can be missed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy import Expr

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.enclosures import Bounds, Enclosure, has_bounds
from procs.formulas.nodes import STEPS, Call, Comparison, Modulo, Node, is_constant
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, mentions, nodes, rewrite, spell_out, substitute
from procs.laws.draw import Draw

TOO_OFTEN = "its rates turn too often to follow"
_TIMING = 2e-15  # the relative error of a time, at best
_CELLS, _BLIND_CELLS, _MOST_CELLS = 2**11, 2**16, 2**21  # of a scan: of a formula at first, of a callable, and at most
_SPLIT = 8
_RESOLVED = 1 / 8  # the share of its range that a function may cross within a cell
_TOGETHER = 1e-10  # two times that differ by this share are one
_NOTHING = 1e-290
_HALVINGS = 45
_ENDS = np.array([[0], [1]])  # of a cell
Function = Callable[[Floats], Floats]


class Course(NamedTuple):
    """What one function of the clock does in a stretch of time."""

    landmarks: Floats  # ascending times, between any two of which it only rises or only falls, and does not jump
    crossing: float  # the least time in which it would cross its range without a jump; inf if it is unbounded
    grades: Floats  # around a very brief rush: times between which its pace is of one order
    timing: float  # the relative error of the landmarks
    has_spike: bool  # a pole away from the ends, or a rush that is too short for a float to time


class Details(NamedTuple):
    """What interval arithmetic finds in a formula."""

    switches: Floats  # of its choices
    timing: float  # their relative error
    steep: Floats  # times that resolve the functions in it, where an even scan would not


def merged(times: Iterable[Floats]) -> Floats:
    every = np.sort(np.concatenate([np.zeros(0), *times]))
    return every[np.diff(every, prepend=-np.inf) > _TOGETHER * np.abs(every)]


def scanned(begins: float, ends: float, count: int) -> Floats:
    """The middles of equal cells."""
    return begins + (np.arange(count) + 0.5) * (ends - begins) / count


def curves(formulas: Iterable[Expr], clock: Expr, starts: Iterable[Mapping[State, Expr]]) -> list[Expr]:
    """The largest parts that depend on the clock alone. A function of both it and the state is given each start."""
    parts: dict[Expr, None] = {}
    states = [{x: at for x, at in start.items() if x != clock} for start in starts]

    def rule(node: Expr) -> Expr | None:
        if not mentions(node, [clock]) or node == clock:
            return node
        if node.free_symbols == {clock}:
            parts[node] = None
            return node
        if (node.is_Function or node.is_Pow) and clock in nodes(*node.args, skip=sympy.Function | sympy.Pow):
            parts.update((substitute(node, start), None) for start in (states[:1] if contains(node, Call) else states))
        return None

    for formula in formulas:
        rewrite(formula, rule)
    fixed = [
        part
        for part in parts
        if part.free_symbols == {clock}
        and not (contains(part, Draw) or any(call.draws_its_own for call in find(Call, part)))
    ]
    blind = (test for part in fixed for test in find(Comparison, _with_kinks(part)) if not _is_traced(test, clock))
    return list(dict.fromkeys([*fixed, *blind]))


def _with_kinks(part: Expr) -> Expr:
    """With a comparison that turns at each."""
    return spell_out(part, lambda node: not node.is_number)


def _steps(formula: Expr, clock: Expr) -> list[Expr]:
    """The parts that jump."""
    found = (node for node in find(Comparison | STEPS | Modulo, formula) if node.has(clock))
    return [sympy.floor(node.args[0] / node.args[1]) if isinstance(node, Modulo) else node for node in found]


def _is_traced(formula: Expr, clock: Expr) -> bool:
    return all(node == clock or is_constant(node) or has_bounds(node) for node in nodes(formula))


def details(formula: Expr, clock: Expr, begins: float, ends: float) -> Details:
    steps = (node for node in _steps(_with_kinks(formula), clock) if _is_traced(node, clock))
    calls = (node for node in find(sympy.Function | sympy.Pow, formula) if not isinstance(node, Node | STEPS))
    smooth = (node for node in calls if node.has(clock) and _is_traced(node, clock))
    earliest, latest = np.hstack([np.zeros((2, 0)), *(_switches(node, clock, begins, ends) for node in steps)])
    is_clear = np.abs(earliest) > 1e-18 * (ends - begins)  # of 0
    timing = np.max((latest - earliest)[is_clear] / np.abs(earliest[is_clear]), initial=_TIMING)
    steep = merged(_steep_times(node, clock, begins, ends) for node in smooth)
    return Details(merged([(earliest + latest) / 2]), float(timing), steep)


def course_of(part: Expr, clock: Expr, begins: float, ends: float) -> Course:
    function, is_traced = _as_function(part, clock), _is_traced(part, clock)
    edges, timing, steep = details(part, clock, begins, ends)
    switches = edges[(_around(edges, ends)[0] > begins) & (_around(edges, ends)[1] < ends)]
    plateaus = np.convolve([begins, *switches, ends], [0.5, 0.5], "valid") if len(switches) else switches
    times = merged([scanned(begins, ends, _CELLS if is_traced else _BLIND_CELLS), plateaus, steep])
    values = np.nan_to_num(function(times), nan=0.0, posinf=0.0, neginf=0.0)
    changes = np.diff(values)
    changes[np.abs(changes) <= 1e-13 * np.abs(values[1:]) + _NOTHING] = 0  # rounding
    is_jump = np.diff(np.searchsorted(switches, times)) > 0
    if not is_traced:  # a jump shows as one slope that dwarfs those beside it
        slopes = np.pad(np.abs(changes) / np.diff(times), 1, mode="edge")
        cells = np.flatnonzero(~is_jump & (slopes[1:-1] > 8 * np.maximum(slopes[:-2], slopes[2:])))
        switches = np.append(switches, _jumps(function, times[cells + _ENDS], values[cells + _ENDS]))
        is_jump[cells] = True
    moving = np.flatnonzero(changes)
    before, after = moving[:-1], moving[1:]
    turns = (changes[before] * np.sign(changes[after]) < 0) & ~is_jump[before] & ~is_jump[after]
    landmarks = merged([switches, times[(before + 1 + after)[turns] // 2]])

    gaps = np.diff(times)
    finer, coarser = np.sort([gaps[:-1], gaps[1:]], axis=0)
    is_graded = (3 * finer < coarser) & (finer < (ends - begins) / _BLIND_CELLS) & np.isin(times[1:-1], steep)
    course = Course(landmarks, math.inf, times[1:-1][is_graded], timing, False)

    top = int(np.argmax(np.abs(values)))
    highest, beside = abs(values[top]) + _NOTHING, np.concatenate([[begins], times, [ends]])[[top, top + 2]]
    hidden = np.abs(_bounds(part, clock, *_around(edges, ends)))
    if np.any(np.isfinite(hidden) & (hidden / 1000 > highest)):
        return course._replace(has_spike=True)
    if np.nan_to_num(np.abs(function(scanned(beside[0], beside[1], 4096)))).max() / 2 > highest:  # it goes on rising
        return course._replace(has_spike=0 < top < len(times) - 1)
    if is_traced and np.isinf(_bounds(part, clock, *_around(np.array([begins, ends]), ends))).any():
        return course
    return course._replace(crossing=_crossing(times, changes * ~is_jump, np.ptp(values)))


@functools.lru_cache(maxsize=64)
def _as_function(part: Expr, clock: Expr) -> Function:
    if _is_traced(part, clock):
        return lambda times: np.mean(_bounds(part, clock, times, times), axis=0)
    from procs.compiling.evaluation import Evaluation

    evaluation = Evaluation([part], {clock: 0})
    return lambda times: evaluation(times[None])[0]


def _bounds(formula: Expr, clock: Expr, starts: Floats, ends: Floats) -> Bounds:
    low, high = (np.broadcast_to(end, starts.shape) for end in Enclosure({clock: (starts, ends)})(formula))
    return low, high


def _around(times: Floats, horizon: float) -> tuple[Floats, Floats]:
    reach = 2 * _TOGETHER * times + 1e-18 * horizon
    return times - reach, times + reach


def _can_split(starts: Floats, stops: Floats, length: float) -> Any:
    return stops - starts > _TIMING * np.abs(stops) + 1e-20 * length


def _refined(begins: float, ends: float, is_coarse: Callable[[Floats, Floats], Any]) -> Iterator[Floats]:
    """The starts and ends of the cells that are too coarse, level by level. Each is split while floats allow."""
    edges = np.linspace(begins, ends, _CELLS + 1)[None]
    while edges.size:
        cells = np.array([edges[:, :-1].ravel(), edges[:, 1:].ravel()])
        yield (cells := cells[:, is_coarse(*cells)])
        cells = cells[:, _can_split(cells[0], cells[1], ends - begins)]
        if cells.shape[1] * _SPLIT > _MOST_CELLS:
            raise Declined(TOO_OFTEN)
        edges = np.linspace(cells[0], cells[1], _SPLIT + 1, axis=1)


@functools.lru_cache(maxsize=256)
def _steep_times(node: Expr, clock: Expr, begins: float, ends: float) -> Floats:
    """Times that resolve a function wherever the first cells do not."""
    reached = [math.inf, -math.inf]  # it surely gets as low as the one, and as high as the other

    def is_coarse(starts: Floats, stops: Floats) -> Any:
        low, high = _bounds(node, clock, starts, stops)
        reached[:] = np.fmin.reduce(high, initial=reached[0]), np.fmax.reduce(low, initial=reached[1])
        allowed = _RESOLVED * max(reached[1] - reached[0], 0) + 1e-12 * np.minimum(abs(low), abs(high)) + _NOTHING
        is_steep = (high > low + allowed) & (low < 1e300) & (high > -1e300)
        for step in _steps(node, clock):  # a jump inside it is a switch
            is_steep &= ~np.less(*_bounds(step, clock, starts, stops))
        return is_steep

    with np.errstate(all="ignore"):
        cells = np.hstack(list(_refined(begins, ends, is_coarse)))
    return (cells[0, :, None] + np.outer(cells[1] - cells[0], scanned(0, 1, _SPLIT))).ravel()


@functools.lru_cache(maxsize=256)
def _switches(step: Expr, clock: Expr, begins: float, ends: float) -> Floats:
    """The earliest and the latest that each time can be at which a comparison turns, or a floor steps."""
    blurred = []  # cells throughout which rounding leaves it open

    def is_open(starts: Floats, stops: Floats) -> Any:
        return np.less(*_bounds(step, clock, starts, stops))

    def is_coarse(starts: Floats, stops: Floats) -> Any:
        found = is_open(starts, stops)
        probes = np.linspace(starts[found], stops[found], 3)
        is_blurred = is_open(probes, probes).all(axis=0) | ~_can_split(probes[0], probes[2], ends - begins)
        blurred.append(probes[::2, is_blurred])
        found[found] = ~is_blurred
        return found

    for _ in _refined(begins, ends, is_coarse):
        pass
    starts, stops = np.sort(np.hstack(blurred))
    is_first = starts - np.append(-math.inf, stops)[:-1] > 1e-13 * np.abs(starts)
    starts, stops = starts[is_first], stops[np.roll(is_first, -1)]
    is_long, (before, _) = (
        stops - starts > 1e-6 * np.abs(stops) + 1e-18 * (ends - begins),
        _bounds(step, clock, starts, starts),
    )
    turns = before != _bounds(step, clock, stops, stops)[0]  # and does not only touch
    borders = np.append(starts[is_long], stops[is_long])
    return np.hstack([[borders, borders], np.array([starts, stops])[:, turns & ~is_long]])


def _jumps(function: Function, brackets: Floats, values: Floats) -> Floats:
    """Each lies in the half of its bracket that holds more of the change. A pole, where the values grow, is no jump."""
    size = np.abs(values).sum(axis=0)
    for _ in range(_HALVINGS if len(size) else 0):
        middle = brackets.mean(axis=0)
        inside = function(middle)
        is_early = np.abs(inside - values[0]) > np.abs(values[1] - inside)
        brackets, values = (
            np.where([~is_early, is_early], new, old) for new, old in ((middle, brackets), (inside, values))
        )
    return brackets[1, np.abs(values).sum(axis=0) <= 2 * size]


def _crossing(times: Floats, changes: Floats, extent: float) -> float:
    """Twice the least time in which the changes add up to half the extent."""
    travelled = np.append(0, np.cumsum(np.abs(changes)))
    later = np.searchsorted(travelled, travelled + extent / 2, "right")
    first = np.flatnonzero(later < len(times))
    return 2 * float(np.min(times[later[first]] - times[first], initial=math.inf))
