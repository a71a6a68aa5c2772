"""Questions about a first time that follow from others about it: its tail, its cdf, or its discount."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact.barriers import lattice_of
from procs.exact.facts import DrawnValue
from procs.exact.field import simplified
from procs.exact.integrals import at_end, integral_of_pieces, rate_of
from procs.exact.methods.conditioning import is_never_negative, require_a_mean
from procs.exact.methods.finite import small_finite_state
from procs.exact.solver import NotMine, Solver
from procs.formulas.groups import guard_and_value
from procs.formulas.nodes import STEPS, AllOf, AtMost, Comparison, Equal, Less, Modulo, Node, Not, Where
from procs.formulas.symbols import TIME
from procs.formulas.trees import build, contains, find, mentions, parameters, rewrite, spell_out, split_sum, substitute
from procs.laws.draw import Draw
from procs.laws.lattice import NegativeBinomial
from procs.model.dynamics import World
from procs.model.killing import unless_negative, with_killing
from procs.model.messages import MAY_NEVER_COME, NO_MEAN
from procs.model.monitors import At, First, Monitor, Observation, RunningMax, at, is_random
from procs.model.normal_form import Before, normal_form
from procs.model.query import Density
from procs.model.structure import Walk, as_walk, is_fixed

_BREAKS = Comparison | Modulo | STEPS
_MAY_DIVERGE = "an exponential moment of the stopping time may be infinite"


def _with(value: Expr, variable: Expr, level: Expr) -> Expr:
    """The value with a variable replaced where it stands bare, and not where a path is read at it."""
    return rewrite(value, lambda node: level if node == variable else node if isinstance(node, Observation) else None)


def at_once(solver: Solver, value: Expr, world: World) -> Expr:
    """A time is 0 where what is known of the parameters shows that its condition holds at the start."""
    for time in find(First, value) if parameters(value, *world.formulas) else ():
        if time.args[1] == 0 and solver.facts.simplify(normal_form(at(time.args[0], S.Zero), world)) == 1:
            solver.note("The process starts where it stops.")
            return solver.mean(substitute(value, {time: S.Zero}), world)
    raise NotMine


def by_its_tail(solver: Solver, value: Expr, world: World) -> Expr:
    """f(V) = f(least) + ∫ f'(s)·[V > s] ds, for a first time or a running maximum V in continuous time."""
    seen = find(Observation, value, skip=Observation)
    bare = [
        one for one in seen if isinstance(one, First) or (isinstance(one, At) and isinstance(one.args[0], RunningMax))
    ]
    breaks = find(_BREAKS | Density, value, skip=Observation)
    if not world.is_continuous or len(bare) != 1 or any(mentions(part, bare) for part in breaks):
        raise NotMine
    (variable,) = bare
    least = S.Zero if isinstance(variable, First) else normal_form(at(variable.args[0], S.Zero), world)
    if is_random(least) or contains(least, Observation):
        raise NotMine
    rise = DrawnValue("s", positive=True)
    higher, lowest = (_with(value, variable, level) for level in (least + rise, least))
    if lowest.has(S.NaN, S.ComplexInfinity, oo, -oo) and (
        contains(higher, Node) or (lowest := at_end(solver, higher, rise, S.Zero, 1)).is_infinite
    ):
        raise Declined("it has no finite value where the time or the maximum is least")

    if is_random(higher.diff(rise)) and not is_never_negative(value):  # parts of both signs may cancel at each s
        require_a_mean(solver, lambda bound: bound(solver.mean(value**2, world)))
    solver.note("Write the mean as an integral over s of the part in which {} is above {}.", variable, least + rise)
    tail = solver.by_cases(
        [rise], lambda solver: solver.part(Where(Less(least + rise, variable), higher.diff(rise), 0), world)
    )
    solver.forget(rise)
    return solver.mean(lowest, world) + integral_of_pieces(solver, tail, rise, S.Zero, oo)


