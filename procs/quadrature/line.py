"""One draw, at each of many values of the draws before it: its tails, its quantiles, and where formulas in it turn."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from scipy.special import expit
from sympy import Expr

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.nodes import Less
from procs.formulas.numbers import all_digits, to_float
from procs.formulas.rounding import Fragile
from procs.formulas.trees import linear_parts
from procs.laws.draw import Draw
from procs.model.timetable import details
from procs.quadrature.points import EPSILON, Indices, Points

FARTHEST = 1e300
_WELL_INSIDE = 1e30  # a value for an endless piece, whose powers do not overflow
_BELOW, _ABOVE = sympy.Dummy("below", positive=True), sympy.Dummy("above", positive=True)
_SCAN_POINTS = (2049, 129, 33)  # for one point of the earlier draws, for a few hundred, and for more
_FEW = 4
_SEARCHED = (1e-12, 1e-4)  # the tails that are left out of a search by interval arithmetic
_STEEP_IN_A_PIECE = 16
_SIGN_BIT = np.int64(-(2**63))


class Landmark(NamedTuple):
    """The integrand may jump, bend or peak where this formula turns, and perhaps where it is 0."""

    formula: Expr
    at_zeros: bool = True


class Pieces(NamedTuple):
    """Intervals, each for one point of the earlier draws."""

    owner: Indices
    low: Floats
    high: Floats
    below: Floats  # P(X ≤ low)
    above: Floats  # P(X > high)
    mass: Floats
    error: Floats  # of the mass


class Line:
    def __init__(self, x: Expr, law: Draw, points: Points) -> None:
        self.x, self.law, self.points = x, law, points
        self.low, self.high = map(points, law.support())

    def at(self, owner: Indices, values: Floats) -> Points:
        return self.points.taking(owner).adding(self.x, values)

    def tails(self, owner: Indices, values: Floats) -> tuple[Floats, Floats]:
        is_under = values < self.low[owner] if self.law.is_lattice else values <= self.low[owner]
        inside = np.flatnonzero(~is_under & (values < self.high[owner]))
        below, above = np.where(is_under, 0.0, 1.0), np.where(is_under, 1.0, 0.0)
        below[inside], above[inside] = map(self.at(owner[inside], values[inside]), _formulas(self.law, self.x)[0])
        return below, above

    def quantile(self, owner: Indices, below: Floats, above: Floats) -> Floats:
        formula = _formulas(self.law, self.x)[1]
        if formula is None:
            raise Declined("one of its draws has no formula for its quantiles")
        if formula.free_symbols <= {_BELOW, _ABOVE} and len(owner) > 2048:  # most of the levels are repeats
            _, first, inverse = np.unique(below / above, return_index=True, return_inverse=True)
        else:
            first = inverse = np.arange(len(owner))
        points = self.points.taking(owner[first]).adding(_BELOW, below[first]).adding(_ABOVE, above[first])
        return np.clip(points(formula)[inverse], -FARTHEST, FARTHEST)

    def density(self, owner: Indices, values: Floats) -> tuple[Floats, Floats]:
        """With its relative error, which comes from the size of the terms in its logarithm."""
        if len(values) <= _FEW and not self.points.values:  # so few can be had to full precision
            logarithms = [to_float(self.law.log_density(all_digits(value))) for value in values]
            return np.exp(logarithms), np.full(len(values), 1e-11)
        there, logarithm = self.at(owner, values), self.law.log_density(self.x)
        size = sum(np.abs(np.nan_to_num(there(term), neginf=0, posinf=0)) for term in sympy.Add.make_args(logarithm))
        return np.exp(there(logarithm)), 4 * EPSILON * np.add(size, 1.0)

    @functools.cached_property
    def scan(self) -> Floats:
        """Points × values that crowd where the mass is, and reach as far into the tails as floats do."""
        count = self.points.count
        size = _SCAN_POINTS[(count > 1) + (count > 1000)]
        turns = np.linspace(-1, 1, size)
        if self.law.is_lattice:
            low, high = (self.points(end)[:, None] for end in self.law.bulk())
            beyond = np.minimum(high * 2.0 ** np.arange(1, 40, 4), self.high[:, None])
            return np.hstack([self.low[:, None], low + (high - low) * (turns + 1) / 2, beyond])
        odds = 5 * turns + 680 * turns**9
        owner = np.repeat(np.arange(count), size)
        return self.quantile(owner, np.tile(expit(odds), count), np.tile(expit(-odds), count)).reshape(count, size)

    def breaks(self, landmarks: Sequence[Landmark], searched: Sequence[Expr] = ()) -> Floats:
        """Points × places, padded with NaN. Each landmark is also searched between the places of the earlier ones."""
        found = np.empty((self.points.count, 0))
        for formula, at_zeros in landmarks:
            if not _is_linear(formula, self.x):
                found = np.hstack([found, self._crossings(slope_of(formula, self.x), found, False)])
            if at_zeros:
                found = np.hstack([found, self.zeros(formula, found)])
        return np.hstack([found, self.details(sympy.Tuple(*searched))]) if searched else found

    def details(self, formula: Expr) -> Floats:
        """Breaks that no landmark gives: at each of many jumps, and on any narrow peak. Only for a single point."""
        for tail in _SEARCHED:
            levels = np.array([tail, 1 - tail])
            low, high = self.quantile(np.zeros(2, np.intp), levels, levels[::-1])
            with contextlib.suppress(Declined):  # a long tail may hold too many
                switches, _, steep = details(formula, self.x, low, high)
                return np.append(switches, steep[::_STEEP_IN_A_PIECE])[None]
        raise Declined("its integrand jumps or turns too often")

    def zeros(self, formula: Expr, known: Floats) -> Floats:
        if not _is_linear(formula, self.x):
            return self._crossings(formula, known, Fragile.of(Less(0, formula)) is not None)
        slopes, constant = linear_parts(formula, [self.x]) or ({}, None)
        return (-self.points(constant) / self.points(slopes[self.x]))[:, None]

    def _crossings(self, formula: Expr, known: Floats, needs_digits: bool) -> Floats:
        """Where a formula changes its sign, or starts to have a value."""
        test = Less(0, formula)

        def side(owner: Indices, values: Floats) -> Floats:
            there = self.at(owner, values)
            is_above = (there.with_errors(test)[0] if needs_digits else there(test)) > 0
            return np.where(np.isnan(there(formula)) & ~is_above, 2.0, is_above)

        count, hair = self.points.count, 4 * EPSILON * np.abs(known) + 1 / FARTHEST
        grid = np.sort(np.hstack([self.scan, known - hair, known + hair]), axis=1)
        grid[(grid < self.low[:, None]) | (grid > self.high[:, None])] = np.nan
        sides = side(np.repeat(np.arange(count), grid.shape[1]), grid.ravel()).reshape(grid.shape)
        owner, place = np.nonzero((sides[:, 1:] != sides[:, :-1]) & (grid[:, 1:] > grid[:, :-1]))
        start = sides[owner, place]
        roots = _bisected(lambda values: side(owner, values) == start, grid[owner, place], grid[owner, place + 1])
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        table = np.full((count, rank.max(initial=-1) + 1), np.nan)
        table[owner, rank] = roots
        return table

    def pieces(self, breaks: Floats) -> Pieces:
        """The support, cut at the breaks. A lattice piece holds low + 1, …, high; those next to a break are single."""
        low, high = self.low[:, None] - self.law.is_lattice, self.high[:, None]
        if self.law.is_lattice:
            breaks = np.hstack([breaks, self.low[:, None], high])  # a formula may only touch 0 at an end
            breaks = np.hstack([np.rint(breaks) + shift for shift in (-1, 0)])
        cuts = np.sort(np.hstack([low, np.clip(np.where(np.isnan(breaks), high, breaks), low, high), high]), axis=1)
        self.points.budget.spend(100 * cuts.size)
        owners = np.repeat(np.arange(len(cuts)), cuts.shape[1])
        below, above = (tail.reshape(cuts.shape) for tail in self.tails(owners, cuts.ravel()))
        smaller = np.minimum(below, above)
        if self.law.is_lattice and np.any((np.abs(cuts) >= 2**53) & (smaller > 0)):
            raise Declined("one of its draws takes whole values past 2**53, where floats cannot count")
        error = 1e-13 * smaller
        if len(cuts) == 1 and not self.law.is_lattice:  # a break is itself rounded, which counts in a narrow piece
            error += np.abs(np.minimum(*self.tails(owners, cuts[0] * (1 + 2 * EPSILON))) - smaller)
        mass = np.where(below[:, 1:] < above[:, :-1], np.diff(below), -np.diff(above))
        if np.isnan(mass).any():
            raise Declined("the cdf of one of its draws is beyond the reach of floats")
        kept = mass > 0
        columns = cuts[:, :-1], cuts[:, 1:], below[:, :-1], above[:, 1:], mass, error[:, 1:] + error[:, :-1]
        return Pieces(np.nonzero(kept)[0], *(column[kept] for column in columns))

    def middles(self, pieces: Pieces) -> Floats:
        """A value well inside each piece, and inside the range that was searched for breaks."""
        low, high = pieces.low + self.law.is_lattice, pieces.high
        least, most = -_WELL_INSIDE, _WELL_INSIDE
        if "scan" in vars(self):
            least, most = (end(self.scan, axis=1)[pieces.owner] for end in (np.nanmin, np.nanmax))
        middle = np.sinh(np.arcsinh(np.clip([low, high], least, most)).mean(axis=0))
        return np.clip(np.rint(middle) if self.law.is_lattice else middle, low, high)


@functools.lru_cache(maxsize=256)
def _formulas(law: Draw, x: Expr) -> tuple[tuple[Expr, Expr], Expr | None]:
    tails, quantile = law.tails(x), law.quantile(_BELOW, _ABOVE)
    if tails is None:
        raise Declined("one of its draws is known only by its density")
    return tails, quantile


@functools.lru_cache(maxsize=1024)
def _is_linear(formula: Expr, x: Expr) -> bool:
    line = linear_parts(formula, [x])
    return line is not None and x in line[0]


@functools.lru_cache(maxsize=1024)
def slope_of(formula: Expr, x: Expr) -> Expr:
    """The derivative, between any jumps."""
    flat = {node: sympy.Dummy(real=True) for node in formula.atoms(sympy.floor, sympy.ceiling, sympy.sign)}
    slope = formula.xreplace(flat).diff(x).xreplace({dummy: node for node, dummy in flat.items()})
    if slope.has(sympy.Derivative, sympy.Subs):
        raise Declined("a part of it has no derivative")
    return slope


def _bisected(is_early: Callable[[Floats], Floats], low: Floats, high: Floats) -> Floats:
    """The last float at which a test holds. Halving the count of floats between the ends takes 64 steps at most."""

    def flipped(bits: Indices) -> Indices:
        return np.where(bits < 0, _SIGN_BIT - bits, bits)  # this order of whole numbers is that of the floats

    first, last = (flipped(end.view(np.int64)) for end in (low, high))
    while np.any(first < last - 1):
        middle = (first >> 1) + (last >> 1) + (first & last & 1)
        early = is_early(flipped(middle).view(np.float64))
        first, last = np.where(early, middle, first), np.where(early, last, middle)
    return flipped(first).view(np.float64)
