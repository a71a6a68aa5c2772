"""Large and textbook jobs, each in a fresh process: seconds once warm, and peak memory. Each result is checked.

python tests/benchmarks/sizes.py [NAME...]
"""

import resource
import subprocess
import sys
import time
from fractions import Fraction

import numpy as np
import sympy
from scipy.stats import poisson

from procs import ContinuousMarkovChain, Diffusion, E, MarkovChain, P, PoissonProcess, RandomWalk, first, oo


def ruin_matrix(p, goal):
    rows = {k: {k - 1: 1 - p, k + 1: p} for k in range(1, goal)}
    return MarkovChain(rows, states=range(goal + 1), absorbing=[0, goal], start=goal // 2)


def textbook_ruin(size):
    X = RandomWalk(p="p", start=f"a{size}")
    formula = E(X.hits(0, "c")).exact()
    assert formula.subs({sympy.Symbol("p"): sympy.S.Half, sympy.Symbol(f"a{size}"): 3, sympy.Symbol("c"): 10}) == 21


def rational_ruin(goal):
    """As a matrix, so that the closed form for walks cannot be used."""
    X = ruin_matrix(Fraction(49, 100), goal)
    chance = P(X[X.hits(0, goal)] == goal).exact()
    assert (chance.p, chance.q) == (49 ** (goal // 2), 49 ** (goal // 2) + 51 ** (goal // 2))


def symbolic_ruin(goal):
    p = sympy.Symbol("p")
    X = ruin_matrix(p, goal)
    formula = P(X[X.hits(0, goal)] == goal).exact()
    assert formula.subs(p, sympy.Rational(1, 3)) == sympy.Rational(1, 1 + 2 ** (goal // 2))


def hitting_on_a_line(states):
    X = MarkovChain(moves=[("x + 1", 0.5), ("max(x - 1, 0)", 0.5)], start=0)
    assert abs(float(E(X.hits(states)).numeric()) / (states * (states + 1)) - 1) < 1e-8


def hitting_on_a_square(half):
    X = RandomWalk(dim=2)
    answer = E(first((abs(X.x1) >= half) | (abs(X.x2) >= half))).numeric()
    assert abs(float(answer) / half**2 - 1.1787) < 0.01 and answer.error < 1e-6 * float(answer)


def hitting_in_a_cube(half):
    X = RandomWalk(dim=3)
    answer = E(first((abs(X.x1) >= half) | (abs(X.x2) >= half) | (abs(X.x3) >= half))).numeric()
    assert abs(float(answer) / half**2 - 1.349) < 0.02 and answer.error < 1e-6 * float(answer)


def stationary_on_a_square(side):
    """Two reflected walks that take turns: the law is a product of geometric ones."""
    moves = [({name: f"min({name} + 1, {side - 1})"}, 0.249) for name in "ab"]
    moves += [({name: f"max({name} - 1, 0)"}, 0.251) for name in "ab"]
    weights = (0.249 / 0.251) ** np.arange(side)
    X = MarkovChain(moves=moves, start={"a": 0, "b": 0})
    answer = E((X.a[oo] + X.b[oo]) / 2).numeric()
    assert abs(float(answer) - weights @ np.arange(side) / weights.sum()) <= answer.error + 1e-9


def stationary_on_a_line(states):
    X = MarkovChain(moves=[("x + 1", f"1 - x/{states}"), ("x - 1", "rest")], start=0)
    assert abs(float(X.stationary().variance()) / (states / 4) - 1) < 1e-3


def barrier_on_a_grid(horizon):
    answer = P(Diffusion("x - x**3", 0.7, -1).hits(0) <= horizon).solve()
    assert answer.error < 1e-3 * float(answer)


def barrier_by_simulation(digits):
    question = P(Diffusion("x - x**3", 0.7, -1).hits(0) <= 2)
    reference = float(question.numeric())
    answer = question.simulate(within=reference * 10.0**-digits)
    assert abs(float(answer) - reference) < 5 * answer.error


def transient_law(side):
    """Two independent infinite-server queues, capped far above their means, so that each is all but Poisson."""
    moves = [({name: f"{name} + 1"}, f"{side // 2} if {name} < {side - 1} else 0") for name in "ab"]
    X = ContinuousMarkovChain(moves=[*moves, *(({name: f"{name} - 1"}, name) for name in "ab")], start={"a": 0, "b": 0})
    mean = side // 2 * (1 - np.exp(-2))
    answer = P(X.a[2] + X.b[2] <= 2 * int(mean)).numeric()
    assert abs(float(answer) - poisson.cdf(2 * int(mean), 2 * mean)) < 1e-3


def one_long_path(events):
    paths = PoissonProcess(1).sample(until=events, seed=1)
    assert abs(len(paths.times[0]) - events) < 6 * events**0.5


# Each job, a small size to warm it up with, and the size that is timed.
JOBS = {
    "textbook-ruin": (textbook_ruin, 1, 2),
    "rational-ruin": (rational_ruin, 10, 10_000),
    "symbolic-ruin": (symbolic_ruin, 10, 100),
    "hitting-line": (hitting_on_a_line, 100, 1_000_000),
    "hitting-square": (hitting_on_a_square, 20, 500),
    "hitting-cube": (hitting_in_a_cube, 8, 50),
    "stationary-square": (stationary_on_a_square, 20, 1000),
    "stationary-line": (stationary_on_a_line, 100, 1_000_000),
    "barrier-grid": (barrier_on_a_grid, 1, 2),
    "barrier-simulated": (barrier_by_simulation, 1, 2),
    "transient": (transient_law, 40, 317),
    "long-path": (one_long_path, 1000, 10_000_000),
}

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(max(subprocess.run([sys.executable, __file__, name]).returncode for name in sys.argv[1:] or JOBS))
    job, small, large = JOBS[sys.argv[1]]
    job(small)
    began = time.perf_counter()
    job(large)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{sys.argv[1]:<20} {time.perf_counter() - began:6.2f} s {peak:5.2f} GB", flush=True)
