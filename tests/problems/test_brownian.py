import math

import numpy as np
import pytest
import sympy
from scipy import integrate, stats
from sympy import Rational

from procs import (
    Brownian,
    BrownianBridge,
    Corr,
    Cov,
    E,
    Exponential,
    Martingale,
    ModelError,
    Normal,
    NotAMartingale,
    P,
    PoissonProcess,
    ProcsError,
    Quantile,
    RandomWalk,
    Var,
    cos,
    exp,
    first,
    maximum,
    minimum,
    oo,
)
from tests.problems.marking import assert_exact, assert_formula
from tests.tolerances import assert_fits, assert_mean, assert_near, assert_share

Phi = stats.norm.cdf


def assert_simulated(question, truth):
    assert_near(question.simulate(paths=20_000, seed=1), truth, largest_error=0.005 + 0.04 * abs(float(truth)))


def assert_both_ways(question, truth):
    """By simulation, and without it: to 7 digits by a formula, and to 4 by a numeric method, which may use a grid."""
    answer = question.solve(seed=1)
    assert answer.method != "simulated", answer
    assert math.isclose(float(answer), truth, rel_tol=1e-7 if answer.method == "exact" else 1e-4, abs_tol=1e-12), (
        f"{answer!r}, but the truth is {truth}"
    )
    assert_simulated(question, truth)


def passage_by(time, level, drift=0.0, volatility=1.0):
    """The chance that a Brownian motion from 0 reaches a level above 0 in the given time."""
    spread = volatility * math.sqrt(time)
    mirror = math.exp(2 * drift * level / volatility**2)
    return Phi((drift * time - level) / spread) + mirror * Phi((-drift * time - level) / spread)


def test_crossing_a_sloping_line():
    B = Brownian()
    assert_both_ways(P(first(1 + B.time / 2 <= B) <= 3), passage_by(3, 1, drift=-0.5))


def test_the_all_time_high_of_a_falling_motion_is_exponential():
    X = Brownian(drift=-1, volatility=2)
    assert_exact(P(X.hits(3) < oo), sympy.exp(Rational(-3, 2)))
    assert_exact(E(X.running_max()[oo]), 2)


