"""Variables whose values lie on a lattice, and searching along one."""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy import Expr

from procs.errors import Declined
from procs.formulas.grain import Grain
from procs.model.dynamics import Flow, World
from procs.model.lowering import lower


def lattice_spacing(variable: Expr, world: World) -> Expr | None:
    """A spacing that all the values of a variable are multiples of."""
    try:
        system = lower([variable], world)
    except Declined:
        return None
    if isinstance(system.dynamics, Flow):
        moves = [system.after_move(jump.to) for jump in system.dynamics.jumps]
    else:
        moves = [system.after_move(system.dynamics.following)]
    start = system.initial()
    values = {
        state: [sympy.pi] if state in system.moving else [start[state], *(new[state] for new in moves)]
        for state in start
    }
    grain = Grain.of_states(values)(system.outputs[0])
    return sympy.Rational(1, grain) if grain else None


def least_whole(reaches: Callable[[int], bool]) -> int:
    """By doubling, and then halving."""
    low, high = (-1, 0) if reaches(0) else (0, 1)
    while reaches(low) if high <= 0 else not reaches(high):
        low, high = (2 * low, low) if high <= 0 else (high, 2 * high)
        if high - low > 2**70:
            raise Declined("the quantile is out of range")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high
