"""Endless chains that move by at most one at a time: their stationary law, and whether they come back."""

from __future__ import annotations

import functools
from typing import NamedTuple

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, NoLimit
from procs.exact.facts import Facts
from procs.exact.field import simplified
from procs.exact.invariants import reachable
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AtMost,
    Comparison,
    Equal,
    Less,
    Maximum,
    Modulo,
    Node,
    Select,
    is_whole,
)
from procs.formulas.symbols import TIME
from procs.formulas.trees import contains, find, linear_parts, mentions, parameters, spell_out, substitute
from procs.laws.averaging import outcomes, over_fresh_draws
from procs.laws.draw import Draw
from procs.laws.lattice import Choice, DiscreteUniform, NegativeBinomial, Poisson
from procs.laws.sums import finite_law
from procs.model.dynamics import Flow, World
from procs.model.lowering import lower_processes
from procs.model.messages import alternates
from procs.model.monitors import First, InTheLimit, Observation, is_random
from procs.model.normal_form import Before
from procs.model.structure import change_of

_X = sympy.Symbol("x", integer=True)
_LONGEST_HEAD = 300


class Ladder(NamedTuple):
    """From `bottom` up for ever. The weights are listed up to `bottom + len(ups)`, and are formulas in x from there."""

    bottom: int
    ups: list[Expr]
    downs: list[Expr]  # from one state higher
    up: Expr
    down: Expr
    can_stay: bool

    def down_from(self, state: int) -> Expr:
        listed = self.downs[state - self.bottom - 1 :]
        return listed[0] if listed else self.down.xreplace({_X: S(state)})

    @property
    def ratio(self) -> Expr:
        return sympy.cancel(self.up / self.down.xreplace({_X: _X + 1}))


def moves_of(world: World, x: Expr) -> list[tuple[Expr, Expr]]:
    """Each weight and change of a chain on a line whose rule does not follow the clock, as formulas in x."""
    (source, *others) = world.sources
    (state, *more), dynamics = source.coordinates, source.dynamics
    if others or more or any(mentions(formula, [TIME]) for formula in dynamics.formulas):
        raise NotMine
    if isinstance(dynamics, Flow) and dynamics.moves(0):
        raise NotMine
    ways = (
        [(jump.rate, jump.to) for jump in dynamics.jumps]
        if isinstance(dynamics, Flow)
        else [(S.One, dynamics.following)]
    )
    moves = [(rate * weight, change_of(to, state)) for rate, way in ways for weight, (to,) in outcomes(way, 64)]
    if any(contains(part, Draw) for move in moves for part in move):
        raise NotMine
    return [(substitute(weight, {state: x}), substitute(change, {state: x})) for weight, change in moves]


def ladder_of(solver: Solver, world: World, may_die: bool = False) -> Ladder:
    """`may_die` lets the bottom be a state that is never left."""
    source = world.sources[0]
    if not (start := (source.start or (S.NaN,))[0]).is_integer or is_random(start):
        raise NotMine
    moves, state = moves_of(world, _X), source.coordinates[0]
    tests = find(Comparison, spell_out(sympy.Tuple(*(part for move in moves for part in move)), lambda node: True))
    lines = [linear_parts(test.gap, [_X]) for test in tests if test.has(_X)]
    if not all(line and line[0] and (line[1] / line[0][_X]).is_number for line in lines):
        raise NotMine
    breaks = [int(sympy.floor(-line[1] / line[0][_X])) + 1 for line in lines if line]
    top = max([int(start) if start.is_Integer else 1, *breaks])

    def weights(facts: Facts, level: Expr) -> dict[Expr, Expr]:
        found = dict.fromkeys(map(sympy.Integer, (-1, 0, 1)), S.Zero)
        for weight, change in moves:
            weight, change = (facts.simplify(substitute(part, {_X: level})) for part in (weight, change))
            if weight != 0 and (change := sympy.expand(change)) not in found:
                raise NotMine
            found[change if weight != 0 else S.Zero] += weight
        return {change: simplified(weight) for change, weight in found.items()}

    beyond = solver.facts.adding(AtMost(top, _X))
    tail, head = weights(beyond, _X), [weights(solver.facts, sympy.Integer(top))]
    while head[0][-1] != 0:
        if len(head) > _LONGEST_HEAD:
            raise NotMine
        head.insert(0, weights(solver.facts, sympy.Integer(top - len(head))))
    climbs = [tail[1], tail[-1].xreplace({_X: _X + 1}), *(row[1] for row in head[may_die and head[0][1] == 0 :])]
    if any(contains(weight, Node) or weight == 0 for weight in climbs):
        raise NotMine
    if not solver.facts.presume(AtMost(top - len(head) + 1, start)):
        raise NotMine
    for weight in climbs:
        scale, rest = sympy.factor(weight).as_independent(_X, as_Add=False)
        rates = [one for one in sympy.Poly(rest, _X).coeffs() if parameters(one)] if rest.is_polynomial(_X) else []
        for rate in rates:
            beyond.learn(AtMost(0, rate) if solver.facts.presume(AtMost(0, rate)) else TRUE)
        if len(beyond.signs(rest) - ({0} if rates else set())) > 1 or 1 not in beyond.signs(weight):
            raise NotMine
        solver.nonzero(scale, *rates)
    system = lower_processes([state], world)
    needs = [substitute(need.holds, {state: _X}) for need in system.requirements() if need.holds.has(state)]
    listed = (substitute(need, {_X: sympy.Integer(top - depth)}) for need in needs for depth in range(len(head)))
    is_valid = all(beyond.simplify(need) == 1 for need in (*needs, *listed))
    if not is_valid and not all(reachable(solver.facts, system).proves(substitute(n, {_X: state})) for n in needs):
        raise Declined("its weights could not be proved valid in every reachable state")
    can_stay = source.is_continuous or any(row[0] != 0 for row in (tail, *head))
    return Ladder(
        top - len(head) + 1, [row[1] for row in head[:-1]], [row[-1] for row in head[1:]], tail[1], tail[-1], can_stay
    )


