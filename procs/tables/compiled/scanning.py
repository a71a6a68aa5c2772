"""One pass over the bytes of a large table, which makes no Python object for a cell.

A cell becomes the code of an entry: a span of the bytes, and its value if it is a plain number. Code 0 is the empty
cell. A cell that repeats a recent one shares its entry, so ten million states come down to a few entries.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from procs.compiling.jit import compiled, inlined

_SPACE, _QUOTE, _FEED, _RETURN, _PLUS, _MINUS, _ZERO, _PERCENT, _E = b' "\n\r+-0%e'
_SLOT_BITS, _MOST_DIGITS, _MOST_EXPONENT, _SHORT = 16, 19, 250, 4

# Each power of ten as the sum of two floats, which is good to 106 bits.
_POWERS = [Fraction(10) ** exponent for exponent in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1)]
_HIGH = np.array([float(power) for power in _POWERS])
_LOW = np.array([float(power - Fraction(float(power))) for power in _POWERS])


@inlined
def _byte(data: Any, at: int) -> Any:
    return data[np.uint64(at)]  # an unsigned index spares the test for a negative one


@inlined
def _halves(value: float) -> tuple[float, float]:
    """Two floats of 26 and 27 bits that add up to the value."""
    high = np.uint64(np.float64(value).view(np.uint64) & np.uint64(2**64 - 2**27)).view(np.float64)
    return high, value - high


@inlined
def _scaled(digits: Any, exponent: int) -> Any:
    """The float nearest to digits·10^exponent."""
    high = np.float64(digits)
    if digits < np.uint64(2**53) and abs(exponent) <= 22:  # both are floats exactly, so one operation rounds once
        power = _HIGH[_MOST_EXPONENT + abs(exponent)]
        return high / power if exponent < 0 else high * power
    low = np.float64(np.int64(digits - np.uint64(high)))
    power = _HIGH[_MOST_EXPONENT + exponent]
    (a, b), (c, d) = _halves(high), _halves(power)
    return a * c + (a * d + b * c + (b * d + high * _LOW[_MOST_EXPONENT + exponent] + low * power))


@inlined
def _digits(data: Any, at: int, digits: Any) -> tuple[Any, int]:
    while _ZERO <= _byte(data, at) < _ZERO + 10:
        digits, at = digits * np.uint64(10) + np.uint64(_byte(data, at) - _ZERO), at + 1
    return digits, at


@inlined
def _number(data: Any, at: int, mark: int) -> tuple[float, int]:
    """The plain number that begins here, or NaN, and where it ends."""
    first = _byte(data, at)
    begin = at = at + ((first == _MINUS) | (first == _PLUS))
    digits, at = _digits(data, at, np.uint64(0))
    count, exponent = at - begin, 0
    if _byte(data, at) == mark:
        point = at + 1
        digits, at = _digits(data, point, digits)
        count, exponent = count + at - point, point - at
    if count == 0:
        return np.nan, at
    while count > _MOST_DIGITS and ((_byte(data, begin) == _ZERO) | (_byte(data, begin) == mark)):
        count, begin = count - (_byte(data, begin) == _ZERO), begin + 1
    if _byte(data, at) | 32 == _E:
        sign = _byte(data, at + 1)
        begin = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
        power, at = _digits(data, begin, np.uint64(0))
        if not 0 < at - begin < 5:
            return np.nan, at
        exponent += int(np.int64(power)) * (-1 if sign == _MINUS else 1)
    if _byte(data, at) == _PERCENT:
        exponent, at = exponent - 2, at + 1
    if count > _MOST_DIGITS or abs(exponent) > _MOST_EXPONENT:
        return np.nan, at
    value = _scaled(digits, exponent)
    return -value if first == _MINUS else value, at


@inlined
def _is_line_end(byte: int) -> bool:
    return (byte == _FEED) | (byte == _RETURN)


@inlined
def _same(data: Any, first: int, second: int, length: int) -> bool:
    differences = 0
    for k in range(length):
        differences |= _byte(data, first + k) ^ _byte(data, second + k)
    return differences == 0


@compiled
def count_lines(data: Any) -> int:
    count = 1
    for at in range(len(data) - 1):
        count += (_byte(data, at) == _FEED) | ((_byte(data, at) == _RETURN) & (_byte(data, at + 1) != _FEED))
    return count


@compiled
def scan(data: Any, separator: int, mark: int, codes: Any, lines: Any, spans: Any, values: Any) -> tuple[int, int]:
    """Fill the arrays, and give the numbers of rows that are not empty and of entries. `data` ends in a line feed.

    There are −1 rows if a row is too long for `codes`, or a quoted cell holds a quote or a line end.
    """
    recent, keys = np.zeros(2**_SLOT_BITS, np.int32), np.zeros(2**_SLOT_BITS, np.uint64)
    at = row = column = filled = 0
    line = entries = 1
    while at < len(data):
        while _byte(data, at) == _SPACE:
            at += 1
        is_quoted = _byte(data, at) == _QUOTE
        closer = _QUOTE if is_quoted else separator
        begin = at + is_quoted
        value, at = _number(data, begin, mark)
        code = entries
        if at - begin <= _SHORT or not ((_byte(data, at) == closer) | _is_line_end(_byte(data, at))):
            after_number, at, key = at, begin, np.uint64(0)
            while not ((_byte(data, at) == closer) | _is_line_end(_byte(data, at))):
                key, at = ((key << np.uint64(8)) | (key >> np.uint64(56))) ^ np.uint64(_byte(data, at)), at + 1
            end = at
            while end > begin and _byte(data, end - 1) == _SPACE:
                end -= 1
            value = value if after_number == end else np.nan
            slot = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _SLOT_BITS)
            known = np.uint32(recent[slot])
            if end == begin:
                code = 0
            elif (
                keys[slot] == key
                and spans[known, 1] - spans[known, 0] == at - begin
                and (at - begin <= 8 or _same(data, spans[known, 0], begin, at - begin))  # eight bytes fit in a key
            ):
                code = int(np.int64(known))
            else:
                recent[slot], keys[slot] = code, key
        if code == entries:
            spans[code, 0], spans[code, 1], values[code] = begin, at, value
            entries += 1
        if is_quoted:
            if _byte(data, at) != _QUOTE or not (_byte(data, at + 1) == separator or _is_line_end(_byte(data, at + 1))):
                return -1, 0
            at += 1
        if code:
            if column >= codes.shape[1]:
                return -1, 0
            codes[row, column], filled = code, 1
        column += 1
        if _byte(data, at) != separator:
            at += _byte(data, at) == _RETURN and _byte(data, at + 1) == _FEED
            lines[row] = line
            row, line, column, filled = row + filled, line + 1, 0, 0
        at += 1
    return row, entries
