"""Tests of structure, by which the methods recognise a process however it was written."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Select, Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.laws.lattice import Choice
from procs.model.dynamics import Flow, World
from procs.model.generator import NotSmooth, between_jumps, variance_rate
from procs.model.lowering import lower_processes
from procs.model.system import System

Simplify = Callable[[Expr], Expr]


class Walk(NamedTuple):
    """Discrete time, and steps that depend on nothing."""

    start: Expr
    step: Expr  # in fresh draws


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
    if in_logs and not start.is_positive:
        return None

    def plain(other: Expr) -> Expr:
        return simplify(other, formula)

    if any(contains(plain(requirement.holds), State) for requirement in system.requirements()):
        return None
    if not isinstance(system.dynamics, Flow):
        step = step_of(system, formula, plain, _log_ratio if in_logs else change_of)
        return (
            None
            if contains(step, State) or step.has(S.NaN, sympy.I, S.ComplexInfinity)
            else Walk(sympy.log(start) if in_logs else start, step)
        )
    if system.dynamics.jumps:
        return None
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


def _log_ratio(new: Expr, old: Expr) -> Expr:
    return (
        sympy.expand_log(sympy.log(sympy.cancel(new / old)), factor=True)
        if not contains(new, Draw)
        else new - old + TIME
    )


def is_fixed(formula: Expr) -> bool:
    """Whether a formula has no draw that is made once a path."""
    return all(draw.is_fresh for draw in find(Draw, formula))
