"""Results that the standard courses prove, each against the figure that they give."""

import math

import pytest
import sympy
from scipy import integrate, special
from sympy import Rational

from procs import (
    IID,
    BirthDeath,
    Branching,
    Brownian,
    Cov,
    DiscreteUniform,
    E,
    Exponential,
    GeometricBrownian,
    Gibbs,
    MarkovChain,
    NoExactAnswer,
    Normal,
    P,
    Poisson,
    PoissonProcess,
    RandomWalk,
    ReactionNetwork,
    RenewalProcess,
    Uniform,
    Var,
    cos,
    exp,
    first,
    maximum,
    oo,
    sin,
)
from tests.problems.marking import assert_exact, assert_formula, assert_solved
from tests.tolerances import assert_near


def test_the_arcsine_laws():
    B = Brownian(volatility=3)
    assert_exact(P((B > 0).integral()[2] <= 0.5), Rational(1, 3))
    assert_exact(P(B.hits(0, after=1) <= 4), Rational(2, 3))
    no_zero = P(B.hits(0, after="s") > "t").exact()
    assert_formula(no_zero, lambda s, t: 2 / sympy.pi * sympy.asin(sympy.sqrt(s / t)), s=[1, 2], t=[3, 7])


def test_a_drift_spoils_the_arcsine_law():
    with pytest.raises(NoExactAnswer):
        P((Brownian(drift=1) > 0).integral()[2] <= 0.5).exact()


def test_the_first_drawdown_comes_as_an_exit_does():
    B = Brownian(volatility=2, start=5)
    T = first(B.running_max() - B >= 3)
    assert_exact(E(T), Rational(9, 4))
    assert_exact(E(exp(-2 * T)), 1 / sympy.cosh(3))


def test_functions_of_passage_times():
    assert_solved(E(1 / Brownian(volatility=2).hits(1)), 4)
    race = P(Brownian().hits(1) < Brownian().hits(-2)).numeric()
    assert float(race) == pytest.approx(2 / math.pi * math.atan(2), rel=1e-8)


def test_totals_over_all_time():
    D, B = Brownian(drift=1), Brownian()
    assert_exact(E((D < 0).integral()[oo]), Rational(1, 2))
    assert_exact(E(exp(-D).integral()[oo]), 2)  # Dufresne's perpetuity
    assert_exact(E(exp(-2 * D).integral()[oo]), oo)
    assert_exact(E((exp(-B.time) * (B > 1)).integral()[oo]), sympy.exp(-sympy.sqrt(2)) / 2)
    S = GeometricBrownian(0.05, 0.2, 100)
    assert_exact(E((exp(-0.1 * S.time) * S).integral()[oo]), 100 / Rational(5, 100))
    R = ReactionNetwork({"A -> B": 1, "B -> 0": 2}, start={"A": 10, "B": 0})
    assert_exact(E(R.B.integral()[oo]), 5)
    U = IID(Uniform(0, 1))
    assert_exact(E((U / 2**U.time).sums()[oo]), Rational(1, 2))


def test_limits_of_martingales():
    Z, X = Branching(Poisson(3)), BirthDeath("2*x", "x", start=1)
    assert_exact(Var((Z / 3**Z.time)[oo]), Rational(3, 3**2 - 3))
    assert_exact(Var((X * exp(-X.time))[oo]), Rational(2 + 1, 2 - 1))
    urn = MarkovChain(moves=[({"r": "r + 1"}, "r/(r + b)"), ({"b": "b + 1"}, "rest")], start={"r": 2, "b": 1})
    assert_exact(E((urn.r / (urn.r + urn.b))[oo]), Rational(2, 3))


def test_a_martingale_that_dies_away_does_not_keep_its_mean():
    with pytest.raises(NoExactAnswer):
        E(MarkovChain(update="x * Uniform(0, 2)", start=1)[oo]).exact()


def test_polyas_walks():
    assert_exact(P(RandomWalk(dim=2).returns() < oo), 1)
    assert_exact(E(RandomWalk(dim=2).returns()), oo)
    watson = math.sqrt(6) / (32 * math.pi**3) * math.prod(special.gamma(k / 24) for k in (1, 5, 7, 11))
    answer = P(RandomWalk(dim=3).returns() < oo).numeric()
    assert float(answer) == pytest.approx(1 - 1 / watson, rel=1e-10)


def test_a_fair_walk_passes_any_level_but_takes_an_infinite_mean_time():
    T = first(RandomWalk(step=Normal(0, 1)) > 1)
    assert_exact(P(oo > T), 1)
    assert_exact(E(T), oo)


def test_walds_identity_with_a_known_overshoot():
    N = PoissonProcess(2)
    claims = N.compound(Exponential(1))
    assert_exact(E(first(3 * N.time - N >= 1)), 1)
    assert_exact(E(claims[first(claims > 5)]), 6)
    assert_exact(E(first(3 + N.time - claims < 0)), 4)
    steps = E(first(RandomWalk(step=Exponential("rate")) > "a")).exact()
    assert_formula(steps, lambda rate, a: 1 + rate * a, rate=[2], a=[3])


