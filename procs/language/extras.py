"""Packages that procs works with, but does not install."""

from __future__ import annotations

import importlib
from typing import Any

from procs.errors import ProcsError


class MissingPackage(ProcsError, ImportError):
    pass


def optional(package: str, extra: str | None = None) -> Any:
    """`extra` is the extra of procs that brings the package."""
    try:
        return importlib.import_module(package)
    except ImportError:
        wanted = f'"procs[{extra}]"' if extra else package
        raise MissingPackage(f"this needs {package}. Install it with: pip install {wanted}") from None
