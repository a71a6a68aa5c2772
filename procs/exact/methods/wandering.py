"""Whether and how soon a process with independent increments passes a level or comes home, whatever its steps."""

from __future__ import annotations

import math
from typing import NamedTuple

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.barriers import edges_of
from procs.exact.methods.birth_death import is_recurrent
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AllOf, AtMost, Equal, Less
from procs.formulas.numbers import to_float
from procs.formulas.symbols import State
from procs.formulas.trees import find, linear_parts, parameters, substitute
from procs.laws.averaging import outcomes, over_fresh_draws
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.laws.heavy import HeavyTailed
from procs.laws.lattice import Row
from procs.model.combination import Measured
from procs.model.dynamics import Flow, Stepping, World
from procs.model.generator import between_jumps, variance_rate
from procs.model.lowering import lower_processes
from procs.model.monitors import First, is_random
from procs.model.normal_form import Before
from procs.model.structure import change_of, is_fixed, step_of


class _Increments(NamedTuple):
    start: Expr
    jumps: list[tuple[Expr, Expr]]  # each a rate and a size; in discrete time, the step at the rate 1
    slope: Expr = S.Zero
    variance: Expr = S.Zero


def _asked_time(value: Expr) -> Expr:
    """T, where the value is T or T < oo."""
    time = value.args[0] if isinstance(value, Before) and value.args[1] is oo else value
    if not isinstance(time, First):
        raise NotMine
    return time


def _increments_of(solver: Solver, process: Expr, world: World) -> _Increments:
    if find(Row | HeavyTailed, process, *world.formulas) or not all(map(is_fixed, (process, *world.formulas))):
        raise NotMine
    system = lower_processes([process], world).without_unused()
    (formula,), flow = system.outputs, system.dynamics
    start = substitute(formula, system.initial())
    if isinstance(flow, Flow):
        jumps = [(j.rate, change_of(substitute(formula, system.after_move(j.to)), formula)) for j in flow.jumps]
        found = _Increments(start, jumps, *(sympy.expand(of(system, formula)) for of in (between_jumps, variance_rate)))
    else:
        found = _Increments(start, [(S.One, step_of(system, formula, solver.facts.simplify))])
    parts = [found.slope, found.variance, *(part for jump in found.jumps for part in jump)]
    needs = [one.holds for one in system.requirements()]
    if flow.scheduled or start is S.NaN or is_random(start) or find(State, *parts, *needs):
        raise NotMine
    return found


def over_a_level(solver: Solver, value: Expr, world: World) -> Expr:
    """By Chung and Fuchs's theorem, and by Wald's identity where the overshoot is known."""
    time, facts = _asked_time(value), solver.facts
    process, (edge, *others) = edges_of(time.args[0])
    if others or edge.side == 0 or time.args[1] != 0:
        raise NotMine
    walk = _increments_of(solver, edge.side * (process - edge.level), world)  # it stops on passing 0, from below
    is_smooth = walk.slope != 0 or walk.variance != 0
    if not facts.presume((AtMost if edge.strict and not is_smooth else Less)(walk.start, 0)):
        raise NotMine
    drift = sympy.expand(walk.slope + sum(rate * over_fresh_draws(size) for rate, size in walk.jumps))
    spread = sympy.expand(walk.variance + sum(rate * over_fresh_draws(size**2) for rate, size in walk.jumps))
    if spread == 0:
        raise NotMine
    solver.nonzero(spread)
    direction = facts.sign(drift)
    if value != time:
        if direction < 0:
            raise NotMine
        solver.note("There is no drift away from the level, so it is passed with probability 1.")
        return S.One
    if direction <= 0:
        solver.note("With no drift towards the level, a finite mean time would contradict Wald's identity.")
        return oo
    overshoot = _overshoot(solver, walk)
    solver.note(
        "It passes the level by {} on average. By Wald's identity, the distance covered is {} times the mean time.",
        overshoot,
        drift,
    )
    return (overshoot - walk.start) / drift


def _overshoot(solver: Solver, walk: _Increments) -> Expr:
    """0 if it cannot jump up. If it rises only by exponential amounts, what is left of one is a like amount."""
    rises = set()
    for _, size in walk.jumps:
        for _, (case,) in outcomes([size], 64):
            if (line := linear_parts(case, find(Draw, case))) is None:
                raise NotMine
            ups = {draw: slope for draw, slope in line[0].items() if not _never_rises(solver, draw, slope)}
            if len(ups) > 1 or not solver.facts.decide(AtMost(line[1], 0)):
                raise NotMine
            for draw, slope in ups.items():
                if not isinstance(draw, Gamma) or draw.parameters[0] != 1 or not solver.facts.decide(Less(0, slope)):
                    raise NotMine
                rises.add(slope / draw.parameters[1])
    creeps = walk.variance != 0 or not solver.facts.decide(AtMost(walk.slope, 0))
    if len(rises) + creeps != 1 or any(map(is_random, rises)):
        raise NotMine
    return rises.pop() if rises else S.Zero


def _never_rises(solver: Solver, draw: Draw, slope: Expr) -> bool:
    return bool(draw.is_extended_nonnegative and solver.facts.decide(AtMost(slope, 0)))


def home_in_space(solver: Solver, value: Expr, world: World) -> Expr:
    """Pólya's problem: the return of a walk on a lattice in several dimensions."""
    if len(world.sources) != 1:
        raise NotMine
    time, (source,) = _asked_time(value), world.sources
    if len(source.coordinates) < 2 or not isinstance(source.dynamics, Stepping) or source.start is None:
        raise NotMine
    if time.args[1] != 1 or set(AllOf.parts(time.args[0])) != set(map(Equal, source.coordinates, source.start)):
        raise NotMine
    moves = outcomes(list(map(change_of, source.dynamics.following, source.coordinates)), 256)
    if not all(part.is_Rational for weight, step in moves for part in (weight, *step)) or parameters(*world.formulas):
        raise NotMine
    if not any(any(step) for _, step in moves):
        raise NotMine
    if value == time:
        solver.note("A walk has no stationary law, so by Kac's lemma its mean time to return is infinite.")
        return oo
    if is_recurrent(solver, world):
        solver.note("A walk with no drift in at most two dimensions is recurrent.")
        return S.One
    if not solver.may_approximate or any(
        sum(map(abs, step)) > 1 or not all(k.is_Integer for k in step) for _, step in moves
    ):
        raise Declined("the chance that a transient walk returns is an integral with no closed form")
    return 1 - 1 / _visits_home(moves)


def _visits_home(moves: list[tuple[Expr, tuple[Expr, ...]]]) -> Expr:
    """If the steps come at rate 1, the axes are independent, and each is at home with a chance given by Bessel's I₀."""
    from scipy.integrate import quad
    from scipy.special import i0e

    axes = [
        [to_float(sympy.Add(*(weight for weight, step in moves if step[k] == way))) for way in (1, -1)]
        for k in range(len(moves[0][1]))
    ]

    def at_home(log_time: float) -> float:
        time = math.exp(log_time)
        return time * math.prod(
            i0e(2 * time * math.sqrt(up * down)) * math.exp(-time * (math.sqrt(up) - math.sqrt(down)) ** 2)
            for up, down in axes
        )

    visits, error = quad(at_home, -40, 120, points=range(-10, 60, 5), epsabs=0, epsrel=1e-12, limit=200)
    return Measured(visits, error + 1e-12 * visits)
