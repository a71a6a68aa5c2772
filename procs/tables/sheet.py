"""A text file as a grid of cells."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import os
import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from procs.errors import DataError
from procs.tables.dates import is_date
from procs.tables.numbers import is_number, style_of
from procs.tables.states import ARROW
from procs.tables.texts import Texts, cleaned, coded

MAX_BYTES, MAX_CELLS = 10**9, 10**8
SCANNED_FROM = 2 * 10**6  # below this many bytes, loading the compiled scanner would take longer than it saves
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab")
_SAMPLE_BYTES, _SAMPLE_LINES, _SAMPLE_CELLS = 2**18, 200, 2000
_WRAPPING = re.compile(r"```\w*|sep=.?|#(?!\w).*")

_Grid = tuple[NDArray[np.int32], NDArray[np.int32], Texts]


@attrs.frozen(eq=False)
class Sheet:
    """The rows that are not empty, padded to one length. `lines` has the line of the file on which each begins."""

    name: str
    codes: NDArray[np.int32]
    lines: NDArray[np.int32]
    texts: Texts
    separator: str  # empty where each line was one sequence, which was cut into its states

    def row(self, row: int) -> list[str]:
        return list(map(self.texts.text, self.codes[row].tolist()))

    def column(self, column: int, rows: Any = slice(None)) -> list[str]:
        return list(map(self.texts.text, self.codes[rows, column].tolist()))

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def rows(self, kept: Any) -> Sheet:
        return attrs.evolve(self, codes=self.codes[kept], lines=self.lines[kept])


def is_path(value: Any) -> bool:
    """A string could also be a formula or a sequence of letters, so it must look like a file's name, or be one."""
    if isinstance(value, str):
        return value.lower().endswith(SUFFIXES) or (not value.isidentifier() and os.path.isfile(value))
    return isinstance(value, os.PathLike)


