"""Models on which a plausible shortcut gives a confident wrong number, or a needless refusal."""

import math

import pytest
from scipy import special

from procs import (
    BirthDeath,
    Diffusion,
    E,
    Exponential,
    GeometricBrownian,
    MarkovChain,
    MetropolisHastings,
    ModelError,
    Normal,
    NoSimulatedAnswer,
    P,
    ReactionNetwork,
    Uniform,
    exp,
    oo,
)
from procs.model.landscape import landscape_of
from procs.model.targets import Target
from tests.problems.marking import assert_exact, assert_solved
from tests.tolerances import assert_near


@pytest.mark.parametrize(
    ("rule", "truth"),
    [
        ("1 if DiscreteUniform(1, 100) > 60 else x", 2.5),
        ("x + 1 if Normal(0, 1) > 0 and x < 3 else x", 2),
        ("x + Bernoulli(1/2 if Poisson(1) != 0 else 0)", 2 / (1 - math.exp(-1))),
    ],
)
def test_a_chain_whose_draw_decides_a_test_is_not_stuck(rule, truth):
    assert_solved(E(MarkovChain(update=rule, start=0).hits(1)), truth)


def test_it_is_stuck_where_the_draw_no_longer_matters():
    X = MarkovChain(update="x + 1 if Normal(0, 1) > 0 and x < 3 else x", start=0)
    assert E(X.hits(4)).simulate(paths=1000, seed=1).value == math.inf


def test_a_large_population_is_followed_to_its_fixed_time():
    X = BirthDeath("0.1*x", "0.11*x", start=10_000)
    assert_near(E(X[50]).simulate(paths=256, seed=1), 10_000 * math.exp(-0.5))


def test_a_price_that_may_never_fall_to_its_barrier():
    S = GeometricBrownian(0.1, 0.2, start=105)
    assert_near(E(exp(-0.1 * S.hits(100))).simulate(paths=20_000, seed=1), (100 / 105) ** 5)


def test_a_tally_need_have_no_limit():
    R = ReactionNetwork({"0 -> A": 5, "A -> Dead": 1}, start={"A": 0, "Dead": 0})
    assert_near(E(R.A[oo]).simulate(paths=64, seed=1), 5)


@pytest.mark.parametrize("start", [20, 50])
def test_a_chain_with_two_deep_wells_is_refused(start, monkeypatch):
    """The wells lie at 20 and 80, and the limit is even between them. From 50, three paths in four go up."""
    monkeypatch.setattr("procs.simulation.settling._LONGEST", 2**11)
    up = "1 if x <= 0 else 0 if x >= 100 else 0.75 if x < 20 or 50 <= x < 80 else 0.25"
    X = MarkovChain(moves=[("x + 1", f"({up})/2"), ("x - 1", f"(1 - ({up}))/2"), ("x", "rest")], start=start)
    with pytest.raises(NoSimulatedAnswer, match="not settled"):
        P(X[oo] > 50).simulate(seed=1)


def test_a_scale_that_multiplies_zero_at_the_start_has_no_heavy_tail():
    """With z = 0 the density of the scale s is Cauchy's, but that is one line only."""
    X = MetropolisHastings(
        log_target="-z**2/2 - log(1 + s**2) - (1 - s*z)**2/2 - s**2*w**2/2 - w**2/2 - s**2*v**2/2 - v**2/2",
        proposal={name: f"Normal({name}, 1)" for name in "szwv"},
        start={"s": 1, "z": 0, "w": 0, "v": 0},
    )
    assert not landscape_of(Target.of(X.world)).outweighs_the_tails(X.s.formula)


def test_a_low_power_of_the_state_still_absorbs():
    """A diffusion of constant elasticity is a Bessel process in another coordinate."""
    answer = P(Diffusion(0, "0.4*x**0.3", start=0.5)[5] == 0).numeric()
    truth = special.gammaincc(1 / 1.4, 0.5**1.4 / (2 * 0.7**2 * 0.4**2 * 5))
    assert abs(answer.value - truth) <= answer.error < 1e-4


@pytest.mark.parametrize(("drift", "volatility"), [(-1, "sqrt(x)"), (0, "sqrt(4 - x**2) + 1")])
def test_a_volatility_with_no_value_before_the_barrier(drift, volatility):
    X = Diffusion(drift, volatility, start=1)
    with pytest.raises(ModelError, match="no value beyond"):
        P(X[X.exits(-1, 3)] == 3).exact()
    assert 0 < float(P(X[X.exits(0, 2)] == 2)) < 1


def test_a_step_that_ends_with_no_value_has_not_crossed_a_barrier(monkeypatch):
    monkeypatch.setattr("procs.simulation.levels._MOST_DIVERGENCES", 0)
    X = Diffusion("log(x)", 1, start=1)
    with pytest.raises(ModelError, match="no value"):
        E(X.exits(-1, 3)).simulate(paths=1000, seed=1)
    assert E(X.exits(0, 3)).check(paths=20_000, seed=1)


def test_exact_names_an_explosion():
    with pytest.raises(ModelError, match="explodes"):
        E(BirthDeath("x**2", 0, start=1)[3]).exact()


@pytest.mark.parametrize(
    ("exponent", "truth"),
    [
        (lambda: Normal() * Normal() / 2, "2/sqrt(3)"),
        (lambda: -1.1 * Normal() * Normal(), oo),
        (lambda: Normal() * Normal() * Normal() / 9, oo),
        (lambda: Exponential(1) * Exponential(1) / 50, oo),
        (lambda: Exponential(1) * Normal() / 20, oo),
        (lambda: Exponential(1) * (1.02 - Uniform()), oo),
    ],
)
def test_draws_that_diverge_only_together(exponent, truth):
    assert_exact(E(exp(exponent())), truth)


def test_a_wide_chain_without_cycles_keeps_the_digits_of_a_tiny_chance():
    counts = "abcd"
    moves = [({name: f"{name} + 1"}, "1/4") for name in counts]
    X = MarkovChain(moves=moves, start=dict.fromkeys(counts, 0))
    answer = P(X.a[(X.a + X.b + X.c + X.d).hits(24)] == 24).numeric()
    assert answer.value == pytest.approx(4.0**-24, rel=1e-9, abs=0)
