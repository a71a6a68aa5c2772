"""Loading and fitting large files, as a ratio to `pandas.read_csv` in the same run; and how fits grow with the data.

python tests/benchmarks/files.py
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from procs import ContinuousMarkovChain, Hawkes, MarkovChain, OrnsteinUhlenbeck, ProcsWarning

SIDE, LENGTH, TARGET = 2000, 10**7, 2
RANDOM = np.random.default_rng(1)


def seconds(job):
    """The least processor time of three runs, so the first may load compiled code."""

    def once():
        began = time.process_time()
        job()
        return time.process_time() - began

    return min(once() for _ in range(3))


def matrix(path, spelling, is_labelled):
    weights = RANDOM.uniform(0.01, 1, (SIDE, SIDE))
    weights /= weights.sum(axis=1, keepdims=True)
    names = [f"s{k}" for k in range(SIDE)]
    pd.DataFrame(weights, names, names).to_csv(path, float_format=spelling, header=is_labelled, index=is_labelled)

    def load():
        return MarkovChain(path)

    assert np.allclose(load()._table.probabilities, weights.ravel(), rtol=0, atol=1e-8)
    return load


def sequence(path, states, is_numbered):
    path_taken = RANDOM.integers(len(states), size=LENGTH)
    pd.DataFrame({"state": np.array(states, object)[path_taken]}).to_csv(path, index=is_numbered, index_label="day")

    def fit():
        return MarkovChain.fit(path)

    assert np.isclose(fit().fitted.estimates[states[0], states[1]], np.mean(path_taken[1:][path_taken[:-1] == 0] == 1))
    return fit


FILES = {
    "matrix, 8 decimals": (matrix, "%.8f", False),
    "matrix, 17 digits, labelled": (matrix, None, True),
    "sequence of words": (sequence, ["sunny", "rain", "cloudy"], False),
    "sequence of digits": (sequence, [0, 1, 2], False),
    "sequence with day numbers": (sequence, ["sunny", "rain", "cloudy"], True),
}


def clusters(size):
    """Pairs of events, the second soon after the first."""
    firsts = RANDOM.uniform(0, size, size // 2)
    return np.sort(np.concatenate([firsts, firsts + RANDOM.exponential(0.5, len(firsts))]))


def jumps(size):
    return RANDOM.exponential(1, size).cumsum(), np.arange(size) % 3


def reverting(size):
    return RANDOM.uniform(0.9, 1.1, size).cumsum(), lfilter([1], [1, -0.9], RANDOM.normal(size=size))


FITS = {Hawkes: clusters, ContinuousMarkovChain: jumps, OrnsteinUhlenbeck: reverting}


def against_pandas(folder):
    for name, (make, *arguments) in FILES.items():
        path = folder / "data.csv"
        ours, theirs = seconds(make(path, *arguments)), seconds(partial(pd.read_csv, path))
        print(f"{name:<30}{ours:6.2f} s, pandas {theirs:5.2f} s, ratio {ours / theirs:4.2f} (target {TARGET})")


def growth():
    for kind, make in FITS.items():
        name, (small, large) = kind.__name__, (seconds(partial(kind.fit, make(size))) for size in (10**5, 10**6))
        print(f"{name:<30}{small:6.2f} s for 100,000, {large:5.2f} s for a million, ratio {large / small:4.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ProcsWarning)
    with tempfile.TemporaryDirectory() as scratch:
        against_pandas(Path(scratch))
    growth()
