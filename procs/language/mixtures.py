"""Laws that are given as lists of values with their probabilities, of which one may be "rest"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy

from procs.errors import ModelError
from procs.formulas.nodes import Point, Select
from procs.formulas.operations import is_list
from procs.language.expressions import (
    Expression,
    constant,
    required,
    resolved,
)
from procs.language.variables import RandomVariable
from procs.laws import lattice
from procs.model.dynamics import World


def is_rest(weight: Any) -> bool:
    return isinstance(weight, str) and weight.strip().lower() == "rest"


def with_rest(weights: Sequence[Any]) -> list[Expression]:
    """Probabilities, of which one may be "rest"."""
    rests = [k for k, weight in enumerate(weights) if is_rest(weight)]
    if len(rests) > 1:
        raise ModelError('only one probability can be "rest".')
    parts = [
        constant(f"probability number {k + 1}", 0 if k in rests else weight, of_a_law=True)
        for k, weight in enumerate(weights)
    ]
    for k in rests:
        parts[k] = Expression(1 - sympy.Add(*(part.formula for part in parts)))
    return parts


def pairs_in(name: str, pairs: Any, what: str) -> tuple[list[Any], list[Any]]:
    if not is_list(pairs) or not len(pairs) or not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        raise ModelError(f"{name} must be a list of ({what}) pairs.")
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def mixture(pairs: Any) -> RandomVariable:
    """The variable that takes each value with its probability. The values may be points, or variables themselves."""
    listed, weights = pairs_in("a law", pairs, "value, probability")
    chances = with_rest(weights)
    values = [
        [constant("a value", part, of_a_law=True) for part in (value if is_list(value) else [value])]
        for value in map(resolved, listed)
    ]
    if len(set(map(len, values))) > 1:
        raise ModelError("the values of a law must all have the same number of coordinates.")
    choice = lattice.Choice.once(*(chance.formula for chance in chances))
    world = required(
        World.join(part.world for part in (*chances, *(p for value in values for p in value))), *choice.requirements()
    )
    columns = [Select(choice, *(part.formula for part in column)) for column in zip(*values, strict=True)]
    if len(columns) == 1:
        return RandomVariable._of(columns[0], world)
    return RandomVariable._of(Point(*columns), world, None, numbered_fields(len(columns)))


def numbered_fields(count: int) -> tuple[str, ...]:
    return tuple(f"x{k}" for k in range(1, count + 1))
