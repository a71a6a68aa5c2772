"""A process's start and rule, as a book would state them. They are read from its formulas, so they stay true."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Container, Iterator, Sequence

import sympy
from sympy import Expr

from procs.formulas.nodes import Point, Select
from procs.formulas.numbers import number
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, rewrite, substitute
from procs.laws.draw import Draw
from procs.laws.lattice import Choice, Listed
from procs.laws.sampling import Accept, Conditional
from procs.laws.table import TransitionTable
from procs.model.derivation import Note, Step, Table
from procs.model.dynamics import Flow, Formulas, Source, World
from procs.model.naming import MOST_CHANCES, Names, Naming, labelled, shared_draws, table_in
from procs.model.spelling import OMITTED, Differential, Move, ProcessName, ValueAt

_MOST_STATES, _MOST_MOVES, _MOST_LINES = 16, 16, 40
_LONGEST = 200  # nodes in a formula that is written out


def is_whole_source(formula: Expr, world: World) -> bool:
    """Whether a process is a source's own state, and not something made of it."""
    if len(sources := world.behind(formula).sources) != 1:
        return False
    own, table = sources[0].coordinates, table_in(sources[0])
    values = table.values_at(own[0]) if table else own
    return formula == Point(*values) or (formula == values[0] and own[0].label == "x")


def described(formula: Expr, world: World, names: Names | None = None) -> tuple[Expr, list[Step]]:
    """A process as it is written, and the rules of its sources."""
    sources = world.behind(formula).sources
    naming = Naming(world, [formula, *(part for source in sources for part in source.formulas)], names, True)
    naming.shorten_coordinates()
    steps = list(itertools.islice((step for source in sources for step in _of_source(source, naming)), _MOST_LINES + 1))
    steps = [*(_equals(name, part) for name, part, _ in naming.definitions), *steps]
    return _spelled(formula, naming), steps[:_MOST_LINES] + [Note("and so on")] * (len(steps) > _MOST_LINES)


def rule(formula: Expr, world: World, names: Names | None = None) -> list[Step]:
    """A process in full: what it is made of, unless it is a source itself, and then the rules."""
    shown, steps = described(formula, world, names)
    return steps if is_whole_source(formula, world) else [Note("{}, where" if steps else "{}", (shown,)), *steps]


def too_long(formula: Expr, named: Container[Expr] = ()) -> bool:
    """A shared branch is written out at each use, unless it is named. So a small graph can be a vast text."""

    @functools.cache
    def size(node: Expr) -> int:
        is_a_choice = isinstance(node.args[0] if isinstance(node, Select) else node, Choice)
        return 1 if node in named else 1 + sum(map(size, node.args[: MOST_CHANCES + 1] if is_a_choice else node.args))

    return size(formula) > _LONGEST


def is_sampler(world: World) -> bool:
    return bool(find(Accept | Conditional, *(part for source in world.sources for part in source.dynamics.formulas)))


def _spelled(formula: Expr, naming: Naming) -> Expr:
    return OMITTED if too_long(formula, naming.names) else naming(formula, True)


def _equals(left: Expr, right: Expr) -> Note:
    """A line of a list, where an `Equation` would be set apart."""
    return Note("{} = {}", (left, right))


def _named(draw: Draw, wording: str, law: Expr, naming: Naming) -> Note:
    """From here on the draw goes by a name."""
    naming.names[draw] = sympy.Symbol(naming.unused("", "Z"))
    return Note(wording, (naming.names[draw], law))


def _of_source(source: Source, naming: Naming) -> Iterator[Step]:
    own = [naming.names[state] for state in source.coordinates]
    table = table_in(source)
    for draw in reversed(find(Draw, *source.dynamics.formulas)):
        if not draw.is_fresh and draw not in naming.names:
            yield _named(draw, "{} is {}, drawn once a path", _spelled(draw, naming), naming)
    for name, state, start in zip(own, source.coordinates, source.start or (), strict=False):
        if start is not sympy.nan:
            yield _equals(ValueAt(name, 0), OMITTED if too_long(start) else naming.state(state, start))
    if table is not None:
        yield from _matrix(own[0], table)
    elif isinstance(source.dynamics, Flow):
        yield from _flow(source.coordinates, source.dynamics, naming)
    elif find(Listed, *source.dynamics.following):
        yield Note("{} takes its moves from a Python function", (own[0],))
    elif draws := find(Accept | Conditional, *source.dynamics.following):
        yield from _sampler(source.coordinates, source.dynamics.following, draws[0], naming)
    else:
        yield from _stepping(source.coordinates, source.dynamics.following, naming)


