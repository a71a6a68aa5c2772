"""Numba's compiler, less the work that a generated kernel does not need. Most of its time is spent before LLVM."""

from __future__ import annotations

from typing import Any

from numba.core.compiler import CompilerBase, DefaultPassBuilder

# A kernel is plain arithmetic in loops: it has no closure, `with`, `raise`, array or loop over a tuple.
# The passes are left out by name, so one that a release of Numba renames or adds is simply run.
_NOT_NEEDED = {
    "with_lifting",
    "inline_closure_likes",
    "rewrite_semantic_constants",
    "dead_branch_prune",
    "generic_rewrites",
    "Rewrite dynamic raises",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "inline_overloads",
    "nopython_rewrites",
}
_signatures: dict[Any, Any] = {}


class _Remembering:
    """A typing context that looks up each call once. Numba tries every overload of `+` at each `+`, in every round."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        key = function, tuple(arguments), tuple(dict(keywords).items())
        if _signatures.get(key) is None:
            _signatures[key] = self._context.resolve_function_type(function, arguments, keywords)
        return _signatures[key]


class KernelCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _Remembering(self.state.typingctx)
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [entry for entry in manager.passes if entry[0].name() not in _NOT_NEEDED]
        manager.finalize()
        return [manager]
