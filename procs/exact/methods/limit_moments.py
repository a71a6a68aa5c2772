"""Moments of a limit law, for a linear rule that forgets its start. A switch with a few positions may set the rule."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact import elimination
from procs.exact.elimination import Row
from procs.exact.field import Field
from procs.exact.martingales import has_linear_growth
from procs.exact.methods.moments import MOST_TERMS, require_valid, vector_of
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import AllOf, AtMost, Equal, Less
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, mentions, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.laws.lattice import Choice
from procs.laws.lattice import Row as RowDraw
from procs.model.dynamics import Source, World
from procs.model.generator import generator
from procs.model.graphs import strong_components
from procs.model.lowering import lower_processes
from procs.model.monitors import InTheLimit, Observation, at
from procs.model.rewards import degree
from procs.model.system import System

_MOST_POSITIONS = 8
Position = tuple[Expr, ...]


class _Switch(NamedTuple):
    """Coordinates that move by themselves among a few values."""

    coordinates: tuple[State, ...] = ()
    positions: tuple[Position, ...] = ((),)

    @property
    def bounds(self) -> tuple[Expr, ...]:
        ranges = zip(self.coordinates, zip(*self.positions, strict=True), strict=True)
        return tuple(test for x, values in ranges for test in (AtMost(min(values), x), AtMost(x, max(values))))

    def set_to(self, position: Position, formula: Expr) -> Expr:
        return substitute(formula, dict(zip(self.coordinates, position, strict=True)))

    def is_at(self, position: Position) -> Expr:
        return AllOf(*map(Equal, self.coordinates, position))


def limit_of_moments(solver: Solver, value: Expr, world: World) -> Expr:
    return _settled(solver, _system(value, world), _Switch(), world)


def limit_under_a_switch(solver: Solver, value: Expr, world: World) -> Expr:
    """As for a gene that is on or off, and its product. Each moment is split by the position of the switch."""
    if not world.is_continuous:
        raise NotMine
    system = _system(value, world)
    own = [x for x in system.coordinates if _positions(system.watching(x))]
    if not own or not set(find(State, *system.outputs)) - set(own):
        raise NotMine
    part = system.watching(*own)
    if (positions := _positions(part)) is None:
        raise NotMine
    return _settled(solver, system, _Switch(part.coordinates, positions), world)


def _system(value: Expr, world: World) -> System:
    seen = find(Observation, value, skip=Observation)
    states = [state for source in world.sources for state in source.coordinates]
    if not seen or not all(isinstance(one, InTheLimit) and one.args[0] in states for one in seen):
        raise NotMine
    if mentions(sympy.Tuple(*world.formulas), [TIME]) or not all(map(_cannot_cycle, world.sources)):
        raise NotMine
    system = lower_processes([substitute(value, {one: one.args[0] for one in seen})], world).without_unused()
    if system.meanings:
        raise NotMine
    return system


def _positions(system: System) -> tuple[Position, ...] | None:
    """The states that its jumps can reach, if they are few."""
    found = [tuple(system.start)]
    for position in found:
        is_plain = all(value.is_Rational for value in position) and system.moving.isdisjoint(system.coordinates)
        if not is_plain or len(found) > _MOST_POSITIONS:
            return None
        there = functools.partial(substitute, values=dict(zip(system.coordinates, position, strict=True)))
        for jump in system.dynamics.jumps:
            landings = outcomes(list(map(there, jump.to)), _MOST_POSITIONS) if there(jump.rate) != 0 else []
            found += [to for to in dict.fromkeys(to for _, to in landings) if to not in found]
    return tuple(found)


def _settled(solver: Solver, system: System, switch: _Switch, world: World) -> Expr:
    """A node is a position and a monomial. It stands for the monomial's mean on the paths at that position."""
    field, (output,) = Field(), system.outputs
    others = [state for state in system.states if state not in switch.coordinates]
    culprits: set[Expr] = set()
    highest = degree(output, others, culprits)
    rules = (system.rewritten(functools.partial(switch.set_to, one)).without_unused() for one in switch.positions)
    if culprits or (system.is_continuous and not all(map(has_linear_growth, rules))):
        raise NotMine

    def split(formula: Expr) -> Row:
        parts = {position: sympy.expand(switch.set_to(position, formula)) for position in switch.positions}
        if any(part.has(S.Infinity, S.NaN) for part in parts.values()):
            raise NotMine
        return {(one, term): w for one, part in parts.items() for term, w in vector_of(field, part, others).items()}

    def meaning(node: tuple[Position, Expr]) -> Expr:
        return switch.is_at(node[0]) * node[1]

    rows: dict[tuple[Position, Expr], Row] = {}
    wanted = split(output)
    # An even power above those asked about keeps them uniformly integrable.
    queue = [*wanted, *split(sympy.Add(*(x ** (2 * (highest // 2 + 1)) for x in others if mentions(output, [x]))))]
    for node in queue:
        if node not in rows and node[1] != 1:
            if len(rows) > MOST_TERMS * len(switch.positions) or not node[1].is_polynomial():
                raise NotMine
            rows[node] = split(meaning(node) + generator(system, meaning(node)))
            queue += rows[node]
    for block in strong_components(rows, lambda node: [other for other in rows[node] if other in rows]):
        rates = sympy.Matrix([[field.formula(rows[node].get(other, 0)) for other in block] for node in block])
        if not _dies_away(solver, rates, system.is_continuous):
            raise Declined("its moments do not all settle down")
    require_valid(solver, system, switch.bounds)
    shares = {
        (one, S.One): field.element(solver.part(at(switch.is_at(one), S.Infinity), world)) for one in switch.positions
    }
    means = elimination.solve(rows, shares, list(wanted), solver.work, lambda pivot: None)
    solver.note(
        "The moments obey linear equations whose solutions all settle, so the law converges. In the limit "
        "nothing changes:"
    )
    for node in (node for node in rows if node in means):
        inflow = sympy.Add(*(field.formula(weight) * meaning(other) for other, weight in rows[node].items()))
        solver.equation(function("E", inflow - meaning(node)), S.Zero)
    return field.formula(sum(weight * means[node] for node, weight in wanted.items()))


def _dies_away(solver: Solver, step: sympy.Matrix, is_continuous: bool) -> bool:
    """For the matrix of one step; or in continuous time, for I plus that of the rates."""
    if step.shape == (1, 1):
        # A rate that is a symbol is taken to be one of decay, and the answer says so.
        return solver.facts.presume(Less(step[0], 1)) and (is_continuous or solver.facts.presume(Less(-1, step[0])))
    if step.free_symbols:
        # Where each feeds the others, directly or not, they all die away if their total can only fall.
        flows = [step[i, j] for i in range(step.rows) for j in range(step.cols) if i != j or not is_continuous]
        losses = [sympy.expand(1 - sum(step[:, j])) for j in range(step.cols)]
        solver.nonzero(*flows)
        is_signed = all(solver.facts.decide(AtMost(0, flow)) for flow in flows)
        return (
            is_signed
            and all(solver.facts.presume(AtMost(0, loss)) for loss in losses)
            and solver.facts.presume(Less(0, sum(losses)))
        )
    values = np.linalg.eigvals(np.array(step.evalf(), np.float64))
    return bool(np.max(values.real if is_continuous else np.abs(values)) < 1 - 1e-9)


def _cannot_cycle(source: Source) -> bool:
    """In discrete time, the state may set how many are drawn, but not which move is taken."""
    draws = find(Draw, *source.dynamics.formulas)
    return source.is_continuous or not any(
        mentions(p, source.coordinates) for d in draws for p in d.parameters[not isinstance(d, Choice | RowDraw) :]
    )
