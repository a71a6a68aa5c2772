"""Communicating classes and periods of a small graph, given as the successors of each node."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def strong_components(roots: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]) -> list[list[Vertex]]:
    """Tarjan's algorithm, on what the roots reach. Each component comes after all those that it leads to."""
    components: list[list[Vertex]] = []
    lowest: dict[Vertex, float] = {}
    stack: list[Vertex] = []
    trail: list[tuple[Vertex, int, Iterator[Vertex]]] = []

    def enter(vertex: Vertex) -> None:
        lowest[vertex] = len(stack)
        trail.append((vertex, len(stack), iter(successors(vertex))))
        stack.append(vertex)

    for root in roots:
        if root not in lowest:
            enter(root)
        while trail:
            vertex, depth, onward = trail[-1]
            for following in onward:
                if following not in lowest:
                    enter(following)
                    break
                lowest[vertex] = min(lowest[vertex], lowest[following])
            else:
                trail.pop()
                if lowest[vertex] == depth:
                    components.append(stack[depth:])
                    lowest.update(dict.fromkeys(stack[depth:], math.inf))
                    del stack[depth:]
                elif trail:
                    lowest[trail[-1][0]] = min(lowest[trail[-1][0]], lowest[vertex])
    return components


def is_closed(component: Sequence[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]) -> bool:
    members = set(component)
    return all(members.issuperset(successors(vertex)) for vertex in component)


def period(
    component: Sequence[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]
) -> tuple[int, dict[Vertex, int]]:
    """The period (0 if there is no way back), and each member's distance from the first."""
    members, depths, queue, divisor = set(component), {component[0]: 0}, [component[0]], 0
    for vertex in queue:
        for following in successors(vertex):
            if following in depths:
                divisor = math.gcd(divisor, depths[vertex] + 1 - depths[following])
            elif following in members:
                depths[following] = depths[vertex] + 1
                queue.append(following)
    return divisor, depths
