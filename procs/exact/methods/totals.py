"""Limits that are reached by stopping, or by adding up for ever."""

from __future__ import annotations

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.facts import DrawnValue
from procs.exact.field import simplified
from procs.exact.integrals import definite_sum, integral_of_pieces
from procs.exact.invariants import reachable
from procs.exact.methods.first_times import on_one_branch
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AtMost, Equal, Less, Maximum
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, power, substitute
from procs.laws.averaging import exponential_terms, rate_of
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, NegativeBinomial, Row
from procs.laws.sums import finite_law
from procs.model.dynamics import Flow, Jump, Source, Stepping, World
from procs.model.lowering import lower_processes
from procs.model.monitors import (
    Accumulated,
    At,
    First,
    InTheLimit,
    Monitor,
    Stopped,
    Summed,
    at,
    is_random,
)
from procs.model.structure import Drifting, as_walk, is_fixed


def limit_of_stopped(solver: Solver, value: Expr, world: World) -> Expr:
    limits = find(InTheLimit, value)
    if not limits or not all(isinstance(limit.args[0], Stopped) for limit in limits):
        raise NotMine
    if any(solver.part(Less(limit.args[0].args[1], oo), world) != 1 for limit in limits):
        raise Declined("the process may never stop")
    solver.note("The process stops with probability 1, so its limit is its value when it does.")
    return solver.mean(substitute(value, {limit: at(*limit.args[0].args) for limit in limits}), world)


def total_over_all_time(solver: Solver, value: Expr, world: World) -> Expr:
    if (
        not isinstance(value, InTheLimit)
        or not isinstance(value.args[0], Accumulated)
        or contains(value.args[0].args[0], Monitor)
        or any(source.dynamics.noise for source in world.sources)
    ):
        raise NotMine
    gain = value.args[0].args[0]
    terms = exponential_terms(gain, TIME)
    if terms is None or len(terms) != 1 or any(order for order, _ in terms):
        raise NotMine
    ((_, base), gain), facts = next(iter(terms.items())), solver.facts
    if base != 1:
        if not (facts.presume(Less(0, base)) and facts.presume(Less(base, 1))):
            raise Declined("its weights grow with the time")
        solver.note(
            "A discount of {} is the chance of surviving a unit of time, so add up until an independent end.", base
        )
        return _until_killed(solver, gain, base, world)
    rule = sympy.Tuple(*world.sources[0].dynamics.formulas) if len(world.sources) == 1 else TIME
    is_one_chain = not world.is_continuous and not mentions(rule, [TIME]) and is_fixed(rule)
    if (
        is_one_chain
        and isinstance(gain, Equal)
        and gain.args[:1] == world.sources[0].coordinates
        and not is_random(gain.args[1])
    ):
        return _visits(solver, gain, world)
    if not find(Row, *world.formulas):
        raise NotMine
    discount = sympy.Dummy("discount", positive=True)
    inner = solver.given(Less(discount, 1))
    solver.note("Discount the gains and the losses, and then let the discount tend to 1.")
    parts = (_until_killed(inner, Maximum(sign * gain, 0), discount, world) for sign in (1, -1))
    gains, losses = (
        sympy.limit(sympy.cancel(part.replace(sympy.log(discount), discount - 1)), discount, 1, "-") for part in parts
    )
    return _net(gains, losses)


