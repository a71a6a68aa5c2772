"""A chain as a whole, in floating point."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from procs.arrays import Floats, Wholes
from procs.errors import Declined
from procs.laws.table import TransitionTable
from procs.model.dynamics import World
from procs.model.stages import staged_whole
from procs.numeric.absorption import closed_classes
from procs.numeric.exploring import MOST_STATES
from procs.numeric.finite import Problem
from procs.numeric.linear import without_loops
from procs.numeric.long_run import inside
from procs.numeric.stationary import log_balance, stationary_law
from procs.numeric.transient import by_squaring
from procs.numeric.truncation import is_past_landmarks

_DENSE_UP_TO = 3000


def matrix_of(table: TransitionTable) -> Any:
    places = np.int32 if len(table.columns) < 2**31 else np.int64  # SciPy's routines would convert them again and again
    return csr_array(
        (table.probabilities, table.columns.astype(places), table.starts.astype(places)), shape=(table.size, table.size)
    )


def _among(table: TransitionTable, members: Wholes) -> Any:
    return matrix_of(table) if len(members) == table.size else matrix_of(table)[members][:, members]


def tabulated(world: World) -> TransitionTable:
    """The reachable states of a rule, in ascending order."""
    graph, _ = Problem(staged_whole(world)).first_graph(MOST_STATES)
    if graph.frontier.any() or graph.expansion.is_cut:
        raise Declined(f"it has endlessly many, or more than {MOST_STATES:,}")
    order = np.lexsort(graph.states.T[::-1])
    weights = graph.matrix()[order][:, order]
    weights.sum_duplicates()
    return TransitionTable(
        weights.indptr.astype(np.int64), weights.indices.astype(np.int64), weights.data, graph.states[order], True
    )


def law_table(positions: Wholes, law: Floats, states: Any) -> TransitionTable:
    return TransitionTable(np.array([0, len(positions)]), positions, law, states, is_computed=True)


def stationary_on(table: TransitionTable, members: Wholes) -> TransitionTable:
    law, errors = stationary_law(_among(table, members))
    if errors.sum() > 1e-5:
        raise Declined("its stationary law cannot be found to five digits")
    return law_table(members, law, table.states)


def stationary_of_endless(world: World) -> TransitionTable:
    """The law on a part of the states that is so large that the chain is hardly ever at its edge."""
    problem = Problem(staged_whole(world))
    for limit in problem.limits():
        graph, _ = problem.first_graph(limit)
        _, weights, leaks = inside(graph)
        numbers, closed = closed_classes(without_loops(weights))
        members = np.flatnonzero(closed[numbers] & ~graph.frontier)
        if len(np.unique(numbers[members])) == 1 and is_past_landmarks(problem.staged, graph):
            members = members[np.lexsort(graph.states[members].T[::-1])]
            law, errors = stationary_law(weights[members][:, members])
            if (
                law @ (leaks[members] > 0) < 1e-18
                and np.count_nonzero(leaks) == np.count_nonzero(leaks[members])
                and errors.sum() < 1e-5
            ):
                return law_table(np.arange(len(members)), law, graph.states[members])
    raise Declined(
        "it has endlessly many states, and no single stationary law was found to settle on a finite part of them"
    )


def is_reversible(table: TransitionTable, members: Wholes) -> bool:
    weights = without_loops(_among(table, members))
    weights.sort_indices()
    forth, back = weights.tocoo(), csr_array(weights.T).tocoo()
    if not (np.array_equal(forth.row, back.row) and np.array_equal(forth.col, back.col)):
        return False
    heights = log_balance(weights) if weights.nnz else np.zeros(1)
    gaps = heights[forth.row] + np.log(forth.data) - heights[forth.col] - np.log(back.data)
    return bool(np.all(np.abs(gaps) <= 1e-10 + 1e-12 * np.abs(heights[forth.row])))


def dense(table: TransitionTable) -> Floats:
    if table.size > _DENSE_UP_TO:
        raise Declined(f"it needs the whole matrix, and there are more than {_DENSE_UP_TO:,} states")
    return matrix_of(table).toarray()


def spectral_gap(table: TransitionTable, is_continuous: bool) -> float:
    """For one aperiodic closed class.

    A reversible chain's matrix is made symmetric, which makes its eigenvalues well behaved.
    """
    matrix = dense(table)
    is_symmetrisable = table.is_irreducible and is_reversible(table, np.arange(table.size))
    values = np.linalg.eigvalsh(np.sqrt(matrix * matrix.T)) if is_symmetrisable else np.linalg.eigvals(matrix)
    gap = float(1 - np.sort(values.real if is_continuous else np.abs(values))[-2])
    if gap < 1e-10:
        raise Declined("the gap is too small for floating point to measure")
    return gap


def mixing_time(table: TransitionTable, members: Wholes, epsilon: float) -> int:
    """The worst distance never grows, so it is searched by doubling and then halving."""

    def is_mixed(power: Floats) -> bool:
        return bool(np.abs(power - law).sum(axis=1).max() / 2 <= epsilon * (1 + 1e-12))

    powers, reached, law = [dense(table)], np.eye(table.size), np.zeros(table.size)
    law[members] = stationary_on(table, members).weights
    if is_mixed(reached):
        return 0
    while not is_mixed(powers[-1]):
        if len(powers) > 44 or epsilon < 1e-11 or len(powers) * table.size**2 > 2**27:
            raise Declined("it mixes too slowly for floating point to follow")
        square = powers[-1] @ powers[-1]
        powers.append(square / square.sum(axis=1, keepdims=True))
    steps = 0
    for k in reversed(range(len(powers) - 1)):
        if not is_mixed(further := reached @ powers[k]):
            reached, steps = further, steps + 2**k
    return steps + 1


def matrix_power(table: TransitionTable, steps: float, is_continuous: bool) -> Floats:
    """In continuous time, after a Poisson number of steps with this mean."""
    return (
        by_squaring(dense(table), np.eye(table.size), steps, is_continuous, table.size)[0]
        if steps
        else np.eye(table.size)
    )


def mixing_duration(table: TransitionTable, members: Wholes, epsilon: float) -> float:
    """The mean number of steps after which a chain in continuous time has mixed."""
    from scipy.optimize import brentq

    law = np.zeros(table.size)
    law[members] = stationary_on(table, members).weights

    def excess(steps: float) -> float:
        return float(np.abs(matrix_power(table, steps, True) - law).sum(axis=1).max() / 2 - epsilon)

    enough = next((2.0**k for k in range(0, 160, 4) if excess(2.0**k) < 0), None)
    if enough is None:
        raise Declined("it mixes too slowly for floating point to follow")
    return float(brentq(excess, 0, enough, rtol=1e-10, maxiter=400)) if excess(0) > 0 else 0.0
