"""The wait for the next jump, when the rates change between jumps."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Maximum, Minimum
from procs.laws.continuous import Gamma
from procs.simulation.motion import Motion

_GAUSS_OFFSET = sympy.Rational(28867513459481287, 10**17)  # 1/√12: Gauss's two points lie this far from the middle


def steady_wait(rates: list[Expr]) -> Expr:
    return Gamma.fresh(1, 1) / sympy.Abs(sympy.Add(*rates), evaluate=False)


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