def stationary_variable(solver: Solver, ladder: Ladder, presuming: bool) -> Expr:
    """A formula in draws that has the stationary law."""
    ratio, top = ladder.ratio, ladder.bottom + len(ladder.ups)
    # With rates that grow geometrically, the flows can balance in a chain that escapes, and then explodes.
    if not ladder.up.is_rational_function(_X) and _converges(solver, sympy.cancel(ladder.down / ladder.up)):
        raise NoLimit(_NO_LAW)
    solver.note(
        "The chain moves by one at a time, so the flows across each gap balance. From {} on,", sympy.Integer(top)
    )
    solver.equation(function("pi", _X + 1), ratio * function("pi", _X))
    ratios = [up / down for up, down in zip(ladder.ups, ladder.downs, strict=True)]
    scaled = sympy.cancel(ratio * (_X - ladder.bottom + 1))
    line = linear_parts(sympy.expand(scaled.xreplace({_X: _X + ladder.bottom})), [_X])
    listed = (simplified(r - ratio.xreplace({_X: S(ladder.bottom + k)})) for k, r in enumerate(ratios))
    if line is not None and ratio.has(_X) and not any(listed):
        if not line[0]:
            return ladder.bottom + Poisson.once(scaled)
        if not (solver.facts.grant if presuming else solver.facts.holds)(Less(line[0][_X], 1)):
            raise NoLimit(_NO_LAW)
        solver.nonzero(*line[0].values(), line[1])
        return ladder.bottom + NegativeBinomial.once(simplified(line[1] / line[0][_X]), simplified(1 - line[0][_X]))
    if ratio.has(_X):
        if not _converges(solver, ratio):
            raise NoLimit(_NO_LAW)
        raise Declined("the series for its stationary law has no closed form")
    if not (solver.facts.grant if presuming else solver.facts.holds)(Less(ratio, 1)):
        raise NoLimit(_NO_LAW)
    masses = [S.One]
    for step in ratios:
        masses.append(masses[-1] * step)
    masses[-1] /= 1 - ratio
    total, tail = simplified(sympy.Add(*masses)), top + NegativeBinomial.once(1, simplified(1 - ratio))
    return Select(Choice.once(*(simplified(mass / total) for mass in masses)), *range(ladder.bottom, top), tail)


_NO_LAW = (
    "this chain has no stationary law: it is no likelier to step down than up when it is high, so it drifts away or "
    "takes an infinite mean time to return."
)


