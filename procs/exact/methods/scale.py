"""Diffusions on a line, by their scale and speed: where and when they leave an interval, and their stationary
density.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import attrs
import numpy as np
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, NoLimit, Undefined
from procs.exact.barriers import edges_of, ends_of
from procs.exact.facts import over_atoms
from procs.exact.integrals import antiderivative, at_end, integral_of_pieces
from procs.exact.methods.exits import single_exit
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import AllOf, AtMost, Less, Node
from procs.formulas.numbers import as_function, to_float
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, parameters, rewrite, substitute
from procs.laws.continuous import Gamma, Normal
from procs.laws.draw import Draw
from procs.laws.shaped import POINT, Shaped
from procs.model.dynamics import Flow, World
from procs.model.intervals import leaves_through, natural_interval
from procs.model.messages import MAY_NEVER_COME
from procs.model.monitors import At, First, InTheLimit, Observation
from procs.model.normal_form import Before

_TIME = sympy.Dummy("T")
_PASSES = "it passes through a point where its noise vanishes"


@attrs.frozen(eq=False, slots=False)
class Line:
    """A diffusion in its natural interval. `x` knows the sign that the interval gives it."""

    solver: Solver
    state: State
    x: Expr
    start: Expr
    drift: Expr
    variance: Expr
    low: Expr
    high: Expr

    @classmethod
    def of(cls, solver: Solver, world: World) -> Line:
        if len(world.sources) != 1 or len(world.sources[0].coordinates) != 1:
            raise NotMine
        (source,) = world.sources
        (state,), flow, (start,) = source.coordinates, source.dynamics, source.start or (S.NaN,)
        if (
            not isinstance(flow, Flow)
            or flow.jumps
            or not flow.noise
            or mentions(sympy.Tuple(*flow.formulas), [TIME])
            or find(Draw, *flow.formulas)
        ):
            raise NotMine
        variance = sympy.Add(*(loading**2 for (loading,) in flow.noise))
        low, high = natural_interval(flow.drift[0], variance, state, start)
        for root in _symbolic_zeros(variance, state):
            if contains(start, Draw):
                raise NotMine
            if solver.facts.holds(AtMost(root, start)):
                low = root if low is -oo or solver.facts.no_later(low, root) else low
            else:
                high = root if high is oo or solver.facts.no_later(root, high) else high
        if not all(
            solver.facts.presume(AtMost(*pair)) for pair in ((low, start), (start, high)) if not contains(start, Draw)
        ):
            raise NotMine
        x = sympy.Dummy("x", real=True, positive=low.is_nonnegative or None)
        solver.nonzero(variance.as_independent(state, as_Add=False)[0])
        return cls(
            solver, state, x, start, substitute(flow.drift[0], {state: x}), substitute(variance, {state: x}), low, high
        )

    @functools.cached_property
    def potential(self) -> Expr:
        """∫ 2·drift/variance. The scale density is exp(−potential), and the speed density 2·exp(potential)/variance."""
        slope = 2 * self.drift / self.variance
        if not contains(slope, Node | sympy.sign | sympy.Abs):
            return antiderivative(self.solver, sympy.cancel(slope), self.x)
        anchor = self.start if self.start.is_number else S.Zero
        inner = sympy.Dummy(real=True)
        sides = (
            integral_of_pieces(self.solver, slope.xreplace({self.x: inner}), inner, *pair)
            for pair in ((anchor, self.x), (self.x, anchor))
        )
        return next(sides) - next(sides)

    def weight(self, sign: int) -> Expr:
        return sympy.powsimp(sympy.expand_power_exp(sympy.exp(sympy.expand(sign * self.potential))))

    @property
    def scale(self) -> Expr:
        density = self.weight(-1)
        exponentials, others = sympy.sift(sympy.Mul.make_args(density), lambda f: isinstance(f, sympy.exp), binary=True)
        rises = [factor for factor in exponentials if factor.has(self.x) and factor.exp.is_polynomial(self.x)]
        if rises and any(f.is_Pow and f.base.is_polynomial(self.x) and not f.is_polynomial(self.x) for f in others):
            raise Declined("its scale function has no closed form")  # sympy would search for seconds
        return antiderivative(self.solver, density, self.x)

    def has_finite_scale(self, end: Expr, inward: int) -> bool:
        """Near an end the scale density is like a power of the distance, and this is the test of that power."""
        distance = self.x if end.is_infinite else self.x - end
        power = at_end(self.solver, sympy.cancel(-2 * distance * self.drift / self.variance), self.x, end, inward)
        return self.solver.facts.holds(Less(power, -1) if end.is_infinite else Less(-1, power))

    def never_meets(self, test: Less) -> bool:
        """Whether a strict comparison holds only beyond an end that the process does not pass."""
        process, (edge, *others) = edges_of(test)
        end = self.high if edge.side > 0 else self.low
        is_beyond = not others and process == self.state and edge.level == end
        return is_beyond and not leaves_through(self.drift, self.x, end, -edge.side)

    def is_reached(self, end: Expr) -> bool:
        """Feller's test at an end with a finite scale.

        It passes if the variance vanishes more slowly than the squared distance, or the drift than the distance.
        """

        def outlasts(formula: Expr, order: int) -> bool:
            own = sympy.cancel((self.x - end) * formula.diff(self.x) / formula)
            return self.solver.facts.holds(Less(at_end(self.solver, own, self.x, end, inward), order))

        inward = 1 if end == self.low else -1
        return not end.is_infinite and (outlasts(self.variance, 2) or (self.drift != 0 and outlasts(self.drift, 1)))

    def is_trap(self, end: Expr) -> bool:
        """Whether a path that is at this end stays there."""
        return not end.is_infinite and all(substitute(f, {self.x: end}) == 0 for f in (self.drift, self.variance))

    def require_noise(self, low: Expr, high: Expr) -> None:
        """Between two places. The natural interval knows only the zeros of factors of degree 1 or 2."""
        bounds = [
            (Less if place in (self.low, self.high) else AtMost)(*pair)
            for place, pair in ((low, (low, self.x)), (high, (self.x, high)))
            if not place.is_infinite
        ]
        for base in _bases(self.variance, self.x):
            signs = self.solver.facts.adding(*bounds).signs(base)
            if 0 in signs and (
                signs >= {-1, 1} if base.free_symbols != {self.x} else _nears_zero(base, self.x, low, high)
            ):
                raise Declined("its noise may vanish on the way")


def _bases(variance: Expr, x: Expr) -> list[Expr]:
    """The factors that can make it 0."""
    powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(over_atoms(sympy.factor, variance)))
    return [base for base, exponent in powers if base.has(x) and not exponent.is_negative]


def _symbolic_zeros(variance: Expr, x: Expr) -> Iterator[Expr]:
    for base in _bases(variance, x):
        if (line := linear_parts(base, [x])) and line[0] and parameters(root := -line[1] / line[0][x]):
            yield root


def _nears_zero(formula: Expr, x: Expr, low: Expr, high: Expr) -> bool:
    """By a scan for a change of sign, or for a dip far below its neighbours."""
    start, end = (to_float(place if place.is_number else far) for place, far in ((low, -oo), (high, oo)))
    start, end = max(start, min(end, 0) - 100), min(end, max(start, 0) + 100)
    heights = as_function(formula, x)(np.linspace(start, end, 20_001)[1:-1])
    sizes = np.abs(heights)
    return bool(np.nanmin(heights) <= 0 <= np.nanmax(heights) or np.any(4 * sizes[2:-2] < sizes[:-4] + sizes[4:]))


def by_scale_and_speed(solver: Solver, value: Expr, world: World) -> Expr:
    line = Line.of(solver, world)
    tests = find(Less, *(time.args[0] for time in find(First, value)))
    if beyond := {test: S.Zero for test in tests if line.never_meets(test)}:
        solver.note("The process may touch an end of its range, but never passes it.")
        return solver.mean(substitute(value, beyond), world)
    value, passage, as_written = single_exit(value, world)
    process, edges = edges_of(passage.args[0])
    if process != line.state or contains(line.start, Draw) or contains(line.potential, Node):
        raise NotMine
    low, high = ends_of(solver.facts, line.start, edges, as_written)
    if low == high:
        return solver.mean(substitute(value, {passage: S.Zero}), world)

    def payoff(place: Expr, stops: bool) -> Expr:
        return _payoff(value, passage, line.state, place if stops else None)

    sides = list(_sides(line, low, high, payoff))
    line.require_noise(*(side.place for side in sides))
    return solver.mean(_mean(line, *sides), world)


def _sides(line: Line, low: Expr, high: Expr, payoff: Callable[[Expr, bool], Expr]) -> Iterator[_Side]:
    """Between two barriers, or the ends of the range where those lie beyond it."""
    solver = line.solver
    for barrier, end, inward in ((low, line.low, 1), (high, line.high, -1)):
        if barrier.is_finite and parameters(end):  # the question is then solved for each order of the two
            solver.facts.sign(barrier - end)
        is_inside = barrier.is_finite and (end.is_infinite or solver.facts.presume(Less(0, inward * (barrier - end))))
        if not is_inside and barrier != end and leaves_through(line.drift, line.x, end, inward):
            raise Declined(_PASSES)
        place = barrier if is_inside else end
        can_end = is_inside or line.has_finite_scale(end, inward)
        stops = is_inside or (barrier == end and can_end and line.is_reached(end))
        if can_end and not stops and line.is_reached(end):  # there, a drift that points inward sends the process back
            can_end = not solver.facts.holds(Less(0, inward * at_end(solver, line.drift, line.x, end, inward)))
        yield _Side(place, inward, can_end, payoff(place, stops))


@attrs.frozen
class _Side:
    place: Expr
    inward: int
    can_end: bool
    payoff: Expr


def _payoff(value: Expr, passage: Expr, state: State, place: Expr | None) -> Expr:
    def rule(node: Expr) -> Expr | None:
        if isinstance(node, At) and node.args[0] != state:
            raise NotMine
        stopped = {passage: _TIME, Before(passage, oo): S.One, At(state, passage): place}
        return (stopped if place is not None else dict(zip(stopped, (oo, S.Zero, S.NaN), strict=True))).get(node)

    return rewrite(value, rule)


def _mean(line: Line, low: _Side, high: _Side) -> Expr:
    solver, x = line.solver, line.x
    solver.note("The scale function, which makes the process a local martingale, has the derivative")
    solver.equation(function("s'", x), line.weight(-1))
    ending = [side for side in (low, high) if side.can_end]
    if not ending:
        solver.note("It is infinite at both ends of the range, so neither is ever reached.")
        ending = [low]
    for side in ending:
        if side.payoff is S.NaN:
            raise Undefined(MAY_NEVER_COME)
        if side.payoff.is_infinite:
            return side.payoff
    lines = [linear_parts(side.payoff, [_TIME]) for side in ending]
    if None in lines or len(rates := {one[0].get(_TIME, S.Zero) for one in lines if one}) > 1:
        raise Declined("a higher or a joint moment of the time has no closed form here")
    values, rate = [one[1] for one in lines if one], rates.pop()
    if len(ending) == 1:
        solver.note("The process can end on one side only.")
        if rate == 0:
            return values[0]
    scale = line.scale
    if rate != 0 and not solver.may_approximate and scale.has(sympy.erf, sympy.erfi, sympy.Ei):
        raise Declined("the mean time is an integral with no closed form")
    here, heights = (
        substitute(scale, {x: line.start}),
        {side: at_end(solver, scale, x, side.place, side.inward) for side in ending},
    )
    share = S.Zero
    if len(ending) == 2:
        share = (here - heights[low]) / (heights[high] - heights[low])
        solver.note(
            "With {} as the scale function, the process ends on the upper side with probability {}.", scale, share
        )
    total = values[0] + (values[-1] - values[0]) * share
    if rate == 0:
        return total
    solver.note(
        "The mean time is the integral of Green's function against the speed density {}.",
        speed := 2 * line.weight(1) / line.variance,
    )
    if len(ending) == 2:
        below, above = (1 - share) * (scale - heights[low]), share * (heights[high] - scale)
    else:
        below, above = (
            (scale - heights[low], here - heights[low])
            if ending == [low]
            else (heights[high] - here, heights[high] - scale)
        )
    parts = ((below, low.place, line.start), (above, line.start, high.place))
    return total + rate * sympy.Add(
        *(integral_of_pieces(solver, sympy.cancel(green * speed), x, *ends) for green, *ends in parts)
    )


def stationary_variable(solver: Solver, world: World, presuming: bool = False) -> Expr:
    """A draw whose density is in proportion to the speed density."""
    line = Line.of(solver, world)
    line.require_noise(line.low, line.high)
    ends = ((line.low, 1), (line.high, -1))
    if any(leaves_through(line.drift, line.x, *end) for end in ends):
        raise Declined(_PASSES)
    traps = [(end, inward) for end, inward in ends if line.is_trap(end)]
    if any(line.start == end for end, _ in traps):
        solver.note("It starts where its drift and its noise are both 0, so it stays there.")
        return line.start
    solver.nonzero(*(line.start - end for end, _ in traps))
    variable = _with_speed_density(line, solver.facts.grant if presuming else solver.facts.holds)
    if any(line.has_finite_scale(*end) for end in traps):
        raise NoLimit(_NO_LAW)
    return variable


def _with_speed_density(line: Line, holds: Callable[[Expr], bool]) -> Expr:
    solver, x, shape = line.solver, line.x, line.weight(1) / line.variance
    solver.note(
        "With no flow through the ends, the stationary density is in proportion to the speed density {}.", shape
    )
    slope = (
        None
        if contains(shape, Node)
        else sympy.cancel(sympy.expand(2 * line.drift - line.variance.diff(x)) / line.variance)
    )
    if slope is not None and (line.low, line.high) == (-oo, oo) and (form := linear_parts(sympy.expand(slope), [x])):
        if not holds(Less(form[0].get(x, S.Zero), 0)):
            raise NoLimit(_NO_LAW)
        return Normal.once(-form[1] / form[0][x], sympy.sqrt(-1 / form[0][x]))
    if (
        slope is not None
        and (line.low, line.high) == (0, oo)
        and (form := linear_parts(sympy.expand(sympy.cancel(slope * x)), [x]))
    ):
        if not holds(AllOf(Less(form[0].get(x, S.Zero), 0), Less(-1, form[1]))):
            raise NoLimit(_NO_LAW)
        return Gamma.once(form[1] + 1, -form[0][x])
    mass = integral_of_pieces(solver, shape, x, line.low, line.high)
    if mass.is_infinite:
        raise NoLimit(_NO_LAW)
    for end in (line.low, line.high):  # far out, a drift away must not be hidden by a growing variance
        if end.is_infinite and slope is not None and at_end(solver, line.potential, x, end, -sympy.sign(end)) is oo:
            raise Declined("its drift points outwards")
    return Shaped.once(substitute(shape, {x: POINT}) / mass, line.low, line.high)


_NO_LAW = "this diffusion has no stationary density: it drifts away, spreads out for ever, or ends up at a boundary."


def limit_of_diffusion(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or seen[0] != InTheLimit(world.sources[0].coordinates[0]):
        raise NotMine
    try:
        variable = stationary_variable(solver, world)
    except NoLimit:
        line = Line.of(solver, world)
        sides = list(_sides(line, -oo, oo, lambda place, _: substitute(value, {seen[0]: place})))
        payoffs = [side.payoff for side in sides if side.can_end]
        if payoffs and not contains(line.start, Draw) and all(one.is_number and one.is_finite for one in payoffs):
            solver.note("There is none, since the process tends to an end of its range.")
            return _mean(line, *sides)
        if value != seen[0] or contains(line.start, Draw) or not (payoffs or line.low.is_infinite):
            raise Declined("it has no stationary density, so any limit lies at an end of its range") from None
        raise
    return solver.mean(substitute(value, {seen[0]: variable}), world)
