"""A draw from a law, as a node of a formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

import sympy
from sympy import Expr

from procs.formulas.nodes import TRUE, AllOf, AtMost, Node, Where, is_whole
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import Internal
from procs.formulas.trees import find, rewrite

MISSED_BY_BULK = 1e-70


class Once(Internal):
    """The identity of a draw that is made once a path."""


class Fresh(Internal):
    """The identity of a draw that is made again at every step or jump."""


class Draw(Node):
    """`Law(identity, *parameters)`. Two nodes with one identity are one random variable."""

    is_real = True
    is_lattice: ClassVar[bool]  # whether it takes whole values only
    has_moment_formulas: ClassVar[bool] = True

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

    def cdf(self, x: Expr) -> Expr | None:
        """For a continuous law that has one in closed form."""
        return None

    def float_density(self, x: Expr) -> Expr:
        """The density, in a form whose parts do not overflow a float."""
        return self.density(x)

    def bulk(self) -> tuple[Expr, Expr]:
        """The support, or if that is endless a range that misses a probability below `MISSED_BY_BULK`."""
        return self.support()

    def certain_value(self) -> Expr:
        """The draw's value where its parameters leave it only one, and nan elsewhere."""
        return sympy.S.NaN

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
        return sympy.S.Zero if inside == 0 else Where(inside, self.density(x), 0)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return sympy.S.Zero

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.support()[0].is_extended_nonnegative or None

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__}({printer.stringify(self.parameters, ', ')})"


def redraw(formula: Expr, chosen: Callable[[Draw], bool], kind: type[Internal]) -> Expr:
    """The formula with a new identity of this kind for each chosen draw."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Draw) and chosen(node):
            if node not in renamed:
                renamed[node] = node.func(kind.new(), *(rewrite(parameter, rule) for parameter in node.parameters))
            return renamed[node]
        return None

    renamed: dict[Expr, Expr] = {}
    return rewrite(formula, rule)


def independent_copy(formula: Expr, kind: type[Internal]) -> Expr:
    """Another variable with the same law. A draw that is only a parameter of other draws stays the one that it was."""
    outermost = set(find(Draw, formula, skip=Draw))
    return redraw(formula, outermost.__contains__, kind)
