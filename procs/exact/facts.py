"""What is known of the parameters, and what follows from it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy
from sympy import Expr, S

from procs.exact.inequalities import Inequality, contradictory
from procs.formulas.nodes import (
    FALSE,
    TRUE,
    AllOf,
    AtMost,
    Comparison,
    Equal,
    Extreme,
    Junction,
    Less,
    Modulo,
    Not,
    Unequal,
    Where,
    opposite,
    sign_of,
)
from procs.formulas.trees import build, by_name, find, nodes, rewrite
from procs.laws.draw import Draw
from procs.model.monitors import Monitor, Observation

Signs = frozenset[int]
ANY: Signs = frozenset((-1, 0, 1))
_TRUE_FOR = {Less: {-1}, AtMost: {-1, 0}, Equal: {0}, Unequal: {-1, 1}}
_LARGEST_TO_FACTOR = 120  # nodes


class Undecided(Exception):
    """The answer depends on a condition on the parameters. Whoever catches this solves both cases."""

    def __init__(self, condition: Expr) -> None:
        self.condition = condition


class DrawnValue(sympy.Dummy):
    """The value of a draw. It takes all of its range, so nothing may be presumed of it."""


class Facts:
    """`hints` are values of the parameters. They settle nothing but orders and presumptions, which are then noted.

    An answer is claimed only where all that is `assumed` holds. What is `presumed` comes back as a branch.
    """

    def __init__(
        self, known: Iterable[Expr] = (), hints: Mapping[str, Expr] | None = None, assumed: list[Expr] | None = None
    ) -> None:
        self.known: list[Expr] = []
        self.rows: list[Inequality] = []
        self.hints = hints or {}
        self.assumed = [] if assumed is None else assumed
        self.presumed: list[Expr] = []
        self._signs: dict[Expr, Signs] = {}
        for condition in known:
            self.learn(condition)

    def adding(self, *conditions: Expr) -> Facts:
        more = Facts((), self.hints, self.assumed)
        more.known, more.rows, more.presumed = list(self.known), list(self.rows), self.presumed
        for condition in conditions:
            more.learn(condition)
        return more

    def learn(self, condition: Expr) -> None:
        for part in AllOf.parts(opposite(condition.args[0]) if isinstance(condition, Not) else condition):
            if isinstance(part, Not | AllOf) and isinstance(part.args[0], Comparison | Junction):
                self.learn(part)
                continue
            self.known.append(part)
            if isinstance(part, Unequal) and part.gap.is_Mul:
                self.known += [Unequal(factor, 0) for factor in part.gap.args if not factor.is_number]
            if not isinstance(part, Comparison) or any(side.is_infinite for side in part.args):
                continue
            for gap in {part.gap, self._essence(part.gap)}:
                if not isinstance(part, Unequal):
                    self.rows.append(Inequality.of(-gap, isinstance(part, Less)))
                if isinstance(part, Equal):
                    self.rows.append(Inequality.of(gap, False))
            self.rows += self._about(set(find(Extreme, part)))
            self._signs.clear()
        for part in self.known:  # what is not 0, and on one side of it, is strictly there
            if isinstance(part, Unequal) and len(signs := self.signs(part.gap)) == 1 and 0 not in signs:
                row = Inequality.of(min(signs) * self._essence(part.gap), True)
                if row not in self.rows:
                    self.rows.append(row)
                    self._signs.clear()

    @property
    def is_impossible(self) -> bool:
        if any(isinstance(part, Unequal) and self.signs(part.gap) <= {0} for part in self.known):
            return True
        return FALSE in self.known or contradictory(
            self.rows + self._about(set().union(*(row.atoms for row in self.rows)))
        )

    def _essence(self, formula: Expr) -> Expr:
        """A formula with the same sign: without the factors whose own sign is known."""
        factors = sympy.Mul.make_args(_factored(_unwrapped(formula)))
        signs = [self.signs(factor) if len(factors) > 1 else ANY for factor in factors]
        return sympy.Mul(*(min(s) if s in ({1}, {-1}) else _odd_part(f) for f, s in zip(factors, signs, strict=True)))

    def signs(self, formula: Expr) -> Signs:
        """Those that the formula may have."""
        if formula not in self._signs:
            self._signs[formula] = ANY  # while it is being worked out
            signs = self._by_form(formula)
            if len(signs) > 1:
                signs &= self._by_inequalities(formula)
            if len(signs) > 1 and formula.is_Add:
                factored = _factored(formula)
                signs &= self._on_a_box(formula) if factored.is_Add else self.signs(factored)
            if len(signs) > 1 and any(isinstance(k, Unequal) and _proportional(k.gap, formula) for k in self.known):
                signs -= {0}
            self._signs[formula] = signs
        return self._signs[formula]

    def _by_form(self, formula: Expr) -> Signs:
        if formula.is_number:
            sign = sign_of(formula)
            return ANY if sign is None else frozenset([sign])
        if formula.is_Mul:
            return functools.reduce(lambda a, b: frozenset(x * y for x in a for y in b), map(self.signs, formula.args))
        if formula.is_Pow:
            base = self.signs(formula.base)
            if formula.exp.is_Integer:
                return frozenset(s ** abs(int(formula.exp)) for s in base if s or formula.exp > 0) or ANY
            if formula.exp.is_Rational or -1 not in base:
                return frozenset({1} if base == {1} else {0, 1})
        if isinstance(formula, sympy.exp | sympy.erfc):
            return frozenset([1])
        if (plain := _unwrapped(formula)) != formula:
            return self.signs(plain)
        if isinstance(formula, Extreme):
            pick = max if formula.direction > 0 else min
            return functools.reduce(
                lambda a, b: frozenset(map(pick, itertools.product(a, b))), map(self.signs, formula.args)
            )
        if isinstance(formula, Where):
            return self.signs(formula.args[1]) | self.signs(formula.args[2])
        if formula.is_Add and len(formula.args) == 2 and (exponential := self._exponential_less_one(formula)):
            return exponential
        if formula.is_Add and not all(term.as_coeff_Mul()[1].is_Atom for term in formula.args):
            return ANY  # sympy would look for the roots
        stated = (formula.is_extended_negative, formula.is_zero, formula.is_extended_positive)
        return frozenset(sign for sign, possible in zip((-1, 0, 1), stated, strict=True) if possible is not False)

    def _exponential_less_one(self, formula: Expr) -> Signs | None:
        constant, rest = formula.as_coeff_Add()
        scale, rest = rest.as_coeff_Mul()
        base, exponent = rest.as_base_exp()
        if constant != -scale or exponent.is_number or self.signs(base) != {1}:
            return None
        return self.signs(scale * exponent * (base - 1))

    def _about(self, atoms: set[Expr]) -> list[Inequality]:
        """What the form of each atom says of it."""
        rows = []
        for atom in atoms:
            if atom.is_number:
                if not (value := atom.evalf(30)).is_Float:
                    continue
                value = sympy.Rational(str(value))
                rows += [Inequality.of(sign * (atom - value) + abs(value) / 10**25, False) for sign in (-1, 1)]
                continue
            signs = self._by_form(atom)
            rows += [Inequality.of(sign * atom, 0 not in signs) for sign in (-1, 1) if -sign not in signs]
            if isinstance(atom, Draw):
                low, high = atom.support()
                rows += [Inequality.of(gap, False) for gap in (atom - low, high - atom) if not gap.has(S.Infinity)]
            if isinstance(atom, sympy.exp):
                rows += [Inequality.of(s * (atom - 1), False) for s in (-1, 1) if -s not in self.signs(atom.exp)]
            if isinstance(atom, Extreme):
                rows += [Inequality.of(atom.direction * (atom - part), False) for part in atom.args]
            if isinstance(atom, Modulo) and self.signs(atom.args[1]) == {1}:
                rows += [Inequality.of(atom, False), Inequality.of(atom.args[1] - atom, True)]
        return rows

    def _by_inequalities(self, formula: Expr) -> Signs:
        if formula.has(S.Infinity, S.NegativeInfinity, S.NaN):
            return ANY
        atoms = Inequality.of(formula, False).atoms
        rows: list[Inequality] = []
        pending = set(atoms)
        while pending:  # only the rows that are linked to the formula
            found = [row for row in self.rows if row.atoms & pending] + self._about(pending)
            rows += found
            pending = set().union(*(row.atoms for row in found)) - atoms
            atoms |= pending
        signs = set(ANY)
        for sign in (-1, 1):
            if contradictory([*rows, Inequality.of(sign * formula, True)]):
                signs -= {sign, 0} if contradictory([*rows, Inequality.of(sign * formula, False)]) else {sign}
        return frozenset(signs)

    def _on_a_box(self, formula: Expr) -> Signs:
        """A polynomial in probabilities has the sign of its Bernstein coefficients, where they agree."""
        symbols = sorted(formula.free_symbols, key=str)
        if (
            not 0 < len(symbols) <= 4
            or not formula.is_polynomial(*symbols)
            or any(-1 in self.signs(s) for s in symbols)
        ):
            return ANY
        polynomial = sympy.Poly(formula, *symbols)
        if polynomial.is_linear or polynomial.total_degree() > 12:
            return ANY
        bounded = [symbol for symbol in symbols if 1 not in self.signs(symbol - 1)]
        numerator = sympy.fraction(sympy.together(formula.xreplace({s: s / (1 + s) for s in bounded})))[0]
        signs = {sign_of(c) for c in sympy.Poly(numerator, *symbols).coeffs()}
        if len(signs) > 1 or None in signs:
            return ANY
        corners = itertools.product(*([0, 1] if symbol in bounded else [0] for symbol in symbols))
        touches = any(formula.xreplace(dict(zip(symbols, corner, strict=True))) == 0 for corner in corners)
        inside = all(self.signs(s) == {1} and (s not in bounded or self.signs(s - 1) == {-1}) for s in symbols)
        return frozenset({*signs, 0} if touches and not inside else signs)  # type: ignore[arg-type]

    def decide(self, condition: Expr) -> bool | None:
        if condition.is_Number:
            return bool(condition)
        if condition in self.known or opposite(condition) in self.known:
            return condition in self.known
        if isinstance(condition, Not):
            inner = self.decide(condition.args[0])
            return None if inner is None else not inner
        if isinstance(condition, Junction):
            verdicts = [self.decide(part) for part in condition.args]
            decisive = bool(condition.decisive)
            return decisive if decisive in verdicts else None if None in verdicts else not decisive
        if not isinstance(condition, Comparison):
            return None
        if any(side.is_infinite for side in condition.args):
            finite = [side for side in condition.args if not side.is_infinite]
            if any(isinstance(node, Observation) or node.is_infinite or node is S.NaN for node in nodes(*finite)):
                return None
            return bool(condition.func(*(side if side.is_infinite else 0 for side in condition.args)))
        if condition.has(S.NaN):
            return None
        signs, wanted = self.signs(condition.gap), _TRUE_FOR[condition.func]
        return True if signs <= wanted else False if not signs & wanted else None

    def holds(self, condition: Expr) -> bool:
        verdict = self.decide(condition)
        if verdict is not None:
            return verdict
        if isinstance(condition, Where):
            return self.holds(condition.args[2 - self.holds(condition.args[0])])
        if isinstance(condition, Junction):
            return (all if isinstance(condition, AllOf) else any)(map(self.holds, condition.args))
        if isinstance(condition, Not | Unequal):
            return not self.holds(condition.args[0] if isinstance(condition, Not) else opposite(condition))
        if isinstance(condition, Equal) and not condition.has(Modulo):
            factors = [f for f in sympy.Mul.make_args(_factored(condition.gap)) if 0 in self.signs(f)]
            if factors and not _proportional(factors[0], condition.gap):
                return any(self.holds(Equal(factor.as_base_exp()[0], 0)) for factor in factors)
        raise Undecided(self._plain(condition))

    def _plain(self, condition: Expr) -> Expr:
        """The same condition, as a branch should show it."""
        if isinstance(condition, Equal):
            return Equal(plain, 0) if (plain := _unwrapped(condition.gap)) != condition.gap else condition
        if not isinstance(condition, Less | AtMost):
            return condition
        constant, rest = sympy.expand(self._essence(condition.gap)).as_coeff_Add()
        scale, rest = rest.as_content_primitive()
        flipped = rest.could_extract_minus_sign()
        if rest.is_integer and not (constant / scale).is_integer:
            condition, constant, scale = AtMost(*condition.args), sympy.ceiling(constant / scale), S.One
        return condition.func(constant / scale, -rest) if flipped else condition.func(rest, -constant / scale)

    def sign(self, formula: Expr) -> int:
        return 0 if self.holds(Equal(formula, 0)) else 1 if self.holds(Less(0, formula)) else -1

    def hinted(self, condition: Expr) -> bool | None:
        verdict = by_name(self.hints)(condition)
        return bool(verdict) if verdict.is_Number else None

    def _assume(self, condition: Expr) -> None:
        is_a_bound = isinstance(condition, Less | AtMost) and len(condition.free_symbols) == 1
        shown = self._plain(condition) if is_a_bound else condition  # 0 < d, and not 0 < 2·d
        self.learn(condition)
        if shown not in self.assumed:
            self.assumed.append(shown)

    def no_later(self, one: Expr, other: Expr) -> bool:
        """An order for two times or levels. Where they are equal, either order must give the same answer."""
        signs = self.signs(other - one)
        if -1 not in signs or 1 not in signs:
            return -1 not in signs
        verdict = self.hinted(AtMost(one, other))
        if verdict is None:
            return self.holds(AtMost(one, other))
        self._assume(AtMost(one, other) if verdict else Less(other, one))
        return verdict

    @property
    def order(self) -> Callable[[Expr], Any]:
        """A key that sorts times or levels."""
        return functools.cmp_to_key(lambda one, other: -1 if self.no_later(one, other) else 1)

    def presume(self, condition: Expr) -> bool:
        """Take the usual case of a condition first. The others are solved afterwards, as far as they can be."""
        if condition.has(DrawnValue) or self.decide(condition) is not None or self.hinted(condition) is not None:
            return self.grant(condition)
        self.presumed += [self._plain(part) for part in AllOf.parts(condition) if not self.decide(part)]
        self.learn(condition)
        return True

    def grant(self, condition: Expr) -> bool:
        """Take a condition that goes without saying to be true, unless the facts or the hints say otherwise."""
        if condition.has(DrawnValue):
            return self.holds(condition)
        verdict = self.decide(condition)
        if verdict is None:
            verdict = self.hinted(condition) is not False
            self._assume(condition if verdict else opposite(condition))
        return verdict

    def simplify(self, formula: Expr) -> Expr:
        """The formula with each branch and kink that the facts decide taken out."""

        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Observation | Monitor):
                return node
            if not isinstance(node, _DECIDABLE) or find(Observation, node):
                return None
            if isinstance(node, Where):
                test = rewrite(node.args[0], rule)
                if test.is_Number:
                    return rewrite(node.args[2 - (test != 0)], rule)
                return None if test == node.args[0] else rewrite(Where(test, *node.args[1:]), rule)
            return self._folded(build(node.func, *(rewrite(part, rule) for part in node.args)))

        return rewrite(formula, rule)

    def at_infinity(self, formula: Expr) -> Expr:
        """With each power whose exponent is infinite replaced by its limit."""

        def rule(node: Expr) -> Expr | None:
            base, exponent = node.as_base_exp()
            if node.is_Atom or not exponent.has(S.Infinity, S.NegativeInfinity):
                return None
            factor = base ** exponent.xreplace({S.Infinity: S.One, S.NegativeInfinity: S.NegativeOne})
            if self.holds(AtMost(factor, -1)):
                return S.NaN
            return (S.One, S.Infinity, S.Zero)[self.sign(factor - 1)]

        return rewrite(self.simplify(formula), rule)

    def _folded(self, node: Expr) -> Expr:
        if isinstance(node, Comparison):
            verdict = self.decide(node)
            return node if verdict is None else TRUE if verdict else FALSE
        if isinstance(node, Extreme):
            kept = list(node.args)
            for part in node.args:
                if any(other != part and -node.direction not in self.signs(other - part) for other in kept):
                    kept.remove(part)
            return node.func(*kept)
        if isinstance(node, sympy.Abs):
            signs = self.signs(node.args[0])
            return node.args[0] if -1 not in signs else -node.args[0] if 1 not in signs else node
        if isinstance(node, Modulo) and (node.args[0] / node.args[1]).expand().is_integer:
            return S.Zero
        if node.is_Pow and node.base == 0 and self.signs(node.exp) == {1}:
            return S.Zero
        return node


_DECIDABLE = Comparison | Extreme | sympy.Abs | Modulo | Where | sympy.Pow


def _unwrapped(formula: Expr) -> Expr:
    """exp(u) − 1 has the sign of u. log(u) − log(v) has that of u − v, which has a value where u or v is negative."""
    constant, rest = formula.as_coeff_Add()
    if constant != 0 and isinstance(growth := rest / -constant, sympy.exp):
        return -constant * growth.exp
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(formula)]
    if not all(isinstance(rest, sympy.log) and abs(count) == 1 for count, rest in terms):
        return formula
    above, below = (sympy.Mul(*(rest.args[0] for count, rest in terms if count == side)) for side in (1, -1))
    return above - below


def _odd_part(factor: Expr) -> Expr:
    base, exponent = factor.as_base_exp()
    return base if exponent.is_odd else factor


@functools.lru_cache(maxsize=4096)
def _factored(formula: Expr) -> Expr:
    parts = list(itertools.islice(nodes(formula), _LARGEST_TO_FACTOR))
    if len(parts) == _LARGEST_TO_FACTOR or all(term.as_coeff_Mul()[1].is_Atom for term in sympy.Add.make_args(formula)):
        return formula
    if any(
        part.is_infinite or part is S.NaN or (part.is_Pow and part.exp.is_Integer and abs(part.exp) > 50)
        for part in parts
    ):
        return formula
    return over_atoms(sympy.factor, formula)


def over_atoms(routine: Callable[[Expr], Expr], formula: Expr) -> Expr:
    """A routine for rational functions, kept from looking inside anything else."""
    hidden: dict[Expr, Expr] = {}

    def hide(node: Expr) -> Expr | None:
        if node.is_Add or node.is_Mul or node.is_Atom or (node.is_Pow and node.exp.is_Integer):
            return None
        return hidden.setdefault(node, sympy.Dummy())

    return routine(rewrite(formula, hide)).xreplace({dummy: node for node, dummy in hidden.items()})


def _proportional(one: Expr, other: Expr) -> bool:
    one, other = (sympy.expand_mul(side).as_content_primitive()[1] for side in (one, other))
    return one in (other, -other)
