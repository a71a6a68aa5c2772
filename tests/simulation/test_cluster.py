"""Runs on a Dask cluster of two processes, which listens on loopback only."""

import math
import os
import pickle
import random
import signal
import socket
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

from procs import (
    Corr,
    Diffusion,
    E,
    MarkovChain,
    ModelError,
    Normal,
    P,
    PoissonProcess,
    ProcsWarning,
    Quantile,
    RandomWalk,
    Unavailable,
    oo,
)
from procs.cli import options
from procs.progress import Meter
from procs.simulation.chunks import chunks_of, part_of
from procs.simulation.places import cluster as places
from tests.command_line import RUIN, WIN, question, run_spec
from tests.tolerances import assert_near

X = RandomWalk(p=0.49, start=10)
T = X.hits(0, 20)
WINS, CHANCE = P(X[T] == 20), 1 / (1 + (51 / 49) ** 10)
WEATHER = MarkovChain(np.random.default_rng(0).dirichlet(np.ones(12), 12), start=0)


def local_cluster(**sizes):
    return LocalCluster(host="127.0.0.1", protocol="tcp://", scheduler_port=0, dashboard_address="127.0.0.1:0", **sizes)


@pytest.fixture(scope="module")
def client():
    with local_cluster(n_workers=2, threads_per_worker=1) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def digits(answer):
    return answer.value, answer.error, answer.paths, answer.unfinished, answer.effective_size, answer.r_hat


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("asked", "keywords"),
    [
        (WINS, {"within": 0.0015}),
        (Corr(T, X[3], given=X[T] == 0), {"paths": 1_500_000}),
        (Quantile(T, 0.9), {"paths": 200_000}),
        (E(Diffusion("x - x**3", 1, 0)[1] ** 2), {}),
        (E(WEATHER[oo]), {"paths": 1500}),
    ],
    ids=["within", "past the kept values", "quantile", "two time steps", "long run of a matrix"],
)
def test_a_seed_gives_the_digits_of_one_thread(client, asked, keywords):
    assert digits(asked.simulate(seed=3, on=client, **keywords)) == digits(
        asked.simulate(seed=3, workers=1, **keywords)
    )


@pytest.mark.parametrize(
    ("process", "keywords"), [(X.stop(T), {"until": 30}), (PoissonProcess(2), {"until": 2})], ids=["grid", "events"]
)
def test_sampled_paths_are_those_of_one_thread(client, monkeypatch, process, keywords):
    monkeypatch.setattr(places, "_MOST_VALUES", 1)
    there, here = (process.sample(paths=70_000, seed=3, on=on, **keywords) for on in (client, None))
    assert np.array_equal(np.concatenate(there.values), np.concatenate(here.values))
    assert np.array_equal(there.stop_times, here.stop_times)


def test_values_of_a_variable_are_those_of_one_thread(client):
    assert np.array_equal(Normal(0, 1).sample(3_000_000, 1, on=client), Normal(0, 1).sample(3_000_000, 1))


def test_a_check_can_be_saved_without_its_client(client):
    check = WINS.check(seed=1, on=client)
    assert check.verdict == "agree"
    assert pickle.loads(pickle.dumps(check)).verdict == "agree"


def test_each_worker_compiles_once(client):
    def compiled():
        from procs.compiling import jit

        return len(jit._generated)

    before = client.run(compiled)
    for rate in (3, 4):
        assert_near(E(PoissonProcess(rate)[20] ** 2).simulate(1_000_000, 1, on=client), 20 * rate * (1 + 20 * rate))
    assert client.run(compiled) == {worker: count + 1 for worker, count in before.items()}


def test_a_fault_on_a_worker_reads_as_it_does_here(client):
    rarely_wrong = MarkovChain(moves=[("x + 1", "1/2 if x < 18 else 3/2"), ("x", "rest")], start=0)
    messages = []
    for on in (None, client):
        with pytest.raises(ModelError, match="18") as caught:
            E(rarely_wrong[20]).simulate(10**6, 1, on=on)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_python_function_travels(client):
    with pytest.warns(ProcsWarning, match="slowly"):
        asked = E(X.map(lambda x: math.gcd(x, 6))[4])
    assert digits(asked.simulate(3000, 1, on=client)) == digits(asked.simulate(3000, 1))


