"""How close a mean of n independent draws lies to its expectation, by Chebyshev's inequality or the normal law."""

from __future__ import annotations

from typing import Any

import sympy
from sympy import Expr

from procs.errors import ModelError, suggestion
from procs.formulas.nodes import AllOf, Less, Maximum
from procs.formulas.numbers import to_sympy
from procs.formulas.requirements import Requirement, not_negative, positive, whole
from procs.formulas.trees import build
from procs.language.distributions import Need
from procs.language.expressions import constant
from procs.model.monitors import is_random

_METHODS = ("chebyshev", "normal")


def chebyshev_bound(variance: Any, within: Any, n: Any = 1) -> Expr:
    """The least probability that a mean of n draws lies within that distance of its expectation."""
    spread = _number("variance", variance, not_negative) / _number("n", n, positive, whole)
    return to_sympy(Maximum(1 - spread / _number("within", within, positive) ** 2, 0))


def sample_size(variance: Any, within: Any, confidence: Any, method: Any = None) -> Expr:
    """The fewest draws whose mean lies that close with that probability. `method` is "chebyshev" or "normal"."""
    spread = _number("variance", variance, not_negative)
    count = spread * _squared_reach(confidence, method) / _number("within", within, positive) ** 2
    return to_sympy(Maximum(build(sympy.ceiling, count), 1))


def margin_of_error(variance: Any, n: Any, confidence: Any, method: Any = None) -> Expr:
    """How close a mean of n draws lies, with that probability. `method` is "chebyshev" or "normal"."""
    spread = _number("variance", variance, not_negative) / _number("n", n, positive, whole)
    return sympy.sqrt(spread * _squared_reach(confidence, method))


def _squared_reach(confidence: Any, method: Any) -> Expr:
    """The square of the number of standard deviations, on either side, that hold this probability."""
    level = _number("confidence", confidence, _strictly_inside)
    if method is None:
        raise ModelError(
            'give method="chebyshev", which holds for every law, or method="normal", which needs many draws.'
        )
    if not isinstance(method, str) or method not in _METHODS:
        raise ModelError(f"there is no method {method!r}.{suggestion(str(method), _METHODS)}")
    return 1 / (1 - level) if method == "chebyshev" else 2 * sympy.erfinv(level) ** 2


def _strictly_inside(subject: str, value: Expr) -> Requirement:
    holds = AllOf(Less(0, value), Less(value, 1))
    return Requirement(subject, value, holds, "lie strictly between 0 and 1 (write 0.95 for 95%)")


def _number(name: str, value: Any, *needs: Need) -> Expr:
    formula = constant(name, value).formula
    if is_random(formula):
        raise ModelError(f"{name} must be a number, not a random variable. For a variable's variance, write Var(v).")
    for need in needs:
        need(name, formula).check()
    return formula
