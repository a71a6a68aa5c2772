"""The three routes from a question to an answer."""

from __future__ import annotations

import math
import secrets
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from sympy import Expr

from procs.errors import Declined, ModelError, NoAnswer, NoExactAnswer, NoSimulatedAnswer, exhaustion_as, suggestion
from procs.exact import engine
from procs.exact.setting import HURRIED, THOROUGH, Request
from procs.formulas.nodes import AllOf, is_condition
from procs.formulas.numbers import to_float
from procs.formulas.printing import brief
from procs.language.answers import Answer
from procs.language.expressions import constant, whole_number
from procs.model.combination import value_and_error
from procs.model.defects import require_no_explosion
from procs.model.dynamics import World
from procs.model.query import Query
from procs.simulation.estimate import GPU, Options, Place

if TYPE_CHECKING:
    from procs.language.questions import Question

_KEYWORDS = ("paths", "seed", "within", "workers", "on", "steps", "burn_in")


def seed_from(seed: Any) -> int:
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, 0)


def place_from(workers: Any, on: Any) -> Place:
    client = getattr(sys.modules.get("distributed"), "Client", ())  # whoever has a client has imported its package
    if not (on is None or isinstance(on, client) or (isinstance(on, str) and on == GPU)):
        raise ModelError(
            f'on= takes a dask.distributed.Client or "gpu", but it is {on!r:.60}. '
            "For a cluster or its address, write on=Client(...)."
        )
    return Place(None if workers is None else whole_number("workers", workers), on)


def options(**keywords: Any) -> Options:
    for name in keywords:
        if name not in _KEYWORDS:
            raise ModelError(f"a simulation has no option {name!r}.{suggestion(name, _KEYWORDS)}")
    paths, seed, within, workers, on, steps, burn_in = map(keywords.get, _KEYWORDS)
    if paths is not None and within is not None:
        raise ModelError("give either paths= or within=, not both.")
    steps, burn_in = _amount("steps", steps), 0 if burn_in == 0 else _amount("burn_in", burn_in)
    if steps is not None and burn_in is not None and burn_in >= steps:
        raise ModelError(f"steps includes the burn-in, so it must be above burn_in, but it is {steps:g}.")
    return Options(
        seed_from(seed),
        None if paths is None else whole_number("paths", paths),
        _amount("within", within),
        place_from(workers, on),
        steps,
        burn_in,
    )


def _amount(name: str, value: Any) -> float | None:
    if value is None:
        return None
    given = constant(name, value).formula
    if not (given.is_number and 0 < to_float(given) < math.inf):
        raise ModelError(f"{name} must be a number above 0, but it is {brief(given)}.")
    return to_float(given)


def assumption(assume: Any) -> Expr:
    stated = [] if assume is None else assume if isinstance(assume, list | tuple) else [assume]
    conditions = [constant("assume", one).formula for one in stated]
    if not all(map(is_condition, conditions)):
        raise ModelError('assume= needs a condition on parameters, such as "s < t".')
    return AllOf(*conditions)


def exact(
    question: Question, assume: Any = None, hints: Mapping[str, Expr] | None = None, hurried: bool = False
) -> Answer:
    """`hints` are values of the parameters, which settle their order.

    `hurried` leaves large jobs to the other routes.
    """
    request = Request(assumption(assume), hints or {}, HURRIED if hurried else THOROUGH)
    try:
        solution = engine.solve(question._query, request)
    except NoExactAnswer:
        if not hurried:  # the other routes can pass over an explosion that is too unlikely to change their digits
            require_no_explosion(question.formula, question.world)
        raise
    return Answer(solution.value, "exact", 0.0, question, solution=solution)


def require_values(question: Question, route: str, error: type[NoAnswer]) -> None:
    if names := list(dict.fromkeys(symbol.name for symbol in question._query.parameters)):
        raise error(f"{route} needs a value for {', '.join(names)}. Give one with subs({names[0]}=...).")


def numeric(question: Question) -> Answer:
    require_values(question, "a numeric answer", NoAnswer)
    from procs.numeric.engine import solve

    try:
        with exhaustion_as(Declined):
            value, error = solve(question._query, _closed_form)
    except Declined as reason:
        raise NoAnswer(
            f"there is no numeric answer: {str(reason).rstrip('.') or 'no numeric method fits'}. Call simulate()."
        ) from None
    return Answer(value, "numeric", error, question)


def _closed_form(estimand: Expr, world: World) -> tuple[float, float]:
    try:
        formula = engine.solve(Query(estimand, world), Request(effort=HURRIED, allow_floats=True)).value
    except NoExactAnswer:
        raise Declined from None
    return value_and_error(formula)


@exhaustion_as(NoSimulatedAnswer)
def simulated(question: Question, chosen: Options) -> Answer:
    require_values(question, "a simulation", NoSimulatedAnswer)
    from procs.simulation.estimation import estimate

    result = estimate(question._query, chosen)
    return Answer(result.value, "simulated", result.error, question, chosen.seed, estimate=result, options=chosen)


def deterministic(question: Question) -> Answer:
    """The exact answer, or else the numeric one."""
    if question._query.parameters:
        return exact(question)
    try:
        return exact(question, hurried=True)
    except NoExactAnswer:
        return numeric(question)


def best(question: Question, chosen: Options) -> Answer:
    try:
        return deterministic(question)
    except NoAnswer as refusal:
        if question._query.parameters:
            raise
        try:
            return simulated(question, chosen)
        except NoSimulatedAnswer as second:
            raise NoAnswer(f"{str(refusal).partition(' Call ')[0]} And {second}") from None


def named(method: str | None, chosen: Options) -> Callable[[Question], Answer]:
    """The route of that name; with none, the best."""
    choices: dict[str | None, Callable[[Question], Answer]] = {
        None: lambda question: best(question, chosen),
        "exact": exact,
        "numeric": numeric,
        "simulated": lambda question: simulated(question, chosen),
    }
    if method not in choices:
        raise ModelError(f"there is no method {method!r}. Choose from: exact, numeric, simulated.")
    return choices[method]
