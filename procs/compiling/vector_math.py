"""The elementary functions without branches or calls, to a few units in the last place.

Numba's own are calls to the C library, and one call stops a whole loop from using vector instructions.
"""

from __future__ import annotations

import functools
import math

import numpy as np
from numpy.polynomial.chebyshev import chebfit

from procs.compiling.intrinsics import bits_of, choose, from_bits, polynomial
from procs.compiling.jit import inlined

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10  # the high part has 32 bits
_ROUNDER = 1.5 * 2.0**52  # adding this leaves a small whole number in the low bits
_MANTISSA, _EXPONENT_SHIFT = np.uint64(2**52 - 1), np.uint64(52)
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_TO_ROOT_HALF = np.float64(1).view(np.uint64) - _ROOT_HALF
_TWO_TO_52 = np.float64(2.0**52).view(np.uint64)
_FIRST_HALF, _SIGN_SHIFT = np.uint64(2**64 - 2**27), np.uint64(63)
_ERFC_CENTRE, _ERFC_END = 3.75, 0.752  # the end is the ratio at which erfc underflows


@functools.cache
def _ripples(low: float, high: float) -> list[np.ndarray]:
    """Chebyshev's polynomials on an interval, each with its lowest coefficient first."""
    line = np.array([low + high, -2.0]) / (low - high)
    ripples = [np.ones(1), line]
    while len(ripples) < 24:
        ripples.append(2 * np.convolve(line, ripples[-1]) - np.pad(ripples[-2], (0, 2)))
    return ripples


def _economised(taylor: list[float], low: float, high: float, count: int) -> tuple[float, ...]:
    """`count` coefficients, highest first, that stay as close to a series on an interval as Chebyshev's
    polynomials allow.
    """
    coefficients = np.array(taylor)
    while len(coefficients) > count:
        ripple = _ripples(low, high)[len(coefficients) - 1]
        coefficients = (coefficients - coefficients[-1] / ripple[-1] * ripple)[:-1]
    return tuple(coefficients[::-1].tolist())


def _scaled_erfc(count: int) -> tuple[float, ...]:
    """Coefficients of (1 + 2x)·exp(x²)·erfc(x) in (x − 3.75)/(x + 3.75), after Shepherd and Laframboise (1981)."""
    ratios = -1 + (1 + _ERFC_END) * np.sin(np.linspace(0, np.pi / 2, 400)) ** 2
    points = (_ERFC_CENTRE * (1 + ratios) / (1 - ratios)).astype(np.float32).astype(np.float64)  # squares are exact
    values = [(1 + 2 * x) * math.exp(x * x) * math.erfc(x) - 1 for x in points]
    basis = np.array([np.pad(ripple, (0, count - len(ripple))) for ripple in _ripples(-1, _ERFC_END)[:count]])
    places = ((points - _ERFC_CENTRE) / (points + _ERFC_CENTRE) * 2 + 1 - _ERFC_END) / (1 + _ERFC_END)
    coefficients = chebfit(places, values, count - 1) @ basis + basis[0]
    return tuple(coefficients[::-1].tolist())


_EXPM1 = _economised([1 / math.factorial(k + 1) for k in range(16)], -0.347, 0.347, 11)
_ATANH = _economised([2 / k for k in range(1, 26, 2)], 0, 0.0295, 8)
_ATAN = _economised([(-1) ** k / (2 * k + 1) for k in range(22)], 0, 0.172, 12)
_WIDE_SINE = _economised([(-1) ** k / math.factorial(2 * k + 1) for k in range(13)], 0, 2.468, 9)
_SINE = _economised([(-1) ** k / math.factorial(2 * k + 1) for k in range(10)], 0, 0.617, 7)
_COSINE = _economised([(-1) ** k / math.factorial(2 * k) for k in range(10)], 0, 0.617, 8)
_ERF = _economised([2 / math.sqrt(math.pi) * (-1) ** k / math.factorial(k) / (2 * k + 1) for k in range(20)], 0, 1, 13)
_ERFC = _scaled_erfc(22)
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


@inlined
def _two_to(power: float) -> float:
    return from_bits(bits_of(power + (_ROUNDER + 1023.0)) << _EXPONENT_SHIFT)


@inlined
def _within(x: float, low: float, high: float) -> float:
    """A NaN stays."""
    x = choose(x > high, high, x)
    return choose(x < low, low, x)


