"""The forward equation of a chain whose rates change with the clock."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy.integrate import solve_ivp

from procs.arrays import Floats
from procs.errors import Declined, ModelError
from procs.formulas.numbers import all_digits, to_float
from procs.model.stages import Staged
from procs.model.timetable import TOO_OFTEN, Course, course_of, curves, merged, scanned
from procs.numeric.expansion import Expansion
from procs.numeric.exploring import Explorer, Graph, padded
from procs.numeric.linear import EPSILON
from procs.numeric.transient import flow_matrix

Times = tuple[float, float]
SMALL_MASS = 1e-5  # below this, the tolerance is that of a mass of this size
_PROBES = 23  # times at which the moves are listed, since a rate may be 0 for a while
_FEWEST_STEPS = 32
_EVALUATIONS_IN_A_STEP = 16
_FEW_STATES = 4**8
_MOST_STARTS = 64  # states at which a function of both the time and the state is scanned
_STIFF = 2000  # jumps in the whole time, above which an implicit solver is the quicker
_MOST_WORK, _OVERHEAD = 1e8, 8000  # in edges, and what one listing costs beside them


class Cuts(NamedTuple):
    times: Floats  # with both ends of the stretch
    timing: float  # their relative error


@attrs.define(eq=False)
class Forward:
    """The clock is one of the states, and no move changes it. So the states are listed again for each time."""

    staged: Staged
    expansion: Callable[[int], Expansion]
    tolerance: float
    work: float = 0.0
    course_of: Callable[..., Course] = attrs.field(factory=lambda: functools.cache(course_of))  # each is scanned once

    def limits(self, firsts: Floats) -> Iterator[int]:
        """Sizes to cut the states at. There is no need to try small ones where all of them are few."""
        is_whole = not self.reachable(0, firsts, _FEW_STATES, next(self.stretches(0))).frontier.any()
        return (4**k for k in range(8 if is_whole else 2, 10))

    def stretches(self, number: int) -> Iterator[Times]:
        """Those of a stage. An endless one is followed over stretches that double."""
        lengths = [to_float(stage.length) for stage in self.staged.stages[: number + 1]]
        ends = [0, lengths[-1]] if math.isfinite(lengths[-1]) else [0, *(2**k for k in range(20))]
        return itertools.pairwise(sum(lengths[:-1]) + end for end in ends)

    def carried(self, number: int, states: Floats, masses: Floats, limit: int) -> tuple[Graph, Floats, float]:
        """The states at the end of a stage, of which the given ones come first; their masses; and how much mass the
        rounding of the cuts may have misplaced.
        """
        mistimed = 0.0
        for times in self.stretches(number):
            graph = self.reachable(number, states, limit, times)
            states, masses = graph.states, padded(masses, len(graph))
            cuts = self.cuts(number, states, times)
            for piece in itertools.pairwise(cuts.times.tolist()):
                before, masses = masses, self.followed(number, graph, masses, piece, cuts)
                mistimed += np.abs(masses - before).max() * 2 * cuts.timing * piece[1] / (piece[1] - piece[0])
            going = masses[~graph.ended & ~graph.frontier, 0].sum()
            if self.staged.stages[number].length.is_finite or going < self.tolerance * SMALL_MASS:
                return self.listed(number, states, times[1], graph.expanded), masses, mistimed
        raise Declined("its rates change with the time, and some of its paths go on for very long")

    def cuts(self, number: int, states: Floats, times: Times) -> Cuts:
        """A solver that sees both ends of each piece between them cannot step over a rush."""
        stage, clock = self.staged.stages[number], self.staged.clock
        assert clock is not None
        formulas = [*stage.growth.values()]
        for move in stage.moves:
            formulas += [move.rate, *move.to, *move.transfer.values()]
        rows = states[:_MOST_STARTS].tolist()
        starts = (dict(zip(self.staged.states, map(all_digits, row), strict=True)) for row in rows)
        found = [self.course_of(curve, clock, *times) for curve in curves(formulas, clock, starts)]
        if any(course.has_spike for course in found):
            raise Declined("a rate in it is unbounded, or peaks too briefly to follow")
        inner = merged(one for course in found for one in (course.landmarks, course.grades))
        if len(inner) * _EVALUATIONS_IN_A_STEP * _OVERHEAD > _MOST_WORK:
            raise Declined(TOO_OFTEN)
        timing = max((course.timing for course in found), default=EPSILON)
        return Cuts(np.array([times[0], *inner, times[1]]), timing)

    def listed(self, number: int, states: Floats, time: float, limit: int) -> Graph:
        states = np.where([state == self.staged.clock for state in self.staged.states], time, states)
        try:
            graph = Explorer(self.staged, self.expansion(number), states).grow(limit)
        except ModelError as fault:
            if self.staged.stages[number].length.is_infinite:
                raise Declined(f"its rates fail at time {time:.6g}, by which its paths may have ended") from None
            raise ModelError(f"{str(fault).removesuffix('.')} at time {time:.6g}.") from None
        self.work += len(graph.targets) + len(graph) + _OVERHEAD
        if self.work > _MOST_WORK:
            raise Declined("following its changing rates would take too long")
        return graph

    def reachable(self, number: int, states: Floats, limit: int, times: Times) -> Graph:
        while True:
            count, cuts = len(states), self.cuts(number, states, times).times
            is_brief = np.diff(cuts) < 2 * (times[1] - times[0]) / _PROBES
            for time in (*scanned(*times, _PROBES), *(cuts[:-1] + cuts[1:])[is_brief] / 2):
                states = (graph := self.listed(number, states, time, limit)).states
            if len(states) == count:
                return graph

    def followed(self, number: int, graph: Graph, masses: Floats, times: Times, cuts: Cuts) -> Floats:
        (begins, ends), length, longest = times, times[1] - times[0], np.ptp(cuts.times) / _FEWEST_STEPS
        # 1/√t has no value at 0. Beside a cut, rounding may already have turned a comparison.
        earliest = begins + 1e-20 * length if begins == 0 else begins * (1 + 2 * cuts.timing)
        latest = ends * (1 - 2 * cuts.timing)

        @functools.lru_cache(maxsize=4)
        def slopes(time: float) -> Any:
            inside = min(max(time, earliest), latest)
            if len(now := self.listed(number, graph.states, inside, graph.expanded)) > len(graph):
                raise Declined("some of its states can be reached only for a brief time")
            return flow_matrix(now, masses.shape[1], True).T

        probes = scanned(*times, min(math.ceil(length / longest), _PROBES))
        is_stiff = max(-slopes(time).diagonal().min() for time in probes) * length > _STIFF
        solution = solve_ivp(
            lambda time, vector: slopes(time) @ vector,
            times,
            masses.T.ravel(),
            t_eval=[ends],
            rtol=self.tolerance,
            atol=self.tolerance * SMALL_MASS,
            max_step=longest,
            first_step=min(length, longest) if begins else None,
            **({"method": "Radau", "jac": lambda time, _: slopes(time)} if is_stiff else {"method": "DOP853"}),
        )
        if not solution.success:
            raise Declined("its forward equation could not be followed")
        masses = solution.y[:, -1].reshape(-1, len(graph)).T
        masses[:, 0] = np.maximum(masses[:, 0], 0)
        return masses
