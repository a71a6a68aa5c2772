"""Chains in which E[z**(next state)] = f(z)**(present state): branching processes, by their generating function."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact.field import simplified
from procs.exact.methods.birth_death import dead_or_boundless
from procs.exact.roots import root_below_one
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import AllOf, AnyOf, AtMost, Comparison, Equal, Less, Where
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, linear_parts, mentions, power, rewrite, substitute
from procs.laws.averaging import exponential_terms, over_fresh_draws, weighted
from procs.laws.draw import Draw
from procs.model.combination import Measured
from procs.model.dynamics import Stepping, World
from procs.model.messages import MAY_NEVER_COME
from procs.model.monitors import Accumulated, At, First, InTheLimit, Observation, RunningMax, is_random
from procs.model.normal_form import Before

_Z = sympy.Symbol("z", positive=True)
_MOST_GENERATIONS, _MOST_VALUES = 12, 40
_DIGITS = 60


@attrs.frozen(eq=False)
class _Family:
    solver: Solver
    size: State
    founders: Expr
    generating: Expr

    def after(self, generations: Expr, z: Expr) -> Expr:
        """E[z**Z_n]."""
        if z == 1:
            return z
        if generations.is_Integer and generations > _MOST_GENERATIONS and self.solver.may_approximate and z.is_number:
            return self.in_floats(int(generations), z)
        if not generations.is_Integer or generations > _MOST_GENERATIONS:
            raise Declined("iterating its generating function so often gives no closed form")
        for _ in range(int(generations)):
            z = substitute(self.generating, {_Z: z})
        return power(z, self.founders)

    def in_floats(self, generations: int, z: Expr) -> Expr:
        """With digits to spare, since the chance of survival is 1 less this."""
        self.solver.work.spend(10 * generations)
        for _ in range(generations):
            z = self.generating.evalf(_DIGITS, subs={_Z: z})
        small = min(z, 1 - z)
        measured = Measured(small, small / 10**15 + S(10) ** (20 - _DIGITS))
        return (measured if small == z else 1 - measured) ** self.founders

    def slope(self, z: Expr) -> Expr:
        return self.generating.diff(_Z).xreplace({_Z: z})

    def extinction(self) -> Expr:
        """For one founder."""
        mean, childless = simplified(self.slope(S.One)), self.generating.subs(_Z, 0)
        if childless == 0:
            self.solver.note("Everyone has a child, so the line never dies out.")
            return S.Zero
        self.solver.nonzero(childless)
        if not self.solver.facts.holds(Less(1, mean)):
            self.solver.note(
                "The mean number of children is {}, which is not above 1, so the line dies out for certain.", mean
            )
            return S.One
        root = root_below_one(self.solver, self.generating, _Z)
        self.solver.note(
            "The mean is {}, above 1, so one line dies out with the probability that is the least root of {}: {}.",
            mean,
            Equal(function("f", _Z), _Z),
            root,
        )
        return root


def _family(solver: Solver, world: World) -> _Family:
    if (
        len(world.sources) != 1
        or len(world.sources[0].coordinates) != 1
        or not isinstance(world.sources[0].dynamics, Stepping)
    ):
        raise NotMine
    (source,) = world.sources
    (size,), (following,), (founders,) = source.coordinates, source.dynamics.formulas, source.start or (S.NaN,)
    draws = find(Draw, following)
    if (
        is_random(founders)
        or not any(mentions(draw.parameters[0], [size]) for draw in draws)
        or not all(d.is_fresh and d.is_lattice for d in draws)
    ):
        raise NotMine
    both = rewrite(
        over_fresh_draws(_Z**following),
        lambda node: node.args[1] if isinstance(node, Where) and node.args[2] is S.NaN else None,
    )
    both = rewrite(
        both,
        lambda node: (
            node.args[2]
            if isinstance(node, Where) and not is_random(node.args[0]) and _generic(solver, node.args[0])
            else None
        ),
    )
    line = linear_parts(sympy.expand_mul(sympy.expand_log(sympy.log(both), force=True)), [size])
    if line is None or line[1] != 0 or contains(line[0].get(size, size), State):
        raise NotMine
    generating = both.xreplace({size: S.One})
    generating = sympy.expand(sympy.cancel(generating)) if sympy.cancel(generating).is_polynomial(_Z) else generating
    solver.note("One individual's children have the generating function")
    solver.equation(function("f", _Z), generating)
    solver.nonzero(founders)
    return _Family(solver, size, founders, generating)


def _generic(solver: Solver, test: Expr) -> bool:
    solver.nonzero(*[test.gap] * isinstance(test, Equal))
    return isinstance(test, Equal)


def by_generating_function(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if not seen:
        raise NotMine
    family = _family(solver, world)
    size = family.size
    if seen == [InTheLimit(Accumulated(size))] and family.generating != _Z:
        end = First(Equal(size, 0), 0)
        solver.note("The total over all time is that until the line dies out, and infinite if it never does.")
        ended, endless = (substitute(value, {seen[0]: total}) for total in (At(Accumulated(size), end), oo))
        return solver.mean(Where(Less(end, oo), ended, endless), world)
    if seen == [InTheLimit(RunningMax(size))] and family.generating != _Z:
        return _of_the_largest(family, value, seen[0], world)
    if contains(value, InTheLimit):
        if seen != [InTheLimit(size)] or family.generating == _Z:
            raise NotMine
        solver.note("A line that does not die out grows without bound.")
        dies = power(family.extinction(), family.founders)
        return dead_or_boundless(solver, value, seen[0], S.Zero, dies)
    ends = [First(test, 0) for test in (Equal(size, 0), AtMost(size, 0), Less(size, 1))]
    value = substitute(value, dict.fromkeys(ends, ends[0]))
    end, seen = ends[0], find(Observation, value, skip=Observation)
    total, dies = At(Accumulated(size), end), Before(end, oo)
    if set(seen) <= {total, dies}:
        return _of_the_total(family, value, total, dies)
    if all(isinstance(one, Before) and end in one.args and any(time.is_Integer for time in one.args) for one in seen):
        return _of_the_end(family, value, seen, end)
    if (
        value == end
        and not solver.facts.holds(Less(simplified(family.slope(S.One)), 1))
        and solver.facts.holds(Less(0, family.founders))
    ):
        solver.note(
            "With a mean of 1 the line lasts n generations with a probability of order 1/n; with more, it "
            "may last for ever."
        )
        return oo
    times = [one.args[1] for one in seen if isinstance(one, At) and one.args[0] == size and one.args[1].is_Integer]
    if dies in seen and len(times) == len(seen) - 1:
        solver.note("Given the size of a generation, each of its members' lines must die out on its own.")
        chance = power(family.extinction(), At(size, max(times)))
        return solver.mean(
            chance * substitute(value, {dies: S.One}) + (1 - chance) * substitute(value, {dies: S.Zero}), world
        )
    if len(seen) > 1 or not isinstance(seen[0], At) or seen[0].args[0] != size or is_random(seen[0].args[1]):
        raise NotMine
    solver.note("Generation n has f composed with itself n times.")
    generations = seen[0].args[1]

    def moment(order: int, base: Expr) -> Expr:
        formula = family.after(generations, _Z if order else base)
        for _ in range(order):
            formula = _Z * formula.diff(_Z)
        return formula.xreplace({_Z: base})

    def mass(count: int) -> Expr:
        return _coefficient(family.after(generations, _Z), count) if count else moment(0, S.Zero)

    return _mean(solver, value, seen[0], moment, mass)


@functools.lru_cache(maxsize=256)
def _truncated(polynomial: Expr, length: int) -> sympy.Poly:
    if polynomial.is_Add or polynomial.is_Mul:
        parts = (_truncated(part, length) for part in polynomial.args)
        return functools.reduce(operator.add if polynomial.is_Add else operator.mul, parts).slice(0, length)
    if polynomial.is_Pow and polynomial.has(_Z):
        return (_truncated(polynomial.base, length) ** int(polynomial.exp)).slice(0, length)
    return sympy.Poly(polynomial, _Z)


def _coefficient(formula: Expr, k: int) -> Expr:
    if formula.is_polynomial(_Z):
        return _truncated(formula, k + 1).nth(k)
    z = sympy.Dummy()
    return formula.xreplace({_Z: z}).diff(z, k).subs(z, 0) / math.factorial(k)


def _mean(
    solver: Solver, value: Expr, count: Expr, moment: Callable[[int, Expr], Expr], chance: Callable[[int], Expr]
) -> Expr:
    """For a function of a count that is a polynomial, but for a few small values."""
    x = sympy.Dummy(integer=True, nonnegative=True)
    value = substitute(value, {count: x})
    lines = [linear_parts(test.gap, [x]) for test in find(Comparison, value) if test.has(x)]
    if not all(line and line[1].is_number and line[0][x].is_number for line in lines):
        raise NotMine
    last = max((int(abs(line[1] / line[0][x])) for line in lines if line), default=-1)
    tail = solver.facts.adding(Less(last, x)).simplify(value)
    terms = exponential_terms(tail, x)
    if terms is None or last > _MOST_VALUES or not all(solver.facts.decide(AtMost(abs(base), 1)) for _, base in terms):
        raise NotMine
    changes = ((k, substitute(value - tail, {x: sympy.Integer(k)})) for k in range(last + 1))
    means = [
        weight * moment(*key) for key, weight in sorted(terms.items(), key=lambda term: -term[0][0]) if weight != 0
    ]
    endless = [mean for mean in means if mean.is_infinite]  # of which the highest power outgrows the others
    return endless[0] if endless else sympy.Add(*means, *(c * chance(k) for k, c in changes if c != 0))


def _of_the_end(family: _Family, value: Expr, seen: list[Expr], end: Expr) -> Expr:
    family.solver.note(
        "The line has died out by generation n with probability f(f(…f(0))), n times over, for each founder."
    )
    marks = sorted(
        {int(time) - shift for one in seen for time in one.args if time.is_Integer for shift in (0, 1)} - {-1}
    )
    total, earlier = S.Zero, S.Zero
    for mark in [*marks, oo]:
        chance = S.One if mark is oo else family.after(sympy.Integer(mark), S.Zero)
        total += (chance - earlier) * substitute(value, {end: oo if mark is oo else sympy.Integer(mark)})
        earlier = chance
    return family.solver.mean(total, World())


def _of_the_largest(family: _Family, value: Expr, peak: Expr, world: World) -> Expr:
    solver, size = family.solver, family.size
    if value == peak and solver.facts.holds(
        AllOf(AtMost(1, simplified(family.slope(S.One))), Less(0, family.founders))
    ):
        solver.note(
            "The line dies out or grows without bound. If its maximum had a finite mean, its own mean would tend to 0."
        )
        return oo
    levels = {test: linear_parts(test.gap, [peak]) for test in find(Comparison, value) if mentions(test, [peak])}
    if mentions(substitute(value, dict.fromkeys(levels, sympy.Dummy())), [peak]) or not all(
        line and (line[1] / line[0][peak]).is_number for line in levels.values()
    ):
        raise NotMine
    top = max(sympy.floor(-line[1] / line[0][peak]) for line in levels.values() if line)
    end = First(AnyOf(Equal(size, 0), Less(top, size)), 0)
    solver.note("The line dies out or passes {}, and either way the question is settled then.", top)
    return solver.mean(substitute(value, {peak: At(RunningMax(size), end)}), world)


def _of_the_total(family: _Family, value: Expr, total: Expr, dies: Expr) -> Expr:
    solver, founders = family.solver, family.founders
    root = family.extinction()
    survives = 1 - power(root, founders)
    never = substitute(value, {dies: S.Zero, total: S.NaN})
    if never is S.NaN and survives != 0:
        raise Undefined(MAY_NEVER_COME)

    def moment(order: int, base: Expr) -> Expr:
        """The total's generating function H solves H = s·f(H), so s·H' = H/(1 − s·f'(H))."""
        s, formula = sympy.Dummy(), _Z**founders
        if base != 1:
            if order or not solver.facts.decide(Less(0, base)):
                raise NotMine
            solver.note("The total's generating function is the least root of H = s·f(H), for each founder.")
            return power(_least_root(solver, base * family.generating), founders)
        if order:
            solver.note("The total's generating function solves H(s) = s·f(H(s)). Differentiate that at s = 1.")
            if solver.facts.holds(Equal(simplified(1 - family.slope(root)), 0)):
                return oo
        for _ in range(order):
            formula = s * formula.diff(s) + _Z / (1 - s * family.slope(_Z)) * formula.diff(_Z)
        return substitute(formula, {s: S.One, _Z: root})

    def chance(count: int) -> Expr:
        if not founders.is_Integer:
            raise NotMine
        solver.note(
            "By Dwass's formula, the total is n with probability k/n times that of n individuals having n − k children."
        )
        return (
            founders / count * _coefficient(family.generating**count, int(count - founders))
            if count >= max(founders, 1)
            else sympy.Integer(count == founders)
        )

    on_dying = substitute(value, {dies: S.One})
    ended = (
        _mean(solver, on_dying, total, moment, chance)
        if root != 0
        else (1 - survives) * substitute(on_dying, {total: S.Zero})
    )
    return solver.mean(ended + (0 if survives == 0 else weighted(survives, never)), World())


def _least_root(solver: Solver, image: Expr) -> Expr:
    """Of z = image, where that is a quadratic."""
    equation = sympy.numer(sympy.cancel(image - _Z))
    if not equation.is_polynomial(_Z) or (degree := sympy.degree(equation, _Z)) > 2:
        raise Declined("the generating function of its total solves an equation of high degree")
    *higher, b, c = sympy.Poly(equation, _Z).all_coeffs()
    sign = solver.facts.sign(c)
    return -c / b if degree == 1 else 2 * c / (-b + sign * sympy.sqrt(sympy.expand(b**2 - 4 * higher[0] * c)))
