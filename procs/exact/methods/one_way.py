"""A chain that only goes up, or only down, by one at a time. Its time to a level is a sum of independent waits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import sympy
from sympy import Expr, S, oo
from sympy.utilities.iterables import multiset_partitions

from procs.errors import Declined, Undefined
from procs.exact.barriers import edges_of
from procs.exact.facts import Facts
from procs.exact.field import simplified
from procs.exact.harmonic import rational_sum
from procs.exact.methods.birth_death import moves_of
from procs.exact.setting import is_a_count
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AllOf, AtMost, Comparison, Equal, Less, Node, Not, is_whole
from procs.formulas.symbols import TIME, State, is_parameter
from procs.formulas.trees import (
    contains,
    find,
    linear_parts,
    mentions,
    nodes,
    parameters,
    rewrite,
    spell_out,
    substitute,
)
from procs.model.dynamics import World
from procs.model.lowering import lower_processes
from procs.model.messages import MAY_NEVER_COME
from procs.model.monitors import Accumulated, At, First, InTheLimit, Monitor, Observation, is_random
from procs.model.normal_form import Before
from procs.model.rewards import coefficient, degree, monomials

_X = sympy.Symbol("x", integer=True)
_HIGHEST_MOMENT = 4


class _Climb(NamedTuple):
    """It leaves each of the states from `start` up to, but not including, `end`."""

    start: Expr
    end: Expr
    direction: int
    moves: list[tuple[Expr, Expr]]

    @property
    def states(self) -> tuple[Expr, Expr]:
        return (self.start, self.end - 1) if self.direction > 0 else (self.end + 1, self.start)

    def inside(self, facts: Facts) -> Facts:
        return facts.adding(AtMost(self.states[0], _X), AtMost(_X, self.states[1]))


def passage_one_way(solver: Solver, value: Expr, world: World) -> Expr:
    """For a number of states that is a symbol. With numbers, they can be listed."""
    times = find(First, value)
    if len(times) != 1 or times[0].args[1] != 0 or len(world.sources) != 1:
        raise NotMine
    (time,), (state, *_) = times, world.sources[0].coordinates
    climb = _climb(solver.facts, time, world)
    if climb is None or (leaving := _leaving(solver, climb, world)) is None:
        solver.note("The chain moves one way, and cannot get to that level.")
        return _never(solver, value, time, world)
    if deadlines := [race for race in find(Before, value) if oo not in race.args]:
        solver.note("The chain never turns back, so it has got to the level by a time if it is there or beyond.")
        reached = {race: _by_position(solver, race, time, climb, world) for race in deadlines}
        return solver.mean(substitute(value, reached), world)
    value = substitute(value, {Before(time, oo): S.One, At(state, time): climb.end})
    gains = {seen: _gain(seen, time, state) for seen in find(Observation, value, skip=Observation)}
    culprits: set[Expr] = set()
    if (highest := degree(value, gains, culprits)) > _HIGHEST_MOMENT or culprits:
        raise NotMine
    kind = "exponential with the rate" if world.is_continuous else "geometric with the chance"
    solver.note(
        f"The waits in the states x from {{}} to {{}} are independent, each {kind} {{}}.", *climb.states, leaving
    )
    solver.note("So their cumulants add up.")
    totals = [State.new("total") for _ in gains]
    polynomial, mean = substitute(value, dict(zip(gains, totals, strict=True))), S.Zero
    for powers in monomials(len(totals), highest):
        if (weight := coefficient(polynomial, totals, powers)) != 0:
            factors = [gain for gain, power in zip(gains.values(), powers, strict=True) for _ in range(power)]
            mean += weight * _moment(solver, factors, leaving, climb, world.is_continuous)
    return solver.mean(mean, world)


def limit_one_way(solver: Solver, value: Expr, world: World) -> Expr:
    """It ends in the first state that it cannot leave."""
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or seen[0] != InTheLimit(world.sources[0].coordinates[0]) or not parameters(*world.formulas):
        raise NotMine
    moves, facts, (start, *_) = moves_of(world, _X), solver.facts, world.sources[0].start or (S.NaN,)
    direction, total = _direction(moves), _total(moves)
    formulas = [*(test.gap for test in find(Comparison, total)), *nodes(simplified(total))]
    lines = (linear_parts(formula, [_X]) for formula in formulas)
    for end in dict.fromkeys(-line[1] / line[0][_X] for line in lines if line and line[0]):
        if start.is_integer and is_a_count(end) and facts.simplify(substitute(total, {_X: end})) == 0:
            is_ahead = facts.grant(is_whole(end)) and facts.presume(AtMost(0, direction * (end - start)))
            if is_ahead and _leaving(solver, _Climb(start, end, direction, moves), world) is not None:
                solver.note("The chain moves one way until it gets to {}, and there it stays.", end)
                return solver.mean(substitute(value, {seen[0]: end}), world)
    raise NotMine


def _direction(moves: list[tuple[Expr, Expr]]) -> int:
    changes = {change for weight, change in moves if weight != 0} - {S.Zero}
    if changes not in ({1}, {-1}):
        raise NotMine
    return int(*changes)


def _total(moves: list[tuple[Expr, Expr]]) -> Expr:
    total = sympy.Add(*(weight for weight, change in moves if change != 0))
    return spell_out(sympy.expand_func(total), lambda node: True)


def _climb(facts: Facts, time: Expr, world: World) -> _Climb | None:
    """None if the level lies behind the start."""
    (source,), (process, edges) = world.sources, edges_of(time.args[0])
    if len(edges) != 1 or (process,) != source.coordinates or is_random(start := (source.start or (S.NaN,))[0]):
        raise NotMine
    (edge,) = edges
    if (edge.level - start).is_number or not is_a_count(edge.level) or not is_a_count(start):
        raise NotMine
    moves = moves_of(world, _X)
    if edge.side == -(direction := _direction(moves)):
        raise NotMine
    if not (facts.grant(is_whole(edge.level)) and facts.grant(is_whole(start))):
        raise NotMine
    end = edge.level + direction * edge.strict
    if facts.presume(AtMost(0, direction * (end - start))):
        return _Climb(start, end, direction, moves)
    return _Climb(start, start, direction, moves) if edge.side else None


def _leaving(solver: Solver, climb: _Climb, world: World) -> Expr | None:
    """The rate or the chance of moving on from x; None if it is 0 on the way."""
    total = _total(climb.moves)
    is_empty = AtMost(climb.direction * (climb.end - climb.start), 0)
    if solver.facts.decide(is_empty) or solver.facts.decide(Equal(substitute(total, {_X: climb.start}), 0)):
        return S.One if solver.facts.holds(is_empty) else None
    for test in find(Less | AtMost, total):  # a rule that changes only at an end of the way, as at 0
        if climb.inside(solver.facts).decide(test) is None:
            solver.facts.holds(AllOf(*(substitute(test, {_X: end}) for end in climb.states)))
    leaving = simplified(climb.inside(solver.facts).simplify(total))
    if contains(leaving, Node):
        raise NotMine
    facts, inside = solver.facts, climb.inside(solver.facts)
    for factor, _ in (factor.as_base_exp() for factor in sympy.Mul.make_args(sympy.numer(leaving))):
        if not factor.has(_X):
            solver.nonzero(factor)
            if is_parameter(factor) and facts.grant(AtMost(0, factor)):
                inside.learn(AtMost(0, factor))
        elif 0 in inside.signs(factor):
            line = linear_parts(factor, [_X])
            if line is not None and (root := -line[1] / line[0][_X]).is_integer:
                if facts.holds(AllOf(AtMost(climb.states[0], root), AtMost(root, climb.states[1]))):
                    return None
            elif line is not None and all(facts.presume(Less(0, factor.subs(_X, end))) for end in climb.states):
                inside.learn(Less(0, factor))
            else:
                raise Declined("it could not be proved to move on from every state")
    (state,) = world.sources[0].coordinates
    needs = (need.holds for need in lower_processes([state], world).requirements() if need.holds.has(state))
    if not all(inside.simplify(sympy.expand_func(substitute(need, {state: _X}))) == 1 for need in needs):
        raise Declined("its weights could not be proved valid in every reachable state")
    return leaving


def _never(solver: Solver, value: Expr, time: Expr, world: World) -> Expr:
    never = solver.facts.at_infinity(
        rewrite(value, lambda node: S.NaN if isinstance(node, At) and node.args[1] == time else {time: oo}.get(node))
    )
    if never is S.NaN:
        raise Undefined(MAY_NEVER_COME)
    return solver.mean(never, world)


def _by_position(solver: Solver, race: Expr, time: Expr, climb: _Climb, world: World) -> Expr:
    is_early = race.args[0] == time
    if time not in race.args or is_random(moment := race.args[is_early]):
        raise NotMine
    if not solver.facts.holds((Less if is_early else AtMost)(0, moment)):
        return S.Zero if is_early else S.One
    position = At(world.sources[0].coordinates[0], moment - int(is_early and not world.is_continuous))
    reached = AtMost(0, climb.direction * (position - climb.end))
    return reached if is_early else Not(reached)


def _gain(seen: Expr, time: Expr, state: Expr) -> Expr:
    """What a total gains in a unit of time at x."""
    if seen == time:
        return S.One
    if not isinstance(seen, At) or seen.args[1] != time or not isinstance(total := seen.args[0], Accumulated):
        raise NotMine
    if contains(total.args[0], Monitor | Node) or mentions(total, [TIME]):
        raise NotMine
    return substitute(total.args[0], {state: _X})


def _moment(solver: Solver, gains: Sequence[Expr], leaving: Expr, climb: _Climb, is_continuous: bool) -> Expr:
    """A joint moment is the sum, over the partitions of its factors, of the products of the blocks' cumulants."""

    def cumulant(block: list[int]) -> Expr:
        each = sympy.Mul(*(gains[k] for k in block)) * _cumulant_of_a_wait(len(block), leaving, is_continuous)
        return rational_sum(solver, each, _X, *climb.states)

    if not gains:
        return S.One
    return sympy.Add(*(sympy.Mul(*map(cumulant, blocks)) for blocks in multiset_partitions(len(gains))))


def _cumulant_of_a_wait(order: int, leaving: Expr, is_continuous: bool) -> Expr:
    if is_continuous:
        return math.factorial(order - 1) / leaving**order
    chance = sympy.Dummy()
    cumulant = 1 / chance
    for _ in range(order - 1):
        cumulant = sympy.expand((chance - 1) * cumulant.diff(chance))
    return cumulant.xreplace({chance: leaving})
