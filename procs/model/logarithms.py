"""A coordinate that moves in proportion to itself, as the exponential of one that does not."""

from __future__ import annotations

from collections.abc import Callable

import sympy
from sympy import Expr

from procs.formulas.nodes import Comparison
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, substitute
from procs.model.dynamics import Flow, Jump, Source, World
from procs.model.monitors import At, First, InTheLimit, Monitor, RunningMax, at

IsPositive = Callable[[Expr], bool]


def in_logarithms(formula: Expr, world: World, is_positive: IsPositive) -> tuple[Expr, World] | None:
    """The same question, over the logarithm of each such coordinate; None if there is none."""
    logs: dict[Expr, Expr] = {}
    sources = []
    for source in world.sources:
        for position in range(len(source.coordinates)):
            if (changed := _logged(source, position, is_positive)) is not None:
                logs[source.coordinates[position]] = sympy.exp(changed.coordinates[position])
                source = changed
        sources.append(source)

    def rule(node: Expr) -> Expr | None:
        if node in logs or not node.args or not mentions(node, logs):
            return logs.get(node)
        parts = [rewrite(part, rule) for part in node.args]
        if isinstance(node, At | InTheLimit):
            return at(parts[0], parts[1] if isinstance(node, At) else sympy.oo)
        scale, rest = parts[0].as_coeff_Mul()
        if isinstance(node, RunningMax) and isinstance(rest, sympy.exp):
            return scale * sympy.exp(sympy.sign(scale) * RunningMax(sympy.sign(scale) * rest.exp))
        if isinstance(node, sympy.log):
            return sympy.expand_log(sympy.log(parts[0]), force=True)
        return _of_exponents(node.func(*parts), is_positive)

    return (rewrite(formula, rule), World(tuple(sources), world.requirements)) if logs else None


def _of_exponents(test: Expr, is_positive: IsPositive) -> Expr:
    """exp(y) < c is y < log c, in a condition on a process."""
    exponentials = find(sympy.exp, test, skip=sympy.exp | At | First) if isinstance(test, Comparison) else []
    varying = [one for one in exponentials if contains(one, State | Monitor, skip=At) and not contains(one, At)]
    line = linear_parts(test.gap, varying) if len(varying) == 1 else None
    if (
        line is None
        or not (slope := line[0][varying[0]]).is_number
        or contains(line[1], State)
        or not is_positive(-line[1] / slope)
    ):
        return test
    sides = varying[0].exp, sympy.log(-line[1] / slope)
    return test.func(*(sides if slope > 0 else sides[::-1]))


def _logged(source: Source, position: int, is_positive: IsPositive) -> Source | None:
    flow, x = source.dynamics, source.coordinates[position]
    if not isinstance(flow, Flow) or flow.scheduled or source.start is None:
        return None
    drift, *loadings = (sympy.expand_mul(part[position] / x) for part in (flow.drift, *flow.noise))
    factors = [sympy.expand_mul(jump.to[position] / x) for jump in flow.jumps]
    if not any(loadings) or any(mentions(part, [x]) for part in (drift, *loadings, *factors)):
        return None
    if not all(factor.is_positive for factor in factors) or not is_positive(source.start[position]):
        return None
    y = State.new(f"log({x})")

    def row(formulas: tuple[Expr, ...], own: Expr) -> tuple[Expr, ...]:
        return tuple(own if k == position else substitute(part, {x: sympy.exp(y)}) for k, part in enumerate(formulas))

    changed = Flow(
        row(flow.drift, drift - sympy.expand(sympy.Add(*(loading**2 for loading in loadings))) / 2),
        tuple(map(row, flow.noise, loadings)),
        tuple(
            Jump(substitute(jump.rate, {x: sympy.exp(y)}), row(jump.to, y + sympy.log(f)))
            for jump, f in zip(flow.jumps, factors, strict=True)
        ),
    )
    return Source(row(source.coordinates, y), row(source.start, sympy.log(source.start[position])), changed)
