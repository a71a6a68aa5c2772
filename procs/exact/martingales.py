"""Proving that a process is a martingale, or that it is not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.field import simplified
from procs.exact.integrator import Integrator
from procs.exact.invariants import Reachable, reachable
from procs.exact.solver import Solver
from procs.formulas.exact_values import RATIONAL, ExactCompiler, from_formula, to_formula
from procs.formulas.nodes import AtMost, Comparison, Equal, Less, Node, Select, Where, sign_of
from procs.formulas.printing import brief
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, parameters, rewrite, spell_out, substitute
from procs.laws.averaging import exponential_terms, outcomes
from procs.laws.draw import Draw
from procs.laws.heavy import HeavyTailed
from procs.laws.lattice import Row
from procs.model.dynamics import Flow, World
from procs.model.generator import NotSmooth, generator
from procs.model.lowering import lower_processes
from procs.model.monitors import Stopped, at
from procs.model.normal_form import normal_form
from procs.model.rewards import degree
from procs.model.system import System

_MOST_STATES, _LONGEST_RAY = 600, 20_000
Point = dict[State, Expr]


class Verdict(NamedTuple):
    holds: bool
    reason: str


def drift_of(solver: Solver, process: Expr, world: World) -> tuple[System, Expr]:
    system = lower_processes([normal_form(process, world)], world).without_unused()
    drift = generator(
        system, system.outputs[0], lambda formula: Integrator(solver)(formula, lambda draw: draw.is_fresh)
    )
    return system, plainly(solver.facts.simplify(drift))


def plainly(formula: Expr) -> Expr:
    """Multiplied out, one case at a time, so that what is 0 shows as 0."""
    branch = next((node for node in find(Where | Select, formula) if not contains(node.args[0], Where | Select)), None)
    if branch is None or len(find(Where | Select, formula)) > 200:
        expanded = sympy.expand(formula, trig=True)
        return min(expanded, simplified(sympy.expand(sympy.powsimp(expanded), force=True)), key=sympy.count_ops)
    chooser = branch.args[0]
    cases = (1, 0) if isinstance(branch, Where) else range(len(branch.args) - 1)
    return branch.func(chooser, *(plainly(substitute(formula, {chooser: sympy.Integer(case)})) for case in cases))


def verdict(solver: Solver, process: Expr, world: World) -> Verdict:
    if isinstance(process, Stopped):
        try:
            if verdict(solver, process.args[0], world).holds:
                return Verdict(True, "it is a martingale that has been stopped")
        except Declined:
            pass
    try:
        system, drift = drift_of(solver, process, world)
    except NotSmooth as reason:
        return _by_its_mean(solver, process, world, str(reason))
    if substitute(system.outputs[0], system.initial()) is S.NaN:
        return Verdict(False, "it has no value at time 0")
    if drift != 0 and contains(drift, Node):
        drift = plainly(reachable(solver.facts, system).simplify(drift))
    is_finite = False
    if drift != 0 and not _vanishes_on_whole_numbers(solver, system, drift):
        for point, value in witnesses(solver, system, drift):
            if point is None:
                is_finite = True
                break
            if parameters(value) and 0 in solver.facts.signs(value):
                raise Declined(
                    f"its drift is {brief(drift)}, which is 0 only for some values of "
                    f"{', '.join(map(str, parameters(value)))}"
                )
            place = "" if not contains(drift, State) else f" in state {system.describe(point)}"
            return Verdict(False, f"its drift is {brief(substitute(drift, point) or drift)}{place}")
        else:
            raise Declined(
                f"its drift, {brief(drift)}, is 0 in the states that were tried, but could not be proved so in all"
            )
    if not (is_finite or _is_integrable(solver, system)):
        kind = "it may be only a local martingale" if system.is_continuous else "its mean could not be proved finite"
        raise Declined(f"its drift is 0, but {kind}")
    return Verdict(True, "its drift is 0 in every reachable state, and it is integrable")


def _vanishes_on_whole_numbers(solver: Solver, system: System, drift: Expr) -> bool:
    """For a few kinks in one whole-number state: each value among the kinks, and the formula on either side."""
    states = find(State, drift)
    known = reachable(solver.facts, system) if len(states) == 1 and contains(drift, Node | sympy.Abs) else None
    if known is None or not (x := known.stand_ins[states[0]]).is_integer:
        return False
    drift = spell_out(substitute(drift, {states[0]: x}), lambda node: True)
    lines = [linear_parts(test.gap, [x]) for test in find(Comparison, drift)]
    kinks = [-line[1] / line[0][x] for line in lines if line and line[0]]
    if len(kinks) < len(lines) or not all(kink.is_number and abs(kink) < 200 for kink in kinks):
        return False
    low, high = int(min(kinks, default=0)) - 1, int(max(kinks, default=0)) + 1
    sides = (known.facts.adding(beyond) for beyond in (Less(x, low), Less(high, x)))
    cases = [facts.simplify(drift) for facts in sides if not facts.is_impossible]
    cases += [
        substitute(drift, {x: sympy.Integer(k)})
        for k in range(low, high + 1)
        if known.facts.decide(Equal(x, k)) is not False
    ]
    return all(plainly(case) == 0 for case in cases)


def _is_zero(value: Expr) -> bool:
    return value == 0 or (value.is_number and sign_of(value) not in (-1, 1) and value is not S.NaN)


def _by_its_mean(solver: Solver, process: Expr, world: World, obstacle: str) -> Verdict:
    """A martingale's increments have mean 0, and are uncorrelated with its past."""
    start, one, two = (at(process, sympy.Integer(time)) for time in range(3))
    for value, failure in (
        (one - start, "its mean changes"),
        (one * (two - one), "its changes are correlated with its past"),
    ):
        try:
            if 0 not in solver.facts.signs(simplified(solver.mean(value, world))):
                return Verdict(False, f"{failure} ({obstacle})")
        except Declined:
            continue
    raise Declined(obstacle)


