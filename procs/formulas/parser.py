"""Formula text to a syntax tree. Nothing here, or after it, hands text to Python or to sympy."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from procs.errors import FormulaError

MAX_LENGTH = 100_000
MAX_NESTING = 100


class Tree(NamedTuple):
    """One of: number, text, name, function, list, dict, call, member, item, choice, comparison, chain, operation."""

    kind: str
    value: Any = None
    children: tuple[Tree, ...] = ()

    def walk(self) -> Iterator[Tree]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?)
      | (?P<name>[^\W\d]\w*)
      | (?P<text>'[^']*'|"[^"]*")
      | (?P<sign>\*\*|//|[<>=!]=|\S)""",
    re.VERBOSE,
)
_SPELLINGS = {"^": "**", "&": "and", "|": "or", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_KEYWORDS = {"if", "else", "and", "or", "not"}

# `&` and `|` bind like `and` and `or`, so `x == 1 & y == 2` means what it seems to.
_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER = range(9)
_BINDING = (
    {"if": _CHOICE, "or": _OR, "and": _AND, "**": _POWER}
    | dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), _COMPARISON)
    | dict.fromkeys(("+", "-"), _SUM)
    | dict.fromkeys(("*", "/", "//", "%"), _PRODUCT)
)


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Tree:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a formula can have at most {MAX_LENGTH:,} characters. Name its parts, or use a list.")
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("")
    return tree


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        word = _SPELLINGS.get(match[0], match[0])
        yield _Token("sign" if word in _KEYWORDS else str(match.lastgroup), word, match.start())
    yield _Token("sign", "", len(text))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_tokens(text))
        self.index = 0
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.index]

    def take(self) -> _Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, sign: str) -> bool:
        found = self.next.text == sign
        self.index += found
        return found

    def expect(self, sign: str) -> None:
        if self.accept(sign):
            return
        if self.next.text == "=":
            raise self.error("write == to compare")
        if self.next.kind in ("name", "number") or self.next.text == "(":
            raise self.error(f"an operator is missing before {self.next.text!r} (a product is written 2*x)")
        raise self.error(f"expected {sign!r}" if sign else f"unexpected {self.next.text!r}")

    def error(self, problem: str) -> FormulaError:
        position = self.next.position
        place = "at its end" if position == len(self.text) else f"at character {position + 1}"
        excerpt = self.text[max(0, position - 60) : position + 60]
        return FormulaError(f"cannot read the formula {excerpt!r} {place}: {problem}.")

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"it is nested more than {MAX_NESTING} deep; give names to its parts")

    def expression(self, weakest: int = _CHOICE) -> Tree:
        depth = self.depth
        self.deeper()
        tree = self.prefixed()
        while (binding := _BINDING.get(self.next.text, -1)) >= weakest:
            tree = self.infix(tree, binding)
        self.depth = depth
        return tree

    def infix(self, left: Tree, binding: int) -> Tree:
        if self.accept("if"):
            condition = self.expression(_OR)
            self.expect("else")
            return Tree("choice", None, (condition, left, self.expression()))
        if self.accept("**"):
            return Tree("operation", "**", (left, self.expression(_SIGN)))
        signs, operands = [], [left]
        while _BINDING.get(self.next.text) == binding:
            signs.append(self.take().text)
            operands.append(self.expression(binding + 1))
        return Tree("comparison" if binding == _COMPARISON else "chain", tuple(signs), tuple(operands))

    def prefixed(self) -> Tree:
        for sign, operation, binding in (("not", "not", _NOT), ("~", "not", _SIGN), ("-", "negative", _SIGN)):
            if self.accept(sign):
                return Tree("operation", operation, (self.expression(binding),))
        return self.expression(_SIGN) if self.accept("+") else self.suffixed(self.atom())

    def suffixed(self, tree: Tree) -> Tree:
        while True:
            if tree.kind in ("name", "member") and self.accept("("):
                tree = self.call(tree)
            elif self.accept("["):
                tree = Tree("item", None, (tree, self.expression()))
                self.expect("]")
            elif self.accept("."):
                if self.next.kind != "name":
                    raise self.error("expected a name after the dot")
                tree = Tree("member", self.take().text, (tree,))
            else:
                return tree
            self.deeper()

    def call(self, function: Tree) -> Tree:
        keywords: list[str | None] = []
        arguments = []
        for _ in self.separated(")"):
            keyword = None
            if self.next.kind == "name" and self.tokens[self.index + 1].text == "=":
                keyword = self.take().text
                self.take()
                if keyword in keywords:
                    raise self.error(f"{keyword}= is given twice")
            keywords.append(keyword)
            arguments.append(self.expression())
        callee = function._replace(kind="function") if function.kind == "name" else function
        return Tree("call", tuple(keywords), (callee, *arguments))

    def separated(self, closing: str) -> Iterator[None]:
        """Pause once for each item of a list with commas."""
        while not self.accept(closing):
            yield
            if not self.accept(","):
                self.expect(closing)
                return

    def atom(self) -> Tree:
        if self.next.kind == "number":
            return Tree("number", Decimal(self.take().text))
        if self.next.kind == "name":
            return Tree("name", self.take().text)
        if self.next.kind == "text":
            return Tree("text", self.take().text[1:-1])
        if self.accept("("):
            items = tuple(self.expression() for _ in self.separated(")"))
            return items[0] if len(items) == 1 else Tree("list", None, items)
        if self.accept("["):
            return Tree("list", None, tuple(self.expression() for _ in self.separated("]")))
        if self.accept("{"):
            entries = []
            for _ in self.separated("}"):
                entries.append(self.expression())
                self.expect(":")
                entries.append(self.expression())
            return Tree("dict", None, tuple(entries))
        raise self.error("a quote is not closed" if self.next.text in ("'", '"') else "expected a number or a name")
