"""One step in continuous time: a flow, cut short at a deadline, a barrier or a jump; and then that jump."""

from __future__ import annotations

import itertools

import attrs
import sympy
from sympy import Expr, S, oo

from procs.compiling.emitter import Sharply
from procs.formulas.grain import OnLattice
from procs.formulas.nodes import FALSE, AllOf, AnyOf, AtMost, Comparison, Less, Minimum, Not, Select, Where
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, linear_parts, mentions, rewrite, substitute
from procs.laws.continuous import Uniform
from procs.model.dynamics import Flow
from procs.model.rewards import has_tame_rate
from procs.model.system import JUMPED, System, quiet_until
from procs.simulation.bridges import Bridge
from procs.simulation.hazards import ceiling_of, steady_wait, varying_wait
from procs.simulation.motion import Motion
from procs.simulation.program import STEP, Program, program_of

_LONGEST_STEP = sympy.Float(1e100)  # a path that never ends must not overflow
_JUST_OVER = 1 + sympy.Rational(1, 10**9)  # a step that falls short of a deadline by rounding alone is stretched to it


def flow_program(system: System, grid: Expr | None = None) -> Program:
    """`grid` is the time step, if it is given and every deadline of the caller's is a multiple of it."""
    assert isinstance(system.dynamics, Flow)
    switches = _switches(system)
    frozen = {test: _just_after(test, turn) for test, turn in switches.items()}
    flow = system.dynamics.rewritten(lambda formula: substitute(formula, frozen))
    motion = Motion(system, flow, frozen)
    watches_paths = Bridge.is_needed(system)
    is_plain = not (flow.jumps or flow.scheduled or watches_paths) and flow == system.dynamics
    if grid is not None and is_plain and all((due / grid).is_Integer for due in switches.values()):
        # Every step is a whole one, so what depends on its length alone is worked out once for all the paths.
        moved = motion.after(STEP) | {TIME: (OnLattice(TIME / STEP, 1) + 1) * STEP}
        return program_of(system, system.updated(moved, {JUMPED: S.Zero}), True)
    deadline = Minimum(
        oo,
        *(Where(Sharply(TIME, due), due, oo) for due in (*switches.values(), *system.deadlines)),
        *(event.rate for event in flow.scheduled),
    )
    rates = [jump.rate for jump in flow.jumps]
    ceilings = [ceiling_of(motion, rate) if motion.varies(rate) else rate for rate in rates]
    varying = None in ceilings
    is_stepped = varying or not motion.is_exact or (watches_paths and not Bridge.is_exact(system, motion))

    flowing = [state for state in system.coordinates if state in system.moving]

    # An exact scheme needs no short steps, but a barrier needs finite ones: they double, so any time is soon reached.
    doubles = not is_stepped and grid is None and (flow.noise or watches_paths)
    longest = Minimum(STEP, 1 + TIME, _LONGEST_STEP) if doubles else STEP
    if grid is None and is_stepped and mentions(sympy.Tuple(*find(Comparison, *flow.drift)), flowing):
        longest *= S.Half + Uniform.fresh(0, 1)  # with little noise, even steps could all miss a thin band of states
    firsts = {jump.rate: first for jump in flow.jumps if (first := quiet_until(jump.rate))}
    if firsts:  # steps grow geometrically from there
        longest = Minimum(longest, TIME / 4 + min(firsts.values()))
    meets_deadline = FALSE if deadline is oo else Sharply(deadline - TIME, longest * _JUST_OVER)
    span = Where(meets_deadline, deadline - TIME, longest)

    wait = varying_wait(motion, rates, span) if varying else steady_wait(ceilings) if rates else oo
    jumps = Sharply(wait, span) if rates else FALSE
    span = Where(jumps, wait, span)
    arrival = Where(AllOf(meets_deadline, Not(jumps)), deadline, TIME + span)
    flowed: dict[State, Expr] = motion.after(span) | {TIME: arrival}
    if flow.scheduled and not flow.noise:  # straight pieces between set times, whose rises and falls can cancel
        flowed |= {x: _unless_cancelled(x, flowed[x]) for k, x in enumerate(system.coordinates) if flow.moves(k)}
    placeholders: dict[Expr, Expr] = {}
    if watches_paths:
        flowed, placeholders, cut = Bridge(system, motion, span, flowed).outcome()
        jumps = AllOf(jumps, Not(cut))
    if not varying and ceilings != rates:  # thinning: a jump that came at the bound's rate is kept by chance
        present = motion.evaluated(sympy.Add(*rates), flowed)
        jumps = AllOf(jumps, Sharply(Uniform.fresh(0, 1) * sympy.Add(*ceilings), present))
    flowed = system.updated(flowed, placeholders | {JUMPED: S.Zero})
    new, is_free = _with_jump(system, flow, flowed, jumps, rates), Not(jumps)
    before_deadlines = _before_deadlines(system)
    for event in flow.scheduled:  # one at a time: another that is also due waits for a step of no length
        is_due, landed = AllOf(is_free, AtMost(event.rate, flowed[TIME])), before_deadlines.after_move(event.to)
        new = {state: Where(is_due, substitute(landed[state], flowed), value) for state, value in new.items()}
        is_free = AllOf(is_free, Not(is_due))
    program = program_of(system, new, is_stepped)
    if any(not has_tame_rate(jump.rate, system.states) for jump in flow.jumps):
        program = attrs.evolve(program, lasting_checks=(_no_explosion(system, flow),))
    # An event that falls on the time asked about counts, and so do all the others at that instant.
    is_calm = AllOf(*(Less(TIME, event.rate) for event in flow.scheduled))
    return attrs.evolve(program, done=AllOf(program.done, is_calm), settled=AllOf(program.settled, is_calm))


