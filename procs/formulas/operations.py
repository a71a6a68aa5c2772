"""Operators and formula functions, written once for numbers, lists, processes, variables and questions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sympy
from sympy import Expr

from procs.errors import FormulaError, ModelError, UsageError, exhaustion_as
from procs.formulas import nodes, sizes
from procs.formulas.lists import SHORT, Count, Listing, Ranked, Total, length_of, packed
from procs.formulas.nodes import truth
from procs.formulas.numbers import number
from procs.formulas.symbols import Internal
from procs.formulas.trees import build, contains, operated, parameters, power

Operation = Callable[..., Expr]


def normal_cdf(z: Expr) -> Expr:
    return build(sympy.erfc, -z / sympy.sqrt(2)) / 2  # erfc keeps its digits in the lower tail, where 1 + erf cancels


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return nodes.Where(truth(condition), then, otherwise)


def _logarithm(value: Expr, base: Expr = sympy.E) -> Expr:
    return sympy.log(value) / sympy.log(base)


OPERATORS: dict[str, Operation] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: build(sympy.floor, a / b),
    "%": nodes.Modulo,
    "**": power,
    "==": nodes.Equal,
    "!=": nodes.Unequal,
    "<": nodes.Less,
    "<=": nodes.AtMost,
    ">": lambda a, b: nodes.Less(b, a),
    ">=": lambda a, b: nodes.AtMost(b, a),
    "and": lambda *parts: nodes.AllOf(*map(truth, parts)),
    "or": lambda *parts: nodes.AnyOf(*map(truth, parts)),
    "not": lambda a: nodes.Not(truth(a)),
    "negative": operator.neg,
}

_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
UNARY: dict[str, Operation] = {
    **{name: partial(build, getattr(sympy, name)) for name in (*_TRIGONOMETRY, "exp", "floor", "erf")},
    "sqrt": lambda a: power(a, sympy.S.Half),
    "ceil": partial(build, sympy.ceiling),
    "sign": sympy.sign,
    "abs": sympy.Abs,
    "Phi": normal_cdf,
    "factorial": partial(build, sympy.factorial),
    "gamma_function": partial(build, sympy.gamma),
}

# What NumPy and `math` call the same things.
FOREIGN: dict[str, Operation] = (
    UNARY
    | {f"arc{name[1:]}": UNARY[name] for name in _TRIGONOMETRY if name.startswith("a")}
    | {
        name: OPERATORS[sign]
        for sign, names in {
            "+": "add",
            "-": "subtract",
            "*": "multiply",
            "/": "divide",
            "//": "floor_divide",
            "%": "remainder",
            "**": "power pow float_power",
            "==": "equal",
            "!=": "not_equal",
            "<": "less",
            "<=": "less_equal",
            ">": "greater",
            ">=": "greater_equal",
            "and": "logical_and bitwise_and",
            "or": "logical_or bitwise_or",
            "not": "logical_not invert",
            "negative": "negative",
        }.items()
        for name in names.split()
    }
    | {
        "log": _logarithm,
        "log2": lambda a: _logarithm(a, sympy.Integer(2)),
        "log10": lambda a: _logarithm(a, sympy.Integer(10)),
        "log1p": lambda a: sympy.log(1 + a),
        "expm1": lambda a: sympy.exp(a) - 1,
        "square": lambda a: a**2,
        "hypot": lambda a, b: sympy.sqrt(a**2 + b**2),
        "absolute": sympy.Abs,
        "fabs": sympy.Abs,
        "erfc": sympy.erfc,
        "gamma": UNARY["gamma_function"],
        **dict.fromkeys(("lgamma", "gammaln"), partial(build, sympy.loggamma)),
        "expit": lambda a: 1 / (1 + sympy.exp(-a)),
        "logaddexp": lambda a, b: nodes.Maximum(a, b) + sympy.log(1 + sympy.exp(-abs(a - b))),
        "comb": partial(build, sympy.binomial),
        "minimum": nodes.Minimum,
        "maximum": nodes.Maximum,
    }
)


def is_list(value: Any) -> bool:
    sizes.require_short_range(value)
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def apply(operation: Operation, *operands: Any) -> Any:
    """An operation on formulas, applied to whatever stands for formulas."""
    leaders = [operand for operand in operands if isinstance(operand, Operand)]
    if leaders:
        with exhaustion_as():
            return max(leaders, key=lambda operand: operand._rank)._combine(operation, operands)
    if any(map(is_list, operands)):
        return elementwise(operation, operands)
    return operated(operation, *map(number, operands))


def formula_in(value: Any) -> Expr:
    return value.formula if isinstance(value, Operand) else value if isinstance(value, Expr) else sympy.S.Zero  # type: ignore[attr-defined]


def as_formula(values: Any) -> Any:
    """A list as one formula, or as one of whatever stands for formulas among its items."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        return packed(values)
    if set(map(type, values)) <= {int, float, np.float64, np.int64}:
        return packed(np.array(values))
    return apply(lambda *items: packed(items), *values)


