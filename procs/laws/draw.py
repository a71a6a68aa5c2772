"""A draw from a law, as a node of a formula."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.lists import length_of
from procs.formulas.logarithms import FACTORIALS, log_of_factorials
from procs.formulas.nodes import TRUE, AllOf, AtMost, Equal, Maximum, Minimum, Node, Where, is_whole
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import Internal
from procs.formulas.trees import find, rewrite
from procs.laws.special import in_closed_form

MISSED_BY_BULK = 1e-70
_FAMILY = "one of "


class Once(Internal):
    """The identity of a draw that is made once a path."""

    @classmethod
    def family(cls) -> Callable[[], Self]:
        """A maker of identities for the draws behind one vector. They are redrawn together or not at all."""
        label = _FAMILY + cls.new().name
        return lambda: cls.new(label)


class Fresh(Internal):
    """The identity of a draw that is made again at every step or jump."""


class Draw(Node):
    """`Law(identity, *parameters)`. Two nodes with one identity are one random variable."""

    is_real = is_drawn = True
    is_lattice: ClassVar[bool]  # whether it takes whole values only
    has_moment_formulas: ClassVar[bool] = True
    has_mgf_formula: ClassVar[bool] = True

    @classmethod
    def eval(cls, identity: Any, *parameters: Expr) -> Expr | None:
        """With a list for a parameter, there is a draw for each item."""
        length = 0 if identity.length else length_of(sympy.Tuple(*parameters))
        return cls(identity.as_list(length), *parameters) if length else None

    @classmethod
    def once(cls, *parameters: Any) -> Self:
        return cls(Once.new(), *parameters)

    @classmethod
    def fresh(cls, *parameters: Any) -> Self:
        return cls(Fresh.new(), *parameters)

    @property
    def identity(self) -> Internal:
        return self.args[0]

    @property
    def parameters(self) -> tuple[Expr, ...]:
        return self.args[1:]

    @property
    def is_fresh(self) -> bool:
        return isinstance(self.identity, Fresh)

    def requirements(self) -> list[Requirement]:
        raise NotImplementedError

    def support(self) -> tuple[Expr, Expr]:
        """The least and the greatest value."""
        raise NotImplementedError

    def density(self, x: Expr) -> Expr:
        """The probability of x, or the density there, for x in the support."""
        raise NotImplementedError

    def mgf(self, s: Expr) -> Expr:
        """E exp(s·X), for s other than 0 where `mgf_exists`."""
        raise NotImplementedError

    def mgf_exists(self, s: Expr) -> Expr:
        return TRUE

    def moment(self, order: int) -> Expr:
        s = sympy.Dummy("s")
        return self.mgf(s).diff(s, order).subs(s, 0)

    def from_standard(self) -> Expr | None:
        """The draw as a formula in fresh standard uniforms, normals and exponentials; None if it needs a loop."""
        return None

    def tails(self, x: Expr) -> tuple[Expr, Expr] | None:
        """P(X ≤ x) and P(X > x), for x in the support and below its top. Each keeps its digits where it is small."""
        return None

    def quantile(self, below: Expr, above: Expr) -> Expr | None:
        """For a continuous law, the point that has these tails."""
        return None

    def cdf(self, x: Expr) -> Expr | None:
        """At any x, for a continuous law whose cdf is elementary."""
        low, high = self.support()
        tails = self.tails(Minimum(Maximum(x, low), high))
        try:
            cdf = None if tails is None else in_closed_form(tails[0])
        except Declined:
            return None
        return None if cdf is None or cdf.has(sympy.uppergamma) else cdf

    def log_density(self, x: Expr) -> Expr:
        """The logarithm of the density, as a sum whose terms do not overflow a float."""
        blanks, logarithm = _log_density(self.func, len(self.parameters))
        return _filled(logarithm, dict(zip(blanks, (x, *self.parameters), strict=True)))

    def float_density(self, x: Expr) -> Expr:
        """The density, in a form whose parts do not overflow a float."""
        return sympy.exp(self.log_density(x), evaluate=False)

    def bulk(self) -> tuple[Expr, Expr]:
        """The support, or if that is endless a range that misses a probability below `MISSED_BY_BULK`."""
        return self.support()

    def certain_value(self) -> Expr:
        """The draw's value where its parameters leave it only one, and nan elsewhere."""
        return S.NaN

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr | None:
        """The sum of `count` independent copies, in new draws of this kind; None if no law here is that sum."""
        return None

    def finite_values(self, most: int) -> range | None:
        """The values of a lattice draw that has at most this many."""
        low, high = self.support()
        if self.is_lattice and low.is_Integer and high.is_Integer and high - low < most:
            return range(int(low), int(high) + 1)
        return None

    def density_anywhere(self, x: Expr) -> Expr:
        low, high = self.support()
        inside = AllOf(AtMost(low, x), AtMost(x, high), is_whole(x) if self.is_lattice else TRUE)
        return S.Zero if inside == 0 else Where(inside, self.density(x), 0)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return S.Zero

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.support()[0].is_extended_nonnegative or None

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__}({printer.stringify(self.parameters, ', ')})"


