"""What a user waits for in a new process, in processor seconds, and the memory that a long simulation takes.

python tests/benchmarks/waiting.py

The processes keep their bytecode and Numba's cache in an empty folder, so the first one meets a fresh installation.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from racing import REPEATS

RUIN = "from procs import *; X = RandomWalk(p='p', start='a'); win = P(X[X.hits(0, 'c')] == 'c'); "
CHECK = RUIN + "assert win.subs(p=0.49, a=10, c=20).check(seed=1); "
LOADED = "import sys; assert not {'numba', 'scipy', 'matplotlib', 'pandas'} & set(sys.modules)"
KERNELS = "from procs.compiling import jit; print(len(jit._generated))"
PEAK = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
SPEC = """
[model.X]
type = "RandomWalk"
p = {p}
start = 10

[[question]]
ask = "E(X.hits(0, {goal}))"
"""


def run(code, environment):
    """The processor seconds of a new interpreter, and the last word that it prints."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout.split()[-1:]


def figures(folder):
    """Each name, with what was measured and its limit."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba"), "PYTHONPYCACHEPREFIX": str(folder / "bytes")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def seconds(code):
        return min(run(code, environment)[0] for _ in range(REPEATS))

    def printed(code):
        return int(run(code, environment)[1][0])

    yield "seconds for the first check after installing", run(CHECK, environment)[0], 20
    yield "seconds to import", seconds("import procs; " + LOADED), 0.5
    yield "seconds for an exact formula", seconds(RUIN + "win.exact(); " + LOADED), 1
    yield "seconds for a check", seconds(CHECK), 2.5

    sweep = "win.subs(a=10).sweep(p=[0.4, 0.45, 0.5, 0.6], c=[20, 30, 40], method='simulated', paths=1000); "
    yield "kernels for a sweep of 12 points", printed(RUIN + sweep + KERNELS), 1
    specs = folder / "specs"
    specs.mkdir()
    for k in range(12):
        (specs / f"{k}.toml").write_text(SPEC.format(p=(40 + k) / 100, goal=20 + k))
    command = f"from procs.cli.commands import app; app(['check', {str(specs)!r}], standalone_mode=False); "
    yield "kernels for a folder of 12 specs", printed(command + KERNELS), 1

    few, many = (printed(f"{RUIN}win.subs(p=0.4, a=2, c=4).simulate(paths={n}); {PEAK}") for n in (10**6, 10**8))
    yield "peak memory for 100 million paths, over that for one million", many / few, 1.1


if __name__ == "__main__":
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, measured, limit in figures(Path(scratch)):
            print(f"{name:62}{measured:7.3g}   limit {limit}", "MISSED" * (measured > limit), flush=True)
            missed |= measured > limit
    sys.exit(missed)
