"""Formulas of finitely many draws, with no process in them: sums and integrals."""

from __future__ import annotations

import contextlib
import math

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact import gaussian
from procs.exact.integrals import definite_integral, definite_sum, integral_of_pieces
from procs.exact.solver import NotMine, Solver
from procs.exact.thresholds import isolated, pieces
from procs.formulas.exact_values import RATIONAL, ExactCompiler, to_formula
from procs.formulas.lists import Ranked
from procs.formulas.nodes import (
    FALSE,
    AllOf,
    AtMost,
    Comparison,
    Equal,
    Extreme,
    Less,
    Maximum,
    Minimum,
    Modulo,
    Node,
    Select,
    Unequal,
    Where,
    is_condition,
    opposite,
)
from procs.formulas.trees import (
    TooLarge,
    contains,
    find,
    linear_parts,
    mentions,
    nodes,
    parameters,
    spell_out,
    split_product,
    substitute,
)
from procs.laws.algebra import Restated, with_named_laws
from procs.laws.averaging import Averager, exponential_terms, known_moments, outcomes, weighted
from procs.laws.continuous import Normal, Uniform, UniformSum
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.laws.lattice import Choice, Row
from procs.laws.ranks import by_ranks
from procs.laws.special import Special, in_closed_form
from procs.model.combination import Measured
from procs.model.divergence import infinite_mean
from procs.model.dynamics import World
from procs.model.messages import NO_MEAN, NO_VALUE
from procs.model.monitors import Observation
from procs.model.query import Density

_MOST_DRAWS = 16  # that are looked at, to judge what kind of formula it is
_MOST_COMPARED, _MOST_CURVED = 6, 3  # continuous draws in one comparison, and under one root, divisor or log
_MOST_CASES = 128
_FEW = 12  # values, which are quicker to list than to reason about


def static(solver: Solver, value: Expr, world: World) -> Expr:
    if contains(value, Observation):
        raise NotMine
    _validate(solver, value)
    if (endless := infinite_mean(value)) is not None:
        solver.note("Along a tail or at a pole, the integral or the sum diverges.")
        return endless
    if len(cases := _density_by_cases(value)) != 1:
        solver.note("The density is the sum of those in each case.")
        return sympy.Add(*(solver.part(case, world) for case in cases))
    value, failures = _off_the_edges(solver, value), []
    for simpler in _restated(solver, value):
        try:
            return _mean(solver, *simpler)
        except (Declined, TooLarge) as failure:
            failures.append(failure)
    raise failures[0]


def _off_the_edges(solver: Solver, value: Expr) -> Expr:
    """A law's parameter that is guarded against 0/0 takes its general form. The edge is then solved by itself."""
    for choice in find(Where, *(parameter for draw in find(Draw, value) for parameter in draw.parameters)):
        test, _, general = choice.args
        if isinstance(test, Equal) and not contains(test, Draw | sympy.Dummy) and not solver.facts.decide(test):
            solver.nonzero(test.gap)
            value = substitute(value, {choice: general})
    return value


def _restated(solver: Solver, value: Expr) -> list[tuple[Expr, list[Restated]]]:
    """Forms to try: that with the fewest draws, and that without the laws that only a formula can use."""
    forms: list[tuple[Expr, list[Restated]]] = [(value, [])]
    while not _is_by_moments(value) and (step := by_ranks(value) or with_named_laws(value)) is not None:
        value = step.formula
        forms.append((value, [*forms[-1][1], step]))
    plain = [form for form in forms if not contains(form[0], UniformSum | Special)]
    return [forms[-1], *plain[-1:]] if solver.may_approximate and plain[-1:] != forms[-1:] else forms[-1:]


def _is_by_moments(value: Expr) -> bool:
    draws = find(Draw, value, skip=Draw)[:_MOST_DRAWS]
    return all(known_moments(value, draw) is not None and all(map(_is_by_moments, draw.parameters)) for draw in draws)


