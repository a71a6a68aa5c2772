"""A Hawkes process with an exponential kernel. Each evaluation of its likelihood is linear in the events."""

from __future__ import annotations

import numpy as np

from procs.arrays import Floats
from procs.errors import DataError, note
from procs.fitting.compiled.excitement import excitements
from procs.fitting.likelihood import Estimates, best_on_a_scale, estimates, maximise
from procs.tables.events import Events

_LEAST_GAIN, _CLEAR_GAIN = 1e-3, 3
_FADED = 700  # exp(−700) is 0 for every purpose, and smaller floats are slow


class _Likelihood:
    """Σ log(baseline + jump·met) − baseline·span − jump·caused, where `met` and `caused` depend on the decay alone."""

    def __init__(self, events: Events) -> None:
        firsts = events.bounds[:-1][np.diff(events.bounds) > 0]
        self.gaps = np.diff(events.times, prepend=0)
        self.gaps[firsts] = np.inf
        self.is_later = self.gaps > 0
        self.remaining = np.repeat(events.until, np.diff(events.bounds)) - events.times
        self.counted = slice(None) if events.since is not None else np.isfinite(self.gaps)
        self.count, self.span = events.counted, events.span
        self.known: dict[float, tuple[Floats, float]] = {}

    def sums(self, decay: float) -> tuple[Floats, float]:
        if decay not in self.known:
            fading = np.exp(-np.minimum(decay * self.gaps, _FADED)) * (decay * self.gaps < _FADED)
            unspent = np.exp(-decay * self.remaining[decay * self.remaining < 40]).sum()
            recent = dict(list(self.known.items())[-4:])  # a round of Newton's method meets five decays
            caused = (len(self.gaps) - unspent) / decay
            self.known = recent | {decay: (excitements(fading, self.is_later)[self.counted], caused)}
        return self.known[decay]

    def __call__(self, baseline: float, jump: float, decay: float) -> float:
        met, caused = self.sums(decay)
        return float(np.log(baseline + jump * met).sum() - baseline * self.span - jump * caused)

    def given(self, decay: float) -> tuple[float, float, float]:
        """At the top, baseline·span + jump·caused is the count. That leaves the share of events that others caused."""
        met, caused = self.sums(decay)
        excess = met * (self.span / caused) - 1
        share, low, high = 0.5, 0.0, 1 - 1e-9
        if excess.sum() <= 0:
            return self.count / self.span, 0.0, decay
        for _ in range(60):  # Newton's method on the concave Σ log(1 + share·excess), kept inside a bracket
            ratios = excess / (1 + share * excess)
            slope, bend = ratios.sum(), ratios @ ratios
            if slope**2 < 1e-8 * bend:
                break
            low, high = (share, high) if slope > 0 else (low, share)
            share = share + slope / bend if low < share + slope / bend < high else (low + high) / 2
        return (1 - share) * self.count / self.span, share * self.count / caused, decay


def hawkes(events: Events) -> Estimates:
    likelihood = _Likelihood(events)
    gaps = likelihood.gaps[likelihood.is_later & np.isfinite(likelihood.gaps)]
    if len(gaps) < 5:
        raise DataError("a Hawkes process has three parameters, and needs events at more than five different times.")
    low, high = 0.1 / float(np.max(events.until - events.beginnings)), 3 / float(np.quantile(gaps, 0.001))
    decay = best_on_a_scale(lambda decay: likelihood(*likelihood.given(decay)), low, high, ratio=3)
    start = dict(zip(("baseline", "jump", "decay"), likelihood.given(decay), strict=True))
    steady = events.counted / events.span
    level = likelihood(steady, 0, decay)
    # At an end of the range the decay is no estimate, so there it takes real evidence to rule out a jump of 0.
    if likelihood(**start) < level + (_CLEAR_GAIN if decay in (low, high) else _LEAST_GAIN):
        note("these events do not cluster, so the jump is 0 and the decay means nothing. PoissonProcess fits as well.")
        errors = (steady / np.sqrt(events.counted), np.nan, np.nan)
        return estimates({"baseline": steady, "jump": 0, "decay": steady}, errors, level, events.counted)
    if decay == low:
        raise DataError("the rate of these events only grows: no decay can be seen in the time that they were watched.")
    fit = maximise(likelihood, start, events.counted)
    if fit.values["jump"] >= fit.values["decay"]:
        note("the fitted jump is at least the decay, so the rate grows without end. Does the rate have a trend?")
    return fit
