"""Laws with a density."""

from __future__ import annotations

import sympy
from sympy import Expr, S, exp, oo

from procs.formulas.nodes import Equal, Less, Maximum, Minimum, Where
from procs.formulas.operations import normal_cdf
from procs.formulas.requirements import Requirement, finite, not_negative, positive
from procs.formulas.symbols import Internal
from procs.laws.draw import Draw


class Continuous(Draw):
    is_lattice = False


class Uniform(Continuous):
    """Parameters: low, high."""

    def requirements(self) -> list[Requirement]:
        low, high = self.parameters
        ordered = Requirement("Uniform's high − low", high - low, Less(low, high), "be above 0")
        return [finite("Uniform's low", low), finite("Uniform's high", high), ordered]

    def support(self) -> tuple[Expr, Expr]:
        return self.parameters[0], self.parameters[1]

    def density(self, x: Expr) -> Expr:
        low, high = self.parameters
        return 1 / (high - low)

    def mgf(self, s: Expr) -> Expr:
        low, high = self.parameters
        return (exp(s * high) - exp(s * low)) / (s * (high - low))

    def moment(self, order: int) -> Expr:
        low, high = self.parameters
        return sympy.Add(*(low**k * high ** (order - k) for k in range(order + 1))) / (order + 1)

    def cdf(self, x: Expr) -> Expr:
        low, high = self.parameters
        return Minimum(Maximum((x - low) / (high - low), 0), 1)

    def from_standard(self) -> Expr:
        low, high = self.parameters
        return low + (high - low) * Uniform.fresh(0, 1)


class Normal(Continuous):
    """Parameters: mean, standard deviation."""

    def requirements(self) -> list[Requirement]:
        mean, deviation = self.parameters
        return [finite("Normal's mean", mean), not_negative("Normal's sd", deviation)]

    def support(self) -> tuple[Expr, Expr]:
        return -oo, oo

    def density(self, x: Expr) -> Expr:
        mean, deviation = self.parameters
        return exp(-((x - mean) ** 2) / (2 * deviation**2)) / (deviation * sympy.sqrt(2 * sympy.pi))

    def mgf(self, s: Expr) -> Expr:
        mean, deviation = self.parameters
        return exp(mean * s + deviation**2 * s**2 / 2)

    def from_standard(self) -> Expr:
        mean, deviation = self.parameters
        return mean + deviation * Normal.fresh(0, 1)

    def cdf(self, x: Expr) -> Expr | None:
        mean, deviation = self.parameters
        return normal_cdf((x - mean) / deviation) if deviation.is_positive else None

    def certain_value(self) -> Expr:
        mean, deviation = self.parameters
        return Where(Equal(deviation, 0), mean, S.NaN)

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        mean, deviation = self.parameters
        return Normal(kind.new(), count * mean, sympy.sqrt(count) * deviation)


class Gamma(Continuous):
    """Parameters: shape, rate. Shape 1 is the exponential law."""

    def requirements(self) -> list[Requirement]:
        shape, rate = self.parameters
        return [positive("Gamma's shape", shape), positive("the rate of an Exponential or Gamma", rate)]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        shape, rate = self.parameters
        return rate**shape * x ** (shape - 1) * exp(-rate * x) / sympy.gamma(shape)

    def mgf(self, s: Expr) -> Expr:
        shape, rate = self.parameters
        return (rate / (rate - s)) ** shape

    def mgf_exists(self, s: Expr) -> Expr:
        return Less(s, self.parameters[1])

    def moment(self, order: int) -> Expr:
        shape, rate = self.parameters
        return sympy.Mul(*(shape + k for k in range(order))) / rate**order

    def from_standard(self) -> Expr | None:
        shape, rate = self.parameters
        return Gamma.fresh(1, 1) / rate if shape == 1 else None

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        shape, rate = self.parameters
        return Where(Equal(count, 0), 0, Gamma(kind.new(), count * shape, rate))

    def cdf(self, x: Expr) -> Expr | None:
        shape, rate = self.parameters
        return 1 - exp(-rate * Maximum(x, 0)) if shape == 1 else None


class Pareto(Continuous):
    """Parameters: shape, minimum."""

    def requirements(self) -> list[Requirement]:
        return [positive("Pareto's shape", self.parameters[0]), positive("Pareto's minimum", self.parameters[1])]

    def support(self) -> tuple[Expr, Expr]:
        return self.parameters[1], oo

    def density(self, x: Expr) -> Expr:
        shape, minimum = self.parameters
        return shape * minimum**shape / x ** (shape + 1)

    def mgf(self, s: Expr) -> Expr:
        shape, minimum = self.parameters
        return shape * (-s * minimum) ** shape * sympy.uppergamma(-shape, -s * minimum)

    def mgf_exists(self, s: Expr) -> Expr:
        return Less(s, 0)

    def moment(self, order: int) -> Expr:
        shape, minimum = self.parameters
        return Where(Less(order, shape), shape * minimum**order / (shape - order), oo)

    def from_standard(self) -> Expr:
        shape, minimum = self.parameters
        return minimum * exp(Gamma.fresh(1, 1) / shape)
