"""The formula functions, for numbers, formula strings, processes, variables and questions alike."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from procs.formulas.operations import FUNCTIONS, REDUCTIONS
from procs.language.expressions import resolved


def _public(name: str, about: str = "") -> Callable[..., Any]:
    plain = (FUNCTIONS | REDUCTIONS)[name]

    def function(*arguments: Any) -> Any:
        return plain(*map(resolved, arguments))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = about or f"{name} of a number, a process, a variable or a question."
    by_position = (
        one.replace(kind=one.POSITIONAL_ONLY) if one.kind is one.POSITIONAL_OR_KEYWORD else one
        for one in inspect.signature(plain).parameters.values()
    )
    vars(function)["__signature__"] = inspect.Signature(list(by_position))
    return function


exp, sqrt, floor, ceil, erf, factorial = map(_public, ("exp", "sqrt", "floor", "ceil", "erf", "factorial"))
sin, cos, tan, asin, acos, atan = map(_public, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(_public, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
log = _public("log", "The logarithm, which is the natural one unless a base is given.")
binomial = _public("binomial", "The number of ways to choose k of n. For the distribution, use Binomial.")
gamma_function = _public("gamma_function", "Euler's Γ. For the distribution, use Gamma.")
minimum = _public("minimum", "The least of several values, or of a list. Of stopping times, it is a stopping time.")
maximum = _public("maximum", "The greatest of several values, or of a list. Of stopping times, it is a stopping time.")
Phi = _public("Phi", "The standard normal cdf.")
where = _public("where", "`then` where the condition holds, and `otherwise` elsewhere.")
mean = _public("mean", "The mean of a list of numbers or of variables. For the mean of one variable, use E().")
median = _public("median", "The median of a list of numbers or of variables.")
variance = _public("variance", "The variance, over n − 1, of a list. For the variance of one variable, use Var().")
