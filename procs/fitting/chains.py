"""Markov chains whose every move was seen."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError, listing, note
from procs.tables.moves import Moves

_DENSE, _CHUNK = 2**22, 2**16


class Cells(NamedTuple):
    """Estimates for the cells of a matrix that are not 0, row by row."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    counts: Floats
    values: Floats
    errors: Floats
    log_likelihood: float
    observations: int
    freedom: int


def tally(moves: Moves) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The rows, columns and counts of the moves that were seen."""
    size, length = len(moves.states), len(moves.origins)
    if size**2 > _DENSE or moves.weights is not None:
        cells, places = np.unique(moves.origins.astype(np.int64) * size + moves.targets, return_inverse=True)
        counts = np.bincount(places, moves.weights, len(cells))
    else:
        cells, counts, step = np.arange(size**2), np.zeros(size**2, np.int64), max(_CHUNK, 4 * size**2)
        for part in (slice(k, k + step) for k in range(0, length, step)):  # small enough for the processor's cache
            counts += np.bincount(moves.origins[part] * size + moves.targets[part], minlength=size**2)
    return *np.divmod(cells[counts > 0], size), counts[counts > 0].astype(np.float64)


def without_absorbing(moves: Moves, absorbing: Collection[int]) -> Moves:
    """What follows an absorbing state says nothing. Any other state must have been seen going on."""
    if not len(moves.origins):
        raise DataError("the data has no step from one record to the next, so there is nothing to fit.")
    is_absorbing = np.zeros(len(moves.states), bool)
    is_absorbing[list(absorbing)] = True
    if not absorbing:
        return moves
    kept = ~is_absorbing[moves.origins]
    if len(left := np.unique(moves.origins[~kept & (moves.origins != moves.targets)])):
        note(
            f"the data leaves {listing(moves.states[k] for k in left)}, listed in absorbing=. Those moves were ignored."
        )
    return moves.kept(kept)


def name_those_never_left(
    moves: Moves, exposures: NDArray[Any], departures: NDArray[Any], absorbing: Collection[int]
) -> None:
    """Both are by state: how long it was watched, and how often it was left for another."""
    stuck = [k for k in np.flatnonzero(departures == 0).tolist() if k not in absorbing]
    if unseen := [moves.states[k] for k in stuck if exposures[k] == 0]:
        raise DataError(
            f"the data never shows what follows the state {listing(unseen)}. If it is never left, list it in "
            "absorbing=. If it is a slip, mend it, or list it in missing=."
        )
    if stuck and len(moves.states) > 1:
        note(f"the state {listing(moves.states[k] for k in stuck)} is never left in the data, so it is absorbing.")


def discrete(moves: Moves, absorbing: Collection[int]) -> Cells:
    """Each row is multinomial, given the number of visits."""
    rows, columns, counts = tally(moves)
    visits = np.bincount(rows, counts, len(moves.states))
    name_those_never_left(moves, visits, np.bincount(rows, counts * (rows != columns), len(visits)), absorbing)
    shares = counts / visits[rows]
    errors = np.sqrt(shares * (1 - shares) / visits[rows])
    freedom = len(rows) - int(np.count_nonzero(visits))
    return Cells(rows, columns, counts, shares, errors, float(counts @ np.log(shares)), int(counts.sum()), freedom)


def continuous(moves: Moves, absorbing: Collection[int]) -> Cells:
    """A rate is the number of its jumps over the time spent where it starts."""
    rows, columns, counts = tally(moves)
    rows, columns, counts = (part[rows != columns] for part in (rows, columns, counts))
    spent = np.bincount(moves.origins, moves.gaps, len(moves.states))
    name_those_never_left(moves, spent, np.bincount(rows, counts, len(spent)), absorbing)
    for row in rows[spent[rows] == 0][:1].tolist():
        raise DataError(f"no time passes in the state {listing([moves.states[row]])}, so its rates are infinite.")
    if not len(rows):
        raise DataError("the state never changes in this data, so there is no rate to fit.")
    rates = counts / spent[rows]
    log_likelihood = float(counts @ (np.log(rates) - 1))
    return Cells(rows, columns, counts, rates, rates / np.sqrt(counts), log_likelihood, int(counts.sum()), len(rates))
