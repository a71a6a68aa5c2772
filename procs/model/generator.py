"""The generator: the mean change of a formula in one step, or its mean rate of change (Itô's formula, with jumps)."""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy import Expr

from procs.errors import Declined
from procs.formulas.nodes import Call, Comparison, Extreme, Lookup, Modulo, Select
from procs.formulas.symbols import TIME
from procs.formulas.trees import find, mentions, substitute
from procs.laws.averaging import over_fresh_draws
from procs.model.dynamics import Flow
from procs.model.system import Peak, System

_KINKS = Comparison | Extreme | Modulo | Select | Lookup | Call | sympy.Abs | sympy.sign | sympy.floor | sympy.ceiling


class NotSmooth(Declined):
    """Itô's formula needs two derivatives, and the formula has a kink or a running extreme."""


def generator(system: System, formula: Expr, average: Callable[[Expr], Expr] = over_fresh_draws) -> Expr:
    """A formula of the state and the time."""
    dynamics = system.dynamics
    if not isinstance(dynamics, Flow):
        return average(substitute(formula, system.after_move(dynamics.following))) - formula
    jumping = (
        jump.rate * (average(substitute(formula, system.after_move(jump.to))) - formula) for jump in dynamics.jumps
    )
    return between_jumps(system, formula) + sympy.Add(*jumping)


def between_jumps(system: System, formula: Expr) -> Expr:
    """∂f/∂t + Σ drift_i ∂f/∂x_i + ½ Σ_k (Σ_i noise_ki ∂/∂x_i)² f, with the noise held fixed."""
    assert isinstance(system.dynamics, Flow)
    _require_smooth(system, formula)
    moving = [(k, state) for k, state in enumerate(system.coordinates) if state in system.moving]
    slopes = {k: formula.diff(state) for k, state in moving if mentions(formula, [state])}
    terms = [formula.diff(TIME), *(system.dynamics.drift[k] * slope for k, slope in slopes.items())]
    for loadings in system.dynamics.noise:
        for i, slope in slopes.items():
            terms += [
                loadings[i] * loadings[j] * slope.diff(x) / 2 for j, x in moving if loadings[i] * loadings[j] != 0
            ]
    return sympy.Add(*terms)


def variance_rate(system: System, formula: Expr) -> Expr:
    """The rate at which the noise adds variance to a formula."""
    return sympy.Add(*(exposure**2 for exposure in exposures(system, formula)))


def exposures(system: System, formula: Expr) -> list[Expr]:
    """The formula's own loading on each noise."""
    assert isinstance(system.dynamics, Flow)
    slopes = [formula.diff(state) if mentions(formula, [state]) else 0 for state in system.coordinates]
    return [sympy.Add(*map(sympy.Mul, slopes, loadings)) for loadings in system.dynamics.noise]


def _require_smooth(system: System, formula: Expr) -> None:
    if any(find(Peak, slot.update) and mentions(formula, [slot.symbol]) for slot in system.slots):
        raise NotSmooth("a running extreme grows only at single instants, so it has no rate of change")
    flowing = [state for state in system.coordinates if state in system.moving]
    for kink in find(_KINKS, formula):
        if mentions(kink, flowing):
            raise NotSmooth(f"{kink} is not twice differentiable, so Itô's formula does not apply")
