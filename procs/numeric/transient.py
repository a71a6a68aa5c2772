"""Carrying masses through a fixed number of steps, or a fixed time."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, eye_array

from procs.arrays import Floats
from procs.errors import Declined
from procs.laws.weights import poisson_weights
from procs.numeric.compiled.sparse import carry
from procs.numeric.exploring import Graph
from procs.numeric.linear import EPSILON
from procs.numeric.stiff import carried_far

_MOST_WORK = 4e9  # multiplications, one at a time
_DENSE_SPEED = 25  # how many times faster a matrix product does them
_DENSE_UP_TO = 4000


class Carried(NamedTuple):
    masses: Floats  # states × monomials
    drift: float  # the relative error of each
    spill: float = 0.0  # a further error, as a share of their total, which may lie in any state


def flow_matrix(graph: Graph, count: int, is_continuous: bool) -> Any:
    """How mass moves in a step, or in a unit of time, among the states of each of `count` monomials in turn."""
    own = -graph.matrix().sum(axis=1) if is_continuous else (graph.ended | graph.frontier).astype(np.float64)

    def block(old: int, new: int) -> Any:
        return graph.matrix((old, new)) + diags_array(graph.growth((old, new)) + own * (old == new))

    if count == 1:
        return block(0, 0)
    return csr_array(block_array([[block(old, new) for new in range(count)] for old in range(count)]))


def carried(graph: Graph, masses: Floats, length: float, is_continuous: bool, is_deep: bool = False) -> Carried:
    """Ended and frontier states keep what they get. Unless it is deep, a mass below 1e-35 may be left out."""
    count = masses.shape[1]
    matrix = flows = flow_matrix(graph, count, is_continuous)
    vector, steps = masses.T.ravel().copy(), length
    if is_continuous:  # uniformisation: a step at each event of a Poisson process that is faster than every state
        rate = max(-matrix.diagonal().min(), 1 / length)
        matrix, steps = csr_array(matrix / rate + eye_array(len(vector))), rate * length
    dense_work = len(vector) ** 3 * (math.log2(steps + 2) + 12 * is_continuous) / _DENSE_SPEED
    # A missing moment, such as that of a draw before the first, would spread to every mass through the zeros.
    is_finite = np.isfinite(vector).all() and np.isfinite(matrix.data).all()
    if is_finite and len(vector) <= _DENSE_UP_TO and dense_work < min(steps * matrix.nnz, 2 * _MOST_WORK):
        vector, error = by_squaring(matrix.toarray(), vector, steps, is_continuous, len(graph), is_deep)
    else:
        try:
            vector, error = _by_steps(matrix, vector, steps, is_continuous, is_deep)
        except Declined:
            if not (is_continuous and is_finite):
                raise
            moved, spill = carried_far(flows, masses.T, length, graph.widest)
            return Carried(moved.T, spill, spill)
    return Carried(vector.reshape(count, -1).T, error)


def _by_steps(matrix: Any, vector: Floats, steps: float, is_continuous: bool, is_deep: bool) -> tuple[Floats, float]:
    if steps * max(16, math.sqrt(matrix.nnz)) > _MOST_WORK:
        raise Declined(f"{steps:.3g} steps on so many states would take too long")
    shares = poisson_weights(steps, is_deep) if is_continuous else np.broadcast_to(0.0, int(steps))
    rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    total, batch, work = np.zeros(len(vector)), max(1, int(5e7 / matrix.nnz)), 0
    for first in range(0, len(shares), batch):
        latest = carry(*rows, vector, np.array(shares[first : first + batch]), total)
        work += latest
        if work + latest * (len(shares) - first - batch) / batch > _MOST_WORK:
            raise Declined(f"{steps:.3g} steps on so many states would take too long")
    return total if is_continuous else vector, EPSILON * (8 + len(shares)) * (4 + math.sqrt(matrix.nnz / len(vector)))


def by_squaring(
    matrix: Floats, vector: Floats, steps: float, is_continuous: bool, states: int, is_deep: bool = False
) -> tuple[Floats, float]:
    if is_continuous:
        halvings = max(0, math.ceil(math.log2(steps)) + 1) + 7 * is_deep
        power, short = np.eye(len(matrix)), np.zeros_like(matrix)
        for weight in poisson_weights(steps / 2**halvings)[:30]:
            short, power = short + weight * power, power @ matrix
        matrix, count = short, 2**halvings
    else:
        count = int(steps)
    for bit in reversed(f"{count:b}"):
        vector = vector @ matrix if bit == "1" else vector
        matrix = matrix @ matrix
        _restore_totals(matrix, states)
    # With rewards, only the block of plain probabilities has its rounding taken out at each squaring.
    return vector, EPSILON * 16 * (count.bit_length() * (8 + math.sqrt(len(matrix))) + count * (len(matrix) > states))


def _restore_totals(matrix: Floats, states: int) -> None:
    """Each squaring would double the rounding in a row's total."""
    block = matrix[:states, :states]
    block /= block.sum(axis=1, keepdims=True)
