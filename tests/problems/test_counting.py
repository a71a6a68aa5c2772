import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from procs import (
    Brownian,
    Categorical,
    Corr,
    Cov,
    E,
    Exponential,
    Gamma,
    Geometric,
    Hawkes,
    ModelError,
    NoAnswer,
    Normal,
    P,
    PoissonProcess,
    Quantile,
    RenewalProcess,
    Uniform,
    Var,
    exp,
    first,
    oo,
)
from tests.problems.marking import assert_exact, assert_formula, assert_solved
from tests.problems.test_brownian import assert_both_ways, assert_simulated
from tests.tolerances import assert_fits, assert_mean, assert_share


def test_an_even_count():
    assert_both_ways(P(PoissonProcess(0.5)[2] % 2 == 0), (1 + math.exp(-2)) / 2)


def test_a_drawn_match():
    home, away = PoissonProcess(1.5), PoissonProcess(1)
    assert_both_ways(P(home[1] == away[1]), stats.skellam(1.5, 1).pmf(0))
    assert_exact(P((away - home).hits(2) < oo), "4/9")


def test_a_count_falls_behind_a_line():
    N = PoissonProcess(1)
    T = first(2 * N.time - N >= 3)
    assert_simulated(E(T), 3)
    assert_simulated(P(T <= 1.75), math.exp(-1.5))


def test_the_ballot_theorem():
    N = PoissonProcess(1)
    assert_simulated(P(first(N.time < N) > 4, given=N[4] == 3), 1 / 4)


def test_the_count_after_a_known_arrival():
    N = PoissonProcess(2)
    assert_solved(E(N[1], given=N.arrival(2) == 0.5), 3)


def test_faults_that_run_out():
    N = PoissonProcess("3*exp(-t)")
    assert_both_ways(P(N.arrival(2) <= 1), stats.poisson(3 * -math.expm1(-1)).sf(1))


def test_faults_that_never_come():
    assert_solved(P(PoissonProcess("3*exp(-t)").arrival(1) < oo), -math.expm1(-3))


def test_a_short_rush_is_not_stepped_over():
    assert_both_ways(E(PoissonProcess("500 if 7.3 < t < 7.31 else 0.1")[10]), 5.999)
    assert_both_ways(E(PoissonProcess("200*exp(-10000*(t - 7.3)**2)")[10]), 2 * math.sqrt(math.pi))


def test_a_shop_that_opens_every_day():
    assert_simulated(E(PoissonProcess("2 if t % 24 >= 16 else 0")[66]), 36)


def test_a_rate_that_is_infinite_at_first():
    assert_both_ways(P(PoissonProcess("1/(2*sqrt(t))")[4] == 1), 2 * math.exp(-2))


def test_good_and_bad_drivers():
    N = PoissonProcess(Categorical({1: 0.75, 3: 0.25}))
    bad = 0.25 * math.exp(-3) / (0.75 * math.exp(-1) + 0.25 * math.exp(-3))
    assert_both_ways(E(N[2], given=N[1] == 0), 1 + 2 * bad)


def test_a_shared_random_rate_correlates_counts():
    weather = Gamma(2, 1)
    fires, floods = PoissonProcess(weather).split(0.5, 0.5)
    assert_both_ways(Corr(fires[2], floods[2]), 1 / 2)
    assert_both_ways(Cov(PoissonProcess(weather)[1], PoissonProcess(2 * weather)[1]), 4)


def test_a_random_rate_is_not_compensated_by_its_mean():
    N = PoissonProcess(Gamma(2, 2))
    assert not (N - N.time).is_martingale()


def test_collecting_all_three_kinds():
    a, b, c = PoissonProcess(6).split("1/6", "1/3", "1/2")
    assert_simulated(E(first((a > 0) & (b > 0) & (c > 0))), 1 + 1 / 2 + 1 / 3 - 1 / 3 - 1 / 4 - 1 / 5 + 1 / 6)


def test_thinning_twice():
    N = PoissonProcess("2*t")
    assert_both_ways(P(N.thin(0.5).thin(0.5).arrival(1) > 2), math.exp(-1))
    assert_simulated(E(N[N.thin(0.25).arrival(1)]), 4)


def test_shocks_wear_a_part_out():
    damage = PoissonProcess(2).compound(Exponential(1))
    T = first(damage > 3)
    assert_simulated(E(T), 2)
    assert_simulated(E(damage[T]), 4)


def test_a_reserve_for_a_year_of_claims():
    total = PoissonProcess(3).compound(Gamma(2, 1))
    level = sum(stats.poisson(3).pmf(n) * (stats.gamma(2 * n).cdf(10) if n else 1) for n in range(60))
    assert_simulated(P(total[1] <= 10), level)
    assert_simulated(Quantile(total[1], level), 10)


def test_ruin_with_claims_of_one_size():
    N = PoissonProcess(1)
    survival = sum((0.5 * (k - 1.5)) ** k / math.factorial(k) * math.exp(0.5 * (1.5 - k)) for k in range(2)) / 2
    T = first(1.5 + 2 * N.time - N < 0)
    assert_simulated(P(T <= 60), 1 - survival)


