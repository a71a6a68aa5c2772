"""What a process can say of its own drift."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, FormulaError, ModelError, NoExactAnswer, NotAMartingale
from procs.exact import engine
from procs.exact import martingales as proofs
from procs.exact.methods.optional_stopping import hypothesis
from procs.exact.setting import Request
from procs.exact.solver import Solver
from procs.formulas.nodes import Equal, Point, Where
from procs.formulas.numbers import to_sympy
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, parameters, substitute
from procs.laws.lattice import Row
from procs.model.dynamics import World
from procs.model.monitors import Accumulated, at, is_random, is_stopping
from procs.model.system import System

if TYPE_CHECKING:
    from procs.language.process import Process


@attrs.frozen(repr=False)
class Stopping:
    """Whether the optional stopping theorem was proved to apply, so that E M[T] = M[0]; and why."""

    applies: bool
    reason: str

    def _member(self, name: str) -> Any:
        if name not in ("applies", "reason"):
            raise FormulaError(f"optional_stopping() has .applies and .reason, but no .{name}.")
        return getattr(self, name)

    def __bool__(self) -> bool:
        return self.applies

    def __repr__(self) -> str:
        return f"optional stopping {'applies' if self.applies else 'was not shown to apply'}: {self.reason}"


def _proved(
    what: str, task: Callable[[Solver, Expr, World], Any], formula: Expr, process: Process, world: World | None = None
) -> Any:
    if process.labels is not None or isinstance(process.formula, Point):
        raise ModelError(
            "this needs a process whose values are single numbers. Use map(), a condition, or one coordinate."
        )
    try:
        return engine.side_task(task, formula, world or process.world, Request(allow_floats=True))
    except Declined as reason:
        raise NoExactAnswer(f"{what}: {str(reason) or 'no exact method applies'}.") from None


def _drift(process: Process) -> tuple[System, Expr]:
    (system, formula), theirs = _proved("the drift cannot be derived", proofs.drift_of, process.formula, process)
    return system.rewritten(theirs), theirs(formula)


def drift(process: Process) -> Expr:
    system, formula = _drift(process)
    names: dict[Expr, Expr] = {TIME: sympy.Symbol("t")}
    labels = [state.label for state in system.states]
    for k, state in enumerate(system.states):
        suffix = f"_{labels[: k + 1].count(state.label)}" if labels.count(state.label) > 1 else ""
        names[state] = sympy.Symbol(state.label + suffix)
    for row in find(Row, *system.dynamics.formulas):  # a matrix's coordinate is a position; show the state itself
        table, position = row.table, row.parameters[1]
        if table.states is not None and position in names:
            shown = [sympy.Symbol(state) if isinstance(state, str) else state for state in table.states]
            cases, formula = formula, substitute(formula, {position: sympy.Integer(table.size - 1)})
            for k in reversed(range(table.size - 1)):
                formula = Where(
                    Equal(names[position], shown[k]), substitute(cases, {position: sympy.Integer(k)}), formula
                )
    return to_sympy(substitute(formula, names))


def verdict(process: Process) -> proofs.Verdict:
    return _proved("whether this is a martingale cannot be decided", proofs.verdict, process.formula, process)[0]


def require(process: Process) -> None:
    try:
        holds, reason = verdict(process)
    except NoExactAnswer as refusal:
        raise NotAMartingale(str(refusal)) from None
    if not holds:
        raise NotAMartingale(f"this process is not a martingale: {reason}. compensated() takes a drift away.")


def compensated(process: Process) -> Process:
    system, formula = _drift(process)
    total = Accumulated(substitute(formula, system.meanings)) if is_random(formula) else formula * TIME
    return process._of(process.formula - total, process.world)


def classical(process: Process) -> list[Process]:
    linear = compensated(process)
    centred = linear - process._of(at(process.formula, S.Zero), process.world)
    found = [linear, compensated(centred**2)]
    taken = {symbol.name for symbol in parameters(process.formula, *process.world.formulas)}
    theta = sympy.Symbol(next(name for name in ("theta", "theta_1", "theta_2") if name not in taken), real=True)
    tilted = process._of(sympy.exp(theta * process.formula), process.world)
    try:
        system, growth = _drift(tilted)
    except NoExactAnswer:
        return found
    rate = proofs.plainly(sympy.expand(growth / system.outputs[0]))
    if contains(rate, State):
        return found
    decay = sympy.exp(-rate * TIME) if process.world.is_continuous else (1 + rate) ** -TIME
    return [*found, process._of(tilted.formula * decay, process.world)]


def optional_stopping(process: Process, time: Expr, world: World) -> Stopping:
    require(process)
    if not is_stopping(time):
        return Stopping(False, "the time is not a stopping time, or not one of a plain form")
    both = sympy.Tuple(process.formula, time)
    reason, _ = _proved(
        "no hypothesis could be tested",
        lambda solver, pair, world: hypothesis(solver, pair[0], pair[1], world),
        both,
        process,
        world,
    )
    return Stopping(
        reason is not None,
        reason
        or "none of its hypotheses could be proved: a bounded time; a bounded process and a finite time; or a time "
        "with a finite mean and increments of one law",
    )
