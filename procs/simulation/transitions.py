"""Steps of one coordinate whose structure gives their law, or keeps them inside an interval."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.compiling.emitter import Sharply
from procs.formulas.nodes import Maximum, Not, Where
from procs.laws.continuous import Gamma, Normal
from procs.laws.lattice import Poisson


def grown(rate: Expr, span: Expr) -> Expr:
    """(exp(rate·span) − 1)/rate, without losing digits where the exponent is small."""
    if rate == 0:
        return span
    x = rate * span
    return Where(Sharply(abs(x), S(1) / 10**4), span * (1 + x / 2 + x**2 / 6), (sympy.exp(x) - 1) / rate)


def square_root_step(y: Expr, slope: Expr, inflow: Expr, noise: Expr, stays_at_zero: bool, span: Expr) -> Expr:
    """dY = (inflow + slope·Y) dt + √(noise·Y) dW.

    Y is then a scaled noncentral chi-square: a Poisson mixture of gammas. If it stays at 0, a gamma first uses up part
    of the Poisson's mean, or all of it.
    """
    scale = noise * grown(slope, span) / 2
    least, centrality = 2 * inflow / noise, y * sympy.exp(slope * span) / scale
    if stays_at_zero:
        left = centrality - Gamma.fresh(1 - least, 1)
        moved = Where(Sharply(0, left), scale * Gamma.fresh(1 + Poisson.fresh(Maximum(left, 0)), 1), 0)
        return Where(Sharply(0, span), moved, y)
    if least.is_number and least >= S.Half:  # one degree of freedom can carry all of the noncentrality
        rest = Gamma.fresh(least - S.Half, 1) if least > S.Half else 0
        moved = scale * ((Normal.fresh(0, 1) + sympy.sqrt(2 * centrality, evaluate=False)) ** 2 / 2 + rest)
        return Where(Sharply(0, span), moved, y)
    shape = least + Poisson.fresh(centrality)
    return Where(Sharply(0, span), Where(Sharply(0, shape), scale * Gamma.fresh(shape, 1), 0), y)


def bridge_step(x: Expr, end: Expr, left: Expr, shock: Expr, span: Expr) -> Expr:
    """A Brownian bridge with the time `left` to go."""
    share = span / left
    moved = x + (end - x) * share + sympy.sqrt(span * (1 - share)) * shock
    return Where(Sharply(0, left), Where(Sharply(share, 1 - S(1) / 10**13), moved, end), x)


def pushed_off(x: Expr, pole: Expr, side: int, strength: Expr, variance: Expr, span: Expr) -> Expr:
    """The effect of a drift strength/(x − pole), on a point that the noise has moved. Euler's rule would leap the pole.

    Under a constant variance the two together are an exact step of Bessel's process.
    """
    push = variance * Gamma.fresh(strength / variance, 1) if variance.is_number and variance != 0 else strength
    return pole + side * sympy.sqrt((x - pole) ** 2 + 2 * push * span, evaluate=False)


def not_negative_step(mean: Expr, variance: Expr, normal: Expr, exponential: Expr) -> Expr:
    """A value of this mean and variance that is never negative, from a normal or an exponential (Andersen's scheme).

    Far from 0 it is a scaled square of the shifted normal. Near 0 it is 0 or an exponential.
    """
    ratio = variance / mean**2
    shift = 2 / ratio - 1 + sympy.sqrt(2 / ratio * (2 / ratio - 1), evaluate=False)
    far = mean / (1 + shift) * (sympy.sqrt(shift) + normal) ** 2
    moves = 2 / (ratio + 1)
    near = mean / moves * Maximum(sympy.log(moves, evaluate=False) + exponential, 0)
    spread = Where(Sharply(ratio, S(3) / 2), Where(Sharply(S(1) / 10**30, ratio), far, mean), near)
    return Where(Sharply(0, mean), spread, Where(Not(Sharply(mean, 0)), 0, S.NaN))
