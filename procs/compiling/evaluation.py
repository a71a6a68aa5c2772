"""Formulas as a compiled function of many points."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence

import numpy as np
from sympy import Expr

from procs.arrays import Floats
from procs.compiling.emitter import Inputs, indented
from procs.compiling.jit import generated
from procs.compiling.loops import LOOP_NAMES, ListEmitter
from procs.errors import Declined
from procs.formulas.grain import Grain
from procs.formulas.rounding import LOST_DIGITS, Fragile

_MOST_MENDED = 10**6  # nodes, at a few microseconds each


class Evaluation:
    """`grains` has the variables, in order, each with its grain."""

    def __init__(self, formulas: Sequence[Expr], grains: Mapping[Expr, int]) -> None:
        rows = {variable: f"read(points, at + {row} * count)" for row, variable in enumerate(grains)}
        self.inputs, self.height = Inputs(), len(formulas)
        emitter = ListEmitter(self.inputs, Grain(grains), lambda _, node: rows.get(node), "v")
        emitter.is_diffuse = lambda node: grains.get(node) == 0
        writes = [f"write(values, at + {row} * count, {emitter.number(one)})" for row, one in enumerate(formulas)]
        body = [*self.inputs.preamble, "for at in range(count):", *indented([*emitter.lines, *writes]), "return 0"]
        address = generated("\n".join(["def kernel(count, points, inputs, values):", *indented(body)]), 4, LOOP_NAMES)
        self.kernel = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)(address)
        self.cost = emitter.cost

    def __call__(self, points: Floats) -> Floats:
        """From variables × points to formulas × points."""
        points, inputs = np.ascontiguousarray(points, np.float64), self.inputs.as_array()
        values = np.empty((self.height, points.shape[1]))
        self.inputs.run(self.kernel, points.shape[1], points.ctypes.data, inputs.ctypes.data, values.ctypes.data)
        return values


def mended(formula: Expr, grains: Mapping[Expr, int], points: Floats, rough: Floats) -> Floats:
    """The `rough` values of a formula at variables × points, with any digits that floats lost put back."""
    if (fragile := Fragile.of(formula)) is None:
        return rough

    def spend(count: int) -> None:
        if count * fragile.size > _MOST_MENDED:
            raise Declined(LOST_DIGITS)

    values, _ = fragile.values(Evaluation(fragile.leaves, grains)(points), rough, spend)
    if np.any(np.isnan(values) & ~np.isnan(rough)):
        raise Declined(LOST_DIGITS)
    return values
