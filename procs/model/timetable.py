"""When the functions of the clock in a model jump or turn. A method that steps through time must not step over these.

They are found by a scan, so a rush that is shorter than 1/65,536 of the time can be missed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from sympy import Expr

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.nodes import Call, Comparison
from procs.formulas.numbers import as_function
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, mentions, rewrite, spell_out, substitute
from procs.laws.draw import Draw

SCAN_POINTS = 2**16
_HALVINGS = 45
Curve = Callable[[Floats], Floats]


def curves(formulas: Iterable[Expr], clock: State, start: Mapping[State, Expr]) -> list[Curve]:
    """The largest parts that depend on the clock alone, and the comparisons in them.

    A callable that also reads the state is given the start.
    """
    parts: dict[Expr, None] = {}

    def rule(node: Expr) -> Expr | None:
        if not mentions(node, [clock]) or node == clock:
            return node
        part = substitute(node, {x: at for x, at in start.items() if x != clock}) if isinstance(node, Call) else node
        is_random = contains(part, Draw) or any(call.draws_its_own for call in find(Call, part))
        if part.free_symbols != {clock} or is_random:
            return None
        # A kink lies where a comparison turns.
        parts.update(dict.fromkeys([part, *find(Comparison, spell_out(part, lambda kink: mentions(kink, [clock])))]))
        return node

    for formula in formulas:
        rewrite(formula, rule)
    return [_curve(part, clock) for part in parts]


@functools.lru_cache(maxsize=64)
def _curve(part: Expr, clock: State) -> Curve:
    try:
        return as_function(part, clock)
    except Declined:
        from procs.compiling.evaluation import Evaluation

        evaluation = Evaluation([part], {clock: 0})
        return lambda times: evaluation(times[None])[0]


def scanned(begins: float, ends: float, count: int = SCAN_POINTS) -> Floats:
    """The middles of equal cells."""
    return begins + (np.arange(count) + 0.5) * (ends - begins) / count


def has_inner_pole(function: Curve, begins: float, ends: float) -> bool:
    """Whether its highest point, away from the ends, goes on rising under a closer look."""
    times = scanned(begins, ends)
    sizes = np.nan_to_num(np.abs(function(times)))
    if (top := int(np.argmax(sizes))) in (0, len(times) - 1):
        return False
    closer = scanned(times[top - 1], times[top + 1], 4096)
    return bool(np.nan_to_num(np.abs(function(closer))).max() / 2 > sizes[top])


def landmarks(functions: Iterable[Curve], begins: float, ends: float) -> Floats:
    """Ascending times, between any two of which each function only rises or only falls, and does not jump."""
    times, found = scanned(begins, ends), [np.zeros(0)]
    for function in functions:
        values = np.nan_to_num(function(times), nan=0.0, posinf=0.0, neginf=0.0)
        changes = np.diff(values)
        changes[np.abs(changes) <= 1e-13 * np.abs(values[1:])] = 0  # rounding
        sizes = np.pad(np.abs(changes), 1, mode="edge")
        is_jump = sizes[1:-1] > 8 * np.maximum(sizes[:-2], sizes[2:])
        found.append(_jumps(function, times[:-1][is_jump], times[1:][is_jump]))
        moving = np.flatnonzero(changes)
        before, after = moving[:-1], moving[1:]
        turns = (changes[before] * np.sign(changes[after]) < 0) & ~is_jump[before] & ~is_jump[after]
        found.append(times[(before + 1 + after)[turns] // 2])
    every = np.sort(np.concatenate(found))
    return every[np.diff(every, prepend=-np.inf) > 1e-10 * np.abs(every)]


def _jumps(function: Curve, low: Floats, high: Floats) -> Floats:
    """Each lies in the half of its bracket that holds more of the change. A pole, where the values grow, is no jump."""
    if not len(low):
        return high
    size = np.abs(function(high)) + np.abs(function(low))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        before, inside, after = map(function, (low, middle, high))
        is_early = np.abs(inside - before) > np.abs(after - inside)
        low, high = np.where(is_early, low, middle), np.where(is_early, middle, high)
    return high[np.abs(function(high)) + np.abs(function(low)) <= 2 * size]
