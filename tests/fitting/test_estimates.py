"""Each estimate against a likelihood that is written out afresh from SciPy's densities, or against a closed form."""

import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import linalg, optimize, special, stats

from procs import (
    Bessel,
    BirthDeath,
    Brownian,
    ContinuousMarkovChain,
    CoxIngersollRoss,
    DataError,
    E,
    GeometricBrownian,
    Hawkes,
    MarkovChain,
    ModelError,
    OrnsteinUhlenbeck,
    P,
    PoissonProcess,
    ProcsWarning,
    RenewalProcess,
    Weibull,
)
from procs.fitting.diffusions import _log_scaled_bessel
from tests.fitting import simulated
from tests.tolerances import SIGMAS


def assert_is_the_top(fit, log_likelihood):
    """The same height, no higher point nearby, and standard errors from the same curvature."""
    point, errors = (np.array(list(part.values())) for part in (fit.estimates, fit.standard_errors))

    def depth(shift):
        return -log_likelihood(*(point + errors * shift))

    assert -depth(0) == pytest.approx(fit.log_likelihood, abs=1e-6)
    assert (
        np.abs(optimize.minimize(depth, np.full(len(point), 0.1), method="BFGS", options={"eps": 1e-5}).x).max() < 1e-3
    )
    steps = 0.01 * np.eye(len(point))
    bends = [[depth(a + b) - depth(a - b) - depth(b - a) + depth(-a - b) for a in steps] for b in steps]
    assert np.diag(np.linalg.inv(np.array(bends) / 4e-4)) == pytest.approx(1, abs=5e-3)


def ou_density(x, y, t, reversion, mean, volatility):
    kept = np.exp(-reversion * t)
    return stats.norm.logpdf(y, mean + (x - mean) * kept, volatility * np.sqrt((1 - kept**2) / (2 * reversion)))


def cir_density(x, y, t, reversion, mean, volatility):
    scale = volatility**2 * (1 - np.exp(-reversion * t)) / (4 * reversion)
    return stats.ncx2.logpdf(y, 4 * reversion * mean / volatility**2, x * np.exp(-reversion * t) / scale, scale=scale)


DENSITIES = {
    Brownian: lambda x, y, t, drift, volatility: stats.norm.logpdf(y, x + drift * t, volatility * np.sqrt(t)),
    GeometricBrownian: lambda x, y, t, drift, volatility: stats.lognorm.logpdf(
        y, volatility * np.sqrt(t), scale=x * np.exp((drift - volatility**2 / 2) * t)
    ),
    OrnsteinUhlenbeck: ou_density,
    CoxIngersollRoss: cir_density,
    Bessel: lambda x, y, t, dim: stats.ncx2.logpdf(y**2, dim, x**2 / t, scale=t) + np.log(2 * y),
}


@pytest.mark.parametrize("kind", DENSITIES, ids=lambda kind: kind.__name__)
@pytest.mark.parametrize("truth", [(0.8, 3, 0.6), (0.8, 3, 0.05), (2, 0.5, 1.6)], ids=["usual", "calm", "near 0"])
def test_diffusions_at_uneven_times(kind, truth):
    times, values = simulated.cox_ingersoll_ross(np.random.default_rng(1), *truth)
    values = values + 2 * (kind is Bessel)
    density = DENSITIES[kind]
    fit = kind.fit(values, times=times).fitted
    assert_is_the_top(fit, lambda *point: density(values[:-1], values[1:], np.diff(times), *point).sum())


@pytest.mark.parametrize(("scale", "shift", "dt"), [(1, 0, 0.25), (1e-6, 0, 1e4), (1e3, 1e8, 1e-5)])
def test_ornstein_uhlenbeck_at_even_times_is_a_regression(scale, shift, dt):
    values = simulated.ornstein_uhlenbeck(np.random.default_rng(2), 0.8, 3, 0.6)[1] * scale + shift
    line = stats.linregress(values[:-1] - shift, values[1:] - shift)
    reversion, misses = (
        -math.log(line.slope) / dt,
        values[1:] - shift - line.intercept - line.slope * (values[:-1] - shift),
    )
    volatility = math.sqrt(np.mean(misses**2) * 2 * reversion / (1 - line.slope**2))
    truth = {"reversion": reversion, "mean": shift + line.intercept / (1 - line.slope), "volatility": volatility}
    assert OrnsteinUhlenbeck.fit(values, dt=dt).fitted.estimates == pytest.approx(truth, rel=1e-7)


@pytest.mark.parametrize("order", [-0.9, 0, 3.5, 150, 400])
def test_the_bessel_function_in_every_range(order):
    points = np.geomspace(1e-8, 1e8, 60)
    points = points[special.ive(order, points) > 1e-290]
    assert _log_scaled_bessel(order, points) == pytest.approx(np.log(special.ive(order, points)), abs=1e-8)


