"""procs against code written by hand: `python tests/benchmarks/loops.py [NAME...]`.

Each function here does the job of the same name in `jobs.py`. Both sides run warm, on one core, in turns, and the least
processor time of three runs counts. A ratio above 1 means that procs is faster. The exit status is 1 if results differ.
"""

import argparse
import math
import statistics
import sys

import flint
import jobs
import numba
import numpy as np
from racing import REPEATS, Estimate, long_run_mean_of, mean_of, share_of, timed, use_one_core
from scipy import sparse
from scipy.sparse.linalg import spsolve

compiled = numba.njit(fastmath=True, error_model="numpy")
LOOPS = {}


def loop(summary, *arguments, name=None):
    """Enter a Numba loop in the race. It is called with a generator and `arguments`; `summary` makes its estimate."""

    def enter(function):
        fast = compiled(function)
        LOOPS[name or function.__name__] = lambda seed: summary(
            fast(np.random.Generator(np.random.SFC64(seed)), *arguments)
        )
        return function

    return enter


@loop(mean_of, 40_000)
def ruin(random, paths):
    won = np.empty(paths)
    for path in range(paths):
        fortune = 50
        while fortune != 0 and fortune != 100:
            fortune += 1 if random.random() < 0.49 else -1
        won[path] = fortune == 100
    return won


@compiled
def alias_table(probabilities):
    """Each column is topped up to the mean height from one that is taller."""
    size = len(probabilities)
    height, alias = probabilities * size, np.arange(size)
    short = list(np.flatnonzero(height < 1))
    for tall in np.flatnonzero(height >= 1):
        while short and height[tall] >= 1:
            column = short.pop()
            alias[column] = tall
            height[tall] -= 1 - height[column]
        if height[tall] < 1:
            short.append(tall)
    return height, alias


@loop(mean_of, 20_000, jobs.DENSE)
def dense_chain(random, paths, matrix):
    size = len(matrix)
    height, alias = np.empty((size, size)), np.empty((size, size), np.uint8)
    for row in range(size):
        height[row], alias[row] = alias_table(matrix[row])
    totals = np.empty(paths)
    for path in range(paths):
        state, total = np.uint8(0), 0
        for _ in range(1000):
            total += state
            spot = random.random() * size
            column = np.uint8(spot)
            choices = (alias[state, column], column)  # indexing avoids a branch that cannot be predicted
            state = choices[int(spot - column < height[state, column])]
        totals[path] = total
    return totals


@compiled
def fill_with_brownian_paths(random, values):
    for path in values:
        x = path[0] = 0.0
        for step in range(1, len(path)):
            x += math.sqrt(0.001) * random.standard_normal()
            path[step] = x


def stored_paths(seed):
    values = np.empty((30_000, 1001))  # NumPy asks for huge pages, and Numba's allocator does not
    fill_with_brownian_paths(np.random.Generator(np.random.SFC64(seed)), values)
    return mean_of(values[:, -1] ** 2)


LOOPS["stored_paths"] = stored_paths


@loop(mean_of, 25_000)
def double_well(random, paths):
    squares = np.empty(paths)
    for path in range(paths):
        x = 0.0
        for _ in range(1000):
            x += 0.01 * x * (1 - x * x) + 0.1 * random.standard_normal()
        squares[path] = x * x
    return squares


@loop(mean_of, 25_000)
def sine_drift(random, paths):
    """Time is the outer loop, so the forcing is computed once a step, and no sine waits for the one before."""
    x = np.zeros(paths)
    for step in range(1000):
        forcing = math.cos(0.01 * step)
        for path in range(paths):
            x[path] += 0.01 * (forcing - math.sin(x[path])) + 0.1 * random.standard_normal()
    return x * x


@loop(mean_of, 12_000)
def epidemic(random, paths):
    recovered = np.empty(paths)
    for path in range(paths):
        healthy, ill, clock = 995, 5, 0.0
        while ill:
            per_case = 0.003 * healthy + 1
            clock += random.standard_exponential() / (per_case * ill)
            if clock > 30:
                break
            is_infection = random.random() * per_case > 1
            healthy -= is_infection
            ill += 1 if is_infection else -1
        recovered[path] = 1000 - healthy - ill
    return recovered


