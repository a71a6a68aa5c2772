"""How a long job scales: two threads and two Dask workers against one thread, and what one task costs to schedule.

python tests/benchmarks/scaling.py        on the CPU; the ratios of times need two idle cores
python tests/benchmarks/scaling.py gpu    a GPU against one thread
"""

import sys
import time
from unittest import mock

from procs import Diffusion, E, MetropolisHastings, P, RandomWalk, ReactionNetwork

WALK = RandomWalk(p=0.495, start=50)
EPIDEMIC = ReactionNetwork({"S + I -> 2 I": 0.002, "I -> 0": 1}, start={"S": 990, "I": 10})
SAMPLER = MetropolisHastings(target="exp(-x**4) * (1 + abs(x))**3", proposal="Normal(x, 1)", start=0)
JOBS = {
    "ruin": (P(WALK[WALK.hits(0, 100)] == 100), 20_000_000),
    "well": (E(Diffusion("x - x**3", 1, 0)[1] ** 2), 16_000_000),
    "epidemic": (E(EPIDEMIC.I.hits(0)), 6_000_000),
    "metropolis": (E(SAMPLER[1000] ** 2), 5_000_000),
}
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}


def timed(question, paths, **place):
    began = time.perf_counter()
    return question.simulate(paths, 1, **place), time.perf_counter() - began


def warm(question, paths, **place):
    timed(question, paths // 40, **place)


def task_cost(client):
    """Seconds of CPU for one task in this process, which holds both the client and the scheduler."""
    from procs.simulation.places.cluster import ClusterRunner

    with mock.patch.object(ClusterRunner, "chunks_in_a_task", autospec=True, return_value=1) as cutting:
        began = time.process_time()
        timed(JOBS["ruin"][0], 1_000_000, on=client)
        return (time.process_time() - began) / cutting.call_count


def on_the_cpu():
    from distributed import Client, LocalCluster, get_task_stream

    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        print(f"{'job':12}{'one thread':>12}{'2 threads':>11}{'2 workers':>11}{'busy':>7}")
        for name, job in JOBS.items():
            warm(*job, on=client)
            (one, seconds), (two, on_threads) = timed(*job, workers=1), timed(*job, workers=2)
            with get_task_stream(client) as tasks:
                far, on_workers = timed(*job, on=client)
            spans = (span for task in tasks.data for span in task["startstops"] if span["action"] == "compute")
            busy = sum(span["stop"] - span["start"] for span in spans) / (2 * on_workers)
            assert one.value == two.value == far.value
            print(f"{name:12}{seconds:10.1f} s{seconds / on_threads:11.2f}{seconds / on_workers:11.2f}{busy:7.0%}")
        print(f"a task costs the client and the scheduler {1000 * task_cost(client):.1f} ms")


def on_a_gpu():
    for name, (question, paths) in JOBS.items():
        warm(question, paths, on="gpu")
        (one, seconds), (many, on_device) = timed(question, paths, workers=1), timed(question, 100 * paths, on="gpu")
        assert abs(one.value - many.value) < 5 * (one.error + many.error)
        print(f"{name:12}{100 * seconds / on_device:8.0f} times one thread")


if __name__ == "__main__":
    on_a_gpu() if sys.argv[1:] == ["gpu"] else on_the_cpu()
