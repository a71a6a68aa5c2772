"""Markov chains that are built to have a given limit law."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sympy import Expr, S, oo

from procs.errors import ModelError
from procs.formulas.lists import Reduction, length_of
from procs.formulas.logarithms import Exp, logarithm
from procs.formulas.nodes import Select
from procs.formulas.operations import is_list
from procs.formulas.requirements import Requirement, whole
from procs.formulas.symbols import TIME, Internal
from procs.formulas.trees import find, mentions, substitute
from procs.language.distributions import law
from procs.language.expressions import Expression
from procs.language.rules import Rules
from procs.language.starts import Start, read_start
from procs.language.variables import RandomVariable
from procs.laws.draw import Draw
from procs.laws.sampling import Accept, Conditional, inside_support
from procs.model.dynamics import Stepping
from procs.model.proposals import hastings_ratio
from procs.model.targets import Target
from procs.processes.markov import MarkovChain
from procs.processes.moves import by_moves, by_update
from procs.processes.stating import become, demand


class _Sampler(MarkovChain):
    def _begin(self, start: Any) -> tuple[Start, Rules]:
        if start is None:
            raise ModelError(f"{type(self).__name__} needs start=, a point at which the target is above 0.")
        begin = read_start(start, type(self))
        return begin, Rules.over(begin.fields, begin.values)

    def stationary(self) -> RandomVariable:
        """The limit law: the target, on the states that the chain can reach."""
        target = Target.of(self.world)
        return super().stationary() if target is not None and target.is_finite else self[oo]


def _height(rules: Rules, begin: Start, target: Any, log_target: Any) -> Expr:
    if (target is None) == (log_target is None):
        raise ModelError("give exactly one of target= and log_target=.")
    height = rules.formula("target", target) if log_target is None else Exp(rules.formula("log_target", log_target))
    if length_of(height):
        raise ModelError("the target is a list, with an item for each datum. Write log_target= with sum(...).")
    if any(draw.identity.serial > rules.began for draw in find(Draw, height)):
        raise ModelError("a target is a formula for a density, such as exp(-x**2/2), and not a distribution.")
    # A start can cancel a list that is yet to be given, as b = 0 does in sum(exp(b*y)). The engines test it again.
    if all(length_of(reduction.args[0]) for reduction in find(Reduction, height)):
        at_start = dict(zip(rules.coordinates, begin.values, strict=True)) | {TIME: S.Zero}
        demand(rules, [inside_support(substitute(logarithm(height), at_start))])
    return height


def _afresh(value: Any) -> Any:
    """A distribution that was made outside a rule stands for its law."""
    if isinstance(value, Mapping):
        return {key: _afresh(one) for key, one in value.items()}
    if not isinstance(value, RandomVariable):
        return value
    drawn = law("the law", value)
    return Expression(drawn.formula, drawn.world, drawn.labels, drawn.fields)


class MetropolisHastings(_Sampler):
    """Draws y from `proposal`, and moves there with probability min(1, target(y)·q(x | y) / (target(x)·q(y | x))).

    The target need not be normalised. The proposal's density q is derived from its formula.
    """

    def __init__(self, target: Any = None, proposal: Any = None, start: Any = None, *, log_target: Any = None) -> None:
        begin, rules = self._begin(start)
        height = _height(rules, begin, target, log_target)
        if proposal is None:
            raise ModelError('MetropolisHastings needs proposal=, the law of the next point, such as "Normal(x, 1)".')
        has_weights = is_list(proposal) and all(map(is_list, proposal))
        points = by_moves(rules, proposal) if has_weights else by_update(rules, _afresh(proposal), "proposal")
        proposed = dict(zip(rules.coordinates, rules.fresh(*points), strict=True))
        accept = Accept.fresh(substitute(height, proposed), height, hastings_ratio(proposed))
        become(self, rules, begin, Stepping(tuple(Select(accept, *pair) for pair in proposed.items())))

    def is_reversible(self) -> bool:
        """Detailed balance holds by the choice of the acceptance probability, unless the rule changes with time."""
        return not mentions(self.world.sources[0].dynamics.formulas[0], [TIME]) or super().is_reversible()


class Gibbs(_Sampler):
    """One step draws each coordinate in turn, in the order written, from its law given the others.

    Write those laws as `conditionals`, or give a target on whole numbers, from which they are derived.
    """

    def __init__(
        self, conditionals: Any = None, start: Any = None, *, target: Any = None, log_target: Any = None
    ) -> None:
        begin, rules = self._begin(start)
        if (conditionals is None) == (target is None and log_target is None):
            raise ModelError("give Gibbs exactly one of conditionals=, target= and log_target=.")
        if conditionals is None:
            following = _derived(rules, begin, _height(rules, begin, target, log_target))
        else:
            conditionals = rules.read(conditionals)
            if not isinstance(conditionals, Mapping):
                raise ModelError('conditionals must be a dict of laws, such as {"a": "Normal(b/2, 1)", "b": ...}.')
            following = rules.fresh(*by_update(rules, _afresh(conditionals), "conditionals", in_turn=True))
            if missing := [name for name in rules.state if name not in conditionals]:
                raise ModelError(f"conditionals has no law for {missing[0]}. A value that is fixed is a parameter.")
        become(self, rules, begin, Stepping(following))


def _derived(rules: Rules, begin: Start, height: Expr) -> tuple[Expr, ...]:
    need = (
        "be a whole number, for conditionals to be derived (otherwise write conditionals=, or use MetropolisHastings)"
    )
    if any(map(length_of, begin.values)):
        raise ModelError("conditionals are derived only for coordinates that are numbers. For a list, write them out.")
    demand(rules, (Requirement("start", value, whole("start", value).holds, need) for value in begin.values))
    drawn: dict[Expr, Expr] = {}
    for state in rules.coordinates:
        own = Internal.new(state.label)
        drawn[state] = Conditional.fresh(substitute(height, drawn | {state: own}), own, state)
    return tuple(drawn.values())
