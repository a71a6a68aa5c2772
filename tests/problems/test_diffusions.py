import math

import numpy as np
import pytest
from scipy import integrate, linalg, special, stats

from procs import (
    Bessel,
    Cov,
    CoxIngersollRoss,
    Diffusion,
    E,
    GeometricBrownian,
    Heston,
    Martingale,
    NoAnswer,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    ProcsError,
    Quantile,
    Var,
    exp,
    log,
    maximum,
    oo,
)
from tests.problems.marking import assert_exact, assert_solved
from tests.problems.test_brownian import assert_both_ways, assert_simulated, passage_by
from tests.tolerances import assert_fits, assert_mean, assert_near

Phi = stats.norm.cdf
HESTON = {"S": 1, "V": 0.09}


def named_and_by_hand(named, by_hand):
    return pytest.mark.parametrize("model", [named, by_hand], ids=["named", "by hand"])


def square_root_law(reversion, mean, volatility, start, time):
    scale = volatility**2 * -math.expm1(-reversion * time) / (4 * reversion)
    return stats.ncx2(4 * reversion * mean / volatility**2, start * math.exp(-reversion * time) / scale, scale=scale)


@named_and_by_hand(lambda: GeometricBrownian(0.1, 0.4, 50), lambda: Diffusion("x/10", "0.4*x", 50))
def test_a_share_with_a_stop_loss(model):
    S = model()
    assert_both_ways(P(S.running_min()[2] <= 40), passage_by(2, math.log(1.25), -0.02, 0.4))
    assert math.isclose(float(E(1 / S[2]).exact()), math.exp(0.12) / 50)
    assert math.isclose(float(E(exp(-S.hits(40) / 10)).exact()), 0.8**1.25)
    assert_fits(S.sample(times=[2], paths=5000, seed=1).final, stats.lognorm(0.4 * 2**0.5, scale=50 * math.exp(0.04)))


@named_and_by_hand(lambda: OrnsteinUhlenbeck(2, 1, 0.5, 2), lambda: Diffusion("2 - 2*x", 0.5, 2))
def test_a_spread_closes(model):
    X = model()
    # Less its mean, it is a Brownian motion on the clock (exp(4t) − 1)/16, shrunk by exp(−2t).
    assert_both_ways(P(X.hits(1) <= 0.75), passage_by(math.expm1(3) / 16, 1))
    assert math.isclose(float(E(X[1], given=X[2] == 1).exact()), 1 + math.sinh(2) / math.sinh(4))
    assert math.isclose(float(Quantile(X[oo], 0.9)), stats.norm(1, 0.25).ppf(0.9))


@named_and_by_hand(lambda: CoxIngersollRoss(1, 0.5, 1.5, 1), lambda: Diffusion("0.5 - x", "sqrt(2.25*x)", 1))
def test_a_rate_that_touches_zero(model):
    X, law = model(), square_root_law(1, 0.5, 1.5, 1, 2)
    assert_both_ways(E(maximum(X[2] - 1, 0)), integrate.quad(law.sf, 1, 80)[0])
    assert math.isclose(float(X.stationary().cdf(0.2)), stats.gamma(4 / 9, scale=9 / 8).cdf(0.2))
    assert_fits(X.sample(times=[1, 2], paths=10_000, seed=1).final, law)


@named_and_by_hand(lambda: Bessel(4, 1), lambda: Diffusion("1.5/x", 1, 1))
def test_a_distance_in_four_dimensions(model):
    R = model()
    assert_both_ways(P(R[R.exits(0.5, 2)] == 2), 0.8)
    assert_exact(E(R[2] ** 2), 9)
    assert_fits(R.sample(times=[2], paths=5000, seed=1).final ** 2, stats.ncx2(4, 0.5, scale=2))


@named_and_by_hand(
    lambda: Heston(0, 2, 0.04, 0.5, -0.7, HESTON),
    lambda: Diffusion({"V": "0.08 - 2*V"}, {"S": "S*sqrt(V)", "V": "sqrt(V)/2"}, HESTON, correlation=-0.7),
)
def test_a_digital_option_with_stochastic_volatility(model):
    def transform(u):
        b = 2 + 0.35j * u
        d = np.sqrt(b**2 + (u**2 + 1j * u) / 4)
        g, fade = (b - d) / (b + d), np.exp(-d)
        return np.exp(
            0.32 * (b - d - 2 * np.log((1 - g * fade) / (1 - g))) + 0.36 * (b - d) * (1 - fade) / (1 - g * fade)
        )

    H = model()
    assert_simulated(
        P(H.S[1] > 1), 0.5 + integrate.quad(lambda u: transform(u).imag / u, 0, 300, limit=200)[0] / math.pi
    )
    assert math.isclose(float(E(log(H.S[1])).exact()), -(0.04 + 0.025 * -math.expm1(-2)) / 2)
    assert H.sample(until=1, dt=0.05, paths=200, seed=1).values.min() >= 0


