"""Samplers. The truths come from scipy's laws, conjugate formulas and direct enumeration."""

import itertools
import math

import numpy as np
import pytest
import sympy
from scipy import integrate, special, stats

from procs import (
    Corr,
    Cov,
    E,
    Gibbs,
    MetropolisHastings,
    ModelError,
    NoAnswer,
    NoLimit,
    Normal,
    NoSimulatedAnswer,
    P,
    Quantile,
    Undefined,
    Var,
    oo,
)
from tests.problems.marking import assert_exact
from tests.tolerances import assert_near

DATA = np.random.default_rng(1).normal(3, 2, 400).round(3)


def assert_numeric(question, truth, largest_error=1e-6):
    answer = question.numeric()
    assert answer.error <= largest_error * max(1, abs(truth))
    assert abs(answer.value - truth) <= answer.error + 1e-9 * abs(truth), (
        f"{answer.value} ± {answer.error}, not {truth}"
    )


def assert_limit(question, truth, largest_error=1e-6):
    assert_numeric(question, truth, largest_error)
    assert_near(question.simulate(seed=1), truth)


@pytest.mark.parametrize(
    "proposal",
    [
        "x * exp(Uniform(-1, 1))",
        "Gamma(4, 4/x)",
        "Uniform(x/2, 2*x)",
        "abs(x + Normal(0.5, 1))",
        "Normal(0, 2)**2",
        "Normal(x, 0.5 + x/2)",
        "x + Exponential(1) - Exponential(1)",
        "where(Bernoulli(0.2), Exponential(0.3), Normal(x - 0.3, 1))",
        "where(Bernoulli(0.5), x, LogNormal(0, 1))",
    ],
)
def test_each_kind_of_proposal_keeps_the_target(proposal):
    X = MetropolisHastings("x**2 * exp(-2*x) if x > 0 else 0", proposal, start=1)
    assert_near(E(X[150]).simulate(paths=20_000, seed=1), 1.5)


@pytest.mark.parametrize(
    "proposal",
    [
        "(x + 2*Bernoulli(1/3) - 1) % 5",
        "max(x + 2*Bernoulli(1/2) - 1, 0)",
        "DiscreteUniform(x - 1, x + 3)",
        "Binomial(4, (x + 1)/6)",
        [("x + 1", "1/(2 + x**2)"), ("x - 1", "rest")],
    ],
)
def test_detailed_balance_holds_exactly_on_a_lattice(proposal):
    X = MetropolisHastings("(x + 1)**2 if 0 <= x <= 4 else 0", proposal, start=2)
    flows = sympy.diag(*((k + 1) ** 2 for k in range(5))) * X.transition_matrix()
    assert flows == flows.T and not flows.is_diagonal()
    assert X.is_reversible()
    assert X.stationary().pmf(4) == sympy.Rational(25, 55)


def test_one_step_is_the_textbook_one():
    X = MetropolisHastings("x**2 if 1 <= x <= 9 else 0", "Binomial(9, x/10)", start=5)
    forth, back = stats.binom(9, 0.5).pmf(3), stats.binom(9, 0.3).pmf(5)
    assert math.isclose(P(X[1] == 3).exact(), forth * min(1, 9 * back / (25 * forth)))


def test_a_coin_s_bias():
    X = MetropolisHastings("x**7 * (1 - x)**3 if 0 < x < 1 else 0", "Uniform(x - 0.3, x + 0.3)", start=0.5)
    assert_limit(P(X[oo] > 0.5), stats.beta(8, 4).sf(0.5))
    assert_numeric(Quantile(X[oo], 0.05), stats.beta(8, 4).ppf(0.05))
    assert math.isclose(X.stationary().cdf(0.7), stats.beta(8, 4).cdf(0.7), rel_tol=1e-8)


def test_a_target_that_is_infinite_at_its_ends():
    X = MetropolisHastings("1/sqrt(x*(1 - x)) if 0 < x < 1 else 0", "Beta(1/2, 1/2)", start=0.5)
    assert_numeric(E(X[oo] ** 2), 3 / 8, 1e-5)


def test_a_poisson_target_written_with_factorials():
    X = MetropolisHastings("300**x / factorial(x) if x >= 0 else 0", "DiscreteUniform(x - 30, x + 30)", start=0)
    assert_limit(Var(X[oo]), 300)


def test_scaling_keeps_the_sign_of_the_start():
    X = MetropolisHastings("exp(-x**2/2)", "x*LogNormal(0, 1)", start=-1)
    assert_limit(E(X[oo]), -math.sqrt(2 / math.pi))


def test_steps_of_two_keep_to_the_odd_numbers():
    X = MetropolisHastings("2**(-abs(x))", "x + 4*Bernoulli(1/2) - 2", start=1)
    assert_numeric(P(X[oo] == 1), 3 / 8)


