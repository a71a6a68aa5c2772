"""Any question whose reachable states are finitely many, or finitely many up to its last fixed time."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

import sympy
from sympy import Expr, S

from procs.errors import Declined, Undefined
from procs.exact import elimination
from procs.exact.elimination import OverBudget, Row, Work
from procs.exact.field import Field
from procs.exact.first_step import first_step_analysis
from procs.exact.sequences import Evolution, Span
from procs.exact.solver import NotMine, Solver
from procs.exact.state_space import Key, StageGraph, StateSpace
from procs.formulas.exact_values import RATIONAL, to_formula
from procs.formulas.nodes import Condition
from procs.formulas.trees import contains, find
from procs.laws import lattice
from procs.model.dynamics import World
from procs.model.graphs import is_closed, strong_components
from procs.model.lowering import lower
from procs.model.messages import BOTH_INFINITIES, MAY_NEVER_COME, NO_VALUE
from procs.model.monitors import First, InTheLimit, Observation
from procs.model.query import Density
from procs.model.rewards import minding_signs
from procs.model.stages import staged

_SHORT_TRY = 8e4
_SMALL = 12  # states: so few that their equations are worth reading
_PAID = "paid"  # with a payoff, the node of the paths that have ended


def finite_state(solver: Solver, value: Expr, world: World) -> Expr:
    if contains(value, InTheLimit | Density) or not contains(value, Observation):
        raise NotMine

    def mean(value: Expr) -> Expr:
        system = lower([value], world).without_unused()
        space = StateSpace(solver, staged(system, solver.facts.no_later), Field())
        with _collector_paused():
            return _Problem(solver, space, MAY_NEVER_COME if contains(value, First) else NO_VALUE).solve()

    return minding_signs(mean, value, lambda result: not result.has(S.Infinity, S.NegativeInfinity))


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Listing states makes many small containers that all stay alive. Scanning them for cycles is wasted time."""
    if was_enabled := gc.isenabled():  # if not, another thread may be about to enable it
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def small_finite_state(solver: Solver, value: Expr, world: World) -> Expr:
    """A first try, kept short because the states may be endless and another method may not need them."""
    are_matrices = all(
        all(isinstance(formula, lattice.Row) for formula in source.dynamics.formulas) for source in world.sources
    )
    solver.work = Work(solver.effort if are_matrices else _SHORT_TRY)
    try:
        return finite_state(solver, value, world)
    except OverBudget:
        solver.worth_more |= set() if are_matrices else {value}
        raise


def large_finite_state(solver: Solver, value: Expr, world: World) -> Expr:
    if value not in solver.worth_more:
        raise NotMine
    solver.work = solver.reserve
    return finite_state(solver, value, world)


def masses_at_ends(space: StateSpace, start: Row, row_of: Callable[[Any], Row]) -> Row:
    """The mass that ends at each node with no row. It solves visits(y) = start(y) + Σ visits(x)·weight(x, y)."""
    inflows: dict[Any, Row] = {node: {} for node in start}
    queue, ends = list(start), []
    for node in queue:
        row = row_of(node)
        if not row:
            ends.append(node)
        for other, weight in row.items():
            if other not in inflows:
                inflows[other] = {}
                queue.append(other)
            inflows[other][node] = weight
    visits = elimination.solve(inflows, start, ends, space.solver.work, space.note_pivot)
    return {node: visits[node] for node in ends}


