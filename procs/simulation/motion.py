"""Where a flow takes the coordinates in a span of time: exactly, if its structure allows, and otherwise by
Heun's rule.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

import attrs
import numpy as np
import sympy
from sympy import Expr, S, oo

from procs.compiling.emitter import Sharply
from procs.formulas.enclosures import Enclosure
from procs.formulas.nodes import Bracketed, Node, Where
from procs.formulas.operations import normal_cdf
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite
from procs.laws.continuous import Gamma, Normal
from procs.model.dynamics import Flow
from procs.model.intervals import domain_of, natural_interval
from procs.model.structure import Pin, pin_of
from procs.model.system import System
from procs.simulation.transitions import bridge_step, grown, not_negative_step, pushed_off, square_root_step


class SquareRoot(NamedTuple):
    """Y = x^power has dY = (inflow + slope·Y) dt + √(noise·Y) dW."""

    power: Expr
    slope: Expr
    inflow: Expr
    noise: Expr
    stays_at_zero: bool


@attrs.frozen(eq=False, slots=False)
class Motion:
    system: System
    flow: Flow
    frozen: Mapping[Expr, Expr]  # comparisons with the time, which no step crosses, each as it stands during a step

    @functools.cached_property
    def switches(self) -> frozenset[Expr]:
        return frozenset({*self.frozen, *self.frozen.values()})

    def varies(self, formula: Expr) -> bool:
        """Whether a formula changes during a step."""
        return mentions(rewrite(formula, lambda node: _STILL if node in self.switches else None), self.system.moving)

    def evaluated(self, formula: Expr, state: dict[State, Expr]) -> Expr:
        return rewrite(formula, lambda node: node if node in self.switches else state.get(node))

    def loadings(self, position: int) -> list[Expr]:
        return [loadings[position] for loadings in self.flow.noise]

    def is_steady(self, position: int) -> bool:
        """Whether a coordinate is a Brownian motion with drift during a step."""
        return not any(map(self.varies, (self.flow.drift[position], *self.loadings(position))))

    def growth(self, position: int) -> tuple[Expr, list[Expr]] | None:
        """The drift and the loadings of the logarithm, if all of the coordinate's own are multiples of it."""
        state = self.system.coordinates[position]
        drift, *loadings = (sympy.expand_mul(f / state) for f in (self.flow.drift[position], *self.loadings(position)))
        if not any(loadings) or any(mentions(one, [state]) for one in loadings) or not drift.is_polynomial(state):
            return None
        return drift - sympy.Add(*(loading**2 for loading in loadings)) / 2, loadings

    def reversion(self, position: int) -> tuple[Expr, Expr] | None:
        """The slope and the constant of the drift, if the coordinate is an Ornstein–Uhlenbeck process by itself."""
        state = self.system.coordinates[position]
        line = linear_parts(self.flow.drift[position], [state])
        if (
            line is None
            or not line[0].get(state, state).is_number
            or any(map(self.varies, (line[1], *self.loadings(position))))
        ):
            return None
        return (line[0][state], line[1]) if self.is_alone(position) else None

    def is_alone(self, position: int) -> bool:
        """Whether its noise drives no other coordinate."""
        shared = (
            sum(loading != 0 for loading in loadings) > 1 for loadings in self.flow.noise if loadings[position] != 0
        )
        return not any(shared)

    def share_of(self, position: int, loadings: list[Expr]) -> Expr | None:
        """How much of a coordinate's noise is in these loadings, if that is a number, and its direction is fixed."""
        own, variance = self.loadings(position), self.variance(position)
        share = sympy.cancel(sympy.Add(*map(sympy.Mul, loadings, own)) / variance)
        return share if share.is_number and all(sympy.cancel(one**2 / variance).is_number for one in own) else None

    def variance(self, position: int) -> Expr:
        return sympy.expand(sympy.Add(*(loading**2 for loading in self.loadings(position))))

    def square_root_form(self, position: int) -> SquareRoot | None:
        """If a power of the coordinate is Cox–Ingersoll–Ross, as for Bessel's process and a volatility x^β."""
        x, drift, variance = self.system.coordinates[position], self.flow.drift[position], self.variance(position)
        power = 2 - variance.as_coeff_exponent(x)[1]
        if not power.is_Rational or power == 0 or (power == 2 and not drift.has(1 / x)) or not self.is_alone(position):
            return None
        if power not in (1, 2) and (self.flow.jumps or not self.system.start[position].is_positive):
            return None
        own_drift = sympy.expand(power * x ** (power - 1) * (drift + (power - 1) * variance / (2 * x)))
        line, noise = linear_parts(own_drift, [x**power]), sympy.expand(power**2 * x ** (power - 2) * variance)
        if line is None or not noise.is_positive:
            return None
        slope, inflow = line[0].get(x**power, S.Zero), line[1]
        if any(map(self.varies, (slope, inflow, noise))):
            return None
        # Y reaches 0 if 2·inflow < noise. There x has exploded, or else it stays unless its drift pushes it off.
        stays = bool(
            power > 0 and power != 1 and sympy.expand(drift).subs(x, 0) == 0 and (2 * inflow - noise).is_negative
        )
        is_sound = stays or (inflow if power > 0 else 2 * inflow - noise).is_nonnegative
        return SquareRoot(power, slope, inflow, noise, stays) if is_sound else None

    def is_positive(self, position: int) -> bool:
        """Whether a coordinate is a price: it moves in proportion to itself, from a start above 0."""
        return (
            self.growth(position) is not None and bool(self.system.start[position].is_positive) and not self.flow.jumps
        )

    def greatest(self, formula: Expr) -> float:
        """A bound on a formula, wherever the coordinates can be."""
        ranges = {}
        for k, (x, start) in enumerate(zip(self.system.coordinates, self.system.start, strict=True)):
            ends = (0, oo) if self.is_positive(k) or self.square_root_form(k) else domain_of(self.loadings(k), x, start)
            ranges[x] = np.float64(ends[0]), np.float64(ends[1])
        return round(float(Enclosure(ranges)(formula)[1]), 14)

    def pin(self, position: int) -> Pin | None:
        originals = self.system.dynamics
        assert isinstance(originals, Flow)
        loadings = [row[position] for row in originals.noise if row[position] != 0]
        is_plain = len(loadings) == 1 and originals.drift[position].has(TIME) and self.is_alone(position)
        return pin_of(originals.drift[position], loadings[0], self.system.coordinates[position]) if is_plain else None

    def inside(self, position: int, slope: Expr, normals: list[Expr], span: Expr) -> Expr | None:
        """A step with the right mean and variance that cannot leave the interval where the noise has a value.

        Both are exact if the variance is linear, and so is the drift, with this slope.
        """
        x, loadings, variance = self.system.coordinates[position], self.loadings(position), self.variance(position)
        low, high = domain_of(loadings, x, self.system.start[position])
        if low.is_infinite and high.is_infinite:
            return None
        leader = next(loading for loading in loadings if loading != 0)
        shares = [sympy.cancel(loading / leader) for loading in loadings]
        sign = sympy.sign(leader.as_coeff_Mul()[0])
        normal = (
            sign * sympy.Add(*map(sympy.Mul, shares, normals)) / sympy.sqrt(sympy.Add(*(share**2 for share in shares)))
        )
        reach = grown(slope, span)
        mean = x + self.flow.drift[position] * reach
        early, late = (self.evaluated(variance, {x: place, TIME: TIME + span / 2}) for place in (x, mean))
        spread = Bracketed((1 + slope * reach) * early + late) * reach / 2
        spare = Gamma.fresh(1, 1)

        def from_end(end: Expr, side: int) -> Expr:
            # Where the noise is shared, the exponential must rise with it. Otherwise any will do, and costs less.
            exponential = spare if self.is_alone(position) else -sympy.log(normal_cdf(-side * normal), evaluate=False)
            return end + side * not_negative_step(side * (mean - end), spread, side * normal, exponential)

        steps = [from_end(end, side) for end, side in ((low, 1), (high, -1)) if end.is_finite]
        return Where(Sharply(x, (low + high) / 2), *steps) if len(steps) == 2 else steps[0]

    def poles(self, position: int) -> list[tuple[Expr, int, Expr]]:
        """The ends that push a coordinate off by a drift c/(x − end), each with its inward side and its c."""
        x, drift, start = self.system.coordinates[position], self.flow.drift[position], self.system.start[position]
        if not start.is_number or contains(drift, Node) or any(jump.to[position] != x for jump in self.flow.jumps):
            return []
        ends = zip(natural_interval(drift, S.One, x, start), (1, -1), strict=True)
        found = [(end, side, sympy.cancel((x - end) * drift).subs(x, end)) for end, side in ends if end.is_finite]
        return [pole for pole in found if pole[2].is_number and pole[2].is_positive]

    @functools.cached_property
    def is_exact(self) -> bool:
        def exact(position: int) -> bool:
            growth = self.growth(position)
            steady_growth = growth is not None and not any(map(self.varies, (growth[0], *growth[1])))
            forms = (self.reversion, self.square_root_form, self.pin)
            return self.is_steady(position) or steady_growth or any(form(position) is not None for form in forms)

        return all(map(exact, range(len(self.system.coordinates))))

    def foretold(self, formula: Expr, wait: Expr) -> Expr:
        """A formula after a wait, as far as the drift foretells it."""
        moved = zip(self.system.coordinates, self.flow.drift, strict=True)
        return self.evaluated(formula, {state: state + drift * wait for state, drift in moved} | {TIME: TIME + wait})

    def after(self, span: Expr) -> dict[State, Expr]:
        normals = [Normal.fresh(0, 1) for _ in self.flow.noise]
        roots = {
            position: square_root_step(state**form.power, *form[1:], span) ** (1 / form.power)
            for position, state in enumerate(self.system.coordinates)
            if (form := self.square_root_form(position))
        }

        noise_of: dict[int, Expr] = {}  # ∫ loadings·dW over the step, for each coordinate that is kept inside

        def spread(position: int, loadings: list[Expr], foretold: dict[State, Expr]) -> Expr:
            """A step that is kept inside is far from normal near the end, so what shares its noise follows the step."""
            for other, noise in noise_of.items() if foretold else ():
                if other != position and (share := self.share_of(other, loadings)):
                    x = self.system.coordinates[other]
                    rest = (sympy.expand(a - share * b) for a, b in zip(loadings, self.loadings(other), strict=True))
                    midway = [self.evaluated(loading, {x: Bracketed((x + foretold[x]) / 2)}) for loading in rest]
                    return share * noise + sympy.sqrt(span) * shock(midway)
            return sympy.sqrt(span) * shock(loadings)

        def shock(loadings: list[Expr]) -> Expr:
            # Loadings that follow the clock are read at the middle, which gets their variance right to second order.
            middle = (self.evaluated(loading, {TIME: TIME + span / 2}) for loading in loadings)
            return sympy.Add(*map(sympy.Mul, middle, normals))

        def moved(position: int, state: State, foretold: dict[State, Expr]) -> Expr:
            def travel(drift: Expr) -> Expr:
                if foretold and self.varies(drift):  # the half is kept outside the sum, where it costs no more work
                    later = self.evaluated(drift, foretold)
                    if _may_have_no_value(drift):  # as it need not beyond a barrier
                        later = Where(Sharply(sympy.Abs(later, evaluate=False), S.Infinity), later, drift)
                    return (drift + later) * (span / 2)
                return drift * span

            if (pin := self.pin(position)) is not None:
                return bridge_step(state, pin.end, pin.time - TIME, shock(self.loadings(position)), span)
            if position in roots:
                return roots[position]
            if (growth := self.growth(position)) is not None:
                return state * sympy.exp(travel(growth[0]) + spread(position, growth[1], foretold))
            if (reverting := self.reversion(position)) is not None:
                slope, constant = reverting
                noise = sympy.sqrt(grown(2 * slope, span)) * shock(self.loadings(position))
                return state + (slope * state + constant) * grown(slope, span) + noise
            line = linear_parts(self.flow.drift[position], [state])
            is_linear = line is not None and not any(map(self.varies, (*line[0].values(), line[1])))
            slope = line[0].get(state, S.Zero) if line and is_linear else S.Zero
            if (kept := self.inside(position, slope, normals, span)) is not None:
                if is_linear:  # the drift has pulled part of the noise back
                    reach = grown(slope, span)
                    noise_of[position] = Bracketed(kept - state - self.flow.drift[position] * reach) * (span / reach)
                return kept
            if poles := self.poles(position):
                rest = sympy.expand(self.flow.drift[position] - sympy.Add(*(c / (state - end) for end, _, c in poles)))
                place = state + travel(rest) + spread(position, self.loadings(position), foretold)
                for pole in poles:
                    place = pushed_off(place, *pole, self.variance(position), span)
                return place
            travelled = travel(self.flow.drift[position])
            if not self.flow.noise and not self.varies(self.flow.drift[position]):  # a span may be endless
                travelled = Where(self.flow.drift[position], travelled, 0)
            return state + travelled + spread(position, self.loadings(position), foretold)

        states = list(enumerate(self.system.coordinates))
        foretold = {state: moved(position, state, {}) for position, state in states} | {TIME: TIME + span}
        return {state: moved(position, state, foretold) for position, state in states}


def _may_have_no_value(formula: Expr) -> bool:
    partial = (part for part in find(sympy.Pow | sympy.log, formula) if not (part.is_Pow and part.exp.is_integer))
    return any(contains(part.args[0], State) and not part.args[0].is_positive for part in partial)


_STILL = sympy.Dummy("still")
