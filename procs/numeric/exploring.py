"""The states that a stage can reach, as arrays."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from procs.arrays import Floats, Wholes
from procs.compiling.evaluation import mended
from procs.errors import Declined
from procs.model.stages import Staged
from procs.numeric.compiled import search
from procs.numeric.compiled.search import ENDED, EVIDENCE, EXPANDED, FAULT, FIRST_PAYOFF, FOUND, Places
from procs.numeric.expansion import Expansion

MOST_STATES = 2**22
_MOST_NUMBERS = 2**26  # on the edges: half a gigabyte
_MOST_FROM_A_STATE = 2**22
_MOST_IN_A_PART = 2**24
_BETWEEN_PAUSES = 2**16  # states, after which Python gets to see a Ctrl-C
TOO_LARGE = "it has too many states or moves to hold in memory"


@attrs.frozen(eq=False, slots=False)
class Graph:
    """States in the order in which they were found.

    Those from `expanded` on are the frontier: their moves are not known.
    """

    states: Floats
    expanded: int
    facts: Floats
    starts: Wholes
    targets: Places
    numbers: Floats
    expansion: Expansion
    widest: int  # the most states at one distance from the start

    def __len__(self) -> int:
        return len(self.states)

    @functools.cached_property
    def ended(self) -> NDArray[np.bool_]:
        return self.facts[:, ENDED] > 0

    @functools.cached_property
    def frontier(self) -> NDArray[np.bool_]:
        return ((np.arange(len(self)) >= self.expanded) & ~self.ended) | self.out_of_range

    @property
    def out_of_range(self) -> NDArray[np.bool_]:
        return self.facts[:, ENDED] < 0

    def payoff(self, monomial: int) -> Floats:
        rough, payoffs = self.facts[:, FIRST_PAYOFF + monomial], self.expansion.payoffs
        return mended(payoffs[monomial], self.expansion.grains, self.states.T, rough)

    def weights(self, pair: tuple[int, int] = (0, 0)) -> Floats:
        """Of each edge, from one monomial to another. It may be the graph's own array."""
        plain, varying = self.numbers[:, 0], self.expansion.varying
        if pair in varying:
            return plain * self.numbers[:, 1 + varying.index(pair)]
        factor = self.expansion.steady.get(pair, 0.0)
        return np.ascontiguousarray(plain) if factor == 1 else plain * factor

    def matrix(self, pair: tuple[int, int] = (0, 0)) -> Any:
        """A copy of the weights, with duplicates not yet added up."""
        return self.sharing(self.weights(pair)).copy()

    def sharing(self, weights: Floats) -> Any:
        """A matrix on the graph's own arrays, only to multiply by: SciPy's other routines may sort them in place."""
        return csr_array((weights, self.targets, self.starts.astype(np.int32)), shape=(len(self), len(self)))

    def growth(self, pair: tuple[int, int]) -> Floats:
        if pair not in self.expansion.growth:
            return np.zeros(len(self))
        rates = self.facts[:, self.facts.shape[1] - len(self.expansion.growth) + self.expansion.growth.index(pair)]
        return np.where(self.ended | self.frontier, 0.0, rates)


class Explorer:
    """Grows a graph from some first states, and can be asked to grow it further."""

    def __init__(self, staged: Staged, expansion: Expansion, firsts: Floats, has_state: bool = True) -> None:
        self.staged, self.expansion, self.has_state = staged, expansion, has_state
        self.inputs = expansion.inputs.as_array()
        self.states, self.starts = firsts, np.zeros(1, np.int64)
        self.facts = np.zeros((0, FIRST_PAYOFF + len(staged.monomials) + len(expansion.growth)))
        self.targets, self.numbers = np.zeros(1024, np.int32), np.zeros((1024, 1 + len(expansion.varying)))
        self.moves = np.zeros((256, firsts.shape[1] + self.numbers.shape[1]))
        self.progress = np.array([len(firsts), 0, 0, len(firsts), len(firsts)], np.int64)
        self.make_room_for(max(1024, 2 * len(firsts)))

    def make_room_for(self, count: int) -> None:
        self.states, self.facts, self.starts = (
            _grown(self.states, count),
            _grown(self.facts, count),
            _grown(self.starts, count + 1),
        )
        self.table = np.full(2 ** int(count).bit_length() * 2, -1, np.int32)
        search.index(self.states, self.progress[FOUND], self.table)

    def grow(self, limit: int, deepest: int = 2**62) -> Graph:
        """With at most `limit` states expanded, none of them `deepest` or more moves away."""
        progress = self.progress
        while True:
            pause = min(limit, progress[EXPANDED] + max(64, _BETWEEN_PAUSES * 256 // len(self.moves)))
            arrays = self.states, self.table, self.facts, self.starts, self.targets, self.numbers, self.moves
            status = self.expansion.inputs.run(
                search.search, self.expansion.address, self.inputs, *arrays, progress, pause, deepest
            )
            if (
                limit < MOST_STATES
                and status != search.PAUSED
                and self.starts[progress[EXPANDED]] + len(self.moves) > _MOST_IN_A_PART
            ):
                raise Declined(TOO_LARGE)
            if status == search.FAILED:
                self.fail(progress[EXPANDED])
            elif status == search.NEEDS_STATES:
                self.make_room_for(len(self.states) * (4 if len(self.states) < 2**17 else 2))
            elif status == search.NEEDS_EDGES:
                # Room that is never written costs nothing, and each copy does.
                factor = max((k for k in (8, 64) if k * self.numbers.size <= _MOST_NUMBERS), default=2)
                length = len(self.targets) * factor
                self.targets, self.numbers = (_grown(array, length) for array in (self.targets, self.numbers))
            elif status == search.NEEDS_ROOM:
                if len(self.moves) > _MOST_FROM_A_STATE:
                    raise Declined("one step of it has too many outcomes to list")
                self.moves = _grown(self.moves, 4 * len(self.moves))
            elif progress[EXPANDED] < pause or pause == limit:
                break
        found, expanded = progress[FOUND], progress[EXPANDED]
        search.describe(self.expansion.address, self.inputs, self.states, self.facts, expanded, found)
        edges = self.starts[expanded]
        starts = np.concatenate([self.starts[:expanded], np.full(found + 1 - expanded, edges)])
        parts = self.facts[:found], starts, self.targets[:edges], self.numbers[:edges]
        return Graph(self.states[:found], int(expanded), *parts, self.expansion, int(progress[search.WIDEST]))

    def fail(self, number: int) -> None:
        state, facts = self.states[number], self.facts[number]
        described = self.staged.system.describe(dict(zip(self.staged.states, state.tolist(), strict=True)))
        raise self.expansion.checks[int(facts[FAULT]) - 1].error(
            float(facts[EVIDENCE]), f" in state {described}" * self.has_state
        )


def _grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    if length * max(1, array[:1].size) > _MOST_NUMBERS:
        raise Declined(TOO_LARGE)
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def moved_once(
    staged: Staged, expansion: Expansion, states: Floats, masses: Floats, has_state: bool
) -> tuple[Floats, Floats]:
    """The states after one move, and their masses (states × monomials)."""
    graph = Explorer(staged, expansion, states, has_state).grow(len(states))
    before, after = _grown(masses, len(graph)), np.zeros((len(graph), masses.shape[1]))
    for old, new in [(0, 0), *expansion.pairs]:
        after[:, new] += before[:, old] @ graph.matrix((old, new))
    return graph.states[after[:, 0] > 0], after[after[:, 0] > 0]


def padded(masses: Floats, count: int) -> Floats:
    return np.pad(masses, ((0, count - len(masses)), (0, 0)))
