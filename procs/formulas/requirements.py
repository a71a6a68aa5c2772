"""What a value must satisfy. A requirement is a formula, so it can be tested again after `subs`, or in any state."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import attrs
from sympy import Expr, oo

from procs.errors import ModelError
from procs.formulas.nodes import FALSE, AllOf, AtMost, Less, is_whole
from procs.formulas.printing import brief


@attrs.frozen
class Requirement:
    subject: str
    value: Expr
    holds: Expr
    need: str

    def rewritten(self, change: Callable[[Expr], Expr]) -> Requirement:
        return attrs.evolve(self, value=change(self.value), holds=change(self.holds))

    def error(self, value: object, place: str = "") -> ModelError:
        return ModelError(f"{self.subject} must {self.need}, but it is {brief(value)}{place}.")

    def check(self) -> None:
        if self.holds is FALSE or (self.value.is_number and not self.value.is_extended_real):
            raise self.error(self.value)


def checked(requirements: Iterable[Requirement]) -> tuple[Requirement, ...]:
    """Raise on a requirement that fails, and keep those that cannot be settled yet."""
    undecided = []
    for requirement in requirements:
        requirement.check()
        if not requirement.holds.is_Number:
            undecided.append(requirement)
    return tuple(undecided)


def finite(subject: str, value: Expr) -> Requirement:
    return Requirement(subject, value, AllOf(Less(-oo, value), Less(value, oo)), "be a finite real number")


def positive(subject: str, value: Expr) -> Requirement:
    return Requirement(subject, value, AllOf(Less(0, value), Less(value, oo)), "be above 0 and finite")


def not_negative(subject: str, value: Expr) -> Requirement:
    return Requirement(subject, value, AllOf(AtMost(0, value), Less(value, oo)), "be finite and not negative")


def probability(subject: str, value: Expr) -> Requirement:
    return Requirement(subject, value, AllOf(AtMost(0, value), AtMost(value, 1)), "lie between 0 and 1")


def whole(subject: str, value: Expr) -> Requirement:
    return Requirement(subject, value, is_whole(value), "be a whole number")