@loop(mean_of, 8000)
def gene_network(random, paths):
    """Gillespie's direct method, with the commonest reactions tested first."""
    proteins = np.empty(paths)
    for path in range(paths):
        g, m, a, d, clock = 1, 0, 0, 0, 0.0
        while True:
            translate = 5.0 * m
            pair = translate + 0.01 * a * (a - 1)
            part = pair + 0.5 * d
            lose_a = part + 0.2 * a
            lose_m = lose_a + 0.5 * m
            transcribe = lose_m + 0.2 + 3.8 * g
            lose_d = transcribe + 0.05 * d
            total = lose_d + (0.1 * d if g else 1.0)
            clock += random.standard_exponential() / total
            if clock > 20:
                break
            spot = random.random() * total
            if spot < translate:
                a += 1
            elif spot < pair:
                a, d = a - 2, d + 1
            elif spot < part:
                a, d = a + 2, d - 1
            elif spot < lose_a:
                a -= 1
            elif spot < lose_m:
                m -= 1
            elif spot < transcribe:
                m += 1
            elif spot < lose_d:
                d -= 1
            else:
                g, d = 1 - g, d + 1 - 2 * g
        proteins[path] = a
    return proteins


@compiled
def metropolis_step(random, x, energy):
    """An exponential draw stands for −log of a uniform one, so the step needs no logarithm."""
    y = x + random.standard_normal()
    proposed = (y * y - 1) ** 2
    return (y, proposed) if proposed - energy < random.standard_exponential() else (x, energy)


@loop(mean_of, 10_000)
def many_chains(random, chains):
    squares = np.empty(chains)
    for chain in range(chains):
        x, energy = 0.0, 1.0
        for _ in range(1000):
            x, energy = metropolis_step(random, x, energy)
        squares[chain] = x * x
    return squares


@loop(lambda trace: long_run_mean_of(trace**2), 5_000_000)
def long_chain(random, steps):
    trace = np.empty(steps)
    x, energy = 0.0, 1.0
    for step in range(steps):
        x, energy = metropolis_step(random, x, energy)
        trace[step] = x
    return trace


@loop(lambda counts: share_of(*counts), 80_000_000)
def darts(random, throws):
    inside = 0
    for _ in range(throws):
        x, y = random.random(), random.random()
        inside += x * x + y * y < 1
    return inside, throws


@loop(mean_of, 30_000)
def lindley_queue(random, paths):
    waits = np.empty(paths)
    for path in range(paths):
        wait = 0.0
        for _ in range(1000):
            wait = max(wait + 1.6 * random.random() - random.standard_exponential(), 0.0)
        waits[path] = wait
    return waits


@loop(mean_of, 60_000)
def walk_in_a_disc(random, paths):
    east, north = np.array([1, -1, 0, 0]), np.array([0, 0, 1, -1])
    times = np.empty(paths)
    for path in range(paths):
        x = y = steps = 0
        while x * x + y * y < 900:
            way = np.uint8(4 * random.random())
            x, y, steps = x + east[way], y + north[way], steps + 1
        times[path] = steps
    return times


@loop(mean_of, 15_000)
def wright_fisher(random, paths):
    times = np.empty(paths)
    for path in range(paths):
        copies, generations = 60, 0
        while 0 < copies < 200:
            copies, generations = random.binomial(200, copies / 200), generations + 1
        times[path] = generations
    return times


@loop(mean_of, 100_000)
def branching(random, paths):
    """A generation is one draw, since a sum of Poisson variables is Poisson."""
    sizes = np.empty(paths)
    for path in range(paths):
        size = 10
        for _ in range(50):
            size = random.poisson(1.05 * size)
            if not size:
                break
        sizes[path] = size
    return sizes


@loop(mean_of, 40_000)
def autoregression(random, paths):
    squares = np.empty(paths)
    for path in range(paths):
        x = 0.0
        for _ in range(1000):
            x = 0.9 * x + random.standard_normal()
        squares[path] = x * x
    return squares


@loop(long_run_mean_of, 4, 500, jobs.FAULTS, jobs.HOURS, name="gibbs_10000")
@loop(lambda traces: mean_of(traces[:, -1]), 5000, 200, jobs.FAULTS[:15], jobs.HOURS[:15], name="gibbs_15")
def gibbs(random, chains, sweeps, faults, hours):
    traces, rates = np.empty((chains, sweeps)), np.empty(len(faults))
    for chain in range(chains):
        b = 1.0
        for sweep in range(sweeps):
            for k in range(len(rates)):
                rates[k] = random.standard_gamma(2 + faults[k]) / (hours[k] + b)
            b = traces[chain, sweep] = random.standard_gamma(1.0 + 2 * len(rates)) / (1 + rates.sum())
    return traces