LAWS = {
    "Exponential": lambda rate: stats.expon(scale=1 / rate),
    "Gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "Weibull": lambda shape, scale: stats.weibull_min(shape, scale=scale),
    "LogNormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
}


@pytest.mark.parametrize("law", LAWS)
def test_renewal_gaps_and_the_wait_after_the_last(law):
    times = np.cumsum(np.random.default_rng(3).gamma(2, 5, 80))
    process = RenewalProcess.fit(times, law=law, until=times[-1] + 30)
    assert_is_the_top(
        process.fitted, lambda *point: LAWS[law](*point).logpdf(np.diff(times)).sum() + LAWS[law](*point).logsf(30)
    )
    assert float(E(process.arrival(1))) == pytest.approx(LAWS[law](*process.fitted.estimates.values()).mean())


@pytest.mark.parametrize("law", ["Gamma", "Weibull", "LogNormal"])
def test_gaps_that_are_nearly_equal(law):
    gaps = np.random.default_rng(3).normal(100, 0.1, 300)
    fit = RenewalProcess.fit(gaps, gaps=True, law=law).fitted
    family = LAWS[law](1, 1).dist
    assert fit.log_likelihood == pytest.approx(family.logpdf(gaps, *family.fit(gaps, floc=0)).sum(), abs=1e-4)


def test_a_gap_of_nothing_is_only_known_to_be_short():
    gaps = np.array([3, 0, 1, 7, 2, 0, 4, 1, 9])
    with pytest.warns(ProcsWarning, match="gaps of 0"):
        fit = RenewalProcess.fit(gaps, gaps=True, law=Weibull).fitted
    assert_is_the_top(
        fit, lambda *point: LAWS["Weibull"](*point).logpdf(gaps[gaps > 0]).sum() + 2 * LAWS["Weibull"](*point).logcdf(1)
    )


def test_poisson_counts():
    counts = [3, 0, 1, 4, 0, 2]
    assert_is_the_top(
        PoissonProcess.fit(counts, counts=True).fitted, lambda rate: stats.poisson.logpmf(counts, rate).sum()
    )


@pytest.mark.parametrize("watch", [{}, {"since": 0, "until": 130}], ids=["from the first event", "a given watch"])
def test_hawkes_against_the_double_sum(watch):
    random = np.random.default_rng(4)
    paths = [simulated.hawkes(random, 0.5, 1.2, 2, until=120).round(2) for _ in range(2)]
    assert any(np.any(np.diff(times) == 0) for times in paths), "some events are to share a time"

    def of_one(times, baseline, jump, decay):
        ages, since, until = times[:, None] - times, watch.get("since", times[0]), watch.get("until", times[-1])
        rates = baseline + jump * (np.exp(-decay * np.abs(ages)) * (ages > 0)).sum(axis=1)
        total = baseline * (until - since) + jump / decay * (1 - np.exp(-decay * (until - times))).sum()
        return np.log(rates[0 if watch else 1 :]).sum() - total

    assert_is_the_top(Hawkes.fit(paths, **watch).fitted, lambda *point: sum(of_one(times, *point) for times in paths))


def test_events_that_do_not_cluster():
    with pytest.warns(ProcsWarning, match="do not cluster"):
        fit = Hawkes.fit(np.arange(50) + np.sin(np.arange(50)) / 10, since=-0.5, until=49.5).fitted
    assert (fit.estimates["baseline"], fit.estimates["jump"]) == (1, 0) and math.isnan(fit.standard_errors["decay"])


def test_a_chain_has_exact_probabilities():
    chain = MarkovChain.fit("aabababbbaa", start="a")
    assert P(chain[1] == "b").exact() == F(3, 5) and P(chain[2] == "a").exact() == F(13, 25)
    assert chain.fitted.standard_errors["a", "b"] == pytest.approx(math.sqrt(0.6 * 0.4 / 5))
    assert chain.fitted.log_likelihood == pytest.approx(2 * (3 * math.log(0.6) + 2 * math.log(0.4)))
    assert chain.fitted.aic == pytest.approx(4 - 2 * chain.fitted.log_likelihood)
    assert ("a", "c") not in chain.fitted.estimates


def test_many_states():
    path = np.random.default_rng(5).permutation(np.tile(np.arange(3500), 2))
    fit = MarkovChain.fit(np.append(path, path[0])).fitted
    assert fit.observations == 7000 and fit.estimates[path[0], path[1]] in (0.5, 1)


@pytest.mark.parametrize(("kind", "options"), [(MarkovChain, {}), (ContinuousMarkovChain, {"times": [0, 1, 2, 4]})])
def test_a_state_that_was_never_left_is_named(kind, options):
    with pytest.raises(DataError, match=r'"gone".*absorbing='):
        kind.fit(["a", "b", "a", "gone"], **options)
    assert kind.fit(["a", "b", "a", "gone"], absorbing="gone", **options).absorbing_states() == ["gone"]
    with pytest.warns(ProcsWarning, match='"gone" is never left'):
        kind.fit(["a", "b", "gone", "gone"], **options)
    with pytest.warns(ProcsWarning, match='leaves "b"'):
        assert kind.fit(["a", "b", "a", "b"], absorbing=["b"], **options).absorbing_states() == ["b"]


