"""Sampled paths, as the numbers that their plots need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from procs.arrays import Floats


@attrs.frozen(eq=False)
class Tracks:
    """Where there are `labels`, a value is a position among them."""

    times: Floats | Sequence[Floats]  # one array for all the paths, or one for each
    values: Floats | Sequence[Floats]  # paths × times × coordinates
    final: Floats  # paths × coordinates
    stop_times: Floats
    until: float
    names: Sequence[str]  # of the coordinates
    labels: Sequence[str] | None
    jumps: bool

    def __len__(self) -> int:
        return len(self.final)

    @property
    def is_planar(self) -> bool:
        """Two coordinates without names are a place."""
        return list(self.names) == ["x1", "x2"]

    def path(self, number: int) -> tuple[Floats, Floats]:
        """Its times and values, up to its stop or the end of the run."""
        times = self.times if isinstance(self.times, np.ndarray) else self.times[number]
        end = min(self.stop_times[number], self.until)
        if not np.isfinite(end):
            return times, self.values[number]
        kept = int(np.searchsorted(times, end))
        return np.append(times[:kept], end), np.concatenate([self.values[number][:kept], self.final[[number]]])

    def on_a_grid(self, most: int | None = None, end: float = np.inf) -> tuple[Floats, Floats]:
        """Times that all the paths share, and paths × times × coordinates. Events are read at even intervals."""
        if isinstance(self.times, np.ndarray):
            count = min(int(np.searchsorted(self.times, end)) + 1, len(self.times))
            kept: Any = slice(count) if most is None or count <= most else np.linspace(0, count - 1, most).astype(int)
            return self.times[kept], np.asarray(self.values)[:, kept]
        begin, end = min(times[0] for times in self.times), min(end, self.until, self.stop_times.max())
        grid = np.linspace(begin, end, most or 1 + 2 * sum(map(len, self.times)) // len(self))
        latest = (np.searchsorted(times, grid, "right") - 1 for times in self.times)
        return grid, np.stack([values[places] for values, places in zip(self.values, latest, strict=True)])

    def first(self, count: int) -> Tracks:
        times = self.times if isinstance(self.times, np.ndarray) else self.times[:count]
        return attrs.evolve(
            self, times=times, values=self.values[:count], final=self.final[:count], stop_times=self.stop_times[:count]
        )

    def after(self, time: float) -> Tracks:
        """Without what came before a time. A jump process begins with the value that it had then."""
        if isinstance(self.times, np.ndarray):
            first = int(np.searchsorted(self.times, time))
            return attrs.evolve(self, times=self.times[first:], values=np.asarray(self.values)[:, first:])
        firsts = [int(np.searchsorted(times, time, "right")) - 1 for times in self.times]
        return attrs.evolve(
            self,
            times=[np.maximum(times[first:], time) for times, first in zip(self.times, firsts, strict=True)],
            values=[values[first:] for values, first in zip(self.values, firsts, strict=True)],
        )

    def coordinates(self, positions: Sequence[int]) -> Tracks:
        values = (
            self.values[..., positions]
            if isinstance(self.values, np.ndarray)
            else [path[:, positions] for path in self.values]
        )
        return attrs.evolve(
            self, values=values, final=self.final[:, positions], names=[self.names[k] for k in positions]
        )
