"""Strict, round and moving barriers; and rates and coefficients that follow the clock."""

import math

import numpy as np
import pytest
import sympy
from scipy import special, stats
from scipy.integrate import quad

from procs import (
    BirthDeath,
    Brownian,
    ContinuousMarkovChain,
    CoxIngersollRoss,
    Diffusion,
    E,
    GeometricBrownian,
    ModelError,
    NoAnswer,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    Quantile,
    Queue,
    Var,
    exp,
    first,
    minimum,
    oo,
    sqrt,
)
from tests.problems.marking import assert_exact, assert_formula, assert_solved


def assert_within_its_error(question, truth, digits):
    answer = question.numeric()
    assert abs(answer.value - truth) <= answer.error <= 10**-digits * abs(truth)


def test_the_maximum_before_an_exit():
    B = Brownian()
    assert_exact(P(B.running_max()[B.hits(-1)] > 2), "1/3")
    assert_exact(E(B.running_max()[B.exits(-1, 2)]), sympy.log(3))


def test_the_longest_queue_in_a_busy_period():
    Q = Queue(1, 2, start=1)
    assert_solved(E(Q.running_max()[Q.hits(0)]), sum(1 / (2**k - 1) for k in range(1, 60)))


def test_passing_a_level_is_reaching_it():
    highest = OrnsteinUhlenbeck(1, 0, 1, start=-1).running_max()
    clock = math.expm1(4) / 2  # exp(t)·X is a Brownian motion on this clock, and the level 0 stays put
    assert_within_its_error(P(highest[2] > 0), 2 * stats.norm.sf(1 / math.sqrt(clock)), 4)


def test_an_end_of_the_range_is_touched_but_never_passed():
    rate, share = CoxIngersollRoss(1, 0.1, 1, 0.5), Diffusion(0, "sqrt(x*(1 - x))", 0.4)
    assert_exact(P(first(rate <= 0) < oo), 1)
    assert_exact(P(first(rate < 0) < oo), 0)
    assert_exact(P(first(share - 1 > 0) < oo), 0)


def test_a_band_written_as_a_square():
    inside = 4 / math.pi * sum((-1) ** k / n * math.exp(-((n * math.pi) ** 2) / 8) for k, n in enumerate((1, 3, 5)))
    assert_within_its_error(P(first(Brownian() ** 2 > 2) > 2), inside, 4)


def test_drawdown_and_lookback():
    B, S = Brownian(), GeometricBrownian(0.1, 0.3, 1)
    assert_exact(P(B.running_max()[1] - B[1] > 1), sympy.erfc(1 / sympy.sqrt(2)))

    def passes(level):
        return stats.norm.sf((level - 0.055) / 0.3) + math.exp(level * 0.11 / 0.09) * stats.norm.sf(
            (level + 0.055) / 0.3
        )

    assert math.isclose(E(S.running_max()[1]).exact(), 1 + quad(lambda y: math.exp(y) * passes(y), 0, 10)[0])


def test_balls_and_rings():
    U, V = Brownian(dim=2, start=[2, 0]), Brownian(dim=3, start=[1, 0, 0])
    plane, space = U.x1**2 + U.x2**2, sqrt(V.x1**2 + V.x2**2 + V.x3**2)
    assert_exact(P(first(plane <= 1) < first(plane >= 64)), "2/3")
    assert_exact(E(first(space >= 2)), 1)
    assert_exact(P(first(space <= 0.25) < oo), "1/4")


def test_the_time_to_leave_a_disc():
    U, zeros = Brownian(dim=2), special.jn_zeros(0, 20)
    truth = np.sum(2 / (zeros * special.j1(zeros)) * np.exp(-(zeros**2) / 4))
    assert_within_its_error(P(first(U.x1**2 + U.x2**2 >= 1) > 0.5), truth, 3)


def test_an_ellipse_is_no_disc():
    U = Brownian(dim=2)
    with pytest.raises(NoAnswer, match="single coordinate"):
        E(first(U.x1**2 + 4 * U.x2**2 >= 1)).numeric()


def test_a_drift_that_carries_paths_away():
    def scale(x):
        return math.exp(math.cos(x) - 2 * x)

    truth = quad(scale, 1, 60)[0] / quad(scale, 0, 60)[0]
    assert_within_its_error(P(Diffusion("1 + sin(x)/2", 1, 1).hits(0) < oo), truth, 4)


