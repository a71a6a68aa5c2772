"""How the code of one part of a kernel comes by its random numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy
from sympy import Expr

from procs.compiling.callbacks import RowCallback
from procs.compiling.emitter import indented
from procs.compiling.intrinsics import past
from procs.compiling.loops import CALLBACK_COST, ListEmitter
from procs.errors import Declined
from procs.formulas.lists import Passed, Reduction, length_of, like
from procs.formulas.nodes import Call
from procs.formulas.trees import find
from procs.laws.draw import Draw
from procs.laws.sampling import Conditional
from procs.simulation.compiled import blocks, samplers, streams
from procs.simulation.heights import searched
from procs.simulation.standard_draws import IN_BLOCKS, SAMPLERS, standard_kind

DRAWING_NAMES = (
    {name: getattr(samplers, name) for name in SAMPLERS.values()}
    | {name: getattr(blocks, name) for name in IN_BLOCKS.values()}
    | {"standard": samplers.standard, "fill": streams.fill, "past": past}
)
_BLOCK_COSTS = {"gammas": 2.0, "poissons": 7.0, "binomials": 8.0}  # nanoseconds for each draw


class Drawing:
    """The rows of `noise`. The driver fills those of the standard draws, and samplers work in the others."""

    def __init__(self, is_closed: bool = False) -> None:
        self.kinds: list[int] = []
        self.rows: dict[Expr, int] = {}
        self.is_closed = is_closed  # once it is, further draws are made one at a time
        self.cost = 0.0  # of filling the rows, for one lane

    def new_row(self, kind: int) -> int:
        self.kinds.append(kind)
        self.cost += 0.6 * (kind != streams.BLANK)
        return len(self.kinds) - 1

    def is_at_hand(self, node: Expr) -> bool:
        """Whether a lane reads it from a row."""
        return node in self.rows or standard_kind(node) is not None

    def single(self, emitter: ListEmitter, draw: Expr) -> str:
        """The code for a lane's value of a draw, or of a call that was made ahead."""
        if (kind := standard_kind(draw)) is not None:
            if draw not in self.rows and self.is_closed:
                return f"standard(stream, {kind})"
            if draw not in self.rows:
                self.rows[draw] = self.new_row(kind)
            return f"read(noise, at + {self.rows[draw]} * BLOCK_ROW)"
        if draw in self.rows:
            return f"load(noise, lane + {self.rows[draw]} * BLOCK_ROW)"
        if isinstance(draw, Conditional):
            return searched(emitter, draw)
        if draw.func not in SAMPLERS:
            raise Declined("there is no way to draw from a law that is known only by its density")
        return f"{SAMPLERS[draw.func]}(stream, {', '.join(map(emitter.number, draw.parameters))})"

    def listed(self, emitter: ListEmitter, draws: Draw) -> str:
        """The address of a list of draws."""
        length = length_of(draws)
        if (kind := standard_kind(draws)) is not None:
            address = emitter.inputs.reserve(length + streams.BATCH)
            emitter.named(f"fill({kind}, stream - {streams.LONE_STREAM}, {address}, {emitter.count(length)})")
            emitter.extra_cost += 0.6 * length
            return address
        if draws.func not in IN_BLOCKS:
            return emitter.stored(draws)
        first, *others = (like(draws, parameter) for parameter in draws.parameters)
        addresses = [emitter.stored(first), *map(emitter.address, others)]
        emitter.lines.append(f"{IN_BLOCKS[draws.func]}(stream, {emitter.count(length)}, {', '.join(addresses)})")
        emitter.extra_cost += _BLOCK_COSTS[IN_BLOCKS[draws.func]] * length
        return addresses[0]

    def ahead(self, formulas: Iterable[Expr], new_emitter: Callable[[], ListEmitter], at: str) -> list[str]:
        """Lines that call the samplers and callables for all the lanes, so that the loop after them has no call in it.

        One whose arguments hold another waits for a later round. `at` is the code for a lane's place in a row.
        """
        nodes = find(Draw | Call | Reduction, sympy.Tuple(*formulas))
        waiting = [node for node in nodes if standard_kind(node) is None]
        if not all(map(_arguments, waiting)) or any(map(length_of, nodes)) or find(Passed, *nodes):
            return []
        lines: list[str] = []
        while waiting:
            ready = [node for node in waiting if not set(find(Draw | Call, *_arguments(node))) & set(waiting)]
            emitter = new_emitter()
            calls = [self.call_on_rows(emitter, node) for node in ready]
            lines += ["for lane in range(lanes):", *indented([f"at = {at}", *emitter.lines]), *calls]
            waiting, self.cost = [node for node in waiting if node not in self.rows], self.cost + emitter.cost
        return lines

    def call_on_rows(self, emitter: ListEmitter, node: Expr) -> str:
        """`emitter` is made to put the arguments in their rows."""
        rows = {self.new_row(streams.BLANK): emitter.number(argument) for argument in _arguments(node)}
        emitter.lines += [f"store(noise, lane + {row} * BLOCK_ROW, {value})" for row, value in rows.items()]
        self.rows[node], arguments = min(rows), ["lanes", *(f"past(noise, {row} * BLOCK_ROW)" for row in rows)]
        if isinstance(node, Call):
            self.cost += CALLBACK_COST
            address = emitter.inputs.callback(node.args[0], (0,) * len(arguments), RowCallback)
            return f"call_back({address}, ({', '.join(f'np.float64({one})' for one in arguments)}))"
        self.cost += _BLOCK_COSTS[IN_BLOCKS[node.func]]
        return f"{IN_BLOCKS[node.func]}(stream, {', '.join(arguments)})"


def _arguments(node: Expr) -> tuple[Expr, ...]:
    """None, unless it can be worked out for a row of lanes at once."""
    return node.args[1:] if isinstance(node, Call) else node.parameters if node.func in IN_BLOCKS else ()
