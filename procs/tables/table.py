"""Columns side by side, and choosing among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from procs.errors import DataError, listing, suggestion
from procs.tables.columns import Column


class Table(NamedTuple):
    name: str
    columns: list[Column]
    layout: str | None = None  # where its sequences lie, if that is known already

    def column(self, choice: Any, option: str) -> Column:
        """By its name, in any case if need be, or else by its number from 1."""
        text = str(choice).strip()
        tests = (
            lambda column: text in column.names,
            lambda column: text.casefold() in map(str.casefold, column.names),
            lambda column: text == str(column.position + 1),
        )
        for found in filter(None, ([column for column in self.columns if test(column)] for test in tests)):
            if len(found) > 1:
                raise DataError(f'{self.name} has {len(found)} columns called "{text}". Give {option}= its number.')
            return found[0]
        titles = [str(column.title) for column in self.columns]
        raise DataError(f'{self.name} has no column "{text}" for {option}=.{suggestion(text, titles)}')

    def chosen(self, options: Mapping[str, Any], option: str) -> list[Column]:
        """The columns that an option names: none, one, or a list."""
        wanted = options.get(option, [])
        return [self.column(one, option) for one in (wanted if isinstance(wanted, list | tuple) else [wanted])]

    def only(self, candidates: Sequence[Column], what: str, remedy: str = "", option: str = "column") -> Column:
        if not candidates:
            seen = listing(column.title for column in self.columns)
            raise DataError(f"{self.name} has no column that looks like {what}. Choose with {option}=, from {seen}.")
        if len(candidates) > 1:
            seen = listing(column.title for column in candidates)
            raise DataError(
                f"{self.name} has several columns that could be {what}: {seen}. Choose with {option}={remedy}."
            )
        return candidates[0]
