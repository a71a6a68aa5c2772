"""The limit law of a chain with finitely many reachable states."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from sympy import Expr, S

from procs.errors import Declined, NoLimit, Undefined
from procs.exact import elimination
from procs.exact.elimination import Row
from procs.exact.field import Field, Ratio, inverse
from procs.exact.methods.finite import masses_at_ends
from procs.exact.solver import NotMine, Solver, function
from procs.exact.state_space import Key, StageGraph, StateSpace
from procs.formulas.exact_values import to_formula
from procs.formulas.trees import contains
from procs.model.dynamics import World
from procs.model.graphs import is_closed, period, strong_components
from procs.model.lowering import lower
from procs.model.messages import NO_VALUE, alternates
from procs.model.monitors import InTheLimit
from procs.model.stages import staged

_SMALL = 12


def stationary_weights(
    solver: Solver, field: Field, members: Sequence[Any], row_of: Callable[[Any], Row], is_continuous: bool
) -> Row:
    """The stationary law of a closed class.

    It is proportional to the time in each state between two visits to the first.
    """
    first = members[0]
    inflows: dict[Any, Row] = {state: {} for state in members[1:]}
    for state in members:
        for other, weight in row_of(state).items():
            if other != first:
                inflows[other][state] = inflows[other].get(state, 0) + weight
    if is_continuous:  # 0 = π·Q is π = π·(Q + I)
        for state, row in inflows.items():
            row[state] += 1
    visits = elimination.solve(
        inflows, {first: 1}, members, solver.work, lambda pivot: solver.nonzero(*field.factors(pivot))
    )
    scale = inverse(sum(visits[state] for state in members))
    return {state: visits[state] * scale for state in members}


def limit_of_finite_chain(solver: Solver, value: Expr, world: World, averaged: bool = False) -> Expr:
    """`averaged` asks for the average over time, which cycles do not spoil, but which all classes must share."""
    if not contains(value, InTheLimit):
        raise NotMine
    field = Field()
    space = StateSpace(
        solver, staged(lower([value], world).without_unused(), solver.facts.no_later, with_rewards=False), field
    )
    if len(space.stages) > 1:
        raise Declined("its rule changes at a fixed time")
    (graph,), start, is_continuous = space.stages, space.start(), world.is_continuous

    def row_of(state: Key) -> Row:
        return {node[0]: weight for node, weight in graph.rows(state)[0].items()}

    components = strong_components([state for state, _ in start], graph.successors)
    classes = [component for component in components if is_closed(component, graph.successors)]
    for weight in {
        str(w.top): w for c in components for s in c for w in row_of(s).values() if type(w) is Ratio
    }.values():
        solver.nonzero(*field.factors(weight))
    cycles = [
        (1, dict.fromkeys(members, 0)) if is_continuous or averaged else period(members, graph.successors)
        for members in classes
    ]
    laws = [stationary_weights(solver, field, members, row_of, is_continuous) for members in classes]
    if averaged and len({_mean_payoff(graph, field, law) for law in laws}) > 1:
        raise Declined("its average over time depends on the class in which a path ends")
    home = {state: number for number, members in enumerate(classes) for state in members}
    lap = math.lcm(*(length for length, _ in cycles))

    def onward(node: Any) -> Row:
        """A node is a state and the time modulo `lap`; or a class, and where in its cycle a path is at time 0."""
        state, clock = node
        if isinstance(state, int):
            return {}
        if state in home:
            length, depths = cycles[home[state]]
            return {(home[state], (depths[state] - clock) % length): 1}
        return {(other, (clock + 1) % lap): w for (other, _), w in graph.jump_row((state, 0)).items()}

    entered = masses_at_ends(space, start, onward)

    def limit_along(residue: int) -> Row:
        masses: Row = {}
        for (number, offset), mass in entered.items():
            length, depths = cycles[number]
            for state, share in laws[number].items():
                if (depths[state] - offset - residue) % length == 0:
                    payoff = graph.payoff(state, 0)
                    masses[payoff] = masses.get(payoff, 0) + mass * share * length
        return masses

    law = limit_along(0)
    for other in map(limit_along, range(1, lap)):
        if any(law.get(payoff, 0) - other.get(payoff, 0) for payoff in law | other):
            raise NoLimit(alternates(lap))
    _describe(solver, space, classes, laws, entered, lap)
    total = sympy.Add(*(to_formula(payoff) * field.formula(mass) for payoff, mass in law.items() if mass))
    if total is S.NaN:
        raise Undefined(NO_VALUE)
    return total


def _mean_payoff(graph: StageGraph, field: Field, law: Row) -> Expr:
    return sympy.Add(*(to_formula(graph.payoff(state, 0)) * field.formula(share) for state, share in law.items()))


def _describe(
    solver: Solver, space: StateSpace, classes: list[list[Key]], laws: list[Row], entered: Row, lap: int
) -> None:
    formula = space.field.formula
    balance = "π·Q = 0" if space.staged.system.is_continuous else "π = π·P"
    if len(classes) > 1:
        solver.note(f"From its start the chain can end in {len(classes):,} closed classes.")
    for number, law in enumerate(laws[:_SMALL]):
        mass = formula(sum(mass for (home, _), mass in entered.items() if home == number))
        entry = "It enters this one with probability {}." if len(classes) > 1 else "The chain ends in one closed class."
        solver.note(
            f"{entry} There, {balance} with total 1 gives the stationary law.",
            *[mass] * (len(classes) > 1),
        )
        for state in law if len(law) <= _SMALL else ():
            solver.equation(function("pi", space.describe(state)), formula(law[state]))
    if lap > 1:
        solver.note(f"The period is {lap}, but what is asked has one law at every point of the cycle, so it converges.")
    else:
        solver.note("Nothing is periodic, so the law of the state converges to this. The answer is the mean under it.")
