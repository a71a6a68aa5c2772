"""The samplers of `samplers.py` on many parameters at once, so that the step around them can use vector instructions.

Each takes the address of the lone stream, a count, and the address of a row for each parameter. The draws replace the
first row.
"""

from __future__ import annotations

import numpy as np

from procs.compiling.intrinsics import bits_of, choose, from_bits, load, on_stack, past, store
from procs.compiling.jit import borrowing, inlined
from procs.simulation.compiled import samplers
from procs.simulation.compiled.layout import LANES, ROW
from procs.simulation.compiled.streams import LONE_STREAM, UNIFORM, fill

_SEARCHED_BELOW = 14  # side by side, a search costs less than rejection up to about this mean
_FEW = 12  # draws, which are quicker one at a time
_TERMS = 8  # of a search, between two looks at whether all are over

# Rows of room: the means and chances of all the draws; and the places and parameters of those being worked on.
_ALL_MEANS, _ALL_CHANCES, _PLACES, _MEANS, _CHANCES, _FIRST, _SECOND, _VALUES, _ROOM = range(0, 9 * ROW, ROW)
_new_room = on_stack(_ROOM)


@borrowing
def gammas(stream: int, count: int, shapes: int, normals: int, uniforms: int) -> None:
    room = _new_room()
    for start in range(0, count, LANES):
        size, failed = min(LANES, count - start), 0
        for k in range(start, start + size):
            value = samplers.gamma_try(load(shapes, k), load(normals, k), load(uniforms, k))
            store(room, k - start, value)
            store(shapes, k, choose(value < 0, load(shapes, k), value))
            failed += value < 0
        for k in range(start, start + size if failed else start):
            if load(room, k - start) < 0:
                store(shapes, k, samplers.gamma_in_full(stream, load(shapes, k), load(normals, k), load(uniforms, k)))


@borrowing
def poissons(stream: int, count: int, means: int) -> None:
    room = _new_room()
    for start in range(0, count, LANES):
        size = min(LANES, count - start)
        for k in range(size):
            store(room, _ALL_MEANS + k, samplers.poisson_mean(load(means, start + k)))
            store(room, _ALL_CHANCES + k, 0.0)
        _counts(stream, size, room)
        for k in range(size):
            store(means, start + k, load(room, _ALL_MEANS + k))


@borrowing
def binomials(stream: int, count: int, trials: int, chances: int) -> None:
    room = _new_room()
    for start in range(0, count, LANES):
        size = min(LANES, count - start)
        for k in range(size):
            mean, chance = samplers.rarer_outcome(load(trials, start + k), load(chances, start + k))
            store(room, _ALL_MEANS + k, mean)
            store(room, _ALL_CHANCES + k, chance)
        _counts(stream, size, room)
        for k in range(start, start + size):
            store(trials, k, samplers.successes(load(room, _ALL_MEANS + k - start), load(trials, k), load(chances, k)))


@borrowing
def _counts(stream: int, size: int, room: int) -> None:
    """The draws replace the means. A mean of 0, or NaN, is its own draw."""
    large = small = 0
    for k in range(size):
        large += load(room, _ALL_MEANS + k) >= _SEARCHED_BELOW
        small += (load(room, _ALL_MEANS + k) > 0) & (load(room, _ALL_MEANS + k) < _SEARCHED_BELOW)
    # The small ones are listed from the front of the row, and the large ones from its back.
    front, back = 0, ROW - 1
    for k in range(size if large + small else 0):
        mean = load(room, _ALL_MEANS + k)
        store(room, _PLACES + front, from_bits(np.uint64(k)))
        store(room, _PLACES + back, from_bits(np.uint64(k)))
        front, back = front + ((mean > 0) & (mean < _SEARCHED_BELOW)), back - (mean >= _SEARCHED_BELOW)
    _singly(stream, _search(stream, small, room), room, _PLACES)
    _singly(stream, _reject(stream, large, room, _PLACES + back + 1), room, _PLACES + back + 1)


@inlined
def _place(room: int, position: int) -> int:
    return int(np.int64(bits_of(load(room, position))))


@inlined
def _gather(count: int, room: int, places: int) -> None:
    for k in range(count):
        store(room, _MEANS + k, load(room, _ALL_MEANS + _place(room, places + k)))
        store(room, _CHANCES + k, load(room, _ALL_CHANCES + _place(room, places + k)))


@inlined
def _singly(stream: int, count: int, room: int, places: int) -> None:
    for k in range(count):
        at = _place(room, places + k)
        store(room, _ALL_MEANS + at, samplers.count(stream, load(room, _ALL_MEANS + at), load(room, _ALL_CHANCES + at)))


@inlined
def _search(stream: int, count: int, room: int) -> int:
    """Gives how many it has left undrawn."""
    if count < _FEW:
        return count
    _gather(count, room, _PLACES)
    fill(UNIFORM, stream - LONE_STREAM, past(room, _FIRST), count)
    for k in range(count):
        store(room, _SECOND + k, samplers.chance_of_none(load(room, _MEANS + k), load(room, _CHANCES + k)))
        store(room, _VALUES + k, 0.0)
    reached, going = 0.0, count
    while going:
        going = 0
        for k in range(count):
            left, weight, value = load(room, _FIRST + k), load(room, _SECOND + k), load(room, _VALUES + k)
            mean, chance = load(room, _MEANS + k), load(room, _CHANCES + k)
            for term in range(_TERMS):
                left, weight = samplers.searched_on(left, weight, reached + term, mean, chance)
                value += choose(left > 0, 1.0, 0.0)
            store(room, _FIRST + k, left)
            store(room, _SECOND + k, weight)
            store(room, _VALUES + k, value)
            going += left > 0
        reached += _TERMS
    for k in range(count):
        store(room, _ALL_MEANS + _place(room, _PLACES + k), load(room, _VALUES + k))
    return 0


@inlined
def _reject(stream: int, count: int, room: int, places: int) -> int:
    """Those that are rejected move to the front, and try again. Gives how many it has left undrawn."""
    while count >= _FEW:
        _gather(count, room, places)
        fill(UNIFORM, stream - LONE_STREAM, past(room, _FIRST), count)
        fill(UNIFORM, stream - LONE_STREAM, past(room, _SECOND), count)
        for k in range(count):
            mean, chance = load(room, _MEANS + k), load(room, _CHANCES + k)
            store(room, _VALUES + k, samplers.count_try(mean, chance, load(room, _FIRST + k), load(room, _SECOND + k)))
        rejected = 0
        for k in range(count):
            value, mean, at = load(room, _VALUES + k), load(room, _MEANS + k), _place(room, places + k)
            if value == samplers.UNDECIDED:
                value = samplers.judged(mean, load(room, _CHANCES + k), load(room, _FIRST + k), load(room, _SECOND + k))
            store(room, _ALL_MEANS + at, choose(value < 0, mean, value))
            store(room, places + rejected, from_bits(np.uint64(at)))
            rejected += value < 0
        count = rejected
    return count