def _matrix(name: Expr, table: TransitionTable) -> Iterator[Step]:
    kind = "rates" if table.is_rates else "probabilities"
    yield Note(f"{{}} moves among {table.size:,} state{'s' * (table.size > 1)} by a matrix of {kind}", (name,))
    if table.size <= _MOST_STATES:
        weights = {(row, column): as_typed(weight) for row, column, weight in table.edges()}
        states = [table.name(position) for position in range(table.size)]
        rows = (
            (state, *(weights.get((row, column), "·") for column in range(table.size)))
            for row, state in enumerate(states)
        )
        yield Table(("from \\ to", *states), tuple(rows))


def as_typed(weight: float | Expr, digits: int = 4) -> str | Expr:
    """A short decimal as it is, a simple fraction as a fraction, and any other number rounded."""
    if not isinstance(weight, float):
        return weight
    exact = number(weight)
    return exact if exact.is_Rational and exact.q <= 30 and 10**4 % exact.q else f"{weight:.{digits}g}"


def _move(coordinates: Sequence[State], to: Formulas, naming: Naming) -> Expr | str:
    changes = [(state, new) for state, new in zip(coordinates, to, strict=True) if new != state]
    return Move(*(_spelled(part, naming) for part in itertools.chain(*changes))) if changes else "no change"


def _flow(coordinates: Sequence[State], flow: Flow, naming: Naming) -> Iterator[Step]:
    noises = [ProcessName(naming.unused("W" * (len(flow.noise) == 1), "W")) for _ in flow.noise]
    for position, state in enumerate(coordinates):
        terms = zip((row[position] for row in (flow.drift, *flow.noise)), (TIME, *noises), strict=True)
        if parts := [part for factor, noise in terms if factor != 0 for part in (_spelled(factor, naming), noise)]:
            yield _equals(Differential(1, naming.names[state]), Differential(*parts))
    for wording, jumps in (("{} at rate {}", flow.jumps), ("{} at time {}", flow.scheduled)):
        for jump in jumps:
            yield Note(wording, (_move(coordinates, jump.to, naming), _spelled(jump.rate, naming)))


def _sampler(coordinates: Sequence[State], following: Formulas, draw: Draw, naming: Naming) -> Iterator[Step]:
    """`draw` is the acceptance, or the first coordinate's conditional."""
    if isinstance(draw, Accept):
        proposed = tuple(substitute(formula, {draw: sympy.S.One}) for formula in following)
        yield Note("the proposal is {}", (_move(coordinates, proposed, naming),))
        yield Note("the target is {}", (_spelled(draw.parameters[1], naming),))
    else:
        target = substitute(draw.parameters[0], {draw.parameters[1]: coordinates[0]})
        yield Note("each coordinate in turn is drawn, given the others, from {}", (_spelled(target, naming),))


def _stepping(coordinates: Sequence[State], following: Formulas, naming: Naming) -> Iterator[Step]:
    choices = [draw for draw in find(Draw, *following, skip=Draw) if draw.is_fresh]
    is_a_list = len(choices) == 1 and isinstance(choices[0], Choice) and len(choices[0].parameters) <= _MOST_MOVES
    if is_a_list and any(contains(formula, State) for formula in following):
        for position, chance in enumerate(choices[0].parameters):
            to = tuple(substitute(formula, {choices[0]: sympy.Integer(position)}) for formula in following)
            yield Note("{} with probability {}", (_move(coordinates, to, naming), _spelled(chance, naming)))
        return
    yield from _updates(coordinates, following, naming)


def _updates(coordinates: Sequence[State], following: Formulas, naming: Naming) -> Iterator[Step]:
    """A draw that was written twice would read as two draws. So it gets a name, or goes by the value that it gave."""

    def before_the_step(node: Expr) -> Expr | None:
        return node if isinstance(node, ValueAt) else ValueAt(node, TIME) if isinstance(node, ProcessName) else None

    shared = shared_draws(*following)
    for state, formula in zip(coordinates, following, strict=True):
        for draw in reversed(find(Draw, formula)):
            if draw.is_fresh and draw in shared and draw != formula and draw not in naming.names:
                yield _named(draw, "{} is a fresh {}", rewrite(_spelled(draw, naming), before_the_step), naming)
        new = ValueAt(naming.names[state], TIME + 1)
        yield _equals(new, labelled(rewrite(_spelled(formula, naming), before_the_step), naming.labels.get(state)))
        if contains(formula, Draw):
            naming.names.setdefault(formula, new)
