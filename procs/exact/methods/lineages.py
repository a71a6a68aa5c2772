"""Extinction where individuals of several types breed independently: the least fixed point of their children's law."""

from __future__ import annotations

import math
from collections.abc import Sequence

import mpmath
import sympy
from sympy import Expr, S, oo

from procs.errors import Declined
from procs.exact.facts import Facts
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import AllOf, AtMost, Condition, Node, Not, is_whole
from procs.formulas.symbols import TIME
from procs.formulas.trees import contains, find, linear_parts, power, substitute
from procs.laws.averaging import over_fresh_draws
from procs.laws.lattice import Row
from procs.model.combination import Measured
from procs.model.dynamics import Flow, World
from procs.model.lowering import lower_processes
from procs.model.monitors import First, InTheLimit, Monitor, Observation, is_random
from procs.model.normal_form import Before
from procs.model.structure import change_of
from procs.model.system import System

_MOST_TYPES, _MOST_STEPS, _DIGITS = 12, 400, 120
_MOST_ROOTS = 16  # by Bézout's bound, for an elimination to be quick
_GAP = mpmath.mpf(10) ** -30  # between the bounds on a fixed point


def by_the_least_fixed_point(solver: Solver, value: Expr, world: World) -> Expr:
    if len(world.sources) != 1 or len(world.sources[0].coordinates) < 2 or contains(value, Monitor):
        raise NotMine
    is_survival = not contains(value, First) and substitute(value, dict.fromkeys(find(InTheLimit, value), S.Zero)) == 0
    system = lower_processes([_awaited(Not(value) if is_survival else value)], world).without_unused()
    types = system.coordinates
    if len(types) > _MOST_TYPES or system.moving - {TIME} or any(map(is_random, system.start)):
        raise NotMine
    counts = {x: sympy.Dummy(integer=True, nonnegative=True) for x in types}
    z = [sympy.Symbol(f"z_{x}", positive=True) for x in types]
    system, facts = system.rewritten(lambda formula: substitute(formula, counts)), solver.facts
    (empty,), sizes = system.outputs, list(counts.values())
    if substitute(empty, dict.fromkeys(sizes, S.Zero)) != 1 or any(
        facts.adding(AtMost(1, n)).simplify(empty) != 0 for n in sizes
    ):
        raise NotMine
    laws = (_by_events if isinstance(system.dynamics, Flow) else _by_generations)(facts, system, sizes, z)
    needs = AllOf(
        *(one.holds for one in system.requirements()), *(AllOf(is_whole(n), AtMost(0, n)) for n in system.start)
    )
    if any(law.free_symbols - set(z) or contains(law, Node) for law in laws) or facts.simplify(needs) != 1:
        raise NotMine
    solver.note("Each individual's line dies out on its own. The chances are the least solution of z = f(z), with")
    for x, law in zip(types, laws, strict=True):
        solver.equation(function(f"f_{x}", *z), law)
    dies = sympy.Mul(*map(power, _least_fixed_point(solver, laws, z), system.start))
    return 1 - dies if is_survival else dies


def _awaited(value: Expr) -> Expr:
    """The condition on the state, where the question is whether it ever holds, or holds in the limit."""
    if (
        isinstance(value, Before)
        and value.args[1] is oo
        and isinstance(time := value.args[0], First)
        and time.args[1] == 0
    ):
        return time.args[0]
    seen = find(Observation, value)
    if not isinstance(value, Condition) or not all(isinstance(one, InTheLimit) for one in seen):
        raise NotMine
    return substitute(value, {one: one.args[0] for one in seen})


def _by_generations(facts: Facts, system: System, sizes: Sequence[Expr], z: Sequence[Expr]) -> list[Expr]:
    following = system.dynamics.formulas
    if find(Row, *following) or not all(new.is_integer and facts.decide(AtMost(0, new)) for new in following):
        raise NotMine
    joint = Facts(AtMost(one, 1) for one in z).simplify(over_fresh_draws(sympy.Mul(*map(sympy.Pow, z, following))))
    line = linear_parts(sympy.expand_mul(sympy.expand_log(sympy.log(joint), force=True)), sizes)
    if line is None or line[1] != 0:
        raise NotMine
    return [substitute(joint, {other: S(int(other == size)) for other in sizes}) for size in sizes]


