"""Random numbers: xoshiro256++, with many streams side by side so that one vector instruction serves them all."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from procs.compiling.intrinsics import from_bits
from procs.compiling.jit import compiled, inlined
from procs.compiling.vector_math import log_of_normal, sine_and_cosine_of_turns

STREAMS = 32
BATCH = 4 * STREAMS  # numbers are made in whole batches: four from each stream while its state is in registers
UNIFORM, NORMAL, EXPONENTIAL = range(3)

Words = NDArray[np.uint64]
Floats = NDArray[np.float64]
_ONE = np.float64(1).view(np.uint64)


def seeded(seed: int, *key: int) -> Words:
    """The state of the streams for one piece of work: word k of stream s is at k·STREAMS + s.

    One lone stream follows.
    """
    return np.random.SeedSequence(seed, spawn_key=key).generate_state(4 * STREAMS + 4, np.uint64).view(np.uint64)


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


@compiled
def fill(kind: int, state: Words, numbers: Floats, count: int) -> None:
    """At least `count` standard draws. `numbers` has room for `count` rounded up to a whole batch."""
    batches = (count + BATCH - 1) // BATCH
    for batch in range(batches):
        part = numbers[batch * BATCH :]
        for stream in range(STREAMS):
            a, b, c, d = (
                state[stream],
                state[STREAMS + stream],
                state[2 * STREAMS + stream],
                state[3 * STREAMS + stream],
            )
            for turn in range(4):
                word, a, b, c, d = advance(a, b, c, d)
                part[turn * STREAMS + stream] = as_uniform(word)
            state[stream], state[STREAMS + stream], state[2 * STREAMS + stream], state[3 * STREAMS + stream] = (
                a,
                b,
                c,
                d,
            )
    if kind == EXPONENTIAL:
        for k in range(batches * BATCH):
            numbers[k] = -log_of_normal(numbers[k])
    elif kind == NORMAL:  # Box and Muller
        half = batches * BATCH // 2
        radii, angles = numbers[:half], numbers[half:]
        for k in range(half):
            radii[k] = -2.0 * log_of_normal(radii[k])
        for k in range(half):
            sine, cosine = sine_and_cosine_of_turns(angles[k] - 0.5)
            radius = np.sqrt(radii[k])
            radii[k], angles[k] = radius * sine, radius * cosine
