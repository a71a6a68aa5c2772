"""Sampled paths."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import attrs
import numpy as np

from procs.errors import ModelError, suggestion
from procs.formulas.numbers import to_float
from procs.formulas.printing import brief
from procs.language.expressions import constant
from procs.language.extras import optional

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from procs.display.plots.mixing import Panels
    from procs.display.plots.tracks import Tracks

Kind = Literal["lines", "fan", "plane"]
Coordinates = str | Sequence[str] | None
MOST_PLOTTED = 12  # coordinates


@attrs.frozen(eq=False, repr=False)
class Paths:
    """`values` is paths × times (× coordinates). For a jump process sampled at its events, `times` and `values` are
    lists of one array a path. `stop_times` is inf where a path did not stop."""

    times: Any
    values: Any
    final: np.ndarray
    stop_times: np.ndarray
    seed: int
    fields: tuple[str, ...] = ()
    labels: tuple[Any, ...] | None = None
    until: float = np.inf
    jumps: bool = False  # whether a path is constant between its records

    def __len__(self) -> int:
        return len(self.final)

    def __repr__(self) -> str:
        if isinstance(self.times, list):
            return f"<Paths: {len(self):,} with {sum(map(len, self.times)):,} records in all, seed {self.seed}>"
        coordinates = f" × {len(self.fields):,} coordinates" * (len(self.fields) > 1)
        return f"<Paths: {len(self):,} × {len(self.times):,} times{coordinates}, seed {self.seed}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if isinstance(self.values, list):
            raise ModelError(
                "these paths have different numbers of events. Sample with times= or dt= to get one array."
            )
        return np.array(self.values, dtype=dtype, copy=copy)

    def path(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The times and values of one path."""
        return self.times[number] if isinstance(self.times, list) else self.times, self.values[number]

    def _rows(self, paths: slice = slice(None)) -> dict[str, np.ndarray]:
        """By column, with one row for each record of these paths."""
        numbers, values = np.arange(len(self))[paths], self.values[paths]
        if isinstance(self.times, list):
            times, lengths, values = np.concatenate(self.times[paths]), list(map(len, values)), np.concatenate(values)
        else:
            times, lengths = np.tile(self.times, len(numbers)), [len(self.times)]
        columns = {"path": np.repeat(numbers, lengths), "time": times}
        for name, column in zip(self._names, values.reshape(len(times), -1).T, strict=True):
            columns[f"{name}_" if name in columns else name] = column
        return columns

    @property
    def _names(self) -> tuple[str, ...]:
        return self.fields or ("value",)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each record, with the columns `path`, `time`, and `value` or the coordinates."""
        return optional("pandas").DataFrame(self._rows())

    def _tracks(self, coordinates: Coordinates = None, burn_in: Any = 0) -> Tracks:
        from procs.display.plots.tracks import Tracks

        places = {label if isinstance(label, str) else to_float(label): k for k, label in enumerate(self.labels or ())}

        def numbers(values: np.ndarray) -> np.ndarray:
            if places:
                positions = map(places.get, values.flat, itertools.repeat(np.nan))
                values = np.fromiter(positions, np.float64, values.size).reshape(values.shape)
            return values if len(self._names) > 1 else values[..., None]

        values = list(map(numbers, self.values)) if isinstance(self.values, list) else numbers(self.values)
        labels = None if self.labels is None else list(map(brief, self.labels))
        tracks = Tracks(
            self.times, values, numbers(self.final), self.stop_times, self.until, self._names, labels, self.jumps
        )
        if coordinates is not None:
            tracks = tracks.coordinates(self._positions(coordinates))
        if (count := len(tracks.names)) > MOST_PLOTTED:
            raise ModelError(f"a plot shows up to {MOST_PLOTTED} coordinates, not {count:,}. Choose with coordinates=.")
        start = constant("burn_in", burn_in).formula
        if not start.is_number or start < 0 or (start and to_float(start) >= min(self.until, self.stop_times.max())):
            raise ModelError(f"burn_in must be a time before the paths end, but it is {brief(start)}.")
        return tracks.after(to_float(start)) if start else tracks

    def _positions(self, coordinates: str | Sequence[str]) -> list[int]:
        wanted = [coordinates] if isinstance(coordinates, str) else list(coordinates)
        for name in wanted or [""]:
            if name not in self._names:
                raise ModelError(f"there is no coordinate {name!r}.{suggestion(str(name), self._names)}")
        return list(map(self._names.index, wanted))

    def plot(self, ax: Axes | None = None, *, kind: Kind | None = None, coordinates: Coordinates = None) -> Axes:
        """Draw "lines" with a dot at each stop, a "fan" of quantiles, or the paths in the "plane".

        By default a point in the plane is drawn there, and more than 100 paths as a fan.
        """
        from procs.display.plots import axes, paths

        kinds = {"lines": paths.plot_lines, "fan": paths.plot_fan, "plane": paths.plot_plane}
        tracks = self._tracks(coordinates)
        kind = kind or ("plane" if tracks.is_planar else "fan" if len(self) > paths.MOST_LINES else "lines")
        if kind not in kinds:
            raise ModelError(f"there is no kind of plot {kind!r}.{suggestion(str(kind), kinds)}")
        ax = axes(ax)
        kinds[kind](tracks, ax)
        return ax

    def plot_trace(self, ax: Panels | None = None, *, coordinates: Coordinates = None, burn_in: float = 0) -> Panels:
        """The paths after the time `burn_in`. Several coordinates get axes of their own, which come back as a list."""
        from procs.display.plots import mixing, paths

        return mixing.in_panels(paths.plot_lines, self._tracks(coordinates, burn_in), ax)

    def plot_autocorrelation(
        self, ax: Panels | None = None, *, coordinates: Coordinates = None, burn_in: float = 0
    ) -> Panels:
        """How the correlation between two values of a path fades with the time between them."""
        from procs.display.plots import mixing

        return mixing.in_panels(mixing.plot_autocorrelation, self._tracks(coordinates, burn_in), ax)

    def plot_histogram(
        self, ax: Panels | None = None, *, coordinates: Coordinates = None, burn_in: float = 0
    ) -> Panels:
        """Of the values at all times after `burn_in`, which for a chain that has mixed is its limit law."""
        from procs.display.plots import mixing

        return mixing.in_panels(mixing.plot_histogram, self._tracks(coordinates, burn_in), ax)
