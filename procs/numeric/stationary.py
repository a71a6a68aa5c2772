"""The stationary law of a closed class."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csgraph

from procs.arrays import Floats
from procs.errors import Declined
from procs.numeric.compiled.search import Places
from procs.numeric.compiled.sparse import totals_along_tree
from procs.numeric.linear import EPSILON, Absorbing, Bounded, among, without_loops


def spanning_tree(weights: Any, root: int) -> tuple[Places, Places, int]:
    """The states by distance from the root, each one's parent, and the most at one distance."""
    order, parents = csgraph.breadth_first_order(weights, root)
    depths = totals_along_tree(order, parents, np.ones(len(parents)))
    return order, parents, int(np.bincount(depths.astype(np.int64)).max())


def log_balance(weights: Any) -> Floats:
    """The logarithms of the weights that balance each edge of a spanning tree: the stationary law, if the
    chain is reversible.
    """
    order, parents, _ = spanning_tree(weights, 0)
    gains, children = np.zeros(len(parents)), order[1:]
    forth, back = weights[parents[children], children], weights[children, parents[children]]
    if not back.all():
        back = np.where(back > 0, back, without_loops(weights).sum(axis=1)[children])
    gains[children] = np.log(forth) - np.log(back)
    return totals_along_tree(order, parents, gains)


def stationary_law(matrix: Any, importance: Floats | None = None) -> Bounded:
    """For probabilities or rates. It is proportional to the time in each state between two visits to a likely one."""
    weights, size = matrix if matrix.data.all() else without_loops(matrix), matrix.shape[0]  # a 0 is no move
    if size == 1:
        return np.ones(1), np.zeros(1)
    root = int(np.argmax(log_balance(weights)))
    for attempt in range(3):
        order, _, widest = spanning_tree(weights, root)
        others = np.sort(order[1:])
        system = Absorbing(*among(weights, others), np.searchsorted(others, order[:0:-1]), widest)
        try:
            inflow = weights[[root]].toarray().ravel()[others]
            times, errors = system.solve(inflow, np.ones(size - 1) if importance is None else importance[others], True)
            break
        except Declined:
            if attempt == 2:
                raise
            root = int(order[(attempt + 1) * (size - 1) // 2])
    times, errors = np.insert(times, root, 1.0), np.insert(errors, root, 0.0)
    law = np.maximum(times, 0) / times.sum()
    return law, errors / times.sum() + law * (errors.sum() / times.sum() + 4 * EPSILON)
