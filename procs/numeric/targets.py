"""A mean under a sampler's limit law, by summing or integrating its target over what the chain can reach."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
import sympy
from numpy.polynomial import legendre
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sympy import Expr

from procs.arrays import Floats
from procs.compiling.evaluation import Evaluation, mended
from procs.errors import Declined, Undefined
from procs.formulas.numbers import to_float
from procs.model.landscape import Landscape, landscape_of
from procs.model.messages import NO_VALUE
from procs.model.monitors import is_random
from procs.model.proposals import log_ratio_between, stand_ins
from procs.model.query import QuantileOf
from procs.model.targets import Target
from procs.model.timetable import details
from procs.numeric.truncation import Number

Values = Callable[[Floats], Floats]

_RULES = legendre.leggauss(12), legendre.leggauss(7)
_TO_THE_ENDS = (legendre.legvander([-1.0, 1.0], 11) @ np.linalg.inv(legendre.legvander(_RULES[0][0], 11))).T
_OCTAVES = 2.0 ** np.arange(-60, 201)
_DEEPEST = 650  # a log height this far below the top is about to underflow
_SHIFTS, _WORK = 8, 1.5e9  # copies of a lattice rule; nanoseconds
_SEARCHED = 20  # how far the log of the target falls, over the part that is searched for narrow features
_MOST_STATES = 2**21
_NO_MEAN = "this mean does not exist: the target's tails make it oo on one side, and -oo on the other."
_UNSETTLED = "the integral of its target did not converge"
_HEAVY = "the tails of its target are too heavy for this sum or integral"


class _Unlisted(Declined):
    """The target does not tell. Listing the chain's states may."""


def mean(value: Expr, target: Target, by_states: Callable[[], Number]) -> Number:
    asked, is_lattice = target.asked(value), all(target.grains)
    if asked is None or any(map(is_random, target.start)):
        return by_states()
    if not is_lattice:
        target.reach()
    landscape = landscape_of(target)
    grains = dict(zip(target.coordinates, target.grains, strict=True))
    evaluation = Evaluation([asked], grains)
    on_a_line = functools.partial(_on_a_line, sympy.Tuple(asked, target.height), target.coordinates[0])
    method = _summed if is_lattice else on_a_line if len(target.coordinates) == 1 else _in_space
    try:
        with np.errstate(all="ignore"):
            return method(landscape, lambda points: mended(asked, grains, points, evaluation(points)[0]))
    except _Unlisted:
        return by_states()


def _weighted(weights: Floats, values: Floats) -> Floats:
    terms = np.where(weights > 0, weights * values, 0.0)
    if np.isnan(terms[weights > 1e-15 * weights.max(initial=0)]).any():
        raise Undefined(NO_VALUE)
    return terms


def _on_a_line(formulas: Expr, x: Expr, landscape: Landscape, values: Values) -> Number:
    """Panels double in width away from each peak and each end. One is halved while two Gauss rules differ on it."""
    low, high = landscape.ends[:, 0]
    marks = np.array([0.0, *(hill.peak[0] for hill in landscape.hills), *filter(np.isfinite, (low, high))])
    cuts = np.unique(np.clip(marks[:, None] + np.concatenate([-_OCTAVES, [0], _OCTAVES]), low, high))
    logs = landscape.heights(cuts[None])
    bulk = np.flatnonzero(logs > np.max(logs[np.isfinite(logs)]) - _SEARCHED)
    switches, timing, steep = details(formulas, x, cuts[max(bulk[0] - 1, 0)], cuts[min(bulk[-1] + 1, len(cuts) - 1)])
    cuts = np.unique([*cuts, *switches, *steep[::4]])
    first, last, top = cuts[:-1], cuts[1:], landscape.hills[0].log_mass
    totals, sizes, errors, tails = np.zeros(2), np.zeros(2), np.zeros(2), []
    for halvings in itertools.count():
        half = (last - first)[:, None] / 2
        # The ends show a jump that lies outside all the nodes.
        nodes = np.concatenate([_RULES[0][0], _RULES[1][0], [-1 + 1e-9, 1 - 1e-9]])
        points = (first[:, None] + half * (1 + nodes)).reshape(1, -1)
        logs = landscape.heights(points) - top
        terms = np.array([np.exp(logs), _weighted(np.exp(logs), values(points))]).reshape(2, len(first), -1) * half
        fine, coarse = terms[..., :12] @ _RULES[0][1], terms[..., 12:19] @ _RULES[1][1]
        size = np.abs(terms[..., :12]) @ _RULES[0][1]
        gaps = np.abs(fine - coarse) + np.abs(terms[..., 19:] - terms[..., :12] @ _TO_THE_ENDS).sum(axis=-1) / 50
        again = (gaps > 1e-13 * (sizes + size.sum(axis=1))[:, None]).any(axis=0)
        is_last = again & ((halvings == 50) | (again.sum() > 20_000) | (half[:, 0] < 1e-14 * np.abs(first)))
        gaps, again = gaps + size * is_last, again & ~is_last
        totals, sizes, errors = (
            old + new[:, ~again].sum(axis=1)
            for old, new in zip((totals, sizes, errors), (fine, size, gaps), strict=True)
        )
        is_faint = logs.reshape(len(first), -1)[:, :12].max(axis=1) < -_DEEPEST
        tails.append(np.array([first, fine[1], fine[0], is_faint])[:, ~again])
        if not again.any():
            break
        middle = (first + last)[again] / 2
        first, last = np.append(first[again], middle), np.append(middle, last[again])
    places, terms, masses, is_faint = np.hstack(tails)
    if (infinite := _divergence(places, terms, 1e30, 1e45)) is not None:
        return Number(infinite, 0.0)
    errors += np.abs([masses, terms])[:, (np.abs(places) > 1e45) | (is_faint > 0)].sum(axis=1) * 100
    beside = np.outer([1 - 2 * timing, 1 + 2 * timing], switches).reshape(1, -1)  # the place of a jump is rounded
    errors[1] += np.nansum(np.abs(np.exp(landscape.heights(beside) - top) * values(beside) * beside)) * timing
    return _ratio(totals, sizes, errors, 1e-5)