@functools.cache
def _log_density(law: type[Draw], count: int) -> tuple[list[Expr], Expr]:
    """Stand-ins for the point and the parameters, and the log density in them."""
    x, *parameters = blanks = [sympy.Dummy(real=True) for _ in range(count + 1)]
    return blanks, _logarithm(law.once(*parameters).density(x))


def _logarithm(factor: Expr) -> Expr:
    """Inside the support no factor is negative, so this is a plain sum of terms, unlike `logarithms.log_size`."""
    if factor.is_Mul:
        return sympy.Add(*map(_logarithm, factor.args))
    if isinstance(factor, sympy.exp):
        return factor.exp
    if factor.is_Pow and factor.exp.is_number:
        return factor.exp * _logarithm(factor.base)
    if factor.is_Pow:
        return Where(Equal(factor.exp, 0), 0, factor.exp * sympy.log(Maximum(factor.base, 0)))  # 0⁰ is 1
    return log_of_factorials(factor) if isinstance(factor, FACTORIALS) else sympy.log(factor)


def _filled(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """A substitution that leaves logarithms as they are: sympy would write out the factorial in loggamma(10⁹)."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, sympy.loggamma | sympy.log):
            return values.get(node)
        inner = rewrite(node.args[0], rule)
        if inner == 0:
            return S.Infinity if isinstance(node, sympy.loggamma) else S.NegativeInfinity
        return node.func(inner, evaluate=inner == 1)

    return rewrite(formula, rule)


def redraw(formula: Expr, chosen: Callable[[Draw], bool], kind: type[Internal], length: int = 0) -> Expr:
    """The formula with a new identity of this kind for each chosen draw. With a length, each is that many draws."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Draw) and chosen(node):
            if node not in renamed:
                renamed[node] = node.func(
                    kind.new(length=length or node.identity.length),
                    *(rewrite(parameter, rule) for parameter in node.parameters),
                )
            return renamed[node]
        return None

    renamed: dict[Expr, Expr] = {}
    return rewrite(formula, rule)


def reunited(formula: Expr) -> Expr:
    """The formula with one node for each draw. Algebra on a part of it may have respelled a draw's parameters there."""
    draws = find(Draw, formula)
    if len({draw.identity for draw in draws}) == len(draws):
        return formula
    spellings: dict[Expr, Expr] = {}

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Draw):
            return None
        whole = node.func(node.identity, *(rewrite(parameter, rule) for parameter in node.parameters))
        return spellings.setdefault(sympy.expand(whole), whole)

    return rewrite(formula, rule)


def independent_copy(formula: Expr, kind: type[Internal]) -> Expr:
    """Another variable with the same law. A draw that is only a parameter of other draws stays the one that it was."""
    outermost = set(find(Draw, formula, skip=Draw))
    families = {draw.identity.label for draw in outermost if draw.identity.label.startswith(_FAMILY)}
    return redraw(formula, lambda draw: draw in outermost or draw.identity.label in families, kind)
