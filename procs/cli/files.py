"""Writing a file whole or not at all, and never over an input."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from procs.errors import SpecError
from procs.specs.format import Spec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".svg", ".pdf")


@contextlib.contextmanager
def writing(path: Path, inputs: Iterable[Path], binary: bool = False) -> Iterator[IO[Any]]:
    """A stream whose contents become the file only if the block ends without an error.

    A path that cannot be used is refused on entry, so enter before any long work.
    """
    if path.is_dir():
        raise SpecError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise SpecError(f"{path} is an input, and is never written over. Choose another name for the output.")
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
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise SpecError(f"{path} was not written ({error.strerror}). Make room, or choose another place.") from None
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def drawing(path: Path, inputs: Iterable[Path]) -> Iterator[Figure]:
    """A figure that is saved as `writing` saves, in the format that the name ends in."""
    from matplotlib.figure import Figure

    if (ending := path.suffix.lower()) not in PICTURES:
        raise SpecError(f"a picture's name must end in {', '.join(PICTURES)}, and {path} does not.")
    with writing(path, inputs, binary=True) as stream:
        yield (figure := Figure((7.2, 4.8), layout="constrained"))
        figure.savefig(stream, format=ending[1:], dpi=150)


def inputs_of(spec: Spec) -> list[Path]:
    """The spec's own file, and each that a model of it names."""
    texts = (value for model in spec.models.values() for value in model.values() if isinstance(value, str))
    named = (os.path.join(spec.path.parent, os.path.expanduser(text)) for text in texts)
    return [spec.path, *map(Path, filter(os.path.isfile, named))]  # unlike Path's, this test takes any text
