"""Populations whose members breed and die independently, and whose law at a later time is a few named draws.

One member has `growth` descendants on average, and `exposure` is the integral of that mean over the time gone by.
Those two fix the law of a linear birth-and-death chain, of a branching process with geometric offspring, and of their
continuous limit, the Cox–Ingersoll–Ross process.
"""

from __future__ import annotations

from typing import NamedTuple

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.facts import over_atoms
from procs.exact.methods.series import mean_of_draws
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import AtMost, Comparison, Equal, Less, Not, Where
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, power, rewrite, substitute
from procs.laws.continuous import Gamma
from procs.laws.lattice import Binomial, NegativeBinomial, Poisson
from procs.model.dynamics import Flow, Source, World
from procs.model.monitors import Accumulated, At, First, InTheLimit, Observation, is_random
from procs.model.normal_form import Before

_MOST_FOUNDERS = 6  # for a probability: each adds terms to it, and listing states in floats is soon quicker


class _Population(NamedTuple):
    net: Expr  # a member's rate of growth; in discrete time, its mean number of children
    birth: Expr  # a member's rate of births, or half the variance that a unit of size adds
    inflow: Expr
    is_whole: bool = True
    is_stepping: bool = False
    power: int = 1  # of the state, which gives the size

    @property
    def gain(self) -> Expr:
        return self.net - 1 if self.is_stepping else self.net

    def growth(self, span: Expr) -> Expr:
        return power(self.net, span) if self.is_stepping else sympy.exp(self.net * span)

    def later(self, solver: Solver, size: Expr, span: Expr) -> Expr:
        gain, growth = self.gain, self.growth(span)
        exposure = span if solver.facts.holds(Equal(gain, 0)) else (growth - 1) / gain
        spread = self.birth * exposure
        crowding = over_atoms(sympy.factor, 1 + spread)
        if not self.is_whole:
            shape = self.inflow / self.birth + _unless_zero(Poisson, size * growth / spread)
            return Where(Equal(shape, 0) if self.inflow == 0 else 0, 0, Gamma.once(shape, 1 / spread))
        chance = over_atoms(sympy.factor, growth / crowding)
        lines = size if chance == 1 else _unless_zero(Binomial, size, chance)
        if self.birth == 0:
            return lines + _unless_zero(Poisson, self.inflow * exposure)
        return lines + _unless_zero(NegativeBinomial, lines + self.inflow / self.birth, 1 / crowding)


def _unless_zero(law: type[Poisson | Binomial | NegativeBinomial], size: Expr, *others: Expr) -> Expr:
    return S.Zero if size == 0 else law.once(size, *others)


def _line(formula: Expr, x: Expr) -> tuple[Expr, Expr]:
    line = linear_parts(sympy.expand(formula), [x])
    if line is None or any(map(is_random, (*line[0].values(), line[1]))):
        raise NotMine
    return line[0].get(x, S.Zero), line[1]


def _population(source: Source) -> _Population:
    (x,), flow = source.coordinates, source.dynamics
    if not isinstance(flow, Flow):
        (children,) = flow.following
        if not isinstance(children, NegativeBinomial) or children.parameters[0] != x:
            raise NotMine
        if is_random(mean := sympy.cancel(1 / children.parameters[1] - 1)):
            raise NotMine
        return _Population(mean, mean, S.Zero, is_stepping=True)
    if flow.noise and not flow.jumps:
        variance = sympy.Add(*(loading**2 for (loading,) in flow.noise))
        slope, constant = _line(variance, x)
        if constant == 0:
            net, inflow = _line(flow.drift[0], x)
            return _Population(net, slope / 2, inflow, is_whole=False)
        net, inflow = _line(sympy.expand(2 * x * flow.drift[0] + variance), x**2)  # the drift of x², as for Bessel's
        if slope != 0 or inflow == variance:
            raise NotMine
        return _Population(net, 2 * variance, inflow, is_whole=False, power=2)
    if flow.moves(0) or any(jump.to[0] - x not in (-1, 1) for jump in flow.jumps):
        raise NotMine
    (birth, inflow), (death, outflow) = (
        _line(sympy.Add(*(jump.rate for jump in flow.jumps if jump.to == (x + step,))), x) for step in (1, -1)
    )
    if outflow != 0 or death.is_negative:
        raise NotMine
    return _Population(birth - death, birth, inflow)


def _sole_population(solver: Solver, world: World) -> tuple[State, Expr, _Population]:
    """Its size, its start and its rule."""
    if len(world.sources) != 1 or len(world.sources[0].coordinates) != 1:
        raise NotMine
    (source,) = world.sources
    (x,), (start,), population = source.coordinates, source.start or (S.NaN,), _population(source)
    needs = [AtMost(0, part) for part in (start, population.birth, population.inflow)]
    if is_random(start) or not all(map(solver.facts.grant, needs)):
        raise NotMine
    solver.nonzero(population.birth)
    return x, start, population


