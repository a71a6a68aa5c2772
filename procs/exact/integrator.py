"""One draw, summed or integrated out of a formula in closed form."""

from __future__ import annotations

import math

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.binomial_sums import binomial_sum
from procs.exact.facts import DrawnValue
from procs.exact.integrals import definite_integral, definite_sum, integral_of_pieces
from procs.exact.solver import Solver
from procs.exact.thresholds import isolated, pieces
from procs.formulas.exact_values import RATIONAL, ExactCompiler, to_formula
from procs.formulas.nodes import (
    FALSE,
    STEPS,
    AllOf,
    AtMost,
    Comparison,
    Equal,
    Less,
    Lookup,
    Maximum,
    Minimum,
    Modulo,
    Node,
    Unequal,
    Where,
    is_condition,
    opposite,
)
from procs.formulas.trees import (
    contains,
    find,
    linear_parts,
    mentions,
    nodes,
    parameters,
    split_product,
    split_sum,
    substitute,
)
from procs.laws.averaging import MOST_VALUES, Averager, exponential_terms, known_moments
from procs.laws.continuous import Normal, Uniform, UniformSum
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Choice, Row
from procs.laws.special import in_closed_form
from procs.model.query import Density

_FEW = 12  # values, which are quicker to list than to reason about


class Integrator(Averager):
    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    def next_of(self, formula: Expr, draws: list[Draw]) -> Draw:
        """Of the draws that no other depends on, one that a density or an equation fixes; else the latest."""
        free = [draw for draw in draws if not any(mentions(p, [draw]) for other in draws for p in other.parameters)]
        spikes, equations = find(Density, formula), find(Equal, formula)
        fixed = [d for d in free if any(mentions(node, [d]) for node in (equations if d.is_lattice else spikes))]
        short = [draw for draw in free if draw.finite_values(_FEW)]
        plain = [draw for draw in free if not isinstance(draw, Normal)]  # a normal's cdf is hard to integrate again
        return (short or fixed or (plain if not any(draw.is_lattice for draw in free) else []) or free)[-1]

    def over(self, formula: Expr, draw: Draw) -> Expr:
        self.solver.work.spend(300)
        if (only := draw.certain_value()).is_Integer:
            return substitute(formula, {draw: only})
        if (mean := self.over_a_datum(formula, draw)) is not None:
            return mean
        if not mentions(formula, [draw]) or isinstance(draw, Choice | Row) or draw.finite_values(_FEW):
            return super().over(formula, draw)
        if isinstance(formula, Where) and not mentions(formula.args[0], [draw]):
            inner = Integrator(self.solver.given(formula.args[0]))
            return Where(formula.args[0], inner.over(formula.args[1], draw), self.over(formula.args[2], draw))
        if known_moments(formula, draw) is not None:
            return super().over(formula, draw)
        scale, rest = split_product(formula, [draw])
        return self.otherwise(formula, draw) if scale == 1 else _times(scale, self.over(rest, draw))

    def over_a_datum(self, formula: Expr, draw: Draw) -> Expr | None:
        """A polynomial in an item that is drawn from a list needs only that item's moments."""
        picks = [pick for pick in find(Lookup, formula) if pick.args[1] == draw]
        if len(picks) != 1 or draw.finite_values(MOST_VALUES) is None:
            return None
        terms = exponential_terms(formula, picks[0])
        if terms is None or any(base != 1 or mentions(factor, [draw]) for (_, base), factor in terms.items()):
            return None
        listed = super().over
        return sympy.Add(*(factor * listed(picks[0] ** order, draw) for (order, _), factor in terms.items()))

    def moment(self, draw: Draw, order: int, base: Expr) -> Expr:
        moment = super().moment(draw, order, base)
        if base != 1:
            self.solver.nonzero(base - 1)
        if isinstance(moment, Where) and not contains(moment.args[0], Draw):
            if self.solver.facts.holds(moment.args[0]):
                return moment.args[1]
            return moment.args[2] if base == 1 else self.divergent()
        return moment

    def divergent(self) -> Expr:
        return oo

    def otherwise(self, formula: Expr, draw: Draw) -> Expr:
        low, high = draw.support()
        if draw.is_lattice and (listed := self.by_residues(formula, draw)) is not None:
            return listed
        x = sympy.Dummy("x", real=True, integer=draw.is_lattice or None, nonnegative=low.is_nonnegative or None)
        inside = [
            (AtMost if draw.is_lattice else Less)(*pair)
            for pair in ((low, x), (x, high))
            if not any(end.is_infinite for end in pair)
        ]
        facts = self.solver.facts.adding(*inside)
        general = substitute(formula, {draw: x})
        if not draw.is_lattice:
            self.solver.nonzero(*draw.parameters[1:] if isinstance(draw, Normal) else ())  # or it has no density
            if (spike := self.at_spike(general, draw, x)) is not None:
                return spike
            equations = (test for test in find(Equal | Unequal, general) if self.is_smooth(test.gap, x))
            general = substitute(general, {test: self.almost_everywhere(test, x) for test in equations})
        try:
            return sympy.Add(*(self.piece(tests, smooth, draw, x) for tests, smooth in pieces(general, x, facts)))
        except Declined:
            if draw.is_lattice and low.is_Integer and high.is_Integer:
                return self.listed(general, draw, x, int(low), int(high))
            if draw.is_lattice and (split := self.head_and_tail(formula, draw)) is not None:
                return split
            raise

    def almost_everywhere(self, test: Comparison, x: Expr) -> Expr:
        """An equation in a continuous draw holds only where the draw drops out of it."""
        constant, varying = split_sum(test.gap, [x])
        scales = [split_product(term, [x])[0] for term in sympy.Add.make_args(varying)]
        holds = AllOf(*(Equal(part, 0) for part in (constant, *scales)))
        if holds is not FALSE and not contains(holds, Draw | DrawnValue):
            self.solver.nonzero(scales[0])
            holds = FALSE
        return holds if isinstance(test, Equal) else opposite(holds)

    @staticmethod
    def is_smooth(gap: Expr, x: Expr) -> bool:
        steps = find(Node | STEPS | sympy.Abs, gap)
        return mentions(gap, [x]) and not any(mentions(step, [x]) for step in steps)

    def at_spike(self, formula: Expr, draw: Draw, x: Expr) -> Expr | None:
        """E[f(X)·δ(g(X))] is the sum, over the roots of g, of f times the density over |g'|."""
        spike = next((node for node in find(Density, formula) if mentions(node, [x])), None)
        if spike is None:
            return None
        gap, total = spike.args[0], []
        if substitute(formula, {spike: S.Zero}) != 0:
            raise Declined("the variable has no density there")
        roots = isolated(Equal(gap, 0), x, self.solver.facts.adding(*[Less(0, x)] * bool(x.is_nonnegative)))
        for tests, holds in pieces(roots, x, self.solver.facts):
            root = next(test.args[test.args[0] == x] for test in tests if isinstance(test, Equal))
            height = substitute(substitute(formula, {spike: S.One}) / sympy.Abs(gap.diff(x)), {x: root})
            total.append(
                _times(substitute(AllOf(*tests[:-1]), {x: root}) * holds, height * draw.density_anywhere(root))
            )
        return sympy.Add(*total)

    def piece(self, tests: tuple[Expr, ...], smooth: Expr, draw: Draw, x: Expr) -> Expr:
        facts = self.solver.facts
        for test in tests:
            if isinstance(test, Equal) and not draw.is_lattice:
                return S.Zero
            if isinstance(test, Equal):
                level = test.args[test.args[0] == x]
                others = substitute(AllOf(*(other for other in tests if other != test)), {x: level})
                return facts.simplify(_times(others, _times(draw.density_anywhere(level), smooth)))
        (low, high), holes = draw.support(), []
        for test in tests:
            left, right = test.args
            if isinstance(test, Unequal):
                holes.append(right if left == x else left)
            elif left == x:
                high = Minimum(high, _last_below(right, isinstance(test, Less)) if draw.is_lattice else right)
            else:
                low = Maximum(low, -_last_below(-left, isinstance(test, Less)) if draw.is_lattice else left)
        ends, (low, high) = (low, high), map(facts.simplify, (low, high))
        is_there = facts.simplify(AtMost(low, high))
        if is_there is FALSE:
            return S.Zero
        if not draw.is_lattice:
            return Where(is_there, self.integral(smooth, draw, x, low, high), 0)
        if low in holes:  # the formula may have no value there, as 1/x has none at 0
            return self.piece(
                (*(t for t in tests if not (isinstance(t, Unequal) and low in t.args)), Less(low, x)), smooth, draw, x
            )
        try:
            total = Where(is_there, self.between(smooth, draw, x, low, high), 0)
        except Declined:
            if not isinstance(draw, Binomial) or not parameters(draw.parameters[0]) or find(Draw, *ends):
                raise
            total = binomial_sum(facts, draw, smooth, x, *ends)
        for k, hole in enumerate(holes):
            counted = AllOf(AtMost(low, hole), AtMost(hole, high), *(Unequal(hole, other) for other in holes[:k]))
            total -= facts.simplify(_times(counted, _times(draw.density_anywhere(hole), substitute(smooth, {x: hole}))))
        return total

    def integral(self, smooth: Expr, draw: Draw, x: Expr, low: Expr, high: Expr) -> Expr:
        least, most = draw.support()
        tails = None if smooth.has(x) or isinstance(draw, Normal | Uniform) else draw.tails(x)
        if tails is not None:
            before = S.Zero if low == least else substitute(tails[0], {x: low})
            if high != most:
                return smooth * in_closed_form(substitute(tails[0], {x: high}) - before)
            return smooth if low == least else smooth * in_closed_form(substitute(tails[1], {x: low}))
        density = draw.density(x)
        is_piecewise = not draw.has_moment_formulas or isinstance(draw, UniformSum)
        return (integral_of_pieces if is_piecewise else definite_integral)(self.solver, smooth * density, x, low, high)

    def between(self, smooth: Expr, draw: Draw, x: Expr, low: Expr, high: Expr) -> Expr:
        least, most = draw.support()
        if (high - low).is_Integer and (
            high - low < 30 or (low.is_Integer and exponential_terms(draw.density(x), x) is None)
        ):
            if low.is_Integer:
                return self.listed(smooth, draw, x, int(low), int(high))
            return sympy.Add(*(substitute(smooth * draw.density(x), {x: low + k}) for k in range(int(high - low) + 1)))
        if exponential_terms(draw.density(x), x) is None:
            if high == most and low.is_Integer and least.is_Integer and exponential_terms(smooth, x) is not None:
                return self.over(substitute(smooth, {x: draw}), draw) - self.listed(
                    smooth, draw, x, int(least), int(low) - 1
                )
            if not low.is_Integer or high != most:
                raise Declined("a sum in it has no closed form")
        return definite_sum(self.solver, smooth * draw.density(x), x, low, high)

    def listed(self, formula: Expr, draw: Draw, x: Expr, low: int, high: int) -> Expr:
        scale, density = split_product(draw.density(x), [x])
        value, weight = map(ExactCompiler({x: 0}), (formula, density))
        size = max(high, 1) * math.log2(max(high, 2)) / 2000
        self.solver.work.spend((high - low) * (10 + size + size**2 / 20), "it is a sum of too many terms")
        numbers, others = 0, []
        for k in range(low, high + 1):
            if (term := value([k])) != 0:
                chance = weight([k])
                if type(term) in RATIONAL and type(chance) in RATIONAL:
                    numbers += term * chance
                else:
                    self.solver.work.spend(400, "it is a sum of too many terms")
                    others.append(_times(to_formula(chance), to_formula(term)))
        return scale * sympy.Add(to_formula(numbers), *others)

    def head_and_tail(self, formula: Expr, draw: Draw) -> Expr | None:
        """Past some value every comparison with the draw is settled, whatever the other draws are."""
        low, _ = draw.support()
        tests = [test for test in find(Comparison, formula) if mentions(test, [draw])]
        lines = [linear_parts(test.gap, find(Draw, test, skip=Draw)) for test in tests]
        if (
            not tests
            or not low.is_Integer
            or not all(line and line[1].is_Rational and line[0].get(draw, draw).is_Rational for line in lines)
        ):
            return None
        last = max(int(abs(line[1] / line[0][draw])) for line in lines if line)
        tail = self.solver.facts.adding(Less(last, draw)).simplify(formula)
        if any(mentions(test, [draw]) for test in find(Comparison, tail)):
            return None
        x = sympy.Dummy("x", integer=True)
        return self.over(tail, draw) + self.listed(substitute(formula - tail, {draw: x}), draw, x, int(low), last)

    def by_residues(self, formula: Expr, draw: Draw) -> Expr | None:
        """P(X mod m = r) = (1/m) Σ_j E[ω^(j(X − r))], for the roots of unity that are real: m = 2."""
        remainders = [node for node in nodes(formula) if isinstance(node, Modulo) and mentions(node, [draw])]
        if len(remainders) != 1 or remainders[0].args[1] != 2 or not remainders[0].args[0].is_integer:
            return None
        even, odd = (substitute(formula, {remainders[0]: sympy.Integer(r)}) for r in (0, 1))
        return self.over((even + odd) / 2, draw) + self.over((even - odd) / 2 * (-1) ** remainders[0].args[0], draw)


def _last_below(level: Expr, strictly: bool) -> Expr:
    return sympy.ceiling(level) - 1 if strictly else sympy.floor(level)


def _times(weight: Expr, value: Expr) -> Expr:
    """A product in which a condition hides the value, which need not exist where the condition fails."""
    if isinstance(weight, Where) and weight.args[2] == 0:
        return Where(weight.args[0], _times(weight.args[1], value), 0)
    tests = [factor for factor in sympy.Mul.make_args(weight) if is_condition(factor)]
    return Where(AllOf(*tests), sympy.Mul(*(f for f in sympy.Mul.make_args(weight) if f not in tests)) * value, 0)
