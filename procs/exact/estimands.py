"""Means, covariances and quantiles under a condition, from plain means."""

from __future__ import annotations

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, Undefined
from procs.exact import gaussian
from procs.exact.facts import Facts
from procs.exact.field import simplified
from procs.exact.methods.first_times import on_one_branch, with_known_times
from procs.exact.methods.increments import as_draws
from procs.exact.quantiles import quantile
from procs.exact.solver import Solver
from procs.formulas.groups import guard_and_value
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    AtMost,
    Comparison,
    Equal,
    Less,
    Where,
    is_condition,
    is_whole,
    opposite,
)
from procs.formulas.trees import contains, find, mentions, parameters, substitute
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, World
from procs.model.logarithms import in_logarithms
from procs.model.messages import IMPOSSIBLE_CONDITION
from procs.model.monitors import At, First, Observation, is_random, is_stopping
from procs.model.normal_form import normal_form
from procs.model.query import Correlation, Density, Estimand, Mean, QuantileOf
from procs.model.structure import pinned_end

_MOST_TESTS = 3


def _where_possible(solver: Solver, chance: Expr) -> Expr:
    """The chance of a condition, on the branch where it is not 0. Elsewhere the question has no answer."""
    facts, whole = solver.facts, [is_whole(symbol) for symbol in parameters(chance)]
    while True:
        guard, chance = guard_and_value(facts.simplify(chance))
        tests = [*AllOf.parts(guard), *(one for one in sympy.Mul.make_args(chance) if isinstance(one, Comparison))]
        if not tests:
            break
        if not all((facts.grant if test in whole else facts.presume)(test) for test in tests):
            raise Undefined(IMPOSSIBLE_CONDITION)
        chance = substitute(chance, dict.fromkeys(tests, TRUE))
    if simplified(chance) == 0:
        raise Undefined(IMPOSSIBLE_CONDITION)
    return chance


def _unless_zero(facts: Facts, divisor: Expr, quotient: Expr) -> Expr:
    """nan where the divisor is 0, even if it has cancelled."""
    return Where(facts.simplify(_vanishes(facts, simplified(divisor))), S.NaN, quotient)


def _vanishes(facts: Facts, formula: Expr) -> Expr:
    if formula.is_number or isinstance(formula, sympy.factorial | sympy.gamma):
        return FALSE if formula != 0 else TRUE
    if is_condition(formula):
        return opposite(formula)
    if formula.is_Mul:
        return AnyOf(*(_vanishes(facts, factor) for factor in formula.args))
    if formula.is_Pow and (formula.exp.is_negative or facts.decide(Less(0, formula.exp))):
        return FALSE if formula.exp.is_negative else _vanishes(facts, formula.base)
    if isinstance(formula, Where) and formula.args[2] == 0:
        return AnyOf(opposite(formula.args[0]), _vanishes(facts, formula.args[1]))
    tests = find(Comparison, formula)
    if tests and formula.is_Add and not {-1, 1} <= frozenset().union(*map(facts.signs, formula.args)):
        return AllOf(*(_vanishes(facts, term) for term in formula.args))
    return Equal(formula, 0) if len(tests) <= _MOST_TESTS else FALSE  # sympy would write out every combination


