"""Many integrals over one continuous draw at once.

The variable of integration is the draw's probability, so its mass cannot be missed wherever it lies. Takahasi and
Mori's change of variable crowds the nodes towards the ends of each piece, where any singularity or peak is. Panels of
Clenshaw and Curtis's rule are then halved wherever their last Chebyshev coefficients are not small.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import expit

from procs.arrays import Floats
from procs.errors import Declined
from procs.quadrature.line import FARTHEST, Line, Pieces
from procs.quadrature.points import EPSILON, Indices

# A result is an array of three rows: the mean, the mean of the absolute value, and the error.
VALUE, SIZE, ERROR = range(3)
Integrand = Callable[[Indices, Floats], Floats]  # from owners and values of the draw, to a result for each

_DEGREE = 20
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_WEIGHTS = np.array([0 if k % 2 else 2 / (1 - k * k) for k in range(_DEGREE + 1)]) @ _TO_COEFFICIENTS
_MOST_HALVINGS = 45
_MOST_PANELS = (20_000, 60)  # at one time, in the outermost integral and in each inner one


class Accuracy(NamedTuple):
    tolerance: float  # relative
    depth: float  # the probability that is left beyond the last node at an end


def totals(owner: Indices, results: Floats, count: int) -> Floats:
    return np.array([np.bincount(owner, row, count) for row in results], np.float64)


def weighted(results: Floats, weights: Floats, errors: Floats) -> Floats:
    """A weight of 0 hides a value that is missing."""
    products = results * weights
    products[ERROR] += results[SIZE] * errors
    return np.where(weights == 0, 0.0, products)


def integrated(line: Line, pieces: Pieces, integrand: Integrand, accuracy: Accuracy) -> Floats:
    count = line.points.count
    edges = _edges(line, pieces, accuracy.depth, 1)
    is_wide = edges[0] < edges[1]
    total = np.zeros((3, count))
    lost = np.bincount(pieces.owner, pieces.mass * ~is_wide, count)
    if lost.max() > 1e-10:
        raise Declined("one of its draws varies by less than floats can tell")
    pieces, edges = Pieces(*(column[is_wide] for column in pieces)), edges[:, is_wide]
    total[ERROR] = _beyond_the_edges(line, pieces, edges, integrand, accuracy.depth)
    blur = 8 * EPSILON * np.minimum(pieces.below, pieces.above) / pieces.mass  # a narrow piece's mass is a difference
    reach = math.asinh(-math.log(accuracy.depth) / math.pi)
    cuts = np.array([-reach, -1.5, 0, 1.5, reach])
    piece = np.repeat(np.arange(len(pieces.owner)), len(cuts) - 1)
    start, end = (np.tile(ends, len(pieces.owner)) for ends in (cuts[:-1], cuts[1:]))
    for halvings in range(_MOST_HALVINGS + 1):
        owner = pieces.owner[piece]
        results, rough = _on_panels(line, pieces, edges, integrand, piece, start, end)
        so_far = total + totals(owner, results, count)
        again = rough > (accuracy.tolerance * so_far[SIZE] + so_far[ERROR])[owner] / 4
        again &= (np.bincount(owner, again, count) < _MOST_PANELS[count > 1])[owner] & (halvings < _MOST_HALVINGS)
        results[ERROR] += rough + blur[piece] * results[SIZE]
        total += totals(owner[~again], results[:, ~again], count)
        if not again.any():
            break
        middle = (start + end)[again] / 2
        piece, start, end = np.tile(piece[again], 2), np.append(start[again], middle), np.append(middle, end[again])
    total[ERROR] += (lost + 16 * EPSILON) * total[SIZE]
    return total


def _on_panels(
    line: Line, pieces: Pieces, edges: Floats, integrand: Integrand, piece: Indices, start: Floats, end: Floats
) -> tuple[Floats, Floats]:
    """The result on each panel, and the rule's own error there."""
    half = (end - start)[:, None] / 2
    turns = start[:, None] + half * (1 + _NODES)
    early, late = expit(np.pi * np.sinh(turns)), expit(-np.pi * np.sinh(turns))
    owner, mass = np.repeat(pieces.owner[piece], len(_NODES)), pieces.mass[piece, None]
    below, above = pieces.below[piece, None] + mass * early, pieces.above[piece, None] + mass * late
    values = line.quantile(owner, below.ravel(), above.ravel()).reshape(turns.shape)
    values = np.clip(values, edges[0, piece, None], edges[1, piece, None])
    samples = integrand(owner, values.ravel()).reshape(3, *turns.shape)
    samples = samples * (mass * half * np.pi * np.cosh(turns) * early * late)
    return samples @ _WEIGHTS, np.abs(samples[VALUE] @ _TO_COEFFICIENTS[-4:].T).sum(axis=1)


def _edges(line: Line, pieces: Pieces, depth: float, factor: float) -> Floats:
    """The nearest values to the two ends of each piece that floats can tell from them; or `factor` times as far."""
    edges = []
    for end, outer, other, inward in _ends(pieces):
        step = np.minimum(factor * _sliver(pieces, outer, other, depth), pieces.mass / 2)
        tails = (outer + step, other + pieces.mass - step)[::inward]
        nearest = np.clip(end, -FARTHEST, FARTHEST)
        nearest = nearest + inward * factor * (8 * EPSILON * np.abs(nearest) + 1 / FARTHEST)
        edges.append(inward * np.fmax(inward * line.quantile(pieces.owner, *tails), inward * nearest))
    return np.array(edges)


def _ends(pieces: Pieces) -> tuple[tuple[Floats, Floats, Floats, int], ...]:
    """For each end: its place, the probability beyond it, that beyond the other end, and the way in."""
    return (pieces.low, pieces.below, pieces.above, 1), (pieces.high, pieces.above, pieces.below, -1)


def _sliver(pieces: Pieces, outer: Floats, other: Floats, depth: float) -> Floats:
    return np.maximum(depth * pieces.mass, 16 * EPSILON * np.minimum(outer, other + pieces.mass)) + 1e-305


def _beyond_the_edges(line: Line, pieces: Pieces, edges: Floats, integrand: Integrand, depth: float) -> Floats:
    """The integrand is taken to be constant past an edge. How fast it still changes there shows what that costs.

    If it grows like the probability to a power −a, the cost is a/(1 − a) times its value and that probability.
    """
    further = np.clip(_edges(line, pieces, depth, 64), *edges)
    near, far = integrand(np.tile(pieces.owner, 4), np.append(edges, further))[VALUE].reshape(2, 2, -1)
    error = np.zeros(len(pieces.owner))
    for k, (_, outer, other, _) in enumerate(_ends(pieces)):
        tails = line.tails(pieces.owner, edges[k])
        beyond = np.where(outer < 0.5, tails[k] - outer, other + pieces.mass - tails[1 - k])
        sliver = np.minimum(np.maximum(beyond, _sliver(pieces, outer, other, depth)), pieces.mass)
        change = np.abs(near[k] - far[k])
        error += np.where(np.abs(near[k]) > 12 * np.abs(far[k]), 100, 4) * change * sliver
    return totals(pieces.owner, error[None], line.points.count)[0]