def linear_population(solver: Solver, value: Expr, world: World) -> Expr:
    if not contains(value, Observation):
        raise NotMine
    x, start, population = _sole_population(solver, world)
    if population.inflow == 0 and population.power == 1:
        value = rewrite(value, lambda node: _without_extinction(solver, node, x, population))
    seen = find(Observation, value, skip=Observation)
    if not seen:
        return solver.mean(value, world)
    if not all(isinstance(one, At) and one.args[0] == x and not is_random(one.args[1]) for one in seen):
        raise NotMine
    is_large = start.is_number and start > _MOST_FOUNDERS
    if len(seen) > 1 or (population.is_whole and is_large and not _only_asks_for_zero(value)):
        raise NotMine
    time = seen[0].args[1]
    solver.nonzero(time)
    law = population.later(solver, start**population.power, time) ** (S.One / population.power)
    solver.note("Its members breed and die independently. Solving for the generating function shows that, in law,")
    solver.equation(seen[0], law)
    return mean_of_draws(solver, substitute(value, {seen[0]: law}), world)


def limit_of_scaled_population(solver: Solver, value: Expr, world: World) -> Expr:
    """Over its mean growth, each line that lasts settles at an exponential size, and the inflow adds a gamma one."""
    if InTheLimit(TIME) not in find(InTheLimit, value):
        raise NotMine
    x, start, population = _sole_population(solver, world)
    size, time = sympy.Dummy(nonnegative=True), sympy.Dummy(positive=True)
    scaled = substitute(value, {InTheLimit(x): size * population.growth(time), InTheLimit(TIME): time})
    scaled = rewrite(scaled, lambda node: sympy.powsimp(node) if node.is_Mul else None)
    if not population.is_whole or scaled.has(time) or contains(scaled, Observation):
        raise NotMine
    if not solver.facts.presume(Less(0, population.gain)):
        raise NotMine
    lasts = over_atoms(sympy.factor, population.gain / population.birth)
    shape = (start if lasts == 1 else _unless_zero(Binomial, start, lasts)) + population.inflow / population.birth
    law = Where(Equal(shape, 0), 0, Gamma.once(shape, lasts))
    solver.note(
        "A line lasts with probability {}. Over its mean growth, the population tends in law to {}.", lasts, law
    )
    return solver.mean(substitute(scaled, {size: law}), world)


def discount_by_a_population(solver: Solver, value: Expr, world: World) -> Expr:
    """E exp(−c·∫X) for a continuous population: the price of a bond, where X is the rate of interest."""
    seen = find(Observation, value, skip=Observation)
    if len(seen) != 1 or not isinstance(seen[0], At) or not isinstance(value, sympy.exp):
        raise NotMine
    x, start, population = _sole_population(solver, world)
    (total, time), cost = seen[0].args, -value.exp / seen[0]
    if total != Accumulated(x) or is_random(cost * time) or population.is_whole or population.power != 1:
        raise NotMine
    if not solver.facts.presume(Less(0, cost)):
        raise Declined("an exponential moment of its integral may be infinite")
    pull, root = -population.net, sympy.sqrt(population.net**2 + 4 * population.birth * cost)
    grown = sympy.exp(root * time) - 1
    scale = (root + pull) * grown + 2 * root
    solver.note("The mean is A(t)·exp(−B(t)·x), where B solves a Riccati equation. With h = {},", root)
    solver.equation(function("B", time), slope := 2 * cost * grown / scale)
    level = power(2 * root * sympy.exp((root + pull) * time / 2) / scale, population.inflow / population.birth)
    solver.equation(function("A", time), level)
    return level * sympy.exp(-slope * start)


def _only_asks_for_zero(value: Expr) -> bool:
    return all(0 in test.args for test in find(Comparison, value))


def _without_extinction(solver: Solver, node: Expr, x: State, population: _Population) -> Expr | None:
    """With no inflow, the population has died out by a time exactly when it is 0 then."""
    if not isinstance(node, Before):
        return node if isinstance(node, Observation) else None
    end, time = node.args if isinstance(node.args[0], First) else node.args[::-1]
    if end not in (First(Equal(x, 0), 0), First(AtMost(x, 0), 0)) or is_random(time) or time.is_infinite:
        return node
    if end != node.args[0]:
        return Not(Equal(At(x, time), 0))
    return Equal(At(x, time - int(population.is_stepping)), 0) if solver.facts.holds(Less(0, time)) else S.Zero
