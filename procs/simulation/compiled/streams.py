"""Random numbers: xoshiro256++, with many streams side by side so that one vector instruction serves them all."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.compiling.intrinsics import bits_of, from_bits, load, load_stream, store, store_stream
from procs.compiling.jit import borrowing, inlined
from procs.compiling.vector_math import log_of_normal, sine_and_cosine_of_turns

STREAMS = 32
BATCH = 4 * STREAMS  # numbers are made in whole batches: four from each stream while its state is in registers
LONE_STREAM = 8 * 4 * STREAMS  # how many bytes into the state it lies
UNIFORM, NORMAL, EXPONENTIAL, BLANK = range(4)  # a blank row is left for the kernel to use

Words = NDArray[np.uint64]
_ONE = np.float64(1).view(np.uint64)


def seeded(seed: int, *key: int) -> Words:
    """The state of the streams for one piece of work: word k of stream s is at k·STREAMS + s.

    One lone stream follows.
    """
    state = aligned(1, 4 * STREAMS + 4)[0].view(np.uint64)
    state[:] = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)).random_raw(len(state))
    return state


def aligned(rows: int, width: int) -> Floats:
    """Rows that begin on cache lines: a vector that straddles two takes twice as long to move."""
    memory = np.empty(rows * width + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + rows * width].reshape(rows, width)


@inlined
def _rotated(word: np.uint64, by: int) -> np.uint64:
    return (word << np.uint64(by)) | (word >> np.uint64(64 - by))


@inlined
def advance(a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64) -> tuple[np.uint64, ...]:
    """An output, and the next four words of state."""
    output = _rotated(a + d, 23) + a
    shifted = b << np.uint64(17)
    c ^= a
    d ^= b
    return output, a ^ d, b ^ c, c ^ shifted, _rotated(d, 45)


@inlined
def as_uniform(word: np.uint64) -> float:
    """The middle of one of 2⁵² equal cells of (0, 1): never 0 or 1."""
    return from_bits((word >> np.uint64(12)) | _ONE) - (1.0 - 2.0**-53)


@borrowing
def fill(kind: int, state: int, numbers: int, count: int) -> None:
    """At least `count` standard draws, at an address that has room for `count` rounded up to a whole batch."""
    total = (count + BATCH - 1) // BATCH * BATCH if kind != BLANK else 0
    for first in range(0, total, BATCH):
        for stream in range(STREAMS):
            a, b = bits_of(load_stream(state, stream)), bits_of(load_stream(state, STREAMS + stream))
            c, d = bits_of(load_stream(state, 2 * STREAMS + stream)), bits_of(load_stream(state, 3 * STREAMS + stream))
            for turn in range(4):
                word, a, b, c, d = advance(a, b, c, d)
                store(numbers, first + turn * STREAMS + stream, as_uniform(word))
            store_stream(state, stream, from_bits(a))
            store_stream(state, STREAMS + stream, from_bits(b))
            store_stream(state, 2 * STREAMS + stream, from_bits(c))
            store_stream(state, 3 * STREAMS + stream, from_bits(d))
    shape(kind, numbers, total)


@inlined
def shape(kind: int, numbers: int, total: int) -> None:
    """Turn an even number of uniforms into standard draws of this kind."""
    if kind == EXPONENTIAL:
        for k in range(total):
            store(numbers, k, -log_of_normal(load(numbers, k)))
    elif kind == NORMAL:  # Box and Muller
        half = total // 2
        for k in range(half):
            store(numbers, k, -2.0 * log_of_normal(load(numbers, k)))
        for k in range(half):
            sine, cosine = sine_and_cosine_of_turns(load(numbers, half + k) - 0.5)
            radius = np.sqrt(load(numbers, k))
            store(numbers, k, radius * sine)
            store(numbers, half + k, radius * cosine)
