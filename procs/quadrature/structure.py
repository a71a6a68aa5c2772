"""What the form of an integrand says about how to integrate it: its independent parts, the order, and the breaks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.formulas.groups import guarded_product, unlinked_groups
from procs.formulas.nodes import AllOf, AnyOf, Call, Comparison, Extreme, Modulo, Not, Where
from procs.formulas.trees import contains, find, linear_parts, nodes, substitute
from procs.laws.draw import Draw
from procs.laws.lattice import Tabled
from procs.laws.ranks import items_of
from procs.model.query import Density
from procs.quadrature.line import Landmark

Laws = Mapping[Expr, Draw]  # the symbols that are yet to be integrated, each after those in its parameters
# What may jump or turn any number of times, so that no search can be sure to find each place.
ERRATIC = Call | sympy.sin | sympy.cos | sympy.tan | sympy.floor | sympy.ceiling | Modulo
_PEAKED = sympy.Pow | sympy.exp | sympy.cosh | sympy.tanh | sympy.atan | sympy.erf | sympy.erfc
_STEEP_POWER = 100


def needed(formula: Expr, laws: Laws) -> dict[Expr, Draw]:
    """The laws of the symbols in a formula, and of those in their parameters."""
    symbols = set(formula.free_symbols)
    for symbol, law in reversed(list(laws.items())):
        symbols |= law.free_symbols if symbol in symbols else set()
    return {symbol: law for symbol, law in laws.items() if symbol in symbols}


def factors_of(formula: Expr) -> list[Expr]:
    if isinstance(formula, Where) and formula.args[2] == 0:
        return [*factors_of(formula.args[0]), *factors_of(formula.args[1])]
    if isinstance(formula, Not) and isinstance(formula.args[0], AnyOf):
        return list(map(Not, formula.args[0].args))
    if formula.is_Mul or isinstance(formula, AllOf):
        return [factor for part in formula.args for factor in factors_of(part)]
    return [formula]


def independent_parts(formula: Expr, laws: Laws) -> list[Expr]:
    """Formulas with no draw in common, whose product it is."""
    groups = unlinked_groups(factors_of(formula), lambda factor: needed(factor, laws) or [S.One])  # constants make one
    return list(map(guarded_product, groups))


def separate_terms(formula: Expr, laws: Laws) -> list[Expr]:
    """Terms that add up to the formula, if each is easier than the whole."""
    if isinstance(formula, AnyOf):
        terms = [AllOf(*map(Not, formula.args[:k]), part) for k, part in enumerate(formula.args)]
        return terms if len(laws) > 2 else [formula]
    spiked = [term for term in sympy.Add.make_args(formula) if contains(term, Density)]
    if formula.is_Add and (
        spiked or len(laws) > 3 or all(len(needed(term, laws)) < len(laws) for term in formula.args)
    ):
        return list(formula.args)
    return [formula]


def is_step(formula: Expr, x: Expr, laws: Laws) -> bool:
    """Whether the formula is constant in x between the zeros of its comparisons."""
    if laws[x].tails(x) is None or any(law.has(x) for law in laws.values()):
        return False
    tests = [test for test in find(Comparison, formula, skip=Comparison) if test.has(x)]
    return x not in nodes(formula, skip=Comparison) and not any(
        len(needed(test, laws)) > 1 or any(part.has(x) for part in find(ERRATIC, test)) for test in tests
    )


def spike_on(formula: Expr, x: Expr, laws: Laws) -> Expr | None:
    """A delta that fixes x, now that the other draws in it are known."""
    spikes = (spike for spike in find(Density, formula) if spike.free_symbols & set(laws) == {x})
    return None if laws[x].is_lattice else next(spikes, None)


def outermost(formula: Expr, laws: Laws) -> Expr:
    """Sums go outside, since a jump costs an integral dearly; and a draw that its cdf can take care of goes inside."""
    ready = [x for x, law in laws.items() if not law.free_symbols & set(laws)]
    factors = factors_of(formula)
    gaps = [node.args[0] if isinstance(node, Density) else node.gap for node in find(Comparison | Density, formula)]

    def priority(x: Expr) -> tuple[int, ...]:
        is_free = spike_on(formula, x, laws) is not None or is_step(formula, x, laws)
        is_bare = x in nodes(formula, skip=Comparison | Density) or any(law.has(x) for law in laws.values())
        links = sum(x in needed(factor, laws) for factor in factors)
        return is_free, laws[x].is_lattice, links, is_bare, any(linear_parts(gap, [x]) is None for gap in gaps)

    return max(ready, key=priority)


def landmarks(formula: Expr, x: Expr, laws: Laws) -> list[Landmark]:
    """Inner parts come first. A draw that is integrated inside stands at its centre, and at the ends of its range."""
    inner = {symbol: law for symbol, law in laws.items() if symbol != x}
    parts = nodes(formula, *(parameter for law in inner.values() for parameter in law.parameters))
    found = (
        Landmark(shadow, at_zeros)
        for part in reversed(list(parts))
        for mark, at_zeros in _marks(part)
        for shadow in _shadows(mark, needed(mark, inner), isinstance(part, Comparison | Density | Extreme))
        if shadow.has(x) and not shadow.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, sympy.I)
    )
    return list(dict.fromkeys(found))


def unmarked(formula: Expr, x: Expr) -> list[Expr]:
    """The functions of x alone whose peaks and jumps its landmarks may not show."""

    def is_marked(node: Expr) -> bool:
        if node.is_Pow:
            return bool(node.exp.is_number and node.exp < _STEEP_POWER and (node.exp > 0 or node.base.is_polynomial()))
        return node.exp.is_polynomial() and sympy.degree(node.exp, x) > 1 if isinstance(node, sympy.exp) else False

    own = [node for node in nodes(formula) if node.free_symbols == {x}]
    tests = [node for node in own if isinstance(node, Comparison) and contains(node, ERRATIC)]
    return tests + [node for node in own if isinstance(node, _PEAKED | ERRATIC) and not is_marked(node)]


def _marks(node: Expr) -> Iterator[Landmark]:
    if isinstance(node, Comparison):
        yield Landmark(node.gap)
    elif items := items_of(node):
        yield from (Landmark(one - other) for one, other in itertools.combinations(items, 2))
    elif isinstance(node, sympy.Abs | sympy.sign | sympy.log | Density):
        yield Landmark(node.args[0])
    elif isinstance(node, sympy.exp) and node.exp.is_polynomial():
        yield Landmark(node.exp, at_zeros=False)
    elif node.is_Pow and not (node.exp.is_Integer and node.exp > 0) and node.base.is_polynomial():
        yield Landmark(node.base)


def _shadows(mark: Expr, inner: Laws, with_ends: bool) -> list[Expr]:
    shadows = [mark]
    for symbol, law in reversed(list(inner.items())):
        ends = [end for end in law.support() if not end.is_infinite] if with_ends and len(inner) <= 2 else []
        places = [_centre(law)] if len(ends) < 2 or law.is_lattice or law.free_symbols != {law.identity} else []
        shadows = [
            substitute(shadow, {symbol: place})
            for shadow in shadows
            for place in (*ends, *places, *(_vertex(shadow, symbol) if with_ends and len(inner) == 1 else ()))
        ]
    return shadows


def _vertex(mark: Expr, symbol: Expr) -> list[Expr]:
    """Where a quadratic turns. Its two zeros meet there, and the integral between them has a kink."""
    line = linear_parts(sympy.expand_mul(mark.diff(symbol)), [symbol]) if mark.is_polynomial(symbol) else None
    return [-line[1] / line[0][symbol]] if line and line[0] else []


def _centre(law: Draw) -> Expr:
    if law.is_lattice:
        return law.support()[0] if isinstance(law, Tabled) else law.moment(1)
    centre = law.quantile(S.Half, S.Half)
    if centre is None:
        raise Declined("one of its draws is known only by its density")
    return centre
