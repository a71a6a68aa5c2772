"""Where paths run: on this machine's threads, on a Dask cluster, or on a GPU. Each is a kind of `Runner`."""

from __future__ import annotations

import attrs

from procs.simulation.chunks import Runner
from procs.simulation.estimate import Place


def placed(runner: Runner, place: Place) -> Runner:
    runner = attrs.evolve(runner, workers=place.workers)
    if place.on is None:
        return runner
    from procs.simulation.places.cluster import ClusterRunner

    return ClusterRunner(**attrs.asdict(runner, recurse=False), client=place.on)
