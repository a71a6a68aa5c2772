"""A chain on the whole numbers between two states that it never leaves, such as the count of a gene in a population."""

from __future__ import annotations

from typing import NamedTuple

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.exact.field import simplified
from procs.exact.harmonic import rational_sum
from procs.exact.setting import is_a_count
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AllOf, AtMost, Equal, Less, is_whole
from procs.formulas.symbols import TIME, is_parameter
from procs.formulas.trees import contains, find, linear_parts, mentions, nodes, parameters, power, substitute
from procs.laws.averaging import outcomes, over_fresh_draws
from procs.laws.draw import Draw
from procs.laws.lattice import Row
from procs.model.dynamics import Flow, World
from procs.model.lowering import lower_processes
from procs.model.monitors import At, First, InTheLimit, Observation, is_random
from procs.model.normal_form import Before
from procs.model.structure import change_of
from procs.model.system import System

_X = sympy.Dummy("x", integer=True)


class Trapped(NamedTuple):
    """It stays from `low` to `high`, ends at one of them, and has valid weights on the way."""

    start: Expr
    low: Expr
    high: Expr
    odds: Expr  # of a step down against a step up, the same in every state; 1 for a martingale
    rise: Expr | None  # the weight of a step up from x, if it moves by one at a time

    @property
    def chance_of_high(self) -> Expr:
        near, far = (end - self.low for end in (self.start, self.high))
        return near / far if self.odds == 1 else (1 - power(self.odds, near)) / (1 - power(self.odds, far))


def trapped(solver: Solver, system: System) -> Trapped:
    facts, dynamics = solver.facts, system.dynamics
    if (
        len(system.coordinates) != 1
        or system.moving - {TIME}
        or not all(map(_is_plain, find(Draw, *dynamics.formulas)))
    ):
        raise NotMine
    (state,), (start,) = system.coordinates, system.start
    if is_random(start) or not is_a_count(start) or any(mentions(one, [TIME]) for one in dynamics.formulas):
        raise NotMine
    ways = [(j.rate, j.to) for j in dynamics.jumps] if isinstance(dynamics, Flow) else [(S.One, dynamics.following)]
    moves = [
        (substitute(rate * weight, {state: _X}), substitute(change_of(to, state), {state: _X}))
        for rate, way in ways
        for weight, (to,) in outcomes(way, 8)
    ]
    try:
        spread = simplified(sympy.Add(*(weight * over_fresh_draws(change**2) for weight, change in moves)))
    except Declined:
        raise NotMine from None
    low, high = _traps(facts, spread)
    between = (AtMost(low, start), AtMost(start, high), Less(low, high))
    if not all(map(facts.grant, (*map(is_whole, (low, high, start)), *between))):
        raise NotMine

    inside = facts.adding(Less(low, _X), Less(_X, high))
    up, down = (simplified(inside.simplify(sum((w for w, c in moves if c == way), S.Zero))) for way in (1, -1))
    is_ladder = {change for _, change in moves} <= {-1, 0, 1}
    odds = simplified(down / up) if is_ladder and up != 0 else S.One
    drift = simplified(inside.simplify(sympy.Add(*(weight * over_fresh_draws(change) for weight, change in moves))))
    if odds.has(_X) or (odds == 1 and drift != 0):
        raise Declined("it is no martingale, and has no fixed odds of stepping down against stepping up")
    for scale in (*sympy.Mul.make_args(up), *sympy.Mul.make_args(down)):
        if scale != _X and is_parameter(scale) and facts.grant(AtMost(0, scale)):
            solver.nonzero(scale)
            inside.learn(Less(0, scale))
    if not facts.presume(Less(0, odds)):
        raise NotMine

    needs = AllOf(*(substitute(one.holds, {state: _X}) for one in system.requirements() if one.holds.has(state)))
    stays = (AllOf(is_whole(c), AtMost(low, _X + c), AtMost(_X + c, high)) for _, c in moves if not is_ladder)
    claims = AllOf(needs, Less(0, spread), *stays, *(substitute(needs, {_X: end}) for end in (low, high)))
    if not _holds_inside(inside.adding(Less(0, odds)), claims, low, high, odds):
        raise Declined("its weights could not be proved valid, and to keep it moving, between its two ends")
    return Trapped(start, low, high, odds, up if is_ladder else None)


def _is_plain(draw: Draw) -> bool:
    return draw.is_lattice and not isinstance(draw, Row)


