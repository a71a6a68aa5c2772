"""Intervals hold the truth as often as they say, and a check is a sound test. The benchmark does this at length."""

import math

import pytest
from scipy import stats

from procs import (
    Bernoulli,
    Binomial,
    E,
    LogNormal,
    Normal,
    NoSimulatedAnswer,
    P,
    Pareto,
    Quantile,
    Var,
    exp,
    maximum,
)
from procs.language.checks import AGREE, DISAGREE, compared
from tests.benchmarks.calibration import CASES, planted_verdicts, verdicts
from tests.tolerances import FALSE_ALARM, assert_near

Z = Normal()
NAMED = {(one.kind, one.name): one for one in CASES}
AWKWARD = [
    ("mean", "Z"),
    ("mean", "exp(2·Z)"),
    ("mean", "max(Z − 3, 0), with 13 hits on average"),
    ("quantile", "median of Binomial(5, 1/2), a tie"),
]
ORDINARY = [("probability", "gambler's ruin"), ("ratio", "E(X) / E(X + U)"), ("quantile", "median of Z")]


def assert_at_least(count, trials, chance):
    assert stats.binom.cdf(count, trials, chance) > FALSE_ALARM, f"{count} of {trials}"


@pytest.mark.parametrize("name", AWKWARD)
def test_intervals_cover_where_the_normal_law_is_far_off(name):
    case = NAMED[name]
    assert_at_least(sum(map(case.is_covered, case.answers(400))), 400, 0.95)


@pytest.mark.parametrize("name", ORDINARY)
def test_a_check_passes_the_truth_and_catches_seven_standard_errors(name):
    case = NAMED[name]
    answers = list(case.answers(40))
    assert_at_least(verdicts(answers, lambda _: case.truth)[AGREE], 40, 0.999)
    assert_at_least(planted_verdicts(case, answers)[DISAGREE], 40, 0.99)


def test_a_large_normal_sample_is_not_widened():
    assert E(Z).simulate(paths=10**6, seed=1).error == pytest.approx(1e-3, rel=0.005)


def test_a_lognormal_tail_is_not_taken_for_a_power():
    for seed in range(5):
        assert_near(E(exp(2 * Z)).simulate(paths=10_000, seed=seed), math.exp(2), math.inf)
    assert Var(LogNormal(0, 1)).check(seed=1)
    with pytest.raises(NoSimulatedAnswer, match="no variance"):
        E(Pareto(1.3, 1)).simulate(paths=10_000, seed=1)


def test_a_rare_payoff_is_judged_by_all_its_paths():
    question = E(maximum(Z - 4, 0))
    assert question.check(paths=20_000_000, seed=1)
    assert "a few paths" in repr(question.simulate(paths=300_000, seed=1))


def test_a_sample_that_never_varied_says_so():
    answer = E(maximum(Z - 7, 0)).simulate(paths=1000, seed=1)
    assert answer.value == 0 and "same value" in answer.doubt
    assert E(Z).simulate(paths=1000, seed=1).doubt is None


def test_an_event_that_no_path_meets_is_no_fault_of_the_answer():
    check = E(Z + 10**10 * Bernoulli(1e-10)).check(seed=1, paths=10_000)
    assert check.verdict == "inconclusive" and "too rare" in check.reason


@pytest.mark.parametrize(("question", "wrong"), [(Quantile(Binomial(9, 0.5), 0.6), 4), (P(Z > 4), -0.001)])
def test_a_value_that_the_sample_rules_out(question, wrong):
    assert compared(question.simulate(paths=2000, seed=1), wrong, 0, "it")[0] == DISAGREE


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        (E(Z), {"paths": 10**18}, "many days"),
        (E(Z), {"within": 1e-300}, "many days"),
        (Quantile(Z, 0.5), {"paths": 10**9}, "keeps every value"),
    ],
)
def test_an_endless_run_is_refused_before_it_starts(question, options, cause):
    with pytest.raises(NoSimulatedAnswer, match=cause):
        question.simulate(**options)


@pytest.mark.parametrize(("paths", "is_repeated"), [(100, True), (100_000, False)])
def test_an_unsteady_error_bar_calls_for_the_second_run_sooner(paths, is_repeated):
    answer = E(Z).simulate(paths=paths, seed=1)
    assert answer.estimate.wobble == pytest.approx(math.sqrt(3 / paths) / 2, rel=0.3)
    _, reason = compared(answer, answer.value + 2.8 * answer.error, 0, "it")
    assert reason.startswith("the simulation lies 2.8") != is_repeated