def test_staying_in_a_band():
    truth = 4 / math.pi * sum((-1) ** (k // 2) / k * math.exp(-((k * math.pi) ** 2) / 8) for k in range(1, 20, 2))
    assert_both_ways(P(Brownian().exits(-1, 1) > 1), truth)


def test_the_discounted_exit_from_a_lopsided_band():
    assert_both_ways(E(exp(-Brownian().exits(-1, 2) / 2)), math.cosh(0.5) / math.cosh(1.5))


def test_the_time_spent_above_the_start_before_an_exit():
    B = Brownian()
    assert_both_ways(E((B > 0).integral()[B.exits(-1, 2)]), 4 / 3)  # Green's function is 2(2 − y)/3 there


def test_the_wait_for_a_drawdown():
    X = Brownian(drift=0.5)
    assert_simulated(E(first(X.running_max() - X >= 1)), 2 * (math.e - 2))


def test_a_passage_cut_off_at_a_deadline():
    truth = integrate.quad(lambda t: 1 - passage_by(t, 1, 0.3, 1.5), 0, 2)[0]
    assert_simulated(E(minimum(Brownian(0.3, 1.5).hits(1), 2)), truth)


def test_a_round_trip():
    B = Brownian()
    assert_simulated(P(B.hits(0, after=B.hits(1)) <= 4), passage_by(4, 2))


def test_the_high_and_the_low_of_one_path_are_correlated():
    B = Brownian()
    assert_simulated(E(B.running_max()[1] * B.running_min()[1]), 1 - 2 * math.log(2))


def test_a_motion_seen_at_an_exponential_time():
    B, clock = Brownian(), Exponential(2)
    assert_both_ways(P(B[clock] > 1), math.exp(-2) / 2)
    assert_simulated(E(B.running_max()[clock]), 0.5)


def test_a_race_between_a_level_and_an_alarm():
    B, N = Brownian(), PoissonProcess(2)
    assert_simulated(P(B.hits(0.5) < N.arrival(1)), math.exp(-1))
    assert_both_ways(Var(B[N.arrival(3)]), 1.5)


def test_learning_an_unknown_drift():
    trend = Normal(0, 1)
    X = Brownian(drift=trend)
    assert_both_ways(Var(X[3]), 12)
    assert_exact(E(trend, given=X[3] == 2), "1/2")


def test_a_random_start_may_lie_outside_the_band():
    assert_both_ways(E(Brownian(start=Normal(0, 1)).exits(-1, 1)), 2 * stats.norm.pdf(1))


def test_the_mean_of_a_cosine():
    assert_simulated(E(cos(Brownian(drift=1))[2]), math.cos(2) / math.e)


def test_a_weighted_integral():
    B = Brownian()
    assert_formula(Var((B.time * B).integral()["h"]).exact(), lambda h: 2 * h**5 / 15, h=[1, "5/2"])
    assert_both_ways(Corr(B.integral()[2], B[2]), math.sqrt(3) / 2)


def test_the_transform_of_the_integrated_square():
    assert_simulated(E(exp(-(Brownian() ** 2).integral()[1] / 2)), math.cosh(1) ** -0.5)


def test_two_correlated_motions_meet():
    W = Brownian(drift=[0, 0.5], volatility=[1, 2], start=[1, 0], correlation=0.75)
    assert_both_ways(P(first(W.x2 >= W.x1) <= 2), passage_by(2, 1, 0.5, math.sqrt(2)))


def test_one_coordinate_when_the_other_leaves():
    W = Brownian(dim=2, correlation=-0.6)
    T = W.x1.exits(-1, 1)
    assert_simulated(E(W.x1[T] * W.x2[T]), -0.6)


def test_two_correlated_firms_both_survive():
    # A wedge of 60 degrees takes six images; with correlation -1/2 the quadrant is such a wedge.
    W = Brownian(start=[1, 1], correlation=-0.5)
    images = [(1, [1, 1]), (-1, [-1, 2]), (-1, [2, -1]), (1, [1, -2]), (1, [-2, 1]), (-1, [-1, -1])]

    def in_quadrant(a, b):
        return integrate.quad(lambda z: stats.norm.pdf(z) * Phi((b - z / 2) / math.sqrt(0.75)), -a, 12)[0]

    truth = sum(sign * in_quadrant(*point) for sign, point in images)
    assert_simulated(P(minimum(W.x1.hits(0), W.x2.hits(0)) > 1), truth)


def test_three_correlated_coordinates_are_all_up():
    W = Brownian(dim=3, correlation=[[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]])
    truth = 1 / 8 + sum(map(math.asin, (0.5, 0.2, -0.3))) / (4 * math.pi)
    assert_simulated(P((W.x1[2] > 0) & (W.x2[2] > 0) & (W.x3[2] > 0)), truth)


def test_leaving_a_ball_from_off_centre():
    W = Brownian(start=[1, 0, 0])
    assert_simulated(E(first(W.x1**2 + W.x2**2 + W.x3**2 >= 4)), 1)


def test_perfectly_opposed_coordinates():
    W = Brownian(dim=2, correlation=-1)
    assert_exact(Var(W.x1[3] + W.x2[3]), 0)
    final = W.sample(times=[3], paths=2000, seed=1).final
    np.testing.assert_allclose(final[:, 0], -final[:, 1], atol=1e-12)
    assert_fits(final[:, 0], stats.norm(0, math.sqrt(3)))


def test_the_top_of_a_bridge():
    U = BrownianBridge(start=1, end=2, length=3)
    assert_both_ways(P(U.hits(3) <= 3), math.exp(-4 / 3))
    assert_both_ways(E(BrownianBridge().running_max()[1]), math.sqrt(math.pi / 8))


def test_a_bridge_spends_a_uniform_time_above_its_ends():
    assert_simulated(P((BrownianBridge() > 0).integral()[1] <= 0.3), 0.3)


def test_a_bridge_pinned_once_more():
    U = BrownianBridge(start=0, end=4, length=4)
    assert_exact(E(U[3], given=U[2] == 0), 2)
    assert_exact(Var(U[1], given=U[2] == 0), "1/2")
    assert_simulated(E((BrownianBridge() ** 2).integral()[1]), 1 / 6)


def test_a_rescaled_walk_between_its_steps():
    Y = RandomWalk().rescaled(4)
    assert_exact(Cov(Y["3/8"], Y["7/16"]), Rational(11, 32))
    assert_simulated(P(Y.running_max()[1] >= 1), 3 / 8)
    assert_simulated(E(Y.exits(-1, 1.5)), 1.5)


def test_a_rescaled_walk_meets_a_level_between_its_steps():
    assert_simulated(E(RandomWalk().rescaled(4).exits(-0.25, 0.25)), 1 / 8)


def test_sampled_paths_stop_on_the_barrier():
    X = Brownian(drift=0.5)
    paths = X.stop(X.hits(1)).sample(times=[1, 2], paths=20_000, seed=1)
    stopped = np.isfinite(paths.stop_times)
    assert_share(stopped, passage_by(2, 1, 0.5))
    assert_share(paths.stop_times <= 0.4, passage_by(0.4, 1, 0.5))
    assert (paths.final[stopped] == 1).all() and (paths.final[~stopped] < 1).all()


def test_sampled_maxima_count_the_time_between_records():
    highs = Brownian().running_max().sample(times=[1, 4], paths=20_000, seed=1).values
    assert_fits(highs[:, 1], stats.halfnorm(scale=2))
    assert_share(highs[:, 0] == highs[:, 1], 1 / 3)


def test_sampled_integrals():
    assert_mean(Brownian().integral().sample(times=[2], paths=20_000, seed=1).final ** 2, 8 / 3)


def test_the_median_of_the_maximum():
    assert_both_ways(Quantile(Brownian(volatility=2).running_max()[4], 0.5), 4 * stats.norm.ppf(0.75))


def test_martingales_and_look_alikes():
    B = Brownian()
    assert (exp(B.time / 2) * cos(B)).is_martingale()
    assert (B.time * B - B.integral()).is_martingale()
    assert not (B * abs(B)).is_martingale()
    assert not maximum(B - 1, 0).is_martingale()
    assert not (B.running_max() - B).is_martingale()
    assert not (B > 0).is_martingale()
    with pytest.raises(NotAMartingale):
        Martingale(abs(B - 2))


def test_an_absolute_value_is_compensated_by_local_time_or_not_at_all():
    try:
        answer = E(abs(Brownian()).compensated()[1]).solve(seed=1)
    except ProcsError:
        return
    assert abs(answer.value) <= 5 * answer.error, answer


@pytest.mark.parametrize(
    ("correlation", "cause"),
    [
        ([[1, -0.6, -0.6], [-0.6, 1, -0.6], [-0.6, -0.6, 1]], "positive semidefinite"),
        ([[1, 1, 0], [1, 1, 0.5], [0, 0.5, 1]], "positive semidefinite"),
        ([[1, 0.2, 0], [0.3, 1, 0], [0, 0, 1]], "transpose"),
        ([[4, 0, 0], [0, 1, 0], [0, 0, 1]], "diagonal"),
    ],
)
def test_impossible_correlations(correlation, cause):
    with pytest.raises(ModelError, match=cause):
        Brownian(dim=3, correlation=correlation)


def test_a_correlation_that_a_substitution_makes_impossible():
    W = Brownian(dim=3, correlation=[[1, "r", "r"], ["r", 1, "r"], ["r", "r", 1]])
    with pytest.raises(ModelError, match="positive semidefinite"):
        W.subs(r=-0.7)


def test_two_independent_motions_give_a_cauchy_law():
    one, other = Brownian(), Brownian()
    assert_exact(P(other[one.hits(1)] < 1), "3/4")
    assert_exact(P(one.hits(1) < other.hits(2)), "2*atan(2)/pi")


def test_a_path_deep_inside_a_widening_wedge_is_given_up():
    motion = Brownian()
    doob = 2 * sum((-1) ** (k + 1) * math.exp(-(k**2)) for k in range(1, 9))
    assert_near(P(first(abs(motion) >= 1 + motion.time / 2) < oo).simulate(paths=20_000, seed=1), doob)
