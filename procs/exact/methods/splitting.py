"""Questions that fall apart into smaller ones: by linearity, by independence, or by the Markov property."""

from __future__ import annotations

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError, NoLimit, Undefined
from procs.exact.solver import NotMine, Solver
from procs.formulas.groups import guard_and_value, guarded_product, unlinked_groups
from procs.formulas.nodes import AllOf, Equal, Less, Maximum, Minimum, Not, Unequal, Where, is_condition
from procs.formulas.sizes import require_small_power
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, mentions, rewrite, substitute
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw, Once, redraw
from procs.model.dynamics import Flow, Stepping, World
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation, is_random
from procs.model.normal_form import Before
from procs.model.starts import restarted

_MOST_TERMS = 96


def ingredients(formula: Expr, world: World) -> set[Expr]:
    """The sources and the draws that a variable depends on."""
    sources = world.behind(formula).sources
    draws = find(Draw, formula, *(part for source in sources for part in source.formulas))
    return {source.coordinates[0] for source in sources} | {draw for draw in draws if not draw.is_fresh}


def independent_factors(solver: Solver, value: Expr, world: World) -> Expr:
    if isinstance(value, Where) and value.args[2] == 0:
        factors = [*AllOf.parts(value.args[0]), *sympy.Mul.make_args(value.args[1])]
    else:
        factors = list(AllOf.parts(value) if isinstance(value, AllOf) else sympy.Mul.make_args(value))
    parts = list(map(guarded_product, unlinked_groups(factors, lambda factor: ingredients(factor, world))))
    if len(parts) < 2 or sum(bool(ingredients(part, world)) for part in parts) < 2:
        raise NotMine
    solver.note("The factors are independent, so the mean of their product is the product of their means.")
    try:
        means = [solver.part(part, world) for part in parts]
    except NoLimit:
        raise Declined("one of its factors has no limit by itself") from None
    if any(mean.is_infinite for mean in means) and not all(mean.is_extended_positive for mean in means):
        raise Declined("one of its factors has an infinite mean")
    return sympy.Mul(*means)


def linearity(solver: Solver, value: Expr, world: World) -> Expr:
    if isinstance(value, Not) and not contains(value, InTheLimit):
        solver.note("Take the complement.")
        return 1 - solver.part(value.args[0], world)
    if isinstance(value, Maximum) and len(value.args) == 2 and all(isinstance(time, First) for time in value.args):
        solver.note("The later and the earlier of two times add up to the two times.")
        value = sympy.Add(*value.args) - Minimum(*value.args)
    condition, inner = guard_and_value(value)
    terms = [
        term.as_independent(*find(Observation | Draw, term, skip=Observation | Draw), as_Add=False)
        for term in sympy.Add.make_args(_multiplied_out(inner))
    ]
    if (len(terms) == 1 and terms[0][0] == 1) or len(terms) > _MOST_TERMS or not contains(value, Observation):
        raise NotMine
    solver.note("The mean of a sum is the sum of the means.")
    try:
        total = sympy.Add(*(scale * solver.part(Where(condition, rest, 0), world) for scale, rest in terms))
    except Undefined:
        if len(terms) == 1:
            raise
        raise Declined("one of its terms has no mean") from None
    if total is S.NaN:
        raise Declined("its terms have infinite means of both signs")
    return total


def _multiplied_out(formula: Expr) -> Expr:
    for node in find(sympy.Pow, formula):  # sympy splits a constant off an exponent, and works that power out
        require_small_power(node.base, node.exp.as_coeff_Add()[0])
    hidden = {node: sympy.Dummy() for node in find(sympy.Function, formula, skip=sympy.Function)}
    return sympy.expand(formula.xreplace(hidden), power_exp=False, power_base=False, log=False).xreplace(
        {b: a for a, b in hidden.items()}
    )


