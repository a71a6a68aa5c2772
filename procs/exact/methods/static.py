"""Formulas of finitely many draws, with no process in them: how each is restated, and who then averages it."""

from __future__ import annotations

import collections
import contextlib
import math

import numpy as np
import sympy
from sympy import Expr, S

from procs.errors import Declined, Undefined
from procs.exact import gaussian
from procs.exact.integrals import NO_CLOSED_FORM
from procs.exact.integrator import Integrator
from procs.exact.solver import NotMine, Solver
from procs.formulas.lists import Ranked
from procs.formulas.nodes import (
    Comparison,
    Equal,
    Extreme,
    Lookup,
    Select,
    Where,
    is_condition,
    opposite,
)
from procs.formulas.trees import (
    TooLarge,
    contains,
    find,
    nodes,
    parameters,
    spell_out,
    substitute,
)
from procs.laws.algebra import Restated, with_named_laws
from procs.laws.averaging import known_moments, outcomes, weighted
from procs.laws.continuous import UniformSum
from procs.laws.draw import Draw
from procs.laws.guards import draw_requirements
from procs.laws.lattice import Row
from procs.laws.ranks import by_ranks, by_the_winner
from procs.laws.special import Special, in_closed_form
from procs.laws.waves import mean_of_waves
from procs.model.combination import Measured
from procs.model.divergence import infinite_mean
from procs.model.dynamics import World
from procs.model.messages import NO_MEAN, NO_VALUE
from procs.model.monitors import Observation
from procs.model.query import Density

_MOST_DRAWS = 16  # that are looked at, to judge what kind of formula it is
_MOST_COMPARED, _MOST_CURVED = 6, 3  # continuous draws in one comparison, and under one root, divisor or log
_MOST_CASES = 128
_MOST_PICKS, _MOST_RESAMPLES = 60, 10_000


def static(solver: Solver, value: Expr, world: World) -> Expr:
    if contains(value, Observation):
        raise NotMine
    _require_few_resamples(value)
    _validate(solver, value)
    if (endless := infinite_mean(value)) is not None:
        solver.note("Along a tail or at a pole, the integral or the sum diverges.")
        return endless
    if len(cases := _density_by_cases(value)) != 1:
        solver.note("The density is the sum of those in each case.")
        return sympy.Add(*(solver.part(case, world) for case in cases))
    if (waves := mean_of_waves(value)) is not None:
        solver.note("Write each wave in complex exponentials, whose means are characteristic functions.")
        return waves
    value, failures = _off_the_edges(solver, value), []
    for simpler in _restated(solver, value):
        try:
            return _mean(solver, *simpler)
        except (Declined, TooLarge) as failure:
            failures.append(failure)
    raise failures[0]


def _off_the_edges(solver: Solver, value: Expr) -> Expr:
    """A law's parameter that is guarded against 0/0 takes its general form. The edge is then solved by itself."""
    for choice in find(Where, *(parameter for draw in find(Draw, value) for parameter in draw.parameters)):
        test, _, general = choice.args
        if isinstance(test, Equal) and not contains(test, Draw | sympy.Dummy) and not solver.facts.decide(test):
            solver.nonzero(test.gap)
            value = substitute(value, {choice: general})
    return value


def _restated(solver: Solver, value: Expr) -> list[tuple[Expr, list[Restated]]]:
    """Forms to try: that with the fewest draws, and that without the laws that only a formula can use."""
    forms: list[tuple[Expr, list[Restated]]] = [(value, [])]
    while not _is_by_moments(value) and (step := by_ranks(value) or with_named_laws(value)) is not None:
        value = step.formula
        forms.append((value, [*forms[-1][1], step]))
    plain = [form for form in forms if not contains(form[0], UniformSum | Special)]
    return [forms[-1], *plain[-1:]] if solver.may_approximate and plain[-1:] != forms[-1:] else forms[-1:]


def _is_by_moments(value: Expr) -> bool:
    draws = find(Draw, value, skip=Draw)[:_MOST_DRAWS]
    return all(known_moments(value, draw) is not None and all(map(_is_by_moments, draw.parameters)) for draw in draws)


def _mean(solver: Solver, value: Expr, steps: list[Restated]) -> Expr:
    """Where floats are allowed, a quick quadrature goes first, and a long one last."""
    if steps and (endless := infinite_mean(value)) is not None:
        return endless
    if not solver.may_approximate or parameters(value):
        return _by_formula(solver, value, steps)
    from procs.quadrature import means

    plain = min(gaussian.rotated(solver, value), by_the_winner(value), key=means.nested_integrals)
    rough = None
    with contextlib.suppress(Declined):
        if not _is_by_moments(value) and means.nested_integrals(plain) <= 1:
            rough = means.mean(plain)
            if rough.size and rough.error <= means.GOAL * rough.size:
                return Measured(rough.value, rough.error)
    try:
        return _by_formula(solver, value, steps)
    except (Declined, TooLarge):
        rough = rough or means.mean(plain)
        return Measured(rough.value, rough.error) if rough.size else S.Zero


