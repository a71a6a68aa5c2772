"""Formulas as lines of Python for Numba, free of branches.

Every number goes into an array that is passed at run time, so models that differ only in their numbers share one text.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr, S
from sympy.codegen.cfunctions import expm1, log1p

from procs import interrupts
from procs.compiling import intrinsics, vector_math
from procs.compiling.callbacks import Callback
from procs.errors import Declined
from procs.formulas import nodes
from procs.formulas.columns import column
from procs.formulas.grain import Grain, OnLattice
from procs.formulas.lists import Passed, length_of
from procs.formulas.logarithms import Exp, Log
from procs.formulas.numbers import to_float
from procs.formulas.steadying import steadier
from procs.formulas.symbols import Payload, State
from procs.formulas.trees import parameters

# Values that differ by less than this share of their terms are equal: they differ by rounding only.
ROUNDING = 1e-12

_UNBOUNDED = {S.Infinity: "inf", S.NegativeInfinity: "minus_inf", S.NaN: "nan"}
_NAMED_ALIKE = ("exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "erf", "erfc")
_IN_VECTORS = (*_NAMED_ALIKE, "lgamma", "expm1", "log1p")
_CALLS: dict[Any, str] = (
    {getattr(sympy, name): name for name in _NAMED_ALIKE}
    | {getattr(sympy, name): f"math.{name}" for name in ("asinh", "acosh", "atanh", "gamma")}
    | {sympy.loggamma: "lgamma", Log: "log", Exp: "exp", sympy.Abs: "abs", sympy.sign: "np.sign"}
    | {expm1: "expm1", log1p: "log1p"}
)
NAMES: dict[str, Any] = (
    {"np": np, "math": math, "inf": math.inf, "minus_inf": -math.inf, "nan": math.nan}
    | {name: getattr(vector_math, name) for name in (*_IN_VECTORS, "power")}
    | {
        name: getattr(intrinsics, name)
        for name in ("read", "write", "load", "store", "choose", "position_in", "call_back")
    }
)


class Inputs:
    """The numbers, arrays and Python callables that one kernel reads. It can be sent to another process."""

    def __init__(self) -> None:
        self.values: list[float] = []
        self.names: dict[Any, str] = {}
        self.preamble: list[str] = []
        self.arrays: dict[int, NDArray[np.float64]] = {}  # by the position of the value that is their address
        self.callbacks: dict[int, Callback] = {}  # likewise
        self.room = 0  # how many values of working memory lie below the inputs

    def scalar(self, key: Any, value: Callable[[], float], conversion: str = "") -> str:
        if key not in self.names:
            name = self.names[key] = f"c{len(self.names)}"
            self.values.append(value())
            self.preamble.append(f"{name} = {conversion}(read(inputs, {len(self.values) - 1}))")
        return self.names[key]

    def position(self, key: Any) -> int:
        return int(self.names[key][1:])

    def array(self, payload: Payload) -> tuple[str, str]:
        """The names of an array's address and of its last position."""
        values = payload.content.values
        address = self.scalar(payload, lambda: 0, "np.int64")
        self.arrays[self.position(payload)] = values
        return address, self.scalar((payload, "last"), lambda: len(values) - 1)

    def callback(self, payload: Payload, lengths: tuple[int, ...], kind: type[Callback] = Callback) -> str:
        address = self.scalar((payload, kind), lambda: 0, "np.int64")
        self.callbacks[self.position((payload, kind))] = kind(payload, lengths)
        return address

    @property
    def failures(self) -> list[str]:
        """What the callables raised."""
        return [callback.failure for callback in self.callbacks.values() if callback.failure]

    def run(self, code: Callable[..., Any], *arguments: Any) -> Any:
        """Call machine code that reads these inputs. A Ctrl-C inside a callable would be lost there, so it is held."""
        if not self.callbacks:
            return code(*arguments)
        with interrupts.held() as pressed:
            for callback in self.callbacks.values():
                callback.pressed = pressed
            return code(*arguments)

    def reserve(self, count: int) -> str:
        """The name of the address of working memory for this many values."""
        return self.scalar(object(), lambda: self.grown(count), "inputs - 8 * np.int64")

    def grown(self, count: int) -> int:
        self.room += count
        return self.room

    def as_array(self) -> NDArray[np.float64]:
        """Each caller gets a copy, with working memory of its own."""
        array = np.empty(self.room + len(self.values) + 1)[self.room :]
        array[:-1] = self.values
        for position, values in self.arrays.items():
            array[position] = values.ctypes.data  # an address fits in a float's 53 bits
        for position, callback in self.callbacks.items():
            array[position] = callback.address
        return array