def witnesses(solver: Solver, system: System, drift: Expr) -> Iterator[tuple[Point | None, Expr]]:
    """Reachable states that show the drift not to be 0. Last comes None, if there are no other states."""
    queue = [dict(zip(system.initial(), values, strict=True)) for _, values in _some(list(system.initial().values()))]
    flows = system.is_continuous and any(mentions(drift, [state]) for state in system.moving)
    if flows:
        # If the mean of drift² has a derivative at time 0 that is not 0, the drift does not stay 0.
        test = drift
        for order in range(7):
            if not _is_zero(value := simplified(sympy.expand(substitute(test, queue[0])))):
                yield queue[0], value
            test = generator(system, test if order else drift**2)
        return
    dynamics = system.dynamics
    ways = [(j.rate, j.to) for j in dynamics.jumps] if isinstance(dynamics, Flow) else [(S.One, dynamics.following)]
    moves = [(rate, system.after_move(to)) for rate, to in ways]
    counted = [
        state
        for state in queue[0]
        if state != TIME or mentions(sympy.Tuple(drift, *system.formulas), [TIME, TIME.after])
    ]
    seen = {tuple(point[state] for state in counted) for point in queue}
    is_complete = all(draw.finite_values(64) for draw in find(Draw, *system.initial().values()))
    for point in queue:
        if not _is_zero(value := plainly(solver.facts.simplify(substitute(drift, point)))):
            yield point, value
        if len(queue) > _MOST_STATES:
            yield from _along_rays(drift, queue[0], moves)
            return
        for new in (new for rate, new in moves if substitute(rate, point) != 0):
            values = [substitute(value, point) for value in new.values()]
            is_complete &= all(isinstance(draw, Row) or draw.finite_values(64) for draw in find(Draw, *values))
            for _, outcome in _some(values):
                following = dict(zip(new, outcome, strict=True))
                if (key := tuple(following[state] for state in counted)) not in seen:
                    seen.add(key)
                    queue.append(following)
    if is_complete:
        yield None, S.Zero


def _along_rays(drift: Expr, start: Point, moves: list[tuple[Expr, Point]]) -> Iterator[tuple[Point, Expr]]:
    """Far from the start: the same move, again and again while it is possible."""
    compile = ExactCompiler({state: k for k, state in enumerate(start)})
    for rate, new in moves:
        for weight, outcome in outcomes([new[state] for state in start], 8):
            point = [from_formula(value) for value in start.values()]
            for _ in range(0 if find(Draw, *outcome) else _LONGEST_RAY):
                if compile(rate * weight)(point) == 0 or any(
                    type(value) not in RATIONAL or abs(value) > 10**30 for value in point
                ):
                    break
                point = [compile(formula)(point) for formula in outcome]
                if (value := compile(drift)(point)) != 0 and not _is_zero(value := plainly(to_formula(value))):
                    yield dict(zip(start, map(to_formula, point), strict=True)), value


def _some(formulas: list[Expr]) -> Iterator[tuple[Expr, tuple[Expr, ...]]]:
    """Every outcome of the finite draws, with a few possible values for each of the others."""
    for weight, values in outcomes(formulas, 4096, lambda draw: True):
        draw = next((one for one in find(Draw, *values) if not find(Draw, *one.parameters)), None)
        if draw is None:
            yield weight, values
            continue
        low, high = draw.support()
        if isinstance(draw, Row):
            levels = list(draw.table.exact_row(int(draw.parameters[1])))
        elif (certain := draw.certain_value()).is_number and certain is not S.NaN:
            levels = [certain]
        elif high.is_infinite:
            levels = [
                (-1 if low.is_infinite else low) + k + (0 if draw.is_lattice else sympy.Rational(2, 7))
                for k in range(3)
            ]
        else:
            levels = [low, high] if draw.is_lattice else [low + (high - low) * k / 7 for k in (1, 3, 6)]
        for level in levels:
            yield from _some([substitute(value, {draw: sympy.sympify(level, strict=True)}) for value in values])


