"""Writing a file whole or not at all, and never over an input."""

from __future__ import annotations

import contextlib
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from procs.errors import SpecError


@contextlib.contextmanager
def writing(path: Path, inputs: Iterable[Path], binary: bool = False) -> Iterator[IO[Any]]:
    """A stream whose contents become the file only if the block ends without an error.

    A path that cannot be used is refused on entry, so enter before any long work.
    """
    if path.is_dir():
        raise SpecError(f"{path} is a folder. Give the name of a file to write.")
    require_no_input(path, inputs)
    is_device = path.exists() and not path.is_file()  # such as /dev/stdout, which must not be replaced
    target = path if is_device else path.resolve()
    draft = target if is_device else target.with_name(f".procs-{secrets.token_hex(6)}.tmp")
    try:
        stream = draft.open("wb") if binary else draft.open("w", encoding="utf-8", newline="")
    except OSError as error:
        raise SpecError(f"{path} cannot be written ({error.strerror}). Choose another place for it.") from None
    try:
        with stream:
            yield stream
        if not is_device:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)


def require_no_input(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise SpecError(f"{path} is an input, and is never written over. Choose another name for the output.")
