"""Breadth-first search over states, with a generated kernel that lists the moves from one.

The kernel is `kernel(state, inputs, facts, moves, room)`. It writes one row of `facts` and a row of `moves` for each
outcome (the new state, and then its numbers), and returns how many outcomes there are, even if that is more than
`room`.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats, Wholes
from procs.compiling.intrinsics import bits_of, call_kernel
from procs.compiling.jit import compiled, inlined

Places = NDArray[np.int32]

FAULT, EVIDENCE, ENDED, FIRST_PAYOFF = range(4)  # the columns of `facts`
FOUND, EXPANDED, LEVEL, LEVEL_END, WIDEST = range(5)  # the items of `progress`
PAUSED, NEEDS_STATES, NEEDS_EDGES, NEEDS_ROOM, FAILED = range(5)

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF, _KEPT = np.uint64(2**7), np.uint64(2**64 - 2**8)


@inlined
def _key(value: float) -> np.uint64:
    """Values that differ by rounding alone are one state. A whole number keeps every digit."""
    return bits_of(value + 0.0) if value == np.floor(value) else (bits_of(value) + _HALF) & _KEPT


@inlined
def _slot(states: Floats, table: Places, rows: Floats, row: int) -> int:
    """Where in the hash table the state in that row is, or belongs."""
    code = np.uint64(0)
    for k in range(states.shape[1]):
        code = (code ^ _key(rows[row, k]) ^ (_key(rows[row, k]) >> np.uint64(32))) * _MIXER
        code ^= code >> np.uint64(29)
    slot = np.int64((code * _MIXER) >> np.uint64(32)) & (len(table) - 1)
    while table[slot] >= 0:
        same = True
        for k in range(states.shape[1]):
            same &= _key(states[table[slot], k]) == _key(rows[row, k])
        if same:
            break
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)


@compiled
def index(states: Floats, count: int, table: Places) -> None:
    for number in range(count):
        table[_slot(states, table, states, number)] = number


@compiled
def search(
    kernel: int,
    inputs: Floats,
    states: Floats,
    table: Places,
    facts: Floats,
    starts: Wholes,
    targets: Places,
    numbers: Floats,
    moves: Floats,
    progress: Wholes,
    limit: int,
    deepest: int,
) -> int:
    """Expand states in order until `limit` are done, or all within `deepest` moves of the first ones."""
    width = states.shape[1]
    while progress[EXPANDED] < min(progress[FOUND], limit):
        number, found = progress[EXPANDED], progress[FOUND]
        if number == progress[LEVEL_END]:
            if progress[LEVEL] + 1 >= deepest:
                break
            progress[LEVEL], progress[LEVEL_END], progress[WIDEST] = (
                progress[LEVEL] + 1,
                found,
                max(progress[WIDEST], found - number),
            )
        state, row = (
            np.int64(states.ctypes.data) + 8 * width * number,
            np.int64(facts.ctypes.data) + 8 * facts.shape[1] * number,
        )
        count = call_kernel(kernel, (state, np.int64(inputs.ctypes.data), row, np.int64(moves.ctypes.data), len(moves)))
        if facts[number, FAULT]:
            return FAILED
        if count > len(moves):
            return NEEDS_ROOM
        if found + count > len(states):
            return NEEDS_STATES
        if starts[number] + count > len(targets):
            return NEEDS_EDGES
        for move in range(count):
            slot, edge = _slot(states, table, moves, move), starts[number] + move
            if table[slot] < 0:
                for k in range(width):
                    states[found, k] = moves[move, k]
                table[slot], found = found, found + 1
            targets[edge] = table[slot]
            for k in range(numbers.shape[1]):
                numbers[edge, k] = moves[move, width + k]
        starts[number + 1], progress[EXPANDED], progress[FOUND] = starts[number] + count, number + 1, found
    return PAUSED


@compiled
def describe(kernel: int, inputs: Floats, states: Floats, facts: Floats, first: int, last: int) -> None:
    """The facts of states that are not expanded."""
    for number in range(first, last):
        state = np.int64(states.ctypes.data) + 8 * states.shape[1] * number
        call_kernel(
            kernel,
            (state, np.int64(inputs.ctypes.data), np.int64(facts.ctypes.data) + 8 * facts.shape[1] * number, 0, -1),
        )
