"""A child of `fork` has one thread, so a lock that another thread held would never be released there."""

from __future__ import annotations

import functools
import os
import sys
import threading
from typing import Any


def waited_for(lock: Any) -> Any:
    """The lock, which from now on a fork waits for."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def _unlock_cached_properties() -> None:
    """Until Python 3.12, each cached property has one lock for all the instances of its class."""
    modules = (module for name, module in list(sys.modules.items()) if name.startswith("procs."))
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    for member in (member for kind in classes for member in vars(kind).values()):
        if isinstance(member, functools.cached_property):
            vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12) and hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_cached_properties)
