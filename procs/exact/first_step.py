"""For a few states, the equations that a textbook would write: one for the answer from each state."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import sympy
from sympy import Expr

from procs.exact import elimination
from procs.exact.elimination import Row
from procs.exact.solver import Solver, function
from procs.exact.state_space import Key, StageGraph
from procs.formulas.exact_values import RATIONAL, to_formula

_MOST_EQUATIONS, _MOST_TO_MERGE = 12, 80


def first_step_analysis(
    solver: Solver, graph: StageGraph, start: Row, states: Collection[Key], is_end: Callable[[Key], bool]
) -> Expr | None:
    """None where the equations would be too many to read."""
    space, count = graph.space, len(graph.space.staged.monomials)
    if len(states) > _MOST_TO_MERGE or count > 2 or any(monomial for _, monomial in start):
        return None
    nodes = [(state, monomial) for state in sorted(states, key=_order) for monomial in range(count)]
    ends = {node: graph.payoff(*node) for node in nodes if is_end(node[0])}
    if any(type(payoff) not in RATIONAL for payoff in ends.values()) or len(ends) == len(nodes):
        return None
    rows = {node: graph.jump_row(node) for node in nodes if node not in ends}
    names = {state: space.describe(state) for state, _ in nodes}
    remembers = len(set(names.values())) < len(names)
    if remembers:
        names, start, rows, ends = _merged(graph, start, rows, ends)
    if len(names) > _MOST_EQUATIONS:
        return None
    values = elimination.solve(rows, ends, [*rows, *ends], solver.work, space.note_pivot)
    formula, unknown = space.field.formula, {state: function("h", name) for state, name in names.items()}
    if remembers:
        solver.note(
            "What comes next depends on some of the past, so name each situation by the shortest history "
            "that leads to it."
        )
    kind = "jump" if space.staged.system.is_continuous else "step"
    solver.note(
        f"Let h(x) be the answer from x onwards. Conditioning on the first {kind} gives one equation for each "
        "x from which the path goes on:"
    )
    for state in (state for state in names if (state, 0) in rows):
        gain = sum(weight * values[node] for node, weight in rows[state, 0].items() if node[1])
        terms = [formula(weight) * unknown[node[0]] for node, weight in rows[state, 0].items() if node[1] == 0]
        solver.equation(unknown[state], sympy.Add(*[formula(gain)] * bool(gain), *terms))
    solver.note("Where the outcome is settled, the boundary values are")
    for state in (state for state in names if (state, 0) in ends):
        solver.equation(unknown[state], to_formula(ends[state, 0]))
    solver.note("A path reaches the boundary with probability 1, so there is exactly one solution:")
    for state in (state for state in names if (state, 0) in rows):
        solver.equation(unknown[state], formula(values[state, 0]))
    solver.note(
        "From the start, the answer is {}.",
        sympy.Add(*(formula(mass) * unknown[state] for (state, _), mass in start.items())),
    )
    return formula(sum(mass * values[node] for node, mass in start.items()))


def _merged(
    graph: StageGraph, start: Row, rows: dict[Any, Row], ends: Row
) -> tuple[dict[Key, str], Row, dict[Any, Row], Row]:
    """States with the same future as one, each named by a history. Groups are split until their members' rows agree."""
    space, count = graph.space, len(graph.space.staged.monomials)
    histories = {state: [space.describe(state)] for state, _ in start}
    for state in (queue := list(histories)):
        for other, _ in rows.get((state, 0), ()):
            if other not in histories:
                histories[other] = [*histories[state], space.describe(other)]
                queue.append(other)
    leader = dict.fromkeys(queue, queue[0])

    def lumped(row: Row) -> Row:
        total: Row = {}
        for (other, monomial), weight in row.items():
            total[leader[other], monomial] = total.get((leader[other], monomial), 0) + weight
        return total

    def future(node: Any) -> Any:
        return (
            ends[node]
            if node in ends
            else frozenset((key, space.field.formula(w)) for key, w in lumped(rows[node]).items())
        )

    while True:
        firsts: dict[Any, Key] = {}
        finer = {
            state: firsts.setdefault((leader[state], *(future((state, k)) for k in range(count))), state)
            for state in queue
        }
        if finer == leader:
            break
        leader = finer
    names = {
        state: " ".join(histories[state][len(histories[state]) > 1 and histories[state][0] == "start" :])
        for state in firsts.values()
    }
    kept_rows = {node: lumped(row) for node, row in rows.items() if node[0] in names}
    return names, lumped(start), kept_rows, {node: payoff for node, payoff in ends.items() if node[0] in names}


def _order(state: Key) -> tuple[Any, ...]:
    return tuple((0, value) if type(value) in RATIONAL else (1, str(value)) for value in state)
