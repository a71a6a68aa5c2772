"""The mean under a limit law."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from procs.arrays import Floats
from procs.errors import Declined, NoLimit
from procs.laws.table import TransitionTable
from procs.model.classes import Classes
from procs.model.messages import alternates
from procs.model.stages import Staged
from procs.numeric.absorption import Absorption, closed_classes
from procs.numeric.exploring import Graph
from procs.numeric.linear import without_loops
from procs.numeric.stationary import stationary_law
from procs.numeric.truncation import Partial, is_past_landmarks


def inside(graph: Graph) -> tuple[Any, Any, Floats]:
    """The weights within the listed part; those with every move that leaves it sent to the first state; and
    each state's leak.
    """
    weights = graph.matrix()
    leaks = weights @ graph.frontier.astype(np.float64)
    weights.data[graph.frontier[weights.indices]] = 0
    weights.sum_duplicates()
    weights.eliminate_zeros()
    leaking = np.flatnonzero(leaks)
    return weights, weights + csr_array((leaks[leaking], (leaking, 0 * leaking)), shape=weights.shape), leaks


def limit_mean(staged: Staged, graph: Graph, start: Floats) -> Partial:
    original, weights, leaks = inside(graph)
    at_edge = leaks > 0
    absorption = Absorption(graph, start, without_loops(weights))
    payoff, numbers = graph.payoff(0), absorption.numbers
    ends = np.flatnonzero(absorption.is_end & ~graph.frontier)
    if not np.isfinite(payoff[ends]).all():
        classes = closed_classes(original)[0]
        if leaks.any() and np.all(np.bincount(classes)[classes[ends[~np.isfinite(payoff[ends])]]] == 1):
            raise Declined("its states are endless, and it has no value in some that paths only pass through")
        return Partial(0.0, 0.0, unbounded=frozenset(np.unique(payoff[ends][~np.isfinite(payoff[ends])]).tolist()))
    means, errors, edges = np.zeros((3, len(graph)))
    means[ends], edges[ends] = payoff[ends], at_edge[ends]
    shared = ends[np.bincount(numbers)[numbers[ends]] > 1]
    shared = shared[np.argsort(numbers[shared], kind="stable")]
    for members in np.split(shared, np.flatnonzero(np.diff(numbers[shared])) + 1) if len(shared) else ():
        own = weights[members][:, members]
        law, bounds = stationary_law(own, np.abs(payoff[members]))
        if not staged.system.is_continuous:
            _require_one_law(
                original[members][:, members],
                law,
                payoff[members],
                is_alone=np.count_nonzero(start[:, 0]) == 1 and len(members) == len(graph),
            )
        means[members], errors[members], edges[members] = (
            law @ payoff[members],
            bounds @ np.abs(payoff[members]),
            max(law @ at_edge[members], law @ leaks[members] / (law @ own.sum(axis=1))),
        )
    value, error = (float(start[:, 0] @ part) for part in absorption.values(means))
    # What is lost is the share of time at the edge, and the chance of leaving on the way. Both must vanish. So must
    # the share of moves across the edge, since a chain that explodes takes no time there.
    lost = (
        float(start[:, 0] @ absorption.values(edges, (leaks, 0 * leaks))[0]) + 1e-300 if graph.frontier.any() else 0.0
    )
    error += float(start[:, 0] @ absorption.values(errors)[0])
    return Partial(
        value, error, lost, is_past_landmarks=lost < 1e-12 and is_past_landmarks(staged, graph), is_limit=True
    )


def _require_one_law(weights: Any, law: Floats, values: Floats, is_alone: bool) -> None:
    classes = Classes(TransitionTable(weights.indptr.astype(np.int64), weights.indices.astype(np.int64), weights.data))
    main = classes.numbers == classes.numbers[np.argmax(law)]
    period = int(classes.periods[classes.numbers[np.argmax(law)]])
    if period > 1:
        kinds = np.unique(values, return_inverse=True)[1]
        marks = np.bincount(
            classes.depths % period, main * law * np.random.default_rng(0).random(kinds.max() + 1)[kinds]
        )
        if np.ptp(marks) > 1e-10 and law[main].sum() > 1 - 1e-12:
            raise (
                NoLimit(alternates(period))
                if is_alone
                else Declined("the states that were listed form a cycle, so the law may have no limit")
            )
