"""Markov chains in continuous time."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Self, Unpack

import sympy
from sympy import Expr, S, oo

from procs.errors import ModelError, TooLarge, note, suggestion
from procs.formulas.nodes import AllOf, AnyOf, AtMost, Equal, Less, Minimum, Where, is_whole
from procs.formulas.requirements import Requirement, not_negative
from procs.language.chain import Chain, chain_of_table
from procs.language.expressions import Expression
from procs.language.rules import Rules
from procs.language.starts import Start, read_start, start_in_table
from procs.model.dynamics import Flow, Jump
from procs.model.monitors import is_random
from procs.processes import fits
from procs.processes.fitted import Fittable
from procs.processes.matrices import rate_table
from procs.processes.moves import jumps
from procs.processes.stating import become, demand, parameter
from procs.tables.options import TimedOptions

_TERM = re.compile(r"\s*+(\d{0,3})\s*+\*?\s*+([^\W\d]\w*)\s*")
_MOST_REACTANTS = 1000  # molecules that one reaction uses; its rate has a factor for each


def count(name: str, value: Expr, least: int = 0) -> Requirement:
    return Requirement(
        name, value, AllOf(AtMost(least, value), is_whole(value)), f"be a whole number, at least {least}"
    )


class ContinuousMarkovChain(Fittable, Chain):
    """A chain from a matrix of rates, whose rows are "from", or from `moves=[(to, rate), ...]`."""

    def __init__(self, rates: Any = None, states: Any = None, start: Any = None, *, moves: Any = None) -> None:
        if (rates is None) == (moves is None):
            raise ModelError("give ContinuousMarkovChain exactly one of rates and moves=.")
        if rates is not None:
            table, requirements = rate_table(rates, states)
            Expression.__init__(
                self, *chain_of_table(table, None if start is None else start_in_table(start, table), requirements)
            )
            return
        if states is not None or start is None:
            raise ModelError("a chain that is given by moves needs start=, and has no states=.")
        begin = read_start(start, type(self))
        rules = Rules.over(begin.fields)
        self._jump_by(rules, begin, jumps(rules, moves))

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        start: Any = None,
        absorbing: Any = None,
        snapshots: bool | None = None,
        **options: Unpack[TimedOptions],
    ) -> Self:
        """The likeliest rates for states with their times: of every jump, or of `snapshots` now and then."""
        return cls._from_fit(fits.continuous_chain(data, start, absorbing, snapshots, options))

    def _jump_by(self, rules: Rules, begin: Start, moves: tuple[Jump, ...]) -> None:
        become(
            self, rules, begin, Flow((S.Zero,) * len(begin.values), (), tuple(move for move in moves if move.rate != 0))
        )

    def _by_ones(self, rules: Rules, start: Any, up: Expr, down: Expr) -> None:
        begin, (x,) = read_start(start, type(self)), rules.coordinates
        if begin.fields:
            raise ModelError("start must be one number.")
        demand(rules, [count("start", begin.values[0])])
        down = down if down.subs(x, 0) == 0 else Where(Less(0, x), down, 0)
        self._jump_by(rules, begin, (Jump(up, (x + 1,)), Jump(down, (x - 1,))))


class BirthDeath(ContinuousMarkovChain):
    """A count that rises and falls by one, at total rates that are functions of `x`. There is no death at 0."""

    def __init__(self, birth: Any, death: Any, start: Any = 0) -> None:
        rules = Rules.over(())
        up, down = rules.formula("birth", birth), rules.formula("death", death)
        demand(rules, [not_negative("birth", up), not_negative("death", down)])
        self._by_ones(rules, start, up, down)


class Queue(ContinuousMarkovChain):
    """M/M/c/K. The state and `capacity` count everyone in the system, and `service` is the rate of one server."""

    def __init__(self, arrival: Any, service: Any, servers: Any = 1, capacity: Any = oo, start: Any = 0) -> None:
        def size(name: str, value: Expr) -> Requirement:
            return Requirement(
                name, value, AnyOf(Equal(value, oo), count(name, value, 1).holds), "be oo or a whole number, at least 1"
            )

        rules = Rules.over(())
        rates = (parameter(name, value, not_negative) for name, value in (("arrival", arrival), ("service", service)))
        sizes = (parameter(name, value, size) for name, value in (("servers", servers), ("capacity", capacity)))
        coming, serving, desks, room = (rules.value("a parameter", given) for given in (*rates, *sizes))
        if is_random(serving):
            note(
                "service is a rate, and this one is drawn once for each path. It is not the law of a service's length."
            )
        (x,), first = rules.coordinates, read_start(start, type(self)).values[0]
        demand(rules, [Requirement("start", first, AtMost(first, room), "be at most the capacity")] * (room is not oo))
        self._by_ones(
            rules, start, coming if room is oo else Where(Less(x, room), coming, 0), serving * Minimum(x, desks)
        )


class ReactionNetwork(ContinuousMarkovChain):
    """`{"S + I -> 2 I": rate}`, by mass action, which counts combinations: `2 A -> B` fires at rate·A(A − 1)/2."""

    def __init__(self, reactions: Any, start: Any) -> None:
        if not isinstance(reactions, Mapping) or not reactions or not isinstance(start, Mapping):
            raise ModelError(
                'ReactionNetwork needs dicts, such as reactions={"S + I -> 2 I": 0.1} and start={"S": 99, "I": 1}.'
            )
        sides = {text: _reaction(text) for text in reactions}
        consumed = {name for used, _ in sides.values() for name in used}
        made = {name for _, products in sides.values() for name in products}
        for name in sorted(consumed - made - set(start)):
            raise ModelError(f"the species {name} is not in start, and no reaction makes it.{suggestion(name, start)}")
        for name in sorted(made - set(start)):
            if {name.lower()} & {str(known).lower() for known in start}:
                raise ModelError(f"the species {name} is not in start.{suggestion(name, start)}")
        begin = read_start({**start, **dict.fromkeys(sorted(made - set(start)), 0)}, type(self))
        rules = Rules.over(begin.fields)
        demand(
            rules,
            [count(f"the start of {name}", value) for name, value in zip(begin.fields, begin.values, strict=True)],
        )
        moves = []
        for text, (used, products) in sides.items():
            rate = rules.formula(f"the rate of {text}", reactions[text])
            demand(rules, [not_negative(f"the rate of {text}", rate)])
            ways = sympy.Mul(
                *((rules.state[name] - k) / (k + 1) for name, number in used.items() for k in range(number))
            )
            moves.append(
                Jump(
                    rate * ways, tuple(x + products.get(name, 0) - used.get(name, 0) for name, x in rules.state.items())
                )
            )
        self._jump_by(rules, begin, tuple(moves))


def _reaction(text: Any) -> tuple[dict[str, int], dict[str, int]]:
    sides = re.split(r"(?<!-)-++>|→|=>", str(text))
    if len(sides) != 2 or "<" in text:
        raise ModelError(f'the reaction {text!r} needs one arrow, as in "A + B -> 2 C". Write a reversible one as two.')
    used, made = (_species(side, text) for side in sides)
    if sum(used.values()) > _MOST_REACTANTS:
        raise TooLarge(f"a reaction can use at most {_MOST_REACTANTS:,} molecules, and {text!r:.60} uses more.")
    return used, made


def _species(side: str, text: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for term in [] if side.strip() in ("", "0", "∅") else side.split("+"):
        found = _TERM.fullmatch(term)
        if found is None:
            raise ModelError(
                f"in the reaction {text!r}, {term.strip()!r} is no species. "
                'Write terms such as "A" or "2 A", or 0 for nothing.'
            )
        counts[found[2]] = counts.get(found[2], 0) + int(found[1] or 1)
    return counts
