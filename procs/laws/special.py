"""The special functions in which laws state their tails and quantiles.

Each is evaluated by SciPy, and has a closed form for some arguments. A probability comes with its complement, since
the smaller of the two holds the digits.
"""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.nodes import Maximum, Node
from procs.formulas.trees import build, find, parameters, power, rewrite

_MOST_TERMS = 200


class Special(Node):
    cost: ClassVar[int] = 60  # of one value, in multiplications

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        """On arrays. `special` is SciPy's module of that name."""
        raise NotImplementedError

    def closed_form(self) -> Expr | None:
        return None


def in_closed_form(formula: Expr) -> Expr:
    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Special):
            return None
        closed = node.func(*map(in_closed_form, node.args)).closed_form()
        if closed is None:
            raise Declined("its cdf or its quantile has no closed form")
        return closed

    return rewrite(formula, rule)


def beta_function(a: Expr, b: Expr) -> Expr:
    return build(sympy.gamma, a) * build(sympy.gamma, b) / build(sympy.gamma, a + b)


def _is_short(count: Expr) -> bool:
    return bool(count.is_Integer and 0 < count <= _MOST_TERMS)


class GammaAbove(Special):
    """`GammaAbove(shape, x)` is P(Gamma(shape, 1) > x)."""

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        return special.gammaincc(*arguments)

    def closed_form(self) -> Expr | None:
        shape, x = self.args
        if _is_short(shape):
            return sympy.exp(-x) * sympy.Add(*(power(x, S(k)) / sympy.factorial(k) for k in range(shape)))
        if shape.is_number and shape > _MOST_TERMS:
            return None
        return sympy.uppergamma(shape, x) / sympy.gamma(shape)


class GammaBelow(Special):
    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        return special.gammainc(*arguments)

    def closed_form(self) -> Expr | None:
        above = GammaAbove(*self.args).closed_form()
        return None if above is None else 1 - above


class GammaPoint(Special):
    """`GammaPoint(shape, below, above)` is where Gamma(shape, 1) has these tails."""

    cost = 300

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        shape, below, above = arguments
        if np.all(shape == 1):
            return np.where(below < above, -np.log1p(-below), -np.log(above))
        return _from_the_smaller(special.gammaincinv, special.gammainccinv, *arguments)

    def closed_form(self) -> Expr | None:
        shape, below, above = self.args
        return -sympy.log(above) if shape == 1 else sympy.erfinv(below) ** 2 if shape == S.Half else None


class BetaBelow(Special):
    """`BetaBelow(a, b, p, q)` is P(Beta(a, b) ≤ p/(p + q)). Its complement is `BetaBelow(b, a, q, p)`."""

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        a, b, p, q = arguments
        return np.where(p < q, special.betainc(a, b, 1 / (1 + q / p)), special.betaincc(b, a, 1 / (1 + p / q)))

    def closed_form(self) -> Expr | None:
        a, b, p, q = self.args
        x, y = p / (p + q), q / (p + q)
        if any(shape.is_number and shape > 10 * _MOST_TERMS for shape in (a, b)):
            return None
        if _is_short(b) and not (_is_short(a) and a < b):
            terms = (sympy.rf(a, k) / sympy.factorial(k) * power(y, S(k)) for k in range(b))
            return power(x, a) * sympy.Add(*terms)
        if _is_short(a):
            return 1 - in_closed_form(BetaBelow(b, a, q, p))
        if parameters(a, b) and not find(Node, a, b):  # a symbol leaves no numeric route to fall back on
            return sympy.betainc_regularized(a, b, 0, x)
        if not (_is_short(a + S.Half) and _is_short(b + S.Half)):
            return None

        def step(a: Expr, b: Expr) -> Expr:
            """It is a·(I(a, b) − I(a + 1, b)), and b·(I(a, b + 1) − I(a, b))."""
            return power(x, a) * power(y, b) / beta_function(a, b)

        return (
            2 * sympy.asin(sympy.sqrt(x)) / sympy.pi
            - sympy.Add(*(step(k + S.Half, S.Half) / (k + S.Half) for k in range(a - S.Half)))
            + sympy.Add(*(step(a, k + S.Half) / (k + S.Half) for k in range(b - S.Half)))
        )


