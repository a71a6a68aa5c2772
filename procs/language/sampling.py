"""`sample`: from its arguments to a recorded simulation, and from that to arrays in the user's terms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr, oo

from procs.errors import ModelError, NoSimulatedAnswer, exhaustion_as
from procs.formulas.lists import length_of
from procs.formulas.nodes import Point, components
from procs.formulas.numbers import number, to_float
from procs.formulas.requirements import positive, whole
from procs.formulas.sizes import require_short_range
from procs.formulas.trees import parameter_names
from procs.language.expressions import Expression, constant, whole_number
from procs.language.paths import Paths
from procs.language.routes import options, place_from, seed_from
from procs.model.monitors import is_random

if TYPE_CHECKING:
    from procs.language.process import Process


def _require_values(subject: Expression, *formulas: Expr) -> None:
    used = (formula for source in subject.world.behind(*formulas).sources for formula in source.formulas)
    if names := parameter_names(*formulas, *used):
        raise NoSimulatedAnswer(f"sampling needs a value for {', '.join(names)}. Give one with subs({names[0]}=...).")


def _shaped(subject: Expression, values: np.ndarray) -> np.ndarray:
    """From coordinates first to coordinates last (or none), and from positions to labels."""
    if isinstance(subject.formula, Point) or length_of(subject.formula):
        return np.moveaxis(values, 0, -1)
    if subject.labels is None:
        return values[0]
    names = np.array(
        [*(label if isinstance(label, str) else to_float(label) for label in subject.labels), None], object
    )
    return names[np.nan_to_num(values[0], nan=-1).astype(np.intp)]


def _columns(process: Process) -> tuple[str, ...]:
    """The names of the coordinates, with one for each item of a list."""
    parts = components(process.formula)
    if not any(map(length_of, parts)):
        return process.fields
    named = zip(process.fields or [str(parts[0]) if parts[0].is_Symbol else "x"], map(length_of, parts), strict=True)
    return tuple(f"{name}[{k}]" if length else name for name, length in named for k in range(length or 1))


def _record_times(times: Any, process: Process) -> np.ndarray:
    require_short_range(times)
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


@exhaustion_as()
def sample_process(
    process: Process, until: Any, paths: Any, seed: Any, times: Any, dt: Any, workers: Any, on: Any
) -> Paths:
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
    seed, place = seed_from(seed), place_from(workers, on)
    shown = components(process.formula)
    kept = record(
        Request(shown, process.world, process._own_stop, horizon, times, dt, whole_number("paths", paths), seed, place)
    )
    recorded, values = kept.times, _shaped(process, kept.values)
    if kept.offsets is not None:
        recorded, values = np.split(recorded, kept.offsets[1:-1]), np.split(values, kept.offsets[1:-1])  # type: ignore[assignment]
    elif process._begins and recorded[0] == 0:
        recorded, values = recorded[1:], values[:, 1:]
    final = _shaped(process, kept.final)
    return Paths(
        recorded, values, final, kept.stop_times, seed, _columns(process), process.labels, to_float(horizon), kept.jumps
    )


@exhaustion_as()
def sample_variable(variable: Expression, size: Any, seed: Any, workers: Any, on: Any) -> np.ndarray:
    from procs.simulation.values import sample_values

    _require_values(variable, variable.formula)
    size, chosen = whole_number("size", size), options(seed=seed, workers=workers, on=on)
    return _shaped(variable, sample_values(components(variable.formula), variable.world, size, chosen))
