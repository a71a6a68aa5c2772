"""The stretches between the fixed times of a question. Within one, the system does not depend on the time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.formulas.nodes import AllOf, AtMost, Comparison, Condition, Equal, Less, Not
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite
from procs.model.dynamics import Flow, Stepping
from procs.model.system import Peak, System

NoLater = Callable[[Expr, Expr], bool]


class Since(Condition):
    """`Since(time, clock)`: whether the clock, before or after a step, has reached a fixed time."""


class Phase(NamedTuple):
    begins: Expr
    length: Expr
    system: System
    entry: System  # in continuous time: the system at the instant when the phase begins, old time and new


def with_switches(system: System) -> System:
    """The system with fixed times as `Since` nodes, and any other use of the time as a coordinate of its own."""
    clock = State.new("t")
    renamed = {TIME: clock, TIME.after: clock.after}

    def rule(node: Expr) -> Expr | None:
        return _as_switch(node, system.is_continuous) if isinstance(node, Comparison) else renamed.get(node)

    system = system.rewritten(lambda formula: rewrite(formula, rule))
    system = attrs.evolve(system, moving=_still_moving(system, clock))
    if not any(mentions(formula, renamed.values()) for formula in system.formulas):
        return system
    dynamics = system.dynamics
    if isinstance(dynamics, Stepping):
        dynamics = Stepping((*dynamics.following, clock + 1))
    else:
        jumps = tuple(attrs.evolve(jump, to=(*jump.to, clock)) for jump in dynamics.jumps)
        dynamics = Flow((*dynamics.drift, S.One), tuple((*loadings, S.Zero) for loadings in dynamics.noise), jumps)
    return attrs.evolve(
        system,
        coordinates=(*system.coordinates, clock),
        start=(*system.start, S.Zero),
        dynamics=dynamics,
        moving=system.moving | {clock} if system.is_continuous else system.moving,
        meanings={**system.meanings, clock: TIME},
    )


def _still_moving(system: System, clock: State) -> frozenset[State]:
    """A slot that followed the time only through switches stands still within each phase."""
    moving = set(system.moving)
    for slot in system.slots:
        followed = [state.after for state in (clock, *moving)]
        if not mentions(slot.update, followed) and not contains(slot.update, Peak):
            moving.discard(slot.symbol)
    return frozenset(moving)


def _as_switch(test: Comparison, is_continuous: bool) -> Expr | None:
    states = find(State, test)
    line = linear_parts(test.gap, states) if states in ([TIME], [TIME.after]) else None
    if line is None or not (slope := line[0].get(states[0], TIME)).is_number:
        return None
    turn = -line[1] / slope
    if is_continuous:
        reached = passed = Since(turn, int(states != [TIME]))
    else:
        turn -= int(states != [TIME])
        reached, passed = Since(sympy.ceiling(turn), 0), Since(sympy.floor(turn) + 1, 0)
    if isinstance(test, Less | AtMost):
        if slope > 0:
            return Not(reached if isinstance(test, Less) else passed)
        return passed if isinstance(test, Less) else reached
    if is_continuous:
        return None
    return AllOf(reached, Not(passed)) if isinstance(test, Equal) else Not(AllOf(reached, Not(passed)))


def phases(system: System, no_later: NoLater) -> list[Phase]:
    """For a system `with_switches`. The last phase is endless."""
    times = list(dict.fromkeys(switch.args[0] for switch in find(Since, *system.formulas)))
    later = [time for time in times if (time.is_number and time > 0) or (not time.is_number and no_later(S.Zero, time))]
    later.sort(key=functools.cmp_to_key(lambda one, other: -1 if no_later(one, other) else 1))
    starts = [S.Zero, *later]

    def during(old: int, new: int) -> System:
        def rule(node: Expr) -> Expr | None:
            if not isinstance(node, Since):
                return None
            return sympy.Integer(node.args[0] not in later[new if node.args[1] else old :])

        return system.rewritten(lambda formula: rewrite(formula, rule))

    return [
        Phase(begins, ends - begins, inside := during(k, k), during(k - 1, k) if k and system.is_continuous else inside)
        for k, (begins, ends) in enumerate(zip(starts, [*later, oo], strict=True))
    ]


def numerically(one: Expr, other: Expr) -> bool:
    if not (one.is_number and other.is_number):
        raise Declined("a time in it has no value")
    return bool(one <= other)