def _mean(solver: Solver, value: Expr, steps: list[Restated]) -> Expr:
    """Where floats are allowed, a quick quadrature goes first, and a long one last."""
    if steps and (endless := infinite_mean(value)) is not None:
        return endless
    if not solver.may_approximate or parameters(value):
        return _by_formula(solver, value, steps)
    from procs.quadrature import means

    rotated, rough = gaussian.rotated(solver, value), None
    with contextlib.suppress(Declined):
        if not _is_by_moments(value) and means.nested_integrals(rotated) <= 1:
            rough = means.mean(rotated)
            if rough.size and rough.error <= means.GOAL * rough.size:
                return Measured(rough.value, rough.error)
    try:
        return _by_formula(solver, value, steps)
    except (Declined, TooLarge):
        rough = rough or means.mean(rotated)
        return Measured(rough.value, rough.error) if rough.size else S.Zero


def _by_formula(solver: Solver, value: Expr, steps: list[Restated]) -> Expr:
    for step in steps:
        if step.reason:
            solver.note(step.reason, *step.items)
    draws = find(Draw, value)
    result = gaussian.orthant(solver, value)
    if result is None:
        value = gaussian.rotated(solver, in_closed_form(value))
        _require_few(value)
        result = _inside_out(solver, value)
        if len(draws) <= 4:
            kinds = " and ".join(sorted({"sum" if draw.is_lattice else "integrate" for draw in draws}, reverse=True))
            solver.note(f"Now {kinds} over the law of " + ", then ".join(["{}"] * len(draws)) + ".", *draws)
    if contains(result, Density):
        raise Declined("the variable has no density there")
    if result is S.NaN or result is S.ComplexInfinity:
        if is_condition(value):  # a probability always exists, so it is the algebra that failed
            raise Declined("no closed form is known for an integral or a sum in it")
        raise Undefined(NO_MEAN if _is_by_moments(value) else NO_VALUE)
    if any(
        power.is_number and power.base.is_negative and not power.exp.is_integer for power in find(sympy.Pow, result)
    ):
        raise Undefined(NO_VALUE)
    return solver.facts.simplify(result)


def _inside_out(solver: Solver, value: Expr) -> Expr:
    """Where that fails, a count that is a parameter of another draw is fixed at each of its values."""
    try:
        return Integrator(solver)(value, lambda draw: True)
    except Declined:
        inner = find(Draw, *(parameter for draw in find(Draw, value) for parameter in draw.parameters))
        counts = [draw for draw in inner if draw.finite_values(_MOST_CASES) and not find(Draw, *draw.parameters)]
        if not counts or isinstance(counts[0], Row):
            raise
        if len(counts[0].finite_values(_MOST_CASES)) ** sum(draw.is_lattice for draw in inner) > _MOST_CASES**2:
            raise
    solver.work.spend(20_000, "it is a sum of too many terms")
    cases = outcomes([value], _MOST_CASES, lambda draw: draw == counts[0])
    return sympy.Add(*(weighted(chance, _inside_out(solver, case)) for chance, (case,) in cases))


def _require_few(value: Expr) -> None:
    for node in nodes(value):
        is_curved = (node.is_Pow and not (node.exp.is_Integer and node.exp > 0)) or isinstance(node, sympy.log)
        draws = find(Draw, node) if is_curved or isinstance(node, Comparison | Extreme | Ranked) else ()
        if sum(not draw.is_lattice for draw in draws) > (_MOST_CURVED if is_curved else _MOST_COMPARED):
            raise Declined("it is an integral in too many dimensions")


