"""What happens between the two ends of a step.

Given its ends, a watched formula is taken to be a Brownian bridge with its own local variance. A bridge from a to b,
with variance v in all, has the maximum (a + b + √((b − a)² + 2·v·E))/2 for a standard exponential E. So it reaches a
level that lies g₀ and g₁ beyond its ends exactly when g₀·g₁ ≤ v·E/2.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import sympy
from sympy import Expr, S

from procs.compiling.emitter import Seldom, Sharply
from procs.errors import Declined
from procs.formulas.nodes import (
    FALSE,
    STEPS,
    AllOf,
    AnyOf,
    Comparison,
    Equal,
    Maximum,
    Minimum,
    Modulo,
    Not,
    Unequal,
    Where,
)
from procs.formulas.numbers import number
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, linear_parts, mentions, split_sum, substitute
from procs.laws.continuous import Gamma, Normal, Uniform
from procs.model.generator import exposures, variance_rate
from procs.model.intervals import can_reach
from procs.model.system import Barrier, Peak, System, Touches
from procs.simulation.motion import Motion


class _Crossing(NamedTuple):
    barrier: Barrier
    touched: Expr
    is_passed: Expr  # whether the barrier has just moved past the path, which then stops where it is
    before: Expr  # the distance to the barrier at the start of the step
    after: Expr  # and at its end, on either side
    variance: Expr  # over the whole step


class Bridge:
    def __init__(self, system: System, motion: Motion, span: Expr, ends: dict[State, Expr]) -> None:
        self.system, self.motion, self.span, self.ends = system, motion, span, ends
        self.exponential = functools.cache(lambda direction: Gamma.fresh(1, 1))

    @staticmethod
    def is_needed(system: System) -> bool:
        return bool(system.barriers or _peaks(system))

    @staticmethod
    def is_exact(system: System, motion: Motion) -> bool:
        """One straight barrier, or one maximum, of a Brownian motion with drift needs no short steps."""
        watched = _watched(system)
        coordinates = [state for state in system.coordinates if state in system.moving]
        lines = [linear_parts(formula, [*coordinates, TIME]) for formula in watched]
        if any(line is None or any(map(motion.varies, (*line[0].values(), line[1]))) for line in lines):
            return False
        if any(motion.varies(barrier.armed) for barrier in system.barriers):
            return False
        return all(motion.is_steady(k) or motion.pin(k) for k in range(len(system.coordinates))) and (
            len(watched) == 1 or not motion.flow.noise
        )

    @staticmethod
    def is_curved(system: System) -> bool:
        """Whether a watched formula is not linear in what the noise moves. It may then turn back inside a step."""
        noisy = [x for k, x in enumerate(system.coordinates) if any(row[k] != 0 for row in system.dynamics.noise)]
        return any(linear_parts(formula, noisy) is None for formula in _watched(system))

    def outcome(self) -> tuple[dict[State, Expr], dict[Expr, Expr], Expr]:
        """The state where the flow really ends, a value for each placeholder, and whether a barrier cut it short."""
        crossings = [
            self.crossing(barrier) for barrier in self.system.barriers if not isinstance(barrier.comparison, Unequal)
        ]
        cut = AnyOf(*(crossing.touched for crossing in crossings))
        firsts = _first_of(crossings)
        state, span = self.ends, self.span
        if crossings:
            share = self.share_before(*(_pick(firsts, values) for values in list(zip(*crossings, strict=True))[3:]))
            inside = self.point_at(share)
            landings = [self.landing(crossing, inside) for crossing in crossings]
            is_cut = Seldom(cut) if self.motion.flow.noise else cut  # without noise, a landing costs little
            state = {
                key: Where(is_cut, _pick(firsts, [one[key] for one in landings]), end) for key, end in self.ends.items()
            }
            span = Where(is_cut, share * span, span)
        placeholders: dict[Expr, Expr] = {}
        levels = [_level(crossing.barrier.comparison.gap) for crossing in crossings]
        for crossing, level in zip(crossings, levels, strict=True):  # barriers at one level are met together
            is_first = AnyOf(*(first for first, other in zip(firsts, levels, strict=True) if other == level))
            touches = Touches(crossing.barrier.comparison)
            placeholders[touches] = AnyOf(placeholders.get(touches, FALSE), AllOf(crossing.touched, is_first))
        for peak in _peaks(self.system):
            placeholders[peak] = self.peak(peak.args[0], state, span, list(zip(crossings, firsts, strict=True)))
        return state, placeholders, cut

    def during(self, formula: Expr) -> Expr:
        """A formula as it stands inside the step. A level that is set by the clock may change at either end."""
        return substitute(formula, self.motion.frozen)

    def landing(self, crossing: _Crossing, point: dict[State, Expr]) -> dict[State, Expr]:
        landed = self.onto(self.during(crossing.barrier.comparison.gap), point)
        return {state: Where(crossing.is_passed, state, value) for state, value in landed.items()}

    def direction(self, formula: Expr) -> Expr:
        """What a formula has in common with those whose maxima come at the same moment.

        A running extreme counts as a level: the path that reaches it is the one that moves it.
        """
        flowing, starts = self.system.moving & {*self.system.coordinates, TIME}, self.system.initial()
        signs = {peak: sympy.sign(starts[peak]) for peak in self.system.moving - flowing if starts[peak].is_nonzero}
        return substitute(split_sum(formula, flowing)[1], signs).as_content_primitive()[1]

    def variance(self, formula: Expr, span: Expr) -> Expr:
        rate = variance_rate(self.system, formula)
        return self.motion.evaluated(rate, {TIME: TIME + span / 2}) * span

    def variance_towards(self, gap: Expr) -> Expr:
        """Where the noise depends on the coordinate that a level is set on, the mean of its values here and there."""
        here, flowing = self.variance(gap, self.span), [x for x in self.system.coordinates if mentions(gap, [x])]
        line = linear_parts(gap, flowing) if len(flowing) == 1 else None
        if line is None or not (level := -line[1] / line[0][flowing[0]]).is_number:
            return here
        (x,), position = flowing, self.system.coordinates.index(flowing[0])
        inward = -1 if (self.system.start[position] - level).is_negative else 1
        if not can_reach(self.motion.flow.drift[position], self.motion.variance(position), x, level, inward):
            return S.Zero
        ends = (_root(substitute(here, {x: place})) for place in (x, self.ends[x]))
        there = sympy.sqrt(sympy.Abs(substitute(here, {x: level})))
        return here if not mentions(here, [x]) else sympy.Mul(*((spread + there) / 2 for spread in ends))

    def crossing(self, barrier: Barrier) -> _Crossing:
        gap, comparison = barrier.comparison.gap, self.during(barrier.comparison)
        if any(mentions(step, self.system.moving) for step in find(STEPS, gap)):
            raise Declined("it waits for a rounded value of something that flows. Compare that with a level instead")
        start, is_passed = self.during(gap), FALSE if comparison == barrier.comparison else comparison
        end, variance = self.motion.evaluated(start, self.ends), self.variance_towards(start)
        exponential = self.exponential(self.direction(-gap))
        if isinstance(barrier.comparison, Equal) and len([*self.system.barriers, *_peaks(self.system)]) > 1:
            # It must agree with whatever else watches the extreme on that side.
            exponential = Where(Sharply(0, start), exponential, self.exponential(self.direction(gap)))
        reaches = Not(Sharply(variance * exponential / 2, start * end))
        if not self.motion.is_exact:  # a step that ends with no value has crossed nothing: it is an error
            reaches = AllOf(reaches, Sharply(-S.Infinity, sympy.Abs(end, evaluate=False)))
        reaches = AllOf(reaches, self.is_unbroken(start))
        is_real = AnyOf(Sharply(0, variance), Sharply(end * start, 0), self.motion.evaluated(comparison, self.ends))
        touched = AllOf(barrier.armed, Not(barrier.comparison), AnyOf(is_passed, AllOf(reaches, is_real)))
        before, after = (sympy.Abs(one, evaluate=False) for one in (start, end))
        return _Crossing(barrier, touched, is_passed, Where(is_passed, 0, before), after, variance)

    def is_unbroken(self, gap: Expr) -> Expr:
        """Whether a gap makes no leap in the step. If it does, the step's end decides."""
        turns = (sympy.floor(part.args[0] / part.args[1]) for part in find(Modulo, gap))
        marks = (*find(Comparison, gap), *turns)
        return AllOf(*(Equal(mark, self.motion.evaluated(mark, self.ends)) for mark in marks))

    def share_before(self, before: Expr, after: Expr, variance: Expr) -> Expr:
        """The share s of the step before the first touch. s/(1 − s) is inverse Gaussian, with mean before/after.

        It is drawn by the method of Michael, Schucany and Haas, in a form that is safe where `after` or the variance is
        0.
        """
        if not self.motion.flow.noise:
            return before / (before + after)
        noise = Normal.fresh(0, 1) ** 2 * variance / (2 * before)
        longer = after + noise + _root(noise * (noise + 2 * after))
        other = Where(Sharply(Uniform.fresh(0, 1) * (longer + after), longer), longer, after**2 / longer)
        return Where(Sharply(0, before), Where(Sharply(0, longer), before / (before + other), 1), 0)

    def point_at(self, share: Expr) -> dict[State, Expr]:
        """A draw of the state at a share of the step, given both ends."""
        spread = _root(share * (1 - share) * self.span)
        several = len(self.motion.flow.noise) > 1  # with one noise, the barrier fixes it
        normals = [Normal.fresh(0, 1) if several else S.Zero for _ in self.motion.flow.noise]
        point = {key: key + share * (end - key) for key, end in self.ends.items()}
        for position, state in enumerate(self.system.coordinates):
            if (shock := sympy.Add(*map(sympy.Mul, self.motion.loadings(position), normals))) != 0:
                point[state] += spread * shock
        return point

    def onto(self, gap: Expr, point: dict[State, Expr]) -> dict[State, Expr]:
        """The point moved onto the barrier, along the noise that the barrier feels."""
        flowing = [state for state in self.ends if state in self.system.moving and mentions(gap, [state])]
        line = linear_parts(gap, flowing)
        loads = exposures(self.system, gap)
        variance = sympy.Add(*(load**2 for load in loads))
        most = 3 * _root(variance * self.span)  # where a curved gap is flat, its tangent leads far away
        overshoot = gap if line else Maximum(Minimum(gap, most), -most)
        for _ in range(0 if variance == 0 else 1 if line else 3):  # Newton's method
            moved = dict(point)
            for position, state in enumerate(self.system.coordinates):
                pull = sympy.Add(*map(sympy.Mul, self.motion.loadings(position), loads))
                shift = pull * overshoot / variance
                if pull != 0:
                    moved[state] -= self.motion.evaluated(
                        shift if variance.is_number else Where(Sharply(0, variance), shift, 0), point
                    )
            point = moved
        if line is not None and len(line[0]) == 1:  # leave no rounding where the level is plain
            ((state, slope),) = line[0].items()
            point = point | {state: -line[1] / slope}
        return point

    def peak(
        self, formula: Expr, state: dict[State, Expr], span: Expr, crossings: list[tuple[_Crossing, Expr]]
    ) -> Expr:
        if isinstance(formula, sympy.Abs) or (formula.is_Pow and formula.exp == 2):
            # Each side has the bridge that a barrier on that side has.
            size = Maximum(*(self.peak(side * formula.args[0], state, span, crossings) for side in (1, -1)))
            return size**2 if formula.is_Pow else size
        start, direction = self.during(formula), self.direction(formula)
        end, variance = self.motion.evaluated(start, state), self.variance(start, span)
        if variance == 0:
            return substitute(formula, state) if start == formula else Maximum(start, end, substitute(formula, state))
        exponential, (scale, price) = self.exponential(direction), start.as_coeff_Mul()
        if (
            not crossings
            and price in self.system.coordinates
            and self.motion.is_positive(self.system.coordinates.index(price))
        ):
            side = sympy.sign(scale)  # a price's logarithm is the bridge
            highest = start * sympy.exp(side * _rise(side * sympy.log(end / start), variance / start**2, exponential))
        else:
            highest = start + _rise(end - start, variance, exponential)
            if (greatest := self.motion.greatest(formula)) < math.inf:  # as abs(B) has no value below 0
                highest = Minimum(highest, number(greatest))
        for crossing, is_first in crossings:  # a path that was cut on its way up is at its highest
            comparison = crossing.barrier.comparison
            if self.direction(-comparison.gap) == direction:
                highest = Where(AllOf(is_first, Not(Sharply(comparison.gap, 0))), end, highest)
            elif isinstance(comparison, Equal) and self.direction(comparison.gap) == direction:
                highest = Where(AllOf(is_first, Sharply(comparison.gap, 0)), end, highest)
        return Maximum(highest, substitute(formula, state))


