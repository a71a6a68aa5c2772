"""A rule that takes rare moves as often as common ones for a while, to throw a path out of any rut.

At first each path also leans towards some moves, picked at random, which takes it far in one direction. It uses only
possible moves, so a path keeps to its closed class.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import attrs
import numpy as np
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.formulas.nodes import AllOf, AtMost, Equal, Less, Where
from procs.formulas.numbers import to_float
from procs.formulas.symbols import TIME, Payload
from procs.formulas.trees import rewrite, substitute
from procs.laws.continuous import Normal, Uniform
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Choice, Row
from procs.laws.sampling import Accept
from procs.model.dynamics import Flow, Jump, Stepping, World


def unit_of_time(world: World) -> Expr:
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


def shaken(world: World, begins: Expr, unit: Expr, units: int) -> World:
    shaking = AllOf(AtMost(begins, TIME), Less(TIME, begins + unit * units))

    leaning = Less(TIME, begins * 9 / 8)

    def favoured(weights: Iterable[Expr]) -> list[Expr]:
        """Weights of about 1 for the possible moves."""
        return [Less(0, weight) * Where(leaning, 3 * Uniform.once(0, 1) ** 2, 1) for weight in weights]

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Draw) or not node.is_fresh:
            return None
        given = [rewrite(parameter, rule) for parameter in node.parameters]
        if isinstance(node, Row):
            flat = attrs.evolve(node.table, weights=(node.table.probabilities > 0).astype(np.float64))
            return Where(shaking, Row.fresh(Payload(flat), given[1]), node)
        if isinstance(node, Choice):
            possible = favoured(given)
            given = [
                Where(shaking, share / sympy.Add(*possible), weight)
                for share, weight in zip(possible, given, strict=True)
            ]
        elif isinstance(node, Binomial):
            given[1] = Where(AllOf(shaking, Less(0, given[1]), Less(given[1], 1)), S.Half, given[1])
        elif isinstance(node, Normal):
            given[1] *= Where(shaking, 3, 1)
        elif isinstance(node, Accept):
            given[2] = Where(AllOf(shaking, Less(-oo, given[2])), oo, given[2])
        return node.func(node.identity, *given)

    def changed(dynamics: Stepping | Flow) -> Stepping | Flow:
        formulas = dynamics.formulas  # all in one pass, so that a draw that they share stays one
        dynamics = dynamics.rewritten(
            dict(zip(formulas, rewrite(sympy.Tuple(*formulas), rule), strict=True)).__getitem__
        )
        if isinstance(dynamics, Stepping):
            return dynamics
        shares = favoured(jump.rate for jump in dynamics.jumps)
        even = (
            Jump(Where(shaking, share / (unit * len(shares)), jump.rate), jump.to)
            for share, jump in zip(shares, dynamics.jumps, strict=True)
        )
        return Flow(
            tuple(drift * Where(shaking, S.One / 8, 1) for drift in dynamics.drift), dynamics.noise, tuple(even)
        )

    return World(
        tuple(attrs.evolve(source, dynamics=changed(source.dynamics)) for source in world.sources), world.requirements
    )
