"""One way of writing what can be written in several, so that each method has to know only one."""

from __future__ import annotations

from typing import Any

import sympy
from sympy import Expr, S, oo

from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    AtMost,
    Comparison,
    Condition,
    Equal,
    Extreme,
    Less,
    Minimum,
    Node,
    Not,
    Select,
    Unequal,
    Where,
    is_condition,
    opposite,
)
from procs.formulas.saturation import by_its_argument
from procs.formulas.symbols import TIME, Payload, State
from procs.formulas.trees import build, contains, find, linear_parts, mentions, split_sum, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, World
from procs.model.first_instant import holds_at_once
from procs.model.monitors import (
    Accumulated,
    At,
    First,
    InTheLimit,
    LastEvent,
    Marked,
    Monitor,
    Observation,
    Previous,
    Reached,
    RunningMax,
    Stopped,
    Summed,
    at,
    is_random,
    is_stopping,
)


class Before(Observation, Condition):
    """Whether one stopping time comes strictly before another. It is known as soon as either comes."""

    @classmethod
    def eval(cls, one: Expr, other: Expr) -> Expr | None:
        if one is oo or one == other or other.is_extended_nonpositive:
            return FALSE
        if one.is_extended_negative:
            return TRUE
        (early, sooner), (late, later) = one.as_coeff_Add(), other.as_coeff_Add()
        if early > 0 and sooner != 0 and not is_random(other):
            return Before(sooner, other - early)
        if late > 0 and later != 0 and one.is_Number:
            return Before(one - late, later)
        return None if contains(one, Observation) or contains(other, Observation) else Less(one, other)

    def _sympystr(self, printer: Any) -> str:
        return "{} < {}".format(*map(printer._print, self.args))


def by_position(condition: Expr) -> Expr:
    """`[a, b, c][k] == b` as `k == 1`."""
    if isinstance(condition, Equal):
        for table, value in (condition.args, condition.args[::-1]):
            if isinstance(table, Select) and value.is_Rational and all(o.is_Rational for o in table.args[1:]):
                position, *options = table.args
                if options.count(value) <= 1:
                    return Equal(position, options.index(value)) if value in options else FALSE
    return condition


def normal_form(formula: Expr, world: World) -> Any:
    return _Normaliser(world)(formula)


