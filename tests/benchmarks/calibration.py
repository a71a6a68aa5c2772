"""How often a 95% interval holds the truth, and how often `check` is right, over many seeds.

python tests/benchmarks/calibration.py [--seeds 1000] [--planted 200] [WORD ...]

A word picks the cases whose kind or name contains it. Each truth is a textbook formula or comes from SciPy.
"""

import argparse
import collections
import math
import statistics
import sys
from typing import Any, NamedTuple
from unittest import mock

from scipy import stats

from procs import (
    Binomial,
    Brownian,
    Corr,
    Diffusion,
    E,
    Exponential,
    GeometricBrownian,
    MarkovChain,
    MetropolisHastings,
    Normal,
    NoSimulatedAnswer,
    P,
    Pareto,
    Poisson,
    PoissonProcess,
    Quantile,
    Queue,
    RandomWalk,
    Uniform,
    Var,
    exp,
    maximum,
    oo,
    sqrt,
)
from procs.language.checks import AGREE, DISAGREE, INCONCLUSIVE, compared
from procs.simulation.settling import settling

LEAST_COVERAGE = 0.93
PLANTED_ERRORS = 7
SEEDS_TO_A_TRIAL = 20


class Case(NamedTuple):
    kind: str
    name: str
    question: Any
    truth: float
    options: dict[str, float]

    def answers(self, seeds):
        """Those that are not refused."""
        for seed in range(seeds):
            try:
                yield self.question.simulate(seed=seed, workers=1, **self.options)
            except NoSimulatedAnswer:
                continue

    def is_covered(self, answer):
        low, high = answer.interval()
        return low <= self.truth <= high


def case(kind, name, question, truth, **options):
    return Case(kind, name, question, float(truth), options)


def call(strike):
    """The mean of max(Z − strike, 0)."""
    return normal.pdf(strike) - strike * normal.sf(strike)


normal = stats.norm
Z, X, U, B = Normal(), Exponential(1), Uniform(), Brownian()
WALK = RandomWalk(p=0.4, start=2)
END = WALK.hits(0, 4)
PRICE = GeometricBrownian(0.02, 0.2, start=1)  # its logarithm has no drift
TANH = Diffusion("tanh(x)", 1, start=0)  # at time t, an even mixture of N(t, t) and N(−t, t)
SINH = Diffusion("x/2", "sqrt(1 + x**2)", start=0)  # sinh of a Brownian motion
QUICK, SLOW = (MarkovChain(update=f"{a}*x + Normal(0, 1)", start=30) for a in (0.9, 0.99))
SAMPLER = MetropolisHastings("exp(-x**2/2)", "Normal(x, 1)", start=0)

