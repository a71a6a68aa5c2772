"""What every exact method is given: the facts, a way to ask smaller questions, and a record of its steps."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, TooLarge, Undefined
from procs.exact.elimination import Work
from procs.exact.facts import Facts, Undecided
from procs.formulas.nodes import TRUE, Where, opposite
from procs.model.derivation import Equation, Note, Section, Step
from procs.model.dynamics import World
from procs.model.messages import NO_VALUE
from procs.model.monitors import is_random
from procs.model.normal_form import normal_form
from procs.model.query import Mean

Method = Callable[["Solver", Expr, World], Expr]
_DEEPEST = 12


class NotMine(Declined):
    """The question is not of this method's kind at all, so there is no reason worth telling the user."""


class NoOtherWay(Declined):
    """The methods after this one are not to be tried."""


@attrs.define(eq=False)
class Solver:
    facts: Facts
    methods: Sequence[Method]
    effort: float  # the work that one use of a method may take
    may_approximate: bool = False  # whether an integral with no closed form may be a float
    steps: list[Step] = attrs.field(factory=list)
    generic: dict[Expr, None] = attrs.field(factory=dict)  # formulas that were taken not to be 0
    known: dict[tuple[Expr, World], Expr | Declined] = attrs.field(factory=dict)
    work: Work = attrs.field(default=attrs.Factory(lambda self: Work(self.effort), takes_self=True))
    # For all large jobs.
    reserve: Work = attrs.field(default=attrs.Factory(lambda self: Work(self.effort), takes_self=True))
    worth_more: set[Expr] = attrs.field(factory=set)  # the values on which a short try ran out of work
    depth: int = 0

    def note(self, template: str, *items: Any) -> None:
        self.steps.append(Note(template, items))

    def equation(self, left: Any, right: Any, remark: str = "", *items: Any) -> None:
        self.steps.append(Equation(left, right, Note(remark, items) if remark else None))

    @contextlib.contextmanager
    def section(self, title: str, *items: Any) -> Iterator[None]:
        outer, self.steps = self.steps, []
        try:
            yield
            outer.append(Section(Note(title, items), tuple(self.steps)))
        finally:
            self.steps = outer

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        """For side calculations whose results are shown, but not their steps."""
        outer, self.steps = self.steps, []
        try:
            yield
        finally:
            self.steps = outer

    def nonzero(self, *formulas: Expr) -> None:
        """Note what a result takes not to be 0. The question is solved again for the values that make it so."""
        factors = (factor for formula in formulas for factor in sympy.Mul.make_args(formula))
        self.generic |= dict.fromkeys(
            one for one in factors if not one.is_number and not one.as_base_exp()[1].is_negative
        )

    def forget(self, *symbols: Expr) -> None:
        """Single values of a symbol that is integrated out, or passed to a limit, need no case of their own."""
        for formula in [formula for formula in self.generic if formula.has(*symbols)]:
            del self.generic[formula]

    def part(self, value: Expr, world: World) -> Expr:
        """The mean of a smaller question, under a heading of its own."""
        if not is_random(value):
            return value
        with self.section("{}", Mean(value, TRUE)):
            result = self.mean(value, world)
            self.equation(Mean(value, TRUE), result)
        return result

    def mean(self, value: Expr, world: World) -> Expr:
        value = normal_form(value, world)
        if not is_random(value):
            if value is S.NaN:
                raise Undefined(NO_VALUE)
            return value
        key = (value, world.behind(value))
        if key not in self.known:
            self.known[key] = Declined()  # a method that comes round to its own question has failed
            try:
                self.known[key] = self._by_some_method(*key)
            except Declined as refusal:
                self.known[key] = refusal
            except BaseException:
                del self.known[key]
                raise
        result = self.known[key]
        if isinstance(result, Declined):
            raise result
        return result

    def _by_some_method(self, value: Expr, world: World) -> Expr:
        if self.depth > _DEEPEST:
            raise NotMine
        reasons: list[str] = []
        for method in self.methods:
            outer, self.work, self.depth = self.work, Work(self.effort), self.depth + 1
            try:
                with self._on_trial():
                    return self._signed(method(self, value, world))
            except (Declined, TooLarge) as refusal:
                reasons += [reason for reason in str(refusal).rstrip(".").split("; ") if reason]
                if isinstance(refusal, NoOtherWay):
                    break
            finally:
                self.work, self.depth = outer, self.depth - 1
        raise Declined("; ".join(dict.fromkeys(reasons)))

    def _signed(self, mean: Expr) -> Expr:
        """An infinite term swallows the others, in each case of the sign of its factor."""
        finite, signs = [], set()
        for term in sympy.Add.make_args(mean):
            infinity, factor = term.as_coeff_Mul()
            if not infinity.is_infinite:
                finite.append(term)
            elif sign := self.facts.sign(factor):
                signs.add(sign * infinity)
        if len(signs) > 1:
            raise Declined("its terms have infinite means of both signs")
        return signs.pop() if signs else sympy.Add(*finite) if mean.has(S.Infinity, S.NegativeInfinity) else mean

    @contextlib.contextmanager
    def _on_trial(self) -> Iterator[None]:
        """A method that declines leaves nothing behind: no step, no supposition, and no result that rests on one."""
        facts, self.facts = self.facts, self.facts.adding()
        steps, assumed, presumed, known = map(len, (self.steps, facts.assumed, facts.presumed, self.known))
        generic = dict(self.generic)
        try:
            yield
        except (Declined, TooLarge):
            if facts.assumed[assumed:] or facts.presumed[presumed:] or self.generic != generic:
                for key in [key for key, result in list(self.known.items())[known:] if isinstance(result, Expr)]:
                    del self.known[key]
            self.facts = facts
            self.generic.clear()  # in place, since a solver that knows more shares it
            self.generic |= generic
            del self.steps[steps:], facts.assumed[assumed:], facts.presumed[presumed:]
            raise

    def given(self, *conditions: Expr) -> Solver:
        """A solver that knows more. It writes to the same record."""
        return attrs.evolve(self, facts=self.facts.adding(*conditions), known={})

    def by_cases(self, symbols: Sequence[Expr], solve: Callable[[Solver], Expr], depth: int = 0) -> Expr:
        """`solve`, in each case of whatever it needs to know about some symbols of its caller's own."""
        steps = len(self.steps)
        try:
            return solve(self.given())
        except Undecided as doubt:
            if not doubt.condition.has(*symbols):
                raise
            if depth > 5:
                raise Declined("it falls into too many cases") from None
            del self.steps[steps:]
            condition = doubt.condition
        return Where(
            condition,
            *(self.given(case).by_cases(symbols, solve, depth + 1) for case in (condition, opposite(condition))),
        )


def function(name: str, *arguments: Any) -> Expr:
    """An unknown function at a point, for showing in an equation. A string is shown as it is."""
    return sympy.Function(name)(*(sympy.Symbol(one) if isinstance(one, str) else one for one in arguments))
