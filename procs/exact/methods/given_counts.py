"""A Poisson process whose count at one time is known. Its events up to then are independent and alike."""

from __future__ import annotations

from sympy import Expr, S

from procs.exact.field import simplified
from procs.exact.methods.counting import arrival_number
from procs.exact.solver import NotMine, Solver
from procs.formulas.groups import guard_and_value
from procs.formulas.nodes import AllOf, AtMost, Equal, Less, Where, is_condition, is_whole
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.continuous import Beta, Gamma
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Poisson
from procs.model.dynamics import Flow, World
from procs.model.monitors import At, First, Observation, is_random
from procs.model.normal_form import Before


def given_a_count(solver: Solver, value: Expr, world: World) -> Expr:
    condition, inner = (value, S.One) if is_condition(value) else guard_and_value(value)
    tests = [test for test in AllOf.parts(condition) if _fixes_a_count(test, world)]
    if not tests:
        raise NotMine
    test = max(tests, key=lambda one: solver.facts.order(one.args[0].args[1]))
    (count, end), total = test.args[0].args, test.args[1]
    rest = Where(AllOf(*(part for part in AllOf.parts(condition) if part != test)), inner, 0)
    rest = substitute(rest, {test.args[0]: total})
    rest = rewrite(rest, lambda node: Less(*node.args) if isinstance(node, Before) else None)
    seen = [one for one in find(Observation, rest, skip=Observation) if mentions(one, [count])]
    numbers = {one: arrival_number(one, count) for one in seen if isinstance(one, First)}
    are_counts = all(isinstance(one, At) and one.args[0] == count and not is_random(one.args[1]) for one in seen)
    rate = world.source_of(count).dynamics.jumps[0].rate
    if not seen or not (
        are_counts or (len(numbers) == len(seen) and None not in numbers.values() and not is_random(rate))
    ):
        raise NotMine
    if not (solver.facts.grant(is_whole(total)) and solver.facts.presume(AtMost(0, total))):
        return S.Zero
    solver.note("Given that there are {} events by time {}, their times are independent and alike.", total, end)
    laws = _counts(solver, seen, end, total, world) if are_counts else _arrivals(solver, numbers, end, total, rate)
    return solver.part(test, world) * solver.part(substitute(rest, laws), world)


def _fixes_a_count(test: Expr, world: World) -> bool:
    if not isinstance(test, Equal) or not isinstance(seen := test.args[0], At) or is_random(test.args[1]):
        return False
    source = next((one for one in world.sources if one.coordinates == seen.args[:1]), None)
    if (
        source is None
        or source.start != (0,)
        or is_random(seen.args[1])
        or not isinstance(flow := source.dynamics, Flow)
    ):
        return False
    if flow.moves(0) or flow.scheduled or [jump.to for jump in flow.jumps] != [(seen.args[0] + 1,)]:
        return False
    return not mentions(flow.jumps[0].rate, source.coordinates) and not contains(flow.jumps[0].rate, Draw)


def _counts(solver: Solver, seen: list[Expr], end: Expr, total: Expr, world: World) -> dict[Expr, Expr]:
    """Each earlier count keeps a binomial share of the next, and each later one adds a Poisson number."""
    laws: dict[Expr, Expr] = {}
    ordered = sorted(seen, key=lambda one: solver.facts.order(one.args[1]))
    earlier = [one for one in ordered if solver.facts.no_later(one.args[1], end)]
    with solver.quietly():
        whole, means = solver.mean(At(seen[0].args[0], end), world), {one: solver.mean(one, world) for one in seen}
    solver.nonzero(whole)
    known, mean = total, whole
    for one in reversed(earlier):
        known, mean = Binomial.once(known, simplified(means[one] / mean)), means[one]
        laws[one] = known
    known, mean = total, whole
    for one in ordered[len(earlier) :]:
        known, mean = known + Poisson.once(means[one] - mean), means[one]
        laws[one] = known
    return laws


def _arrivals(solver: Solver, numbers: dict[Expr, Expr], end: Expr, total: Expr, rate: Expr) -> dict[Expr, Expr]:
    """Those up to the known count are uniform order statistics. The later ones come after exponential gaps."""
    laws, latest, reached = {}, S.Zero, S.Zero
    for time, number in sorted(numbers.items(), key=lambda item: solver.facts.order(item[1])):
        if solver.facts.holds(Less(reached, number)):
            if solver.facts.holds(AtMost(number, total)):
                latest += (end - latest) * Beta.once(number - reached, total - number + 1)
            else:
                if solver.facts.holds(AtMost(reached, total)):
                    latest, reached = end, total
                solver.nonzero(rate)
                latest += Gamma.once(number - reached, rate)
            reached = number
        laws[time] = latest
    return laws
