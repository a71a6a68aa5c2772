"""The jobs that `loops.py` and `peers.py` time, written in procs. Each takes a seed, and builds its model afresh."""

from fractions import Fraction

import numpy as np
import sympy
from racing import REPEATS, Estimate, long_run_mean_of, mean_of
from sizes import ruin_matrix

from procs import (
    IID,
    Bernoulli,
    Branching,
    Brownian,
    Diffusion,
    E,
    GeometricBrownian,
    Gibbs,
    Hawkes,
    Heston,
    MarkovChain,
    MetropolisHastings,
    P,
    Poisson,
    Queue,
    RandomWalk,
    ReactionNetwork,
    RenewalProcess,
    Uniform,
    Weibull,
    first,
    minimum,
)

RANDOM = np.random.default_rng(2)
DENSE = RANDOM.dirichlet(np.ones(100), size=100)
FAULTS, HOURS = RANDOM.poisson(6, 10_000).astype(float), RANDOM.uniform(1, 20, 10_000).round(1)
DOSES = RANDOM.normal(size=1000)
CURED = (RANDOM.random(1000) < 1 / (1 + np.exp(0.5 - DOSES))).astype(float)

# A gene whose protein pairs up, and as a pair represses the gene.
GENE_START = {"G": 1, "B": 0, "M": 0, "A": 0, "D": 0}
GENE_REACTIONS = {
    "G -> G + M": 4,
    "B -> B + M": 0.2,
    "M -> 0": 0.5,
    "M -> M + A": 5,
    "A -> 0": 0.2,
    "2 A -> D": 0.02,
    "D -> 2 A": 0.5,
    "D -> 0": 0.05,
    "G + D -> B": 0.1,
    "B -> G + D": 1,
}


def rational_rows(states):
    counts = RANDOM.integers(1, 10, (states + REPEATS, states))
    totals = counts.sum(axis=1).tolist()
    return [[Fraction(count, total) for count in row] for row, total in zip(counts.tolist(), totals, strict=True)]


RATIONAL_ROWS = rational_rows(100)
FLOAT_ROWS = RANDOM.dirichlet(np.ones(2000), size=2000 + REPEATS)


def square(rows, seed):
    """Each seed has a matrix of its own, so that no side can answer from a cache."""
    return rows[seed : seed + len(rows[0])]


def chance_of_a_win(seed):
    return Fraction(49 + 2 * seed, 100)


def simulated(question, paths, seed):
    answer = question.simulate(paths=paths, seed=seed, workers=1)
    return Estimate(float(answer), answer.error)


def ruin(seed):
    X = RandomWalk(p=0.49, start=50)
    return simulated(P(X[X.hits(0, 100)] == 100), 40_000, seed)


def dense_chain(seed):
    return simulated(E(MarkovChain(DENSE, start=0).integral()[1000]), 20_000, seed)


def stored_paths(seed):
    return mean_of(Brownian().sample(until=1, dt=0.001, paths=30_000, seed=seed, workers=1).values[:, -1] ** 2)


def after_euler_steps(drift, seed):
    """The mean square at time 10, after 1,000 steps."""
    X = Diffusion(drift, volatility=1, start=0)
    return mean_of(X.sample(times=[10], dt=0.01, paths=25_000, seed=seed, workers=1).final ** 2)


def double_well(seed):
    return after_euler_steps("x - x**3", seed)


def sine_drift(seed):
    return after_euler_steps("cos(t) - sin(x)", seed)


def epidemic(seed):
    X = ReactionNetwork({"S + I -> 2 I": 0.003, "I -> R": 1}, start={"S": 995, "I": 5, "R": 0})
    return simulated(E(X.R[30]), 12_000, seed)


def gene_network(seed):
    return simulated(E(ReactionNetwork(GENE_REACTIONS, start=GENE_START).A[20]), 8000, seed)


def bimodal_sampler():
    return MetropolisHastings(log_target="-(x**2 - 1)**2", proposal="Normal(x, 1)", start=0)


def many_chains(seed):
    return simulated(E(bimodal_sampler()[1000] ** 2), 10_000, seed)


def long_chain(seed):
    return long_run_mean_of(bimodal_sampler().sample(until=5_000_000, seed=seed, workers=1).values ** 2)


def darts(seed):
    return simulated(P(Uniform(0, 1) ** 2 + Uniform(0, 1) ** 2 < 1), 80_000_000, seed)


def lindley_queue(seed):
    wait = MarkovChain(update="max(x + Uniform(0, 1.6) - Exponential(1), 0)", start=0)
    return simulated(E(wait[1000]), 30_000, seed)


def walk_in_a_disc(seed):
    X = RandomWalk(dim=2)
    return simulated(E(first(X.x1**2 + X.x2**2 >= 900)), 60_000, seed)


def wright_fisher(seed):
    X = MarkovChain(update="Binomial(200, x/200)", start=60)
    return simulated(E(X.hits(0, 200)), 15_000, seed)


def branching(seed):
    return simulated(E(Branching(Poisson(1.05), start=10)[50]), 100_000, seed)


def autoregression(seed):
    return simulated(E(MarkovChain(update="0.9*x + Normal(0, 1)", start=0)[1000] ** 2), 40_000, seed)


