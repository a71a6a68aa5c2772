"""Continuous laws whose tails fall like a power, so that their higher moments are infinite or do not exist."""

from __future__ import annotations

import sympy
from sympy import Expr, S, exp, oo, pi

from procs.formulas.nodes import Equal, Less, Where
from procs.formulas.requirements import Requirement, finite, positive
from procs.formulas.symbols import Internal
from procs.formulas.trees import power
from procs.laws.continuous import Continuous, Gamma, Uniform, gamma_ratio
from procs.laws.special import BetaBelow, BetaPoint, StudentBelow, StudentPoint, beta_function


class HeavyTailed(Continuous):
    has_mgf_formula = False


class Pareto(HeavyTailed):
    """Parameters: shape, minimum."""

    has_mgf_formula = True

    def requirements(self) -> list[Requirement]:
        return [positive("Pareto's shape", self.parameters[0]), positive("Pareto's minimum", self.parameters[1])]

    def support(self) -> tuple[Expr, Expr]:
        return self.parameters[1], oo

    def density(self, x: Expr) -> Expr:
        shape, minimum = self.parameters
        return shape * power(minimum, shape) / power(x, shape + 1)

    def mgf(self, s: Expr) -> Expr:
        shape, minimum = self.parameters
        return shape * (-s * minimum) ** shape * sympy.uppergamma(-shape, -s * minimum)

    def mgf_exists(self, s: Expr) -> Expr:
        return Less(s, 0)

    def moment(self, order: int) -> Expr:
        shape, minimum = self.parameters
        return Where(Less(order, shape), shape * minimum**order / (shape - order), oo)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        shape, minimum = self.parameters
        return 1 - power(minimum / x, shape), power(minimum / x, shape)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        shape, minimum = self.parameters
        return minimum * power(above, -1 / shape)

    def from_standard(self) -> Expr:
        shape, minimum = self.parameters
        return minimum * exp(Gamma.fresh(1, 1) / shape)


class Cauchy(HeavyTailed):
    """Parameters: location, scale."""

    def requirements(self) -> list[Requirement]:
        return [finite("Cauchy's location", self.parameters[0]), positive("Cauchy's scale", self.parameters[1])]

    def support(self) -> tuple[Expr, Expr]:
        return -oo, oo

    def density(self, x: Expr) -> Expr:
        location, scale = self.parameters
        return scale / (pi * (scale**2 + (x - location) ** 2))

    def moment(self, order: int) -> Expr:
        return S.NaN if order % 2 else oo

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        location, scale = self.parameters
        return StudentBelow(1, (x - location) / scale), StudentBelow(1, (location - x) / scale)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        location, scale = self.parameters
        return location + scale * StudentPoint(1, below, above)

    def from_standard(self) -> Expr:
        (location, scale), angle = self.parameters, pi * Uniform.fresh(0, 1)
        return location + scale * sympy.cos(angle) / sympy.sin(angle)

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        location, scale = self.parameters
        return Where(Equal(count, 0), 0, Cauchy(kind.new(), count * location, count * scale))


class StudentT(HeavyTailed):
    """Parameter: the degrees of freedom."""

    def requirements(self) -> list[Requirement]:
        return [positive("StudentT's df", self.parameters[0])]

    def support(self) -> tuple[Expr, Expr]:
        return -oo, oo

    def density(self, x: Expr) -> Expr:
        (df,) = self.parameters
        return power(1 + x**2 / df, -(df + 1) / 2) / (sympy.sqrt(df) * beta_function(df / 2, S.Half))

    def moment(self, order: int) -> Expr:
        (df,) = self.parameters
        if order % 2:
            return Where(Less(order, df), 0, S.NaN)
        return Where(Less(order, df), sympy.Mul(*(df * (k - 1) / (df - k) for k in range(2, order + 1, 2))), oo)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        return StudentBelow(*self.parameters, x), StudentBelow(*self.parameters, -x)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        return StudentPoint(*self.parameters, below, above)

    def from_standard(self) -> Expr:
        """Bailey's polar method (1994): a coordinate of a point whose squared radius is df·(U^(−2/df) − 1)."""
        (df,) = self.parameters
        size = Gamma.fresh(1, 1) / df
        shrink = Where(Less(size, S(10) ** -6), 2 * size * (1 - size), 1 - exp(-2 * size))
        return exp(size) * sympy.sqrt(df * shrink) * sympy.cos(pi * Uniform.fresh(0, 1))


class FisherF(HeavyTailed):
    """Parameters: the degrees of freedom above and below."""

    def requirements(self) -> list[Requirement]:
        return [positive("FisherF's df1", self.parameters[0]), positive("FisherF's df2", self.parameters[1])]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        top, bottom = self.parameters
        shape = power(x, top / 2 - 1) * power(1 + top * x / bottom, -(top + bottom) / 2)
        return power(top / bottom, top / 2) * shape / beta_function(top / 2, bottom / 2)

    def moment(self, order: int) -> Expr:
        top, bottom = self.parameters
        factors = (bottom * (top + 2 * k) / (top * (bottom - 2 * k - 2)) for k in range(order))
        return Where(Less(2 * order, bottom), sympy.Mul(*factors), oo)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        top, bottom = self.parameters
        return BetaBelow(top / 2, bottom / 2, top * x, bottom), BetaBelow(bottom / 2, top / 2, bottom, top * x)

    def quantile(self, below: Expr, above: Expr) -> Expr:
        top, bottom = self.parameters
        odds = BetaPoint(top / 2, bottom / 2, below, above) / BetaPoint(bottom / 2, top / 2, above, below)
        return bottom / top * odds

    def from_standard(self) -> Expr:
        top, bottom = self.parameters
        return bottom / top * gamma_ratio(top / 2, bottom / 2)
