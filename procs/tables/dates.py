"""Dates as people write them, and dates as times on a line."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from procs.arrays import Floats
from procs.errors import DataError, note, suggestion

Moments = NDArray[np.datetime64]

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_DAY = 86_400
SECONDS_IN = {
    "years": 365.25 * _DAY,
    "months": 365.25 * _DAY / 12,
    "weeks": 7 * _DAY,
    "days": _DAY,
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
}
# Counts of time that stand for dates: the range in which they are met, their origin, and their unit in microseconds.
_COUNTS = ((3000, 80_000, "1899-12-30", _DAY * 1e6), (3e8, 5e9, "1970", 1e6), (3e11, 5e12, "1970", 1e3))
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
MONTH_NUMBERS = {name[:size]: k for k, name in enumerate(_MONTHS, 1) for size in (3, 4, 9)}

_NAME, _YEAR, _ANY_YEAR = rf"(?P<name>{'|'.join(MONTH_NUMBERS)})\.?", r"(?P<year>[12]\d{3})", r"(?P<year>\d{4}|\d\d)"
_DAY_NUMBER, _WEEKDAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<zone>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_DAYS = (
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<either>\d\d?)[-/](?P<other>\d\d?)[-/]{_ANY_YEAR}",
    rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_ANY_YEAR}",
    rf"{_DAY_NUMBER}\.?[-/ ]?{_NAME},?[-/ ]?{_ANY_YEAR}",
    rf"{_NAME}[-/ ]{_DAY_NUMBER},?[-/ ]{_ANY_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ](?P<day>\d\d?)",
    rf"{_YEAR}年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?",
)
_PERIODS = (
    rf"{_YEAR}(?:[-/]|[- ]?m)(?P<month>0?[1-9]|1[0-2])",
    rf"(?P<month>0?[1-9]|1[0-2])[-/]{_YEAR}",
    rf"{_NAME},?[-/ ]?{_ANY_YEAR}",
    rf"{_YEAR}[-/ ]?{_NAME}",
    rf"{_YEAR}[-/ :]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
    rf"{_YEAR}-?w(?P<week>[0-5]\d)",
)
_ISO = re.compile(rb"0000-00-00([ T]00:00(:00(\.0{1,9})?)?)?(Z?)")


@functools.cache
def _spellings() -> list[re.Pattern[str]]:
    """Compiled on first use, which keeps `import procs` quick. The time of day alone is last."""
    timed = (rf"{_WEEKDAY}{day}(?:(?:,? |[t:]){_CLOCK})?" for day in _DAYS)
    return [re.compile(pattern, re.IGNORECASE | re.ASCII) for pattern in (*timed, *_PERIODS, _CLOCK)]


def _match(text: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.fullmatch(text) for spelling in _spellings())), None)


def is_date(text: str) -> bool:
    return _match(text) is not None


def is_clock(text: str) -> bool:
    return _spellings()[-1].fullmatch(text) is not None


def read_iso_dates(texts: NDArray[np.bytes_] | None) -> Moments | None:
    """The quick way, for dates that are all of one shape such as 2024-01-31 or 2024-01-31T09:30:00Z."""
    shape = None if texts is None else _ISO.fullmatch(re.sub(rb"\d", b"0", texts[0]))
    if texts is None or shape is None:
        return None
    letters = texts.view(np.uint8).reshape(len(texts), -1)
    if not all(np.all(letters[:, k] == letter) for k, letter in enumerate(shape[0]) if letter != ord("0")):
        return None
    try:
        return texts.astype(f"S{shape.start(4)}").astype("datetime64[us]")
    except ValueError:
        return None  # the long way finds the date that does not exist


def read_dates(texts: Sequence[str], order: str | None, place: Callable[[int], str]) -> Moments:
    """The texts come in the order of their rows, which may show whether 01/02/2024 has the day first."""
    if order not in (None, DAY_FIRST, MONTH_FIRST):
        raise DataError(f'dates must be "{DAY_FIRST}" or "{MONTH_FIRST}", not {order!r}.')
    if len(set(map(len, texts))) == 1 and (iso := read_iso_dates(np.array(list(map(str.encode, texts))))) is not None:
        return iso
    parts = np.empty((len(texts), 5))
    for k, text in enumerate(texts):
        found = _match(text)
        if found is None:
            raise DataError(f"{place(k)}: {text!r:.60} is not a date. Write it as 2024-01-31, or leave it empty.")
        parts[k] = _parts(found.groupdict(""))
    year, month, day, seconds, is_open = parts.T
    month_first = from_parts(with_centuries(year), month, day, seconds)
    swapped = np.where(is_open, (day, month), (month, day))
    day_first = from_parts(with_centuries(year), swapped[0], swapped[1], seconds)
    if order is None and not np.array_equal(day_first, month_first, equal_nan=True):
        example = int(np.argmax(day_first != month_first))
        order = _likelier_order(day_first, month_first, f"{place(example)}: {texts[example]}")
    moments = day_first if order == DAY_FIRST else month_first
    for k in np.flatnonzero(np.isnat(moments))[:1].tolist():
        raise DataError(f"{place(k)}: there is no date {texts[k]}{f' ({order})' if is_open[k] else ''}.")
    return moments


def _parts(found: dict[str, str]) -> tuple[float, ...]:
    """Year, month, day, seconds from midnight in UTC, and whether the month and the day could be each other."""

    def part(*names: str) -> int:
        return next((int(found[name]) for name in names if found.get(name)), 1)

    month = MONTH_NUMBERS[found["name"].lower()] if "name" in found else part("month", "either")
    year, seconds = int(found.get("year", 1970)), 0.0
    if found.get("hour"):
        hour = part("hour") % 12 + 12 * (found["half"].lower() == "p") if found["half"] else part("hour")
        zone = int(found["zone"] or 0) * 60 + int(found["zone_minutes"] or 0)
        minutes = 60 * hour + part("minute") - (zone if found["east"] == "+" else -zone)
        seconds = 60 * minutes + float(found["second"].replace(",", ".") or 0)
    if "week" in found:  # week 1 is the one that has 4 January
        monday = np.busday_offset(f"{year}-01-04", 0, "backward", "Mon") - np.datetime64(f"{year}-01-01")
        seconds = (monday.astype(int) + 7 * (part("week") - 1)) * _DAY
    return year, month + 3 * (part("quarter") - 1), part("day", "other"), seconds, "either" in found


def with_centuries(years: Floats) -> Floats:
    """Years of two digits are put in the shortest span that holds them all, which ends between 1969 and 2068."""
    short = np.unique(years[years < 100])
    if not len(short):
        return years
    last = short[np.argmax(np.diff(short, append=short[0] + 100))]
    return np.where(years < 100, last + (2000 if last < 69 else 1900) - (last - years) % 100, years)


def from_parts(year: NDArray, month: NDArray, day: NDArray, seconds: NDArray | float = 0.0) -> Moments:
    """NaT for a day that the calendar does not have."""
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64)
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    clock = np.round(np.multiply(seconds, 1e6)).astype(np.int64).astype("timedelta64[us]")
    return np.where(exists, days + clock, np.datetime64("NaT", "us"))


def _likelier_order(day_first: Moments, month_first: Moments, example: str) -> str:
    impossible = [np.count_nonzero(np.isnat(moments)) for moments in (day_first, month_first)]
    if any(impossible):
        return DAY_FIRST if impossible[0] <= impossible[1] else MONTH_FIRST
    for test, reason in ((_is_even, "evenly spaced"), (_is_in_order, "in order")):
        if test(day_first) != test(month_first):
            order = DAY_FIRST if test(day_first) else MONTH_FIRST
            note(f"{example} was read {order}, since only then are the dates {reason}. The option dates= settles it.")
            return order
    raise DataError(
        f'{example} could have the day or the month first. Say which: dates="{DAY_FIRST}" or dates="{MONTH_FIRST}".'
    )


def _is_in_order(moments: Moments) -> bool:
    gaps = np.diff(moments).astype(np.int64)
    return bool(np.all(gaps >= 0) or np.all(gaps <= 0))


def _is_even(moments: Moments) -> bool:
    gaps = np.diff(np.unique(in_units(moments, "months", by_calendar=True)))
    return bool(len(gaps) > 2 and np.ptp(gaps) < 1e-6 * gaps.min())


def dates_in_numbers(values: Floats, are_dates: bool) -> Moments | None:
    """From 20240131 or 202401; or, if they are known to be dates, from a spreadsheet's days or from Unix time."""
    low, high = values.min(), values.max()
    for scale in (1, 100):
        if low * scale > 1600e4 and high * scale < 2200e4 and np.array_equal(values, np.rint(values)):
            full = values * scale + (scale > 1)
            moments = from_parts(full // 10**4, full // 100 % 100, full % 100)
            return None if np.isnat(moments).any() else moments
    for least, most, origin, microseconds in _COUNTS if are_dates else ():
        if least < low and high < most:
            return np.datetime64(origin, "us") + np.rint(values * microseconds).astype("timedelta64[us]")
    return None


def are_recent_serials(values: Floats) -> bool:
    """Whether all lie where a spreadsheet's numbers do for the dates from 1980 to 2050."""
    return bool(values.min() > 29_220 and values.max() < 54_790)


def unit_named(unit: str) -> str:
    plural = f"{str(unit).lower().removesuffix('s')}s"
    if plural not in SECONDS_IN:
        raise DataError(f"there is no unit {unit!r}.{suggestion(str(unit), SECONDS_IN)}")
    return plural


def in_units(moments: NDArray, unit: str, by_calendar: bool = False) -> Floats:
    """Time since 1970, or the length of a duration. By the calendar, each month of monthly data is 1/12 of a year."""
    if by_calendar and unit in ("years", "months") and moments.dtype.kind == "M" and _is_monthly(moments):
        return moments.astype("datetime64[M]").astype(np.int64) / (12 if unit == "years" else 1)
    return moments.astype(f"{moments.dtype.kind}8[us]").astype(np.int64) / (SECONDS_IN[unit] * 1e6)


def _is_monthly(moments: Moments) -> bool:
    """At most one date a month, all at the same point of it, give or take a weekend and a holiday."""
    if len(np.unique(moments[:100].astype("datetime64[M]"))) < len(np.unique(moments[:100])):
        return False
    distinct = np.unique(moments)
    months = distinct.astype("datetime64[M]")
    since, until = ((distinct - edge) / np.timedelta64(1, "D") for edge in (months, months + np.timedelta64(1, "M")))
    is_weekly = len(distinct) > 2 and np.all(np.diff(distinct) == np.timedelta64(28, "D"))
    return bool(np.all(np.diff(months).astype(int) > 0) and min(np.ptp(since), np.ptp(until)) <= 4 and not is_weekly)