CASES = [
    case("probability", "gambler's ruin", P(WALK[END] == 4), 4 / 13, paths=1000),
    case("probability", "Z > 3.2, with 2.7 hits on average", P(Z > 3.2), normal.sf(3.2), paths=4000),
    case("probability", "X > 3 given X > 2", P(X > 3, given=X > 2), math.exp(-1), paths=2000),
    case("mean", "length of the game", E(END), 50 / 13, paths=4000),
    case("mean", "Z", E(Z), 0, paths=5),
    case("mean", "exp(Z)", E(exp(Z)), math.exp(0.5), paths=100),
    case("mean", "exp(2·Z)", E(exp(2 * Z)), math.exp(2), paths=3000),
    case("mean", "max(Z − 3, 0), with 13 hits on average", E(maximum(Z - 3, 0)), call(3), paths=10_000),
    case("mean", "Pareto of shape 2.5", E(Pareto(2.5, 1)), 5 / 3, paths=1000),
    case("mean", "variance of X", Var(X), 1, paths=200),
    case("mean", "standard deviation of X", sqrt(Var(X)), 1, paths=5000),
    case("ratio", "mean of X given X > 2", E(X, given=X > 2), 3, paths=2000),
    case("ratio", "E(X) / E(X + U)", E(X) / E(X + U), 2 / 3, paths=2000),
    case("ratio", "P(Z > 3) / P(Z > 1)", P(Z > 3) / P(Z > 1), normal.sf(3) / normal.sf(1), paths=3000),
    case("ratio", "correlation of X and X + Z", Corr(X, X + Z), math.sqrt(0.5), paths=2000),
    case("quantile", "median of Z", Quantile(Z, 0.5), 0, paths=2000),
    case("quantile", "99% of X", Quantile(X, 0.99), math.log(100), paths=5000),
    case("quantile", "90% of Poisson(100)", Quantile(Poisson(100), 0.9), stats.poisson.ppf(0.9, 100), paths=1000),
    case("quantile", "median of Binomial(5, 1/2), a tie", Quantile(Binomial(5, 0.5), 0.5), 2, paths=1000),
    case("barrier", "a price reaches 1.2", P(PRICE.hits(1.2) <= 1), 2 * normal.sf(math.log(1.2) / 0.2), paths=4000),
    case("barrier", "mean Brownian maximum", E(B.running_max()[2]), math.sqrt(4 / math.pi), paths=4000),
    case("barrier", "mean time to leave (−1, 2)", E(B.exits(-1, 2)), 2, paths=4000),
    case("stepped", "drift tanh x", E(TANH[2] ** 2), 6, paths=4000),
    case("stepped", "volatility √(1 + x²)", P(SINH[1] > 1), normal.sf(math.asinh(1)), paths=10_000),
    case("thinned", "arrivals at rate 1 + sin t", E(PoissonProcess("1 + sin(t)")[2]), 3 - math.cos(2), paths=4000),
    case("long run", "90% of an autoregression", Quantile(QUICK[oo], 0.9), normal.ppf(0.9) / math.sqrt(0.19), paths=8),
    case("long run", "variance along one slow chain", Var(SLOW[oo]), 1 / (1 - 0.99**2), paths=1, steps=60_000),
    case("long run", "length of a queue at load 0.8", E(Queue(0.8, 1)[oo]), 4, paths=16),
    case("long run", "Metropolis, above 3", P(SAMPLER[oo] > 3), normal.sf(3), paths=64),
    case("within=", "gambler's ruin", P(WALK[END] == 4), 4 / 13, within=0.004),
    case("within=", "exp(Z)", E(exp(Z)), math.exp(0.5), within=0.02),
    case("within=", "max(Z − 3.5, 0)", E(maximum(Z - 3.5, 0)), call(3.5), within=3e-5),
    case("within=", "drift tanh x", E(TANH[2] ** 2), 6, within=0.1),
]


def verdicts(answers, value):
    return collections.Counter(compared(answer, value(answer), 0, "the value")[0] for answer in answers)


def planted_verdicts(one, answers, error=None):
    """On values that are off by seven standard errors, up and down in turn. By default each run's own error counts."""
    return verdicts(answers, lambda answer: one.truth + PLANTED_ERRORS * (error or answer.error) * (-1) ** answer.seed)


def sharing_trials():
    """The trial that finds a burn-in is nine tenths of a small long run's work, so neighbouring seeds share one."""
    trials = {}

    def shared(variables, world, options, work):
        key = (tuple(variables), options.seed // SEEDS_TO_A_TRIAL)
        if key not in trials:
            trials[key] = settling(variables, world, options, work)
        return trials[key]

    return mock.patch("procs.simulation.long_run.settling", shared)


def row(one, seeds, planted):
    """Its cells, and whether the case keeps the promises."""
    answers = list(one.answers(seeds))
    covered = statistics.fmean(map(one.is_covered, answers))
    right = verdicts(answers, lambda _: one.truth)
    typical = statistics.median(answer.error for answer in answers)
    size = ", ".join(f"{name}={value:g}" for name, value in one.options.items())
    cells = [one.kind, one.name, f"`{size}`", seeds - len(answers), right[DISAGREE]]
    shares = [covered, right[INCONCLUSIVE] / len(answers)]
    for error in (None, typical):
        wrong = planted_verdicts(one, answers[:planted], error)
        shares += [wrong[DISAGREE] / wrong.total(), wrong[AGREE] / wrong.total()]
    return [*cells, *(f"{round(100 * share, 1):g}" for share in shares)], covered >= LEAST_COVERAGE and not right[
        DISAGREE
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--planted", type=int, default=200, help="how many of the seeds also meet a planted error")
    options, missed = parser.parse_args(), False
    print("| Kind | Case | Size | Refused | False alarms | Covered | Inconclusive | Caught | Passed | By the median |")
    for one in CASES:
        if not options.words or any(word in f"{one.kind} {one.name}" for word in options.words):
            with sharing_trials():
                cells, is_sound = row(one, options.seeds, options.planted)
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            missed |= not is_sound
    return missed


if __name__ == "__main__":
    sys.exit(main())
