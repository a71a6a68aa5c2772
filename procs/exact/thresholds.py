"""Comparisons, solved for one variable."""

from __future__ import annotations

from collections.abc import Iterator

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    AtMost,
    Comparison,
    Equal,
    Less,
    Maximum,
    Not,
    Select,
    Unequal,
    Where,
    opposite,
)
from procs.formulas.symbols import Internal
from procs.formulas.trees import (
    contains,
    find,
    linear_parts,
    mentions,
    rewrite,
    spell_out,
    split_product,
    split_sum,
    substitute,
)
from procs.laws.averaging import exponential_terms
from procs.laws.draw import Draw

_MOST_CASES = 400
_UNSOLVED = "a condition in it cannot be solved for a single draw"


def isolated(test: Comparison, x: Expr, facts: Facts) -> Expr:
    """The same condition, made of comparisons that have x alone on one side."""
    if any(side.is_infinite for side in test.args):
        return test.func(*(side if side.is_infinite else 0 for side in test.args))
    if isinstance(test, Unequal):
        return Not(isolated(opposite(test), x, facts))
    level, side = split_sum(sympy.expand_mul(test.gap), [x])
    return _solved(side, test.func, -level, True, x, facts) if side != 0 else test.func(level, 0)


def _solved(side: Expr, relation: type[Comparison], level: Expr, below: bool, x: Expr, facts: Facts) -> Expr:
    """side < level if `below`, and level < side otherwise; or the like with ≤ or ==."""

    def again(inner: Expr, bound: Expr, same: bool = True) -> Expr:
        shift, inner = split_sum(sympy.expand_mul(inner), [x])
        return _solved(inner, relation, bound - shift, below == same, x, facts)

    def above_zero(solution: Expr) -> Expr:
        """For a side that is positive."""
        return facts.simplify(Where(Less(0, level), solution, FALSE if below or relation is Equal else TRUE))

    if side == x:
        return relation(x, level) if below else relation(level, x)
    line = linear_parts(side, [x])
    if line and x not in line[0]:  # its terms cancel
        return relation(line[1], level) if below else relation(level, line[1])
    scale, rest = (line[0][x], x) if line else split_product(sympy.factor_terms(side), [x])
    if scale != 1:
        signs = facts.signs(scale)
        cases = {sign: again(rest, level / scale, sign > 0) for sign in signs - {0}}
        cases[0] = relation(0, level) if below else relation(level, 0)
        result = cases[max(signs)]
        for sign in sorted(signs, reverse=True)[1:]:
            result = Where((Less if sign else AtMost)(scale, 0), cases[sign], result)
        return result
    if side.is_Mul and all(factor.as_base_exp()[1].has(x) for factor in side.args):
        side = sympy.exp(
            sympy.Add(*(sympy.log(f.as_base_exp()[0]) * f.as_base_exp()[1] for f in side.args)), evaluate=False
        )
    base, exponent = side.as_base_exp()
    if isinstance(side, sympy.log) and -1 not in facts.signs(side.args[0]):
        return again(side.args[0], sympy.exp(level))
    if exponent != 1 and not mentions(base, [x]) and facts.signs(base) == {1}:
        return above_zero(
            again(exponent * sympy.log(base), sympy.log(level)) if facts.signs(level) - {0, -1} else FALSE
        )
    if (
        exponent != 1
        and not mentions(exponent, [x])
        and -1 not in facts.signs(base)
        and len(facts.signs(exponent)) == 1
    ):
        solution = (
            again(base, level ** (1 / exponent), facts.signs(exponent) == {1}) if 1 in facts.signs(level) else FALSE
        )
        return (
            facts.simplify(Where(Equal(level, 0), again(base, S.Zero), above_zero(solution)))
            if exponent.is_positive
            else above_zero(solution)
        )
    if isinstance(side, sympy.floor | sympy.ceiling):
        inner = side.args[0] if isinstance(side, sympy.floor) else -side.args[0]
        bound, below = (level, below) if isinstance(side, sympy.floor) else (-level, not below)
        reaches, passes = (
            isolated(AtMost(edge, inner), x, facts) for edge in (sympy.ceiling(bound), sympy.floor(bound) + 1)
        )
        if relation is Equal:
            return AllOf(reaches, Not(passes))
        return (Not(reaches) if below else passes) if relation is Less else (Not(passes) if below else reaches)
    return _quadratic(side, relation, level, below, x, facts)


