"""The states that only keep score.

A sum along the path takes endlessly many values, but if it never steers the path and the question is a polynomial in
it, its moments obey linear equations on the other states. Such a state is a *reward*.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

import sympy
from sympy import Expr, S

from procs.errors import Undefined
from procs.formulas.nodes import AtMost, Bracketed, Condition, Extreme, Lookup, Select, Where
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, mentions, nodes, rewrite, substitute
from procs.model.monitors import At, First, Observation, is_random

Monomial = tuple[int, ...]
Result = TypeVar("Result")
_HIGHEST_DEGREE = 8


def degree(formula: Expr, variables: Collection[Expr], culprits: set[Expr]) -> int:
    """The degree as a polynomial, whose coefficients may branch on other things.

    Variables that spoil that are noted.
    """
    if formula in variables:
        return 1
    if not mentions(formula, variables):
        return 0
    parts = formula.args
    if isinstance(formula, Where | Select):
        culprits.update(node for node in nodes(parts[0]) if node in variables)
        return max(degree(part, variables, culprits) for part in parts[1:])
    if formula.is_Add or formula.is_Mul:
        return (max if formula.is_Add else sum)(degree(part, variables, culprits) for part in parts)
    if formula.is_Pow and formula.exp.is_Integer and 0 < formula.exp <= _HIGHEST_DEGREE:
        return int(formula.exp) * degree(formula.base, variables, culprits)
    culprits.update(node for node in nodes(formula) if node in variables)
    return 0


def has_tame_rate(rate: Expr, states: Collection[Expr]) -> bool:
    """Whether a rate grows at most linearly with the state, which rules out an explosion by jumps of bounded size."""
    if isinstance(rate, Where | Select | Extreme):
        return all(has_tame_rate(part, states) for part in rate.args[not isinstance(rate, Extreme) :])
    if isinstance(rate, Lookup | Condition) or rate in states or not mentions(rate, states):
        return True
    varying = [part for part in rate.args if mentions(part, states) and not isinstance(part, Condition)]
    return (rate.is_Add or (rate.is_Mul and len(varying) <= 1)) and all(has_tame_rate(part, states) for part in varying)


def reward_states(
    states: Sequence[State], moves: Sequence[Mapping[State, Expr]], steering: Sequence[Expr], output: Expr
) -> list[State]:
    """`moves` give each state's new value, and `steering` is whatever else decides where a path goes or ends."""
    rewards = dict.fromkeys(state for state in states if not any(mentions(formula, [state]) for formula in steering))
    while True:
        culprits: set[Expr] = set()
        degree(output, rewards, culprits)
        for state, value in (item for move in moves for item in move.items()):
            if state not in rewards or degree(value, rewards, culprits) > 1:
                culprits.update(find(State, value))
            elif mentions(value, [state]) and not culprits and _may_grow(value.diff(state)):
                culprits.add(state)
        if culprits.isdisjoint(rewards):
            culprits = set(_on_cycles(list(rewards), moves))
        if culprits.isdisjoint(rewards):
            return list(rewards)
        rewards = dict.fromkeys(state for state in rewards if state not in culprits)


def minding_signs(mean: Callable[[Expr], Result], value: Expr, is_finite: Callable[[Result], bool]) -> Result:
    """An infinite time takes the sign of what multiplies it, which moments do not tell.

    So where the mean of such a product is not finite, it is found again with the other factors kept from being rewards.
    """

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Observation):
            return node
        timed = [factor for factor in node.args if contains(factor, First, skip=At)] if node.is_Mul else []
        if not timed or any(mentions(seen, find(First, timed[0])) for seen in find(At, node)):
            return None
        return sympy.Mul(*(Bracketed(one) if [one] != timed and is_random(one) else one for one in node.args))

    if (kept := rewrite(value, rule)) == value:
        return mean(value)
    with contextlib.suppress(Undefined):
        if is_finite(result := mean(value)):
            return result
    return mean(kept)


class Shrink(sympy.Function):
    """A factor that is known to lie between 0 and 1."""


def _may_grow(factor: Expr) -> bool:
    """Rewards that grow geometrically need not have a mean at a stopping time, so they do not count as rewards."""
    if isinstance(factor, Where | Select):
        return any(map(_may_grow, factor.args[1:]))
    return not isinstance(factor, Shrink) and AtMost(abs(factor), 1) != 1


def _on_cycles(rewards: list[State], moves: Sequence[Mapping[State, Expr]]) -> Iterator[State]:
    reads = {
        one: {s for move in moves if one in move for s in find(State, move[one]) if s in rewards} - {one}
        for one in rewards
    }
    for middle, first in itertools.product(rewards, repeat=2):
        if middle in reads[first]:
            reads[first] |= reads[middle]
    return (state for state in rewards if state in reads[state])


def monomials(count: int, highest: int) -> list[Monomial]:
    """All of this degree or less, the constant first."""
    picks = (
        pick for size in range(highest + 1) for pick in itertools.combinations_with_replacement(range(count), size)
    )
    return [tuple(map(pick.count, range(count))) for pick in picks]


def coefficient(polynomial: Expr, rewards: Sequence[State], powers: Monomial) -> Expr:
    """By Taylor's formula, which sees through branches."""
    for state, power in zip(rewards, powers, strict=True):
        for _ in range(power):
            polynomial = polynomial.diff(state)
    return substitute(polynomial, dict.fromkeys(rewards, S.Zero)) / math.prod(map(math.factorial, powers))
