"""Where a flow takes the coordinates in a span of time: exactly, if its structure allows, and otherwise by Heun's rule."""

from __future__ import annotations

import functools

import attrs
import sympy
from sympy import Expr, S

from procs.compiling.emitter import Sharply
from procs.formulas.nodes import Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import linear_parts, mentions, rewrite
from procs.laws.continuous import Normal
from procs.model.dynamics import Flow
from procs.model.system import System


@attrs.frozen(eq=False, slots=False)
class Motion:
    system: System
    flow: Flow
    switches: frozenset[Expr]  # comparisons with the time, which no step crosses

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
        if not any(loadings) or any(mentions(formula, [state]) for formula in (drift, *loadings)):
            return None
        return drift - sympy.Add(*(loading**2 for loading in loadings)) / 2, loadings

    def reversion(self, position: int) -> tuple[Expr, Expr] | None:
        """The slope and the constant of a linear drift, if the coordinate is an Ornstein–Uhlenbeck process by itself."""
        state = self.system.coordinates[position]
        line = linear_parts(self.flow.drift[position], [state])
        if (
            line is None
            or not line[0].get(state, state).is_number
            or any(map(self.varies, (line[1], *self.loadings(position))))
        ):
            return None
        shared = (
            sum(loading != 0 for loading in loadings) > 1 for loadings in self.flow.noise if loadings[position] != 0
        )
        return None if any(shared) else (line[0][state], line[1])

    @functools.cached_property
    def is_exact(self) -> bool:
        def exact(position: int) -> bool:
            growth = self.growth(position)
            steady_growth = growth is not None and not any(map(self.varies, (growth[0], *growth[1])))
            return self.is_steady(position) or steady_growth or self.reversion(position) is not None

        return all(map(exact, range(len(self.system.coordinates))))

    def midway(self, formula: Expr, span: Expr) -> Expr:
        """A formula halfway through a span, as far as the drift foretells it."""
        moved = zip(self.system.coordinates, self.flow.drift, strict=True)
        return self.evaluated(
            formula, {state: state + drift * span / 2 for state, drift in moved} | {TIME: TIME + span / 2}
        )

    def after(self, span: Expr) -> dict[State, Expr]:
        normals = [Normal.fresh(0, 1) for _ in self.flow.noise]

        def shock(loadings: list[Expr]) -> Expr:
            # Loadings that follow the clock are read at the middle, which gets their variance right to second order.
            middle = (self.evaluated(loading, {TIME: TIME + span / 2}) for loading in loadings)
            return sympy.Add(*map(sympy.Mul, middle, normals))

        def moved(position: int, state: State, foretold: dict[State, Expr]) -> Expr:
            def mean_of(drift: Expr) -> Expr:
                return (drift + self.evaluated(drift, foretold)) / 2 if foretold and self.varies(drift) else drift

            if (growth := self.growth(position)) is not None:
                return state * sympy.exp(mean_of(growth[0]) * span + sympy.sqrt(span) * shock(growth[1]))
            if (line := self.reversion(position)) is not None:
                slope, constant = line
                spread = sympy.sqrt(_grown(2 * slope, span)) * shock(self.loadings(position))
                return state + (slope * state + constant) * _grown(slope, span) + spread
            change = mean_of(self.flow.drift[position])
            travelled = change * span if self.flow.noise else Where(change, change * span, 0)  # a span may be endless
            return state + travelled + sympy.sqrt(span) * shock(self.loadings(position))

        states = list(enumerate(self.system.coordinates))
        foretold = {state: moved(position, state, {}) for position, state in states} | {TIME: TIME + span}
        return {state: moved(position, state, foretold) for position, state in states}


_STILL = sympy.Dummy("still")


def _grown(rate: Expr, span: Expr) -> Expr:
    """(exp(rate·span) − 1)/rate, without losing digits where the exponent is small."""
    x = rate * span
    return Where(Sharply(abs(x), S(1) / 10**4), span * (1 + x / 2 + x**2 / 6), (sympy.exp(x) - 1) / rate)
