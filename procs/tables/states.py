"""The states that labels stand for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from procs.tables.numbers import Style

ARROW = re.compile(r"(?<=[^\s<>=-]) ?(?:-*>|→) ?(?=\w)")  # between the states of a path, as in `home > cart`
_NUMERAL = re.compile(r"[-−]?(?!0\d)\d{1,15}([.,]\d+)*([eE][-+]?\d+)?")


def plain(value: float) -> int | float:
    return int(value) if value == int(value) else value


def states_of(labels: Sequence[str], style: Style) -> list[Any]:
    """Numbers if every label is one, and otherwise the labels themselves. A code such as 007 is no number."""
    values = [style.value(label) if _NUMERAL.fullmatch(label) else math.nan for label in labels]
    return list(map(plain, values)) if all(map(math.isfinite, values)) else list(labels)


def stem_of_numbered(labels: Sequence[str]) -> str | None:
    """What stands before a number that only counts up: V for V1, V2, V3, and the empty text for 0, 1, 2."""
    found = [re.fullmatch(r"(\D*)(\d{1,9})\D{0,2}", label) for label in labels]
    parts = [(one[1], int(one[2]) - k) for k, one in enumerate(found) if one]
    return parts[0][0] if len(parts) == len(labels) and len(set(parts)) == 1 else None


def is_total(label: str) -> bool:
    return re.fullmatch(r"(?i)(grand |row |col(umn)? ?)?(totals?|sums?|summe|gesamt|all|σ|∑):?", label) is not None


def in_natural_order(states: Iterable[Any]) -> list[Any]:
    """Numbers by size, and labels by the alphabet and the numbers in them: `s2` comes before `s10`."""

    def key(state: Any) -> Any:
        if not isinstance(state, str):
            return state
        parts = re.split(r"([0-9]{1,18})", state.casefold())
        return [int(part) if k % 2 else part for k, part in enumerate(parts)], state

    return sorted(states, key=key)


def is_letters(text: str) -> bool:
    """Whether this is a long sequence of one-letter states, such as a strand of DNA, and not one label."""
    return re.fullmatch(r"[A-Z]{20,}|[a-z]{20,}|\d{20,}", text) is not None and 2 * len(set(text)) <= len(text)
