"""Conditions and choices as formula nodes.

sympy's own relations and `Piecewise` rewrite themselves in ways that are wrong here: they lift a case out of
`X[t]`, and turn `not x < 1` into `x >= 1` although x may have no value. These nodes fold numbers and do nothing else.
A condition is a number, 0 or 1. A value that does not exist is `nan`, and every comparison with it is false.
"""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import sympy
from sympy import Expr, S
from sympy.printing.precedence import PRECEDENCE

from procs.formulas.digits import sure_digits
from procs.formulas.sizes import require_moderate

TRUE, FALSE = S.One, S.Zero
STEPS = sympy.floor | sympy.ceiling | sympy.sign  # the functions that are constant between their leaps
# By hash. A `WeakValueDictionary` would run Python code as each node dies, and a Ctrl-C that lands there is dropped.
_NODES: dict[int, weakref.ref[Expr]] = {}


def sign_of(number: Expr) -> int | None:
    """The sign of a formula without symbols; None if it is not real or cannot be told from 0."""
    if number.is_Number:
        return None if number is S.NaN else bool(number.is_extended_positive) - bool(number.is_extended_negative)
    if (value := sure_digits(number, 15, most=1000)) is None:  # a true 0 uses them all, so they are kept few
        return 0 if number.equals(0) else None
    return sign_of(value) if value.is_Number else None


def _order(left: Expr, right: Expr) -> int | None:
    if not (left.is_number and right.is_number):
        return None
    return 0 if left == right else sign_of(left - right)


class Node(sympy.Function):
    """A real-valued function of procs's own."""

    is_extended_real = True
    is_commutative = True
    is_drawn = False  # a draw is known by its arguments, so they may be changed only everywhere at once

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        """Equal nodes are one object, so comparing two formulas never goes below the nodes that they share."""
        node = super().__new__(cls, *arguments, **options)
        if type(node) is not cls:
            return node
        key = hash(node)
        known = _NODES.setdefault(key, weakref.ref(node, functools.partial(_NODES.pop, key)))()
        return known if known == node else node

    @property
    def free_symbols(self) -> set[Expr]:
        """Kept, since sympy would visit a shared branch once for each way to it."""
        if "_symbols" not in vars(self):
            self._symbols = frozenset(super().free_symbols)
        return set(self._symbols)

    def __abs__(self) -> Expr:
        """sympy asks for this to judge a product, and would search the arguments for a sign to take out."""
        return self if self.is_extended_nonnegative else sympy.Abs(self, evaluate=False)

    def _eval_evalf(self, precision: int) -> None:
        return None


class Condition(Node):
    """1 where it holds, and 0 elsewhere."""

    is_integer = True
    is_nonnegative = True
    precedence = PRECEDENCE["Relational"]

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return S.Zero


class Comparison(Condition):
    sign: ClassVar[str]
    test: ClassVar[Callable[[Any, Any], bool]]

    @classmethod
    def eval(cls, left: Expr, right: Expr) -> Expr | None:
        if left is S.NaN or right is S.NaN:
            return FALSE
        order = _order(left, right)
        return None if order is None else (TRUE if cls.test(order, 0) else FALSE)

    @property
    def gap(self) -> Expr:
        """The left side less the right."""
        return self.args[0] - self.args[1]

    def _sympystr(self, printer: Any) -> str:
        if (
            isinstance(self.args[0], Modulo)
            and (self.args[0].args[1], self.args[1]) == (1, 0)
            and self.sign in ("==", "!=")
        ):
            return f"{printer._print(self.args[0].args[0])} is {'whole' if self.sign == '==' else 'not whole'}"
        left, right = (printer.parenthesize(side, self.precedence) for side in self.args)
        return f"{left} {self.sign} {right}"


class Less(Comparison):
    sign, test = "<", operator.lt


class AtMost(Comparison):
    sign, test = "<=", operator.le


class Equal(Comparison):
    sign, test = "==", operator.eq


class Unequal(Comparison):
    sign, test = "!=", operator.ne


class Junction(Condition):
    word: ClassVar[str]
    decisive: ClassVar[Expr]
    precedence = PRECEDENCE["Or"]

    @classmethod
    def eval(cls, *parts: Expr) -> Expr | None:
        flat = dict.fromkeys(piece for part in parts for piece in cls.parts(part))
        if cls.decisive in flat:
            return cls.decisive
        if len(flat) <= 1:
            return next(iter(flat), 1 - cls.decisive)
        return None if tuple(flat) == parts else cls(*flat)

    @classmethod
    def parts(cls, condition: Expr) -> tuple[Expr, ...]:
        """The conditions that this junction would join to give `condition`."""
        if isinstance(condition, cls):
            return condition.args
        return () if condition == 1 - cls.decisive else (condition,)

    def _sympystr(self, printer: Any) -> str:
        return f" {self.word} ".join(printer.parenthesize(part, self.precedence) for part in self.args)


class AllOf(Junction):
    word, decisive = "and", FALSE


class AnyOf(Junction):
    word, decisive = "or", TRUE


class Not(Condition):
    @classmethod
    def eval(cls, condition: Expr) -> Expr | None:
        if condition.is_Number:
            return TRUE if condition.is_zero else FALSE
        return condition.args[0] if isinstance(condition, Not) else None

    def _sympystr(self, printer: Any) -> str:
        return f"not ({printer._print(self.args[0])})"


