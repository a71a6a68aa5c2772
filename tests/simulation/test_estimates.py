# ruff: noqa: SIM300 (a capital letter here is a process or a time, not a constant)
import math

import numpy as np
import pytest
from scipy import integrate, stats

from procs import (
    IID,
    Bernoulli,
    Branching,
    Brownian,
    Corr,
    Diffusion,
    E,
    Exponential,
    Hawkes,
    MarkovChain,
    Normal,
    P,
    PoissonProcess,
    ProcsError,
    Quantile,
    RandomWalk,
    Uniform,
    Var,
    exp,
    first,
    log,
    oo,
)
from tests.tolerances import FALSE_ALARM, assert_fits, assert_near

Phi = stats.norm.cdf
X = RandomWalk(start=3)
DURATION = E(X.hits(0, 10))
B = Brownian()
D = Brownian(drift=0.5, volatility=2)
N = PoissonProcess(3)


@pytest.mark.parametrize(
    ("question", "options"),
    [(DURATION, {"paths": 400_000}), (DURATION, {"within": 0.05}), (P(B.hits(1) <= 2), {"paths": 300_000})],
)
def test_a_seed_fixes_the_result_on_any_number_of_threads(question, options):
    answers = [question.simulate(seed=5, workers=workers, **options) for workers in (1, 2, 3)]
    assert len({(answer.value, answer.error, answer.paths) for answer in answers}) == 1
    assert question.simulate(seed=6, **options).value != answers[0].value


def test_a_fresh_seed_is_reported():
    one, other = DURATION.simulate(paths=5000), DURATION.simulate(paths=5000)
    assert one.seed != other.seed
    assert DURATION.simulate(paths=5000, seed=one.seed).value == one.value


@pytest.mark.parametrize("paths", [2, 257, 10_001])
def test_runs_the_paths_asked_for(paths):
    assert E(B[1]).simulate(paths=paths, seed=1).paths == paths


@pytest.mark.parametrize("within", [0.2, 0.03])
def test_within(within):
    answer = DURATION.simulate(within=within, seed=1)
    low, high = answer.interval()
    assert within / 3 < (high - low) / 2 <= within * 1.0001
    assert_near(answer, 21)


def test_standard_errors_are_the_true_scatter():
    answers = [DURATION.simulate(paths=4000, seed=seed) for seed in range(50)]
    squares = sum(((answer.value - 21) / answer.error) ** 2 for answer in answers)
    assert stats.chi2.ppf(FALSE_ALARM / 2, 50) < squares < stats.chi2.isf(FALSE_ALARM / 2, 50)


KNOWN = {
    "variance": (Var(D[2]), 8),
    "correlation": (Corr(B[1], B[4]), 0.5),
    "quantile": (Quantile(Exponential(2), 0.9), math.log(10) / 2),
    "ratio of questions": (DURATION / E(X[2]), 7),
    "barrier": (P(B.hits(1) <= 2), 2 * Phi(-1 / math.sqrt(2))),
    "barrier with drift": (P(D.hits(3) <= 4), Phi(-1 / 4) + math.exp(3 / 4) * Phi(-5 / 4)),
    "sloping barrier": (P(first(B >= 1 + B.time / 2) <= 1), Phi(-1.5) + math.exp(-1) * Phi(-0.5)),
    "barrier and end": (P((B.running_max()[1] >= 1) & (B[1] <= 0.5)), Phi(-1.5)),
    "maximum": (E(B.running_max()[2]), math.sqrt(4 / math.pi)),
    "range": (E((B.running_max() - B.running_min())[1]), math.sqrt(8 / math.pi)),
    "exit time": (E(B.exits(-1, 2)), 2),
    "exit side": (P(D[D.exits(-1, 2)] == 2), math.expm1(1 / 4) / (math.exp(1 / 4) - math.exp(-1 / 2))),
    "exit transform": (E(exp(-B.exits(-1, 1))), 1 / math.cosh(math.sqrt(2))),
    "integral": (E(B.integral()[2] ** 2), 8 / 3),
    "time above zero": (P((B > 0).integral()[1] <= 0.25), 1 / 3),
    "joint counts": (P((N[1] == 2) & (N[2] == 5)), stats.poisson.pmf(2, 3) * stats.poisson.pmf(3, 3)),
    "arrival": (P(N.arrival(4) <= 1), stats.gamma.cdf(3, 4)),
    "varying rate": (P(PoissonProcess("1 + sin(t)")[2] == 3), stats.poisson.pmf(3, 3 - math.cos(2))),
    "rate drawn once a path": (Var(PoissonProcess(Exponential(1))[2]), 6),
    "coin drawn once a path": (P(IID(Bernoulli(Uniform())).sums()[4] == 1), 1 / 5),
    "count at an independent time": (P(N[Exponential(1)] == 2), (3 / 4) ** 2 / 4),
    "generations": (P(Branching([(0, 0.25), (2, 0.75)])[2] == 0), 0.25 + 0.75 / 16),
    "autoregression": (Var(MarkovChain(update="x/2 + Normal(0, 1)", start=0)[3]), 21 / 16),
}