def _quadratic(side: Expr, relation: type[Comparison], level: Expr, below: bool, x: Expr, facts: Facts) -> Expr:
    terms = exponential_terms(side, x)
    if not terms or set(terms) - {(0, 1), (1, 1), (2, 1)} or len(facts.signs(a := terms.get((2, S.One), x))) > 1:
        raise Declined(_UNSOLVED)
    centre = -terms.get((1, S.One), S.Zero) / (2 * a)
    square = sympy.expand((level - terms.get((0, S.One), 0)) / a + centre**2)
    # A sum takes out single values one by one, even those that are no roots, so these must stay real.
    radius = sympy.sqrt(facts.simplify(Maximum(square, 0)) if x.is_integer and relation is Equal else square)
    low, high = centre - radius, centre + radius
    inside = below == (facts.signs(a) == {1})
    if relation is Equal:
        solution = AnyOf(Equal(x, low), Equal(x, high))
    else:
        solution = AllOf(relation(low, x), relation(x, high)) if inside else AnyOf(relation(x, low), relation(high, x))
    otherwise = FALSE if inside or relation is Equal else TRUE
    return otherwise if facts.signs(square) == {-1} else facts.simplify(Where(AtMost(0, square), solution, otherwise))


def pieces(formula: Expr, x: Expr, facts: Facts) -> list[tuple[tuple[Expr, ...], Expr]]:
    """Disjoint cases, each some comparisons of x and a formula with no branch on x. Cases that give 0 are left out."""
    found: list[tuple[tuple[Expr, ...], Expr]] = []
    for case in _cases(spell_out(formula, lambda node: mentions(node, [x])), x, (), facts):
        found.append(case)
        if len(found) > _MOST_CASES:
            raise Declined("it falls into too many cases")
    return found


def _cases(formula: Expr, x: Expr, tests: tuple[Expr, ...], facts: Facts) -> Iterator[tuple[tuple[Expr, ...], Expr]]:
    formula = rewrite(
        formula, lambda node: _unrolled(node) if isinstance(node, Select) and mentions(node.args[0], [x]) else None
    )
    for choice in find(Where, formula):  # a choice that the parameters make is made before the integral
        if mentions(choice, [x]) and not contains(choice.args[0], Draw | sympy.Dummy | Internal):
            yield from _cases(
                substitute(formula, {choice.args[0]: sympy.Integer(facts.holds(choice.args[0]))}), x, tests, facts
            )
            return
    open_tests = [test for test in find(Comparison, formula) if mentions(test, [x])]
    innermost = [test for test in open_tests if not any(mentions(inner, [x]) for inner in find(Comparison, *test.args))]
    if not innermost:
        if formula != 0:
            yield tests, formula
        return
    test = min(innermost, key=lambda one: not isinstance(one, Equal))
    if isinstance(test, Unequal) or not any(
        side == x and not mentions(other, [x]) for side, other in (test.args, test.args[::-1])
    ):
        solved = spell_out(isolated(test, x, facts), lambda node: False)
        yield from _cases(substitute(formula, {test: solved}), x, tests, facts)
        return
    for verdict, fact in ((TRUE, test), (FALSE, opposite(test))):
        if facts.decide(fact) is not False:
            if isinstance(fact, Equal):
                level = fact.args[fact.args[0] == x]
                rest = substitute(substitute(formula, {test: TRUE}), {x: level})
                yield from [((*tests, fact), rest)] * (rest != 0)
            else:
                yield from _cases(substitute(formula, {test: verdict}), x, (*tests, fact), facts.adding(fact))


def _unrolled(select: Select) -> Expr:
    position, *options = select.args
    result = options[-1]
    for k in reversed(range(len(options) - 1)):
        result = Where(Equal(position, k), options[k], result)
    return result
