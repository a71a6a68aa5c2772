"""X[oo] by simulation: X[n], for an n at which the law is seen to have settled.

A chain that is stuck near its start looks settled too. So trial paths are shaken halfway, by a rule that takes rare
moves as often as common ones, and must come back to the same law. Shaking uses only possible moves, so it keeps to a
closed class.
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.nodes import TRUE, AllOf, AtMost, Equal, Less, Where, is_condition
from procs.formulas.numbers import to_float
from procs.formulas.symbols import TIME, Payload
from procs.formulas.trees import contains, rewrite, substitute
from procs.laws.continuous import Normal
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Choice, Row
from procs.model.dynamics import Flow, Jump, Stepping, World
from procs.model.monitors import InTheLimit, at
from procs.model.normal_form import normal_form
from procs.model.query import Estimand
from procs.simulation.estimate import Options
from procs.simulation.tails import tail_doubt
from procs.simulation.values import alike, sample_values

_SHAKEN_STEPS = 512
_TRIAL_PATHS = 2**13
_BURN_INS = (2**9, 2**11, 2**13, 2**15)


def after_burn_in(estimand: Estimand, world: World, options: Options) -> tuple[Estimand, World]:
    if not contains(estimand, InTheLimit):
        return estimand, world
    unit = _unit_of_time(world)
    watched = [*estimand.variables, *[estimand.given] * (estimand.given is not TRUE)]
    asked = len(watched)  # a rare event can look settled long before the state is, so that is watched too
    watched += [InTheLimit(state) for source in world.sources for state in source.coordinates]
    for steps in _BURN_INS[: 3 if world.is_continuous else None]:
        end = 5 * steps + _SHAKEN_STEPS
        times = [unit * time for time in (steps // 64, steps // 16, steps // 4, steps, end, end + 1)]
        variables = [_at(variable, time) for time in times for variable in watched]
        laws = sample_values(
            variables, _shaken(world, steps, unit), _TRIAL_PATHS, options.seed, to_float(unit)
        ).reshape(len(times), len(watched), -1)
        *agreeing, _, is_steady = (all(map(alike, law, laws[-2])) for law in laws)
        if not is_steady:
            raise Declined("its law changes from one step to the next however long it runs, so it seems to be periodic")
        # A law can look settled while a few far-flung paths still carry its mean.
        if agreeing[-1] and not any(
            tail_doubt(row) for row, v in zip(laws[3], watched[:asked], strict=False) if not is_condition(v)
        ):
            # The trial sees a gap of a few percent. Where gaps shrink geometrically, five times as long leaves nothing.
            settled = min(time for k, time in enumerate(times[:4]) if all(agreeing[k:]))
            return normal_form(_at(estimand, 5 * settled), world), world
    raise Declined(f"its law had not settled by the time {float(unit * steps):,.6g}. It mixes slowly, or has no limit")


def _at(formula: Expr, time: Expr) -> Any:
    return rewrite(formula, lambda node: at(node.args[0], time) if isinstance(node, InTheLimit) else None)


def _unit_of_time(world: World) -> Expr:
    """What stands for a step in continuous time: about one jump at the start, or a small part of a relaxation."""
    paces = [1.0] * (not world.is_continuous)
    for source in world.sources:
        if isinstance(flow := source.dynamics, Flow):
            if flow.scheduled:
                raise Declined("it is about the limit of a process with jumps at set times")
            near = {
                x: Where(Equal(start, 0), 1, start)
                for x, start in zip(source.coordinates, source.start or (), strict=True)
            } | {TIME: S.One}
            slopes = (32 * abs(drift.diff(x)) for x, drift in zip(source.coordinates, flow.drift, strict=True))
            rates = (
                *slopes,
                *(jump.rate for jump in flow.jumps),
                *(
                    8 * (loading / x) ** 2
                    for row in flow.noise
                    for x, loading in zip(source.coordinates, row, strict=True)
                ),
            )
            paces.append(float(np.nansum([to_float(substitute(rate, near)) for rate in rates])))
    return sympy.Integer(2) ** -round(math.log2(sum(paces) or 1.0))


def _shaken(world: World, begins: int, unit: Expr) -> World:
    shaking = AllOf(AtMost(unit * begins, TIME), Less(TIME, unit * (begins + _SHAKEN_STEPS)))

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Draw) or not node.is_fresh:
            return None
        given = [rewrite(parameter, rule) for parameter in node.parameters]
        if isinstance(node, Row):
            flat = attrs.evolve(node.table, weights=(node.table.probabilities > 0).astype(np.float64))
            return Where(shaking, Row.fresh(Payload(flat), given[1]), node)
        if isinstance(node, Choice):
            possible = [Less(0, weight) for weight in given]
            given = [
                Where(shaking, share / sympy.Add(*possible), weight)
                for share, weight in zip(possible, given, strict=True)
            ]
        elif isinstance(node, Binomial):
            given[1] = Where(AllOf(shaking, Less(0, given[1]), Less(given[1], 1)), S.Half, given[1])
        elif isinstance(node, Normal):
            given[1] *= Where(shaking, 3, 1)
        return node.func(node.identity, *given)

    def shaken(dynamics: Stepping | Flow) -> Stepping | Flow:
        formulas = dynamics.formulas  # all in one pass, so that a draw that they share stays one
        dynamics = dynamics.rewritten(
            dict(zip(formulas, rewrite(sympy.Tuple(*formulas), rule), strict=True)).__getitem__
        )
        if isinstance(dynamics, Stepping):
            return dynamics
        even = (
            Jump(Where(shaking, Less(0, jump.rate) / (unit * len(dynamics.jumps)), jump.rate), jump.to)
            for jump in dynamics.jumps
        )
        return Flow(
            tuple(drift * Where(shaking, S.One / 8, 1) for drift in dynamics.drift), dynamics.noise, tuple(even)
        )

    return World(
        tuple(attrs.evolve(source, dynamics=shaken(source.dynamics)) for source in world.sources), world.requirements
    )
