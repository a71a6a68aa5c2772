"""One symbol for each parameter's name, with all that the model says of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import attrs
import sympy
from sympy import Expr

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.formulas.grain import Grain
from procs.formulas.nodes import TRUE, AllOf, AtMost, Comparison, Equal, Less, Where, is_whole
from procs.formulas.symbols import TIME, Payload, is_parameter
from procs.formulas.trees import by_name, contains, find, linear_parts, mentions, nodes, parameters, rewrite, substitute
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.model.dynamics import Change, Flow, Source, World
from procs.model.monitors import At, First, InTheLimit, RunningMax, is_random
from procs.model.unrolling import written_out


class Effort(NamedTuple):
    work: float  # for one use of a method
    seconds: float  # for everything


THOROUGH, HURRIED = Effort(3e6, 10), Effort(5e5, 4)


@attrs.frozen
class Request:
    assume: Expr = TRUE
    hints: Mapping[str, Expr] = attrs.field(factory=dict)  # values that settle the order of symbols
    effort: Effort = THOROUGH
    allow_floats: bool = False  # take each float for the binary fraction that it is


def setting(formula: Expr, world: World, request: Request) -> tuple[Expr, World, Facts, Change]:
    """The formula and the world in those symbols, what is known of them, and the way back to the user's own."""
    formula, world = written_out(formula, world.behind(formula))
    if any(map(_is_approximate, nodes(formula, *world.formulas))):
        if not request.allow_floats:
            raise Declined("a number in it is only approximate (write it as a fraction, or in at most 12 digits)")
        formula, world = _rationalised(formula), world.rewritten(_rationalised)
    theirs: dict[str, Expr] = {}
    for symbol in parameters(formula, *world.formulas, request.assume):
        theirs[symbol.name] = max(theirs.get(symbol.name, symbol), symbol, key=lambda one: len(one.assumptions0))
    if not theirs:
        return formula, world, Facts(), lambda result: result
    needs = [one.holds for one in (*world.requirements, *draw_requirements([formula, *world.formulas]))]
    needs += [need for source in world.sources for need in _at_the_start(source)]
    real = by_name(
        {name: sympy.Symbol(name, **(symbol.assumptions0 | {"real": True})) for name, symbol in theirs.items()}
    )
    first = Facts(
        (real(part) for need in (*needs, request.assume) for part in AllOf.parts(need) if not is_random(part)),
        request.hints,
    )
    for custom in _customs(formula, world):
        first.grant(real(custom))
    ours = by_name({name: _with_assumptions(real(symbol), first) for name, symbol in theirs.items()})
    facts = Facts(map(ours, first.known), request.hints, list(map(real, first.assumed)))
    return ours(formula), world.rewritten(ours), facts, by_name(theirs)


def _at_the_start(source: Source) -> list[Expr]:
    """The weights must be valid in the first state."""
    if source.start is None or any(map(is_random, source.start)):
        return []
    start = dict(zip(source.coordinates, source.start, strict=True)) | {TIME: sympy.S.Zero}
    needs = [
        substitute(one.holds, start)
        for one in draw_requirements(source.dynamics.formulas)
        if mentions(one.holds, start)
    ]
    for jump in source.dynamics.jumps:  # the constant factor of a rate is a rate too
        rate = jump.rate.args[1] if isinstance(jump.rate, Where) else jump.rate
        needs += [
            AtMost(0, factor)
            for factor in sympy.Mul.make_args(rate)
            if is_parameter(factor) and len(parameters(rate)) == 1
        ]
    return [need for need in needs if parameters(need)]


def _customs(formula: Expr, world: World) -> Iterator[Expr]:
    """What is meant without being said: a count of steps, a lattice start and the size of an urn are whole numbers."""
    for test in find(Comparison, formula) if not world.is_continuous else ():
        if contains(test, First, skip=At):
            counts = (side for side in test.args if not is_random(side) and is_a_count(side))
            yield from map(is_whole, parameters(*counts))
    times = [seen.args[1] for seen in find(At, formula) if not world.behind(seen).is_continuous]
    yield from map(is_whole, parameters(*(time for time in times if not is_random(time) and is_a_count(time))))
    for source in world.sources:
        dynamics = source.dynamics
        moves = [jump.to for jump in dynamics.jumps] if isinstance(dynamics, Flow) else [dynamics.following]
        grain = Grain.of_states({state: [to[k] for to in moves] for k, state in enumerate(source.coordinates)})
        for k, state in enumerate(source.coordinates):
            if grain(state) != 1 or (isinstance(dynamics, Flow) and dynamics.moves(k)):
                continue
            start = source.start[k] if source.start else sympy.S.Zero
            if start.is_number and not start.is_integer:
                continue
            yield from [is_whole(start)] if start.is_Symbol else []
            levels = (test.args[1] for test in find(Equal, formula) if rewrite(test.args[0], _unobserved) == state)
            yield from (is_whole(level) for level in levels if level.is_Symbol and not is_random(level))
            for weight in (weight for draw in find(Draw, *dynamics.formulas) for weight in draw.parameters):
                slope = (linear_parts(weight, [state]) or ({},))[0].get(state, sympy.S.One)
                if (size := 1 / abs(slope.as_coeff_Mul()[0]) / slope.as_coeff_Mul()[1]).is_Symbol:
                    yield from (is_whole(size), Less(0, size))


def _unobserved(node: Expr) -> Expr | None:
    """The process itself, for its value or its extreme at some time."""
    return rewrite(node.args[0], _unobserved) if isinstance(node, At | InTheLimit | RunningMax) else None


def is_a_count(formula: Expr) -> bool:
    """Whether it has the form of n, or of 2·n + 1."""
    line = linear_parts(formula, parameters(formula))
    return line is not None and all(part.is_Integer for part in (*line[0].values(), line[1]))


def discounts(formula: Expr) -> Iterator[Expr]:
    """The usual range of the parameters in a generating function, or a discount, of a first time."""
    for base, exponent in (node.as_base_exp() for node in find(sympy.Pow | sympy.exp, formula)):
        scale, time = exponent.as_independent(First, as_Add=False)
        if isinstance(time, First) and parameters(base, scale) and not is_random(base):
            yield from (Less(scale, 0),) if base is sympy.E else (Less(0, base), Less(base**scale, 1))


def _with_assumptions(symbol: Expr, facts: Facts) -> Expr:
    tests = {"integer": is_whole(symbol), "positive": Less(0, symbol), "nonnegative": AtMost(0, symbol)}
    return sympy.Symbol(
        symbol.name, **(symbol.assumptions0 | {name: True for name, test in tests.items() if facts.decide(test)})
    )


def _is_approximate(node: Expr) -> bool:
    return node.is_Float or (isinstance(node, Payload) and getattr(node.content, "is_approximate", False))


def _rationalised(formula: Expr) -> Expr:
    if any(map(_is_approximate, find(Payload, formula))):
        raise Declined("its matrix is only approximate")
    return rewrite(formula, lambda node: sympy.Rational(node) if node.is_Float else None)
