"""A formula of diffusions whose drift and noise depend only on itself and the time, as a diffusion of its own.

The squared distance of a Brownian motion from a point is one, and so is the gap between a process and a moving barrier.
"""

from __future__ import annotations

from collections.abc import Iterator

import sympy
from sympy import Expr

from procs.formulas.nodes import Comparison, Node
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, nodes, rewrite, split_sum, substitute
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, Source, World
from procs.model.generator import between_jumps, variance_rate
from procs.model.lowering import lower_processes
from procs.model.monitors import At, InTheLimit


def in_own_coordinate(value: Expr, world: World, least_degree: int = 1) -> tuple[Expr, World] | None:
    """The same question over one such diffusion; None if no sum in it is one, or it asks about more than that."""
    flows = [source.dynamics for source in world.sources]
    if not all(isinstance(flow, Flow) and flow.noise and not flow.jumps for flow in flows):
        return None
    for formula in dict.fromkeys(_sums(value)):
        x = next(state for state in find(State, formula) if state != TIME)
        fits = formula.is_polynomial(x) and least_degree <= sympy.degree(formula, x) <= 2
        if fits and (changed := _restated(value, world, formula, x)) is not None:
            return changed
    return None


def _sums(value: Expr) -> Iterator[Expr]:
    """The sums in a value that mix several coordinates, or one with the time, as formulas of the state."""
    for node in nodes(value):
        if node.is_Add or isinstance(node, Comparison):
            terms = node.gap if isinstance(node, Comparison) else node
            plain = rewrite(terms, lambda part: part.args[0] if isinstance(part, At | InTheLimit) else None)
            varying = split_sum(plain, find(State, plain))[1]
            if len(find(State, varying)) > 1 and not contains(varying, Node):
                yield -varying if varying.could_extract_minus_sign() else varying


def _restated(value: Expr, world: World, formula: Expr, x: State) -> tuple[Expr, World] | None:
    system, own = lower_processes([formula], world), State.new(str(formula))
    if contains(start := substitute(formula, system.initial()), Draw) or system.meanings:
        return None
    parts = sympy.Tuple(value, between_jumps(system, formula), variance_rate(system, formula))
    # Solve for one coordinate. The others must then drop out, and it must not matter which root is taken.
    roots = sympy.roots(formula - own, x)
    forms = {_multiplied_out(substitute(parts, {x: root})) for root in roots}
    if len(forms) != 1 or set(find(State, *forms)) - {own, TIME}:
        return None
    value, drift, variance = forms.pop()
    if variance == 0 or (len(roots) > 1 and formula.has(TIME)):  # its range would move with the time
        return None
    root = sympy.sqrt(own)
    radii = [test for test in find(Comparison, value) if root in test.args and (sum(test.args) - root).is_nonnegative]
    value = substitute(value, {test: test.func(*(side**2 for side in test.args)) for test in radii})
    return value, World((Source((own,), (start,), Flow((drift,), ((sympy.sqrt(variance),),))),), world.requirements)


def _multiplied_out(formula: Expr) -> Expr:
    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Comparison) and node.has(TIME):
            return node.func(rewrite(node.gap, rule), 0)
        if not (node.is_Add or node.is_Mul or node.is_Pow):
            return None
        inner = {part: rewrite(part, rule) for part in find(Node, node, skip=Node)}
        return sympy.expand(substitute(node, inner), power_exp=False, power_base=False, log=False)

    return rewrite(formula, rule)
