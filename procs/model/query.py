"""What is asked: a formula over means, covariances and quantiles, each of variables under a condition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import sympy
from sympy import Expr

from procs.errors import ModelError
from procs.formulas.lists import length_of
from procs.formulas.nodes import TRUE, Condition, Node, is_condition
from procs.formulas.trees import contains, find, parameters, substitute
from procs.model.defects import require_sound
from procs.model.dynamics import World, check_identities
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation
from procs.model.normal_form import normal_form
from procs.model.starts import with_starts
from procs.model.unrolling import unrolled


class Estimand(Node):
    """One number that describes some variables. The arguments are the variables, and last the condition."""

    name: ClassVar[str]

    @property
    def variables(self) -> tuple[Expr, ...]:
        return self.args[:-1]

    @property
    def given(self) -> Expr:
        return self.args[-1]

    def products(self, variables: Sequence[Expr]) -> tuple[Expr, ...]:
        """The variables whose means it is a function of."""
        raise NotImplementedError

    def from_means(self, *means: Expr) -> Expr:
        raise NotImplementedError

    def spelled(self) -> tuple[str, tuple[Expr, ...]]:
        return self.name, self.variables

    def _sympystr(self, printer: Any) -> str:
        name, shown = self.spelled()
        condition = "" if self.given is TRUE else f", given={printer._print(self.given)}"
        return f"{name}({printer.stringify(shown, ', ')}{condition})"


class Mean(Estimand):
    def products(self, variables: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(variables)

    def from_means(self, *means: Expr) -> Expr:
        return means[0]

    def spelled(self) -> tuple[str, tuple[Expr, ...]]:
        return "P" if is_condition(self.args[0]) else "E", self.variables


class Covariance(Estimand):
    def products(self, variables: Sequence[Expr]) -> tuple[Expr, ...]:
        v, w = variables
        return v, w, v * w

    def from_means(self, *means: Expr) -> Expr:
        v, w, vw = means
        return vw - v * w

    def spelled(self) -> tuple[str, tuple[Expr, ...]]:
        return ("Var", self.args[:1]) if self.args[0] == self.args[1] else ("Cov", self.variables)


class Correlation(Estimand):
    name = "Corr"

    def products(self, variables: Sequence[Expr]) -> tuple[Expr, ...]:
        v, w = variables
        return v, w, v * w, v**2, w**2

    def from_means(self, *means: Expr) -> Expr:
        v, w, vw, vv, ww = means
        return (vw - v * w) / sympy.sqrt((vv - v**2) * (ww - w**2))


class QuantileOf(Estimand):
    """`QuantileOf(variable, level, given)`: the least value whose cdf reaches the level."""

    @property
    def variables(self) -> tuple[Expr, ...]:
        return self.args[:1]

    @property
    def level(self) -> Expr:
        return self.args[1]

    def spelled(self) -> tuple[str, tuple[Expr, ...]]:
        return "Quantile", self.args[:2]


class Density(Node):
    """Dirac's delta: the mean of `Density(v − x)` is the density of v at x."""

    def _sympystr(self, printer: Any) -> str:
        return f"delta({printer._print(self.args[0])})"


@attrs.frozen
class Query:
    formula: Expr
    world: World

    @property
    def estimands(self) -> list[Estimand]:
        return find(Estimand, self.formula, skip=Estimand)

    @property
    def parameters(self) -> list[sympy.Symbol]:
        """Those that the answer can depend on."""
        sources = self.world.behind(self.formula).sources
        return parameters(self.formula, *(formula for source in sources for formula in source.formulas))


def with_probabilities(query: Query) -> Query:
    """The mean of a variable that one event decides, in terms of that event's probability.

    A sample then bounds it even if the event never comes.
    """
    changes = {}
    for mean in (one for one in query.estimands if isinstance(one, Mean) and not is_condition(one.args[0])):
        for event in find(Condition, mean.args[0], skip=Condition | Observation)[:1]:
            low, high = (substitute(mean.args[0], {event: sympy.Integer(k)}) for k in (0, 1))
            if low.is_number and (high - low).is_number and (high - low).is_finite and not length_of(event):
                changes[mean] = low + (high - low) * Mean(event, mean.given)
    return Query(substitute(query.formula, changes), query.world)


def prepared(estimand: Estimand, world: World) -> tuple[Estimand, World]:
    """An estimand as the engines take it: in normal form, with its own sources only, each of which has a start."""
    world = world.behind(estimand)
    check_identities(estimand, *world.formulas)
    if length_of(estimand):
        raise ModelError("a question needs one variable, not a list. Ask about an item, or about the sum() or mean().")
    (estimand,), world = unrolled([estimand], world)
    if contains(estimand, InTheLimit) and contains(estimand, At | First, skip=InTheLimit | Monitor):
        raise ModelError("X[oo] stands for a limit law, so it combines only with other values at oo.")
    estimand, world = with_starts(estimand, world)
    estimand = normal_form(estimand, world)
    require_sound(estimand, world)
    return estimand, world.behind(estimand)
