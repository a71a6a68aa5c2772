"""Searching for a parameter by solving the question at one value after another."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sympy import Expr

from procs.errors import ModelError, NoAnswer, Undefined
from procs.formulas.numbers import number, to_float
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.language import routes
from procs.language.answers import Answer
from procs.language.expressions import constant, resolved
from procs.language.questions import Question
from procs.language.sweeps import listed_values

_STRETCHES = 16  # of the range; two crossings in one stretch hide each other


def _answer_at(gap: Question, name: str, value: Any, keyword: str) -> Answer:
    try:
        return routes.deterministic(gap.subs(**{name: value}))
    except (ModelError, Undefined, NoAnswer) as refusal:
        reason = f"At {name} = {float(value):g}, {str(refusal).partition(' Call ')[0]}"
        raise type(refusal)(f"find() needs an answer everywhere in {keyword}=. {reason}") from None


def satisfying(name: str, test: Question, among: Any) -> list[Expr]:
    """The values on a list at which a comparison holds."""
    values = set(listed_values(name, resolved(among)))
    gap, kept = Question(test.formula.gap, test.world), []
    routes.require_values(gap.subs(**{name: max(values)}), "a search", NoAnswer)
    for value in sorted(values):
        answer = _answer_at(gap, name, value, "among")
        holds = test.formula.func(number(answer.value), 0)
        if not holds.is_Number or (answer.error and abs(answer.value) <= answer.error):
            raise NoAnswer(f"at {name} = {brief(value)} the two sides are too close for find() to tell them apart.")
        kept += [value] * int(holds)
    return kept


def crossings(name: str, gap: Question, between: Any) -> list[float]:
    """The values at which an answer passes 0, to ten digits at most."""
    from scipy.optimize import brentq

    @functools.cache
    def height(value: float) -> float:
        return float(_answer_at(gap, name, value, "between"))

    least, most = _ends(between)
    width = most - least
    routes.require_values(gap.subs(**{name: most}), "a search in floats", NoAnswer)
    inner = (_rounded(place, width) for place in np.linspace(least, most, _STRETCHES + 1)[1:-1].tolist())
    places = sorted({least, *inner, most})
    found = {place for place in places if height(place) == 0}
    for low, high in itertools.pairwise(places):
        if height(low) == height(high) == 0:
            raise NoAnswer(f"find() cannot list the values of {name}: a whole range of values does it.")
        if np.sign(height(low)) * np.sign(height(high)) < 0:
            # The arctangent keeps an infinite mean finite.
            tolerances = {"xtol": 1e-15 * width, "rtol": 1e-11, "maxiter": 2600}  # Brent's worst case is about 50²
            root = brentq(lambda value: math.atan(height(value)), low, high, **tolerances)
            if _passes_through(height, root, least, most):
                found.add(_rounded(root, width))
    return sorted(found)


def _passes_through(height: Callable[[float], float], root: float, least: float, most: float) -> bool:
    """The sign also changes at a jump or a pole, but there the answer is no nearer to 0 than on either side."""
    sides = (root + (most - least) * share for share in (-1e-3, 1e-3))
    return all(abs(height(root)) <= abs(height(side)) / 100 for side in sides if least <= side <= most)


def _rounded(value: float, width: float) -> float:
    """To a decimal that exact methods can use, with no digit finer than a search of this width can tell."""
    return round(float(f"{value:.10g}"), 14 - math.floor(math.log10(width))) + 0.0


def _ends(between: Any) -> list[float]:
    between = resolved(between)
    ends = [constant("between", end).formula for end in between] if is_list(between) else []
    floats = [to_float(end) for end in ends if end.is_number]
    if len(ends) != 2 or len(floats) != 2 or not 0 < floats[1] - floats[0] < math.inf:
        raise ModelError("between= needs two finite numbers, the lower first, as in between=(0.01, 2).")
    return floats
