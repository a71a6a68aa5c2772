"""Answering and checking the questions of a spec."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.errors import ModelError, NoExactAnswer, ProcsError, SpecError, exhaustion_as
from procs.formulas.numbers import number, to_sympy
from procs.formulas.operations import is_list
from procs.formulas.reading import free_names, read
from procs.formulas.trees import by_name
from procs.language import checks, routes
from procs.language.answers import Answer
from procs.language.checks import AGREE, DISAGREE, Check, Claim
from procs.language.expressions import Expression
from procs.language.martingales import Stopping
from procs.language.process import Process
from procs.language.questions import Question
from procs.laws.draw import Draw
from procs.model.derivation import Step
from procs.model.describing import is_whole_source
from procs.model.monitors import First, Monitor
from procs.model.naming import Names, readable
from procs.simulation.estimate import Options
from procs.specs.format import Asked, Spec
from procs.specs.scope import Scope


@attrs.frozen
class Settings:
    """From the command line. They override those in the spec."""

    values: Mapping[str, Any] = attrs.field(factory=dict)
    method: str | None = None
    seed: int | None = None
    checking: bool = False
    on: Any = None


@attrs.frozen(eq=False)
class Outcome:
    spec: Spec
    asked: Asked
    value: Any = None  # an `Answer`, a formula, a float, a truth value, a label, or a list of those
    formula: Any = None  # the same in the symbols that were asked for
    check: Check | None = None
    message: str | None = None  # why it failed
    names: Names = attrs.field(factory=dict)  # what the spec calls the parts of the derivation

    @property
    def derivation(self) -> list[Step]:
        """Of the formula if there is one, and otherwise of the value; empty if neither is an exact answer."""
        for answer in (self.formula, self.value):
            if isinstance(answer, Answer) and (found := answer.solution):
                return readable(found.steps, found.query.formula, found.query.world, self.names)
        return []


def names_in(scope: Scope) -> Names:
    """The spec's names for the sources, first times, monitors and draws that have been evaluated."""
    names: dict[Expr, str] = {}
    for name in scope.spec.names:
        if isinstance(value := scope.values.get(name), Expression):
            if isinstance(value, Process) and is_whole_source(value.formula, value.world):
                names.setdefault(value.world.behind(value.formula).sources[0].coordinates[0], name)
            elif isinstance(value.formula, First | Monitor | Draw):
                names.setdefault(value.formula, name)
    return names


def outcomes(spec: Spec, settings: Settings) -> Iterator[Outcome]:
    """A fault in the models is raised at once. One in a question is that question's outcome."""
    if not spec.questions:
        raise SpecError('it has no questions. Add one with [[question]] and ask = "...".')

    @functools.cache
    def scope_for(number: int | None, symbolic: tuple[str, ...] = ()) -> Scope:
        own = {} if number is None else spec.questions[number].set
        return Scope(spec, {**own, **settings.values}, symbolic)

    for name in spec.names:
        scope_for(None).value(name)

    def outcome(number: int, asked: Asked) -> Outcome:
        own = number if asked.set else None
        try:
            with exhaustion_as():
                symbolic = scope_for(own, tuple(map(str, asked.symbolic)))
                return _answered(spec, asked, settings, scope_for(own), symbolic)
        except ProcsError as error:
            return Outcome(spec, asked, message=str(error))

    return (outcome(number, asked) for number, asked in enumerate(spec.questions))


def _answered(spec: Spec, asked: Asked, settings: Settings, scope: Scope, symbolic: Scope) -> Outcome:
    method = settings.method or asked.method
    keywords = {key: scope.argument(value) for key, value in asked.simulate.items()}
    given = {"seed": settings.seed, "on": settings.on}
    options = routes.options(**keywords | {name: value for name, value in given.items() if value is not None})
    subject = read(asked.ask, scope)
    value, formula = _solved(subject, method, options), None
    if asked.symbolic and method in (None, "exact"):
        hints = {
            name: known for name in asked.symbolic if isinstance(known := scope.value(name), Expr) and known.is_number
        }
        formula = _solved(read(asked.ask, symbolic), "exact", options, hints)
    outcome = Outcome(spec, asked, value, formula, names={**names_in(scope), **names_in(symbolic)})
    if not settings.checking:
        return outcome
    check = _checked(subject, value, asked.answer, scope, options)
    if formula is not None and not _matches(value, _with_values(formula, scope), scope):
        check = Check(DISAGREE, "the formula does not give this value", None, None)
    return attrs.evolve(outcome, check=check)


