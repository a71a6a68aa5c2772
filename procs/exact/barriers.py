"""A first time, read as the exit of a walk or a Brownian motion from an interval."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.exact.setting import is_a_count
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AllOf, AnyOf, AtMost, Comparison, Equal, Less, Node, Not, Unequal, is_whole, opposite
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, rewrite, split_sum, substitute
from procs.laws.draw import Draw
from procs.laws.sums import finite_law
from procs.model.dynamics import World
from procs.model.monitors import Monitor, Observation, at
from procs.model.normal_form import normal_form
from procs.model.structure import Drifting, Walk, as_walk, is_fixed


class Edge(NamedTuple):
    level: Expr
    side: int  # −1 if the condition holds below the level, 1 if above, and 0 if only at it
    strict: bool


@attrs.frozen
class Interval:
    """`low` and `high` are where the process is when it stops; an end that it cannot stop at is infinite."""

    process: Expr
    motion: Walk | Drifting
    in_logs: bool
    low: Expr
    high: Expr
    spacing: Expr  # of a walk's lattice; 0 for a Brownian motion

    def level(self, end: Expr) -> Expr:
        return sympy.exp(end) if self.in_logs else end


def edges_of(condition: Expr) -> tuple[Expr, list[Edge]]:
    """The one process that a condition compares with constants, and those comparisons."""
    process, edges = None, []
    pending = list(AnyOf.parts(opposite(condition.args[0]) if isinstance(condition, Not) else condition))
    for test in pending:
        if not isinstance(test, Comparison) or isinstance(test, Unequal):
            raise NotMine
        if any(side.is_infinite for side in test.args):
            continue
        constant, varying = split_sum(test.gap, find(State | Monitor, test))
        scale, core = varying.as_coeff_Mul()
        if isinstance(core, sympy.Abs) and (scale < 0 or isinstance(test, Equal)):
            pending += [test.func(constant + scale * sign * core.args[0], 0) for sign in (-1, 1)]
            continue
        if process is None:
            process = -varying if varying.could_extract_minus_sign() else varying
            process = process.as_content_primitive()[1]
        slope = sympy.cancel(varying / process)
        if not slope.is_Rational or contains(constant, Observation | Draw):
            raise NotMine
        side = 0 if isinstance(test, Equal) else -1 if slope > 0 else 1
        edges.append(Edge(-constant / slope, side, isinstance(test, Less)))
    if process is None:
        raise NotMine
    return process, edges


def interval_of(solver: Solver, condition: Expr, world: World, as_written: bool = True) -> Interval:
    """`as_written` is false where two barriers were not written together, so that their order says nothing."""
    process, edges = edges_of(condition)
    start = normal_form(at(process, S.Zero), world)
    if contains(start, Draw | Observation) or start is S.NaN:
        raise NotMine
    used_whole_states = False

    def simplify(formula: Expr, own: Expr) -> Expr:
        nonlocal used_whole_states
        simpler = _inside(solver.facts, formula, own, start, edges)
        used_whole_states |= simpler != formula
        return simpler

    for in_logs in (False, True):
        motion = as_walk(process, world, simplify, in_logs)
        if motion is not None and all(is_fixed(part) for part in motion if part is not None):
            break
    else:
        raise NotMine
    if in_logs:
        edges = [
            e._replace(level=sympy.log(e.level)) for e in edges if e.side > 0 or solver.facts.holds(Less(0, e.level))
        ]
    spacing, reach = (S.Zero, (S.Zero, S.Zero)) if isinstance(motion, Drifting) else lattice_of(motion.step)
    if used_whole_states and (in_logs or spacing == 0 or not spacing.is_integer):
        raise NotMine
    low, high = ends_of(solver.facts, motion.start, edges, as_written, spacing, reach)
    return Interval(process, motion, in_logs, low, high, spacing)


def _inside(facts: Facts, formula: Expr, own: Expr, start: Expr, edges: list[Edge]) -> Expr:
    """A formula of the state, where the process has not stopped yet.

    So a rule such as max(x − 1, 0) is a walk above 0.
    """
    if (
        not isinstance(own, State)
        or not contains(formula, State)
        or not start.is_integer
        or not contains(formula, Node)
    ):
        return formula
    x = sympy.Dummy(integer=True)
    below = [
        Less(e.level, x)
        for e in edges
        if e.side <= 0 and not e.strict and e.level.is_integer and facts.decide(AtMost(e.level, start))
    ]
    above = [
        Less(x, e.level)
        for e in edges
        if e.side >= 0 and not e.strict and e.level.is_integer and facts.decide(AtMost(start, e.level))
    ]
    result = facts.adding(*below, *above).simplify(substitute(formula, {own: x}))
    law = finite_law(result) if contains(result, Draw) else {result: S.One}
    stays_whole = law is not None and (
        result.has(x) or not contains(formula, Draw) or all(step.is_integer for step in law)
    )
    return substitute(result, {x: own}) if stays_whole else formula


def lattice_of(step: Expr) -> tuple[Expr, tuple[Expr, Expr]]:
    """The spacing of a step's values, and how many spacings it can go down and up."""
    law = finite_law(step, 2000)
    if law is not None:
        values = [value for value in law if value != 0]
        unit = abs(values[0]) if values else S.One
        ratios = [sympy.cancel(value / unit) for value in values]
        if not values or not all(ratio.is_Rational for ratio in ratios) or not unit.is_positive:
            raise NotMine
        common = sympy.gcd_list(ratios) if len(ratios) > 1 else S.One
        return unit * common, (max(S.Zero, -min(ratios) / common), max(S.Zero, max(ratios) / common))
    draws = find(Draw, step)
    line = linear_parts(step, draws)
    if (
        line is None
        or not all(d.is_lattice for d in draws)
        or not all(c.is_Integer for c in (*line[0].values(), line[1]))
    ):
        raise Declined("its steps can overshoot the barrier by any amount")
    ends = [sorted(slope * end for end in draw.support()) for draw, slope in line[0].items()]
    return S.One, (-line[1] - sum(low for low, _ in ends), line[1] + sum(high for _, high in ends))


