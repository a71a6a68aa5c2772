"""A formula for the whole range of the parameters: one branch for each case that a method could not decide, for each
that it presumed away, and for each special value at which the general formula fails."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError, TooLarge, Undefined
from procs.exact.agreement import exception_to
from procs.exact.binomial_sums import with_central_terms
from procs.exact.facts import Facts, Undecided
from procs.exact.field import simplified
from procs.exact.solver import Solver
from procs.exact.special_values import Values, case_of, divisors_of, root_of, special_values, stated
from procs.exact.watchdog import within
from procs.formulas.nodes import (
    AllOf,
    AtMost,
    Equal,
    Less,
    Node,
    Where,
    opposite,
)
from procs.formulas.trees import contains, find, nodes, parameters, rewrite, substitute
from procs.model.derivation import Note, Section, Step
from procs.model.messages import NO_VALUE
from procs.model.query import Density

_DEEPEST, _MOST_EXCEPTIONS = 8, 60


class _DeclinedInACase(Declined):
    """Its message ends with the case."""


@attrs.define(eq=False)
class Cases:
    """`attempt` solves the question with some symbols replaced. Where there is no answer the formula is nan."""

    attempt: Callable[[Solver, Values], Expr]
    new_solver: Callable[[Facts], Solver]
    deadline: float  # by this thread's clock
    exceptions: int = 0
    is_aside: bool = False  # whether the general formula is already known

    def solve(self, facts: Facts, fixed: Values, steps: list[Step], depth: int = 0) -> Expr:
        own = facts.adding()
        own.presumed = []
        failure = None
        try:
            result = self.as_presumed(own, fixed, steps, depth)
        except Undefined as error:
            result, failure = S.NaN, error
        others = [case for condition in own.presumed for case in _other_cases(condition)]
        result = self.with_exceptions(result, others, facts, fixed, steps, depth)
        if failure is not None and result is S.NaN:
            raise failure
        return result

    def as_presumed(self, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        solver, assumed = self.new_solver(facts.adding()), len(facts.assumed)
        try:
            result = self.attempt(solver, fixed)
        except Undecided as doubt:
            if facts.decide(doubt.condition) is not None:
                raise Declined("the sign of a formula in its parameters cannot be told") from None
            if depth > _DEEPEST or not parameters(doubt.condition) or contains(doubt.condition, sympy.Dummy):
                raise Declined("it falls into too many cases") from None
            known = facts.adding(*facts.assumed[assumed:], *facts.presumed)
            return self.both(doubt.condition, known, fixed, steps, depth)
        except Undefined:
            result = self.with_exceptions(S.NaN, special_values(solver), solver.facts, fixed, steps, depth)
            if result is S.NaN:
                raise
            return result
        steps += solver.steps
        if fixed:  # the values may have made a variable constant, and then it has a density only away from that point
            result = substitute(result, {one: Where(Equal(*one.args, 0), S.NaN, 0) for one in find(Density, result)})
        result = tidy(solver.facts.simplify(result))
        if contains(result, sympy.binomial):
            result = min(result, tidy(with_central_terms(solver.facts, result)), key=sympy.count_ops)
        if fixed and result.has(S.ComplexInfinity):
            raise Undefined(NO_VALUE)
        solver.nonzero(*divisors_of(result, skip=Node))
        return self.with_exceptions(result, special_values(solver), solver.facts, fixed, steps, depth)

    def both(self, condition: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        results, failures = [], []
        if isinstance(condition, Equal) and (root := root_of(condition.gap)):
            condition = Equal(*next(iter(root.items())))
        cases = [_pinned(case, facts) for case in (opposite(condition), condition)]
        for case in cases:
            own: list[Step] = []
            try:
                results.append(self.given(case, facts, fixed, own, depth + 1))
                steps.append(Section(Note("If {}", (case,)), tuple(own)))
            except (Undefined, Declined) as failure:
                # A main case that cannot be solved is left out only if the stated values lie in the other.
                if isinstance(failure, Declined) and not self.is_aside and facts.hinted(case) is not False:
                    link = "and" if isinstance(failure, _DeclinedInACase) else "when"
                    raise _DeclinedInACase(f"{str(failure) or 'no method applies'} {link} {case}") from None
                results.append(S.NaN)
                failures.append(failure)
        if len(failures) == 2:
            raise failures[0]
        for case, special, general in zip(cases, results, reversed(results), strict=True):
            if case not in (condition, opposite(condition)) and not exception_to(general, special, case, facts):
                return general
        otherwise, then = results
        if isinstance(then, Where) and then.args[2] == otherwise:
            condition, then = _shortest(AllOf(condition, then.args[0]), facts), then.args[1]
        return Where(opposite(condition), otherwise, S.NaN) if then is S.NaN else Where(condition, then, otherwise)

    def given(self, case: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        equations = [root_of(part.gap) if isinstance(part, Equal) else None for part in AllOf.parts(case)]
        if None in equations:
            return self.solve(facts.adding(case), fixed, steps, depth)
        root = {symbol: value for equation in equations for symbol, value in (equation or {}).items()}
        known = Facts([substitute(one, root) for one in facts.known], facts.hints, facts.assumed)
        known = known.adding(*(test for pair in root.items() for test in stated(*pair)))
        if known.is_impossible:
            raise Undefined("this value is outside the model's range.")
        try:
            return self.solve(
                known, {key: substitute(value, root) for key, value in fixed.items()} | root, steps, depth
            )
        except (ModelError, ZeroDivisionError) as error:
            raise (Declined if isinstance(error, TooLarge) else Undefined)(str(error)) from None

    def with_exceptions(
        self, general: Expr, cases: Iterable[Expr], facts: Facts, fixed: Values, steps: list[Step], depth: int
    ) -> Expr:
        """Each case is solved on the understanding that no earlier one holds, so the earlier ones have priority."""
        remaining, solved = facts, []
        for case in cases:
            known = facts if isinstance(case, AllOf) else remaining
            if known.decide(case) is not False:
                own: list[Step] = []
                solved.append((case, known, self.aside(case, known, fixed, own, depth + 1), own))
                remaining = remaining.adding(opposite(case))
        result, place = general, len(steps)
        for case, known, special, own in reversed(solved):
            if exception := exception_to(result, special, case, known):
                title = Note("If {}, that formula can fail, so the question is solved afresh", (case,))
                steps.insert(place, Section(title, tuple(own)))
                result = _branch(_shortest(exception[0], facts), exception[1], result)
        return result

    def aside(self, case: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        """It may take half of the time that is left, so that the general formula is never lost for its sake."""
        self.exceptions += 1
        was_aside, self.is_aside = self.is_aside, True
        if not facts.hints:  # what goes without saying in this case need not hold in the others
            facts = Facts(facts.known)
        try:
            if self.exceptions > _MOST_EXCEPTIONS or depth > _DEEPEST:
                raise Declined
            seconds = (self.deadline - time.thread_time()) / 2
            return within(seconds, lambda: self.given(case, facts, fixed, steps, depth))
        except Declined:
            steps[:] = [Note("No formula was found for this case. Put its values in first, with subs.")]
        except Undefined:
            steps[:] = [Note("There is no answer in this case.")]
        finally:
            self.is_aside = was_aside
        return S.NaN


def _pinned(case: Expr, facts: Facts) -> Expr:
    """A count that is below 1 is 0, and that value can be put in."""
    symbols = parameters(case)
    is_zero = len(symbols) == 1 and isinstance(case, Less | AtMost) and facts.adding(case).decide(Equal(*symbols, 0))
    return Equal(*symbols, 0) if is_zero else case


def _other_cases(presumed: Expr) -> list[Expr]:
    """The end of an open range is a case of its own, so that its value can be put in."""
    if isinstance(presumed, Less) and (root := root_of(presumed.gap)):
        return [Less(*reversed(presumed.args)), case_of(root)]
    return [opposite(presumed)]


def _branch(test: Expr, value: Expr, otherwise: Expr) -> Expr:
    """An open range and its end are one branch again if they have one value."""
    if isinstance(test, Less) and isinstance(otherwise, Where):
        end, at_the_end, rest = otherwise.args
        if at_the_end == value and end == case_of(root_of(test.gap) or {}):
            return Where(AtMost(*test.args), value, rest)
    return Where(test, value, otherwise)


def _shortest(condition: Expr, facts: Facts) -> Expr:
    """Without the parts that follow from the others."""
    parts = list(AllOf.parts(condition))
    for part in AllOf.parts(condition):
        if (others := [other for other in parts if other != part]) and facts.adding(*others).decide(part):
            parts = others
    return AllOf(*parts)


def tidy(formula: Expr) -> Expr:
    """The shortest of a few equal forms."""
    if formula.is_Atom or isinstance(formula, Where):
        return Where(formula.args[0], *map(tidy, formula.args[1:])) if formula.args else formula
    if isinstance(formula, sympy.Function) and not isinstance(formula, Node) and len(formula.args) > 3:
        return formula.func(*map(tidy, formula.args))
    if len(list(itertools.islice(nodes(formula), 3000))) == 3000:
        return formula
    formula = rewrite(formula, _one_base)
    forms = [formula, simplified(formula)]
    if sympy.count_ops(forms[1]) < 120 and not any(
        part.is_Pow and part.exp.is_Integer and abs(part.exp) > 12 for part in nodes(forms[1])
    ):
        expanded = sympy.expand(forms[1], power_base=False, log=False, deep=not contains(formula, Node | sympy.erfc))
        forms += [expanded, simplified(expanded)]
    return min(forms, key=sympy.count_ops)


def _one_base(node: Expr) -> Expr | None:
    """(3/5)**(2*n) as (9/25)**n, so that it can be added to its like."""
    if node.is_Pow and node.base.is_Rational and node.base > 0 and not node.exp.is_number:
        shift, rest = node.exp.as_coeff_Add()
        count, rest = rest.as_coeff_Mul()
        if count.is_Integer and shift.is_Integer and max(abs(count), abs(shift)) < 64:
            return node.base**shift * (node.base**count) ** rest
    return None
