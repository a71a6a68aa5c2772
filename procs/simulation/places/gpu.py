"""Paths on a GPU: the host's side, which sends a chunk, launches its threads until they are done, and reads sums."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numba
import numpy as np
import sympy
from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError

from procs.arrays import Floats, Wholes
from procs.errors import Unavailable
from procs.formulas.nodes import TRUE
from procs.model.query import Estimand
from procs.simulation.chunks import NO_OFFSETS, NO_RECORDS, Ended, Result, Runner, Work
from procs.simulation.kernel import Kernel
from procs.simulation.places import device
from procs.simulation.tally import Part, Summariser

_IS_SIMULATED = bool(numba.config.ENABLE_CUDASIM)  # then each thread is one of Python's
# The same on every card, so that a path's random numbers do not depend on which.
_THREADS, _SUMMING_THREADS, _BLOCK = (8, 4, 4) if _IS_SIMULATED else (2**17, 2**14, 128)
_CHUNK_VALUES = 2**26  # in the results of one chunk, and in the working memory of its threads
_LAUNCH_WORK = 2**13 * 1e6 / _THREADS  # nanoseconds of a CPU core's work for each thread, after which it pauses


class _Pace(NamedTuple):
    """What decides which random numbers go to which path. A careful run must keep that of the run that it repeats."""

    threads: int
    pairs: int  # of steps, between two looks at whether a path has ended


class _Chunk(NamedTuple):
    results: Any  # on the device
    steps: int
    unfinished: int

    def on_host(self) -> Ended:
        results = self.results.copy_to_host()
        return Ended(results[0], results[1:], self.steps, self.unfinished)


@attrs.frozen(eq=False, slots=False)
class GpuRunner(Runner):
    def __attrs_post_init__(self) -> None:
        if callbacks := list(self.kernel.inputs.callbacks.values()):
            raise Unavailable(
                f"{callbacks[0].payload} cannot be turned into a formula, and a GPU cannot call a Python function."
                " Write it as a formula, or run on the CPU."
            )

    @property
    def chunk_size(self) -> int:
        program = self.kernel.program
        return 4 * _THREADS if program.traced else max(1, _CHUNK_VALUES // (1 + program.width))

    def spread(self, work: Work[Result], paths: range, values: float = 0) -> Iterator[Result]:
        try:
            yield from super().spread(work, paths, values)
        except CudaAPIError as error:
            raise Unavailable(f"the GPU could not run this: {error}") from error

    def run_instant(self, key: tuple[int, ...], outputs: Floats) -> None:
        outputs[:] = self.run(key, outputs.shape[1]).outputs

    def run(
        self, key: tuple[int, ...], paths: int, offsets: Wholes = NO_OFFSETS, records: Floats = NO_RECORDS
    ) -> Ended:
        return self._chunk(self._pace(paths), key, paths, offsets, records).on_host()

    def summary(self, summariser: Summariser, key: tuple[int, ...], paths: int) -> Part:
        """The paths' values stay on the device, unless they are to be kept, or some are not finite."""
        chunk = self._chunk(self._pace(paths), key, paths, NO_OFFSETS, NO_RECORDS)
        if summariser.keeps_values or not np.isfinite(sums := _sums(chunk.results, summariser)).all():
            return summariser.summarise(chunk.on_host())
        return Part(paths, chunk.unfinished, chunk.steps, sums[None], np.empty((len(sums) - 1, 0)), frozenset())

    @functools.cached_property
    def _tables(self) -> dict[int, Any]:
        return {position: cuda.to_device(values) for position, values in self.kernel.inputs.arrays.items()}

    def _inputs(self, threads: int) -> Floats:
        """A row of working memory and inputs for each thread; or one row for all, if there is no working memory."""
        values, room = self.kernel.input_values(self.time_step), self.kernel.inputs.room
        for position, table in self._tables.items():
            values[position] = _address(table)
        return np.tile(np.pad(values, (room, 0)), (threads if room else 1, 1))

    def _pace(self, paths: int) -> _Pace:
        affordable = _CHUNK_VALUES // (self.kernel.inputs.room + shape_of(self.kernel).saved)
        steps = min(self.stride, _LAUNCH_WORK / self.kernel.cost)
        return _Pace(max(1, min(_THREADS, paths, affordable)), math.ceil(steps / 2))

    def _chunk(self, pace: _Pace, key: tuple[int, ...], paths: int, offsets: Wholes, records: Floats) -> _Chunk:
        kernel, shape, room, threads = self.kernel, shape_of(self.kernel), self.kernel.inputs.room, pace.threads
        first, last = offsets[[0, -1]].tolist() if len(offsets) else (0, 0)
        arrays = {
            "inputs": cuda.to_device(self._inputs(threads)),
            "seeds": cuda.to_device(np.random.SeedSequence(self.seed, spawn_key=key).generate_state(4, np.uint64)),
            "saved": cuda.device_array((threads, shape.saved)),
            "counters": cuda.device_array((device.COUNTERS, threads)),
            "results": cuda.device_array((1 + shape.width, paths)),
        }
        if last > first:
            arrays["offsets"] = cuda.to_device((offsets - first).astype(np.float64))
            arrays["records"] = cuda.device_array((len(records), last - first))
        addresses = {"offsets": 0, "records": 0} | {name: _address(array) for name, array in arrays.items()}
        addresses["inputs"] += 8 * room
        job = device.Job(
            threads=threads,
            paths=paths,
            quota=math.ceil(_LAUNCH_WORK / kernel.cost),
            pairs=pace.pairs,
            cap=self.cap,
            record_count=last - first,
            inputs_apart=arrays["inputs"].shape[1] if room else 0,
            **addresses,
        )
        totals, reported = np.zeros(device.COUNTERS), 0.0
        while totals[device.ENDED] < paths:
            _launch(device.paths_kernel(shape), _THREADS, job)
            counters, job = arrays["counters"].copy_to_host(), job._replace(seeds=0)
            if len(failed := np.flatnonzero(counters[device.HAS_FAILED])):
                lane = arrays["saved"][int(failed[0])].copy_to_host()
                return self.after_failure(lane)._chunk(pace, key, paths, offsets, records)
            totals = counters.sum(axis=1)
            reached = max(totals[device.ENDED], min(totals[device.STEPS] / max(self.length, 1), paths))
            self.meter.advance(reached - reported)
            reported = reached
        if last > first:
            records[:, first:last] = arrays["records"].copy_to_host()
        return _Chunk(arrays["results"], int(totals[device.STEPS]), int(totals[device.EXPIRED]))


