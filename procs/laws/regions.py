"""What the form of a condition shows of the region where it holds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy
from sympy import Expr, S, oo

from procs.formulas.nodes import FALSE, TRUE, AllOf, AnyOf, AtMost, Equal, Less
from procs.formulas.trees import linear_parts, mentions

Box = Mapping[Expr, tuple[Expr, Expr]]
_ROUNDS = 4


class _Term(NamedTuple):
    """weight·(slope·x + shift), or with a power, weight·|slope·x + shift|**power for a weight above 0."""

    x: Expr
    weight: Expr
    slope: Expr
    shift: Expr
    power: Expr | None

    def least(self, box: Box) -> Expr:
        ends = [self.slope * end + self.shift for end in box[self.x]]
        if self.power is None:
            return min(self.weight * end for end in ends)
        return S.Zero if min(ends) <= 0 <= max(ends) else self.weight * min(map(abs, ends)) ** self.power

    def range_below(self, most: Expr) -> tuple[Expr, Expr]:
        if self.power is None:
            inner = (-oo * self.weight, most / self.weight)
        else:
            reach = (max(most, S.Zero) / self.weight) ** (1 / self.power)
            inner = (-reach, reach)
        low, high = sorted((end - self.shift) / self.slope for end in inner)
        return low, high


def _convex_terms(gap: Expr, variables: Sequence[Expr]) -> tuple[list[_Term], Expr] | None:
    """A formula as convex terms in one variable each, and a number."""
    terms, constant = [], S.Zero
    for part in sympy.Add.make_args(gap):
        if part.is_number:
            constant += part
            continue
        weight, rest = part.as_coeff_Mul()
        inner, power = rest.as_base_exp() if rest.is_Pow else (rest, None)
        if isinstance(inner, sympy.Abs):
            inner, power = inner.args[0], power or S.One
        elif power is not None and not power.is_even:
            return None
        line = linear_parts(inner, variables)
        if line is None or len(line[0]) != 1 or not all(one.is_number for one in (*line[0].values(), line[1])):
            return None
        if power is not None and not (weight > 0 and power.is_number and power >= 1):
            return None
        ((x, slope),) = line[0].items()
        terms.append(_Term(x, weight, slope, line[1], power))
    return terms, constant


def _gaps(test: Expr) -> Iterator[Expr]:
    """Formulas that are at most 0 where the test holds."""
    if isinstance(test, Less | AtMost | Equal):
        yield test.gap
    if isinstance(test, Equal):
        yield -test.gap


def is_convex(condition: Expr, variables: Sequence[Expr]) -> bool:
    """True only with proof."""
    return all(
        isinstance(test, Less | AtMost)
        and (linear_parts(test.gap, variables) is not None or _convex_terms(test.gap, variables) is not None)
        for test in AllOf.parts(condition)
        if mentions(test, variables)
    )


def bounding_box(condition: Expr, variables: Sequence[Expr]) -> Box:
    """For each variable, ends between which it lies wherever the condition holds."""
    box: Box = dict.fromkeys(variables, (-oo, oo))
    for _ in range(_ROUNDS):
        box = _narrowed(condition, box)
    return box


def _narrowed(condition: Expr, box: Box) -> Box:
    if condition is TRUE or condition is FALSE:
        return box
    if isinstance(condition, AnyOf):
        boxes = [_narrowed(part, box) for part in condition.args]
        return {x: (min(one[x][0] for one in boxes), max(one[x][1] for one in boxes)) for x in box}
    if isinstance(condition, AllOf):
        for part in condition.args:
            box = _narrowed(part, box)
        return box
    narrowed = dict(box)
    for terms, constant in filter(None, (_convex_terms(gap, list(box)) for gap in _gaps(condition))):
        for term in terms:
            room = -constant - sympy.Add(*(other.least(box) for other in terms if other is not term))
            if room.is_finite:
                low, high = term.range_below(room)
                narrowed[term.x] = max(low, narrowed[term.x][0]), min(high, narrowed[term.x][1])
    return narrowed
