"""Formulas that hold lists, as loops. The code is as long for ten thousand items as for thirty."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from sympy import Expr

from procs.compiling import intrinsics, ordering
from procs.compiling.emitter import NAMES, Emitter, Inputs, indented
from procs.formulas.grain import Grain
from procs.formulas.lists import Index, Item, Listing, Passed, Ranked, Total, length_of
from procs.formulas.nodes import Lookup

LOOP_NAMES: dict[str, Any] = NAMES | {
    "add_in_any_order": intrinsics.add_in_any_order,
    "ranked": ordering.ranked,
    "picked": ordering.picked,
}
CALLBACK_COST = 1500  # nanoseconds, with room for what the callable itself does
Leaves = Callable[[Any, Expr], str | None]


class ListEmitter(Emitter):
    """`kept` gives the address of a list that must stay in memory (a state, or draws), or None for any other."""

    def __init__(
        self, inputs: Inputs, grain: Grain, leaves: Leaves, prefix: str, kept: Leaves = lambda emitter, node: None
    ) -> None:
        super().__init__(inputs, grain, leaves, prefix)
        self.kept, self.addresses = kept, dict[Expr, str | None]()
        self.extra_cost = 0.0  # of the loops, beyond one turn of each

    @property
    def cost(self) -> float:
        """Of the lines so far, in nanoseconds on a typical core."""
        return 0.2 + self.extra_cost + _cost_of(self.lines, self.is_scalar or bool(self.extra_cost))

    def compute(self, node: Expr) -> str:
        if isinstance(node, Passed):
            return self.named(f"np.float64({self.stored(node.args[0])})")
        if not isinstance(node, Total | Ranked | Item):
            return super().compute(node)
        items, length = node.args[0], length_of(node.args[0])
        if isinstance(node, Total):
            total = self.named("0.0")
            self.loop(items, lambda value, _: f"{total} = add_in_any_order({total}, {value})")
            return total
        position = self.number(node.args[1])
        if isinstance(node, Ranked):
            self.extra_cost += 4 * length
            return self.named(f"ranked({self.stored(items)}, {self.count(length)}, {position})")
        last = self.inputs.scalar(("last", length), lambda: length - 1)
        item = f"load({self.address(items)}, position_in({position}, {last}))"
        return self.named(f"choose((0.0 <= {position}) & ({position} <= {last}), {item}, np.nan)")

    def count(self, length: int) -> str:
        return self.inputs.scalar(("count", length), lambda: length, "np.int64")

    def block(self, prefix: str) -> ListEmitter:
        """For a block inside this one."""
        inner = ListEmitter(self.inputs, self.grain, self.leaves, prefix, self.kept)
        inner.numbers, inner.tests, inner.addresses = dict(self.numbers), dict(self.tests), dict(self.addresses)
        inner.is_diffuse = self.is_diffuse
        return inner

    def loop(self, items: Expr, use: Callable[[str, str], str]) -> None:
        """`use` is given the names of an item and of its position."""
        inner = Turn(self, self.named("0"))
        body = use(inner.number(items), inner.turn)
        self.lines += [
            f"for {inner.turn} in range({self.count(length_of(items))}):",
            *indented([*inner.lines, body]),
        ]
        self.extra_cost += length_of(items) * inner.cost

    def known_address(self, items: Expr) -> str | None:
        if items not in self.addresses:
            self.addresses[items] = None  # the loop that fills it must work it out
            self.addresses[items] = self.kept(self, items)
        return self.addresses[items]

    def address(self, items: Expr) -> str:
        address = self.addresses[items] = self.known_address(items) or self.stored(items)
        return address

    def stored(self, items: Expr) -> str:
        """The address of a new copy."""
        address = self.inputs.reserve(length_of(items))
        self.copy(items, lambda value, position: f"store({address}, {position}, {value})")
        return address

    def copy(self, items: Expr, put: Callable[[str, str], str]) -> None:
        if isinstance(items, Listing):
            self.lines.extend([put(self.number(item), str(position)) for position, item in enumerate(items.args)])
        else:
            self.loop(items, put)


class Turn(ListEmitter):
    """The body of a loop. What is the same at every turn is left to the block around it."""

    def __init__(self, outer: ListEmitter, turn: str) -> None:
        super().__init__(outer.inputs, outer.grain, outer.leaves, f"{turn}_", outer.kept)
        self.outer, self.turn = outer, turn
        self.is_diffuse = outer.is_diffuse

    def number(self, node: Expr) -> str:
        if not length_of(node):
            return self.outer.number(node)
        if node not in self.numbers and (code := self.from_memory(node)):
            self.numbers[node] = self.named(code)
        return super().number(node)

    def test(self, node: Expr) -> str:
        return super().test(node) if length_of(node) else self.outer.test(node)

    def from_memory(self, node: Expr) -> str | None:
        if isinstance(node, Index):
            return f"np.float64({self.turn})"
        if isinstance(node, Lookup) and isinstance(node.args[1], Index):
            return f"read({self.inputs.array(node.args[0])[0]}, {self.turn})"
        if isinstance(node, Listing):
            return f"load({self.outer.address(node)}, {self.turn})"
        address = self.outer.known_address(node)
        return address and f"load({address}, {self.turn})"

    def address(self, items: Expr) -> str:
        return self.outer.address(items)


def _cost_of(lines: Sequence[str], is_scalar: bool = False) -> float:
    text = "\n".join(lines)
    calls = (
        20 * (text.count("math.") + text.count(" ** "))
        - 14 * len(re.findall(r"math.(exp|log)\(", text))
        + 25 * text.count("(stream,")
        + CALLBACK_COST * text.count("call_back(")
    )
    slow = sum(map(text.count, (" / ", "sqrt(", "position_in("))) + 3 * len(
        re.findall(r"= (exp|log|lgamma|power|erfc?|a?(sin|cos|tan)h?)\(", text)
    )
    return calls + (0.035 * len(lines) + 0.3 * slow) * (6 if calls or is_scalar else 1)  # one call makes a loop scalar
