"""The loop around every kernel: it feeds random numbers, collects the paths that end, and gives their lanes
new ones.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.compiling.intrinsics import call_kernel, load, store
from procs.compiling.jit import compiled, inlined, summing
from procs.simulation.compiled.layout import (
    ADVANCE,
    BEGIN,
    BLOCK,
    BORN,
    FAILED,
    FINISH,
    PATH,
    RECORDS,
    RUNNING,
    STATUS,
    UNFINISHED,
    WRITTEN,
)
from procs.simulation.compiled.streams import STREAMS, Floats, Words, fill

Wholes = NDArray[np.int64]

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
    streams: Words
    work: Floats
    noise: Floats
    results: Floats  # the status and the outputs of each path, in the order in which they end
    trace: Floats  # after each step of a block: how many records are due, and the values to record
    offsets: Wholes  # where each path's records begin; empty if nothing is recorded
    records: Floats
    progress: Wholes


@compiled
def _call(job: Job, mode: int, first: int, lanes: int, steps: int) -> int:
    if mode != FINISH:
        kinds = job.begin_draws if mode == BEGIN else job.step_draws
        for row in range(len(kinds)):
            fill(kinds[row], job.streams, job.noise[row], lanes * steps)
    work, lone_stream = job.work.ctypes.data + np.uint64(8 * first), job.streams.ctypes.data + np.uint64(32 * STREAMS)
    addresses = np.int64(work), np.int64(job.noise.ctypes.data), np.int64(job.inputs.ctypes.data), np.int64(lone_stream)
    ended = call_kernel(job.kernel, (mode, lanes, steps, *addresses, np.int64(job.trace.ctypes.data)))
    if mode != FINISH and len(job.offsets):
        _record(job.work, job.trace, job.offsets, job.records, first, lanes, steps)
    return ended


@inlined
def _copy_every(source: int, stride: int, target: int, count: int) -> None:
    """Four at a time and by hand, since the gather that LLVM would choose is slower."""
    done = 0
    while done + 4 <= count:
        for k in range(4):
            store(target, done + k, load(source, (done + k) * stride))
        done += 4
    for k in range(done, count):
        store(target, k, load(source, k * stride))


@inlined
def _record(work: Floats, trace: Floats, offsets: Wholes, records: Floats, first: int, lanes: int, steps: int) -> None:
    for lane in range(lanes):
        path, written = int(work[PATH, first + lane]), int(work[WRITTEN, first + lane])
        place = offsets[path]
        due = min(int(work[RECORDS, first + lane]), offsets[path + 1] - place)
        if due > written:
            for column in range(len(records)):
                source, target = (
                    np.int64(trace.ctypes.data) + 8 * ((column + 1) * trace.shape[1] + lane),
                    np.int64(records.ctypes.data) + 8 * (column * records.shape[1] + place + written),
                )
                if work[RECORDS, first + lane] == due == written + steps:
                    _copy_every(source, lanes, target, steps)
                    continue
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


@compiled
def _collect(job: Job, ended: int) -> None:
    work, progress = job.work, job.progress
    last = progress[ACTIVE]
    first, outputs = last - ended, len(job.results) - 1
    _move_ended_to_the_back(work, last, ended)
    if _call(job, FINISH, first, ended, 1):
        progress[FAILED_LANE] = first + np.argmax(work[STATUS, first:last] == FAILED)
    for row in range(outputs + 1):
        source, target = work[row - outputs - 1 if row else STATUS, first:last], job.results[row, progress[ENDED] :]
        for lane in range(ended):
            target[lane] = source[lane]
    for lane in range(first, last if len(job.offsets) else first):  # a path that has stopped holds its last value
        path = int(work[PATH, lane])
        for column in range(len(job.records)):
            job.records[column, job.offsets[path] + int(work[WRITTEN, lane]) : job.offsets[path + 1]] = work[
                column - outputs, lane
            ]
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


@compiled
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
            for _ in range(min(job.stride // steps, 8)):
                ended = _call(job, ADVANCE, 0, active, steps)
                progress[CLOCK], progress[STEPS] = progress[CLOCK] + steps, progress[STEPS] + steps * active
            if progress[CLOCK] >= progress[EXPIRY]:
                ended += _expire(work, progress, job.cap)
        if ended:
            _collect(job, ended)
    return True


@summing
def sums_of_products(rows: Floats, centres: Floats) -> Floats:
    """Σ y_i·y_j, where y is 1 followed by the rows less their centres."""
    sums = np.zeros((len(rows) + 1, len(rows) + 1))
    sums[0, 0] = rows.shape[1]
    for i in range(len(rows)):
        for j in range(i + 1):
            left, right, total, product = rows[i], rows[j], 0.0, 0.0
            for k in range(len(left)):
                total += left[k] - centres[i]
                product += (left[k] - centres[i]) * (right[k] - centres[j])
            sums[0, i + 1] = sums[i + 1, 0] = total
            sums[i + 1, j + 1] = sums[j + 1, i + 1] = product
    return sums