def test_short_steps_cannot_cross_a_gap():
    X = MetropolisHastings("1 if 0 < x < 1 or 5 < x < 6 else 0", "Uniform(x - 1, x + 1)", start=0.5)
    try:
        assert_near(E(X[oo]).solve(seed=1), 0.5)
    except NoAnswer as refusal:
        assert "reach" in str(refusal)


def test_a_mode_that_is_very_far_away_is_counted_or_refused():
    X = MetropolisHastings("exp(-x**2/2) + exp(-(x - 5000)**2/2)/9", "Normal(x, 1)", start=0)
    assert_numeric(E(X[oo]), 500)
    with pytest.raises(NoSimulatedAnswer, match="several modes"):
        E(X[oo]).simulate(seed=1, paths=1, steps=10_000)


def test_a_flip_carries_a_chain_between_mirrored_modes():
    X = MetropolisHastings(
        "exp(-(x - 30)**2/2) + 3*exp(-(x + 30)**2/2)", "where(Bernoulli(0.1), -x, Normal(x, 2))", start=30
    )
    assert_limit(P(X[oo] < 0), 0.75)


def test_a_gibbs_chain_that_is_stuck_with_one_label():
    G = Gibbs({"z": "Bernoulli(1/(1 + exp(-24*m)))", "m": "Normal(24*z - 12, 1)"}, start={"z": 0, "m": -12})
    with pytest.raises(NoSimulatedAnswer, match="settled"):
        E(G.z[oo]).simulate(seed=1)


def test_heavy_tails():
    X = MetropolisHastings("1/(1 + x**2)", "Cauchy(x, 1)", start=0)
    assert_numeric(P(X[oo] > 1), 0.25)
    assert E(X[oo] ** 2).numeric().value == math.inf
    with pytest.raises(Undefined):
        E(X[oo]).numeric()
    with pytest.raises(NoSimulatedAnswer, match="no variance"):
        E(MetropolisHastings("1/(1 + x**2)", "Normal(x, 1)", start=0)[oo]).simulate(seed=1)


def test_a_narrow_ridge_with_a_matched_proposal():
    X = MetropolisHastings(
        log_target="-((a - 100)**2 - 1.98*(a - 100)*b + b**2)/(2*(1 - 0.99**2))",
        proposal="MultivariateNormal([a, b], [[1, 0.99], [0.99, 1]])",
        start={"a": 95, "b": -5},
    )
    assert_limit(Corr(X.a[oo], X.b[oo]), 0.99, 1e-3)
    assert_numeric(Quantile(X.a[oo], 0.9), 100 + stats.norm.ppf(0.9), 1e-4)


def test_a_uniform_point_in_a_disc():
    X = MetropolisHastings(
        "1 if u**2 + v**2 < 1 else 0",
        {"u": "u + Uniform(-1, 1)", "v": "v + Uniform(-1, 1)"},
        start={"u": 0, "v": 0},
    )
    assert_limit(E(X.u[oo] ** 2), 1 / 4, 1e-3)


def test_a_normal_mean_from_four_hundred_data():
    posterior = stats.norm(DATA.sum() / 4 / (100 + 1 / 100), (100 + 1 / 100) ** -0.5)
    X = MetropolisHastings(log_target="-sum((y - x)**2)/8 - x**2/200", proposal="Normal(x, 0.2)", start=0)
    assert_limit(P(X[oo] > 2.8).subs(y=DATA), posterior.sf(2.8))


def test_a_python_function_of_an_array():
    def log_target(mu):
        return -np.sum((DATA - mu) ** 2) / 8

    X = MetropolisHastings(log_target=log_target, proposal=lambda mu: Normal(mu, 0.2), start={"mu": 0})
    assert_numeric(Var(X.mu[oo]), 0.01)


def test_an_independence_sampler_given_a_distribution():
    X = MetropolisHastings("exp(-abs(x))", Normal(0, 4), start=0)
    assert_near(E(abs(X[100])).simulate(paths=20_000, seed=1), 1)


def test_a_beta_binomial_pair():
    G = Gibbs({"k": "Binomial(16, p)", "p": "Beta(k + 2, 16 - k + 4)"}, start={"k": 0, "p": 0.5})
    answer = P(G.k[oo] == 4).simulate(seed=1)
    assert_near(answer, stats.betabinom(16, 2, 4).pmf(4))
    assert answer.r_hat < 1.05 and answer.acceptance is None


@pytest.mark.parametrize("groups", [5, 40])
def test_rates_that_share_a_prior(groups):
    counts = np.random.default_rng(2).poisson(4, groups)
    G = Gibbs(
        {"r": "Gamma(2 + y, 1 + b)", "b": "Gamma(1 + 2*len(y), 1 + sum(r))"}, start={"r": [1] * groups, "b": 1}
    ).subs(y=counts)

    def weight(b):
        return math.exp(-b + 2 * groups * math.log(b) - (2 * groups + counts.sum()) * math.log((1 + b) / 1.5))

    truth = integrate.quad(lambda b: weight(b) * (2 + counts[-1]) / (1 + b), 0, 5, epsabs=0)[0]
    assert_near(E(G.r[oo][-1]).simulate(seed=1), truth / integrate.quad(weight, 0, 5, epsabs=0)[0])


