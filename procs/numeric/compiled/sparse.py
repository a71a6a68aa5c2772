"""Loops over sparse rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats, Wholes
from procs.compiling.jit import compiled, inlined
from procs.numeric.compiled.search import Places

Offsets = NDArray[np.uint32]  # Numba tests a signed index for being negative

FINISHED, NEEDS_ROOM, OUT_OF_WORK = range(3)


@inlined
def _push(heap: Places, size: int, item: int) -> None:
    while size and heap[(size - 1) // 2] > item:
        heap[size], size = heap[(size - 1) // 2], (size - 1) // 2
    heap[size] = item


@inlined
def _drop_least(heap: Places, size: int) -> None:
    item, place = heap[size - 1], 0
    while 2 * place + 1 < size - 1:
        child = 2 * place + 1
        child += child + 1 < size - 1 and heap[child + 1] < heap[child]
        if heap[child] >= item:
            break
        heap[place], place = heap[child], child
    heap[place] = item


@compiled
def eliminate(
    starts: Wholes,
    columns: Places,
    weights: Floats,
    exits: Floats,
    bounds: Wholes,
    places: Places,
    values: Floats,
    pivots: Floats,
    progress: Wholes,
) -> int:
    """Grassmann, Taksar and Heyman's elimination, a row at a time.

    Each pivot is a sum of what leaves, never 1 less what stays.

    Row k's multipliers go to `bounds[2k]:bounds[2k + 1]`, and its weights to later states up to `bounds[2k + 2]`.
    `progress` is the next row and the work left.
    """
    size = len(pivots)
    row, marks = np.zeros(size), np.full(size, -1, np.int32)
    heap, later = np.empty(size, np.int32), np.empty(size, np.int32)
    for k in range(progress[0], size):
        if progress[1] < 0:
            return OUT_OF_WORK
        waiting, kept, end, leaving = 0, 0, bounds[2 * k], exits[k]
        sources, amounts, first, last, share = columns, weights, starts[k], starts[k + 1], 1.0
        while True:
            for entry in range(first, last):
                column = sources[entry]
                if marks[column] != k:
                    marks[column], row[column] = k, 0.0
                    if column < k:
                        _push(heap, waiting, column)
                        waiting += 1
                    elif column > k:
                        later[kept], kept = column, kept + 1
                row[column] += share * amounts[entry]
            progress[1] -= last - first + 4
            if not waiting:
                break
            earlier = heap[0]
            _drop_least(heap, waiting)
            waiting, share = waiting - 1, row[earlier] / pivots[earlier]
            if end + waiting + kept >= len(places):
                return NEEDS_ROOM
            places[end], values[end], end, leaving = earlier, share, end + 1, leaving + share * exits[earlier]
            sources, amounts, first, last = places, values, bounds[2 * earlier + 1], bounds[2 * earlier + 2]
        if end + kept > len(places):
            return NEEDS_ROOM
        bounds[2 * k + 1], bounds[2 * k + 2], exits[k], pivots[k], progress[0] = (
            end,
            end + kept,
            leaving,
            leaving,
            k + 1,
        )
        for j in range(kept):
            places[end + j], values[end + j] = later[j], row[later[j]]
            pivots[k] += row[later[j]]
    return FINISHED


@compiled
def substitute(
    bounds: Wholes, places: Places, values: Floats, pivots: Floats, vector: Floats, transposed: bool
) -> None:
    """Solve in place with the factors. It only adds, so a vector of one sign loses no digits."""
    size = len(pivots)
    for k in range(size):
        if transposed:
            vector[k] /= pivots[k]
            for entry in range(bounds[2 * k + 1], bounds[2 * k + 2]):
                vector[places[entry]] += vector[k] * values[entry]
        else:
            for entry in range(bounds[2 * k], bounds[2 * k + 1]):
                vector[k] += values[entry] * vector[places[entry]]
    for k in range(size - 1, -1, -1):
        if transposed:
            for entry in range(bounds[2 * k], bounds[2 * k + 1]):
                vector[places[entry]] += vector[k] * values[entry]
        else:
            for entry in range(bounds[2 * k + 1], bounds[2 * k + 2]):
                vector[k] += values[entry] * vector[places[entry]]
            vector[k] /= pivots[k]


@compiled
def carry(starts: Wholes, columns: Places, weights: Floats, vector: Floats, shares: Floats, total: Floats) -> int:
    """One step of `vector` for each share, adding that share of it to `total` first. Gives the work done."""
    following, work = np.zeros(len(vector)), 0
    low, high = 0, len(vector)
    for share in shares:
        new_low, new_high = len(vector), 0
        for k in range(low, high):
            if abs(vector[k]) > 1e-290:  # smaller numbers are slow, and count as error
                total[k] += share * vector[k]
                for entry in range(starts[k], starts[k + 1]):
                    following[columns[entry]] += vector[k] * weights[entry]
                    new_low, new_high = min(new_low, columns[entry]), max(new_high, columns[entry] + 1)
                work += starts[k + 1] - starts[k]
            vector[k] = 0.0
        work += high - low
        low, high = new_low, new_high
        for k in range(low, high):
            vector[k], following[k] = following[k], 0.0
    return work


@compiled
def totals_along_tree(order: Places, parents: Places, gains: Floats) -> Floats:
    totals = np.zeros(len(gains))
    for node in order[1:]:
        totals[node] = totals[parents[node]] + gains[node]
    return totals


@compiled
def restrict(
    starts: Places, columns: Places, weights: Floats, kept: Wholes, places: Places, values: Floats
) -> tuple[Places, Floats]:
    """The moves between different kept states, numbered as in `kept`, with duplicates added up and no zeros.

    They go to `places` and `values`. Gives where each row starts, and its total to the other states.
    """
    numbers, latest = np.full(len(starts) - 1, -1, np.int32), np.full(len(kept), -1, np.int32)
    for k in range(len(kept)):
        numbers[kept[k]] = k
    bounds, exits, end = np.zeros(len(kept) + 1, np.int32), np.zeros(len(kept)), 0
    for k in range(len(kept)):
        first = end
        for entry in range(starts[kept[k]], starts[kept[k] + 1]):
            column, weight = numbers[columns[entry]], weights[entry]
            if column < 0:
                exits[k] += weight
            elif latest[column] >= first:
                values[latest[column]] += weight
            elif column != k and weight != 0:
                places[end], values[end], latest[column], end = column, weight, end, end + 1
        bounds[k + 1] = end
    return bounds, exits


@compiled
def closed_among(starts: Places, columns: Places, classes: Places, count: int) -> NDArray[np.bool_]:
    """For each class, whether no move leaves it."""
    closed = np.ones(count, np.bool_)
    for k in range(len(classes)):
        for entry in range(starts[k], starts[k + 1] if closed[classes[k]] else 0):
            if classes[columns[entry]] != classes[k]:
                closed[classes[k]] = False
    return closed


@compiled
def pivots_with_fill(starts: Offsets, columns: Offsets, weights: Floats, onward: Floats, diagonal: Floats) -> Floats:
    """Of an elimination in which a move to an earlier state comes straight back, as far as that state leads onward."""
    pivots = diagonal.copy()
    for k in range(len(pivots)):
        for entry in range(starts[k], starts[k + 1]):
            pivots[k] -= weights[entry] * onward[columns[entry]] / pivots[columns[entry]]
    return pivots


@compiled
def sweep(starts: Offsets, columns: Offsets, weights: Floats, shares: Floats, vector: Floats, backward: bool) -> Floats:
    """Solve x = shares·(vector + weights·x), for triangular weights."""
    solution = np.empty(len(vector))
    for turn in range(len(vector)):
        k = np.uint32(len(vector) - 1 - turn if backward else turn)
        total = vector[k]
        for entry in range(starts[k], starts[k + 1]):
            total += weights[entry] * solution[columns[entry]]
        solution[k] = total * shares[k]
    return solution
