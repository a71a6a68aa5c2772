"""The CPU's compiled functions, from the same Python code, in a form that numba-cuda compiles rightly."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from procs.compiling.intrinsics import choose, instruction

_scopes: dict[str, dict[str, Any]] = {}


def for_device(function: Callable[..., Any], inline: bool = True, from_python: bool = False) -> Any:
    """A CUDA kernel that calls this compiles it for the device. Numba's CUDA simulator runs it compiled for the CPU.

    It has no `fastmath`: numba-cuda reads any such option, even the fused multiply-add alone, as leave to ignore NaN.
    Python may call it only if `from_python` is set, since each way in is one more inlined copy to compile.
    """
    entries = {"no_cpython_wrapper": not from_python, "no_cfunc_wrapper": True}
    return numba.njit(function, forceinline=inline, error_model="numpy", _nrt=False, **entries)


def ported(value: Any) -> Any:
    """What stands for a name that compiled code uses. A function's own names are ported with it."""
    if value is np:
        return _NUMPY
    if not is_jitted(value):
        return value
    code, module = value.py_func.__code__, value.py_func.__module__
    if module not in _scopes:
        _scopes[module] = {}  # the module's functions will look each other up in it
        _scopes[module] |= {name: ported(one) for name, one in vars(sys.modules[module]).items()}
    return for_device(types.FunctionType(code, _scopes[module]), value.targetoptions.get("forceinline", False))


@for_device
def _isnan(x: float) -> bool:
    return x != x


@for_device
def _rint(x: float) -> float:
    """NVVM refuses LLVM's own. From 2⁵² on, floats are whole, so adding that much rounds."""
    shift = choose(abs(x) < 2.0**52, choose(x < 0, -(2.0**52), 2.0**52), 0.0)
    return (x + shift) - shift


@for_device
def _sign(x: float) -> float:
    return choose(x > 0, 1.0, choose(x < 0, -1.0, x))


# numba-cuda lacks these functions of NumPy's, and those of `math` do not keep a NaN or a float's range on the CPU.
_NUMPY = types.ModuleType("numpy_on_device")
vars(_NUMPY).update(
    {name: getattr(np, name) for name in ("float64", "int64", "uint64", "inf", "nan")}
    | {name: instruction(name) for name in ("sqrt", "floor", "ceil")}
    | {"rint": _rint, "isnan": _isnan, "sign": _sign}
)
