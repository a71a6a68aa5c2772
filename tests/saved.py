"""Saving a text as a data file, and catching the notes that reading it gives."""

import contextlib
import warnings

from procs import ProcsWarning


def saved(folder, text, name="data.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@contextlib.contextmanager
def notes():
    """A list that holds the text of each note once the block has ended. Any other warning is an error."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ProcsWarning)
        yield texts
    texts += [str(one.message) for one in caught]