def ends_of(
    facts: Facts,
    start: Expr,
    edges: list[Edge],
    as_written: bool,
    spacing: Expr = S.Zero,
    reach: tuple[Expr, Expr] = (S.Zero, S.Zero),
) -> tuple[Expr, Expr]:
    lows: list[Expr] = []
    highs: list[Expr] = []
    for edge, side in zip(edges, _sides(facts, start, edges, as_written), strict=True):
        distance = side * (edge.level - start)
        is_closed = not edge.strict or not spacing  # then a start on the level stops at once
        if side == 0 or not facts.presume(AtMost(0, distance)) or (is_closed and facts.decide(Equal(distance, 0))):
            return start, start
        if spacing:
            steps = sympy.expand_log(distance, factor=True) / spacing
            steps = sympy.cancel(steps) if steps.has(sympy.log) else steps
            whole = facts.simplify(is_whole(steps))
            if facts.grant(whole) if spacing == 1 and is_a_count(steps) else facts.holds(whole):
                steps += int(edge.strict)
            elif edge.side:
                steps = sympy.ceiling(steps)
            else:
                continue  # a level off the lattice is never hit
            if reach[side > 0] > 1:
                raise Declined("the walk can jump over a barrier")
            if reach[side > 0] <= 0:
                if is_closed and facts.holds(Equal(distance, 0)):
                    return start, start
                continue
            distance = steps * spacing
        (highs if side > 0 else lows).append(sympy.expand_mul(start + side * distance))
    low, high = -oo, oo
    for level in lows:
        low = level if low is -oo or facts.no_later(low, level) else low
    for level in highs:
        high = level if high is oo or facts.no_later(level, high) else high
    if not facts.presume(Less(low, high)):
        return start, start
    return low, high


def _sides(facts: Facts, start: Expr, edges: list[Edge], as_written: bool) -> list[int]:
    """Of the start. It lies between two barriers that are written together, and a symbolic one between any two."""
    if len(edges) == 2:
        low, high = edges
        is_race = not as_written and low.side == high.side == 0
        if low.side > high.side or (is_race and not facts.presume(AtMost(low.level, high.level))):
            low, high = high, low
        between = [AtMost(low.level, start), AtMost(start, high.level), Less(low.level, high.level)]
        may_hold = facts.hinted(AllOf(*between)) is not False and not facts.adding(*between).is_impossible
        supposing = facts.grant if as_written or not start.is_number else facts.presume
        if low.side <= 0 <= high.side and may_hold and all(map(supposing, between)):
            return [-1 if edge is low else 1 for edge in edges]
    return [edge.side or _side_of(facts, start, edge.level) for edge in edges]


def _side_of(facts: Facts, start: Expr, level: Expr) -> int:
    for side in (-1, 1):
        if facts.hinted(Less(0, side * (level - start))) and facts.presume(AtMost(0, side * (level - start))):
            return side
    return facts.sign(level - start)


def with_process_at(value: Expr, interval: Interval, time: Expr, position: Expr) -> Expr:
    """A variable on the paths where the process is at this position at this time."""
    leaves = find(State | Monitor, interval.process, skip=Monitor)
    line = linear_parts(interval.process, leaves)
    leaf = next((one for one in leaves if one != TIME), None)
    if line is None or leaf is None:
        return substitute(value, {at(interval.process, time): interval.level(position)})
    solved = at(leaf, time) + (interval.level(position) - at(interval.process, time)) / line[0][leaf]
    return substitute(value, {at(leaf, time): sympy.expand_mul(solved)})


def at_exit(value: Expr, interval: Interval, passage: Expr, end: Expr, time: Expr) -> Expr:
    """A variable on the paths that stop at this end at this time."""
    value = with_process_at(value, interval, passage, end)
    return rewrite(value, lambda node: time if node == passage else node if isinstance(node, Observation) else None)