def _divergence(places: Floats, terms: Floats, near: float, far: float) -> float | None:
    """±inf if the terms beyond `far` add up to no less than those in as many octaves before it."""
    signs = set()
    for side in (places, -places):
        earlier, later = (terms[(side > start) & (side <= start * far / near)].sum() for start in (near, far))
        if abs(later) > 0.95 * abs(earlier) > 0:
            signs.add(math.copysign(math.inf, later))
    if len(signs) > 1:
        raise Undefined(_NO_MEAN)
    return signs.pop() if signs else None


def _ratio(totals: Floats, sizes: Floats, errors: Floats, accepted: float) -> Number:
    """Each argument is for the mass, and then for the integral."""
    error = (errors[1] + errors[0] * sizes[1] / totals[0] + 1e-13 * sizes[1]) / totals[0]
    if not error <= accepted * sizes[1] / totals[0]:
        raise Declined(_UNSETTLED)
    return Number(float(totals[1] / totals[0]), float(error))


def _in_space(landscape: Landscape, values: Values) -> Number:
    points, weights = _cloud(landscape)
    terms = np.array([weights, _weighted(weights, values(points))])
    sizes, sums = np.abs(terms).sum(axis=1), terms.reshape(2, _SHIFTS, -1).sum(axis=2)
    if not np.all(np.abs(terms).max(axis=1) < 0.002 * sizes):  # a few points decide, or none counts
        raise Declined(_UNSETTLED)
    totals = sums.sum(axis=1)
    scatter = np.std(sums[1] - totals[1] / totals[0] * sums[0], ddof=1) * math.sqrt(_SHIFTS)
    return _ratio(totals, sizes, np.array([0, 5 * scatter + 1e-9 * sizes[1]]), 5e-3)


def quantile(estimand: QuantileOf, target: Target) -> Number | None:
    """In several continuous coordinates, where the cdf is too rough to be inverted. None for any other question."""
    asked = target.asked(sympy.Tuple(*estimand.variables, estimand.given))
    if asked is None or any(target.grains) or len(target.coordinates) == 1:
        return None
    target.reach()
    with np.errstate(all="ignore"):
        points, weights = _cloud(landscape_of(target))
    values, given = Evaluation(asked.args, dict.fromkeys(target.coordinates, 0))(points)
    copies = zip(*(np.split(row, _SHIFTS) for row in (values, weights * given)), strict=True)
    if not (weights * given).max() < 0.002 * weights @ given:
        raise Declined(_UNSETTLED)
    found = [
        np.quantile(x[w > 0], to_float(estimand.level), weights=w[w > 0], method="inverted_cdf") for x, w in copies
    ]
    return Number(float(np.mean(found)), float(5 * np.std(found, ddof=1) / math.sqrt(_SHIFTS)))


@functools.lru_cache(maxsize=2)
def _cloud(landscape: Landscape) -> tuple[Floats, Floats]:
    """Points and weights: shifted copies of a lattice rule, mapped onto each hill, and onto a wider view of it."""
    size, hills = len(landscape.start), landscape.hills
    if size > 10 or len(hills) > 6:
        raise Declined("its target has too many coordinates, or too many modes, to integrate")
    views = [*hills, hills[0]._replace(spread=5 * hills[0].spread)]
    affordable = _WORK / _SHIFTS / len(views) / (landscape.evaluation.cost + 25 * size * len(views))
    count = max((prime for prime in (4099, 16411, 65537) if prime <= affordable), default=1031)
    rule, shifts = _lattice_rule(count, size), np.random.default_rng(0).random((_SHIFTS, size, 1))
    points = np.hstack([view.points((rule + shift) % 1) for shift in shifts for view in views])
    logs = landscape.heights(points) - functools.reduce(np.logaddexp, (view.log_density(points) for view in views))
    return points, np.exp(logs - logs.max())


