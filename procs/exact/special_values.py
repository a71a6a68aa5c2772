"""The values of the parameters at which a general formula can fail."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import sympy
from sympy import Expr, S

from procs.exact.facts import Facts
from procs.exact.field import Field, simplified
from procs.exact.solver import Solver
from procs.formulas.nodes import (
    AllOf,
    AtMost,
    Equal,
    Less,
    Modulo,
    Node,
    is_whole,
)
from procs.formulas.trees import contains, linear_parts, nodes, parameters

Values = Mapping[Expr, Expr]


def special_values(solver: Solver) -> Iterator[Expr]:
    """Values of one symbol at which something that was taken not to be 0 is, or may be."""
    formulas = [formula for formula in solver.generic if not contains(formula, sympy.Dummy)]
    for factor in dict.fromkeys(factor for formula in formulas for factor in _factors(formula)):
        symbols = sorted(parameters(factor), key=str)
        root = root_of(factor)
        if root is not None and (len(symbols) == 1 or _has_many_zeros(solver.facts, factor)):
            yield from [case_of(root)] * (0 in solver.facts.signs(factor))
        elif 0 < len(symbols) <= 5:
            # A sum of products of probabilities is 0 only at the edge of their range. Each edge has special values
            # of its own.
            for corner in itertools.product((S.Zero, S.One), repeat=len(symbols)):
                values = dict(zip(symbols, corner, strict=True))
                if factor.xreplace(values) == 0 and 0 in solver.facts.signs(factor):
                    yield from (Equal(*pair) for pair in values.items())
                    yield case_of(values)
                    break
            else:
                yield from [case_of(root)] if root is not None and 0 in solver.facts.signs(factor) else []


def _has_many_zeros(facts: Facts, factor: Expr) -> bool:
    """As t − s has where s ≤ t, and a + b has not where neither is negative."""
    symbols, where_zero = parameters(factor), facts.adding(Equal(factor, 0))
    is_pinned = any(where_zero.decide(Equal(symbol, value)) for symbol in symbols for value in (0, 1))
    return facts.signs(factor) >= {-1, 1} or (linear_parts(factor, symbols) is not None and not is_pinned)


def _factors(formula: Expr) -> Iterator[Expr]:
    """Formulas of which one is 0 wherever this one is."""
    field = Field()
    for factor in field.factors(field.element(formula)):
        if factor.is_Pow:
            yield from _factors(factor.base)
        elif not contains(factor, Node):
            yield factor


def divisors_of(formula: Expr, skip: Any = ()) -> list[Expr]:
    """And the arguments of exponential integrals, which are infinite at 0 too."""
    parts = list(nodes(formula, skip=skip))
    bases = [node.base for node in parts if node.is_Pow and node.exp.is_negative]
    bases += [sympy.numer(node.args[-1]) for node in parts if isinstance(node, sympy.Ei | sympy.expint)]
    return [base for base in bases if base.is_polynomial() and sympy.count_ops(base) < 40]


def root_of(formula: Expr) -> dict[Expr, Expr] | None:
    """The value of one symbol that makes a formula 0, if it is linear in one."""
    if contains(formula, Modulo):
        return None
    for symbol in sorted(parameters(formula), key=lambda one: (bool(one.is_integer), one.name)):
        line = linear_parts(sympy.expand(formula), [symbol])
        if line is not None and line[0] and (line[0][symbol].is_number or line[1].is_number):
            return {symbol: simplified(-line[1] / line[0][symbol])}
    return None


def case_of(root: Values) -> Expr:
    return AllOf(*(Equal(*pair) for pair in root.items()))


def stated(symbol: Expr, value: Expr) -> Iterator[Expr]:
    """What a symbol's own assumptions say of the value that replaces it."""
    if symbol.is_nonnegative:
        yield (Less if symbol.is_positive else AtMost)(0, value)
    if symbol.is_integer and value.is_number:
        yield is_whole(value)
