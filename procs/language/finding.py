"""`find`: the values of a parameter that make something so."""

from __future__ import annotations

from typing import Any

import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError, NoExactAnswer, suggestion
from procs.exact import engine
from procs.exact import martingales as proofs
from procs.exact.setting import THOROUGH, Request
from procs.exact.solver import Solver
from procs.exact.watchdog import within
from procs.formulas.nodes import AllOf, Comparison, Equal, Where
from procs.formulas.numbers import number, to_float, to_sympy
from procs.formulas.trees import by_name, parameter_names
from procs.formulas.trees import find as find_nodes
from procs.language import martingales, routes
from procs.language.process import Process
from procs.language.questions import Question
from procs.language.searching import crossings, satisfying
from procs.model.dynamics import World

_HIGHEST_POWER = 200  # factoring a polynomial cannot be interrupted


def find(
    name: Any, equation: Any = None, *, martingale: Any = None, between: Any = None, among: Any = None
) -> list[Any]:
    """The real values of a parameter, ascending, that satisfy `question == value` or make a process a martingale.

    They are exact. With `between=(low, high)`, an equation is solved in floats instead, and needs no closed form.
    With `among=values`, each of those is tried, and the equation may be an inequality.
    """
    name = str(name)
    subject = equation if martingale is None else martingale
    kind = Equal if among is None else Comparison
    is_equation = isinstance(equation, Question) and isinstance(equation.formula, kind) and martingale is None
    if not is_equation and not (equation is None and isinstance(martingale, Process)):
        raise ModelError(
            "write find('p', P(...) == 1/2), or find('c', martingale=process). For an inequality, list the values to "
            "try, as in find('n', P(...) >= 0.99, among=range(1, 100))."
        )
    if (between is not None) + (among is not None) > is_equation:
        raise ModelError("give between= or among=, not both; and neither goes with martingale=.")
    names = parameter_names(subject.formula, *subject.world.behind(subject.formula).formulas)
    if name not in names:
        raise ModelError(f"there is no parameter {name!r} without a value here.{suggestion(name, names)}")
    if among is not None:
        return satisfying(name, equation, among)
    if between is not None:
        return crossings(name, Question(equation.formula.gap, equation.world), between)
    try:
        values = within(THOROUGH.seconds, lambda: (_solutions if is_equation else _fair_values)(name, subject))
    except Declined as reason:
        remedy = " To search in floats, give between=(low, high)." * is_equation
        raise NoExactAnswer(f"find() cannot list the values of {name}: {reason}.{remedy}") from None
    return sorted(set(values), key=lambda value: to_float(value) if value.is_number else 0)


def _allowed(subject: Any, name: str, value: Expr) -> Any:
    """The subject with that value, or None if the model forbids it."""
    try:
        return subject.subs(**{name: value})
    except ModelError:
        return None


def _solutions(name: str, equation: Question) -> list[Expr]:
    try:
        solved = routes.exact(Question(equation.formula.gap, equation.world))
    except NoExactAnswer:
        raise Declined("its question has no exact answer") from None
    whole = gap = number(solved.value)
    assumed = AllOf(*solved.solution.assumptions) if solved.solution else S.One
    candidates: list[Expr] = []
    while (branch := next(iter(find_nodes(Where, gap)), None)) is not None:
        test, then = branch.args[0], gap.xreplace({branch: branch.args[1]})
        candidates += _real_roots(test.gap if isinstance(test, Equal) else then, name)
        gap = gap.xreplace({branch: branch.args[2]})
    kept = []
    for value in [*candidates, *_real_roots(gap, name)]:
        if _allowed(equation, name, value) is not None and by_name({name: value})(assumed) != 0:
            miss = by_name({name: value})(whole)
            if miss == 0 or (abs(to_float(miss.evalf(60))) < 1e-40 if miss.is_number else sympy.simplify(miss) == 0):
                kept.append(value)
    return kept


def _fair_values(name: str, process: Process) -> list[Expr]:
    def first_obstacle(solver: Solver, formula: Expr, world: World) -> Expr:
        system, drift = proofs.drift_of(solver, formula, world)
        return S.Zero if drift == 0 else next((value for _, value in proofs.witnesses(solver, system, drift)), S.Zero)

    obstacle, theirs = engine.side_task(first_obstacle, process.formula, process.world, Request())
    trials = ((value, _allowed(process, name, value)) for value in _real_roots(theirs(obstacle), name))
    return [value for value, trial in trials if trial is not None and martingales.verdict(trial).holds]


def _real_roots(formula: Expr, name: str) -> list[Expr]:
    x = sympy.Dummy(real=True)
    formula = to_sympy(by_name({name: x})(formula))
    if formula == 0:
        raise Declined("a whole range of values does it")
    if not formula.has(x):
        return []
    if formula.is_rational_function(x):
        if any(node.base.has(x) and abs(node.exp) > _HIGHEST_POWER for node in find_nodes(sympy.Pow, formula)):
            raise Declined(f"its equation has a power above {_HIGHEST_POWER}")
        polynomial = sympy.Poly(sympy.numer(sympy.together(formula)), x)
        if all(coefficient.is_Rational for coefficient in polynomial.coeffs()):
            return polynomial.real_roots()
    roots = within(5, lambda: sympy.solveset(formula, x, S.Reals))
    if isinstance(roots, sympy.Intersection | sympy.Complement):  # a candidate list, less what it may not be
        roots = next((part for part in roots.args if isinstance(part, sympy.FiniteSet)), roots)
    if not isinstance(roots, sympy.FiniteSet) and roots is not S.EmptySet:
        raise Declined("its equation has no closed-form solution")
    return [root for root in roots if root.is_real is not False]
