import math

import numpy as np
import pytest
import sympy
from scipy import integrate, linalg, optimize, special

from procs import (
    BirthDeath,
    Brownian,
    ContinuousMarkovChain,
    Cov,
    E,
    ModelError,
    P,
    PoissonProcess,
    ProcsError,
    Quantile,
    Queue,
    ReactionNetwork,
    Var,
    exp,
    first,
    oo,
)
from procs.errors import NoAnswer, NoLimit
from tests.problems.marking import assert_exact, assert_formula, assert_same, assert_solved
from tests.problems.test_brownian import assert_both_ways, assert_simulated
from tests.tolerances import assert_counts, assert_near

RATES = np.array([[-3, 2, 1, 0], [0, -2, 1, 1], [1, 0, -5, 4], [2, 1, 0, -3]])
SETTLED = linalg.expm(50 * RATES)[0]
HEALTH = {"well": {"ill": 0.3, "dead": 0.05}, "ill": {"well": 1, "dead": 0.4}, "dead": {}}
ALIVE = np.array([[-0.35, 0.3], [1, -1.4]])


def floats(matrix):
    return np.array(sympy.Matrix(matrix).evalf().tolist(), complex).real


def test_the_methods_of_a_chain_with_a_current():
    X = ContinuousMarkovChain(RATES, start=0)
    np.testing.assert_allclose([float(X.stationary().pmf(k)) for k in range(4)], SETTLED)
    np.testing.assert_allclose(floats(X.transition_matrix(0.7)), linalg.expm(0.7 * RATES))
    backwards = RATES.T * SETTLED / SETTLED[:, None]
    np.testing.assert_allclose(floats(X.reversed().transition_matrix(0.7)), linalg.expm(0.7 * backwards))
    assert X.is_irreducible() and not X.is_reversible()
    assert math.isclose(float(X.spectral_gap()), np.sort(-linalg.eigvals(RATES).real)[1])

    def distance(t):
        return abs(linalg.expm(t * RATES) - SETTLED).sum(axis=1).max() / 2

    assert math.isclose(X.mixing_time(0.01), optimize.brentq(lambda t: distance(t) - 0.01, 0, 9), rel_tol=1e-6)


def test_a_chain_between_two_sightings():
    X, step = ContinuousMarkovChain(RATES, start=0), linalg.expm(RATES / 2)
    assert_both_ways(P(X[0.5] == 1, given=X[1] == 3), step[0, 1] * step[1, 3] / (step @ step)[0, 3])
    assert_counts(np.bincount(X.sample(times=[0.5], paths=10_000, seed=1).final.astype(int)), step[0])


def test_a_chain_at_the_second_inspection():
    X, resolvent = ContinuousMarkovChain(RATES, start=0), linalg.inv(np.eye(4) - RATES / 3)
    assert_both_ways(P(X[PoissonProcess(3).arrival(2)] == 3), (resolvent @ resolvent)[0, 3])


def test_sickness_insurance():
    X = ContinuousMarkovChain(HEALTH, start="well")
    T, discounted = X.hits("dead"), linalg.inv(0.05 * np.eye(2) - ALIVE)
    assert X.classes() == [["well", "ill"], ["dead"]]
    assert X.absorbing_states() == ["dead"] and X.transient_states() == ["well", "ill"]
    assert_both_ways(E(exp(-T / 20)), discounted[0] @ [0.05, 0.4])
    assert_simulated(E((exp(-X.time / 20) * (X == "ill")).integral()[T]), discounted[0, 1])
    assert_both_ways(Quantile(T, 0.5), optimize.brentq(lambda t: linalg.expm(t * ALIVE)[0].sum() - 0.5, 0, 99))


def test_the_variance_of_downtime():
    X = ContinuousMarkovChain([[0, 1], [1, 0]], start=[0.5, 0.5])
    assert_both_ways(Var(X.integral()[3]), 3 / 4 + math.expm1(-6) / 8)


