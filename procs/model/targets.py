"""The target of a sampler, read from its rule, and the region of it that the chain can reach."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.formulas.grain import Grain
from procs.formulas.logarithms import Log, logarithm, support_of
from procs.formulas.nodes import TRUE, AllOf, AtMost, Extreme, Less, Modulo, Select, Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, substitute
from procs.laws.draw import Draw
from procs.laws.regions import Box, bounding_box, is_convex
from procs.laws.sampling import Accept, Conditional
from procs.model.dynamics import Stepping, World
from procs.model.monitors import InTheLimit, Observation, is_random
from procs.model.proposals import independent_parts, stand_ins, ways

_UNSURE = "it is not clear which part of the target the proposals can reach"


@attrs.frozen
class Target:
    coordinates: tuple[State, ...]
    start: tuple[Expr, ...]
    height: Expr
    points: tuple[Expr, ...] | None  # the proposed ones; None for a sweep through the conditionals

    @property
    def proposal(self) -> dict[State, Expr] | None:
        return None if self.points is None else dict(zip(self.coordinates, self.points, strict=True))

    @classmethod
    def of(cls, world: World) -> Target | None:
        """None unless the world is one sampler, whose rule is fixed and whose coordinates are numbers."""
        if len(world.sources) != 1 or not isinstance((source := world.sources[0]).dynamics, Stepping):
            return None
        following, states = source.dynamics.following, source.coordinates
        if source.start is None or any(state.length for state in states) or mentions(sympy.Tuple(*following), [TIME]):
            return None
        if not all(draw.is_fresh for draw in find(Draw, *following)):
            return None
        if all(isinstance(value, Conditional) for value in following):
            return cls(states, source.start, following[0].weight(states[0]), None)
        moving = {state: value for state, value in zip(states, following, strict=True) if value != state}
        accepts = {value.args[0] if isinstance(value, Select) else None for value in moving.values()}
        if len(accepts) != 1 or not isinstance(accept := accepts.pop(), Accept):
            return None
        points = tuple(moving[state].args[2] if state in moving else state for state in states)
        return cls(states, source.start, accept.parameters[1], points)

    def asked(self, formula: Expr) -> Expr | None:
        """A formula of the limit, in the coordinates themselves; None if it holds anything else that is random."""
        limits = {InTheLimit(state): state for state in self.coordinates}
        is_plain = set(find(Observation | Draw, formula, skip=Observation)) <= set(limits)
        return substitute(formula, limits) if is_plain else None

    @property
    def log_height(self) -> Expr:
        return logarithm(self.height)

    @property
    def box(self) -> Box:
        return bounding_box(support_of(self.log_height), self.coordinates)

    @property
    def fence(self) -> Expr:
        """Bounds that the start and every proposal keep to, as on a ring. The target beyond them plays no part."""
        tests = []
        for x, start, point in zip(self.coordinates, self.start, self.points or (), strict=False):
            low, high = _range_of(point)
            tests += [
                test
                for test in (AtMost(low, x), AtMost(x, high))
                if not test.has(oo, -oo) and substitute(test, {x: start}) is TRUE
            ]
        return AllOf(*tests)

    @property
    def grains(self) -> list[int]:
        """For each coordinate, the least d for which d times it is always whole; 0 if there is none."""
        moves = self.proposal or dict.fromkeys(self.coordinates, S.Zero)
        grain = Grain.of_states({x: (start, moves[x]) for x, start in zip(self.coordinates, self.start, strict=True)})
        return list(map(grain, self.coordinates))

    @property
    def is_finite(self) -> bool:
        return all(self.grains) and all(end.is_finite for ends in self.box.values() for end in ends)

    @property
    def keeps_to_a_surface(self) -> bool:
        """Whether the proposals tie some real coordinates to others, as when they are shares that total 1."""
        if self.proposal is None or any(self.grains):
            return False
        to = stand_ins(self.coordinates)
        found = ((part, ways(part, to) or ()) for part in independent_parts(self.proposal) if len(part) > 1)
        return any(len(own) == 1 and own[0].spread != set(part) for part, own in found)

    def reach(self) -> Expr:
        """For proposals with a density: the condition on the points of the support that the chain can get to."""
        if self.proposal is None or any(self.grains) or any(map(is_random, self.start)):
            raise Declined(_UNSURE)
        to, start = stand_ins(self.coordinates), dict(zip(self.coordinates, self.start, strict=True))
        tests = []
        for part in independent_parts(self.proposal):
            found = ways(part, to)
            if found is None:
                if len(part) > 1 or any(draw.is_lattice for draw in find(Draw, *part.values())):
                    raise Declined(_UNSURE)
                self.require_one_piece()  # its steps are symmetric, or it would have had no Hastings ratio
            elif len(found) == 1 and found[0].spread == set(part):
                tests += [self.lasting(test, to, start) for test in AllOf.parts(found[0].possible)]
            elif not any(way.spread == set(part) and way.possible is TRUE for way in found):
                raise Declined(_UNSURE)
        region = substitute(AllOf(*tests), {new: old for old, new in to.items()})
        if substitute(region, start) is not TRUE:
            raise Declined(_UNSURE)
        return region

    def lasting(self, test: Expr, to: Mapping[State, Expr], start: Mapping[Expr, Expr]) -> Expr:
        """What a limit on one proposal leaves of the points that many proposals can reach."""
        if not mentions(test, self.coordinates):
            return test
        ratios = [new / old for old, new in to.items()]
        if isinstance(test, Less | AtMost) and -test.gap in ratios:  # scaling keeps a coordinate's sign
            return substitute(test, start)
        staying = sympy.expand_mul(substitute(test.gap, {new: old for old, new in to.items()}))
        if not isinstance(test, Less | AtMost) or not staying.is_negative or mentions(staying, self.coordinates):
            raise Declined(_UNSURE)
        self.require_one_piece()
        return TRUE

    def require_one_piece(self) -> None:
        """Short steps get everywhere in a support that is convex."""
        factors = (logged.args[0] for logged in find(Log, self.log_height))
        may_vanish = any(contains(one, Where | Extreme | Modulo | sympy.floor | sympy.sign) for one in factors)
        if may_vanish or not is_convex(support_of(self.log_height), self.coordinates):
            raise Declined(_UNSURE)


def _range_of(point: Expr) -> tuple[Expr, Expr]:
    if point.is_number:
        return point, point
    if isinstance(point, Modulo) and point.args[1].is_number and point.args[1] > 0:
        return S.Zero, point.args[1]
    if isinstance(point, Draw) and all(part.is_number for part in point.parameters):
        return point.support()
    if isinstance(point, Extreme):
        lows, highs = zip(*map(_range_of, point.args), strict=True)
        return point.func(*lows), point.func(*highs)
    return -oo, oo
