"""Reading a spec file, and checking its shape."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import attrs

from procs.errors import SpecError, suggestion
from procs.formulas.numbers import MAX_EXPONENT

MAX_BYTES = 50_000_000
_KEY = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
# tomllib takes memory in the square of a key's parts, and over a hundred bytes for each digit of a number.
_PAST_LIMITS = {
    rf"(?:^|[\[{{,])(?:{_KEY}\.){{100}}": "a key can have at most 100 parts.",
    r"(?<![\w.])[0-9][\w.]{4000}": "a number in a spec can have at most 4,000 digits. Write it as a formula.",
}
METHODS = ("exact", "numeric", "simulated")
_SPELLINGS = {"simulate": "simulated", "simulation": "simulated", "numerical": "numeric"}
_SECTIONS = {
    "title": str,
    "about": str,
    "unknowns": list,
    "parameters": dict,
    "model": dict,
    "define": dict,
    "question": list,
}
_QUESTION = {"text": str, "ask": str, "symbolic": list, "answer": object, "method": str, "set": dict, "simulate": dict}
_KINDS: dict[type, str] = {str: "text in quotes", list: "a list", dict: "a table"}
_RESERVED = {"pi", "oo", "True", "False", "true", "false", "if", "else", "and", "or", "not"}


@attrs.frozen
class Asked:
    ask: str
    text: str = ""
    symbolic: list[str] = attrs.field(factory=list)
    answer: Any = None
    method: str | None = None
    set: dict[str, Any] = attrs.field(factory=dict)
    simulate: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen(eq=False)
class Spec:
    path: Path
    title: str
    about: str
    unknowns: list[str]
    parameters: dict[str, Any]
    models: dict[str, dict[str, Any]]
    definitions: dict[str, Any]
    questions: list[Asked]

    @property
    def names(self) -> list[str]:
        return [*self.unknowns, *self.parameters, *self.models, *self.definitions]


def method_named(name: str) -> str:
    method = _SPELLINGS.get(name.strip().lower(), name.strip().lower())
    if method not in METHODS:
        raise SpecError(f"there is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return method


def load(path: Path) -> Spec:
    document = _document(path)
    _require_shape(document, _SECTIONS, "the spec")
    models = document.get("model", {})
    for name, table in models.items():
        if not isinstance(table, dict):
            raise SpecError(f"[model] has the key {name!r}. Each model needs a name of its own, as in [model.X].")
        if not isinstance(table.get("type"), str):
            raise SpecError(f'[model.{name}] needs a type, such as type = "RandomWalk".')
    questions = [_question(table, number) for number, table in enumerate(document.get("question", []), 1)]
    spec = Spec(
        path,
        document.get("title", ""),
        document.get("about", ""),
        document.get("unknowns", []),
        document.get("parameters", {}),
        models,
        document.get("define", {}),
        questions,
    )
    _require_names(spec.names)
    return spec


def _document(path: Path) -> dict[str, Any]:
    text = _text(path)
    for pattern, limit in _PAST_LIMITS.items():
        if re.search(pattern, text, re.MULTILINE):
            raise SpecError(limit)
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except RecursionError:
        raise SpecError("its lists are nested too deeply.") from None
    except ArithmeticError:
        raise SpecError(f"a number in it is out of range: an exponent can be at most {MAX_EXPONENT:,}.") from None
    except ValueError as error:
        raise SpecError(f"it is not valid TOML: {error}.{_hint(text, str(error))}") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as stream:  # a pipe or a device has no size to ask for
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SpecError(f"a spec can be at most {MAX_BYTES // 10**6} MB.")
        return unicodedata.normalize("NFC", data.decode("utf-8-sig"))  # as labels in data files are
    except OSError as error:
        raise SpecError(f"it cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise SpecError("it is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def _hint(text: str, problem: str) -> str:
    found = re.search(r"line (\d+)", problem)
    line = text.split("\n")[int(found[1]) - 1].strip(" \t") if found else ""
    if re.search("[“”‘’]", line):
        advice = ' Use straight quotes ("), not curly ones.'
    elif line.startswith("```"):
        advice = " Remove the lines of backticks that were copied with it."
    elif re.search("[\u00a0\u2000-\u200b\u202f\u3000]", line):
        advice = " It has a no-break or other special space, as text from a web page does. Type an ordinary one."
    elif line.startswith("[") and "=" not in line:
        advice = " A table is named once; each question begins with [[question]]."
    elif re.search(r"=\s*\d+,\d+\s*$", line):
        advice = " Write a decimal point, not a comma."
    else:
        advice = (
            ' A fraction or a formula goes in quotes, as in p = "1/3", and a decimal starts with a digit, as in 0.5.'
        )
    return f" The line is: {line[:120]}\n{advice.strip()}" if line else ""


def _require_shape(table: Mapping[str, Any], kinds: Mapping[str, type], place: str) -> None:
    for key, value in table.items():
        if key not in kinds:
            raise SpecError(f"{place} has an unknown key {key!r}.{suggestion(key, kinds)}")
        if not isinstance(value, kinds[key]):
            remedy = "written [[question]], with double brackets" if key == "question" else _KINDS[kinds[key]]
            raise SpecError(f"in {place}, {key} must be {remedy}.")


def _question(table: Any, number: int) -> Asked:
    if not isinstance(table, dict):
        raise SpecError("each question is a table that begins with [[question]].")
    _require_shape(table, _QUESTION, f"question {number}")
    if "ask" not in table:
        raise SpecError(f'question {number} needs an ask, such as ask = "P(X[3] > 0)".')
    asked = Asked(**table)
    return asked if asked.method is None else attrs.evolve(asked, method=method_named(asked.method))


def _require_names(names: Iterable[Any]) -> None:
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or name in _RESERVED:
            raise SpecError(
                f"{name!r} cannot be a name. Use letters, digits and _, and none of: {', '.join(sorted(_RESERVED))}."
            )
        if name in seen:
            raise SpecError(f"the name {name} is given twice, among unknowns, parameters, models and definitions.")
        seen.add(name)