def test_a_change_point():
    counts = [4, 5, 4, 1, 0, 4, 3, 4, 0, 6, 3, 3, 1, 0, 1, 1, 0, 0, 3, 1, 0, 3, 2, 0]
    G = Gibbs(log_target="sum(where(i < k, y*log(3) - 3, -1)) if 0 <= k <= len(y) else -oo", start={"k": 1}).subs(
        y=counts, i=range(len(counts))
    )
    logs = [sum(y * math.log(3) - 2 for y in counts[:k]) for k in range(len(counts) + 1)]
    assert_limit(E(G.k[oo]), special.softmax(logs) @ np.arange(len(logs)))


def test_four_spins_in_a_ring():
    names = "abcd"
    bonds = " + ".join(f"{one}*{other}" for one, other in zip(names, "bcda", strict=True))
    spins = " and ".join(f"abs({name}) == 1" for name in names)
    G = Gibbs(target=f"2**({bonds}) if {spins} else 0", start=dict.fromkeys(names, 1))
    weights = {
        s: 2 ** sympy.S(s[0] * s[1] + s[1] * s[2] + s[2] * s[3] + s[3] * s[0])
        for s in itertools.product((-1, 1), repeat=4)
    }
    truth = sum(s[0] * s[2] * weight for s, weight in weights.items()) / sum(weights.values())
    assert_exact(Cov(G.a[oo], G.c[oo]), truth)
    assert_near(E(G.a[30] * G.c[30]).simulate(seed=1), truth)


def test_a_wide_conditional_far_from_the_start():
    G = Gibbs(log_target="-(n - 3000)**2/(2*200**2)", start={"n": 0})
    assert_near(Var(G.n[1]).simulate(paths=3000, seed=1), 200**2, largest_error=2000)


def test_annealing_follows_a_target_that_changes():
    X = MetropolisHastings("2**(-x*(t + 1)) if 0 <= x <= 1 else 0", "1 - x", start=0)
    assert_exact(P(X[2] == 1), sympy.Rational(1, 8))
    assert_near(P(X[2] == 1).simulate(seed=1), 1 / 8)


def test_a_sampler_stops_and_composes():
    X = MetropolisHastings("1 if 0 <= x <= 3 else 0", "x + 2*Bernoulli(1/2) - 1", start=0)
    assert_exact(E(X.hits(3)), 12)
    assert X.stop(X.hits(3)).sample(paths=5, seed=1).final.tolist() == [3] * 5


def test_a_flat_ring_of_even_length_never_settles():
    X = MetropolisHastings("1", "(x + 2*Bernoulli(1/2) - 1) % 4", start=0)
    with pytest.raises(NoLimit, match="period 2"):
        P(X[oo] == 0).solve()


@pytest.mark.parametrize("route", ["numeric", "simulate"])
@pytest.mark.parametrize(
    ("target", "start", "error", "cause"),
    [
        ("1 - x**2", 0, ModelError, "outside its support"),
        ("sqrt(x)*exp(-x)", 1, ModelError, "outside its support"),
        ("1", 0, NoLimit, "infinite mass"),
        ("exp(-x)", 0, NoLimit, "infinite mass as x goes to -oo"),
        ("exp(-x)/x if x > 0 else 0", 1, NoLimit, "infinite mass near x = 0"),
    ],
)
def test_bad_targets(target, start, error, cause, route):
    with pytest.raises(error, match=cause):
        getattr(E(MetropolisHastings(target, "Normal(x, 1)", start)[oo]), route)()


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: MetropolisHastings("x if x > 0 else 0", "Normal(x, 1)", -1), "at the start"),
        (lambda: MetropolisHastings("-1", "Normal(x, 1)", 0), "at the start"),
        (lambda: MetropolisHastings("x if x > 0 else 0", "Normal(x, 1)", "a").subs(a=0), "at the start"),
        (lambda: MetropolisHastings("Normal(0, 1)", "Normal(x, 1)", 0), "not a distribution"),
        (lambda: MetropolisHastings("1", "Normal(x, -1)", 0), "sd"),
        (lambda: MetropolisHastings("1", "x + Exponential(1) - Gamma(2, 1)", 0), "cannot be derived"),
        (lambda: MetropolisHastings("1", "Normal(x, 1)", 0, log_target="0"), "exactly one"),
        (lambda: MetropolisHastings(log_target="-([1, 2] - x)**2", proposal="Normal(x, 1)", start=0), "sum"),
        (lambda: Gibbs(target="exp(-a**2)", start={"a": 0.5}), "whole number"),
        (lambda: Gibbs({"a": "Normal(b, 1)"}, start={"a": 0, "b": 0}), "no law for b"),
        (lambda: Gibbs({"a": "Normal([1, 2], 1)"}, start={"a": [0, 0, 0]}), "items"),
    ],
)
def test_bad_models(build, cause):
    with pytest.raises(ModelError, match=cause):
        build()
