"""The wait for the next jump, when the rates change between jumps."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable

import sympy
from sympy import Expr, S

from procs.formulas.nodes import Condition, Extreme, Maximum, Minimum, Where
from procs.laws.continuous import Gamma
from procs.simulation.motion import Motion

_GAUSS_OFFSET = sympy.Rational(28867513459481287, 10**17)  # 1/√12: Gauss's two points lie this far from the middle


def steady_wait(rates: list[Expr]) -> Expr:
    return Gamma.fresh(1, 1) / sympy.Abs(sympy.Add(*rates), evaluate=False)


def ceiling_of(motion: Motion, rate: Expr) -> Expr | None:
    """A bound on the size of a rate until the next jump, by interval arithmetic.

    What may change in it are waves, choices, and coordinates that decay to a resting point.
    """
    resting = {}
    for position, state in enumerate(motion.system.coordinates):
        line = None if any(motion.loadings(position)) else motion.reversion(position)
        if line is not None and line[0] < 0:
            resting[state] = -line[1] / line[0]

    @functools.cache
    def ends(node: Expr) -> tuple[Expr, ...]:
        """Values between which it stays; none if they are not known."""
        if not motion.varies(node):
            return (node,)
        if node in resting:
            return node, resting[node]
        if isinstance(node, sympy.sin | sympy.cos | sympy.tanh | Condition):
            return S.Zero if isinstance(node, Condition) else S.NegativeOne, S.One
        parts = [ends(part) for part in (node.args[1:] if isinstance(node, Where) else node.args)]
        if not parts or not all(parts):
            return ()
        if isinstance(node, Where) and all(end.is_number for part in parts for end in part):  # others may have no value
            return _hull(itertools.chain(*parts))
        if node.is_Add or isinstance(node, Extreme):
            return _hull(node.func(*(_hull(part)[side] for part in parts)) for side in (0, -1))
        if node.is_Mul:
            return functools.reduce(lambda one, other: _hull(a * b for a in one for b in other), parts)
        return ()

    sizes = [sympy.Abs(end, evaluate=bool(end.is_number)) for end in ends(rate)]
    return Maximum(*sizes) if sizes else None


def _hull(values: Iterable[Expr]) -> tuple[Expr, ...]:
    distinct = tuple(dict.fromkeys(values))
    return distinct if len(distinct) == 1 else (Minimum(*distinct), Maximum(*distinct))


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
