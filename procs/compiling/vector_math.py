"""exp, log, sine and cosine without branches or calls, to a few units in the last place.

Numba's own are calls to the C library, and one call stops a whole loop from using vector instructions.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from procs.compiling.intrinsics import bits_of, choose, from_bits
from procs.compiling.jit import inlined

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # the high part has 32 bits
_ROUNDER = 1.5 * 2.0**52  # adding this leaves a small whole number in the low bits
_MANTISSA, _EXPONENT_SHIFT = np.uint64(2**52 - 1), np.uint64(52)
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_TO_ROOT_HALF = np.float64(1).view(np.uint64) - _ROOT_HALF
_TWO_TO_52 = np.float64(2.0**52).view(np.uint64)


def _economised(taylor: list[float], low: float, high: float, count: int) -> tuple[float, ...]:
    """`count` coefficients, highest first, that stay as close to a series on an interval as Chebyshev's
    polynomials allow.
    """
    coefficients = np.array(taylor)
    while len(coefficients) > count:
        ripple = Chebyshev.basis(len(coefficients) - 1, [low, high]).convert(kind=Polynomial).coef
        coefficients = (coefficients - coefficients[-1] / ripple[-1] * ripple)[:-1]
    return tuple(coefficients[::-1].tolist())


_EXP = _economised([1 / math.factorial(k) for k in range(16)], -0.347, 0.347, 12)
_ATANH = _economised([2 / k for k in range(1, 26, 2)], 0, 0.0295, 8)
_SINE = _economised([(-1) ** k / math.factorial(2 * k + 1) for k in range(10)], 0, 0.617, 7)
_COSINE = _economised([(-1) ** k / math.factorial(2 * k) for k in range(10)], 0, 0.617, 8)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@inlined
def _two_to(power: float) -> float:
    return from_bits(bits_of(power + (_ROUNDER + 1023.0)) << _EXPONENT_SHIFT)


@inlined
def exp(x: float) -> float:
    x = choose(x > 710.0, 710.0, choose(x < -746.0, -746.0, x))
    doublings = np.rint(x * (1 / math.log(2)))
    half = np.floor(doublings * 0.5)  # two factors, so that the ends of the range overflow and underflow rightly
    rest = x - doublings * _LN2_HIGH - doublings * _LN2_LOW
    return _polynomial(_EXP, rest) * _two_to(half) * _two_to(doublings - half)


@inlined
def log_of_normal(x: float) -> float:
    """For x that is positive, finite and not subnormal.

    x = 2ᵏ·m with m near 1, and log m = 2 atanh((m − 1)/(m + 1)).
    """
    bits = bits_of(x) + _TO_ROOT_HALF
    doublings = from_bits((bits >> _EXPONENT_SHIFT) | _TWO_TO_52) - (2.0**52 + 1023.0)
    mantissa = from_bits((bits & _MANTISSA) + _ROOT_HALF)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return doublings * math.log(2) + ratio * _polynomial(_ATANH, ratio * ratio)


@inlined
def log(x: float) -> float:
    tiny = x < 2.0**-1000
    value = log_of_normal(choose(tiny, x * 2.0**100, x)) - choose(tiny, 100 * math.log(2), 0.0)
    return choose(x > 0.0, choose(x < np.inf, value, x), choose(x == 0.0, -np.inf, np.nan))


@inlined
def _turned(quarters: float, angle: float) -> tuple[float, float]:
    """The sine and cosine of quarters·π/2 + angle, where the angle is within π/4 of 0."""
    sine, cosine = angle * _polynomial(_SINE, angle * angle), _polynomial(_COSINE, angle * angle)
    quadrant = quarters - 4.0 * np.floor(quarters * 0.25)
    odd = (quadrant == 1.0) | (quadrant == 3.0)
    sign = choose(quadrant >= 2.0, -1.0, 1.0)
    return sign * choose(odd, cosine, sine), sign * choose(odd, -sine, cosine)


@inlined
def sine_and_cosine_of_turns(turns: float) -> tuple[float, float]:
    """For turns from −1/2 to 1/2. Doubling a quarter of the angle twice costs less than telling the quadrants apart."""
    angle = turns * (math.pi / 2)
    sine, cosine = angle * _polynomial(_SINE, angle * angle), _polynomial(_COSINE, angle * angle)
    sine, cosine = sine * cosine, 0.5 - sine * sine  # each is half of its value at the doubled angle
    return 8.0 * sine * cosine, 1.0 - 8.0 * sine * sine


@inlined
def _sine_and_cosine(x: float) -> tuple[float, float]:
    # π/2 in three parts keeps every digit up to |x| = 10⁶. Beyond, the error is that of rounding x itself.
    quarters = np.rint(x * (2 / math.pi))
    angle = x - quarters * 1.57079632673412561417 - quarters * 6.07710050630396597660e-11
    return _turned(quarters, choose(abs(x) < 1e15, angle - quarters * 2.02226624879595063154e-21, np.nan))


@inlined
def sin(x: float) -> float:
    return _sine_and_cosine(x)[0]


@inlined
def cos(x: float) -> float:
    return _sine_and_cosine(x)[1]
