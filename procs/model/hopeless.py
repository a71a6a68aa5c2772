"""States from which a condition provably never holds. Paths and explorations end there, with the time at oo."""

from __future__ import annotations

import contextlib
import functools
import math

import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined
from procs.formulas.columns import look_up
from procs.formulas.exact_values import ExactCompiler
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    Call,
    Comparison,
    Condition,
    Equal,
    Junction,
    Less,
    Not,
    Select,
    Unequal,
    Where,
    truth,
)
from procs.formulas.numbers import to_float
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, nodes, rewrite, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.laws.lattice import Choice, Row
from procs.model.dynamics import Flow, Formulas, Stepping
from procs.model.generator import generator
from procs.model.system import System

_MOST_CASES = 32
NEGLIGIBLE = 1e-12


def never_again(condition: Expr, system: System) -> Expr:
    part = system.watching(condition)
    unreachable = (
        _unreachable(test, part.watching(test)) for test in dict.fromkeys([condition, *AllOf.parts(condition)])
    )
    return AnyOf(left_behind(condition, part), *unreachable, AllOf(Not(condition), _stuck(part)))


def _moves(system: System) -> list[tuple[Expr, dict[State, Expr]]]:
    """Each way to step or jump: a weight that is 0 where it is impossible, and the new state."""
    dynamics = system.dynamics
    ways: list[tuple[Expr, Formulas]]
    if isinstance(dynamics, Stepping):
        ways = [(sympy.S.One, dynamics.following)]
    else:
        ways = [(jump.rate, jump.to) for jump in dynamics.jumps]
    return [(rate * weight, system.after_move(to)) for rate, way in ways for weight, to in outcomes(way, _MOST_CASES)]


def left_behind(condition: Expr, system: System) -> Expr:
    """A quantity that moves one way only does not come back to a level that it has passed."""
    if isinstance(condition, Junction):
        join = AnyOf if isinstance(condition, AllOf) else AllOf
        return join(*(left_behind(part, system) for part in condition.args))
    if not isinstance(condition, Comparison) or isinstance(condition, Unequal):
        return FALSE
    gap = condition.gap
    line = linear_parts(gap, [*system.states, TIME])
    start = system.initial()
    # A draw has no value at time 0, and a total that is kept only up to its reading is no state of the system.
    has_value = all(start.get(state, sympy.nan) is not sympy.nan for state in find(State, condition))
    if line is None or gap.has(sympy.oo, -sympy.oo) or not has_value:
        return FALSE
    changes = [sympy.expand(substitute(gap, new) - gap) for _, new in _moves(system)]
    if isinstance(system.dynamics, Flow):
        speeds = dict(zip(system.coordinates, system.dynamics.drift, strict=True)) | {TIME: sympy.S.One}
        if system.dynamics.noise or not set(line[0]) <= set(speeds):
            return FALSE
        changes.append(sympy.Add(*(slope * speeds[state] for state, slope in line[0].items())))
    if all(change.is_extended_nonnegative for change in changes):
        return Less(*reversed(condition.args)) if isinstance(condition, Equal) else Not(condition)
    if isinstance(condition, Equal) and all(change.is_extended_nonpositive for change in changes):
        return Less(*condition.args)
    return FALSE


def _unreachable(condition: Expr, system: System) -> Expr:
    """The states of a matrix from which no path leads to the condition."""
    rows = find(Row, *system.dynamics.formulas)
    if (
        len(rows) != 1
        or system.states != rows[0].parameters[1:]
        or set(find(sympy.Symbol, condition)) != {*system.states}
    ):
        return FALSE
    table = rows[0].table
    if table.formulas or table.is_irreducible:
        return FALSE
    holds = ExactCompiler({system.states[0]: 0})(condition)
    try:
        reaches = table.can_reach(np.array([holds([state]) != 0 for state in range(table.size)]))
    except Declined:
        return FALSE
    return FALSE if reaches.all() else Equal(look_up(reaches, system.states[0]), 0)