def _unless_cancelled(old: Expr, new: Expr) -> Expr:
    return Where(Sharply(abs(new), abs(old) / 10**9), 0, new)


def _before_deadlines(system: System) -> System:
    """An event that falls on a set time comes before it: what is read at that time must still take it in."""

    def rule(node: Expr) -> Expr | None:
        return Less(*node.args) if isinstance(node, AtMost) and node.args[1] == TIME else None

    return attrs.evolve(system, slots=tuple(slot._replace(update=rewrite(slot.update, rule)) for slot in system.slots))


def _with_jump(
    system: System, flow: Flow, flowed: dict[State, Expr], jumps: Expr, rates: list[Expr]
) -> dict[State, Expr]:
    if not rates:
        return flowed
    point = Uniform.fresh(0, 1) * sympy.Add(*rates)
    which = sympy.Add(*(Sharply(total, point) for total in itertools.accumulate(rates[:-1])))
    landed = system.after_move(
        tuple(Select(which, *options) for options in zip(*(j.to for j in flow.jumps), strict=True))
    )
    # The flow may itself have ended the path, at a deadline or a barrier; then `jumps` is false.
    return {state: Where(jumps, substitute(landed[state], flowed), value) for state, value in flowed.items()}


def _no_explosion(system: System, flow: Flow) -> Requirement:
    """An explosion shows as a huge state whose jumps come so fast that the clock has all but stopped."""
    total = sympy.Add(*(jump.rate for jump in flow.jumps))
    is_huge = AnyOf(*(Sharply(10**5, abs(state)) for state in system.coordinates if state not in system.meanings))
    subject = "the process explodes, making endlessly many jumps in a finite time: its total rate"
    return Requirement(
        subject, total, Not(AllOf(is_huge, Sharply(10**10, total * TIME), Not(system.done))), "stay within bounds"
    )


def _switches(system: System) -> dict[Comparison, Expr]:
    """The comparisons of the time with something that stands still, and when each turns."""
    turns = {}
    formulas = (*system.formulas, *(barrier.armed for barrier in system.barriers))
    for test in find(Comparison, *(substitute(formula, {TIME.after: TIME}) for formula in formulas)):
        line = linear_parts(test.gap, [TIME])
        if line and line[0].get(TIME, TIME).is_number and not mentions(line[1], _anything_moving(system)):
            turns[test] = -line[1] / line[0][TIME]
    return turns


def _anything_moving(system: System) -> list[State]:
    return [*system.moving, *(state.after for state in (*system.states, TIME))]


def _just_after(test: Comparison, turn: Expr) -> Expr:
    """A switch as it stands during a flow that starts at the present time."""
    if test.sign in ("==", "!="):
        return sympy.Integer(test.sign == "!=")
    return Sharply(TIME, turn) if test.gap.diff(TIME).is_positive else Not(Sharply(TIME, turn))