@pytest.mark.parametrize(
    "rates", [[[0, 1, 0.3], [0.5, 0, 0.5], [1, 0.4, 0]], [[0, 1, 0], [0, 0, 1], [0, 0, 0]]], ids=["round", "in a line"]
)
def test_snapshots_against_the_matrix_exponential(rates):
    random = np.random.default_rng(6)
    looks = [simulated.snapshots(random, np.array(rates, float), 4) for _ in range(150)]
    absorbing = None if any(rates[2]) else 2
    with pytest.warns(ProcsWarning, match="snapshots=False"):
        fit = ContinuousMarkovChain.fit(looks, absorbing=absorbing).fitted
    gaps = np.concatenate([np.diff(times) for times, _ in looks])
    origins, targets = (np.concatenate([states[part] for _, states in looks]) for part in (np.s_[:-1], np.s_[1:]))

    def log_likelihood(*point):
        generator = np.zeros((3, 3))
        generator[tuple(np.transpose(list(fit.estimates)))] = point
        steps = linalg.expm(gaps[:, None, None] * (generator - np.diag(generator.sum(axis=1))))
        return np.log(steps[np.arange(len(gaps)), origins, targets]).sum()

    assert_is_the_top(fit, log_likelihood)


def test_even_snapshots_of_two_states_have_a_closed_form():
    path = "aaabbaaaabbbbaaaaabbbaaa"
    there, back = 3 / 14, 3 / 9
    pace = -math.log(1 - there - back) / (there + back) / 2
    fit = ContinuousMarkovChain.fit(path, dt=2).fitted
    assert list(fit.estimates.values()) == pytest.approx([there * pace, back * pace], rel=1e-5)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda: OrnsteinUhlenbeck.fit(1.1 ** np.arange(40) + np.sin(np.arange(40))), "no pull"),
        (lambda: OrnsteinUhlenbeck.fit((-1) ** np.arange(40) + np.sin(np.arange(40)) / 3), "too fast"),
        (lambda: OrnsteinUhlenbeck.fit([2] * 9), "no randomness"),
        (lambda: Brownian.fit(np.arange(9) / 10), "no randomness"),
        (lambda: Brownian.fit([1, 3]), "three steps"),
        (lambda: GeometricBrownian.fit([1, 2, 0, 3, 2]), "item 3: .*above 0"),
        (lambda: RenewalProcess.fit(range(9)), "two different gaps"),
        (lambda: RenewalProcess.fit([1, 2, 4], law="Weibul"), "Did you mean 'Weibull'"),
        (lambda: Hawkes.fit([1, 2, 4]), "more than five"),
        (lambda: ContinuousMarkovChain.fit("abab"), "times="),
        (lambda: ContinuousMarkovChain.fit("ab" * 20, dt=1), "too far apart"),
        (lambda: BirthDeath.fit([0, 1, 0], times=[0, 1, 2]), r"ContinuousMarkovChain\.fit"),
    ],
)
def test_what_the_data_does_not_settle_is_refused(fit, cause):
    with pytest.raises(ModelError, match=cause):
        fit()


def test_a_fitted_process_is_an_ordinary_one():
    process = Brownian.fit([0, 3, 2, 5, 4], dt=0.5)
    assert E(process[3]).exact() == 10
    assert repr(process) == "<Brownian fitted to 4 steps: drift 2.0 ± 2.0, volatility 2.8 ± 1.0>"
    assert pickle.loads(pickle.dumps(process)).fitted.estimates == process.fitted.estimates
    assert not hasattr(Brownian(), "fitted") and not hasattr(process.starting_at(0), "fitted")


@pytest.mark.parametrize(
    ("process", "extent", "truth"),
    [
        (MarkovChain([[0.7, 0.3], [0.4, 0.6]], start=0), {"until": 50}, {(0, 1): 0.3, (1, 0): 0.4}),
        (ContinuousMarkovChain([[0, 1], [3, 0]], start=0), {"until": 5}, {(0, 1): 1, (1, 0): 3}),
        (PoissonProcess(2), {"until": 0.5}, {"rate": 2}),
        (Brownian(1, 2).stop(5), {"dt": 0.5, "until": 10}, {"drift": 1, "volatility": 2}),
    ],
)
def test_sampled_paths_give_back_their_process(process, extent, truth):
    kind = type(process) if hasattr(process, "fit") else Brownian
    fit = kind.fit(process.sample(paths=400, seed=1, **extent)).fitted
    for name, value in truth.items():
        assert abs(fit.estimates[name] - value) < SIGMAS * fit.standard_errors[name] < value / 2