def _stuck(system: System) -> Expr:
    """The condition that nothing can change any more."""
    if any(mentions(formula, [TIME, TIME.after]) for formula in system.formulas) or find(Row, *system.formulas):
        return FALSE

    def certain(node: Expr) -> Expr | None:
        return rewrite(node.certain_value(), certain) if isinstance(node, Draw) else None

    @functools.cache
    def is_certain(node: Expr) -> Expr:
        """The condition that chance has no say in a formula."""
        if isinstance(node, Draw):
            return is_certain(node.certain_value())
        if node is sympy.nan or (isinstance(node, Call) and node.draws_its_own):
            return FALSE
        parts = list(map(is_certain, node.args))
        if isinstance(node, Where | Select):
            return AllOf(parts[0], truth(node.func(rewrite(node.args[0], certain), *parts[1:])))
        if isinstance(node, Junction) and FALSE in parts:
            known = (
                AllOf(part, Equal(rewrite(one, certain), node.decisive))
                for part, one in zip(parts, node.args, strict=True)
            )
            return AnyOf(*known)
        return AllOf(*parts)

    def stays(state: State, value: Expr) -> Expr:
        # The value of an uncertain draw is nan, which spreads through arithmetic but not through a test.
        tests = find(Condition | Call, value)
        known = is_certain(value) if any(contains(test, Draw | Call) for test in tests) else TRUE
        value = rewrite(value, certain)
        return AllOf(known, Equal(value - state, 0) if (value - state).is_number else Equal(value, state))

    still = [
        AnyOf(Equal(weight, 0), AllOf(*(stays(s, new[s]) for s in system.states))) for weight, new in _moves(system)
    ]
    if isinstance(system.dynamics, Flow):
        still += [Equal(speed, 0) for speeds in (system.dynamics.drift, *system.dynamics.noise) for speed in speeds]
    return AllOf(*still)


def as_good_as_never(condition: Expr, system: System) -> Expr:
    """States so far from a level that the chance of ever getting to it is below `NEGLIGIBLE`.

    If exp(−θ·distance) never grows in the mean, it bounds that chance (Lundberg's inequality). θ is found by trial.
    """
    if isinstance(condition, AllOf):
        return AnyOf(*(as_good_as_never(part, system) for part in condition.args))
    if isinstance(condition, AnyOf) and not contains(condition, Equal):  # a path between two levels meets one
        return AllOf(*(as_good_as_never(part, system) for part in condition.args))
    for size in find(sympy.Abs, condition)[:1]:  # it is one of these, whichever the sign
        return AllOf(*(as_good_as_never(substitute(condition, {size: k * size.args[0]}), system) for k in (1, -1)))
    if not isinstance(condition, Comparison) or isinstance(condition, Unequal) or condition.has(sympy.oo, -sympy.oo):
        return FALSE
    part = system.watching(condition)
    if part.slots or find(Row, *part.formulas) or linear_parts(condition.gap, [*part.states, TIME]) is None:
        return FALSE
    flow = part.dynamics
    steering = [
        parameter
        for draw in find(Draw, *flow.formulas)
        for parameter in draw.parameters[not isinstance(draw, Choice) :]
    ]
    if (
        find(State, *steering, *(jump.rate for jump in getattr(flow, "jumps", ())))
        or len(list(nodes(*flow.formulas))) > 80
    ):
        return FALSE
    distances = (condition.gap, -condition.gap) if isinstance(condition, Equal) else (condition.gap,)
    return AnyOf(
        *(
            Less(math.ceil(-math.log(NEGLIGIBLE)), rate * distance)
            for distance in distances
            if (rate := _decay(distance, part))
        )
    )


def _decay(distance: Expr, system: System) -> Expr | None:
    is_population = not system.is_continuous and distance in system.states
    with contextlib.suppress(Declined):  # a θ exists only if the distance grows in the mean, and that is quick to see
        pull = sympy.expand(generator(system, distance))
        if (pull.is_Number and pull.is_extended_nonpositive) or (find(State, pull) and not is_population):
            return None
    theta = sympy.Dummy(positive=True)
    bound = sympy.exp(-theta * distance)
    try:
        change = generator(system, bound)
    except Declined:
        return None
    growth = sympy.powsimp(sympy.expand(change / bound, power_base=False), force=True)
    if find(State, growth) and is_population:  # each individual adds a like amount
        growth = sympy.expand(
            sympy.expand_log(sympy.log(sympy.powsimp((change + bound) / bound)), force=True) / distance
        )
    if find(State, growth):
        return None
    trials = (sympy.Rational(2) ** power for power in range(4, -24, -1))
    return next((trial for trial in trials if to_float(substitute(growth, {theta: trial})) < 0), None)
