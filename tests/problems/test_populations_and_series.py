"""Laws that come from a generating function, or from a series over a count."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy import linalg, stats
from scipy.integrate import solve_ivp
from sympy import Rational

from procs import (
    IID,
    Bessel,
    Binomial,
    BirthDeath,
    Branching,
    Brownian,
    CoxIngersollRoss,
    Diffusion,
    DiscreteUniform,
    E,
    Exponential,
    Gamma,
    Geometric,
    Normal,
    P,
    Poisson,
    PoissonProcess,
    Queue,
    RenewalProcess,
    Uniform,
    exp,
    first,
    maximum,
    oo,
)
from tests.problems.marking import assert_exact, assert_formula, assert_solved


def assert_numeric(question, truth):
    answer = question.numeric()
    assert abs(answer.value - truth) <= answer.error + 1e-12 * abs(truth) <= 1e-8 * abs(truth)


@pytest.mark.parametrize(("birth", "inflow", "death"), [(2, 0, 1), (1, 0, 1), (0, 3, 1), (1, 2, 3), (1, 0, 0)])
def test_a_linear_population_against_its_matrix(birth, inflow, death):
    sizes = np.arange(120)
    rates = np.diag((birth * sizes + inflow)[:-1], 1) + np.diag(death * sizes[1:], -1)
    law = linalg.expm((rates - np.diag(rates.sum(axis=1))) / 2)[2]
    X = BirthDeath(f"{birth}*x + {inflow}", f"{death}*x", start=2)
    assert math.isclose(P(X["t"] == 3).exact().subs("t", 0.5), law[3], rel_tol=1e-9)


def test_extinction_by_a_time_as_a_formula():
    def extinct(b, d, t):
        growth = sympy.exp((b - d) * t)
        return b * t / (1 + b * t) if b == d else d * (growth - 1) / (b * growth - d)

    X = BirthDeath("b*x", "d*x", start=1)
    assert_formula(P(X.hits(0) <= "t").exact(), extinct, b=[2, 1, 1], d=[1, 1, 3], t=[1, 2, 3])


def test_the_mean_life_of_a_family():
    assert_solved(E(BirthDeath("x", "2*x", start=1).hits(0)), math.log(2))


def test_geometric_offspring_in_any_generation():
    Z = Branching(Geometric(0.5))
    assert_formula(P(Z["n"] > 0).exact(), lambda n: 1 / (n + 1), n=[0, 1, 50])
    assert_exact(P(Z[20] == 3), Rational(20**2, 21**4))


def test_survival_after_many_generations():
    alive = 1.0
    for _ in range(30):
        alive = -math.expm1(-alive / 2)
    assert_numeric(P(Branching(Poisson(0.5))[30] > 0), alive)


def test_the_generating_function_of_the_total_progeny():
    root = 0.0
    for _ in range(200):
        root = 0.5 * (0.75 + 0.25 * root) ** 2
    assert math.isclose(E(0.5 ** Branching(Binomial(2, 0.25)).integral()[oo]).exact(), root)


def test_busy_periods_and_cycles():
    assert_exact(E(Queue(3, 2, servers=2, start=1).hits(0)), 2)
    assert_exact(E(Queue(2, 1, servers=oo, start=1).hits(0)), (sympy.exp(2) - 1) / 2)
    assert_exact(E(Queue(1, 2).returns()), 2)
    assert_exact(P(BirthDeath("x + 1", "x", start=4).hits(0) < oo), 1)


def test_the_law_of_a_square_root_process():
    scale = (1 - math.exp(-2)) / 8
    truth = stats.ncx2.cdf(1 / scale, 8, 0.5 * math.exp(-2) / scale)
    assert_numeric(P(CoxIngersollRoss(2, 1, 1, 0.5)[1] < 1), truth)
    assert_numeric(P(Bessel(3, start=1)[1] < 2), stats.ncx2.cdf(4, 3, 1))
    assert_exact(P(Diffusion(0, "sqrt(x)", 1).hits(0) < 1), sympy.exp(-2))


def test_a_bond_under_a_square_root_rate():
    riccati = solve_ivp(lambda _, y: [1 - 2 * y[0] - y[0] ** 2 / 2, -2 * y[0]], (0, 3), [0, 0], rtol=1e-11, atol=1e-13)
    slope, level = riccati.y[:, -1]
    price = E(exp(-CoxIngersollRoss(2, 1, 1, 0.5).integral()[3])).exact()
    assert math.isclose(price, math.exp(level - slope / 2), rel_tol=1e-8)


def mixed_over_counts(mean, given_count, given_none):
    counts = np.arange(1, 600)
    return math.exp(-mean) * given_none + stats.poisson.pmf(counts, mean) @ given_count(counts)


def test_totals_of_continuous_claims():
    tail = mixed_over_counts(200, lambda k: stats.gamma.sf(450, 2 * k), 0)
    assert_numeric(P(PoissonProcess(100).compound(Gamma(2, 1))[2] > 450), tail)
    below = mixed_over_counts(2, lambda k: stats.norm.cdf(3, k, np.sqrt(k)), 1)
    assert_numeric(P(PoissonProcess(2).compound(Normal(1, 1))[1] <= 3), below)
    assert_exact(P(PoissonProcess(1).compound(Exponential(1))[1] > 0), 1 - sympy.exp(-1))


def test_a_total_of_dice():
    masses = [Fraction(1)]  # Panjer's recursion, less the factor exp(−6)
    for total in range(1, 21):
        masses.append(sum(size * masses[total - size] for size in range(1, min(total, 6) + 1)) / Fraction(total))
    question = P(PoissonProcess(2).compound(DiscreteUniform(1, 6))[3] <= 20)
    assert_exact(question, Rational(sum(masses)) * sympy.exp(-6))


def test_brownian_motion_plus_a_count():
    truth = mixed_over_counts(2, lambda k: stats.norm.cdf(2 - k), stats.norm.cdf(2))
    assert_numeric(P((Brownian() + PoissonProcess(2))[1] <= 2), truth)


def test_a_call_on_a_share_that_jumps():
    def call(jumps):
        centre, spread = math.log(100) + 0.03 - 0.1 * jumps, np.sqrt(0.04 + 0.0225 * jumps)
        margin = (centre - math.log(100)) / spread
        return np.exp(centre + spread**2 / 2) * stats.norm.cdf(margin + spread) - 100 * stats.norm.cdf(margin)

    S = Diffusion("0.05*x", "0.2*x", 100, moves=[("x*exp(Normal(-0.1, 0.15))", 1)])
    assert_numeric(E(maximum(S[1] - 100, 0)), mixed_over_counts(1, call, call(0)))


def test_renewal_functions():
    assert_numeric(E(RenewalProcess(Uniform(0, 1))[1]), math.e - 1)
    assert_numeric(E(RenewalProcess(Gamma(3, 1))[10]), stats.gamma.cdf(10, 3 * np.arange(1, 50)).sum())
    two_stages = E(RenewalProcess(Gamma(2, "r"))["t"]).exact()
    assert_formula(two_stages, lambda r, t: r * t / 2 - (1 - sympy.exp(-2 * r * t)) / 4, r=[1, 3], t=[2, 1])


def test_renewals_on_a_lattice():
    means = {time: Fraction(0) for time in range(-3, 1)}
    for time in range(1, 11):
        means[time] = sum(1 + means[time - gap] for gap in (1, 2, 3) if gap <= time) / 3
    assert_exact(E(RenewalProcess(DiscreteUniform(1, 3))[10]), Rational(means[10]))


def test_how_many_uniforms_add_up_to_one():
    assert_numeric(E(first(IID(Uniform(0, 1)).sums() > 1)), math.e)
