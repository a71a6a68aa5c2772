"""Laws with a density."""

from __future__ import annotations

import math

import sympy
from sympy import Expr, S, exp, oo
from sympy.functions.combinatorial.numbers import stirling

from procs.formulas.nodes import Equal, Less, Minimum, Where
from procs.formulas.operations import normal_cdf
from procs.formulas.requirements import Requirement, finite, not_negative, positive
from procs.formulas.symbols import Internal
from procs.formulas.trees import build, power
from procs.laws.draw import Draw
from procs.laws.special import (
    BetaBelow,
    BetaPoint,
    GammaAbove,
    GammaBelow,
    GammaPoint,
    NormalPoint,
    UniformSumBelow,
    beta_function,
    truncated_powers,
)

_SUMMED_UNIFORMS = range(6, 1001)  # fewer are better kept apart, where each can be integrated by itself
_MOST_EXPONENTIALS = 4  # a gamma that is the sum of this many is quicker to add up than to draw by rejection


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

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        low, high = self.parameters
        return (x - low) / (high - low), (high - x) / (high - low)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        low, high = self.parameters
        return low * above + high * below

    def from_standard(self) -> Expr:
        low, high = self.parameters
        return low + (high - low) * Uniform.fresh(0, 1)

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr | None:
        low, high = self.parameters
        if not (count.is_Integer and count in _SUMMED_UNIFORMS):
            return None
        return count * low + (high - low) * UniformSum(kind.new(), count)


class UniformSum(Continuous):
    """Irwin and Hall's law. Parameter: how many standard uniforms are added, at least 2."""

    has_mgf_formula = False

    def requirements(self) -> list[Requirement]:
        return []

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.parameters[0]

    def density(self, x: Expr) -> Expr:
        (count,) = self.parameters
        return truncated_powers(count, x, count - 1)

    def log_density(self, x: Expr) -> Expr:
        (count,) = self.parameters
        nearer = Minimum(x, count - x)
        return sympy.log(UniformSumBelow(count - 1, nearer) - UniformSumBelow(count - 1, nearer - 1))

    def moment(self, order: int) -> Expr:
        (count,) = self.parameters
        return stirling(count + order, count) / sympy.binomial(count + order, order)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        (count,) = self.parameters
        return UniformSumBelow(count, x), UniformSumBelow(count, count - x)

    def from_standard(self) -> Expr:
        return sympy.Add(*(Uniform.fresh(0, 1) for _ in range(self.parameters[0])))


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

    def moment(self, order: int) -> Expr:
        """The central moment of an even order k is deviationᵏ·1·3⋯(k − 1)."""
        mean, deviation = self.parameters
        counts = {k: math.comb(order, k) * math.prod(range(1, k, 2)) for k in range(0, order + 1, 2)}
        return sympy.Add(*(count * mean ** (order - k) * deviation**k for k, count in counts.items()))

    def from_standard(self) -> Expr:
        mean, deviation = self.parameters
        return mean + deviation * Normal.fresh(0, 1)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        mean, deviation = self.parameters
        return normal_cdf((x - mean) / deviation), normal_cdf((mean - x) / deviation)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        mean, deviation = self.parameters
        return mean + deviation * NormalPoint(below, above)

    def cdf(self, x: Expr) -> Expr | None:
        return super().cdf(x) if self.parameters[1].is_positive else None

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
        return power(rate, shape) * power(x, shape - 1) * exp(-rate * x) / build(sympy.gamma, shape)

    def mgf(self, s: Expr) -> Expr:
        shape, rate = self.parameters
        return power(rate / (rate - s), shape)

    def mgf_exists(self, s: Expr) -> Expr:
        return Less(s, self.parameters[1])

    def moment(self, order: int) -> Expr:
        shape, rate = self.parameters
        return sympy.Mul(*(shape + k for k in range(order))) / rate**order

    def from_standard(self) -> Expr | None:
        shape, rate = self.parameters
        if (2 * shape).is_Integer and 0 < shape <= _MOST_EXPONENTIALS:
            half = S.Zero if shape.is_Integer else Normal.fresh(0, 1) ** 2 / 2
            return sympy.Add(half, *(Gamma.fresh(1, 1) for _ in range(int(shape)))) / rate
        if shape.is_number and 0 < shape < 1:
            larger, shrink = _boosted(shape)
            return larger * exp(shrink) / rate
        return None

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        shape, rate = self.parameters
        return Where(Equal(count, 0), 0, Gamma(kind.new(), count * shape, rate))

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        shape, rate = self.parameters
        return GammaBelow(shape, rate * x), GammaAbove(shape, rate * x)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        shape, rate = self.parameters
        return GammaPoint(shape, below, above) / rate


def _boosted(shape: Expr) -> tuple[Expr, Expr]:
    """A fresh gamma as g·exp(e), where g cannot underflow: Gamma(a) is Gamma(a + 1)·U^(1/a)."""
    if shape.is_number and shape >= 1:
        return Gamma.fresh(shape, 1), S.Zero
    return Gamma.fresh(shape + 1, 1), -Gamma.fresh(1, 1) / shape


def gamma_ratio(top: Expr, bottom: Expr) -> Expr:
    """The ratio of fresh gammas with these shapes."""
    (above, rise), (below, fall) = _boosted(top), _boosted(bottom)
    return above / below * exp(rise - fall)


class Beta(Continuous):
    """Parameters: a, b."""

    has_mgf_formula = False

    def requirements(self) -> list[Requirement]:
        return [positive("Beta's a", self.parameters[0]), positive("Beta's b", self.parameters[1])]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, S.One

    def density(self, x: Expr) -> Expr:
        a, b = self.parameters
        return power(x, a - 1) * power(1 - x, b - 1) / beta_function(a, b)

    def moment(self, order: int) -> Expr:
        a, b = self.parameters
        return sympy.Mul(*((a + k) / (a + b + k) for k in range(order)))

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        a, b = self.parameters
        return BetaBelow(a, b, x, 1 - x), BetaBelow(b, a, 1 - x, x)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        return BetaPoint(*self.parameters, below, above)

    def from_standard(self) -> Expr:
        a, b = self.parameters
        return 1 / (1 + gamma_ratio(b, a))


class Weibull(Continuous):
    """Parameters: shape, scale. (X/scale)**shape is a standard exponential."""

    has_mgf_formula = False

    def requirements(self) -> list[Requirement]:
        return [positive("Weibull's shape", self.parameters[0]), positive("Weibull's scale", self.parameters[1])]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        shape, scale = self.parameters
        return shape / scale * power(x / scale, shape - 1) * exp(-power(x / scale, shape))

    def moment(self, order: int) -> Expr:
        shape, scale = self.parameters
        return scale**order * build(sympy.gamma, 1 + order / shape)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        shape, scale = self.parameters
        return GammaBelow(1, power(x / scale, shape)), GammaAbove(1, power(x / scale, shape))

    def quantile(self, below: Expr, above: Expr) -> Expr:
        shape, scale = self.parameters
        return scale * GammaPoint(1, below, above) ** (1 / shape)

    def from_standard(self) -> Expr:
        shape, scale = self.parameters
        return scale * Gamma.fresh(1, 1) ** (1 / shape)
