"""The least value at which a cdf reaches a level."""

from __future__ import annotations

import functools
from collections.abc import Callable

import sympy
from sympy import Expr, oo

from procs.errors import Declined
from procs.exact.facts import over_atoms
from procs.exact.martingales import plainly
from procs.exact.solver import Solver
from procs.exact.watchdog import within
from procs.formulas.nodes import TRUE, AtMost, Comparison, Less, Node, Where
from procs.formulas.trees import contains, find, linear_parts, parameters, spell_out, substitute
from procs.laws.algebra import with_named_laws
from procs.laws.averaging import exponential_terms
from procs.laws.draw import Draw
from procs.laws.ranks import direction_of
from procs.laws.special import in_closed_form
from procs.model.combination import Measured
from procs.model.dynamics import World
from procs.model.monitors import First, Observation
from procs.model.query import QuantileOf
from procs.model.spacing import lattice_spacing, least_whole

_MOST_TERMS = 1000
Probability = Callable[[Solver, Expr], Expr]


def quantile(solver: Solver, estimand: QuantileOf, world: World, probability: Probability) -> Expr:
    (variable,), level = estimand.variables, estimand.level
    if estimand.given is TRUE and (point := _of_one_draw(solver, variable, level)) is not None:
        return point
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


def _of_one_draw(solver: Solver, variable: Expr, level: Expr) -> Expr | None:
    """A rising or a falling function of one draw has its quantiles where that draw has."""
    if contains(variable, Observation):
        return None
    while (step := with_named_laws(variable)) is not None:
        variable = step.formula
    draw, *others = find(Draw, variable) or [None]
    direction = 0 if draw is None or others else direction_of(variable, draw)
    if direction > 0 and draw.is_lattice:
        point = _far_along_a_lattice(solver, draw, level)
        return None if point is None else substitute(variable, {draw: point})
    point = draw.quantile(*(level, 1 - level)[::direction]) if direction else None
    if point is None:
        return None
    solver.note(f"It {'rises' if direction > 0 else 'falls'} with {{}}, so take that law's quantile.", draw)
    try:
        return substitute(variable, {draw: in_closed_form(point)})
    except Declined:
        if not solver.may_approximate:
            raise
    from procs.quadrature.quantiles import point_of

    return substitute(variable, {draw: Measured(*point_of(draw, level if direction > 0 else 1 - level))})


def _far_along_a_lattice(solver: Solver, draw: Draw, level: Expr) -> Expr | None:
    """A cdf with too many terms to write out is searched in floats, which settles it unless the level is a near tie."""
    if parameters(draw, level) or draw.tails(draw) is None or not draw.bulk()[1] > _MOST_TERMS:
        return None
    from procs.quadrature.quantiles import whole_point_of

    point = whole_point_of(draw, level)
    if point is not None:
        solver.note("Search the cdf in floats. It passes the level at {}, by far more than their error.", point)
    return point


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
    if not contains(piece, Node) and piece.count(x) > 1:
        piece = min(piece, over_atoms(sympy.factor, piece), key=lambda form: form.count(x))
    if contains(piece, Node | sympy.erfc | sympy.uppergamma) or not _is_invertible(piece, x):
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


def _is_invertible(piece: Expr, x: Expr) -> bool:
    """Whether sympy has a quick way: to undo one function after another, or to solve a quadratic."""
    if piece.count(x) == 1:
        return True
    if piece.is_rational_function(x):
        return all(sympy.degree(part, x) <= 2 for part in sympy.fraction(sympy.together(piece)))
    terms = exponential_terms(piece, x)
    return terms is not None and len(terms) <= 2 and not any(order for order, _ in terms)
