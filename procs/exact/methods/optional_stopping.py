"""The optional stopping theorem and Wald's identity, each only under a hypothesis that has been proved."""

from __future__ import annotations

import contextlib
import math

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact.barriers import edges_of, interval_of
from procs.exact.elimination import Work
from procs.exact.invariants import reachable
from procs.exact.martingales import drift_of, verdict
from procs.exact.methods.finite import finite_state
from procs.exact.sequences import limit_of
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AllOf, AnyOf, AtMost, Condition, Less, Maximum, Minimum
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, rewrite, split_product, substitute
from procs.laws.averaging import exponential_terms, over_fresh_draws
from procs.laws.draw import Draw
from procs.laws.lattice import Choice, Row
from procs.model.dynamics import Flow, World
from procs.model.generator import variance_rate
from procs.model.lowering import lower_processes
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation, at, is_random, is_stopping
from procs.model.normal_form import normal_form
from procs.model.structure import Walk, as_walk, step_of

_EFFORT = 3e5  # a search for states that turn out endless is cut short here


def is_bounded(time: Expr) -> bool:
    if isinstance(time, Minimum):
        return any(map(is_bounded, time.args))
    if isinstance(time, Maximum) or time.is_Add:
        return all(map(is_bounded, time.args))
    return not contains(time, Observation | Draw) and time is not oo


def hypothesis(solver: Solver, martingale: Expr, time: Expr, world: World) -> str | None:
    """One under which E M[T] = M[0], in words; None if none could be proved."""
    if is_bounded(time):
        return "the stopping time is bounded"
    time = normal_form(time, world)
    solver = attrs.evolve(solver, effort=_EFFORT, work=Work(_EFFORT), reserve=Work(_EFFORT))
    with solver.quietly():
        for prove in (_by_a_bounded_interval, _by_a_finite_mean, _by_finite_states, _by_a_bound):
            with contextlib.suppress(Declined, Undefined):
                if reason := prove(solver, martingale, time, world):
                    return reason
    return None


def _by_a_bounded_interval(solver: Solver, martingale: Expr, time: Expr, world: World) -> str | None:
    for passage in time.args if isinstance(time, Minimum) else (time,):
        if isinstance(passage, First) and passage.args[1] == 0:
            others = set(find(State | Monitor, martingale, skip=Monitor)) - {TIME}
            # Tests of anything else can only make the time come sooner.
            tests = (
                test
                for test in AnyOf.parts(passage.args[0])
                if set(find(State | Monitor, test, skip=Monitor)) <= others
            )
            interval = interval_of(solver, AnyOf(*tests), world)
            in_time = exponential_terms(martingale, TIME)
            if (
                interval.low.is_infinite
                or interval.high.is_infinite
                or in_time is None
                or any(base != 1 for _, base in in_time)
            ):
                continue
            if len(others) == 1 and others == set(find(State | Monitor, interval.process, skip=Monitor)):
                return (
                    "until the stopping time the underlying process stays in a bounded interval, "
                    "which it leaves in a time with geometric tails"
                )
    return None


def _by_finite_states(solver: Solver, martingale: Expr, time: Expr, world: World) -> str | None:
    finite_state(
        solver, normal_form(at(martingale, time), world), world
    )  # declines unless the states are finitely many
    return (
        "until the stopping time there are finitely many states, and it comes with probability 1"
        if solver.mean(Less(time, oo), world) == 1
        else None
    )


def _by_a_finite_mean(solver: Solver, martingale: Expr, time: Expr, world: World) -> str | None:
    system = lower_processes([martingale], world).without_unused()
    (formula,), flow = system.outputs, system.dynamics
    if isinstance(flow, Flow):
        changes = [variance_rate(system, formula), *(jump.rate for jump in flow.jumps)]
        changes += [sympy.expand(substitute(formula, system.after_move(jump.to)) - formula) for jump in flow.jumps]
    else:
        changes = [step_of(system, formula, solver.facts.simplify)]
    if any(contains(change, State) for change in changes) or not (
        _is_an_exit(time, world) or not solver.mean(time, world).has(oo)
    ):
        return None
    return "the stopping time has a finite mean, and the increments all have one law"