def test_a_pull_that_weakens_with_time():
    variance = Var(Diffusion("-x/(1 + t)", 1, 1)["u"]).exact()
    assert_formula(variance, lambda u: ((1 + u) ** 3 - 1) / (3 * (1 + u) ** 2), u=[1, 2])
    assert_exact(E(Diffusion("x/(1 + t)", 1, 1)[2]), 3)


def test_a_barrier_under_growing_noise():
    assert_within_its_error(P(Diffusion(0, "1 + t", 0).hits(1) <= 1), 2 * stats.norm.sf(math.sqrt(3 / 7)), 3)


def test_a_barrier_that_moves():
    X = OrnsteinUhlenbeck(1, 0, 1)  # exp(t)·X is a Brownian motion on another clock, and must reach 1
    truth = 2 * stats.norm.sf(1 / math.sqrt(math.expm1(2) / 2))
    assert_within_its_error(P(first(exp(-X.time) <= X) <= 1), truth, 3)


def test_customers_who_come_in_waves():
    mean = quad(lambda t: (2 + math.sin(t)) * math.exp(t - 3), 0, 3)[0]
    assert_within_its_error(P(BirthDeath("2 + sin(t)", "x")[3] == 2), stats.poisson.pmf(2, mean), 7)


@pytest.mark.parametrize(("rate", "total"), [("5 if t % 1 > 0.9 else 0", 1.0), ("1/(2*sqrt(t))", math.sqrt(2))])
def test_a_switch_that_flips_at_an_uneven_rate(rate, total):
    X = ContinuousMarkovChain(moves=[("1 - x", rate)], start=0)
    assert_within_its_error(P(X[2] == 0), (1 + math.exp(-2 * total)) / 2, 7)


def test_the_life_of_a_part_that_ages():
    X = ContinuousMarkovChain(moves=[("x + 1", "2*t")], start=0)
    assert_within_its_error(E(X.hits(1)), math.sqrt(math.pi) / 2, 7)


@pytest.mark.parametrize("X", [Diffusion("x**2", 1, 1), BirthDeath("x**2", "x", start=2)], ids=["diffusion", "jumps"])
def test_an_explosion_is_an_error_without_simulation(X):
    with pytest.raises(ModelError, match="explodes"):
        P(X[5] > 3).numeric()


def test_an_explosion_too_unlikely_to_matter():
    answer = E(Diffusion("x**2", 0.01, 1)[0.25]).solve(seed=1)
    assert abs(answer.value - 4 / 3) <= 5 * answer.error + 1e-4  # the noise moves the mean by less than that


def test_a_diffusion_is_at_once_on_both_sides_of_its_start():
    X = Diffusion("x - x**3", 1, 0)
    assert_exact(P(first(X > 0) == 0), 1)
    assert_exact(P(X.hits(0) < 1), 1)


def test_long_excursions_are_not_cut_off():
    """The pull is too weak for a stationary law, so the mean time is infinite."""
    with pytest.raises(NoAnswer, match="how far the grid reaches"):
        E(Diffusion("-0.4*x/(1 + x**2)", 1, 0).hits(1)).numeric()


def test_a_rate_that_turns_negative_while_a_path_waits():
    with pytest.raises(ModelError, match="not negative"):
        E(PoissonProcess("3 - t").arrival(1)).solve()


def test_the_exit_time_of_a_gene_that_mutates():
    question = E(Diffusion("1 - 2*x", "sqrt(x*(1 - x))", 0.3).exits(0.1, 0.9))
    assert math.isclose(question.exact(), 1.3406337, rel_tol=1e-7)  # by quadrature of Green's function


def test_the_median_time_of_a_passage():
    assert math.isclose(Quantile(Brownian().hits(1), 0.5).exact(), stats.norm.ppf(0.75) ** -2)


def test_the_time_until_a_gene_is_lost_or_fixed():
    time = E(Diffusion(0, "sqrt(x*(1 - x))", "p").hits(0, 1)).exact()
    assert_formula(time, lambda p: -2 * (p * sympy.log(p) + (1 - p) * sympy.log(1 - p)), p=["1/4", "2/3"])


def test_a_wait_that_is_counted_from_a_stopping_time_needs_no_time_step():
    count = PoissonProcess(2)
    since = count.arrival(1)
    wait = minimum(first(count < 1, after=since), since + 2) - since
    assert E(wait).simulate(paths=100, seed=1).value == pytest.approx(2, rel=1e-12)
