"""Questions that lie just outside the hypotheses of a theorem, or at a value where its formula fails."""

import pytest
import sympy
from sympy import Rational, exp, oo

from procs import (
    IID,
    Bernoulli,
    BirthDeath,
    Branching,
    Brownian,
    Categorical,
    Cauchy,
    Diffusion,
    E,
    Geometric,
    GeometricBrownian,
    Law,
    MarkovChain,
    Normal,
    P,
    Pareto,
    Poisson,
    PoissonProcess,
    RandomWalk,
    RenewalProcess,
    StudentT,
    Uniform,
    Var,
    first,
    minimum,
    where,
)
from procs.errors import NoExactAnswer, NoLimit, Undefined
from procs.language import routes

HALF = Rational(1, 2)


def test_visits_are_geometric_only_for_each_value_of_a_random_parameter():
    X = RandomWalk(p=Categorical({0.6: HALF, 0.9: HALF}))
    assert E((X == 0).integral()[oo]).exact() == (5 + Rational(5, 4)) / 2  # each is 1/(2p − 1)


def test_flows_can_balance_in_a_chain_that_explodes():
    with pytest.raises(NoLimit):
        E(BirthDeath("2 * 4**x", "4**x")[oo]).exact()


def test_the_parity_of_a_growing_population_has_no_limit():
    with pytest.raises(NoLimit):
        P(Branching(Poisson(2))[oo] % 2 == 0).exact()


@pytest.mark.parametrize(("power", "chance"), [("1/4", 1), ("1/2", 1), ("3/4", 1), ("1", 0), ("3/2", 0)])
def test_noise_that_vanishes_more_slowly_than_the_distance_reaches_zero(power, chance):
    assert P(Diffusion(0, f"x**({power})", 1).hits(0) < oo).exact() == chance


@pytest.mark.parametrize("X", [Diffusion("-x", "x**(1/4)", 1), Diffusion("x * (1 - x)", "x / 2", 0)])
def test_a_finite_speed_measure_is_not_the_limit_of_a_trapped_path(X):
    assert E(X[oo]).exact() == 0


@pytest.mark.parametrize(("a", "chance"), [(-1, 1), (0, 0), (2, 0), (5, 0), (10, HALF)])
def test_no_path_passes_a_symbolic_zero_of_the_noise(a, chance):
    assert P(Diffusion(0, "x - a", 5).hits(0) < oo).exact().subs(sympy.Symbol("a"), a) == chance


@pytest.mark.parametrize("volatility", ["exp(x) - 1", "1 - cos(x)", "x**3 + x - 1/10"])
def test_other_zeros_of_the_noise_are_not_passed_over(volatility):
    with pytest.raises(NoExactAnswer, match="noise may vanish"):
        P(Diffusion(0, volatility, 1).hits(-1) < oo).exact()


def test_an_independent_time_may_never_come():
    assert P(Brownian()[Brownian(drift=-1).hits(1)] > 0).exact() == exp(-2) / 2
    with pytest.raises(Undefined, match="may never come"):
        E(RandomWalk()[RandomWalk(p=1 / 3).hits(1)]).exact()


def test_a_heavy_independent_time_leaves_no_mean():
    assert E(Brownian(drift=2)[Brownian(drift=1).hits(1)]).exact() == 2
    with pytest.raises(NoExactAnswer, match="may not exist"):
        E(Brownian()[Brownian().hits(1)]).exact()  # Cauchy's law


@pytest.mark.parametrize(
    "X", [RandomWalk(step=(2 * Bernoulli(HALF) - 1) * Pareto(HALF, 1)), Brownian(volatility=Pareto(HALF, 1))]
)
def test_symmetry_gives_no_mean(X):
    with pytest.raises(Undefined, match="does not exist"):
        E(X[2]).exact()
    with pytest.raises(NoExactAnswer):
        X.is_martingale()


def test_a_martingale_needs_a_start_with_a_mean():
    assert RandomWalk(start=StudentT(3)).is_martingale()
    with pytest.raises(NoExactAnswer, match="could not be proved finite"):
        RandomWalk(start=Cauchy(0, 1)).is_martingale()


def test_a_price_whose_lognormal_variance_rises_with_it_is_only_a_local_martingale():
    def price(correlation):
        return Diffusion({"S": 0, "V": 0}, {"S": "S * sqrt(V)", "V": "V"}, {"S": 1, "V": 1}, correlation=correlation).S

    assert E(price(0)[5]).exact() == E(price(-HALF)[5]).exact() == 1
    with pytest.raises(NoExactAnswer):
        E(price(HALF)[5]).exact()


def test_optional_stopping_with_a_second_reason_to_stop_or_with_steps_of_no_variance():
    X, Y = RandomWalk(start=1), RandomWalk(step=StudentT(1.5))
    assert E(X[minimum(X.exits(-2, 2), RandomWalk().hits(1))]).exact() == 1
    assert E(Y[Y.exits(-1, 1)]).exact() == 0


def test_a_steady_rise_can_meet_a_level_at_the_deadline():
    N = PoissonProcess(1)
    assert P(first(N + N.time >= 2) < 2).exact() == 1 - exp(-2)
    assert P(first(N + N.time > 2) <= 2).exact() == 1
    assert P((N + N.time).running_max()[2] > 2).exact() == 1 - exp(-2)


