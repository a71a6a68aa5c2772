"""Processes that count events."""

from __future__ import annotations

from typing import Any, ClassVar, Self, Unpack

from sympy import Expr, S

from procs.errors import ModelError
from procs.formulas.nodes import Equal
from procs.formulas.operations import is_list
from procs.formulas.requirements import not_negative, positive, probability, whole
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, linear_parts
from procs.language.distributions import Bernoulli, law
from procs.language.expressions import Expression, constant, required
from procs.language.mixtures import with_rest
from procs.language.process import Process, first
from procs.language.rules import Rules
from procs.language.variables import RandomVariable, variable
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw, Once, redraw
from procs.laws.lattice import Choice
from procs.model.dynamics import Flow, Jump, Source, World
from procs.model.monitors import At, LastEvent, Marked, Observation, at
from procs.processes import fits
from procs.processes.fitted import Fittable
from procs.processes.stating import parameter
from procs.tables.options import EventOptions


class Counting(Process):
    """A count from 0. The count at time t includes an event at t. Each call that marks the events marks them afresh."""

    _members: ClassVar[tuple[str, ...]] = ("arrival", "thin", "split", "compound")

    def _count_with(self, source: Source, *worlds: World) -> None:
        Expression.__init__(self, source.coordinates[0], World.join([World((source,)), *worlds]))

    def __add__(self, other: Any) -> Any:
        """Independent counts whose events cannot coincide add up to a count: their superposition."""
        total = super().__add__(other)
        if not isinstance(other, Counting) or len(total.world.sources) < len(self.world.sources + other.world.sources):
            return total
        may_coincide = sum(bool(source.dynamics.scheduled) for source in total.world.sources) > 1
        return total if may_coincide else Counting._bare(total.formula, total.world)

    def arrival(self, k: Any) -> RandomVariable:
        """The time of event number k; the first is number 1.

        `N.arrival(N[t] + 1)` is the first after t, and `N.arrival(N[t])` the last up to t, or 0 if there is none.
        """
        name = "the number of an arrival"
        number = variable(name, k)
        for time in dict.fromkeys(seen.args[1] for seen in find(At, number.formula, skip=Observation)):
            ahead = RandomVariable._of(number.formula - at(self.formula, time), number.world)
            if ahead.formula == 0:
                return RandomVariable._of(at(LastEvent(self.formula), time), World.join([self.world, number.world]))
            if not contains(ahead.formula, Observation):
                more = parameter(f"what is added to the count in {name}", ahead, positive, whole)
                return first(self >= self.stop(RandomVariable._of(time, number.world)) + more)
        return first(self >= parameter(name, k, positive, whole))

    def thin(self, p: Any) -> Counting:
        """The count of the events that are kept, each with probability p."""
        kept = law("p", Bernoulli(parameter("p", p, probability)))
        return Counting._bare(Marked(self.formula, kept.formula), World.join([self.world, kept.world]))

    def split(self, *probabilities: Any) -> tuple[Counting, ...]:
        """One count for each kind of event. The probabilities total 1."""
        chances = with_rest(
            probabilities[0] if len(probabilities) == 1 and is_list(probabilities[0]) else probabilities
        )
        kind = Choice.fresh(*(constant("a probability", chance).formula for chance in chances))
        world = required(World.join([self.world, *(chance.world for chance in chances)]), *kind.requirements())
        return tuple(Counting._bare(Marked(self.formula, Equal(kind, k)), world) for k in range(len(chances)))

    def compound(self, size: Any) -> Process:
        """The total of an independent size for each event."""
        sizes = law("size", size)
        if sizes.labels is not None or sizes.fields:
            raise ModelError("size must be a law of single numbers.")
        return Process._of(Marked(self.formula, sizes.formula), World.join([self.world, sizes.world]))


class PoissonProcess(Fittable, Counting):
    """Events at a rate, which may depend on `t` or be a random variable."""

    def __init__(self, rate: Any) -> None:
        clock, count = Rules({}), State.new()
        formula = clock.formula("rate", rate)
        source = Source((count,), (S.Zero,), Flow((S.Zero,), (), (Jump(formula, (count + 1,)),)))
        self._count_with(source, required(clock.world, not_negative("rate", formula)))

    @classmethod
    def fit(cls, data: Any, **options: Unpack[EventOptions]) -> Self:
        """The likeliest steady rate for times of events, gaps between them, or counts for each period."""
        return cls._from_fit(fits.poisson(data, options))


class RenewalProcess(Fittable, Counting):
    """Events with independent gaps between them, all of one law."""

    def __init__(self, gap: Any) -> None:
        gaps = law("gap", gap)
        if gaps.labels is not None or gaps.fields:
            raise ModelError("gap must be a law of single numbers.")
        lengths = [length for _, (length,) in outcomes([gaps.formula], 2000)]
        if not any(lengths) or any(map(_can_be_negative, lengths)):
            raise ModelError("a gap must never be negative, and must not always be 0.")
        count, due = State.new(), State.new("next event")
        flow = Flow((S.Zero, S.Zero), scheduled=(Jump(due, (count + 1, due + gaps.formula)),))
        source = Source((count, due), (S.Zero, redraw(gaps.formula, lambda draw: draw.is_fresh, Once)), flow)
        self._count_with(source, required(gaps.world, *(not_negative("a gap", length) for length in lengths)))

    @classmethod
    def fit(cls, data: Any, *, law: Any = "Gamma", **options: Unpack[EventOptions]) -> Self:
        """The likeliest gaps for times of events. `law` is Gamma, Exponential, Weibull or LogNormal."""
        return cls._from_fit(fits.renewal(data, law, options))


class Hawkes(Fittable, Counting):
    """Events that excite more: the rate is baseline + Σ jump·exp(−decay·age), over the events so far."""

    def __init__(self, baseline: Any, jump: Any, decay: Any) -> None:
        base, rise = parameter("baseline", baseline, not_negative), parameter("jump", jump, not_negative)
        fading = parameter("decay", decay, positive)
        count, excess = State.new(), State.new("excitement")
        event = Jump(base.formula + excess, (count + 1, excess + rise.formula))
        source = Source((count, excess), (S.Zero, S.Zero), Flow((S.Zero, -fading.formula * excess), (), (event,)))
        self._count_with(source, base.world, rise.world, fading.world)

    @classmethod
    def fit(cls, data: Any, **options: Unpack[EventOptions]) -> Self:
        """The likeliest baseline, jump and decay for times of events."""
        return cls._from_fit(fits.hawkes(data, options))


def _can_be_negative(length: Expr) -> bool:
    line = linear_parts(length, find(Draw, length, skip=Draw))
    if line is None or not line[0]:
        return False
    least = (slope * draw.support()[bool(slope.is_negative)] for draw, slope in line[0].items())
    return bool((line[1] + sum(least)).is_extended_negative)
