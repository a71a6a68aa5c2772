# ruff: noqa: SIM300 (a capital letter here is a process or a time, not a constant)
"""Random questions about random chains. Each piece of a question is built twice: in procs, and on a listed path."""

import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

from procs import E, MarkovChain, P, first, maximum, minimum
from tests import brute_force as brute

N = 5


class Piece(NamedTuple):
    text: str
    ours: Callable
    theirs: Callable

    def __repr__(self):
        return self.text


def constant(value):
    return Piece(str(value), lambda X: value, lambda x: value)


def combined(text, ours, theirs, *parts):
    return Piece(
        text.format(*parts),
        lambda X: ours(*(part.ours(X) for part in parts)),
        lambda x: theirs(*(part.theirs(x) for part in parts)),
    )


def applied(text, ours, theirs, *strategies):
    return st.tuples(*strategies).map(lambda parts: combined(text, ours, theirs, *parts))


def running(function):
    return lambda x: tuple(itertools.accumulate(x, function))


states = st.integers(0, 2).map(constant)
steps = st.integers(0, N).map(constant)
processes = st.recursive(
    st.just(Piece("X", lambda X: X, lambda x: x)),
    lambda inner: st.one_of(
        applied("{}.running_max()", lambda X: X.running_max(), running(max), inner),
        applied("{}.running_min()", lambda X: X.running_min(), running(min), inner),
        applied("{}.previous()", lambda X: X.previous(), lambda x: (x[0], *x[:-1]), inner),
        applied("{}.integral()", lambda X: X.integral(), lambda x: (0, *running(operator.add)(x[:-1])), inner),
        applied("({} - {})", operator.sub, lambda x, y: tuple(map(operator.sub, x, y)), inner, inner),
        applied(
            "{}.stop(at {})",
            lambda X, state: X.stop(X.hits(state)),
            lambda x, state: tuple(x[min(t, brute.hits(x, state))] for t in range(N + 1)),
            inner,
            states,
        ),
    ),
    max_leaves=2,
)
# On a listed path a time past the horizon shows as NEVER. Capping every time at the horizon hides the difference.
times = st.recursive(
    st.one_of(
        applied("{}.hits({})", lambda X, state: X.hits(state), brute.hits, processes, states),
        applied("{}.returns()", lambda X: X.returns(), brute.returns, processes),
        applied(
            "{}.sees([{}, {}])",
            lambda X, *s: X.sees(list(s)),
            lambda x, *s: brute.sees(x, s),
            processes,
            states,
            states,
        ),
    ),
    lambda inner: st.one_of(
        applied("minimum({}, {})", minimum, min, inner, inner | steps),
        applied("maximum({}, {})", maximum, max, inner, inner | steps),
        applied("({} + {})", operator.add, operator.add, inner, inner | steps),
        applied(
            "first({} > {}, after={})",
            lambda X, level, after: first(X > level, after=after),
            lambda x, level, after: brute.first(x, lambda state: state > level, after),
            processes,
            states,
            inner | steps,
        ),
    ),
    max_leaves=2,
)
capped = applied("minimum({}, N)", lambda T: minimum(T, N), lambda t: min(t, N), times)
values = capped | applied("{}[{}]", operator.getitem, operator.getitem, processes, capped | steps)
events = st.one_of(
    applied(
        f"{test.__name__}({{}}, {{}})", test, test, values, values | st.sampled_from([-1, 0, 1, 1.5, 2]).map(constant)
    )
    for test in (operator.lt, operator.le, operator.eq, operator.ne, operator.ge)
)


@settings(max_examples=60)
@given(brute.matrices(3, 3), values)
def test_mean(matrix, value):
    note(value.text)
    truth = brute.mean(brute.chain_paths(matrix, 0, N), value.theirs)
    assert E(value.ours(MarkovChain(matrix, start=0))).exact() == truth


@settings(max_examples=40)
@given(brute.matrices(3, 3), events, events)
def test_conditional_probability(matrix, event, condition):
    note(f"{event.text} given {condition.text}")
    X, paths = MarkovChain(matrix, start=1), brute.chain_paths(matrix, 1, N)
    assume(brute.mean(paths, condition.theirs))
    assert P(event.ours(X), given=condition.ours(X)).exact() == brute.mean(paths, event.theirs, condition.theirs)