class Emitter:
    """Writes the lines of one block. `leaves` gives the code for a state or a draw, or None for any other node."""

    def __init__(
        self, inputs: Inputs, grain: Grain, leaves: Callable[[Emitter, Expr], str | None], prefix: str
    ) -> None:
        self.inputs, self.grain, self.leaves, self.prefix = inputs, grain, leaves, prefix
        self.lines: list[str] = []
        self.numbers: dict[Expr, str] = {}
        self.tests: dict[Expr, str] = {}
        self.is_scalar = False  # for one value at a time, the C library's functions are quicker than our own
        self.is_usual = False  # whether the lanes in which a `Seldom` holds are left to other code
        self.is_diffuse: Callable[[Expr], bool] = lambda node: False  # whether no single value has any probability

    def named(self, code: str) -> str:
        name = f"{self.prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {code}")
        return name

    def nested(self, prefix: str) -> Emitter:
        """For a block inside this one, which may use what this one has worked out."""
        inner = Emitter(self.inputs, self.grain, self.leaves, prefix)
        inner.numbers, inner.tests, inner.is_scalar = dict(self.numbers), dict(self.tests), self.is_scalar
        inner.is_diffuse = self.is_diffuse
        return inner

    def knowing(self, numbers: Mapping[Expr, str]) -> None:
        self.numbers |= numbers

    def number(self, node: Expr) -> str:
        if node not in self.numbers:
            if (leaf := self.leaves(self, node)) is None and (constant := self.constant(node)):
                return constant
            self.numbers[node] = self.compute(node) if leaf is None else self.named(leaf)
        return self.numbers[node]

    def constant(self, node: Expr) -> str | None:
        if node in (S.Zero, S.One, S.NegativeOne):
            return f"{float(node)}"
        if node in _UNBOUNDED:
            return _UNBOUNDED[node]
        if nodes.is_constant(node):
            # An input of its own, so that two that happen to be equal change no text.
            return self.inputs.scalar(object(), lambda: to_float(node))
        if node.is_Symbol:
            raise Declined(f"{', '.join(map(str, parameters(node))) or node} has no value")
        return None

    def compute(self, node: Expr) -> str:
        if (better := steadier(node)) is not None:
            return self.number(better)
        if isinstance(node, nodes.Condition):
            return self.named(f"choose({self.test(node)}, 1.0, 0.0)")
        if isinstance(node, nodes.Where):
            if self.is_usual and isinstance(node.args[0], Seldom):
                return self.number(node.args[2])
            return self.named(f"choose({self.test(node.args[0])}, {', '.join(map(self.number, node.args[1:]))})")
        if isinstance(node, nodes.Select):
            return self.select(*node.args)
        if isinstance(node, nodes.Lookup):
            address, last = self.inputs.array(node.args[0])
            return self.named(f"read({address}, position_in({self.number(node.args[1])}, {last}))")
        if isinstance(node, nodes.Call):
            arguments = [self.number(argument) for argument in node.args[1:]]
            lengths = tuple(length_of(one.args[0]) if isinstance(one, Passed) else 0 for one in node.args[1:])
            return self.named(f"call_back({self.inputs.callback(node.args[0], lengths)}, ({', '.join(arguments)},))")
        if node.is_Pow:
            return self.power(*node.args)
        if isinstance(node, sympy.floor | sympy.ceiling | nodes.Modulo):
            return self.rounded(node)
        if (simpler := _in_other_terms(node)) is not None:
            return self.number(simpler)
        if node.is_Add and (exact := self.in_whole_numbers(node)):
            return exact
        # Fixed parts go first, so that their sum or product is worked out before the loop.
        parts = sorted(node.args, key=_varies) if node.is_Add or node.is_Mul else node.args
        return self.apply(node, [self.number(part) for part in parts])

    def in_whole_numbers(self, total: Expr) -> str | None:
        """1 − x/49 as (49 − x)/49. A rate or a probability that is 0 in some state must be exactly that."""
        scales = [term.as_coeff_Mul()[0] for term in total.args]
        if self.grain(total) == 1 or len({bool(scale > 0) for scale in scales}) == 1 or _is_drawn(total):
            return None
        if all(term.is_number or abs(scale) == 1 for term, scale in zip(total.args, scales, strict=True)):
            return None
        share, whole = total.primitive()
        if not (grain := self.grain(whole)):
            return None
        count = self.apply(whole, [self.number(term) for term in whole.args])
        count = count if grain == 1 else self.named(f"np.rint({count} * {self.number(S(grain))})")
        if self.is_scalar:  # a division keeps a probability of 1 exact too
            return self.named(f"{count} / {self.number(grain / share)}")
        return self.named(f"{count} * {self.number(share / grain)}")

    def apply(self, node: Expr, arguments: list[str]) -> str:
        if node.is_Add or node.is_Mul:
            result = arguments[0]
            for start in range(1, len(arguments), 50):  # Python's compiler recurses along a line
                result = self.named((" + " if node.is_Add else " * ").join([result, *arguments[start : start + 50]]))
            return result
        if isinstance(node, nodes.Extreme):
            result, sign = arguments[0], "<" if node.direction < 0 else ">"
            for other in arguments[1:]:
                result = self.named(f"choose(({result} {sign} {other}) | ({result} != {result}), {result}, {other})")
            return result
        if isinstance(node, OnLattice):
            return self.named(f"np.rint({arguments[0]} * {arguments[1]}) / {arguments[1]}")
        if node.func not in _CALLS:
            raise Declined(f"the function {node.func.__name__} cannot be compiled")
        name = _CALLS[node.func]
        is_called = self.is_scalar and name in _IN_VECTORS and name not in ("sin", "cos")  # ours are quicker anywhere
        return self.named(f"{'math.' * is_called}{name}({', '.join(arguments)})")

    def select(self, position: Expr, *options: Expr) -> str:
        if len(options) > 6 and all(option.is_number for option in options):
            return self.number(nodes.Lookup(column([to_float(option) for option in options]), position))
        if len(options) > 6:
            shifts, rests = zip(*(option.as_coeff_Add() for option in options), strict=True)
            if len(set(rests)) == 1:  # such as the moves of a walk
                return self.named(f"{self.number(rests[0])} + {self.select(position, *shifts)}")
        if len(options) == 2 and isinstance(position, nodes.Condition):
            return self.number(nodes.Where(position, options[1], options[0]))
        # A count of fewer conditions than there are options must be one of them, so the commonest needs no test.
        counted = sympy.Add.make_args(position.args[0] if isinstance(position, nodes.Bracketed) else position)
        is_inside = len(counted) < len(options) and all(map(nodes.is_condition, counted))
        usual = collections.Counter(options).most_common(1)[0][0] if is_inside else S.NaN
        chosen, result = self.number(position), self.number(usual)
        for k, option in enumerate(options):
            if option != usual:
                result = self.named(f"choose({chosen} == {float(k)}, {self.number(option)}, {result})")
        return result

    def power(self, base: Expr, exponent: Expr) -> str:
        if not (exponent.is_Rational and exponent.q <= 2 and abs(exponent) <= 64):
            # The C library gives a whole power of a whole number exactly. Ours does so only for 2 and −1.
            is_whole = self.grain(base) == self.grain(exponent) == 1 and base not in (2, -1)
            form = "{} ** {}" if self.is_scalar or is_whole else "power({}, {})"
            return self.named(form.format(self.number(base), self.number(exponent)))
        result = factor = self.number(base) if exponent.q == 1 else self.named(f"np.sqrt({self.number(base)})")
        for bit in f"{abs(exponent.p):b}"[1:]:
            result = self.named(f"{result} * {result}" + (f" * {factor}" if bit == "1" else ""))
        return result if exponent > 0 else self.named(f"1.0 / {result}")

    def rounded(self, node: Expr) -> str:
        if isinstance(node, nodes.Modulo):
            value, divisor = map(self.number, node.args)
            if self.grain(node) == 1:
                return self.named(f"{value} - {divisor} * np.floor({value} / {divisor})")
            rest = self.named(
                f"{value} - {divisor} * {self.number(sympy.floor(node.args[0] / node.args[1], evaluate=False))}"
            )
            return self.named(f"choose(abs({rest}) <= {self.slack(node.args[0])}, 0.0, {rest})")
        inner = node.args[0]
        name, sign = ("np.floor", "+") if isinstance(node, sympy.floor) else ("np.ceil", "-")
        if self.is_diffuse(inner) or self.grain(inner) == 1:
            return self.named(f"{name}({self.number(inner)})")
        return self.named(f"{name}({self.number(inner)} {sign} {self.slack(inner, 1e-14)})")

    def slack(self, formula: Expr, share: float = ROUNDING) -> str:
        """How far rounding can have moved a sum."""
        size = self.named(" + ".join(f"abs({self.number(term)})" for term in sympy.Add.make_args(formula)[:50]))
        return self.named(f"choose({size} < 1e300, {size}, 1e300) * {share}")

    def test(self, node: Expr) -> str:
        if node not in self.tests:
            self.tests[node] = str(node != 0) if node.is_Number else self.named(self.decide(node))
        return self.tests[node]

    def is_sharp(self, test: Expr) -> bool:
        """Whether rounding cannot turn a comparison."""
        if isinstance(test, Sharply) or any(side in _UNBOUNDED or self.is_diffuse(side) for side in test.args):
            return True
        return all(self.grain(side) == 1 for side in test.args) or (
            0 in test.args and not any(side.is_Add for side in test.args)
        )

    def decide(self, node: Expr) -> str:
        if isinstance(node, nodes.Comparison) and (better := steadier(node)) is not None:
            return self.test(better)
        if isinstance(node, nodes.Junction):
            return (" & " if isinstance(node, nodes.AllOf) else " | ").join(map(self.test, node.args))
        if isinstance(node, Seldom):
            return self.test(node.args[0])
        if isinstance(node, nodes.Not):
            return f"not {self.test(node.args[0])}"
        if not isinstance(node, nodes.Comparison):
            return f"{self.number(node)} != 0.0"
        left, right = map(self.number, node.args)
        if self.is_sharp(node):
            return f"({left} < {right}) | ({left} > {right})" if node.sign == "!=" else f"{left} {node.sign} {right}"
        # Beside a number, a single term that is nearly equal to it has nearly its size.
        sized = (
            [side for side in node.args if side.is_number or side.is_Add]
            if any(side.is_number for side in node.args)
            else node.args
        )
        slack = self.named(" + ".join(map(self.slack, sized)))
        return {
            "<": f"{left} + {slack} < {right}",
            "<=": f"{left} <= {right} + {slack}",
            "==": f"({left} == {right}) | (abs({left} - {right}) <= {slack})",
            "!=": f"abs({left} - {right}) > {slack}",
        }[node.sign]


