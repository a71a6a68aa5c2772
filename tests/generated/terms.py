"""Variables, events and questions. Each is built twice: as text for procs, and as a function of listed outcomes.

Outcomes have `weights`, `is_sample` and the parameters' `values`. A value that does not exist is NaN.
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests.generated.cases import ROUNDING, UNDEFINED, Case, Truth

SAMPLE = 20_000
SIGMAS = 6
UNSEEN = 20  # an outcome that a sample lacks may still have this many times the weight of one that it has


class Term(NamedTuple):
    text: str
    of: Callable

    def __repr__(self):
        return self.text


def constants(*numbers):
    return st.sampled_from([Term(str(number), lambda _, number=number: float(number)) for number in numbers])


def parameter(name):
    return st.just(Term(f'"${name}"', lambda outcomes: float(outcomes.values[name])))


def reading(text, function, *strategies):
    """`function` takes the outcomes, and then the value of each part."""

    def combined(parts):
        return Term(text.format(*parts), lambda outcomes: function(outcomes, *(part.of(outcomes) for part in parts)))

    return st.tuples(*strategies).map(combined)


def applied(text, function, *strategies):
    return reading(text, lambda _, *parts: function(*parts), *strategies)


TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": lambda one, other: (one < other) | (one > other),
}
ORDERS = ("<", "<=", ">", ">=")


def comparisons(left, right, signs=TESTS):
    return st.one_of(applied(f"({{}} {sign} {{}})", TESTS[sign], left, right) for sign in signs)


def often(usual, *others):
    """The first strategy in two draws out of three."""
    return st.integers(0, 2).flatmap(lambda choice: usual if choice < 2 else st.one_of(others))


def joined(events):
    return often(
        events,
        applied("({} & {})", operator.and_, events, events),
        applied("({} | {})", operator.or_, events, events),
        applied("~{}", operator.invert, events),
    )


class Doubtful(Exception):
    """The outcomes do not settle what the language gives."""


def product(one, other):
    """A factor that is 0 by its form hides a value that is missing, and one that only happens to be 0 does not."""
    if any(not np.any(zero) and not np.isfinite(rest).all() for zero, rest in ((one, other), (other, one))):
        raise Doubtful
    return one * other


def arithmetic(values, events):
    return often(
        values,
        applied("({} + {})", operator.add, values, values),
        applied("({} - 2 * {})", lambda one, other: one - 2 * other, values, values),
        applied("({} * {})", product, values, values),
        applied("({} ** 2)", np.square, values),
        applied("abs({} - 1)", lambda value: abs(value - 1), values),
        applied("maximum({}, {})", np.maximum, values, values | constants(0, 1)),
        applied("where({}, {}, {})", np.where, events, values, constants(0, 2)),
    )


def questions(values, events):
    """Each `of` gives a `Truth`, or None."""
    levels = constants(0.25, 0.5, 0.9)

    def asked(given):
        return st.one_of(
            reading("P({}{})", mean, events, given),
            reading("E({}{})", mean, values, given),
            often(
                reading("E({}{})", mean, values, given) | reading("P({}{})", mean, events, given),
                reading("Var({}{})", lambda all, value, kept: covariance(all, value, value, kept), values, given),
                reading("Cov({}, {}{})", covariance, values, values, given),
                often(
                    reading("Quantile({}, {}{})", quantile, values, levels, given),
                    reading("Law({0}{2}).exact().cdf({1})", cdf, values, constants(0, 1), given),
                ),
            ),
        )

    always, sometimes = st.just(Term("", lambda _: True)), applied(", given={}", np.asarray, events)
    return often(asked(always), asked(sometimes)).map(_unless_doubtful)


def _unless_doubtful(question):
    def of(outcomes):
        with contextlib.suppress(Doubtful):
            return question.of(outcomes)

    return Term(question.text, of)


def cases(model, values, asked, outcomes):
    """`outcomes` is called once, and only if an oracle is."""
    outcomes = functools.cache(outcomes)
    return [Case(model, one.text, values, lambda one=one: one.of(outcomes())) for one in asked]


def _on_the_condition(summary):
    """The summary gets the weights and the values where the condition holds, and the size of that sample."""

    def conditioned(outcomes, *parts):
        *values, kept = (np.broadcast_to(part, outcomes.weights.shape) for part in parts)
        count = kept.sum()
        if count < (200 if outcomes.is_sample else 1):
            return None if outcomes.is_sample else UNDEFINED
        weights = outcomes.weights[kept] / outcomes.weights[kept].sum()
        return summary(weights, count if outcomes.is_sample else math.inf, *(v[kept].astype(float) for v in values))

    return conditioned


def _average(weights, size, values):
    average = weights @ values
    if not math.isfinite(average):
        return UNDEFINED if math.isnan(average) else Truth.near(average)
    spread = math.sqrt(weights @ (values - average) ** 2)
    return Truth.near(average, SIGMAS * spread / math.sqrt(size) + UNSEEN * max(1, np.ptp(values)) / size)


mean = _on_the_condition(_average)


@_on_the_condition
def covariance(weights, size, one, other):
    if not np.isfinite(one + other).all():
        return UNDEFINED
    return _average(weights, size, (one - weights @ one) * (other - weights @ other))


@_on_the_condition
def cdf(weights, size, values, point):
    return None if np.isnan(values).any() else _average(weights, size, 1.0 * (values <= point))


@_on_the_condition
def quantile(weights, size, values, level):
    if np.isnan(values).any():
        return None
    order, slack = np.argsort(values), SIGMAS / 2 / math.sqrt(size)
    ranks = np.searchsorted(np.cumsum(weights[order]), level[0] - ROUNDING + np.array([-slack, slack]))
    low, high = (Truth.near(value) for value in np.append(values[order], math.inf)[ranks])
    return Truth(low.low, high.high)
