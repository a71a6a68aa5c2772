"""X[oo] by simulation: X[n], for an n at which the law is seen to have settled.

A chain that is stuck near its start looks settled too. So trial paths are shaken halfway, by a rule that takes rare moves
as often as common ones, and must come back to the same law. Shaking uses only possible moves, so it keeps to a closed class.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.nodes import TRUE, AllOf, AtMost, Less, Where
from procs.formulas.symbols import TIME, Payload
from procs.formulas.trees import contains, rewrite
from procs.laws.continuous import Normal
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Choice, Row
from procs.model.dynamics import Stepping, World
from procs.model.monitors import InTheLimit, at
from procs.model.normal_form import normal_form
from procs.model.query import Estimand
from procs.simulation.estimate import Options
from procs.simulation.values import alike, sample_values

_SHAKEN_STEPS = 512
_TRIAL_PATHS = 2**13
_BURN_INS = (2**9, 2**11, 2**13, 2**15)


def after_burn_in(estimand: Estimand, world: World, options: Options) -> tuple[Estimand, World]:
    if not contains(estimand, InTheLimit):
        return estimand, world
    if not all(isinstance(source.dynamics, Stepping) for source in world.sources):
        raise Declined("it is about a limit in continuous time")
    watched = [*estimand.variables, *[estimand.given] * (estimand.given is not TRUE)]
    for steps in _BURN_INS:
        end = 5 * steps + _SHAKEN_STEPS
        times = [steps // 64, steps // 16, steps // 4, steps, end, end + 1]
        variables = [_at(variable, time) for time in times for variable in watched]
        laws = sample_values(variables, _shaken(world, steps), _TRIAL_PATHS, options.seed).reshape(
            len(times), len(watched), -1
        )
        *agreeing, _, is_steady = (all(map(alike, law, laws[-2])) for law in laws)
        if not is_steady:
            raise Declined("its law changes from one step to the next however long it runs, so it seems to be periodic")
        if agreeing[-1]:
            # The trial sees a gap of a few percent. Where gaps shrink geometrically, five times as long leaves nothing.
            settled = min(time for k, time in enumerate(times[:4]) if all(agreeing[k:]))
            return normal_form(_at(estimand, 5 * settled), world), world
    raise Declined(f"its law had not settled after {_BURN_INS[-1]:,} steps. The chain mixes slowly, or has no limit")


def _at(formula: Expr, time: int) -> Any:
    return rewrite(
        formula, lambda node: at(node.args[0], sympy.Integer(time)) if isinstance(node, InTheLimit) else None
    )


def _shaken(world: World, begins: int) -> World:
    shaking = AllOf(AtMost(begins, TIME), Less(TIME, begins + _SHAKEN_STEPS))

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

    sources = (attrs.evolve(source, dynamics=_together(source.dynamics, rule)) for source in world.sources)
    return World(tuple(sources), world.requirements)


def _together(dynamics: Any, rule: Any) -> Stepping:
    """All the coordinates in one pass, so that a draw that they share stays one."""
    return Stepping(rewrite(sympy.Tuple(*dynamics.following), rule).args)
