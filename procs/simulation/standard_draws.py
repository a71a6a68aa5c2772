"""Every draw in terms of those that the driver supplies: standard uniforms, normals and exponentials."""

from __future__ import annotations

from collections.abc import Callable, Container

import numpy as np
import sympy
from sympy import Expr

from procs.errors import Declined
from procs.formulas.lists import length_of
from procs.formulas.nodes import Bracketed, is_condition
from procs.formulas.numbers import to_float
from procs.formulas.symbols import State, next_serial
from procs.formulas.trees import contains, find, rewriter
from procs.laws.continuous import Gamma, Normal, Uniform
from procs.laws.draw import Draw, Fresh, redraw
from procs.laws.lattice import Binomial, Choice, Hypergeometric, Poisson, Row
from procs.simulation.alias_tables import by_alias, tabulated
from procs.simulation.compiled import streams
from procs.simulation.compiled.samplers import LARGEST_MEAN

_STANDARD = {(Uniform, 0, 1): streams.UNIFORM, (Normal, 0, 1): streams.NORMAL, (Gamma, 1, 1): streams.EXPONENTIAL}
_LONGEST_SEARCH = 8  # a choice among more outcomes than this uses an alias table


class GammaFrom(Gamma):
    """A gamma of rate 1. Parameters: its shape, and the standard normal and uniform of its sampler's first try."""

    def from_standard(self) -> None:
        return None


# The laws that are drawn by the functions of `compiled/samplers.py`.
SAMPLERS = {GammaFrom: "gamma", Poisson: "poisson", Binomial: "binomial", Hypergeometric: "hypergeometric"}
# Those that `compiled/blocks.py` draws many at a time.
IN_BLOCKS = {GammaFrom: "gammas", Poisson: "poissons", Binomial: "binomials"}


def standard_kind(node: Expr) -> int | None:
    return _STANDARD.get((node.func, *node.parameters)) if isinstance(node, Draw) else None


def standardiser(counts: Container[State] = ()) -> Callable[[Expr], Expr]:
    """The change that rewrites draws. It gives one draw the same formula wherever that draw appears.

    `counts` are the states that are always whole.
    """

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Draw) or standard_kind(node) is not None:
            return None
        if isinstance(node, Row):
            table = node.table
            return by_alias(table.starts, table.columns, table.probabilities, change(node.parameters[1]))
        weights = node.parameters
        if node.func in SAMPLERS and any(
            one.is_Number and one.is_finite and abs(one) >= LARGEST_MEAN for one in weights
        ):
            raise Declined("a parameter of a law in it is too large for floats")
        is_wide = isinstance(node, Choice) and len(weights) > _LONGEST_SEARCH and not length_of(node)
        if is_wide and all(weight.is_number for weight in weights):
            chances = np.array([to_float(weight) for weight in weights])
            return by_alias(np.array([0, len(weights)]), np.arange(len(weights)), chances, sympy.S.Zero)
        began, formula = next_serial(), node.from_standard()
        if node.func is Gamma and formula is None:
            shape, rate = node.parameters
            formula = GammaFrom.fresh(shape, Normal.fresh(0, 1), Uniform.fresh(0, 1)) / rate
        if node.is_lattice and (formula is None or contains(formula, Poisson)) and (table := tabulated(node, counts)):
            return table
        if formula is not None and length_of(node):  # each item has standard draws of its own
            formula = redraw(formula, lambda draw: draw.identity.serial > began, Fresh, length_of(node))
        if formula is None:
            return None
        # In a sweep each draw holds those before it, and written out they would double in size with each.
        is_nested = find(Draw, *node.parameters) and not is_condition(formula)
        return Bracketed(change(formula)) if is_nested else change(formula)

    change = rewriter(rule)
    return change
