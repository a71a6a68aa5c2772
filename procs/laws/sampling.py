"""The two draws that make a chain a sampler. Each holds the target, so a sampler is known by its rule alone."""

from __future__ import annotations

import functools

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.formulas.logarithms import Exp, logarithm, support_of
from procs.formulas.nodes import AllOf, AnyOf, AtMost, Equal, Less, Maximum, Minimum, Not, Where
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import State
from procs.formulas.trees import find, substitute
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.laws.lattice import Choice, Lattice
from procs.laws.regions import bounding_box

_MOST_LISTED, _MOST_SIDE_BY_SIDE = 64, 8  # values of a conditional: written out in a formula, and in a kernel
_NEVER_NEGATIVE = 'a target is finite, and 0 outside its support: write "... if x > 0 else 0"'


def _is_defined(log_height: Expr) -> Expr:
    if isinstance(log_height, Where) and log_height.args[2] is -oo:
        return AnyOf(Not(log_height.args[0]), _is_defined(log_height.args[1]))
    return Less(log_height, oo)


def defined(subject: str, log_height: Expr) -> Requirement:
    need = f"be a number or -oo ({_NEVER_NEGATIVE})"
    return Requirement(f"the logarithm of the target {subject}", log_height, _is_defined(log_height), need)


def inside_support(log_height: Expr) -> Requirement:
    need = "be finite (start where the target is above 0)"
    return Requirement(
        "the logarithm of the target at the start", log_height, AllOf(Less(-oo, log_height), Less(log_height, oo)), need
    )


class Accept(Lattice):
    """1 if a proposal is accepted.

    Parameters: the target at the proposed point y and at the present one x, and log q(x | y) − log q(y | x).
    """

    has_moment_formulas = False

    @property
    def logarithms(self) -> tuple[Expr, Expr]:
        return logarithm(self.parameters[0]), logarithm(self.parameters[1])

    def requirements(self) -> list[Requirement]:
        (new, old), correction = self.logarithms, self.parameters[2]
        need = "have a value (the proposal must be a law at both points)"
        ratio = Requirement("the Hastings ratio", correction, Where(Less(-oo, new), AtMost(correction, oo), 1), need)
        return [inside_support(old), defined("at a proposed point", new), ratio]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, S.One

    def density(self, x: Expr) -> Expr:
        new, old, correction = self.parameters
        chance = Where(Less(0, new), Minimum(1, new / old * Exp(correction)), 0)
        return Where(Equal(x, 1), chance, 1 - chance)

    def float_density(self, x: Expr) -> Expr:
        new, old = self.logarithms
        chance = Where(Less(-oo, new), Exp(Minimum(0, new - old + self.parameters[2])), 0)
        return Where(Equal(x, 1), chance, 1 - chance)

    def from_standard(self) -> Expr:
        new, old = self.logarithms
        return Less(old - new - self.parameters[2], Gamma.fresh(1, 1))


class Conditional(Lattice):
    """A whole number, with probabilities in proportion to a weight.

    Parameters: the weight, the symbol that stands for the number in it, and a number whose weight is not 0.
    """

    has_moment_formulas = False

    def weight(self, x: Expr) -> Expr:
        return substitute(self.parameters[0], {self.parameters[1]: x})

    def log_weight(self, x: Expr) -> Expr:
        return substitute(logarithm(self.parameters[0]), {self.parameters[1]: x})

    def requirements(self) -> list[Requirement]:
        present = [inside_support(self.log_weight(self.parameters[2]))]
        if (values := self.finite_values(_MOST_SIDE_BY_SIDE)) is not None:
            return [*present, defined("near this state", self.highest(values))]
        need = (
            f"be found among 65,536 values that hold all of its mass ({_NEVER_NEGATIVE}; and its tails must be light)"
        )
        return [*present, Requirement("a draw from the target's conditional law", self, Less(self, oo), need)]

    def highest(self, values: range) -> Expr:
        return Maximum(*(self.log_weight(sympy.Integer(k)) for k in values))

    def support(self) -> tuple[Expr, Expr]:
        return _range_of(*self.parameters[:2])

    def listed(self) -> range:
        if (values := self.finite_values(_MOST_LISTED)) is None:
            raise Declined("a conditional law in it has too many values to list")
        return values

    def density(self, x: Expr) -> Expr:
        return self.weight(x) / sympy.Add(*(self.weight(sympy.Integer(k)) for k in self.listed()))

    def float_density(self, x: Expr) -> Expr:
        top = self.highest(self.listed())
        total = sympy.Add(*(Exp(self.log_weight(sympy.Integer(k)) - top) for k in self.listed()))
        return Exp(self.log_weight(x) - top) / total

    def from_standard(self) -> Expr | None:
        if (values := self.finite_values(_MOST_SIDE_BY_SIDE)) is None:
            return None
        return values[0] + Choice.fresh(*(self.float_density(sympy.Integer(k)) for k in values))


@functools.lru_cache(maxsize=256)
def _range_of(weight: Expr, x: Expr) -> tuple[Expr, Expr]:
    inside = support_of(logarithm(weight))
    low, high = bounding_box(inside, [x, *find(State | Draw, inside, skip=Draw)])[x]
    return sympy.ceiling(low), sympy.floor(high)
