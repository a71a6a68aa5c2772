"""Plant one fault at a time in a copy of the source, and see that the tests near it fail.

python tests/benchmarks/planted_faults.py [WORD ...]

A word picks the faults whose file or name contains it.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
TESTS_FAILED = 1  # pytest's exit status


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str
    tests: str  # arguments for pytest


EXITS, SAMPLERS = "exact/methods/exits.py", "simulation/compiled/samplers.py"
ON_EXITS = "tests/exact/test_exits.py tests/exact/test_gamblers_ruin.py tests/exact/test_closed_forms.py"
ON_SAMPLERS, ON_INTERVALS = "tests/simulation/test_samplers.py -k ", "tests/simulation/test_calibration.py"

FAULTS = [
    Fault("no 2 in the scale", EXITS, "-2 * self.drift / self.variance", "-self.drift / self.variance", ON_EXITS),
    Fault(
        "no 1/2 in Itô's term", EXITS, "self.variance / 2 * f.diff(_X, 2)", "self.variance * f.diff(_X, 2)", ON_EXITS
    ),
    Fault("no binomial in a moment", EXITS, "math.comb(j, k) * self.after_step", "self.after_step", ON_EXITS),
    Fault("the rate of steps ignored", EXITS, " / (self.rate or 1)", "", ON_EXITS),
    Fault("no lazy step in a transform", EXITS, "(1 - stay) ** 2 - 4", "1 - 4", ON_EXITS),
    Fault("the wrong wave kept", EXITS, "return values[0] * falling", "return values[0] * rising", ON_EXITS),
    Fault("escapes count for nothing", EXITS, "else never * chance", "else S.Zero", ON_EXITS),
    Fault("a gamma's centre is off", SAMPLERS, "centre = shape - 1 / 3", "centre = shape - 0.3", ON_SAMPLERS + "gamma"),
    Fault("a gamma's quick test is lax", SAMPLERS, "* 108 * centre", "* 216 * centre", ON_SAMPLERS + "gamma"),
    Fault("the box is too high", SAMPLERS, "0.92 * b - 4.2", "0.92 * b - 3.2", ON_SAMPLERS + "box"),
    Fault("the hat is too low", SAMPLERS, "2.83 * b + 5.1", "2.73 * b + 5.1", ON_SAMPLERS + "quick_tests"),
    Fault("the search is cut short", SAMPLERS, "weight > 1e-20", "weight > 1e-5", ON_SAMPLERS + "poisson"),
    Fault("the ratio's box is narrow", SAMPLERS, " + 3 - math.sqrt(12 / math.e)", "", ON_SAMPLERS + "hypergeometric"),
    Fault("no allowance for skewness", "simulation/tails.py", " + 5 * skew_squared", " * 0", ON_INTERVALS),
    Fault("one reach for a quantile", "simulation/tails.py", "[1.959, 2.575, 3]", "[3, 3, 3]", ON_INTERVALS),
    Fault("a check that is slow to suspect", "language/checks.py", "= 3.0, 4.5", "= 6.5, 4.5", ON_INTERVALS),
]


def outcome(fault, copy):
    file = copy / "procs" / fault.file
    source = file.read_text(encoding="utf-8")
    if source.count(fault.right) != 1:
        return "NOT PLANTED: its line has changed"
    file.write_text(source.replace(fault.right, fault.wrong), encoding="utf-8")
    try:
        command = [sys.executable, "-m", "pytest", "-x", "-q", "-n", "0", *fault.tests.split()]
        run = subprocess.run(
            command, cwd=copy, env=os.environ | {"PYTHONPATH": str(copy)}, capture_output=True, text=True
        )
    finally:
        shutil.copy2(ROOT / "procs" / fault.file, file)
    if run.returncode != TESTS_FAILED:
        return "MISSED" if run.returncode == 0 else "NOT TESTED: pytest ran nothing"
    return "caught by " + re.findall(r"FAILED ([\w/.:]+)", run.stdout)[0]


def main(words):
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("procs", "tests"):
            shutil.copytree(ROOT / name, copy / name)
        shutil.copy(ROOT / "pyproject.toml", copy)
        for fault in FAULTS:
            if not words or any(word in f"{fault.file} {fault.name}" for word in words):
                result = outcome(fault, copy)
                print(f"{fault.name:34}{result}", flush=True)
                missed |= not result.startswith("caught")
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
