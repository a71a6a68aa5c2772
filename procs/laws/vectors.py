"""Random vectors, as formulas in scalar draws."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import sympy
from sympy import Expr, S

from procs.formulas.nodes import AtMost, Equal, Less, Maximum, Where
from procs.formulas.requirements import Requirement
from procs.formulas.trees import contains
from procs.laws.continuous import SMALLEST_SAFE_SHAPE, Beta, Gamma, Normal
from procs.laws.draw import Draw, Once
from procs.laws.lattice import Binomial

_ROUNDING = sympy.Rational(1, 10**12)  # of a float in a covariance matrix, relative to the variances


def multinomial(trials: Expr, chances: Sequence[Expr]) -> list[Expr]:
    """Each count is binomial among the trials that the earlier counts left over."""
    family, counts, left = Once.family(), [], trials
    masses = list(itertools.accumulate(chances[::-1]))[::-1]
    for chance, mass in zip(chances[:-1], masses, strict=False):
        counts.append(Binomial(family(), left, _share(chance, mass)))
        left -= counts[-1]
    # Random trials must stay inside a draw, where they are a parameter and are not drawn afresh with the vector.
    return [*counts, Binomial(family(), left, 1) if contains(trials, Draw) else left]


def _share(chance: Expr, mass: Expr) -> Expr:
    share = chance / mass if contains(mass, Draw) else sympy.cancel(chance / mass)
    return share if share.is_polynomial() and mass != 0 else Where(Equal(mass, 0), 0, share)


def dirichlet(shapes: Sequence[Expr]) -> list[Expr]:
    """Gammas over their total; or, if all of them might underflow at once, the pieces of a broken stick."""
    if not any(shape.is_number and shape >= SMALLEST_SAFE_SHAPE for shape in shapes):
        return stick_pieces(shapes)
    gammas = [Gamma.once(shape, 1) for shape in shapes]
    total = sympy.Add(*gammas)
    return [gamma / total for gamma in gammas]


def stick_pieces(shapes: Sequence[Expr]) -> list[Expr]:
    """Dirichlet shares: each takes a beta's part of what the earlier ones left."""
    pieces, left = [], S.One
    for k, shape in enumerate(shapes[:-1]):
        part = Beta.once(shape, sympy.Add(*shapes[k + 1 :]))
        pieces.append(left * part)
        left *= 1 - part
    return [*pieces, left]


def multivariate_normal(
    means: Sequence[Expr], covariance: Sequence[Sequence[Expr]]
) -> tuple[list[Expr], list[Requirement]]:
    """The coordinates, and what makes the matrix a covariance.

    It is L·D·Lᵀ: coordinate k is its regression on the innovations before it, plus its own, whose variance is D[k].
    """
    family, rest = Once.family(), [list(row) for row in covariance]
    values, requirements = list(means), []
    is_approximate = any(entry.has(sympy.Float) for row in covariance for entry in row)
    need = "that is, the matrix must be positive semidefinite"
    for k, row in enumerate(rest):
        variance, slack = row[k], _ROUNDING * covariance[k][k] * int(is_approximate)
        subject = f"in MultivariateNormal's covariance, the variance of x{k + 1}"
        subject += " given the coordinates before it" * bool(k)
        requirements.append(Requirement(subject, variance, AtMost(-slack, variance), f"not be negative ({need})"))
        innovation = Normal(family(), 0, sympy.sqrt(Maximum(variance, 0) if is_approximate else variance))
        values[k] += innovation if variance != 0 else 0
        for j in range(k + 1, len(rest)):
            fits = Where(Less(slack, variance), 1, AtMost(row[j] ** 2, slack * covariance[j][j]))
            requirements.append(Requirement(subject, variance, fits, f"be above 0 if it varies with x{j + 1} ({need})"))
            slope = S.Zero if AtMost(variance, slack) == 1 else row[j] / variance
            values[j] += slope * innovation
            rest[j][j:] = [_lowest(own - slope * other) for own, other in zip(rest[j][j:], row[j:], strict=True)]
    if any(contains(part, Draw) for part in (*means, *itertools.chain(*covariance))):
        values = [Normal(family(), value, 0) for value in values]  # inside a draw they are not drawn afresh with it
    return values, requirements


def _lowest(formula: Expr) -> Expr:
    return formula if formula.is_Number or contains(formula, Draw) else sympy.cancel(formula)
