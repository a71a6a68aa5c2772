"""Solving a question with symbols in place of values that were read from a path."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping

from sympy import Expr

from procs.errors import Declined
from procs.exact.facts import DrawnValue
from procs.exact.invariants import reachable
from procs.exact.solver import Solver
from procs.formulas.nodes import AtMost, Equal
from procs.formulas.trees import substitute
from procs.model.dynamics import World
from procs.model.lowering import lower_processes
from procs.model.monitors import Accumulated, At, InTheLimit


def stand_in(solver: Solver, seen: Expr, world: World) -> Expr:
    """For a value or a time: a symbol that knows whether it is whole, and whether it can be negative."""
    if isinstance(seen, At | InTheLimit):
        is_whole, is_not_negative = _range_of(solver, seen.args[0], world)
    else:
        is_whole, is_not_negative = not world.behind(seen).is_continuous, True
    name = "y" if isinstance(seen, At | InTheLimit) else "u"
    return DrawnValue(name, real=True, integer=is_whole or None, nonnegative=is_not_negative or None)


def _range_of(solver: Solver, process: Expr, world: World) -> tuple[bool, bool]:
    if isinstance(process, Accumulated):
        is_whole, is_not_negative = _range_of(solver, process.args[0], world)
        return is_whole and not world.behind(process).is_continuous, is_not_negative
    with contextlib.suppress(Declined):
        system = lower_processes([process], world).without_unused()
        known, (formula,) = reachable(solver.facts, system), system.outputs
        return bool(substitute(formula, known.stand_ins).is_integer), known.proves(AtMost(0, formula))
    return False, False


def in_terms_of(solver: Solver, stand_ins: Mapping[Expr, Expr], solve: Callable[[Solver], Expr], world: World) -> Expr:
    """What `solve` finds in each case of the symbols, as a formula in the values that they stand for."""
    back = {symbol: seen for seen, symbol in stand_ins.items()}
    mean = solver.by_cases(list(back), solve)
    edges = [substitute(formula, back) for formula in solver.generic if formula.has(*back)]
    solver.forget(*back)
    with solver.quietly():
        if any(solver.mean(Equal(edge, 0), world) != 0 for edge in edges):
            raise Declined("its formula needs special cases for some values that are read from the path")
    return substitute(mean, back)
