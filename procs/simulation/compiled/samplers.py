"""Laws that are drawn by rejection or by search.

Each takes the address of a lone stream, and gives NaN for bad parameters. The tries have no branch, so that
`blocks.py` can make many at once with vector instructions.
"""

from __future__ import annotations

import math

import numpy as np

from procs.compiling.intrinsics import bits_of, choose, from_bits, load, store
from procs.compiling.jit import compiled, inlined
from procs.compiling.vector_math import exp, log1p, log_of_normal, sine_and_cosine_of_turns
from procs.simulation.compiled.streams import EXPONENTIAL, NORMAL, UNIFORM, advance, as_uniform

REJECTED, UNDECIDED = -1.0, -2.0  # what a try may give in place of a value
LARGEST_MEAN = 1e300  # a little further the hat overflows, and every try would be rejected
_LEAST_FOR_REJECTION = 10  # the mean from which the hat over a count's law holds


@inlined
def next_uniform(stream: int) -> float:
    words = advance(
        bits_of(load(stream, 0)), bits_of(load(stream, 1)), bits_of(load(stream, 2)), bits_of(load(stream, 3))
    )
    for k in range(4):
        store(stream, k, from_bits(words[k + 1]))
    return as_uniform(words[0])


@compiled
def standard(stream: int, kind: int) -> float:
    uniform = next_uniform(stream)
    if kind == UNIFORM:
        return uniform
    size = -log_of_normal(uniform)
    return (
        size if kind == EXPONENTIAL else math.sqrt(2 * size) * sine_and_cosine_of_turns(next_uniform(stream) - 0.5)[0]
    )


@inlined
def gamma_try(shape: float, normal: float, uniform: float) -> float:
    """Marsaglia and Tsang (2000). It is negative unless a quick test keeps it, as that does 97 times in 100 or more.

    The log of the chance of keeping is 3·centre·(log(1 + s) − s + s²/2 − s³/3), and no less than its next term allows.
    """
    centre = shape - 1 / 3
    shift = normal / np.sqrt(9 * centre)
    square, growth = normal * normal, 1 + shift
    is_kept = square * square < (1 - uniform) * 108 * centre * choose(shift < 0, growth, 1.0)
    return choose(is_kept & (shape >= 1) & (shape < np.inf), centre * growth * growth * growth, -1.0)


@inlined
def gamma(stream: int, shape: float, normal: float, uniform: float) -> float:
    """The first try uses two numbers that were made in bulk."""
    value = gamma_try(shape, normal, uniform)
    return value if value >= 0 else gamma_in_full(stream, shape, normal, uniform)


@compiled
def gamma_in_full(stream: int, shape: float, normal: float, uniform: float) -> float:
    """Below shape 1, Gamma(a) = Gamma(a + 1)·U^(1/a)."""
    if not 0 < shape < np.inf:
        return np.nan
    centre = shape + (2 / 3 if shape < 1 else -1 / 3)
    step = 1 / math.sqrt(9 * centre)
    scale = next_uniform(stream) ** (1 / shape) if shape < 1 else 1.0
    while True:
        shift = normal * step
        growth = shift * (3 + shift * (3 + shift))
        if shift > -1 and math.log(uniform) < normal**2 / 2 + centre * (math.log1p(growth) - growth):
            return centre * (1 + shift) ** 3 * scale
        normal, uniform = standard(stream, NORMAL), next_uniform(stream)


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


# A Poisson count and a binomial one share their samplers. A chance of 0 stands for Poisson's law, with endless trials.


@inlined
def chance_of_none(mean: float, chance: float) -> float:
    return exp(choose(chance > 0, mean * (log1p(-chance) / chance), -mean))


@inlined
def searched_on(left: float, weight: float, k: float, mean: float, chance: float) -> tuple[float, float]:
    """A step of the search from 0. Gives what is left of a uniform past the value k, and the weight of k + 1.

    The search is over when nothing is left. That includes a weight that only rounding keeps above 0.
    """
    ratio = (mean - chance * k) * (1 / (1 - chance)) * (1 / (k + 1))
    return choose((weight > 1e-20) & (mean - chance * k > chance / 2), left - weight, -1.0), weight * ratio


@inlined
def hat(mean: float, chance: float, first: float, second: float) -> tuple[float, float, float, bool]:
    """Hörmann's transformed rejection (1993), from two uniforms.

    Gives a value; the log of a height under the hat, over the mode's weight; the mode; and whether a box keeps it.
    """
    spread = np.sqrt(mean * (1 - chance))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    centred = first - 0.5
    margin = 0.5 - abs(centred)
    k = np.floor((2 * a / margin + b) * centred + mean + 0.5)
    level = log_of_normal(second * (2.83 * b + 5.1) * spread * margin * margin / (b * (a + b * margin * margin)))
    return k, level, np.floor(mean + chance), (margin >= 0.07) & (second * b <= 0.92 * b - 4.2)