def read_sheet(path: str | os.PathLike[str], separator: str | None = None) -> Sheet:
    name = os.fspath(path)
    data = _bytes_of(Path(name).expanduser(), name)
    sample = data[:_SAMPLE_BYTES].tobytes().decode(errors="ignore")
    lines = [line for line in re.split("[\r\n]+", sample, maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip()]
    separator = separator or _separator([line for line in lines if not _WRAPPING.fullmatch(line.strip())])
    try:
        grid = _scanned(data, sample, separator, name) if len(data) >= SCANNED_FROM else None
        codes, numbers, texts = grid or _parsed(data, sample, separator, name)
    except csv.Error as error:
        raise DataError(f"{name} cannot be read as a table: {error}.") from None
    if not len(codes):
        raise DataError(f"{name} is empty.")
    return _unwrapped(Sheet(name, codes, numbers, texts, separator))


def _bytes_of(path: Path, name: str) -> NDArray[np.uint8]:
    """Valid UTF-8 that ends in a line feed."""
    try:
        if not path.is_file():
            raise DataError(f"{name} is not a file." if path.exists() else f"there is no file {name}.")
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise DataError(f"{name} is over the limit of {MAX_BYTES // 10**6:,} MB. Pass its data as an array.")
        data = np.empty(size + 1, np.uint8)
        with path.open("rb") as stream:
            size = stream.readinto(data.data[:size])
        data[size] = ord("\n")
        if data[: size + 1].max() > 127:
            str(data.data[:size], "utf-8")
    except OSError as error:
        raise DataError(f"{name} cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise DataError(f"{name} is not UTF-8 text. Save it again as CSV, with the encoding UTF-8.") from None
    return data[len(codecs.BOM_UTF8) * (data[:3].tobytes() == codecs.BOM_UTF8) : size + 1]


def _separator(lines: list[str]) -> str:
    """The first of the usual ones that at least half of the lines have."""
    bare = [re.sub(r'"[^"]*"', "x", line).rstrip() if '"' in line else line.rstrip() for line in lines]
    for separator in "\t;|,":
        if 2 * sum(separator in line for line in bare) >= max(len(bare), 1):
            return " " if separator == "," and _has_commas_in_numbers(bare) else separator
    spaced = [
        line.split() for line in bare if " " in line.strip() and not (is_date(cleaned(line)) or ARROW.search(line))
    ]
    # Labels such as "light rain" have spaces too, but they repeat.
    is_table = len(set(bare)) == len(bare) or sum(is_number(words[-2]) for words in spaced) * 2 >= len(spaced)
    return " " if is_table and 2 * len(spaced) > len(bare) else ","


def _has_commas_in_numbers(lines: list[str]) -> bool:
    """Whether the lines are such as `0,5 0,5`."""
    return 2 * sum(bool(re.search(r"\d,\d+ +-?\d", line)) and ", " not in line for line in lines) > len(lines) and all(
        word.count(",") <= 1 for line in lines[-3:] for word in line.split()
    )


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _parsed(data: NDArray[np.uint8], sample: str, separator: str, name: str) -> _Grid:
    text = str(data.data, "utf-8")
    reader, lengths, ends, last = _reader(text, separator), [], [0], [""]

    def counted(row: list[str]) -> list[str]:
        lengths.append(len(row))
        ends.append(reader.line_num)
        last[:] = row[-1:] or [""]
        return row

    cells, raw = coded(itertools.chain.from_iterable(map(counted, reader)))
    if last[0].endswith("\n") and not text.rstrip().endswith('"'):
        raise DataError(f"{name}, line {ends[-2] + 1}: a quote is opened and never closed.")
    merged, texts = coded(map(cleaned, raw), "")
    codes = padded(merged[cells], lengths, name)
    kept = codes.any(axis=1)
    lines = np.array(ends[:-1], np.int32)[kept] + 1
    return codes[kept], lines, Texts.of(texts, style_of(texts, separator), sample)


def padded(cells: NDArray[np.int32], lengths: list[int], name: str) -> NDArray[np.int32]:
    """Rows of these lengths, made one length with empty cells."""
    codes = _grid(len(lengths), max(lengths, default=0), name)
    codes[np.arange(codes.shape[1]) < np.array(lengths)[:, None]] = cells
    return codes


def _grid(rows: int, width: int, name: str) -> NDArray[np.int32]:
    if rows * width > MAX_CELLS:
        raise DataError(f"{name} has {rows:,} rows of up to {width:,} cells; the limit is {MAX_CELLS:,} cells.")
    return np.zeros((rows, width), np.int32)


def _scanned(data: NDArray[np.uint8], sample: str, separator: str, name: str) -> _Grid | None:
    """As `_parsed`, at the speed of compiled code; None if the file is too irregular."""
    from procs.tables.compiled import scanning

    head = list(itertools.islice(_reader(sample, separator), _SAMPLE_LINES))
    cells = [cell for row in head for cell in row][:-1]
    style = style_of(map(cleaned, cells[-_SAMPLE_CELLS:]), separator)
    rows, width = scanning.count_lines(data), max(map(len, head))
    if len(head) == 1:  # the sample ends inside the first line
        width = int(np.count_nonzero(data[: np.argmax(data == ord("\n"))] == ord(separator))) + 1
    codes = _grid(rows, width, name)
    lines, spans, values = np.empty(rows, np.int32), np.empty((codes.size + 2, 2), np.int32), np.empty(codes.size + 2)
    spans[0], values[0] = 0, np.nan
    mark = ord(style.mark if style.mark != separator else ".")
    rows, entries = scanning.scan(data, ord(separator), mark, codes, lines, spans, values)
    if rows < 0 or mark != ord(style.mark):
        return None

    def text(code: int) -> str:
        return cleaned(str(data.data[spans[code, 0] : spans[code, 1]], "utf-8"))

    def alike(cells: NDArray[np.int32]) -> NDArray[np.bytes_] | None:
        begins, ends = spans[cells].T
        length = int(ends[0] - begins[0])
        if not length or np.any(ends - begins != length):
            return None
        return sliding_window_view(data, length)[begins].view(f"S{length}").ravel()

    return codes[:rows], lines[:rows], Texts(text, values[:entries], style, sample, alike)


def _unwrapped(sheet: Sheet) -> Sheet:
    """Without the comments, code fences and `sep=` lines at either end. A comment as wide as the table is a header."""

    def is_wrapping(row: int) -> bool:
        is_header = sheet.codes.shape[1] > 1 and sheet.codes[row].all()
        return not is_header and _WRAPPING.fullmatch(sheet.texts.text(sheet.codes[row, 0])) is not None

    begin, end = 0, len(sheet.codes)
    while begin < end - 1 and is_wrapping(begin):
        begin += 1
    while begin < end - 1 and is_wrapping(end - 1):
        end -= 1
    return sheet.rows(slice(begin, end))