def _stays_one_formula(operands: Sequence[Any], length: int) -> bool:
    """Whether lists meet a formula that is a list, or long data meet something random."""
    others = [formula_in(one) for one in operands if not is_list(one)]
    if any(map(length_of, others)):
        return True
    if length <= SHORT or not any(contains(other, Internal) for other in others):
        return False
    return not any(isinstance(item, Operand) or is_list(item) for one in operands if is_list(one) for item in one)


def elementwise(operation: Operation, operands: Sequence[Any]) -> Any:
    lengths = sorted({len(operand) for operand in operands if is_list(operand)})
    if len(lengths) > 1:
        raise ModelError(f"lists of {lengths[0]} and {lengths[1]} items cannot be combined item by item.")
    if _stays_one_formula(operands, lengths[0]):
        return apply(operation, *(as_formula(one) if is_list(one) else one for one in operands))
    return [apply(operation, *(one[k] if is_list(one) else one for one in operands)) for k in range(lengths[0])]


def _forward(sign: str) -> Callable[..., Any]:
    return lambda *operands: apply(OPERATORS[sign], *operands)


def _reflected(sign: str) -> Callable[..., Any]:
    return lambda self, other: apply(OPERATORS[sign], other, self)


def _reflected_junction(sign: str) -> Callable[..., Any]:
    """Python reads `a == 1 | (b == 0)` as `a == (1 | (b == 0))`, so a number on the left is a slip."""

    def junction(self: Operand, other: Any) -> Any:
        if type(other) in (int, float):
            raise UsageError("& and | bind tighter than a comparison in Python. Write (X[1] == 1) | (X[2] == 0).")
        return apply(OPERATORS[sign], other, self)

    return junction


