"""Formulas as a person would write them: processes as X and Y, first times as T, and states by their labels."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy
from sympy import Expr
from sympy.core.function import AppliedUndef

from procs.formulas.nodes import AtMost, Equal, Less, Not, Select, Unequal
from procs.formulas.numbers import number
from procs.formulas.printing import brief
from procs.formulas.symbols import TIME, State, is_parameter
from procs.formulas.trees import contains, find, linear_parts, nodes, parameters, rewrite
from procs.laws.continuous import Gamma
from procs.laws.draw import Draw
from procs.laws.lattice import Binomial, Choice, NegativeBinomial, Row
from procs.laws.table import TransitionTable
from procs.model import spelling
from procs.model.derivation import Equation, Note, Section, Step
from procs.model.dynamics import Source, World
from procs.model.monitors import (
    Accumulated,
    At,
    First,
    InTheLimit,
    Marked,
    Monitor,
    Observation,
    Previous,
    RunningMax,
    Stopped,
    is_random,
)
from procs.model.normal_form import Before, by_position
from procs.model.spelling import OMITTED, Chances, Drawn, Label, ProcessName, ValueAt

Names = Mapping[Expr, str]  # what a user calls a first time, a monitor, a draw, or (by its first coordinate) a source

_WITH_ONE_AS_FIRST_PARAMETER = {Gamma: "Exponential", Binomial: "Bernoulli", NegativeBinomial: "Geometric"}
MOST_CHANCES = 12  # that are written out
_MOST_TIMES = 6


class Naming:
    """Call it on any part of `formulas`."""

    def __init__(
        self, world: World, formulas: Sequence[Expr], given: Names | None = None, names_times: bool = False
    ) -> None:
        self.world = world.behind(*formulas)
        self.starts = {
            At(state, 0): start
            for source in self.world.sources
            for state, start in zip(source.coordinates, source.start or (), strict=False)
            if not is_random(start)
        }
        known = {self._key(formula): name for formula, name in (given or {}).items()}
        self.taken = {symbol.name for symbol in parameters(*formulas, *world.formulas)} | set(known.values())
        self.names: dict[Expr, Expr] = {}
        for source in self.world.sources:
            name = known.get(source.coordinates[0]) or self.unused("XYZUVW", "X")
            for state in source.coordinates:
                self.names[state] = ProcessName(
                    name if state.label == "x" else f"{name}.{state.label}".replace(" ", "_")
                )
        self.tables = {source.coordinates[0]: table for source in self.world.sources if (table := table_in(source))}
        self.labels = {source.coordinates[0]: source.labels for source in self.world.sources if source.labels}
        once = [draw for draw in find(Draw, *formulas) if not draw.is_fresh]
        self.numbers = _numbers(once, shared_draws(*formulas) if len(formulas) == 1 else ())
        self.defined: dict[Expr, Expr] = {}  # for each name that needs a definition, what it stands for
        if names_times or known:
            self._name_parts(formulas, known, _MOST_TIMES if names_times else 0)

    def _key(self, formula: Expr) -> Expr:
        """The same, whatever the symbols' assumptions and however the start is written."""
        return rewrite(formula, lambda node: sympy.Symbol(node.name) if is_parameter(node) else self.starts.get(node))

    def unused(self, wishes: Iterable[str], stem: str) -> str:
        numbered = (f"{stem}_{k}" for k in itertools.count(1))
        name = next(name for name in itertools.chain(wishes, numbered) if name not in self.taken)
        self.taken.add(name)
        return name

    def shorten_coordinates(self) -> None:
        """With one source, S and I are clear without X.S and X.I."""
        for state in self.world.sources[0].coordinates if len(self.world.sources) == 1 else ():
            if (name := state.label.replace(" ", "_")) not in self.taken and not re.fullmatch("x[0-9]*", name):
                self.names[state] = ProcessName(self.unused([name], name))

    def _name_parts(self, formulas: Sequence[Expr], known: Names, most_times: int) -> None:
        keys = {part: self._key(part) for part in find(First | Monitor | Draw, *formulas)}
        times = list(dict.fromkeys(keys[time] for time in find(First, *formulas, skip=First)))[:most_times]
        unnamed = [time for time in times if time not in known]
        names = {**known, **{time: self.unused("T" * (len(times) == 1), "T") for time in unnamed}}
        for part in sorted(keys, key=lambda part: len(find(First | Monitor | Draw, part))):  # the innermost first
            if keys[part] in names:
                self.names[part] = (ProcessName if isinstance(part, Monitor) else sympy.Symbol)(names[keys[part]])
                self.defined.setdefault(self.names[part], part)

    @property
    def definitions(self) -> list[Equation]:
        return [Equation(name, self._spelled(part, True)) for name, part in self.defined.items()]

    def __call__(self, node: Any, in_process: bool = False) -> Any:
        """Outside a process, a state is a function's argument, and keeps its small letter if that is clear."""
        if not isinstance(node, sympy.Basic) or node.is_number:
            return node
        if isinstance(node, State) and not in_process and len(self.world.sources) <= 1:
            return node
        return self._as_position(node, self._watching(node, in_process))

    def _watching(self, node: Expr, in_process: bool) -> Expr:
        """As it is spelled, with a matrix's process standing for its state and not for the state's position."""
        return self.names[node] if node in self.names else self._spelled(node, in_process) if node.args else node

    def _as_position(self, node: Expr, shown: Expr) -> Expr:
        table = self.tables.get(_watched(node))
        if table is None or table.labels:
            return shown
        line = linear_parts(table.values_at(TIME)[0], [TIME])
        return (shown - line[1]) / line[0][TIME] if line and line[0] else shown

    def state(self, process: Expr, position: Expr) -> Expr:
        """The state that a position stands for, in a process that moves among listed states."""
        labels, table = self.labels.get(process), self.tables.get(process)
        if labels and position in range(len(labels)):
            return Label(brief(labels[position]))
        is_listed = table is not None and position.is_Integer and 0 <= position < table.size
        return table.values_at(position)[0] if table and is_listed else self(position, True)

    def _spelled(self, node: Expr, in_process: bool) -> Expr:
        in_process = in_process or isinstance(node, Observation | Monitor)
        node = _as_comparison(by_position(node))
        watched = _watched(node.args[0]) if node.args else None
        if watched in self.tables or watched in self.labels:
            if isinstance(node, Equal | Unequal) and node.args[1].is_Integer:
                sides = self._watching(node.args[0], in_process), self.state(watched, node.args[1])
                return node.func(*sides, evaluate=False)
            if watched in self.tables and self.tables[watched].values_at(node.args[0]) == (node,):
                return self._watching(node.args[0], in_process)
            if _watched(node) is watched:
                return self._rebuilt(
                    node, [self._watching(node.args[0], True), *(self(a, True) for a in node.args[1:])]
                )
        if isinstance(node, Select) and _is_categorical(node.args[0]):
            return self._drawn(node.args[0], node.args[1:], in_process)
        if isinstance(node, Draw):
            return self._drawn(node, None, in_process)
        if isinstance(node, RunningMax) and node.args[0].could_extract_minus_sign():
            return -spelling.RunningMin(self(-node.args[0], True))
        return self._rebuilt(node, [self(part, in_process) for part in node.args])

    def _rebuilt(self, node: Expr, parts: list[Expr]) -> Expr:
        if isinstance(node, Less | AtMost) and is_random(node.args[1]) and not is_random(node.args[0]):
            return (spelling.Greater if isinstance(node, Less) else spelling.AtLeast)(*parts[::-1], evaluate=False)
        if isinstance(node, At | InTheLimit):
            sign = -1 if parts[0].could_extract_minus_sign() else 1
            return sign * ValueAt(sign * parts[0], parts[1] if isinstance(node, At) else sympy.oo)
        if isinstance(node, Marked) and isinstance(parts[1], Drawn) and parts[1].args[1].name == "Bernoulli":
            return spelling.Thinned(*parts)
        if isinstance(node, Marked) and isinstance(node.args[1], Equal) and isinstance(node.args[1].args[0], Choice):
            return spelling.Split(*parts)
        if isinstance(node, Accumulated) and not self.world.is_continuous:
            return spelling.SumBefore(*parts)
        if isinstance(node, AppliedUndef) and parts[0].is_Symbol and parts[0].name.startswith("("):
            return node.func(sympy.Symbol(parts[0].name[1:-1]))  # a point brings brackets of its own
        if tuple(parts) == node.args:
            return node
        is_plain = not isinstance(node, sympy.Function) or isinstance(node, sympy.Piecewise)
        return node.func(*parts) if is_plain else node.func(*parts, evaluate=False)

    def _drawn(self, draw: Draw, values: Sequence[Expr] | None, in_process: bool) -> Expr:
        """`values` are what a choice chooses among, if not positions."""
        name = _law_name(draw)
        if _is_categorical(draw):
            pairs = [(values[k] if values else sympy.Integer(k), chance) for k, chance in _first_chances(draw)]
            shown = [self(part, in_process) for part in itertools.chain(*pairs[:MOST_CHANCES])]
            given = [Chances(*shown, *[OMITTED, OMITTED] * (len(pairs) > MOST_CHANCES))]
        else:
            given = [self(parameter, in_process) for parameter in draw.parameters[name != type(draw).__name__ :]]
        suffix = f"_{self.numbers[draw]}" if draw in self.numbers else ""
        return Drawn(draw.identity, sympy.Symbol(name + suffix), *given)


