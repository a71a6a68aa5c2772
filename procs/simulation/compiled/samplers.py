"""Laws that are drawn by rejection or by search.

Each takes the address of a lone stream, and gives NaN for bad parameters.
"""

from __future__ import annotations

import math

import numpy as np

from procs.compiling.intrinsics import bits_of, from_bits, load, store
from procs.compiling.jit import compiled, inlined
from procs.compiling.vector_math import log_of_normal, sine_and_cosine_of_turns
from procs.simulation.compiled.streams import advance, as_uniform


@inlined
def next_uniform(stream: int) -> float:
    words = advance(
        bits_of(load(stream, 0)), bits_of(load(stream, 1)), bits_of(load(stream, 2)), bits_of(load(stream, 3))
    )
    for k in range(4):
        store(stream, k, from_bits(words[k + 1]))
    return as_uniform(words[0])


@inlined
def gamma(stream: int, shape: float, normal: float, uniform: float) -> float:
    """Marsaglia and Tsang (2000). Below shape 1, Gamma(a) = Gamma(a + 1)·U^(1/a).

    The first try uses two numbers that were made in bulk, and nine times in ten a quick test keeps it.
    """
    centre = shape + (2 / 3 if shape < 1 else -1 / 3)
    step = 1 / math.sqrt(9 * centre)
    if not (uniform < 1 - 0.0331 * normal**4 and 1 <= shape < np.inf):
        return _gamma_in_full(stream, shape, centre, step, normal, uniform)
    return centre * (1 + normal * step) ** 3


@compiled
def _gamma_in_full(stream: int, shape: float, centre: float, step: float, normal: float, uniform: float) -> float:
    if not 0 < shape < np.inf:
        return np.nan
    scale = next_uniform(stream) ** (1 / shape) if shape < 1 else 1.0
    while True:
        shift = normal * step
        growth = shift * (3 + shift * (3 + shift))
        if shift > -1 and math.log(uniform) < normal**2 / 2 + centre * (math.log1p(growth) - growth):
            return centre * (1 + shift) ** 3 * scale
        normal = (
            math.sqrt(-2 * log_of_normal(next_uniform(stream)))
            * sine_and_cosine_of_turns(next_uniform(stream) - 0.5)[0]
        )
        uniform = next_uniform(stream)


@inlined
def _squeezed(height: float, distance: float, curvature: float, least: float) -> int:
    """1 if a height is surely below the log of a weight over the mode's, −1 if surely above, and otherwise 0.

    The weight is 1 over the factorials of some counts, each of which is `distance` from its value at the mode.
    `curvature` is the sum of the reciprocals of those values, and `least` is the least of them.
    """
    if not 2 * distance < least:
        return 0
    fall = curvature * distance * least / 2
    if height * (least - distance) <= -fall * (distance + 1):
        return 1
    return -1 if height * (least + distance + 1) > -fall * (distance - 1) else 0


@inlined
def _stirling_error(k: float) -> float:
    """log k! − (k log k − k + ½ log 2πk)."""
    if k < 16:
        return math.lgamma(k + 1) - (k * math.log(k) - k + 0.5 * math.log(2 * math.pi * k))
    return (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * k * k)) / (k * k)) / (k * k)) / k


@compiled
def _log_poisson(k: float, mean: float) -> float:
    """log P(Poisson(mean) = k), in a form that does not cancel when both are huge."""
    if k == 0:
        return -mean
    return (k - mean) - k * math.log1p((k - mean) / mean) - 0.5 * math.log(2 * math.pi * k) - _stirling_error(k)


@compiled
def poisson(stream: int, mean: float) -> float:
    """A search from 0 for a small mean; otherwise Hörmann's transformed rejection (1993)."""
    if not -1e-9 < mean < np.inf:
        return np.nan
    if mean < 10:
        left, chance, k = next_uniform(stream), math.exp(-max(mean, 0.0)), 0.0
        while left > chance and chance > 1e-20:
            left, k = left - chance, k + 1
            chance *= mean / k
        return k
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        centred, height = next_uniform(stream) - 0.5, next_uniform(stream)
        margin = 0.5 - abs(centred)
        k = np.floor((2 * a / margin + b) * centred + mean + 0.43)
        if margin >= 0.07 and height <= 0.9277 - 3.6224 / (b - 2):
            return k
        hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b)
        if k >= 0 and math.log(height * hat) <= _log_poisson(k, mean):
            return k