def _is_an_exit(time: Expr, world: World) -> bool:
    """By Stein's lemma, a walk that moves at all leaves a bounded interval in a time with a finite mean."""
    if not isinstance(time, First) or time.args[1] != 0:
        return False
    with contextlib.suppress(Declined):
        process, edges = edges_of(time.args[0])
        walk = as_walk(process, world, lambda formula, _: formula)
        return (
            {edge.side for edge in edges} >= {-1, 1}
            and isinstance(walk, Walk)
            and over_fresh_draws(walk.step**2).is_extended_positive
        )
    return False


def _by_a_bound(solver: Solver, martingale: Expr, time: Expr, world: World) -> str | None:
    if _is_bounded_for_ever(solver, martingale, world) and solver.mean(Less(time, oo), world) == 1:
        return "the martingale is bounded, and the stopping time is finite"
    return None


def _is_bounded_for_ever(solver: Solver, process: Expr, world: World) -> bool:
    system = lower_processes([process], world).without_unused()
    known, (formula,) = reachable(solver.facts, system), system.outputs
    return any(known.proves(AllOf(AtMost(-bound, formula), AtMost(formula, bound))) for bound in (1, 10**9))


def stopped_mean(solver: Solver, value: Expr, world: World) -> Expr:
    """If f has the constant drift c, then E f[T] = f[0] + c·E T."""
    times = {seen.args[1] for seen in find(At, value, skip=Observation)}
    if len(times) != 1 or not contains(time := times.pop(), Observation) or not is_stopping(time):
        raise NotMine
    process = rewrite(value, lambda node: TIME if node == time else node.args[0] if isinstance(node, At) else None)
    if (
        contains(process, Observation, skip=Monitor)
        or contains(process, Condition, skip=Monitor)
        or find(Row, *world.formulas)
    ):
        raise NotMine
    drift = drift_of(solver, process, world)[1]
    if is_random(drift) or not verdict(solver, process - drift * TIME, world).holds:
        raise NotMine
    reason = hypothesis(solver, process - drift * TIME, time, world)
    if reason is None:
        raise Declined("no hypothesis of the optional stopping theorem could be proved")
    solver.note(
        f"The process {{}} is a martingale, and {reason}. So its mean at that time is its start.",
        process - drift * TIME,
    )
    return solver.mean(at(process, S.Zero), world) + (drift * solver.part(time, world) if drift != 0 else 0)


def limit_of_martingale(solver: Solver, value: Expr, world: World) -> Expr:
    """Doob: a martingale that is bounded in Lᵖ, for some p > 1, converges there, and so do its moments up to p."""
    limits = find(Observation, value, skip=Observation)
    if not limits or not all(isinstance(limit, InTheLimit) and isinstance(limit.args[0], State) for limit in limits):
        raise NotMine
    is_scaled = InTheLimit(TIME) in limits or (
        len(limits) > 1 and all(isinstance(d, Choice) for d in find(Draw, *world.formulas))
    )
    if not is_scaled or contains(value, Condition | Draw, skip=Observation) or find(Row, *world.formulas):
        raise NotMine  # a state that settles by itself is left to the methods for limit laws
    process, order = _as_a_power(substitute(value, {limit: limit.args[0] for limit in limits}))
    if drift_of(solver, process, world)[1] != 0 or not verdict(solver, process, world).holds:
        raise NotMine
    if order == 1 and _is_bounded_for_ever(solver, process, world):
        solver.note("The process {} is a bounded martingale, so it converges and keeps its mean.", process)
        return solver.mean(at(process, S.Zero), world)
    time = sympy.Dummy("t", positive=True, integer=not world.is_continuous or None)
    solver.note(
        "The process {} is a martingale. It converges, with its moments, if an even one stays bounded.", process
    )
    moments = [solver.part(at(process, time) ** k, world) for k in (order + order % 2, order)]
    solver.forget(time)
    bound, limit = (limit_of(solver, moment, time) for moment in moments)
    if bound is None or limit is None or bound.has(oo):
        raise Declined("it is a martingale whose moments grow, so its limit may have another mean")
    return limit


def _as_a_power(formula: Expr) -> tuple[Expr, int]:
    """The root of a product, as far as its factors other than those of the time alone allow."""
    scale, rest = split_product(formula, [state for state in find(State, formula) if state != TIME])
    powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(rest)]
    if not all(exponent.is_Integer for _, exponent in powers) or scale.could_extract_minus_sign():
        return formula, 1
    order = math.gcd(*(int(exponent) for _, exponent in powers))
    root = sympy.powdenest(scale ** sympy.Rational(1, order), force=True)
    return root * sympy.Mul(*(base ** (exponent / order) for base, exponent in powers)), order
