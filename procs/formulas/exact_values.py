"""Formulas as Python functions that compute without rounding, for exploring states one by one.

A value is an `int` or FLINT's `fmpq` where it can be, and a sympy formula otherwise.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
from flint import fmpq, fmpz
from sympy import Expr

from procs.formulas import nodes
from procs.formulas.symbols import Payload
from procs.formulas.trees import build

Value = Any
Evaluator = Callable[[Sequence[Value]], Value]
RATIONAL = (int, fmpq)


def from_formula(formula: Expr) -> Value:
    if formula.is_Rational:
        return formula.p if formula.q == 1 else fmpq(formula.p, formula.q)
    return formula


def to_formula(value: Value) -> Expr:
    if type(value) is fmpq:
        return sympy.Rational.from_coprime_ints(int(value.p), int(value.q))
    return sympy.Integer(value) if isinstance(value, int) else value


def canonical(value: Value) -> Value:
    """One form for each number, so that equal states are found equal."""
    if type(value) is int:
        return value
    if type(value) is fmpq:
        return int(value.p) if value.q == 1 else value
    return from_formula(sympy.expand(value))


def _power(base: Value, exponent: Value) -> Value:
    if type(exponent) is int and abs(exponent) * fmpq(base).height_bits() <= 10**6 and (base or exponent >= 0):
        return base**exponent if exponent >= 0 else fmpq(base) ** exponent
    return None


def _binomial(n: Value, k: Value) -> Value:
    if type(n) is int and type(k) is int and 0 <= n <= 10**5 and k >= 0:
        return int(fmpz.bin_uiui(n, k)) if k <= n else 0  # FLINT takes only machine words
    return None


# Shortcuts for rational arguments. None leaves the case to sympy.
_ON_RATIONALS: dict[Any, Callable[..., Value]] = {
    sympy.Pow: _power,
    sympy.Abs: abs,
    sympy.floor: lambda a: int(fmpq(a).floor()),
    sympy.ceiling: lambda a: int(fmpq(a).ceil()),
    sympy.binomial: _binomial,
    nodes.Minimum: min,
    nodes.Maximum: max,
    nodes.Modulo: lambda a, b: a - b * int((fmpq(a) / b).floor()) if b else None,
    nodes.Not: lambda a: 0 if a else 1,
    nodes.Less: lambda a, b: 1 if a < b else 0,
    nodes.AtMost: lambda a, b: 1 if a <= b else 0,
    nodes.Equal: lambda a, b: 1 if a == b else 0,
    nodes.Unequal: lambda a, b: 1 if a != b else 0,
}


class ExactCompiler:
    """Turns formulas into functions of a list of values, in which each symbol of `positions` has its place."""

    def __init__(self, positions: Mapping[Expr, int]) -> None:
        self.positions = positions
        self.compiled: dict[Expr, Evaluator] = {}

    def __call__(self, formula: Expr) -> Evaluator:
        if formula not in self.compiled:
            self.compiled[formula] = self.compile(formula)
        return self.compiled[formula]

    def compile(self, node: Expr) -> Evaluator:
        if node in self.positions:
            return operator.itemgetter(self.positions[node])
        if not node.args or node.is_number:
            constant = from_formula(node)
            return lambda values: constant
        if isinstance(node, nodes.Call):
            return _call(node.args[0], [self(argument) for argument in node.args[1:]])
        parts = [self(argument) for argument in node.args]
        if isinstance(node, nodes.Bracketed):
            return parts[0]
        if isinstance(node, nodes.Where | nodes.Select):
            return _branch(node.func, parts)
        if isinstance(node, nodes.Junction):
            return _junction(node.func, parts)
        if isinstance(node, nodes.Less) and node.args[1] is sympy.oo:
            return _is_finite_above(parts[0])
        if node.is_Add or node.is_Mul:
            return functools.reduce(_sum if node.is_Add else _product, parts)
        return _function(node.func, parts)


def _sum(left: Evaluator, right: Evaluator) -> Evaluator:
    return lambda values: left(values) + right(values)


def _product(left: Evaluator, right: Evaluator) -> Evaluator:
    return lambda values: left(values) * right(values)


def _is_finite_above(part: Evaluator) -> Evaluator:
    """Every rate meets this test in every state, so a fraction must not take it to sympy."""
    return lambda values: 1 if type(value := part(values)) in RATIONAL else _symbolically(nodes.Less, [value, sympy.oo])


def _symbolically(function: Any, arguments: Sequence[Value]) -> Value:
    return _built(function, *map(to_formula, arguments))


@functools.lru_cache(maxsize=256)  # neighbouring states need many of the same values
def _built(function: Any, *arguments: Expr) -> Value:
    return from_formula(build(function, *arguments))


def _function(function: Any, parts: list[Evaluator]) -> Evaluator:
    shortcut = _ON_RATIONALS.get(function, lambda *arguments: None)

    def evaluate(values: Sequence[Value]) -> Value:
        arguments = [part(values) for part in parts]
        for argument in arguments:
            if type(argument) not in RATIONAL:
                return _symbolically(function, arguments)
        result = shortcut(*arguments)
        return _symbolically(function, arguments) if result is None else result

    return evaluate


def _branch(function: Any, parts: list[Evaluator]) -> Evaluator:
    chooser, *options = parts
    by_position = options[::-1] if function is nodes.Where else options

    def evaluate(values: Sequence[Value]) -> Value:
        position = canonical(chooser(values))
        if type(position) is int and 0 <= position < len(options):
            return by_position[position](values)
        return _symbolically(function, [position, *(option(values) for option in options)])

    return evaluate


def _junction(function: Any, parts: list[Evaluator]) -> Evaluator:
    decisive = int(function.decisive)

    def evaluate(values: Sequence[Value]) -> Value:
        undecided = []
        for part in parts:
            value = part(values)
            if value == decisive:
                return decisive
            if type(value) is not int:
                undecided.append(value)
        return _symbolically(function, undecided) if undecided else 1 - decisive

    return evaluate


def _call(payload: Payload, parts: list[Evaluator]) -> Evaluator:
    return lambda values: from_formula(payload.content.exactly([to_formula(part(values)) for part in parts]))