def after_one_step(solver: Solver, value: Expr, world: World) -> Expr:
    """If nothing is read before time 1, the chain is one that starts a step later, from a random state."""
    seen = find(Observation, value)
    if not any(isinstance(one, First) and one.args[1] == 1 for one in seen) or contains(value, Monitor | InTheLimit):
        raise NotMine
    if not all(isinstance(source.dynamics, Stepping) for source in world.sources) or TIME in find(
        State, value, *world.formulas
    ):
        raise NotMine

    def earlier(time: Expr) -> Expr:
        time = rewrite(time, rule) - 1
        if time.as_coeff_Add()[0] < 0:
            raise NotMine
        return time

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, At):
            return At(node.args[0], earlier(node.args[1]))
        if isinstance(node, First):
            return First(node.args[0], earlier(node.args[1])) + 1
        if isinstance(node, Observation):
            return Less(*(rewrite(time, rule) for time in node.args))
        return None

    later = world
    for source in world.sources:
        moved = substitute(
            sympy.Tuple(*source.dynamics.formulas), dict(zip(source.coordinates, source.start or (), strict=True))
        )
        later = later.replacing(attrs.evolve(source, start=redraw(moved, lambda draw: draw.is_fresh, Once).args))
    solver.note("Condition on the first step. From there the same rule applies, and the clock is one step behind.")
    return solver.mean(rewrite(value, rule), later)


def after_one_jump(solver: Solver, value: Expr, world: World) -> Expr:
    """A time that is awaited only after the first jump is the wait for that, and then one from a random state."""
    seen = [one for one in find(Observation, value, skip=First) if not isinstance(one, Before)]
    if len(seen) != 1 or not isinstance(time := seen[0], First) or len(world.sources) != 1:
        raise NotMine
    (source,), flow = world.sources, world.sources[0].dynamics
    (x, *others), (start, *_) = source.coordinates, source.start or (S.NaN,)
    if others or not isinstance(flow, Flow) or time.args[1] != First(Unequal(x, start), 0) or is_random(start):
        raise NotMine
    moves = [
        (solver.facts.simplify(substitute(j.rate, {x: start})), substitute(j.to[0], {x: start})) for j in flow.jumps
    ]
    if flow.moves(0) or contains(value, Monitor) or mentions(sympy.Tuple(time, *flow.formulas), [TIME]):
        raise NotMine
    moves = [(rate, to) for rate, to in moves if rate != 0 and to != start]
    if not moves or any(is_random(part) for move in moves for part in move):
        raise NotMine
    leaving = sympy.Add(*(rate for rate, _ in moves))
    solver.nonzero(leaving)
    solver.note("Condition on the first jump, which comes at the rate {}. From there the same rule applies.", leaving)
    onward = First(time.args[0], 0)
    value = substitute(value, {Before(time, S.Infinity): Before(onward, S.Infinity)})
    if any(mentions(race, [time]) for race in find(Before, value)):
        raise NotMine
    value = substitute(value, {time: Gamma.once(1, leaving) + onward})
    starts = (world.replacing(attrs.evolve(source, start=(to,))) for _, to in moves)
    means = [solver.part(value, later) for later in starts]
    if any(mean.is_infinite for mean in means):
        return sympy.Add(*(mean for mean in means if mean.is_infinite))
    return sympy.Add(*(rate / leaving * mean for (rate, _), mean in zip(moves, means, strict=True)))


def from_a_known_state(solver: Solver, value: Expr, world: World) -> Expr:
    """The Markov property: once the state at a time is fixed, what follows is the same chain started there."""
    condition, inner = value.args[:2] if isinstance(value, Where) and value.args[2] == 0 else (value, S.One)
    for test in AllOf.parts(condition) if len(world.sources) == 1 and is_condition(condition) else ():
        (source,) = world.sources
        seen, level = test.args if isinstance(test, Equal) else (None, None)
        if (
            isinstance(seen, At)
            and seen.args[:1] == source.coordinates
            and seen.args[1].is_Number
            and not is_random(level)
        ):
            rest = Where(AllOf(*(part for part in AllOf.parts(condition) if part != test)), inner, 0)
            if not contains(rest, Observation) or any(
                not draw.is_fresh for draw in find(Draw, rest, *source.dynamics.formulas)
            ):
                continue
            try:
                later = restarted(rest, source, seen.args[1])
            except ModelError:
                continue
            solver.note("By the Markov property, from time {} the process starts afresh at {}.", seen.args[1], level)
            chance = solver.part(test, world)
            return chance and chance * solver.part(later, world.replacing(attrs.evolve(source, start=(level,))))
    raise NotMine


def with_certain_times(solver: Solver, value: Expr, world: World) -> Expr:
    """A time that comes with probability 1 need not be waited for, where all that is asked is whether it comes."""
    for comes in find(Before, value):
        if comes.args[1] is S.Infinity and comes != value and solver.part(comes, world) == 1:
            return solver.mean(substitute(value, {comes: S.One}), world)
    raise NotMine