@inlined
def _drop(mode: float, shift: float) -> tuple[float, float]:
    """About log((mode + shift)!/mode!) − shift·log(mode + 1/2), and a share of it that covers what is left out.

    The sum of the logarithms is taken as an integral, which is a series in the ratio below.
    """
    ratio = shift / (2 * mode + 1 + shift)
    square = ratio * ratio
    series = 1 + (1 + ratio) * ratio * (1 / 3 + square * (1 / 5 + square * (1 / 7)))
    return shift * ratio * series, abs(ratio) * square * square * square


@inlined
def rough_height(k: float, mode: float, mean: float, chance: float) -> tuple[float, float]:
    """About the log of the weight of k over the mode's, and a bound on the error wherever a try could tell."""
    failures = np.rint(mean / chance) - mode
    (own, own_doubt), (other, other_doubt) = _drop(mode, k - mode), _drop(failures, mode - k)
    held, due = (mode + 0.5) * (1 - chance), mean - chance * (mode - 0.5)
    tilt = 2 * (k - mode) * (held - due) / (held + due)  # (k − mode)·log(held/due)
    height = choose((k >= 0) & (k <= mode + failures), -own - other - tilt, -np.inf)
    return height, 0.25 / mode + choose(height > -np.inf, own * own_doubt + other * other_doubt, 0.0)


@inlined
def count_try(mean: float, chance: float, first: float, second: float) -> float:
    k, level, mode, _ = hat(mean, chance, first, second)
    height, doubt = rough_height(k, mode, mean, chance)
    return choose(level < height - doubt, k, choose(level > height + doubt, REJECTED, UNDECIDED))


@compiled
def judged(mean: float, chance: float, first: float, second: float) -> float:
    """The exact test of a try. A binomial is two Poissons, given their total."""
    k, level, mode, _ = hat(mean, chance, first, second)
    height = _log_poisson(k, mean) - _log_poisson(mode, mean)
    if chance > 0:
        trials = np.rint(mean / chance)
        height += _log_poisson(trials - k, trials - mean) - _log_poisson(trials - mode, trials - mean)
    return k if level <= height else REJECTED


@compiled
def count(stream: int, mean: float, chance: float) -> float:
    """For a chance up to 1/2. A search from 0 for a small mean; otherwise rejection."""
    if not mean > 0:
        return mean
    if mean < _LEAST_FOR_REJECTION:
        left, weight, k = next_uniform(stream), chance_of_none(mean, chance), -1.0
        while left > 0:
            k += 1
            left, weight = searched_on(left, weight, k, mean, chance)
        return k
    # The first try stands outside the loop, from which the compiler would hoist the rarer tests' costly constants.
    first, second = next_uniform(stream), next_uniform(stream)
    k, _, _, is_boxed = hat(mean, chance, first, second)
    return k if is_boxed else _count_in_full(stream, mean, chance, first, second)


@compiled
def _count_in_full(stream: int, mean: float, chance: float, first: float, second: float) -> float:
    while True:
        k = count_try(mean, chance, first, second)
        if k == UNDECIDED:
            k = judged(mean, chance, first, second)
        if k >= 0:
            return k
        first, second = next_uniform(stream), next_uniform(stream)


@inlined
def poisson_mean(mean: float) -> float:
    """Rounding may have left it a little below 0."""
    return choose((mean > -1e-9) & (mean < LARGEST_MEAN), choose(mean > 0, mean, 0.0), np.nan)


@inlined
def rarer_outcome(trials: float, chance: float) -> tuple[float, float]:
    """Its mean count, and its chance."""
    rarer = poisson_mean(choose(chance > 0.5, 1 - chance, chance))
    return choose((trials >= 0) & (trials < LARGEST_MEAN), np.rint(trials) * rarer, np.nan), rarer


@inlined
def successes(rarer: float, trials: float, chance: float) -> float:
    return choose(chance > 0.5, np.rint(trials) - rarer, rarer)


@inlined
def poisson(stream: int, mean: float) -> float:
    return count(stream, poisson_mean(mean), 0.0)


@inlined
def binomial(stream: int, trials: float, chance: float) -> float:
    mean, rarer = rarer_outcome(trials, chance)
    return successes(count(stream, mean, rarer), trials, chance)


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