def shape_of(kernel: Kernel) -> device.Shape:
    program, begin, step = kernel.program, tuple(kernel.begin_draws.tolist()), tuple(kernel.step_draws.tolist())
    return device.Shape(
        kernel.source, kernel.height, program.width, program.traced_width, begin, step, program.is_instant
    )


def _sums(results: Any, summariser: Summariser) -> Floats:
    """As `sums_of_products` gives them, for the estimand's products."""
    powers = _powers(summariser.estimand)
    size, _, variables = powers.shape
    terms, places = np.unique(powers.reshape(-1, variables), axis=0, return_inverse=True)
    sums = cuda.device_array((len(terms), _SUMMING_THREADS))
    arrays = results, cuda.to_device(summariser.origins), cuda.to_device(terms), sums
    has_condition = int(summariser.estimand.given is not TRUE)
    job = device.Summing(
        _SUMMING_THREADS, results.shape[1], variables, has_condition, len(terms), *map(_address, arrays)
    )
    _launch(device.sums_kernel, _SUMMING_THREADS, job)
    return sums.copy_to_host().sum(axis=1)[places].reshape(size, size)


def _powers(estimand: Estimand) -> Floats:
    """The power of each variable in y_i·y_j, where y is 1 followed by the estimand's products."""
    symbols = sympy.symbols(f"v:{len(estimand.variables)}")
    powers = np.array([sympy.degree_list(one, *symbols) for one in (1, *estimand.products(symbols))], np.float64)
    return powers[:, None] + powers


def _launch(kernel: Any, threads: int, job: device.Job | device.Summing) -> None:
    kernel[threads // _BLOCK, _BLOCK](job)


def _address(array: Any) -> int:
    return int(array.ctypes.data if _IS_SIMULATED else array.__cuda_array_interface__["data"][0])
