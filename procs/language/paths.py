"""Sampled paths."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from sympy import Expr, oo

from procs.errors import ModelError, NoSimulatedAnswer
from procs.formulas.nodes import Point, components
from procs.formulas.numbers import number, to_float
from procs.formulas.requirements import positive, whole
from procs.formulas.trees import parameters
from procs.language.expressions import Expression, constant, whole_number
from procs.language.routes import seed_from
from procs.model.monitors import is_random

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from procs.language.process import Process


@attrs.frozen(eq=False, repr=False)
class Paths:
    """`values` is paths × times (× coordinates). For a jump process sampled at its events, `times` and `values` are
    lists of one array a path. `stop_times` is inf where a path did not stop."""

    times: Any
    values: Any
    final: np.ndarray
    stop_times: np.ndarray
    seed: int
    fields: tuple[str, ...] = ()
    labels: tuple[Any, ...] | None = None
    until: float = np.inf
    jumps: bool = False  # whether a path is constant between its records

    def __len__(self) -> int:
        return len(self.final)

    def __repr__(self) -> str:
        extent = (
            f"{sum(map(len, self.times)):,} records in all"
            if isinstance(self.times, list)
            else f"{len(self.times):,} times"
        )
        return f"<Paths: {len(self):,} × {extent}, seed {self.seed}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if isinstance(self.values, list):
            raise ModelError(
                "these paths have different numbers of events. Sample with times= or dt= to get one array."
            )
        return np.array(self.values, dtype=dtype, copy=copy)

    def path(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The times and values of one path."""
        return self.times[number] if isinstance(self.times, list) else self.times, self.values[number]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the paths, with a mark where each stops."""
        from procs.display.plots import plot_paths

        return plot_paths(self, ax)


def _require_values(subject: Expression, *formulas: Expr) -> None:
    used = (formula for source in subject.world.behind(*formulas).sources for formula in source.formulas)
    if names := list(dict.fromkeys(symbol.name for symbol in parameters(*formulas, *used))):
        raise NoSimulatedAnswer(f"sampling needs a value for {', '.join(names)}. Give one with subs({names[0]}=...).")


def _shaped(subject: Expression, values: np.ndarray) -> np.ndarray:
    """From coordinates first to coordinates last (or none), and from positions to labels."""
    if isinstance(subject.formula, Point):
        return np.moveaxis(values, 0, -1)
    if subject.labels is None:
        return values[0]
    names = np.array(
        [*(label if isinstance(label, str) else to_float(label) for label in subject.labels), None], object
    )
    return names[np.nan_to_num(values[0], nan=-1).astype(np.intp)]


def _record_times(times: Any, process: Process) -> np.ndarray:
    try:
        listed = np.atleast_1d(np.asarray(times, dtype=np.float64))
    except (TypeError, ValueError):
        raise ModelError("times must be a list of numbers.") from None
    if (
        listed.ndim != 1
        or not len(listed)
        or not np.all(np.isfinite(listed) & (listed >= 0))
        or np.any(np.diff(listed) <= 0)
    ):
        raise ModelError("times must be a list of finite numbers, from 0 up, each above the one before.")
    if not process.world.is_continuous and np.any(listed % 1):
        raise ModelError("in discrete time, times must be whole numbers of steps.")
    return listed


def sample_process(process: Process, until: Any, paths: Any, seed: Any, times: Any, dt: Any, workers: Any) -> Paths:
    from procs.simulation.recording import Request, record

    horizon = oo if until is None else process._time("until", until)[0]
    if is_random(horizon):
        process, horizon = process.stop(until), oo
    _require_values(process, process.formula, horizon)
    if times is not None:
        times = _record_times(times, process)
        if times[-1] > to_float(horizon) * (1 + 1e-12):
            raise ModelError(f"times go on to {times[-1]:g}, which is after until.")
        horizon = number(times[-1]) if horizon is oo else horizon
    if horizon is oo and process._own_stop is oo:
        raise ModelError("sample() needs until= or times=, unless the process has been stopped.")
    if dt is not None:
        dt = constant("dt", dt).formula
        _require_values(process, dt)
        positive("dt", dt).check()
        if not process.world.is_continuous:
            whole("in discrete time, dt", dt).check()
    seed, workers = seed_from(seed), None if workers is None else whole_number("workers", workers)
    shown = components(process.formula)
    kept = record(
        Request(
            shown, process.world, process._own_stop, horizon, times, dt, whole_number("paths", paths), seed, workers
        )
    )
    recorded, values = kept.times, _shaped(process, kept.values)
    if kept.offsets is not None:
        recorded, values = np.split(recorded, kept.offsets[1:-1]), np.split(values, kept.offsets[1:-1])  # type: ignore[assignment]
    elif process._begins and recorded[0] == 0:
        recorded, values = recorded[1:], values[:, 1:]
    final = _shaped(process, kept.final)
    return Paths(
        recorded, values, final, kept.stop_times, seed, process.fields, process.labels, to_float(horizon), kept.jumps
    )


def sample_variable(variable: Expression, size: Any, seed: Any) -> np.ndarray:
    from procs.simulation.values import sample_values

    _require_values(variable, variable.formula)
    return _shaped(
        variable,
        sample_values(components(variable.formula), variable.world, whole_number("size", size), seed_from(seed)),
    )
