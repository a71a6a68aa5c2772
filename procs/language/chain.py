"""What a Markov chain can say of itself as a whole."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined, ModelError, NoAnswer, NoLimit
from procs.exact import chains, engine
from procs.exact.solver import Solver
from procs.formulas.trees import find
from procs.language.distributions import Tabulated, state_position
from procs.language.process import Process
from procs.language.variables import RandomVariable
from procs.laws.lattice import Row
from procs.laws.table import TransitionTable, table_of
from procs.model.classes import Classes
from procs.model.dynamics import World


class Chain(Process):
    """The methods cover every state of a matrix, and the reachable states of a rule."""

    _members = (
        *("transition_matrix", "stationary", "stationary_laws", "classes", "period"),
        *("recurrent_states", "transient_states", "absorbing_states", "is_irreducible", "is_aperiodic"),
    )

    def _exactly(self, task: Callable[[Solver, Expr, World], Any], formula: Expr | None = None) -> tuple[Any, Any]:
        return engine.side_task(
            task,
            sympy.Tuple(self.formula, *self.world.sources[0].coordinates, formula or 0),
            self.world,
            engine.Request(),
        )

    @functools.cached_property
    def _table(self) -> TransitionTable:
        (source,) = self.world.sources
        if rows := [row for row in find(Row, *source.dynamics.formulas) if row.parameters[1] in source.coordinates]:
            return rows[0].table
        try:
            table, theirs = self._exactly(lambda solver, _, world: chains.tabulated(solver, world))
        except Declined as reason:
            raise NoAnswer(f"this needs a list of the chain's states, and {reason}.") from None
        return table.rewritten(theirs)

    @functools.cached_property
    def _classes(self) -> Classes:
        return Classes(self._table)

    def _states(self, positions: Any) -> list[Any]:
        return [_plain(self._table.state(position)) for position in positions]

    def classes(self) -> list[list[Any]]:
        """The communicating classes, in the order of their first states."""
        return [self._states(members) for members in self._classes.members]

    def recurrent_states(self) -> list[Any]:
        return self._states(np.flatnonzero(self._classes.is_closed[self._classes.numbers]))

    def transient_states(self) -> list[Any]:
        return self._states(np.flatnonzero(~self._classes.is_closed[self._classes.numbers]))

    def absorbing_states(self) -> list[Any]:
        is_alone = np.bincount(self._classes.numbers) == 1
        return self._states(np.flatnonzero((self._classes.is_closed & is_alone)[self._classes.numbers]))

    def is_irreducible(self) -> bool:
        return self._table.is_irreducible

    def is_aperiodic(self) -> bool:
        """Whether every state that can return has period 1."""
        return bool(np.all(self._classes.periods <= 1))

    def period(self, state: Any = None) -> int:
        """`state` is needed where the classes differ."""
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
        closed = np.flatnonzero(self._classes.is_closed)
        if len(closed) > 1:
            firsts = " and ".join(self._table.name(self._classes.members[k][0]) for k in closed[:2])
            raise NoLimit(
                f"this chain has {len(closed)} closed classes (such as those of {firsts}), so its stationary law is not unique. "
                "Use stationary_laws() for one on each, or X[oo] for the limit from the start."
            )
        return self._stationary_on(self._classes.members[closed[0]])

    def _stationary_on(self, members: np.ndarray) -> RandomVariable:
        table = self._table
        law, _ = engine.side_task(
            lambda solver, *_: chains.stationary_law(solver, table, members.tolist()),
            sympy.S.Zero,
            World(),
            engine.Request(),
        )
        return Tabulated.of(table_of([law], table.states), self.world, self.fields)

    def transition_matrix(self, n: Any = 1) -> Any:
        """The probabilities of going from each state to each in n steps; n may be a symbol."""
        raise NotImplementedError


def _plain(state: Any) -> Any:
    if isinstance(state, tuple):
        return tuple(map(_plain, state))
    return int(state) if isinstance(state, sympy.Integer) else state