def test_a_bridge_written_by_hand():
    U = Diffusion("(2 - x)/(3 - t)", 1, 1)
    assert_both_ways(Cov(U[1], U[2]), 1 / 3)


def test_a_bessel_process_below_two_dimensions_reaches_zero():
    assert_simulated(P(Bessel(1.5, 1).hits(0) <= 2), special.gammaincc(0.25, 0.25))


def test_a_branching_diffusion_dies_out():
    X = Diffusion("x/2", "sqrt(x)", 1)
    assert_exact(P(X.hits(0) < oo), "exp(-1)")
    assert_simulated(P(X[2] == 0), math.exp(-1 / -math.expm1(-1)))


def test_an_option_to_exchange_two_shares():
    M = Diffusion(0, {"A": "0.3*A", "B": "0.2*B"}, {"A": 1, "B": 1}, correlation=0.5)
    assert_simulated(E(maximum(M.A[2] - M.B[2], 0)), 2 * Phi(math.sqrt(0.14) / 2) - 1)


def test_a_noisy_spring():
    X = Diffusion({"q": "v", "v": "-4*q - v"}, {"v": 1}, {"q": 1, "v": 0})
    pull = np.array([[0, 1], [-4, -1]])
    variance = integrate.quad(lambda s: linalg.expm(pull * s)[0, 1] ** 2, 0, 2)[0]
    assert_simulated(P(X.q[2] > 0), Phi(linalg.expm(2 * pull)[0, 0] / math.sqrt(variance)))
    assert_solved(Var(X.q[oo]), 1 / 8)


def test_logistic_growth_in_a_noisy_environment():
    X = Diffusion("x*(1 - x)", "x/2", 0.1)
    assert_solved(E(X[oo]), 7 / 8)
    assert_near(E(X[oo]).simulate(seed=1, within=0.03), 7 / 8)


def test_a_population_that_noise_drives_to_nothing_has_no_stationary_density():
    with pytest.raises(ProcsError):
        Diffusion("x*(1 - x)", "2*x", 0.5).stationary().pdf(1)


def test_gene_frequency_with_mutation():
    X = Diffusion("(1 - x)/4 - x/2", "sqrt(x*(1 - x))", 0.9)
    assert_both_ways(E(X[1]), 1 / 3 + (0.9 - 1 / 3) * math.exp(-0.75))
    assert_exact(E(X[oo] ** 2), "1/5")  # the limit is Beta(1/2, 1)
    values = X.sample(until=3, dt=0.05, paths=200, seed=1).values
    assert values.min() >= 0 and values.max() <= 1


def test_the_hyperbolic_sine_of_a_brownian_motion():
    X = Diffusion("x/2", "sqrt(1 + x**2)", 0)
    assert_simulated(P(X[1] > 1), Phi(-math.asinh(1)))
    assert_both_ways(P(X.hits(2) <= 1), passage_by(1, math.asinh(2)))


def test_a_drift_that_switches_sign():
    X = Diffusion(lambda x: -1 if x > 0 else 1, 1, 0)
    assert_solved(Var(X[oo]), 0.5)
    assert_both_ways(E(X.exits(-1, 1)), (math.e**2 - 3) / 2)


def test_a_volatility_that_jumps_at_a_level():
    X = Diffusion(0, "2 if x > 0 else 1", 0)
    assert_both_ways(P(X[1] > 0), 1 / 3)
    assert_both_ways(E(X.exits(-1, 1)), 5 / 8)  # Green's function is (1 − |y|)/σ²


def test_a_volatility_that_jumps_at_a_date():
    X = Diffusion(0, "1 if t < 0.7 else 3", 0)
    assert_simulated(P(X.hits(2) <= 1), passage_by(3.4, 2))


def test_a_short_pulse_of_drift_is_not_stepped_over():
    X = Diffusion("100 if 0.5 < t < 0.51 else 0", "sqrt(1 + x**2)/10", 0)
    assert_both_ways(E(X[3]), 1)


def test_steady_spending_carries_a_fund_through_zero():
    X = Diffusion(-1, "abs(x)", 1)
    assert_solved(P(X.hits(-1) < oo), 1)
    assert_simulated(P(X.hits(-1) <= 50), 1)


def test_decay_without_noise():
    assert float(P(OrnsteinUhlenbeck(1, 0, 0, 1).hits(0.5) <= 0.7).solve(seed=1)) == 1


def test_a_seasonal_mean():
    X = Diffusion("10*sin(t) - x", 1, 0)
    assert_both_ways(E(X[4]), 5 * (math.sin(4) - math.cos(4) + math.exp(-4)))


