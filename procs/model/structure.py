"""Tests of structure, by which the methods recognise a process however it was written."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Less, Select, Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.laws.lattice import Choice, Row
from procs.model.dynamics import Flow, Source, World
from procs.model.generator import NotSmooth, between_jumps, variance_rate
from procs.model.lowering import lower_processes
from procs.model.system import System

Simplify = Callable[[Expr], Expr]


class Walk(NamedTuple):
    """Steps that depend on nothing."""

    start: Expr
    step: Expr  # in fresh draws
    rate: Expr | None = None  # in continuous time, that of the steps; it may depend on the state


class Drifting(NamedTuple):
    """A Brownian motion with drift."""

    start: Expr
    drift: Expr
    variance: Expr


def change_of(new: Expr, old: Expr) -> Expr:
    """new − old, taken inside each branch so that the old value cancels."""
    if isinstance(new, Where | Select):
        return new.func(new.args[0], *(change_of(option, old) for option in new.args[1:]))
    return sympy.expand_mul(new - old)


def step_of(
    system: System, formula: Expr, simplify: Simplify, change: Callable[[Expr, Expr], Expr] = change_of
) -> Expr:
    """The change of a formula in one step, as a formula of the state and fresh draws."""
    assert not isinstance(system.dynamics, Flow)
    new = substitute(formula, system.after_move(system.dynamics.following))
    step = simplify(change(new, formula))
    if not contains(step, State):
        return step
    cases = [(simplify(weight), simplify(change(value, formula))) for weight, (value,) in outcomes([new], 64)]
    return Select(Choice.fresh(*(weight for weight, _ in cases)), *(value for _, value in cases))


def as_walk(
    process: Expr, world: World, simplify: Callable[[Expr, Expr], Expr], in_logs: bool = False
) -> Walk | Drifting | None:
    """`simplify` is given a formula of the state, and the process itself as one. `in_logs` asks about its logarithm."""
    system = lower_processes([process], world).without_unused()
    (formula,) = system.outputs
    start = substitute(formula, system.initial())
    if (in_logs and not start.is_positive) or any(contains(row, State) for row in find(Row, *system.formulas)):
        return None  # a matrix's step depends on its row

    def plain(other: Expr) -> Expr:
        return simplify(other, formula)

    if not system.is_continuous and any(contains(plain(one.holds), State) for one in system.requirements()):
        return None
    if not isinstance(system.dynamics, Flow):
        step = step_of(system, formula, plain, _log_ratio if in_logs else change_of)
        return (
            None
            if contains(step, State) or step.has(S.NaN, sympy.I, S.ComplexInfinity)
            else Walk(sympy.log(start) if in_logs else start, step)
        )
    if system.dynamics.jumps:
        return None if in_logs else _as_jumping_walk(system, start, plain)
    formula = sympy.log(formula) if in_logs else formula
    try:
        drift, variance = (plain(sympy.expand(rate(system, formula))) for rate in (between_jumps, variance_rate))
    except NotSmooth:
        return None
    return (
        None
        if contains(drift + sympy.I * variance, State)
        else Drifting(sympy.log(start) if in_logs else start, drift, variance)
    )


def _as_jumping_walk(system: System, start: Expr, simplify: Simplify) -> Walk | None:
    (formula,), flow = system.outputs, system.dynamics
    assert isinstance(flow, Flow)
    rates = [simplify(jump.rate) for jump in flow.jumps]
    total = sympy.Add(*rates)
    shares = [sympy.cancel(rate / total) for rate in rates]
    sizes = [change_of(substitute(formula, system.after_move(jump.to)), formula) for jump in flow.jumps]
    if (
        mentions(formula, system.moving)
        or mentions(total, system.moving)
        or any(contains(part, State) for part in (*shares, *sizes))
    ):
        return None
    pace = sympy.factor(total).as_independent(*system.states, as_Add=False)[1]
    if pace != 1 and simplify(Less(0, pace)) != 1:
        return None
    return Walk(start, Select(Choice.fresh(*shares), *sizes), total)


class Pin(NamedTuple):
    time: Expr
    end: Expr
    loading: Expr


def pinned_end(source: Source) -> Pin | None:
    """Where and when a source is tied down, if it is a Brownian bridge."""
    flow = source.dynamics
    if not isinstance(flow, Flow) or len(source.coordinates) != 1 or len(flow.noise) != 1 or flow.jumps:
        return None
    return pin_of(flow.drift[0], flow.noise[0][0], source.coordinates[0])


def pin_of(drift: Expr, loading: Expr, x: State) -> Pin | None:
    switches = {test: S.One for test in find(Less, drift, loading) if test.args[0] == TIME}
    line = linear_parts(sympy.expand_mul(substitute(drift, switches)), [x])
    if (
        line is None
        or not line[0].get(x, S.Zero).has(TIME)
        or contains(loading := substitute(loading, switches), State)
    ):
        return None
    time, end = sympy.cancel(TIME - 1 / line[0][x]), sympy.cancel(-line[1] / line[0][x])
    if (
        time.is_nonpositive
        or contains(time, State)
        or contains(end, State)
        or any(test.args[1] != time for test in switches)
    ):
        return None
    return Pin(time, end, loading)


def _log_ratio(new: Expr, old: Expr) -> Expr:
    return (
        sympy.expand_log(sympy.log(sympy.cancel(new / old)), factor=True)
        if not contains(new, Draw)
        else new - old + TIME
    )


def is_fixed(formula: Expr) -> bool:
    """Whether a formula has no draw that is made once a path."""
    return all(draw.is_fresh for draw in find(Draw, formula))
