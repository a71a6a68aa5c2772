"""Definite integrals and sums in one variable."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable

import attrs
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined, Undefined
from procs.exact.power_integrals import power_integral
from procs.exact.setting import THOROUGH
from procs.exact.solver import Solver
from procs.exact.thresholds import pieces
from procs.exact.watchdog import within
from procs.formulas.nodes import AllOf, AtMost, Equal, Less, Maximum, Minimum, Node, Where
from procs.formulas.numbers import number
from procs.formulas.sizes import require_small_factorial
from procs.formulas.trees import contains, find, linear_parts, nodes, rewrite, split_product, substitute
from procs.laws.averaging import exponential_terms, rate_of
from procs.model.messages import NO_MEAN
from procs.quadrature.plain import by_quadrature

NO_CLOSED_FORM = "no closed form is known for an integral or a sum in it"
_SYMPY_SECONDS = 2.5
_HIGHEST_POWER = 1000  # sympy would multiply it out, and fill the memory before its time is up
_UNEVALUATED = (
    sympy.Integral,
    sympy.Sum,
    sympy.Limit,
    sympy.AccumBounds,
    sympy.nan,
    sympy.zoo,
    sympy.I,
    sympy.meijerg,
    sympy.hyper,
    sympy.exp_polar,
)


def definite_integral(solver: Solver, integrand: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """Polynomials times exponentials or a normal density go by formula; the rest by sympy, within a time limit."""
    terms = exponential_terms(integrand, x)
    if terms is not None:
        return _total(
            [
                weight * _power_times_exponential(solver, k, rate_of(base), low, high)
                for (k, base), weight in terms.items()
            ]
        )
    if not any(one.exp.is_polynomial(x) and one.exp.has(x) for one in integrand.atoms(sympy.exp)) or integrand.has(
        sympy.log
    ):
        with contextlib.suppress(Declined):
            return _total([power_integral(solver.facts, integrand, x, low, high)])
    try:
        return _total(
            [_by_gaussian(solver, term, x, low, high) for term in sympy.Add.make_args(sympy.expand_mul(integrand))]
        )
    except (Declined, Undefined):
        if solver.may_approximate and sympy.Tuple(integrand, low, high).free_symbols <= {x}:
            with contextlib.suppress(Declined):
                return by_quadrature(integrand, x, low, high)
            return _by_sympy(attrs.evolve(solver, may_approximate=False), sympy.integrate, integrand, x, low, high)
        if not sympy.expand_mul(integrand).is_Add:
            raise
        if integrand.has(sympy.erfc):  # terms that diverge do not show that their sum does
            raise Declined(NO_CLOSED_FORM) from None
        # Its terms may diverge where their sum does not.
        return _by_sympy(solver, sympy.integrate, integrand, x, low, high)


def _total(terms: list[Expr]) -> Expr:
    total = sympy.Add(*terms)
    if total is S.NaN:
        raise Undefined(NO_MEAN)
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
    if sympy.denom(rest).is_Add:  # multiplying out may have spread a factor over a divisor
        scale, rest = split_product(sympy.numer(term) / sympy.factor_terms(sympy.denom(term)), [x])
    if exponential_terms(rest, x) is not None:
        return scale * definite_integral(solver, rest, x, low, high)
    if tails := [part for part in find(sympy.erfc, rest) if part.has(x)]:
        return scale * _by_parts(solver, rest, tails[0], x, low, high)
    for logarithm in find(sympy.log, rest) if low.is_finite and high.is_finite else ():
        if (line := linear_parts(logarithm.args[0], [x])) and line[0] and (rest / logarithm).is_polynomial(x):
            return scale * _with_logarithm(rest / logarithm, logarithm, x, -line[1] / line[0][x], low, high)
    if (line := linear_parts(1 / rest, [x])) and line[0] and low.is_finite and high.is_finite:
        gaps = [end + line[1] / line[0][x] for end in (low, high)]  # from the pole
        if solver.facts.holds(AllOf(Less(gaps[0], 0), Less(0, gaps[1]))):
            raise Undefined(NO_MEAN)
        if 0 in gaps and low != high:
            return scale * solver.facts.sign(line[0][x] * sum(gaps)) * oo
        solver.nonzero(*gaps)
        return scale * sympy.log(gaps[1] / gaps[0]) / line[0][x]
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
        require_small_factorial(order)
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
        with contextlib.suppress(Declined):
            return scale * power_integral(solver.facts, rest, x, low, high)
        return scale * _by_sympy(solver, sympy.integrate, rest, x, low, high)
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


def _by_parts(solver: Solver, term: Expr, tail: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """∫ f·erfc(u) = F·erfc(u) − ∫ F·erfc'(u)·u'. sympy searches for seconds where this leaves no normal density."""
    factor, inner = term / tail, tail.args[0]
    if {low, high} in ({S.Zero, oo}, {-oo, S.Zero}) and (share := _wedge(solver, factor, inner, x, low + high)):
        return share
    if exponential_terms(factor, x) is None or not any(sympy.expand(inner**k).is_polynomial(x) for k in (2, -2)):
        raise Declined(NO_CLOSED_FORM)
    whole = antiderivative(solver, factor, x)

    def edge(end: Expr, inward: int) -> Expr:
        fades = end.is_infinite and not inner.diff(x).has(x) and solver.facts.decide(AtMost(inner.diff(x) * inward, 0))
        return S.Zero if fades else at_end(solver, whole * tail, x, end, inward)

    return _total([edge(high, -1), -edge(low, 1), -definite_integral(solver, whole * tail.diff(x), x, low, high)])


def _wedge(solver: Solver, factor: Expr, inner: Expr, x: Expr, end: Expr) -> Expr | None:
    """Over a half line, where u = |x|**k turns it into ∫ exp(−a·u²)·erfc(b·u) du = (π/2 − atan(b/√a))/√(πa)."""
    u = sympy.Dummy(positive=True)
    b, rising = split_product(substitute(inner, {x: sympy.sign(end) * u}), [u])
    base, k = rising.as_base_exp()
    if base != u or not k.is_Rational:
        return None
    scale, bell = split_product(substitute(factor, {x: sympy.sign(end) * u ** (1 / k)}) * u ** (1 / k - 1), [u])
    a = sympy.cancel(-bell.exp / u**2) if isinstance(bell, sympy.exp) else u
    if a.has(u) or not solver.facts.holds(Less(0, a)):
        return None
    solver.nonzero(sympy.denom(b**2))
    return scale / abs(k) * (sympy.pi / 2 - sympy.atan(b / sympy.sqrt(a))) / sympy.sqrt(sympy.pi * a)


def _with_logarithm(polynomial: Expr, logarithm: Expr, x: Expr, root: Expr, low: Expr, high: Expr) -> Expr:
    """By parts, with the antiderivative that is 0 where the logarithm has no value."""
    whole = sympy.Poly(polynomial, x).integrate()
    whole -= whole.eval(root)
    rest = whole.quo(sympy.Poly(x - root, x)).integrate()
    start, end = (
        (0 if point == root else whole.eval(point) * logarithm.xreplace({x: point})) - rest.eval(point)
        for point in (low, high)
    )
    return end - start


def normal_between(low: Expr, high: Expr) -> Expr:
    """Φ(high) − Φ(low), written so that a far tail keeps its digits."""

    def tail(z: Expr) -> Expr:
        return sympy.erfc(sympy.factor_terms(z) / sympy.sqrt(2), evaluate=z.is_infinite or z == 0) / 2

    return tail(-high) if low is -oo else tail(low) - tail(high)


def definite_sum(solver: Solver, summand: Expr, k: Expr, low: Expr, high: Expr) -> Expr:
    """Over low ≤ k ≤ high, for low ≤ high + 1."""
    terms = exponential_terms(summand, k)
    if terms is None:
        return _by_sympy(solver, sympy.summation, summand, k, low, high)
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


def _by_sympy(solver: Solver, routine: Callable[..., Expr], formula: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    if any(isinstance(node, Node) and node.has(x) for node in nodes(formula)):
        raise Declined(NO_CLOSED_FORM)
    if solver.may_approximate and routine is sympy.integrate and sympy.Tuple(formula, low, high).free_symbols <= {x}:
        raise Declined("a quadrature will do")
    if any(power.base.has(sympy.erfc) and power.has(x) for power in formula.atoms(sympy.Pow)):
        raise Declined(NO_CLOSED_FORM)
    has_bell = any(sympy.expand(one.exp).coeff(x, 2) for one in formula.atoms(sympy.exp))
    if has_bell and any(tail.has(x) for tail in formula.atoms(sympy.uppergamma, sympy.lowergamma)):
        raise Declined(NO_CLOSED_FORM)
    is_hurried = solver.effort < THOROUGH.work
    has_rival = is_hurried and not any(type(one) is sympy.Symbol for one in formula.free_symbols)
    seconds = _SYMPY_SECONDS * (1 / 4 if has_rival else 1 if is_hurried else 2)  # a rival is a quadrature to turn to
    if any(node.exp.is_Rational and abs(node.exp) > _HIGHEST_POWER for node in find(sympy.Pow, formula)):
        raise Declined(NO_CLOSED_FORM)
    hidden: dict[Expr, Expr] = {}

    def hide(node: Expr) -> Expr | None:
        if not isinstance(node, Node):
            return None
        return hidden.setdefault(node, sympy.Dummy(real=True, nonnegative=node.is_nonnegative, integer=node.is_integer))

    inside = sympy.Dummy(integer=x.is_integer, real=True, nonnegative=True if low.is_nonnegative else None)
    formula, low, high = (rewrite(part, hide) for part in (formula.xreplace({x: inside}), low, high))
    try:
        result = within(seconds, lambda: routine(formula, (inside, low, high)))
    except (ArithmeticError, NotImplementedError, TypeError, ValueError, sympy.PolynomialError):
        result = S.NaN
    if result.has(*_UNEVALUATED) or (contains(result, sympy.Piecewise) and result.has(sympy.re, sympy.arg)):
        raise Declined(NO_CLOSED_FORM)
    return substitute(number(result), {dummy: node for node, dummy in hidden.items()})


def antiderivative(solver: Solver, formula: Expr, x: Expr) -> Expr:
    terms = exponential_terms(formula, x)
    if terms is not None:
        return definite_integral(solver, formula, x, S.Zero, x.xreplace({x: (end := sympy.Dummy(real=True))})).xreplace(
            {end: x}
        )
    total = []
    for term in sympy.Add.make_args(sympy.expand_mul(formula)):
        scale, rest = split_product(term, [x])
        base, order = sympy.powsimp(rest).as_base_exp()
        if base == x and not order.has(x):
            total.append(
                scale * (sympy.log(x) if solver.facts.holds(Equal(order, -1)) else x ** (order + 1) / (order + 1))
            )
        else:
            total.append(
                scale
                * _by_sympy(
                    attrs.evolve(solver, may_approximate=False),
                    lambda f, span: sympy.integrate(f, span[0]).xreplace({span[0]: x}),
                    rest,
                    x,
                    S.Zero,
                    S.Zero,
                )
            )
    return sympy.Add(*total).replace(
        sympy.log, lambda inner: sympy.log(sympy.Abs(inner)) if inner.is_Add else sympy.log(inner)
    )


def at_end(solver: Solver, formula: Expr, x: Expr, end: Expr, inward: int) -> Expr:
    """The limit at an end of an interval, from inside it."""
    value = S.NaN if end.is_infinite else substitute(formula, {x: end})
    if not value.has(S.NaN, S.ComplexInfinity, oo, -oo) and not any(
        power.base == 0 for power in value.atoms(sympy.Pow)
    ):
        return value
    for power in formula.atoms(sympy.Pow, sympy.exp):  # a limit needs the sign of each exponent
        base, exponent = power.as_base_exp()
        rate = exponent if base.has(x) else exponent.diff(x)
        if power.has(x) and rate.free_symbols and not rate.has(x) and not (rate.is_positive or rate.is_negative):
            size = sympy.Dummy(positive=True)
            known = solver.facts.sign(rate) * size
            limit = at_end(
                solver,
                formula.xreplace({power: base ** (known if base.has(x) else known * x + exponent.subs(x, 0))}),
                x,
                end,
                inward,
            )
            return limit.xreplace({size: abs(rate)})
    try:
        limit = within(_SYMPY_SECONDS, lambda: sympy.limit(formula, x, end, "+" if inward > 0 else "-"))
    except (NotImplementedError, ValueError, TypeError):
        limit = S.NaN
    if limit.has(*_UNEVALUATED):
        raise Declined("a limit in it has no closed form")
    if limit.has(oo, -oo) and not limit.is_number:
        return (
            solver.facts.sign(limit.xreplace({oo: S.One, -oo: S.NegativeOne}).replace(sympy.sign, lambda inner: inner))
            * oo
        )
    return limit


def integral_of_pieces(solver: Solver, formula: Expr, x: Expr, start: Expr, end: Expr) -> Expr:
    """Of a formula that may switch at some values of x. It is 0 where the end is below the start."""
    total = S.Zero
    for tests, smooth in pieces(formula, x, solver.facts):
        if not any(isinstance(test, Equal) for test in tests):
            bounds = [test for test in tests if isinstance(test, Less | AtMost)]
            low = solver.facts.simplify(Maximum(start, *(test.args[0] for test in bounds if test.args[1] == x)))
            high = solver.facts.simplify(Minimum(end, *(test.args[1] for test in bounds if test.args[0] == x)))
            if (is_there := solver.facts.simplify(AtMost(low, high))) != 0 and low != high:
                total += Where(is_there, definite_integral(solver, smooth, x, low, high), 0)
    return total