def _is_categorical(node: Expr) -> bool:
    return isinstance(node, Choice) or (isinstance(node, Row) and len(node.table.starts) == 2)


def _first_chances(draw: Draw) -> Iterable[tuple[int, Expr]]:
    """Positions and their probabilities: one more than are written out, if there are more."""
    if not isinstance(draw, Row):
        return enumerate(draw.parameters[: MOST_CHANCES + 1])
    weights = draw.table.weights[: MOST_CHANCES + 1].tolist()
    shown = (sympy.Float(weight, 6) if isinstance(weight, float) else number(weight) for weight in weights)
    return zip(draw.table.columns[: len(weights)].tolist(), shown, strict=True)


def labelled(shown: Expr, labels: Sequence[Any] | None) -> Expr:
    """A choice among positions, as one among the labels that they stand for."""
    if not labels or not isinstance(shown, Drawn) or not isinstance(listed := shown.args[-1], Chances):
        return shown
    pairs = ((Label(brief(labels[value])) if value.is_Integer else value, chance) for value, chance in listed.pairs)
    return Drawn(*shown.args[:-1], Chances(*itertools.chain(*pairs)))


def labels_of(variable: Expr, world: World) -> tuple[Any, ...] | None:
    """If the variable is a value of a process whose states are labels."""
    return next((source.labels for source in world.sources if source.coordinates[0] == _watched(variable)), None)


