"""A question as Python text, and the range in which an oracle puts its answer."""

import math
import string
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple

from hypothesis import strategies as st

ROUNDING = 1e-9


class Truth(NamedTuple):
    """Both ends are NaN where no answer exists."""

    low: float
    high: float

    @classmethod
    def near(cls, value, margin=0.0):
        margin = 0.0 if math.isinf(value) else margin + ROUNDING * max(1, abs(value))
        return cls(float(value - margin), float(value + margin))

    @classmethod
    def closely(cls, value, margin=0.0):
        """A small value must have its digits too."""
        margin = 0.0 if math.isinf(value) else margin + 1e-14 * abs(value) + 1e-280
        return cls(float(value - margin), float(value + margin))

    @property
    def exists(self):
        return not math.isnan(self.low)

    def meets(self, other):
        return self.low <= other.high and other.low <= self.high


UNDEFINED = Truth(math.nan, math.nan)


class Case(NamedTuple):
    """`model` is statements, and `question` an expression. In both, `$p` stands for the parameter p."""

    model: str
    question: str
    values: Mapping[str, Fraction]
    oracle: Callable[[], Truth | None]  # None where it cannot tell
    is_numeric: bool = False  # whether it is always put to numeric()

    @property
    def template(self):
        return string.Template(f"{self.model}; question = {self.question}")

    @property
    def parameters(self):
        return self.template.get_identifiers()

    def program(self, symbols=()):
        """With every parameter but these replaced by its value."""
        return self.template.substitute(
            {name: name if name in symbols else f"({value})" for name, value in self.values.items()}
        )

    def __repr__(self):
        return self.program()


def fractions(text):
    return st.sampled_from([Fraction(word) for word in text.split()])


def parameters(**ranges):
    """Each range is a few numbers, among them those at which a general formula tends to fail."""
    return st.fixed_dictionaries({name: fractions(text) for name, text in ranges.items()})


def several(strategy):
    """Many questions share a model, so that its oracle is prepared once."""
    return st.lists(strategy, min_size=12, max_size=12)
