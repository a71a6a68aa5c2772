"""Formulas whose value floats can lose, as in x − sin(x) near 0; and their values with as many digits as that takes.

Interval arithmetic finds the points at which floats are in doubt, and Arb's balls evaluate those one by one.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import flint
import numpy as np
import sympy
from flint import arb
from sympy import Expr

from procs import forks
from procs.arrays import Floats
from procs.formulas import nodes, trees
from procs.formulas.digits import decimal_value
from procs.formulas.enclosures import WAVES, Enclosure, has_bounds
from procs.formulas.nodes import STEPS
from procs.formulas.numbers import to_float
from procs.formulas.steadying import steadied

LOST_DIGITS = (
    "floats lose the value of a formula in it, whose terms cancel, overflow or come too close to their limits. "
    "Write it in another form"
)
_LOST = 1e-8  # a relative error at a trial point that makes a formula fragile
_KEPT = 1e-11  # and one that is left alone at a real point
_SLACK = 1e-10  # a comparison this close is in doubt: compiled code takes some of those for ties
_BLUR = 1e-13  # the share by which rounding may have moved a value that is not whole
_TRIAL_POINTS, _NEGLIGIBLE = 400, 1e-140
_BITS = (128, 512, 4096)
_FAR_OUT = 30  # from here on, the most bits may not tell one of these functions from its limit
_SATURATING = sympy.exp | sympy.tanh | sympy.erf | sympy.erfc
_setting_precision = forks.waited_for(threading.Lock())
_IN_ARB = {"Abs": "__abs__", "Bracketed": "__pos__", "Exp": "exp", "Log": "log", "loggamma": "lgamma"}


class Fragile:
    """A formula in `leaves`: its variables, and the parts that are taken as floats give them."""

    def __init__(self, formula: Expr) -> None:
        self.formula = steadied(formula)
        self.leaves = list(dict.fromkeys(_leaves(self.formula, set())))
        self.size = len(list(trees.nodes(self.formula)))

    @classmethod
    @functools.lru_cache(maxsize=1024)
    def of(cls, formula: Expr) -> Fragile | None:
        """None if floats keep its digits at trial points of every size, and beside each of its numbers."""
        if not any(map(_is_curved, trees.nodes(formula))):
            return None
        fragile = cls(formula)
        low, high = fragile.bounds(fragile.trial_points())
        with np.errstate(all="ignore"):
            size = np.minimum(np.abs(low), np.abs(high))
            is_lost = (high - low > _LOST * size + _NEGLIGIBLE) & ~((low > 1e200) | (high < -1e200))
        return fragile if is_lost.any() or (np.isinf(low) & np.isinf(high) & (low < high)).any() else None

    def trial_points(self) -> Floats:
        generator, shape = np.random.default_rng(0), (len(self.leaves), _TRIAL_POINTS)
        largest = 3 if trees.contains(self.formula, WAVES | STEPS) else 13  # these lose what their argument has lost
        marks = [1.0, *(to_float(node) for node in trees.nodes(self.formula) if node.is_Rational and node)]
        beside = generator.choice(marks, shape) * generator.uniform(1.0001, 1.0002, shape)
        points = np.where(generator.random(shape) < 0.25, beside, 10 ** generator.uniform(-18, largest, shape))
        points *= generator.choice([-1, 1], shape)
        for row, leaf in zip(points, self.leaves, strict=True):
            row[:] = row > 0 if nodes.is_condition(leaf) else np.rint(row) if leaf.is_integer else row
        return points

    def bounds(self, points: Floats) -> tuple[Floats, Floats]:
        known = {leaf: (row, row) for leaf, row in zip(self.leaves, points, strict=True)}
        low, high = (np.broadcast_to(end, points.shape[1]) for end in Enclosure(known, _SLACK)(self.formula))
        return low, high

    def values(
        self, points: Floats, rough: Floats, spend: Callable[[int], None] = lambda count: None
    ) -> tuple[Floats, Floats]:
        """At leaves × points, where floats gave the `rough` values: the true ones, and bounds on their errors.

        A value that cannot be found is NaN. `spend` is told how many points need more digits, and may decline.
        """
        (low, high), is_usable = self.bounds(points), np.isfinite(points).all(axis=0)
        with np.errstate(all="ignore"):
            is_usable &= ~np.isnan(low)
            values = np.where(is_usable, np.where((low <= rough) & (rough <= high), rough, low), rough)
            errors, sizes = np.where(is_usable, high - low, 0.0), np.minimum(np.abs(low), np.abs(high))
            known = sizes[is_usable & (errors <= _KEPT * sizes)]
            typical = np.median(known) if len(known) > len(sizes) / 2 else 0.0
            doubtful = np.flatnonzero(is_usable & (np.isinf(errors) | (errors > _KEPT * (sizes + typical / 100))))
        spend(len(doubtful))
        for k in doubtful:
            values[k] = self.value(points[:, k].tolist())
        errors[doubtful] = 2.0**-52 * np.abs(values[doubtful])
        return values, errors

    def value(self, point: list[float]) -> float:
        for bits in _BITS:
            with _precision(bits):
                ball = _Balls({leaf: arb(value) for leaf, value in zip(self.leaves, point, strict=True)})(self.formula)
                if ball.is_finite() and (ball.rel_accuracy_bits() > 55 or not float(ball.abs_upper())):
                    return float(ball)
        return math.nan


@contextlib.contextmanager
def _precision(bits: int) -> Iterator[None]:
    """Arb has one precision for all threads."""
    with _setting_precision:
        usual, flint.ctx.prec = flint.ctx.prec, bits
        try:
            yield
        finally:
            flint.ctx.prec = usual


def _is_curved(node: Expr) -> bool:
    is_call = node.is_Function and has_bounds(node) and not isinstance(node, nodes.Node | STEPS | sympy.Abs)
    is_product = node.is_Mul and sum(not (part.is_number or nodes.is_condition(part)) for part in node.args) > 1
    return (is_call or is_product or node.is_Pow) and not node.is_number


def _leaves(node: Expr, seen: set[Expr]) -> Iterator[Expr]:
    if node in seen or nodes.is_constant(node):
        return
    seen.add(node)
    is_plain = isinstance(node, nodes.Comparison | STEPS) and not any(map(_is_curved, trees.nodes(node)))
    if is_plain or isinstance(node, nodes.Modulo) or not has_bounds(node):
        yield node
    else:
        yield from (leaf for argument in node.args for leaf in _leaves(argument, seen))


class _Balls:
    """A formula at one point. A ball that is not finite asks for more bits."""

    def __init__(self, leaves: Mapping[Expr, arb]) -> None:
        self.leaves, self.known = leaves, dict(leaves)

    def __call__(self, node: Expr) -> arb:
        if (ball := self.known.get(node)) is None:
            ball = self.known[node] = _constant(node, flint.ctx.prec) if _is_constant(node) else self.work_out(node)
        return ball

    def work_out(self, node: Expr) -> arb:
        if isinstance(node, nodes.Where):
            test = self(node.args[0])
            return self(node.args[2 if test.is_zero() else 1]) if test.is_finite() else test
        if isinstance(node, nodes.Comparison):
            if any(side.is_infinite for side in node.args):
                return arb(int(node.test(*(to_float(side) if side.is_infinite else 0 for side in node.args))))
            sign = self.sign(lambda at: at(node.args[0]) - at(node.args[1]), node)
            return arb(math.nan if math.isnan(sign) else int(type(node).test(sign, 0)))
        parts = [self(argument) for argument in node.args]
        if isinstance(node, STEPS):
            nearest = arb(0) if isinstance(node, sympy.sign) else (parts[0].mid() + 0.5).floor()
            sign = self.sign(lambda at: at(node.args[0]) - nearest, node)
            return nearest + {sympy.floor: min(sign, 0), sympy.ceiling: max(sign, 0), sympy.sign: sign}[node.func]
        if node.is_Add or node.is_Mul or node.is_Pow:
            return functools.reduce(operator.add if node.is_Add else operator.mul if node.is_Mul else pow, parts)
        if isinstance(node, nodes.Junction | nodes.Extreme):
            return functools.reduce(arb.min if isinstance(node, nodes.AllOf | nodes.Minimum) else arb.max, parts)
        if isinstance(node, nodes.Not):
            return 1 - parts[0]
        if isinstance(node, sympy.factorial):
            return (parts[0] + 1).gamma()
        return getattr(parts[0], _IN_ARB.get(node.func.__name__, node.func.__name__))()

    def sign(self, gap_of: Callable[[_Balls], Any], node: Expr) -> float:
        """It is 0 if the rounding of the leaves can explain the gap, so that 0.1 + 0.2 meets 0.3."""
        gap = gap_of(self)
        if not gap.is_finite():
            return math.nan
        if gap.contains(0):
            is_far_out = any(abs(self(call.args[0])) > _FAR_OUT for call in trees.find(_SATURATING, node))
            return 0 if gap.is_zero() or (flint.ctx.prec == _BITS[-1] and not is_far_out) else math.nan
        nudges = ({leaf: ball * (1 + _BLUR)} for leaf, ball in self.leaves.items() if not ball.is_integer())
        blur = sum(abs(gap_of(_Balls({**self.leaves, **nudge})) - gap) for nudge in nudges)
        return 0 if abs(gap) < blur else 1 if gap > 0 else -1


_is_constant = functools.lru_cache(maxsize=4096)(nodes.is_constant)


@functools.lru_cache(maxsize=1024)
def _constant(number: Expr, bits: int) -> arb:
    if number.is_Rational:
        return arb(int(number.p)) / int(number.q)
    value = decimal_value(number, bits // 3)
    if not (value.is_Number and value.is_finite):
        return arb(to_float(value))
    return _constant(sympy.Rational(value), bits) * arb(1, (1, 4 - bits))
