"""Processes that move by jumps in continuous time."""

import math

import numpy as np
from by_hand.entering import loop
from racing import long_run_mean_of, mean_of


@loop(mean_of, 12_000)
def epidemic(random, paths):
    recovered = np.empty(paths)
    for path in range(paths):
        healthy, ill, clock = 995, 5, 0.0
        while ill:
            per_case = 0.003 * healthy + 1
            clock += random.standard_exponential() / (per_case * ill)
            if clock > 30:
                break
            is_infection = random.random() * per_case > 1
            healthy -= is_infection
            ill += 1 if is_infection else -1
        recovered[path] = 1000 - healthy - ill
    return recovered


@loop(mean_of, 8000)
def gene_network(random, paths):
    """Gillespie's direct method, with the commonest reactions tested first."""
    proteins = np.empty(paths)
    for path in range(paths):
        g, m, a, d, clock = 1, 0, 0, 0, 0.0
        while True:
            translate = 5.0 * m
            pair = translate + 0.01 * a * (a - 1)
            part = pair + 0.5 * d
            lose_a = part + 0.2 * a
            lose_m = lose_a + 0.5 * m
            transcribe = lose_m + 0.2 + 3.8 * g
            lose_d = transcribe + 0.05 * d
            total = lose_d + (0.1 * d if g else 1.0)
            clock += random.standard_exponential() / total
            if clock > 20:
                break
            spot = random.random() * total
            if spot < translate:
                a += 1
            elif spot < pair:
                a, d = a - 2, d + 1
            elif spot < part:
                a, d = a + 2, d - 1
            elif spot < lose_a:
                a -= 1
            elif spot < lose_m:
                m -= 1
            elif spot < transcribe:
                m += 1
            elif spot < lose_d:
                d -= 1
            else:
                g, d = 1 - g, d + 1 - 2 * g
        proteins[path] = a
    return proteins


@loop(mean_of, 25_000)
def many_servers(random, paths):
    lengths = np.empty(paths)
    for path in range(paths):
        present, clock = 0, random.standard_exponential() / 4
        while clock <= 100:
            present += 1 if random.random() * (4 + min(present, 5)) < 4 else -1
            clock += random.standard_exponential() / (4 + min(present, 5))
        lengths[path] = present
    return lengths


@loop(mean_of, 30_000)
def hawkes(random, paths):
    """Ogata's thinning."""
    counts = np.zeros(paths)
    for path in range(paths):
        clock, excess = 0.0, 0.0
        while True:
            bound = 1 + excess
            wait = random.standard_exponential() / bound
            clock += wait
            if clock > 100:
                break
            excess *= math.exp(-1.2 * wait)
            if random.random() * bound < 1 + excess:
                excess, counts[path] = excess + 0.8, counts[path] + 1
    return counts


@loop(mean_of, 100_000)
def renewals(random, paths):
    counts = np.empty(paths)
    for path in range(paths):
        count, clock = 0, math.sqrt(random.standard_exponential())
        while clock <= 200:
            count, clock = count + 1, clock + math.sqrt(random.standard_exponential())
        counts[path] = count
    return counts


@loop(long_run_mean_of, 2_000_000)
def long_queue(random, horizon):
    """It keeps the time and the length at each event, in arrays that are known to be long enough."""
    times, lengths = np.empty(2 * horizon), np.empty(2 * horizon)
    present, clock, events = 0, 0.0, 0
    while clock < horizon:
        rate = 0.8 + (present > 0)
        clock += random.standard_exponential() / rate
        present += 2 * (random.random() * rate < 0.8) - 1
        times[events], lengths[events], events = clock, present, events + 1
    return lengths[:events]
