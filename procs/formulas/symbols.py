"""The symbols that procs makes for itself, kept apart from the user's parameters."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Callable
from typing import Any, Self

import sympy
from sympy import Expr

_serial = itertools.count(1)


def next_serial() -> int:
    """A number above that of every symbol made so far."""
    return next(_serial)


class Internal(sympy.Symbol):
    """A symbol that cannot clash with a parameter.

    Its name is `serial:nonce:label`. sympy orders terms by name, so the serial number makes that order the
    order of creation, and a seed gives one result in every run. The nonce keeps symbols from another process apart.
    In a symbol for a list of n values, it ends in `*n`.
    """

    @classmethod
    def new(cls, label: str = "x", length: int = 0) -> Self:
        return cls(f"{next_serial():012d}:{secrets.token_hex(6)}{f'*{length}' * bool(length)}:{label}", real=True)

    @classmethod
    def fixed(cls, label: str) -> Self:
        """A symbol that is the same in every process, so that a formula can be sent to another."""
        return cls(f"{0:012d}::{label}", real=True)

    @property
    def length(self) -> int:
        return int(self.name.split(":", 2)[1].partition("*")[2] or 0)

    def as_list(self, length: int) -> Self:
        serial, nonce, label = self.name.split(":", 2)
        return type(self)(f"{serial}:{nonce}*{length}:{label}", real=True)

    def part(self, position: int) -> Self:
        """The symbol for one item of this one."""
        serial, nonce, label = self.name.split(":", 2)
        return type(self)(f"{serial}:{nonce.partition('*')[0]}.{position:06d}:{label}[{position}]", real=True)

    @property
    def serial(self) -> int:
        return int(self.name[:12])

    @property
    def label(self) -> str:
        return self.name.split(":", 2)[2]

    def _sympystr(self, printer: Any) -> str:
        return self.label


class State(Internal):
    """A quantity that changes along a path: a coordinate, a monitor, or the time."""

    @property
    def after(self) -> State:
        """The same quantity at the end of a step."""
        return State(self.name + "'", real=True)


TIME = State.fixed("t")


class Payload(sympy.AtomicExpr):
    """A leaf of a formula that holds data too large, or too foreign, to be a formula itself."""

    is_commutative = True
    is_number = False

    def __new__(cls, content: Any) -> Self:
        leaf = super().__new__(cls)
        leaf.content = content
        return leaf

    def __getnewargs__(self) -> tuple[Any]:
        return (self.content,)

    def _hashable_content(self) -> tuple[Any, ...]:
        return (self.content.identity,)

    def _sympystr(self, printer: Any) -> str:
        return str(self.content)

    @property
    def formulas(self) -> tuple[Expr, ...]:
        """The formulas with parameters that the content holds."""
        return self.content.formulas

    def rewritten(self, change: Callable[[Expr], Expr]) -> Payload:
        return Payload(self.content.rewritten(change)) if self.formulas else self


def is_parameter(node: sympy.Basic) -> bool:
    return node.is_Symbol and not isinstance(node, Internal)