@pytest.mark.parametrize("name", KNOWN)
def test_against_a_closed_form(name):
    question, truth = KNOWN[name]
    assert_near(question.simulate(paths=100_000, seed=1), truth)


def test_time_step_with_a_nonlinear_drift():
    """With drift tanh x, X[t] from 0 is an even mixture of N(t, t) and N(−t, t)."""
    Y = Diffusion(drift="tanh(x)", volatility=1, start=0)
    assert_near(E(Y[2] ** 2).simulate(within=0.03, seed=1), 6, 0.02)


def test_time_step_with_a_nonlinear_volatility():
    """This is sinh of a Brownian motion, so it crosses sinh 1 when that crosses 1."""
    Y = Diffusion(drift="x/2", volatility="sqrt(1 + x**2)", start=0)
    assert_near(P(first(Y >= "sinh(1)") <= 1).simulate(within=0.003, seed=1), 2 * Phi(-1), 0.002)


def test_time_step_in_a_double_well():
    Y = Diffusion(drift="x - x**3", volatility=1, start=0.25)
    below, whole = (integrate.quad(lambda x: math.exp(x**4 / 2 - x**2), -1, end)[0] for end in (0.25, 1))
    assert_near(P(Y[Y.exits(-1, 1)] == 1).simulate(within=0.004, seed=1), below / whole, 0.003)


def test_a_square_root_diffusion_stays_positive_without_bias():
    Y = Diffusion(drift="0.2 - x", volatility="sqrt(x)", start=0.5)
    scale = -math.expm1(-1) / 4
    assert Y.sample(until=1, paths=1000, seed=1).values.min() >= 0
    truth = stats.ncx2.cdf(0.1 / scale, 0.8, 0.5 * math.exp(-1) / scale)
    assert_near(P(Y[1] <= 0.1).simulate(within=0.005, seed=1), truth)


def test_law_of_the_maximum():
    assert_fits(B.running_max()[1].sample(100_000, seed=1), stats.halfnorm())


def test_unfinished_paths_widen_the_interval():
    """The paths that drift away never settle whether they will come back."""
    Y = MarkovChain(moves=[("x + 1", "0.75 if x < 5 else 0.8"), ("x - 1", "rest")], start=1)
    ratios = np.cumprod([1, *[1 / 3] * 4, *[1 / 4] * 40])
    answer = P(Y.hits(0) < oo).simulate(paths=2000, seed=1)
    low, high = answer.interval(1 - FALSE_ALARM)
    assert low <= 1 - 1 / ratios.sum() <= high
    assert answer.unfinished > 0
    assert high - low >= answer.unfinished / answer.paths


def test_steps_of_a_tenth_meet_three_tenths():
    Y = RandomWalk(step=[(0.1, 0.5), (-0.1, 0.5)])
    assert_near(P(Y[3] == 0.3).simulate(paths=50_000, seed=1), 1 / 8)
    assert_near(E(Y.hits(-0.7, 0.3)).simulate(paths=50_000, seed=1), 21)


def test_a_whole_number_past_two_to_the_53_is_an_error():
    Y = MarkovChain(moves=[("3*x", 0.5), ("3*x + 1", 0.5)], start=1)
    assert_near(P(Y[30] % 3 == 1).simulate(paths=10_000, seed=1), 0.5)
    with pytest.raises(ProcsError, match=r"2⁵³|2\^53|2\*\*53"):
        P(Y[40] % 3 == 1).simulate(paths=1000, seed=1)


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        (lambda: E(MarkovChain(moves=[("x + 7", "x/20"), ("x", "rest")], start=10)[50]), "state 24"),
        (lambda: E(MarkovChain(update="Poisson(x) - 70", start=3)[5]), r"state -\d+"),
        (lambda: E(MarkovChain(update="exp(x)", start=1)[9]), "state 3814279"),
        (lambda: E(PoissonProcess("1 - t")[3]), r"rate"),
        (lambda: E(log(Normal(0, 1))), r"NaN|no value|not a number|real"),
    ],
)
def test_a_fault_on_a_path_is_an_error_that_shows_it(question, shown):
    with pytest.raises(ProcsError, match=shown):
        question().simulate(paths=1000, seed=1)


def test_a_parameter_without_a_value():
    with pytest.raises(ProcsError, match=r"subs\(p="):
        E(RandomWalk(p="p")[3]).simulate()


@pytest.mark.parametrize(
    "options",
    [
        {"paths": 0},
        {"paths": 2.5},
        {"within": 0},
        {"within": math.nan},
        {"seed": -1},
        {"workers": 0},
        {"paths": 9, "within": 1},
    ],
)
def test_bad_options(options):
    with pytest.raises(ProcsError, match=next(iter(options))):
        DURATION.simulate(**options)


def test_a_far_horizon_in_continuous_time_is_reached():
    assert_near(E(Hawkes(1, 1, 2)[5000]).simulate(paths=300, seed=1), 2 * 5000 - 1)
