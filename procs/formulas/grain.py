"""Which formulas take values on a lattice. In floats, 0.1 + 0.2 must be brought back to it before it meets 0.3."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import sympy
from sympy import Expr

from procs.formulas import nodes
from procs.formulas.lists import Listing, Reduction
from procs.formulas.nodes import STEPS
from procs.formulas.symbols import State

_FINEST = 10**9
_WHOLE = nodes.Condition | STEPS
_LIKE_ITS_PARTS = sympy.Add | sympy.Abs | nodes.Extreme | nodes.Modulo | nodes.Bracketed


class Grain:
    """Gives the least d for which d times a formula is always whole; 0 if there is none."""

    def __init__(self, known: Mapping[Expr, int]) -> None:
        self.known = dict(known)

    @classmethod
    def of_states(cls, values: Mapping[State, Sequence[Expr]], known: Mapping[Expr, int] | None = None) -> Grain:
        """From the formulas that each state is ever set to."""
        grains = dict.fromkeys(values, 1)
        while True:
            grain = cls({**(known or {}), **grains})
            finer = {state: _bounded(math.lcm(grains[state], *map(grain, values[state]))) for state in values}
            if finer == grains:
                return grain
            grains = finer

    def __call__(self, node: Expr) -> int:
        if node not in self.known:
            self.known[node] = _bounded(self.work_out(node))
        return self.known[node]

    def work_out(self, node: Expr) -> int:
        if node.is_Rational:
            return int(node.q)
        if (
            isinstance(node, _WHOLE)
            or (node.is_Symbol and node.is_integer)
            or node is sympy.nan
            or (node.is_number and node.is_infinite)
        ):
            return 1
        if isinstance(node, _LIKE_ITS_PARTS):
            return math.lcm(*map(self, node.args))
        if isinstance(node, nodes.Where | nodes.Select):
            return math.lcm(*map(self, node.args[1:]))
        if isinstance(node, Listing):
            return math.lcm(*map(self, node.args))
        if isinstance(node, Reduction):
            return self(node.args[0])
        if node.is_Mul:
            return math.prod(map(self, node.args))
        if node.is_Pow and node.exp.is_Integer and 0 < node.exp < 64:
            return self(node.base) ** int(node.exp)
        if isinstance(node, nodes.Lookup):
            return int(node.args[0].content.is_whole)
        return int(isinstance(node, nodes.Node) and bool(getattr(node, "is_lattice", False)))

    def snapped(self, state: State, value: Expr) -> Expr:
        """A state's new value, with the rounding of this step taken out."""
        grain = self(state)
        return OnLattice(value, grain) if grain > 1 and value != state else value


class OnLattice(nodes.Node):
    """`OnLattice(value, d)`: the multiple of 1/d that is nearest."""


def _bounded(grain: int) -> int:
    return grain if grain <= _FINEST else 0
