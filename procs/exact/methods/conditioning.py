"""Conditioning on what is drawn once: a random start, a random parameter or an independent time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable

import sympy
from sympy import Expr, S

from procs.errors import Declined, Undefined
from procs.exact.facts import DrawnValue
from procs.exact.methods.splitting import ingredients
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import AtMost, Equal, Less, Where
from procs.formulas.trees import contains, find, mentions, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.laws.heavy import HeavyTailed
from procs.model.dynamics import Formulas, Source, World
from procs.model.messages import BOTH_INFINITIES
from procs.model.monitors import At, Observation, is_random

_MOST_CASES = 24


def on_an_earlier_draw(solver: Solver, value: Expr, world: World) -> Expr:
    """A start, a parameter or a time that is drawn once: solve for each value of it, and then average."""
    if draws := _earlier_draws(value, world):
        draw = _first_cause(draws[0], sympy.Tuple(value, *world.formulas))
        if draw.finite_values(_MOST_CASES) and not any(contains(part, Draw) for part in draw.parameters):
            return _value_by_value(solver, value, world, draw)
        return _in_general(solver, value, world, draw, draw.is_lattice)
    for time in (seen.args[1] for seen in find(At, value) if contains(seen.args[1], Observation)):
        rest = substitute(value, {time: sympy.Dummy()})
        if ingredients(time, world).isdisjoint(ingredients(rest, world)):
            read = [seen.args[0] for seen in find(At, value) if seen.args[1] == time]
            return _in_general(solver, value, world, time, not world.behind(*read).is_continuous)
    raise NotMine


def _earlier_draws(value: Expr, world: World) -> list[Draw]:
    """Those that are made once, and that the paths or the times of reading depend on."""
    rules = (formula for source in world.sources for formula in _own_formulas(source))
    inside = [*find(Observation, value, skip=Observation), *rules]
    of_fresh = (inner for draw in find(Draw, *inside) if draw.is_fresh for inner in find(Draw, *draw.parameters))
    return [draw for draw in (*find(Draw, *inside, skip=Draw), *of_fresh) if not draw.is_fresh]


def _first_cause(draw: Draw, everything: Expr) -> Draw:
    """The draw, unless its value tells of a parameter that also stands elsewhere. Then that must be fixed first."""
    rest = substitute(everything, {draw: sympy.Dummy()})
    shared = [inner for inner in find(Draw, *draw.parameters) if mentions(rest, [inner])]
    return _first_cause(shared[0], everything) if shared else draw


def _fixed_at(solver: Solver, value: Expr, world: World, chosen: Expr, level: Expr) -> Expr:
    def change(formula: Expr) -> Expr:
        return substitute(formula, {chosen: level})

    return solver.part(change(value), world.rewritten(change))


def _value_by_value(solver: Solver, value: Expr, world: World, draw: Draw) -> Expr:
    solver.note("Condition on the value of {}.", draw)
    levels = outcomes([draw], _MOST_CASES, lambda _: True)
    cases = [(weight, _fixed_at(solver, value, world, draw, level)) for weight, (level,) in levels]
    infinite = [(weight, mean) for weight, mean in cases if mean.is_infinite]
    solver.nonzero(*(weight for weight, _ in infinite))
    total = sympy.Add(*([mean for _, mean in infinite] or [weight * mean for weight, mean in cases]))
    if total is S.NaN:
        raise Undefined(BOTH_INFINITIES)
    return total


def _in_general(solver: Solver, value: Expr, world: World, chosen: Expr, is_whole: bool) -> Expr:
    """The answer as a formula in the value of a draw or of a time, and then that formula's mean."""
    is_draw = isinstance(chosen, Draw)
    low, high = chosen.support() if is_draw else (S.Zero, S.Infinity)
    sign = {"nonnegative" if is_whole else "positive": low.is_nonnegative or None}
    level = DrawnValue("k", real=True, integer=is_whole or None, **sign)
    solver.note("Condition on {}, and call its value {}.", chosen, level)
    pairs = ((low, level), (level, high))
    bounds = [AtMost(*pair) for pair in pairs if not any(end.is_infinite or is_random(end) for end in pair)]

    def averaged(value: Expr, then: Callable[[Expr], Expr] = lambda mean: mean) -> Expr:
        inner = solver.given(*bounds).by_cases([level], lambda inner: _fixed_at(inner, value, world, chosen, level))
        special = [Equal(formula, 0) for formula in solver.generic if formula.has(level)] if is_whole else []
        if any(solver.facts.adding(*bounds).decide(case) is not False for case in special):
            if any(solver.facts.adding(*bounds, Less(low, level)).decide(case) is not False for case in special):
                raise Declined("its formula needs special cases for some values of a random parameter")
            inner = Where(Equal(level, low), _fixed_at(solver, value, world, chosen, low), inner)
        solver.forget(level)
        mean = substitute(then(inner), {level: chosen})
        return solver.part(mean if is_draw else _if_it_comes(solver, chosen, mean, value, world), world)

    result = averaged(value)
    may_be_heavy = not is_draw or contains(chosen, HeavyTailed)
    if may_be_heavy and not result.is_infinite and not is_never_negative(value):
        require_a_mean(solver, functools.partial(averaged, value**2))
    return result


def _own_formulas(source: Source) -> Formulas:
    """Without the first event of a schedule, which is drawn like all the others, and cannot be fixed by itself."""
    if source.dynamics.scheduled:
        return (*(source.start or ())[:1], *source.dynamics.formulas)
    return source.formulas


def _if_it_comes(solver: Solver, time: Expr, mean: Expr, value: Expr, world: World) -> Expr:
    """`mean` where the time is finite. Elsewhere nothing that is read at it has a value."""
    with contextlib.suppress(Declined), solver.quietly():
        if solver.mean(Less(time, S.Infinity), world) == 1:
            return mean
    missing = {seen: S.NaN for seen in find(At, value) if seen.args[1] == time}
    return Where(Less(time, S.Infinity), mean, substitute(value, missing))


def is_never_negative(value: Expr) -> bool:
    seen = find(Observation, value, skip=Observation)
    reals = {one: sympy.Dummy(real=True, nonnegative=one.is_extended_nonnegative) for one in seen}
    parts = value.args[1:] if isinstance(value, Where) else (value,)
    return all(substitute(part, reals).is_extended_nonnegative for part in parts)


def require_a_mean(solver: Solver, mean_square: Callable[[Callable[[Expr], Expr]], Expr]) -> None:
    """E|V| is at most the root of E V², and at most the mean of the root of its conditional mean square."""
    is_doubtful = False
    for bound in (lambda square: square, sympy.sqrt):
        with contextlib.suppress(Declined, Undefined), solver.quietly():
            is_doubtful = mean_square(bound).has(S.Infinity)
            if not is_doubtful:
                return
    if is_doubtful:
        raise Declined("the time or the parameter has so heavy a tail that this mean may not exist")
