"""The least value at which a cdf reaches a level."""

from __future__ import annotations

import functools
from collections.abc import Callable

import sympy
from sympy import Expr, oo

from procs.errors import Declined
from procs.exact.martingales import plainly
from procs.exact.solver import Solver
from procs.exact.watchdog import within
from procs.formulas.nodes import AtMost, Comparison, Less, Node, Where
from procs.formulas.trees import contains, find, linear_parts, parameters, spell_out, substitute
from procs.laws.averaging import exponential_terms
from procs.model.dynamics import World
from procs.model.monitors import First
from procs.model.query import QuantileOf
from procs.model.spacing import lattice_spacing, least_whole

Probability = Callable[[Solver, Expr], Expr]


def quantile(solver: Solver, estimand: QuantileOf, world: World, probability: Probability) -> Expr:
    (variable,), level = estimand.variables, estimand.level
    spacing = lattice_spacing(variable, world)
    if spacing is None or parameters(estimand, *world.formulas):
        return _by_formula(solver, variable, level, probability)

    @functools.cache
    def cdf(value: Expr) -> Expr:
        with solver.quietly():
            return probability(solver, (Less if value is oo else AtMost)(variable, value))

    if isinstance(variable, First):
        try:
            if Less(cdf(oo), level):
                solver.note("The time is finite with probability {} only, which is below the level.", cdf(oo))
                return oo
        except Declined:
            pass
    result = spacing * least_whole(lambda k: bool(AtMost(level, cdf(k * spacing))))
    solver.note(
        "Search the cdf, which is exact at each value. It is {} at {}, and {} at {}.",
        cdf(result - spacing),
        result - spacing,
        cdf(result),
        result,
    )
    return result


def _by_formula(solver: Solver, variable: Expr, level: Expr, probability: Probability) -> Expr:
    x = sympy.Dummy("x", real=True)
    cdf = spell_out(
        solver.by_cases([x], lambda solver: probability(solver, AtMost(variable, x))), lambda node: node.has(x)
    )
    cdf = plainly(cdf) if contains(cdf, Where) else cdf
    lines = [linear_parts(test.gap, [x]) for test in find(Comparison, cdf) if test.has(x)]
    if None in lines:
        raise Declined("its cdf cannot be inverted in closed form")
    knots = list({-line[1] / line[0][x] for line in lines if line and line[0]})
    knots.sort(key=functools.cmp_to_key(lambda one, other: -1 if solver.facts.no_later(one, other) else 1))
    for low, high in zip([-oo, *knots], [*knots, oo], strict=True):
        if high is not oo and solver.facts.holds(Less(solver.facts.simplify(substitute(cdf, {x: high})), level)):
            continue
        bounds = [Less(*pair) for pair in ((low, x), (x, high)) if not any(end.is_infinite for end in pair)]
        piece = solver.facts.adding(*bounds).simplify(cdf)
        if not piece.has(x) or (high is not oo and solver.facts.holds(Less(substitute(piece, {x: high}), level))):
            return high
        solver.note("Set the cdf equal to {}, and solve for {}.", level, x)
        return _inverse(solver, piece, level, x, bounds)
    return oo


def _inverse(solver: Solver, piece: Expr, level: Expr, x: Expr, bounds: list[Expr]) -> Expr:
    tails = [tail for tail in piece.atoms(sympy.erfc) if tail.has(x)]
    line = linear_parts(piece, tails) if len(tails) == 1 else None
    if line is not None and not line[1].has(x) and not line[0][tails[0]].has(x):
        piece, level = tails[0].args[0], sympy.erfinv(1 - (level - line[1]) / line[0][tails[0]])
    if contains(piece, Node | sympy.erfc | sympy.uppergamma) or (
        contains(piece, sympy.exp) and len(exponential_terms(piece, x) or ()) > 2
    ):
        raise Declined("its cdf cannot be inverted in closed form")
    try:
        roots = within(2, lambda: sympy.solve(piece - level, x, simplify=False))
    except NotImplementedError:
        roots = []
    inside = [
        r
        for r in roots
        if r.is_real is not False and all(solver.facts.decide(substitute(b, {x: r})) is not False for b in bounds)
    ]
    if len(inside) != 1 or inside[0].has(sympy.I):
        raise Declined("its cdf cannot be inverted in closed form")
    return inside[0]