def table_in(source: Source) -> TransitionTable | None:
    """The matrix of a source that was given by one."""
    rows = (row for row in find(Row, *source.dynamics.formulas) if row.parameters[1] in source.coordinates)
    return next((row.table for row in rows), None)


def _law_name(draw: Draw) -> str:
    if _is_categorical(draw):
        return "Categorical"
    is_special = type(draw) in _WITH_ONE_AS_FIRST_PARAMETER and draw.parameters[0] == 1
    return _WITH_ONE_AS_FIRST_PARAMETER[type(draw)] if is_special else type(draw).__name__


def shared_draws(*formulas: Expr) -> set[Expr]:
    """Those that have more than one place in the formulas."""
    uses = collections.Counter(part for node in nodes(sympy.Tuple(*formulas)) for part in node.args)
    return {part for part, count in uses.items() if count > 1 and isinstance(part, Draw)}


def _numbers(draws: Iterable[Draw], shared: Container[Expr]) -> dict[Expr, int]:
    """Where two draws would read as one, or one as two, all those of that law get numbers."""
    by_law = collections.defaultdict(list)
    for draw in draws:
        by_law[_law_name(draw)].append(draw)
    unclear = (
        group
        for group in by_law.values()
        if len({draw.parameters for draw in group}) < len(group) or any(draw in shared for draw in group)
    )
    return {draw: number for group in unclear for number, draw in enumerate(group, 1)}


def _as_comparison(node: Expr) -> Expr:
    """A race between two times, which always have values."""
    if isinstance(node, Not) and isinstance(race := node.args[0], Before):
        return AtMost(*race.args[::-1], evaluate=False)
    return Less(*node.args, evaluate=False) if isinstance(node, Before) else node


def _watched(node: Expr) -> Expr:
    return _watched(node.args[0]) if isinstance(node, At | InTheLimit | Previous | Stopped) else node


def _formulas(steps: Sequence[Any]) -> Iterator[Expr]:
    for step in steps:
        if isinstance(step, tuple):
            yield from _formulas(step)
        elif isinstance(step, sympy.Basic):
            yield step


def readable(steps: Sequence[Step], question: Expr, world: World, names: Names | None = None) -> list[Step]:
    naming = Naming(world, [question, *_formulas(steps)], names, names_times=True)
    naming.shorten_coordinates()

    def renamed(step: Step) -> Step:
        if isinstance(step, Section):
            return Section(within(step.title, False), tuple(in_order(step.steps)))
        return within(step, any(contains(formula, Monitor, skip=Observation) for formula in _formulas(step)))

    def within(part: Any, in_process: bool) -> Any:
        if not isinstance(part, tuple):
            return naming(part, in_process)
        items = (within(item, in_process) for item in part)
        return type(part)(*items) if isinstance(part, Step) else tuple(items)

    def in_order(steps: Sequence[Step]) -> Iterator[Step]:
        for before, step in zip((None, *steps), steps, strict=False):
            if isinstance(before, Section) and isinstance(step, Equation):
                yield Note("Then")  # or it would seem to belong to the section
            yield renamed(step)

    return [*[Note("Write")] * bool(naming.defined), *naming.definitions, *in_order(steps)]