class Conditioned:
    """Means given one event. A continuous variable that is set equal to a constant counts by its density."""

    def __init__(self, solver: Solver, given: Expr, world: World, by_density: bool = False) -> None:
        given = with_known_times(solver, given, world)
        self.solver, self.world, self.event, self.weight = solver, world, given, S.One
        self.chance = S.One
        self.points = points = [
            part for part in AllOf.parts(given) if isinstance(part, Equal) and self.has_density(part)
        ]
        with solver.quietly():
            self.is_gaussian = bool(points) and not by_density and self.regressed(S.Zero) is not None
        if given is TRUE or self.is_gaussian:
            return
        solver.note("A conditional mean is the mean on the condition, divided by the probability of the condition.")
        if points:
            solver.note("A continuous variable is fixed, so its density stands in for that probability.")
            self.event = AllOf(*(part for part in AllOf.parts(given) if part not in points))
            self.weight = sympy.Mul(*(Density(point.gap) for point in points))
        self.chance = _where_possible(solver, solver.part(Where(self.event, self.weight, 0), world))

    def has_density(self, test: Equal) -> bool:
        if contains(test, First) and is_stopping(test.args[0]) and normal_form(test, self.world) != test:
            return True  # `with_known_times` found that its probability is 0
        world = self.world.behind(test)
        has_noise = any(isinstance(source.dynamics, Flow) and source.dynamics.noise for source in world.sources)
        if not has_noise and all(draw.is_lattice for draw in find(Draw, test, *world.formulas)):
            return False
        with self.solver.quietly():
            return not contains(test, First) and self.solver.mean(test, world) == 0

    def regressed(self, value: Expr) -> Expr | None:
        """The value and the rest of the condition, in draws that already meet the part that fixes normal variables."""
        rest = AllOf(*(part for part in AllOf.parts(self.event) if part not in self.points))
        joint, world = sympy.Tuple(value, rest, *(point.gap for point in self.points)), self.world
        joint, world = in_logarithms(joint, world, lambda start: bool(start.is_positive)) or (joint, world)
        try:
            joint = as_draws(self.solver, joint, world) if contains(joint, Observation) else joint
        except Declined:
            return None
        return gaussian.conditioned(self.solver, sympy.Tuple(*joint.args[:2]), joint.args[2:])

    def mean(self, value: Expr, alone: bool = False) -> Expr:
        if self.is_gaussian:
            pair = self.regressed(value)
            if pair is None:
                return Conditioned(self.solver, self.event, self.world, by_density=True).mean(value)
            self.solver.note(
                "To condition normal variables on a linear equation, take from each its regression on that."
            )
            return Conditioned(self.solver, pair[1], self.world).mean(pair[0], alone=True)
        if self.event is TRUE and self.weight == 1:
            return (self.solver.mean if alone else self.solver.part)(value, self.world)
        if is_condition(value):
            joint = Where(AllOf(self.event, value), self.weight, 0)
        else:
            joint = Where(self.event, self.weight * value, 0)
        total = self.solver.facts.simplify(self.solver.part(joint, self.world))
        return total if total.is_infinite else total / self.chance


def _unpinned(solver: Solver, estimand: Estimand, world: World) -> tuple[Estimand, World]:
    """A Brownian bridge is a Brownian motion, given its end."""
    for source in world.sources:
        if (pin := pinned_end(source)) is not None:
            for seen in find(Observation, estimand, skip=Observation):
                times = [time for time in seen.args[isinstance(seen, At) :] if not is_random(time)]
                if mentions(seen, source.coordinates) and (
                    isinstance(seen, First) or not any(solver.facts.grant(AtMost(t, pin.time)) for t in times)
                ):
                    raise Declined("it reads a bridge at a time that may lie past its end")
            solver.note("A bridge is a Brownian motion that is conditioned to be at {} at time {}.", pin.end, pin.time)
            world = world.replacing(attrs.evolve(source, dynamics=Flow((S.Zero,), ((pin.loading,),))))
            estimand = estimand.func(
                *estimand.args[:-1], AllOf(estimand.given, Equal(At(source.coordinates[0], pin.time), pin.end))
            )
    return estimand, world


def value_of(solver: Solver, estimand: Estimand, world: World) -> Expr:
    estimand, world = _unpinned(solver, estimand, world)
    for product in find(sympy.Mul, estimand):  # a factor of 0 hides a time that never comes, or a value at it
        solver.nonzero(*(one for one in product.args if contains(product, First) and not is_random(one)))
    conditioned = Conditioned(solver, estimand.given, world)
    return _unless_zero(solver.facts, conditioned.chance, _summary(solver, estimand, conditioned, world))


def _summary(solver: Solver, estimand: Estimand, conditioned: Conditioned, world: World) -> Expr:
    if isinstance(estimand, Mean):
        return conditioned.mean(estimand.variables[0], alone=True)
    if isinstance(estimand, QuantileOf):
        return quantile(
            solver, estimand, world, lambda solver, event: Conditioned(solver, estimand.given, world).mean(event)
        )
    products = estimand.products(estimand.variables)
    means = dict.fromkeys(products, S.NaN)
    for product in means:
        mean = conditioned.mean(product)
        means[product] = on_one_branch(solver, mean) if mean.has(S.Infinity) else mean  # oo − oo must not cancel
        if means[product].is_infinite and product in estimand.variables:
            raise Undefined(f"the mean of {product} is infinite, so it has no variance or covariance.")
        if means[product].is_infinite and isinstance(estimand, Correlation):
            raise Undefined("a variance is infinite, so there is no correlation.")
    solver.equation(estimand, estimand.from_means(*(Mean(product, estimand.given) for product in products)))
    if isinstance(estimand, Correlation):
        v, w, vw, vv, ww = (means[product] for product in products)
        spreads = simplified(vv - v**2) * simplified(ww - w**2)
        if spreads == 0:
            raise Undefined("a correlation needs two variables that vary, and one of these is constant.")
        return _unless_zero(solver.facts, spreads, simplified(vw - v * w) / sympy.sqrt(spreads))
    if means[products[-1]].is_infinite:
        return means[products[-1]]
    return estimand.from_means(*(means[product] for product in products))
