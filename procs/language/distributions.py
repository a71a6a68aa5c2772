"""Distributions. An instance is a random variable of its own; where a law is expected, it stands for fresh draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import sympy
from sympy import Expr

from procs.errors import ModelError
from procs.formulas.nodes import Point, Select
from procs.formulas.numbers import number, to_float
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement, checked, finite, not_negative, positive
from procs.formulas.symbols import Payload
from procs.formulas.trees import contains, find
from procs.language.expressions import (
    VOCABULARY,
    Expression,
    constant,
    constants,
    coordinates_of,
    expression,
    position_of,
    resolved,
)
from procs.language.variables import RandomVariable
from procs.laws import continuous, heavy, lattice
from procs.laws.draw import Draw, Fresh, independent_copy
from procs.laws.guards import draw_requirements
from procs.laws.table import TransitionTable
from procs.model.dynamics import World
from procs.model.monitors import Observation, is_random

Need = Callable[[str, Expr], Requirement]


class Distribution(RandomVariable):
    _node: ClassVar[type[Draw]]
    _needs: ClassVar[Mapping[str, Need]] = {}  # of parameters that the node knows by other names

    def __init_subclass__(cls) -> None:
        if not cls.__name__.startswith("_"):
            VOCABULARY[cls.__name__] = cls

    def _draw(self, **given: Any) -> None:
        """Become one draw of this class's law, with these parameters."""
        parts = [constants(f"{type(self).__name__}'s {name}", value) for name, value in given.items()]
        parts = [
            self._needing(name, part, self._needs[name]) if name in self._needs else part
            for name, part in zip(given, parts, strict=True)
        ]
        self._become(self._formula(*(part.formula for part in parts)), parts)

    def _needing(self, name: str, part: Expression, *needs: Need) -> Expression:
        subject = f"{type(self).__name__}'s {name}"
        return Expression(part.formula, required(part.world, *(need(subject, part.formula) for need in needs)))

    def _formula(self, *parameters: Expr) -> Expr:
        return self._node.once(*parameters)

    def _become(self, formula: Expr, parts: Sequence[Expression], *shape: Any) -> None:
        world = required(World.join(part.world for part in parts), *checked(draw_requirements([formula])))
        Expression.__init__(self, formula, world, *shape)


class Bernoulli(Distribution):
    """1 with probability p, and otherwise 0."""

    _node = lattice.Binomial

    def __init__(self, p: Any = 0.5) -> None:
        self._draw(n=1, p=p)


class Binomial(Distribution):
    """The successes in n trials that each have probability p."""

    _node = lattice.Binomial

    def __init__(self, n: Any, p: Any) -> None:
        self._draw(n=n, p=p)


class Geometric(Distribution):
    """The failures before the first success: 0, 1, 2, …"""

    _node = lattice.NegativeBinomial

    def __init__(self, p: Any) -> None:
        self._draw(r=1, p=p)


class NegativeBinomial(Distribution):
    """The failures before success number r."""

    _node = lattice.NegativeBinomial

    def __init__(self, r: Any, p: Any) -> None:
        self._draw(r=r, p=p)


class Hypergeometric(Distribution):
    """The marked items among `draws` that are taken from a population without replacement."""

    _node = lattice.Hypergeometric

    def __init__(self, population: Any, marked: Any, draws: Any) -> None:
        self._draw(population=population, marked=marked, draws=draws)


class Poisson(Distribution):
    """A count of rare events, with this mean."""

    _node = lattice.Poisson

    def __init__(self, mean: Any) -> None:
        self._draw(mean=mean)


class DiscreteUniform(Distribution):
    """A whole number from low to high, both included."""

    _node = lattice.DiscreteUniform

    def __init__(self, low: Any, high: Any) -> None:
        self._draw(low=low, high=high)


class Uniform(Distribution):
    """Spread evenly from low to high."""

    _node = continuous.Uniform

    def __init__(self, low: Any = 0, high: Any = 1) -> None:
        self._draw(low=low, high=high)


class Exponential(Distribution):
    """A wait whose mean is 1/rate."""

    _node = continuous.Gamma

    def __init__(self, rate: Any = 1) -> None:
        self._draw(shape=1, rate=rate)


class Gamma(Distribution):
    """Its mean is shape/rate."""

    _node = continuous.Gamma

    def __init__(self, shape: Any, rate: Any = 1) -> None:
        self._draw(shape=shape, rate=rate)