def test_a_path_that_stops_at_a_level_has_not_passed_it():
    B = Brownian()
    assert P(B.running_max()[B.exits(-1, 1)] > 1).exact() == 0
    assert P(B.running_max()[B.hits(-1)] > 2).exact() == Rational(1, 3)
    assert P(B.stop(B.hits(1)).running_max()[B.hits(1)] > 1).exact() == 0


def test_the_sums_of_draws_are_a_walk_from_zero():
    S = IID(2 * Bernoulli(HALF) - 1).sums()
    assert E(S.running_max()[1]).exact() == HALF
    assert P(S.returns() == 2).exact() == HALF
    assert E(IID(Normal(-1, 1)).means().running_max()[1]).exact() == -1


def test_a_symbolic_count_of_renewals():
    wait = E(first(RenewalProcess(Uniform(0, 1)) >= "k")).exact()
    assert [wait.subs(sympy.Symbol("k"), k) for k in (0, 3)] == [0, Rational(3, 2)]


def test_renewals_with_gaps_of_length_zero():
    assert float(E(RenewalProcess(Bernoulli(0.9))[0]).numeric()) == pytest.approx(1 / 9)


def test_a_rate_of_zero_is_a_case_of_its_own():
    assert P(PoissonProcess("u").arrival(1) < oo).exact().subs(sympy.Symbol("u"), 0) == 0
    assert P(PoissonProcess(Poisson(1)).arrival(1) < oo).exact() == 1 - exp(-1)


def test_two_special_values_at_once():
    Z, edge = Branching([(0, "1 - p"), (2, "p")], start="a"), {sympy.Symbol("p"): 1, sympy.Symbol("a"): 0}
    answers = [question.exact().subs(edge) for question in (P(Z.hits(0) < oo), E(Z.integral()[oo]), E(Z[oo]))]
    assert answers == [1, 0, 0]


def test_the_highest_of_two_infinite_moments_decides():
    Z = Branching(Poisson(1))
    total = Z.integral()[Z.hits(0)]
    assert E(total**2 - total).exact() == oo


def test_a_law_keeps_its_mass_at_infinity():
    X = MarkovChain([[0, HALF, HALF], [0, 1, 0], [0, 0, 1]], start=0)
    assert Law(where(X[1] == 1, 1, X.hits(1)), given=X[1] > 0).exact().cdf(5) == HALF
    assert Law(X.hits(0, after=1), given=X[1] > 0).exact().cdf(5) == 0


def test_a_start_tells_of_a_parameter_that_it_shares_with_the_steps():
    U = Uniform(0, 1)
    assert P(RandomWalk(p=U).returns() == 2).exact() == Rational(1, 3)  # E 2U(1 − U)
    assert P(RandomWalk(p=U, start=Bernoulli(U)).hits(2) <= 1).exact() == Rational(1, 3)  # E U²


def test_a_time_is_not_independent_of_another_on_its_own_path():
    B, N = Brownian(), PoissonProcess(1)
    assert E(where(N.arrival(1) < N.arrival(2), B[N.arrival(1)] ** 2, 0)).exact() == 1


@pytest.mark.parametrize("X", [Branching(Poisson(1)), RenewalProcess(Uniform(0, 1))])
def test_a_value_that_is_compared_with_itself(X):
    assert P(X[2] < X[2]).exact() == 0


def test_a_level_that_no_draw_can_pass():
    b = sympy.Symbol("b")
    capped = E(minimum(first(IID(2 * Bernoulli(HALF) - 1) > b), 3)).exact()
    assert [capped.subs(b, level) for level in (-2, 0, 2)] == [1, Rational(7, 4), 3]
    wait = E(first(IID(Uniform(0, 1)) > b)).exact()
    assert [wait.subs(b, level) for level in (-1, HALF, 1, 2)] == [1, 2, oo, oo]


def test_a_discount_along_a_walk_that_goes_one_way():
    discount = E(2 ** -first(RandomWalk(p="p") >= 2)).exact()
    assert discount.subs(sympy.Symbol("p"), 1) == Rational(1, 4)


def test_a_refusal_says_what_it_assumed():
    N = PoissonProcess(1)
    with pytest.raises(Undefined, match=r"This takes .*b.*assume="):
        routes.exact(E(N[first(N < "b")]), hints={"b": Rational(-1)})
    assert E(N[first(N < "b")]).exact(assume="b > 0") == 0


def test_laws_that_have_one_value():
    assert E(RandomWalk(step=Bernoulli(0), start=1)[oo]).exact() == 1
    assert E(abs(Geometric(1) - 1)).exact() == 1
    spread = Var(first(PoissonProcess(1).compound(Bernoulli(0)) >= "b")).exact()
    assert spread.subs(sympy.Symbol("b"), 3) is sympy.nan


def test_the_average_speed_of_a_brownian_motion_with_no_drift():
    B = Brownian()
    assert E((B / B.time)[oo]).exact() == 0


def test_an_autoregression_has_no_noise_before_its_first_step():
    X = MarkovChain(update="x / 2 + Normal(0, 1)", start=0)
    assert P(X["n"] > 0).exact().subs(sympy.Symbol("n"), 0) == 0
    assert P(X["n"] > "b").exact().subs({sympy.Symbol("n"): 0, sympy.Symbol("b"): 0}) == 0


def test_terms_that_diverge_do_not_show_that_a_mean_is_missing():
    X = GeometricBrownian(0, 1, 2)
    with pytest.raises(NoExactAnswer):
        E(X.running_min()[2], given=X[2] <= 2).exact()
