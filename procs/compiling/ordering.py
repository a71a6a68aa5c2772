"""Compiled work on a list in a kernel's working memory."""

from __future__ import annotations

import numpy as np

from procs.compiling.intrinsics import add_in_any_order, choose, load, store
from procs.compiling.jit import borrowing
from procs.compiling.vector_math import exp

_NEGLIGIBLE = 1e-13


@borrowing
def ranked(items: int, count: int, rank: float) -> float:
    """The item of this rank, by quickselect. It reorders the items. Partitions have no branch to mispredict."""
    low, high, wanted = 0, count, int(rank)
    for k in range(count):
        if np.isnan(load(items, k)):
            return np.nan
    while high - low > 1:
        first, middle, last = load(items, low), load(items, (low + high) // 2), load(items, high - 1)
        pivot = max(min(first, middle), min(max(first, middle), last))
        less = equal = 0
        for k in range(low, high):
            less, equal = less + (load(items, k) < pivot), equal + (load(items, k) == pivot)
        if low + less <= wanted < low + less + equal:
            return pivot
        keeps_less, kept = wanted < low + less, low
        for k in range(low, high):
            item = load(items, k)
            store(items, kept, item)
            kept += item < pivot if keeps_less else item > pivot
        high, wanted = kept, wanted if keeps_less else wanted - less - equal
    return load(items, low)


@borrowing
def picked(log_weights: int, count: int, uniform: float, open_below: bool, open_above: bool) -> float:
    """A position drawn by these weights, which it overwrites.

    It is −1 if the last quarter towards an open end holds any mass to speak of, and NaN if a weight is no number.
    """
    top, total, outer = -np.inf, 0.0, 0.0
    for k in range(count):
        top = max(top, load(log_weights, k))
    for k in range(count):
        weight = exp(load(log_weights, k) - top)
        store(log_weights, k, weight)
        total = add_in_any_order(total, weight)
        is_outer = (open_below & (4 * k < count)) | (open_above & (4 * k >= 3 * count))
        outer = add_in_any_order(outer, choose(is_outer, weight, 0.0))
    if not total >= 1:
        return np.nan
    if outer > _NEGLIGIBLE * total:
        return -1.0
    left, position = uniform * total, 0
    for k in range(count):
        if load(log_weights, k) > 0:
            left, position = left - load(log_weights, k), k
            if left < 0:
                break
    return float(position)