def _is_integrable(solver: Solver, system: System) -> bool:
    """Enough for a driftless process to be a true martingale."""
    (formula,), states = system.outputs, system.states
    draws = find(Draw, *system.dynamics.formulas, *system.initial().values())
    flow, order = system.dynamics, max(1, degree(formula, states, set()))
    if any(draw.moment(order) in (S.Infinity, S.NaN) for draw in draws if isinstance(draw, HeavyTailed)):
        return _is_bounded(reachable(solver.facts, system), formula)
    if not isinstance(flow, Flow):
        if not any(end.is_infinite for draw in draws for end in draw.support()) and all(
            draw.is_lattice for draw in draws
        ):
            return True  # at each time it has finitely many values
        parts = [formula, *flow.following, *(slot.update for slot in system.slots)]
        return all(_grows_like_a_polynomial(part) for part in parts) or reachable(solver.facts, system).proves(
            AtMost(0, formula)
        )
    if not flow.noise and draws and all(isinstance(draw, Row) for draw in draws):
        return True  # it has finitely many states
    if _is_bounded(reachable(solver.facts, system), formula):
        return True
    own = [state for state in system.coordinates if state not in system.meanings]
    changes = [jump.to[k] - state for jump in flow.jumps for k, state in enumerate(system.coordinates)]
    speeds = [
        f
        for k, state in enumerate(system.coordinates)
        if state in own
        for f in (flow.drift[k], *(n[k] for n in flow.noise))
    ]
    if not any(
        mentions(part, states) for part in (*speeds, *map(sympy.expand, changes), *(jump.rate for jump in flow.jumps))
    ):
        waves = rewrite(formula, lambda node: S.One if isinstance(node, sympy.sin | sympy.cos) else None)
        if all(exponential_terms(waves, state) is not None for state in states):
            return True  # independent increments have every exponential moment that the drift needed
    return _grows_like_a_polynomial(formula) and has_linear_growth(system)


def _is_bounded(known: Reachable, formula: Expr) -> bool:
    """Up to any fixed time. A local martingale that is bounded is a true one."""
    if not set(find(State, formula)) - {TIME}:
        return not any(power.exp.is_negative and power.base.has(TIME) for power in find(sympy.Pow, formula))
    if formula.is_Add or formula.is_Mul:
        return all(_is_bounded(known, part) for part in formula.args)
    base, exponent = formula.as_base_exp()
    if exponent.is_number:
        return isinstance(base, sympy.sin | sympy.cos | sympy.tanh | sympy.atan | sympy.erf) and exponent > 0
    return base.is_number and base > 0 and known.proves(AtMost(exponent * sympy.sign(base - 1), 0))


def _grows_like_a_polynomial(formula: Expr) -> bool:
    for node in find(sympy.Function | sympy.Pow, formula):
        varies = any(contains(part, Draw) or set(find(State, part)) - {TIME, TIME.after} for part in node.args)
        is_tame = node.exp.is_number and node.exp > 0 if node.is_Pow else isinstance(node, _TAME)
        if varies and not is_tame:
            return False
    return True


_TAME = Node | sympy.Abs | sympy.floor | sympy.ceiling | sympy.sin | sympy.cos | sympy.sign | sympy.tanh | sympy.atan


def has_linear_growth(system: System) -> bool:
    """Then no moment explodes, and Dynkin's formula holds for the output.

    A push away from 0 like 1/x does no harm. Nor does a variance that another coordinate sets, to a first power
    (Heston), unless weighting the paths by this coordinate makes that one explode.
    """
    flow, states = system.dynamics, system.states
    assert isinstance(flow, Flow)
    culprits: set[Expr] = set()
    own = [
        (k, state)
        for k, state in enumerate(system.coordinates)
        if state not in system.moving or state not in system.meanings
    ]
    grows = []
    for k, x in own:
        square = sympy.expand(sympy.Add(*(loadings[k] ** 2 for loadings in flow.noise)))
        if not (scaled := sympy.expand(square / x**2)).has(x) and degree(system.outputs[0], [x], set()) <= 1:
            square = scaled * x
            others = [pair for pair in own if pair[0] != k and mentions(system.outputs[0], [x])]
            grows += [degree(_pull(flow, k, x, j), states, culprits) > 1 for j, _ in others]
        drift = sympy.expand(flow.drift[k])
        drift -= drift.coeff(x, -1) / x if drift.coeff(x, -1).is_positive else 0
        grows.append(degree(drift, states, culprits) > 1 or degree(square, states, culprits) > 2)
    for jump in flow.jumps:
        sizes = (degree(sympy.expand(jump.to[k] - x), states, culprits) for k, x in own)
        grows.append(degree(jump.rate, states, culprits) + max(sizes, default=0) > 1)
    return not any(grows) and not culprits


def _pull(flow: Flow, position: int, x: State, other: int) -> Expr:
    """The drift that another coordinate gains when paths are weighted by x (Girsanov), less any fall by a root."""
    terms = sympy.Add.make_args(sympy.expand(sympy.Add(*(row[position] * row[other] for row in flow.noise)) / x))
    return sympy.Add(*(term for term in terms if not _falls_by_a_root(*term.as_coeff_Mul())))


def _falls_by_a_root(scale: Expr, power: Expr) -> bool:
    return bool(scale < 0 and power.is_Pow and not power.exp.is_integer)
