"""procs against code written by hand: `python tests/benchmarks/loops.py [NAME...]`.

Each function in `by_hand/` does the job of the same name in `jobs.py`. Both sides run warm, on one core, in turns, and
the least processor time of three runs counts. A ratio above 1 means that procs is faster. The exit status is 1 if
results differ.
"""

import argparse
import statistics
import sys

import jobs
from by_hand import diffusions, jumps, sampling, solvers, steps  # noqa: F401 - importing enters their loops
from by_hand.entering import LOOPS
from racing import REPEATS, timed, use_one_core

RIVALS = LOOPS | {"rational_law": solvers.rational_law, "grid": solvers.grid}


def race(name):
    """Print one row. Return the ratio, and whether the results agreed in every round."""
    sides = getattr(jobs, name), RIVALS[name]
    rounds = [[timed(side, seed) for side in sides] for seed in range(1 + REPEATS)]
    own, by_hand = (min(seconds for seconds, _ in runs[1:]) for runs in zip(*rounds, strict=True))
    faults = [f"  DISAGREE: {a} against {b}" for (_, a), (_, b) in rounds if not a.agrees_with(b)]
    print(f"{name:18} {own:7.3f} {by_hand:8.3f} {by_hand / own:6.2f}", *faults[:1], flush=True)
    return by_hand / own, not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=" ".join(RIVALS))
    names = parser.parse_args().names or list(RIVALS)
    if unknown := set(names) - set(RIVALS):
        parser.error(f"there is no row {min(unknown)}; the rows are {' '.join(RIVALS)}")
    use_one_core()
    print(f"{'seconds':18} {'procs':>7} {'by hand':>8} {'ratio':>6}")
    results = {name: race(name) for name in names}
    if ratios := [ratio for name, (ratio, _) in results.items() if name in LOOPS]:
        print(f"geometric mean against the Numba loops: {statistics.geometric_mean(ratios):.2f}")
    return not all(agreed for _, agreed in results.values())


if __name__ == "__main__":
    sys.exit(main())
