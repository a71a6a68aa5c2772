import itertools
import math

import numpy as np
import pytest
import sympy
from scipy import integrate, special, stats

from procs import (
    IID,
    Bernoulli,
    Beta,
    Binomial,
    Cauchy,
    ChiSquared,
    Corr,
    Dirichlet,
    DiscreteUniform,
    E,
    Exponential,
    Gamma,
    Geometric,
    LogNormal,
    Multinomial,
    MultivariateNormal,
    Normal,
    P,
    Pareto,
    Poisson,
    Quantile,
    StudentT,
    Undefined,
    Uniform,
    Var,
    Weibull,
    log,
    maximum,
    minimum,
    sqrt,
    where,
)
from procs.formulas.operations import REDUCTIONS
from tests.problems.marking import assert_exact, assert_formula, assert_same, assert_solved

median = REDUCTIONS["median"]


def draws(law, count):
    return IID(law)[list(range(1, count + 1))]


def assert_numeric(question, truth):
    answer = question.numeric()
    assert answer.error <= 1e-6 * abs(truth)
    assert abs(answer.value - truth) <= answer.error + 1e-9 * abs(truth), f"{answer!r}, but the truth is {truth}"


def test_one_of_a_sequence_of_normals():
    X = IID(Normal())
    assert_exact(P(X[1] > 1), "erfc(1/sqrt(2))/2")
    assert_exact(P(X.sums()[5] > X[2] + 1), "erfc(1/sqrt(8))/2")


def test_the_variance_of_a_sample_variance():
    question = Var(REDUCTIONS["variance"](draws(Normal(1, 2), 3)))
    assert_exact(question, 16)
    assert_numeric(question, 16)


def test_twelve_uniforms_pass_for_a_normal():
    question = P(IID(Uniform()).sums()[12] - 6 > 1)
    assert float(question.exact()) == pytest.approx(stats.irwinhall.sf(7, 12))
    assert_numeric(question, stats.irwinhall.sf(7, 12))


def test_rounding_errors_of_both_signs():
    assert_exact(P(Uniform(0, 2) - Uniform(3, 5) + 2 * Uniform() < -2), "1/2")


def test_a_random_quadratic_has_real_roots():
    a, b, c = Uniform(), Uniform(), Uniform()
    assert_solved(P(b**2 > 4 * a * c), 5 / 36 + math.log(2) / 6)


def test_a_stick_broken_twice_makes_a_triangle():
    pieces = Dirichlet([1, 1, 1])
    assert_solved(P(maximum(pieces.x1, pieces.x2, pieces.x3) < 0.5), 1 / 4)
    assert_solved(E(maximum(pieces.x1, pieces.x2, pieces.x3)), 11 / 18)


def test_a_miss_distance():
    assert_exact(P(sqrt(Normal(0, 2) ** 2 + Normal(0, 2) ** 2) < 3), "1 - exp(-9/8)")


def test_a_ratio_of_variances():
    assert_numeric(P((ChiSquared(3) + Normal() ** 2) / 4 / (ChiSquared(7) / 7) > 2), stats.f.sf(2, 4, 7))


def test_a_ratio_of_normals_and_a_sum_of_cauchys():
    assert_exact(P(Normal(0, 2) / Normal() < 2), "3/4")
    assert_exact(P(Cauchy(1, 1) - 2 * Cauchy(0, 1) > 4), "1/4")


def test_a_product_of_normals():
    assert float((Normal() * Normal()).pdf(0.5)) == pytest.approx(special.k0(0.5) / math.pi)


def test_a_reaction_time():
    time = Normal() + Exponential(1)
    assert_exact(P(time > 1), "erfc(1/sqrt(2))/2 + exp(-1/2)/2")
    assert_numeric(Quantile(time, "1 - 10**-12"), 12 * math.log(10) + 0.5)


def test_the_largest_of_ten_normals():
    largest = maximum(*draws(Normal(), 10))
    truth = integrate.quad(lambda x: 10 * x * stats.norm.pdf(x) * stats.norm.cdf(x) ** 9, -9, 9)[0]
    assert_numeric(E(largest), truth)
    assert_numeric(Quantile(largest, 0.95), stats.norm.ppf(0.95**0.1))


def test_the_last_bulb_to_fail():
    assert_exact(E(IID(Exponential(2)).running_max()[10]), sympy.harmonic(10) / 2)


def test_the_weakest_link():
    assert_exact(E(minimum(*draws(Weibull(2, 3), 9))), "sqrt(pi)/2")


def test_the_range_of_five_uniforms():
    five = draws(Uniform(), 5)
    assert_exact(P(maximum(*five) - minimum(*five) < 0.5), "3/16")
    assert_exact(Corr(maximum(*five), minimum(*five)), "1/5")


def test_ranks_of_a_falling_function():
    assert_exact(E(maximum(*(-log(one) for one in draws(Uniform(), 4)))), sympy.harmonic(4))


def test_the_median_of_an_even_count():
    assert_exact(E(median(draws(Exponential(1), 4))), "5/6")


def test_the_median_of_five_dice():
    rolls = np.array(list(itertools.product(range(1, 7), repeat=5)))
    assert float(Var(median(draws(DiscreteUniform(1, 6), 5))).exact()) == pytest.approx(np.median(rolls, axis=1).var())


def test_the_longest_of_five_waits_in_whole_steps():
    truth = sum(1 - (1 - 0.5**k) ** 5 for k in range(1, 80))
    assert_numeric(E(maximum(*(Geometric(0.5) for _ in range(5)))), truth)


