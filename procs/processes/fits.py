"""From data to the arguments of a process: each function reads, estimates, and says what it did."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import attrs
import numpy as np

from procs.errors import DataError, suggestion
from procs.fitting import chains
from procs.fitting.diffusions import Steps
from procs.fitting.likelihood import Estimates
from procs.formulas.operations import is_list
from procs.language.expressions import position_of
from procs.processes.fitted import ByMove, Fit, typed
from procs.tables.events import Events, read_events
from procs.tables.moves import Moves
from procs.tables.options import EventOptions, SequenceOptions, TimedOptions, checked
from procs.tables.sequences import read_steps, read_timed_moves
from procs.tables.series import read_series
from procs.tables.tallies import Tallies

_MOST_DENSE = 3000


def _fit(found: Estimates, noun: str, source: str, unit: str | None, **arguments: Any) -> Fit:
    values = {name: typed(value) for name, value in found.values.items()}
    return Fit(values, found.errors, *found[2:], values | arguments, noun, source, unit)


def diffusion(
    estimator: Callable[[Steps], Estimates],
    data: Any,
    start: Any,
    options: Mapping[str, Any],
    is_positive: bool = False,
) -> Fit:
    tracks = read_series(data, checked(options, TimedOptions))
    values, linked = tracks.values, tracks.follows
    for row in np.flatnonzero(values <= 0)[:1].tolist() if is_positive else ():
        raise DataError(
            f"{tracks.column.place(row)}: this process stays above 0, but the value is {values[row]:g}. "
            "If that stands for no value, list it in missing=."
        )
    steps = Steps(values[:-1][linked], values[1:][linked], tracks.gaps[linked])
    if len(steps.gaps) < 3:
        raise DataError("a diffusion cannot be fitted to fewer than three steps.")
    if start is None:
        start = typed(values[-1] if linked.all() else values[tracks.firsts].mean())
    return _fit(estimator(steps), "steps", tracks.source, tracks.unit, start=start)


def poisson(data: Any, options: Mapping[str, Any]) -> Fit:
    from procs.fitting import counting

    events = read_events(data, checked(options, EventOptions))
    return _fit(counting.poisson(events), "events", events.source, events.unit)


def renewal(data: Any, law: Any, options: Mapping[str, Any]) -> Fit:
    from procs.fitting import counting

    asked = str(getattr(law, "__name__", law))
    name = {name.lower(): name for name in counting.GAP_LAWS}.get(asked.lower())
    if name is None:
        raise DataError(f"there is no fit for gaps of the law {asked!r:.40}.{suggestion(asked, counting.GAP_LAWS)}")
    events = _times_of_events(data, options)
    fit = _fit(counting.renewal(events, name), f"{name} gaps", events.source, events.unit)
    return attrs.evolve(fit, arguments={"gap": f"{name}({', '.join(map(repr, fit.estimates.values()))})"})


def hawkes(data: Any, options: Mapping[str, Any]) -> Fit:
    from procs.fitting.hawkes import hawkes as estimator

    events = _times_of_events(data, options)
    return _fit(estimator(events), "events", events.source, events.unit)


def _times_of_events(data: Any, options: Mapping[str, Any]) -> Events:
    events = read_events(data, checked(options, EventOptions))
    if isinstance(events, Tallies):
        raise DataError(
            "this data counts the events of each period, but this fit needs their times. Use PoissonProcess."
        )
    return events


def discrete_chain(data: Any, start: Any, absorbing: Any, options: Mapping[str, Any]) -> Fit:
    """The chain is given its counts, so that its probabilities are exact."""
    moves = read_steps(data, checked(options, SequenceOptions))
    staying = _positions(absorbing, moves)
    cells = chains.discrete(chains.without_absorbing(moves, staying), staying)
    arguments = {"transitions": _matrix(moves, cells, cells.counts), "normalize": True}
    arguments |= {"absorbing": [moves.states[k] for k in staying]} if staying else {}
    return _chain(moves, cells, "steps", start, arguments)


def continuous_chain(data: Any, start: Any, absorbing: Any, snapshots: bool | None, options: Mapping[str, Any]) -> Fit:
    from procs.fitting import snapshots as looks

    given = checked(options, TimedOptions)
    moves = read_timed_moves(data, given)
    if snapshots is None:
        snapshots = "dt" in given or looks.look_like_snapshots(moves)
    staying = _positions(absorbing, moves)
    cells = (looks.snapshots if snapshots else chains.continuous)(chains.without_absorbing(moves, staying), staying)
    cells = cells._replace(values=np.array(list(map(typed, cells.values))))
    noun = "steps between snapshots" if snapshots else "jumps"
    return _chain(moves, cells, noun, start, {"rates": _matrix(moves, cells, cells.values)})


def _positions(absorbing: Any, moves: Moves) -> list[int]:
    listed = [] if absorbing is None else absorbing if is_list(absorbing) else [absorbing]
    return [position_of(state, moves.states) for state in listed]


def _matrix(moves: Moves, cells: chains.Cells, weights: Any) -> Any:
    size = len(moves.states)
    if size > _MOST_DENSE:
        from scipy.sparse import csr_array

        return csr_array((weights, (cells.rows, cells.columns)), shape=(size, size))
    matrix = np.zeros((size, size))
    matrix[cells.rows, cells.columns] = weights
    return matrix


def _chain(moves: Moves, cells: chains.Cells, noun: str, start: Any, arguments: dict[str, Any]) -> Fit:
    if start is None and moves.starts is not None:
        counts = np.bincount(moves.starts, minlength=len(moves.states))
        shares = [Fraction(count, len(moves.starts)) for count in counts.tolist()]
        start = moves.states[int(counts.argmax())] if 1 in shares else shares
    values, errors = (ByMove(moves.states, cells.rows, cells.columns, part) for part in (cells.values, cells.errors))
    arguments = {"states": moves.states} | ({} if start is None else {"start": start}) | arguments
    return Fit(values, errors, *cells[5:], arguments, noun, moves.source, moves.unit)