def by_the_levels_reached(solver: Solver, value: Expr, world: World) -> Expr:
    """f(M) = f(start) + Σ (f(k + 1) − f(k))·[M > k], for the maximum M of a walk up to a first time, if it diverges."""
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or not isinstance(seen[0], At) or not isinstance(seen[0].args[0], RunningMax):
        raise NotMine
    peak, ((process,), time) = seen[0], (seen[0].args[0].args, seen[0].args[1])
    walk = as_walk(process, world, lambda formula, _: formula)
    if (
        not isinstance(time, First)
        or not isinstance(walk, Walk)
        or is_random(walk.start)
        or contains(value, _BREAKS | Draw, skip=Observation)
    ):
        raise NotMine
    k, spacing = DrawnValue("k", integer=True, positive=True), lattice_of(walk.step)[0]
    level = walk.start + k * spacing
    gain = sympy.expand(_with(value, peak, level) - _with(value, peak, level - spacing))
    if not gain.is_polynomial(k) or solver.part(Less(time, oo), world) != 1:
        raise NotMine
    solver.note("Add up, over k, the probability that the maximum gets to {} times what that adds to the value.", level)
    chance = solver.by_cases([k], lambda inner: inner.part(AtMost(level, peak), world))
    is_special = any(0 in solver.facts.signs(formula) for formula in solver.generic if formula.has(k))
    solver.forget(k)
    if not is_special and chance.is_rational_function(k):
        top, bottom = (sympy.Poly(part, k) for part in sympy.fraction(sympy.cancel(gain * chance)))
        if top.degree() + 1 >= bottom.degree() and (sign := solver.facts.sign(top.LC() / bottom.LC())):
            solver.note("The terms fall no faster than 1/k, so the sum diverges.")
            return sign * oo
    raise Declined("the sum over its levels has no closed form")


def with_known_times(solver: Solver, given: Expr, world: World) -> Expr:
    """The condition, in which a time that is neither before nor after a constant, with probability 0, equals it."""
    parts = list(AllOf.parts(given))
    for part in AllOf.parts(given) if world.is_continuous else ():
        if isinstance(part, Not) and isinstance(part.args[0], Before):
            time, moment = part.args[0].args
            if is_random(moment) or (mirror := normal_form(AtMost(time, moment), world)) not in parts:
                continue
            with solver.quietly():
                if solver.facts.presume(Less(0, moment)) and solver.mean(AllOf(part, mirror), world) == 0:
                    parts = [Equal(time, moment), *(other for other in parts if other not in (part, mirror))]
    return AllOf(*parts)


def at_a_known_time(solver: Solver, value: Expr, world: World) -> Expr:
    """E[V·δ(T − s)] is the derivative of E[V; T ≤ s] in s. It is taken from below, so an event at s has come by s."""
    spikes = [spike for spike in find(Density, value) if contains(spike, First)]
    if not spikes:
        raise NotMine
    spike, moment = spikes[0], DrawnValue("s", positive=True)
    shift, time = split_sum(spike.args[0], find(First, spike))
    if not isinstance(time, First) or is_random(shift):
        raise NotMine
    if not solver.facts.presume(Less(shift, 0)):
        return S.Zero
    rest = substitute(value, {spike: S.One})
    fixed = {part for seen in find(At | Before, rest) for part in seen.args if not is_random(part) and part is not oo}
    fixed |= {-split_sum(other.args[0], find(First, other))[0] for other in spikes[1:]}
    earlier = [other for other in fixed if not solver.facts.no_later(-shift, other)]
    inner = solver.given(Less(moment, -shift), *(Less(other, moment) for other in earlier))
    solver.note("Ask instead for {} to come by a time s. Then differentiate in s, at {}.", time, -shift)
    # Where the time stands bare it can take its known value at once, which leaves only its cdf to be found.
    rest = _with(rest, time, -shift)
    tests, rest = guard_and_value(rest)
    so_far = inner.by_cases(
        [moment], lambda solver: solver.part(Where(AllOf(tests, AtMost(time, moment)), rest, 0), world)
    )
    solver.forget(moment)
    so_far = inner.facts.simplify(so_far)
    if any(test.has(moment) for test in find(_BREAKS, so_far)):
        raise Declined("its time has no density that is smooth there")
    return substitute(so_far.diff(moment), {moment: -shift})


def by_killing(solver: Solver, value: Expr, world: World) -> Expr:
    if (killed := with_killing(value, world)) is None:
        raise NotMine
    solver.note("The discount is the chance that an event of that rate has not come, so add that event to the state.")
    with unless_negative():
        return small_finite_state(solver, *killed)


def with_any_weight(solver: Solver, value: Expr, world: World) -> Expr:
    """E[z**T], on an event or everywhere, for a z that is no discount.

    It is a power series with no negative coefficient, so it converges up to its first positive singularity.
    """
    event, inner = guard_and_value(value)
    base, exponent = inner.as_base_exp()
    scale, time = exponent.as_independent(First, as_Add=False)
    if not isinstance(time, First) or is_random(base := build(sympy.Pow, base, scale)) or base.is_real is False:
        raise NotMine
    if solver.facts.decide(AllOf(Less(0, base), AtMost(base, 1))) is not False:
        raise NotMine
    if (sign := solver.facts.sign(base)) == 0:
        return solver.mean(AllOf(event, Equal(time, 0)), world)
    if sign < 0 and world.is_continuous:
        raise NotMine
    x = sympy.Dummy("u", positive=True)  # z itself; in continuous time, −log z
    discount, wanted, known = (sympy.exp(-x), -rate_of(base), S.Zero) if world.is_continuous else (x, base, S.One)
    is_small = solver.facts.holds(Less(sign * base, 1))
    endless = S.Zero if is_small else on_one_branch(solver, solver.part(AllOf(event, Not(Before(time, oo))), world))
    solver.nonzero(endless)
    if endless == 0:
        solver.note("Find the mean for a discount {} below 1, and continue that formula up to {}.", discount, base)
        formula = _for_a_discount(solver, Where(event, discount**time, 0), world, discount, x)
        if is_small or _is_regular(solver, formula, x, known, sign * wanted):
            return substitute(formula, {x: wanted})
        solver.note("The formula has a singularity on the way, so the series diverges.")
    if sign < 0:
        raise Undefined(NO_MEAN)
    return oo


