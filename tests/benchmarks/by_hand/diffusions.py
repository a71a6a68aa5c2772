"""Diffusions."""

import math

import numpy as np
from by_hand.entering import LOOPS, compiled, loop
from racing import mean_of


@compiled
def fill_with_brownian_paths(random, values):
    for path in values:
        x = path[0] = 0.0
        for step in range(1, len(path)):
            x += math.sqrt(0.001) * random.standard_normal()
            path[step] = x


def stored_paths(seed):
    values = np.empty((30_000, 1001))  # NumPy asks for huge pages, and Numba's allocator does not
    fill_with_brownian_paths(np.random.Generator(np.random.SFC64(seed)), values)
    return mean_of(values[:, -1] ** 2)


LOOPS["stored_paths"] = stored_paths


@loop(mean_of, 25_000)
def double_well(random, paths):
    squares = np.empty(paths)
    for path in range(paths):
        x = 0.0
        for _ in range(1000):
            x += 0.01 * x * (1 - x * x) + 0.1 * random.standard_normal()
        squares[path] = x * x
    return squares


@loop(mean_of, 25_000)
def sine_drift(random, paths):
    """Time is the outer loop, so the forcing is computed once a step, and no sine waits for the one before."""
    x = np.zeros(paths)
    for step in range(1000):
        forcing = math.cos(0.01 * step)
        for path in range(paths):
            x[path] += 0.01 * (forcing - math.sin(x[path])) + 0.1 * random.standard_normal()
    return x * x


@loop(mean_of, 100_000)
def asian_option(random, paths):
    """Exact steps of the price, and the trapezium rule for its mean."""
    payoffs = np.empty(paths)
    for path in range(paths):
        growth, price, total = 0.0, 1.0, 0.5
        for _ in range(250):
            growth += (0.05 - 0.2**2 / 2) * 0.004 + 0.2 * math.sqrt(0.004) * random.standard_normal()
            price = math.exp(growth)
            total += price
        payoffs[path] = max(100 * (total - price / 2) / 250 - 100, 0.0)
    return payoffs


@loop(mean_of, 40_000)
def barrier(random, paths):
    """Euler's steps, with a Brownian bridge for the crossings between them."""
    ends = np.empty(paths)
    for path in range(paths):
        x = -1.0
        for _ in range(1000):
            y = x + 0.005 * (x - x**3) + 0.7 * math.sqrt(0.005) * random.standard_normal()
            if 0.49 * 0.005 * random.standard_exponential() >= 2 * x * y:
                x = 0.0
                break
            x = y
        ends[path] = x
    return ends


@loop(mean_of, 30_000)
def jump_diffusion(random, paths):
    """Euler's steps, with each jump moved to the end of its step."""
    ends = np.empty(paths)
    for path in range(paths):
        x, due = 0.0, random.standard_exponential()
        for step in range(1, 501):
            x += 0.05 * random.standard_normal() - 0.01 * x
            while due < 0.01 * step:
                x, due = x + 0.5 + random.standard_normal(), due + random.standard_exponential()
        ends[path] = x
    return ends


@loop(mean_of, 30_000)
def heston(random, paths):
    """Euler's steps, with a negative variance read as 0."""
    prices = np.empty(paths)
    for path in range(paths):
        growth, variance = 0.0, 0.04
        for _ in range(250):
            own, kept = random.standard_normal(), max(variance, 0.0)
            shock, spread = math.sqrt(0.51) * random.standard_normal() - 0.7 * own, math.sqrt(0.004 * kept)
            growth += 0.004 * (0.03 - kept / 2) + spread * shock
            variance += 0.008 * (0.04 - kept) + 0.3 * spread * own
        prices[path] = 100 * math.exp(growth)
    return prices
