"""The communicating classes of a transition table, and their periods."""

from __future__ import annotations

import functools

import attrs
import numpy as np
from numpy.typing import NDArray

from procs.laws.table import TransitionTable

Positions = NDArray[np.int64]


@attrs.frozen(eq=False, slots=False)
class Classes:
    """Numbered in the order of their first states. A symbolic weight counts as above 0."""

    table: TransitionTable

    @functools.cached_property
    def numbers(self) -> Positions:
        """Each state's class."""
        if self.table.is_irreducible:
            return np.zeros(self.table.size, np.int64)
        from scipy.sparse import csgraph

        found = csgraph.connected_components(self.table.graph, connection="strong")[1]
        firsts = np.unique(found, return_index=True)[1]
        return np.argsort(np.argsort(firsts))[found]

    @functools.cached_property
    def members(self) -> list[Positions]:
        order = np.argsort(self.numbers, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.numbers[order])) + 1)

    @functools.cached_property
    def _edges(self) -> tuple[Positions, Positions]:
        possible = self.table.weights != 0
        return self.table.rows[possible], self.table.columns[possible]

    @functools.cached_property
    def is_closed(self) -> NDArray[np.bool_]:
        closed = np.ones(int(self.numbers.max()) + 1, bool)
        if len(closed) > 1:
            source, target = (self.numbers[ends] for ends in self._edges)
            closed[source[source != target]] = False
        return closed

    @functools.cached_property
    def _inner_edges(self) -> tuple[Positions, Positions]:
        source, target = self._edges
        inside = self.numbers[source] == self.numbers[target]
        return source[inside], target[inside]

    @functools.cached_property
    def depths(self) -> Positions:
        """Each state's distance from the first of its class."""
        from scipy.sparse import csgraph, csr_array

        graph = csr_array((np.ones(len(self._inner_edges[0])), self._inner_edges), shape=(self.table.size,) * 2)
        firsts = np.unique(self.numbers, return_index=True)[1]
        return csgraph.dijkstra(graph, indices=firsts, min_only=True).astype(np.int64)

    @functools.cached_property
    def periods(self) -> Positions:
        """Of each class; 0 for a state that can never return."""
        source, target = self._inner_edges
        periods = np.zeros(len(self.is_closed), np.int64)
        np.gcd.at(periods, self.numbers[source], self.depths[source] + 1 - self.depths[target])
        return periods
