"""Walker's alias tables, which draw from any row of a matrix in constant time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.compiling.jit import compiled


@compiled
def alias_cells(
    starts: NDArray[np.int64], columns: NDArray[np.int64], chances: Floats, places: NDArray[np.int64]
) -> Floats:
    """Row k gets the equally likely cells places[k]:places[k + 1]: a threshold, the outcome below it, and
    that above.
    """
    cells = np.zeros((places[-1], 3))
    small, large = np.empty((2, np.max(np.diff(places))), np.int64)
    for row in range(len(starts) - 1):
        own, entries = cells[places[row] : places[row + 1]], starts[row + 1] - starts[row]
        likeliest, smalls, larges = 0, 0, 0
        for k in range(len(own)):
            if k < entries:
                own[k, 0], own[k, 1] = chances[starts[row] + k] * len(own), columns[starts[row] + k]
            if own[k, 0] > own[likeliest, 0]:
                likeliest = k
            if own[k, 0] < 1:
                small[smalls], smalls = k, smalls + 1
            else:
                large[larges], larges = k, larges + 1
        own[:, 2] = own[likeliest, 1]  # for a cell that only rounding leaves short
        while smalls and larges:
            short, donor = small[smalls - 1], large[larges - 1]
            own[short, 2] = own[donor, 1]
            own[donor, 0] -= 1 - own[short, 0]
            if own[donor, 0] < 1:
                small[smalls - 1], larges = donor, larges - 1
            else:
                smalls -= 1
    return cells
