"""The way in: one draw at a time is summed or integrated, for all the values of the draws outside it together."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr, S

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.lists import Ranked
from procs.formulas.nodes import Extreme, Select, Where
from procs.formulas.trees import contains, substitute
from procs.laws.draw import Draw
from procs.laws.guards import guarded_draws
from procs.model.query import Density
from procs.quadrature import structure
from procs.quadrature.line import Landmark, Line, slope_of
from procs.quadrature.panels import ERROR, SIZE, VALUE, Accuracy, Integrand, integrated, totals, weighted
from procs.quadrature.points import Budget, Indices, Points
from procs.quadrature.structure import Laws

GOAL, _ACCEPTED = 1e-8, 1e-5  # relative errors
_TOLERANCES = (1e-12, 1e-12, 1e-8, 1e-7)  # by how many integrals are nested
_DEPTHS = (1e-25, 1e-90, 1e-290)
_SPECIAL_ERROR = 1e-12  # relative, of SciPy's tails and quantiles at extreme parameters
_OPERATIONS = 1.5e9
_CHUNK, _MOST_TERMS = 2**15, 2**23
_MOST_NESTED = 8  # sums and integrals
_TOO_DEEP = "it is an integral or a sum in too many dimensions"
_NO_DENSITY = "the variable has no density there"


class Integral(NamedTuple):
    value: float
    size: float  # the mean of the absolute value
    error: float


class _Plan(NamedTuple):
    integrals: int  # how many are nested
    run: Callable[[Points, Accuracy], Floats]


def nested_integrals(formula: Expr) -> float:
    """inf if there is no way to integrate it."""
    try:
        return _planned(formula).integrals
    except Declined:
        return math.inf


def mean(formula: Expr) -> Integral:
    """It goes further into the tails for as long as they matter."""
    plan, budget, best = _planned(formula), Budget(_OPERATIONS), Integral(math.nan, 0.0, math.inf)
    if plan.integrals >= len(_TOLERANCES):
        raise Declined(_TOO_DEEP)
    reason = "a quadrature in it did not converge"
    for depth in _DEPTHS:
        try:
            with np.errstate(all="ignore"):
                results = plan.run(Points({}, 1, budget), Accuracy(_TOLERANCES[plan.integrals], depth))
        except Declined as refusal:
            reason = str(refusal)
            break
        if not np.isfinite(results).all():
            break
        result, earlier = Integral(*results[:, 0].tolist()), best
        best = result if result.error <= best.error or result.size > 2 * best.size else best
        is_settled = result.size and result.error <= max(GOAL, 100 * _TOLERANCES[plan.integrals]) * result.size
        if is_settled or (result.size and earlier.error < 2 * result.error and result.size < 1.01 * earlier.size):
            break
    if not best.error <= _ACCEPTED * best.size:
        raise Declined(reason)
    return best._replace(error=best.error + _SPECIAL_ERROR * best.size)


@functools.lru_cache(maxsize=8)
def _planned(formula: Expr) -> _Plan:
    symbols: dict[Expr, Expr] = {}
    laws: dict[Expr, Draw] = {}
    for draw, _ in guarded_draws([formula]):
        symbol = sympy.Dummy(real=True, integer=draw.is_lattice or None)
        laws[symbol] = draw.func(draw.identity, *(substitute(part, symbols) for part in draw.parameters))
        symbols[draw] = symbol
    return _plan(substitute(formula, symbols), laws, 0)


def _plan(formula: Expr, laws: Laws, fixed: int) -> _Plan:
    """`fixed` counts the draws outside."""
    laws = structure.needed(formula, laws)
    if not laws:
        if contains(formula, Density):
            raise Declined(_NO_DENSITY)
        return _Plan(0, lambda points, _: _at_points(*points.with_errors(formula)))
    if len(parts := structure.independent_parts(formula, laws)) > 1:
        return _joined(_product, [_plan(part, laws, fixed) for part in parts])
    if len(terms := structure.separate_terms(formula, laws)) > 1:
        return _joined(np.add, [_plan(term, laws, fixed) for term in terms])
    if fixed >= _MOST_NESTED:
        raise Declined(_TOO_DEEP)
    return _over_one_draw(formula, structure.outermost(formula, laws), laws, fixed + 1)


def _at_points(values: Floats, errors: Floats) -> Floats:
    return np.array([values, np.abs(values), errors])


def _joined(join: Callable[[Floats, Floats], Floats], plans: list[_Plan]) -> _Plan:
    def run(points: Points, accuracy: Accuracy) -> Floats:
        return functools.reduce(join, (plan.run(points, accuracy) for plan in plans))

    return _Plan(max(plan.integrals for plan in plans), run)


def _product(one: Floats, other: Floats) -> Floats:
    """A factor that is surely 0 hides one that has no value."""
    error = one[ERROR] * other[SIZE] + one[SIZE] * other[ERROR]
    product = np.array([one[VALUE] * other[VALUE], one[SIZE] * other[SIZE], error])
    return np.where((one[SIZE] == 0) | (other[SIZE] == 0), 0.0, product)


def _over_one_draw(formula: Expr, x: Expr, laws: Laws, fixed: int) -> _Plan:
    law, spike, is_step = laws[x], structure.spike_on(formula, x, laws), structure.is_step(formula, x, laws)
    if spike is not None:
        if substitute(formula, {spike: S.Zero}) != 0 or contains(
            spike, Extreme | Ranked | Where | Select | structure.ERRATIC
        ):
            raise Declined(_NO_DENSITY)
        formula = substitute(formula, {spike: 1 / sympy.Abs(slope_of(spike.args[0], x))})
    is_integral = spike is None and not is_step and not law.is_lattice
    inner = _plan(formula, {symbol: other for symbol, other in laws.items() if symbol != x}, fixed)
    if spike is not None:
        marks = structure.landmarks(spike, x, {})
    else:
        marks = structure.landmarks(formula, x, laws) if is_step or is_integral else []

    searched = structure.unmarked(formula, x) if is_integral and fixed == 1 else []

    def run(points: Points, accuracy: Accuracy) -> Floats:
        line = Line(x, law, points)

        def integrand(owner: Indices, values: Floats) -> Floats:
            size = _CHUNK // (1, 16, 256)[min(inner.integrals, 2)]
            chunks = (slice(start, start + size) for start in range(0, len(owner), size))
            return np.hstack([np.zeros((3, 0)), *(inner.run(line.at(owner[k], values[k]), accuracy) for k in chunks)])

        if spike is not None:
            return _at_roots(line, spike.args[0], marks, integrand)
        if not is_step and law.is_lattice:
            return _summed(line, integrand, accuracy)
        pieces = line.pieces(line.breaks(marks, searched))
        if is_integral:
            return integrated(line, pieces, integrand, accuracy)
        results = weighted(integrand(pieces.owner, line.middles(pieces)), pieces.mass, pieces.error)
        return totals(pieces.owner, results, points.count)

    return _Plan(inner.integrals + is_integral, run)


def _at_roots(line: Line, gap: Expr, marks: list[Landmark], integrand: Integrand) -> Floats:
    """A delta gives the density at each root of its argument. The integrand already holds 1/|slope|."""
    slope, everyone = slope_of(gap, line.x), np.arange(line.points.count)
    if any(symbol.is_integer for symbol in slope.free_symbols):
        halves = np.full(len(everyone), 0.5)
        if np.any(line.at(everyone, line.quantile(everyone, halves, halves))(slope) == 0):
            raise Declined(_NO_DENSITY)  # a count of 0 takes this draw out, and leaves the density to another
    roots = line.zeros(gap, line.breaks([Landmark(mark, zeros and mark != gap) for mark, zeros in marks]))
    owner, place = np.nonzero((roots >= line.low[:, None]) & (roots <= line.high[:, None]) & np.isfinite(roots))
    values = roots[owner, place]
    here, *beside = (np.abs(line.at(owner, values * nudge)(gap)) for nudge in (1, 1 - 1e-7, 1 + 1e-7))
    is_root = here <= 2 * np.minimum(*beside) + 1e-9  # a sign also changes at a pole, and where the values end
    owner, values = owner[is_root], values[is_root]
    density, error = line.density(owner, values)
    return totals(owner, weighted(integrand(owner, values), density, density * error), len(everyone))


def _summed(line: Line, integrand: Integrand, accuracy: Accuracy) -> Floats:
    """Over the bulk, which is widened for a deeper try. Where it is cut short, the last term shows what is left out."""
    low, high = map(line.points, line.law.bulk())
    spare = np.ceil((high - low) * (0, 2, 8)[_DEPTHS.index(accuracy.depth)])
    low, high = np.maximum(low - spare, line.low), np.minimum(high + spare, line.high)
    counts = high - low + 1
    if not counts.sum() <= _MOST_TERMS:
        raise Declined("it is a sum of too many terms")
    owner = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
    values = low[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner)
    chances, errors = line.density(owner, values)
    is_cut = ((values == low[owner]) & (low > line.low)[owner]) | ((values == high[owner]) & (high < line.high)[owner])
    kept = chances != 0
    is_cut |= ~np.roll(kept, -1) & (chances < 1e-300)
    errors = chances * np.where(is_cut, counts[owner], errors)
    results = weighted(integrand(owner[kept], values[kept]), chances[kept], errors[kept])
    return totals(owner[kept], results, len(counts))
