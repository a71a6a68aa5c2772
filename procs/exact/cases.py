"""A formula for the whole range of the parameters: one branch for each case that a method could not decide, and one for
each special value at which the general formula fails."""

from __future__ import annotations

import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError, TooLarge, Undefined
from procs.exact.binomial_sums import with_central_terms
from procs.exact.facts import Facts, Undecided
from procs.exact.field import Field, simplified
from procs.exact.solver import Solver
from procs.exact.watchdog import within
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AtMost,
    Comparison,
    Equal,
    Less,
    Modulo,
    Node,
    Where,
    is_whole,
    opposite,
)
from procs.formulas.trees import contains, find, linear_parts, nodes, parameters, rewrite, substitute
from procs.model.derivation import Note, Section, Step
from procs.model.messages import NO_VALUE

Values = Mapping[Expr, Expr]
_DEEPEST, _MOST_EXCEPTIONS, _LEAST_POINTS = 8, 60, 8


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
            result = self.with_exceptions(S.NaN, _special_values(solver), solver.facts, fixed, steps, depth)
            if result is S.NaN:
                raise
            return result
        steps += solver.steps
        result = solver.facts.simplify(result)
        result = min(map(tidy, dict.fromkeys([result, with_central_terms(solver.facts, result)])), key=sympy.count_ops)
        if fixed and result.has(S.ComplexInfinity):
            raise Undefined(NO_VALUE)
        solver.nonzero(*_divisors(result, skip=Node))
        return self.with_exceptions(result, _special_values(solver), solver.facts, fixed, steps, depth)

    def both(self, condition: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        results, failures = [], []
        if isinstance(condition, Equal) and (root := _root(condition.gap)):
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
                    raise Declined(f"{str(failure) or 'no method applies'} when {case}") from None
                results.append(S.NaN)
                failures.append(failure)
        if len(failures) == 2:
            raise failures[0]
        for case, special, general in zip(cases, results, reversed(results), strict=True):
            if case not in (condition, opposite(condition)) and not _exception(general, special, case, facts):
                return general
        otherwise, then = results
        if isinstance(then, Where) and then.args[2] == otherwise:
            condition, then = _shortest(AllOf(condition, then.args[0]), facts), then.args[1]
        return Where(opposite(condition), otherwise, S.NaN) if then is S.NaN else Where(condition, then, otherwise)

    def given(self, case: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        equations = [_root(part.gap) if isinstance(part, Equal) else None for part in AllOf.parts(case)]
        if None in equations:
            return self.solve(facts.adding(case), fixed, steps, depth)
        root = {symbol: value for equation in equations for symbol, value in (equation or {}).items()}
        known = Facts([substitute(one, root) for one in facts.known], facts.hints, facts.assumed)
        known = known.adding(*(test for pair in root.items() for test in _stated(*pair)))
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
            if exception := _exception(result, special, case, known):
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
    if isinstance(presumed, Less) and (root := _root(presumed.gap)):
        return [Less(*reversed(presumed.args)), _case_of(root)]
    return [opposite(presumed)]


def _branch(test: Expr, value: Expr, otherwise: Expr) -> Expr:
    """An open range and its end are one branch again if they have one value."""
    if isinstance(test, Less) and isinstance(otherwise, Where):
        end, at_the_end, rest = otherwise.args
        if at_the_end == value and end == _case_of(_root(test.gap) or {}):
            return Where(AtMost(*test.args), value, rest)
    return Where(test, value, otherwise)


def _case_of(root: Values) -> Expr:
    return AllOf(*(Equal(*pair) for pair in root.items()))


def _special_values(solver: Solver) -> Iterator[Expr]:
    """Values of one symbol at which something that was taken not to be 0 is, or may be."""
    formulas = [formula for formula in solver.generic if not contains(formula, sympy.Dummy)]
    for factor in dict.fromkeys(factor for formula in formulas for factor in _factors(formula)):
        symbols = sorted(parameters(factor), key=str)
        root = _root(factor)
        if root is not None and (len(symbols) == 1 or solver.facts.signs(factor) >= {-1, 1}):
            yield from [_case_of(root)] * (0 in solver.facts.signs(factor))
        elif 0 < len(symbols) <= 5:
            # A sum of products of probabilities is 0 only at the edge of their range. Each edge has special values
            # of its own.
            for corner in itertools.product((S.Zero, S.One), repeat=len(symbols)):
                values = dict(zip(symbols, corner, strict=True))
                if factor.xreplace(values) == 0 and 0 in solver.facts.signs(factor):
                    yield from (Equal(*pair) for pair in values.items())
                    yield _case_of(values)
                    break
            else:
                yield from [_case_of(root)] if root is not None and 0 in solver.facts.signs(factor) else []


def _divisors(formula: Expr, skip: Any = ()) -> list[Expr]:
    bases = (node.base for node in nodes(formula, skip=skip) if node.is_Pow and node.exp.is_negative)
    return [base for base in bases if base.is_polynomial() and sympy.count_ops(base) < 40]


def _factors(formula: Expr) -> Iterator[Expr]:
    """Formulas of which one is 0 wherever this one is."""
    field = Field()
    for factor in field.factors(field.element(formula)):
        if factor.is_Pow:
            yield from _factors(factor.base)
        elif not contains(factor, Node):
            yield factor


def _stated(symbol: Expr, value: Expr) -> Iterator[Expr]:
    """What a symbol's own assumptions say of the value that replaces it."""
    if symbol.is_nonnegative:
        yield (Less if symbol.is_positive else AtMost)(0, value)
    if symbol.is_integer and value.is_number:
        yield is_whole(value)


def _root(formula: Expr) -> dict[Expr, Expr] | None:
    """The value of one symbol that makes a formula 0, if it is linear in one."""
    if contains(formula, Modulo):
        return None
    for symbol in sorted(parameters(formula), key=lambda one: (bool(one.is_integer), one.name)):
        line = linear_parts(sympy.expand(formula), [symbol])
        if line is not None and line[0] and (line[0][symbol].is_number or line[1].is_number):
            return {symbol: simplified(-line[1] / line[0][symbol])}
    return None


def _exception(general: Expr, special: Expr, case: Expr, facts: Facts) -> tuple[Expr, Expr] | None:
    """The part of a case in which the general formula does not give the special one, and the right value there."""
    if not isinstance(special, Where):
        return None if _agree(general, special, case, facts) else (case, special)
    test, then, otherwise = special.args
    outside = _exception(general, otherwise, AllOf(case, opposite(test)), facts)
    if outside and all(isinstance(part, Equal) for part in AllOf.parts(test)):
        return case, special
    inside = _exception(general, then, AllOf(case, test), facts)
    return (case, special) if inside and outside else inside or outside


def _shortest(condition: Expr, facts: Facts) -> Expr:
    """Without the parts that follow from the others."""
    parts = list(AllOf.parts(condition))
    for part in AllOf.parts(condition):
        if (others := [other for other in parts if other != part]) and facts.adding(*others).decide(part):
            parts = others
    return AllOf(*parts)


def _agree(general: Expr, special: Expr, case: Expr, facts: Facts) -> bool:
    """Whether the general formula gives the special one, at points on both sides of every condition in the two."""
    root: dict[Expr, Expr] = {}
    for test in AllOf.parts(case):
        if isinstance(test, Equal) and (found := _root(substitute(test.gap, root))):
            root = {symbol: substitute(value, found) for symbol, value in root.items()} | found
    try:
        divisors = [substitute(divisor, root) for divisor in _divisors(general)] if root else []
        there, special, known = (substitute(one, root) for one in (general, special, AllOf(case, *facts.known)))
    except (ModelError, ZeroDivisionError):
        return False
    facts = Facts([known])
    if facts.is_impossible or (special is S.NaN and there in (S.NaN, S.ComplexInfinity)):
        return True
    # Putting in some of the values can cancel a 0/0 that the rest would show.
    if any(divisor != 0 and 0 in facts.signs(divisor) for divisor in divisors):
        return False
    if there == special and 0 not in divisors:
        return True
    tests = find(Comparison, facts.simplify(there), facts.simplify(special))
    unseen = set(itertools.product(tests, (TRUE, FALSE)))
    symbols = [symbol for symbol in parameters(general, special, *root.values()) if symbol not in root]
    for count, point in enumerate(_points(facts.known, symbols)):
        seen = {(test, side) for test, side in unseen if substitute(test, point) is side}
        if seen or count < _LEAST_POINTS:
            point |= {symbol: substitute(value, point) for symbol, value in root.items()}
            if not _are_close(substitute(general, point), substitute(special, point)):
                return False
        unseen -= seen
        if not unseen and count >= _LEAST_POINTS:
            return True
    return False


def _are_close(one: Expr, other: Expr) -> bool:
    """A real number that is written with imaginary ones would not turn into a float, so it does not count."""
    if one == other or not (one.is_finite and other.is_finite) or one.has(sympy.I, S.NaN, S.ComplexInfinity):
        return one == other
    gap = (one - other).evalf(30)
    return bool(gap.is_Number and abs(gap) < 1e-25)


def _points(known: Sequence[Expr], symbols: Sequence[Expr]) -> Iterator[dict[Expr, Expr]]:
    symbols = list(dict.fromkeys([*symbols, *parameters(*known)]))
    chooser = random.Random(0)
    wholes = [sympy.Integer(k) for k in (0, 1, 2, 3, 4, 7, 12, -1, -3)]
    reals = [*wholes, S.Half, *(sympy.Rational(k, 11) for k in (1, 2, 3, 5, 7, 9, 12, 17, -4))]
    condition = AllOf(*known)
    ranges = {s: [v for v in (wholes if s.is_integer else reals) if all(_stated(s, v))] for s in symbols}
    for symbol, values in ranges.items():
        own = AllOf(*(part for part in known if parameters(part) == [symbol]))
        values[:] = [value for value in values if substitute(own, {symbol: value}) is TRUE]
    for _ in range(300 * all(ranges.values())):
        point = {symbol: chooser.choice(values) for symbol, values in ranges.items()}
        if substitute(condition, point) is TRUE:
            yield point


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