class _Normaliser:
    def __init__(self, world: World) -> None:
        self.world = world
        self.done: dict[Expr, Expr] = {}

    def __call__(self, node: Expr) -> Expr:
        if not node.args or isinstance(node, Payload):
            return node
        if node not in self.done:
            arguments = tuple(map(self, node.args))
            rebuilt = node if arguments == node.args else build(node.func, *arguments)
            simpler = self.rule(rebuilt)
            self.done[node] = rebuilt if simpler is None or simpler == rebuilt else self(simpler)
        return self.done[node]

    def rule(self, node: Expr) -> Expr | None:
        if isinstance(node, At):
            return self.observed(*node.args)
        if isinstance(node, Comparison):
            return self.compared(node)
        if isinstance(node, First) and node.args[1] == 0:
            return S.Zero if self.comes_at_once(node.args[0]) else None
        if isinstance(node, Before) and node.args[0] == 0 and isinstance(time := node.args[1], First):
            is_plain = time.args[1] == 0 and not self.may_start_on_an_edge(time.args[0])
            return Not(at(time.args[0], S.Zero)) if is_plain else None
        if isinstance(node, Minimum):
            return _earliest(node)
        if node.is_Pow and is_condition(node.base) and node.exp.is_positive:
            return node.base
        if node.is_Mul and contains(node, First) and (tests := [part for part in node.args if is_condition(part)]):
            # (T < oo)·T is 0 where T is oo.
            return Where(AllOf(*tests), sympy.Mul(*(part for part in node.args if part not in tests)), 0)
        return None

    def comes_at_once(self, condition: Expr) -> bool:
        """Whether it holds at time 0, or is about to."""
        if self(at(condition, S.Zero)) is TRUE:
            return True
        world = self.world.behind(condition)
        return self.flows(condition) and not can_fire_at_once(world) and holds_at_once(condition, world)

    def may_start_on_an_edge(self, condition: Expr) -> bool:
        """Then it may fail at time 0, and still have 0 for its first time."""
        world = self.world.behind(condition)
        is_smooth = not can_fire_at_once(world) and not any(source.dynamics.noise for source in world.sources)
        if is_smooth and self.flows(condition) and holds_at_once(opposite(condition), world):
            return False  # until its first jump it has one path, which leads away
        edges = (Equal(test.gap, 0) for test in find(Less | Unequal, condition) if self.flows(test))
        return any(self(at(edge, S.Zero)) is not FALSE for edge in edges)

    def flows(self, process: Expr) -> bool:
        """Whether it may change between jumps."""
        flows = [source.dynamics for source in self.world.behind(process).sources if isinstance(source.dynamics, Flow)]
        is_clocked = mentions(process, [TIME]) or contains(process, Accumulated)
        return any(is_clocked or flow.noise or any(flow.drift) for flow in flows)

    def is_discrete(self, formula: Expr) -> bool:
        return not self.world.behind(formula).is_continuous

    def observed(self, process: Expr, time: Expr) -> Expr | None:
        if time == 0 and not can_fire_at_once(self.world):
            if isinstance(process, State):
                source = self.world.source_of(process)
                return None if source.start is None else source.start[source.coordinates.index(process)]
            if isinstance(process, Accumulated | Summed | Marked | LastEvent):
                return S.Zero
            return at(process.args[isinstance(process, Previous)], time)
        if isinstance(process, RunningMax):
            sign, inner = process.args[0].as_coeff_Mul()
            if isinstance(inner, Stopped):
                return at(Stopped(RunningMax(sign * inner.args[0]), inner.args[1]), time)
        shift, stopping = time.as_coeff_Add()
        if shift.is_Integer and -64 <= shift < 0 and contains(stopping, Observation) and self.is_discrete(process):
            for _ in range(-shift):
                process = Previous(process, S.NaN)
            return At(process, stopping)
        return None

    def compared(self, node: Comparison) -> Expr | None:
        left, right = node.args
        if is_condition(left) and right.is_Number:
            return _either(left, node.func(1, right), node.func(0, right))
        if is_condition(right) and left.is_Number:
            return _either(right, node.func(left, 1), node.func(left, 0))
        is_a_size = isinstance(left, sympy.Abs) or (left.is_Pow and left.exp.is_even and left.exp.is_positive)
        if right == 0 and is_a_size and isinstance(node, Equal | AtMost):
            return Equal(left.args[0], 0)  # a square only touches 0, where its root crosses it
        if isinstance(node, Less | AtMost) and (is_below := _is_below_its_peak(node)) is not None:
            return is_below
        if contains(left, At) and self.has_a_value(node) and not is_random(node.gap):
            return node.func(node.gap, 0)
        shared = set(sympy.Add.make_args(left)) & set(sympy.Add.make_args(right))
        if draws := [
            one for one in shared if isinstance(one.as_coeff_Mul()[1], Draw) and not contains(one, Observation)
        ]:
            return node.func(left - sympy.Add(*draws), right - sympy.Add(*draws))  # in floats, U + V can equal U
        if (position := by_position(node)) != node:
            return position
        if isinstance(node, Less | AtMost) and (inside := _inside_its_support(node)) is not None:
            return inside
        if (unsaturated := by_its_argument(node)) is not None:
            return unsaturated
        if (passage := self.as_passage(node)) is not None:
            return passage
        return self.as_race(node)

    def has_a_value(self, formula: Expr) -> bool:
        """Whether all that it reads is there on every path, so that a value less itself is 0."""
        is_fixed = all(isinstance(seen, At) and not is_random(seen.args[1]) for seen in find(Observation, formula))
        return is_fixed and not any(source.begins_late for source in self.world.behind(formula).sources)

    def as_passage(self, node: Comparison) -> Expr | None:
        """A running maximum has passed a level when the time of passing it has come."""
        leaves = find(Observation | Monitor | State, node, skip=Observation | Monitor)
        if len(leaves) != 1 or any(side.is_infinite for side in node.args):
            return None
        peak = leaves[0].args[0] if isinstance(leaves[0], At | InTheLimit) else leaves[0]
        line = linear_parts(node.gap, leaves) if isinstance(peak, RunningMax) else None
        if line is None or not (slope := line[0].get(leaves[0], S.Zero)).is_Number or slope == 0:
            return None
        if isinstance(leaves[0], InTheLimit):
            return None
        process, level = peak.args[0], -line[1] / slope
        if isinstance(process, Where) and process.args[2] is -oo and self(at(process.args[1], S.Zero)) is S.NaN:
            process = process.args[1]  # where a draw has not been made yet, a comparison of it is false anyway
        has_value = Less(leaves[0].args[1], oo) if isinstance(leaves[0], At) and is_random(leaves[0].args[1]) else TRUE
        if process.could_extract_minus_sign():
            reaches, exceeds = AtMost(-process, -level), Less(-process, -level)
        else:
            reaches, exceeds = AtMost(level, process), Less(level, process)
        reached, exceeded = (substitute(leaves[0], {peak: Reached(First(test, 0))}) for test in (reaches, exceeds))
        if isinstance(leaves[0], At) and self.may_end_on_a_level(process, time := leaves[0].args[1]):
            flows = [source.dynamics for source in self.world.behind(process).sources]
            leaps = any(flow.jumps or flow.scheduled for flow in flows) or contains(process, Node)
            exceeded = AnyOf(Less(First(exceeds, 0), time), at(exceeds, time if leaps else S.Zero))
        if isinstance(node, Equal | Unequal):
            equal = AllOf(reached, Not(exceeded))
            return AllOf(has_value, equal if isinstance(node, Equal) else Not(equal))
        if slope > 0:
            return AllOf(has_value, Not(reached if isinstance(node, Less) else exceeded))
        return AllOf(has_value, exceeded if isinstance(node, Less) else reached)

    def may_end_on_a_level(self, process: Expr, time: Expr) -> bool:
        """Whether it may flow up to a level at just this time, so that it is about to pass but has not yet."""
        if any(source.dynamics.noise for source in self.world.behind(process).sources):
            return contains(time, Observation)
        return self.flows(process)

    def as_race(self, node: Comparison) -> Expr | None:
        if not contains(node, First, skip=At | Monitor) or contains(node, State | Monitor, skip=Observation):
            return None
        as_written = all(
            is_stopping(side) and contains(side, First) for side in node.args
        )  # T − T is not 0 where T is oo
        sides = node.args if as_written or any(side.is_infinite for side in node.args) else _balanced(node.gap)
        if sides and self.is_discrete(node) and not all(_counts_steps(side) for side in sides):
            return None
        if sides is None or not all(is_stopping(side) or not contains(side, Observation) for side in sides):
            return None
        if self.world.behind(node).is_mixed:
            return None
        left, right = sides
        earlier, later = self.before(left, right), self.before(right, left)
        if isinstance(node, Less | AtMost):
            return earlier if isinstance(node, Less) else Not(later)
        return AnyOf(earlier, later) if isinstance(node, Unequal) else AllOf(Not(earlier), Not(later))

    def before(self, one: Expr, other: Expr) -> Expr:
        if self.is_discrete(sympy.Tuple(one, other)):
            (early, sooner), (late, later) = (_fixed_part(time) for time in (one, other))
            if sooner != 0 and later != 0 and (lead := early - late).is_number:
                one, other = sooner + max(sympy.floor(lead), 0), later + max(sympy.ceiling(-lead), 0)
            elif sooner == 0:
                one, other = sympy.floor(early - late), later
            elif later == 0:
                one, other = sooner, sympy.ceiling(late - early)
        if not contains(one, Observation) and not one.is_extended_nonnegative:
            return AnyOf(Less(one, 0), Before(one, other))
        return Before(one, other)


