"""What one GPU thread does: the kernel's own text at one lane, with its state in registers.

Thread k takes the paths k, k + threads, and so on, and starts the next as soon as one ends. It has its own random
stream. It stops after a quota of steps, and the next launch resumes it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from procs.compiling.emitter import indented
from procs.compiling.intrinsics import bits_of, from_bits, load, on_stack, past, store
from procs.compiling.jit import defined
from procs.compiling.porting import for_device, ported
from procs.simulation.compiled import samplers, streams
from procs.simulation.compiled.layout import (
    ADVANCE,
    BEGIN,
    DONE,
    FAILED,
    FINISH,
    HURRY,
    PATH,
    RECORDS,
    RUNNING,
    STATUS,
    UNFINISHED,
    WRITTEN,
)
from procs.simulation.compiled.streams import LONE_STREAM
from procs.simulation.standard_draws import IN_BLOCKS, SAMPLERS
from procs.simulation.writer import KERNEL_NAMES

_PAIR = 2  # normals are made in twos, so a row of noise serves two steps
_STREAM_WORDS = 4
_MOST_IN_REGISTERS = 256  # values; a larger state stays in the device's memory

# What the host reads of each thread after a launch: the paths that it has ended, and so on.
ENDED, STEPS, EXPIRED, HAS_FAILED, AGE, COUNTERS = range(6)


class Shape(NamedTuple):
    """All that the compiled code depends on."""

    source: str
    height: int
    width: int
    traced: int
    begin_draws: tuple[int, ...]
    step_draws: tuple[int, ...]
    is_instant: bool

    @property
    def size(self) -> int:
        """Of a thread's `work`, with its `trace` after it."""
        return self.height + _PAIR * (1 + self.traced)

    @property
    def saved(self) -> int:
        """What a thread keeps between launches: those, and its stream."""
        return self.size + _STREAM_WORDS


class Job(NamedTuple):
    """Whole numbers. From `inputs` on they are addresses on the device, or 0."""

    threads: int
    paths: int
    quota: int
    pairs: int  # of steps, between two looks at whether a path has ended
    cap: int
    record_count: int
    inputs_apart: int  # the values from one thread's inputs to the next one's; 0 if there is no working memory
    inputs: int
    seeds: int  # four words; 0 in a launch that resumes
    saved: int  # threads × `Shape.saved`
    counters: int  # COUNTERS × threads
    results: int  # (the status and the outputs) × paths
    offsets: int
    records: int


class Summing(NamedTuple):
    """The same, for sums over the finished paths that meet the condition."""

    threads: int
    paths: int
    variables: int
    has_condition: int
    terms: int
    results: int
    origins: int
    powers: int  # terms × variables
    sums: int  # terms × threads


_next_uniform, _shape = ported(samplers.next_uniform), ported(streams.shape)


@for_device
def _fill(kind: int, state: int, numbers: int, count: int) -> None:
    """`streams.fill`, from the lone stream."""
    total = count + count % _PAIR if kind != streams.BLANK else 0
    for k in range(total):
        store(numbers, k, _next_uniform(state + LONE_STREAM))
    _shape(kind, numbers, total)


def _in_turn(sampler: Any) -> Any:
    """What stands for a sampler of `blocks.py`: a thread has no vector instructions."""
    rows = [f"row{k}" for k in range(sampler.py_func.__code__.co_argcount - 1)]
    draw = f"store(row0, k, sampler(stream, {', '.join(f'load({row}, k)' for row in rows)}))"
    source = f"def kernel(stream, count, {', '.join(rows)}):\n    for k in range(count): {draw}"
    return for_device(defined(source, {"sampler": ported(sampler), "load": load, "store": store}))


@functools.cache
def _drawing(kinds: tuple[int, ...]) -> Any:
    """Fills each row of noise. NVVM would not unroll a loop over the kinds, and the noise would stay in memory."""
    rows = (f"fill({kind}, stream - {LONE_STREAM}, past(noise, {_PAIR * k}), {_PAIR})" for k, kind in enumerate(kinds))
    return for_device(defined("\n".join(["def kernel(stream, noise):", *indented([*rows, "pass"])]), _names()))


@for_device
def _seed(stream: int, seeds: int, thread: int) -> None:
    """Each word is SplitMix64's output number `thread`, from one of the chunk's seeds."""
    for k in range(_STREAM_WORDS):
        word = bits_of(load(seeds, k)) + np.uint64(thread) * np.uint64(0x9E3779B97F4A7C15)
        word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        store(stream, k, from_bits(word ^ (word >> np.uint64(31))))


@for_device
def _copy(source: int, target: int, count: int) -> None:
    for k in range(count):
        store(target, k, load(source, k))


@for_device
def _record(job: Job, work: int, values: int, apart: int, columns: int, due: float) -> None:
    """Write these values into the path's records, until it has `due` of them."""
    if columns and job.offsets:
        path = int(load(work, PATH))
        first = load(job.offsets, path)
        while load(work, WRITTEN) < min(due, load(job.offsets, path + 1) - first):
            place = int(first + load(work, WRITTEN))
            for column in range(columns):
                store(job.records, column * job.record_count + place, load(values, column * apart))
            store(work, WRITTEN, load(work, WRITTEN) + 1.0)


