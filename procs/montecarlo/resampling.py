"""The bootstrap."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sympy import Expr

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
from procs.tables.frames import is_frame


def bootstrap(data: Any, statistic: Any) -> RandomVariable:
    """A statistic of as many values as there are data, drawn from them with replacement.

    `statistic` is a formula in the resample `x`, such as "median(x)", or a function of it, such as `numpy.median`.
    Data in columns (a dict or a DataFrame) are resampled by rows, and the statistic uses the columns' names.
    """
    has_columns = isinstance(data, Mapping) or is_frame(data)
    named = {str(name): data[name] for name in data} if has_columns else {"x": data}
    columns = {name: constants(name if has_columns else "data", values) for name, values in named.items()}
    counts = {length_of(column.formula) for column in columns.values()}
    if len(counts) != 1 or not (count := counts.pop()):
        raise ModelError("bootstrap needs the data as a list of numbers, or as named lists of one length.")
    rules = Rules({name: State.new(name, count) for name in columns})
    rules.local = dict(rules.state)
    formula = rules.formula("the statistic", statistic)
    if length_of(formula):
        raise ModelError('the statistic must give one number from the resample x, as "mean(x)" and "median(x)" do.')
    positions = DiscreteUniform(Once.new(length=count), 0, count - 1)
    drawn = {rules.state[name]: _picked(column.formula, positions) for name, column in columns.items()}
    world = World.join([*(column.world for column in columns.values()), rules.world])
    return RandomVariable._of(substitute(formula, drawn), world)


def _picked(items: Expr, positions: Expr) -> Expr:
    is_array = isinstance(items, Lookup) and isinstance(items.args[1], Index)
    return Lookup(items.args[0], positions) if is_array else Item(items, positions)