def _for_a_discount(solver: Solver, value: Expr, world: World, discount: Expr, x: Expr) -> Expr:
    inner = solver.given(Less(discount, 1))
    try:
        formula = small_finite_state(inner, value, world)  # a ratio of polynomials, where it applies
    except Declined:
        formula = inner.part(value, world)
    solver.forget(x)
    return simplified(formula) if formula.is_rational_function(x) else formula


def _is_regular(solver: Solver, formula: Expr, x: Expr, known: Expr, wanted: Expr) -> bool:
    """Whether it has no pole or branch point between two values of x. A branch point at the far one does no harm."""
    facts, way = solver.facts, 1 if known == 1 else -1
    powers = [one for one in formula.atoms(sympy.Pow) if one.base.has(x) and not (one.exp.is_Integer and one.exp > 0)]
    if contains(formula, Node) or not all(power.base.is_polynomial(x) for power in powers):
        raise Declined(_MAY_DIVERGE)
    for power in sorted(powers, key=sympy.default_sort_key):
        short_of = Less if power.exp.is_negative else AtMost
        polynomial = sympy.Poly(power.base, x)
        if not polynomial.free_symbols_in_domain:
            is_rational = polynomial.domain.is_ZZ or polynomial.domain.is_QQ
            roots = polynomial.real_roots() if is_rational else [one for one in polynomial.nroots(n=30) if one.is_real]
            tests = [short_of(way * wanted, way * root) for root in roots if AtMost(way * known, way * root)]
        else:
            signs = facts.signs(power.base.xreplace({x: known}))
            slope = power.base.diff(x).xreplace({x: way * x})  # on the way from 0 down, or among positive numbers
            if signs >= {-1, 1} or facts.signs(slope) >= {-1, 1}:
                raise Declined(_MAY_DIVERGE)
            tests = [short_of(0, (-1 if -1 in signs else 1) * power.base.xreplace({x: wanted}))]
        if not facts.holds(AllOf(*tests)):
            return False
    return True


def first_success(solver: Solver, value: Expr, world: World) -> Expr:
    """Among independent draws, the first to pass a test has their law given that it passes, whenever it comes."""
    times = find(First, value)
    if len(times) != 1 or len(world.sources) != 1 or not world.sources[0].begins_late:
        raise NotMine
    (time,), (source,) = times, world.sources
    test = time.args[0]
    if time.args[1] not in (0, 1) or contains(value, Monitor) or mentions(test, [TIME]) or contains(test, Draw):
        raise NotMine
    if any(seen.args[1] != time for seen in find(At, value)) or not all(map(is_fixed, source.dynamics.formulas)):
        raise NotMine
    chance = solver.part(passes := at(test, S.One), world)
    if 0 in solver.facts.signs(chance):  # then it may be 0 on a whole branch
        chance = on_one_branch(solver, spell_out(chance, lambda node: True))
    if time.args[1] == 0 and normal_form(at(test, S.Zero), world) != 0:
        raise NotMine
    if chance == 0:
        solver.note("No draw can pass, so the time never comes.")
        missing = dict.fromkeys(find(At, value), S.NaN)
        if (never := substitute(value, missing | {time: oo})) is S.NaN:
            raise Undefined(MAY_NEVER_COME)
        return solver.mean(never, world)
    solver.nonzero(chance)
    solver.note("The wait is geometric, and independent of the draw that ends it.")
    wait = 1 + NegativeBinomial.once(1, chance)

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Before):
            return Less(*(rewrite(side, rule) for side in node.args))
        return At(node.args[0], 1) if isinstance(node, At) else wait if node == time else None

    return solver.part(Where(passes, rewrite(value, rule), 0), world) / chance


def on_one_branch(solver: Solver, formula: Expr) -> Expr:
    """With every condition in it decided, the innermost first."""
    while tests := [test for test in find(Comparison, formula) if not find(Comparison, *test.args)]:
        formula = substitute(formula, {tests[0]: sympy.Integer(solver.facts.holds(tests[0]))})
    return formula