@compiled
def log_posterior(a, b, cured, doses):
    total = -(a * a + b * b) / 200
    for k in range(len(doses)):
        log_odds = a + b * doses[k]
        total += cured[k] * log_odds - math.log(1 + math.exp(log_odds))
    return total


@loop(long_run_mean_of, 4, 5000, jobs.CURED, jobs.DOSES)
def logistic(random, chains, steps, cured, doses):
    traces = np.empty((chains, steps))
    for chain in range(chains):
        a, b, height = 0.0, 1.0, log_posterior(0.0, 1.0, cured, doses)
        for step in range(steps):
            new_a, new_b = random.normal(a, 0.1), random.normal(b, 0.1)
            proposed = log_posterior(new_a, new_b, cured, doses)
            if height - proposed < random.standard_exponential():
                a, b, height = new_a, new_b, proposed
            traces[chain, step] = b
    return traces


@loop(mean_of, 100_000)
def asian_option(random, paths):
    """Exact steps of the price, and the trapezium rule for its mean."""
    payoffs = np.empty(paths)
    for path in range(paths):
        growth, price, total = 0.0, 1.0, 0.5
        for _ in range(250):
            growth += (0.05 - 0.2**2 / 2) * 0.004 + 0.2 * math.sqrt(0.004) * random.standard_normal()
            price = math.exp(growth)
            total += price
        payoffs[path] = max(100 * (total - price / 2) / 250 - 100, 0.0)
    return payoffs


@loop(mean_of, 25_000)
def many_servers(random, paths):
    lengths = np.empty(paths)
    for path in range(paths):
        present, clock = 0, random.standard_exponential() / 4
        while clock <= 100:
            present += 1 if random.random() * (4 + min(present, 5)) < 4 else -1
            clock += random.standard_exponential() / (4 + min(present, 5))
        lengths[path] = present
    return lengths


def rational_law(seed):
    """π(P − I) = 0 and Σπ = 1. Dividing each unknown by its row's denominator leaves small whole coefficients."""
    rows = jobs.square(jobs.RATIONAL_ROWS, seed)
    scales = [math.lcm(*(p.denominator for p in row)) for row in rows]
    whole = [[p.numerator * scale // p.denominator for p in row] for row, scale in zip(rows, scales, strict=True)]
    for k, row in enumerate(whole):
        row[k] -= scales[k]
        row[0] = scales[k]
    law = flint.fmpz_mat(whole).transpose().solve(flint.fmpz_mat([[int(k == 0)] for k in range(len(rows))]))
    return Estimate(float(law[0, 0] * scales[0]))


def grid(_):
    """The discrete Poisson equation, in the ordering that suits a symmetric matrix."""
    line = sparse.diags_array([-0.25, 0.5, -0.25], offsets=[-1, 0, 1], shape=(199, 199))
    times = spsolve(sparse.kronsum(line, line, "csc"), np.ones(199**2), permc_spec="MMD_AT_PLUS_A")
    return Estimate(times.reshape(199, 199)[99, 99])


RIVALS = LOOPS | {"rational_law": rational_law, "grid": grid}


def race(name):
    """Print one row. Return the ratio, and whether the results agreed in every round."""
    sides = getattr(jobs, name), RIVALS[name]
    rounds = [[timed(side, seed) for side in sides] for seed in range(1 + REPEATS)]
    own, by_hand = (min(seconds for seconds, _ in runs[1:]) for runs in zip(*rounds, strict=True))
    faults = [f"  DISAGREE: {a} against {b}" for (_, a), (_, b) in rounds if not a.agrees_with(b)]
    print(f"{name:16} {own:7.3f} {by_hand:8.3f} {by_hand / own:6.2f}", *faults[:1], flush=True)
    return by_hand / own, not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=" ".join(RIVALS))
    names = parser.parse_args().names or list(RIVALS)
    if unknown := set(names) - set(RIVALS):
        parser.error(f"there is no row {min(unknown)}; the rows are {' '.join(RIVALS)}")
    use_one_core()
    print(f"{'seconds':16} {'procs':>7} {'by hand':>8} {'ratio':>6}")
    results = {name: race(name) for name in names}
    if ratios := [ratio for name, (ratio, _) in results.items() if name in LOOPS]:
        print(f"geometric mean against the Numba loops: {statistics.geometric_mean(ratios):.2f}")
    return not all(agreed for _, agreed in results.values())


if __name__ == "__main__":
    sys.exit(main())
