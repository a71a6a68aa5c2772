import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

from procs import (
    IID,
    Brownian,
    Diffusion,
    Hawkes,
    MarkovChain,
    ModelError,
    PoissonProcess,
    ProcsError,
    RandomWalk,
    Uniform,
)
from tests.tolerances import assert_fits, assert_mean, assert_share

X = RandomWalk(p=0.4, start=3)
GAME = X.stop(X.hits(0, 6))
B = Brownian(drift=1, volatility=2, start=5)
N = PoissonProcess(3)
WEATHER = MarkovChain({"sun": {"sun": 0.8, "rain": 0.2}, "rain": {"sun": 1}}, start="rain")


def test_a_walk():
    paths = X.sample(until=10, paths=5000, seed=1)
    assert paths.times.tolist() == list(range(11))
    assert np.asarray(paths).shape == (5000, 11)
    assert set(paths.values[:, 0]) == {3}
    assert set(np.diff(paths.values).ravel()) == {-1, 1}
    assert_share(np.diff(paths.values) == 1, 0.4)
    assert np.array_equal(paths.final, paths.values[:, -1])
    assert np.isinf(paths.stop_times).all()


def test_one_path_keeps_its_axis():
    assert X.sample(until=4).values.shape == (1, 5)
    assert X.sample(until=0).values.tolist() == [[3]]


def test_times_and_dt_in_discrete_time():
    assert X.sample(until=9, dt=3).times.tolist() == [0, 3, 6, 9]
    paths = X.sample(times=[2, 7], paths=20_000, seed=1)
    assert paths.times.tolist() == [2, 7]
    assert_fits((paths.values[:, 1] - paths.values[:, 0] + 5) / 2, stats.binom(5, 0.4))


def test_coordinates_come_last():
    values = RandomWalk(dim=2).sample(until=5, paths=7, seed=1).values
    assert values.shape == (7, 6, 2)
    assert (np.abs(np.diff(values, axis=1)).sum(axis=2) == 1).all()


def test_draws_have_no_time_zero():
    paths = IID(Uniform()).sample(until=4, paths=5000, seed=1)
    assert paths.times.tolist() == [1, 2, 3, 4]
    assert_fits(paths.values, stats.uniform())


def test_labels():
    values = WEATHER.sample(until=2, paths=5000, seed=1).values
    assert values.dtype == object
    assert (values[:, :2] == ["rain", "sun"]).all()
    assert_share(values[:, 2] == "rain", 0.2)


def test_a_stopped_path_holds_its_last_value():
    paths = GAME.sample(paths=2000, seed=1)
    for values, stop, final in zip(paths.values, paths.stop_times.astype(int), paths.final, strict=True):
        assert set(values[stop:]) == {final} <= {0, 6}
        assert set(values[:stop]) <= {1, 2, 3, 4, 5}
    assert_share(paths.final == 6, 1 / (1 + 1.5**3))


def test_a_path_that_has_not_stopped_by_the_end():
    paths = GAME.sample(until=3, paths=2000, seed=1)
    assert np.array_equal(paths.stop_times, np.where(np.isin(paths.final, [0, 6]), 3, np.inf))


def test_brownian_increments_at_uneven_times():
    paths = B.sample(times=[0, 0.01, 1, 7.5], paths=20_000, seed=1)
    gaps = np.diff(paths.times)
    assert set(paths.values[:, 0]) == {5}
    assert_fits((np.diff(paths.values) - gaps) / (2 * np.sqrt(gaps)), stats.norm())


def test_times_are_the_multiples_of_dt():
    np.testing.assert_allclose(B.sample(until=0.7, dt=0.1, seed=1).times, np.arange(8) / 10, rtol=1e-14)


def test_a_known_transition_is_exact_at_a_coarse_step():
    final = Diffusion(drift="-2*x", volatility=1, start=3).sample(until=1, dt=1, paths=20_000, seed=1).final
    assert_fits(final, stats.norm(3 * math.exp(-2), math.sqrt(-math.expm1(-4) / 4)))


def test_correlated_coordinates():
    final = Brownian(dim=2, correlation=-0.6).sample(until=2, dt=1, paths=20_000, seed=1).final
    assert_mean(final[:, 0] * final[:, 1], -1.2)