class Operand:
    """Something that stands for a formula, so that arithmetic on it builds a larger one."""

    __slots__ = ()
    _op_priority = 100.0  # sympy then leaves `Symbol * operand` to us
    _rank: ClassVar[int]  # of several operands, the one of highest rank makes the result

    def _combine(self, operation: Operation, operands: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _member(self, name: str) -> Any:
        """What `.name` means in a formula. Formulas are data, so they reach only what is offered here."""
        raise FormulaError(f"there is no .{name} here.")

    __add__, __radd__ = _forward("+"), _reflected("+")
    __sub__, __rsub__ = _forward("-"), _reflected("-")
    __mul__, __rmul__ = _forward("*"), _reflected("*")
    __truediv__, __rtruediv__ = _forward("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _forward("//"), _reflected("//")
    __mod__, __rmod__ = _forward("%"), _reflected("%")
    __pow__, __rpow__ = _forward("**"), _reflected("**")
    __and__, __rand__ = _forward("and"), _reflected_junction("and")
    __or__, __ror__ = _forward("or"), _reflected_junction("or")
    __lt__, __le__, __gt__, __ge__ = _forward("<"), _forward("<="), _forward(">"), _forward(">=")
    __eq__, __ne__ = _forward("=="), _forward("!=")
    __neg__, __invert__ = _forward("negative"), _forward("not")

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return apply(sympy.Abs, self)

    def __floor__(self) -> Any:
        return apply(sympy.floor, self)

    def __ceil__(self) -> Any:
        return apply(sympy.ceiling, self)

    def __xor__(self, other: Any) -> Any:
        raise UsageError("^ is not a power in Python. Write ** instead.")

    __rxor__ = __xor__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if method != "__call__" or keywords or ufunc.__name__ not in FOREIGN:
            return NotImplemented
        return apply(FOREIGN[ufunc.__name__], *(a[()] if isinstance(a, np.ndarray) else a for a in operands))

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            return apply(choose, *arguments)
        if function in (np.sum, np.mean, np.median, np.min, np.max) and len(arguments) == 1 and not keywords:
            return REDUCTIONS[function.__name__](*arguments)
        if function is np.dot and len(arguments) == 2:
            return _total(apply(operator.mul, *arguments))
        if function is np.clip and len(arguments) == 3:
            return apply(lambda value, low, high: nodes.Minimum(nodes.Maximum(value, low), high), *arguments)
        return NotImplemented


def _items(name: str, arguments: Sequence[Any]) -> Sequence[Any]:
    items = arguments[0] if len(arguments) == 1 and is_list(arguments[0]) else arguments
    if not len(items):
        raise ModelError(f"{name}() needs at least one value.")
    return items


def _length(values: Any) -> Any:
    return sympy.Integer(len(values)) if is_list(values) else apply(Count, values)


def _total(values: Any) -> Any:
    return apply(sympy.Add, *values) if is_list(values) else apply(Total, values)


def _mean(values: Any) -> Any:
    return apply(operator.truediv, _total(values), _length(values))


def _variance(values: Any) -> Any:
    squares = apply(lambda value, centre: (value - centre) ** 2, values, _mean(values))
    return apply(operator.truediv, _total(squares), _length(values) - 1)


def _middle(items: Expr) -> Expr:
    count = Count(items)
    return (Ranked(items, sympy.floor((count - 1) / 2)) + Ranked(items, sympy.floor(count / 2))) / 2


def _median(values: Any) -> Any:
    if is_list(values):
        return apply(lambda *items: _middle(Listing(*items)), *_items("median", [values]))
    return apply(_middle, values)


def _extreme(name: str, node: type[nodes.Extreme]) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        only = formula_in(values[0]) if len(values) == 1 else sympy.S.Zero
        if length_of(only) or (parameters(only) and not isinstance(values[0], Operand)):
            return apply(lambda items: Ranked(items, Count(items) - 1 if node.direction > 0 else 0), *values)
        items = _items(name, values)
        return apply(node, *items) if len(items) > 1 else items[0]

    return function


def _unary(operation: Operation) -> Callable[[Any], Any]:
    return lambda value: apply(operation, value)


# The functions of the formula language that work on each value, and those that reduce a list.
FUNCTIONS: dict[str, Callable[..., Any]] = {name: _unary(operation) for name, operation in UNARY.items()} | {
    "log": lambda value, base=sympy.E: apply(_logarithm, value, base),
    "binomial": lambda n, k: apply(FOREIGN["comb"], n, k),
    "where": lambda condition, then, otherwise: apply(choose, condition, then, otherwise),
    "minimum": _extreme("minimum", nodes.Minimum),
    "maximum": _extreme("maximum", nodes.Maximum),
}
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "min": FUNCTIONS["minimum"],
    "max": FUNCTIONS["maximum"],
    "len": _length,
    "sum": _total,
    "mean": _mean,
    "median": _median,
    "variance": _variance,
}
