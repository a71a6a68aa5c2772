"""The generated kernel that lists every outcome of the moves from one state."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.compiling.emitter import NAMES, Emitter, Inputs, Sharply, indented
from procs.compiling.jit import generated
from procs.errors import Declined
from procs.formulas.columns import look_up
from procs.formulas.grain import Grain
from procs.formulas.nodes import FALSE, AllOf, AnyOf, Call, Not, Where
from procs.formulas.numbers import to_float
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import State
from procs.formulas.trees import mentions, rewriter
from procs.laws.draw import Draw
from procs.laws.lattice import Row
from procs.model.stages import Move, Stage, Staged
from procs.numeric.compiled.search import ENDED, EVIDENCE, FAULT, FIRST_PAYOFF

_MOST_DRAWS = 18  # Python allows 20 nested blocks


@attrs.frozen(eq=False)
class Expansion:
    address: int
    inputs: Inputs
    checks: list[Requirement]
    pairs: list[tuple[int, int]]  # of monomials, between which a move carries mass with some factor
    steady: dict[tuple[int, int], float]  # the factors that are the same for every outcome
    growth: list[tuple[int, int]]  # after its payoffs, a state has a rate for each of these
    is_cut: bool  # whether a draw with endless values was cut to its bulk
    payoffs: Sequence[Expr]
    grains: dict[Expr, int]  # of the states, in order

    @property
    def varying(self) -> list[tuple[int, int]]:
        """After its weight, an outcome has a factor for each of these pairs."""
        return [pair for pair in self.pairs if pair not in self.steady]


def expansion(staged: Staged, moves: Sequence[Move], stage: Stage | None) -> Expansion:
    """With no stage, a state has no facts: the moves are those of a start or of an entry."""
    if stage is not None:  # a path that moves is not done, which makes a factor such as "not done" steady
        change = rewriter(lambda node: FALSE if node == stage.done and not node.is_Number else None)
        moves = [move._replace(transfer={k: change(v) for k, v in move.transfer.items()}) for move in moves]
    return _Writer(staged, moves).compiled(stage)


class _Writer:
    def __init__(self, staged: Staged, moves: Sequence[Move]) -> None:
        self.staged, self.moves = staged, moves
        every = [staged.begin, *(move for stage in staged.stages for move in (*stage.moves, stage.entry) if move)]
        self.grain = Grain.of_states({state: [move.to[k] for move in every] for k, state in enumerate(staged.states)})
        self.pairs = sorted({pair for move in moves for pair in move.transfer} - {(0, 0)})
        factors = {pair: {move.transfer.get(pair, sympy.S.Zero) for move in moves} for pair in self.pairs}
        self.steady = {(0, 0): 1.0} | {
            pair: to_float(one) for pair, (one, *others) in factors.items() if one.is_Number and not others
        }
        self.checks: list[Requirement] = []
        self.is_cut = False

    def leaves(self, emitter: Emitter, node: Expr) -> str | None:
        if isinstance(node, Call) and node.draws_its_own:
            raise Declined(f"the function {node.args[0]} draws its own random numbers")
        if isinstance(node, State) and node not in self.staged.states:
            raise Declined("it moves between jumps, so its states cannot be listed")
        return f"read(state, {self.staged.states.index(node)})" if isinstance(node, State) else None

    def compiled(self, stage: Stage | None) -> Expansion:
        inputs = Inputs()
        top = Emitter(inputs, self.grain, self.leaves, "s")
        top.is_scalar, top.is_diffuse = True, lambda node: mentions(node, [self.staged.clock])
        facts = {FAULT: "0.0", ENDED: "0.0"}
        if stage is not None:
            facts |= {ENDED: top.number(Where(self.is_in_range(), stage.ended, -1))} | dict(
                enumerate(map(top.number, (*stage.payoff, *stage.growth.values())), FIRST_PAYOFF)
            )
        body = [f"write(facts, {column}, {value})" for column, value in facts.items()]
        body += [f"if room < 0 or {facts[ENDED]} != 0.0: return 0", "count = 0"]
        for number, move in enumerate(self.moves):
            if len(move.draws) > _MOST_DRAWS:
                raise Declined("one step of it makes too many draws to list their outcomes")
            emitter = top.nested(f"m{number}_")
            self.test(emitter, move, 0)
            rate = emitter.number(move.rate)
            body += [*emitter.lines, f"if {rate} > 0.0:", *indented(self.outcomes(emitter, move, 0, rate))]
        source = [
            "def kernel(state, inputs, facts, moves, room):",
            *indented([*inputs.preamble, *top.lines, *body, "return count"]),
        ]
        address = generated("\n".join(source), 5, NAMES)
        growth, payoffs = (list(stage.growth), stage.payoff) if stage else ([], ())
        grains = {state: self.grain(state) for state in self.staged.states}
        return Expansion(address, inputs, self.checks, self.pairs, self.steady, growth, self.is_cut, payoffs, grains)

    def is_in_range(self) -> Expr:
        """A state that a float cannot hold exactly is left unexplored."""
        sizes = (
            Sharply(2**53 if self.grain(x) else 10**290, abs(x) * max(self.grain(x), 1)) for x in self.staged.states
        )
        tiny = (
            AllOf(Sharply(0, abs(x)), Sharply(abs(x), sympy.Rational(1, 10**290)))
            for x in self.staged.states
            if not self.grain(x)
        )
        return Not(AnyOf(*sizes, *tiny))

    def test(self, emitter: Emitter, move: Move, depth: int) -> None:
        for check in move.checks_after(depth):
            self.checks.append(check)
            holds, value = emitter.test(check.holds), emitter.number(check.value)
            fault = f"write(facts, {FAULT}, {float(len(self.checks))}); write(facts, {EVIDENCE}, {value}); return 0"
            emitter.lines.append(f"if not {holds}: {fault}")

    def outcomes(self, outer: Emitter, move: Move, depth: int, weight: str) -> list[str]:
        emitter = outer.nested(f"{outer.prefix}d")
        if depth:
            self.test(emitter, move, depth)
        if depth == len(move.draws):
            values = [
                emitter.number(self.grain.snapped(state, to))
                for state, to in zip(self.staged.states, move.to, strict=True)
            ]
            factors = (move.transfer.get(pair, sympy.S.Zero) for pair in self.pairs if pair not in self.steady)
            values += [weight, *map(emitter.number, factors)]
            writes = [f"write(moves, count * {len(values)} + {k}, {value})" for k, value in enumerate(values)]
            return [*emitter.lines, "if count == room: return count + 1", *writes, "count += 1"]
        draw, needed = move.draws[depth]
        turn = sympy.Dummy(integer=True)
        self.grain.known[turn] = 1
        low, high, value, chance = self.listing(draw, turn)
        made, (low_name, high_name) = emitter.test(needed), map(emitter.number, (low, high))
        inner = emitter.nested(f"{emitter.prefix}k")
        inner.knowing({turn: inner.named(f"{low_name} + {inner.prefix}")})
        inner.knowing({draw: inner.named(f"choose({made}, {inner.number(value)}, 0.0)")})
        joint = inner.named(f"{weight} * choose({made}, {inner.number(chance)}, 1.0)")
        turns = f"np.int64(choose({made}, min({high_name} - {low_name} + 1.0, 1e9), 1.0))"
        block = [*inner.lines, f"if {joint} > 0.0:", *indented(self.outcomes(inner, move, depth + 1, joint))]
        return [*emitter.lines, f"for {inner.prefix} in range({turns}):", *indented(block)]

    def listing(self, draw: Draw, turn: Expr) -> tuple[Expr, Expr, Expr, Expr]:
        """The first and last turn of the loop over a draw, and its value and probability at a turn."""
        if isinstance(draw, Row):
            table, row = draw.table, draw.parameters[1]
            first, last = look_up(table.starts[:-1], row), look_up(table.starts[1:] - np.int64(1), row)
            return first, last, look_up(table.columns, turn), look_up(table.probabilities, turn)
        if not draw.is_lattice:
            raise Declined("a draw in it is continuous, so its states cannot be listed")
        if not (only := draw.certain_value()).has(sympy.nan):  # its range may be far too long to go through
            return only, only, turn, sympy.S.One
        self.is_cut |= draw.bulk() != draw.support()
        return *draw.bulk(), turn, draw.float_density(turn)