def test_a_race_of_unlike_runners():
    truth = 1 - stats.norm.cdf(2) * stats.expon.cdf(2) * stats.gamma.cdf(2, 2.5) * stats.t.cdf(2, 3)
    assert_solved(P(maximum(Normal(), Exponential(), Gamma(2.5), StudentT(3)) > 2), truth)


def test_the_best_of_six_unlike_bids():
    def above(x):
        return 1 - stats.norm.cdf(x, np.arange(6)).prod()

    assert_numeric(E(maximum(*(Normal(k, 1) for k in range(6)))), integrate.quad(above, -5, 15)[0] - 5)


def test_a_mixture():
    height = where(Bernoulli(0.3) == 1, Normal(0, 1), Normal(5, 2))
    assert float(height.pdf(1)) == pytest.approx(0.3 * stats.norm.pdf(1) + 0.7 * stats.norm.pdf(1, 5, 2))
    middle = float(height.quantile(0.5))
    assert 0.3 * stats.norm.cdf(middle) + 0.7 * stats.norm.cdf(middle, 5, 2) == pytest.approx(0.5)


def test_the_density_of_the_later_of_two():
    assert_same(maximum(Exponential(1), Exponential(2)).pdf(1), "exp(-1) + 2*exp(-2) - 3*exp(-3)")


def test_two_readings_of_one_normal_mean():
    mean = Normal()
    assert_exact(E(mean, given=[Normal(mean, 1) == 1, Normal(mean, 2) == 3]), "7/9")


def test_a_reading_with_cauchy_noise():
    mean = Normal()
    total, weight = (
        integrate.quad(lambda x, k=k: x**k * stats.norm.pdf(x) / (1 + (2 - x) ** 2), -12, 12)[0] for k in (1, 0)
    )
    assert_numeric(E(mean, given=Cauchy(mean, 1) == 2), total / weight)


def test_a_credible_interval():
    chance = Beta(2, 3)
    assert_numeric(Quantile(chance, 0.975, given=Binomial(1000, chance) == 700), stats.beta.ppf(0.975, 702, 303))


def test_which_variant_is_better():
    truth = integrate.quad(lambda x: stats.beta.pdf(x, 30.5, 70.5) * stats.beta.cdf(x, 40.5, 60.5), 0, 1)[0]
    assert_numeric(P(Beta(30.5, 70.5) > Beta(40.5, 60.5)), truth)


def test_a_normal_with_a_gamma_precision():
    assert_numeric(Quantile(Normal(3, variance=1 / Gamma(4.5, 2)), 0.9), 3 + stats.t.ppf(0.9, 9) * math.sqrt(2 / 4.5))


def test_eggs_that_hatch():
    eggs = Poisson(3)
    assert_exact(P(Binomial(eggs, 0.5) == 2), "9*exp(-3/2)/8")
    assert_exact(E(eggs, given=Binomial(eggs, 0.5) == 2), "7/2")


def test_shares_after_some_counts():
    shares = Dirichlet([1, 2, 3])
    assert_exact(E(shares.x1, given=Multinomial(5, shares) == [2, 2, 1]), "3/11")


def test_one_count_leads_another():
    votes, law = Multinomial(20, [0.3, 0.3, 0.4]), stats.multinomial(20, [0.3, 0.3, 0.4])
    truth = sum(law.pmf([a, b, 20 - a - b]) for a in range(21) for b in range(min(a, 21 - a)))
    assert float(P(votes.x1 > votes.x2).exact()) == pytest.approx(truth)


def test_a_corner_of_a_normal_pair():
    pair = MultivariateNormal([0, 0], [[1, 0.5], [0.5, 1]])
    truth = integrate.quad(lambda x: stats.norm.pdf(x) * stats.norm.sf(0.5, x / 2, math.sqrt(0.75)), 1, 12)[0]
    assert_numeric(P((pair.x1 > 1) & (pair.x2 > 0.5)), truth)


def test_expected_shortfalls():
    loss, claim, price = StudentT(4), Pareto(3, 2), LogNormal(0, 1)
    assert float(E(loss, given=loss > 2).exact()) == pytest.approx(stats.t(4).expect(lb=2, conditional=True))
    assert_exact(E(claim, given=claim > 10), 15)
    assert float(E(price, given=price > 2).exact()) == pytest.approx(stats.lognorm(1).expect(lb=2, conditional=True))


def test_logarithmic_moments():
    assert_exact(Var(log(Exponential())), "pi**2/6")
    assert_exact(E(log(Dirichlet([2, 1, 2]).x1)), "-13/12")


def test_formulas():
    assert_formula(E(1 / Gamma("a", "b")).exact(), lambda a, b: b / (a - 1), a=["5/2", 4], b=[3, "1/2"])
    assert_formula(
        Weibull("k", "s").quantile("p"), lambda k, s, p: s * (-sympy.log(1 - p)) ** (1 / k), k=[3], s=[2], p=["1/4"]
    )
    assert_formula(
        Pareto("a", 1).variance(), lambda a: a / (a - 1) ** 2 / (a - 2) if a > 2 else sympy.oo, a=[3, 2, "3/2"]
    )


@pytest.mark.parametrize("variable", [sqrt(Uniform(-1, 1)), log(Normal()), Normal() ** (1 / 3)])
def test_a_root_or_a_log_of_a_negative_number(variable):
    with pytest.raises(Undefined, match="no value"):
        E(variable).solve(seed=1)


def test_a_comparison_with_a_missing_value_is_false():
    assert_solved(P(log(Normal()) < 0), stats.norm.cdf(1) - 0.5)