def test_a_continuous_path_stops_exactly_on_its_barrier():
    W = Brownian()
    paths = W.stop(W.exits(-0.3, 0.7)).sample(paths=3000, seed=1)
    assert set(paths.final) == {-0.3, 0.7}
    assert (paths.values.min(), paths.values.max()) == (-0.3, 0.7)
    assert_share(paths.final == 0.7, 0.3)
    assert_mean(paths.stop_times, 0.21)


def test_a_poisson_process_keeps_its_events():
    paths = N.sample(until=2, paths=5000, seed=1)
    assert len(paths.times) == len(paths.values) == 5000
    events = []
    for times, values, final in zip(paths.times, paths.values, paths.final, strict=True):
        assert times[0] == values[0] == 0
        assert values[: int(final) + 1].tolist() == list(range(int(final) + 1))
        events.extend(times[1 : int(final) + 1])
    assert_fits(paths.final, stats.poisson(6))
    assert_fits(events, stats.uniform(0, 2))
    with pytest.raises(ModelError, match="times="):
        np.asarray(paths)


def test_a_poisson_process_on_a_grid():
    assert_fits(np.diff(N.sample(until=2, dt=0.5, paths=5000, seed=1).values), stats.poisson(1.5))


@pytest.mark.parametrize(
    ("process", "options"), [(GAME, {"until": 20}), (B, {"until": 1, "dt": 0.1}), (N, {"until": 2})]
)
def test_a_seed_fixes_the_paths_on_any_number_of_threads(process, options):
    runs = [process.sample(paths=70_000, seed=3, workers=workers, **options) for workers in (1, 2, 3)]
    for run in runs[1:]:
        assert np.array_equal(np.concatenate(run.values), np.concatenate(runs[0].values))
        assert np.array_equal(run.stop_times, runs[0].stop_times)


def test_no_two_paths_share_their_randomness():
    final = B.sample(until=1, dt=1, paths=200_000, seed=1).final
    assert len(np.unique(final)) >= len(final) - 1  # one tie among floats has a chance of about 1e-5


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({}, "until"),
        ({"until": -1}, "until"),
        ({"until": 2.5}, "whole"),
        ({"until": 3, "paths": 0}, "paths"),
        ({"until": 3, "dt": 0}, "dt"),
        ({"times": [3, 1]}, "times"),
        ({"times": [1, math.nan]}, "times"),
        ({"times": [5], "until": 3}, "until"),
    ],
)
def test_bad_arguments(options, word):
    with pytest.raises(ModelError, match=word):
        X.sample(**options)


def test_a_sample_too_large_for_memory_is_refused():
    with pytest.raises(ProcsError, match=r"memory|GB|TB"):
        X.sample(until=10**7, paths=10**7)


@pytest.fixture
def axes():
    _, axes = plt.subplots()
    yield axes
    plt.close("all")


@pytest.mark.parametrize(("process", "until"), [(GAME, None), (B, 1), (N, 2)])
def test_a_plot_shows_every_value(process, until, axes):
    paths = process.sample(until=until, paths=5, seed=1)
    assert paths.plot(axes) is axes
    axes.figure.canvas.draw()
    values = np.concatenate(paths.values)
    assert axes.dataLim.intervaly == pytest.approx([values.min(), values.max()])


def test_a_plot_names_labelled_states(axes):
    drawn = WEATHER.sample(until=20, seed=1).plot()
    assert {label.get_text() for label in drawn.get_yticklabels()} == {"sun", "rain"}


def test_a_long_horizon_does_not_coarsen_the_step():
    """Over a time T, this Hawkes process counts about 2T events, with variance 8T."""
    count = Hawkes(1, 1, 2).sample(times=[50_000], seed=1).final[0]
    assert abs(count - 100_000) < 5 * (8 * 50_000) ** 0.5


def test_a_steep_drift_over_a_long_horizon_is_no_explosion():
    values = Diffusion("x - x**3", 1, 0).sample(until=100_000, seed=1).values[0, 1:]
    assert_mean(values**4 - values**2, 0.5)  # Itô's formula for x², at rest
