"""Rules given as moves, each with a probability or a rate; or as an update."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import sympy
from sympy import Expr

from procs.errors import ModelError, suggestion
from procs.formulas import tracing
from procs.formulas.lists import like
from procs.formulas.nodes import Call, Select
from procs.formulas.opaque import Opaque, draws_random_numbers, warn_untraced
from procs.formulas.operations import is_list
from procs.formulas.reading import free_names
from procs.formulas.requirements import not_negative
from procs.formulas.stand_ins import Untraceable
from procs.formulas.symbols import Internal, Payload, State
from procs.formulas.trees import contains, substitute
from procs.language.expressions import Expression
from procs.language.invocation import Invocation
from procs.language.mixtures import is_rest, pairs_in, with_rest
from procs.language.rules import Rules, is_function
from procs.laws.lattice import Choice, Listed
from procs.model.dynamics import Jump
from procs.processes.stating import demand


def weighted_moves(rules: Rules, moves: Any, kind: str) -> tuple[list[tuple[Expr, ...]], list[Any]]:
    """Where each move leads, and its weight: a formula, or "rest"."""
    targets, weights = pairs_in("moves", rules.read(moves), f"to, {kind}")
    return (
        [rules.next_state(f"move {k}", to) for k, to in enumerate(targets, 1)],
        [
            weight if is_rest(weight) else rules.formula(f"the {kind} of move {k}", weight)
            for k, weight in enumerate(weights, 1)
        ],
    )


def by_moves(rules: Rules, moves: Any) -> tuple[Expr, ...]:
    if is_function(moves):
        return _by_callable(rules, moves)
    following, choice = _chosen(rules, moves)
    demand(rules, choice.requirements())
    return following


def _chosen(rules: Rules, moves: Any) -> tuple[tuple[Expr, ...], Choice]:
    targets, weights = weighted_moves(rules, moves, "probability")
    choice = Choice.once(*(weight.formula for weight in with_rest(weights)))
    following = tuple(Select(choice, *options) for options in zip(*targets, strict=True))
    if not contains(sympy.Tuple(*following), Choice):  # every move leads to one place, but the weights are still tested
        following = (Select(choice, *[following[0]] * len(weights), sympy.nan), *following[1:])
    return following, choice


def _by_callable(rules: Rules, moves: Callable[..., Any]) -> tuple[Expr, ...]:
    call = Invocation("moves", moves, rules)

    def as_pairs(function: Callable[..., Any], *values: Any) -> list[Any]:
        result = call.of(function, *values)
        return list(result.items() if isinstance(result, Mapping) else result)

    try:
        branches = tracing.trace(moves, call.arguments, as_pairs)
        listed = [(tests, *weighted_moves(rules, pairs, "probability")) for tests, pairs in branches]
        first_move = tracing.merge([(tests, targets[0][0]) for tests, targets, _ in listed])
        tracing.verify(
            first_move, call.arguments, lambda *point: call.coordinate(as_pairs(moves, *point)[0][0], point, 0, 1)
        )
        chosen = [(tests, _chosen(rules, pairs)[0]) for tests, pairs in branches]
        return tuple(tracing.merge([(tests, to[k]) for tests, to in chosen]) for k in range(len(rules.state)))
    except Untraceable as reason:
        if draws_random_numbers(moves):
            raise ModelError(
                "moves must list the possible moves, and not draw one. For a callable that draws, use update=."
            ) from None
        warn_untraced("moves", str(reason), False)
    content = MoveList(call, functools.lru_cache(maxsize=2**14)(lambda *point: _settled(as_pairs(moves, *point))))
    position = Listed.once(Payload(content), *call.arguments)
    return tuple(content.formula(f"to {k}", position, *call.arguments) for k in range(len(rules.state)))


def _settled(pairs: list[Any]) -> tuple[list[Any], list[Any]]:
    targets, weights = pairs_in("moves", pairs, "to, probability")
    rest = 1 - sum(weight for weight in weights if not is_rest(weight))
    return targets, [rest if is_rest(weight) else weight for weight in weights]


@attrs.frozen(eq=False, slots=False)
class MoveList:
    """A callable that gives the moves from a state, behind formulas that ask it one thing each."""

    call: Invocation
    moves: Callable[..., tuple[list[Any], list[Any]]]
    identity: Internal = attrs.field(factory=Internal.new)
    formulas: tuple[Expr, ...] = ()
    asked: dict[str, Payload] = attrs.field(factory=dict)

    def __str__(self) -> str:
        return "moves"

    def formula(self, question: str, *arguments: Expr) -> Expr:
        if question not in self.asked:
            self.asked[question] = Payload(Opaque(functools.partial(self.answer, question), "moves", False))
        return Call(self.asked[question], *arguments)

    def answer(self, question: str, *arguments: Any) -> Any:
        if question in ("least", "total", "count"):
            return {"least": min, "total": sum, "count": len}[question](self.moves(*arguments)[1])  # type: ignore[operator]
        chosen, *point = arguments
        targets, weights = self.moves(*point)
        if question == "weight":
            return weights[chosen]
        if question == "pick":
            return sum(total <= chosen for total in itertools.accumulate(weights[:-1]))
        return self.call.coordinate(targets[chosen], point, int(question.split()[1]), len(self.call.keys))


def by_update(rules: Rules, update: Any, name: str = "update", in_turn: bool = False) -> tuple[Expr, ...]:
    """With `in_turn`, each formula sees the new values of the coordinates before it."""
    if not isinstance(update, Mapping):
        return rules.next_state(name, update)
    following, newer = dict(rules.state), dict[Expr, Expr]()
    for key, value in update.items():
        if key in rules.state:
            following[key] = rules.coordinate(f"{name}, for {key}", value, rules.state[key])
            if in_turn:
                following[key], state = substitute(following[key], newer), rules.state[key]
                rules.local[key] = State.new(key, state.length)
                newer[rules.local[key]] = like(state, following[key])
        elif not str(key).isidentifier() or key == "t":
            raise ModelError(f"{name} has the key {key!r}, which cannot be a name in a formula.")
        else:
            value = rules.read(value)
            is_kept = is_list(value) or (isinstance(value, Expression) and (value.labels or value.fields))
            rules.local[key] = value if is_kept else rules.formula(f"{name}, for {key}", value)
            later = list(update.values())[list(update).index(key) + 1 :]
            if not any(
                key in free_names(other)
                if isinstance(other, str)
                else callable(other) or isinstance(other, sympy.Basic)
                for other in later
            ):
                raise ModelError(
                    f"{name} sets {key!r}, which is not in start, and no later key uses "
                    f"it.{suggestion(key, rules.state)}"
                )
    return tuple(following.values())


def jumps(rules: Rules, moves: Any) -> tuple[Jump, ...]:
    targets, rates = weighted_moves(rules, moves, "rate")
    if any(map(is_rest, rates)):
        raise ModelError('rates have no total, so none can be "rest".')
    demand(rules, [not_negative(f"the rate of move {k}", rate) for k, rate in enumerate(rates, 1)])
    return tuple(Jump(rate, rules.fresh(*to)) for to, rate in zip(targets, rates, strict=True) if rate != 0)
