"""Distributions of several coordinates, which are `.x1`, `.x2`, …"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from sympy import Add, Expr, Mul, S

from procs.errors import ModelError
from procs.formulas.lists import Item, length_of
from procs.formulas.nodes import AllOf, AtMost, Equal, Point
from procs.formulas.operations import apply, formula_in, is_list
from procs.formulas.requirements import Requirement, finite, not_negative, positive, probability, whole
from procs.language import routes
from procs.language.distributions import Distribution, Need
from procs.language.expressions import Expression, constant, coordinates_of, required, resolved
from procs.language.mixtures import numbered_fields, with_rest
from procs.language.questions import Cov
from procs.laws import vectors
from procs.laws.lattice import TOTAL_TOLERANCE, totals_one
from procs.model.dynamics import World
from procs.model.query import Density


class _Vector(Distribution):
    _longest: ClassVar[int]

    def pdf(self, value: Any) -> Any:
        """The joint density at a list of values."""
        return self._density(self._gaps("pdf()", value))

    def cdf(self, value: Any) -> Any:
        """The probability that every coordinate is at most its value."""
        return self._of(AllOf(*(AtMost(gap, 0) for gap in self._gaps("cdf()", value))), self.world).mean()

    def mean(self) -> list[Any]:
        """A list, with one for each coordinate."""
        return [part.mean() for part in coordinates_of(self, self.fields)]

    def variance(self) -> list[list[Any]]:
        """The covariance matrix."""
        parts = coordinates_of(self, self.fields)
        lower = [
            [routes.deterministic(Cov(one, other)).value for other in parts[: k + 1]] for k, one in enumerate(parts)
        ]
        return [[lower[max(i, j)][min(i, j)] for j in range(len(parts))] for i in range(len(parts))]

    def mgf(self, s: Any) -> Any:
        """E exp(s·X), for a list s."""
        return self._of(Add(*map(Mul, self._point("mgf()", s), self.formula.args)), self.world).mgf(1)

    def _point(self, method: str, value: Any) -> list[Expr]:
        items = coordinates_of(resolved(value), self.fields)
        if not is_list(items) or len(items) != len(self.fields):
            raise ModelError(f"{method} of this vector needs a list of {len(self.fields)} numbers.")
        return [constant(method, item).formula for item in items]

    def _gaps(self, method: str, value: Any) -> list[Expr]:
        return [own - other for own, other in zip(self.formula.args, self._point(method, value), strict=True)]

    def _density(self, gaps: Sequence[Expr]) -> Any:
        return self._of(Mul(*map(Density, gaps)), self.world).mean()

    def _items(self, name: str, value: Any) -> list[Any]:
        value = resolved(value)
        items = coordinates_of(value, ()) if isinstance(value, Expression) else value
        if not is_list(items) and (length := length_of(formula_in(items))):
            items = [apply(Item, items, k) for k in range(length)]
        if not is_list(items) or not 2 <= len(items) <= self._longest:
            raise ModelError(f"{type(self).__name__}'s {name} must be a list of 2 to {self._longest} items.")
        return list(items)

    def _numbers(self, name: str, items: Sequence[Any], *needs: Need) -> list[Expression]:
        return [
            self._needing(f"{name}[{k}]", constant(f"{type(self).__name__}'s {name}[{k}]", item, of_a_law=True), *needs)
            for k, item in enumerate(items)
        ]

    def _join(self, values: Sequence[Expr], parts: Sequence[Expression], *requirements: Requirement) -> None:
        own = Expression(Point(), required(World(), *requirements))
        self._become(Point(*values), [*parts, own], None, numbered_fields(len(values)))


class Multinomial(_Vector):
    """How many of n trials have each outcome. One probability may be "rest"."""

    _longest = 100

    def __init__(self, n: Any, probabilities: Any) -> None:
        trials = self._needing("n", constant("Multinomial's n", n, of_a_law=True), not_negative, whole)
        parts = self._numbers("probabilities", with_rest(self._items("probabilities", probabilities)), probability)
        chances = _formulas(parts)
        self._join(vectors.multinomial(trials.formula, chances), [trials, *parts], totals_one(Add(*chances)))


class Dirichlet(_Vector):
    """Shares that total 1, with means in proportion to `alpha`."""

    _longest = 100

    def __init__(self, alpha: Any) -> None:
        shapes = self._numbers("alpha", self._items("alpha", alpha), positive)
        self._join(vectors.dirichlet(_formulas(shapes)), shapes)

    def pdf(self, value: Any) -> Any:
        """The density of all the shares but the last, which they fix."""
        is_inside = totals_one(Add(*self._point("pdf()", value))).holds != 0
        return self._density(self._gaps("pdf()", value)[:-1]) if is_inside else S.Zero


class MultivariateNormal(_Vector):
    """The covariance matrix may be singular."""

    _longest = 50

    def __init__(self, mean: Any, covariance: Any) -> None:
        means = self._numbers("mean", self._items("mean", mean), finite)
        rows = self._items("covariance", covariance.tolist() if hasattr(covariance, "tolist") else covariance)
        if len(rows) != len(means) or not all(is_list(row) and len(row) == len(means) for row in rows):
            size = len(means)
            raise ModelError(f"MultivariateNormal's covariance must be {size} rows of {size} numbers, as its mean is.")
        entries = [self._numbers(f"covariance[{k}]", row, finite) for k, row in enumerate(rows)]
        matrix = list(map(_formulas, entries))
        values, requirements = vectors.multivariate_normal(_formulas(means), matrix)
        symmetry = (_mirrored(matrix, i, j) for i in range(len(matrix)) for j in range(i))
        self._join(values, [*means, *(entry for row in entries for entry in row)], *symmetry, *requirements)


def _formulas(parts: Sequence[Expression]) -> list[Expr]:
    return [part.formula for part in parts]


def _mirrored(matrix: Sequence[Sequence[Expr]], i: int, j: int) -> Requirement:
    gap = matrix[i][j] - matrix[j][i]
    holds = AtMost(abs(gap), TOTAL_TOLERANCE * abs(matrix[j][i])) if gap.is_Float else Equal(gap, 0)
    subject = f"MultivariateNormal's covariance[{i}][{j}]"
    return Requirement(subject, matrix[i][j], holds, f"equal covariance[{j}][{i}], as the matrix is symmetric")