def test_equal_rates_in_series():
    X = ContinuousMarkovChain([[0, "a", 0], [0, 0, "b"], [0, 0, 0]], start=0)

    def truth(a, b):
        return a * sympy.exp(-a) if a == b else a * (sympy.exp(-a) - sympy.exp(-b)) / (b - a)

    assert_formula(P(X[1] == 1).exact(), truth, a=[1, 2, "1/2"], b=[3, 2, 4])


def test_two_closed_classes():
    X = ContinuousMarkovChain({0: {1: 1, 3: 3}, 1: {2: 1}, 2: {1: 2}, 3: {}}, start=0)
    assert_exact(P(X[oo] == 1), "1/6")
    assert len(X.stationary_laws()) == 2
    with pytest.raises(NoLimit):
        X.stationary()


def test_a_fast_exchange_with_a_slow_leak():
    X = ContinuousMarkovChain([[0, 1e9, 0], [3e9, 0, 1e-3], [0, 0, 0]], start=0)
    assert_exact(E(X.hits(2)), "4000 + 1/10**9")
    assert math.isclose(P(X[4000] == 2).numeric().value, -math.expm1(-1), rel_tol=1e-8)


def test_the_gap_of_a_stiff_chain():
    X = ContinuousMarkovChain([[0, 1e8, 0], [1e8, 0, 1e-8], [0, 1e-8, 0]])
    assert X.is_reversible()
    assert math.isclose(float(X.spectral_gap()), 1.5e-8, rel_tol=1e-6)


def test_the_mixing_time_of_a_stiff_chain():
    X = ContinuousMarkovChain([[0, 1e8, 0], [1e8, 0, 1e-8], [0, 1e-8, 0]])
    assert math.isclose(X.mixing_time(), math.log(8 / 3) / 1.5e-8, rel_tol=1e-6)


def test_ageing():
    X = ContinuousMarkovChain(moves=[(1, "exp(t/10)/100 if x == 0 else 0")], start=0)
    assert_simulated(P(X[30] == 0), math.exp(-math.expm1(3) / 10))
    assert_simulated(E(X.hits(1)), 10 * math.exp(0.1) * special.exp1(0.1))


def test_a_ward_with_seasonal_admissions():
    X = BirthDeath("3 + 3*sin(t)", "x")
    mean = integrate.quad(lambda s: (3 + 3 * math.sin(s)) * math.exp(s - 5), 0, 5)[0]
    assert_simulated(P(X[5] == 0), math.exp(-mean))


def test_growth_with_catastrophes():
    X = ContinuousMarkovChain(moves=[("x + 1", 3), (0, 1)], start=0)
    assert_solved(P(X[oo] >= 4), 0.75**4)
    assert_both_ways(E(X.hits(3)), (4 / 3) ** 3 - 1)


def test_arrivals_in_batches():
    X = ContinuousMarkovChain(moves=[("x + DiscreteUniform(1, 3)", 1), ("x - 1", "4*(x > 0)")], start=0)
    assert_solved(E(X[oo]), 5 / 3)
    assert_near(E(X[oo]).simulate(seed=1, within=0.04), 5 / 3)


def test_impatient_callers():
    X = BirthDeath(2, "1 + (x - 1)/2")
    weights = np.cumprod([1, *(4 / (n + 1) for n in range(1, 60))])
    assert_solved(P(X[oo] == 0), 1 / weights.sum())
    assert X.is_recurrent()


def test_a_mutant_takes_over():
    X = BirthDeath("1.5*x*(10 - x)/10", "x*(10 - x)/10", start=1)
    assert_both_ways(P(X[X.hits(0, 10)] == 10), (1 / 3) / (1 - (2 / 3) ** 10))


def test_a_small_queue():
    X = Queue(3, 1, servers=2, capacity=4)
    rates = np.diag([3.0] * 4, 1) + np.diag([1, 2, 2, 2], -1)
    rates -= np.diag(rates.sum(axis=1))
    assert_both_ways(E(X[1.5]), linalg.expm(1.5 * rates)[0] @ np.arange(5))
    assert math.isclose(float(X.spectral_gap()), np.sort(-linalg.eigvals(rates).real)[1])
    assert_same(X.stationary().pmf(4), "81/203")


