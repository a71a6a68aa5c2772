"""A condition on something that flows, restated in comparisons whose crossing a Brownian bridge can judge."""

from __future__ import annotations

import sympy
from sympy import Expr

from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    AtMost,
    Comparison,
    Extreme,
    Junction,
    Less,
    Minimum,
    Not,
    opposite,
)
from procs.formulas.symbols import State
from procs.formulas.trees import find, linear_parts, mentions, rewrite, substitute


def in_plain_crossings(condition: Expr, flowing: set[State]) -> Expr:
    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Comparison):
            return None
        for without in (_without_a_leap, _without_a_fold):
            if (split := without(node, flowing)) is not None:
                return rewrite(split, rule)
        return node

    return rewrite(_positive(condition), rule)


def _without_a_leap(test: Comparison, flowing: set[State]) -> Expr | None:
    """If its sides leap as something passes a level, each side of that level is a case."""
    for inner in (one for one in find(Comparison, *test.args) if mentions(one, flowing)):
        cases = ((inner, TRUE), (opposite(inner), FALSE))
        return AnyOf(*(AllOf(case, substitute(test, {inner: value})) for case, value in cases))
    return None


def _without_a_fold(test: Comparison, flowing: set[State]) -> Expr | None:
    """|u| ≤ c is u ≤ c and −u ≤ c. Whole, it hides a step that goes in at one side and out at the other."""
    if not isinstance(test, Less | AtMost):
        return None
    for fold in (one for one in find(sympy.Abs | Extreme | sympy.Pow, test.gap) if mentions(one, flowing)):
        line = linear_parts(test.gap, [fold])
        if line is None or not (slope := line[0].get(fold, fold)).is_number:
            continue
        if not fold.is_Pow:
            pieces = fold.args if isinstance(fold, Extreme) else (fold.args[0], -fold.args[0])
            join = AllOf if bool(slope > 0) != isinstance(fold, Minimum) else AnyOf
            return join(*(test.func(slope * piece + line[1], 0) for piece in pieces))
        if fold.exp == 2 and (square := -line[1] / slope).is_number and square > 0:
            return test.func(slope * (sympy.Abs(fold.base, evaluate=False) - sympy.sqrt(square)), 0)
    return None


def _positive(condition: Expr) -> Expr:
    """The condition with each `not` pushed down into its comparisons."""
    if isinstance(condition, Not):
        inner = condition.args[0]
        return _positive(opposite(inner)) if isinstance(inner, Junction | Comparison) else condition
    return condition.func(*map(_positive, condition.args)) if isinstance(condition, Junction) else condition
