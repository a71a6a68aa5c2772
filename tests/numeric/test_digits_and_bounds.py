"""The numeric engine against values that were found some other way."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse, stats

from procs import E, MarkovChain, ModelError, P, ProcsError, RandomWalk, Var, first, oo


def assert_digits(question, truth, digits=8):
    """The error bound holds, and is small. A truth computed in floats is allowed its own rounding."""
    answer = question.numeric()
    slack = 1e-12 if isinstance(truth, float) else 2e-16
    assert answer.method == "numeric"
    assert abs(Fraction(float(answer)) - Fraction(truth)) <= answer.error + slack * abs(truth), (answer, float(truth))
    assert answer.error <= 10.0**-digits * abs(truth)


def ladder(up, start=0, top=None):
    """A walk that is held at 0, and at `top` if there is one."""
    above = "x + 1" if top is None else f"min(x + 1, {top})"
    return MarkovChain(moves=[(above, up), ("max(x - 1, 0)", "rest")], start=start)


def time_to_climb(up, height):
    total = rung = 0
    for _ in range(height):
        rung = (1 + (1 - up) * rung) / up
        total += rung
    return total


def test_a_tiny_chance_of_winning_keeps_its_digits():
    X = RandomWalk(p=Fraction(1, 11), start=1)
    assert_digits(P(X[X.hits(0, 201)] == 201), Fraction(9, 10**201 - 1))


def test_a_tiny_chance_asked_as_a_complement():
    X = RandomWalk(p=Fraction(1, 11), start=1)
    assert_digits(P(~(X[X.hits(0, 51)] == 0)), Fraction(9, 10**51 - 1))


def test_conditioning_on_a_tiny_chance():
    X = RandomWalk(p=Fraction(1, 11), start=2)
    assert_digits(P(X[1] == 1, given=X[X.hits(0, 200)] == 200), Fraction(10, 121))


def test_a_tiny_chance_at_a_fixed_time():
    X = RandomWalk(p=0.1)
    assert_digits(P(X[200] >= 198), Fraction(1 + 200 * 9, 10**200))


def test_a_tiny_stationary_chance():
    weights = [Fraction(1, 9) ** k for k in range(201)]
    assert_digits(P(ladder(0.1, top=200)[oo] == 200), weights[-1] / sum(weights))


def test_a_huge_mean_time_keeps_its_digits():
    truth = time_to_climb(Fraction(1, 10), 23)
    assert truth > 1e22
    assert_digits(E(ladder(0.1).hits(23)), truth)


def test_a_leak_below_the_rounding_of_one():
    leak = Fraction(1, 10**22)
    X = MarkovChain([[0.5, 0.5, 0], [1 - leak, 0, leak], [0, 0, 1]], start=0)
    assert_digits(E(X.hits(2)), 3 / leak)


def test_a_small_variance_beside_a_large_mean():
    X = MarkovChain([[0.5, 0.5], [0.25, 0.75]], states=[10**9, 10**9 + 1], start=10**9)
    assert_digits(Var(X[oo]), Fraction(2, 9), digits=6)


def test_rewards_that_cancel():
    X = RandomWalk(start=0)
    answer = E(X.integral()[X.exits(-50, 50)]).numeric()
    assert abs(float(answer)) <= answer.error < 1e-6


def test_a_long_fair_game():
    X = RandomWalk(start=7000)
    assert_digits(E(X.hits(0, 20_000)), 7000 * 13_000)


def test_a_target_far_beyond_the_first_cut():
    assert_digits(E(RandomWalk(p=0.75).hits(30_000)), 60_000)


def test_a_rare_state_far_beyond_the_first_cut():
    assert_digits(P(ladder(0.49)[oo] >= 3000), float(Fraction(49, 51) ** 3000), digits=6)


def test_a_reward_that_lives_in_the_tail():
    assert_digits(E(1.9 ** ladder(Fraction(1, 3))[oo]), 10, digits=5)


def test_a_second_well_far_from_the_start():
    X = MarkovChain(moves=[("x + 1", "2/3 if 100 <= x < 300 else 1/3"), ("max(x - 1, 0)", "rest")], start=0)
    ups = [Fraction(1 + (100 <= x < 300), 3) for x in range(601)]
    weights = [Fraction(1)]
    for x in range(600):
        weights.append(weights[-1] * ups[x] / (1 - ups[x + 1]))
    assert_digits(E(X[oo]), float(sum(x * weight for x, weight in enumerate(weights)) / sum(weights)))


def test_ever_falling_against_the_drift():
    assert_digits(P(RandomWalk(p=0.6, start=40).hits(0) < oo), Fraction(2, 3) ** 40)


def test_a_queue_in_heavy_traffic():
    assert_digits(E(ladder(0.499)[oo]), Fraction(499, 2))


@pytest.mark.parametrize(
    "ask",
    [lambda: E(ladder(0.5, start=1).hits(0)), lambda: E(2.5 ** ladder(Fraction(1, 3))[oo])],
    ids=["a null recurrent return", "a reward that outgrows the tail"],
)
def test_an_infinite_mean_is_never_a_finite_number(ask):
    try:
        value = float(ask().numeric())
    except ProcsError:
        return
    assert value == math.inf


def test_a_null_recurrent_chain_has_no_limit():
    with pytest.raises(ProcsError):
        P(ladder(0.5)[oo] == 0).numeric()


@pytest.mark.parametrize("steps", [10**6, 10**12])
def test_a_slow_switch_at_a_large_time(steps):
    rate = Fraction(1, steps)
    X = MarkovChain([[1 - rate, rate], [2 * rate, 1 - 2 * rate]], start=0)
    assert_digits(P(X[steps] == 1), -math.expm1(steps * math.log1p(-3 / steps)) / 3)


def test_a_rotation_at_a_large_time():
    X = MarkovChain(moves=[("(x + 1) % 7", 1)], start=0)
    assert_digits(E(X[10**9]), 10**9 % 7)


def test_a_walk_at_a_large_time():
    assert_digits(P(RandomWalk()[3000] == 100), Fraction(math.comb(3000, 1550), 2**3000))


def test_a_dense_matrix_of_floats():
    matrix = np.random.default_rng(1).dirichlet(np.ones(150), size=150)
    X, values = MarkovChain(matrix, start=1), np.arange(150)
    green = np.linalg.inv(np.eye(149) - matrix[1:, 1:])
    times = green.sum(axis=1)
    assert_digits(E(X.hits(0)), times[0])
    assert_digits(Var(X.hits(0)), (2 * green @ times - times - times**2)[0])
    assert_digits(E(X[3]), np.linalg.matrix_power(matrix, 3)[1] @ values)
    assert_digits(E(X[oo]), np.linalg.matrix_power(matrix, 64)[0] @ values)
    assert float(X.spectral_gap()) == pytest.approx(1 - np.sort(abs(np.linalg.eigvals(matrix)))[-2], rel=1e-8)
    assert E(X[3]).solve().method == "numeric"


def test_a_sparse_ring():
    size = 5000
    ring = sparse.diags([0.5] * 4, [1, -1, size - 1, 1 - size], shape=(size, size))
    assert_digits(E(MarkovChain(ring, start=1200).hits(0)), 1200 * 3800)


def test_leaving_a_square():
    side, X = 60, RandomWalk(dim=2, start=[20, 30])
    T = first((X.x1 <= 0) | (X.x1 >= side) | (X.x2 <= 0) | (X.x2 >= side))
    angles = np.pi * np.arange(1, side, 2) / side
    across, along = (2 / side * np.sin(angles * at) / np.tan(angles / 2) for at in (20, 30))
    rates = np.add.outer(np.sin(angles / 2) ** 2, np.sin(angles / 2) ** 2)
    assert_digits(E(T), (np.outer(across, along) / rates).sum())
    assert_digits(E(X.x1[T]), 20)


def test_two_endless_queues_in_series():
    X = MarkovChain(
        moves=[
            ({"a": "a + 1"}, "1/6"),
            ({"a": "a - 1", "b": "b + 1"}, "1/3 if a > 0 else 0"),
            ({"b": "max(b - 1, 0)"}, "1/2"),
            ({}, "rest"),
        ],
        start={"a": 0, "b": 0},
    )
    assert_digits(E(X.a[oo] + X.b[oo]), Fraction(3, 2))


def test_a_tail_of_poisson_steps():
    X = MarkovChain(update="x + Poisson(2)", start=0)
    assert_digits(P(X[3] >= 60), stats.poisson(6).sf(59), digits=6)


@pytest.mark.parametrize(
    "moves",
    [
        [("x + 1", "1/2 + x/5000"), ("max(x - 1, 0)", "rest")],
        [("x + 1", "3/4"), ("max(x - 1, 0)", "1/4 if x != 2700 else 1/5")],
    ],
    ids=["a negative weight", "a wrong total"],
)
def test_invalid_weights_far_from_the_start(moves):
    with pytest.raises(ModelError):
        E(MarkovChain(moves=moves, start=0).hits(3000)).numeric()


def test_invalid_weights_out_of_reach_do_no_harm():
    X = MarkovChain(moves=[("x + 1", "1 - x/10"), ("x - 1", "x/10")], start=0)
    assert_digits(E(X.returns()), 1024)


@pytest.mark.parametrize(
    ("up", "down", "truth"),
    [("3/5 if x > 0 else 0", "max(x - 1, 0)", 2 / 3), ("1 - 1/(x + 1)**2 if x > 0 else 0", 0, 1 / 2)],
    ids=["against the house", "a run that may never break"],
)
def test_paths_that_escape_are_not_counted_as_absorbed(up, down, truth):
    X = MarkovChain(moves=[("x + 1", up), (down, "rest")], start=1)
    try:
        answer = P(X[oo] == 0).numeric()
    except ProcsError:
        return
    assert abs(float(answer) - truth) <= answer.error + 1e-12 < 1e-4


def test_leaving_a_wide_rectangle_with_a_drift():
    """It is wide enough for the iterative solver. The truth is SciPy's direct solution of the same equations."""
    X = MarkovChain(
        moves=[({"a": "a + 1"}, 0.27), ({"a": "a - 1"}, 0.23), ({"b": "b + 1"}, 0.25), ({"b": "b - 1"}, 0.25)],
        start={"a": 10, "b": 60},
    )
    T = first((X.a <= 0) | (X.a >= 121) | (X.b <= 0) | (X.b >= 121))
    along, across = (sparse.diags_array(p, offsets=[-1, 1], shape=(120, 120)) for p in ([0.23, 0.27], [0.25, 0.25]))
    solve = sparse.linalg.factorized((sparse.eye_array(120**2) - sparse.kronsum(across, along)).tocsc())
    start, times = 9 * 120 + 59, solve(np.ones(120**2))
    assert_digits(E(T), times[start])
    assert_digits(P(X.a[T] == 121), solve(np.repeat(np.arange(120) == 119, 120) * 0.27)[start])
    assert_digits(Var(T), solve(2 * times - 1)[start] - times[start] ** 2, digits=7)


def test_a_dense_matrix_of_two_blocks():
    """They seldom talk, which leaves the equations ill-conditioned."""
    weights = np.random.default_rng(3).random((600, 600))
    weights[:300, 300:] *= 1e-7
    weights[300:, :300] *= 1e-7
    matrix = weights / weights.sum(axis=1, keepdims=True)
    times = np.linalg.solve(np.eye(599) - matrix[1:, 1:], np.ones(599))
    assert float(E(MarkovChain(matrix, start=599).hits(0)).numeric()) == pytest.approx(times[-1], rel=1e-7)