class ChiSquared(Distribution):
    """The sum of df squared standard normals."""

    _needs: ClassVar = {"df": positive}

    def __init__(self, df: Any) -> None:
        self._draw(df=df)

    def _formula(self, *parameters: Expr) -> Expr:
        return continuous.Gamma.once(parameters[0] / 2, sympy.S.Half)


class Beta(Distribution):
    """On (0, 1), with a density in proportion to x**(a − 1)·(1 − x)**(b − 1)."""

    _node = continuous.Beta

    def __init__(self, a: Any, b: Any) -> None:
        self._draw(a=a, b=b)


class Weibull(Distribution):
    """P(X > x) = exp(−(x/scale)**shape)."""

    _node = continuous.Weibull

    def __init__(self, shape: Any, scale: Any = 1) -> None:
        self._draw(shape=shape, scale=scale)


class StudentT(Distribution):
    """Student's t, with df degrees of freedom."""

    _node = heavy.StudentT

    def __init__(self, df: Any) -> None:
        self._draw(df=df)


class FisherF(Distribution):
    """The ratio of two chi-squared variables, each over its degrees of freedom."""

    _node = heavy.FisherF

    def __init__(self, df1: Any, df2: Any) -> None:
        self._draw(df1=df1, df2=df2)


class Cauchy(Distribution):
    """Its quartiles are location ± scale. It has no mean."""

    _node = heavy.Cauchy

    def __init__(self, location: Any = 0, scale: Any = 1) -> None:
        self._draw(location=location, scale=scale)


class Pareto(Distribution):
    """P(X > x) = (minimum/x)**shape."""

    _node = heavy.Pareto

    def __init__(self, shape: Any, minimum: Any = 1) -> None:
        self._draw(shape=shape, minimum=minimum)


class Normal(Distribution):
    """Give the standard deviation, or `variance=`."""

    _node = continuous.Normal

    def __init__(self, mean: Any = 0, sd: Any = None, *, variance: Any = None) -> None:
        if variance is not None:
            if sd is not None:
                raise ModelError("give Normal either sd or variance=, not both.")
            spread = constants("Normal's variance", variance)
            sd = Expression(
                sympy.sqrt(spread.formula), required(spread.world, not_negative("Normal's variance", spread.formula))
            )
        self._draw(mean=mean, sd=1 if sd is None else sd)


class LogNormal(Distribution):
    """Its logarithm is Normal(mu, sigma)."""

    _needs: ClassVar = {"mu": finite, "sigma": not_negative}

    def __init__(self, mu: Any = 0, sigma: Any = 1) -> None:
        self._draw(mu=mu, sigma=sigma)

    def _formula(self, *parameters: Expr) -> Expr:
        return sympy.exp(continuous.Normal.once(*parameters))


class Categorical(Distribution):
    """`Categorical({value: probability})`. A value that is a string is a label."""

    def __init__(self, probabilities: Mapping[Any, Any]) -> None:
        if not isinstance(probabilities, Mapping) or not probabilities:
            raise ModelError("Categorical needs a dict from values to probabilities, such as {'a': 0.3, 'b': 0.7}.")
        values = list(probabilities)
        labels = None
        if any(isinstance(value, str) for value in values):
            labels = tuple(
                str(value) if isinstance(value, str) else constant("a value", value).formula for value in values
            )
            values = list(range(len(values)))
        law = mixture(list(zip(values, probabilities.values(), strict=True)))
        self._become(law.formula, [law], labels, law.fields)


class Tabulated(RandomVariable):
    """A law on the states of a chain, such as its stationary law. It stays an array, however many states there are."""

    @classmethod
    def of(cls, table: TransitionTable, world: World, fields: tuple[str, ...]) -> Tabulated:
        """`table` has one row."""
        values = table.values_at(lattice.Row.once(Payload(table), 0))
        return cls._bare(
            Point(*values) if len(values) > 1 else values[0], World((), world.requirements), table.labels, fields
        )

    def __repr__(self) -> str:
        rows = find(lattice.Row, self.formula)
        if not rows:
            return super().__repr__()
        table = rows[0].table
        shown = [
            f"{table.name(state)}: {brief(number(weight))}"
            for state, weight in zip(table.columns[:12], table.weights[:12], strict=True)
        ]
        return f"<law {{{', '.join(shown)}{', …' * (len(table.columns) > 12)}}}>"

    def pmf(self, value: Any) -> Any:
        rows = find(lattice.Row, self.formula)
        position = (
            None
            if not rows or (is_list(value) and not self.fields)
            else state_position(rows[0].table, value, self.fields)
        )
        if position is None:
            return super().pmf(value)
        table = rows[0].table
        entry = np.searchsorted(table.columns, position)
        if entry == len(table.columns) or table.columns[entry] != position:
            return sympy.S.Zero if table.weights.dtype == object else 0.0
        return number(table.weights[entry]) if table.weights.dtype == object else float(table.weights[entry])


