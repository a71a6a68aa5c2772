"""Where a sampler's target has its mass: its hills, found by climbing from points at all distances from the start.

It is a search, not a proof. It misses a hill whose slopes cover none of those points, as a small island far away does.
"""

from __future__ import annotations

import contextlib
import functools
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from sympy import Expr, oo

from procs.arrays import Floats
from procs.compiling.evaluation import Evaluation
from procs.errors import Declined, NoLimit
from procs.formulas.nodes import AllOf, Where
from procs.formulas.numbers import to_float
from procs.formulas.printing import brief
from procs.laws.regions import bounding_box
from procs.laws.sampling import defined, inside_support
from procs.model.targets import Target

_CLIMBERS, _MOST_HILLS, _MOST_COORDINATES = 192, 12, 30
_VALLEY = 2.0  # two peaks are one hill unless the log target dips this far between them
_FAR, _NEAR = (1e20, 1e40), (1e-7, 1e-13)
_IMPROPER = (
    "the target has infinite mass {}, so it cannot be normalised, and the chain has no limit law. Make it fall off "
    "faster there, or bound its support."
)


class Hill(NamedTuple):
    peak: Floats
    centre: Floats
    spread: Floats  # a square root of the covariance
    log_mass: float

    def points(self, uniforms: Floats) -> Floats:
        """Cauchy in each direction, so that no likely tail is heavier than theirs."""
        return self.centre[:, None] + self.spread @ np.tan(np.pi * (uniforms - 0.5))

    def offsets(self, points: Floats) -> Floats:
        return np.linalg.inv(self.spread) @ (points - self.centre[:, None])

    def log_density(self, points: Floats) -> Floats:
        return -np.log(np.pi * (1 + self.offsets(points) ** 2)).sum(axis=0) - np.linalg.slogdet(self.spread)[1]


