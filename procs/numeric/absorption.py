"""The mean payoff of paths that run until they end."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph

from procs.arrays import Floats
from procs.errors import Declined
from procs.model.graphs import strong_components
from procs.numeric.compiled.sparse import closed_among
from procs.numeric.exploring import Graph
from procs.numeric.linear import Absorbing, Bounded, among, without_loops

Mask = NDArray[np.bool_]


def closed_classes(weights: Any) -> tuple[NDArray[np.int32], Mask]:
    """Each state's class, and for each class whether nothing leaves it."""
    count, numbers = csgraph.connected_components(weights, connection="strong")
    return numbers, closed_among(
        weights.indptr.astype(np.int32), weights.indices.astype(np.int32, copy=False), numbers, count
    )


class Absorption:
    """A path ends in a closed class. Ended and frontier states have no moves, so each is one."""

    def __init__(self, graph: Graph, start: Floats, weights: Any = None) -> None:
        self.graph, self.start = graph, start
        self.weights = without_loops(graph.sharing(graph.weights())) if weights is None else weights
        self.numbers, closed = closed_classes(self.weights)
        self.is_end = closed[self.numbers]
        self.inner = np.flatnonzero(~self.is_end)
        self.plain = self.system(self.weights, np.zeros(len(graph)))

    def system(self, weights: Any, losses: Floats) -> Absorbing:
        inside, exits = among(weights, self.inner)
        order = np.arange(len(self.inner), dtype=np.int32)[::-1]
        return Absorbing(inside, exits + losses[self.inner], order, self.graph.widest)

    def values(
        self, at_ends: Floats, gains: Bounded | None = None, weights: Any = None, system: Absorbing | None = None
    ) -> Bounded:
        """From each state, the mean of the value at the end and the gains on the way."""
        at_ends, errors = np.where(self.is_end, at_ends, 0.0), np.zeros(len(at_ends))
        system, importance = system or self.plain, np.abs(self.start[self.inner]).sum(axis=1)
        inflow = (self.weights if weights is None else weights) @ at_ends + (gains[0] if gains else 0)
        values = at_ends.copy()
        values[self.inner], errors[self.inner] = system.solve(inflow[self.inner], importance)
        if gains and gains[1].any():
            errors[self.inner] += sum(system.solve(gains[1][self.inner], 0 * importance))
        return values, errors

    def chance(self, ends: Mask) -> float:
        """Of ending in these states."""
        return float(self.start[:, 0] @ sum(self.values(ends.astype(np.float64)))) if ends.any() else 0.0

    def mean(self, payoffs: Floats) -> tuple[float, float]:
        """`payoffs` is states × monomials. Each monomial's equations need those of the monomials that it feeds."""
        graph, count = self.graph, payoffs.shape[1]
        pairs = [
            pair for pair in dict.fromkeys((*graph.expansion.pairs, *graph.expansion.growth)) if pair[0] != pair[1]
        ]
        solved: dict[int, Bounded] = {}
        for old, *others in strong_components(
            range(count), lambda old: [new for source, new in pairs if source == old]
        ):
            if others:
                raise Declined("its running totals feed each other")
            gains = np.zeros((2, len(graph)))
            for pair in (pair for pair in pairs if pair[0] == old):
                weights, growth, (values, errors) = graph.weights(pair), graph.growth(pair), solved[pair[1]]
                gains[0] += graph.sharing(weights) @ values + growth * values
                if errors.any():
                    gains[1] += graph.sharing(np.abs(weights)) @ errors + np.abs(growth) * errors
            solved[old] = self.monomial(old, payoffs[:, old], (gains[0], gains[1]))
        value = sum(self.start[:, k] @ values for k, (values, _) in solved.items())
        return float(value), float(sum(np.abs(self.start[:, k]) @ errors for k, (_, errors) in solved.items()))

    def monomial(self, number: int, payoff: Floats, gains: Bounded) -> Bounded:
        graph, pair = self.graph, (number, number)
        kept, losses = graph.weights(pair), np.zeros(len(graph))
        if graph.expansion.steady.get(pair) != 1:
            losses = graph.sharing(graph.weights() - kept) @ np.ones(len(graph))
        if losses.any():
            if kept.min() < 0:
                raise Declined("a running total in it changes sign")
            weights = without_loops(graph.sharing(kept))
            return self.values(payoff, gains, weights, self.system(weights, losses))
        ends = payoff[self.is_end]
        if not gains[0].any() and ends.min() == ends.max():  # every path ends, so there is nothing to solve
            return np.full(len(graph), ends[0]), np.zeros(len(graph))
        return self.values(payoff, gains)
