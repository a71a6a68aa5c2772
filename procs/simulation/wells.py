"""Places far from the trial chains where a chain would stay too, read from the formulas of its rule.

Points are thrown to all distances by long runs of possible moves, and then follow the mean move until they come to
rest. It is a search, not a proof.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr, S

from procs.arrays import Floats
from procs.compiling.evaluation import Evaluation
from procs.errors import Declined
from procs.formulas.grain import Grain
from procs.formulas.lists import length_of
from procs.formulas.nodes import Maximum, Minimum
from procs.formulas.symbols import State
from procs.formulas.trees import find, linear_parts, nodes, rewrite
from procs.laws.averaging import outcomes, over_fresh_draws
from procs.laws.draw import Draw
from procs.laws.lattice import Row
from procs.laws.sampling import Accept, Conditional
from procs.model.dynamics import Flow, Source
from procs.model.intervals import natural_interval
from procs.model.structure import change_of

_FARTHEST = 2.0**24  # in widths of the settled law, or in ones if that is more
_POINTS, _THROWS, _MOST_SLIDES = 128, 6, 200
_MOST_DRAWS, _MOST_CASES = 6, 16  # in one move; and the cases of its finite draws that are written out
_DEPTH = 2.0  # a well holds a chain if the drift, times the distance over which it acts, is this many variances
_ANYWHERE = sympy.Dummy("anywhere")  # how far noise takes a coordinate


class _Move(NamedTuple):
    weight: Expr
    changes: tuple[Expr, ...]


@attrs.frozen(eq=False)
class Field:
    """Points are coordinates × points."""

    moments: Evaluation  # the mean change of each coordinate, and then its variance
    moves: Evaluation  # each move's weight and changes, from a point and the values that its draws should take
    draws: int
    grains: Floats  # a column

    @classmethod
    def of(cls, source: Source, states: Sequence[State]) -> Field:
        """For these coordinates, which must not depend on the source's others."""
        rule, places = source.dynamics, [source.coordinates.index(state) for state in states]
        jumps = [(jump.rate, jump.to) for jump in rule.jumps] if isinstance(rule, Flow) else [(S.One, rule.following)]
        draws = [find(Draw, *(to[k] for k in places)) for _, to in jumps]
        is_long = any(len(some) > _MOST_DRAWS for some in draws) or any(map(length_of, nodes(*states, *rule.formulas)))
        if source.start is None or is_long or find(Row | Accept | Conditional, *rule.formulas):
            raise Declined("its mean move is not a short formula")
        moves = [
            _Move(rate * chance, tuple(map(change_of, to, states)))
            for rate, whole in jumps
            for chance, to in outcomes([whole[k] for k in places], _MOST_CASES)
            if to != tuple(states)
        ]
        means, squares = ([_total(moves, k, power) for k in range(len(states))] for power in (1, 2))
        if not isinstance(rule, Flow):
            squares = [square - mean**2 for square, mean in zip(squares, means, strict=True)]
        values = {x: [source.start[k], *(to[k] for _, to in jumps)] for x, k in zip(states, places, strict=True)}
        for row, (x, k) in enumerate(zip(states, places, strict=True)):
            if isinstance(rule, Flow) and rule.moves(k):
                variance = sympy.Add(*(loadings[k] ** 2 for loadings in rule.noise))
                means[row], squares[row], values[x] = means[row] + rule.drift[k], squares[row] + variance, [_ANYWHERE]
                low, high = natural_interval(rule.drift[k], variance, x, source.start[k])
                change = Maximum(low - x, Minimum(high - x, _ANYWHERE))
                moves.append(_Move(variance, tuple(change if y == x else S.Zero for y in states)))
        if not moves or set(find(State | Draw, *means, *squares)) - set(states):
            raise Declined("its drift depends on more than the state")
        if all(linear_parts(mean, states) for mean in means):
            raise Declined("a linear drift has one well at most")
        grain = Grain.of_states(values)
        grains: dict[Expr, int] = {state: grain(state) for state in states}
        formulas, dials = _with_dials([part for move in moves for part in (move.weight, *move.changes)])
        anywhere = dict.fromkeys(states, 1 << 20)  # between the lattice's points too, and with ties met exactly
        return cls(
            Evaluation([*means, *squares], anywhere),
            Evaluation(formulas, {**grains, **dict.fromkeys(dials, 1)}),
            len(dials),
            np.array([*grains.values()], np.float64)[:, None],
        )

    def drift(self, points: Floats) -> Floats:
        return self.moments(points)[: len(points)]

    def wells(self, settled: Floats) -> Floats:
        """Those outside the range of these states."""
        low, high = settled.min(axis=1, keepdims=True), settled.max(axis=1, keepdims=True)
        width = np.maximum(high - low, np.where(self.grains > 0, 1, 1e-9 * (1 + np.abs(high))))
        with np.errstate(all="ignore"):
            points = self.slid(self.thrown(settled[:, -1:], width), low, high, width)
            points = np.where(self.grains > 0, np.rint(points * self.grains) / self.grains, points)
            points = points[:, _is_outside(points, low, high)]
            return points[:, self.holds(points, np.clip(points, low, high), width)]

    def thrown(self, home: Floats, width: Floats) -> Floats:
        random, points, each = np.random.default_rng(0), np.tile(home, _POINTS), np.arange(_POINTS)
        reach = _FARTHEST ** random.random(_POINTS) * max(1, width.max())

        def moves_at(places: Floats, dials: Floats) -> Floats:
            return self.moves(np.vstack([places, dials])).reshape(-1, 1 + len(places), _POINTS)

        for throw in range(_THROWS):
            dials = np.rint(reach * random.uniform(-1, 1, (self.draws, _POINTS)))
            weights = moves_at(points, dials)[:, 0]
            chosen = np.argmax((weights > 0) * random.random(weights.shape), axis=0)
            left = reach * random.random(_POINTS) * (throw <= each % _THROWS)
            for stride in 2.0 ** np.arange(np.log2(_FARTHEST), -1, -1):
                first = moves_at(points, dials)[chosen, :, each].T
                # A move is repeated if it is still the same move at the last time. Rates often have a root at 0.
                ends = points + (stride - 1) * first[1:]
                there = moves_at(ends, dials)
                last = there[chosen, :, each].T
                length = np.abs(first[1:]).max(axis=0)
                goes = (
                    ((stride - 1) * length < left)
                    & (first[0] > 0)
                    & (last[0] > 0)
                    & np.all(there[:, 0] > -1e-9, axis=0)
                )
                goes &= np.all((last[1:] == first[1:]) & (points * ends >= 0) & np.isfinite(ends + last[1:]), axis=0)
                points, left = np.where(goes, ends + last[1:], points), left - np.where(goes, stride * length, 0)
        return np.where(self.grains > 0, points, points + 1e-9 * (home - points))  # a real range may have open ends

    def slopes(self, points: Floats, width: Floats) -> Floats:
        """The drift's Jacobian at each point: points × coordinates × coordinates."""
        here, gaps = self.drift(points), 1e-6 * (np.abs(points) + 1e-3 * width)
        ahead, behind = (
            np.transpose(
                [(self.drift(points + h * axis[:, None]) - here) / h[k] for k, axis in enumerate(np.eye(len(h)))]
            )
            for h in (gaps, -gaps)
        )
        gentler = np.where(np.abs(behind) < np.abs(ahead), behind, ahead)  # a break is no slope
        return np.nan_to_num(gentler, posinf=0, neginf=0)

    def slid(self, points: Floats, low: Floats, high: Floats, width: Floats) -> Floats:
        """By Euler's implicit rule, which keeps what the moves conserve. Points that come home are dropped."""
        bounds = [extreme(points, axis=1, keepdims=True) for extreme in (np.min, np.max)]
        is_thrown = _is_outside(points[:, None], low[:, None], high[:, None], axis=(1, 2))[:, None]
        least, most = (np.where(is_thrown, end, side * np.inf) for end, side in zip(bounds, (-1, 1), strict=True))
        least, most = np.minimum(least, low), np.maximum(most, high)
        spans = 0.1 / np.abs(self.drift(points) / (np.abs(points - low) + width)).max(axis=0).clip(1e-30)
        for _ in range(_MOST_SLIDES):
            is_away = _is_outside(points, low, high) & np.isfinite(spans)
            points, spans = points[:, is_away], spans[is_away]
            if not len(spans):
                break
            here = self.drift(points)
            matrices = np.eye(len(points)) / spans[:, None, None] - self.slopes(points, width)
            matrices[~(np.abs(np.linalg.det(matrices)) > 0)] = np.nan
            steps = np.linalg.solve(matrices, here.T[:, :, None])[:, :, 0].T
            ends = np.clip(points + steps, least, most)
            there = self.drift(ends)
            is_short = np.all(np.abs(steps) <= (np.abs(points - low) + width) / 3, axis=0)
            is_onward = (np.sum(steps * here, axis=0) >= 0) & (np.sum(here * (there + here / 2), axis=0) >= 0)
            goes = is_short & is_onward
            points, spans = np.where(goes, ends, points), np.minimum(spans * np.where(goes, 2, 0.25), 1e30)
        return points

    def holds(self, points: Floats, homes: Floats, width: Floats) -> NDArray[np.bool_]:
        """Whether a chain would stay at each resting point, for all the noise. A slope that has no end counts too."""
        drift, variance = np.split(self.moments(points), 2)
        is_stuck = (self.grains > 0) & (variance == 0)
        if len(points) == 1:
            gaps = (points - homes) * 2.0 ** -np.arange(1, 12, 0.5)[:, None]
            pull, noise = self.moments((points - gaps).reshape(1, -1)).reshape(2, *gaps.shape)
            return np.any(pull * gaps > _DEPTH * noise, axis=0) | is_stuck[0]
        slopes, distances = self.slopes(points, width) * ~is_stuck.T[:, :, None], np.abs(points - homes)
        rates = -np.linalg.eigvals(slopes).real
        pace, size = rates.max(axis=1), np.linalg.norm(distances, axis=0)
        # Rounding to the lattice has moved it by up to half a step.
        slack = np.einsum("pij,jp->ip", np.abs(slopes), 1e-3 * distances + (self.grains > 0))
        is_stable = np.all(np.abs(drift) <= slack, axis=0) & (rates.min(axis=1) >= -1e-4 * pace)
        return np.asarray(is_stable & (pace * size**2 >= 8 * _DEPTH * variance.sum(axis=0)))


def _total(moves: Sequence[_Move], position: int, power: int) -> Expr:
    """A weight that is a polynomial may dip below 0 between the lattice's points."""
    return sympy.Add(*(Maximum(move.weight, 0) * over_fresh_draws(move.changes[position] ** power) for move in moves))


def _with_dials(formulas: Sequence[Expr]) -> tuple[list[Expr], list[Expr]]:
    """Each draw becomes the value of its support that is nearest to a new variable."""
    dials: dict[Expr, Expr] = {_ANYWHERE: _ANYWHERE}

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Draw):
            return None
        low, high = (rewrite(sympy.S(end), rule) for end in node.support())
        return Maximum(low, Minimum(high, dials.setdefault(node, sympy.Dummy("dial"))))

    return list(rewrite(sympy.Tuple(*formulas), rule)), list(dials.values())


def _is_outside(points: Floats, low: Floats, high: Floats, axis: int | tuple[int, ...] = 0) -> NDArray[np.bool_]:
    return np.asarray(np.any((points < low) | (points > high), axis=axis))