def _density_by_cases(value: Expr) -> list[Expr]:
    """Terms that add up to the value, in which the variable whose density is wanted makes no choice or has one less."""
    for spike in find(Density, value):
        gap = spell_out(spike.args[0], lambda node: contains(node, Draw))
        for choice in find(Where | Select, gap, skip=Draw):
            chooser, *options = choice.args
            tests = (
                [chooser, opposite(chooser)]
                if isinstance(choice, Where)
                else [Equal(chooser, k) for k in range(len(options))]
            )
            gaps = (substitute(gap, {choice: option}) for option in options)
            return [
                S.Zero if own.is_number and own != 0 else Where(test, substitute(value, {spike: Density(own)}), 0)
                for test, own in zip(tests, gaps, strict=True)
            ]
    return [value]


def _validate(solver: Solver, value: Expr) -> None:
    """A parameter that is itself random must be valid with probability 1."""
    for requirement in draw_requirements([value]):
        if (
            contains(requirement.holds, Draw)
            and solver.facts.decide(solver.facts.simplify(requirement.holds)) is not True
        ):
            chance = Integrator(solver)(requirement.holds, lambda draw: True)
            if chance.is_number and chance != 1:
                raise requirement.error(requirement.value, ", which can break that")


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
        if not mentions(formula, [draw]) or isinstance(draw, Choice | Row) or draw.finite_values(_FEW):
            return super().over(formula, draw)
        if isinstance(formula, Where) and not mentions(formula.args[0], [draw]):
            inner = Integrator(self.solver.given(formula.args[0]))
            return Where(formula.args[0], inner.over(formula.args[1], draw), self.over(formula.args[2], draw))
        if known_moments(formula, draw) is not None:
            return super().over(formula, draw)
        scale, rest = split_product(formula, [draw])
        return self.otherwise(formula, draw) if scale == 1 else _times(scale, self.over(rest, draw))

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
            if (spike := self.at_spike(general, draw, x)) is not None:
                return spike
            general = substitute(
                general,
                {
                    test: FALSE if isinstance(test, Equal) else S.One
                    for test in find(Equal | Unequal, general)
                    if self.is_smooth(test.gap, x)
                },
            )
        try:
            return sympy.Add(*(self.piece(tests, smooth, draw, x) for tests, smooth in pieces(general, x, facts)))
        except Declined:
            if draw.is_lattice and low.is_Integer and high.is_Integer:
                return self.listed(general, draw, x, int(low), int(high))
            if draw.is_lattice and (split := self.head_and_tail(formula, draw)) is not None:
                return split
            raise

    @staticmethod
    def is_smooth(gap: Expr, x: Expr) -> bool:
        steps = find(Node | sympy.floor | sympy.ceiling | sympy.sign | sympy.Abs, gap)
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
        low, high = facts.simplify(low), facts.simplify(high)
        is_there = facts.simplify(AtMost(low, high))
        if is_there is FALSE:
            return S.Zero
        if not draw.is_lattice:
            return Where(is_there, self.integral(smooth, draw, x, low, high), 0)
        if low in holes:  # the formula may have no value there, as 1/x has none at 0
            return self.piece(
                (*(t for t in tests if not (isinstance(t, Unequal) and low in t.args)), Less(low, x)), smooth, draw, x
            )
        total = Where(is_there, self.between(smooth, draw, x, low, high), 0)
        for k, hole in enumerate(holes):
            counted = AllOf(AtMost(low, hole), AtMost(hole, high), *(Unequal(hole, other) for other in holes[:k]))
            total -= facts.simplify(_times(counted, _times(draw.density_anywhere(hole), substitute(smooth, {x: hole}))))
        return total

    def integral(self, smooth: Expr, draw: Draw, x: Expr, low: Expr, high: Expr) -> Expr:
        least, most = draw.support()
        if not smooth.has(x) and not isinstance(draw, Normal | Uniform) and draw.tails(x) is not None:
            if high == most:
                return smooth if low == least else smooth * in_closed_form(draw.tails(low)[1])
            return smooth * in_closed_form(draw.tails(high)[0] - (0 if low == least else draw.tails(low)[0]))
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
