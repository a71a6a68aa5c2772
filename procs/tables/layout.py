"""Finding the columns in a sheet: its header, and its body between the captions and the footnotes."""

from __future__ import annotations

import re

import numpy as np

from procs.errors import DataError, note
from procs.tables.columns import DATES, EMPTY, LABELS, NUMBERS, Column, kind_of
from procs.tables.names import STATE, fits_name
from procs.tables.numbers import is_missing, is_number
from procs.tables.sheet import Sheet, padded, read_sheet
from procs.tables.states import ARROW, is_letters, is_total
from procs.tables.table import Table
from procs.tables.texts import Texts, coded

_MOST_CAPTIONS, _MOST_FOOTNOTES, _HEADER_ROWS = 500, 30, 3
_JUDGED_COLUMNS, _JUDGED_ROWS, _JUDGED_NUMBERS, _WIDEST = 40, 200_000, 2000, 1000
_SUMMARY = re.compile(r"(?i)(mean|average|count|min|max)(imum)?:?")
_UNIT = re.compile(r"[\[(].*")


def table_of(sheet: Sheet, header: bool | None, layout: str | None) -> Table:
    sheet = _cut_again(sheet)
    height, width = sheet.codes.shape
    if layout != "columns" and (height == 1 < width or width > max(height, _WIDEST)):
        return _turned(sheet)
    begin, end = _Rows(sheet).body(header)
    if begin >= end:
        raise DataError(f"{sheet.name} has a header, but no rows of data.")
    columns = [_column(sheet, slice(begin, end), k, names) for k, names in enumerate(_names(sheet, begin))]
    columns = [column for column in columns if column.names or column.cells.any()]
    if len(columns) == 1 and sheet.lines[end - 1] - sheet.lines[begin] not in (end - begin - 1, 2 * (end - begin - 1)):
        before = begin + int(np.argmax(np.diff(sheet.lines[begin:end]) > 1))
        note(f"{sheet.place(before)}: the empty rows after this were skipped, and not read as missing values.")
    return Table(sheet.name, columns, None if sheet.separator else "rows")


def _column(sheet: Sheet, rows: slice, position: int, names: tuple[str, ...] = ()) -> Column:
    title = f'"{names[0]}"' if names else position + 1

    def place(row: int) -> str:
        return sheet.place(rows.start + row) + (f", column {title}" if sheet.codes.shape[1] > 1 else "")

    return Column(sheet.codes[rows, position], sheet.texts, place, names, position)


def _turned(sheet: Sheet) -> Table:
    """A few long rows, as a few columns. Their first cells name them, if those are unlike the rest."""

    def column(row: int, names: tuple[str, ...]) -> Column:
        cells = sheet.codes[row, len(names) :]
        return Column(cells, sheet.texts, lambda k: f"{sheet.place(row)}, cell {k + len(names) + 1}", names, row)

    firsts = sheet.column(0)
    last = column(len(firsts) - 1, (firsts[-1],))
    is_apart = len(set(firsts)) == len(firsts) > 1 and not sheet.texts.where(firsts[-1].__eq__, last.cells).any()
    is_named = kind_of(firsts[-1], sheet.texts.style) not in (last.kind, EMPTY) or is_apart
    return Table(sheet.name, [column(row, (name,) * is_named) for row, name in enumerate(firsts)], "columns")


def _cut_again(sheet: Sheet) -> Sheet:
    """The sheet, if its lines were cut in the middle of numbers, or not between the states of a sequence."""
    width = sheet.codes.shape[1]
    if width == 2 and sheet.separator == "," and _has_cut_numbers(sheet):
        return read_sheet(sheet.name, ";")
    for side in range(min(width, _JUDGED_COLUMNS)):
        sample = sheet.column(side, slice(-_MOST_FOOTNOTES, None))
        if 2 * sum(bool(ARROW.search(text)) for text in sample) >= len(sample):
            if width > 1:
                note(f"{sheet.name}: each path in column {side + 1} counts once. The other columns were not read.")
            return _with_rows(sheet, list(map(ARROW.split, sheet.column(side))))
    longest = max(sheet.column(0, slice(-2, None)), key=len)
    if width == 1 and is_letters(longest):
        letters, lines = set(longest), sheet.column(0)
        return _with_rows(sheet, [list(line) if is_letters(line) or set(line) <= letters else [line] for line in lines])
    return sheet


def _has_cut_numbers(sheet: Sheet) -> bool:
    """Whether two columns are one of numbers such as 2,5: they have one name, or the second has parts such as 05."""
    rows = [sheet.row(row) for row in range(min(len(sheet.codes), _MOST_CAPTIONS))]
    first, *others = (is_number(",".join(filter(None, row))) for row in rows)
    if not all(others) or not any(row[1] for row in rows[1:]):
        return False
    return any(re.match(r"0\d", row[1]) for row in rows) if first else not rows[0][1]


def _with_rows(sheet: Sheet, rows: list[list[str]]) -> Sheet:
    cells, texts = coded((cell for row in rows for cell in row), "")
    codes = padded(cells, list(map(len, rows)), sheet.name)
    return Sheet(sheet.name, codes, sheet.lines, Texts.of(texts, sheet.texts.style), separator="")


