"""Random vectors, as formulas in scalar draws."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import sympy
from sympy import Expr, S

from procs.formulas.nodes import AtMost, Equal, Less, Maximum, Node, Where
from procs.formulas.requirements import Requirement
from procs.formulas.trees import contains, find
from procs.laws.continuous import Beta, Gamma, Normal
from procs.laws.draw import Draw, Once
from procs.laws.lattice import Binomial

_SMALLEST_SAFE_SHAPE = sympy.Rational(1, 10)  # a gamma of this shape underflows a float once in 10³⁰ draws
_ROUNDING = sympy.Rational(1, 10**12)  # of a float in a covariance matrix, relative to the variances


def multinomial(trials: Expr, chances: Sequence[Expr]) -> list[Expr]:
    """The trials are shared between the two halves of the outcomes by a binomial, and so on down."""
    family = Once.family()

    def shared(count: Expr, among: Sequence[Expr]) -> list[Expr]:
        if len(among) == 1:
            return [count]
        early, late = among[: len(among) // 2], among[len(among) // 2 :]
        first = Binomial(family(), count, _share(sympy.Add(*early), sympy.Add(*among)))
        return [*shared(first, early), *shared(count - first, late)]

    # Random trials must stay inside a draw, where they are a parameter and are not drawn afresh with the vector.
    return shared(Binomial(family(), trials, 1) if contains(trials, Draw) else trials, chances)


def _share(chance: Expr, mass: Expr) -> Expr:
    share = _lowest(chance / mass)
    divisor = sympy.fraction(share)[1]
    is_safe = divisor.is_number or all(isinstance(term, Gamma) for term in sympy.Add.make_args(divisor))
    return share if is_safe and mass != 0 else Where(Equal(mass, 0), 0, share)


def dirichlet(shapes: Sequence[Expr]) -> list[Expr]:
    """Gammas over their total; or, if all of them might underflow at once, the pieces of a broken stick."""
    if not any(shape.is_number and shape >= _SMALLEST_SAFE_SHAPE for shape in shapes):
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
    terms, requirements = [[mean] for mean in means], []
    is_approximate = any(entry.has(sympy.Float) for row in covariance for entry in row)
    need = "that is, the matrix must be positive semidefinite"
    for k, row in enumerate(rest):
        variance, slack = row[k], _ROUNDING * covariance[k][k] * int(is_approximate)
        subject = f"in MultivariateNormal's covariance, the variance of x{k + 1}"
        subject += " given the coordinates before it" * bool(k)
        requirements.append(Requirement(subject, variance, AtMost(-slack, variance), f"not be negative ({need})"))
        innovation = Normal(family(), 0, sympy.sqrt(Maximum(variance, 0) if is_approximate else variance))
        terms[k].append(innovation if variance != 0 else S.Zero)
        varies = Less(slack, variance)
        for j in range(k + 1, len(rest)):
            if varies != 1:
                fits = Where(varies, 1, AtMost(row[j] ** 2, slack * covariance[j][j]))
                demand = f"be above 0 if it varies with x{j + 1} ({need})"
                requirements.append(Requirement(subject, variance, fits, demand))
            if varies != 0 and row[j] != 0:
                slope = _lowest(row[j] / variance)
                terms[j].append(slope * innovation)
                rest[j][j:] = [_lowest(own - slope * other) for own, other in zip(rest[j][j:], row[j:], strict=True)]
    values = [sympy.Add(*own) for own in terms]
    if any(contains(part, Draw) for part in (*means, *itertools.chain(*covariance))):
        values = [Normal(family(), value, 0) for value in values]  # inside a draw they are not drawn afresh with it
    return values, requirements


def _lowest(formula: Expr) -> Expr:
    if formula.is_Number:
        return formula
    hidden = {node: sympy.Dummy() for node in find(Node, formula, skip=Node)}
    return sympy.cancel(formula.xreplace(hidden)).xreplace({dummy: node for node, dummy in hidden.items()})
