"""Processes in discrete time."""

import math

import jobs
import numpy as np
from by_hand.entering import compiled, loop
from racing import mean_of, share_of


@loop(mean_of, 40_000)
def ruin(random, paths):
    won = np.empty(paths)
    for path in range(paths):
        fortune = 50
        while fortune != 0 and fortune != 100:
            fortune += 1 if random.random() < 0.49 else -1
        won[path] = fortune == 100
    return won


@compiled
def alias_table(probabilities):
    """Each column is topped up to the mean height from one that is taller."""
    size = len(probabilities)
    height, alias = probabilities * size, np.arange(size)
    short = list(np.flatnonzero(height < 1))
    for tall in np.flatnonzero(height >= 1):
        while short and height[tall] >= 1:
            column = short.pop()
            alias[column] = tall
            height[tall] -= 1 - height[column]
        if height[tall] < 1:
            short.append(tall)
    return height, alias


@loop(mean_of, 20_000, jobs.DENSE)
def dense_chain(random, paths, matrix):
    size = len(matrix)
    height, alias = np.empty((size, size)), np.empty((size, size), np.uint8)
    for row in range(size):
        height[row], alias[row] = alias_table(matrix[row])
    totals = np.empty(paths)
    for path in range(paths):
        state, total = np.uint8(0), 0
        for _ in range(1000):
            total += state
            spot = random.random() * size
            column = np.uint8(spot)
            choices = (alias[state, column], column)  # indexing avoids a branch that cannot be predicted
            state = choices[int(spot - column < height[state, column])]
        totals[path] = total
    return totals


@loop(mean_of, 30_000)
def lindley_queue(random, paths):
    waits = np.empty(paths)
    for path in range(paths):
        wait = 0.0
        for _ in range(1000):
            wait = max(wait + 1.6 * random.random() - random.standard_exponential(), 0.0)
        waits[path] = wait
    return waits


@loop(mean_of, 60_000)
def walk_in_a_disc(random, paths):
    east, north = np.array([1, -1, 0, 0]), np.array([0, 0, 1, -1])
    times = np.empty(paths)
    for path in range(paths):
        x = y = steps = 0
        while x * x + y * y < 900:
            way = np.uint8(4 * random.random())
            x, y, steps = x + east[way], y + north[way], steps + 1
        times[path] = steps
    return times


@loop(mean_of, 15_000)
def wright_fisher(random, paths):
    times = np.empty(paths)
    for path in range(paths):
        copies, generations = 60, 0
        while 0 < copies < 200:
            copies, generations = random.binomial(200, copies / 200), generations + 1
        times[path] = generations
    return times


@loop(mean_of, 100_000)
def branching(random, paths):
    """A generation is one draw, since a sum of Poisson variables is Poisson."""
    sizes = np.empty(paths)
    for path in range(paths):
        size = 10
        for _ in range(50):
            size = random.poisson(1.05 * size)
            if not size:
                break
        sizes[path] = size
    return sizes


@loop(mean_of, 40_000)
def autoregression(random, paths):
    squares = np.empty(paths)
    for path in range(paths):
        x = 0.0
        for _ in range(1000):
            x = 0.9 * x + random.standard_normal()
        squares[path] = x * x
    return squares


@loop(mean_of, 20_000)
def chain_binomial(random, paths):
    spared = np.empty(paths)
    for path in range(paths):
        healthy, ill = 990, 10
        for _ in range(100):
            caught = random.binomial(healthy, 1 - math.exp(-0.3 * ill / 1000))
            healthy, ill = healthy - caught, ill + caught - random.binomial(ill, 0.1)
        spared[path] = healthy
    return spared


@loop(mean_of, 20_000)
def large_population(random, paths):
    copies = np.empty(paths)
    for path in range(paths):
        x = 3000
        for _ in range(200):
            x = random.binomial(10_000, 0.001 + 0.998 * x / 10_000)
        copies[path] = x
    return copies


@loop(mean_of, 20_000)
def gamma_queue(random, paths):
    waits = np.empty(paths)
    for path in range(paths):
        wait = 0.0
        for _ in range(500):
            wait = max(wait + random.standard_gamma(2.5) / 3 - random.standard_exponential(), 0.0)
        waits[path] = wait
    return waits


@loop(mean_of, 30_000)
def soft_spring(random, paths):
    squares = np.empty(paths)
    for path in range(paths):
        x = 0.0
        for _ in range(500):
            x += 0.3 * (1 + x * x) ** 0.2 * random.standard_normal() - 0.1 * math.atan(x)
        squares[path] = x * x
    return squares


@loop(mean_of, 50_000)
def heavy_tailed_time(random, paths):
    times = np.empty(paths)
    for path in range(paths):
        x, steps = 3, 0
        while x and steps < 100_000:
            x, steps = x + 2 * (random.random() < 0.5) - 1, steps + 1
        times[path] = steps
    return times


@loop(lambda counts: share_of(*counts), 10_000_000)
def short_paths(random, paths):
    ahead = 0
    for _ in range(paths):
        x = 0
        for _ in range(5):
            x += 2 * (random.random() < 0.5) - 1
        ahead += x > 1
    return ahead, paths


@loop(mean_of, 200_000)
def coin_pattern(random, paths):
    """The last eight tosses are the bits of one number."""
    times = np.empty(paths)
    for path in range(paths):
        window = tosses = 0
        while window != 0b10110111:
            window, tosses = (2 * window + (random.random() < 0.5)) & 255, tosses + 1
        times[path] = tosses
    return times