@inlined
def _shortened(x: float) -> float:
    """Its first 26 bits. The product of two such numbers is exact."""
    return from_bits(bits_of(x) & _FIRST_HALF)


@inlined
def _with_sign_of(sign: float, size: float) -> float:
    return choose(sign < 0.0, -size, size)


@inlined
def _doubled(rest: float, doublings: float) -> float:
    """exp(rest)·2**doublings. In two factors, so that the ends of the range overflow and underflow rightly."""
    half = np.floor(doublings * 0.5)
    return (1.0 + rest * polynomial(_EXPM1, rest)) * _two_to(half) * _two_to(doublings - half)


@inlined
def _in_doublings(x: float) -> tuple[float, float]:
    """x as rest + doublings·log 2."""
    doublings = np.rint(x * (1 / math.log(2)))
    return x - doublings * _LN2_HIGH - doublings * _LN2_LOW, doublings


@inlined
def exp(x: float) -> float:
    rest, doublings = _in_doublings(_within(x, -746.0, 710.0))
    return _doubled(rest, doublings)


@inlined
def expm1(x: float) -> float:
    rest, doublings = _in_doublings(_within(x, -50.0, 710.0))
    half = _two_to(doublings - 1.0)  # the whole power overflows a little sooner than the result
    return 2.0 * (rest * polynomial(_EXPM1, rest) * half + (half - 0.5))


@inlined
def _log_in_parts(x: float) -> tuple[float, float]:
    """x = 2ᵏ·m with m near 1. Gives log m = 2 atanh((m − 1)/(m + 1)), and k."""
    bits = bits_of(x) + _TO_ROOT_HALF
    doublings = from_bits((bits >> _EXPONENT_SHIFT) | _TWO_TO_52) - (2.0**52 + 1023.0)
    mantissa = from_bits((bits & _MANTISSA) + _ROOT_HALF)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return ratio * polynomial(_ATANH, ratio * ratio), doublings


@inlined
def log_of_normal(x: float) -> float:
    """For x that is positive, finite and not subnormal."""
    rest, doublings = _log_in_parts(x)
    return doublings * math.log(2) + rest


@inlined
def log(x: float) -> float:
    tiny = x < 2.0**-1000
    value = log_of_normal(choose(tiny, x * 2.0**100, x)) - choose(tiny, 100 * math.log(2), 0.0)
    return choose(x > 0.0, choose(x < np.inf, value, x), choose(x == 0.0, -np.inf, np.nan))


@inlined
def log1p(x: float) -> float:
    """The second term puts back what rounding took from the sum."""
    total = 1.0 + x
    return log(total) + choose((total > 0.0) & (total < np.inf), (x - (total - 1.0)) / total, 0.0)


@inlined
def power(x: float, y: float) -> float:
    """A large y adds an error of up to |y|/2 units, which is less than rounding x does."""
    size, tiny = abs(x), abs(x) < 2.0**-1000
    rest, doublings = _log_in_parts(choose(tiny, size * 2.0**100, size))
    doublings, times = doublings - choose(tiny, 100.0, 0.0), _within(y, -1e300, 1e300)
    # log₂ of the result is the sum of an exact product and a small part, so a large result loses no digits.
    exact = _shortened(times) * doublings
    small = (times - _shortened(times)) * doublings + times * rest * (1 / math.log(2))
    whole = np.rint(_within(exact + small, -1080.0, 1030.0))
    value = _doubled(_within((exact - whole) + small, -1.0, 1.0) * math.log(2), whole)
    value = choose((size > 0.0) & (size < np.inf), value, choose(y > 0.0, size, choose(y < 0.0, 1.0 / size, y)))
    is_whole, is_even = y == np.floor(y), y * 0.5 == np.floor(y * 0.5)
    value = choose((x < 0.0) & (not is_even), choose(is_whole, -value, np.nan), value)
    return choose(y == 0.0, 1.0, value)


@inlined
def tanh(x: float) -> float:
    grown = expm1(2.0 * _within(abs(x), 0.0, 20.0))
    return _with_sign_of(x, grown / (grown + 2.0))


@inlined
def cosh(x: float) -> float:
    root = exp(0.5 * abs(x))  # exp(x) itself overflows a little sooner than the result
    half = 0.5 * root * root
    return half + 0.25 / half


@inlined
def sinh(x: float) -> float:
    return tanh(x) * cosh(x)


