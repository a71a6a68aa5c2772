"""Endless state spaces: ever larger parts are solved, until what was left out is seen not to matter."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined, Undefined
from procs.formulas.nodes import Select, Where
from procs.formulas.numbers import to_float
from procs.formulas.symbols import Payload, State
from procs.formulas.trees import contains, nodes, rewrite
from procs.laws.draw import Draw
from procs.model.messages import BOTH_INFINITIES
from procs.model.stages import Staged
from procs.numeric.exploring import Graph
from procs.numeric.linear import GOAL

_ACCEPTED = 1e-5  # the relative error that will do when the goal is out of reach


class Unbounded(Declined):
    """No finite part of the states holds the paths."""


class Number(NamedTuple):
    value: float
    error: float


class Partial(NamedTuple):
    """The answer from a part of the state space, in which a path that leaves the part counts as one that never ends."""

    value: float
    error: float
    lost: float = 0.0  # the probability of leaving
    unbounded: frozenset[float] = frozenset()  # the infinite or missing values that paths inside the part can have
    unbounded_if_lost: frozenset[float] = frozenset()
    is_past_landmarks: bool = True
    is_limit: bool = False  # then a small loss bounds nothing: time may be spent beyond a rare passage


def is_past_landmarks(staged: Staged, graph: Graph) -> bool:
    """Whether the frontier lies beyond every number in the model, so no barrier or turn in the rule is unseen."""
    if contains(sympy.Tuple(*staged.system.formulas), Payload):  # a matrix has a last state
        return not graph.frontier.any()
    scale = _farthest_landmark(sympy.Tuple(*staged.system.formulas))
    frontier = np.abs(graph.states[graph.frontier])
    return bool(np.all(np.any((frontier > scale) | ((frontier > 0) & (frontier < 1 / scale)), axis=1)))


@functools.lru_cache(maxsize=8)
def _farthest_landmark(formulas: Expr) -> float:
    knees: list[Expr] = []

    def by_its_knee(node: Expr) -> Expr | None:
        """Hill's function c·xʲ/(Kⁿ + xⁿ) turns at K. Its number Kⁿ marks nothing, and nor does that factor of c."""
        powers = dict(factor.as_base_exp() for factor in sympy.Mul.make_args(node))
        for base in (base for base, exponent in powers.items() if exponent == -1):
            constant, rest = base.as_coeff_Add()
            weight, power = rest.as_coeff_Mul()
            x, order = power.as_base_exp()
            if isinstance(x, State) and constant * weight > 0 and order.is_Rational and order > 1:
                knees.append(knee := (constant / weight) ** (1 / order))
                return node * base / constant * (knee / x) ** powers.get(x, 0) * State.new()
        return None

    everything = nodes(*(rewrite(formula, by_its_knee) for formula in formulas))
    acting = (node for node in everything if not isinstance(node, Where | Select | Draw) and contains(node, State))
    numbers = [part for node in acting for part in node.args if part.is_number and part.is_finite and part != 0]
    sizes = [abs(to_float(number)) for number in (*numbers, *knees)]
    return 2 * max([1.0, *sizes, *(1 / size for size in sizes if size)])


def settled(
    attempt: Callable[[int], Partial], limits: Iterable[int], is_probability: bool, when_missing: str
) -> Number:
    history: list[Partial] = []
    best = fallback = Number(math.nan, math.inf)
    for limit in limits:
        try:
            part = attempt(limit)
        except Declined:
            if not history:
                raise
            break
        if history and (part.value, part.lost) == (history[-1].value, history[-1].lost) and 1e-20 < part.lost < 1e-9:
            break  # nothing more can be listed
        history.append(part)
        if part.unbounded:
            return _unbounded(part.unbounded, when_missing)
        if not part.lost:
            return Number(part.value, part.error)
        if is_probability and not part.is_limit:
            best = min(best, Number(part.value, part.error + part.lost), key=lambda number: number.error)
        if len(history) >= 3 and part.lost < 1e-30 and not part.is_limit:  # in case the cut never passes the landmarks
            fallback = Number(
                part.value, part.error + _remainder([one.value for one in history], part.error) + 1e15 * part.lost
            )
        if len(history) >= 3 and part.is_past_landmarks:
            escapes = part.lost > 1e-9 and _remainder([one.lost for one in history]) < 1e-6 * part.lost
            if escapes and part.unbounded_if_lost:
                return _unbounded(part.unbounded_if_lost, when_missing)
            if escapes or part.lost < history[-2].lost or part.lost < 1e-20:
                rest = _remainder([one.value for one in history], part.error)
                best = min(
                    best, Number(part.value, part.error + rest), _extrapolated(history), key=lambda number: number.error
                )
            if len(history) >= 6 and all(
                abs(b.value) > 1.9 * abs(a.value) > 0 for a, b in itertools.pairwise(history[-4:])
            ):
                break  # it grows in step with the cut
        if best.error <= max(GOAL * abs(best.value), 4 * part.error):
            return best
    best = min(best, fallback, key=lambda number: number.error)
    if best.error <= _ACCEPTED * abs(best.value):
        return best
    raise Unbounded("its states are endless or too many, and the answer had not settled on those that fit in memory")


def _remainder(values: list[float], noise: float = 0.0) -> float:
    """An estimate of what is still to come of a sequence, if its changes go on shrinking as they have."""
    earlier, latest = abs(values[-2] - values[-3]), abs(values[-1] - values[-2])
    if latest <= 4 * noise + 1e-12 * abs(values[-1]):
        return latest
    return 2 * latest * max(1, latest / (earlier - latest)) if latest < 0.6 * earlier else math.inf


def _extrapolated(history: list[Partial]) -> Number:
    """Where the error falls like a power of the size, as for a fair walk, Aitken's formula gives the limit."""
    limits = []
    for first, second, third in zip(history[-5:], history[-4:], history[-3:], strict=False):
        earlier, later = second.value - first.value, third.value - second.value
        if len(history) < 5 or not first.is_past_landmarks or not 0 < later * earlier < 0.6 * earlier**2:
            return Number(math.nan, math.inf)
        limits.append(third.value + later**2 / (earlier - later))
    return Number(limits[-1], 10 * history[-1].error + _remainder(limits, 10 * history[-1].error) / 2)


def _unbounded(values: frozenset[float], when_missing: str) -> Number:
    if any(map(math.isnan, values)):
        raise Undefined(when_missing)
    if len(values) > 1:
        raise Undefined(BOTH_INFINITIES)
    return Number(min(values), 0.0)
