"""Correlated noises, as mixtures of independent ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy
from sympy import Expr, S

from procs.errors import ModelError
from procs.formulas.nodes import AllOf, AtMost
from procs.formulas.operations import is_list
from procs.formulas.requirements import Requirement
from procs.language.expressions import resolved
from procs.language.rules import Rules
from procs.processes.stating import demand, parameter

_ROUNDING = sympy.Rational(1, 10**13)


def noise_shares(rules: Rules, correlation: Any) -> list[list[Expr]]:
    """Cholesky's factor of the correlation matrix: row i has coordinate i's share of each independent noise."""
    size = len(rules.state)
    if correlation is None:
        return sympy.eye(size).tolist()
    matrix = _matrix(rules, correlation)
    demand(rules, _of_each_entry(matrix))
    factor = [[S.Zero] * size for _ in range(size)]
    for i in range(size):
        for j in range(i):
            rest = sympy.expand(matrix[i][j] - sympy.Add(*map(sympy.Mul, factor[i][:j], factor[j][:j])))
            if factor[j][j] == 0:
                demand(rules, [_possible(-abs(rest))])
            else:
                factor[i][j] = rest / factor[j][j]
        left = sympy.expand(1 - sympy.Add(*(share**2 for share in factor[i][:i])))
        demand(rules, [_possible(left)])
        factor[i][i] = S.Zero if left.is_number and left < _ROUNDING else sympy.sqrt(left)
    return factor


def _matrix(rules: Rules, correlation: Any) -> list[list[Expr]]:
    size = len(rules.state)
    rows = correlation.tolist() if hasattr(correlation, "tolist") else resolved(correlation)
    if not is_list(rows) and size == 2:
        rows = [[1, rows], [rows, 1]]
    if not is_list(rows) or len(rows) != size or any(not is_list(row) or len(row) != size for row in rows):
        raise ModelError(f"correlation must be a {size} × {size} matrix, or for two coordinates a number.")
    return [[rules.value("correlation", parameter("correlation", entry)) for entry in row] for row in rows]


def _of_each_entry(matrix: list[list[Expr]]) -> Iterator[Requirement]:
    for i, row in enumerate(matrix):
        yield Requirement("a diagonal entry of correlation", row[i], AtMost(abs(row[i] - 1), _ROUNDING), "be 1")
        for j, entry in enumerate(row[:i]):
            yield Requirement(
                "a correlation", entry, AllOf(AtMost(-1, entry), AtMost(entry, 1)), "lie between −1 and 1"
            )
            gap = entry - matrix[j][i]
            yield Requirement("correlation less its transpose", gap, AtMost(abs(gap), _ROUNDING), "be 0")


def _possible(variance: Expr) -> Requirement:
    subject = (
        "these correlations cannot all hold (the matrix is not positive semidefinite): a coordinate's own variance"
    )
    return Requirement(subject, variance, AtMost(-_ROUNDING if variance.is_number else 0, variance), "not be negative")
