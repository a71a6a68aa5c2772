"""Exact answers by listing every path, in plain Python. Nothing here uses procs, so procs can be held against it.

paths = chain_paths([[HALF, HALF], [1, 0]], start=0, steps=5)
mean(paths, lambda x: x[5], given=lambda x: x[2] == 1)
"""

import math
from fractions import Fraction

from hypothesis import strategies as st

NEVER = math.inf
HALF = Fraction(1, 2)


def rule_paths(moves, start, steps):
    """Every (path, probability). `moves(state, t)` lists (next state, probability); `start` may be a dict."""
    law = start if isinstance(start, dict) else {start: 1}
    paths = [((state,), Fraction(chance)) for state, chance in law.items() if chance]
    for t in range(steps):
        paths = [
            ((*path, to), weight * chance) for path, weight in paths for to, chance in moves(path[-1], t) if chance
        ]
    assert sum(weight for _, weight in paths) == 1
    return paths


def chain_paths(matrix, start, steps):
    return rule_paths(lambda state, _: enumerate(matrix[state]), start, steps)


def walk_paths(step, start, steps):
    """`step` lists (size, probability)."""
    return rule_paths(lambda state, _: [(state + size, chance) for size, chance in step], start, steps)


def independent(ones, others):
    """The joint law of two processes. Each outcome is a pair of paths."""
    return [((one, other), weight * chance) for one, weight in ones for other, chance in others]


def mean(paths, value, given=lambda path: True):
    """A truth value counts as 0 or 1, so this is a probability too."""
    kept = [(value(path), weight) for path, weight in paths if given(path)]
    if any(one == NEVER for one, _ in kept):
        return NEVER
    return sum(one * weight for one, weight in kept) / sum(weight for _, weight in kept)


def covariance(paths, one, other, given=lambda path: True):
    return mean(paths, lambda x: one(x) * other(x), given) - mean(paths, one, given) * mean(paths, other, given)


def quantile(paths, value, level):
    return min(v for v in {value(path) for path, _ in paths} if mean(paths, lambda x, v=v: value(x) <= v) >= level)


def first(path, holds, after=0):
    """The first listed time, at or after `after`, whose state passes the test; NEVER if there is none."""
    return next((t for t, state in enumerate(path) if t >= after and holds(state)), NEVER)


def hits(path, *states, after=0):
    return first(path, lambda state: state in states, after)


def exits(path, low, high, after=0):
    return first(path, lambda state: not low < state < high, after)


def returns(path, after=0):
    return hits(path, path[0], after=max(after, 1))


def sees(path, pattern, after=0):
    ends = range(len(pattern) - 1, len(path))
    return next((t for t in ends if t >= after and path[t + 1 - len(pattern) : t + 1] == tuple(pattern)), NEVER)


def at(path, time):
    """For a path that has come to rest by its end. At NEVER it is NaN, with which `==`, `<` and `>` are false."""
    return math.nan if time == NEVER else path[min(time, len(path) - 1)]


def solve(matrix, right):
    """x with matrix·x = right, by Gauss–Jordan elimination in fractions."""
    rows = [[*map(Fraction, row), Fraction(value)] for row, value in zip(matrix, right, strict=True)]
    for k in range(len(rows)):
        swap = next(j for j in range(k, len(rows)) if rows[j][k])
        rows[k], rows[swap] = rows[swap], rows[k]
        pivot = [entry / rows[k][k] for entry in rows[k]]
        rows = [[a - row[k] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[k] = pivot
    return [row[-1] for row in rows]


def until_absorbed(matrix, payoffs, cost=0):
    """From each state, the mean of `payoffs[the first such state reached]` plus `cost` for each step on the way."""
    states = range(len(matrix))
    equations = [[(i == j) - (i not in payoffs) * matrix[i][j] for j in states] for i in states]
    return solve(equations, [payoffs.get(i, cost) for i in states])


def _rows(size):
    weights = st.lists(st.integers(0, 3), min_size=size, max_size=size).filter(any)
    return weights.map(lambda row: [Fraction(weight, sum(row)) for weight in row])


@st.composite
def matrices(draw, smallest=2, largest=4):
    """Transition matrices of fractions. They have zeros, so some are reducible or periodic."""
    size = draw(st.integers(smallest, largest))
    return [draw(_rows(size)) for _ in range(size)]


@st.composite
def settling_matrices(draw, size=6):
    """Each move goes up, and the last two states absorb. So every path is at rest after `size - 2` steps."""
    rows = [[0] * (state + 1) + draw(_rows(size - state - 1)) for state in range(size - 2)]
    return rows + [[int(to == state) for to in range(size)] for state in (size - 2, size - 1)]
