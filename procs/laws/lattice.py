"""Laws on whole numbers."""

from __future__ import annotations

import itertools
from typing import Any

import sympy
from sympy import Expr, S, exp, oo

from procs.formulas.nodes import AllOf, AtMost, Less, Select, Where
from procs.formulas.requirements import Requirement, not_negative, probability, whole
from procs.formulas.trees import build, power
from procs.laws.continuous import Gamma, Uniform
from procs.laws.draw import Draw

TOTAL_TOLERANCE = sympy.Rational(1, 10**12)


class Lattice(Draw):
    is_lattice = True
    is_integer = True


class Choice(Lattice):
    """A position 0, 1, …, with one parameter for the probability of each."""

    def requirements(self) -> list[Requirement]:
        total = sympy.Add(*self.parameters)
        is_one = AtMost(sympy.Abs(sympy.expand(total) - 1), TOTAL_TOLERANCE)
        each = [probability(f"probability number {k}", weight) for k, weight in enumerate(self.parameters, 1)]
        return [*each, Requirement("the total of the probabilities", total, is_one, "be 1")]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, sympy.Integer(len(self.parameters) - 1)

    def density(self, x: Expr) -> Expr:
        return Select(x, *self.parameters)

    def mgf(self, s: Expr) -> Expr:
        return sympy.Add(*(weight * exp(s * k) for k, weight in enumerate(self.parameters)))

    def from_standard(self) -> Expr:
        uniform = Uniform.fresh(0, 1)
        return sympy.Add(*(AtMost(total, uniform) for total in itertools.accumulate(self.parameters[:-1])))


class Row(Lattice):
    """The next state of a matrix. Parameters: the `TransitionTable` as a payload, and the position of the row."""

    @property
    def table(self) -> Any:
        return self.parameters[0].content

    def requirements(self) -> list[Requirement]:
        return self.table.requirements()

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, sympy.Integer(self.table.size - 1)

    def density(self, x: Expr) -> Expr:
        rows = (Select(x, *self.table.dense_row(k)) for k in range(self.table.size))
        return Select(self.parameters[1], *rows)


class Binomial(Lattice):
    """Parameters: trials, probability. One trial is Bernoulli's law."""

    def requirements(self) -> list[Requirement]:
        trials, chance = self.parameters
        return [not_negative("Binomial's n", trials), whole("Binomial's n", trials), probability("p", chance)]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.parameters[0]

    def density(self, x: Expr) -> Expr:
        trials, chance = self.parameters
        return build(sympy.binomial, trials, x) * power(chance, x) * power(1 - chance, trials - x)

    def mgf(self, s: Expr) -> Expr:
        trials, chance = self.parameters
        return power(1 - chance + chance * exp(s), trials)

    def from_standard(self) -> Expr | None:
        trials, chance = self.parameters
        return Less(Uniform.fresh(0, 1), chance) if trials == 1 else None


class DiscreteUniform(Lattice):
    """Parameters: low, high; both are possible."""

    def requirements(self) -> list[Requirement]:
        low, high = self.parameters
        ends = [whole("DiscreteUniform's low", low), whole("DiscreteUniform's high", high)]
        return [*ends, not_negative("DiscreteUniform's high − low", high - low)]

    def support(self) -> tuple[Expr, Expr]:
        return self.parameters[0], self.parameters[1]

    def density(self, x: Expr) -> Expr:
        low, high = self.parameters
        return 1 / (high - low + 1)

    def mgf(self, s: Expr) -> Expr:
        low, high = self.parameters
        return (exp(s * (high + 1)) - exp(s * low)) / ((exp(s) - 1) * (high - low + 1))

    def moment(self, order: int) -> Expr:
        low, high = self.parameters
        x = sympy.Dummy("x")
        total = sympy.bernoulli(order + 1, x) / (order + 1)  # Faulhaber: its differences are the powers
        return sympy.cancel((total.subs(x, high + 1) - total.subs(x, low)) / (high - low + 1))

    def from_standard(self) -> Expr:
        low, high = self.parameters
        return low + sympy.floor((high - low + 1) * Uniform.fresh(0, 1))


class Geometric(Lattice):
    """The failures before the first success. Parameter: the probability of success."""

    def requirements(self) -> list[Requirement]:
        (chance,) = self.parameters
        return [Requirement("Geometric's p", chance, AllOf(Less(0, chance), AtMost(chance, 1)), "lie in (0, 1]")]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        (chance,) = self.parameters
        return chance * power(1 - chance, x)

    def mgf(self, s: Expr) -> Expr:
        (chance,) = self.parameters
        return chance / (1 - (1 - chance) * exp(s))

    def mgf_exists(self, s: Expr) -> Expr:
        return Less((1 - self.parameters[0]) * exp(s), 1)

    def from_standard(self) -> Expr:
        (chance,) = self.parameters
        return Where(Less(chance, 1), sympy.floor(-Gamma.fresh(1, 1) / sympy.log(1 - chance)), 0)


class Poisson(Lattice):
    """Parameter: the mean."""

    def requirements(self) -> list[Requirement]:
        return [not_negative("Poisson's mean", self.parameters[0])]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        (mean,) = self.parameters
        return exp(-mean) * power(mean, x) / build(sympy.factorial, x)

    def mgf(self, s: Expr) -> Expr:
        return exp(self.parameters[0] * (exp(s) - 1))
