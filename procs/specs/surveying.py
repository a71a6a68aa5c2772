"""What a spec holds, apart from its answers: its processes, and their rules."""

from __future__ import annotations

import contextlib
from typing import Any

import sympy
from sympy import Expr

from procs.display.expressions import written
from procs.display.formulas import shortened
from procs.errors import ProcsError
from procs.formulas.reading import read
from procs.formulas.trees import find
from procs.language.expressions import Expression
from procs.language.facts import listed
from procs.language.process import Process
from procs.language.variables import StoppingTime
from procs.model.derivation import Note, Section
from procs.model.describing import is_sampler, rule
from procs.model.monitors import At
from procs.specs.answering import names_in
from procs.specs.scope import Scope

_STEPS, _SAMPLER_STEPS, _TIME = 50, 500, 10  # how far to sample where a spec names no time
_FEWEST_STEPS = 20
_LONGEST_VALUE = 200  # characters


def processes(scope: Scope) -> dict[str, Process]:
    """Models first, and then definitions."""
    return {name: value for name in scope.spec.names if isinstance(value := scope.value(name), Process)}


def usual_horizon(scope: Scope, process: Process) -> Expr:
    """The latest fixed time that the questions ask about."""
    times: list[Expr] = []
    for asked in scope.spec.questions:
        with contextlib.suppress(ProcsError):
            if isinstance(subject := read(asked.ask, scope), Expression):
                times += (seen.args[1] for seen in find(At, subject.formula) if seen.args[1].is_number)
    if process.world.is_continuous:
        return max(times, default=0) or sympy.Integer(_TIME)
    usual = _SAMPLER_STEPS if is_sampler(process.world) else _STEPS
    return sympy.Integer(max(*times, _FEWEST_STEPS) if times else usual)


def stopped_as_asked(scope: Scope, process: Process) -> Process:
    """Stopped at the first time that the spec defines for it alone, if there is one."""
    for time in map(scope.value, scope.spec.definitions):
        if isinstance(time, StoppingTime) and time.world.behind(time.formula).sources == process.world.sources:
            return process.stop(time)
    return process


def overview(scope: Scope) -> list[tuple[str, Section]]:
    """The parameters, each model under its name, and the definitions. Rules keep the parameters' names if they can."""
    spec, parts = scope.spec, []
    for name in spec.names:
        scope.value(name)
    unknown = [f"{name} is unknown" for name in spec.unknowns if name not in scope.parameters]
    if values := [*(f"{name} = {_as_typed(value)}" for name, value in scope.parameters.items()), *unknown]:
        parts.append(("", Section(Note("Parameters"), (Note("{}", (", ".join(values),)),))))
    symbolic = _in_symbols(scope)
    for name, table in spec.models.items():
        model, title = symbolic.value(name), Note("{} ({})", (name, table["type"]))
        if isinstance(model, Process):
            parts.append((name, Section(title, tuple(rule(model.formula, model.world, names_in(symbolic))))))
        else:
            parts.append((name, Section(title, (Note("{}", (written(model.formula, model.world, model.labels),)),))))
    if definitions := tuple(Note("{} = {}", (name, _as_typed(value))) for name, value in spec.definitions.items()):
        parts.append(("", Section(Note("Definitions"), definitions)))
    return parts


def _in_symbols(scope: Scope) -> Scope:
    """The scope with as many parameters left as symbols as the models allow: all, the single numbers, or none."""
    for kinds in (Expr | list, Expr):
        kept = [name for name in scope.parameters if isinstance(scope.value(name), kinds)]
        with contextlib.suppress(ProcsError):
            symbolic = Scope(scope.spec, scope.parameters, kept)
            for name in scope.spec.models:
                symbolic.value(name)
            return symbolic
    return scope


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{listed(list(map(_as_typed, value)))}]"
    return shortened(str(value), _LONGEST_VALUE)
