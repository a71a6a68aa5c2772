"""Interval arithmetic on arrays: bounds on a formula over many boxes, which allow for the rounding of floats."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy
from scipy import special
from sympy import Expr
from sympy.codegen.cfunctions import expm1, log1p

from procs.formulas import nodes
from procs.formulas.logarithms import Exp, Log
from procs.formulas.nodes import STEPS
from procs.formulas.numbers import to_float

Bounds = tuple[Any, Any]  # the lower and the upper; both are NaN where there is no value
_UNIT, _SPECIAL_UNIT = 2.0**-50, 1e-13  # the relative error of one of NumPy's operations, and of SciPy's functions
_LEAST = 1e-305  # covers an underflow
_LOWEST_GAMMA_AT = 1.4616321449683623

# Monotone functions, each with the range of its argument.
_WHOLE_LINE = (-math.inf, math.inf)
_MONOTONE: dict[Any, tuple[Callable[..., Any], tuple[float, float]]] = {
    **dict.fromkeys((sympy.exp, Exp), (np.exp, _WHOLE_LINE)),
    **dict.fromkeys((sympy.log, Log), (np.log, (0, math.inf))),
    expm1: (np.expm1, _WHOLE_LINE),
    log1p: (np.log1p, (-1, math.inf)),
    sympy.sinh: (np.sinh, _WHOLE_LINE),
    sympy.tanh: (np.tanh, _WHOLE_LINE),
    sympy.asin: (np.arcsin, (-1, 1)),
    sympy.acos: (np.arccos, (-1, 1)),
    sympy.atan: (np.arctan, _WHOLE_LINE),
    sympy.asinh: (np.arcsinh, _WHOLE_LINE),
    sympy.acosh: (np.arccosh, (1, math.inf)),
    sympy.atanh: (np.arctanh, (-1, 1)),
    sympy.erf: (special.erf, _WHOLE_LINE),
    sympy.erfc: (special.erfc, _WHOLE_LINE),
}
WAVES = sympy.sin | sympy.cos | sympy.tan
_GAMMAS = sympy.gamma | sympy.factorial | sympy.loggamma
_CHOICES = nodes.Comparison | nodes.Junction | nodes.Not | nodes.Where | nodes.Extreme
_OTHERS = sympy.Add | sympy.Mul | sympy.Pow | sympy.Abs | sympy.cosh | nodes.Bracketed | nodes.Modulo


def has_bounds(node: Expr) -> bool:
    """Whether they follow from those of its arguments."""
    return node.func in _MONOTONE or isinstance(node, STEPS | WAVES | _GAMMAS | _CHOICES | _OTHERS)


class Enclosure:
    """A comparison is left open, from 0 to 1, where its sides differ by less than the share `slack` of their size.

    A node that is not `known`, and of a kind without a rule, may have any value.
    """

    def __init__(self, known: Mapping[Expr, Bounds], slack: float = 0.0) -> None:
        self.known, self.slack = dict(known), slack

    def __call__(self, node: Expr) -> Bounds:
        if node not in self.known:
            with np.errstate(all="ignore"):
                self.known[node] = self.work_out(node)
        return self.known[node]

    def work_out(self, node: Expr) -> Bounds:
        if nodes.is_constant(node):
            value = np.float64(_value_of(node))
            return (value, value) if node.is_infinite or (node.is_Integer and abs(value) < 2**53) else _outward(value)
        if not has_bounds(node):
            return np.float64(-math.inf), np.float64(math.inf)
        parts = [self(argument) for argument in node.args]
        if isinstance(node, _CHOICES):
            return self.chosen(node, parts)
        if node.is_Add or node.is_Mul:
            return functools.reduce(_sum if node.is_Add else _product, parts)
        if node.is_Pow:
            return _power(parts[0], parts[1], node.exp)
        if isinstance(node, nodes.Modulo):
            turns = np.floor(self(node.args[0] / node.args[1]))
            return _sum(parts[0], _product(parts[1], (-turns[1], -turns[0])))
        return _of_a_function(node, parts[0])

    def chosen(self, node: Expr, parts: list[Bounds]) -> Bounds:
        if isinstance(node, nodes.Comparison):
            return self.compared(node, *parts)
        if isinstance(node, nodes.Not):
            return 1 - parts[0][1], 1 - parts[0][0]
        if isinstance(node, nodes.Where):
            (surely, perhaps), then, otherwise = parts
            low, high = (
                np.where(surely == perhaps, np.where(surely, one, other), either(one, other))
                for either, one, other in zip((np.fmin, np.fmax), then, otherwise, strict=True)
            )
            return low, high
        join = np.minimum if isinstance(node, nodes.AllOf | nodes.Minimum) else np.maximum
        low, high = (functools.reduce(join, ends) for ends in zip(*parts, strict=True))
        return low, high

    def compared(self, test: Expr, left: Bounds, right: Bounds) -> Bounds:
        margin = self.slack * np.nan_to_num(np.minimum(_sizes(left)[0], _sizes(right)[0]), posinf=0)
        is_below, is_above = left[1] + margin < right[0], right[1] + margin < left[0]
        is_open = ~(is_below | is_above | np.isnan(left[0]) | np.isnan(right[0]))
        surely = (is_below & test.test(-1, 0)) | (is_above & test.test(1, 0))
        return 1.0 * surely, 1.0 * (surely | is_open)


_value_of = functools.lru_cache(maxsize=1024)(to_float)


def _outward(*values: Any, unit: float = _UNIT) -> Bounds:
    """Around some rounded values. One that has overflowed is only known to be large."""
    low = np.minimum(functools.reduce(np.minimum, values), sys.float_info.max)
    high = np.maximum(functools.reduce(np.maximum, values), -sys.float_info.max)
    return low - unit * np.abs(low) - _LEAST, high + unit * np.abs(high) + _LEAST


def _sizes(bounds: Bounds) -> Bounds:
    low, high = bounds
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _sum(one: Bounds, other: Bounds) -> Bounds:
    return _outward(one[0] + other[0], one[1] + other[1])


def _product(one: Bounds, other: Bounds) -> Bounds:
    corners = [a * b for a in one for b in other]
    return _outward(functools.reduce(np.fmin, corners), functools.reduce(np.fmax, corners))


def _monotone(function: Callable[..., Any], bounds: Bounds, domain: tuple[float, float], unit: float) -> Bounds:
    has_value = (bounds[1] >= domain[0]) & (bounds[0] <= domain[1])
    return _outward(*(np.where(has_value, function(np.clip(end, *domain)), np.nan) for end in bounds), unit=unit)


def _power(base: Bounds, exponent: Bounds, written: Expr) -> Bounds:
    if written.is_Integer:
        count = float(written)
        bounds = _outward(*(end**count for end in (base if written.is_odd else _sizes(base))))
        return _unless((base[0] <= 0) & (base[1] >= 0) & (count < 0 and written.is_odd), bounds)
    is_whole = (exponent[0] == exponent[1]) & (exponent[0] == np.floor(exponent[0]))
    sizes = [np.where(is_whole | (base[1] < 0), end, np.maximum(end, 0)) for end in base]
    corners = [size**power for size in sizes for power in exponent]
    bounds = _outward(*corners)
    may_be_whole = (base[0] < 0) & ~is_whole & (np.floor(exponent[1]) >= exponent[0])
    return _unless(may_be_whole, bounds)


def _unless(is_unbounded: Any, bounds: Bounds) -> Bounds:
    return np.where(is_unbounded, -math.inf, bounds[0]), np.where(is_unbounded, math.inf, bounds[1])


def _of_a_function(node: Expr, bounds: Bounds) -> Bounds:
    low, high = bounds
    if node.func in _MONOTONE:
        function, domain = _MONOTONE[node.func]
        return _monotone(function, bounds, domain, _SPECIAL_UNIT if node.func is sympy.erfc else _UNIT)
    if isinstance(node, STEPS):
        step = {sympy.floor: np.floor, sympy.ceiling: np.ceil, sympy.sign: np.sign}[node.func]
        return step(low), step(high)
    if isinstance(node, WAVES):
        return _of_a_wave(node, low, high)
    if isinstance(node, _GAMMAS):
        low, high = (end + isinstance(node, sympy.factorial) for end in bounds)
        gamma = special.gammaln if isinstance(node, sympy.loggamma) else special.gamma
        ends = gamma(low), gamma(high)
        least = np.where(low > 0, gamma(np.clip(_LOWEST_GAMMA_AT, low, high)), np.minimum(*ends))
        return _unless((low <= 0) & (np.ceil(low) <= high), _outward(least, *ends, unit=_SPECIAL_UNIT))
    if isinstance(node, sympy.cosh):
        return _outward(*np.cosh(_sizes(bounds)))
    return _sizes(bounds) if isinstance(node, sympy.Abs) else bounds


def _of_a_wave(node: Expr, low: Any, high: Any) -> Bounds:
    def passes(angle: float, period: float) -> Any:
        return np.floor((high - angle) / period) > np.floor((low - angle) / period)

    if isinstance(node, sympy.tan):
        return _unless(passes(math.pi / 2, math.pi), _outward(np.tan(low), np.tan(high)))
    wave, crest = (np.sin, math.pi / 2) if isinstance(node, sympy.sin) else (np.cos, 0.0)
    least, most = _outward(wave(low), wave(high))
    return np.where(passes(crest + math.pi, math.tau), -1.0, least), np.where(passes(crest, math.tau), 1.0, most)