class _Rows:
    """Judges a row by the columns of numbers and dates, which a caption does not fit; or by whether its words recur."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.height = sheet, len(sheet.codes)
        self.codes = sheet.codes[:, :_JUDGED_COLUMNS]
        lower = slice(min(self.height // 2, _MOST_CAPTIONS), None)
        kinds = {k: _column(sheet, lower, k).kind for k in range(self.codes.shape[1])}
        self.typed = {k: kind for k, kind in kinds.items() if kind in (NUMBERS, DATES)}

    def body(self, header: bool | None) -> tuple[int, int]:
        begin = next(filter(self._is_sound, range(min(self.height, _MOST_CAPTIONS))), None)
        if begin is None:
            begin = self._below_words(header)
        else:
            while begin and self._is_flawed_data(begin - 1):
                begin -= 1
            has_header = begin > 0 and len(self._words(begin - 1)) >= len(self._words(begin)) - 1
            if not has_header and (self._is_numbered_header(begin) if header is None else header):
                begin += 1
        end = self.height
        while end > max(begin + 1, self.height - _MOST_FOOTNOTES) and self._is_footnote(end - 1):
            end -= 1
        return begin, end

    def _words(self, row: int) -> list[str]:
        return [self.sheet.texts.text(code) for code in self.codes[row].tolist() if code]

    def _words_in(self, rows: slice) -> set[str]:
        """In the first of these rows. Far fewer are read where they have numbers, which seldom repeat."""
        codes = self.codes[rows][: _JUDGED_NUMBERS // self.codes.shape[1] if self.typed else _JUDGED_ROWS]
        return set(map(self.sheet.texts.text, self.sheet.texts.used(codes).tolist()))

    def _fits(self, row: int) -> list[bool]:
        """For each column of numbers or dates that has something in this row, whether that is of its kind."""
        texts = self.sheet.texts
        kinds = {k: kind_of(texts.text(self.codes[row, k]), texts.style) for k in self.typed}
        return [kind == self.typed[k] for k, kind in kinds.items() if kind != EMPTY]

    def _is_sound(self, row: int) -> bool:
        fits = self._fits(row)
        is_lone = len(self._words(row)) == 1 and row + 1 < self.height and not any(self._fits(row + 1))
        return bool(fits) and all(fits) and not (is_lone and self.codes.shape[1] > 1)

    def _is_flawed_data(self, row: int) -> bool:
        fits, words = self._fits(row), self._words(row)
        if not fits:
            is_gap = row > 0 and self.codes.shape[1] == 1
            return is_gap or not self._words_in(slice(row + 1, None)).isdisjoint(words)
        if self.codes.shape[1] == 1 and row:
            return any(map(is_number, words[0].split()))
        return any(fits) and len(words) > 1

    def _is_numbered_header(self, row: int) -> bool:
        """A header such as `id,2019,2020`, or the `,0,1` that pandas writes."""
        numerals = [word for word in self._words(row) if word.isdecimal()]
        steps = set(np.diff(list(map(float, numerals))).tolist())
        if row + 1 == self.height or len(numerals) < min(max(len(self._words(row)) - 1, 1), 3) or len(steps) > 1:
            return False
        if not all(self._fits(row)) or (not self.codes[row, 0] and self.codes[row + 1, 0]):
            return numerals == ["0"] or min(steps, default=0) > 0
        counts_up = min(steps, default=0) > 0 and (len(numerals) > 2 or len(numerals[0]) == 4)
        return counts_up and self._words_in(slice(row + 1, None)).isdisjoint(numerals[-1:])

    def _below_words(self, header: bool | None) -> int:
        """With only labels to go by, captions and the header are the first rows whose words never come again."""
        if header is False:
            return 0
        begin, most = 0, min(self.height - 1, _MOST_FOOTNOTES)
        while begin < most and self._words_in(slice(begin + 1, None)).isdisjoint(self._words(begin)):
            begin += 1
            if self.codes.shape[1] == 1 and self.sheet.lines[begin] == self.sheet.lines[begin - 1] + 1:
                if header is None and not fits_name(word := self._words(begin - 1)[0], STATE):
                    note(
                        f'{self.sheet.place(begin - 1)}: "{word:.40}" was read as a header, since it never comes '
                        "again. If it is a state, say header=False."
                    )
                break
        return max(begin, 1) if header else begin

    def _is_footnote(self, row: int) -> bool:
        fits, words = self._fits(row), self._words(row)
        if not self.typed or not words:
            return False
        if is_total(words[0]) or _SUMMARY.fullmatch(words[0]):
            return words[0] not in self._words_in(slice(row))
        is_text = kind_of(words[0], self.sheet.texts.style) == LABELS and not any(fits)
        is_footnote = is_text and (bool(fits) or len(words) == 1) and words[0] not in self._words_in(slice(row))
        if is_footnote:
            note(f"{self.sheet.place(row)}: {' '.join(words)!r:.60} was skipped, as a footnote.")
        return is_footnote


def _names(sheet: Sheet, begin: int) -> list[tuple[str, ...]]:
    """From the rows just above the body. The one that tells the most columns apart comes first."""
    width, filled = sheet.codes.shape[1], int(np.count_nonzero(sheet.codes[begin]))
    above = (sheet.row(row) for row in range(begin - 1, max(begin - 1 - _HEADER_ROWS, -1), -1))
    rows = [[row[0].removeprefix("#").strip(), *row[1:]] for row in above if any(row[1:]) or filled < 3]
    rows = [["" if is_missing(name) else name for name in row] for row in rows]
    rows.sort(key=lambda row: -len({name for name in row if name and not _UNIT.fullmatch(name)}))
    if rows and all(rows[0][:-1]) and not rows[0][-1] and width > 1 and _has_row_names(sheet, begin):
        rows[0] = ["", *rows[0][:-1]]
    return [tuple(dict.fromkeys(row[k] for row in rows if row[k])) for k in range(width)]


def _has_row_names(sheet: Sheet, begin: int) -> bool:
    """R writes no name above its column of row names."""
    firsts = sheet.column(0, slice(begin, begin + _MOST_CAPTIONS))
    return bool(sheet.codes[begin:, -1].all()) and len(set(firsts)) == len(firsts)
