"""Rates that follow the clock, as text and as Python functions. Each oracle needs only the rate's integral."""

import math
from typing import NamedTuple

import mpmath
import numpy as np
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import expm

from tests.generated.cases import Case, Truth

HORIZON = 6


class Pace(NamedTuple):
    text: str  # a formula in t that is also Python, given the names of `math`
    integral: object  # from 0 to a time
    width: float = 1.0  # of its briefest feature


def _paces(at, width):
    return [
        Pace(f"{1 / width} if {at} <= t < {at} + {width} else 0", lambda t: min(max((t - at) / width, 0), 1), width),
        Pace(
            f"exp(-((t - {at}) / {width}) ** 2) / {width}",
            lambda t: math.sqrt(math.pi) / 2 * (math.erf((t - at) / width) + math.erf(at / width)),
            width,
        ),
        Pace(
            f"{width} / ({width} ** 2 + (t - {at}) ** 2) / 3",
            lambda t: (math.atan((t - at) / width) + math.atan(at / width)) / 3,
            width,
        ),
        Pace(f"exp(-t / {width}) / {width}", lambda t: -math.expm1(-t / width), width),
        Pace(f"max(t - {at}, 0) / 4", lambda t: max(t - at, 0) ** 2 / 8),
        Pace(f"(1 + cos({at} * t)) / 2", lambda t: (t + t * mpmath.sinc(at * t)) / 2),
        Pace("floor(t) % 2", lambda t: t // 2 + max(t % 2 - 1, 0)),
        Pace("sqrt(t) / 4", lambda t: t**1.5 / 6),
    ]


def _written(paces, form, factor):
    rate = f"({factor}) * ({' + '.join(f'({pace.text})' for pace in paces)})"
    if form == "text":
        return repr(rate)
    for name in ("exp", "cos", "floor", "sqrt"):
        rate = rate.replace(f"{name}(", f"math.{name}(")
    return f"lambda x, t: {rate}" if form == "traced" else f"lambda x, t: (lambda t: {rate})(float(t))"


@st.composite
def timed_rates(draw):
    """Every rate is a multiple of one pace, so the chain is one with steady rates, run for the pace's integral."""
    features = st.tuples(st.sampled_from([0, 1, 2.5, 3.3]), st.sampled_from([1, 0.125, 1e-3, 1e-5, 1e-7]))
    paces = draw(st.lists(features.flatmap(lambda one: st.sampled_from(_paces(*one))), min_size=1, max_size=2))
    is_wide = min(pace.width for pace in paces) >= 1e-3
    form = draw(st.sampled_from(["text", "traced", "untraced"][: 2 + is_wide]))
    up, down = draw(st.sampled_from([1e-6, 0.5, 3])), draw(st.sampled_from([0, 1, 40]))
    time, level = draw(st.sampled_from([1, 2.5, HORIZON])), draw(st.integers(0, 3))
    moves = (
        f'[("x + 1", {_written(paces, form, f"{up} * (3 - x)")}), ("x - 1", {_written(paces, form, f"{down} * x")})]'
    )

    def elapsed(t):
        return float(sum(pace.integral(t) for pace in paces))

    def on(t):
        """The chance that one of the three switches is."""
        return -up / (up + down) * math.expm1(-(up + down) * elapsed(t))

    def unreached():
        rates = np.diag(up * np.array([3.0, 2, 1]), 1) + np.diag(down * np.array([1.0, 2, 3]), -1)
        return expm((rates - np.diag(rates.sum(axis=1)))[:level, :level] * elapsed(time))[:1].sum() if level else 0

    truths = {
        f"P(X[{time}] == {level})": lambda: stats.binom.pmf(level, 3, on(time)),
        f"E(X[{time}] - X[{time / 2}])": lambda: 3 * (on(time) - on(time / 2)),
        f"P(X.hits({level}) > {time})": unreached,
    }
    question = draw(st.sampled_from(list(truths)))
    model = f"X = ContinuousMarkovChain(moves={moves}, start=0)"
    return [Case(model, question, {}, lambda: Truth.closely(truths[question](), 1e-13), is_numeric=True)]
