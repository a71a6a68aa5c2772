"""The formula functions, for numbers, formula strings, processes, variables and questions alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from procs.formulas.operations import FUNCTIONS, REDUCTIONS
from procs.language.expressions import resolved


def _public(name: str, about: str = "") -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        return (FUNCTIONS | REDUCTIONS)[name](*map(resolved, arguments))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = about or f"{name} of a number, a process, a variable or a question."
    return function


exp, log, sqrt, floor, ceil, erf = map(_public, ("exp", "log", "sqrt", "floor", "ceil", "erf"))
sin, cos, tan, asin, acos, atan = map(_public, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(_public, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
factorial, binomial, gamma_function, minimum, maximum = map(
    _public, ("factorial", "binomial", "gamma_function", "minimum", "maximum")
)
Phi = _public("Phi", "The standard normal cdf.")
where = _public("where", "where(condition, a, b) is a where the condition holds, and b elsewhere.")
mean = _public("mean", "The mean of a list of numbers or of variables. For the mean of one variable, use E().")
median = _public("median", "The median of a list of numbers or of variables.")
variance = _public("variance", "The variance, over n − 1, of a list. For the variance of one variable, use Var().")
