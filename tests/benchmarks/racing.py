"""What the races share: one core, a clock, and the test that two results agree."""

import math
import os
import time
from typing import NamedTuple

import numpy as np

REPEATS = 3
ALLOWED_ERRORS = 5  # a false alarm in one of a million comparisons, or of 100,000 where 50 batches give the error


class Estimate(NamedTuple):
    value: float
    error: float = 0.0  # a standard error; 0 where nothing is random

    def agrees_with(self, other):
        allowed = ALLOWED_ERRORS * math.hypot(self.error, other.error)
        return math.isclose(self.value, other.value, rel_tol=1e-8, abs_tol=allowed)

    def __str__(self):
        return f"{self.value:.9g} ± {self.error:.2g}"


def mean_of(outcomes):
    """From independent outcomes."""
    outcomes = np.asarray(outcomes)
    return Estimate(float(outcomes.mean()), float(outcomes.std(ddof=1)) / math.sqrt(outcomes.size))


def share_of(successes, trials):
    share = successes / trials
    return Estimate(share, math.sqrt(share * (1 - share) / trials))


def long_run_mean_of(traces, batches=50):
    """From chains × steps, by batch means. Each chain's first batch is its burn-in."""
    means = np.array([batch.mean(axis=-1) for batch in np.array_split(np.asarray(traces), batches + 1, axis=-1)])
    return mean_of(means[1:])


def timed(work, seed):
    """Processor seconds, which count every thread, and the result."""
    began = time.process_time()
    result = work(seed)
    return time.process_time() - began, result


def use_one_core():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
