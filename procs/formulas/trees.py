"""Walking and rewriting formulas. A shared branch is visited once, so the cost follows the size of the graph."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import sympy
from sympy import Expr

from procs.errors import ModelError
from procs.formulas.nodes import Extreme, Less, Not, Select, Where, opposite
from procs.formulas.symbols import Payload, is_parameter

MAX_DIGITS = 300_000
_LARGEST_TO_TIDY = 3000
_SEARCHING = (sympy.Abs, sympy.sign, sympy.log, sympy.exp, sympy.floor, sympy.ceiling)  # through their whole argument


class TooLarge(ModelError):
    """A number with too many digits to write out."""


def _refuse_digits(digits: float, what: str) -> None:
    if digits > MAX_DIGITS:
        raise TooLarge(f"{what} would have more than {MAX_DIGITS:,} digits, which is the limit. Use smaller numbers.")


def power(base: Expr, exponent: Expr) -> Expr:
    """`base ** exponent`, refused if too long: sympy computes it on the spot, and cannot be interrupted."""
    if exponent.is_Rational and abs(exponent) > 1:
        size = 0.0
        for factor in sympy.Mul.make_args(base):
            root, degree = factor.as_base_exp()
            if root.is_Rational and root and degree.is_Rational:
                size += math.log10(max(abs(root.p), root.q)) * abs(degree)
        _refuse_digits(size * min(abs(exponent.p) // exponent.q, 10**18), "a power")
    return base**exponent


@functools.lru_cache(maxsize=2**16)
def written_size(formula: Expr) -> int:
    """The number of nodes, if each shared branch were written out at each use."""
    return 1 + sum(map(written_size, formula.args))


def build(function: Any, *arguments: Expr) -> Expr:
    """`function(*arguments)`, with the size of the result judged first."""
    if (function is sympy.Pow or function in _SEARCHING) and sum(map(written_size, arguments)) > _LARGEST_TO_TIDY:
        return function(*arguments, evaluate=False)  # sympy would visit a shared branch once for each way to it
    if function is sympy.Pow:
        return power(*arguments)
    if function in (sympy.factorial, sympy.gamma, sympy.loggamma, sympy.binomial) and all(
        a.is_Rational for a in arguments
    ):
        top = abs(int(arguments[0])) + 2
        factors = top if len(arguments) == 1 else min(abs(int(arguments[1])), abs(top - int(arguments[1])))
        _refuse_digits(
            min(factors, 10**18) * math.log10(top / max(factors, 1) if arguments[1:] else top), "a factorial"
        )
    if function is sympy.exp:  # exp(n·log(b)) turns itself into b**n
        for term in sympy.Add.make_args(arguments[0]):
            count, rest = term.as_coeff_Mul()
            if isinstance(rest, sympy.log):
                power(rest.args[0], count)
    return function(*arguments)


def rewrite(formula: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
    """Replace, from the top down, each node for which `rule` gives a formula. A branch not taken is not visited."""
    return rewriter(rule)(formula)


def rewriter(rule: Callable[[Expr], Expr | None]) -> Callable[[Expr], Expr]:
    """The same for many formulas, which visits the branches that they share once."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            replacement = rule(node)
            done[node] = descend(node) if replacement is None else replacement
        return done[node]

    def descend(node: Expr) -> Expr:
        if isinstance(node, Payload):
            return node.rewritten(visit)
        if isinstance(node, Where | Select) and (choice := visit(node.args[0])).is_Number:
            return visit(node.func(choice, *node.args[1:]))
        arguments = tuple(map(visit, node.args))
        return node if arguments == node.args else build(node.func, *arguments)

    return visit


def substitute(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    return rewrite(formula, values.get) if values else formula


def by_name(values: Mapping[str, Expr]) -> Callable[[Expr], Expr]:
    """The change that gives parameters these values. Names are matched, whatever a symbol's assumptions."""
    return lambda formula: rewrite(formula, lambda node: values.get(node.name) if is_parameter(node) else None)


def nodes(*formulas: Expr, skip: Any = ()) -> Iterator[Expr]:
    """Each distinct node, parents first. Nodes of the types in `skip` are given, but not what is inside them."""
    seen = set()
    pending = list(reversed(formulas))
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if not isinstance(node, skip):
                pending.extend(reversed(node.formulas if isinstance(node, Payload) else node.args))


def find(kind: Any, *formulas: Expr, skip: Any = ()) -> list[Any]:
    return [node for node in nodes(*formulas, skip=skip) if isinstance(node, kind)]


def contains(formula: Expr, kind: Any, skip: Any = ()) -> bool:
    return any(isinstance(node, kind) for node in nodes(formula, skip=skip))


def mentions(formula: Expr, wanted: Iterable[Expr]) -> bool:
    return not set(wanted).isdisjoint(nodes(formula))


def parameters(*formulas: Expr) -> list[sympy.Symbol]:
    return [node for node in nodes(*formulas) if is_parameter(node)]


def spell_out(formula: Expr, involves: Callable[[Expr], bool]) -> Expr:
    """Write each kink that `involves` picks (an extreme, `abs`, `sign`) as a `Where`, and push `not` to the leaves."""

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Extreme | sympy.Abs | sympy.sign | Not) or not involves(node):
            return None
        if isinstance(node, Extreme):
            return rewrite(node.as_where(), rule)
        inner = rewrite(node.args[0], rule)
        if isinstance(node, Not):
            return opposite(inner)
        if isinstance(node, sympy.Abs):
            return Where(Less(inner, 0), -inner, inner)
        return Less(0, inner) - Less(inner, 0)

    return rewrite(formula, rule)


def linear_parts(formula: Expr, variables: Iterable[Expr]) -> tuple[dict[Expr, Expr], Expr] | None:
    """The slopes and the constant of a formula that is linear in `variables` (any nodes), or None."""
    wanted = set(variables)
    if formula in wanted:
        return {formula: sympy.S.One}, sympy.S.Zero
    if not mentions(formula, wanted):
        return {}, formula
    if formula.is_Add:
        slopes: dict[Expr, Expr] = {}
        constant = sympy.S.Zero
        for term in formula.args:
            if (parts := linear_parts(term, wanted)) is None:
                return None
            constant += parts[1]
            for variable, slope in parts[0].items():
                slopes[variable] = slopes.get(variable, 0) + slope
        return {variable: slope for variable, slope in slopes.items() if slope != 0}, constant
    if formula.is_Mul:
        scale, rest = split_product(formula, wanted)
        if not rest.is_Mul and (parts := linear_parts(rest, wanted)) is not None:
            return {variable: scale * slope for variable, slope in parts[0].items()}, scale * parts[1]
    return None


def split_product(formula: Expr, variables: Iterable[Expr]) -> tuple[Expr, Expr]:
    """The product of the factors that are free of `variables`, and the product of the others."""
    return _split(sympy.Mul, formula, set(variables))


def split_sum(formula: Expr, variables: Iterable[Expr]) -> tuple[Expr, Expr]:
    """The sum of the terms that are free of `variables`, and the sum of the others."""
    return _split(sympy.Add, formula, set(variables))


def _split(join: Any, formula: Expr, variables: set[Expr]) -> tuple[Expr, Expr]:
    involved, free = sympy.utilities.iterables.sift(join.make_args(formula), lambda a: mentions(a, variables), True)
    return join(*free), join(*involved)
