"""The wait for the next jump, when the rates change between jumps."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Maximum, Minimum
from procs.formulas.symbols import State
from procs.formulas.trees import find, linear_parts, substitute
from procs.laws.continuous import Gamma
from procs.simulation.motion import Motion

_GAUSS_OFFSET = sympy.Rational(28867513459481287, 10**17)  # 1/√12: Gauss's two points lie this far from the middle


def steady_wait(rates: list[Expr]) -> Expr:
    return Gamma.fresh(1, 1) / sympy.Abs(sympy.Add(*rates), evaluate=False)


def ceiling_of(motion: Motion, rate: Expr) -> Expr | None:
    """A bound on the size of a rate until the next jump, if it is linear in parts whose ranges are known.

    Those are waves, and coordinates that decay to a resting point.
    """
    ranges = {wave: (S.Zero, S.One) for wave in find(sympy.sin | sympy.cos, rate) if motion.varies(wave)}
    for position, state in enumerate(motion.system.coordinates):
        line = None if any(motion.loadings(position)) else motion.reversion(position)
        if line is not None and line[0] < 0:
            rest = -line[1] / line[0]
            ranges[state] = (state + rest) / 2, (state - rest) / 2
    stand_ins = {part: State.new() for part in ranges}
    line = linear_parts(substitute(rate, stand_ins), list(stand_ins.values()))
    if line is None or any(map(motion.varies, (*line[0].values(), line[1]))):
        return None
    terms = [(line[0].get(stand_ins[part], S.Zero), *own) for part, own in ranges.items()]
    middle = line[1] + sympy.Add(*(slope * centre for slope, centre, _ in terms))
    sizes = (middle, *(slope * reach for slope, _, reach in terms))
    return sympy.Add(*(sympy.Abs(size, evaluate=bool(size.is_number)) for size in sizes))


def varying_wait(motion: Motion, rates: list[Expr], span: Expr) -> Expr:
    """The total rate is taken as a line over the span, which leaves an error of second order.

    With the total rate a + b·s/span, the wait solves a·s + b·s²/(2·span) = E for a standard exponential E.
    """
    first, rise = _line(motion, sympy.Add(*rates), span)
    hazard = Gamma.fresh(1, 1)
    root = sympy.sqrt(Maximum(first**2 + 2 * rise * hazard / span, 0), evaluate=False)
    return 2 * hazard / sympy.Abs(first + root, evaluate=False)


def _line(motion: Motion, rate: Expr, span: Expr) -> tuple[Expr, Expr]:
    """A rate at the start of the span, and its rise to the end. The line keeps the mean, and does not go below 0."""
    early, late = (Maximum(motion.foretold(rate, span * (S.Half + side * _GAUSS_OFFSET)), 0) for side in (-1, 1))
    rise = Maximum(Minimum((late - early) / (2 * _GAUSS_OFFSET), early + late), -early - late)
    return (early + late - rise) / 2, rise
