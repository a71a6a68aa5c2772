"""What holds in every reachable state, proved by induction on the steps."""

from __future__ import annotations

import attrs
import sympy
from sympy import Expr, S

from procs.exact.facts import Facts
from procs.formulas.grain import Grain
from procs.formulas.nodes import AllOf, AtMost, Comparison, Less, Unequal, is_whole
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, parameters, substitute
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
    """Tries signs, the starts as bounds, the system's own requirements and `also`; and drops those that a move can break."""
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
    stand_ins = _stand_ins(facts, system, start, [new for _, new in moves], needs)
    still = [state for state in system.states if state not in system.moving]
    guesses = [test for x in still for test in (Less(0, x), AtMost(0, x), AtMost(x, 0))]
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


def _stand_ins(
    facts: Facts, system: System, start: dict[State, Expr], moves: list[dict[State, Expr]], needs: list[Expr]
) -> dict[Expr, Expr]:
    # A lattice start is whole, and so is the size of an urn that a weight such as x/d refers to.
    candidates = parameters(*start.values(), *(need for need in needs if need.has(sympy.Pow)))
    counts = [
        p
        for p in candidates
        if p.is_integer
        or (facts.signs(p - 1) != {-1} and 1 in facts.signs(p - 1) and facts.hinted(is_whole(p)) is not False)
    ]
    values = {state: [start[state], *(new[state] for new in moves)] for state in system.states}
    grain = Grain.of_states(values, dict.fromkeys(counts, 1))
    whole = [state for state in system.states if grain(state) == 1 and state not in system.moving]
    stand_ins: dict[Expr, Expr] = {x: sympy.Dummy(real=True, integer=x in whole or None) for x in system.states}
    stand_ins[TIME] = sympy.Dummy(nonnegative=True, integer=not system.is_continuous or None)
    for count in counts if whole and needs else ():
        if not count.is_integer and facts.presume(is_whole(count)):
            stand_ins[count] = sympy.Dummy(integer=True)
            facts.learn(
                AllOf(*(substitute(known, {count: stand_ins[count]}) for known in facts.known if known.has(count)))
            )
            signs = facts.signs(count)
            if any(need.has(1 / count) for need in needs) and facts.presume(Less(0, count)):
                signs = frozenset([1])
            if -1 not in signs:
                facts.learn((AtMost if 0 in signs else Less)(0, stand_ins[count]))
    return stand_ins
