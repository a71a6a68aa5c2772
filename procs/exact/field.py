"""Rational functions on FLINT's polynomials. Rational numbers stay `int` or `fmpq`, and mix with them freely."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr

from procs.errors import Declined
from procs.formulas.exact_values import RATIONAL, Value, from_formula, to_formula
from procs.formulas.trees import find

_GENERATORS = 32
_MOST_TERMS = 20_000  # FLINT cannot be interrupted, so a product's size is judged before it is formed
_RING = fmpq_mpoly_ctx.get(("g", _GENERATORS), "lex")
_ONE = _RING.constant(1)


class Ratio:
    """A quotient of polynomials in lowest terms."""

    __slots__ = ("bottom", "top")

    def __init__(self, top: Any, bottom: Any = _ONE) -> None:
        self.top, self.bottom = top, bottom

    def __add__(self, other: Any) -> Any:
        if type(other) is not Ratio:
            return Ratio(self.top + self.bottom * other, self.bottom)
        if self.bottom == other.bottom:
            return _reduced(self.top + other.top, self.bottom)
        common = self.bottom.gcd(other.bottom)
        own, theirs = self.bottom / common, other.bottom / common
        return _reduced(_times(self.top, theirs) + _times(other.top, own), _times(self.bottom, theirs))

    def __mul__(self, other: Any) -> Any:
        if type(other) is not Ratio:
            return Ratio(self.top * other, self.bottom) if other else 0
        return _reduced(_times(self.top, other.top), _times(self.bottom, other.bottom))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Ratio:
        return Ratio(-self.top, self.bottom)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * inverse(other)

    def __rtruediv__(self, other: Any) -> Any:
        return inverse(self) * other

    def __pow__(self, power: int) -> Any:
        return functools.reduce(operator.mul, [self if power > 0 else inverse(self)] * abs(power), 1)


def inverse(value: Any) -> Any:
    return _reduced(value.bottom, value.top, True) if type(value) is Ratio else 1 / fmpq(value)


def _times(one: Any, other: Any) -> Any:
    if len(one) * len(other) > 50 * _MOST_TERMS or max(len(one), len(other)) > _MOST_TERMS:
        raise Declined("its formula would have too many terms")
    return one * other


def _reduced(top: Any, bottom: Any, is_coprime: bool = False) -> Any:
    """A constant comes back as a number, so a `Ratio` is never 0."""
    if top.is_zero():
        return 0
    if not is_coprime and not bottom.is_one():
        common = top.gcd(bottom)
        top, bottom = top / common, bottom / common
    scale = bottom.leading_coefficient()
    if top.is_constant() and bottom.is_constant():
        return top.leading_coefficient() / scale
    return Ratio(top, bottom) if scale == 1 else Ratio(top / scale, bottom / scale)


def size(value: Any) -> int:
    """Roughly the cost of one operation on a value, in microseconds."""
    if type(value) is Ratio:
        return 10 + (len(value.top) + len(value.bottom)) ** 2 // 8
    words = (value.height_bits() if type(value) is fmpq else value.bit_length()) >> 6
    return 1 + words // 2 + words * words // 400


class Field:
    """Converts formulas. Whatever is not a sum, a product or a whole power is a generator."""

    def __init__(self, *formulas: Expr) -> None:
        """Among the exponentials in `formulas`, exp(2u) is known to be the square of exp(u)."""
        multiples: dict[Expr, list[Expr]] = {}
        for exponential in find(sympy.exp, *formulas):
            for count, unit in _terms_of(exponential):
                multiples.setdefault(unit, []).append(count)
        self.units = {unit: common for unit, counts in multiples.items() if (common := _common(counts))}
        self.generators: list[Expr] = []
        self.known: dict[Expr, Any] = {}

    def element(self, value: Value) -> Any:
        if type(value) in RATIONAL:
            return value
        if value not in self.known:
            self.known[value] = self._convert(value)
        return self.known[value]

    def _convert(self, formula: Expr) -> Any:
        if formula.is_Rational:
            return from_formula(formula)
        if formula.is_Add or formula.is_Mul:
            return functools.reduce(operator.add if formula.is_Add else operator.mul, map(self.element, formula.args))
        if formula.is_Pow and formula.exp.is_Integer and abs(formula.exp) < 1000:
            base = self.element(formula.base)
            return (base if type(base) is Ratio else fmpq(base)) ** int(formula.exp)
        if isinstance(formula, sympy.exp) and all(unit in self.units for _, unit in _terms_of(formula)):
            powers = [
                (sympy.exp(self.units[unit] * unit), count / self.units[unit]) for count, unit in _terms_of(formula)
            ]
            if powers != [(formula, 1)] and all(power.is_Integer for _, power in powers):
                return functools.reduce(operator.mul, (self.element(base) ** int(power) for base, power in powers))
        if len(self.generators) == _GENERATORS:
            raise Declined("its formula has too many different parts")
        self.generators.append(formula)
        return Ratio(_RING.gen(len(self.generators) - 1))

    def formula(self, value: Any) -> Expr:
        if type(value) is not Ratio:
            return to_formula(value)
        (top_scale, top), (bottom_scale, bottom) = self._product(value.top), self._product(value.bottom)
        return sympy.Mul(to_formula(top_scale / bottom_scale), *top, *(1 / factor for factor in bottom))

    def factors(self, value: Any) -> list[Expr]:
        """The irreducible factors of the numerator."""
        return [factor for factor, _ in self.factors_with_counts(value)]

    def factors_with_counts(self, value: Any) -> list[tuple[Expr, int]]:
        if type(value) is not Ratio:
            return []
        return [(self._polynomial(factor), int(count)) for factor, count in value.top.factor()[1]]

    def _product(self, polynomial: Any) -> tuple[Any, list[Expr]]:
        scale, factors = polynomial.factor() if len(polynomial) < 2000 else (fmpq(1), [(polynomial, 1)])
        if sum(len(factor) for factor, _ in factors) > 2 * len(polynomial) + 4:
            factors = [(polynomial / scale, 1)]
        parts = []
        for factor, power in factors:
            if factor.coeffs()[-1] < 0:  # 1 − p reads better than p − 1
                factor, scale = -factor, scale * (-1) ** int(power)
            parts.append(self._polynomial(factor) ** int(power))
        return scale, parts

    def _polynomial(self, polynomial: Any) -> Expr:
        return sympy.Add(
            *(
                sympy.Mul(
                    to_formula(scale),
                    *(g ** int(power) for g, power in zip(self.generators, powers, strict=False) if power),
                )
                for powers, scale in polynomial.terms()
            )
        )


def _terms_of(exponential: Expr) -> list[tuple[Expr, Expr]]:
    return [term.as_coeff_Mul(rational=True) for term in sympy.Add.make_args(sympy.expand_mul(exponential.exp))]


def _common(counts: list[Expr]) -> Expr | None:
    common = sympy.Rational(math.gcd(*(count.p for count in counts)), math.lcm(*(count.q for count in counts)))
    if not common or max(map(abs, counts)) > 64 * common:
        return None
    return -common if min(counts) < 0 else common


def simplified(formula: Expr) -> Expr:
    """In lowest terms, and factored."""
    if formula.is_Atom or formula.has(sympy.oo, -sympy.oo, sympy.nan, sympy.zoo):
        return formula
    field = Field(formula)
    try:
        return field.formula(field.element(formula))
    except (Declined, ZeroDivisionError):
        return formula
