"""Equal forms of a formula's node that floats can evaluate without cancelling, saturating or overflowing.

What these rules miss is caught by `formulas/rounding.py`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import sympy
from sympy import Expr, S
from sympy.codegen.cfunctions import expm1, log1p

from procs.formulas.logarithms import FACTORIALS, Exp, logarithm
from procs.formulas.nodes import AllOf, Bracketed, Comparison, Less, Node, Where, is_constant
from procs.formulas.saturation import by_its_argument, fixed_and_rest, is_near, is_positive
from procs.formulas.sizes import written_size
from procs.formulas.trees import rewriter

_LARGEST_LOGARITHM = 600
_LARGEST_TO_STEADY = 200  # parts
_WITH_A_HEAD = sympy.exp | sympy.cos | sympy.cosh | sympy.tanh | sympy.erf | sympy.erfc | sympy.atan | sympy.Pow


def steadied(formula: Expr) -> Expr:
    """With `steadier` applied throughout, except inside its draws."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Node) and node.is_drawn:
            return node
        return None if (better := steadier(node)) is None else change(better)

    change = rewriter(rule)
    return change(formula)


@functools.lru_cache(maxsize=2**12)
def steadier(node: Expr) -> Expr | None:
    """None if the node is best evaluated as it is."""
    if not isinstance(node, Comparison | sympy.Add | sympy.Mul | sympy.Pow | sympy.log) or is_constant(node):
        return None
    if written_size(node) > _LARGEST_TO_STEADY:
        return None
    if isinstance(node, Comparison):
        return by_its_argument(node)
    if node.is_Add:
        return _without_heads(node) or _by_its_conjugate(node)
    if node.is_Mul:
        return _in_logarithms(node)
    if node.is_Pow:
        return Exp(node.exp * sympy.log(node.base)) if is_near(node.base, S.One) else None
    shift, rest = node.args[0].as_coeff_Add()
    return log1p(rest + (shift - 1), evaluate=False) if is_near(shift, S.One) else None


def _heads_and_tails(call: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Numbers that a function comes very close to, each with a formula for the difference."""
    x = call.args[0]
    if isinstance(call, sympy.exp):
        yield S.One, expm1(x, evaluate=False)
    elif isinstance(call, sympy.cos | sympy.cosh):
        yield S.One, -2 * sympy.sin(x / 2) ** 2 if isinstance(call, sympy.cos) else 2 * sympy.sinh(x / 2) ** 2
    elif isinstance(call, sympy.erfc):
        yield S(2), -sympy.erfc(-x, evaluate=False)
    elif isinstance(call, sympy.tanh):
        yield from ((S(sign), -2 * sign / (1 + sympy.exp(2 * sign * x))) for sign in (1, -1))
    elif isinstance(call, sympy.erf):
        yield from ((S(sign), -sign * sympy.erfc(sign * x, evaluate=False)) for sign in (1, -1))
    elif isinstance(call, sympy.atan):
        for head in (S.Pi / 2, -S.Pi / 2):
            yield head, Where(Less(1, head * x), -sympy.atan(1 / x), Bracketed(call) - head)
    elif is_near(x, S.One):
        yield S.One, expm1(call.exp * sympy.log(x), evaluate=False)
    elif call.exp == -1 and is_positive(x) and (shift := x.as_coeff_Add()[0]):
        yield 1 / shift, -1 / (shift + shift**2 / (x - shift))


def _without_heads(total: Expr) -> Expr | None:
    """1 − erf(x) as erfc(x), or a·exp(x) − a as a·expm1(x): the part that cancels does so on paper."""
    for term in total.args:
        for call in (
            one for one in sympy.Mul.make_args(term) if isinstance(one, _WITH_A_HEAD) and not is_constant(one)
        ):
            for head, tail in _heads_and_tails(call):
                scale = sympy.Mul(*(factor for factor in sympy.Mul.make_args(term) if factor != call))
                if -scale * head in total.args or (
                    is_constant(scale) and is_near(-fixed_and_rest(sympy.Add, total)[0] / scale, head)
                ):
                    return sympy.Add(*(other for other in total.args if other != term), scale * head, scale * tail)
    return None


def _by_its_conjugate(total: Expr) -> Expr | None:
    """√(1 + x²) − x as 1/(√(1 + x²) + x), where the squares cancel on paper."""
    for term in total.args:
        scale, root = term.as_coeff_Mul()
        if not (root.is_Pow and root.exp == S.Half and root.base.is_Add):
            continue
        toward = (total - term) / scale
        gap = min((root.base - side**2 for side in (toward, -toward)), key=lambda gap: len(sympy.Add.make_args(gap)))
        if len(sympy.Add.make_args(gap)) < len(root.base.args):
            both = Bracketed(root) + sympy.Abs(toward)
            return scale * Where(Less(toward, 0), gap / both, both)
    return None


def _in_logarithms(product: Expr) -> Expr | None:
    """Factorials and powers may each overflow where their ratio does not. Smaller ones keep their whole values."""
    powers = {factor: factor.as_base_exp() for factor in product.args if not is_constant(factor)}
    counts = [base for base, _ in powers.values() if isinstance(base, FACTORIALS)]
    steep = [factor for factor, (base, exponent) in powers.items() if base in counts or not is_constant(exponent)]
    if not counts or len(steep) < 2:
        return None
    sizes = [logarithm(factor) for factor in steep]
    is_huge = Less(_LARGEST_LOGARITHM, sympy.Add(*(sympy.Abs(size, evaluate=False) for size in sizes)))
    has_logarithm = AllOf(*(Less(0, count.args[0] + int(count.func is not sympy.gamma)) for count in counts))
    value = Where(AllOf(is_huge, has_logarithm), Exp(sympy.Add(*sizes)), sympy.Mul(*map(Bracketed, steep)))
    return sympy.Mul(value, *(factor for factor in product.args if factor not in steep))
