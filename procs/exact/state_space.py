"""The states that a staged system can reach, and the exact weights between them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
from sympy import Expr

from procs.errors import Declined
from procs.exact.elimination import Row
from procs.exact.facts import Facts
from procs.exact.field import Field, inverse
from procs.exact.solver import Solver
from procs.formulas.exact_values import RATIONAL, ExactCompiler, Value, canonical, from_formula, to_formula
from procs.formulas.logarithms import Log
from procs.formulas.nodes import AtMost, Node
from procs.formulas.trees import contains, find, parameters, substitute
from procs.laws import lattice
from procs.laws.draw import Draw
from procs.model.stages import Move, Stage, Staged, Transfer

Key = tuple[Value, ...]  # the values of the steering states
TOO_MANY = "it has too many states to list, or endlessly many"
_SYMBOLIC_COST = 400  # of a state with a symbol in it or a test with a logarithm, beside 1 for one of numbers
_LARGEST_STATE = 2**2000
_NEAR = 8  # a search that has got no further than this suggests no ray
_PATIENCE, _MOST_DIRECTIONS = 3e4, 16  # work before the first look for a proof of endlessness, and moves that it tries


class StateSpace:
    def __init__(self, solver: Solver, staged: Staged, field: Field) -> None:
        self.solver, self.staged, self.field = solver, staged, field
        self.stages = [StageGraph(self, stage) for stage in staged.stages]

    def describe(self, state: Key) -> str:
        return self.staged.system.describe(dict(zip(self.staged.states, map(to_formula, state), strict=True)))

    def note_pivot(self, pivot: Any) -> None:
        self.solver.nonzero(*self.field.factors(pivot))

    def start(self) -> Row:
        """The mass of each node at time 0."""
        nowhere = (0,) * len(self.staged.states)
        masses: Row = {}
        for state, weight, transfer in Mover(self, self.staged.begin, False).outcomes(nowhere):
            for (old, new), factor in transfer:
                if old == 0:
                    masses[state, new] = masses.get((state, new), 0) + weight * factor
        return {node: mass for node, mass in masses.items() if mass}

    def decided(self, condition: Value) -> bool | None:
        if type(condition) in RATIONAL:
            return bool(condition)
        self.solver.work.spend(_SYMBOLIC_COST, TOO_MANY)
        return self.solver.facts.decide(self.solver.facts.simplify(condition))


class Mover:
    """Lists the outcomes of one move."""

    def __init__(self, space: StateSpace, move: Move, has_state: bool = True) -> None:
        self.space, self.has_state = space, has_state
        symbols = [*space.staged.states, *(guarded.draw for guarded in move.draws)]
        self.compile = compile = ExactCompiler({symbol: k for k, symbol in enumerate(symbols)})
        self.rate, self.to = compile(move.rate), [compile(formula) for formula in move.to]
        self.transfer = _compiled(compile, move.transfer)
        self.draws = [(compile(needed), self.law_of(draw)) for draw, needed in move.draws]
        self.checks = [
            [(one, compile(one.holds), _SYMBOLIC_COST * contains(one.holds, Log)) for one in move.checks_after(k)]
            for k in range(len(move.draws) + 1)
        ]

    def law_of(self, draw: Draw) -> Callable[[Sequence[Value]], list[tuple[int, Any]]]:
        element = self.space.field.element
        if isinstance(draw, lattice.Row):
            row, table = self.compile(draw.parameters[1]), draw.table
            return lambda values: [(column, element(w)) for column, w in table.exact_row(_whole(row(values))).items()]
        if not draw.is_lattice:
            raise Declined("a draw in it is continuous, so its states cannot be listed")
        if isinstance(draw, lattice.Choice):
            weights = list(map(self.compile, draw.parameters))
            return lambda values: [
                (k, w) for k, weight in enumerate(weights) if (w := element(self.plain(weight(values))))
            ]
        point = sympy.Dummy(integer=True)
        density = ExactCompiler({**self.compile.positions, point: -1})(draw.density(point))
        ends, certain = list(map(self.compile, draw.support())), self.compile(draw.certain_value())
        keys = [self.compile(parameter) for parameter in draw.parameters if parameter.args or parameter.is_Symbol]
        laws: dict[Key, list[tuple[int, Any]]] = {}

        def law(values: Sequence[Value]) -> list[tuple[int, Any]]:
            key = tuple(parameter(values) for parameter in keys)
            if key not in laws and type(only := certain(values)) is int:
                laws[key] = [(only, 1)]
            if key not in laws:
                low, high = (_whole(end(values)) for end in ends)
                self.space.solver.work.spend(10 * (high - low), TOO_MANY)
                laws[key] = [(k, w) for k in range(low, high + 1) if (w := element(self.plain(density([*values, k]))))]
            return laws[key]

        return law

    def plain(self, value: Value) -> Value:
        """A weight or a coordinate, with no branch left in it."""
        if type(value) in RATIONAL:
            return value
        if contains(value, Node):
            value = self.space.solver.facts.simplify(value)
            if contains(value, Node):
                raise Declined("which states it has depends on a parameter")
        return from_formula(value)

    def outcomes(self, state: Key) -> Iterator[tuple[Key, Any, list[tuple[tuple[int, int], Any]]]]:
        """Each new state, its probability or rate, and the factors between monomials."""
        values = [*state, *[0] * len(self.draws)]
        self.check(0, state, values)
        rate = self.space.field.element(self.plain(self.rate(values)))
        element, spend = self.space.field.element, self.space.solver.work.spend
        for weight in self.draw_from(0, rate, state, values) if rate else ():
            new = tuple([part(values) for part in self.to])
            cost: float = 6 + 2 * len(new) + 2 * len(self.transfer)
            for value in new:
                if type(value) is not int or abs(value) > _LARGEST_STATE:
                    new, cost = self.normal(new), cost + _cost_of(new)
                    break
            spend(cost, TOO_MANY)
            yield new, weight, [(key, element(factor)) for key, part in self.transfer if (factor := part(values)) != 0]

    def normal(self, state: Key) -> Key:
        return tuple(canonical(self.plain(value)) for value in state)

    def draw_from(self, depth: int, weight: Any, state: Key, values: list[Value]) -> Iterator[Any]:
        if depth:
            self.check(depth, state, values)
        if depth == len(self.draws):
            yield weight
            return
        needed, law = self.draws[depth]
        for value, chance in law(values) if needed(values) != 0 else [(0, 1)]:
            values[len(state) + depth] = value
            yield from self.draw_from(depth + 1, weight * chance, state, values)

    def check(self, depth: int, state: Key, values: list[Value]) -> None:
        for requirement, holds, cost in self.checks[depth]:
            verdict = holds(values)
            self.space.solver.work.spend(cost if type(verdict) in RATIONAL else _SYMBOLIC_COST, TOO_MANY)
            if verdict == 0:
                place = f" in state {self.space.describe(state)}" if self.has_state else ""
                raise requirement.error(to_formula(self.compile(requirement.value)(values)), place)


class StageGraph:
    def __init__(self, space: StateSpace, stage: Stage) -> None:
        self.space, self.stage = space, stage
        self.compile = ExactCompiler({symbol: k for k, symbol in enumerate(space.staged.states)})
        self.ended = functools.cache(self._ended)
        self.rows = functools.cache(self._rows)
        self.patience, self.next_look = _PATIENCE, space.solver.work.left - _PATIENCE

    @functools.cached_property
    def movers(self) -> list[Mover]:
        return [Mover(self.space, move) for move in self.stage.moves]

    def _ended(self, state: Key) -> bool:
        self.space.solver.work.spend(30, TOO_MANY)
        ended = self.compile(self.stage.ended)(state)
        if type(ended) is not int:  # whether a path is stuck depends on a parameter, so the graph is left to show it
            ended = self.space.decided(self.compile(self.stage.done)(state))
        if ended is None:
            raise Declined("which states it has depends on a parameter")
        return bool(ended)

    def payoff(self, state: Key, monomial: int) -> Value:
        return self.compile(self.stage.payoff[monomial])(state)

    def _gathered(self, movers: Sequence[Mover], state: Key) -> list[Row]:
        rows: list[Row] = [{} for _ in self.space.staged.monomials]
        for mover in movers:
            for target, weight, transfer in mover.outcomes(state):
                for (old, new), factor in transfer:
                    row = rows[old]
                    row[target, new] = row.get((target, new), 0) + weight * factor
        return rows

    def _rows(self, state: Key) -> list[Row]:
        """For each monomial, where its mass goes: in a step, or per unit of time, with its own outflow."""
        rows = self._gathered(self.movers, state)
        if self.space.staged.system.is_continuous:
            outflow = sum(weight for (_, monomial), weight in rows[0].items() if monomial == 0)
            for monomial, row in enumerate(rows):
                row[state, monomial] = row.get((state, monomial), 0) - outflow
            for (old, new), part in _compiled(self.compile, self.stage.growth):
                rows[old][state, new] = rows[old].get((state, new), 0) + self.space.field.element(part(state))
        return [{node: weight for node, weight in row.items() if weight} for row in rows]

    def jump_row(self, node: Any) -> Row:
        """A node's row in the chain of steps, or of jumps: a rate over the total rate is a probability."""
        row = self.rows(node[0])[node[1]]
        if not self.space.staged.system.is_continuous:
            return row
        self.space.note_pivot(row[node])
        scale = -inverse(row[node])
        return {other: weight * scale for other, weight in row.items() if other != node}

    def entering(self, node: Any) -> Row:
        assert self.stage.entry is not None
        return self._gathered([Mover(self.space, self.stage.entry)], node[0])[node[1]]

    def successors(self, state: Key) -> list[Key]:
        """For those who need every reachable state. From time to time it looks for a proof that there is no end."""
        targets = [] if self.ended(state) else [target for target, monomial in self.rows(state)[0] if monomial == 0]
        if self.space.solver.work.left < self.next_look:
            self.patience *= 4
            self.next_look = self.space.solver.work.left - self.patience
            if any(self.goes_on_for_ever(state, target) for target in targets[:_MOST_DIRECTIONS] if target != state):
                raise Declined("it has endlessly many states")
        return targets

    def goes_on_for_ever(self, state: Key, target: Key) -> bool:
        """Whether a ray leads from the state through the target, along which a path can always get further."""
        facts, k = self.space.solver.facts, sympy.Dummy(integer=True, nonnegative=True)
        begin, through = (list(map(to_formula, place)) for place in (state, target))
        steps = [new - old for old, new in zip(begin, through, strict=True)]
        ray = {x: old + k * step for x, old, step in zip(self.space.staged.states, begin, steps, strict=True)}

        def along(formula: Expr) -> Expr:
            return facts.simplify(substitute(formula, ray))

        moved = [place for place, step in zip(through, steps, strict=True) if step != 0]
        if not all(step.is_Rational for step in steps) or all(AtMost(abs(place), _NEAR) == 1 for place in moved):
            return False
        if along(self.stage.done if parameters(self.stage.ended) else self.stage.ended) != 0:
            return False
        for move in self.stage.moves:
            ways = _extreme_outcomes(along(move.rate), [along(place) for place in move.to])
            for weight, to in itertools.islice(ways, _MOST_DIRECTIONS):
                changes = [sympy.expand(new - old) for old, new in zip(ray.values(), to, strict=True)]
                gain = next(change / step for change, step in zip(changes, steps, strict=True) if step)
                is_onward = gain.is_integer and gain.is_positive
                if (
                    is_onward
                    and changes == [sympy.expand(gain * step) for step in steps]
                    and _is_never_zero(facts, weight)
                ):
                    return True
        return False