def failure_rates(size):
    conditionals = {"r": "Gamma(2 + faults, hours + b)", "b": "Gamma(1 + 2*len(faults), 1 + sum(r))"}
    return Gibbs(conditionals, start={"r": [1] * size, "b": 1}).subs(faults=FAULTS[:size], hours=HOURS[:size])


def gibbs_15(seed):
    return simulated(E(failure_rates(15).b[200]), 5000, seed)


def gibbs_10000(seed):
    return long_run_mean_of(failure_rates(10_000).b.sample(until=500, paths=4, seed=seed, workers=1).values)


def logistic(seed):
    X = MetropolisHastings(
        log_target="sum(cured*(a + b*dose) - log(1 + exp(a + b*dose))) - (a**2 + b**2)/200",
        proposal={"a": "Normal(a, 0.1)", "b": "Normal(b, 0.1)"},
        start={"a": 0, "b": 1},
    ).subs(cured=CURED, dose=DOSES)
    return long_run_mean_of(X.b.sample(until=5000, paths=4, seed=seed, workers=1).values)


def asian_option(seed):
    """On the mean price over a year, in 250 steps."""
    average = GeometricBrownian(drift=0.05, volatility=0.2, start=100).integral()
    final = average.sample(times=[1], dt=0.004, paths=100_000, seed=seed, workers=1).final
    return mean_of(np.maximum(final - 100, 0))


def many_servers(seed):
    return simulated(E(Queue(arrival=4, service=1, servers=5)[100]), 25_000, seed)


def chain_binomial(seed):
    update = {"n": "Binomial(S, 1 - exp(-0.3*I/1000))", "S": "S - n", "I": "I + n - Binomial(I, 0.1)"}
    return simulated(E(MarkovChain(update=update, start={"S": 990, "I": 10}).S[100]), 20_000, seed)


def large_population(seed):
    return simulated(E(MarkovChain(update="Binomial(10000, 0.001 + 0.998*x/10000)", start=3000)[200]), 20_000, seed)


def gamma_queue(seed):
    return simulated(E(MarkovChain(update="max(x + Gamma(2.5, 3) - Exponential(1), 0)", start=0)[500]), 20_000, seed)


def soft_spring(seed):
    X = MarkovChain(update="x - 0.1*atan(x) + 0.3*(1 + x**2)**0.2*Normal(0, 1)", start=0)
    return simulated(E(X[500] ** 2), 30_000, seed)


def heavy_tailed_time(seed):
    return simulated(E(minimum(RandomWalk(start=3).hits(0), 100_000)), 50_000, seed)


def short_paths(seed):
    return simulated(P(RandomWalk()[5] > 1), 10_000_000, seed)


def coin_pattern(seed):
    return simulated(E(IID(Bernoulli(0.5)).sees([1, 0, 1, 1, 0, 1, 1, 1])), 200_000, seed)


def barrier(seed):
    X = Diffusion("x - x**3", volatility=0.7, start=-1)
    return mean_of(X.stop(X.hits(0)).sample(times=[5], dt=0.005, paths=40_000, seed=seed, workers=1).final)


def jump_diffusion(seed):
    X = Diffusion("-x", volatility=0.5, start=0, moves=[("x + Normal(0.5, 1)", 1)])
    return mean_of(X.sample(times=[5], dt=0.01, paths=30_000, seed=seed, workers=1).final)


def heston(seed):
    X = Heston(drift=0.03, reversion=2, mean=0.04, volatility=0.3, correlation=-0.7, start={"S": 100, "V": 0.04})
    return mean_of(X.S.sample(times=[1], dt=0.004, paths=30_000, seed=seed, workers=1).final)


def hawkes(seed):
    return simulated(E(Hawkes(baseline=1, jump=0.8, decay=1.2)[100]), 30_000, seed)


def renewals(seed):
    return simulated(E(RenewalProcess(Weibull(2, 1))[200]), 100_000, seed)


def long_queue(seed):
    return long_run_mean_of(Queue(arrival=0.8, service=1).sample(until=2_000_000, seed=seed, workers=1).values[0])


def rational_law(seed):
    share = MarkovChain(square(RATIONAL_ROWS, seed)).stationary().pmf(0)
    assert share.is_Rational
    return Estimate(float(share))


def float_law(seed):
    return Estimate(float(MarkovChain(square(FLOAT_ROWS, seed)).stationary().pmf(0)))


def passage_time(seed):
    return Estimate(float(E(MarkovChain(square(FLOAT_ROWS, seed), start=1).hits(0)).numeric()))


def exact_ruin(p, goal):
    """From half way. It is given as a matrix, so the closed form for walks cannot be used."""
    X = ruin_matrix(p, goal)
    return P(X[X.hits(0, goal)] == goal).exact()


def rational_ruin(seed):
    return Estimate(float(exact_ruin(chance_of_a_win(seed), 100)))


def long_rational_ruin(seed):
    return Estimate(float(exact_ruin(chance_of_a_win(seed), 2000)))


def symbolic_ruin(seed):
    p = sympy.Symbol(f"p{seed}")
    return Estimate(float(exact_ruin(p, 100).subs(p, chance_of_a_win(seed))))


def grid(_):
    X = RandomWalk(dim=2)
    return Estimate(float(E(first((abs(X.x1) >= 100) | (abs(X.x2) >= 100))).numeric()))