def _converges(solver: Solver, ratio: Expr) -> bool:
    """Gauss's test for a series whose terms have this ratio, a rational function of x."""
    if not ratio.is_rational_function(_X):
        raise Declined("no test settles whether its series converges")
    top, bottom = (sympy.Poly(part, _X) for part in sympy.fraction(sympy.cancel(ratio)))
    if top.degree() != bottom.degree():
        return bool(top.degree() < bottom.degree())
    if (side := solver.facts.sign(simplified(top.LC() / bottom.LC() - 1))) != 0 or top.degree() == 0:
        return side < 0
    return solver.facts.holds(Less(1, (bottom.all_coeffs()[1] - top.all_coeffs()[1]) / top.LC()))


def limit_of_ladder(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or seen[0] != InTheLimit(world.sources[0].coordinates[0]):
        raise NotMine
    if value == seen[0] or (value.is_Pow and value.base == seen[0] and value.exp.is_positive):
        require_no_walk(world)
    ladder = ladder_of(solver, world)
    variable = stationary_variable(solver, ladder, False)
    if not ladder.can_stay:
        raise Declined(alternates(2))
    return solver.mean(substitute(value, {seen[0]: variable}), world)


def limit_of_capped_ladder(solver: Solver, value: Expr, world: World) -> Expr:
    """Steady rates up to a capacity that is a symbol: the geometric law, cut off there."""
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or seen[0] != InTheLimit(x := world.sources[0].coordinates[0]) or not world.is_continuous:
        raise NotMine
    caps = [test for test in find(Less, *world.formulas) if test.args[0] == x and test.args[1].is_Symbol]
    if len(caps) != 1:
        raise NotMine
    full, free = (world.rewritten(functools.partial(substitute, values={caps[0]: on})) for on in (FALSE, TRUE))
    ladder, capacity = ladder_of(solver, free), caps[0].args[1]
    ratios = {up / down for up, down in zip(ladder.ups, ladder.downs, strict=True)} | {ladder.ratio}
    moves = zip(*(one.sources[0].dynamics.jumps for one in (full, free)), strict=True)
    if len(ratios) > 1 or ladder.ratio.has(_X) or any(a.rate != (0 if a.to == (x + 1,) else b.rate) for a, b in moves):
        raise NotMine
    if not (solver.facts.grant(is_whole(capacity)) and solver.facts.presume(Less(ladder.bottom, capacity))):
        raise NotMine
    solver.note(
        "The flows across each gap balance, so up to {} the law is in proportion to {}.", capacity, ladder.ratio**_X
    )
    top = sympy.Dummy(str(capacity), integer=True, positive=True)
    height = DiscreteUniform.once(0, top)
    weights = ladder.ratio**height
    weighted = substitute(value, {seen[0]: ladder.bottom + height, capacity: ladder.bottom + top}) * weights
    mean = solver.mean(weighted, World()) / solver.mean(weights, World())
    return mean.xreplace({top: capacity - ladder.bottom})


def limit_of_dying_ladder(solver: Solver, value: Expr, world: World) -> Expr:
    """With a bottom that is never left, the chain ends there or grows without bound."""
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or seen[0] != InTheLimit(x := world.sources[0].coordinates[0]):
        raise NotMine
    ladder = ladder_of(solver, world, may_die=True)
    if ladder.ups[:1] != [0]:
        raise NotMine
    solver.note("The chain is never trapped above {}, so it ends there or grows without bound.", S(ladder.bottom))
    dies = solver.part(Less(First(Equal(x, ladder.bottom), 0), oo), world)
    return dead_or_boundless(solver, value, seen[0], S(ladder.bottom), dies)


def dead_or_boundless(solver: Solver, value: Expr, limit: Expr, bottom: Expr, dies: Expr) -> Expr:
    gone, grown = (solver.facts.simplify(substitute(value, {limit: end})) for end in (bottom, oo))
    swings = any(mentions(wave, [limit]) for wave in find(Modulo | sympy.sin | sympy.cos, value))
    if dies != 1 and (swings or grown.has(oo, -oo, S.NaN, S.ComplexInfinity)):
        raise NoLimit("with positive probability this population grows without bound, so it has no limit law.")
    return solver.mean(gone if dies == 1 else dies * gone + (1 - dies) * grown, World())


def passage_on_a_ladder(solver: Solver, value: Expr, world: World) -> Expr:
    """Whether a lower level is ever reached, and the mean time that takes."""
    time = value.args[0] if isinstance(value, Before) and value.args[1] is oo else value
    if not isinstance(time, First) or time.args[1] != 0 or not isinstance(test := time.args[0], Equal | AtMost):
        raise NotMine
    ladder, (source,) = ladder_of(solver, world, may_die=True), world.sources
    level, start = test.args[1], (source.start or ())[0]
    are_numbers = level.is_Integer and start.is_Integer
    if test.args[:1] != source.coordinates or not are_numbers or not ladder.bottom <= level < start:
        raise NotMine
    if _converges(solver, sympy.cancel(ladder.down / ladder.up)):
        if value != time:
            raise Declined("the chance that it escapes upwards is a series")
        solver.note("The series of the products of down/up converges, so the chain may escape upwards for ever.")
        return oo
    solver.note("The series of the products of down/up diverges, so the chain comes down for certain.")
    if value != time:
        return S.One
    ups = [S.One, *ladder.ups[1:]] if ladder.ups else []  # what happens at the bottom does not matter before then
    try:
        law = stationary_variable(solver, ladder._replace(ups=ups) if ladder.ups[:1] == [0] else ladder, False)
    except NoLimit:
        solver.note("It has no stationary law, so the mean time is infinite.")
        return oo
    solver.note("The mean time to go down from j is the stationary mass from j up, over the flow down from j.")
    steps = (
        solver.mean(AtMost(j, law), World()) / (solver.mean(Equal(law, j), World()) * ladder.down_from(j))
        for j in range(int(level) + 1, int(start) + 1)
    )
    return sympy.Add(*steps)


def _steps_of_a_walk(world: World) -> list[Expr] | None:
    (source,) = world.sources
    if isinstance(source.dynamics, Flow):
        return None
    steps = [change_of(new, old) for new, old in zip(source.dynamics.following, source.coordinates, strict=True)]
    return None if any(mentions(step, [*source.coordinates, TIME]) for step in steps) else steps


def require_no_walk(world: World) -> None:
    if any(set(finite_law(step) or ()) != {0} for step in _steps_of_a_walk(world) or ()):
        raise NoLimit("a random walk spreads out for ever, so it has no stationary law and no limit law.")


def period_of_endless(solver: Solver, world: World) -> int:
    """For an irreducible walk on a line, or a ladder; 0 for a walk that can only go one way."""
    steps = _steps_of_a_walk(world)
    if steps is None:
        return 1 if ladder_of(solver, world).can_stay else 2
    values = list(finite_law(steps[0], 2000) or ()) if len(steps) == 1 else []
    if not any(values) or not all(value.is_Rational for value in values):
        raise NotMine
    if min(values) >= 0 or max(values) <= 0:
        return 0
    # Modulo the spacing between the steps, each one adds the same amount.
    return int((values[0] / sympy.gcd_list([value - values[0] for value in values])).q)


def is_recurrent(solver: Solver, world: World) -> bool:
    """For a walk, by Chung and Fuchs's theorem; for a ladder, by whether Σ Π down/up diverges."""
    if (steps := _steps_of_a_walk(world)) is not None:
        if not all(solver.facts.holds(Equal(sympy.expand(over_fresh_draws(step)), 0)) for step in steps):
            return False
        spread = sympy.Matrix([[sympy.expand(over_fresh_draws(one * other)) for one in steps] for other in steps])
        if spread.has(sympy.oo, S.NaN):
            raise Declined("its steps have no variance")
        return bool(spread.rank() <= 2)
    ladder = ladder_of(solver, world)
    return not _converges(solver, sympy.cancel(ladder.down / ladder.up))


def spectral_gap(solver: Solver, world: World) -> Expr:
    """For a ladder in continuous time whose rates are constant, or linear in its height, at every state."""
    ladder = ladder_of(solver, world)
    heights = [{_X: S(ladder.bottom + k)} for k in range(len(ladder.ups) + 1)]
    listed = [*zip(ladder.ups, [ladder.up] * len(heights), heights, strict=False)]
    listed += zip(ladder.downs, [ladder.down] * len(heights), heights[1:], strict=False)
    up, down = (linear_parts(sympy.expand(rate), [_X]) for rate in (ladder.up, ladder.down))
    if not world.is_continuous or not up or not down or any(own != rate.xreplace(x) for own, rate, x in listed):
        raise NotMine
    if not up[0] and not down[0]:
        gap = (sympy.sqrt(ladder.down) - sympy.sqrt(ladder.up)) ** 2
        return gap if solver.facts.holds(Less(ladder.up, ladder.down)) else S.Zero
    if ladder.down.xreplace(heights[0]) != 0:
        raise NotMine
    return solver.facts.simplify(Maximum(down[0][_X] - up[0].get(_X, 0), 0))
