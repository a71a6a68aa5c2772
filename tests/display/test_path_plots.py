"""What is drawn is read back from the axes, and compared with the sample or with theory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy import stats

from procs import Brownian, MarkovChain, ModelError, PoissonProcess, RandomWalk, ReactionNetwork
from procs.display.plots.paths import outline
from tests.tolerances import SIGMAS

X = RandomWalk(start=2)
GAME = X.stop(X.hits(0, 5))
LABELS = ["win $5 (50%) or $10", "_low", r"$\frac$"]
LABELLED = MarkovChain([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]], states=LABELS, start="_low")
OUTBREAK = ReactionNetwork({"S + I -> 2 I": 0.1, "I -> 0": 0.5}, {"S": 20, "I": 3})
REGRESSION = MarkovChain(update="0.8*x + Normal(0, 1)", start=1000)


def texts(ax):
    ax.figure.canvas.draw()
    return {text.get_text() for text in ax.figure.findobj(Text)}


def test_a_path_ends_in_a_dot_where_it_stops(ax):
    paths = GAME.sample(paths=6, seed=1)
    paths.plot(ax)
    dots = [tuple(line.get_xydata()[0]) for line in ax.lines if line.get_marker() == "o"]
    assert dots == list(zip(paths.stop_times, paths.final, strict=True))
    lines = [line for line in ax.lines if line.get_marker() == "None"]
    assert [line.get_xdata()[-1] for line in lines] == list(paths.stop_times)


def test_only_jumps_are_drawn_as_steps(ax):
    PoissonProcess(2).sample(3, seed=1).plot(ax)
    Brownian().sample(3, seed=1).plot(ax)
    assert [(line.get_drawstyle(), line.get_xdata()[-1]) for line in ax.lines] == [("steps-post", 3), ("default", 3)]


@given(st.integers(1, 30), st.integers(1, 2000), st.integers(0, 2**32))
def test_an_outline_keeps_the_ends_and_each_columns_extremes(columns, length, seed):
    random = np.random.default_rng(seed)
    times, heights = np.cumsum(random.exponential(size=length)), random.standard_cauchy(length)
    across, up = outline(times, heights, columns)
    assert len(up) <= 4 * columns and np.all(np.diff(across) >= 0)
    assert (across[0], up[0], across[-1], up[-1]) == (times[0], heights[0], times[-1], heights[-1])
    edges = np.linspace(times[0], times[-1], columns, endpoint=False)
    for column in np.unique(own := np.digitize(times, edges)):
        drawn, real = up[np.digitize(across, edges) == column], heights[own == column]
        assert (drawn.min(), drawn.max()) == (real.min(), real.max())


def test_a_long_path_is_drawn_with_few_points(ax):
    paths = X.sample(10**6, seed=1)
    (line,) = paths.plot(ax).lines
    assert len(line.get_ydata()) <= 40_000
    assert (line.get_ydata().min(), line.get_ydata().max()) == (paths.values.min(), paths.values.max())


def test_a_fan_has_the_quantiles_of_the_law(ax):
    Brownian().sample(4, paths=4000, dt=1, seed=1).plot(ax)
    for band, level in zip(ax.collections, (0.95, 0.75), strict=True):
        error = 2 * np.sqrt(level * (1 - level) / 4000) / stats.norm.pdf(stats.norm.ppf(level))
        assert abs(band.get_paths()[0].vertices[:, 1].max() - 2 * stats.norm.ppf(level)) < SIGMAS * error


def test_a_fan_of_events_is_read_on_a_grid(ax):
    paths = PoissonProcess(2).sample(5, paths=301, seed=1)
    times, medians = paths.plot(ax).lines[0].get_data()
    counts = [np.sum(events[1:] <= times[150]) for events in paths.times]
    assert (medians[150], medians[-1]) == (np.median(counts), np.median(paths.final))


def test_two_unnamed_coordinates_are_a_plane(ax):
    paths = RandomWalk(dim=2).sample(50, seed=1)
    assert np.array_equal(paths.plot(ax).lines[0].get_xydata()[:51], paths.values[0])


@pytest.mark.parametrize("paths", [2, 200])
def test_labels_stay_text(paths, ax):
    assert set(LABELS) <= texts(LABELLED.sample(30, paths, seed=1).plot(ax))


def test_a_diagram_names_every_state_and_probability(ax):
    chain = MarkovChain([["1/3", "2/3", 0], [0.25, 0, 0.75], [0, 0, 1]], states=LABELS)
    assert {f" {label} " for label in LABELS} | {"1/3", "2/3", "0.25", "0.75", "1"} <= texts(chain.plot(ax))


def test_the_autocorrelation_of_an_autoregression_is_geometric(ax):
    REGRESSION.sample(25_100, paths=4, seed=1).plot_autocorrelation(ax, burn_in=100)
    lags, heights = np.array([stem[1] for stem in ax.collections[0].get_segments()]).T
    error = np.sqrt((1 + 0.64) / (1 - 0.64) / 100_000)  # Bartlett's, at long lags, where it is largest
    assert np.abs(heights - 0.8**lags)[:20].max() < SIGMAS * error


def test_burn_in_is_left_out(ax):
    paths = REGRESSION.sample(400, seed=1)
    assert np.array_equal(paths.plot_trace(ax, burn_in=100).lines[0].get_ydata(), paths.values[0, 100:])


def test_a_jump_process_is_counted_by_time_and_not_by_events(ax):
    switch = ReactionNetwork({"A -> B": 1, "B -> A": 3}, {"A": 1, "B": 0})
    switch.sample(20_000, seed=1).plot_histogram(ax, coordinates="A")
    # The events leave it in each state equally often. About 60,000 nearly independent readings are taken.
    assert abs(ax.patches[1].get_height() - 0.75) < SIGMAS * np.sqrt(2 * 0.75 * 0.25 / 60_000)


def test_each_coordinate_gets_axes_of_its_own(ax):
    assert [panel.get_ylabel() for panel in OUTBREAK.sample(5, seed=1).plot_trace(burn_in=1)] == ["S", "I"]


@pytest.mark.parametrize(
    ("draw", "remedy"),
    [
        (lambda paths, ax: paths.plot(ax, kind="fann"), "'fan'"),
        (lambda paths, ax: paths.plot("fan"), "by name"),
        (lambda paths, ax: paths.plot(ax, coordinates="R"), "S, I"),
        (lambda paths, ax: paths.plot(ax, kind="plane", coordinates="S"), "two coordinates"),
        (lambda paths, ax: paths.plot_trace(ax), "each of the 2"),
        (lambda paths, ax: paths.plot_histogram(burn_in=6), "before the paths end"),
    ],
)
def test_a_bad_argument_gets_a_remedy(draw, remedy, ax):
    with pytest.raises(ModelError, match=remedy):
        draw(OUTBREAK.sample(5, seed=1), ax)


def test_a_frame_has_a_row_for_each_record():
    grid, events = LABELLED.sample(4, paths=3, seed=1), OUTBREAK.sample(5, paths=3, seed=1)
    assert np.array_equal(grid.to_pandas().pivot(index="path", columns="time", values="value"), grid.values)
    last = events.to_pandas().query("path == 2")
    assert np.array_equal(last["time"], events.times[2]) and np.array_equal(last[["S", "I"]], events.values[2])
