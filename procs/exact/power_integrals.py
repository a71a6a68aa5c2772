"""Euler's integrals: a power of x times (a + b·xᵏ)ˢ, or times exp(−c·xᵏ), or alone; and with powers of log x."""

from __future__ import annotations

import math
from typing import NamedTuple

import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.formulas.nodes import AtMost, Equal, Less
from procs.formulas.trees import build, nodes, power, split_product, split_sum, substitute
from procs.laws.special import BetaBelow, GammaBelow, beta_function, in_closed_form

_MOST_TERMS = 400


class _Kernel(NamedTuple):
    """(1 + slope·x^degree)^exponent; or, with no exponent, exp(slope·x^degree)."""

    slope: Expr
    degree: Expr
    exponent: Expr | None


def power_integral(facts: Facts, integrand: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    """Declines an integrand of any other form."""
    y = sympy.Dummy("y", positive=True)
    if facts.decide(AtMost(0, low)):
        return _on_one_side(facts, substitute(integrand, {x: y}), y, low, high)
    if not (low.is_number and high.is_number):
        raise Declined
    left = _on_one_side(facts, substitute(integrand, {x: -y}), y, max(-high, S.Zero), -low)
    return left + (power_integral(facts, integrand, x, S.Zero, high) if high > 0 else 0)


def _on_one_side(facts: Facts, integrand: Expr, x: Expr, low: Expr, high: Expr) -> Expr:
    scale, kernels, rest = _factored(facts, sympy.expand_log(integrand), x)
    if any(node.is_number and not node.evalf().is_extended_real for node in nodes(scale, rest)):
        raise Declined("it takes a root or a log of a negative number")
    # Of several binomials, those with whole powers can be multiplied out.
    kernels.sort(key=_terms_in)
    kernel = kernels.pop() if kernels else None
    if any(_terms_in(other) > _MOST_TERMS for other in kernels):
        raise Declined
    for slope, degree, exponent in kernels:
        rest *= (1 + slope * x**degree) ** exponent
    total = []
    for term in sympy.Add.make_args(sympy.expand(rest, power_exp=False)):
        logarithm = sympy.Dummy(positive=True)
        weight, powers = split_product(term.xreplace({sympy.log(x): logarithm}), [x, logarithm])
        orders = sympy.powsimp(powers).as_powers_dict()
        order, logs = S(orders.pop(x, 0)), S(orders.pop(logarithm, 0))
        if set(orders) - {S.One} or order.has(x) or not (logs.is_Integer and logs >= 0):
            raise Declined
        total.append(weight * _with_logs(facts, order, logs, kernel, low, high))
    if len(total) > 1 and any(not part.is_finite and part.has(oo, -oo) for part in total):
        raise Declined  # terms that diverge may cancel
    return scale * sympy.Add(*total)


def _terms_in(kernel: _Kernel) -> float:
    """Once it is multiplied out."""
    exponent = kernel.exponent
    return int(exponent) + 1 if exponent is not None and exponent.is_Integer and exponent > 0 else math.inf


def _factored(facts: Facts, integrand: Expr, x: Expr) -> tuple[Expr, list[_Kernel], Expr]:
    """A constant, the kernels, and the product of the other factors."""
    scale, varying = split_product(integrand, [x])
    exponents: dict[tuple[Expr, Expr], Expr] = {}
    slopes: dict[Expr, Expr] = {}
    rest = S.One
    for factor in sympy.Mul.make_args(varying):
        base, exponent = factor.as_base_exp()
        constant, monomial = split_sum(sympy.expand_mul(exponent if base is S.Exp1 else base), [x])
        slope, degree = sympy.expand_power_base(monomial).as_coeff_exponent(x)
        if slope.has(x) or degree.has(x) or (exponent.has(x) and base is not S.Exp1):
            rest *= factor
        elif base is S.Exp1:
            scale, slopes[degree] = scale * sympy.exp(constant), slopes.get(degree, 0) + slope
        elif constant == 0:
            rest *= power(slope, exponent) * x ** (degree * exponent)
        elif exponent.is_integer or facts.decide(Less(0, constant)):
            key = sympy.cancel(slope / constant), degree
            scale, exponents[key] = scale * power(constant, exponent), exponents.get(key, 0) + exponent
        else:
            raise Declined
    binomials = [_Kernel(*key, exponent) for key, exponent in exponents.items() if exponent != 0]
    return scale, binomials + [_Kernel(slope, degree, None) for degree, slope in slopes.items() if slope != 0], rest


def _with_logs(facts: Facts, order: Expr, logs: Expr, kernel: _Kernel | None, low: Expr, high: Expr) -> Expr:
    """Each factor log x is a derivative in the power of x."""
    if kernel is None:
        return _of_a_power(facts, order + 1, logs, low, high)
    if not logs:
        return _of_a_kernel(facts, order + 1, order + 1, kernel, low, high)
    free = sympy.Dummy("r", positive=True)
    result = _of_a_kernel(facts, order + 1, free, kernel, low, high)
    if result.is_infinite:
        raise Declined
    return substitute(result.diff(free, logs), {free: order + 1})


def _of_a_power(facts: Facts, rise: Expr, logs: Expr, low: Expr, high: Expr) -> Expr:
    """Of x^(rise − 1)·(log x)^logs."""
    is_flat = facts.holds(Equal(rise, 0))

    def antiderivative(end: Expr) -> Expr:
        if end == 0 or end is oo:
            if not is_flat and facts.holds(Less(0, rise if end == 0 else -rise)):
                return S.Zero
            return oo if end is oo else -((-1) ** logs) * oo
        if is_flat:
            return sympy.log(end) ** (logs + 1) / (logs + 1)
        terms = (
            (-1) ** k * sympy.ff(logs, k) * sympy.log(end) ** (logs - k) / rise ** (k + 1) for k in range(logs + 1)
        )
        return power(end, rise) * sympy.Add(*terms)

    ends = [antiderivative(high), -antiderivative(low)]
    return sympy.Add(*([end for end in ends if end.is_infinite] or ends))


def _of_a_kernel(facts: Facts, rise: Expr, free: Expr, kernel: _Kernel, low: Expr, high: Expr) -> Expr:
    """With u = |slope|·x^degree it is a gamma or a beta integral. In the result, `free` stands for `rise`."""
    slope, degree, exponent = kernel
    falls, rises = facts.decide(Less(slope, 0)), facts.decide(Less(0, degree))
    if falls is None or rises is None or (exponent is None and not falls):
        raise Declined
    size, first = -slope if falls else slope, free / degree
    is_bounded = exponent is not None and falls
    ends = [
        (oo if (end == 0) != rises else S.Zero) if end in (0, oo) else size * power(end, degree) for end in (low, high)
    ]
    start, end = ends[:: 1 if rises else -1]
    if is_bounded and not facts.decide(AtMost(end, 1)):
        raise Declined
    second = S.One if exponent is None else exponent + 1 if falls else -exponent - first
    top = S.One if is_bounded else oo
    for shape, is_reached in ((first, start == 0), (second, end == top)):
        if not facts.holds(Less(0, substitute(shape, {free: rise}))):
            if is_reached:
                return oo
            raise Declined

    def below(u: Expr) -> Expr:
        if u in (0, top):
            return S(int(u != 0))
        if free != rise:
            raise Declined
        tail = GammaBelow(first, u) if exponent is None else BetaBelow(first, second, u, 1 - u if falls else 1)
        return in_closed_form(tail)

    whole = build(sympy.gamma, first) if exponent is None else beta_function(first, second)
    return whole * (below(end) - below(start)) / ((degree if rises else -degree) * power(size, first))