@inlined
def _angle(rise: float, run: float) -> float:
    """Of a point in the first quadrant. It is turned by 0, π/4 or π/2, to within π/8 of the axis."""
    is_flat, is_steep = rise < 0.41421356237 * run, run < 0.41421356237 * rise
    top = choose(is_flat, rise, choose(is_steep, -run, rise - run))
    slope = top / choose(is_flat, run, choose(is_steep, rise, rise + run))
    return choose(is_flat, 0.0, choose(is_steep, math.pi / 2, math.pi / 4)) + slope * polynomial(_ATAN, slope * slope)


@inlined
def atan(x: float) -> float:
    return _with_sign_of(x, _angle(abs(x), 1.0))


@inlined
def asin(x: float) -> float:
    return _with_sign_of(x, _angle(abs(x), np.sqrt((1.0 - x) * (1.0 + x))))


@inlined
def acos(x: float) -> float:
    return 2.0 * _angle(np.sqrt(1.0 - x), np.sqrt(1.0 + x))


@inlined
def erfc(x: float) -> float:
    size = _within(abs(x), 0.0, 28.0)
    short = _shortened(size)
    extra = (size - short) * (size + short)  # rounding x² would cost the exponential hundreds of units
    bell = exp(-short * short) * (1.0 - extra * (1.0 - extra * (0.5 - extra * (1 / 6))))
    tail = bell * polynomial(_ERFC, (size - _ERFC_CENTRE) / (size + _ERFC_CENTRE)) / (1.0 + 2.0 * size)
    return choose(size < 0.5, 1.0 - x * polynomial(_ERF, x * x), choose(x < 0.0, 2.0 - tail, tail))


@inlined
def erf(x: float) -> float:
    return choose(abs(x) < 1.0, x * polynomial(_ERF, x * x), _with_sign_of(x, 1.0 - erfc(abs(x))))


@inlined
def sine_and_cosine_of_turns(turns: float) -> tuple[float, float]:
    """For turns from −1/2 to 1/2. Doubling a quarter of the angle twice costs less than telling the quadrants apart."""
    angle = turns * (math.pi / 2)
    sine, cosine = angle * polynomial(_SINE, angle * angle), polynomial(_COSINE, angle * angle)
    sine, cosine = sine * cosine, 0.5 - sine * sine  # each is half of its value at the doubled angle
    return 8.0 * sine * cosine, 1.0 - 8.0 * sine * sine


@inlined
def _sine(x: float, shift: float) -> float:
    """sin(x + shift·π), for a shift of 0 or 1/2."""
    rounded = (x * (1 / math.pi) + shift) + _ROUNDER
    halves = (rounded - _ROUNDER) - shift
    # π in three parts keeps every digit up to |x| = 10⁶. Beyond, the error is that of rounding x itself.
    angle = x - halves * 3.14159265346825122834 - halves * 1.21542010126079319532e-10
    angle -= halves * 4.04453249759190126308e-21
    value = _within(angle * polynomial(_WIDE_SINE, angle * angle), -1.0, 1.0)
    return choose(abs(x) < 1e15, from_bits(bits_of(value) ^ (bits_of(rounded) << _SIGN_SHIFT)), np.nan)


@inlined
def sin(x: float) -> float:
    return _sine(x, 0.0)


@inlined
def cos(x: float) -> float:
    return _sine(x, 0.5)


@inlined
def tan(x: float) -> float:
    return sin(x) / cos(x)


@inlined
def lgamma(x: float) -> float:
    """Stirling's series, at an argument moved up to 8 or more. Near its zeros the error is about 1e-14 in all."""
    mirrored = choose(x < 0.0, 1.0 - x, x)
    is_small, top = mirrored < 8.0, mirrored * (mirrored + 7.0)
    passed = choose(is_small, top * (top + 6.0) * (top + 10.0) * (top + 12.0), 1.0)  # x·(x + 1)·…·(x + 7)
    z = choose(is_small, mirrored + 8.0, mirrored)
    series = (z - 0.5) * (log(z) - 1.0) + (0.5 * math.log(2 * math.pi) - 0.5) + polynomial(_STIRLING, 1 / (z * z)) / z
    # Below 0, Γ(x)·Γ(1 − x) = π/sin πx.
    factor = log(choose(x < 0.0, abs(sin(math.pi * (x - np.rint(x)))) / (math.pi * passed), passed))
    value = choose(x < 0.0, -series, series) - factor
    return choose(abs(x) == np.inf, np.inf, choose((x == 1.0) | (x == 2.0), 0.0, value))
