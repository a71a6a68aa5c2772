"""Pictures. Importing this imports Matplotlib. A user's text is never read as mathematics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from procs import interrupts
from procs.display.formulas import printable, shortened
from procs.errors import ModelError

with interrupts.held():  # an import of Matplotlib that is cut short cannot be repeated
    from matplotlib.axes import Axes

_LONGEST_TITLE, _LONGEST_LABEL = 56, 24


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        with interrupts.held():
            from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise ModelError(f"ax must be Matplotlib axes, not {type(ax).__name__}. Give other arguments by name.")
    return ax


def label(text: object) -> str:
    return shortened(printable(text), _LONGEST_LABEL)


def caption(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Whatever is not given stays as it is."""
    for setter, text in ((ax.set_title, title), (ax.set_xlabel, x), (ax.set_ylabel, y)):
        if text:
            setter(shortened(printable(text), _LONGEST_TITLE), parse_math=False, fontsize="medium")


def legend(ax: Axes, handles: Sequence[Any], texts: Sequence[object], **placing: Any) -> None:
    """The texts go in afterwards, since Matplotlib drops an entry that begins with an underscore."""
    drawn = ax.legend(handles, ["entry"] * len(handles), fontsize="small", **placing)
    for entry, text in zip(drawn.get_texts(), texts, strict=True):
        entry.set(text=shortened(printable(text), _LONGEST_TITLE), parse_math=False)