class Sharply(nodes.Less):
    """`<` on the floats as they are, with no allowance for rounding."""


class Seldom(nodes.Condition):
    """A condition that holds in so few steps that the others should not work out what it would choose."""

    @classmethod
    def eval(cls, condition: Expr) -> Expr | None:
        return condition if condition.is_Number else None


@functools.lru_cache(maxsize=2**14)
def _varies(node: Expr) -> bool:
    return isinstance(node, State | nodes.Node) or any(map(_varies, node.args))


@functools.lru_cache(maxsize=2**14)
def _is_drawn(node: Expr) -> bool:
    return getattr(node, "is_drawn", False) or any(map(_is_drawn, node.args))


def _in_other_terms(node: Expr) -> Expr | None:
    if isinstance(node, nodes.Bracketed):
        return node.args[0]
    if isinstance(node, sympy.log | Log) and isinstance(node.args[0], sympy.exp | Exp):
        return node.args[0].args[0]
    if isinstance(node, sympy.factorial):
        return sympy.gamma(node.args[0] + 1, evaluate=False)
    if isinstance(node, sympy.binomial):
        n, k = node.args
        top, *bottom = (sympy.loggamma(count + 1, evaluate=False) for count in (n, k, n - k))
        ways = sympy.exp(top - sympy.Add(*bottom), evaluate=False)
        whole = nodes.AllOf(nodes.is_whole(n), nodes.is_whole(k))
        return nodes.Where(
            nodes.AllOf(nodes.AtMost(0, k), nodes.AtMost(k, n)), nodes.Where(whole, OnLattice(ways, 1), ways), 0
        )
    return None


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
