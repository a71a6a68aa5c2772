import math

import numpy as np
import pytest
import sympy
from scipy import stats

from procs import (
    IID,
    Branching,
    Brownian,
    Categorical,
    Cov,
    Diffusion,
    E,
    Exponential,
    NoExactAnswer,
    Normal,
    P,
    PoissonProcess,
    Quantile,
    RandomWalk,
    Var,
    exp,
    maximum,
    oo,
)

Phi, pmf = stats.norm.cdf, stats.poisson.pmf
B = Brownian()
D = Brownian(drift=0.5, volatility=2, start=1)
OU = Diffusion(drift="2*(1 - x)", volatility=3, start=4)
GBM = Diffusion(drift="0.05*x", volatility="0.2*x", start=100)
N, M = PoissonProcess(3), PoissonProcess(0.5)
COIN = IID(Categorical({"H": 0.5, "T": 0.5}))

KNOWN = {
    "normal law": (lambda: P(D[3] <= 2), stats.norm(2.5, 2 * math.sqrt(3)).cdf(2)),
    "normal interval": (lambda: P(D[4].between(-1, 5)), Phi(0.5) - Phi(-1)),
    "normal quantile": (lambda: Quantile(D[4], 0.975), stats.norm(3, 4).ppf(0.975)),
    "far tail": (lambda: P(B[1] > 12), stats.norm.sf(12)),
    "combination of times": (lambda: P(B[1] + 2 * B[3] > 1), stats.norm(0, math.sqrt(17)).sf(1)),
    "quadrant": (lambda: P((B[1] > 0) & (B[2] > 0)), 3 / 8),
    "fourth moment": (lambda: E(D[2] ** 4), stats.norm(2, math.sqrt(8)).moment(4)),
    "given the past": (lambda: P(D[5] > 4, given=D[1] == 3), stats.norm(5, 4).sf(4)),
    "given the future": (lambda: P(D[1] <= 0, given=D[4] == 9), stats.norm(3, math.sqrt(3)).cdf(0)),
    "given both": (lambda: Var(B[2], given=(B[1] == 1) & (B[5] == 0)), 3 / 4),
    "given a sign": (lambda: E(B[2], given=B[1] > 0), math.sqrt(2 / math.pi)),
    "integral": (lambda: Cov(B.integral()[2], B[1]), 3 / 2),
    "reverting law": (
        lambda: P(OU[1] > 2),
        stats.norm(1 + 3 * math.exp(-2), 1.5 * math.sqrt(1 - math.exp(-4))).sf(2),
    ),
    "reverting covariance": (lambda: Cov(OU[1], OU[3]), 9 / 4 * (math.exp(-4) - math.exp(-8))),
    "lognormal mean": (lambda: E(exp(D[1])), math.exp(3.5)),
    "call option": (lambda: E(maximum(GBM[1] - 100, 0)), 100 * math.exp(0.05) * Phi(0.35) - 100 * Phi(0.15)),
    "normal steps": (lambda: P(RandomWalk(step=Normal(1, 2))[9] < 0), Phi(-1.5)),
    "exit side": (lambda: P(B[B.exits(-1, 3)] == 3), 1 / 4),
    "exit time": (lambda: E(B.exits(-1, 3)), 3),
    "exit side with drift": (lambda: P(D[D.exits(0, 3)] == 3), math.expm1(-1 / 4) / math.expm1(-3 / 4)),
    "exit time with drift": (lambda: E(D.exits(0, 3)), 2 * (3 * math.expm1(-1 / 4) / math.expm1(-3 / 4) - 1)),
    "passage": (lambda: P(B.hits(-2) <= 3), stats.levy(scale=4).cdf(3)),
    "passage with drift": (lambda: P(D.hits(4) <= 5), stats.invgauss(6 / 2.25, scale=2.25).cdf(5)),
    "passage against the drift": (lambda: P(D.hits(-1) < oo), math.exp(-1 / 2)),
    "endless wait": (lambda: E(B.hits(1)), math.inf),
    "maximum": (lambda: P(B.running_max()[4] < 1), stats.halfnorm(scale=2).cdf(1)),
    "count": (lambda: P(N[1.5] >= 4), stats.poisson.sf(3, 4.5)),
    "joint counts": (lambda: P((N[1] == 2) & (N[2.5] == 6)), pmf(2, 3) * pmf(4, 4.5)),
    "counts out of order": (lambda: P((N[1] == 3) & (N[2] == 2)), 0),
    "overlapping windows": (
        lambda: P((N[2] == 3) & (N[3] - N[1] == 2)),
        sum(pmf(k, 3) * pmf(3 - k, 3) * pmf(2 - k, 3) for k in range(3)),
    ),
    "count given the future": (lambda: P(N[1] == 2, given=N[4] == 7), stats.binom.pmf(2, 7, 1 / 4)),
    "count given the past": (lambda: E(N[4], given=N[1] == 7), 16),
    "covariance of counts": (lambda: Cov(N[2], N[5]), 6),
    "merged counts": (lambda: P(N[2] == 4, given=(N + M)[2] == 5), stats.binom.pmf(4, 5, 6 / 7)),
    "varying rate": (lambda: P(PoissonProcess("2*t")[3] == 7), pmf(7, 9)),
    "random rate": (lambda: P(PoissonProcess(Exponential(1))[2] == 3), stats.nbinom.pmf(3, 1, 1 / 3)),
    "arrival": (lambda: P(N.arrival(4) > 2), stats.gamma(4, scale=1 / 3).sf(2)),
    "mean arrival": (lambda: E(N.arrival(4)), 4 / 3),
    "variance of an arrival": (lambda: Var(N.arrival(4)), 4 / 9),
    "arrival given a count": (lambda: P(N.arrival(2) <= 1, given=N[4] == 5), stats.beta(2, 4).cdf(1 / 4)),
    "race of arrivals": (lambda: P(N.arrival(2) < M.arrival(1)), (6 / 7) ** 2),
    "wait for HTH": (lambda: E(COIN.sees("HTH")), 10),
    "Penney's game": (lambda: P(COIN.sees("THH") < COIN.sees("HHT")), 3 / 4),
    "mean generation": (lambda: E(Branching([(0, 0.25), (2, 0.75)])[5]), 1.5**5),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_value(name):
    question, truth = KNOWN[name]
    value = question().exact()
    assert not value.has(sympy.Float, sympy.Sum, sympy.Integral)
    assert float(value.evalf(50)) == pytest.approx(truth, rel=1e-11, abs=0)


def test_conditioning_is_the_schur_complement():
    times = np.array([1, 0.5, 2, 3])
    covariance = 9 / 4 * (np.exp(-2 * abs(times[:, None] - times)) - np.exp(-2 * (times[:, None] + times)))
    means, weights = 1 + 3 * np.exp(-2 * times), np.linalg.solve(covariance[1:, 1:], covariance[0, 1:])
    seen = (OU[0.5] == 2) & (OU[2] == -1) & (OU[3] == 5)
    assert float(E(OU[1], given=seen).exact()) == pytest.approx(means[0] + weights @ ([2, -1, 5] - means[1:]))
    assert float(Var(OU[1], given=seen).exact()) == pytest.approx(covariance[0, 0] - weights @ covariance[0, 1:])


def test_times_of_unknown_order():
    question = Cov(B["s"], B["t"])
    assert question.exact(assume="s < t") == sympy.Symbol("s")
    assert [question.exact().subs({"s": s, "t": 2}) for s in (1, 2, 3)] == [1, 2, 2]


def test_exit_formula_has_its_driftless_branch():
    X = Brownian(drift="m", start="a")
    formula = P(X[X.exits(0, "b")] == "b").exact().subs({"a": 1, "b": 3})
    assert formula.subs("m", 0) == sympy.Rational(1, 3)
    assert float(formula.subs("m", -1)) == pytest.approx(math.expm1(2) / math.expm1(6))


def test_a_refusal_says_what_to_call():
    with pytest.raises(NoExactAnswer, match=r"simulate|numeric|solve"):
        E(Diffusion(drift="sin(x) - x**3", volatility=1, start=1)[1]).exact()
