"""What can be said of a path, as formula nodes.

A *process formula* is over coordinates, the time and `Monitor`s, and has a value at every time.
A *variable formula* is over `Observation`s and draws, and has one value for the whole path.
"""

from __future__ import annotations

from typing import Any, ClassVar

from sympy import Expr, S, oo
from sympy.printing.precedence import PRECEDENCE

from procs.formulas.nodes import FALSE, TRUE, AllOf, AtMost, Condition, Equal, Extreme, Maximum, Minimum, Node
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, rewrite
from procs.laws.draw import Draw


class Monitor(Node):
    """A process that depends on the past of another."""

    method: ClassVar[str]
    is_number = False
    precedence = PRECEDENCE["Atom"]

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return S.Zero

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], 100)}.{self.method}()"


class RunningMax(Monitor):
    method = "running_max"


class Accumulated(Monitor):
    """The integral from 0; in discrete time the sum of the values before the present one."""

    method = "integral"


class Summed(Monitor):
    """The sum of the values at times 1, 2, …, up to and including the present one."""

    method = "sums"


class Marked(Monitor):
    """`Marked(count, mark)`: the total of a fresh mark for each event of a count."""

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], 100)}.compound({printer._print(self.args[1])})"


class Previous(Monitor):
    """`Previous(process, initial)`: the value before the latest step or jump, and `initial` until there is one."""

    method = "previous"


class LastEvent(Monitor):
    """The time of the latest event of a count, and 0 until there is one."""

    is_extended_nonnegative = True

    def _sympystr(self, printer: Any) -> str:
        count = printer.parenthesize(self.args[0], 100)
        return f"{count}.arrival({count})"


class Stopped(Monitor):
    """`Stopped(process, time)`."""

    @classmethod
    def eval(cls, process: Expr, time: Expr) -> Expr | None:
        return process if time is oo or not contains(process, State | Monitor) else None

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.args[0], 100)}.stop({printer._print(self.args[1])})"


class Reached(Monitor, Condition):
    """Whether a stopping time has come."""

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.args[0])} <= t)"


class Observation(Node):
    """One number read from a path."""

    is_number = False

    def _eval_derivative(self, symbol: Expr) -> Expr:
        return S.Zero


class At(Observation):
    """`At(coordinate or monitor, time)`. It has no value where the time never comes."""

    @classmethod
    def eval(cls, process: Expr, time: Expr) -> Expr | None:
        is_leaf = isinstance(process, State | Monitor) and not isinstance(process, Reached | Stopped)
        return None if is_leaf and time is not oo else at(process, time)

    def _sympystr(self, printer: Any) -> str:
        return "{}[{}]".format(*map(printer._print, self.args))


class InTheLimit(Observation):
    """A coordinate, monitor or the time, in a formula whose limit law is meant."""

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[0])}[oo]"


class First(Observation):
    """`First(condition, after)`: the first time, at or after `after`, at which a process condition holds; else oo."""

    is_extended_nonnegative = True

    @classmethod
    def eval(cls, condition: Expr, after: Expr) -> Expr | None:
        if condition is FALSE or after is oo:
            return oo
        return after if condition is TRUE else None

    def _sympystr(self, printer: Any) -> str:
        condition, after = map(printer._print, self.args)
        test = self.args[0]
        pattern: list[Expr] = []
        while (
            isinstance(test, AllOf)
            and len(test.args) == 2
            and isinstance(test.args[0], Equal)
            and isinstance(test.args[1], Previous)
        ):
            test, pattern = test.args[1].args[0], [test.args[0], *pattern]
        if (
            pattern
            and isinstance(test, Equal)
            and self.args[1] == 0
            and all(one.args[0] == test.args[0] for one in pattern)
        ):
            values = ", ".join(printer._print(one.args[1]) for one in (test, *pattern))
            return f"{printer.parenthesize(test.args[0], 100)}.sees([{values}])"
        return f"first({condition})" if self.args[1] == 0 else f"first({condition}, after={after})"


def at(process: Expr, time: Expr) -> Expr:
    """The variable formula for a process formula at a time."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Observation):
            return node
        if not isinstance(node, State | Monitor):
            return None
        if time is oo:
            return InTheLimit(node)
        if isinstance(node, Stopped):
            return at(node.args[0], S.Zero if 0 in (time, node.args[1]) else Minimum(node.args[1], time))
        if isinstance(node, Reached):
            return AtMost(node.args[0], time)
        return time if node == TIME else At(node, time)

    return rewrite(process, rule)


def is_random(formula: Expr) -> bool:
    return contains(formula, Observation | Draw | State)


def is_late_draw(node: Expr) -> bool:
    """Whether it is a draw that can be made only once a path has been read."""
    return isinstance(node, Draw) and contains(node, Observation)


def is_stopping(time: Expr) -> bool:
    """Whether the form of a time shows that its coming is known when it comes. Draws are known from the start."""
    if isinstance(time, First):
        return is_stopping(time.args[1])
    if isinstance(time, Extreme):
        return all(map(is_stopping, time.args))
    if not contains(time, Observation):
        return not time.is_extended_negative
    if time.is_Add:
        return all(map(is_stopping, time.args))
    factor, rest = time.as_coeff_Mul()
    return bool(factor > 1) and is_stopping(rest)


def no_later(one: Expr, other: Expr) -> bool:
    """Whether their forms show that one time never comes after the other."""
    if one == other or other is oo or (one.is_number and other.is_number and one <= other):
        return True
    if isinstance(other, Minimum):
        return all(no_later(one, part) for part in other.args)
    if isinstance(one, Minimum) and any(no_later(part, other) for part in one.args):
        return True
    awaited = other.args[1:] if isinstance(other, First) else other.args * (other.is_Add or isinstance(other, Maximum))
    return is_stopping(other) and any(no_later(one, part) for part in awaited)


def latest(*times: Expr) -> Expr:
    return Maximum(*(time for time in times if time != 0)) if any(time != 0 for time in times) else S.Zero
