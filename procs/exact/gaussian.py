"""Several normal draws at once."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import sympy
from sympy import Expr, S

from procs.exact.field import simplified
from procs.exact.solver import Solver
from procs.formulas.nodes import AllOf, AtMost, Comparison, Less
from procs.formulas.trees import (
    contains,
    find,
    linear_parts,
    mentions,
    nodes,
    spell_out,
    split_product,
    split_sum,
    substitute,
)
from procs.laws.algebra import with_plain_normals
from procs.laws.continuous import Normal
from procs.laws.draw import Draw
from procs.model.query import Density

Form = dict[Expr, Expr]  # the slope on each normal


def _normals(formula: Expr) -> list[Normal]:
    """Those whose parameters are fixed, and which no other draw depends on."""
    draws = find(Draw, formula)
    inner = set(find(Draw, *(parameter for draw in draws for parameter in draw.parameters)))
    return [
        draw for draw in draws if isinstance(draw, Normal) and draw not in inner and not find(Draw, *draw.parameters)
    ]


def _covariance(one: Form, other: Form) -> Expr:
    return simplified(
        sympy.Add(*(slope * other.get(normal, 0) * normal.parameters[1] ** 2 for normal, slope in one.items()))
    )


def _forms_in(gap: Expr, normals: list[Normal]) -> list[Form]:
    """The linear combinations through which a formula depends on the normals."""
    if not mentions(gap, normals):
        return []
    line = linear_parts(gap, normals)
    if line is not None and not any(contains(slope, Draw) for slope in line[0].values()):
        return [line[0]]
    rest = split_product(split_sum(gap, normals)[1], normals)[1]
    if rest.is_Mul and all(isinstance(factor, sympy.exp) for factor in rest.args):
        return _forms_in(sympy.Add(*(factor.exp for factor in rest.args)), normals)
    return [form for part in ([rest] if rest != gap else gap.args) for form in _forms_in(part, normals)]


def rotated(solver: Solver, formula: Expr) -> Expr:
    """The formula in new independent normals, of which its conditions involve the fewest (by Gram and Schmidt)."""
    normals = _normals(formula)
    if len(normals) < 2:
        return formula
    formula = spell_out(formula, lambda node: mentions(node, normals))
    gaps = [spike.args[0] for spike in find(Density, formula)] + [test.gap for test in find(Comparison, formula)]
    forms = [form for gap in gaps for form in _forms_in(gap, normals)]
    if all(len(form) == 1 for form in forms):
        return formula
    basis: list[tuple[Form, Expr]] = []
    for form in (*forms, *({normal: S.One} for normal in normals)):
        for earlier, variance in basis:
            share = _covariance(form, earlier) / variance
            form = {
                normal: simplified(form.get(normal, 0) - share * earlier.get(normal, 0)) for normal in form | earlier
            }
        if (variance := _covariance(form, form)) != 0:
            solver.nonzero(variance)
            basis.append((form, variance))
    draws = [Normal.once(0, sympy.sqrt(variance)) for _, variance in basis]
    values = {
        normal: normal.parameters[0]
        + sympy.Add(
            *(
                _covariance({normal: S.One}, form) / variance * new
                for (form, variance), new in zip(basis, draws, strict=True)
            )
        )
        for normal in normals
    }
    solver.note(
        "A linear combination of independent normals is normal. The one in the condition has variance {}.", basis[0][1]
    )
    return _collected(substitute(formula, values), draws)


def _collected(formula: Expr, draws: list[Normal]) -> Expr:
    """Each linear part with its slopes in lowest terms, so that a normal whose slope is 0 drops out."""
    changes = {}
    for node in nodes(formula):
        sides = (node.gap, S.Zero) if isinstance(node, Comparison) else (node,) if node.is_Add else ()
        if sides and mentions(node, draws) and (line := linear_parts(sides[0], draws)) is not None:
            tidy = line[1] + sympy.Add(*(simplified(slope) * draw for draw, slope in line[0].items()))
            changes[node] = node.func(tidy, 0) if isinstance(node, Comparison) else tidy
    return substitute(formula, changes)


def orthant(solver: Solver, event: Expr) -> Expr | None:
    """Two or three centred normals are all negative with probability 1/2ᵏ + Σ asin(correlation)/(2ᵏ⁻¹π)."""
    normals, tests = _normals(event), AllOf.parts(event)
    if len(tests) not in (2, 3) or len(normals) < 2 or len(normals) < len(find(Draw, event)):
        return None
    lines = [linear_parts(test.gap, normals) if isinstance(test, Less | AtMost) else None for test in tests]
    forms = [
        line[0]
        for line in lines
        if line and line[0] and simplified(line[1] + sum(s * n.parameters[0] for n, s in line[0].items())) == 0
    ]
    if len(forms) < len(tests):
        return None
    solver.nonzero(*(_covariance(form, form) for form in forms))
    links = [
        _covariance(a, b) / sympy.sqrt(_covariance(a, a) * _covariance(b, b))
        for a, b in itertools.combinations(forms, 2)
    ]
    solver.note(
        "This is an orthant of centred normals with correlation "
        + ", ".join(["{}"] * len(links))
        + ", so Sheppard's formula applies.",
        *links,
    )
    return (S.Half + sympy.Add(*map(sympy.asin, links)) / sympy.pi) / 2 ** (len(forms) - 1)


def conditioned(solver: Solver, formula: Expr, gaps: Sequence[Expr]) -> Expr | None:
    """The formula given that each gap is 0, if they are linear in normals: each less its regression on the gap."""
    formula, *gaps = with_plain_normals(sympy.Tuple(formula, *gaps))
    normals = _normals(sympy.Tuple(formula, *gaps))
    values = {normal: normal for normal in normals}
    for gap in gaps:
        line = linear_parts(substitute(_in_logs(gap, normals), values), normals)
        if line is None or any(contains(part, Draw) for part in (*line[0].values(), line[1])):
            return None
        form = {normal: simplified(slope) for normal, slope in line[0].items()}
        if (variance := _covariance(form, form)) == 0:
            return None
        solver.nonzero(variance)
        for normal, value in values.items():
            own, constant = linear_parts(value, normals) or ({}, S.Zero)
            share = _covariance(own, form) / variance
            slopes = (simplified(own.get(one, 0) - share * form.get(one, 0)) * one for one in normals)
            values[normal] = simplified(constant - share * line[1]) + sympy.Add(*slopes)
    return _collected(substitute(formula, values), normals)


def _in_logs(gap: Expr, normals: list[Normal]) -> Expr:
    """a·exp(u) = b is u = log(b/a)."""
    constant, varying = split_sum(gap, normals)
    scale, rest = split_product(varying, normals)
    if all(isinstance(factor, sympy.exp) for factor in sympy.Mul.make_args(rest)) and (-constant / scale).is_positive:
        return sympy.Add(*(factor.exp for factor in sympy.Mul.make_args(rest))) - sympy.log(-constant / scale)
    return gap