def test_the_length_of_a_busy_period():
    truth = integrate.quad(lambda t: math.sqrt(2) / t * math.exp(-3 * t) * special.i1(math.sqrt(8) * t), 0, 2)[0]
    assert_both_ways(P(Queue(1, 2, start=1).hits(0) <= 2), truth)


def test_a_queue_near_saturation():
    assert_exact(Var(Queue(0.999, 1)[oo]), 999_000)


def test_a_queue_when_a_motion_leaves():
    X = Queue(2, 1, servers=oo)
    assert_simulated(E(X[Brownian().exits(-1, 1)]), 2 * (1 - 1 / math.cosh(math.sqrt(2))))


def test_martingales_of_a_population():
    X = BirthDeath("2*x", "x", start=3)
    assert (X * exp(-X.time)).is_martingale()
    assert not (Queue(1, 1)).is_martingale()


def test_a_bounded_martingale_of_a_population():
    assert (0.5 ** BirthDeath("2*x", "x", start=3)).is_martingale()


def test_a_chain_of_decays():
    X = ReactionNetwork({"A -> B": 1, "B -> C": 2}, start={"A": 20})
    a, b = math.exp(-1), math.exp(-1) - math.exp(-2)
    assert_both_ways(Cov(X.A[1], X.B[1]), -20 * a * b)
    assert_both_ways(P(X.C.hits(20) <= 3), (1 - math.exp(-3)) ** 40)
    assert (X.sample(times=[0.5, 1], paths=100, seed=1).values.sum(axis=2) == 20).all()


def test_an_enzyme_turns_over_one_molecule():
    X = ReactionNetwork({"E + S -> C": 2, "C -> E + S": 1, "C -> E + P": 3}, start={"E": 2, "S": 1})
    assert_both_ways(E(first(X.P == 1)), 2 / 3)


def test_three_of_a_kind_react():
    X = ReactionNetwork({"3 A -> 0": 1}, start={"A": 7})
    assert_both_ways(E(X.A.hits(1)), 1 / 35 + 1 / 4)


def test_a_gene_that_switches_on_and_off():
    X = ReactionNetwork({"Off -> On": 1, "On -> Off": 1, "On -> On + M": 10, "M -> 0": 1}, start={"Off": 1})
    assert_solved(Var(X.M[oo]), 5 + 100 / 12)


def test_an_explosive_chain_before_it_leaves_its_first_states():
    assert_both_ways(E(BirthDeath("x**2", 0, start=1).hits(4)), 49 / 36)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: BirthDeath("2**x", 1, start=1).sample(times=[5], paths=10, seed=1),
        lambda: E(ReactionNetwork({"2 A -> 3 A": 1}, start={"A": 5}).A[2]).solve(seed=1),
    ],
    ids=["doubling", "autocatalysis"],
)
def test_explosions(ask):
    with pytest.raises(ProcsError, match=r"(?s)(?=.*explo)(?=.*time \d)"):
        ask()


@pytest.mark.parametrize("route", ["solve", "simulate"])
def test_an_overloaded_queue_has_no_limit(route):
    with pytest.raises(NoLimit if route == "solve" else NoAnswer, match=r"no limit|no stationary"):
        getattr(E(Queue(7, 2, servers=3)[oo]), route)(seed=1)


@pytest.mark.parametrize("route", ["solve", "simulate"])
def test_a_birth_rate_that_turns_negative(route):
    with pytest.raises(ModelError, match=r"negative.*state 3"):
        getattr(E(BirthDeath("2.5 - x", "x")[3]), route)(seed=1)


def test_a_negative_entry():
    with pytest.raises(ModelError, match="negative"):
        ContinuousMarkovChain([[0, -1], [1, 0]])
