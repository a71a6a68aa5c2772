"""The mean of a variable, by listing states and solving in floating point."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator

import numpy as np
from sympy import Expr

from procs.arrays import Floats
from procs.errors import Declined
from procs.formulas.nodes import is_condition
from procs.formulas.numbers import to_float
from procs.formulas.trees import contains, find
from procs.laws.draw import MISSED_BY_BULK
from procs.laws.lattice import Row
from procs.model.dynamics import World
from procs.model.killing import unless_negative, with_killing
from procs.model.lowering import lower
from procs.model.messages import MAY_NEVER_COME, NO_VALUE
from procs.model.monitors import First, InTheLimit
from procs.model.phases import numerically
from procs.model.query import Density
from procs.model.stages import Staged, staged
from procs.numeric.absorption import Absorption, Mask
from procs.numeric.expansion import Expansion, expansion
from procs.numeric.exploring import MOST_STATES, Explorer, Graph, moved_once, padded
from procs.numeric.forward import SMALL_MASS, Forward
from procs.numeric.linear import EPSILON, TINY
from procs.numeric.long_run import limit_mean
from procs.numeric.transient import carried
from procs.numeric.truncation import Number, Partial, is_past_landmarks, settled

_LOOK_AHEAD = {4**2: 4**5, 4**4: 4**8, 4**6: MOST_STATES}
_LAST_LOOK = 4**7
_NEAR_OVERFLOW = 1e200  # beside values this large, an infinite one may be finite in truth
_RARE = 1e-20  # a mean this far below a payoff may rest on paths that uniformisation leaves out at first
_OVERFLOW = "a number in it is beyond the range of a float"
_MOST_WORK_IN_PARTS = 2.5e6  # past this, a part four times as large is not tried


def mean(value: Expr, world: World, tolerance: float = 1e-9) -> Number:
    """`tolerance` is for rates that change with the clock, where precision costs time."""
    if contains(value, Density):
        raise Declined("it needs a density")
    if (killed := with_killing(value, world)) is not None:
        with unless_negative():
            return mean(*killed, tolerance)
    is_limit = contains(value, InTheLimit)
    problem = Problem(
        staged(lower([value], world).without_unused(), numerically, with_rewards=not is_limit, with_clock=not is_limit),
        tolerance,
    )
    if is_limit and len(problem.staged.stages) > 1:
        raise Declined("its rule changes at a fixed time")
    attempt = (lambda limit: limit_mean(problem.staged, *problem.first_graph(limit))) if is_limit else problem.attempt
    return settled(
        attempt,
        problem.limits(),
        is_condition(value),
        MAY_NEVER_COME if contains(value, First) else NO_VALUE,
    )


class Problem:
    def __init__(self, whole: Staged, tolerance: float = 0.0) -> None:
        self.staged, self.work = whole, 0.0
        self.expansion = functools.cache(self._expansion)
        self.forward = None if whole.clock is None else Forward(whole, self.expansion, tolerance)
        nowhere, certain = np.zeros((1, len(whole.states))), np.eye(1, len(whole.monomials))
        self.firsts, self.masses = moved_once(whole, expansion(whole, [whole.begin], None), nowhere, certain, False)
        self.explorer = Explorer(whole, self.expansion(0), self.firsts)

    def _expansion(self, number: int) -> Expansion:
        stage = self.staged.stages[number]
        return expansion(self.staged, stage.moves if stage.done != 1 else (), stage)

    def depth(self, number: int) -> int:
        length = self.staged.stages[number].length
        return 2**62 if self.staged.system.is_continuous or length.is_infinite else int(min(length, 2**62))

    def limits(self) -> Iterator[int]:
        """Sizes to cut the states at.

        Listing is cheap beside solving, so it looks ahead for whether a cut is needed at all.
        """
        if self.forward is not None:
            yield from self.forward.limits(self.firsts)
            return
        scout = Explorer(self.staged, self.expansion(0), self.firsts)
        graph = scout.grow(max(4, len(self.firsts)), self.depth(0))
        listed = max((row.table.size for row in find(Row, *self.staged.system.formulas)), default=0)
        for limit in (4**k for k in range(2, 10)):
            # While some number in the model lies beyond the frontier, the states may yet turn out to be finitely many.
            while graph.expanded < max(listed, _LOOK_AHEAD.get(limit, 0)) and not is_past_landmarks(self.staged, graph):
                if (
                    graph.expanded
                    == (graph := scout.grow(min(4 * graph.expanded, MOST_STATES), self.depth(0))).expanded
                ):
                    break
            if self.is_whole(graph):
                self.explorer = scout
                yield MOST_STATES
                return
            if not graph.frontier.any() and limit < min(4 * len(graph), 4**9):
                continue  # the later stages start from all these states, so a smaller cut would show nothing
            yield limit
            if self.work > _MOST_WORK_IN_PARTS:
                with contextlib.suppress(Declined):  # a larger part is not worth its work, but the whole may be near
                    if self.is_whole(scout.grow(max(graph.expanded, _LAST_LOOK), self.depth(0))):
                        self.explorer = scout
                        yield MOST_STATES
                return
        if self.staged.stages[0].length.is_finite:
            yield MOST_STATES

    def is_whole(self, graph: Graph) -> bool:
        return not graph.frontier.any() and all(stage.done == 1 for stage in self.staged.stages[1:])

    def first_graph(self, limit: int) -> tuple[Graph, Floats]:
        graph = self.explorer.grow(0 if self.forward else max(limit, len(self.firsts)), self.depth(0))
        self.count(graph)
        return graph, padded(self.masses, len(graph))

    def count(self, graph: Graph) -> None:
        solving = min(len(graph) * graph.widest**2, len(graph) ** 3) / 300 * (self.staged.stages[-1].done != 1)
        self.work += len(graph.targets) + 20 * len(graph) + solving

    def attempt(self, limit: int) -> Partial:
        total = self.total(limit, is_deep=False)
        if total.is_cut_short and total.size < _RARE * total.largest:
            total = self.total(limit, is_deep=True)
        return total.partial()

    def total(self, limit: int, is_deep: bool) -> _Total:
        stages, is_continuous = self.staged.stages, self.staged.system.is_continuous
        total = _Total(self.forward.tolerance if self.forward else 0.0, is_deep)
        graph, masses = self.first_graph(limit)
        for number, stage in enumerate(stages[:-1]):
            if self.forward is not None:
                graph, masses = total.follow(self.forward, number, graph, masses, limit)
            else:
                masses = total.run_for(graph, masses, to_float(stage.length), is_continuous)
            # Then the frontier is only reached at the last step.
            is_whole = not is_continuous and graph.expanded < limit
            gone = graph.out_of_range if is_whole else graph.frontier
            total.lose_in_time(self.staged, graph, float(masses[gone, 0].sum()))
            going = ~gone & (masses[:, 0] > 0)
            if not going.any():
                return total
            states, masses = graph.states[going], masses[going]
            if (entry := stages[number + 1].entry) is not None:
                states, masses = moved_once(self.staged, expansion(self.staged, [entry], None), states, masses, True)
            graph = Explorer(self.staged, self.expansion(number + 1), states).grow(
                limit + len(states), self.depth(number + 1)
            )
            self.count(graph)
            masses = padded(masses, len(graph))
        if self.forward is None or graph.ended.all():
            total.run_to_the_end(self.staged, graph, masses)
        else:
            graph, masses = total.follow(self.forward, len(stages) - 1, graph, masses, limit)
            total.lose_in_time(self.staged, graph, float(masses[graph.frontier, 0].sum()))
        return total


class _Total:
    def __init__(self, tolerance: float, is_deep: bool) -> None:
        self.value = self.size = self.error = self.lost = 0.0
        self.is_deep = is_deep
        self.is_cut_short = False  # whether the rare paths with very many jumps may have been left out
        self.largest = 1.0  # of the payoffs, or 1
        self.drift = 8 * EPSILON + 10 * tolerance  # the relative error of the masses
        self.blur = 10 * tolerance * SMALL_MASS  # and their absolute error
        self.spill = 0.0  # and a share of their total that may be in the wrong states
        self.unbounded: set[float] = set()
        self.unbounded_if_lost: set[float] = set()
        self.is_past_landmarks = True

    def payoffs(self, graph: Graph, count: int, ends: Mask) -> Floats:
        """The finite ones; the others are noted, and count as 0."""
        payoffs = np.stack([graph.payoff(k) for k in range(count)], axis=1)
        odd = ends & ~np.isfinite(payoffs[:, 0])
        self.largest = max(self.largest, largest := np.abs(payoffs[np.isfinite(payoffs)]).max(initial=0))
        if odd.any() and largest > _NEAR_OVERFLOW:
            raise Declined(_OVERFLOW)
        self.unbounded |= set(np.unique(payoffs[odd & ~graph.frontier, 0]).tolist())
        self.unbounded_if_lost |= set(np.unique(payoffs[odd & graph.frontier, 0]).tolist())
        return np.where((ends & ~odd)[:, None], payoffs, 0.0)

    def pay(self, graph: Graph, masses: Floats, ends: Mask) -> None:
        payoffs = self.payoffs(graph, masses.shape[1], ends)
        terms = payoffs * masses
        self.error += self.blur * np.abs(payoffs).sum() + self.spilt(payoffs, masses)
        self.value, self.size = self.value + terms.sum(), self.size + np.abs(terms).sum()

    def spilt(self, payoffs: Floats, masses: Floats) -> float:
        return float(self.spill and self.spill * np.abs(payoffs).max(axis=0) @ np.abs(masses).sum(axis=0))

    def without_ended(self, graph: Graph, masses: Floats) -> Floats:
        """The masses that are left once the paths that have ended are paid."""
        self.pay(graph, masses, graph.ended & (masses[:, 0] > 0))
        return np.where(graph.ended[:, None], 0.0, masses)

    def follow(self, forward: Forward, number: int, graph: Graph, masses: Floats, limit: int) -> tuple[Graph, Floats]:
        """The states and masses that go on from a stage whose rates change with the clock."""
        graph, masses, mistimed = forward.carried(number, graph.states, masses, limit)
        self.blur += mistimed
        return graph, self.without_ended(graph, masses)

    def run_for(self, graph: Graph, masses: Floats, length: float, is_continuous: bool) -> Floats:
        """The masses that go on to the next stage.

        A stage's last step lands at the next one's first time, so it is for that one to say which paths end there.
        """

        def moved(masses: Floats, span: float) -> Floats:
            if not span:
                return masses
            masses, drift, spill = carried(graph, masses, span, is_continuous, self.is_deep)
            if np.isnan(masses[:, 0]).any():  # then no path would seem to go on
                raise Declined(_OVERFLOW)
            self.drift, self.spill = self.drift + drift, self.spill + spill
            self.is_cut_short |= is_continuous and not spill
            return masses

        if not length or not graph.ended.any():
            return moved(masses, length)
        last = 0 if is_continuous else 1
        return moved(self.without_ended(graph, moved(masses, length - last)), last)

    def lose(self, whole: Staged, graph: Graph, mass: float) -> None:
        self.lost += mass
        self.error += 1e6 * MISSED_BY_BULK * graph.expansion.is_cut
        self.is_past_landmarks &= not mass or is_past_landmarks(whole, graph)

    def lose_in_time(self, whole: Staged, graph: Graph, mass: float) -> None:
        self.lose(whole, graph, mass)
        self.is_past_landmarks &= self.lost < 1e-9  # in a fixed time no path escapes: the part is just too small

    def run_to_the_end(self, whole: Staged, graph: Graph, masses: Floats) -> None:
        if graph.ended.all():
            self.pay(graph, masses, graph.ended)
            return
        absorption = Absorption(graph, masses)
        payoffs = self.payoffs(graph, masses.shape[1], absorption.is_end)
        if not self.unbounded:
            value, error = absorption.mean(payoffs)
            error += self.spilt(payoffs, masses)
            self.value, self.size, self.error = self.value + value, self.size + abs(value), self.error + error
            self.lose(whole, graph, absorption.chance(graph.frontier))

    def partial(self) -> Partial:
        if not math.isfinite(self.value):
            raise Declined(_OVERFLOW)
        error = self.error + self.drift * self.size + TINY * bool(self.lost)
        sets = frozenset(self.unbounded), frozenset(self.unbounded_if_lost)
        return Partial(float(self.value), float(error), self.lost, *sets, self.is_past_landmarks)
