"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, 1/3 and $9."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_MISSING = re.compile(
    r"|n/?a|n\.[ad]\.?|nd|nan|nat|null|none|<na>|missing|[-–—]+|\.+|[?:*]|#(n/a|div/0!|value!|ref!|num!|null!|name\?)",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"([-+]?\d{1,30}) ?/ ?(?!0+$)(\d{1,30})")
_EITHER_WAY = re.compile(r"\D{0,2}[1-9]\d{0,2}([.,])\d{3} ?[^\d.,]?")
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_SIGNS = str.maketrans("−–．，’", "--.,'")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+"
    return re.compile(
        rf"([-+]?)(?:[$€£¥₹] ?)?(?=[{mark}]?\d)({whole})(?:[{mark}](\d*))?([eE][-+]?\d{{1,4}})?(?: ?(?:(%)|[$€£¥₹]))?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Style(NamedTuple):
    """How one file writes its numbers."""

    mark: str = "."
    doubtful: str = ""  # the marks that, in a number such as 1,234, could set off decimals or thousands

    def value(self, text: str) -> float:
        """NaN for what is no number."""
        text = text if text.isascii() else text.translate(_SIGNS)
        if found := _PATTERNS[self.mark].fullmatch(text):
            sign, whole, decimals, exponent, percent = found.groups("")
            plain = f"{sign}{whole if whole.isdecimal() else re.sub('[^0-9]', '', whole)}.{decimals}{exponent}"
            return float(Decimal(plain).scaleb(-2) if percent else plain)
        if (ratio := fraction(text)) is not None:
            return float(ratio)
        return float(text) if _INFINITE.fullmatch(text) else math.nan

    def is_doubtful(self, text: str) -> bool:
        found = _EITHER_WAY.fullmatch(text)
        return found is not None and found[1] in self.doubtful


def style_of(texts: Iterable[str], separator: str) -> Style:
    """By the numbers that can be read in only one way."""
    marked = {text for text in texts if "." in text or "," in text}
    points, commas = ({text for text in marked if _PATTERNS[mark].fullmatch(text)} for mark in ".,")
    if points != commas:
        return Style("." if len(points) >= len(commas) else ",")
    return Style(".", {",": "", ";": ".,"}.get(separator, ","))


def fraction(text: str) -> Fraction | None:
    found = _FRACTION.fullmatch(text)
    return Fraction(int(found[1]), int(found[2])) if found else None


def is_number(text: str) -> bool:
    """In either style."""
    return any(not math.isnan(Style(mark).value(text)) for mark in ".,")


def is_missing(text: str) -> bool:
    """Whether this stands for no value, in a place where a number or a date is expected."""
    return _MISSING.fullmatch(text) is not None
