"""Running a kernel on chunks of paths. A chunk's numbers depend on the seed and its key, and not on who runs it."""

from __future__ import annotations

import collections
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import attrs
import numpy as np

from procs.compiling.intrinsics import TILE
from procs.progress import Meter
from procs.simulation.compiled import driver, streams
from procs.simulation.compiled.driver import Wholes
from procs.simulation.compiled.layout import BLOCK_ROW, DONE, LANES, ROW, UNFINISHED
from procs.simulation.compiled.streams import Floats
from procs.simulation.kernel import Diverged, Kernel

Item = TypeVar("Item")
Result = TypeVar("Result")

_PAUSE_AFTER = 2e7  # nanoseconds of work, after which Python gets to see a Ctrl-C
_CHUNK_WORK = 8e6  # nanoseconds
_MOST_PATHS_IN_A_CHUNK = 2**16
_NO_OFFSETS, _NO_RECORDS = np.zeros(0, np.int64), np.zeros((0, 0))


class Ended(NamedTuple):
    """The paths of a chunk, in the order in which they ended."""

    statuses: Floats
    outputs: Floats
    steps: int
    unfinished: int = 0


@attrs.frozen(eq=False)
class Runner:
    kernel: Kernel
    seed: int
    time_step: float = np.inf
    cap: int = 2**62  # the most steps of one path
    length: float = 16  # the steps of a typical path
    lanes: int = LANES
    cancelled: threading.Event = attrs.field(factory=threading.Event)
    meter: Meter = attrs.field(factory=Meter)  # counts paths

    @property
    def path_cost(self) -> float:
        return self.kernel.cost * self.length + 1

    @property
    def chunk_size(self) -> int:
        """Enough paths to keep the lanes full for most of the run."""
        lanes = self.kernel.most_lanes
        most = _MOST_PATHS_IN_A_CHUNK * (8 if self.kernel.program.is_instant else 1)
        return int(np.clip(_CHUNK_WORK / self.path_cost // lanes, min(4, lanes), most // lanes)) * lanes

    @property
    def stride(self) -> int:
        """The steps between two looks for paths that have ended."""
        steps = min(max(int(self.length / 24), min(8, int(self.length / 3))), _PAUSE_AFTER // self.kernel.cost)
        return int(max(1, min(steps - steps % TILE if steps > TILE else steps, self.cap)))

    def run_instant(self, key: tuple[int, ...], outputs: Floats) -> None:
        kernel, noise = self.kernel, streams.aligned(len(self.kernel.begin_draws), BLOCK_ROW)
        state = streams.seeded(self.seed, *key)
        driver.run_instant(kernel.address, kernel.input_values(np.inf), kernel.begin_draws, state, noise, outputs)
        self.meter.advance(outputs.shape[1])

    def run(
        self, key: tuple[int, ...], paths: int, offsets: Wholes = _NO_OFFSETS, records: Floats = _NO_RECORDS
    ) -> Ended:
        kernel, program = self.kernel, self.kernel.program
        if program.is_instant:
            outputs = streams.aligned(program.width, paths)
            self.run_instant(key, outputs)
            return Ended(np.broadcast_to(float(DONE), paths), outputs, paths)
        progress = np.zeros(driver.FAILED_LANE + 1, np.int64)
        progress[driver.FAILED_LANE] = -1
        job = driver.Job(
            kernel.address,
            kernel.input_values(self.time_step),
            kernel.begin_draws,
            kernel.step_draws,
            min(self.lanes, kernel.most_lanes),
            self.stride,
            self.cap,
            bool(program.clock),
            streams.seeded(self.seed, *key),
            streams.aligned(kernel.height, ROW),
            streams.aligned(max(len(kernel.begin_draws), len(kernel.step_draws)), BLOCK_ROW),
            np.empty((1 + program.width, paths)),
            streams.aligned(program.traced_width + 1, BLOCK_ROW),
            offsets,
            records,
            progress,
        )
        reported = 0.0
        while not driver.run(job, int(_PAUSE_AFTER / kernel.cost)):
            if self.cancelled.is_set():
                raise KeyboardInterrupt
            reached = min(progress[driver.STEPS] / max(self.length, 1), paths)  # parts of long paths count too
            self.meter.advance(reached - reported)
            reported = reached
        self.meter.advance(paths - reported)
        if progress[driver.FAILED_LANE] >= 0:
            failure = kernel.failure(job.work[:, progress[driver.FAILED_LANE]])
            if isinstance(failure, Diverged) and not program.is_careful:
                attrs.evolve(self, kernel=kernel.careful(), meter=Meter()).run(key, paths, offsets, records)
            raise failure
        unfinished = int(np.count_nonzero(job.results[0] == UNFINISHED))
        return Ended(job.results[0], job.results[1:], int(progress[driver.STEPS]), unfinished)

    def spread(self, work: Callable[[Item], Result], items: Iterable[Item], workers: int | None) -> Iterator[Result]:
        """`map(work, items)` on threads, in order, and never far ahead of the reader."""
        workers = workers or available_cores()
        if workers == 1:
            yield from map(work, items)
            return
        waiting: collections.deque[Future[Result]] = collections.deque()
        with ThreadPoolExecutor(workers) as pool:
            try:
                for item in items:
                    waiting.append(pool.submit(work, item))
                    if len(waiting) > 2 * workers:
                        yield waiting.popleft().result()
                while waiting:
                    yield waiting.popleft().result()
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                self.cancelled.clear()
                raise


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
