"""Running a kernel on chunks of paths. A chunk's numbers depend on the seed and its key, and not on who runs it."""

from __future__ import annotations

import collections
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, TypeVar

import attrs
import numpy as np

from procs.arrays import Floats, Wholes
from procs.compiling.intrinsics import TILE
from procs.errors import ModelError
from procs.formulas.symbols import TIME
from procs.progress import Meter
from procs.simulation.compiled import driver, streams
from procs.simulation.compiled.layout import BLOCK_ROW, DONE, INSTANT_BLOCK, LANES, ROW, UNFINISHED
from procs.simulation.kernel import Diverged, Kernel

if TYPE_CHECKING:
    from procs.simulation.tally import Part, Summariser

Result = TypeVar("Result")

_PAUSE_AFTER = 2e7  # nanoseconds of work, after which Python gets to see a Ctrl-C
_CHUNK_WORK = 1.6e7  # nanoseconds
_MOST_PATHS_IN_A_CHUNK = 2**16
_MOST_THREADS = 256  # unless there are more cores
NO_OFFSETS, NO_RECORDS = np.zeros(0, np.int64), np.zeros((0, 0))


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
    workers: int | None = None  # threads; by default one for each core
    cancelled: threading.Event = attrs.field(factory=threading.Event)
    meter: Meter = attrs.field(factory=Meter)  # counts paths
    shares_memory: ClassVar[bool] = True  # whether the work that it spreads can write into the caller's arrays

    @property
    def path_cost(self) -> float:
        return self.kernel.cost * self.length + 1

    @property
    def chunk_size(self) -> int:
        """Enough paths to keep the lanes full for most of the run."""
        lanes = self.kernel.most_lanes
        most = _MOST_PATHS_IN_A_CHUNK * (16 if self.kernel.program.is_instant else 1)
        return int(np.clip(_CHUNK_WORK / self.path_cost // lanes, min(4, lanes), most // lanes)) * lanes

    @property
    def stride(self) -> int:
        """The steps between two looks for paths that have ended."""
        few = self.length - 1 if self.kernel.program.clock else self.length / 3  # a length counts the start as a step
        steps = min(max(int(self.length / 24), min(8, int(few))), _PAUSE_AFTER // self.kernel.cost)
        return int(max(1, min(steps - steps % TILE if steps > TILE else steps, self.cap)))

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt

    def instant(self, key: tuple[int, ...]) -> driver.Instant:
        self.stop_if_cancelled()
        kernel, noise = self.kernel, streams.aligned(len(self.kernel.begin_draws), BLOCK_ROW)
        state = streams.seeded(self.seed, *key)
        return driver.Instant(kernel.address, kernel.input_values(np.inf), kernel.begin_draws, state, noise)

    def run_instant(self, key: tuple[int, ...], outputs: Floats) -> None:
        self.kernel.inputs.run(driver.run_instant, self.instant(key), outputs.shape[1], outputs)
        if (failures := self.kernel.inputs.failures) and np.isnan(outputs).any():
            raise ModelError(f"{failures[0]}.")
        self.meter.advance(outputs.shape[1])

    def run(
        self, key: tuple[int, ...], paths: int, offsets: Wholes = NO_OFFSETS, records: Floats = NO_RECORDS
    ) -> Ended:
        kernel, program = self.kernel, self.kernel.program
        if program.is_instant:
            outputs = streams.aligned(program.width, paths)
            self.run_instant(key, outputs)
            return Ended(np.broadcast_to(float(DONE), paths), outputs, paths)
        self.stop_if_cancelled()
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
        while not kernel.inputs.run(driver.run, job, int(_PAUSE_AFTER / kernel.cost)):
            self.stop_if_cancelled()
            reached = min(progress[driver.STEPS] / max(self.length, 1), paths)  # parts of long paths count too
            self.meter.advance(reached - reported)
            reported = reached
        self.meter.advance(paths - reported)
        if progress[driver.FAILED_LANE] >= 0:
            return self.after_failure(job.work[:, progress[driver.FAILED_LANE]]).run(key, paths, offsets, records)
        unfinished = int(np.count_nonzero(job.results[0] == UNFINISHED))
        return Ended(job.results[0], job.results[1:], int(progress[driver.STEPS]), unfinished)

    def after_failure(self, lane: Floats) -> Self:
        """The runner that takes the same paths with care. If this one did, it raises what the lane stands for."""
        if not self.kernel.program.is_careful:
            return attrs.evolve(self, kernel=self.kernel.careful, meter=Meter())
        failure = self.kernel.failure(lane)
        if isinstance(failure, Diverged):
            failure.time = float(lane[self.kernel.rows[TIME]])
        raise failure

    def summary(self, summariser: Summariser, key: tuple[int, ...], paths: int) -> Part:
        if self.kernel.program.is_instant and self.kernel.program.width == 1 and summariser.needs_only_sums:
            sums, block = np.zeros((2, 2)), streams.aligned(1, INSTANT_BLOCK)
            self.kernel.inputs.run(driver.sum_instant, self.instant(key), paths, block, summariser.origins, sums)
            if np.isfinite(sums).all():  # otherwise the values must show what went wrong
                self.meter.advance(paths)
                return summariser.from_sums(sums)
        return summariser.summarise(self.run(key, paths))

    def spread(self, work: Work[Result], paths: range, values: float = 0) -> Iterator[Result]:
        """The results of `work` on consecutive parts of `paths`, in order, and never far ahead of the reader.

        The step of a range of paths is the size of its chunks. A result holds about `values` numbers for each path.
        Here each part is one chunk, on a thread. Other runners cut longer parts, and may send `work` elsewhere.
        """
        parts = (part_of(paths, chunk, chunk + 1) for chunk in range(len(paths)))
        workers = min(self.workers or available_cores(), len(paths), max(_MOST_THREADS, available_cores()))
        if workers <= 1:
            yield from (work(self, part) for part in parts)
            return
        waiting: collections.deque[Future[Result]] = collections.deque()
        with ThreadPoolExecutor(workers) as pool:
            try:
                for part in parts:
                    waiting.append(pool.submit(work, self, part))
                    if len(waiting) > 2 * workers:
                        yield waiting.popleft().result()
                while waiting:
                    yield waiting.popleft().result()
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                self.cancelled.clear()
                raise


Work = Callable[[Runner, range], Result]


def part_of(paths: range, first: int, last: int) -> range:
    """From the start of one chunk to the start of another."""
    return range(paths[first], min(paths.start + last * paths.step, paths.stop), paths.step)


def after_chunks(chunks: int, paths: int, size: int) -> range:
    """Numbers for more paths. They begin a new chunk, even if the last one was not full."""
    return range(chunks * size, chunks * size + paths, size)


def chunks_of(paths: range, key: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], int]]:
    """Each chunk's own key, and how many paths it has."""
    return (((*key, first // paths.step), min(paths.step, paths.stop - first)) for first in paths)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
