"""Diffusions that have names. Each only states its coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self, Unpack

from sympy import Expr

from procs.errors import ModelError
from procs.fitting import diffusions as estimators
from procs.formulas.nodes import AtMost, Less
from procs.formulas.requirements import Requirement, finite, not_negative, positive
from procs.language.functions import sqrt, where
from procs.model.structure import pinned_end
from procs.processes import fits
from procs.processes.diffusions import Diffusion
from procs.processes.fitted import Fittable
from procs.processes.stating import parameter
from procs.tables.options import TimedOptions


class GeometricBrownian(Fittable, Diffusion):
    """dS = drift·S dt + volatility·S dW."""

    def __init__(self, drift: Any, volatility: Any, start: Any) -> None:
        rate, spread = parameter("drift", drift, finite), parameter("volatility", volatility, not_negative)
        super().__init__(lambda x: rate * x, lambda x: spread * x, parameter("start", start, positive))

    @classmethod
    def fit(cls, data: Any, *, start: Any = None, **options: Unpack[TimedOptions]) -> Self:
        """The likeliest drift and volatility for a series. It starts where the series ends."""
        return cls._from_fit(fits.diffusion(estimators.geometric_brownian, data, start, options, is_positive=True))


class OrnsteinUhlenbeck(Fittable, Diffusion):
    """Pulled towards `mean`: dX = reversion·(mean − X) dt + volatility dW."""

    def __init__(self, reversion: Any, mean: Any, volatility: Any, start: Any = 0) -> None:
        pull, centre = parameter("reversion", reversion, positive), parameter("mean", mean, finite)
        super().__init__(lambda x: pull * (centre - x), parameter("volatility", volatility, not_negative), start)

    @classmethod
    def fit(cls, data: Any, *, start: Any = None, **options: Unpack[TimedOptions]) -> Self:
        """The likeliest reversion, mean and volatility for a series. It starts where the series ends."""
        return cls._from_fit(fits.diffusion(estimators.ornstein_uhlenbeck, data, start, options))


class CoxIngersollRoss(Fittable, Diffusion):
    """dX = reversion·(mean − X) dt + volatility·√X dW. It never falls below 0."""

    def __init__(self, reversion: Any, mean: Any, volatility: Any, start: Any) -> None:
        pull, centre = parameter("reversion", reversion, positive), parameter("mean", mean, not_negative)
        spread = parameter("volatility", volatility, not_negative)
        super().__init__(
            lambda x: pull * (centre - x), lambda x: spread * sqrt(x), parameter("start", start, not_negative)
        )

    @classmethod
    def fit(cls, data: Any, *, start: Any = None, **options: Unpack[TimedOptions]) -> Self:
        """The likeliest reversion, mean and volatility for a series. It starts where the series ends."""
        return cls._from_fit(fits.diffusion(estimators.cox_ingersoll_ross, data, start, options, is_positive=True))


class Bessel(Fittable, Diffusion):
    """The length of a Brownian motion in `dim` dimensions: dX = (dim − 1)/(2X) dt + dW."""

    def __init__(self, dim: Any, start: Any = 0) -> None:
        size = parameter(
            "dim",
            dim,
            lambda name, value: Requirement(name, value, Less(1, value), "be above 1 (for 1, use abs(Brownian()))"),
        )
        super().__init__(lambda x: (size - 1) / (2 * x), 1, parameter("start", start, not_negative))

    @classmethod
    def fit(cls, data: Any, *, start: Any = None, **options: Unpack[TimedOptions]) -> Self:
        """The likeliest dim for a series. It starts where the series ends."""
        return cls._from_fit(fits.diffusion(estimators.bessel, data, start, options, is_positive=True))


class Heston(Diffusion):
    """dS = drift·S dt + √V·S dW₁, where V is a Cox–Ingersoll–Ross process whose noise is correlated with W₁."""

    def __init__(self, drift: Any, reversion: Any, mean: Any, volatility: Any, correlation: Any, start: Any) -> None:
        if not isinstance(start, Mapping) or set(start) != {"S", "V"}:
            raise ModelError('Heston needs start={"S": price, "V": variance}.')
        rate, pull = parameter("drift", drift, finite), parameter("reversion", reversion, positive)
        centre, spread = parameter("mean", mean, not_negative), parameter("volatility", volatility, not_negative)
        super().__init__(
            {"S": lambda S: rate * S, "V": lambda V: pull * (centre - V)},
            {"S": lambda S, V: sqrt(V) * S, "V": lambda V: spread * sqrt(V)},
            {
                "S": parameter("the start of S", start["S"], positive),
                "V": parameter("the start of V", start["V"], not_negative),
            },
            correlation=correlation,
        )


class BrownianBridge(Diffusion):
    """A Brownian motion that is tied to `end` at the time `length`: dX = (end − X)/(length − t) dt + dW."""

    def __init__(self, start: Any = 0, end: Any = 0, length: Any = 1) -> None:
        goal, due = parameter("end", end, finite), parameter("length", length, positive)
        super().__init__(lambda x, t: where(t < due, (goal - x) / (due - t), 0), lambda t: where(t < due, 1, 0), start)

    def _requirements_of_time(self, name: str, time: Expr) -> list[Requirement]:
        pin = pinned_end(self.world.sources[0])
        within = (
            [] if pin is None else [Requirement(name, time, AtMost(time, pin.time), "be at most the bridge's length")]
        )
        return super()._requirements_of_time(name, time) + within