def by_the_time_at_each_level(solver: Solver, value: Expr, world: World) -> Expr:
    """A total over all time along a simple walk or a Brownian motion, by its Green's function.

    It spends the mean time 1/drift at each level ahead of its start. A level behind has to be reached first.
    """
    if not isinstance(value, InTheLimit) or not isinstance(value.args[0], Accumulated):
        raise NotMine
    (gain,) = value.args[0].args
    states = find(State, gain)
    if len(states) != 1 or states == [TIME] or contains(gain, Monitor | Draw):
        raise NotMine
    motion = as_walk(states[0], world, lambda formula, _: formula)
    if motion is None or not all(map(is_fixed, world.formulas)) or is_random(getattr(motion, "rate", None) or S.Zero):
        raise NotMine
    if isinstance(motion, Drifting):
        drift, spread = motion.drift, motion.variance
    elif motion.rate != 0 and (law := finite_law(motion.step)) and set(law) - {0} == {-1, 1}:
        drift, spread = ((law[S.One] + sign * law[S.NegativeOne]) * (motion.rate or 1) for sign in (-1, 1))
        solver.nonzero(law[S.One], law[S.NegativeOne], motion.rate or S.One)
    else:
        raise NotMine
    if spread == 0 or not _is_never_negative(solver, gain, world):
        raise NotMine
    solver.nonzero(spread)
    for test in find(Less | AtMost, gain):  # each side of the start has a formula of its own
        if not is_random(at_start := substitute(test, {states[0]: motion.start})):
            solver.facts.holds(at_start)
    is_walk, sign = not isinstance(motion, Drifting), solver.facts.sign(drift)
    speed, y = sign * drift, DrawnValue("y", integer=is_walk or None, nonnegative=True)
    reach = power(simplified((spread - speed) / (spread + speed)), y) if is_walk else sympy.exp(-2 * speed * y / spread)
    ahead, behind = (substitute(gain, {states[0]: motion.start + side * (sign or 1) * y}) for side in (1, -1))
    if is_walk:  # a sum over y is a mean under any law that gives weight to every y
        level = NegativeBinomial.once(1, S.Half)
        parts = (solver.mean(substitute(2 * 2**y * part, {y: level}), World()) for part in (ahead, reach * behind))
        total = sum(parts) - substitute(ahead, {y: S.Zero})
    else:
        total = integral_of_pieces(solver, ahead + reach * behind, y, S.Zero, oo)
    total = on_one_branch(solver, total)
    if sign == 0:
        solver.note("With no drift it comes back to each level again and again, and spends an endless time there.")
        return oo if total.has(oo) or solver.facts.holds(Less(0, total)) else S.Zero
    solver.note(
        "It spends the mean time {} at each level ahead, and {} times that at a distance y behind.", 1 / speed, reach
    )
    return oo if total.has(oo) else total / speed


def total_of_means(solver: Solver, value: Expr, world: World) -> Expr:
    """By Tonelli's theorem, the mean of a total of gains over all time is the total of their means."""
    if not isinstance(value, InTheLimit) or not isinstance(total := value.args[0], Accumulated | Summed):
        raise NotMine
    least = S.One if isinstance(total, Summed) else S.Zero
    sign = "positive" if least or world.is_continuous else "nonnegative"
    time = DrawnValue("t", integer=not world.is_continuous or None, **{sign: True})
    solver.note("Add up the mean gain at each time t.")

    def total_of(gain: Expr) -> Expr:
        mean = solver.by_cases([time], lambda inner: inner.part(at(gain, time), world))
        if any(formula.has(time) for formula in solver.generic) and not world.is_continuous:
            raise Declined("its mean needs special cases for some times")
        solver.forget(time)
        if world.is_continuous:
            return integral_of_pieces(solver, mean, time, S.Zero, oo)
        return mean and definite_sum(solver, mean, time, least, oo)

    if _is_never_negative(solver, total.args[0], world):
        return total_of(total.args[0])
    gains, losses = (total_of(Maximum(sign * total.args[0], 0)) for sign in (1, -1))
    return _net(gains, losses)


def _is_never_negative(solver: Solver, gain: Expr, world: World) -> bool:
    system = lower_processes([gain], world)
    return reachable(solver.facts, system).proves(AtMost(0, system.outputs[0]))


def _net(gains: Expr, losses: Expr) -> Expr:
    if gains is oo and losses is oo:
        raise Declined("both its gains and its losses add up without bound")
    return gains - losses


def _until_killed(solver: Solver, gain: Expr, base: Expr, world: World) -> Expr:
    ended = State.new("ended")
    if world.is_continuous:
        dynamics: Flow | Stepping = Flow((S.Zero,), (), (Jump(-rate_of(base), (S.One,)),))
    else:
        dynamics = Stepping((Maximum(ended, 1 - Binomial.fresh(1, base)),))
    both = World.join([world, World((Source((ended,), (S.Zero,), dynamics),))])
    return solver.mean(At(Accumulated(gain), First(Equal(ended, 1), 0)), both)


def _visits(solver: Solver, there: Equal, world: World) -> Expr:
    solver.note(
        "After each visit there is the same chance of another, so their number is geometric once the first comes."
    )
    reaches = solver.part(Less(First(there, 0), oo), world)
    returns = solver.part(
        Less(First(there, 1), oo), world.replacing(attrs.evolve(world.sources[0], start=there.args[1:]))
    )
    solver.nonzero(1 - returns, reaches)
    return reaches and (oo if returns == 1 else reaches / (1 - returns))