def test_functions_that_cannot_travel_are_refused(client):
    lock, source = threading.Lock(), random.Random(1)
    for function, reason in [
        (lambda x: math.gcd(x, 6) + lock.locked(), "cannot be sent"),
        (lambda x: source.random(), "its own random numbers"),
    ]:
        with pytest.warns(ProcsWarning, match="slowly"):
            asked = E(X.map(function)[4])
        with pytest.raises(Unavailable, match=reason):
            asked.simulate(3000, on=client)


def test_workers_of_another_release_are_refused(client, monkeypatch):
    monkeypatch.setattr(places, "_RELEASE", "another")
    with pytest.raises(Unavailable, match="another release"):
        WINS.simulate(on=client)


def test_a_closed_client_is_refused(client):
    with Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    with pytest.raises(Unavailable, match="closed"):
        WINS.simulate(on=closed)


@pytest.mark.parametrize(
    ("process", "keywords"),
    [(X, {"until": 30}), (X.stop(T), {"until": 30}), (X.stop(T), {}), (PoissonProcess(2), {"until": 2})],
    ids=["fixed length", "stopped or cut", "stopped", "events"],
)
def test_every_kind_of_sample_is_sent_to_the_client(client, process, keywords):
    with Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    with pytest.raises(Unavailable, match="closed"):
        process.sample(paths=3, on=closed, **keywords)


@pytest.mark.parametrize("on", ["tcp://127.0.0.1:1", "GPU", 4, True])
def test_on_takes_no_address(on):
    with pytest.raises(ModelError, match="Client"):
        WINS.simulate(on=on)


def test_the_command_line_gives_the_same_numbers(client, tmp_path):
    spec, on = RUIN + question(WIN), ("--on", client.scheduler.address)
    for command in (("check", "--json", "--seed", 1), ("sample", "--until", 5, "--paths", 3, "--seed", 1)):
        assert run_spec(tmp_path, spec, *command, *on) == run_spec(tmp_path, spec, *command)


def test_the_command_line_explains_a_bad_place(tmp_path, monkeypatch):
    monkeypatch.setattr(options, "_PATIENCE", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for on, reason in [
            ("", "--on takes"),
            ("cuda", "--on takes"),
            ("{}:{}".format(*unused.getsockname()), "reach"),
        ]:
            result = run_spec(tmp_path, RUIN + question(WIN), "check", "--on", on)
            assert result.status == 2 and reason in result.text


@pytest.mark.parametrize(("asked", "paths"), [(E(X[10**11]), 1000), (WINS, 10**11)], ids=["long paths", "many chunks"])
def test_ctrl_c_stops_tasks_that_have_begun(client, monkeypatch, asked, paths):
    def busy():
        return any(client.run(lambda dask_worker: dask_worker.state.executing_count).values())

    def interrupt():
        try:
            eventually(lambda: "procs" in str(client.processing()) and busy())
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(places, "_USUAL_TASK", 1e12)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background begins with it ignored
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        asked.simulate(paths, on=client)
    eventually(lambda: not busy() and not client.who_has())
    assert_near(WINS.simulate(seed=1, on=client), CHANCE)


def test_a_worker_that_dies_costs_only_time(client, monkeypatch):
    paths, reports, advance = 4_000_000, [], Meter.advance
    expected, victim = WINS.simulate(paths, 1), min(client.run(os.getpid).values())

    def killing(meter, amount):
        if amount > 10_000:  # not the pilot
            reports.append(amount)
            if len(reports) == 2:
                os.kill(victim, signal.SIGKILL)
        advance(meter, amount)

    monkeypatch.setattr(places, "_SHORTEST_TASK", 1e7)
    monkeypatch.setattr(Meter, "advance", killing)
    assert digits(WINS.simulate(paths, 1, on=client)) == digits(expected)
    assert len(reports) > 3 and sum(reports) == pytest.approx(paths, abs=10_000)
    assert victim not in client.run(os.getpid).values()


@given(st.integers(0, 5), st.integers(1, 200), st.integers(1, 20), st.integers(1, 9))
def test_parts_of_any_length_have_the_same_chunks(skipped, count, size, length):
    paths = range(skipped * size, skipped * size + count, size)
    parts = [part_of(paths, first, first + length) for first in range(0, len(paths), length)]
    chunks = [chunk for part in parts for chunk in chunks_of(part, (7,))]
    assert chunks == [((7, skipped + k), min(size, count - k * size)) for k in range(math.ceil(count / size))]
