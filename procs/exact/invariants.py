"""What holds in every reachable state, proved by induction on the steps."""

from __future__ import annotations

import attrs
import sympy
from sympy import Expr, S

from procs.exact.facts import Facts
from procs.formulas.grain import Grain
from procs.formulas.nodes import AllOf, AtMost, Comparison, Less, Unequal
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, substitute
from procs.laws.averaging import outcomes
from procs.model.dynamics import Flow
from procs.model.system import System


@attrs.frozen(eq=False)
class Reachable:
    """Facts about the state, over stand-ins that know which states are whole numbers."""

    facts: Facts
    stand_ins: dict[Expr, Expr]

    def simplify(self, formula: Expr) -> Expr:
        plain = self.facts.simplify(substitute(formula, self.stand_ins))
        return substitute(plain, {stand_in: symbol for symbol, stand_in in self.stand_ins.items()})

    def proves(self, condition: Expr, *given: Expr) -> bool:
        facts = self.facts.adding(*(substitute(one, self.stand_ins) for one in given))
        return facts.is_impossible or facts.decide(facts.simplify(substitute(condition, self.stand_ins))) is True


def reachable(facts: Facts, system: System, also: tuple[Expr, ...] = ()) -> Reachable:
    """Of signs, the starts as bounds, the system's own requirements and `also`: those that no move can break."""
    start = system.initial()
    if isinstance(system.dynamics, Flow):
        ways = [(jump.rate, jump.to) for jump in system.dynamics.jumps]
    else:
        ways = [(S.One, system.dynamics.following)]
    moves = [(rate * weight, system.after_move(to)) for rate, way in ways for weight, to in outcomes(way, 32)]
    needs = [
        part
        for one in system.requirements()
        for part in AllOf.parts(one.holds)
        if isinstance(part, Comparison) and contains(part, State)
    ]
    stand_ins = _stand_ins(system, start, [new for _, new in moves])
    still = [state for state in system.states if state not in system.moving]
    guesses = [test for x in still for test in (Less(0, x), AtMost(0, x), AtMost(x, 0))]
    guesses += [
        AtMost(0, x)
        for k, x in enumerate(system.coordinates)
        if x in system.moving and _cannot_cross_zero(facts, system, k)
    ]
    guesses += [
        test
        for x in still
        if not contains(start[x], sympy.Function)
        for test in (AtMost(start[x], x), AtMost(x, start[x]))
    ]
    guesses += [
        test for test in (*needs, *also) if set(find(State, test)) <= {*still, TIME} and not test.has(S.Infinity)
    ]
    kept = [
        guess
        for guess in dict.fromkeys(guesses)
        if not guess.is_Number and Reachable(facts, stand_ins).proves(substitute(guess, start))
    ]
    while True:
        known = Reachable(facts.adding(*(substitute(guess, stand_ins) for guess in kept)), stand_ins)
        cases = [
            (Reachable(known.facts.adding(substitute(Unequal(weight, 0), stand_ins)), stand_ins), new)
            for weight, new in moves
        ]
        lasting = [guess for guess in kept if all(case.proves(substitute(guess, new)) for case, new in cases)]
        if lasting == kept:
            return known
        kept = lasting


def _cannot_cross_zero(facts: Facts, system: System, position: int) -> bool:
    flow, zero = system.dynamics, {system.coordinates[position]: S.Zero}
    assert isinstance(flow, Flow)
    return (
        all(substitute(row[position], zero) == 0 for row in flow.noise)
        and facts.decide(AtMost(0, substitute(flow.drift[position], zero))) is True
    )


def _stand_ins(system: System, start: dict[State, Expr], moves: list[dict[State, Expr]]) -> dict[Expr, Expr]:
    grain = Grain.of_states({state: [start[state], *(new[state] for new in moves)] for state in system.states})
    stand_ins = {
        x: sympy.Dummy(real=True, integer=(grain(x) == 1 and x not in system.moving) or None) for x in system.states
    }
    return stand_ins | {TIME: sympy.Dummy(nonnegative=True, integer=not system.is_continuous or None)}
