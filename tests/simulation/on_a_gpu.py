"""The GPU back end. `test_gpu.py` runs this file under Numba's CUDA simulator. With a card, give it to pytest."""

import math

import numpy as np
import pytest
from scipy import stats

from procs import (
    Brownian,
    Corr,
    E,
    Gamma,
    MarkovChain,
    ModelError,
    P,
    PoissonProcess,
    ProcsWarning,
    RandomWalk,
    Unavailable,
    Uniform,
    bootstrap,
    oo,
)
from procs.model.query import prepared
from procs.simulation import tally
from procs.simulation.chunks import Runner
from procs.simulation.compiled.layout import UNFINISHED
from procs.simulation.estimate import Place
from procs.simulation.levels import kernel_for
from procs.simulation.places import device, gpu, placed
from tests.command_line import RUIN, WIN, question, run_spec
from tests.tolerances import assert_fits, assert_mean, assert_near, assert_share


def ruin(p, start, goal):
    X = RandomWalk(p=p, start=start)
    return P(X[X.hits(0, goal)] == goal)


def test_a_probability_at_a_stopping_time():
    assert_near(ruin(0.49, 10, 20).simulate(seed=1, on="gpu"), 1 / (1 + (51 / 49) ** 10))


def test_a_seed_fixes_the_answer_however_often_the_threads_pause(monkeypatch):
    def value(seed):
        return ruin(0.49, 10, 20).simulate(2000, seed, on="gpu").value

    whole = value(1)
    monkeypatch.setattr(gpu, "_LAUNCH_WORK", 2000)
    assert value(1) == whole != value(2)


def test_the_command_line(tmp_path):
    (row,) = run_spec(tmp_path, RUIN + question(WIN), "check", "--json", "--on", "gpu", "--seed", 1).rows
    assert row["verdict"] == "agree"
    assert row["simulated"] == ruin(0.4, 2, 4).simulate(seed=1, on="gpu").value


def test_sums_on_the_device_are_those_of_the_values(monkeypatch):
    U, G = Uniform(0, 1), Gamma(2.5, 1)
    asked, compared, summary = Corr(U + G, G, given=U < 0.5), [], gpu.GpuRunner.summary

    def comparing(runner, summariser, *chunk):
        part = summary(runner, summariser, *chunk)
        if not summariser.keeps_values:
            compared.append((part.sums, summariser.summarise(runner.run(*chunk)).sums))
        return part

    monkeypatch.setattr(gpu, "_CHUNK_VALUES", 2**16)
    monkeypatch.setattr(tally, "_KEPT", 1000)
    monkeypatch.setattr(tally, "KEPT_OF_A_LONG_TAIL", 2000)
    monkeypatch.setattr(gpu.GpuRunner, "summary", comparing)
    assert_near(asked.simulate(100_000, 1, on="gpu"), math.sqrt(2.5 / (2.5 + 1 / 48)))
    assert len(compared) > 2
    np.testing.assert_allclose(*zip(*compared, strict=True), rtol=1e-9)


def test_recorded_increments_are_independent_normals():
    steps = np.diff(Brownian().sample(until=5, dt=1, paths=40_000, seed=1, on="gpu").values)
    assert_fits(steps, stats.norm())
    assert_mean(steps[:, :-1] * steps[:, 1:], 0)
    assert_mean(steps[:-1] * steps[1:], 0)


def test_events_are_recorded():
    paths = PoissonProcess(2).sample(until=1.5, paths=5000, seed=1, on="gpu")
    assert_fits(paths.final, stats.poisson(3))
    assert all(np.array_equal(path, np.arange(end + 1)) for path, end in zip(paths.values, paths.final, strict=True))
    assert_fits(np.concatenate([times[1:] for times in paths.times]), stats.uniform(0, 1.5))


def test_a_stopped_path_holds_its_value_and_a_large_state_stays_in_memory(monkeypatch):
    monkeypatch.setattr(device, "_MOST_IN_REGISTERS", 0)
    X = RandomWalk()
    paths = X.stop(X.hits(1)).sample(until=3, paths=5000, seed=1, on="gpu")
    assert set(map(tuple, paths.values[paths.stop_times == 1])) == {(0, 1, 1, 1)}
    assert_share(paths.final == 1, 5 / 8)


def test_the_long_run_of_a_table():
    matrix = np.random.default_rng(0).dirichlet(np.ones(12), 12)
    truth = np.linalg.matrix_power(matrix, 100)[0] @ np.arange(12)
    assert_near(E(MarkovChain(matrix, start=0)[oo]).simulate(seed=1, on="gpu"), truth)


def test_each_thread_has_its_own_lists():
    assert_near(
        P(bootstrap([0] * 20 + [1] * 21, "median(x)") == 1).simulate(seed=1, on="gpu"), stats.binom.sf(20, 41, 21 / 41)
    )


def test_a_fault_shows_its_state():
    rarely_wrong = MarkovChain(moves=[("x + 1", "1/2 if x < 18 else 3/2"), ("x", "rest")], start=0)
    with pytest.raises(ModelError, match=r"state .*18"):
        E(rarely_wrong[20]).simulate(10**6, 1, on="gpu")


def test_paths_that_run_out_of_steps_are_counted():
    X = RandomWalk()
    asked = E(X.hits(1))
    runner = Runner(kernel_for(*prepared(asked.formula, asked.world)), seed=1, cap=4, length=1)
    ended = placed(runner, Place(on="gpu")).run((1,), 5000)
    assert ended.unfinished == np.count_nonzero(ended.statuses == UNFINISHED)
    assert_share(ended.statuses == UNFINISHED, 3 / 8)


def test_a_python_function_is_refused():
    with pytest.warns(ProcsWarning, match="slowly"):
        asked = E(RandomWalk().map(lambda x: math.gcd(x, 6))[4])
    with pytest.raises(Unavailable, match="cannot call a Python function"):
        asked.check(on="gpu")