def test_a_motion_plus_a_count():
    N, B = PoissonProcess(2), Brownian()
    truth = sum(stats.poisson(2).pmf(n) * stats.norm.cdf(1 - n) for n in range(40))
    assert_simulated(P((B + N)[1] <= 1), truth)
    assert_simulated(E(exp(-(B - N + 3 * B.time).hits(1) * (3.5 + 2 * math.expm1(-1)))), math.exp(-1))
    assert (B * (N - 2 * N.time)).is_martingale()


def test_events_before_a_motion_leaves():
    N, T = PoissonProcess(2), Brownian().exits(-1, 1)
    assert_simulated(P(N[T] == 0), 1 / math.cosh(2))


def test_a_timetable():
    N = RenewalProcess(0.1)
    assert_simulated(E(N[0.3]), 3)
    assert_exact(P(N[0.3] == 3), 1)
    assert_exact(E(N.arrival(7)), "7/10")
    np.testing.assert_array_equal(N.sample(times=[0.29, 0.3, 0.7, 100], seed=1).values, [[2, 3, 7, 1000]])


def test_two_timetables_coincide():
    assert_simulated(P(RenewalProcess(0.1).arrival(3) == RenewalProcess(0.3).arrival(1)), 1)


def test_renewals_on_a_lattice():
    N = RenewalProcess([(1, 0.5), (2, 0.5)])
    assert_simulated(E(N[4]), 1 / 2 + 3 / 4 + 5 / 8 + 11 / 16)
    assert_simulated(P(N[4] > N[3.5]), 11 / 16)


def test_renewals_that_can_come_together():
    assert_simulated(E(RenewalProcess(Geometric(0.5))[3]), 4)
    assert_exact(P(RenewalProcess(Geometric(0.5))[0] == 0), "1/2")


def test_uniform_gaps_past_the_first_kink():
    assert_simulated(E(RenewalProcess(Uniform(0, 1))[1.5]), math.exp(1.5) - math.exp(0.5) / 2 - 1)


def test_renewal_rewards():
    N = RenewalProcess(Gamma(2, 2))
    renewals = 2 - 1 / 4 + math.exp(-8) / 4
    assert_simulated(E(N.compound(Normal(3, 1))[2]), 3 * renewals)
    assert_simulated(E(N.thin(0.25).arrival(1)), 4)


def test_a_renewal_count_is_no_martingale():
    N = RenewalProcess(Uniform(0, 2))
    try:
        verdict = N.is_martingale()
    except NoAnswer:
        return
    assert not verdict


def test_the_wait_for_an_aftershock():
    H = Hawkes(1, 2, 3)
    truth = integrate.quad(lambda s: math.exp(-s + 2 / 3 * math.expm1(-3 * s)), 0, 50)[0]
    assert_simulated(E(H.arrival(2) - H.arrival(1)), truth)


def test_a_critical_hawkes_process_grows_as_a_square():
    assert_both_ways(E(Hawkes(1, 2, 2)[3]), 12)
    assert_formula(E(Hawkes(1, "a", 2)[1]).exact(), lambda a: 2 if a == 2 else 1, a=[2, 0])


def test_a_compensated_hawkes_process():
    H = Hawkes(1, 1, 2)
    assert_both_ways(Var(H.compensated()[2]), 3 + math.exp(-2))
    assert_mean(H.thin(0.5).sample(times=[2], paths=10_000, seed=1).final, (3 + math.exp(-2)) / 2)


def test_sampled_events_keep_their_times():
    paths = PoissonProcess("2*t").sample(until=3, paths=1000, seed=1)
    events = np.concatenate(
        [times[1:][np.diff(values) > 0] for times, values in zip(paths.times, paths.values, strict=True)]
    )
    assert_fits(events, stats.powerlaw(2, scale=3))
    assert_mean(paths.final, 9)


def test_sampled_claims():
    final = PoissonProcess(1).compound(Exponential(1)).sample(times=[1], paths=10_000, seed=1).final
    assert_share(final == 0, math.exp(-1))
    assert_share(final <= 1, (1 + special.i0e(2)) / 2)


@pytest.mark.parametrize("route", ["solve", "simulate"])
@pytest.mark.parametrize(("rate", "when"), [("2 - t", r"time 2"), ("-1 if 1.3 < t < 1.301 else 1", r"time 1\.3")])
def test_a_rate_that_turns_negative(rate, when, route):
    with pytest.raises(ModelError, match=rf"negative.*{when}"):
        getattr(E(PoissonProcess(rate)[3]), route)(seed=1)


def test_a_rate_that_turns_negative_only_later_is_fine():
    assert_both_ways(E(PoissonProcess("2 - t")[2]), 2)


def test_gaps_that_can_be_negative():
    with pytest.raises(ModelError, match="negative"):
        RenewalProcess(Normal(5, 1))