def _by_events(facts: Facts, system: System, sizes: Sequence[Expr], z: Sequence[Expr]) -> list[Expr]:
    """An individual's children are what its first event leaves in its place, itself too if it survives."""
    rates, laws = dict.fromkeys(sizes, S.Zero), dict.fromkeys(sizes, S.Zero)
    for jump in system.dynamics.jumps:
        line, changes = linear_parts(facts.simplify(jump.rate), sizes), list(map(change_of, jump.to, sizes))
        if line is None or line[1] != 0:
            raise NotMine
        for size, rate in line[0].items():
            children = [change + int(other == size) for other, change in zip(sizes, changes, strict=True)]
            if not all(child.is_integer and facts.decide(AtMost(0, child)) for child in children):
                raise NotMine
            rates[size] += rate
            laws[size] += rate * over_fresh_draws(sympy.Mul(*map(sympy.Pow, z, children)))
    return [laws[size] / rates[size] if rates[size] != 0 else own for size, own in zip(sizes, z, strict=True)]


def _least_fixed_point(solver: Solver, laws: Sequence[Expr], z: Sequence[Expr]) -> list[Expr]:
    """Among the types that can die out at all, Newton's method climbs to it from 0 (Etessami and Yannakakis)."""
    doomed: dict[Expr, Expr] = {}
    for _ in z:
        trial = {one: S.Half if one in doomed else S.Zero for one in z}
        doomed = {one: law for one, law in zip(z, laws, strict=True) if law.xreplace(trial) != 0}
    chances = dict.fromkeys(z, S.Zero)
    if doomed:
        images = sympy.Matrix(list(doomed.values())).xreplace({one: S.Zero for one in z if one not in doomed})
        chances |= zip(doomed, _root(solver, images, list(doomed)), strict=True)
    return list(chances.values())


def _root(solver: Solver, images: sympy.Matrix, z: list[Expr]) -> list[Expr]:
    slopes = images.jacobian(z)
    image, slope = (sympy.lambdify(z, formulas, "mpmath", dummify=True) for formulas in (images, slopes))
    with mpmath.workdps(_DIGITS):
        low, unit = mpmath.zeros(len(z), 1), mpmath.eye(len(z))
        for _ in range(_MOST_STEPS):
            low += (step := mpmath.lu_solve(unit - slope(*low), image(*low) - low))
            if mpmath.norm(step) < _GAP / 1000:
                break
        guess = {one: sympy.Rational(str(x)).limit_denominator(10**9) for one, x in zip(z, low, strict=True)}
        if _is_least(images, slopes, guess):
            return list(guess.values())
        # Any point that f does not raise lies above the least fixed point.
        way = mpmath.lu_solve(unit - slope(*low), mpmath.ones(len(z), 1))
        high = [min(x + _GAP * rise, 1) for x, rise in zip(low, way, strict=True)]
        if not all(
            0 <= x <= bound and (bound == 1 or new <= bound)
            for x, bound, new in zip(low, high, image(*high), strict=True)
        ):
            raise Declined("its fixed point could not be bounded from above")
        if not solver.may_approximate:
            return [_algebraic(images, z, one, x, bound) for one, x, bound in zip(z, low, high, strict=True)]
        # The smaller of a chance and its complement keeps its digits.
        smaller = [
            Measured(float(min(x, 1 - x)), float(bound - x + min(x, 1 - x) / 2**52))
            for x, bound in zip(low, high, strict=True)
        ]
        return [small if x < 0.5 else 1 - small for x, small in zip(low, smaller, strict=True)]


def _algebraic(images: sympy.Matrix, z: list[Expr], wanted: Expr, low: mpmath.mpf, high: mpmath.mpf) -> Expr:
    """The one root between the bounds of the polynomial that is left when the other types are eliminated."""
    equations = [sympy.numer(sympy.cancel(image - one)) for image, one in zip(images, z, strict=True)]
    if all(one.is_polynomial(*z) and all(c.is_Rational for c in sympy.Poly(one, *z).coeffs()) for one in equations):
        size = math.prod(sympy.total_degree(one, *z) for one in equations)
        order = sorted(z, key=lambda one: one == wanted)
        if size <= _MOST_ROOTS and (last := sympy.groebner(equations, *order).exprs[-1]).free_symbols == {wanted}:
            bottom, top = sympy.Rational(str(low - _GAP)), sympy.Rational(str(high + _GAP))
            if len(roots := {root for root in sympy.real_roots(last) if bottom <= root <= top}) == 1:
                return roots.pop()
    raise Declined("the equations for its fixed point have no closed-form solution")


def _is_least(images: sympy.Matrix, slopes: sympy.Matrix, point: dict[Expr, Expr]) -> bool:
    """A fixed point is the least if no eigenvalue of the slopes there is above 1."""
    there = slopes.xreplace(point)
    if list(images.xreplace(point)) != list(point.values()) or not all(entry.is_Rational for entry in there):
        return False
    polynomial = sympy.Poly(there.charpoly().all_coeffs(), sympy.Dummy())
    return bool(polynomial.count_roots(1) == int(polynomial.eval(1) == 0))