class BetaPoint(Special):
    """`BetaPoint(a, b, below, above)` is where Beta(a, b) has these tails."""

    cost = 300

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        return _from_the_smaller(special.betaincinv, special.betainccinv, *arguments)

    def closed_form(self) -> Expr | None:
        a, b, below, above = self.args
        if a == b == S.Half:
            return sympy.sin(sympy.pi * below / 2) ** 2
        if a == b and below == above:
            return S.Half
        return power(below, 1 / a) if b == 1 else 1 - power(above, 1 / b) if a == 1 else None


class StudentBelow(Special):
    """`StudentBelow(df, x)` is P(StudentT(df) ≤ x)."""

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        return special.stdtr(*arguments)

    def closed_form(self) -> Expr | None:
        df, x = self.args
        if x == 0 or not _is_short(df):
            return S.Half if x == 0 else None
        # With x = √df·tan θ the density is a power of cos θ, which integration by parts lowers by two at a time.
        squared_cosine, first = df / (df + x**2), df % 2
        series, term = S.Zero, S.One
        for k in range(first + 2, df + 1, 2):
            series, term = series + term, term * squared_cosine * (k - 1) / k
        if first:
            return S.Half + (sympy.atan(x / sympy.sqrt(df)) + x * sympy.sqrt(df) / (df + x**2) * series) / sympy.pi
        return S.Half + x / sympy.sqrt(df + x**2) * series / 2


class StudentPoint(Special):
    """`StudentPoint(df, below, above)` is where StudentT(df) has these tails."""

    cost = 300

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        df, below, above = arguments
        return np.copysign(special.stdtrit(df, np.minimum(below, above)), below - above)

    def closed_form(self) -> Expr | None:
        df, below, above = self.args
        if df == 2 or below == above:
            return (below - above) / sympy.sqrt(2 * below * above)
        return sympy.tan(sympy.pi * (below - above) / 2) if df == 1 else None


class NormalPoint(Special):
    """`NormalPoint(below, above)` is where the standard normal has these tails."""

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        below, above = arguments
        return np.copysign(special.ndtri(np.minimum(below, above)), below - above)

    def closed_form(self) -> Expr | None:
        below, above = self.args
        if below.is_number and min(below, above) < S(10) ** -15:  # sympy rounds erfinv's argument before it inverts
            return None
        return sympy.sqrt(2) * sympy.erfinv(below - above)


class UniformSumBelow(Special):
    """`UniformSumBelow(n, x)` is the probability that n standard uniforms total at most x."""

    cost = 2000

    @staticmethod
    def numerically(special: Any, *arguments: Any) -> Any:
        """Fₙ(x) = (x·Fₙ₋₁(x) + (n − x)·Fₙ₋₁(x − 1))/n has no terms that cancel."""
        count, x = int(arguments[0]), arguments[1]
        points = np.add.outer(-np.arange(count), x)
        below = np.clip(points, 0, 1)
        for n in range(2, count + 1):
            points = points[:-1]
            below = np.where(points >= n, 1.0, (points * below[:-1] + (n - points) * below[1:]) / n)
        return below[0]

    def closed_form(self) -> Expr | None:
        count, x = self.args
        return truncated_powers(count, x, count)


def truncated_powers(count: Expr, x: Expr, order: Expr) -> Expr:
    """By inclusion and exclusion over the corners of the unit cube."""
    terms = ((-1) ** k * sympy.binomial(count, k) * power(Maximum(x - k, 0), order) for k in range(count))
    return sympy.Add(*terms) / sympy.factorial(order)


def _from_the_smaller(by_below: Any, by_above: Any, *arguments: Any) -> Any:
    *shapes, below, above = np.broadcast_arrays(*arguments)
    points, is_low = np.empty(below.shape), below < above
    for inverse, tail, chosen in ((by_below, below, is_low), (by_above, above, ~is_low)):
        points[chosen] = inverse(*(shape[chosen] for shape in shapes), tail[chosen])
    return points