def _traps(facts: Facts, spread: Expr) -> tuple[Expr, Expr]:
    """The two states in which the mean square of a step is 0."""
    lines = (linear_parts(part, [_X]) for part in nodes(spread))
    roots = dict.fromkeys(sympy.expand(-line[1] / line[0][_X]) for line in lines if line and line[0])
    ends = [root for root in roots if is_a_count(root) and facts.simplify(substitute(spread, {_X: root})) == 0]
    if len(ends) != 2:
        raise NotMine
    low, high = sorted(
        ends, key=lambda end: (sum(end.coeff(symbol) for symbol in parameters(end)), end.as_coeff_Add()[0])
    )
    return low, high


def _holds_inside(facts: Facts, claim: Expr, low: Expr, high: Expr, odds: Expr) -> bool:
    """In terms of the odds and of the room on each side of x, a true inequality tends to have no negative term."""
    below, above = (sympy.Dummy(integer=True, nonnegative=True) + 1 for _ in range(2))
    claim, width = facts.simplify(claim), high - low
    claim = substitute(claim, {_X: low + (width * below / (below + above) if width.is_number else below)})
    known = [condition for condition in facts.known if not condition.has(_X)]
    for formula, value in ((odds, sympy.Dummy(positive=True)), (width, below + above)):
        for symbol in parameters(formula)[:1]:
            if line := linear_parts(sympy.numer(sympy.together(formula - value)), [symbol]):
                claim = substitute(claim, {symbol: -line[1] / line[0][symbol]})
    tests = {test: test.func(simplified(test.gap), 0) for test in find(Less | AtMost | Equal, claim)}
    return bool(Facts(known).simplify(substitute(claim, tests)) == 1)


def between_two_traps(solver: Solver, value: Expr, world: World) -> Expr:
    """Where it ends, by a bounded martingale; and for a fair chain that moves by one, the mean time that takes."""
    if len(world.sources) != 1 or not contains(value, First | InTheLimit) or world.sources[0].dynamics.scheduled:
        raise NotMine
    x = world.sources[0].coordinates[0]
    chain = trapped(solver, lower_processes(world.sources[0].coordinates, world))
    ends = [_at_the_end(solver, value, x, chain, end) for end in (chain.low, chain.high)]
    if not any(contains(end, Observation) for end in ends):
        fair = x if chain.odds == 1 else chain.odds**x
        solver.nonzero(*[chain.odds - 1] * (chain.odds != 1))
        solver.note(
            "The chain moves on from every state between {} and {}, so it ends at one of them. The process {} is a "
            "bounded martingale, so it keeps its mean, and the upper end has the probability {}.",
            *(chain.low, chain.high, fair, chain.chance_of_high),
        )
        low, high = (solver.mean(end, world) for end in ends)
        if low.is_infinite or high.is_infinite:
            raise NotMine
        return low + (high - low) * chain.chance_of_high
    if ends != [value, value] or not isinstance(value, First) or chain.odds != 1 or chain.rise is None:
        raise NotMine
    if not solver.facts.holds(Less(chain.start, chain.high)):
        return S.Zero
    solver.note("Add up the mean time in each state x: the visits of a fair walk, times the wait for a move from x.")
    below = rational_sum(solver, simplified((_X - chain.low) / chain.rise), _X, chain.low + 1, chain.start)
    above = rational_sum(solver, simplified((chain.high - _X) / chain.rise), _X, chain.start + 1, chain.high - 1)
    return (1 - chain.chance_of_high) * below + chain.chance_of_high * above


def _at_the_end(solver: Solver, value: Expr, x: Expr, chain: Trapped, end: Expr) -> Expr:
    """The value on the paths that end there. A time at which it gets to that end stays in."""
    within = solver.facts.adding(Less(chain.low, _X), Less(_X, chain.high))
    times = find(First, value)
    for time in times:
        test = substitute(time.args[0], {x: _X})
        if time.args[1] != 0 or is_random(test) or within.simplify(test) != 0:
            raise NotMine
    comes = {time: solver.facts.holds(substitute(time.args[0], {x: end})) for time in times}
    arrival = next((time for time in times if comes[time]), oo)
    if any(not comes.get(seen.args[1]) for seen in find(At, value)):
        raise NotMine
    value = substitute(value, {time: arrival if comes[time] else oo for time in times})
    known = {InTheLimit(x): end} | ({} if arrival is oo else {At(x, arrival): end, Before(arrival, oo): S.One})
    return solver.facts.simplify(substitute(value, known))
