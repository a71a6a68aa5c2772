"""Paths that are constant between their knots, as arrays, and the terms that can be read from them."""

import operator
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests import brute_force as brute
from tests.generated.terms import Term, applied, comparisons, constants, often, parameter, reading


class Paths(NamedTuple):
    """One row for each path. A time that lies beyond the last knot shows as infinite."""

    times: np.ndarray
    states: Mapping[str, np.ndarray]
    weights: np.ndarray
    values: Mapping
    is_sample: bool

    def knot(self, time):
        return np.maximum((self.times <= _column(time)).sum(axis=1, keepdims=True) - 1, 0)

    def at(self, process, time):
        return np.where(np.isfinite(time), np.take_along_axis(process, self.knot(time), 1)[:, 0], np.nan)

    def first(self, holds, after=0.0):
        holds = holds & (np.arange(holds.shape[1]) >= self.knot(after))
        return np.maximum(np.where(holds, self.times, np.inf).min(axis=1), after)

    def stopped(self, process, time):
        return np.where(self.times < _column(time), process, _column(self.at(process, time)))

    def integral(self, process, time):
        spans = np.diff(np.minimum(self.times, _column(time)), append=np.broadcast_to(_column(time), (len(process), 1)))
        return np.where(np.isfinite(time), (process * spans).sum(axis=1), np.nan)

    def returns(self, process, is_continuous):
        home = process == process[:, :1]
        return self.first(home, self.first(~home) if is_continuous else 1.0)

    def halved(self):
        half = slice(self.times.shape[1] // 2)
        return self._replace(times=self.times[:, half], states={name: x[:, half] for name, x in self.states.items()})


def _column(time):
    return np.reshape(time, (-1, 1))


def _previous(process):
    return np.column_stack([process[:, 0], process[:, :-1]])


def listed(chains, values, steps):
    """Every joint path of some independent chains in discrete time."""
    each = [brute.rule_paths(chain.moves, dict(chain.start), steps) for chain in chains.values()]
    picks = np.indices([len(paths) for paths in each]).reshape(len(each), -1)
    states, weights = {}, 1.0
    for name, paths, pick in zip(chains, each, picks, strict=True):
        states[name] = np.array([path for path, _ in paths], float)[pick]
        weights = weights * np.array([weight for _, weight in paths], float)[pick]
    return Paths(np.tile(np.arange(steps + 1.0), (len(weights), 1)), states, weights, values, False)


def sampled(chain, values, size, knots):
    """A path that is at rest takes steps of length 1 that go nowhere."""
    states, start, matrix = chain.table(reach=2 * knots + 3)
    rates, rng = matrix.sum(axis=1), np.random.default_rng(0)
    rows = np.cumsum(matrix + np.diag(rates == 0), axis=1)
    steps = np.ravel(rows / rows[:, -1:] + _column(np.arange(len(states))))  # row k rises from k to k + 1
    visits = [rng.choice(len(states), size, p=start)]
    for _ in range(knots - 1):
        visits.append(np.searchsorted(steps, visits[-1] + rng.random(size), "right") % len(states))
    visits = np.column_stack(visits)
    waits = np.ones(visits.shape)
    if chain.is_continuous:
        waits = rng.exponential(size=visits.shape) / np.where(rates > 0, rates, 1)[visits]
    return from_waits(waits, states[visits], values)


def from_waits(waits, states, values):
    times = np.column_stack([np.zeros(len(waits)), np.cumsum(waits[:, :-1], axis=1)])
    return Paths(times, {"X": states.astype(float)}, np.full(len(waits), 1 / len(waits)), values, True)


LEVELS = often(constants(1, 0, 2, 3, -1), parameter("b"))


def bases(*names):
    return st.sampled_from([Term(name, lambda paths, name=name: paths.states[name]) for name in names])


def composed(inner):
    """Processes that have finitely many values if `inner` has, and that are at rest when it is."""
    return st.one_of(
        applied("{}.running_max()", lambda x: np.maximum.accumulate(x, axis=1), inner),
        applied("{}.running_min()", lambda x: np.minimum.accumulate(x, axis=1), inner),
        applied("({} - 2 * {})", lambda x, y: x - 2 * y, inner, inner),
        applied("({} * {})", operator.mul, inner, inner),
        applied("(3 - 2 * {})", lambda x: 3 - 2 * x, inner),
        applied("abs({} - 1)", lambda x: abs(x - 1), inner),
        applied('{}.map("x % 2")', lambda x: x % 2, inner),
    )


def stopped(inner):
    return reading(
        "{0}.stop({0}.hits({1}))", lambda all, x, level: all.stopped(x, all.first(x == level)), inner, LEVELS
    )


def lagged(inner):
    return applied("{}.previous()", _previous, inner)


def added_up(inner):
    """In discrete time."""
    return st.one_of(
        applied("{}.integral()", lambda x: np.cumsum(x, axis=1) - x, inner),
        applied("{}.sums()", lambda x: np.cumsum(x, axis=1) - x[:, :1], inner),
        reading("({} - X.time)", lambda all, x: x - all.times, inner),
    )


def stopping_times(processes, fixed, is_continuous):
    conditions = comparisons(processes, LEVELS)
    plain = st.one_of(
        reading("{}.hits({})", lambda all, x, level: all.first(x == level), processes, LEVELS),
        reading("{}.exits(-1, 3)", lambda all, x: all.first((x <= -1) | (x >= 3)), processes),
        reading("first({})", Paths.first, conditions),
        reading("{}.returns()", lambda all, x: all.returns(x, is_continuous), processes),
    )
    if not is_continuous:
        plain |= reading("{}.sees([{}, {}])", sees, processes, LEVELS, LEVELS)
    return often(
        plain,
        applied("minimum({}, {})", np.minimum, plain, plain | fixed),
        applied("maximum({}, {})", np.maximum, plain, plain | fixed),
        applied("({} + {})", operator.add, plain, plain | fixed),
        reading("first({}, after={})", Paths.first, conditions, plain | fixed),
    )


def sees(paths, process, one, other):
    return paths.first((_previous(process) == one) & (process == other) & (paths.times > 0))
