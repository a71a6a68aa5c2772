"""The quantiles of one draw whose parameters are numbers."""

from __future__ import annotations

import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined
from procs.formulas.numbers import to_float
from procs.laws.draw import Draw
from procs.model.spacing import least_whole
from procs.quadrature.line import Line
from procs.quadrature.points import Budget, Points

_CLEAR = 1e-10  # a relative distance from the level that no error in a tail can explain


def _line(draw: Draw) -> Line:
    return Line(sympy.Dummy(real=True), draw, Points({}, 1, Budget(np.inf)))


def _excess(line: Line, values: list[float], below: Expr) -> np.ndarray:
    """How far the cdf is above a level, as a share of the smaller tail."""
    with np.errstate(all="ignore"):
        tails = line.tails(np.zeros(len(values), np.intp), np.array(values, np.float64))
    return tails[0] / to_float(below) - 1 if 2 * below < 1 else 1 - tails[1] / to_float(1 - below)


def point_of(draw: Draw, level: Expr) -> tuple[float, float]:
    """A continuous draw's quantile, and a distance within which its cdf is seen to pass the level."""
    line, tails = _line(draw), (np.array([to_float(tail)]) for tail in (level, 1 - level))
    with np.errstate(all="ignore"):
        point = float(line.quantile(np.zeros(1, np.intp), *tails)[0])
    for share in (1e-13, 1e-11, 1e-9, 1e-7):
        error = share * abs(point)
        before, after = _excess(line, [point - error, point + error], level)
        if before < 0 < after:
            return point, 2 * error
    raise Declined("that quantile is beyond the reach of floats")


def whole_point_of(draw: Draw, level: Expr) -> Expr | None:
    """A lattice draw's quantile; None if floats leave it in doubt."""
    line = _line(draw)
    point = least_whole(lambda k: _excess(line, [k], level)[0] >= 0)
    before, after = _excess(line, [point - 1, point], level)
    return sympy.Integer(point) if before < -_CLEAR and after > _CLEAR else None
