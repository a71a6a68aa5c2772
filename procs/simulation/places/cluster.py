"""Paths on a Dask cluster. A task is many chunks. Results are read in order, so the answer is one thread's."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import pickle
import secrets
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any, ClassVar

import attrs
import cloudpickle
import distributed

from procs.compiling.jit import sources_digest
from procs.errors import ProcsError, Unavailable, note
from procs.progress import Meter
from procs.simulation.chunks import Result, Runner, Work, part_of
from procs.simulation.compiled import driver

_OVERHEAD = 4e6  # nanoseconds that the client and the scheduler together spend on a task
_SHORTEST_TASK, _USUAL_TASK = 8e7, 4e8  # nanoseconds of work
_TASKS_FOR_EACH_CORE = 4  # that are out at once. Above 2, Dask hands them to idle workers wherever their input lies
_MOST_VALUES = 2**22  # in one task's result
_RECOUNT = 2.0  # seconds between two counts of the cluster's cores
_RELEASE = sources_digest(driver.__name__)


@attrs.frozen(eq=False)
class ClusterRunner(Runner):
    client: distributed.Client = attrs.field(kw_only=True)
    shares_memory: ClassVar[bool] = False

    def spread(self, work: Work[Result], paths: range, values: float = 0) -> Iterator[Result]:
        if not paths:
            return
        waiting: collections.deque[tuple[range, distributed.Future]] = collections.deque()
        try:
            with self._explaining():
                job, name = self._sent(work), f"procs-{secrets.token_hex(16)}"
                sent, cores, counted = 0, self._first_count(), time.monotonic()
                while waiting or sent < len(paths):
                    if time.monotonic() > counted + _RECOUNT:  # workers come and go
                        cores, counted = self._cores() or 1, time.monotonic()
                    while sent < len(paths) and len(waiting) < _TASKS_FOR_EACH_CORE * cores:
                        part = part_of(paths, sent, sent + self.chunks_in_a_task(paths, sent, cores, values))
                        waiting.append((part, self.client.submit(_task, job, part, key=(name, sent))))
                        sent += len(part)
                    result = waiting[0][1].result()
                    if isinstance(result, ProcsError):
                        raise result
                    part = waiting.popleft()[0]
                    self.meter.advance(part.stop - part.start)
                    yield result
        finally:
            for _, future in waiting:  # a traceback would keep them, and so their tasks, alive
                future.release()

    def chunks_in_a_task(self, paths: range, sent: int, cores: int, values: float) -> int:
        """Tasks shrink towards the end of a job, so that the cores finish together.

        Cutting work W into tasks of length L costs W·overhead/L to schedule, and about L in waiting for the last: so
        none is much shorter than √(W·overhead). The longest keep the scheduler idle four fifths of the time.
        """
        chunk = self.path_cost * paths.step
        share = chunk * (len(paths) - sent) / (_TASKS_FOR_EACH_CORE * cores)
        shortest, longest = math.sqrt(chunk * len(paths) * _OVERHEAD), max(_USUAL_TASK, 5 * _OVERHEAD * cores)
        length = min(max(share, shortest, _SHORTEST_TASK), longest)
        return max(1, int(min(length / chunk, _MOST_VALUES / (values * paths.step + 1))))

    def _cores(self) -> int:
        return sum(self.client.nthreads().values())

    def _first_count(self) -> int:
        if not (cores := self._cores()):
            note("the cluster has no workers yet, so the simulation is waiting for one.")
        return cores or 1

    def _sent(self, work: Work[Result]) -> distributed.Future:
        """The job, as the result of a task. Dask can make that again if the workers that hold it die."""
        for callback in self.kernel.inputs.callbacks.values():
            if callback.payload.content.is_random:
                raise Unavailable(
                    f"{callback.payload} draws its own random numbers, and the workers' copies of it could all draw "
                    "the same ones. Draw with procs's own distributions."
                )
        _ = self.kernel.careful  # its text is written here, since sympy rearranges a formula when it unpickles one
        settings = {field.name: getattr(self, field.name) for field in attrs.fields(Runner)}
        del settings["cancelled"], settings["meter"]
        try:
            pickled = cloudpickle.dumps((settings, work))
        except (TypeError, pickle.PicklingError) as error:
            raise Unavailable(
                f"a Python function in this model cannot be sent to the cluster ({error}). Write it as a formula, "
                "or make it use only what can be pickled."
            ) from None
        with warnings.catch_warnings():  # Dask advises scattering a large model, but scattered data dies with a worker
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_Job, _RELEASE, pickled, pure=False)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        if self.client.status != "running" or self.client.asynchronous:
            raise Unavailable("the Dask client is closed, or asynchronous. Make another with Client(...).")
        try:
            yield
        except distributed.KilledWorker:
            raise Unavailable("one task was on several workers when they died. Their logs may say why.") from None
        except ImportError as error:
            raise Unavailable(f"the cluster lacks a package that this model uses: {error}.") from None
        except Exception as error:  # what a lost scheduler raises depends on the call that meets it
            if self.client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise Unavailable("the cluster stopped, or cancelled the tasks, before the simulation was done.") from error


class _Job:
    """What all the tasks of one run share. Each worker gets it once."""

    def __init__(self, release: str, pickled: bytes) -> None:
        self.release, self.pickled = release, pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, (self.release, self.pickled)

    @functools.cached_property
    def content(self) -> tuple[dict[str, Any], Work[Any]]:
        if self.release != _RELEASE:  # a kernel and a driver of different releases would misread each other's memory
            raise Unavailable("a worker has another release of procs. Install the same one throughout the cluster.")
        return pickle.loads(self.pickled)


class _Released(threading.Event):
    """Set once nobody waits for the task that this thread is running."""

    def is_set(self) -> bool:
        worker = distributed.get_worker()
        task = worker.state.tasks.get(worker.get_current_task())
        return task is None or task.state == "cancelled"


def _task(job: _Job, paths: range) -> Any:
    """An error of the model's is a result, since a worker would log it as a crash. The caller may well recover."""
    try:
        settings, work = job.content
        return work(Runner(**settings, cancelled=_Released(), meter=Meter()), paths)
    except ProcsError as error:
        return error
    except KeyboardInterrupt:  # nobody waits for the task
        return None
