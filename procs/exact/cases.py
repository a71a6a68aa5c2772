"""A formula for the whole range of the parameters: one branch for each case that a method could not decide, and one for
each special value at which the general formula fails."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError, TooLarge, Undefined
from procs.exact.facts import Facts, Undecided
from procs.exact.field import Field, simplified
from procs.exact.solver import Solver
from procs.formulas.nodes import TRUE, AllOf, AtMost, Equal, Less, Modulo, Node, Where, is_whole, opposite
from procs.formulas.trees import contains, linear_parts, nodes, parameters, rewrite, substitute
from procs.model.derivation import Note, Section, Step
from procs.model.messages import NO_VALUE

Values = Mapping[Expr, Expr]
_DEEPEST, _MOST_SPECIAL_VALUES = 8, 40


@attrs.define(eq=False)
class Cases:
    """`attempt` solves the question with some symbols replaced. Where there is no answer the formula is nan."""

    attempt: Callable[[Solver, Values], Expr]
    new_solver: Callable[[Facts], Solver]
    special_values: int = 0

    def solve(self, facts: Facts, fixed: Values, steps: list[Step], depth: int = 0) -> Expr:
        solver, assumed = self.new_solver(facts.adding()), len(facts.assumed)
        try:
            result = self.attempt(solver, fixed)
        except Undecided as doubt:
            if facts.decide(doubt.condition) is not None:
                raise Declined("the sign of a formula in its parameters cannot be told") from None
            if depth > _DEEPEST or not parameters(doubt.condition) or contains(doubt.condition, sympy.Dummy):
                raise Declined("it falls into too many cases") from None
            return self.both(doubt.condition, facts.adding(*facts.assumed[assumed:]), fixed, steps, depth)
        except Undefined:
            result = self.with_special_values(S.NaN, solver, fixed, steps, depth)
            if result is S.NaN:
                raise
            return result
        steps += solver.steps
        result = tidy(solver.facts.simplify(result))
        if fixed and result.has(S.ComplexInfinity):
            raise Undefined(NO_VALUE)
        divisors = (node.base for node in nodes(result, skip=Node) if node.is_Pow and node.exp.is_negative)
        solver.nonzero(*(divisor for divisor in divisors if divisor.is_polynomial() and sympy.count_ops(divisor) < 40))
        return self.with_special_values(result, solver, fixed, steps, depth)

    def both(self, condition: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        results, failures = [], []
        if isinstance(condition, Equal) and (root := _root(condition.gap)):
            condition = Equal(*next(iter(root.items())))
        for case in (opposite(condition), condition):
            own: list[Step] = []
            try:
                results.append(self.given(case, facts, fixed, own, depth + 1))
                steps.append(Section(Note("If {}", (case,)), tuple(own)))
            except (Undefined, Declined) as failure:
                # A case that cannot be solved is left out only if the stated values lie in the other.
                if isinstance(failure, Declined) and facts.hinted(case) is not False:
                    raise Declined(f"{str(failure) or 'no method applies'} when {case}") from None
                results.append(S.NaN)
                failures.append(failure)
        if len(failures) == 2:
            raise failures[0]
        otherwise, then = results
        return Where(opposite(condition), otherwise, S.NaN) if then is S.NaN else Where(condition, then, otherwise)

    def given(self, case: Expr, facts: Facts, fixed: Values, steps: list[Step], depth: int) -> Expr:
        equations = [_root(part.gap) if isinstance(part, Equal) else None for part in AllOf.parts(case)]
        if None in equations:
            return self.solve(facts.adding(case), fixed, steps, depth)
        root = {symbol: value for equation in equations for symbol, value in (equation or {}).items()}
        known = Facts(
            [substitute(one, root) for one in facts.known], facts.hints, facts.assumed if facts.hinted(case) else []
        )
        known = known.adding(*(test for pair in root.items() for test in _stated(*pair)))
        if known.is_impossible:
            raise Undefined("this value is outside the model's range.")
        try:
            return self.solve(
                known, {key: substitute(value, root) for key, value in fixed.items()} | root, steps, depth
            )
        except (ModelError, ZeroDivisionError) as error:
            raise (Declined if isinstance(error, TooLarge) else Undefined)(str(error)) from None

    def with_special_values(self, general: Expr, solver: Solver, fixed: Values, steps: list[Step], depth: int) -> Expr:
        """Each value is solved on the understanding that no earlier one holds, so the earlier ones have priority."""
        facts, solved = solver.facts, []
        for root in _special_values(solver):
            case, known = _case_of(root), solver.facts if len(root) > 1 else facts
            if known.decide(case) is False:
                continue
            self.special_values += 1
            own: list[Step] = []
            try:
                if self.special_values > _MOST_SPECIAL_VALUES or depth > _DEEPEST:
                    raise Declined
                special = self.given(case, known, fixed, own, depth + 1)
            except (Declined, Undefined):
                special = S.NaN
            facts = facts.adding(opposite(case))
            solved.append((root, special, own))
        result, place = general, len(steps)
        for root, special, own in reversed(solved):
            exceptions = _exceptions(result, special, root, solver.facts)
            for test, value in exceptions:
                result = Where(test, value, result)
            if exceptions:
                title = Note("If {}, that formula can fail, so the question is solved afresh", (_case_of(root),))
                steps.insert(place, Section(title, tuple(own)))
        return result


def _case_of(root: Values) -> Expr:
    return AllOf(*(Equal(*pair) for pair in root.items()))


def _special_values(solver: Solver) -> Iterator[Values]:
    """Values of one symbol at which something that was taken not to be 0 is, or may be."""
    formulas = [formula for formula in solver.generic if not contains(formula, Node | sympy.Dummy)]
    for factor in dict.fromkeys(
        factor for formula in formulas for field in [Field()] for factor in field.factors(field.element(formula))
    ):
        symbols = sorted(parameters(factor), key=str)
        root = _root(factor)
        if root is not None and (len(symbols) == 1 or solver.facts.signs(factor) >= {-1, 1}):
            yield from [root] * (0 in solver.facts.signs(factor))
        elif 1 < len(symbols) <= 5:
            # A sum of products of probabilities is 0 only at the edge of their range. Each edge has special values
            # of its own.
            for corner in itertools.product((S.Zero, S.One), repeat=len(symbols)):
                if factor.xreplace(dict(zip(symbols, corner, strict=True))) == 0 and 0 in solver.facts.signs(factor):
                    yield from ({symbol: value} for symbol, value in zip(symbols, corner, strict=True))
                    yield dict(zip(symbols, corner, strict=True))
                    break
            else:
                yield from [root] if root is not None and 0 in solver.facts.signs(factor) else []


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


def _exceptions(general: Expr, special: Expr, root: Values, facts: Facts) -> list[tuple[Expr, Expr]]:
    """The conditions under which the general formula does not give the special one, and the right value for each."""
    case = _case_of(root)
    tests = AllOf.parts(special.args[0]) if isinstance(special, Where) else ()
    if not tests or not all(isinstance(test, Equal) and test.args[0].is_Symbol for test in tests):
        return [] if _agree(general, special, root, facts) else [(case, special)]
    rest = _exceptions(general, special.args[2], root, facts)
    narrower = {**root, **dict(test.args for test in tests)}
    return (
        [(case, special)]
        if any(test == case for test, _ in rest)
        else rest + _exceptions(general, special.args[1], narrower, facts)
    )


def _agree(general: Expr, special: Expr, root: Values, facts: Facts) -> bool:
    """Whether the general formula already gives the special one, as far as several points of the range can tell."""
    try:
        general = facts.simplify(substitute(general, root))
    except (ModelError, ZeroDivisionError):
        return False
    if general == special or (special is S.NaN and general in (S.NaN, S.ComplexInfinity)):
        return True
    points = list(
        itertools.islice(_points([substitute(known, root) for known in facts.known], parameters(general, special)), 8)
    )
    for point in points:
        one, other = substitute(general, point), substitute(special, point)
        if (
            other is not S.NaN
            and one != other
            and not (one.is_finite and other.is_finite and abs((one - other).evalf(30)) < 1e-25)
        ):
            return False
    return bool(points) and special is not S.NaN


def _points(known: Sequence[Expr], symbols: Sequence[Expr]) -> Iterator[dict[Expr, Expr]]:
    symbols = list(dict.fromkeys([*symbols, *parameters(*known)]))
    chooser = random.Random(0)
    wholes = [sympy.Integer(k) for k in (0, 1, 2, 3, 4, 7, 12, -1, -3)]
    reals = [*wholes, *(sympy.Rational(k, 11) for k in (1, 2, 3, 5, 7, 9, 17, -4))]
    condition = AllOf(*known)
    for _ in range(300):
        point = {
            s: chooser.choice([v for v in (wholes if s.is_integer else reals) if all(_stated(s, v))]) for s in symbols
        }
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