def state_position(table: TransitionTable, state: Any, fields: tuple[str, ...]) -> int | None:
    """None if it is no state of the table. An unknown label is an error."""
    if table.labels is not None:
        return position_of(state, table.labels)
    state = coordinates_of(resolved(state), fields)
    point = tuple(constant("a state", part).formula for part in (state if is_list(state) else [state]))
    if not all(part.is_number for part in point):
        return None
    if table.states is None:
        return int(point[0]) if point[0].is_Integer and 0 <= point[0] < table.size else None
    if isinstance(table.states, tuple):
        wanted = point if len(point) > 1 else point[0]
        return table.states.index(wanted) if wanted in table.states else None
    matches = np.flatnonzero(
        np.isclose(table.states, [to_float(part) for part in point], rtol=1e-12, atol=0).all(axis=1)
    )
    return int(matches[0]) if len(matches) else None


def required(world: World, *requirements: Requirement) -> World:
    """A world that has these requirements too. Those on random values are left to the draws that use them."""
    return world.requiring(one for one in requirements if not is_random(one.holds))


def is_rest(weight: Any) -> bool:
    return isinstance(weight, str) and weight.strip().lower() == "rest"


def with_rest(weights: Sequence[Any]) -> list[Expression]:
    """Probabilities, of which one may be "rest"."""
    rests = [k for k, weight in enumerate(weights) if is_rest(weight)]
    if len(rests) > 1:
        raise ModelError('only one probability can be "rest".')
    parts = [constant(f"probability number {k + 1}", 0 if k in rests else weight) for k, weight in enumerate(weights)]
    for k in rests:
        parts[k] = Expression(1 - sympy.Add(*(part.formula for part in parts)))
    return parts


def pairs_in(name: str, pairs: Any, what: str) -> tuple[list[Any], list[Any]]:
    if not is_list(pairs) or not len(pairs) or not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        raise ModelError(f"{name} must be a list of ({what}) pairs.")
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def mixture(pairs: Any) -> RandomVariable:
    """The variable that takes each value with its probability. The values may be points, or variables themselves."""
    listed, weights = pairs_in("a law", pairs, "value, probability")
    chances = with_rest(weights)
    values = [
        [constant("a value", part) for part in (value if is_list(value) else [value])]
        for value in map(resolved, listed)
    ]
    if len(set(map(len, values))) > 1:
        raise ModelError("the values of a law must all have the same number of coordinates.")
    choice = lattice.Choice.once(*(chance.formula for chance in chances))
    world = required(
        World.join(part.world for part in (*chances, *(p for value in values for p in value))), *choice.requirements()
    )
    columns = [Select(choice, *(part.formula for part in column)) for column in zip(*values, strict=True)]
    if len(columns) == 1:
        return RandomVariable._of(columns[0], world)
    return RandomVariable._of(Point(*columns), world, None, numbered_fields(len(columns)))


def numbered_fields(count: int) -> tuple[str, ...]:
    return tuple(f"x{k}" for k in range(1, count + 1))


def law(name: str, value: Any) -> Expression:
    """An argument that is a law: a variable, a formula or pairs. Its draws come back fresh."""
    value = resolved(value)
    if isinstance(value, Mapping):
        value = Categorical(value)
    try:
        given = mixture(value) if is_list(value) else expression(value)._as_constant()
    except ModelError as error:
        raise type(error)(f"{name}: {error}") from None
    if contains(given.formula, Observation):
        raise ModelError(f"{name} must be a law, such as Normal(0, 1), and not a value of a process.")
    return Expression(independent_copy(given.formula, Fresh), given.world, given.labels, given.fields)
