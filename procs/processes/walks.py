"""Sums of independent steps, and their kin."""

from __future__ import annotations

from typing import Any, ClassVar

import sympy
from sympy import S

from procs.errors import ModelError
from procs.formulas.nodes import AllOf, AtMost, Point, Select, components, is_whole
from procs.formulas.requirements import Requirement, positive, probability
from procs.formulas.symbols import State
from procs.formulas.trees import contains
from procs.language import distributions
from procs.language.chain import Chain
from procs.language.distributions import Bernoulli
from procs.language.expressions import Expression, whole_number
from procs.language.process import Process
from procs.language.rules import Rules
from procs.language.starts import Start, read_start
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw, Fresh, Once, redraw
from procs.laws.lattice import Choice
from procs.laws.sums import sum_of_copies
from procs.model.dynamics import Flow, Jump, Source, Stepping, World
from procs.processes.stating import become, demand, parameter

_MOST_DIMENSIONS = 64


class RandomWalk(Chain):
    """Steps of +1 with probability p and −1 otherwise; or steps with the law `step`; or to one of 2·dim neighbours."""

    def __init__(self, p: Any = None, start: Any = None, *, step: Any = None, dim: Any = None) -> None:
        if p is not None and step is not None:
            raise ModelError("give RandomWalk either p or step=, not both.")
        begin = read_start(0 if start is None else start, type(self))
        size = len(begin.values) if dim is None else whole_number("dim", dim)
        if step is not None:
            steps = distributions.law("step", step)
        elif size == 1:
            steps = distributions.law(
                "step", 2 * Bernoulli(parameter("p", S.Half if p is None else p, probability)) - 1
            )
        elif p is None and size <= _MOST_DIMENSIONS:
            steps = _to_a_neighbour(size)
        else:
            raise ModelError(
                f"a walk to a neighbour has no p, and at most {_MOST_DIMENSIONS} dimensions. Give its steps with step=."
            )
        moves = components(steps.formula)
        if start is None and len(moves) > 1:
            begin = read_start([0] * len(moves), type(self))
        if steps.labels is not None or len(moves) != len(begin.values) or (dim is not None and size != len(moves)):
            raise ModelError(
                f"each step must be {len(begin.values) if dim is None else size} number(s), as many as start has."
            )
        rules = Rules.over(begin.fields)
        rules.worlds.append(steps.world)
        become(self, rules, begin, Stepping(tuple(x + move for x, move in zip(rules.coordinates, moves, strict=True))))

    _members: ClassVar[tuple[str, ...]] = ("rescaled",)

    def rescaled(self, m: Any) -> Process:
        """A walk with these steps, joined by straight lines, with time in units of 1/m and space in units of 1/√m."""
        (source,), scale = self.world.sources, parameter("m", m, positive)
        if len(source.coordinates) > 1 or source.start is None:
            raise ModelError("rescaled() needs a walk on a line.")
        place, slope, due = State.new(), State.new("slope"), State.new("next knot")
        steep = redraw(
            source.dynamics.formulas[0] - source.coordinates[0], lambda draw: draw.is_fresh, Fresh
        ) * sympy.sqrt(scale.formula)
        start = (
            source.start[0] / sympy.sqrt(scale.formula),
            redraw(steep, lambda draw: draw.is_fresh, Once),
            1 / scale.formula,
        )
        flow = Flow((slope, S.Zero, S.Zero), scheduled=(Jump(due, (place, steep, due + 1 / scale.formula)),))
        return Process._of(
            place,
            World.join([World((Source((place, slope, due), start, flow),), self.world.requirements), scale.world]),
        )


def _to_a_neighbour(size: int) -> Expression:
    way = Choice.fresh(*[sympy.Rational(1, 2 * size)] * (2 * size))
    return Expression(
        Point(*(Select(way, *((k // 2 == axis) * (-1) ** k for k in range(2 * size))) for axis in range(size)))
    )


class IID(Process):
    """Independent draws X[1], X[2], …; there is no X[0]."""

    def __init__(self, law: Any) -> None:
        draws = distributions.law("law", law)
        rules = Rules.over(draws.fields)
        values = components(draws.formula)
        become(self, rules, Start((S.NaN,) * len(values), draws.fields, draws.world), Stepping(values), draws.labels)


class Branching(Chain):
    """Galton and Watson's process: each member of a generation has an independent number of children."""

    def __init__(self, offspring: Any, start: Any = 1) -> None:
        children, begin = distributions.law("offspring", offspring), read_start(start, type(self))
        if children.labels is not None or children.fields or begin.fields:
            raise ModelError("Branching needs a law of whole numbers for offspring, and one number for start.")
        rules = Rules.over(())
        rules.worlds.append(children.world)
        counts = [("a number of children", value) for _, (value,) in outcomes([children.formula], 2000)]
        for name, count in [*counts, ("start", begin.values[0])]:
            if contains(count, Draw) and not (count.is_integer and count.is_nonnegative):
                raise ModelError(f"{name} must be one of 0, 1, 2, …, and {count} can be something else.")
            demand(rules, [Requirement(name, count, AllOf(AtMost(0, count), is_whole(count)), "be one of 0, 1, 2, …")])
        generation = sum_of_copies(children.formula, rules.coordinates[0], Fresh)
        if generation is None:
            raise ModelError(
                "offspring must have at most 64 values, or be Poisson, binomial, geometric or negative binomial."
            )
        become(self, rules, begin, Stepping((generation,)))