def _solved(subject: Any, method: str | None, options: Options, hints: Mapping[str, Expr] | None = None) -> Any:
    if isinstance(subject, Question):
        return routes.exact(subject, hints=hints) if method == "exact" else routes.named(method, options)(subject)
    if isinstance(subject, sympy.MatrixBase | np.ndarray):
        subject = subject.tolist()
    if is_list(subject):
        return [_solved(item, method, options, hints) for item in subject]
    if isinstance(subject, Stopping):
        return subject.applies
    if isinstance(subject, Expression) or not isinstance(subject, bool | int | float | str | Expr):
        kind = getattr(subject, "_noun", "something that is not a value")
        raise ModelError(f"this asks for {kind}. Ask for a number, such as P(X[3] > 0) or E(X[3]).")
    if isinstance(subject, float) and method == "exact":
        raise NoExactAnswer("only a numeric answer was found for this.")
    if subject is sympy.nan or subject is sympy.zoo or (isinstance(subject, Expr) and subject.has(sympy.I)):
        raise ModelError("this has no real value. Look for a division by 0, or the root of a negative number.")
    return to_sympy(subject) if isinstance(subject, Expr) else subject


def plain(value: Any) -> Any:
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Answer) else value


def _with_values(formula: Any, scope: Scope) -> Any:
    if isinstance(formula, list):
        return [_with_values(item, scope) for item in formula]
    formula = plain(formula)
    if not isinstance(formula, Expr):
        return formula
    values = {symbol.name: scope.value(symbol.name) for symbol in formula.free_symbols if scope.defines(symbol.name)}
    return by_name(values)(number(formula))


def _claimed(claim: Any, value: Any, scope: Scope) -> Any:
    """A claim that is a formula may mention the state, as the value does."""
    if not isinstance(claim, str):
        return claim
    state = {symbol.name: symbol for symbol in getattr(plain(value), "free_symbols", ())}
    return read(
        claim,
        scope,
        {
            name: state.get(name, sympy.Symbol(name))
            for name in free_names(claim)
            if name in (*state, "x", "t") and not scope.defines(name)
        },
    )


def _matches(value: Any, claim: Any, scope: Scope) -> bool:
    if isinstance(value, list) or isinstance(claim, list):
        claim = read(claim, scope) if isinstance(claim, str) else claim
        return (
            isinstance(value, list)
            and isinstance(claim, list)
            and len(value) == len(claim)
            and all(_matches(*pair, scope) for pair in zip(value, claim, strict=True))
        )
    if isinstance(value, bool | str) or isinstance(claim, bool):
        return type(value) is bool and value is claim if isinstance(claim, bool) else str(value) == str(claim)
    if isinstance(value, Answer):
        error = value.error * (4.5 if value.estimate else 1)
    else:
        error = 1e-8 * abs(value) if isinstance(value, float) else 0.0
    return Claim.of(_claimed(claim, value, scope)).matches(plain(value), error)


def _checked(subject: Any, value: Any, claim: Any, scope: Scope, options: Options) -> Check | None:
    if isinstance(subject, Question) and not subject._query.parameters:
        if isinstance(claim, list | bool | dict):
            raise ModelError("the answer to this question must be a number, or a formula in quotes.")
        return checks.check(subject, _claimed(claim, value, scope), options, value)
    if claim is None:
        return None
    if _matches(value, claim, scope):
        return Check(AGREE, "the claim matches the answer", None, None)
    return Check(DISAGREE, f"the claim is {_shown(claim)}", None, None)


def _shown(claim: Any) -> str:
    return f"[{', '.join(map(_shown, claim))}]" if isinstance(claim, list) else str(claim)
