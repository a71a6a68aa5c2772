"""Closed forms for what a fixed linear map makes in n steps, or a linear flow in time t."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sympy
from flint import fmpq, fmpq_mat
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.elimination import OverBudget, Row
from procs.exact.field import Field, Ratio, inverse, size
from procs.exact.solver import Solver
from procs.formulas.nodes import Equal, Less
from procs.formulas.sizes import MAX_DIGITS
from procs.formulas.trees import power
from procs.laws.averaging import exponential_terms

_LONGEST_RECURRENCE = 130
_ROOT = sympy.Dummy("z")


class Span(NamedTuple):
    """A linear map on vectors that are dicts, and how long it acts. In continuous time it gives the derivative."""

    length: Expr
    image: Callable[[Any], Row]
    entry: Callable[[Any], Row] | None = None


class Evolution:
    """Carries a vector through spans, and gives what `finish` makes of the result."""

    def __init__(
        self, solver: Solver, field: Field, spans: Sequence[Span], finish: Callable[[Row], Any], is_continuous: bool
    ) -> None:
        self.solver, self.field, self.spans, self.finish, self.is_continuous = (
            solver,
            field,
            spans,
            finish,
            is_continuous,
        )
        self.roots: dict[Expr, None] = {}  # those that the closed forms used
        self.watch: Callable[[Row], None] = lambda vector: None

    def step(self, vector: Row, image: Callable[[Any], Row]) -> Row:
        result: Row = {}
        cost = 0
        for node, mass in vector.items():
            row = image(node)
            cost += len(row) * size(mass)
            for other, weight in row.items():
                result[other] = result.get(other, 0) + mass * weight
        self.solver.work.spend(cost + 1)
        return {node: mass for node, mass in result.items() if mass}

    def value(self, vector: Row, first: int = 0) -> Any:
        for number, span in enumerate(self.spans[first:], first):
            if span.entry is not None:
                vector = self.step(vector, span.entry)
            if span.length == 0:
                continue
            if self.is_continuous or not span.length.is_Integer:
                return self.closed(vector, number)
            vector = self.repeated(vector, span.image, int(span.length))
        return self.finish(vector)

    def closure(self, vector: Row, image: Callable[[Any], Row], most: int) -> list[Any] | None:
        nodes = dict.fromkeys(vector)
        queue = list(nodes)
        for node in queue:
            queue += (new := [other for other in image(node) if other not in nodes])
            nodes |= dict.fromkeys(new)
            if len(nodes) > most:
                return None
        return queue

    def repeated(self, vector: Row, image: Callable[[Any], Row], steps: int) -> Row:
        nodes = self.closure(vector, image, math.isqrt(steps)) if steps > 64 else None
        if nodes and all(type(weight) is not Ratio for node in nodes for weight in image(node).values()):
            return self.by_squaring(vector, nodes, image, steps)
        if steps > self.solver.work.left:
            raise OverBudget(f"{steps:,} steps are too many to take one by one")
        for _ in range(steps):
            vector = self.step(vector, image)
            self.watch(vector)
        return vector

    def by_squaring(self, vector: Row, nodes: list[Any], image: Callable[[Any], Row], steps: int) -> Row:
        matrix, scale = fmpq_mat([[image(node).get(other, 0) for other in nodes] for node in nodes]).numer_denom()
        digits = steps * math.log10(max(int(scale), *(abs(int(entry)) for entry in matrix.entries())))
        if digits > MAX_DIGITS / 3:
            raise Declined(f"its exact value after {steps:,} steps has about {digits:,.0f} digits")
        self.solver.work.spend(len(nodes) ** 3 * (digits / 100 + 1) + len(vector) * len(nodes) * digits / 10)
        raised, divisor = matrix**steps, scale**steps
        starts = [(k, vector[node]) for k, node in enumerate(nodes) if node in vector]
        result = {node: sum(mass * fmpq(raised[k, j], divisor) for k, mass in starts) for j, node in enumerate(nodes)}
        return {node: mass for node, mass in result.items() if mass}

    def closed(self, vector: Row, number: int) -> Any:
        span = self.spans[number]
        nodes = self.closure(vector, span.image, _LONGEST_RECURRENCE)
        if nodes is None:
            raise Declined("it has too many states for a closed form in the time")
        terms = []
        for _ in range(2 * len(nodes)):  # by Cayley and Hamilton, these fix a recurrence that holds for ever
            terms.append(self.value(vector, number + 1))
            vector = self.step(vector, span.image)
        formula = closed_form(self.solver, self.field, terms, span.length, self.is_continuous, self.roots)
        return self.field.element(formula)


def recurrence(solver: Solver, terms: Sequence[Any]) -> list[Any]:
    """The shortest c, with c[0] = 1, for which Σ c[i]·terms[n − i] = 0 (Berlekamp and Massey)."""
    current, former, former_miss, length, shift = [1], [1], 1, 0, 1
    for n in range(len(terms)):
        miss = sum(c * terms[n - i] for i, c in enumerate(current[: n + 1]))
        solver.work.spend(size(miss) * len(current) * 3)
        if miss:
            scale, before = miss * inverse(former_miss), current
            current = current + [0] * (len(former) + shift - len(current))
            for i, c in enumerate(former):
                current[i + shift] -= scale * c
            if 2 * length <= n:
                length, former, former_miss, shift = n + 1 - length, before, miss, 0
        shift += 1
    return (current + [0] * length)[: length + 1]


def closed_form(
    solver: Solver, field: Field, terms: Sequence[Any], time: Expr, is_continuous: bool, roots: dict[Expr, None]
) -> Expr:
    """The sequence with these first terms; or in continuous time, the function with these derivatives at 0."""
    coefficients = recurrence(solver, terms)
    order, variable = len(coefficients) - 1, _ROOT
    unknown = field.element(variable)
    polynomial = sum(c * unknown ** (order - i) for i, c in enumerate(coefficients))
    basis: list[tuple[list[Any], Expr]] = []  # each function's first terms, and its formula
    for factor, count in field.factors_with_counts(polynomial):
        if factor.has(variable):
            monic = sympy.Poly(factor, variable).all_coeffs()
            monic = [field.element(c / monic[0]) for c in monic]
            basis += _solutions(solver, field, monic, count, order, time, is_continuous, roots)
    weights = _fit([values for values, _ in basis], terms[:order])
    for weight in weights:
        solver.nonzero(*field.factors(Ratio(weight.bottom)) if type(weight) is Ratio else ())
    return sympy.Add(
        *(field.formula(weight) * formula for weight, (_, formula) in zip(weights, basis, strict=True) if weight)
    )


def _solutions(
    solver: Solver,
    field: Field,
    monic: list[Any],
    count: int,
    order: int,
    time: Expr,
    is_continuous: bool,
    roots: dict[Expr, None],
) -> list[tuple[list[Any], Expr]]:
    """The solutions that belong to one factor of the characteristic polynomial."""
    if len(monic) > 3:
        raise Declined(
            f"its eigenvalues are roots of a polynomial of degree {len(monic) - 1}, which give no useful closed form"
        )

    def grown(root: Expr, steps: Expr) -> Expr:
        return sympy.exp(root * steps) if is_continuous else power(root, steps)

    forms: list[tuple[list[Any], Callable[[Expr], Expr]]]
    if len(monic) == 2:
        root = field.formula(-monic[1])
        roots[root] = None
        forms = [([1], lambda steps: grown(root, steps))]
    else:  # with roots centre ± offset, the two real solutions whose first terms are in the field
        centre, square = (
            field.formula(-monic[1] * fmpq(1, 2)),
            field.formula(monic[1] * monic[1] * fmpq(1, 4) - monic[2]),
        )
        solver.nonzero(square)
        even, odd = _conjugates(centre, square, solver.facts.decide(Less(square, 0)) is True, is_continuous)
        roots |= dict.fromkeys([centre + sympy.sqrt(square), centre - sympy.sqrt(square)])
        forms = [([1, -monic[1] * fmpq(1, 2)], even), ([0, 1], odd)]
    solutions = []
    for values, formula in forms:
        while len(values) < order:
            values.append(-sum(c * values[-i] for i, c in enumerate(monic) if i))
        for j in range(count):  # C(n, j)·root^(n − j), or tʲ/j!·exp(root·t)
            shifted = [math.comb(n, j) * values[n - j] if n >= j else 0 for n in range(order)]
            if is_continuous:
                solutions.append((shifted, time**j / math.factorial(j) * formula(time)))
            elif not monic[-1]:
                solutions.append((shifted, Equal(time, j)))
            else:
                solver.nonzero(*field.factors(monic[-1]) if j else ())
                solutions.append(
                    (shifted, sympy.Mul(*(time - i for i in range(j))) / math.factorial(j) * formula(time - j))
                )
    return solutions


def _conjugates(
    centre: Expr, square: Expr, is_complex: bool, is_continuous: bool
) -> tuple[Callable[[Expr], Expr], ...]:
    offset = sympy.sqrt(-square if is_complex else square)
    if not is_complex:

        def pair(steps: Expr, sign: int) -> Expr:
            up, down = (
                sympy.exp(r * steps) if is_continuous else power(r, steps) for r in (centre + offset, centre - offset)
            )
            return (up + sign * down) / 2

        return (lambda steps: pair(steps, 1)), (lambda steps: pair(steps, -1) / offset)
    radius = sympy.exp(centre) if is_continuous else sympy.sqrt(centre**2 - square)
    angle = offset if is_continuous else sympy.atan2(offset, centre)
    return (lambda t: power(radius, t) * sympy.cos(angle * t)), (
        lambda t: power(radius, t) * sympy.sin(angle * t) / offset
    )


def _fit(columns: list[list[Any]], targets: Sequence[Any]) -> list[Any]:
    """Gauss and Jordan's elimination, for the weights of the columns."""
    rows = [[*(column[n] for column in columns), target] for n, target in enumerate(targets)]
    for k in range(len(rows)):
        pivot = next(n for n in range(k, len(rows)) if rows[n][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        scale = inverse(rows[k][k])
        rows[k] = [entry * scale for entry in rows[k]]
        for n, row in enumerate(rows):
            if n != k and row[k]:
                rows[n] = [entry - row[k] * above for entry, above in zip(row, rows[k], strict=True)]
    return [row[-1] for row in rows]


def limit_of(solver: Solver, formula: Expr, time: Expr) -> Expr | None:
    """The limit of a closed form, if all its terms but the constant die away."""
    waves = {wave: sympy.Dummy() for wave in formula.atoms(sympy.sin, sympy.cos) if wave.has(time)}
    formula = formula.replace(lambda node: isinstance(node, Equal) and node.has(time), lambda node: S.Zero)
    if (terms := exponential_terms(formula.xreplace(waves), time)) is None:
        return None
    lasting = S.Zero
    for (order, base), weight in terms.items():
        weight = sympy.expand_mul(weight)
        if (order, base) == (0, 1) and not weight.has(*waves.values()):
            lasting = weight
        elif weight != 0 and not (solver.facts.holds(Less(base, 1)) and solver.facts.holds(Less(-1, base))):
            return None
    return lasting
