"""Means over draws, by finite sums and by generating functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.nodes import Equal, Select, Where
from procs.formulas.trees import contains, find, mentions, power, split_product, split_sum, substitute
from procs.laws.draw import Draw, reunited
from procs.laws.guards import guarded_draws
from procs.laws.lattice import Choice, Row

MOST_VALUES = 2000
Outcome = tuple[Expr, tuple[Expr, ...]]  # a probability, and what the formulas then are


def outcomes(
    formulas: Sequence[Expr], most: int, chosen: Callable[[Draw], bool] = lambda d: d.is_fresh
) -> list[Outcome]:
    """The formulas in each case of the chosen finite draws. Draws that would make more than `most` cases stay in."""
    for draw, _ in guarded_draws(formulas):
        values = draw.finite_values(most) if chosen(draw) and not isinstance(draw, Row) else None
        if values is not None and not any(map(chosen, find(Draw, *draw.parameters))):
            return [
                (weight * further, results)
                for value in map(sympy.Integer, values)
                if (weight := draw.density(value)) != 0
                for further, results in outcomes(
                    [substitute(formula, {draw: value}) for formula in formulas], most // len(values), chosen
                )
            ]
    return [(S.One, tuple(formulas))]


def exponential_terms(formula: Expr, variable: Expr) -> dict[tuple[int, Expr], Expr] | None:
    """The coefficient of variable**k · base**variable for each (k, base); None if the formula is no such sum."""
    if not mentions(formula, [variable]):
        return {(0, S.One): formula}
    if formula == variable:
        return {(1, S.One): S.One}
    base, exponent = formula.as_base_exp()
    if formula.is_Add or formula.is_Mul or (formula.is_Pow and exponent.is_Integer and 0 < exponent <= 64):
        free, rest = (split_sum if formula.is_Add else split_product)(formula, [variable])
        parts = [base] * int(exponent) if formula.is_Pow else formula.func.make_args(rest)
        total = {(0, S.One): free}
        for part in parts:
            if (terms := exponential_terms(part, variable)) is None:
                return None
            total = _collected([*total.items(), *terms.items()]) if formula.is_Add else _product(total, terms)
        return total
    if exponent != 1 and not mentions(base, [variable]):
        line = exponential_terms(exponent, variable)
        if line is not None and set(line) <= {(0, S.One), (1, S.One)}:
            return {(0, power(base, line.get((1, S.One), S.Zero))): power(base, line.get((0, S.One), S.Zero))}
    return None


def rate_of(base: Expr) -> Expr:
    return sympy.expand_log(sympy.log(base), force=True)


def _collected(terms: list[tuple[tuple[int, Expr], Expr]]) -> dict[tuple[int, Expr], Expr]:
    groups: dict[tuple[int, Expr], list[Expr]] = {}
    for key, coefficient in terms:
        groups.setdefault(key, []).append(coefficient)
    return {key: total for key, group in groups.items() if (total := sympy.Add(*group)) != 0}


def _product(left: dict[tuple[int, Expr], Expr], right: dict[tuple[int, Expr], Expr]) -> dict[tuple[int, Expr], Expr]:
    pairs = itertools.product(left.items(), right.items())
    return _collected([((j + k, _times(a, b)), c * d) for ((j, a), c), ((k, b), d) in pairs])


def _times(one: Expr, other: Expr) -> Expr:
    """By itself, sympy leaves exp(a + b)·exp(−a − b) standing."""
    product = one * other
    return sympy.powsimp(product, combine="exp") if one.has(sympy.exp) and other.has(sympy.exp) else product


def known_moments(formula: Expr, draw: Draw) -> dict[tuple[int, Expr], Expr] | None:
    """The formula's `exponential_terms`, if the draw's law has a formula for the mean of each."""
    terms = exponential_terms(formula, draw) if draw.has_moment_formulas else None
    return terms if terms is None or draw.has_mgf_formula or all(base == 1 for _, base in terms) else None


def tilted_moment(draw: Draw, order: int, base: Expr) -> Expr:
    """E[X**order · base**X], where it exists."""
    if base == 1:
        return draw.moment(order) if order else S.One
    if not draw.has_mgf_formula:
        raise Declined(f"no closed form is known for the generating function of {draw}")
    s = sympy.Dummy("s")
    transform = draw.mgf(s).diff(s, order)
    if draw.is_lattice:  # keeps (1 − p)/p from passing through a logarithm
        z = sympy.Dummy("z", positive=True)
        return substitute(transform.subs(s, sympy.log(z)), {z: base})
    return transform.subs(s, rate_of(base))


class Averager:
    """Integrates draws out of a formula, the latest first. A subclass may know more integrals."""

    def __call__(self, formula: Expr, chosen: Callable[[Draw], bool]) -> Expr:
        while draws := [draw for draw, _ in guarded_draws([formula]) if chosen(draw)]:
            formula = reunited(self.over(formula, self.next_of(formula, draws)))
        return formula

    def next_of(self, formula: Expr, draws: list[Draw]) -> Draw:
        return draws[-1]

    def over(self, formula: Expr, draw: Draw) -> Expr:
        if not mentions(formula, [draw]):
            return formula
        if isinstance(formula, Where | Select) and not mentions(formula.args[0], [draw]):
            return formula.func(formula.args[0], *(self.over(option, draw) for option in formula.args[1:]))
        scale, rest = split_product(formula, [draw])
        if scale != 1:
            return scale * self.over(rest, draw)
        if isinstance(draw, Row):
            return self.over_row(formula, draw)
        values = draw.finite_values(MOST_VALUES)
        terms = None if isinstance(draw, Choice) else known_moments(formula, draw)
        if terms is not None and not (values and len(values) <= 2):
            return sympy.Add(*(factor * self.moment(draw, *key) for key, factor in terms.items()))
        if values is not None:
            weights = ((value, draw.density(value)) for value in map(sympy.Integer, values))
            return sympy.Add(*(weighted(w, substitute(formula, {draw: value})) for value, w in weights if w != 0))
        if formula.is_Add:
            return sympy.Add(*(self.over(term, draw) for term in formula.args))
        return self.otherwise(formula, draw)

    def over_row(self, formula: Expr, draw: Row) -> Expr:
        table, row = draw.table, draw.parameters[1]
        if len(table.columns) > 50 * MOST_VALUES:
            raise Declined("the matrix is too large to write out as a formula")
        values = [substitute(formula, {draw: sympy.Integer(k)}) for k in range(table.size)]

        def mean(position: int) -> Expr:
            return sympy.Add(*(weight * values[column] for column, weight in table.exact_row(position).items()))

        if row.is_Integer:
            return mean(int(row))
        return Select(row, *(substitute(mean(k), {row: sympy.Integer(k)}) for k in range(table.size)))

    def moment(self, draw: Draw, order: int, base: Expr) -> Expr:
        if base == 1:
            return tilted_moment(draw, order, base)
        if base == 0:
            if not draw.is_extended_nonnegative:
                raise Declined("it is a power of 0")
            return draw.density_anywhere(S.Zero) if draw.is_lattice and order == 0 else S.Zero
        is_exponential = all(isinstance(factor, sympy.exp) for factor in sympy.Mul.make_args(base))
        exists = draw.mgf_exists(rate_of(base) if is_exponential else sympy.log(abs(base)))
        if exists == 0 and base.is_negative:
            return S.NaN
        return self.divergent() if exists == 0 else Where(exists, tilted_moment(draw, order, base), S.NaN)

    def divergent(self) -> Expr:
        raise Declined("an exponential moment is infinite")

    def otherwise(self, formula: Expr, draw: Draw) -> Expr:
        raise Declined(f"no closed form is known for this mean over {draw}")


def weighted(weight: Expr, value: Expr) -> Expr:
    """weight · value, where a weight of 0 hides a value that is infinite or missing."""
    if not weight.is_number and (contains(value, type(S.NaN)) or value.has(S.Infinity, S.NegativeInfinity, sympy.zoo)):
        return Where(Equal(weight, 0), 0, value if value.is_number else weight * value)
    return weight * value


def over_fresh_draws(formula: Expr) -> Expr:
    return Averager()(formula, lambda draw: draw.is_fresh)
