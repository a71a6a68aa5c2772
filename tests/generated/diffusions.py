"""Diffusions. The oracles are a sample on a fine grid, the regression of joint normals, and quadrature."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from scipy import integrate, stats

from tests.generated import terms
from tests.generated.cases import Case, Truth, parameters, several
from tests.generated.terms import ORDERS, SAMPLE, applied, comparisons, constants, often, parameter, reading

VALUES = parameters(m="0 1/2 -1", w="1 1/2", u="1 2", a="1 2 1/2", b="2 1 1/2", n="1 0 1/2 2")
DURATION, STEP = 2, 1 / 32


class Gaussian(NamedTuple):
    """`shown` of a normal process with this mean at t, this covariance at s ≤ t, and volatility w."""

    text: str
    mean: Callable
    covariance: Callable
    shown: Callable = np.asarray


def _gaussians(at):
    m, w, u, a = at.m, at.w, at.u, at.a
    return st.sampled_from(
        [
            Gaussian('Brownian("$m", "$w", "$a")', lambda t: a + m * t, lambda s, t: w**2 * s),
            Gaussian('Diffusion("$m", "$w", "$a")', lambda t: a + m * t, lambda s, t: w**2 * s),
            Gaussian(
                'GeometricBrownian("$m / 4", "$w", "$a")',
                lambda t: math.log(a) + (m / 4 - w**2 / 2) * t,
                lambda s, t: w**2 * s,
                np.exp,
            ),
            Gaussian(
                'OrnsteinUhlenbeck("$u", "$m", "$w", "$a")',
                lambda t: m + (a - m) * np.exp(-u * t),
                lambda s, t: w**2 / (2 * u) * (np.exp(-u * (t - s)) - np.exp(-u * (t + s))),
            ),
            Gaussian(
                '"$w" * BrownianBridge("$a / $w", "$m / $w", 3)',
                lambda t: a + (m - a) * t / 3,
                lambda s, t: w**2 * s * (1 - t / 3),
            ),
        ]
    )


def _numbers(values):
    return SimpleNamespace(**{name: float(value) for name, value in values.items()})


def _sample(process, values):
    """Within a step, the extremes are those of a Brownian bridge."""
    rng, times, size = np.random.default_rng(0), np.arange(0, DURATION + STEP, STEP), SAMPLE // 2
    factor = np.linalg.cholesky(
        process.covariance(np.minimum.outer(*[times[1:]] * 2), np.maximum.outer(*[times[1:]] * 2))
    )
    x = process.mean(times) + np.column_stack([np.zeros(size), rng.standard_normal((size, len(factor))) @ factor.T])

    def extreme(side):
        lift = np.sqrt(np.diff(x) ** 2 + 2 * float(values["w"]) ** 2 * STEP * rng.exponential(size=np.diff(x).shape))
        peaks = np.column_stack([side * x[:, 0], (side * (x[:, 1:] + x[:, :-1]) + lift) / 2])
        return process.shown(side * np.maximum.accumulate(peaks, axis=1))

    paths = {"": process.shown(x), ".running_max()": extreme(1), ".running_min()": extreme(-1)}
    for path in paths.values():
        path[:, 0] = values["a"]
    paths[".integral()"] = integrate.cumulative_trapezoid(paths[""], dx=STEP, initial=0)
    return SimpleNamespace(paths=paths, weights=np.full(size, 1 / size), values=values, is_sample=True)


def _read(method):
    return lambda sample, time: sample.paths[method][:, round(time / STEP)]


def _has_hit(sample, level, time):
    return (_read(".running_min()")(sample, time) <= level) & (level <= _read(".running_max()")(sample, time))


def _along_paths():
    times, levels = constants(1, 2, 0.5) | parameter("n"), constants(1, 2) | parameter("b")
    positions = reading("X[{}]", _read(""), times)
    methods = (".running_max()", ".running_min()", ".integral()")
    values = often(positions, *(reading(f"X{method}[{{}}]", _read(method), times) for method in methods))
    stopped = reading(
        "X[minimum(X.hits({}), {})]",
        lambda sample, level, time: np.where(_has_hit(sample, level, time), level, _read("")(sample, time)),
        levels,
        times,
    )
    events = comparisons(values, levels, ORDERS) | reading("(X.hits({}) <= {})", _has_hit, levels, times)
    payoffs = applied("maximum({} - {}, 0)", lambda x, level: np.maximum(x - level, 0), values, levels)
    changes = applied("({} - {})", np.subtract, values, positions)
    return terms.questions(often(values, stopped, payoffs, changes), terms.joined(events))


ALONG_PATHS = _along_paths()


@st.composite
def gaussian_paths(draw):
    values = draw(VALUES)
    process = draw(_gaussians(_numbers(values)))
    return terms.cases(f"X = {process.text}", values, draw(several(ALONG_PATHS)), lambda: _sample(process, values))


@st.composite
def pinned(draw):
    """The value at one time, given that at an earlier or a later one."""
    values = draw(VALUES)
    at, known = _numbers(values), draw(st.sampled_from([1.5, 0.25]))
    process = draw(_gaussians(at))
    is_logged = process.shown is np.exp
    shared = process.covariance(*sorted((at.n, known)))
    slope, level = shared / process.covariance(known, known), math.log(at.b) if is_logged else at.b
    mean = process.mean(at.n) + slope * (level - process.mean(known))
    variance = process.covariance(at.n, at.n) - slope * shared
    centre = math.exp(mean + variance / 2) if is_logged else mean
    edge = math.log(1.5) if is_logged else 1.5
    answers = {
        'E(X["$n"]': centre,
        'Var(X["$n"]': centre**2 * math.expm1(variance) if is_logged else variance,
        'P(X["$n"] > 1.5': stats.norm.sf(edge, mean, math.sqrt(variance)) if variance else mean > edge,
        'Quantile(X["$n"], 0.9': process.shown(mean + stats.norm.ppf(0.9) * math.sqrt(variance)),
    }
    return [
        Case(f"X = {process.text}", f'{text}, given=X[{known}] == "$b")', values, lambda x=x: Truth.near(float(x)))
        for text, x in answers.items()
    ]


@st.composite
def exits(draw):
    """By the scale function s and the speed density, on the interval from 1/2 to 3."""
    values = draw(VALUES)
    at, low, high = _numbers(values), 0.5, 3.0
    drifts = {
        "$m": lambda x: at.m,
        "$m * x": lambda x: at.m * x,
        "$m / x": lambda x: at.m / x,
        "1 - x": lambda x: 1 - x,
    }
    powers = {"$w": 0, "$w * sqrt(x)": 0.5, "$w * x": 1}
    drift, volatility = draw(st.sampled_from(list(drifts))), draw(st.sampled_from(list(powers)))

    def oracle(name):
        x = np.linspace(low, high, 20_001)

        def integral(heights):
            return integrate.cumulative_simpson(heights, x=x, initial=0)

        variance = (at.w * x ** powers[volatility]) ** 2
        slope = np.exp(-integral(2 * drifts[drift](x) / variance))
        share = integral(slope) / integral(slope)[-1]
        spent = integral(slope * integral(2 / (slope * variance)))
        answers = {"P(X[T] == 3)": share, "E(X[T])": low + (high - low) * share, "E(T)": share * spent[-1] - spent}
        return Truth.near(value := np.interp(at.a, x, answers[name]), 1e-5 * (1 + value))

    model = f'X = Diffusion("{drift}", "{volatility}", "$a"); T = X.exits({low}, {high})'
    return [Case(model, name, values, lambda name=name: oracle(name)) for name in ("P(X[T] == 3)", "E(X[T])", "E(T)")]
