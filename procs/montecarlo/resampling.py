"""The bootstrap."""

from __future__ import annotations

from typing import Any

from procs.errors import ModelError
from procs.formulas.lists import Index, Item, length_of
from procs.formulas.nodes import Lookup
from procs.formulas.symbols import State
from procs.formulas.trees import substitute
from procs.language.expressions import constants
from procs.language.rules import Rules
from procs.language.variables import RandomVariable
from procs.laws.draw import Once
from procs.laws.lattice import DiscreteUniform
from procs.model.dynamics import World


def bootstrap(data: Any, statistic: Any) -> RandomVariable:
    """A statistic of as many values as there are data, drawn from them with replacement.

    `statistic` is a formula in the resample `x`, such as "median(x)", or a function of it, such as `numpy.median`.
    """
    values = constants("data", data)
    if not (count := length_of(values.formula)):
        raise ModelError("bootstrap needs the data as a list of numbers.")
    resample = State.new("x", count)
    rules = Rules({"x": resample})
    del rules.local["t"]
    formula = rules.formula("the statistic", statistic)
    if length_of(formula):
        raise ModelError('the statistic must give one number from the resample x, as "mean(x)" and "median(x)" do.')
    positions, items = DiscreteUniform(Once.new(length=count), 0, count - 1), values.formula
    is_array = isinstance(items, Lookup) and items.args[1] == Index.of(count)
    drawn = Lookup(items.args[0], positions) if is_array else Item(items, positions)
    return RandomVariable._of(substitute(formula, {resample: drawn}), World.join([values.world, rules.world]))
