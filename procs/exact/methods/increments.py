"""Values at fixed times, of processes that move by independent increments or by a linear Gaussian rule.

Each stretch between two of the times becomes a few draws, and the question one about those.
"""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.exact.linear import LinearRule, over_time
from procs.exact.methods.series import mean_of_draws
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AtMost, Less, Not, opposite
from procs.formulas.requirements import not_negative
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw, Once
from procs.laws.lattice import Binomial, Poisson
from procs.laws.sums import sum_of_copies
from procs.model.autonomous import in_own_coordinate
from procs.model.dynamics import Flow, Stepping, World
from procs.model.generator import between_jumps
from procs.model.hopeless import left_behind
from procs.model.logarithms import in_logarithms
from procs.model.lowering import lower_processes
from procs.model.monitors import At, First, InTheLimit, Observation, at, is_random
from procs.model.normal_form import Before
from procs.model.structure import change_of
from procs.model.system import System

Values = dict[State, Expr]


def independent_increments(solver: Solver, value: Expr, world: World) -> Expr:
    return mean_of_draws(solver, as_draws(solver, value, world), world)


def as_draws(solver: Solver, value: Expr, world: World) -> Expr:
    """A formula in draws that has the same law as the value."""
    value = rewrite(value, lambda node: _without_passage(solver, node, world))
    seen = find(Observation, value, skip=Observation)
    if not seen or not all(
        isinstance(one, InTheLimit) or (isinstance(one, At) and not is_random(one.args[1])) for one in seen
    ):
        raise NotMine
    if InTheLimit(TIME) in seen:  # an average can settle although its total does not
        raise NotMine
    leaves = list(dict.fromkeys(one.args[0] for one in seen))
    system = lower_processes(leaves, world).without_unused()
    fixed = {state: meaning for state, meaning in system.meanings.items() if isinstance(meaning, Draw)}
    advance = _Advance(solver, system, fixed)
    times = list(dict.fromkeys(one.args[1] if isinstance(one, At) else S.Infinity for one in seen))
    times.sort(key=solver.facts.order)
    state, now, values = {key: start for key, start in system.initial().items() if key != TIME}, S.Zero, {}
    for time in times:
        state, now = advance(state, now, time), time
        for leaf, output in zip(leaves, system.outputs, strict=True):
            values[at(leaf, time)] = substitute(output, state | {TIME: time})
    solver.note(
        "The changes over disjoint stretches of time are independent, with known laws."
        if advance.linear is None or advance.linear.is_additive
        else "The rule is linear and the noise is normal, so the values are jointly normal."
    )
    for one in seen:
        solver.equation(one, values[one])
    return substitute(value, values)


def _without_passage(solver: Solver, node: Expr, world: World) -> Expr | None:
    """If a condition stays true once it holds, it has come by time t exactly when it holds at t."""
    if not isinstance(node, Before):
        return node if isinstance(node, Observation) else None
    passage, time = node.args if isinstance(node.args[0], First) else node.args[::-1]
    if not isinstance(passage, First) or passage.args[1] != 0 or is_random(time):
        raise NotMine
    system = lower_processes([passage.args[0]], world)
    (condition,) = system.outputs
    if time.is_infinite and (not system.is_continuous or mentions(condition, system.moving)):
        raise NotMine  # a level that is approached need not be reached
    if left_behind(opposite(condition), system) != Not(opposite(condition)):
        raise NotMine
    test = passage.args[0]
    if mentions(condition, system.moving):  # it may be on the level at that very time, and beyond it just after
        if not isinstance(test, Less | AtMost) or 0 in solver.facts.signs(between_jumps(system, condition.gap)):
            raise NotMine
        test = (Less if passage == node.args[0] else AtMost)(*test.args)
    if passage != node.args[0]:
        return Not(at(test, time))
    if not world.behind(passage).is_continuous:
        time -= 1
    return at(test, time) if solver.facts.holds(Less(0, node.args[1])) else S.Zero


