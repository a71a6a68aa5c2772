"""Whether linear inequalities can hold together, by Fourier and Motzkin's elimination."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import sympy
from sympy import Expr, S

_MOST_ROWS = 400


class Inequality(NamedTuple):
    """Σ slopes[atom]·atom + constant ≥ 0, or > 0. An atom is any product that is not a rational number."""

    slopes: frozenset[tuple[Expr, Expr]]
    constant: Expr
    strict: bool

    @classmethod
    def of(cls, formula: Expr, strict: bool) -> Inequality:
        terms = dict(sympy.expand_mul(formula).as_coefficients_dict())
        constant = terms.pop(S.One, S.Zero)
        return cls._normal(terms, constant, strict)

    @classmethod
    def _normal(cls, terms: dict[Expr, Expr], constant: Expr, strict: bool) -> Inequality:
        terms = {atom: slope for atom, slope in terms.items() if slope != 0}
        if not terms or not all(slope.is_Rational for slope in (*terms.values(), constant)):
            return cls(frozenset(terms.items()), constant, strict)
        scale = sympy.Rational(math.lcm(*(s.q for s in terms.values())), math.gcd(*(s.p for s in terms.values())))
        constant *= scale
        if all(atom.is_integer for atom in terms):  # between whole numbers there is nothing
            constant, strict = sympy.ceiling(constant) - 1 if strict else sympy.floor(constant), False
        return cls(frozenset((atom, slope * scale) for atom, slope in terms.items()), constant, strict)

    @property
    def atoms(self) -> set[Expr]:
        return {atom for atom, _ in self.slopes}

    def without(self, atom: Expr, other: Inequality) -> Inequality:
        own, theirs = dict(self.slopes), dict(other.slopes)
        a, b = abs(theirs[atom]), abs(own[atom])
        terms = {key: a * own.get(key, 0) + b * theirs.get(key, 0) for key in own | theirs}
        return self._normal(terms, a * self.constant + b * other.constant, self.strict or other.strict)


def contradictory(inequalities: Iterable[Inequality]) -> bool:
    """True only with proof."""
    rows = set(inequalities)
    while len(rows) < _MOST_ROWS:
        if any(not row.slopes and (row.constant < 0 or (row.strict and row.constant == 0)) for row in rows):
            return True
        sides: dict[Expr, tuple[list[Inequality], list[Inequality]]] = {}
        for row in rows:
            for atom, slope in row.slopes:
                sides.setdefault(atom, ([], []))[bool(slope > 0)].append(row)
        if not sides:
            break
        atom = min(sides, key=lambda one: (len(sides[one][0]) * len(sides[one][1]), sympy.default_sort_key(one)))
        above, below = sides[atom]
        rows = rows - {*above, *below} | {one.without(atom, other) for one in above for other in below}
    return False