def _lattice_rule(count: int, size: int) -> Floats:
    """Korobov's points k·(1, a, a², …)/count, with the best of some values of a by the usual criterion P₂."""

    def points(multiplier: int) -> Floats:
        return np.outer([pow(multiplier, power, count) for power in range(size)], np.arange(count)) % count / count

    def badness(multiplier: int) -> float:
        x = points(multiplier)
        return float(np.prod(1 + 2 * np.pi**2 * (x * x - x + 1 / 6) / size, axis=0).mean())

    return points(min(np.random.default_rng(0).integers(2, count // 2, 24).tolist(), key=badness))


def _summed(landscape: Landscape, values: Values) -> Number:
    points, weights, shells = _states(landscape)
    terms = np.array([weights, _weighted(weights, values(points))])
    sizes = np.abs(terms).sum(axis=1)
    # Each shell is twice as far out as the last, so the tail beyond is a geometric series if it falls like a power.
    inner, outer = (np.abs(terms[:, shells == shell]).sum(axis=1) for shell in (1, 2))
    if len(points) == 1 and outer[1] > 0.99 * inner[1] > 0 and outer[0] < 0.9 * inner[0]:
        signs = np.unique(np.sign(terms[1, shells == 2]))
        if len(signs) > 1:
            raise Undefined(_NO_MEAN)
        return Number(math.inf * signs[0], 0.0)
    if np.any(outer > 0.8 * inner):
        raise Declined(_HEAVY)
    errors = np.where(outer > 0, 2 * outer**2 / (inner - outer), 0) + np.abs(terms[:, weights < 1e-280]).sum(axis=1)
    return _ratio(terms.sum(axis=1), sizes, errors, 1e-4)


@functools.lru_cache(maxsize=2)
def _states(landscape: Landscape) -> tuple[Floats, Floats, Floats]:
    """The points of a box around all the hills that have weight; their weights; and 1 or 2 in the outer shells."""
    grains, size = landscape.grains[:, 0], len(landscape.start)
    marks = np.array([landscape.start, *(hill.peak for hill in landscape.hills)]) * grains
    middle, most = (
        np.rint((marks.min(axis=0) + marks.max(axis=0)) / 2),
        _MOST_STATES / max(1, landscape.evaluation.cost / 200),
    )
    low, high = np.ceil(landscape.ends[0] * grains), np.floor(landscape.ends[1] * grains)

    def sides(reach: int) -> Floats:
        return np.array([np.maximum(low, middle - reach), np.minimum(high, middle + reach)])

    fitting = [2**k for k in range(1, 19) if np.prod(np.diff(sides(2**k), axis=0) + 1) <= most]
    if not fitting or np.abs(marks - middle).max() > fitting[-1] / 4:
        raise Declined("its target is spread over too many states to sum")
    first, last = sides(reach := fitting[-1])
    shape = tuple((last - first + 1).astype(int))
    wholes = np.indices(shape).reshape(size, -1) + first[:, None]
    logs = landscape.heights(wholes / landscape.grains)
    _require_connected(landscape, wholes, logs, shape)
    inside = logs > -np.inf
    distances = np.abs(wholes[:, inside] - middle[:, None]).max(axis=0)
    shells = ((distances > reach / 4) * 1.0 + (distances > reach / 2)) * np.any(sides(2 * reach) != sides(reach))
    return wholes[:, inside] / landscape.grains, np.exp(logs[inside] - logs.max()), shells


def _require_connected(landscape: Landscape, wholes: Floats, logs: Floats, shape: tuple[int, ...]) -> None:
    """Short moves must join all the states, and some move must be refused at times, or there may be a period."""
    target, size = landscape.target, len(shape)
    ratio = None
    if target.proposal is not None:
        to = stand_ins(target.coordinates)
        grains = dict(zip([*to, *to.values()], target.grains * 2, strict=True))
        ratio = Evaluation([log_ratio_between(target.proposal, to)], grains)
    axes = np.eye(size, dtype=int)
    offsets = [*axes, *(2 * axes), *(3 * axes)]
    if ratio is not None and size <= 3:
        offsets += [np.array(one) for one in itertools.product((-1, 0, 1), repeat=size) if one > (0,) * size]
    inside, edges, is_aperiodic = np.flatnonzero(logs > -np.inf), [], ratio is None
    places = np.array(np.unravel_index(inside, shape))
    for offset in offsets:
        fits = np.all((places + offset[:, None] >= 0) & (places + offset[:, None] < np.array(shape)[:, None]), axis=0)
        here, there = inside[fits], np.ravel_multi_index(tuple(places[:, fits] + offset[:, None]), shape)
        rise = logs[there] - logs[here]
        if ratio is not None:
            rise = rise + ratio(np.vstack([wholes[:, here], wholes[:, there]]) / np.tile(landscape.grains, (2, 1)))[0]
        is_aperiodic |= bool(np.any(np.isfinite(rise) & (np.abs(rise) > 1e-6)))
        edges.append(np.array([here, there])[:, np.isfinite(rise)])
        pairs = np.hstack(edges)
        labels = connected_components(coo_array((np.ones(pairs.shape[1], bool), pairs), (len(logs),) * 2), False)[1]
        if is_aperiodic and np.ptp(labels[inside]) == 0:
            return
    raise _Unlisted
