"""The loop around every kernel: it feeds random numbers, collects the paths that end, and gives their lanes
new ones.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from procs.arrays import Floats, Wholes
from procs.compiling.intrinsics import TILE, call_kernel, load, store, transpose_tile
from procs.compiling.jit import borrowing, compiled, inlined, summing
from procs.simulation.compiled.layout import (
    ADVANCE,
    BEGIN,
    BLOCK,
    BLOCK_ROW,
    BORN,
    FAILED,
    FINISH,
    HURRY,
    INSTANT_BLOCK,
    PATH,
    RECORDS,
    RUNNING,
    STATUS,
    UNFINISHED,
    WRITTEN,
)
from procs.simulation.compiled.streams import LONE_STREAM, Words, fill

# The items of `Job.progress`, with which a job can be paused and resumed.
ACTIVE, STARTED, ENDED, CLOCK, STEPS, EXPIRY, FAILED_LANE = range(7)


class Job(NamedTuple):
    kernel: int
    inputs: Floats
    begin_draws: Wholes  # the kind of each row of `noise`, at the start of a path
    step_draws: Wholes  # and in a step
    lanes: int
    stride: int  # the most steps between two looks for paths that have ended
    cap: int  # the most steps of one path
    in_step: bool  # whether all lanes keep one clock, so that `trace` holds only the steps that are recorded
    streams: Words
    work: Floats
    noise: Floats
    results: Floats  # the status and the outputs of each path, in the order in which they end
    trace: Floats  # after each step of a block: how many records are due, and the values to record
    offsets: Wholes  # where each path's records begin; empty if nothing is recorded
    records: Floats
    progress: Wholes


class Instant(NamedTuple):
    kernel: int
    inputs: Floats
    draws: Wholes
    streams: Words
    noise: Floats


@inlined
def _address(array: Floats) -> np.int64:
    return np.int64(array.ctypes.data)


@borrowing
def _call(job: Job, mode: int, first: int, lanes: int, steps: int) -> int:
    noise, streams = _address(job.noise), _address(job.streams)
    if mode != FINISH:
        kinds = job.begin_draws if mode == BEGIN else job.step_draws
        for row in range(len(kinds)):
            fill(kinds[row], streams, noise + 8 * row * BLOCK_ROW, lanes * steps)
    addresses = _address(job.work) + 8 * first, noise, _address(job.inputs), streams + LONE_STREAM, _address(job.trace)
    ended = call_kernel(job.kernel, (mode, lanes, steps, *addresses))
    if mode != FINISH and len(job.offsets):
        if job.in_step:
            _record_together(job.work, job.trace, job.offsets, job.records, lanes)
        else:
            _record(job.work, job.trace, job.offsets, job.records, first, lanes, steps)
    return ended


@borrowing
def run_instant(job: Instant, paths: int, outputs: Floats) -> None:
    streams, noise = _address(job.streams), _address(job.noise)
    for first in range(0, paths, INSTANT_BLOCK):
        count = min(INSTANT_BLOCK, paths - first)
        for row in range(len(job.draws)):
            fill(job.draws[row], streams, noise + 8 * row * BLOCK_ROW, count)
        addresses = _address(outputs) + 8 * first, noise, _address(job.inputs), streams + LONE_STREAM, 0
        call_kernel(job.kernel, (BEGIN, count, outputs.strides[0] // 8, *addresses))


@inlined
def _record_together(work: Floats, trace: Floats, offsets: Wholes, records: Floats, lanes: int) -> None:
    """The lanes hold consecutive paths, each with as many records."""
    path, written = int(work[PATH, 0]), int(work[WRITTEN, 0])
    length = offsets[path + 1] - offsets[path]
    count = min(int(work[RECORDS, 0]), length) - written
    for column in range(len(records)):
        source = _address(trace) + 8 * (column + 1) * BLOCK_ROW
        target = _address(records) + 8 * (column * records.shape[1] + offsets[path] + written)
        for lane in range(0, lanes, TILE):
            tiled = count - count % TILE if lane + TILE <= lanes else 0
            for step in range(0, tiled, TILE):
                transpose_tile(source + 8 * (step * lanes + lane), lanes, target + 8 * (lane * length + step), length)
            for own in range(lane, min(lane + TILE, lanes) if tiled < count else lane):
                for step in range(tiled, count):
                    store(target, own * length + step, load(source, step * lanes + own))
    for lane in range(lanes):
        work[WRITTEN, lane] = written + count


@inlined
def _record(work: Floats, trace: Floats, offsets: Wholes, records: Floats, first: int, lanes: int, steps: int) -> None:
    for lane in range(lanes):
        path, written = int(work[PATH, first + lane]), int(work[WRITTEN, first + lane])
        place = offsets[path]
        due = min(int(work[RECORDS, first + lane]), offsets[path + 1] - place)
        if due > written:
            for column in range(len(records)):
                source = _address(trace) + 8 * ((column + 1) * BLOCK_ROW + lane)
                target = _address(records) + 8 * (column * records.shape[1] + place + written)
                count = 0
                for step in range(steps):
                    if written + count < min(trace[0, step * lanes + lane], due):
                        store(target, count, load(source, step * lanes))
                        count += 1
            work[WRITTEN, first + lane] = due


@inlined
def _move_ended_to_the_back(work: Floats, lanes: int, ended: int) -> None:
    status, back = work[STATUS], lanes - ended
    for lane in range(lanes - ended):
        if status[lane] != RUNNING:
            while status[back] != RUNNING:
                back += 1
            for row in range(len(work)):
                work[row, lane], work[row, back] = work[row, back], work[row, lane]


@borrowing
def _collect(job: Job, ended: int) -> None:
    work, progress = job.work, job.progress
    last = progress[ACTIVE]
    first, outputs = last - ended, len(job.results) - 1
    _move_ended_to_the_back(work, last, ended)
    if _call(job, FINISH, first, ended, 1):
        for lane in range(first, last):
            if work[STATUS, lane] == FAILED:
                progress[FAILED_LANE] = lane
    for row in range(outputs + 1):
        source, target = work[row - outputs - 1 if row else STATUS, first:last], job.results[row, progress[ENDED] :]
        for lane in range(ended):
            target[lane] = source[lane]
    for lane in range(first, last if len(job.offsets) else first):  # a path that has stopped holds its last value
        path = int(work[PATH, lane])
        for column in range(len(job.records)):
            for place in range(job.offsets[path] + int(work[WRITTEN, lane]), job.offsets[path + 1]):
                job.records[column, place] = work[column - outputs, lane]
    progress[ACTIVE], progress[ENDED] = first, progress[ENDED] + ended


@inlined
def _expire(work: Floats, progress: Wholes, cap: int) -> int:
    """End the paths that have had all their steps."""
    expired, oldest = 0, progress[CLOCK]
    for lane in range(progress[ACTIVE]):
        if work[STATUS, lane] == RUNNING:
            if progress[CLOCK] - work[BORN, lane] >= cap:
                work[STATUS, lane], expired = UNFINISHED, expired + 1
            else:
                oldest = min(oldest, int(work[BORN, lane]))
    progress[EXPIRY] = oldest + cap
    return expired


@borrowing
def run(job: Job, quota: int) -> bool:
    """Take about `quota` steps. True when every path has ended, or one has failed."""
    work, progress, paths = job.work, job.progress, job.results.shape[1]
    pause = progress[STEPS] + quota
    while progress[ENDED] < paths and progress[FAILED_LANE] < 0:
        if progress[STEPS] >= pause:
            return False
        active = progress[ACTIVE]
        new = min(job.lanes - active, paths - progress[STARTED])
        if new:
            number, born, written = work[PATH, active:], work[BORN, active:], work[WRITTEN, active:]
            started, clock = progress[STARTED], progress[CLOCK]
            for lane in range(new):
                number[lane], born[lane], written[lane] = started + lane, clock, 0.0
            progress[ACTIVE], progress[STARTED], progress[STEPS] = active + new, started + new, progress[STEPS] + new
            ended = _call(job, BEGIN, active, new, 1)
        else:
            steps, ended = min(BLOCK // active, job.stride), 0
            for left in range(min(job.stride // steps, 8), 0, -1):
                ended = _call(job, HURRY if left > 1 else ADVANCE, 0, active, steps)
                progress[CLOCK], progress[STEPS] = progress[CLOCK] + steps, progress[STEPS] + steps * active
                if ended == active:
                    break
            if progress[CLOCK] >= progress[EXPIRY]:
                ended += _expire(work, progress, job.cap)
        if ended:
            _collect(job, ended)
    return True


@summing
def _add_products(rows: Floats, count: int, centres: Floats, sums: Floats) -> None:
    sums[0, 0] += count
    for i in range(len(rows)):
        for j in range(i + 1):
            left, right, total, product = rows[i], rows[j], 0.0, 0.0
            for k in range(count):
                total += left[k] - centres[i]
                product += (left[k] - centres[i]) * (right[k] - centres[j])
            sums[i + 1, j + 1] = sums[j + 1, i + 1] = sums[i + 1, j + 1] + product
        sums[0, i + 1] = sums[i + 1, 0] = sums[0, i + 1] + total


@compiled
def sums_of_products(rows: Floats, centres: Floats) -> Floats:
    """Σ y_i·y_j, where y is 1 followed by the rows less their centres."""
    sums = np.zeros((len(rows) + 1, len(rows) + 1))
    _add_products(rows, rows.shape[1], centres, sums)
    return sums


@borrowing
def sum_instant(job: Instant, paths: int, block: Floats, centres: Floats, sums: Floats) -> None:
    """The same for an instant kernel's outputs, which then never leave the processor's nearest cache."""
    for first in range(0, paths, block.shape[1]):
        count = min(block.shape[1], paths - first)
        run_instant(job, count, block)
        _add_products(block, count, centres, sums)
