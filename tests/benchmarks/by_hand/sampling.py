"""Monte Carlo, plain and by Markov chains."""

import math

import jobs
import numpy as np
from by_hand.entering import compiled, loop
from racing import long_run_mean_of, mean_of, share_of


@loop(lambda counts: share_of(*counts), 80_000_000)
def darts(random, throws):
    inside = 0
    for _ in range(throws):
        x, y = random.random(), random.random()
        inside += x * x + y * y < 1
    return inside, throws


@compiled
def metropolis_step(random, x, energy):
    """An exponential draw stands for −log of a uniform one, so the step needs no logarithm."""
    y = x + random.standard_normal()
    proposed = (y * y - 1) ** 2
    return (y, proposed) if proposed - energy < random.standard_exponential() else (x, energy)


@loop(mean_of, 10_000)
def many_chains(random, chains):
    squares = np.empty(chains)
    for chain in range(chains):
        x, energy = 0.0, 1.0
        for _ in range(1000):
            x, energy = metropolis_step(random, x, energy)
        squares[chain] = x * x
    return squares


@loop(lambda trace: long_run_mean_of(trace**2), 5_000_000)
def long_chain(random, steps):
    trace = np.empty(steps)
    x, energy = 0.0, 1.0
    for step in range(steps):
        x, energy = metropolis_step(random, x, energy)
        trace[step] = x
    return trace


@loop(long_run_mean_of, 4, 500, jobs.FAULTS, jobs.HOURS, name="gibbs_10000")
@loop(lambda traces: mean_of(traces[:, -1]), 5000, 200, jobs.FAULTS[:15], jobs.HOURS[:15], name="gibbs_15")
def gibbs(random, chains, sweeps, faults, hours):
    traces, rates = np.empty((chains, sweeps)), np.empty(len(faults))
    for chain in range(chains):
        b = 1.0
        for sweep in range(sweeps):
            for k in range(len(rates)):
                rates[k] = random.standard_gamma(2 + faults[k]) / (hours[k] + b)
            b = traces[chain, sweep] = random.standard_gamma(1.0 + 2 * len(rates)) / (1 + rates.sum())
    return traces


@compiled
def log_posterior(a, b, cured, doses):
    total = -(a * a + b * b) / 200
    for k in range(len(doses)):
        log_odds = a + b * doses[k]
        total += cured[k] * log_odds - math.log(1 + math.exp(log_odds))
    return total


@loop(long_run_mean_of, 4, 5000, jobs.CURED, jobs.DOSES)
def logistic(random, chains, steps, cured, doses):
    traces = np.empty((chains, steps))
    for chain in range(chains):
        a, b, height = 0.0, 1.0, log_posterior(0.0, 1.0, cured, doses)
        for step in range(steps):
            new_a, new_b = random.normal(a, 0.1), random.normal(b, 0.1)
            proposed = log_posterior(new_a, new_b, cured, doses)
            if height - proposed < random.standard_exponential():
                a, b, height = new_a, new_b, proposed
            traces[chain, step] = b
    return traces
