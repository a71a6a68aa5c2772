"""The record of a derivation or a description. It holds formulas, and is turned into text only when someone asks."""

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


class Table(NamedTuple):
    """Each cell is a formula or text. The first cell of a row names it. The header may be empty."""

    header: tuple[Any, ...]
    rows: tuple[tuple[Any, ...], ...]


Step = Note | Equation | Section | Table
