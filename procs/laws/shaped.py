"""A continuous law that is known only by its density."""

from __future__ import annotations

import sympy
from sympy import Expr

from procs.formulas.requirements import Requirement
from procs.formulas.symbols import Internal
from procs.formulas.trees import substitute
from procs.laws.continuous import Continuous

POINT = Internal(f"{0:012d}::x", real=True)  # the density's own variable


class Shaped(Continuous):
    """Parameters: the density as a formula in `POINT`, and the two ends."""

    has_moment_formulas = False

    def requirements(self) -> list[Requirement]:
        return []

    def support(self) -> tuple[Expr, Expr]:
        return self.parameters[1], self.parameters[2]

    def log_density(self, x: Expr) -> Expr:
        return sympy.log(self.density(x))

    def density(self, x: Expr) -> Expr:
        return substitute(self.parameters[0], {POINT: x})