def _rise(change: Expr, variance: Expr, exponential: Expr) -> Expr:
    """From the start of a bridge to its maximum."""
    return (change + _root(change**2 + 2 * variance * exponential)) / 2


def _root(formula: Expr) -> Expr:
    """sympy would spend longer on the signs of its factors than the simulation takes."""
    return sympy.sqrt(formula, evaluate=False)


def _level(gap: Expr) -> frozenset[Expr]:
    plain = gap.as_content_primitive()[1]
    return frozenset((plain, -plain))


def _watched(system: System) -> list[Expr]:
    return [barrier.comparison.gap for barrier in system.barriers] + [peak.args[0] for peak in _peaks(system)]


def _peaks(system: System) -> list[Peak]:
    return find(Peak, *(slot.update for slot in system.slots))


def _first_of(crossings: list[_Crossing]) -> list[Expr]:
    """For each crossing, whether it cuts the step. Of several, the one that a straight line meets first does."""
    firsts = []
    for k, own in enumerate(crossings):
        beaten = [
            AllOf(other.touched, Sharply(other.before * own.after, own.before * other.after))
            if j > k
            else AllOf(other.touched, Not(Sharply(own.before * other.after, other.before * own.after)))
            for j, other in enumerate(crossings)
            if j != k
        ]
        firsts.append(AllOf(own.touched, Not(AnyOf(*beaten))))
    return firsts


def _pick(conditions: list[Expr], values: tuple[Expr, ...] | list[Expr]) -> Expr:
    result = values[-1]
    for condition, value in zip(conditions[:-1], values[:-1], strict=True):
        result = Where(condition, value, result)
    return result
