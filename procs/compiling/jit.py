"""How procs calls Numba: fixed functions are cached on disk, and generated ones in memory."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from procs import forks, interrupts
from procs.compiling.caching import Cache
from procs.compiling.pipeline import KernelCompiler

# `contract` allows a fused multiply-add. The flags that assume away NaN and infinity are never set.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}

_compiling = forks.waited_for(global_compiler_lock)


def sources_digest(module: str) -> str:
    """Numba looks only at a function's own file to judge its cache, so the callees' files go into its name."""
    folders = {Path(__file__).parent, Path(str(sys.modules[module].__file__)).parent}
    return "".join(map(_folder_digest, sorted(folders)))


@functools.cache
def _folder_digest(folder: Path) -> str:
    sources = b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))
    return hashlib.blake2b(sources, digest_size=5).hexdigest()


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    function.__qualname__ += f"_{sources_digest(function.__module__)}"
    dispatcher = numba.njit(**_OPTIONS | {"nogil": True} | options)(function)
    dispatcher.compile = interrupts.held()(dispatcher.compile)  # Numba does not survive an exception at every point
    with contextlib.suppress(RuntimeError):  # no folder that Numba would cache in can be written
        dispatcher._cache = Cache(function)  # what `cache=True` does, with Numba's own class
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """For arithmetic that must melt into the loop around it, or that loop will not use vector instructions."""
    return compiled(function, forceinline=True, _nrt=False)


def borrowing(function: Callable[..., Any]) -> Any:
    """For code that makes no array. Counting references to those that it is given would cost more than a short step."""
    return compiled(function, _nrt=False)


def summing(function: Callable[..., Any]) -> Any:
    """For loops whose sums may be taken in any fixed order."""
    return compiled(function, fastmath={"contract", "reassoc"}, _nrt=False)


_generated: dict[str, Any] = {}


def defined(source: str, names: Mapping[str, Any]) -> Callable[..., Any]:
    """The Python function `kernel` that `source` defines."""
    scope = dict(names)
    exec(source, scope)  # the source holds only generated names and numbers, never a user's text
    return scope["kernel"]


def generated(source: str, arguments: int, names: Mapping[str, Any]) -> int:
    """The address of `kernel`, a function of whole numbers that `source` defines. One text is compiled once."""
    if source not in _generated:
        with interrupts.held(), _compiling:
            if source not in _generated:  # another thread may have been compiling it
                signature = numba.int64(*[numba.int64] * arguments)
                _generated[source] = numba.cfunc(signature, pipeline_class=KernelCompiler, **_OPTIONS)(
                    defined(source, names)
                )
    return int(_generated[source].address)


class _FirstRunNotice(event.Listener):
    """Says once, on a terminal, why a first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if (
            not self.given
            and str(started.data["dispatcher"].py_func.__module__).startswith("procs.")
            and sys.stderr is not None
            and sys.stderr.isatty()
        ):
            self.given = True
            print("procs is compiling parts of itself. This happens once after installing.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
