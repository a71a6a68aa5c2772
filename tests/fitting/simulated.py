"""Data from known parameters, drawn with NumPy alone."""

import numpy as np
from scipy.linalg import expm

STEPS = 600


def uneven_times(random, count=STEPS):
    return np.cumsum(random.uniform(0.05, 0.6, count))


def brownian(random, drift, volatility):
    times = uneven_times(random)
    gaps = np.diff(times, prepend=0)
    return times, np.cumsum(random.normal(drift * gaps, volatility * np.sqrt(gaps)))


def geometric_brownian(random, drift, volatility):
    times, logs = brownian(random, drift - volatility**2 / 2, volatility)
    return times, np.exp(logs)


def _stepped(random, start, step):
    times, values = uneven_times(random), [start]
    for gap in np.diff(times):
        values.append(step(values[-1], gap))
    return times, np.array(values)


def ornstein_uhlenbeck(random, reversion, mean, volatility):
    def step(x, gap):
        kept = np.exp(-reversion * gap)
        return random.normal(mean + (x - mean) * kept, volatility * np.sqrt((1 - kept**2) / (2 * reversion)))

    return _stepped(random, mean, step)


def cox_ingersoll_ross(random, reversion, mean, volatility):
    def step(x, gap):
        kept = np.exp(-reversion * gap)
        scale = volatility**2 * (1 - kept) / (4 * reversion)
        return scale * random.noncentral_chisquare(4 * reversion * mean / volatility**2, x * kept / scale)

    return _stepped(random, mean, step)


def hawkes(random, baseline, jump, decay, until=500):
    """Generation by generation: each event has a Poisson number of children, at exponential delays."""
    generations = [random.uniform(0, until, random.poisson(baseline * until))]
    while len(generations[-1]):
        parents = np.repeat(generations[-1], random.poisson(jump / decay, len(generations[-1])))
        children = parents + random.exponential(1 / decay, len(parents))
        generations.append(children[children < until])
    return np.sort(np.concatenate(generations))


def two_states(random, there, back):
    """The times and states of every jump."""
    states = np.arange(STEPS) % 2
    return np.cumsum(random.exponential(np.where(states, 1 / there, 1 / back))), states


def steps(random, matrices):
    states = [0]
    for matrix, draw in zip(matrices, random.random(len(matrices)), strict=True):
        states.append(int(np.sum(np.cumsum(matrix[states[-1]])[:-1] < draw)))
    return np.array(states)


def snapshots(random, rates, count):
    times = uneven_times(random, count)
    return times, steps(random, expm(np.diff(times)[:, None, None] * (rates - np.diag(rates.sum(axis=1)))))
