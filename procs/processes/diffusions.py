"""Processes that are driven by Brownian motion."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self, Unpack

import sympy
from sympy import Expr

from procs.errors import Declined, ModelError, NoAnswer, suggestion
from procs.exact import engine
from procs.exact.methods import scale
from procs.exact.setting import Request
from procs.exact.solver import Solver
from procs.fitting import diffusions as estimators
from procs.formulas.operations import is_list
from procs.formulas.requirements import finite, not_negative
from procs.formulas.trees import find
from procs.language.expressions import resolved, whole_number
from procs.language.process import Process
from procs.language.rules import Rules
from procs.language.starts import read_start
from procs.language.variables import RandomVariable
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, World
from procs.processes import fits
from procs.processes.correlation import noise_shares
from procs.processes.fitted import Fittable
from procs.processes.moves import jumps
from procs.processes.stating import become, demand, parameter
from procs.tables.options import TimedOptions

_MOST_DIMENSIONS = 64


class Diffusion(Process):
    """dX = drift·dt + volatility·dW, in Itô's sense. Each coordinate has a noise of its own, and `moves` adds jumps."""

    def __init__(self, drift: Any, volatility: Any, start: Any, *, correlation: Any = None, moves: Any = None) -> None:
        begin = read_start(start, type(self))
        rules = Rules.over(begin.fields)
        drifts, volatilities = _per_coordinate(rules, "drift", drift), _per_coordinate(rules, "volatility", volatility)
        demand(rules, [finite("drift", formula) for formula in drifts])
        demand(rules, [not_negative("volatility", formula) for formula in volatilities])
        shares = noise_shares(rules, correlation)
        noise = (tuple(map(sympy.Mul, volatilities, column)) for column in zip(*shares, strict=True))
        flow = Flow(
            drifts, tuple(loadings for loadings in noise if any(loadings)), () if moves is None else jumps(rules, moves)
        )
        if any(draw.identity.serial > rules.began for draw in find(Draw, *drifts, *volatilities)):
            raise ModelError(
                "drift and volatility cannot draw. For a random parameter, make the variable first and use it here."
            )
        become(self, rules, begin, flow)

    _members: ClassVar[tuple[str, ...]] = ("stationary",)

    def stationary(self) -> RandomVariable:
        """The stationary law of a diffusion on a line."""

        def task(solver: Solver, _: Expr, world: World) -> Expr:
            return scale.stationary_variable(solver, world, presuming=True)

        try:
            law, theirs = engine.side_task(task, self.formula, self.world, Request(allow_floats=True))
        except Declined as reason:
            raise NoAnswer(
                "no stationary law was found: "
                f"{str(reason) or 'this needs one coordinate, no jumps and no time'}. Try X[oo]."
            ) from None
        return RandomVariable._of(theirs(law), World((), self.world.requirements))


class Brownian(Fittable, Diffusion):
    """start + drift·t + volatility·W. With `dim`, each argument is one value for all coordinates or a list."""

    def __init__(
        self, drift: Any = 0, volatility: Any = 1, start: Any = 0, dim: Any = None, correlation: Any = None
    ) -> None:
        drift, volatility, start = map(resolved, (drift, volatility, start))
        sizes = [len(given) for given in (start, drift, volatility) if is_list(given) or isinstance(given, Mapping)]
        size = whole_number("dim", dim) if dim is not None else sizes[0] if sizes else 1
        if any(other != size for other in sizes) or size > _MOST_DIMENSIONS:
            raise ModelError(
                f"start, drift and volatility must each have {size} values or one, and dim is at most "
                f"{_MOST_DIMENSIONS}."
            )
        if size > 1 and not is_list(start) and not isinstance(start, Mapping):
            start = [start] * size
        super().__init__(_fixed("drift", drift), _fixed("volatility", volatility), start, correlation=correlation)

    @classmethod
    def fit(cls, data: Any, *, start: Any = None, **options: Unpack[TimedOptions]) -> Self:
        """The likeliest drift and volatility for a series. It starts where the series ends."""
        return cls._from_fit(fits.diffusion(estimators.brownian, data, start, options))


def _fixed(name: str, value: Any) -> Any:
    """Constants, in which `x` and `t` are ordinary names."""
    if isinstance(value, Mapping):
        return {key: _fixed(name, one) for key, one in value.items()}
    return [_fixed(name, one) for one in value] if is_list(value) else parameter(name, value)


def _per_coordinate(rules: Rules, name: str, given: Any) -> tuple[Expr, ...]:
    if isinstance(given, Mapping):
        for key in given:
            if key not in rules.state:
                raise ModelError(
                    f"{name} has the key {key!r}, which is not in start.{suggestion(str(key), rules.state)}"
                )
        given = [given.get(key, 0) for key in rules.state]
    elif not is_list(given):
        given = [given] * len(rules.state)
    if len(given) != len(rules.state):
        raise ModelError(f"{name} has {len(given)} values, but start has {len(rules.state)}.")
    return tuple(rules.formula(name, one) for one in given)
