"""One integral of a plain formula, which has no draw to say where its mass is. QUADPACK does the work."""

from __future__ import annotations

import itertools
import math

import numpy as np
from sympy import Expr, S

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.numbers import as_function, number, to_float
from procs.model.combination import Measured

_QUADRATURE_ERROR = 1e-8  # relative
_SHARES = np.array([1e-15, 1e-9, 1e-4, 0.1, 0.5, 0.9, 1 - 1e-4, 1 - 1e-9, 1 - 1e-15])
_STEEP_IN_A_PANEL, _MOST_CUTS = 16, 5000
_TRIED = slice(None, None, 16)  # of the scan, with more digits


def by_quadrature(integrand: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """To about ten digits. The line is split where a scan finds the mass, which a bare quadrature can miss."""
    from scipy.integrate import quad

    from procs.model.timetable import details

    function, (start, end) = as_function(integrand, x), map(to_float, (low, high))
    anchor, offsets = next((point for point in (start, end) if math.isfinite(point)), 0.0), np.logspace(-9, 9, 2000)
    scan = (
        np.linspace(start, end, 4000)
        if math.isfinite(end - start)
        else np.concatenate([anchor - offsets[::-1], anchor + offsets])
    )
    scan = scan[(scan > start) & (scan < end)]
    if len(scan[_TRIED]) < 2:
        raise Declined("a quadrature in it has no range")
    bulk = _quantiles(scan, _masses(scan, function(scan)))[[1, -2]]  # as much of an endless range as is searched
    switches, _, steep = details(number(integrand), x, *np.where(np.isinf([start, end]), bulk, [start, end]))
    scan = np.unique([*scan, *steep, *(switches[1:] + switches[:-1]) / 2])
    heights = function(scan)
    masses = _masses(scan, heights)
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
    cuts = np.unique([start, *_quantiles(scan, masses), *switches, *steep[::_STEEP_IN_A_PANEL], *steep[-1:], end])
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


def _masses(scan: Floats, heights: Floats) -> Floats:
    return np.abs(np.nan_to_num(heights, posinf=1e300, neginf=1e300)) * np.gradient(scan)


def _quantiles(scan: Floats, masses: Floats) -> Floats:
    cumulative = np.cumsum(masses)
    return scan[np.minimum(np.searchsorted(cumulative, _SHARES * cumulative[-1]), len(scan) - 1)]


def _require_digits(integrand: Expr, x: Expr, places: Floats, heights: Floats, allowance: float) -> None:
    """The rounding of the heights at these places must not move the integral by more than the allowance."""
    from procs.formulas.rounding import LOST_DIGITS, Fragile

    if (fragile := Fragile.of(integrand)) is not None:
        true, _ = fragile.values(np.array([as_function(leaf, x)(places) for leaf in fragile.leaves]), heights)
        if np.nan_to_num(np.abs(true - heights), posinf=0) @ np.gradient(places) > allowance:
            raise Declined(LOST_DIGITS)
