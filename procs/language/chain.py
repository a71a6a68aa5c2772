"""What a Markov chain can say of itself as a whole."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined, ModelError, NoAnswer, NoExactAnswer, NoLimit, UsageError, exhaustion_as
from procs.exact import chains, engine
from procs.exact.methods import birth_death
from procs.exact.setting import HURRIED, THOROUGH, Effort, Request
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import Less, Point
from procs.formulas.numbers import to_float, to_sympy
from procs.formulas.printing import brief
from procs.formulas.requirements import Requirement
from procs.formulas.symbols import Payload, State
from procs.formulas.trees import find, parameters
from procs.language.expressions import constant
from procs.language.extras import optional
from procs.language.process import PLOT_ITS_PATHS, Process
from procs.language.starts import Start
from procs.language.tabulated import Tabulated, state_position
from procs.language.variables import RandomVariable
from procs.laws import rates
from procs.laws.lattice import Row
from procs.laws.table import TransitionTable, reversed_table, table_of
from procs.model.classes import Classes
from procs.model.dynamics import Change, Flow, Jump, Source, Stepping, World
from procs.model.monitors import is_random
from procs.model.naming import table_in

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes


class EndlessStates(NoAnswer):
    """The states of a chain cannot be listed."""


def _numerically(
    work: Callable[[Any], Any], preamble: str = "there is no answer:", error: type[NoAnswer] = NoAnswer
) -> Any:
    from procs.numeric import chains as methods

    try:
        with exhaustion_as(Declined):
            return work(methods)
    except Declined as reason:
        raise error(f"{preamble} {str(reason).rstrip('.')}.") from None


def chain_of_table(
    table: TransitionTable, start: Start | None, requirements: Iterable[Requirement]
) -> tuple[Expr, World, Any]:
    """The formula, the world and the labels of the chain that a table of probabilities or rates gives."""
    position = State.new("x")
    following, values = (Row.fresh(Payload(table), position),), table.values_at(position)
    dynamics = (
        Flow((sympy.S.Zero,), (), (Jump(rates.leaving_rate(table, position), following),))
        if table.is_rates
        else Stepping(following)
    )
    own = World((Source((position,), start and start.values, dynamics, table.labels),), requirements)
    return (
        Point(*values) if len(values) > 1 else values[0],
        World.join([own, start.world] if start else [own]),
        table.labels,
    )


class Chain(Process):
    """The methods cover every state of a matrix, and the reachable states of a rule."""

    _members: ClassVar[tuple[str, ...]] = (
        *("states", "transition_matrix", "rate_matrix", "stationary", "stationary_laws", "classes"),
        *("period", "reversed", "spectral_gap", "mixing_time"),
        *("recurrent_states", "transient_states", "absorbing_states"),
        *("is_irreducible", "is_aperiodic", "is_reversible", "is_recurrent"),
    )

    @property
    def _own(self) -> Expr:
        return sympy.Tuple(*self.world.sources[0].coordinates)

    def _exactly(self, task: Callable[[Solver, World], Any], effort: Effort = THOROUGH) -> tuple[Any, Change]:
        return engine.side_task(
            lambda solver, _, world: task(solver, world), self._own, self.world, Request(effort=effort)
        )

    def _on_table(
        self, task: Callable[[Solver, TransitionTable], Any], numerically: Callable[[Any], Any]
    ) -> tuple[Any, Change]:
        """Exactly if that is quick or there are symbols. `numerically` is given the module of numeric methods."""
        table = self._table
        if len(table.weights) > _MOST_EXACT_ENTRIES and not table.formulas:
            return _numerically(numerically), lambda formula: formula
        effort = THOROUGH if table.formulas or table.size <= 400 else HURRIED
        try:
            return engine.side_task(
                lambda solver, own, _: task(solver, own.args[0].content),
                sympy.Tuple(Payload(table)),
                self.world,
                Request(effort=effort),
            )
        except Declined as refusal:
            if any(map(parameters, table.formulas)):
                raise NoExactAnswer(
                    f"there is no exact answer: {refusal}. Give the parameters values with subs()."
                ) from None
        return _numerically(numerically), lambda formula: formula

    @property
    def _table(self) -> TransitionTable:
        return self._stepped[0]

    @functools.cached_property
    def _stepped(self) -> tuple[TransitionTable, Expr]:
        """The table of a step, and the number of steps in a unit of time."""
        return rates.uniformised(self._weights) if self.world.is_continuous else (self._weights, sympy.S.One)

    @functools.cached_property
    def _weights(self) -> TransitionTable:
        (source,) = self.world.sources
        if (given := table_in(source)) is not None:
            return given
        has_symbols = bool(parameters(*source.formulas))
        try:
            table, theirs = self._exactly(chains.tabulated, THOROUGH if has_symbols else HURRIED)
        except Declined as reason:
            if has_symbols:
                raise EndlessStates(f"this needs a list of the chain's states, and {reason}.") from None
            return _numerically(
                lambda methods: methods.tabulated(self.world),
                "this needs a list of the chain's states, and",
                EndlessStates,
            )
        return table.rewritten(theirs)

    @functools.cached_property
    def _classes(self) -> Classes:
        return Classes(self._table)

    def _states(self, positions: Any) -> list[Any]:
        return [_plain(self._table.state(position)) for position in positions]

    def states(self) -> list[Any]:
        """All the states, in the order of the rows of `transition_matrix`."""
        return self._states(range(self._table.size))

    def classes(self) -> list[list[Any]]:
        """The communicating classes, in the order of their first states."""
        return [self._states(members) for members in self._classes.members]

    def recurrent_states(self) -> list[Any]:
        """The states of the closed classes."""
        return self._states(np.flatnonzero(self._classes.is_closed[self._classes.numbers]))

    def transient_states(self) -> list[Any]:
        """The states that may be left for ever."""
        return self._states(np.flatnonzero(~self._classes.is_closed[self._classes.numbers]))

    def absorbing_states(self) -> list[Any]:
        """The states that are never left."""
        is_alone = np.bincount(self._classes.numbers) == 1
        return self._states(np.flatnonzero((self._classes.is_closed & is_alone)[self._classes.numbers]))

    def is_irreducible(self) -> bool:
        """Whether every state can be reached from every other."""
        return self._table.is_irreducible if self._endless_period is None else self._endless_period > 0

    @functools.cached_property
    def _endless_period(self) -> int | None:
        """Where the structure shows that the states are endless, and so need not be listed."""
        with contextlib.suppress(Declined):
            return None if table_in(self.world.sources[0]) else self._exactly(birth_death.period_of_endless)[0]
        return None

    def is_aperiodic(self) -> bool:
        """Whether every state that can return has period 1."""
        return bool(np.all(self._classes.periods <= 1)) if self._endless_period is None else self._endless_period <= 1

    def period(self, state: Any = None) -> int:
        """The greatest common divisor of the return times. `state` is needed where the classes differ."""
        if self._endless_period:
            return self._endless_period
        periods = self._classes.periods
        if state is not None:
            position = state_position(self._table, state, self.fields)
            if position is None:
                raise ModelError(f"{state!r} is not one of this chain's states.")
            periods = periods[[self._classes.numbers[position]]]
        found = np.unique(periods[periods > 0])
        if not len(found):
            raise ModelError("the chain can never return to this state, so it has no period.")
        if len(found) > 1:
            raise ModelError(
                f"the classes have different periods ({', '.join(map(str, found))}). Say which with state=."
            )
        return int(found[0])

    def stationary_laws(self) -> list[RandomVariable]:
        """One for each closed class. Every stationary law is a mixture of these."""
        return [self._stationary_on(self._classes.members[k]) for k in np.flatnonzero(self._classes.is_closed)]

    def stationary(self) -> RandomVariable:
        """The stationary law, if there is exactly one."""
        with contextlib.suppress(Declined):
            return self._stationary_on_a_ladder()
        try:
            closed = np.flatnonzero(self._classes.is_closed)
        except EndlessStates:
            if parameters(*self.world.sources[0].formulas):
                raise
            return Tabulated.of(
                _numerically(lambda methods: methods.stationary_of_endless(self.world)), self.world, self.fields
            )
        if len(closed) > 1:
            firsts = " and ".join(self._table.name(self._classes.members[k][0]) for k in closed[:2])
            raise NoLimit(
                f"this chain has {len(closed)} closed classes (such as those of {firsts}), so its stationary "
                "law is not unique. "
                "Use stationary_laws() for one on each, or X[oo] for the limit from the start."
            )
        return self._stationary_on(self._classes.members[closed[0]])

    def _stationary_on_a_ladder(self) -> RandomVariable:
        if find(Row, *self.world.formulas):
            raise NotMine

        def task(solver: Solver, world: World) -> tuple[Expr, list[Expr]]:
            birth_death.require_no_walk(world)
            return birth_death.stationary_variable(
                solver, birth_death.ladder_of(solver, world), True
            ), solver.facts.assumed

        (law, assumed), theirs = self._exactly(task)
        needs = (
            Requirement("for a stationary law, the ratio of steps up to steps down", test.args[0], test, "be below 1")
            for test in assumed
            if isinstance(test, Less)
        )
        return RandomVariable._of(
            theirs(law), World((), self.world.requirements).requiring(need.rewritten(theirs) for need in needs)
        )

    def _stationary_on(self, members: np.ndarray) -> RandomVariable:
        law, theirs = self._on_table(
            lambda solver, table: table_of([chains.stationary_law(solver, table, members.tolist())], table.states),
            lambda methods: methods.stationary_on(self._table, members),
        )
        return Tabulated.of(law.rewritten(theirs) if law.formulas else law, self.world, self.fields)

    def transition_matrix(self, n: Any = 1) -> Any:
        """The probabilities of going from each state to each in n steps, as a sympy matrix; n may be a symbol.

        Where the entries are only approximate, or too long to write out, it is a NumPy array.
        """
        steps, world = self._time("n", n)
        table, pace = self._stepped
        if is_random(steps) or steps.is_infinite:
            raise ModelError("n must be a whole number or a symbol. For the limit, use stationary() or X[oo].")
        try:
            if table.size > _LARGEST_EXACT_MATRIX:
                raise NoExactAnswer("the matrix is too large to write out in formulas.")
            both = sympy.Tuple(Payload(table), steps, *[pace] * world.is_continuous)
            entries = engine.run(
                lambda solver, own, _: chains.matrix_power(solver, own[0].content, *own[1:]),
                both,
                world,
                Request(),
            )
        except NoExactAnswer:
            if parameters(steps, *table.formulas):
                raise
            return _numerically(
                lambda methods: methods.matrix_power(table, to_float(steps * pace), world.is_continuous)
            )
        return sympy.Matrix(table.size, table.size, lambda i, j: _part(entries.value, i * table.size + j))

    def rate_matrix(self) -> sympy.Matrix:
        """In continuous time, the generator: the rate from each state to each other, in rows that total 0."""
        if not self.world.is_continuous:
            raise ModelError("a chain in discrete time has no rates. Use transition_matrix().")
        if self._weights.size > _LARGEST_EXACT_MATRIX:
            raise NoExactAnswer("the matrix is too large to write out in formulas. to_networkx() has the rates.")
        return rates.generator(self._weights).applyfunc(to_sympy)

    def is_reversible(self) -> bool:
        """Whether detailed balance holds on every closed class."""
        with contextlib.suppress(Declined):
            return bool(self._exactly(birth_death.ladder_of)[0])
        closed = [self._classes.members[k] for k in np.flatnonzero(self._classes.is_closed)]
        return self._on_table(
            lambda solver, table: all(chains.is_reversible(solver, table, members.tolist()) for members in closed),
            lambda methods: all(methods.is_reversible(self._table, members) for members in closed),
        )[0]

    def is_recurrent(self) -> bool:
        """Whether it comes back for certain, from every state."""
        try:
            return self._exactly(birth_death.is_recurrent)[0]
        except NotMine:
            return bool(self._classes.is_closed.all())
        except Declined as reason:
            raise NoExactAnswer(f"whether it is recurrent cannot be decided: {reason}.") from None

    def reversed(self) -> Chain:
        """The chain that this one is when its stationary paths are run backwards. It has no start."""
        if not self.is_irreducible():
            raise ModelError(
                "only an irreducible chain can be reversed: the others have states with no stationary probability."
            )
        (law,) = find(Row, self.stationary().formula) or [None]
        table = self._table if law is None else reversed_table(self._table, law.table)
        if self.world.is_continuous:
            table = attrs.evolve(rates.rates_of(table, self._stepped[1]), is_rates=True)
        return Chain._bare(*chain_of_table(table, None, self.world.requirements), self.fields)

    def _converges(self) -> bool:
        closed = self._classes.is_closed
        return bool(closed.sum() == 1 and self._classes.periods[closed][0] == 1)

    def spectral_gap(self) -> Any:
        """1 less the second largest modulus of an eigenvalue; in continuous time, the slowest rate of decay."""
        with contextlib.suppress(Declined):
            gap, theirs = self._exactly(birth_death.spectral_gap)
            return to_sympy(theirs(gap))
        if not self._converges():
            return sympy.S.Zero
        (table, pace), is_continuous = self._stepped, self.world.is_continuous
        gap, theirs = self._on_table(
            lambda solver, own: chains.spectral_gap(solver, own, is_continuous),
            lambda methods: methods.spectral_gap(table, is_continuous),
        )
        return (
            gap * to_float(pace) if isinstance(gap, float) else sympy.expand_mul(to_sympy(theirs(gap)) * pace).cancel()
        )

    def mixing_time(self, epsilon: Any = 0.25) -> Any:
        """The least time that brings every start within epsilon of the stationary law, in total variation."""
        distance = constant("epsilon", epsilon).formula
        if not distance.is_number or not 0 < to_float(distance) < 1:
            raise ModelError(f"epsilon must be a number strictly between 0 and 1, but it is {brief(distance)}.")
        if not self._converges():
            raise NoLimit("this chain is periodic or has several closed classes, so it never mixes.")
        if any(map(parameters, self._table.formulas)):
            raise NoAnswer("a mixing time needs values for the parameters. Give them with subs().")
        members = self._classes.members[int(np.argmax(self._classes.is_closed))]
        if self.world.is_continuous:
            return _numerically(
                lambda methods: methods.mixing_duration(self._table, members, to_float(distance))
            ) / to_float(self._stepped[1])
        return _numerically(lambda methods: methods.mixing_time(self._table, members, to_float(distance)))

    @property
    def _shown(self) -> TransitionTable:
        return attrs.evolve(rates.rates_of(*self._stepped), is_rates=True) if self.world.is_continuous else self._table

    def to_networkx(self) -> networkx.DiGraph:
        """A graph on the states, with each probability or rate as the edge's `weight`."""
        table, graph = self._shown, optional("networkx").DiGraph()
        states = self.states()
        graph.add_nodes_from(states)
        graph.add_weighted_edges_from((states[row], states[column], weight) for row, column, weight in table.edges())
        return graph

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the states and the moves between them."""
        from procs.display.plots.diagrams import plot_chain

        try:
            return plot_chain(self._shown, ax)
        except EndlessStates:
            raise UsageError(PLOT_ITS_PATHS) from None


_LARGEST_EXACT_MATRIX, _MOST_EXACT_ENTRIES = 200, 500_000


def _part(formula: Expr, position: int) -> Expr:
    """One item of a list that may have branches."""
    if isinstance(formula, sympy.Piecewise):
        return sympy.Piecewise(*((_part(value, position), test) for value, test in formula.args))
    return formula if formula is sympy.nan else formula.args[position]


def _plain(state: Any) -> Any:
    if isinstance(state, tuple):
        return tuple(map(_plain, state))
    return int(state) if isinstance(state, sympy.Integer) else state
