"""procs against other libraries, which go in an environment of their own. From the project's root:

    python -m venv ../peers-env && ../peers-env/bin/pip install -e . -r tests/benchmarks/rivals/requirements.txt
    ../peers-env/bin/python tests/benchmarks/peers.py [NAME...]

Each side of a row runs in a fresh process, on one core. Its first run warms it, and the least processor time of three
more counts, or of one if that takes over two seconds. The exit status is 1 if a side fails or results differ.
"""

import argparse
import importlib
import multiprocessing
import signal
import sys

from racing import REPEATS, timed, use_one_core

SLOW_SECONDS = 2

# Each job of `jobs.py`, and the files in `rivals` that have a function of the same name.
ROWS = {
    "ruin": ["jax"],
    "dense_chain": ["jax", "quantecon", "deeptime"],
    "stored_paths": ["jax"],
    "double_well": ["jax", "diffrax"],
    "sine_drift": ["jax", "diffrax"],
    "asian_option": ["jax"],
    "epidemic": ["rebop"],
    "gene_network": ["rebop"],
    "many_chains": ["jax", "blackjax"],
    "long_chain": ["jax", "blackjax"],
    "logistic": ["blackjax"],
    "darts": ["jax"],
    "rational_law": ["sympy", "stormpy"],
    "rational_ruin": ["sympy", "stormpy"],
    "long_rational_ruin": ["stormpy"],
    "symbolic_ruin": ["sympy", "stormpy"],
    "float_law": ["deeptime", "quantecon"],
    "passage_time": ["deeptime"],
    "grid": ["deeptime", "stormpy"],
}


def compete(module, name, limit, reports):
    """Report the seconds and result of each run, or the name of a missing library."""
    try:
        work = getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        reports.put(error.name)
        return
    for seed in range(1 + REPEATS):
        signal.setitimer(signal.ITIMER_PROF, limit)  # its signal ends the process, even inside compiled code
        seconds, result = timed(work, seed)
        reports.put((seconds, result))
        if seed and seconds > SLOW_SECONDS:
            return


def measure(module, name, limit):
    """The best seconds and each run's result; or None, and why there are none."""
    context = multiprocessing.get_context("spawn")
    reports, runs = context.SimpleQueue(), []
    process = context.Process(target=compete, args=(module, name, limit, reports))
    process.start()
    process.join()
    while not reports.empty():
        runs.append(reports.get())
    if process.exitcode not in (0, -signal.SIGPROF):
        return None, "FAILED"
    if not runs:
        return None, f"over {limit:g} s"
    if isinstance(runs[0], str):
        return None, f"{runs[0]} is not installed"
    return min(seconds for seconds, _ in runs), [result for _, result in runs]


def race(name, limit):
    """Print a line for each side, and return whether all is well."""
    own, expected = measure("jobs", name, limit)
    if own is None:
        print(f"{name:19} {'procs':10} {expected}", flush=True)
        return False
    print(f"{name:19} {'procs':10} {own:7.3f}", flush=True)
    is_sound = True
    for peer in ROWS[name]:
        seconds, found = measure(f"rivals.by_{peer}", name, limit)
        if seconds is None:
            line = found
            is_sound &= found != "FAILED"
        else:
            pairs = zip(found, expected, strict=False)  # a slow side makes fewer runs
            faults = [f"DISAGREE: {a} against {b}" for a, b in pairs if not a.agrees_with(b)]
            line = f"{seconds:7.3f} {seconds / own:7.2f}  {faults[0] if faults else 'agree'}"
            is_sound &= not faults
        print(f"{'':19} {peer:10} {line}", flush=True)
    return is_sound


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=" ".join(ROWS))
    parser.add_argument("--limit", type=float, default=20, help="processor seconds allowed for one run (20)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; the rows are {' '.join(ROWS)}")
    use_one_core()
    print(f"{'':30} seconds   ratio")
    verdicts = [race(name, options.limit) for name in options.names or ROWS]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
