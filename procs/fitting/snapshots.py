"""A chain in continuous time that was only looked at now and then, so that it may have jumped unseen."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from scipy.optimize import minimize

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.fitting.chains import Cells, continuous
from procs.tables.moves import Moves

MOST_STATES, MOST_RATES = 30, 200
_FASTEST, _STEP, _CHUNK = 30, 1e-4, 2**12


class _Likelihood:
    """Σ log exp(Q·gap)[from, to], and its slope in each rate, through the eigenvectors of Q."""

    def __init__(self, moves: Moves, gaps: Floats, cells: Cells) -> None:
        self.size, self.cells = len(moves.states), cells
        grain = gaps.max() / 2**40  # gaps that differ only by rounding are worked out once
        kinds = np.stack([np.rint(gaps / grain) * grain, moves.origins, moves.targets])
        (self.gaps, origins, targets), self.counts = np.unique(kinds, axis=1, return_counts=True)
        self.origins, self.targets = origins.astype(np.intp), targets.astype(np.intp)

    def _spectrum(self, rates: Floats) -> tuple[Floats, Floats]:
        """Equal rates can leave Q without a basis of eigenvectors, which a slight nudge restores."""
        for nudge in (0, 1e-6, 1e-4, 1e-2):
            matrix = np.zeros((self.size, self.size))
            matrix[self.cells.rows, self.cells.columns] = rates * (1 + nudge * np.cos(np.arange(len(rates))))
            roots, vectors = np.linalg.eig(matrix - np.diag(matrix.sum(axis=1)))
            if np.linalg.cond(vectors) < 1e7:
                break
        return roots, vectors

    def __call__(self, rates: Floats) -> tuple[float, Floats]:
        roots, vectors = self._spectrum(rates)
        inverse = np.linalg.inv(vectors)
        height, crossed, matched = 0.0, 0.0, 0.0
        for part in (slice(k, k + _CHUNK) for k in range(0, len(self.gaps), _CHUNK)):
            left, right = vectors[self.origins[part]], inverse.T[self.targets[part]]
            growth = np.exp(np.outer(self.gaps[part], roots))
            chances = np.maximum((left * growth * right).sum(axis=1).real, 1e-100)
            height += self.counts[part] @ np.log(chances)
            left = left * (self.counts[part] / chances)[:, None]
            crossed = crossed + (left * growth).T @ right - left.T @ (right * growth)
            matched = matched + (left * growth * self.gaps[part, None]).T @ right
        # d exp(Qt) has (e^{at} − e^{bt})/(a − b) between the eigenvalues a and b, or t·e^{at} where they are equal.
        apart = roots[:, None] - roots
        is_equal = np.abs(apart) * self.gaps.max() < 1e-7
        slope = (inverse.T @ np.where(is_equal, matched, crossed / np.where(is_equal, 1, apart)) @ vectors.T).real
        return float(height), slope[self.cells.rows, self.cells.columns] - slope[self.cells.rows, self.cells.rows]


def snapshots(moves: Moves, absorbing: Collection[int]) -> Cells:
    """Only a move that was seen between two looks can have a rate."""
    if changes := np.count_nonzero((moves.gaps == 0) & (moves.origins != moves.targets)):
        note(f"changes of state that took no time ({changes:,} in all) were left out of the fit.")
    moves = moves.kept(np.asarray(moves.gaps) > 0)
    crude, gaps = continuous(moves, absorbing), np.asarray(moves.gaps)
    if len(moves.states) > MOST_STATES or len(crude.rows) > MOST_RATES:
        raise DataError(
            f"a fit to snapshots can have {MOST_STATES} states and {MOST_RATES} rates at most. If every jump was "
            "recorded, say snapshots=False."
        )
    likelihood = _Likelihood(moves, gaps, crude)
    units, fastest = crude.errors, np.maximum(_FASTEST / np.median(gaps), 10 * crude.values)

    def depth(point: Floats) -> tuple[float, Floats]:
        height, slope = likelihood(point * units)
        return -height, -slope * units

    # The least rate is not quite 0, so that every move that was seen stays possible.
    bounds = np.stack([np.full(len(units), 1e-9), fastest / units], axis=1)
    options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 2000, "maxcor": 30}
    found = minimize(depth, crude.values / units, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    free = np.flatnonzero(found.x > 1e-6)
    steps = np.diag(_STEP * found.x)[free]
    curvature = np.array(
        [(depth(found.x + step)[1] - depth(found.x - step)[1])[free] / (2 * step.sum()) for step in steps]
    )
    curvature = (curvature + curvature.T) / 2
    rates = found.x[free] * units[free]
    variances = (
        np.diag(np.linalg.inv(curvature)) if np.linalg.eigvalsh(curvature).min() > 0 else np.full(len(free), np.inf)
    )
    errors = np.sqrt(variances) * units[free]
    is_fast = rates * np.median(gaps) > 3
    if (
        np.any(is_fast & (errors > 10 * rates))
        or np.any(rates >= 0.99 * fastest[free])
        or not np.isfinite(errors).all()
        or np.any(np.abs(found.jac[free]) * np.sqrt(variances) > 0.5)  # the search stopped short of the top
    ):
        raise DataError(
            "the records are too few, or too far apart, to settle the rates as snapshots. If every jump was recorded, "
            "say snapshots=False. For the probabilities of one step, use MarkovChain."
        )
    return Cells(
        crude.rows[free],
        crude.columns[free],
        crude.counts[free],
        rates,
        errors,
        -float(found.fun),
        len(gaps),
        len(free),
    )


def look_like_snapshots(moves: Moves) -> bool:
    """A record of every jump repeats a state only to mark the end of the watch."""
    if not np.any((moves.origins == moves.targets) & ~np.asarray(moves.is_last) & (np.asarray(moves.gaps) > 0)):
        return False
    note(
        "a state repeats from one record to the next, so the records were read as snapshots, between which the chain "
        "may have jumped unseen. If every jump was recorded, say snapshots=False."
    )
    return True
