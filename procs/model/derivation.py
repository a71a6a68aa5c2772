"""The record of how an answer was derived. It holds formulas, and is turned into text only when someone asks."""

from __future__ import annotations

from typing import Any, NamedTuple


class Note(NamedTuple):
    """A sentence. Each {} in it stands for one of the items: a formula, or a user's text."""

    template: str
    items: tuple[Any, ...] = ()


class Equation(NamedTuple):
    left: Any
    right: Any
    remark: Note | None = None


class Section(NamedTuple):
    title: Note
    steps: tuple[Any, ...]


Step = Note | Equation | Section