def _inside_its_support(test: Comparison) -> Expr | None:
    """A continuous draw is never at an end of its range, though its float may underflow to one."""
    for side, (draw, end) in ((1, test.args), (-1, test.args[::-1])):
        if isinstance(draw, Draw) and not draw.is_lattice and end.is_finite and end in (ends := draw.support()):
            is_wide = (ends[1] - ends[0]).is_extended_positive and all(part.is_number for part in draw.parameters)
            return test.func(side if end == ends[0] else -side, 0) if is_wide else None
    return None


def _fixed_part(time: Expr) -> tuple[Expr, Expr]:
    return split_sum(time, find(Observation, time))


def _counts_steps(time: Expr) -> bool:
    """Whether the part of a time that is read from the path is a whole number."""
    terms = sympy.Add.make_args(_fixed_part(time)[1])
    limits = (part for extreme in find(Extreme, time, skip=First) for part in extreme.args if part.is_number)
    return all(number.is_integer for number in (*(term.as_coeff_Mul()[0] for term in terms), *limits))


def _either(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return then if then == otherwise else condition if then is TRUE else Not(condition)


def _balanced(gap: Expr) -> tuple[Expr, Expr] | None:
    """Two sides with this difference (up to a positive factor), in which no time is subtracted."""
    times = [time for time in find(First | Extreme, gap, skip=Observation | Extreme) if contains(time, First)]
    line = linear_parts(gap, times)
    if line is None or not all(slope.is_Rational for slope in line[0].values()) or contains(line[1], Observation):
        return None
    slopes, constant = line
    scale = min(map(abs, slopes.values()), default=S.One)
    left = sympy.Add(*(slope / scale * time for time, slope in slopes.items() if slope > 0))
    right = sympy.Add(*(-slope / scale * time for time, slope in slopes.items() if slope < 0))
    if right == 0 or (left != 0 and constant.is_negative):
        return left, right - constant / scale
    return left + constant / scale, right


def _earliest(node: Minimum) -> Expr | None:
    """The earlier of two first times is the first time of either."""
    firsts = [time for time in node.args if isinstance(time, First) and time.args[1] == 0]
    if len(firsts) < 2:
        return None
    either = First(AnyOf(*(time.args[0] for time in firsts)), 0)
    return Minimum(either, *(time for time in node.args if time not in firsts))


def _is_below_its_peak(test: Comparison) -> Expr | None:
    """No process is ever above its own running maximum. This settles `M < X`, and `X <= M`."""
    peaks = find(RunningMax, test, skip=Observation | Monitor)
    for peak in (peak for peak in peaks if not contains(peak, Where)):  # an IID sequence has no value at first
        if sympy.expand_mul(test.gap - (fall := peak - peak.args[0])) == 0 and isinstance(test, Less):
            return FALSE
        if sympy.expand_mul(test.gap + fall) == 0 and isinstance(test, AtMost):
            return TRUE
    return None


def can_fire_at_once(world: World) -> bool:
    """Whether a scheduled event can fall on time 0, so that the value there is not the start."""
    first_times = (
        source.start[source.coordinates.index(event.rate)]
        for source in world.sources
        if source.start and isinstance(source.dynamics, Flow)
        for event in source.dynamics.scheduled
    )
    lengths = (length for time in first_times for _, (length,) in outcomes([time], 64, lambda _: True))
    return any(one == 0 or (isinstance(one, Draw) and one.is_lattice and one.support()[0] == 0) for one in lengths)