class Where(Node):
    """The second argument where the first holds, and the third elsewhere."""

    @classmethod
    def eval(cls, condition: Expr, then: Expr, otherwise: Expr) -> Expr | None:
        if condition.is_Number:
            return otherwise if condition.is_zero else then
        if then == otherwise:
            return then
        return condition if then is TRUE and otherwise is FALSE else None

    def _eval_derivative(self, symbol: Expr) -> Expr:
        condition, then, otherwise = self.args
        return Where(condition, then.diff(symbol), otherwise.diff(symbol))

    def _sympystr(self, printer: Any) -> str:
        return f"where({printer.stringify(self.args, ', ')})"


class Select(Node):
    """The option at a position counted from 0: `Select(position, *options)`."""

    @classmethod
    def eval(cls, position: Expr, *options: Expr) -> Expr | None:
        if position.is_Number:
            return options[int(position)] if position.is_Integer and 0 <= position < len(options) else S.NaN
        return options[0] if all(option == options[0] for option in options) else None

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return Select(self.args[0], *(option.diff(symbol) for option in self.args[1:]))

    def _sympystr(self, printer: Any) -> str:
        return f"[{printer.stringify(self.args[1:], ', ')}][{printer._print(self.args[0])}]"


class Extreme(Node):
    direction: ClassVar[int]

    @classmethod
    def eval(cls, *values: Expr) -> Expr | None:
        flat = [piece for value in values for piece in (value.args if isinstance(value, cls) else (value,))]
        if S.NaN in flat:
            return S.NaN
        best, others = -cls.direction * S.Infinity, {}
        for value in flat:
            order = _order(value, best)
            if order is None:
                others[value] = value
            elif order == cls.direction:
                best = value
        if best == cls.direction * S.Infinity or not others:
            return best
        kept = (*others, *([] if best.is_infinite else [best]))
        return kept[0] if len(kept) == 1 else None if kept == values else cls(*kept)

    def as_where(self) -> Expr:
        first, rest = self.args[0], self.func(*self.args[1:])
        return Where(Less(first, rest) if self.direction < 0 else Less(rest, first), first, rest)

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return self.as_where().diff(symbol)

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__.lower()}({printer.stringify(self.args, ', ')})"


class Minimum(Extreme):
    direction = -1


class Maximum(Extreme):
    direction = 1


class Modulo(Node):
    """Python's `%`: the remainder has the sign of the divisor."""

    @classmethod
    def eval(cls, value: Expr, divisor: Expr) -> Expr | None:
        if value.is_number and divisor.is_number:
            if not (ratio := value / divisor).is_Rational:
                require_moderate(ratio, "a number that is divided with a remainder")
            return value - divisor * sympy.floor(ratio) if divisor else S.NaN
        return S.Zero if divisor == 1 and value.is_integer and not value.has(Node) else None

    def _eval_derivative(self, symbol: Expr) -> Expr:
        value, divisor = self.args
        return value.diff(symbol) - divisor.diff(symbol) * sympy.floor(value / divisor)

    def _sympystr(self, printer: Any) -> str:
        return "({} % {})".format(*(printer.parenthesize(side, PRECEDENCE["Mul"]) for side in self.args))


class Bracketed(Node):
    """Its argument, which sympy cannot then multiply out, or merge into a sum."""


class Point(Node):
    """The coordinates of a state with several."""

    def _sympystr(self, printer: Any) -> str:
        return f"[{printer.stringify(self.args, ', ')}]"


class Lookup(Node):
    """The item of an array at a position counted from 0: `Lookup(Payload(Column), position)`."""

    @classmethod
    def eval(cls, column: Expr, position: Expr) -> Expr | None:
        return column.content.item(int(position)) if position.is_Integer else None

    def _sympystr(self, printer: Any) -> str:
        column, position = self.args
        return str(column) if getattr(position, "is_index", False) else f"{column}[{printer._print(position)}]"

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return S.Zero


class Call(Node):
    """A Python callable that could not be traced, applied to formulas: `Call(Payload(function), *arguments)`."""

    @property
    def draws_its_own(self) -> bool:
        """Whether the callable makes random numbers."""
        return bool(self.args[0].content.is_random)

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[0]}({printer.stringify(self.args[1:], ', ')})"


def is_constant(formula: Expr) -> bool:
    """Whether it is a number that sympy can evaluate."""
    return bool(formula.is_number) and not formula.has(Node)


def is_condition(formula: Expr) -> bool:
    return isinstance(formula, Condition) or formula is TRUE or formula is FALSE


def truth(formula: Expr) -> Expr:
    """The condition that `formula` is not 0."""
    return formula if is_condition(formula) else Unequal(formula, 0)


def opposite(condition: Expr) -> Expr:
    """`not condition`, pushed down to the comparisons. Right only where every side has a value."""
    if isinstance(condition, Junction):
        return (AnyOf if isinstance(condition, AllOf) else AllOf)(*map(opposite, condition.args))
    if isinstance(condition, Less | AtMost):
        return (AtMost if isinstance(condition, Less) else Less)(*reversed(condition.args))
    if isinstance(condition, Equal | Unequal):
        return (Unequal if isinstance(condition, Equal) else Equal)(*condition.args)
    return Not(condition)


def is_whole(formula: Expr) -> Expr:
    return Equal(Modulo(formula, 1), 0)


def components(formula: Expr) -> tuple[Expr, ...]:
    return formula.args if isinstance(formula, Point) else (formula,)