def test_a_stiff_pull():
    X = Diffusion("-200*x - x**3", 20, 3)
    weight = lambda x: math.exp(-(x**2) / 2 - x**4 / 800)  # noqa: E731
    truth = integrate.quad(lambda x: x**2 * weight(x), -12, 12)[0] / integrate.quad(weight, -12, 12)[0]
    assert_simulated(E(X[0.5] ** 2), truth)


def test_prices_that_spike_and_fade():
    X = Diffusion("-2*x", 0.5, 0, moves=[("x + Exponential(1)", 3)])
    assert_both_ways(Var(X[1]), 6.25 / 4 * -math.expm1(-4))
    assert_solved(E(X[oo]), 1.5)
    assert_mean(X.sample(times=[1], paths=10_000, seed=1).final, 1.5 * -math.expm1(-2))


def test_a_search_that_restarts():
    X = Diffusion(0, 1, 0, moves=[(0, 2)])
    assert_simulated(E(X.hits(0.5)), (math.e - 1) / 2)
    assert_both_ways(Var(X[1]), -math.expm1(-2) / 2)


def test_a_jump_over_a_level_does_not_hit_it():
    X = Diffusion(0, 0.01, 0, moves=[("x + 2", 1)])
    assert_simulated(P(X.hits(1) <= 2), 0)
    assert_simulated(P(X.exits(-1, 1) <= 2), -math.expm1(-2))


def test_default_at_a_rate_that_diffuses():
    X = Diffusion({"r": "1 - r"}, {"r": "sqrt(r)"}, {"r": 0.5, "dead": 0}, moves=[({"dead": 1}, "r")])
    h = math.sqrt(3)
    below = 2 * h + (1 + h) * math.expm1(h)
    bond = (2 * h * math.exp((1 + h) / 2) / below) ** 2 * math.exp(-math.expm1(h) / below)
    assert_simulated(P(X.dead[1] == 0), bond)


def test_a_volatility_that_switches_regime():
    X = Diffusion(0, {"y": "1 + 2*k"}, {"y": 0, "k": 0}, moves=[({"k": "1 - k"}, 1)])
    assert_simulated(Var(X.y[1]), 5 + 2 * math.expm1(-2))


def test_a_diffusion_at_an_arrival():
    X = OrnsteinUhlenbeck(1, 0, 1, 3)
    assert_both_ways(E(X[PoissonProcess(2).arrival(2)]), 4 / 3)


def test_a_perpetuity():
    # Dufresne: the integral for all time is 2/(σ²·Gamma(1 − 2μ/σ²)), and by time 12 next to nothing is left of it.
    assert_simulated(P(GeometricBrownian(-1.5, 1, 1).integral()[12] <= 0.5), stats.gamma(4).sf(4))


@pytest.mark.parametrize(
    "process",
    [lambda: Diffusion(0, "x**2", 1), lambda: Bessel(4, 1) ** -2, lambda: log(Bessel(2, 1))],
    ids=["square volatility", "inverse square in four dimensions", "logarithm in the plane"],
)
def test_strict_local_martingales_do_not_pass(process):
    with pytest.raises(ProcsError, match="local"):
        Martingale(process())


def test_a_bubble_loses_value_on_average():
    try:
        assert_solved(E(Diffusion(0, "x**2", 1)[1]), 2 * Phi(1) - 1)
    except NoAnswer:
        return


@pytest.mark.parametrize("route", ["solve", "simulate"])
@pytest.mark.parametrize(
    ("drift", "volatility", "cause"),
    [
        (0, "sqrt(1 - t)", r"volatility.*time 1"),
        (-1, "sqrt(x)", "volatility.*state 0"),
        (-1, "1 + sqrt(x)", "volatility.*state 0"),
        ("x**2", 1, r"(?=.*explo)(?=.*time \d)"),
    ],
)
def test_bad_diffusions(drift, volatility, cause, route):
    with pytest.raises(ProcsError, match=cause):
        getattr(Var(Diffusion(drift, volatility, 1)[3]), route)(seed=1)


@pytest.mark.parametrize("drift", ["log(t - 1)", "x/(1 - t)"])
def test_a_drift_that_breaks_down_in_time(drift):
    with pytest.raises(ProcsError, match=r"time \d"):
        E(Diffusion(drift, 1, 1)[2]).solve(seed=1)


def test_sampling_an_explosion():
    with pytest.raises(ProcsError, match=r"time \d"):
        Diffusion("x**3", 1, 2).sample(until=3, seed=1)


def test_a_claim_with_fractional_powers():
    S = GeometricBrownian(0.06, 0.25, 80)
    question = P(S[S.exits(60, 120)] == 120)
    assert question.check("(80**-0.92 - 60**-0.92) / (120**-0.92 - 60**-0.92)", paths=5000, seed=1)
    assert not question.check("(80**-0.93 - 60**-0.93) / (120**-0.93 - 60**-0.93)", paths=5000, seed=1)
