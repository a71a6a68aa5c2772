"""Where paths run: on this machine's threads, on a Dask cluster, or on a GPU. Each is a kind of `Runner`."""

from __future__ import annotations

import importlib.util
from typing import Any

import attrs
import numba

from procs.errors import Unavailable
from procs.simulation.chunks import Runner
from procs.simulation.estimate import GPU, Place


def placed(runner: Runner, place: Place) -> Runner:
    settings: dict[str, Any] = attrs.asdict(runner, recurse=False) | {
        "workers": 1 if place.on == GPU else place.workers
    }
    if place.on is None:
        return Runner(**settings)
    if place.on == GPU:
        require_gpu()
        from procs.simulation.places.gpu import GpuRunner

        return GpuRunner(**settings)
    from procs.simulation.places.cluster import ClusterRunner

    return ClusterRunner(**settings, client=place.on)


def require_gpu() -> None:
    if numba.config.ENABLE_CUDASIM:
        return
    if importlib.util.find_spec("numba_cuda") is None:
        raise Unavailable('a run on the GPU needs numba-cuda. Install it with: pip install "procs[gpu]"')
    from numba import cuda

    if not cuda.is_available():
        raise Unavailable("no CUDA device was found. A run on the GPU needs an NVIDIA card and its driver.")
