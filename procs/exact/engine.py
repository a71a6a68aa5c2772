"""The way into the exact methods: it gives the symbols their assumptions, bounds the time, and vets the result."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, NoExactAnswer, Undefined
from procs.exact.cases import Cases
from procs.exact.estimands import value_of
from procs.exact.facts import Undecided
from procs.exact.methods.order import METHODS
from procs.exact.setting import Request, discounts, setting
from procs.exact.solver import Solver
from procs.exact.special_values import Values
from procs.exact.watchdog import within
from procs.formulas.nodes import Node
from procs.formulas.numbers import to_sympy
from procs.formulas.requirements import checked
from procs.formulas.symbols import Internal, Payload
from procs.formulas.trees import contains, parameters, substitute
from procs.laws.guards import draw_requirements
from procs.model.derivation import Equation, Note, Step
from procs.model.dynamics import Change, World
from procs.model.messages import NO_COMBINATION
from procs.model.naming import readable
from procs.model.query import Query, prepared

Result = TypeVar("Result")
Task = Callable[[Solver, Expr, World], Expr]


@attrs.frozen
class Solution:
    value: Expr  # plain sympy, in the user's own symbols
    steps: tuple[Step, ...]
    query: Query  # in the symbols of the steps
    assumptions: tuple[Expr, ...]  # beyond what the model requires

    @property
    def derivation(self) -> list[Step]:
        return readable(self.steps, self.query.formula, self.query.world)


def solve(query: Query, request: Request) -> Solution:
    return run(_answer, query.formula, query.world, request)


def _answer(solver: Solver, formula: Expr, world: World) -> Expr:
    estimands, values = Query(formula, world).estimands, {}
    for estimand in estimands:
        if estimands == [formula]:
            return value_of(solver, *prepared(estimand, world))
        with solver.section("{}", estimand):
            values[estimand] = value_of(solver, *prepared(estimand, world))
            solver.equation(estimand, values[estimand])
    result = substitute(formula, values)
    if result is S.NaN or result is S.ComplexInfinity:
        raise Undefined(NO_COMBINATION)
    return result


def run(task: Task, formula: Expr, world: World, request: Request) -> Solution:
    """Any exact task about a formula, solved for the whole range of its parameters."""
    try:
        return within(request.effort.seconds, lambda: _run(task, formula, world, request))
    except Declined as reason:
        why = str(reason).rstrip(".")
        symbolic = parameters(formula, *world.behind(formula).formulas)
        remedy = (
            "subs() with values, or state an order with assume=" if symbolic else "numeric(), simulate() or solve()"
        )
        raise NoExactAnswer(
            f"there is no exact answer: {why or 'no exact method fits a question of this form'}. Call {remedy}."
        ) from None


def side_task(
    task: Callable[[Solver, Expr, World], Result], formula: Expr, world: World, request: Request
) -> tuple[Result, Change]:
    """A task whose result is no single formula, with the change that gives formulas back their user's symbols."""

    def work() -> tuple[Result, Change]:
        own, own_world, facts, theirs = setting(formula, world, request)
        try:
            return task(Solver(facts, METHODS, request.effort.work, request.allow_floats), own, own_world), theirs
        except Undecided as doubt:
            raise Declined(f"it depends on whether {doubt.condition}") from None

    return within(request.effort.seconds, work)


def _run(task: Task, formula: Expr, world: World, request: Request) -> Solution:
    formula, world, facts, theirs = setting(formula, world, request)

    def attempt(solver: Solver, fixed: Values) -> Expr:
        def change(part: Expr) -> Expr:
            return substitute(part, fixed)

        own, changed = change(formula), world.rewritten(change) if fixed else world
        if fixed:
            checked(draw_requirements([own, *changed.formulas]))
        for condition in discounts(own):
            solver.facts.presume(condition)
        return task(solver, own, changed)

    steps: list[Step] = []
    cases = Cases(
        attempt,
        lambda facts: Solver(facts, METHODS, request.effort.work, request.allow_floats),
        time.thread_time() + request.effort.seconds,
    )
    customary = len(facts.assumed)
    try:
        result = cases.solve(facts, {}, steps)
    except Undefined as refusal:
        if presumed := " and ".join(str(theirs(condition)) for condition in facts.assumed[customary:]):
            raise type(refusal)(f"{refusal} This takes {presumed}; state any other case with assume=.") from None
        raise
    assumptions = tuple(map(theirs, facts.assumed))
    if assumptions:
        steps.insert(0, Note("Assume: " + ", ".join(["{}"] * len(assumptions)) + ".", assumptions))
    value = to_sympy(theirs(result))
    if value.is_number and value.has(S.NaN, S.ComplexInfinity):
        raise Declined("its formula has no value at these numbers")
    if contains(value, Node | Internal | Payload | sympy.Dummy | sympy.Integral | sympy.Sum) or (
        value.has(sympy.Float) and not request.allow_floats
    ):
        raise Declined("no closed form was found")
    return Solution(value, (*steps, Note("So"), Equation(formula, value)), Query(formula, world), assumptions)
