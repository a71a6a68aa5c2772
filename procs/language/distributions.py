"""Distributions. An instance is a random variable of its own; where a law is expected, it stands for fresh draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import sympy
from sympy import Expr

from procs.errors import ModelError
from procs.formulas.nodes import AtMost, Where
from procs.formulas.operations import is_list
from procs.formulas.requirements import Requirement, checked, finite, not_negative, positive
from procs.formulas.trees import contains, find, parameters, substitute
from procs.language.expressions import (
    VOCABULARY,
    Expression,
    constant,
    constants,
    expression,
    required,
    resolved,
)
from procs.language.mixtures import mixture
from procs.language.variables import RandomVariable
from procs.laws import continuous, heavy, lattice
from procs.laws.draw import Draw, Fresh, independent_copy
from procs.laws.guards import draw_requirements
from procs.model.dynamics import World
from procs.model.monitors import Observation

Need = Callable[[str, Expr], Requirement]


class Distribution(RandomVariable):
    _node: ClassVar[type[Draw]]
    _needs: ClassVar[Mapping[str, Need]] = {}  # of parameters that the node knows by other names

    def __init_subclass__(cls) -> None:
        if not cls.__name__.startswith("_"):
            VOCABULARY[cls.__name__] = cls

    def _draw(self, **given: Any) -> None:
        """Become one draw of this class's law, with these parameters."""
        parts = [constants(f"{type(self).__name__}'s {name}", value, of_a_law=True) for name, value in given.items()]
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
            spread = constants("Normal's variance", variance, of_a_law=True)
            world = required(spread.world, not_negative("Normal's variance", spread.formula))
            sd = Expression(_deviation(spread.formula), world)
        self._draw(mean=mean, sd=1 if sd is None else sd)


def _deviation(variance: Expr) -> Expr:
    """sympy takes a root to be real. So a random variance that may be negative is left so there, and is refused."""
    signs = {draw: sympy.Dummy(positive=draw.is_extended_nonnegative) for draw in find(Draw, variance, skip=Draw)}
    is_doubtful = signs and not parameters(variance) and not substitute(variance, signs).is_nonnegative
    if is_doubtful or contains(variance, Observation):
        return Where(AtMost(0, variance), sympy.sqrt(variance), variance)
    return sympy.sqrt(variance)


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
