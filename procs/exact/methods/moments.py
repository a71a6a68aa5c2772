"""Means of polynomials at fixed times, where the generator keeps a finite set of them to itself."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import sympy
from sympy import Expr, S

from procs.errors import Declined, Undefined
from procs.exact.elimination import Row
from procs.exact.field import Field
from procs.exact.invariants import reachable
from procs.exact.martingales import has_linear_growth
from procs.exact.methods.traps import trapped
from procs.exact.sequences import Evolution, Span
from procs.exact.solver import NotMine, Solver, function
from procs.formulas.nodes import Less
from procs.formulas.symbols import State
from procs.formulas.trees import contains, find, split_product, substitute
from procs.laws.averaging import exponential_terms, over_fresh_draws
from procs.laws.heavy import HeavyTailed
from procs.model.divergence import infinite_mean
from procs.model.dynamics import World
from procs.model.generator import generator
from procs.model.lowering import lower
from procs.model.monitors import At, Observation, Stopped, is_random
from procs.model.phases import Phase, phases, with_switches
from procs.model.rewards import degree
from procs.model.system import System

MOST_TERMS = 40


def polynomial_moments(solver: Solver, value: Expr, world: World) -> Expr:
    seen = find(Observation, value, skip=Observation)
    if not seen or not all(isinstance(one, At) and not is_random(one.args[1]) for one in seen):
        raise NotMine
    if not all(exponential_terms(value, one) is not None for one in seen):
        raise NotMine
    system = with_switches(lower([value], world).without_unused())
    if any(not draw.is_fresh for source in world.sources for draw in find(HeavyTailed, *source.dynamics.formulas)):
        raise NotMine  # a change with mean 0 for each value of such a parameter need have no mean over all of them
    if system.is_continuous:
        culprits: set[Expr] = set()
        degree(system.outputs[0], system.states, culprits)
        only_holds = all(isinstance(system.meanings[slot.symbol], Stopped) for slot in system.slots)
        if culprits or not only_holds or not has_linear_growth(system):
            raise NotMine
    try:
        return _mean(solver, system, phases(system, solver.facts.no_later), world)
    except _Infinite as found:
        base, power = value.as_base_exp()
        is_a_moment = (
            base == seen[0]
            and S.Infinity in sympy.Add.make_args(found.args[0])
            and (power.is_even or not found.args[0].has(S.NegativeInfinity))
        )
        if not is_a_moment or not solver.facts.holds(Less(0, base.args[1])):
            raise Declined("a moment of one step is infinite") from None
        solver.note("This moment of a single step is already infinite.")
        return S.Infinity


class _Infinite(Exception):
    """The mean change of some function is not finite."""


def _if_integrable(formula: Expr) -> Expr:
    """The mean over fresh draws. Taken one draw at a time, infinite parts of both signs could cancel unseen."""
    if contains(formula, HeavyTailed):
        try:
            infinite_mean(substitute(formula, dict.fromkeys(find(State, formula), S.One)))
        except Undefined:
            return S.NaN
    return over_fresh_draws(formula)


def vector_of(field: Field, formula: Expr, states: Sequence[State]) -> Row:
    """A sum of products of powers and exponentials of the states."""
    vector: Row = {}
    for term in sympy.Add.make_args(sympy.expand(formula)):
        scale, part = split_product(term, states)
        part = sympy.powsimp(part, combine="exp")
        if any(exponential_terms(part, state) is None for state in states if part.has(state)):
            raise NotMine
        vector[part] = vector.get(part, 0) + field.element(scale)
    return {part: weight for part, weight in vector.items() if weight}


def _mean(solver: Solver, system: System, stretches: Sequence[Phase], world: World) -> Expr:
    field, states = Field(), system.states
    shown: list[tuple[Expr, Expr]] = []

    def span(phase: Phase) -> Span:
        seen: set[Expr] = set()

        @functools.cache
        def image(part: Expr) -> Row:
            seen.add(part)
            if len(seen) > MOST_TERMS:
                raise NotMine
            change = sympy.expand(generator(phase.system, part, _if_integrable))
            if change.has(S.Infinity, S.NegativeInfinity, S.NaN):
                raise _Infinite(change)
            if part != 1 and change != 0:
                shown.append((part, change))
            return vector_of(field, change if system.is_continuous else part + change, states)

        # In continuous time a held value is set once, at the instant when its time comes.
        setting = (
            phase.system.updated({state: state for state in system.coordinates}, {}) if system.is_continuous else None
        )
        return Span(
            phase.length,
            image,
            None if setting is None else lambda part: vector_of(field, substitute(part, setting), states),
        )

    def at_start(vector: Row) -> Any:
        if any(substitute(part, system.initial()) is S.NaN for part in vector):
            raise NotMine  # a sequence of draws has no start, which a formula in the time would have to cover
        with solver.quietly():
            return sum(
                weight * field.element(solver.mean(substitute(part, system.initial()), world))
                for part, weight in vector.items()
            )

    spans = [span(phase) for phase in reversed(stretches[:-1])]
    evolution = Evolution(solver, field, spans, at_start, system.is_continuous)
    result = field.formula(evolution.value(vector_of(field, stretches[-1].system.outputs[0], states)))
    require_valid(solver, system)
    solver.note(
        "The generator L gives a function's mean rate of change."
        if system.is_continuous
        else "Let L f be the mean change of f in one step."
    )
    for part, change in list(dict.fromkeys(shown))[:8]:
        solver.equation(function("L", substitute(part, system.meanings)), substitute(change, system.meanings))
    solver.note(
        "So the means of these functions obey a closed set of linear equations, which are solved from the start."
    )
    if evolution.roots:
        opening = "Their eigenvalues are " if len(evolution.roots) > 1 else "Their eigenvalue is "
        solver.note(opening + ", ".join(["{}"] * len(evolution.roots)) + ".", *evolution.roots)
    return result


def require_valid(solver: Solver, system: System, also: tuple[Expr, ...] = ()) -> None:
    """A method that lists no states must prove that the weights make sense in all of them."""
    needs = [one.holds for one in system.requirements() if contains(one.holds, State)]
    if needs:
        known = reachable(solver.facts, system, also)
        if not all(known.proves(need) for need in needs):
            try:
                trapped(solver, system)
            except Declined:
                raise Declined("its probabilities could not be proved valid in every reachable state") from None