class _Problem:
    def __init__(self, solver: Solver, space: StateSpace, when_missing: str) -> None:
        self.solver, self.space, self.field, self.when_missing = solver, space, space.field, when_missing
        self.is_continuous = space.staged.system.is_continuous
        self.last = space.stages[-1]
        self.trapped: set[Key] = set()  # the states of the last stage from which the end is never reached
        self.explored: set[Key] = set()
        # Payoffs that are infinite or missing, and come with positive probability.
        self.unbounded: dict[Expr, None] = {}

    def solve(self) -> Expr:
        start = self.space.start()
        *timed, last = self.space.stages
        spans = [Span(graph.stage.length, self.image_in(graph), self.entry_of(graph)) for graph in timed]
        if not timed:
            self.explore(start)
            total = first_step_analysis(self.solver, self.last, start, self.explored, self.is_end)
            if total is None:
                total = self.total(self.at_ends(start))
                self.describe_rewards()
                self.describe_large()
        else:
            spans.append(Span(S.Zero, dict, self.entry_of(last)))
            is_closed_form = any(self.is_continuous or not span.length.is_Integer for span in spans[:-1])
            finish = self.total_in_field if is_closed_form else self.at_ends
            evolution = Evolution(self.solver, self.field, spans, finish, self.is_continuous)
            shown: list[Row] = []
            evolution.watch = lambda vector: shown.append(vector) if len(shown) < 7 else None
            result = evolution.value(start)
            total = self.field.formula(result) if is_closed_form else self.total(result)
            self.describe_timed(start, shown, spans[:-1], list(evolution.roots))
        return self.judged(total)

    def judged(self, total: Expr) -> Expr:
        if S.NaN in self.unbounded or S.ComplexInfinity in self.unbounded:
            raise Undefined(self.when_missing)
        if len(self.unbounded) > 1:
            raise Undefined(BOTH_INFINITIES)
        if self.unbounded:
            self.solver.note("With positive probability the value is {}, and so is its mean.", *self.unbounded)
        return next(iter(self.unbounded), total)

    def paid(self, graph: StageGraph, node: Any) -> Row:
        """An ended path's mass goes to one node for each payoff."""
        state, monomial = node
        base = graph.payoff(state, 0)
        if type(base) not in RATIONAL and (base is S.NaN or base.is_infinite):
            return {(_PAID, base): 1} if monomial == 0 else {}
        payoff = graph.payoff(state, monomial)
        return {(_PAID, 1): payoff} if type(payoff) in RATIONAL else {(_PAID, payoff): 1}

    def image_in(self, graph: StageGraph) -> Callable[[Any], Row]:
        @functools.cache
        def image(node: Any) -> Row:
            if node[0] is _PAID or graph.ended(node[0]):
                return {} if self.is_continuous else {node: 1} if node[0] is _PAID else self.paid(graph, node)
            return graph.rows(node[0])[node[1]]

        return image

    def entry_of(self, graph: StageGraph) -> Callable[[Any], Row] | None:
        if graph.stage.entry is None:
            return None
        earlier = self.space.stages[self.space.stages.index(graph) - 1]

        @functools.cache
        def entry(node: Any) -> Row:
            if node[0] is _PAID:
                return {node: 1}
            return self.paid(earlier, node) if earlier.ended(node[0]) else graph.entering(node)

        return entry

    def explore(self, start: Row) -> None:
        new = [state for state, _ in start if state is not _PAID and state not in self.explored]
        for component in strong_components(new, self.last.successors):
            self.explored.update(component)
            if not self.last.ended(component[0]) and is_closed(component, self.last.successors):
                self.trapped.update(component)

    def is_end(self, state: Key) -> bool:
        return state in self.trapped or self.last.ended(state)

    def at_ends(self, start: Row) -> Row:
        """The mass of each payoff."""
        self.explore(start)

        def row_of(node: Any) -> Row:
            if node[0] is _PAID:
                return {}
            return self.paid(self.last, node) if self.is_end(node[0]) else self.last.jump_row(node)

        masses = masses_at_ends(self.space, start, row_of)
        return {node[1]: mass for node, mass in masses.items() if node[0] is _PAID and mass}

    def bounded(self, masses: Row) -> Row:
        kept = {}
        for payoff, mass in masses.items():
            if type(payoff) not in RATIONAL and (payoff is S.NaN or payoff.is_infinite):
                self.unbounded[payoff] = None
                self.solver.nonzero(*self.field.factors(mass))
            elif (
                type(payoff) not in RATIONAL
                and payoff.has(S.NaN, S.Infinity, S.NegativeInfinity)
                and not find(sympy.Function, payoff)
            ):
                raise Declined("the sign of an infinite value depends on a parameter")
            else:
                kept[payoff] = mass
        return kept

    def total(self, masses: Row) -> Expr:
        return sympy.Add(
            *(to_formula(payoff) * self.field.formula(mass) for payoff, mass in self.bounded(masses).items())
        )

    def total_in_field(self, vector: Row) -> Any:
        masses = self.at_ends(vector)
        if len(self.bounded(masses)) < len(masses):
            raise Declined("whether its value is finite depends on the time")
        return sum(self.field.element(payoff) * mass for payoff, mass in masses.items())

    def describe_large(self) -> None:
        ends = sum(map(self.is_end, self.explored))
        self.solver.note(
            f"The outcome is settled in {ends:,} of the {len(self.explored):,} states that the path can be in. With Q "
            "the transition matrix among the others and s the law of the start, the mean numbers of visits v solve"
        )
        v, s, q = sympy.symbols("v s Q", commutative=False)
        self.solver.equation(v, s + v * q)
        self.solver.note("Exact elimination solves this. The answer is each outcome's value times the flow into it.")

    def describe_rewards(self) -> None:
        if len(self.space.staged.monomials) > 1:
            self.solver.note(
                "The question depends on a total along the path (such as its length), which the moves do not depend "
                "on. So each state carries the moments of that total, which obey linear equations too."
            )

    def describe_timed(self, start: Row, shown: list[Row], spans: list[Span], roots: list[Expr]) -> None:
        length = sympy.Add(*(span.length for span in spans))
        if self.is_continuous:
            self.solver.note("The law of the state obeys the forward equation p' = p·Q, up to time {}.", length)
        else:
            self.solver.note(
                "Each step multiplies the law of the state by the transition matrix, up to time {}.", length
            )
        self.describe_rewards()
        states = list(dict.fromkeys(node[0] for vector in (start, *shown) for node in vector if node[0] is not _PAID))
        names = {state: self.space.describe(state) for state in states[: _SMALL + 1]}
        system = self.space.staged.system
        memory = [system.meanings[state] for state in self.space.staged.states if state in system.meanings]
        if 0 < len(memory) < 5 and not any(contains(item, Condition) for item in memory):
            self.solver.note("The state also remembers " + ", ".join(["{}"] * len(memory)) + ".", *memory)
        elif memory:
            self.solver.note("The state also remembers what the question needs of the path so far.")
        if self.when_missing == MAY_NEVER_COME:
            self.solver.note("A path's mass is set aside as soon as its outcome is settled.")
        if (
            len(set(names.values())) == len(names)
            and 0 < len(shown) < 7
            and len(states) <= _SMALL
            and len(self.space.staged.monomials) == 1
            and not roots
        ):
            for step, vector in enumerate([start, *shown]):
                masses = [
                    (names[node[0]], self.field.formula(mass)) for node, mass in vector.items() if node[0] is not _PAID
                ]
                self.solver.note(
                    f"At time {step}, "
                    + ", ".join(["{} has probability {}", *["{} has {}"] * len(masses)][: len(masses)])
                    + ".",
                    *(x for pair in masses for x in pair),
                )
        if roots:
            self.solver.note(
                "The eigenvalues that matter here are "
                + ", ".join(["{}"] * len(roots))
                + f". The answer is a combination of their "
                f"{'exponentials' if self.is_continuous else 'powers'}, whose weights are fitted to its first "
                f"{'derivatives' if self.is_continuous else 'values'}.",
                *roots,
            )
        if not all(map(self.is_end, self.explored)):
            self.describe_large()
