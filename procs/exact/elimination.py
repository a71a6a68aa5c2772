"""Exact solution of sparse systems u(x) = constant(x) + Σ weight(x, y)·u(y)."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

from flint import fmpq_mat

from procs.errors import Declined
from procs.exact.field import Ratio, inverse, size
from procs.model.graphs import strong_components

Row = dict[Any, Any]
_THIN = 4  # a node with no more paths through it than this is eliminated without filling the matrix


class OverBudget(Declined):
    """More work might have found the answer."""


class Work:
    """A budget in rough microseconds.

    It is counted, not timed, so a question is solved or declined alike everywhere.
    """

    def __init__(self, limit: float) -> None:
        self.left = limit

    def spend(self, amount: float, why: str = "exact arithmetic on it would take too long") -> None:
        self.left -= amount
        if self.left < 0:
            raise OverBudget(why)


def solve(
    weights: Mapping[Any, Row],
    constants: Row,
    wanted: Collection[Hashable],
    work: Work,
    on_pivot: Callable[[Any], None],
) -> Row:
    """The values at the wanted nodes. A node that has no row has its constant for a value."""
    components = strong_components(wanted, lambda node: weights.get(node, ()))
    home = {node: number for number, component in enumerate(components) for node in component}
    needed = {*wanted, *(other for node in home for other in weights.get(node, ()) if home[other] != home[node])}
    values: Row = {}
    for component in components:
        rows, sums = {}, {}
        for node in component:
            row = weights.get(node, {})
            rows[node] = {other: weight for other, weight in row.items() if other not in values}
            sums[node] = sum(
                (weight * values[other] for other, weight in row.items() if other in values), constants.get(node, 0)
            )
            work.spend(size(sums[node]) * len(row))
        if len(component) == 1 and not rows[component[0]]:
            values |= sums
        else:
            values |= _solve_block(rows, sums, needed, work, on_pivot)
    return values


def _solve_block(rows: dict[Any, Row], sums: Row, needed: set[Any], work: Work, on_pivot: Callable[[Any], None]) -> Row:
    sources: dict[Any, dict[Any, None]] = {node: {} for node in rows}
    for node, row in rows.items():
        for other in row:
            sources[other][node] = None
    is_rational = all(type(value) is not Ratio for row in (sums, *rows.values()) for value in row.values())
    # Among equals the least touched goes first. On a line that is odd-even reduction, which keeps the numbers short.
    touched, tickets = dict.fromkeys(rows, 0), itertools.count()

    def priority(node: Any) -> tuple[bool, int, int]:
        return (
            node in needed,
            max(_THIN, (len(rows[node]) - (node in rows[node])) * (len(sources[node]) - (node in rows[node]))),
            touched[node],
        )

    heap = [(priority(node), next(tickets), node) for node in rows]
    heapq.heapify(heap)
    solved: list[tuple[Any, Row, Any]] = []
    values: Row = {}
    next_try = len(rows)  # the size at which to see whether a dense solution is within the budget
    while heap:
        rank, _, node = heapq.heappop(heap)
        if node not in rows or rank != priority(node):
            continue
        if is_rational and rank[1] > _THIN and len(rows) <= next_try:
            if (cost := _dense_cost(rows)) < work.left:
                work.spend(cost)
                values = _solve_dense(rows, sums)
                break
            next_try = len(rows) * 9 // 10
        row, constant = rows.pop(node), sums.pop(node)
        if node in row:
            pivot = 1 - row.pop(node)
            if not pivot:
                raise Declined("its equations have no single solution")
            on_pivot(pivot)
            scale = inverse(pivot)
            row, constant = {other: weight * scale for other, weight in row.items()}, constant * scale
        callers = [caller for caller in sources.pop(node) if caller != node]
        for other in row:
            del sources[other][node]
        for caller in callers:
            weight, target = rows[caller].pop(node), rows[caller]
            work.spend((size(weight) + size(next(iter(row.values()), constant))) * (len(row) + 1))
            for other, onward in row.items():
                target[other] = target.get(other, 0) + weight * onward
                sources[other][caller] = None
            sums[caller] += weight * constant
        for neighbour in dict.fromkeys((*callers, *row)):
            touched[neighbour] = max(touched[neighbour], touched[node] + 1)
            heapq.heappush(heap, (priority(neighbour), next(tickets), neighbour))
        if node in needed:
            solved.append((node, row, constant))
    for node, row, constant in reversed(solved):
        values[node] = sum((weight * values[other] for other, weight in row.items()), constant)
        work.spend(size(values[node]) * (len(row) + 1))
    return values


def _dense_cost(rows: dict[Any, Row]) -> float:
    """Dixon's lifting takes about n³ operations for each word of the entries, once each row is made whole."""
    scales = (math.lcm(*(int(one.denominator) for one in row.values())) for row in itertools.islice(rows.values(), 50))
    return len(rows) ** 2 * (len(rows) + 200) * max(4, max(scales).bit_length()) / 4000


def _solve_dense(rows: dict[Any, Row], sums: Row) -> Row:
    place = {node: k for k, node in enumerate(rows)}
    matrix = fmpq_mat(len(rows), len(rows))
    for node, row in rows.items():
        for other, weight in row.items():
            matrix[place[node], place[other]] = -weight
        matrix[place[node], place[node]] += 1
    try:
        solution = matrix.solve(fmpq_mat(len(rows), 1, [sums[node] for node in rows]))
    except ZeroDivisionError:
        raise Declined("its equations have no single solution") from None
    return dict(zip(rows, solution.entries(), strict=True))
