"""A chain as a whole: its table, its stationary laws, and the powers of its matrix."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy
from flint import fmpq_mat, fmpz_mat
from sympy import Expr

from procs.errors import Declined
from procs.exact.elimination import Row
from procs.exact.field import Field, inverse, size
from procs.exact.methods.long_run import stationary_weights
from procs.exact.sequences import Evolution, Span
from procs.exact.solver import Solver
from procs.exact.state_space import StateSpace
from procs.formulas.exact_values import RATIONAL, to_formula
from procs.formulas.nodes import Maximum
from procs.laws.table import TransitionTable, table_of
from procs.model.dynamics import World
from procs.model.stages import staged_whole

_DENSE = 0.2  # the share of entries above which elimination would fill the matrix at once


class Entries(sympy.Function):
    """Several formulas that share their branches."""


def tabulated(solver: Solver, world: World) -> TransitionTable:
    """The reachable states of a rule, in ascending order. In continuous time the weights are rates."""
    space = StateSpace(solver, staged_whole(world), Field())
    (graph,) = space.stages
    states = list(dict.fromkeys(state for state, _ in space.start()))
    seen = set(states)
    for state in states:
        states += (new := [other for other in graph.successors(state) if other not in seen])
        seen.update(new)
    if all(type(value) in RATIONAL for state in states for value in state):
        states.sort()
    place = {state: k for k, state in enumerate(states)}
    rows = [
        {place[node[0]]: space.field.formula(weight) for node, weight in graph.rows(state)[0].items()}
        for state in states
    ]
    return table_of(
        rows, tuple(tuple(map(to_formula, state)) if len(state) > 1 else to_formula(state[0]) for state in states)
    )


def _rows(solver: Solver, table: TransitionTable, field: Field) -> Any:
    if table.is_approximate:
        raise Declined("a number in its matrix is only approximate")

    @functools.cache
    def row(position: int) -> Row:
        solver.work.spend(3 * (table.starts[position + 1] - table.starts[position]))
        return {column: field.element(weight) for column, weight in table.exact_row(position).items()}

    return row


def stationary_law(solver: Solver, table: TransitionTable, members: Sequence[int]) -> dict[int, Expr]:
    """On a closed class."""
    if table.weights.dtype.kind == "i" and len(members) == table.size and len(table.columns) > _DENSE * table.size**2:
        return _from_counts(solver, table)
    field = Field()
    law = stationary_weights(solver, field, members, _rows(solver, table, field), False)
    return {state: field.formula(share) for state, share in law.items()}


def _from_counts(solver: Solver, table: TransitionTable) -> dict[int, Expr]:
    """With whole weights W and row totals D, y = π/D solves y·(W − D) = 0 in whole numbers, with no fraction formed."""
    solver.work.spend(table.size**3 / 150)
    totals = np.add.reduceat(table.weights, table.starts[:-1])
    equations = np.diag(-totals)
    equations[table.columns, table.rows] += table.weights
    equations[-1] = totals
    last = fmpz_mat(table.size, 1, [0] * (table.size - 1) + [1])
    shares = fmpq_mat(fmpz_mat(equations.tolist()).solve(last)).entries()
    return {
        state: to_formula(share * total)
        for state, (share, total) in enumerate(zip(shares, totals.tolist(), strict=True))
    }


def matrix_power(solver: Solver, table: TransitionTable, steps: Expr, pace: Expr | None = None) -> Expr:
    """Its entries, row by row. With a pace, `steps` is a time, and the table is that of I + Q/pace."""

    def carried(start: int, finish: Callable[[Row], Any], field: Field) -> Any:
        row = _rows(solver, table, field)

        def rates(state: int) -> Row:
            return {other: (weight - int(other == state)) * field.element(pace) for other, weight in row(state).items()}

        return Evolution(solver, field, [Span(steps, row if pace is None else rates)], finish, pace is not None).value(
            {start: 1}
        )

    entries = []
    for start in range(table.size):
        masses = carried(start, dict, field := Field()) if steps.is_Integer and pace is None else None
        for end in range(table.size):
            entry = carried(start, _mass_at(end), field := Field()) if masses is None else masses.get(end, 0)
            entries.append(field.formula(entry))
    return Entries(*entries)


def _mass_at(state: int) -> Callable[[Row], Any]:
    return lambda vector: vector.get(state, 0)


def is_reversible(solver: Solver, table: TransitionTable, members: Sequence[int]) -> bool:
    """The weights that balance the edges of a spanning tree must balance every edge."""
    field = Field()
    row, heights, queue = _rows(solver, table, field), {members[0]: 1}, [members[0]]
    for state in queue:
        for other, weight in row(state).items():
            if state not in row(other):
                return False
            balancing = heights[state] * weight * inverse(row(other)[state])
            solver.work.spend(size(balancing))
            if other not in heights:
                heights[other] = balancing
                queue.append(other)
            elif gap := heights[other] - balancing:
                if 0 in solver.facts.signs(field.formula(gap)):
                    raise Declined(f"it is reversible only where {field.formula(gap)} is 0")
                return False
    return True


def spectral_gap(solver: Solver, table: TransitionTable, is_continuous: bool) -> Expr:
    """Where the characteristic polynomial has no factor above the second degree."""
    field, z = Field(), sympy.Dummy("z")
    row = _rows(solver, table, field)
    solver.work.spend(table.size**4)
    matrix = sympy.Matrix([[field.formula(row(k).get(j, 0)) for j in range(table.size)] for k in range(table.size)])
    factors = [
        sympy.Poly(factor, z)
        for factor, _ in sympy.factor_list(sympy.cancel(matrix.charpoly().as_expr(z) / (z - 1)))[1]
    ]
    if any(factor.degree() > 2 for factor in factors):
        raise Declined("its eigenvalues have no useful closed form")
    roots = [root for factor in factors if factor.degree() > 0 for root in sympy.roots(factor)]
    return 1 - Maximum(*map(sympy.re if is_continuous else sympy.Abs, roots or [sympy.S.Zero]))
