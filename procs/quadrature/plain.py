"""One integral of a plain formula, which has no draw to say where its mass is. QUADPACK does the work."""

from __future__ import annotations

import itertools
import math

import numpy as np
from sympy import Expr, S

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.numbers import as_function, number, to_float
from procs.formulas.trees import substitute
from procs.model.combination import Measured

_QUADRATURE_ERROR = 1e-8  # relative
_STEEP_IN_A_PANEL, _MOST_CUTS = 16, 5000
_TRIED = slice(None, None, 16)  # of the scan, with more digits


def by_quadrature(integrand: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """To about ten digits. The line is split where a scan finds the mass, which a bare quadrature can miss."""
    from scipy.integrate import quad

    function, (start, end) = as_function(integrand, x), map(to_float, (low, high))
    anchor, offsets = next((point for point in (start, end) if math.isfinite(point)), 0.0), np.logspace(-9, 9, 2000)
    scan = (
        np.linspace(start, end, 4000)
        if math.isfinite(end - start)
        else np.concatenate([anchor - offsets[::-1], anchor + offsets])
    )
    switches, steep = _details(integrand, x, low, high)
    scan = np.unique([*scan, *steep, *(switches[1:] + switches[:-1]) / 2])
    scan = scan[(scan > start) & (scan < end)]
    if len(scan[_TRIED]) < 2:
        raise Declined("a quadrature in it has no range")
    heights = function(scan)
    masses = np.abs(np.nan_to_num(heights, posinf=1e300, neginf=1e300)) * np.gradient(scan)
    cumulative = np.cumsum(masses)
    beside_gaps = np.convolve(np.isnan(heights), np.ones(21), "same") > 0  # an overflow comes only far from the mass
    if np.isnan(heights).all() or masses[beside_gaps].sum() > 1e-30 * cumulative[-1]:
        raise Declined("an integrand in it has no value on a part of its range")
    if (
        not cumulative[-1] < 1e290
        or max(masses[:50].sum() * math.isinf(start), masses[-50:].sum() * math.isinf(end)) > 1e-6 * cumulative[-1]
    ):
        raise Declined("an integral in it does not seem to converge")
    _require_digits(integrand, x, scan[_TRIED], heights[_TRIED], _QUADRATURE_ERROR / 100 * cumulative[-1])
    shares = np.array([1e-15, 1e-9, 1e-4, 0.1, 0.5, 0.9, 1 - 1e-4, 1 - 1e-9, 1 - 1e-15])
    quantiles = scan[np.minimum(np.searchsorted(cumulative, shares * cumulative[-1]), len(scan) - 1)]
    cuts = np.unique([start, *quantiles, *switches, *steep[::_STEEP_IN_A_PANEL], *steep[-1:], end])
    if len(cuts) > _MOST_CUTS:
        raise Declined("an integrand in it turns too often")
    options = {"epsabs": 1e-13 * cumulative[-1], "epsrel": 1e-11, "limit": 200, "full_output": 1}
    parts = [
        quad(lambda point: float(np.nan_to_num(function(np.float64(point)))), *pair, **options)[:2]
        for pair in itertools.pairwise(cuts)
    ]
    value, error = map(math.fsum, zip(*parts, strict=True))
    if not error <= _QUADRATURE_ERROR / 10 * cumulative[-1]:
        raise Declined("a quadrature in it did not converge")
    return (
        Measured(value, _QUADRATURE_ERROR * cumulative[-1])
        if abs(value) > _QUADRATURE_ERROR * cumulative[-1] / 100
        else S.Zero
    )


def _details(integrand: Expr, x: Expr, low: Expr, high: Expr) -> tuple[Floats, Floats]:
    """On a finite range: where it jumps or bends, and points on any peak that an even scan would miss."""
    from procs.model.timetable import details

    if not math.isfinite(length := to_float(high - low)):
        return np.zeros(0), np.zeros(0)
    switches, _, steep = details(substitute(number(integrand), {x: x + low}), x, 0, length)
    return to_float(low) + switches, to_float(low) + steep


def _require_digits(integrand: Expr, x: Expr, places: Floats, heights: Floats, allowance: float) -> None:
    """The rounding of the heights at these places must not move the integral by more than the allowance."""
    from procs.formulas.rounding import LOST_DIGITS, Fragile

    if (fragile := Fragile.of(integrand)) is not None:
        true, _ = fragile.values(np.array([as_function(leaf, x)(places) for leaf in fragile.leaves]), heights)
        if np.nan_to_num(np.abs(true - heights), posinf=0) @ np.gradient(places) > allowance:
            raise Declined(LOST_DIGITS)