def test_a_level_that_is_met_both_by_a_rise_and_by_jumps_has_no_known_overshoot():
    N = PoissonProcess(2)
    with pytest.raises(NoExactAnswer):
        E(first(N.time + N.compound(Exponential(1)) > 5)).exact()


def test_a_count_given_a_later_one_is_binomial():
    N = PoissonProcess("rate")
    spread = Var(N["s"], given=N["t"] == "n").exact(assume="s < t")
    assert_formula(spread, lambda rate, s, t, n: n * s / t * (1 - s / t), rate=[2], s=[1], t=[3], n=[4])


def test_independent_counts_add_up_to_a_count():
    both = PoissonProcess(1) + PoissonProcess(2)
    assert_exact(P(both.arrival(2) > 1), 4 * sympy.exp(-3))
    assert_exact(P(both.thin("1/3")[1] == 0), sympy.exp(-1))
    assert_near(Var(both.compound(Exponential(1))[1]).simulate(paths=20_000, seed=1), 6)
    N = PoissonProcess(1)
    assert not hasattr(N + N, "thin")  # events that come in pairs would share one mark
    assert not hasattr(RenewalProcess(1) + RenewalProcess(2), "thin")


def test_waves_of_a_brownian_motion():
    B = Brownian()
    link = Cov(sin(B["s"]), sin(B["t"])).exact(assume="s < t")
    assert_formula(link, lambda s, t: (sympy.exp((s - t) / 2) - sympy.exp(-(t + 3 * s) / 2)) / 2, s=[1], t=[3])
    assert_formula(E(cos("s" * Exponential(1))).exact(), lambda s: 1 / (1 + s**2), s=[0, 2])


def test_independent_draws_at_any_step():
    U, dice = IID(Uniform(0, 1)), IID(DiscreteUniform(1, 6))
    assert_formula(Cov(U["m"], U["n"]).exact(), lambda m, n: Rational(int(m == n), 12), m=[2, 3], n=[3, 3])
    assert_formula(E(U.running_min()["n"]).exact(), lambda n: 1 / (n + 1), n=[1, 4])
    assert_formula(P(U.running_max()["n"] < 0.5).exact(), lambda n: 2**-n, n=[1, 4])
    assert_formula(E(dice.running_max()["n"]).exact(), lambda n: Rational(161, 36), n=[2])
    # The greatest of 1 + Poisson(1) uniforms has the cdf x·exp(x − 1).
    assert_solved(E(U.running_max()[1 + Poisson(1)]), 1 - integrate.quad(lambda x: x * math.exp(x - 1), 0, 1)[0])


def test_the_last_of_three_exponentials():
    def truth(a, b, c):
        return 1 / a + 1 / b + 1 / c - 1 / (a + b) - 1 / (a + c) - 1 / (b + c) + 1 / (a + b + c)

    last = maximum(Exponential("a"), Exponential("b"), Exponential("c"))
    assert_formula(E(last).exact(), truth, a=[1], b=[2], c=[3])


def test_stationary_moments_as_formulas():
    X = MarkovChain(update="a*x + Uniform(-1, 1)", start=0)
    assert_formula(Var(X[oo]).exact(), lambda a: 1 / (3 * (1 - a**2)), a=["1/2", "-1/3"])
    sweep = {"a": "Normal(r*b, sqrt(1 - r**2))", "b": "Normal(r*a, sqrt(1 - r**2))"}
    G = Gibbs(conditionals=sweep, start={"a": 0, "b": 5})
    assert_formula(Cov(G.a[oo], G.b[oo]).exact(), lambda r: r, r=["1/2"])


def _call(forward, strike, variance):
    """Black's formula."""
    high = (math.log(forward / strike) + variance / 2) / math.sqrt(variance)
    return forward * special.ndtr(high) - strike * special.ndtr(high - math.sqrt(variance))


def test_options_on_products_and_differences_of_lognormals():
    S, R = GeometricBrownian(0.05, 0.2, 100), GeometricBrownian(0.05, 0.3, 90)
    exchange = E(maximum(S[1] - R[1], 0)).exact()  # Margrabe's formula
    assert float(exchange) == pytest.approx(math.exp(0.05) * _call(100, 90, 0.2**2 + 0.3**2))
    average, variance = (S[0.25] * S[0.5] * S[0.75] * S[1]) ** 0.25, 0.04 * 30 / 64
    truth = _call(100 * math.exp(0.03 * 0.625 + variance / 2), 100, variance)
    assert float(E(maximum(average - 100, 0)).exact()) == pytest.approx(truth)


def test_a_walk_given_its_end_forgets_its_bias():
    X = RandomWalk(p="p")
    mean = E(X["m"], given=X["n"] == "k").exact(assume="m < n")
    assert_formula(mean, lambda p, m, n, k: m * k / n, p=["3/10"], m=[3], n=[6], k=[2])
