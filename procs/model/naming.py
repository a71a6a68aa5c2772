"""Formulas as a person would write them: processes as X and Y, first times as T, and states by their labels."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import sympy
from sympy import Expr

from procs.formulas.nodes import Equal, Unequal
from procs.formulas.printing import brief
from procs.formulas.symbols import State
from procs.formulas.trees import find, parameters
from procs.laws.draw import Draw
from procs.model.derivation import Equation, Note, Section, Step
from procs.model.dynamics import World
from procs.model.monitors import At, First, InTheLimit, Monitor, Observation, Previous, Stopped
from procs.model.normal_form import by_position


class Naming:
    def __init__(self, world: World, formulas: Sequence[Expr], names_times: bool = False) -> None:
        taken = {symbol.name for symbol in parameters(*formulas, *world.formulas)}
        letters = (
            name for name in itertools.chain("XYZUVW", (f"X{k}" for k in itertools.count(1))) if name not in taken
        )
        self.names: dict[Expr, Expr] = {}
        self.labels = {source.coordinates[0]: source.labels for source in world.sources if source.labels}
        for source, letter in zip(world.behind(*formulas).sources, letters, strict=False):
            for state in source.coordinates:
                self.names[state] = sympy.Symbol(letter if state.label == "x" else f"{letter}.{state.label}")
        times = find(First, *formulas, skip=First)[:6] if names_times else []
        free = (
            name
            for name in itertools.chain("T" * (len(times) == 1), (f"T_{k}" for k in itertools.count(1)))
            if name not in taken
        )
        self.times = {time: sympy.Symbol(name) for time, name in zip(times, free, strict=False)}
        self.draws: dict[Expr, Any] = {}

    def tell_apart(self, draws: Sequence[Draw]) -> None:
        """Draws that would read the same get numbers."""
        alike = collections.defaultdict(list)
        for draw in draws:
            alike[draw.func, draw.parameters].append(draw)
        for group in (group for group in alike.values() if len(group) > 1):
            self.draws |= {draw: sympy.Function(f"{draw.func.__name__}_{k}") for k, draw in enumerate(group, 1)}

    def __call__(self, node: Any, in_process: bool = False) -> Any:
        if not isinstance(node, sympy.Basic) or node.is_number:
            return node
        if node in self.times:
            return self.times[node]
        if isinstance(node, State):
            return self.names.get(node, node) if in_process else node
        if not node.args:
            return node
        node = by_position(node)
        parts = [self(part, in_process or isinstance(node, Observation | Monitor)) for part in node.args]
        if node in self.draws:
            return self.draws[node](*parts[1:])
        if (
            isinstance(node, Equal | Unequal)
            and node.args[1].is_Integer
            and (labels := self.labels.get(_watched(node.args[0])))
        ):
            parts[1] = sympy.Symbol(repr(brief(labels[node.args[1]]))) if 0 <= node.args[1] < len(labels) else parts[1]
        if tuple(parts) == node.args:
            return node
        is_plain = not isinstance(node, sympy.Function) or isinstance(node, sympy.Piecewise)
        return node.func(*parts) if is_plain else node.func(*parts, evaluate=False)


def _watched(node: Expr) -> Expr:
    return _watched(node.args[0]) if isinstance(node, At | InTheLimit | Previous | Stopped) else node


def _formulas(steps: Sequence[Any]) -> list[Expr]:
    return [
        formula
        for step in steps
        for formula in (_formulas(step) if isinstance(step, tuple) else [step])
        if isinstance(formula, sympy.Basic)
    ]


def readable(steps: Sequence[Step], question: Expr, world: World) -> list[Step]:
    naming = Naming(world, [question, *_formulas(steps)], names_times=True)
    naming.tell_apart([draw for draw in find(Draw, *_formulas(steps)) if not draw.is_fresh])

    def renamed(step: Any) -> Any:
        if isinstance(step, Note | Equation | Section):
            return type(step)(*map(renamed, step))
        return tuple(map(renamed, step)) if isinstance(step, tuple) else naming(step)

    definitions = [
        Equation(name, First(*(naming(part, True) for part in time.args), evaluate=False))
        for time, name in naming.times.items()
    ]
    return [*[Note("Write")] * bool(definitions), *definitions, *map(renamed, steps)]