class _Advance:
    """Gives the state at the end of a stretch from that at its start."""

    def __init__(self, solver: Solver, system: System, fixed: Values) -> None:
        self.solver, self.system, self.fixed = solver, system, fixed
        self.moving = [state for state in system.states if state not in fixed]
        self.linear: LinearRule | None = None
        if any(contains(one.holds, State) and not self.only_time_in(one.holds) for one in system.requirements()):
            raise NotMine
        if isinstance(system.dynamics, Stepping):
            new = system.after_move(system.dynamics.following)
            read = [
                state for state in self.moving if any(mentions(f, [state]) for f in (*new.values(), *system.outputs))
            ]
            self.moving, self.changes = read, self.changes_in(new, read)
            steps = [set(find(Draw, change)) - set(fixed.values()) for change in self.changes.values()]
            if any(contains(c, State) for c in self.changes.values()) or sum(map(len, steps)) > len(
                set().union(*steps)
            ):
                self.linear = LinearRule.of_steps(solver, read, [substitute(new[state], fixed) for state in read])
        elif system.slots:
            raise NotMine
        else:
            flow = system.dynamics.rewritten(lambda formula: substitute(formula, fixed))
            self.linear = LinearRule.of_flow(solver, system.coordinates, flow)
            self.jumps = [
                (jump.rate, self.changes_in(dict(zip(system.coordinates, jump.to, strict=True)), self.moving))
                for jump in flow.jumps
            ]
            jumping = {state for _, changes in self.jumps for state, change in changes.items() if change != 0}
            if any(contains(f, State) for _, changes in self.jumps for f in changes.values()) or self.linear.feels(
                jumping
            ):
                raise NotMine
            if not all(self.only_time_in(rate) for rate, _ in self.jumps):
                raise NotMine

    def only_time_in(self, formula: Expr) -> bool:
        return set(find(State, formula)) <= {TIME, *self.fixed}

    def changes_in(self, new: Values, states: list[State]) -> Values:
        return {state: substitute(change_of(new[state], state), self.fixed) for state in states}

    def __call__(self, state: Values, start: Expr, end: Expr) -> Values:
        if self.linear is None:
            if end is S.Infinity:
                raise NotMine
            sums = {key: sum_of_copies(change, end - start, Once) for key, change in self.changes.items()}
            if None in sums.values() or any(
                find(Draw, *draw.parameters[:1]) for draw in find(Binomial, *sums.values())
            ):
                raise Declined("the sum of many such steps has no named law")
            return state | {key: state[key] + total for key, total in sums.items()}
        new = state | self.linear.advance(state, start, end)
        for rate, changes in self.jumps if isinstance(self.system.dynamics, Flow) else ():
            if end is S.Infinity and not mentions(rate, [TIME]):
                raise NotMine
            if (expected := self.expected_jumps(rate, start, end)).has(S.Infinity):
                raise Declined("its events go on for ever")
            # Each kind of jump is a Poisson process of its own.
            for weight, sizes in outcomes(list(changes.values()), 64):
                count = Poisson.once(weight * expected)
                marked = [size for size in sizes if any(draw.is_fresh for draw in find(Draw, size))]
                totals = [sum_of_copies(size, count, Once) for size in sizes]
                if None in totals or len(marked) > 1:
                    raise Declined("the sum of many such jumps has no named law")
                new |= {key: new[key] + total for key, total in zip(changes, totals, strict=True)}
        return new

    def expected_jumps(self, rate: Expr, start: Expr, end: Expr) -> Expr:
        if mentions(rate, [TIME]):
            require_not_negative(self.solver.facts, rate, start, end)
        return over_time(self.solver, rate, start, end)


def require_not_negative(facts: Facts, rate: Expr, start: Expr, end: Expr) -> None:
    """A rate that follows the clock is proved not to be negative, or tried at many times."""
    if facts.adding(AtMost(start, TIME), AtMost(TIME, end)).decide(AtMost(0, rate)):
        return
    for k in range(257):
        time = start + (sympy.Rational(4 * k, 257 - k) if end is S.Infinity else (end - start) * k / 256)
        value = substitute(rate, {TIME: time})
        if not value.is_number:
            facts.grant(AtMost(0, substitute(rate, {TIME: sympy.Symbol("t", nonnegative=True)})))
            return
        if Less(value, 0):
            raise not_negative("a rate", value).error(value, f" at time {float(time):.6g}")


def by_logarithms(solver: Solver, value: Expr, world: World) -> Expr:
    changed = in_logarithms(
        value, world, lambda formula: not is_random(formula) and solver.facts.presume(Less(0, formula))
    )
    if changed is None:
        raise NotMine
    solver.note("By Itô's formula, the logarithm moves with coefficients that do not depend on it. Work with that.")
    return solver.mean(*changed)


def in_one_coordinate(solver: Solver, value: Expr, world: World) -> Expr:
    if (changed := in_own_coordinate(value, world, least_degree=2)) is None:
        raise NotMine
    (source,) = changed[1].sources
    solver.note("By Itô's formula, {} is a diffusion in its own right. Work with that.", source.coordinates[0])
    return solver.mean(*changed)
