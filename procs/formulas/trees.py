"""Walking and rewriting formulas. A shared branch is visited once, so the cost follows the size of the graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import flint
import sympy
from sympy import Expr

from procs.errors import TooLarge
from procs.formulas import sizes
from procs.formulas.nodes import Extreme, Less, Not, Select, Where, opposite
from procs.formulas.symbols import Internal, Payload, is_parameter

_LARGEST_TO_TIDY = 3000
_SEARCHING = (sympy.Abs, sympy.sign, sympy.log, sympy.exp, sympy.floor, sympy.ceiling)  # through their whole argument
_NEEDS_ALL_DIGITS = (sympy.exp, sympy.sin, sympy.cos, sympy.tan, sympy.sinh, sympy.cosh, sympy.erf, sympy.erfc)


def power(base: Expr, exponent: Expr) -> Expr:
    """`base ** exponent`, with the size of the result judged first."""
    sizes.require_small_power(base, exponent)
    return base**exponent


def build(function: Any, *arguments: Expr) -> Expr:
    """`function(*arguments)`, with the size of the result judged first."""
    if function in _NEEDS_ALL_DIGITS or (function in (sympy.floor, sympy.ceiling) and not arguments[0].is_Rational):
        sizes.require_moderate(arguments[0], f"the argument of {function.__name__}")
    if (function is sympy.Pow or function in _SEARCHING) and sum(map(sizes.written_size, arguments)) > _LARGEST_TO_TIDY:
        return function(*arguments, evaluate=False)  # sympy would visit a shared branch once for each way to it
    if function is sympy.Pow:
        return power(*arguments)
    if function is sympy.binomial:
        return _binomial(*arguments)
    if function in (sympy.factorial, sympy.gamma, sympy.loggamma):
        sizes.require_small_factorial(*arguments)
    if function is sympy.exp:  # exp(n·log(b)) turns itself into b**n
        for term in sympy.Add.make_args(arguments[0]):
            count, rest = term.as_coeff_Mul()
            if isinstance(rest, sympy.log):
                sizes.require_small_power(rest.args[0], count)
    return function(*arguments)


def operated(operation: Callable[..., Expr], *formulas: Expr) -> Expr:
    """An operation on formulas, whose result is within the limits on size."""
    result = operation(*formulas)
    sizes.require_small_result(result)
    sizes.require_shallow(result)
    if sizes.written_size(result) > sizes.MAX_PARTS and not contains(result, Internal):
        raise TooLarge(f"written out, a formula would have more than {sizes.MAX_PARTS:,} parts, which is the limit.")
    return result


def _binomial(n: Expr, k: Expr) -> Expr:
    sizes.require_small_binomial(n, k)
    if n.is_Integer and k.is_Integer and 0 <= k <= n < 2**32:  # sympy's own loop takes time in the square of k
        return sympy.Integer(int(flint.fmpz.bin_uiui(int(n), int(k))))
    return sympy.binomial(n, k)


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


def parameter_names(*formulas: Expr) -> list[str]:
    """Each once, though symbols with different assumptions may share a name."""
    return list(dict.fromkeys(symbol.name for symbol in parameters(*formulas)))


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
