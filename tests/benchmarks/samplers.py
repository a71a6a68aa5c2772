"""Each law's `sample` against NumPy's `Generator`, in CPU time: `python tests/benchmarks/samplers.py [NAME …]`.

The target is a ratio of 1 or more for every law. CPU time counts every thread, so more cores are no help.
"""

import sys
import time

import numpy as np

import procs

SIZE, REPEATS = 4_000_000, 3
COVARIANCE = [[4, 1, 0], [1, 2, 0.5], [0, 0.5, 1]]

# Our law and its arguments, then NumPy's method and its arguments.
CASES = [
    ("Uniform", (2, 5), "uniform", (2, 5)),
    ("Normal", (1, 2), "normal", (1, 2)),
    ("Exponential", (2,), "exponential", (0.5,)),
    ("LogNormal", (0, 1), "lognormal", (0, 1)),
    ("Gamma", (0.3, 1), "gamma", (0.3,)),
    ("Gamma", (3, 1), "gamma", (3,)),
    ("Gamma", (7.3, 1), "gamma", (7.3,)),
    ("ChiSquared", (20,), "chisquare", (20,)),
    ("Beta", (2.2, 5.1), "beta", (2.2, 5.1)),
    ("Beta", (0.3, 0.4), "beta", (0.3, 0.4)),
    ("Beta", (0.01, 0.02), "beta", (0.01, 0.02)),
    ("StudentT", (5,), "standard_t", (5,)),
    ("FisherF", (11, 30), "f", (11, 30)),
    ("Cauchy", (0, 1), "standard_cauchy", ()),
    ("Pareto", (3, 1), "pareto", (3,)),
    ("Weibull", (1.7, 1), "weibull", (1.7,)),
    ("Bernoulli", (0.3,), "binomial", (1, 0.3)),
    ("Binomial", (20, 0.3), "binomial", (20, 0.3)),
    ("Binomial", (1000, 0.4), "binomial", (1000, 0.4)),
    ("Binomial", (10**9, 0.4), "binomial", (10**9, 0.4)),
    ("Geometric", (0.4,), "geometric", (0.4,)),
    ("NegativeBinomial", (5, 0.3), "negative_binomial", (5, 0.3)),
    ("Hypergeometric", (50, 20, 5), "hypergeometric", (20, 30, 5)),
    ("Hypergeometric", (10**8, 10**7, 10**7), "hypergeometric", (10**7, 9 * 10**7, 10**7)),
    ("Poisson", (0.5,), "poisson", (0.5,)),
    ("Poisson", (40,), "poisson", (40,)),
    ("Poisson", (10**9,), "poisson", (10**9,)),
    ("DiscreteUniform", (1, 6), "integers", (1, 7)),
    ("Categorical", ({0: 0.5, 1: 0.3, 2: 0.2},), "choice", (3,)),
    ("Multinomial", (100, [0.1, 0.2, 0.3, 0.4]), "multinomial", (100, [0.1, 0.2, 0.3, 0.4])),
    ("Dirichlet", ([2.2, 3, 1.1],), "dirichlet", ([2.2, 3, 1.1],)),
    ("MultivariateNormal", ([0, 1, 2], COVARIANCE), "multivariate_normal", ([0, 1, 2], COVARIANCE)),
]


def seconds(work):
    times = []
    for _ in range(REPEATS):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def main(names):
    generator, slowest = np.random.default_rng(1), np.inf
    print(f"{'law':58} {'procs':>8} {'NumPy':>8}  (nanoseconds a draw)")
    for name, arguments, method, theirs in CASES:
        if not names or name in names:
            law, draw = getattr(procs, name)(*arguments), getattr(generator, method)
            keywords = {"p": list(arguments[0].values())} if name == "Categorical" else {}
            law.sample(10, seed=1)
            own = seconds(lambda law=law: law.sample(SIZE, seed=1))
            other = seconds(lambda draw=draw, theirs=theirs, keywords=keywords: draw(*theirs, size=SIZE, **keywords))
            slowest = min(slowest, other / own)
            print(
                f"{name + str(arguments):58.58} {own / SIZE * 1e9:8.1f} {other / SIZE * 1e9:8.1f}  {other / own:5.2f}×"
            )
    return slowest >= 1


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
