"""Where and when a walk or a Brownian motion leaves an interval, from the first-step equation.

With x the distance from the lower end, every solution is a polynomial in x plus a polynomial times root**x, where the
root makes root**X a martingale. The ends may be symbols.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact.barriers import Interval, at_exit, interval_of
from procs.exact.field import simplified
from procs.exact.integrals import rate_of
from procs.exact.roots import root_below_one
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import AllOf, AnyOf, Equal, Less, Not, Select
from procs.formulas.symbols import State
from procs.formulas.trees import build, contains, find, power, rewrite, substitute
from procs.laws.averaging import exponential_terms, over_fresh_draws
from procs.laws.lattice import Choice
from procs.laws.sums import finite_law
from procs.model.dynamics import World
from procs.model.intervals import closed
from procs.model.messages import MAY_NEVER_COME
from procs.model.monitors import At, First, Monitor, Observation, at, is_random
from procs.model.normal_form import Before
from procs.model.structure import Drifting

_X, _TIME = sympy.Symbol("x", real=True), sympy.Dummy("T", nonnegative=True)
_WAVE = sympy.Dummy("wave")  # stands for root**x


def exit_from_interval(solver: Solver, value: Expr, world: World) -> Expr:
    value, passage, as_written = single_exit(value, world)
    interval = interval_of(solver, passage.args[0], world, as_written)
    stopped = substitute(value, {Before(passage, oo): S.One})
    payoffs = {
        end: solver.facts.simplify(at_exit(stopped, interval, passage, end, _TIME))
        for end in (interval.low, interval.high)
        if not end.is_infinite
    }
    if any(contains(payoff, Observation) for payoff in payoffs.values()):
        raise NotMine
    if interval.low == interval.high:
        solver.note("The process starts where it stops.")
        return solver.mean(substitute(payoffs[interval.low], {_TIME: S.Zero}), world)
    never = rewrite(
        value,
        lambda node: (
            oo if node == passage else S.Zero if isinstance(node, Before) else S.NaN if isinstance(node, At) else None
        ),
    )
    return solver.mean(_Exit.of(solver, interval).mean(payoffs, never), world)


def single_exit(asked: Expr, world: World) -> tuple[Expr, Expr, bool]:
    """The value, the one first time at which it reads the path, and whether that time is one that was asked about."""
    value = rewrite(asked, lambda node: _as_one_exit(node, world))
    passages = find(First, value, skip=First | Monitor)
    if len(passages) != 1 or passages[0].args[1] != 0:
        raise NotMine
    (passage,) = passages
    if any(
        one not in (passage, Before(passage, oo)) and not (isinstance(one, At) and one.args[1] == passage)
        for one in find(Observation, value, skip=Observation)
    ):
        raise NotMine
    return value, passage, value == asked


def _as_one_exit(node: Expr, world: World) -> Expr | None:
    """One level comes before another if, when the first of them comes, it is that one."""
    if isinstance(node, Before) and all(isinstance(time, First) and time.args[1] == 0 for time in node.args):
        one, other = (time.args[0] for time in node.args)
        either = First(AnyOf(*sorted((one, other), key=sympy.default_sort_key)), 0)
        if any(source.dynamics.noise for source in world.behind(other).sources):
            other = closed(other)
        return AllOf(Before(either, oo), Not(at(other, either)))
    return node if isinstance(node, Observation) else None


@attrs.frozen(eq=False)
class _Exit:
    """In units in which the lattice spacing is 1, and with the only end, or the lower, at 0."""

    solver: Solver
    interval: Interval
    origin: Expr
    unit: Expr
    width: Expr
    drift: Expr
    step: Expr | None  # None in continuous time
    variance: Expr

    @classmethod
    def of(cls, solver: Solver, interval: Interval) -> _Exit:
        motion = interval.motion
        origin, direction = (interval.high, -1) if interval.low is -oo else (interval.low, 1)
        unit = direction * (interval.spacing or S.One)
        width = (
            oo
            if interval.low.is_infinite or interval.high.is_infinite
            else sympy.cancel((interval.high - interval.low) / unit)
        )
        if isinstance(motion, Drifting):
            if motion.variance == 0:
                raise Declined("the process has no noise")
            solver.nonzero(motion.variance)
            return cls(solver, interval, origin, unit, width, motion.drift / unit, None, motion.variance)
        if motion.rate is not None:
            solver.nonzero(motion.rate.as_independent(State, as_Add=False)[0])
        law = finite_law(motion.step, 2000)
        step = motion.step / unit
        if law is not None:
            solver.nonzero(*(weight for size, weight in law.items() if size != 0))
            step = Select(Choice.fresh(*law.values()), *(sympy.cancel(size / unit) for size in law))
        return cls(solver, interval, origin, unit, width, sympy.expand(over_fresh_draws(step)), step, S.Zero)

    @property
    def rate(self) -> Expr | None:
        return getattr(self.interval.motion, "rate", None)

    @property
    def start(self) -> Expr:
        distance = self.interval.motion.start - self.origin
        return (
            sympy.cancel(sympy.expand_log(distance, factor=True) / self.unit)
            if self.interval.spacing
            else distance / self.unit
        )

    def mean(self, payoffs: dict[Expr, Expr], never: Expr) -> Expr:
        if not payoffs:
            self.solver.note("The process cannot reach any level at which it would stop.")
            return self.unstopped(never, S.One)
        terms = [exponential_terms(payoff, _TIME) for payoff in payoffs.values()]
        if any(one is None for one in terms):
            raise Declined("it is no polynomial or exponential in the stopping time")
        tables = [one for one in terms if one is not None]
        if self.rate is not None and is_random(self.rate) and any(set(table) - {(0, 1)} for table in tables):
            raise Declined("the rate of its steps depends on the state")
        self.describe_problem(payoffs.values())
        total = sympy.Add(
            *(self.discounted(base, tables) for base in {base for table in tables for _, base in table} - {S.One})
        )
        highest = max((k for table in tables for k, base in table if base == 1), default=0)
        values = [[table.get((k, S.One), S.Zero) for table in tables] for k in range(highest + 1)]
        if self.width is not oo:
            is_fair = self.solver.facts.holds(Equal(self.drift, 0))
            return total + self.solve(values, None if is_fair else self.root())
        direction = self.solver.facts.sign(self.drift)
        is_unbounded = (direction == 0 and highest > 0) or (direction > 0 and (never is S.NaN or never.has(oo, -oo)))
        if is_unbounded and self.solver.facts.holds(Equal(self.start, 0)):
            return substitute(next(iter(payoffs.values())), {_TIME: S.Zero})
        if direction == 0 and highest > 0:
            self.solver.note(
                "With no drift the barrier is reached with probability 1. But with a second barrier a "
                "distance L away the mean time grows in proportion to L, so without one it is infinite."
            )
            return self.solver.facts.sign(values[-1][0]) * oo
        if direction <= 0:
            self.solver.note("There is no drift away from the barrier, so it is reached with probability 1.")
            return total + self.solve(values, None)
        root = self.root()
        self.solver.note(
            "The drift leads away from the barrier, so only the solution that dies away far from it counts."
        )
        return total + self.solve(values, root) + self.unstopped(never, 1 - self.wave(root, self.start))

    def unstopped(self, never: Expr, chance: Expr) -> Expr:
        never = self.solver.facts.at_infinity(never)
        if never is S.NaN:
            raise Undefined(MAY_NEVER_COME)
        if never != 0:
            self.solver.note(
                "With probability {} the barrier is never reached, and then the value is {}.", chance, never
            )
        return never if never.is_infinite else never * chance

    def root(self) -> Expr:
        """The other solution of E[root**step] = 1; in continuous time, its logarithm."""
        if self.step is None:
            return -2 * self.drift / self.variance
        z = sympy.Dummy("z", positive=True)
        equation = sympy.cancel((over_fresh_draws(z**self.step) - 1) / (z - 1)) if finite_law(self.step, 2000) else None
        if equation is not None and (line := sympy.Poly(sympy.numer(equation), z)).degree() == 1:
            return simplified(-line.nth(0) / line.nth(1))
        return root_below_one(self.solver, sympy.expand_mul(z * over_fresh_draws(z**self.step)), z)

    def wave(self, root: Expr, x: Expr) -> Expr:
        return build(sympy.exp, root * x) if self.step is None else power(root, x)

    def operator(self, root: Expr | None) -> Callable[[Expr], Expr]:
        """The generator, on polynomials in x that multiply root**x (or nothing)."""
        if self.step is None:
            slope = self.drift + self.variance * (root or 0)
            return lambda f: slope * f.diff(_X) + self.variance / 2 * f.diff(_X, 2)
        tilt = 1 if root is None else root**self.step
        return lambda f: sympy.expand(over_fresh_draws(tilt * (f.xreplace({_X: _X + self.step}) - f)))

    def particular(self, source: Expr, root: Expr | None) -> Expr:
        """A polynomial f, with f(0) = 0, whose image under the generator is −source."""
        apply, solution = self.operator(root), S.Zero
        # Degrees, under the generator.
        lost = 2 if root is None and self.solver.facts.holds(Equal(self.drift, 0)) else 1
        for degree in range(sympy.degree(source, _X) if source != 0 else -1, -1, -1):
            image = apply(_X ** (degree + lost))
            weight = simplified(-sympy.expand(source).coeff(_X, degree) / sympy.expand(image).coeff(_X, degree))
            solution, source = solution + weight * _X ** (degree + lost), source + weight * image
        return solution

    def solve(self, values: list[list[Expr]], root: Expr | None) -> Expr:
        """values[k] has the payoff's coefficient of Tᵏ at each end.

        h_k is the mean of the k-th derivative in T, over k!.
        """
        if not any(value != 0 for row in values for value in row):
            return S.Zero
        far = sympy.Dummy("far")  # stands for root**width
        solved: dict[int, Expr] = {}
        second = _X if root is None else _WAVE
        for k in reversed(range(len(values))):
            if self.step is None or self.rate is not None:
                source = (k + 1) * solved.get(k + 1, S.Zero) / (self.rate or 1)
            else:
                source = sympy.Add(*(math.comb(j, k) * self.after_step(solved[j], root) for j in solved))
            source = sympy.expand(source)
            general = self.particular(source.coeff(_WAVE, 0), None) + _WAVE * self.particular(
                source.coeff(_WAVE, 1), root
            )
            near = values[k][0]
            if self.width is oo:
                solved[k] = general + near * (1 if root is None else _WAVE)
                continue
            ends = {_X: self.width, _WAVE: far}
            shape = _X / self.width if root is None else (1 - _WAVE) / (1 - far)
            solved[k] = near + general + simplified(values[k][1] - near - general.xreplace(ends)) * shape
            if k == 0 or (k < len(values) - 1):
                self.describe_solution(
                    k, source, general + sympy.Symbol("A") + sympy.Symbol("B") * second, values[k], root, far
                )
        if self.width is oo:
            self.describe_solution(0, source, solved[0], values[0], root, far)
        result = min(solved[0], simplified(solved[0]), key=sympy.count_ops)
        self.solver.equation(function("h", _X), self.written_out(result, root, far, _X))
        self.solver.note("The process starts at x = {}.", self.start)
        return self.written_out(result, root, far, self.start)

    def after_step(self, formula: Expr, root: Expr | None) -> Expr:
        formula = sympy.expand(formula)
        plain, waved = formula.coeff(_WAVE, 0), formula.coeff(_WAVE, 1)
        return formula + self.operator(None)(plain) + (_WAVE * self.operator(root)(waved) if waved != 0 else 0)

    def written_out(self, formula: Expr, root: Expr | None, far: Expr, x: Expr) -> Expr:
        waves = (
            {}
            if root is None
            else {_WAVE: self.wave(root, x)} | ({} if self.width is oo else {far: self.wave(root, self.width)})
        )
        return substitute(formula, {_X: x} | waves)

    def discounted(self, base: Expr, tables: list[dict[tuple[int, Expr], Expr]]) -> Expr:
        """E[base**T; each end]: a combination of the two waves whose mean grows by 1/base in a unit of time."""
        facts, values = self.solver.facts, [table.get((0, base), S.Zero) for table in tables]
        is_boxed = self.step is None and self.width is not oo
        if any(k and other == base for table in tables for k, other in table) or not (
            facts.presume(Less(0, base)) and (is_boxed or facts.presume(Less(base, 1)))
        ):
            raise Declined("an exponential moment of the stopping time may be infinite")
        if self.step is None:
            square = self.drift**2 - 2 * self.variance * rate_of(base)
            if not facts.presume(Less(base, 1)) and not facts.holds(Less(0, square)):
                return self.oscillating(sympy.sqrt(-square) / self.variance, values)
            spread = sympy.sqrt(square)
            roots = [(-self.drift + sign * spread) / self.variance for sign in (-1, 1)]
        else:
            law = finite_law(self.step) or {oo: S.One}
            if not set(law) <= {-1, 0, 1}:
                raise Declined("the transform of the stopping time solves an equation of high degree")
            base = base if self.rate is None else self.rate / (self.rate - rate_of(base))
            down, stay, up = (law.get(sympy.Integer(size), S.Zero) * base for size in (-1, 0, 1))
            if up == 0:
                self.solver.note("The process never moves away, so each step towards the barrier adds a like discount.")
                return values[0] * self.wave(down / (1 - stay), self.start)
            roots = [(1 - stay + sign * sympy.sqrt((1 - stay) ** 2 - 4 * up * down)) / (2 * up) for sign in (-1, 1)]
        falling, rising = (self.wave(root, self.start) for root in roots)
        self.solver.note(
            "For the discount {} per unit of time, the solutions are {} and {}.",
            base,
            *(self.wave(root, _X) for root in roots),
        )
        if self.width is oo:
            return values[0] * falling
        low, high = (self.wave(root, self.width) for root in roots)
        return (values[0] * (falling * high - rising * low) + values[1] * (rising - falling)) / (high - low)

    def oscillating(self, frequency: Expr, values: list[Expr]) -> Expr:
        """The same for a weight that grows so fast that the waves are sines. Half a period must not fit in the box."""
        facts, tilt = self.solver.facts, -self.drift / self.variance
        if not facts.holds(Less(frequency**2 * self.width**2, sympy.pi**2)):
            self.solver.note("The weight grows at least as fast as the chance of staying inside dies away.")
            for end, value in zip((0, self.width), values, strict=True):
                if facts.holds(Equal(self.start, end)):
                    return value
            if len(signs := {facts.sign(value) for value in values} - {0}) != 1:
                raise Declined("an exponential moment of the stopping time is infinite")
            return signs.pop() * oo
        is_flat = facts.holds(Equal(frequency**2, 0))

        def wave(x: Expr) -> Expr:
            return x if is_flat else sympy.sin(frequency * x)

        self.solver.note(
            "For this weight, a solution that is 0 at the lower end is {}.", sympy.exp(tilt * _X) * wave(_X)
        )
        lower = values[0] * sympy.exp(tilt * self.start) * wave(self.width - self.start)
        upper = values[1] * sympy.exp(tilt * (self.start - self.width)) * wave(self.start)
        return (lower + upper) / wave(self.width)

    def describe_problem(self, payoffs: Collection[Expr]) -> None:
        what = (
            "the mean time" if set(payoffs) == {_TIME} else "the probability" if set(payoffs) <= {0, 1} else "the mean"
        )
        shown = sympy.log(self.interval.process) if self.interval.in_logs else self.interval.process
        if self.origin != 0 or self.unit != 1 or self.interval.in_logs:
            self.solver.note("Measure the position from the barrier, as {}.", (shown - self.origin) / self.unit)
        stops = "0" if self.width is oo else "0 or {}"
        self.solver.note(
            f"Let {{}} be {what} for a path that starts at {{}}, and stops at {stops}.",
            function("h", _X),
            _X,
            *[self.width] * (self.width is not oo),
        )

    def describe_solution(
        self, k: int, source: Expr, general: Expr, values: list[Expr], root: Expr | None, far: Expr
    ) -> None:
        name = f"h_{k}" if k else "h"
        h, source = function(name, _X), self.written_out(simplified(source), root, far, _X)
        if k:
            self.solver.note(
                f"The time already spent enters the payoff, so first find {name}, the mean coefficient of its "
                f"power {k}."
            )
        if self.step is None:
            self.solver.note("By Itô's formula,")
            self.solver.equation(
                self.variance / 2 * function(f"{name}''", _X) + self.drift * function(f"{name}'", _X), -source
            )
        else:
            law = finite_law(self.step, 16)
            mean = (
                sympy.Add(*(w * function(name, _X + size) for size, w in law.items()))
                if law
                else function("E", function(name, _X + self.step))
            )
            self.solver.note("Conditioning on the first step,")
            self.solver.equation(h, source + mean)
        self.solver.note("The boundary value is" if self.width is oo else "The boundary values are")
        for end, value in zip((S.Zero, self.width), values, strict=False):
            self.solver.equation(function(name, end), value)
        if self.width is oo:
            self.solver.note("The least solution is")
        else:
            self.solver.note("The general solution is")
            self.solver.equation(h, self.written_out(general, root, far, _X))
            self.solver.note("The boundary values fix A and B." if k else "The boundary values fix A and B:")
