"""Poisson and renewal processes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.fitting.likelihood import Estimates, estimates, maximise
from procs.tables.events import Events
from procs.tables.tallies import Tallies


def poisson(events: Events | Tallies) -> Estimates:
    if isinstance(events, Tallies):
        count, span = events.counts.sum(), events.length * len(events.counts)
        constant = count * np.log(events.length) - special.gammaln(events.counts + 1).sum()
    else:
        count, span, constant = events.counted, events.span, 0.0
    if not count or not span:
        raise DataError("a rate needs two events at different times, or one in a watch that is given by since=.")
    rate = count / span
    return estimates({"rate": rate}, [rate / np.sqrt(count)], count * (np.log(rate) - 1) + constant, count)


class GapLaw(NamedTuple):
    """Functions of gaps and then the parameters; and a first guess from gaps that are above 0."""

    log_density: Callable[..., Floats]
    log_tail: Callable[..., Floats]
    guess: Callable[[Floats], dict[str, float]]


def _guess_gamma(gaps: Floats) -> dict[str, float]:
    spread = np.log(gaps.mean()) - np.log(gaps).mean()
    shape = (3 - spread + np.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)  # Minka's, within 1.5%
    return {"shape": shape, "rate": shape / gaps.mean()}


def _guess_weibull(gaps: Floats) -> dict[str, float]:
    shape = np.pi / np.sqrt(6) / np.log(gaps).std()  # the logarithm has a Gumbel law
    return {"shape": shape, "scale": np.exp(np.log(gaps).mean() + np.euler_gamma / shape)}


GAP_LAWS = {
    "Gamma": GapLaw(
        lambda x, shape, rate: shape * np.log(rate * x) - rate * x - np.log(x) - special.gammaln(shape),
        lambda x, shape, rate: np.log(special.gammaincc(shape, rate * x)),
        _guess_gamma,
    ),
    "Exponential": GapLaw(
        lambda x, rate: np.log(rate) - rate * x, lambda x, rate: -rate * x, lambda x: {"rate": 1 / x.mean()}
    ),
    "Weibull": GapLaw(
        lambda x, shape, scale: np.log(shape / x) + shape * np.log(x / scale) - (x / scale) ** shape,
        lambda x, shape, scale: -((x / scale) ** shape),
        _guess_weibull,
    ),
    "LogNormal": GapLaw(
        lambda x, mu, sigma: -(((np.log(x) - mu) / sigma) ** 2) / 2 - np.log(x * sigma * np.sqrt(2 * np.pi)),
        lambda x, mu, sigma: special.log_ndtr((mu - np.log(x)) / sigma),
        lambda x: {"mu": np.log(x).mean(), "sigma": np.log(x).std()},
    ),
}


def renewal(events: Events, name: str) -> Estimates:
    """From the gaps between events, and from the wait after the last, which is known only to be longer."""
    law, ends = GAP_LAWS[name], events.bounds[1:][np.diff(events.bounds) > 0]
    gaps = np.delete(np.diff(events.times), ends[:-1] - 1)
    waits = events.until[np.diff(events.bounds) > 0] - events.times[ends - 1]
    seen, waits = gaps[gaps > 0], waits[waits > 0]
    if len(seen) < 2 or (name != "Exponential" and np.ptp(seen) <= 1e-6 * seen.mean()):
        raise DataError(f"a {name} law cannot be fitted to fewer than two different gaps.")
    ties, shortest = len(gaps) - len(seen), seen.min()
    if name == "Exponential":  # the only one whose density has a value at 0
        seen, ties = gaps, 0
    elif ties:
        note(f"gaps of 0 ({ties:,} in all) were taken to be shorter than the shortest other, which is {shortest:.4g}.")

    def log_likelihood(*parameters: float) -> float:
        below = ties and ties * np.log(-np.expm1(law.log_tail(shortest, *parameters)))
        return law.log_density(seen, *parameters).sum() + law.log_tail(waits, *parameters).sum() + below

    start = law.guess(seen)
    return maximise(log_likelihood, start, len(gaps), {"mu": start.get("sigma", 1)})
