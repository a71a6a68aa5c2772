"""A matrix in a pandas DataFrame. pandas itself is never imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from procs.errors import DataError
from procs.tables.labelled import Labelled, shared_labels


def is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def frame_matrix(frame: Any) -> Labelled:
    """Rows and columns are matched by their labels, as text."""
    is_counted = list(frame.index) == list(range(len(frame)))
    if is_counted and frame.shape[1] > 1:  # as read_csv leaves it without index_col
        labels, others = list(map(str, frame.iloc[:, 0])), list(map(str, frame.columns[1:]))
        if frame.dtypes.iloc[0].kind != "f" and 2 * len(shared_labels(labels, others)) > len(frame) <= len(others):
            frame, is_counted = frame.set_index(frame.columns[0]), False
    if frame.index.nlevels == 1 and frame.index.hasnans:
        raise DataError("a row of the DataFrame has no label. To keep the label NA, use keep_default_na=False.")
    rows, columns = (list(map(str, labels)) for labels in (frame.index, frame.columns))
    originals = dict(zip(columns, frame.columns, strict=True)) | dict(zip(rows, frame.index, strict=True))

    def states(labels: Sequence[str]) -> list[Any]:
        return [originals[label] for label in labels]

    is_numeric = all(kind.kind in "biuf" for kind in frame.dtypes)
    values = frame.to_numpy() if is_numeric else frame.to_numpy(object)
    has_names = not is_counted or shared_labels(rows, columns)
    return Labelled(values, rows if has_names else None, columns, "the DataFrame", None, states)
