"""What a fitted process remembers of its fit."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.display.documents import Tabular
from procs.display.numbers import with_error
from procs.errors import ModelError
from procs.formulas.printing import brief
from procs.model.derivation import Note, Step, Table

_DIGITS, _MOST_ROWS = 10, 30


def typed(value: float) -> float:
    """To ten digits, which exact methods read as a decimal, and a spec holds without loss."""
    return float(f"{value:.{_DIGITS}g}")


@attrs.frozen(eq=False, repr=False, slots=False)
class ByMove(Mapping[tuple[Any, Any], float]):
    """A number for each move that was seen, under `(from, to)`. There may be millions, so they stay in arrays."""

    states: Sequence[Any]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    numbers: Floats

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {state: k for k, state in enumerate(self.states)}

    def __getitem__(self, move: tuple[Any, Any]) -> float:
        if isinstance(move, tuple) and len(move) == 2 and all(state in self._places for state in move):
            row, column = (self._places[state] for state in move)
            begin, end = self.rows.searchsorted((row, row + 1))
            cell = begin + self.columns[begin:end].searchsorted(column)
            if cell < end and self.columns[cell] == column:
                return float(self.numbers[cell])
        raise KeyError(move)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return ((self.states[row], self.states[column]) for row, column in zip(self.rows, self.columns, strict=True))

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= _MOST_ROWS else f"<numbers for {len(self):,} moves>"


@attrs.frozen(eq=False, repr=False)
class Fit(Tabular):
    """Estimates by maximum likelihood, under the names of the parameters; for a chain, under `(from, to)`."""

    estimates: Mapping[Any, float]
    standard_errors: Mapping[Any, float]
    log_likelihood: float
    observations: int
    free_parameters: int
    arguments: Mapping[str, Any]  # of the constructor
    noun: str  # what the observations are
    source: str = ""  # the columns that they were in
    unit: str | None = None  # of time, where the data had dates

    @property
    def aic(self) -> float:
        """Akaike's criterion: of two models for the same observations, prefer the lower."""
        return 2 * (self.free_parameters - self.log_likelihood)

    @property
    def timing(self) -> str:
        return f"; time in {self.unit}" if self.unit else ""

    @property
    def basis(self) -> str:
        """What was fitted to."""
        return f"{self.observations:,} {self.noun} {self.source}".rstrip() + self.timing

    def _steps(self) -> Sequence[Step]:
        rows = tuple(
            (_name(key), f"{value:.6g}", "none" if math.isnan(error := self.standard_errors[key]) else f"{error:.3g}")
            for key, value in itertools.islice(self.estimates.items(), _MOST_ROWS)
        )
        more = len(self.estimates) - len(rows)
        return [
            Note("Fitted to {}.", (self.basis,)),
            Table(("", "estimate", "standard error"), rows + ((f"{more:,} more", "", ""),) * bool(more)),
            Note(f"Log-likelihood {self.log_likelihood:.3f}, AIC {self.aic:.3f}."),
        ]


def _name(key: Any) -> str:
    return " → ".join(map(brief, key)) if isinstance(key, tuple) else key


class Fittable:
    """A process class that has `fit(data)`. A process that was made so has the fit as `fitted`."""

    fitted: Fit

    @classmethod
    def _from_fit(cls, fit: Fit) -> Self:
        if not has_fit(cls):
            raise ModelError(f"{cls.__name__} has no fit of its own. Use {_fitter(cls).__name__}.fit(data).")
        process = cls(**fit.arguments)
        vars(process)["fitted"] = fit
        return process

    def __repr__(self) -> str:
        if "fitted" not in vars(self):
            return super().__repr__()
        fit = self.fitted
        values = (f"{key} {with_error(fit.estimates[key], fit.standard_errors[key])}" for key in fit.estimates)
        gist = f"{len(fit.arguments['states']):,} states" if "states" in fit.arguments else ", ".join(values)
        return f"<{type(self).__name__} fitted to {fit.observations:,} {fit.noun}: {gist}{fit.timing}>"

    def _repr_html_(self) -> str | None:
        return self.fitted._repr_html_() if "fitted" in vars(self) else None


def _fitter(kind: type) -> type:
    return next(base for base in kind.__mro__ if "fit" in vars(base))


def has_fit(kind: Any) -> bool:
    """A subclass with a constructor of its own has parameters that the fit it inherits knows nothing of."""
    if not isinstance(kind, type) or not issubclass(kind, Fittable):
        return False
    return not any("__init__" in vars(base) for base in kind.__mro__[: kind.__mro__.index(_fitter(kind))])