@attrs.frozen(eq=False, slots=False)
class Landscape:
    target: Target
    region: Expr  # outside it the chain is known never to go
    evaluation: Evaluation
    grains: Floats  # a column
    start: Floats

    def on_lattice(self, points: Floats) -> Floats:
        if not self.grains.any():
            return points
        return np.where(self.grains > 0, np.rint(points * self.grains) / np.maximum(self.grains, 1), points)

    def raw(self, points: Floats) -> Floats:
        return self.evaluation(self.on_lattice(points))[0]

    def heights(self, points: Floats) -> Floats:
        """The log target. Far away it may overflow, which counts as no mass."""
        values = self.raw(points)
        return np.where(values < np.inf, values, -np.inf)

    @functools.cached_property
    def ends(self) -> Floats:
        boxes = self.target.box, bounding_box(self.region, self.target.coordinates)
        lows, highs = np.array([[list(map(to_float, ends)) for ends in box.values()] for box in boxes]).T
        return np.array([lows.max(axis=1), highs.min(axis=1)])

    @functools.cached_property
    def peaks(self) -> Floats:
        """Coordinates × the tops of the hills, the highest first."""
        points, heights = self.climbed(*self.scattered())
        order = np.argsort(-heights, kind="stable")
        points, heights, peaks = points[:, order], heights[order], list[Floats]()
        while len(heights) and len(peaks) < 4 * _MOST_HILLS:
            peaks.append(points[:, 0])
            between = points[:, :, None] + (points[:, :1] - points)[:, :, None] * np.linspace(0, 1, 34)[1:-1]
            lowest = self.heights(between.reshape(len(points), -1)).reshape(len(heights), -1).min(axis=1)
            is_apart = lowest < heights - _VALLEY
            points, heights = points[:, is_apart], heights[is_apart]
        return np.array(peaks).T

    def scattered(self) -> tuple[Floats, Floats]:
        """Points with a finite height, and a first length of step for each."""
        random, count = np.random.default_rng(0), 16 * _CLIMBERS
        radii = 10.0 ** random.uniform(-3, 6, count) * max(1, np.abs(self.start).max() / 100)
        points = self.start[:, None] * (np.arange(count) % 2) + radii * random.normal(size=(len(self.start), count))
        low, high = self.ends[:, :, None]
        anywhere = low + (high - low) * random.random(points.shape)
        points = np.where(np.isfinite(anywhere) & (np.arange(count) % 4 < 2), anywhere, points)
        points = np.where(points < low, 2 * low - points, np.where(points > high, 2 * high - points, points))
        points[:, 0] = self.start
        chosen = np.flatnonzero(self.heights(points) > -np.inf)[:_CLIMBERS]
        return points[:, chosen], radii[chosen] / 4

    def climbed(self, points: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """Each point tries a random step, plus its recent progress. Steps grow with success, and shrink without."""
        random, heights, progress = np.random.default_rng(1), self.heights(points), np.zeros_like(points)
        least = np.where(self.grains > 0, 0.7 / np.maximum(self.grains, 1), 0)
        for _ in range(100 + 100 * len(points)):
            move = np.maximum(steps, least) * random.normal(size=points.shape) + progress * random.random(len(steps))
            trial = self.heights(points + move)
            better = trial > heights
            points, heights = np.where(better, points + move, points), np.where(better, trial, heights)
            progress = np.where(better, progress / 2 + 1.5 * move, 0.7 * progress)
            steps = steps * np.where(better, 1.5, 0.87)
        return self.on_lattice(points), heights

    @functools.cached_property
    def hills(self) -> list[Hill]:
        """Those that hold a share of the mass, the largest first."""
        with np.errstate(all="ignore"):
            self.require_proper()
            hills = sorted(map(self.measured, range(self.peaks.shape[1])), key=lambda hill: -hill.log_mass)
            hills = [hill for hill in hills if hill.log_mass > hills[0].log_mass - 30]
            if not hills:
                raise Declined("the mass of its target could not be found")
            for hill in hills:
                self.require_values_near(hill)
        return hills

    def measured(self, number: int) -> Hill:
        """Importance sampling, in rounds, fits a hill's centre and shape. A point counts for the nearest peak."""
        peak, random, size = self.peaks[:, number], np.random.default_rng(2), len(self.start)
        hill = Hill(peak, peak, np.diag(self.widths(peak)), -np.inf)
        cell = np.diag(np.where(self.grains > 0, 0.1 / np.maximum(self.grains, 1) ** 2, 0).ravel())
        for _ in range(8):
            points = hill.points(random.random((size, 1024 * size)))
            logs = self.heights(points) - hill.log_density(points)
            distances = [np.square(points - other[:, None]).sum(axis=0) for other in self.peaks.T]
            logs[np.argmin(distances, axis=0) != number] = -np.inf
            if not np.isfinite(top := logs.max()):
                break
            weights = np.exp(logs - top)
            log_mass = top + np.log(weights.mean())
            weights = np.minimum(weights, np.partition(weights, -8 * size)[-8 * size] or 1)  # no few points decide
            weights /= 1 + np.square(hill.offsets(points)).sum(axis=0) / (25 * size)  # a heavy tail has no covariance
            centre = points @ weights / weights.sum()
            offsets = points - centre[:, None]
            covariance = (offsets * weights) @ offsets.T / weights.sum() + cell + 0.01 * hill.spread @ hill.spread.T
            try:
                hill = Hill(peak, centre, np.linalg.cholesky(covariance), log_mass)
            except np.linalg.LinAlgError:
                return hill._replace(log_mass=log_mass)
        return hill

    def widths(self, peak: Floats) -> Floats:
        """Along each axis, the distance at which height times distance is greatest."""
        reaches = 2.0 ** np.arange(-40, 41)
        both = np.concatenate([-reaches, reaches])
        return np.array(
            [
                abs(both[np.argmax(self.heights(peak[:, None] + np.outer(axis, both)) + np.log(np.abs(both)))])
                for axis in np.eye(len(peak))
            ]
        )

    def require_proper(self) -> None:
        size, names = len(self.start), self.target.coordinates

        def growth(origin: Floats, directions: Floats, radii: tuple[float, float], power: int) -> Floats:
            """Of the log of the mass in a thin cone, from one radius to the other. NaN where there is none."""
            near, far = (self.raw(origin[:, None] + r * directions) + power * np.log(r) for r in radii)
            return np.where(np.isfinite(near), far - near, np.nan)

        axes = np.hstack([np.eye(size), -np.eye(size)])
        beside = [growth(self.start + shift, axes, _FAR, 1) > -1e-6 for shift in (0, 1e-3)]
        if np.any(flat := np.all(beside, axis=0)):
            raise NoLimit(
                _IMPROPER.format(f"as {names[np.argmax(flat) % size]} goes to {'-' * (not flat[:size].any())}oo")
            )
        if np.mean(growth(self.start, np.random.default_rng(3).normal(size=(size, 64)), _FAR, size) > -1e-6) > 0.1:
            raise NoLimit(_IMPROPER.format("far from the start"))
        for axis in np.flatnonzero(self.grains.ravel() == 0):
            for end in {0.0, *filter(np.isfinite, self.ends[:, axis])}:
                origin, scale = np.where(np.arange(size) == axis, end, self.start), max(1, abs(end))
                if np.any(growth(origin, scale * axes[:, axis::size], _NEAR, 1) > -1e-2):
                    raise NoLimit(_IMPROPER.format(f"near {names[axis]} = {brief(end)}"))

    def outweighs_the_tails(self, formula: Expr) -> bool:
        """Whether the mean of a formula's square is seen to be infinite along some axis."""
        axes = np.hstack([np.eye(len(self.start)), -np.eye(len(self.start))])
        values = Evaluation([formula], dict.fromkeys(self.target.coordinates, 0))

        def grows(origin: Floats) -> NDArray[np.bool_]:
            places = ((r, origin[:, None] + r * axes) for r in _FAR)
            near, far = (self.raw(x) + 2 * np.log(np.abs(values(x)[0])) + np.log(r) for r, x in places)
            return np.isfinite(near) & (far - near > -1e-6)

        # A line through the start may be special: a scale is free there if what it multiplies is exactly 0.
        with np.errstate(all="ignore"):
            return bool(np.any(grows(self.start) & grows(self.start + 1e-3)))

    def require_values_near(self, hill: Hill) -> None:
        offsets = np.random.default_rng(4).normal(0, 2, (len(self.start), 512))
        points = self.on_lattice(hill.centre[:, None] + hill.spread @ offsets)
        if np.any(missing := np.isnan(self.raw(points))):
            nearest = points[:, missing][:, np.argmin(np.square(offsets[:, missing]).sum(axis=0))]
            place = ", ".join(f"{x} = {value:.4g}" for x, value in zip(self.target.coordinates, nearest, strict=True))
            raise defined(f"at {place}", self.target.log_height).error(np.nan)


@functools.lru_cache(maxsize=8)
def landscape_of(target: Target) -> Landscape:
    start = np.array([to_float(value) if value.is_number else np.nan for value in target.start])
    if np.isnan(start).any() or len(start) > _MOST_COORDINATES:
        raise Declined("its start is random, or it has too many coordinates")
    if target.keeps_to_a_surface:
        raise Declined("its proposals keep to a surface")
    region = target.fence
    with contextlib.suppress(Declined):
        region = AllOf(region, target.reach())
    grains: dict[Expr, int] = dict(zip(target.coordinates, target.grains, strict=True))
    evaluation = Evaluation([Where(region, target.log_height, -oo)], grains)
    landscape = Landscape(target, region, evaluation, np.array([*grains.values()], np.float64)[:, None], start)
    if not np.isfinite(height := landscape.raw(start[:, None])[0]):
        raise inside_support(target.log_height).error(height)
    return landscape
