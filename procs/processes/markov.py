"""Markov chains in discrete time."""

from __future__ import annotations

from typing import Any, Self, Unpack

from procs.errors import ModelError
from procs.language.chain import Chain, chain_of_table
from procs.language.expressions import Expression
from procs.language.rules import Rules
from procs.language.starts import read_start, start_in_table
from procs.model.dynamics import Stepping
from procs.processes import fits
from procs.processes.fitted import Fittable
from procs.processes.matrices import transition_table
from procs.processes.moves import by_moves, by_update
from procs.processes.stating import become
from procs.tables.options import SequenceOptions


class MarkovChain(Fittable, Chain):
    """A chain from a matrix (rows are "from"), from `moves=[(to, probability), ...]`, or from a random `update`."""

    def __init__(
        self,
        transitions: Any = None,
        states: Any = None,
        start: Any = None,
        *,
        absorbing: Any = None,
        normalize: bool = False,
        moves: Any = None,
        update: Any = None,
    ) -> None:
        if sum(given is not None for given in (transitions, moves, update)) != 1:
            raise ModelError("give MarkovChain exactly one of transitions, moves= and update=.")
        if not isinstance(normalize, bool):
            raise ModelError("normalize must be true or false.")
        if transitions is not None:
            table, requirements = transition_table(transitions, states, absorbing, normalize)
            Expression.__init__(
                self, *chain_of_table(table, None if start is None else start_in_table(start, table), requirements)
            )
            return
        if states is not None or absorbing is not None or normalize:
            raise ModelError(
                "states=, absorbing= and normalize= go with a matrix. A rule says such things in its moves."
            )
        if start is None:
            raise ModelError("a chain that is given by a rule needs start=.")
        begin = read_start(start, type(self))
        rules = Rules.over(begin.fields, begin.values)
        following = by_update(rules, update) if moves is None else by_moves(rules, moves)
        become(self, rules, begin, Stepping(rules.fresh(*following)))

    @classmethod
    def fit(cls, data: Any, *, start: Any = None, absorbing: Any = None, **options: Unpack[SequenceOptions]) -> Self:
        """The likeliest chain for one sequence of states or many. `.fitted` has the standard errors."""
        return cls._from_fit(fits.discrete_chain(data, start, absorbing, options))