@compiled
def binomial(stream: int, trials: float, chance: float) -> float:
    if not (0 <= trials < np.inf and -1e-9 < chance < 1 + 1e-9):
        return np.nan
    rarer = _rare_binomial(stream, np.rint(trials), max(min(chance, 1 - chance), 0.0))
    return rarer if chance <= 0.5 else np.rint(trials) - rarer


@inlined
def _rare_binomial(stream: int, trials: float, chance: float) -> float:
    """For a chance up to 1/2. A search from 0 for a small mean; otherwise Hörmann's transformed rejection (1993)."""
    mean = trials * chance
    if mean < 10:
        left, weight, k = next_uniform(stream), math.exp(trials * math.log1p(-chance)), 0.0
        odds = chance / (1 - chance)
        while left > weight and k < trials and weight > 1e-20:
            left, k = left - weight, k + 1
            weight *= odds * (trials - k + 1) / k
        return k
    # The first try stands outside the loop, from which the compiler would hoist the rare test's costly constants.
    k = _binomial_try(stream, trials, chance)
    while k < 0:
        k = _binomial_try(stream, trials, chance)
    return k


@inlined
def _binomial_try(stream: int, trials: float, chance: float) -> float:
    """−1 if it is rejected."""
    mean = trials * chance
    spread = math.sqrt(mean * (1 - chance))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    centred, height = next_uniform(stream) - 0.5, next_uniform(stream)
    margin = 0.5 - abs(centred)
    k = np.floor((2 * a / margin + b) * centred + mean + 0.5)
    if margin >= 0.07 and height * b <= 0.92 * b - 4.2:
        return k
    if not 0 <= k <= trials:
        return -1.0

    def log_weight(k: float) -> float:
        """A binomial is two Poissons, given their total."""
        return _log_poisson(k, mean) + _log_poisson(trials - k, trials - mean)

    mode = np.floor((trials + 1) * chance)
    level = log_of_normal(height * (2.83 + 5.1 / b) * spread / (a / margin**2 + b))
    verdict = _squeezed(level, abs(k - mode), trials / (mode * (trials - mode)), min(mode, trials - mode))
    return k if verdict > 0 or (verdict == 0 and level <= log_weight(k) - log_weight(mode)) else -1.0


@compiled
def hypergeometric(stream: int, population: float, marked: float, draws: float) -> float:
    """Stadlober's ratio of uniforms (1989). The law is that of a two-by-two table of Poissons, given its margins."""
    if not (0 <= marked <= population < np.inf and 0 <= draws <= population):
        return np.nan
    low, high = max(draws + marked - population, 0.0), min(draws, marked)
    if low == high:
        return low
    share, unmarked = draws / population, population - marked

    def log_weight(k: float) -> float:
        drawn = _log_poisson(k, marked * share) + _log_poisson(draws - k, unmarked * share)
        left = _log_poisson(marked - k, marked * (1 - share))
        return drawn + left + _log_poisson(unmarked - draws + k, unmarked * (1 - share))

    variance = marked * share * (1 - share) * unmarked / (population - 1)
    width = math.sqrt(8 / math.e * (variance + 0.5)) + 3 - math.sqrt(12 / math.e)
    mode = min(max(np.floor((draws + 1) * (marked + 1) / (population + 2)), low), high)
    cells = mode, marked - mode, draws - mode, unmarked - draws + mode
    curvature = 1 / cells[0] + 1 / cells[1] + 1 / cells[2] + 1 / cells[3]
    while True:
        height = next_uniform(stream)
        k = np.floor(marked * share + 0.5 + width * (next_uniform(stream) - 0.5) / height)
        if low <= k <= high:
            level = 2 * log_of_normal(height)
            verdict = _squeezed(level, abs(k - mode), curvature, min(cells))
            if verdict > 0 or (verdict == 0 and level <= log_weight(k) - log_weight(mode)):
                return k
