"""Definite integrals and sums in one variable."""

from __future__ import annotations

import math
from collections.abc import Callable

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact.solver import Solver
from procs.exact.watchdog import within
from procs.formulas.nodes import AllOf, AtMost, Less, Node
from procs.formulas.numbers import number
from procs.formulas.trees import contains, linear_parts, nodes, rewrite, split_product, substitute
from procs.laws.averaging import exponential_terms

_SYMPY_SECONDS = 2.5
_UNEVALUATED = (
    sympy.Integral,
    sympy.Sum,
    sympy.Limit,
    sympy.nan,
    sympy.zoo,
    sympy.I,
    sympy.meijerg,
    sympy.hyper,
    sympy.exp_polar,
)


def rate_of(base: Expr) -> Expr:
    return sympy.expand_log(sympy.log(base), force=True)


def definite_integral(solver: Solver, integrand: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """Polynomials times exponentials, and times a normal density, by formula; the rest by sympy, within a time limit."""
    terms = exponential_terms(integrand, x)
    if terms is not None:
        return _total(
            [
                weight * _power_times_exponential(solver, k, rate_of(base), low, high)
                for (k, base), weight in terms.items()
            ]
        )
    return _total(
        [_by_gaussian(solver, term, x, low, high) for term in sympy.Add.make_args(sympy.expand_mul(integrand))]
    )


def _total(terms: list[Expr]) -> Expr:
    total = sympy.Add(*terms)
    if total is S.NaN:
        raise Undefined("this mean does not exist: its positive and its negative part are both infinite.")
    return total


def _power_times_exponential(solver: Solver, k: int, rate: Expr, low: Expr, high: Expr) -> Expr:
    def antiderivative(x: Expr) -> Expr:
        if rate == 0:
            return x ** (k + 1) / (k + 1)
        if x.is_infinite:
            return S.Zero if solver.facts.holds(Less(rate * sympy.sign(x), 0)) else x ** (k + 1)
        return sympy.exp(rate * x) * sympy.Add(
            *((-1) ** j * math.perm(k, j) * x ** (k - j) / rate ** (j + 1) for j in range(k + 1))
        )

    solver.nonzero(rate)
    return antiderivative(high) - antiderivative(low)


def _by_gaussian(solver: Solver, term: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    scale, rest = split_product(term, [x])
    exponentials, others = sympy.utilities.iterables.sift(
        sympy.Mul.make_args(rest), lambda f: f.as_base_exp()[1].has(x), True
    )
    exponent = sympy.Add(*(factor.as_base_exp()[1] * rate_of(factor.as_base_exp()[0]) for factor in exponentials))
    base, order = sympy.powsimp(sympy.Mul(*others)).as_base_exp()
    line = linear_parts(exponent, [x])
    if base == x and line and line[0] and solver.facts.decide(AllOf(Less(line[0][x], 0), AtMost(0, low))):
        rate = -line[0][x]
        if low == 0 and not solver.facts.holds(Less(-1, order)):
            return scale * oo
        tails = [
            sympy.gamma(order + 1) if end == 0 else 0 if end is oo else sympy.uppergamma(order + 1, rate * end)
            for end in (low, high)
        ]
        return scale * sympy.exp(line[1]) * (tails[0] - tails[1]) / rate ** (order + 1)
    quadratic, polynomial = exponential_terms(exponent, x), exponential_terms(sympy.Mul(*others), x)
    if (
        not quadratic
        or polynomial is None
        or any(base != 1 for _, base in (*quadratic, *polynomial))
        or max(quadratic)[0] != 2
        or not solver.facts.holds(Less(quadratic[2, 1], 0))
    ):
        return scale * _by_sympy(sympy.integrate, rest, x, low, high)
    # Completing the square: x = centre + spread·z, and ∫ zᵏ exp(−z²/2) follows by parts.
    c, b, a = (quadratic.get((k, S.One), S.Zero) for k in range(3))
    variance, centre = -1 / (2 * a), -b / (2 * a)
    spread = sympy.sqrt(sympy.factor(variance))
    ends = [end if end.is_infinite else (end - centre) / spread for end in (low, high)]

    def edge(k: int) -> Expr:
        return sympy.Add(
            *(sign * z**k * sympy.exp(-(z**2) / 2) for sign, z in zip((1, -1), ends, strict=True) if not z.is_infinite)
        )

    moments = [sympy.sqrt(2 * sympy.pi) * normal_between(*ends), edge(0)]
    highest = max(k for k, _ in polynomial)
    for k in range(2, highest + 1):
        moments.append((k - 1) * moments[k - 2] + edge(k - 1))
    parts = (
        weight * math.comb(k, j) * centre ** (k - j) * spread**j * moments[j]
        for (k, _), weight in polynomial.items()
        for j in range(k + 1)
    )
    return scale * spread * sympy.exp(sympy.expand(c - b**2 / (4 * a))) * sympy.Add(*parts)


def normal_between(low: Expr, high: Expr) -> Expr:
    """Φ(high) − Φ(low), written so that a far tail keeps its digits."""

    def tail(z: Expr) -> Expr:
        return sympy.erfc(sympy.factor_terms(z) / sympy.sqrt(2), evaluate=z.is_infinite or z == 0) / 2

    return tail(-high) if low is -oo else tail(low) - tail(high)


def definite_sum(solver: Solver, summand: Expr, k: Expr, low: Expr, high: Expr) -> Expr:
    """Over low ≤ k ≤ high, for low ≤ high + 1."""
    terms = exponential_terms(summand, k)
    if terms is None:
        return _by_sympy(sympy.summation, summand, k, low, high)
    z, total = sympy.Dummy("z"), []
    for (order, base), weight in terms.items():
        if base == 1:
            ends = [
                oo if end is oo else sympy.bernoulli(order + 1, k).subs(k, end) / (order + 1) for end in (low, high + 1)
            ]
        elif high is oo and not (solver.facts.holds(Less(base, 1)) and solver.facts.holds(Less(-1, base))):
            ends = [S.Zero, oo if solver.facts.holds(Less(0, base)) else S.NaN]
        else:
            solver.nonzero(base - 1)
            partial = z**k / (z - 1)  # its differences are zᵏ, and z·d/dz brings down each power of k
            for _ in range(order):
                partial = sympy.powsimp(sympy.expand_mul(z * partial.diff(z)))
            ends = [S.Zero if end is oo else substitute(partial, {z: base, k: end}) for end in (low, high + 1)]
        total.append(weight * (ends[1] - ends[0]))
    return _total(total)


def _by_sympy(routine: Callable[..., Expr], formula: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    if any(isinstance(node, Node) and node.has(x) for node in nodes(formula)):
        raise Declined("no closed form is known for an integral or a sum in it")
    hidden: dict[Expr, Expr] = {}

    def hide(node: Expr) -> Expr | None:
        if not isinstance(node, Node):
            return None
        return hidden.setdefault(node, sympy.Dummy(real=True, nonnegative=node.is_nonnegative, integer=node.is_integer))

    inside = sympy.Dummy(integer=x.is_integer, real=True, nonnegative=True if low.is_nonnegative else None)
    formula, low, high = (rewrite(part, hide) for part in (formula.xreplace({x: inside}), low, high))
    try:
        result = within(_SYMPY_SECONDS, lambda: routine(formula, (inside, low, high)))
    except (ArithmeticError, NotImplementedError, TypeError, ValueError, sympy.PolynomialError):
        result = S.NaN
    if result.has(*_UNEVALUATED) or (contains(result, sympy.Piecewise) and result.has(sympy.re, sympy.arg)):
        raise Declined("no closed form is known for an integral or a sum in it")
    return substitute(number(result), {dummy: node for node, dummy in hidden.items()})
