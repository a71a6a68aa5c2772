"""Sources of randomness: a state, its start, and how it moves."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import attrs
from sympy import Expr, S

from procs.errors import ModelError
from procs.formulas.requirements import Requirement, checked
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, nodes
from procs.laws.draw import Draw
from procs.model.monitors import Monitor

Change = Callable[[Expr], Expr]
Formulas = tuple[Expr, ...]

TWO_SUBSTITUTIONS = (
    "one process or variable appears here under two different substitutions. Call subs() on the whole question, "
    "or build a second, independent process."
)


@attrs.frozen
class Stepping:
    """Discrete time: each coordinate's next value, as a formula of the state, the time and fresh draws."""

    following: Formulas

    # It has none of a flow's parts, so a caller can ask about those without knowing the kind of time.
    noise: ClassVar[tuple[Formulas, ...]] = ()
    jumps: ClassVar[tuple[Jump, ...]] = ()
    scheduled: ClassVar[tuple[Jump, ...]] = ()

    @property
    def formulas(self) -> Formulas:
        return self.following

    def rewritten(self, change: Change) -> Stepping:
        return Stepping(tuple(map(change, self.following)))


@attrs.frozen
class Jump:
    rate: Expr
    to: Formulas


@attrs.frozen
class Flow:
    """Continuous time: dX = drift·dt + Σ noise[k]·dW_k, and jumps. Each tuple has one formula for each coordinate."""

    drift: Formulas
    noise: tuple[Formulas, ...] = ()
    jumps: tuple[Jump, ...] = ()
    scheduled: tuple[Jump, ...] = ()  # in place of a rate, each has the time at which it is next due

    @property
    def formulas(self) -> Formulas:
        jumping = (formula for jump in (*self.jumps, *self.scheduled) for formula in (jump.rate, *jump.to))
        return (*self.drift, *(loading for loadings in self.noise for loading in loadings), *jumping)

    def rewritten(self, change: Change) -> Flow:
        jumps, scheduled = (
            tuple(Jump(change(j.rate), tuple(map(change, j.to))) for j in kind) for kind in (self.jumps, self.scheduled)
        )
        noise = (tuple(map(change, row)) for row in self.noise)
        felt = tuple(row for row in noise if any(loading != 0 for loading in row))
        return Flow(tuple(map(change, self.drift)), felt, jumps, scheduled)

    def moves(self, position: int) -> bool:
        """Whether a coordinate changes between jumps."""
        return any(formulas[position] != 0 for formulas in (self.drift, *self.noise))


@attrs.frozen
class Source:
    """An independent Markov process. Its coordinates are symbols of its own, and they are its identity."""

    coordinates: tuple[State, ...]
    start: Formulas | None
    dynamics: Stepping | Flow
    labels: tuple[Any, ...] | None = None  # if its one coordinate is a position among these

    @property
    def is_continuous(self) -> bool:
        return isinstance(self.dynamics, Flow)

    @property
    def begins_late(self) -> bool:
        """Whether its first value comes at time 1, as that of a sequence of draws does."""
        return S.NaN in (self.start or ())

    @property
    def formulas(self) -> Formulas:
        return (*(self.start or ()), *self.dynamics.formulas)

    def rewritten(self, change: Change) -> Source:
        start = None if self.start is None else tuple(map(change, self.start))
        return Source(self.coordinates, start, self.dynamics.rewritten(change), self.labels)


_STILL = Source((State.fixed("still"),), (S.Zero,), Flow((S.Zero,)))  # it only shows that the time is continuous


def _runs_with_time(node: Expr) -> bool:
    return node == TIME or isinstance(node, Monitor)


@attrs.frozen
class World:
    """The sources that a formula may mention, and what its parameters must satisfy."""

    sources: tuple[Source, ...] = ()
    requirements: tuple[Requirement, ...] = attrs.field(default=(), converter=checked)

    @staticmethod
    def join(worlds: Iterable[World]) -> World:
        sources: dict[State, Source] = {}
        requirements: dict[Requirement, None] = {}
        for world in worlds:
            for source in world.sources:
                known = sources.setdefault(source.coordinates[0], source)
                if known is not source and known != source:
                    raise ModelError(TWO_SUBSTITUTIONS)
            requirements |= dict.fromkeys(world.requirements)
        return World(tuple(sources[key] for key in sorted(sources, key=lambda key: key.serial)), tuple(requirements))

    @property
    def formulas(self) -> Formulas:
        required = (requirement.holds for requirement in self.requirements)
        return (*(formula for source in self.sources for formula in source.formulas), *required)

    @property
    def is_continuous(self) -> bool:
        return any(source.is_continuous for source in self.sources)

    @property
    def is_mixed(self) -> bool:
        return len({source.is_continuous for source in self.sources}) > 1

    def requiring(self, requirements: Iterable[Requirement]) -> World:
        return World(self.sources, tuple(dict.fromkeys((*self.requirements, *requirements))))

    def rewritten(self, change: Change) -> World:
        requirements = checked(requirement.rewritten(change) for requirement in self.requirements)
        return World(tuple(source.rewritten(change) for source in self.sources), requirements)

    def behind(self, *formulas: Expr) -> World:
        """This world without the sources that the formulas do not mention. Continuous time stays continuous."""
        mentioned = set(nodes(*formulas))
        used = tuple(source for source in self.sources if not mentioned.isdisjoint(source.coordinates))
        if not used and self.is_continuous and not self.is_mixed and any(map(_runs_with_time, mentioned)):
            return World((_STILL,), self.requirements)
        return self if len(used) == len(self.sources) else World(used, self.requirements)

    def source_of(self, coordinate: Expr) -> Source:
        return next(source for source in self.sources if coordinate in source.coordinates)

    def replacing(self, source: Source) -> World:
        sources = (source if old.coordinates == source.coordinates else old for old in self.sources)
        return World(tuple(sources), self.requirements)


def check_identities(*formulas: Expr) -> None:
    draws = find(Draw, *formulas)
    if len({draw.identity for draw in draws}) < len(draws):
        raise ModelError(TWO_SUBSTITUTIONS)
