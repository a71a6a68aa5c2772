"""Statistical assertions. Each fails on correct code about once in a million seeds."""

import math

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-6
SIGMAS = stats.norm.isf(FALSE_ALARM / 2)  # 4.9


def assert_near(answer, truth, largest_error=None):
    """`largest_error` keeps a uselessly wide error bar from passing. By default it is 2% of the truth, plus 0.01."""
    truth = float(truth)
    assert answer.method == "simulated"
    assert answer.error <= (0.01 + 0.02 * abs(truth) if largest_error is None else largest_error)
    assert abs(answer.value - truth) <= SIGMAS * answer.error + 1e-12, f"{answer!r}, but the truth is {truth}"


def assert_mean(values, truth):
    values = np.asarray(values, float)
    error = values.std(ddof=1) / math.sqrt(values.size)
    assert abs(values.mean() - float(truth)) <= SIGMAS * error, f"{values.mean()} ± {error}, but the truth is {truth}"


def assert_share(hits, chance):
    """An exact binomial test of an array of truth values."""
    hits = np.asarray(hits)
    test = stats.binomtest(int(hits.sum()), hits.size, float(chance))
    assert test.pvalue > FALSE_ALARM, f"a share of {hits.mean()}, but the truth is {chance}"


def assert_counts(counts, chances):
    """Pearson's test. An outcome of chance 0 must never come."""
    counts, chances = np.asarray(counts), np.asarray(chances, float)
    assert not counts[chances == 0].any()
    expected = counts.sum() * chances[chances > 0]
    assert expected.min() >= 20, "too few draws for the chi-squared approximation"
    statistic = ((counts[chances > 0] - expected) ** 2 / expected).sum()
    assert stats.chi2.sf(statistic, len(expected) - 1) > FALSE_ALARM, f"counts {counts}, expected {expected}"


def assert_fits(values, law):
    """Pearson's test against a frozen scipy law, in cells that get finer towards both tails."""
    values = np.ravel(values)
    tails = [level for level in (1e-4, 1e-3, 1e-2) if level * len(values) >= 50]
    edges = np.unique(law.ppf([*tails, *np.linspace(0.04, 0.96, 24), *(1 - level for level in tails)]))
    edges = edges[law.sf(edges) * len(values) >= 20]
    chances = np.diff([0, *law.cdf(edges), 1])
    assert_counts(np.bincount(np.searchsorted(edges, values), minlength=len(chances)), chances)