def _is_never_zero(facts: Facts, weight: Expr) -> bool:
    """As the listing sees it, to which a formula in parameters is never 0."""
    factors = sympy.Mul.make_args(sympy.factor_terms(weight))
    return all((parameters(one) and not contains(one, Node)) or 0 not in facts.signs(one) for one in factors)


def _extreme_outcomes(weight: Expr, to: list[Expr]) -> Iterator[tuple[Expr, list[Expr]]]:
    """Those in which each draw has one of its few values, or else its least or its greatest."""
    draw = next((one for one in find(Draw, *to) if not find(Draw, *one.parameters)), None)
    if draw is None:
        yield weight, to
    elif draw.is_lattice and not isinstance(draw, lattice.Row):
        for value in map(sympy.S, reversed(draw.finite_values(_MOST_DIRECTIONS) or draw.support())):
            if not value.is_infinite:
                chosen = [substitute(place, {draw: value}) for place in to]
                yield from _extreme_outcomes(weight * draw.density(value), chosen)


def _compiled(compile: ExactCompiler, transfer: Transfer) -> list[tuple[tuple[int, int], Any]]:
    return [(key, compile(formula)) for key, formula in transfer.items()]


def _whole(value: Value) -> int:
    value = canonical(value)
    if type(value) is not int:
        raise Declined("a draw in it has endlessly many values, or a number of them that depends on a parameter")
    return value


def _cost_of(state: Key) -> float:
    if any(
        type(value) in RATIONAL and max(abs(value.numerator), value.denominator) > _LARGEST_STATE for value in state
    ):
        raise Declined(TOO_MANY)
    return sum(_SYMBOLIC_COST if isinstance(value, Expr) and value is not sympy.nan else 3 for value in state)
