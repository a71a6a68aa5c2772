"""Packages that procs works with, but does not install."""

from __future__ import annotations

import importlib
from typing import Any

from procs.errors import ProcsError


class MissingPackage(ProcsError, ImportError):
    pass


def optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError:
        raise MissingPackage(f"this needs {package}. Install it with: pip install {package}") from None
