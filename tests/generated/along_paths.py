"""Questions about compositions and stopping times, whose oracle reads them off every path, or off a sample."""

import functools
import math
import operator

import numpy as np
from hypothesis import strategies as st

from tests import brute_force as brute
from tests.generated import chains, paths, terms
from tests.generated.cases import Case, several
from tests.generated.paths import LEVELS, Paths, added_up, bases, composed, lagged, stopped, stopping_times
from tests.generated.terms import applied, comparisons, constants, often, parameter, reading

STEPS, DURATION = 4, 2


def _questions(processes, fixed, times, races, is_continuous):
    """About values at `times`, and about `races`: events that compare times."""
    values = reading("{}[{}]", Paths.at, processes, fixed | times)
    totals = [reading("{}.integral()[{}]", Paths.integral, processes, fixed | times)] * is_continuous
    events = terms.joined(comparisons(values, often(LEVELS, values)) | races)
    return terms.questions(often(terms.arithmetic(values, events), times, *totals), events)


def _up_to(horizon, processes, fixed, is_continuous):
    """Every time is capped, or compared with one that is, so nothing past the horizon matters."""
    times = stopping_times(processes, fixed, is_continuous)
    capped = applied("minimum({}, {})", np.minimum, times, often(constants(horizon), fixed))
    return _questions(processes, fixed, capped, comparisons(times, often(fixed, capped)), is_continuous)


@functools.cache
def _in_steps(*names):
    base = bases(*names)
    once = composed(base) | stopped(base) | lagged(base) | added_up(base)
    processes = base | often(once, composed(once | base), stopped(once), lagged(once), added_up(once))
    return _up_to(STEPS, processes, often(constants(*range(STEPS, -1, -1)), parameter("n")), False)


@functools.cache
def _in_time():
    processes = often(bases("X"), composed(bases("X")), stopped(bases("X")))
    return _up_to(DURATION, processes, often(constants(1, DURATION, 0.5, 0), parameter("n")), True)


@functools.cache
def _for_ever(is_continuous):
    processes, fixed = often(bases("X"), composed(bases("X"))), constants(2, 1, 0)
    times = stopping_times(often(processes, stopped(processes)), fixed, is_continuous)
    races = applied("({} < oo)", np.isfinite, times) | comparisons(times, times | fixed, terms.ORDERS)
    return _questions(processes, fixed, times, races, is_continuous)


@functools.cache
def _about_draws():
    """A sequence of draws begins at time 1, and some of what is built on it later."""
    X, fixed = bases("X"), constants(*range(1, STEPS + 1))
    processes = st.one_of(
        X,
        applied("X.running_max()", lambda x: np.fmax.accumulate(x, axis=1), X),
        applied("X.running_min()", lambda x: np.fmin.accumulate(x, axis=1), X),
        applied("(X + X.previous())", lambda x: x + np.roll(x, 1, axis=1), X),
    )
    times = reading("first({})", Paths.first, comparisons(X, LEVELS)) | reading(
        "X.sees([{1}, {2}])", paths.sees, X, LEVELS, LEVELS
    )
    capped = applied("minimum({}, {})", np.minimum, times, fixed)
    return _questions(processes, fixed, capped, comparisons(times, fixed), False)


@st.composite
def finite_horizon(draw):
    values = draw(chains.IN_STEPS)
    kinds = (chains.matrix_chains, chains.walks, chains.rules, chains.branching, chains.urns)
    named = {"X": draw(st.one_of(kind(values) for kind in kinds))}
    if "Branching" not in named["X"].text and draw(st.integers(0, 3)) == 3:
        named["Y"] = chains.Chain("RandomWalk()", {0: 1}, lambda x, _: [(x - 1, brute.HALF), (x + 1, brute.HALF)])
    model = "; ".join(f"{name} = {chain.text}" for name, chain in named.items())
    return terms.cases(model, values, draw(several(_in_steps(*named))), lambda: paths.listed(named, values, STEPS))


@st.composite
def independent_draws(draw):
    values = draw(chains.IN_STEPS)
    text, law = draw(chains.laws(values))
    named = {"X": chains.Chain(f"IID({text})", {math.nan: 1}, lambda *_: law)}
    return terms.cases(
        f"X = IID({text})", values, draw(several(_about_draws())), lambda: paths.listed(named, values, STEPS)
    )


@st.composite
def settling(draw):
    """Each path is at rest after `STEPS` steps, so a time that has not come by the last knot never will."""
    values = draw(chains.IN_STEPS)
    chain = draw(chains.matrix_chains(values, brute.settling_matrices(STEPS + 2)))
    questions = draw(several(_for_ever(False)))
    return terms.cases(f"X = {chain.text}", values, questions, lambda: paths.listed({"X": chain}, values, 3 * STEPS))


@st.composite
def unlimited_horizon(draw):
    """The oracle answers only if the second halves of its paths change nothing."""
    values = draw(chains.IN_TIME)
    kinds = (chains.matrix_chains, chains.rules, chains.rate_matrices, chains.jump_rules)
    chain = draw(st.one_of(kind(values) for kind in kinds).filter(operator.attrgetter("is_finite")))
    sample = functools.cache(lambda: paths.sampled(chain, values, terms.SAMPLE // 10, 200))

    def oracle(question):
        truth = question.of(sample())
        # One slow path leaves a mean without a value, so that shows nothing.
        return truth if truth and truth.exists and truth == question.of(sample().halved()) else None

    questions = draw(several(_for_ever(chain.is_continuous)))
    return [Case(f"X = {chain.text}", one.text, values, functools.partial(oracle, one)) for one in questions]


@st.composite
def jumps(draw):
    values = draw(chains.IN_TIME)
    chain = draw(chains.rate_matrices(values) | chains.jump_rules(values))
    questions = draw(several(_in_time()))
    return terms.cases(
        f"X = {chain.text}", values, questions, lambda: paths.sampled(chain, values, terms.SAMPLE // 4, 40)
    )


@st.composite
def renewals(draw):
    values, shape = draw(chains.IN_TIME), (terms.SAMPLE // 4, 24)
    v, p = float(values["v"]), float(values["p"])
    gap, waits = draw(
        st.sampled_from(
            [
                ('Gamma(2, "$v")', lambda rng: rng.gamma(2, 1 / v, shape)),
                ("Uniform(0, 1)", lambda rng: rng.random(shape)),
                ('[(1, "$p"), (1/2, "1 - $p")]', lambda rng: np.where(rng.random(shape) < p, 1, 0.5)),
            ]
        )
    )
    X, fixed = bases("X"), often(constants(1, DURATION, 0.5, 0), parameter("n"))
    counts = reading("{}[{}]", Paths.at, X, fixed)
    arrivals = reading("{}.arrival({})", lambda all, x, k: all.first(x >= k), X, constants(1, 2, 3))
    events = terms.joined(comparisons(counts, LEVELS) | comparisons(arrivals, fixed, terms.ORDERS))

    def sample():
        return paths.from_waits(waits(np.random.default_rng(0)), np.indices(shape)[1], values)

    return terms.cases(
        f"X = RenewalProcess({gap})", values, draw(several(terms.questions(counts | arrivals, events))), sample
    )
