"""The fixed point of a generating function."""

from __future__ import annotations

import sympy
from sympy import Expr, S

from procs.errors import Declined
from procs.exact.field import simplified
from procs.exact.solver import Solver
from procs.formulas.nodes import Where
from procs.formulas.trees import linear_parts, rewrite


def root_below_one(solver: Solver, generating: Expr, z: Expr) -> Expr:
    """The root in [0, 1) of generating(z) = z, for a law on 0, 1, … whose mean is above 1."""
    generating = rewrite(
        generating, lambda node: node.args[1] if isinstance(node, Where) and node.args[2] is S.NaN else None
    )
    exponent = linear_parts(sympy.expand(sympy.expand_log(sympy.log(generating), force=True)), [z])
    if exponent is not None and exponent[0]:  # Poisson's law
        mean = exponent[0][z]
        return -sympy.LambertW(-mean * sympy.exp(-mean), evaluate=False) / mean
    if not generating.is_rational_function(z):
        raise Declined("the equation for its fixed point has no closed-form solution")
    polynomial = sympy.Poly(sympy.numer(sympy.cancel((generating - z) / (z - 1))), z)
    if polynomial.degree() == 1:
        return simplified(-polynomial.nth(0) / polynomial.nth(1))
    if all(coefficient.is_Rational for coefficient in polynomial.coeffs()):
        return next(root for root in polynomial.real_roots() if 0 <= root < 1)
    if polynomial.degree() == 2:
        c, b, a = (polynomial.nth(k) for k in range(3))
        for sign in (1, -1):  # with a and c of opposite signs, just one root is positive
            if -1 not in solver.facts.signs(sign * a) and 1 not in solver.facts.signs(sign * c):
                solver.nonzero(a)
                return (-sign * b + sympy.sqrt(sympy.factor(b**2 - 4 * a * c))) / (2 * sign * a)
    raise Declined("the equation for its fixed point has no closed-form solution")