def _by_formula(solver: Solver, value: Expr, steps: list[Restated]) -> Expr:
    for step in steps:
        if step.reason:
            solver.note(step.reason, *step.items)
    draws = find(Draw, value)
    result = gaussian.orthant(solver, value)
    if result is None:
        value = gaussian.rotated(solver, in_closed_form(value))
        _require_few(value)
        result = _inside_out(solver, value)
        if len(draws) <= 4:
            kinds = " and ".join(sorted({"sum" if draw.is_lattice else "integrate" for draw in draws}, reverse=True))
            solver.note(f"Now {kinds} over the law of " + ", then ".join(["{}"] * len(draws)) + ".", *draws)
    if contains(result, Density):
        raise Declined("the variable has no density there")
    if result is S.NaN or result is S.ComplexInfinity:
        if is_condition(value):  # a probability always exists, so it is the algebra that failed
            raise Declined(NO_CLOSED_FORM)
        raise Undefined(NO_MEAN if _is_by_moments(value) else NO_VALUE)
    if any(
        power.is_number and power.base.is_negative and not power.exp.is_integer for power in find(sympy.Pow, result)
    ):
        raise Undefined(NO_VALUE)
    return solver.facts.simplify(result)


def _inside_out(solver: Solver, value: Expr) -> Expr:
    """Where that fails, a count that is a parameter of another draw is fixed at each of its values."""
    try:
        return Integrator(solver)(value, lambda draw: True)
    except Declined:
        inner = find(Draw, *(parameter for draw in find(Draw, value) for parameter in draw.parameters))
        counts = [draw for draw in inner if draw.finite_values(_MOST_CASES) and not find(Draw, *draw.parameters)]
        if not counts or isinstance(counts[0], Row):
            raise
        if len(counts[0].finite_values(_MOST_CASES)) ** sum(draw.is_lattice for draw in inner) > _MOST_CASES**2:
            raise
    solver.work.spend(20_000, "it is a sum of too many terms")
    cases = outcomes([value], _MOST_CASES, lambda draw: draw == counts[0])
    return sympy.Add(*(weighted(chance, _inside_out(solver, case)) for chance, (case,) in cases))


def _require_few(value: Expr) -> None:
    for node in nodes(value):
        is_curved = _is_curved(node)
        draws = find(Draw, node) if is_curved or isinstance(node, Comparison | Extreme | Ranked) else ()
        if sum(not draw.is_lattice for draw in draws) > (_MOST_CURVED if is_curved else _MOST_COMPARED):
            raise Declined("it is an integral in too many dimensions")


def _require_few_resamples(value: Expr) -> None:
    """Draws from a list of data that are compared, ranked or under a root must be gone through together."""
    for node in nodes(value):
        is_joint = _is_curved(node) or isinstance(node, Comparison | Extreme | Ranked)
        picks = (
            [pick for pick in find(Lookup, node) if isinstance(pick.args[1], Draw)] if is_joint or node.is_Pow else []
        )
        for column, count in collections.Counter(pick.args[0].content for pick in picks).items():
            cases = math.comb(len(np.unique(column.values)) + count - 1, count)
            if column.is_whole and isinstance(node, Comparison):
                cases = min(cases, count * np.ptp(column.values))  # as many as there are totals
            if count > _MOST_PICKS or (is_joint and count > 2 and cases > _MOST_RESAMPLES):
                raise Declined("it has too many different resamples to list")


def _is_curved(node: Expr) -> bool:
    return (node.is_Pow and not (node.exp.is_Integer and node.exp > 0)) or isinstance(node, sympy.log)


def _density_by_cases(value: Expr) -> list[Expr]:
    """Terms that add up to the value, in which the variable whose density is wanted makes no choice or has one less."""
    for spike in find(Density, value):
        gap = spell_out(spike.args[0], lambda node: contains(node, Draw))
        for choice in find(Where | Select, gap, skip=Draw):
            chooser, *options = choice.args
            tests = (
                [chooser, opposite(chooser)]
                if isinstance(choice, Where)
                else [Equal(chooser, k) for k in range(len(options))]
            )
            gaps = (substitute(gap, {choice: option}) for option in options)
            return [
                S.Zero if own.is_number and own != 0 else Where(test, substitute(value, {spike: Density(own)}), 0)
                for test, own in zip(tests, gaps, strict=True)
            ]
    return [value]


def _validate(solver: Solver, value: Expr) -> None:
    """A parameter that is itself random must be valid with probability 1."""
    for requirement in draw_requirements([value]):
        if (
            contains(requirement.holds, Draw)
            and solver.facts.decide(solver.facts.simplify(requirement.holds)) is not True
        ):
            chance = Integrator(solver)(requirement.holds, lambda draw: True)
            if chance.is_number and chance != 1:
                raise requirement.error(requirement.value, ", which can break that")
