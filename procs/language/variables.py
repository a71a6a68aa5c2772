"""Random variables, events and stopping times."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import ModelError
from procs.formulas.lists import Item, length_of
from procs.formulas.nodes import Point, components, is_condition
from procs.formulas.numbers import to_float
from procs.formulas.operations import OPERATORS, apply, is_list
from procs.formulas.sizes import require_short_range
from procs.formulas.trees import contains, find, parameters
from procs.language.expressions import Expression, constant, expression, resolved
from procs.model.dynamics import World
from procs.model.foresight import needs_no_foresight
from procs.model.monitors import At, First, Observation, is_stopping
from procs.model.query import Density

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Valued(Expression):
    """The conditions that processes and variables both offer."""

    _members: ClassVar[tuple[str, ...]] = ("between", "isin")

    def between(self, low: Any, high: Any) -> Any:
        """low ≤ this ≤ high."""
        return (self >= low) & (self <= high)

    def isin(self, values: Iterable[Any]) -> Any:
        """The condition that this equals one of the values."""
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ModelError("isin() needs a list of values.")
        require_short_range(values)
        return apply(OPERATORS["or"], self._of(S.Zero, self.world), *(self == value for value in values))


class Described:
    """The methods of a law. Each is exact where it can be, and a float otherwise."""

    METHODS = ("pmf", "pdf", "cdf", "quantile", "mean", "variance", "mgf")

    def _described(self) -> tuple[Any, Any]:
        """The variable, and the condition on it."""
        raise NotImplementedError

    def _ask(self, name: str, about: Callable[[Any], Any], *arguments: Any) -> Any:
        from procs.language import questions

        subject, given = self._described()

        def answer(value: Any) -> Any:
            if is_list(value):
                return [answer(one) for one in value]
            question = getattr(questions, name)(value, *arguments, given=given)
            return _safe_to_convert(questions.routes.deterministic(question).value)

        return answer(about(subject))

    def pmf(self, value: Any) -> Any:
        """The probability of this value."""
        return self._ask("P", lambda own: own == value)

    def pdf(self, value: Any) -> Any:
        """The density at this value."""
        return self._ask("E", lambda own: apply(Density, own - value))

    def cdf(self, value: Any) -> Any:
        """The probability of being at most this value."""
        return self._ask("P", lambda own: own <= value)

    def quantile(self, level: Any) -> Any:
        """The least value at which the cdf reaches the level."""
        return self._ask("Quantile", lambda own: own, level)

    def mean(self) -> Any:
        """The mean, which may be `oo`."""
        return self._ask("E", lambda own: own)

    def variance(self) -> Any:
        """The variance, which may be `oo`."""
        return self._ask("Var", lambda own: own)

    def mgf(self, s: Any) -> Any:
        """E exp(s·X)."""
        return self._ask("E", lambda own: apply(sympy.exp, constant("s", s).formula * own))

    def plot(self, ax: Axes | None = None, *, paths: int = 20_000, seed: int | None = None) -> Axes:
        """A simulated histogram, under the law itself where that can be computed."""
        from procs.language.pictures import plot_variable

        return plot_variable(*self._described(), ax, paths, seed)


def _safe_to_convert(value: Any) -> Any:
    """A float in place of a formula, such as 1 − exp(−10⁻²⁰⁰), that cancels over more digits than `float` tries."""
    try:
        if isinstance(value, Expr) and value.is_number:
            value.evalf(15, strict=True)
    except sympy.core.evalf.PrecisionExhausted:
        return to_float(value)
    return value


class RandomVariable(Valued, Described):
    """One random value. A condition, such as `X[3] > 0`, is an event, and counts as 0 or 1."""

    _rank = 3
    _noun = "a random variable"
    _members: ClassVar[tuple[str, ...]] = Described.METHODS

    @classmethod
    def _of(
        cls, formula: Expr, world: World, labels: tuple[Any, ...] | None = None, fields: tuple[str, ...] = ()
    ) -> Any:
        is_time = contains(formula, First, skip=At) and is_stopping(formula)
        return (StoppingTime if is_time else RandomVariable)._bare(formula, world, labels, fields)

    def _as_constant(self) -> Expression:
        if contains(self.formula, Observation) and not _only_starts(self.formula):
            raise ModelError(
                "a value that is read from a path, such as X[3], is not known at the start, so it cannot be part of a "
                "process. For the process that keeps that value once it is known, use X.stop(3)."
            )
        return self

    def _as_parameter(self) -> Expression:
        return self

    def _described(self) -> tuple[Any, Any]:
        return self, None

    def __getitem__(self, position: Any) -> Any:
        """An item of a variable that is a list, counted from 0."""
        if isinstance(self.formula, Point) or not (length_of(self.formula) or parameters(self.formula)):
            raise ModelError("only a process or a list can be followed by [...].")
        return [self[one] for one in position] if is_list(position) else apply(Item, self, position)

    def __iter__(self) -> Any:
        length = 0 if isinstance(self.formula, Point) else length_of(self.formula)
        return map(self.__getitem__, range(length)) if length else super().__iter__()

    def sample(self, size: int = 1, seed: int | None = None, workers: int | None = None, on: Any = None) -> np.ndarray:
        """Independent values of the variable. `on` is a Dask client or "gpu"."""
        from procs.language.sampling import sample_variable

        return sample_variable(self, size, seed, workers, on)


class StoppingTime(RandomVariable):
    """A random time whose coming is known when it comes. It is `oo` on a path where it never does."""

    _noun = "a stopping time"


def _only_starts(formula: Expr) -> bool:
    return all(isinstance(seen, At) and seen.args[1] == 0 for seen in find(Observation, formula))


def variable(name: str, value: Any) -> RandomVariable:
    """An argument that must be one random number."""
    value = resolved(value)
    if is_list(value) or (isinstance(value, Expression) and length_of(components(value.formula)[0])):
        raise ModelError(f"{name} needs one variable, not a list. Ask about each, or about their sum() or mean().")
    result = RandomVariable._of(S.Zero, World())._admit(expression(value))
    if result.labels is not None:
        raise ModelError(f"{name} needs a number, and these states are labels. Ask about an event such as X[3] == 'a'.")
    if isinstance(result.formula, Point):
        raise ModelError(f"{name} needs one number. Use a coordinate: {', '.join(f'.{f}' for f in result.fields)}.")
    return RandomVariable._of(result.formula, result.world)


def event(name: str, value: Any) -> RandomVariable:
    result = variable(name, value)
    if not is_condition(result.formula):
        raise ModelError(f"{name} needs an event, such as X[3] > 0, not a number. For a mean, use E().")
    return result


def is_stopping_time(time: Any) -> bool:
    """Whether the form of a time shows that its coming is known when it comes."""
    given = variable("is_stopping_time", time)
    return needs_no_foresight(given.formula, not given.world.behind(given.formula).is_continuous)