@functools.cache
def _names() -> Mapping[str, Any]:
    """Inlined into a thread, a kernel shares its memory with the thread, so it may not promise to have it alone."""
    changes = {"read": load, "write": store, "fill": _fill, "ROW": 1, "BLOCK_ROW": _PAIR}
    changes |= {name: _in_turn(KERNEL_NAMES[SAMPLERS[law]]) for law, name in IN_BLOCKS.items()}
    return {name: changes[name] if name in changes else ported(value) for name, value in KERNEL_NAMES.items()}


@functools.cache
def paths_kernel(shape: Shape) -> Any:
    """A CUDA kernel of one `Job`. Numba takes the values of this scope as constants, and unrolls the loops on them."""
    step, size, saved_size = for_device(defined(shape.source, _names())), shape.size, shape.saved
    _, height, width, traced, begin_draws, step_draws, is_instant = shape
    draw_to_begin, draw_to_step, is_small = _drawing(begin_draws), _drawing(step_draws), size <= _MOST_IN_REGISTERS
    new_work, new_stream = on_stack(size if is_small else 1), on_stack(_STREAM_WORDS)
    new_noise = on_stack(_PAIR * max(len(begin_draws), len(step_draws), 1))

    @for_device
    def call(job: Job, mode: int, work: int, noise: int, inputs: int, stream: int) -> None:
        """A `mode` that is a literal would have Numba compile the step again."""
        steps, trace = int((mode == BEGIN) | (mode == HURRY)), past(work, height)  # the others take no step
        rows = past(work, (height - width) * is_instant)  # an instant kernel has rows only for its outputs
        step(mode, 1, steps, rows, noise, inputs, stream, trace)
        if steps:
            _record(job, work, past(trace, _PAIR), _PAIR, traced, load(work, RECORDS))

    def run(thread: int, job: Job) -> None:
        saved, inputs = past(job.saved, saved_size * thread), past(job.inputs, job.inputs_apart * thread)
        work, stream, noise = new_work() if is_small else saved, new_stream(), new_noise()
        counters, apart = past(job.counters, thread), job.threads
        if job.seeds:
            _seed(past(saved, size), job.seeds, thread)
            for row in range(COUNTERS):
                store(counters, row * apart, 0.0)
        _copy(saved, work, size * is_small)
        _copy(past(saved, size), stream, _STREAM_WORDS)
        ended, age, steps, expired = int(load(counters, ENDED * apart)), int(load(counters, AGE * apart)), 0, 0
        while thread + ended * job.threads < job.paths and steps < job.quota:
            path = thread + ended * job.threads
            if not age:
                store(work, PATH, float(path))
                store(work, WRITTEN, 0.0)
                store(work, STATUS, float(DONE))  # an instant kernel sets none
                draw_to_begin(stream, noise)
                call(job, np.int64(BEGIN), work, noise, inputs, stream)
                age, steps = 1, steps + 1
            if load(work, STATUS) == RUNNING:
                for _ in range(job.pairs):
                    draw_to_step(stream, noise)
                    call(job, np.int64(HURRY), work, noise, inputs, stream)
                    call(job, np.int64(HURRY), work, past(noise, 1), inputs, stream)
                call(job, np.int64(ADVANCE), work, noise, inputs, stream)
                age, steps = age + _PAIR * job.pairs, steps + _PAIR * job.pairs
                if load(work, STATUS) == RUNNING:
                    if age <= job.cap:
                        continue
                    store(work, STATUS, float(UNFINISHED))
                    expired += 1
            if not is_instant:
                call(job, np.int64(FINISH), work, noise, inputs, stream)
            if load(work, STATUS) == FAILED:
                store(counters, HAS_FAILED * apart, 1.0)
                break
            store(job.results, path, load(work, STATUS))
            for row in range(width):
                store(job.results, (1 + row) * job.paths + path, load(work, height - width + row))
            _record(job, work, past(work, height - width), 1, traced, np.inf)  # a stopped path holds its last value
            ended, age = ended + 1, 0
        _copy(work, saved, size * is_small)
        _copy(stream, past(saved, size), _STREAM_WORDS)
        store(counters, ENDED * apart, float(ended))
        store(counters, AGE * apart, float(age))
        store(counters, STEPS * apart, load(counters, STEPS * apart) + steps)
        store(counters, EXPIRED * apart, load(counters, EXPIRED * apart) + expired)

    return _launchable(run)


def _sum(thread: int, job: Summing) -> None:
    for term in range(job.terms):
        total = 0.0
        for path in range(thread, job.paths, job.threads):
            is_met = not job.has_condition or load(job.results, (1 + job.variables) * job.paths + path) != 0
            if is_met and load(job.results, path) != UNFINISHED:
                product = 1.0
                for k in range(job.variables):
                    for _ in range(int(load(job.powers, term * job.variables + k))):
                        product *= load(job.results, (1 + k) * job.paths + path) - load(job.origins, k)
                total += product
        store(job.sums, term * job.threads + thread, total)


def _launchable(function: Callable[[int, Any], None]) -> Any:
    work = for_device(function, from_python=True)

    @cuda.jit
    def kernel(job: Job | Summing) -> None:
        thread = cuda.grid(1)
        if thread < job.threads:
            work(thread, job)

    return kernel


sums_kernel = _launchable(_sum)
