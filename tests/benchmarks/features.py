"""Each feature on a small input and on one a hundred times larger, in processor seconds.

python tests/benchmarks/features.py [NAME...]

A job of nearly the small size runs first, so a time includes compiling only where the code depends on the size. The
growth is the ratio of the times over 100, so a cost in proportion to the input gives 1. The target is at most 2.
"""

import contextlib
import io
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from racing import timed
from scipy import sparse

from procs import (
    IID,
    Brownian,
    E,
    Law,
    MarkovChain,
    MetropolisHastings,
    Normal,
    P,
    ProcsWarning,
    Quantile,
    Queue,
    RandomWalk,
    Uniform,
    Var,
    bootstrap,
    median,
    minimum,
    oo,
)
from procs.cli.commands import app

MOST_GROWTH = 2
RANDOM = np.random.default_rng(0)


def dense(cells):
    size = round(cells**0.5)
    return MarkovChain(RANDOM.dirichlet(np.ones(size), size), start=1)


def line(states):
    steps = sparse.diags_array([0.5, 0.5], offsets=[-1, 1], shape=(states, states))
    return E(MarkovChain(steps, start=states // 2, absorbing=[0, states - 1]).hits(0, states - 1))


def ring(states):
    rows = {f"s{k}": {f"s{(k + 1) % states}": 0.5, f"s{(k + 7) % states}": 0.5} for k in range(states)}
    return MarkovChain(rows, start="s0")


def swept(points, **keywords):
    X = RandomWalk(p="p", start=10)
    return P(X[X.hits(0, 20)] == 20).sweep(p=np.linspace(0.3, 0.7, points).round(6), **keywords)


def stepped(update, steps):
    return E(MarkovChain(update=update, start=0)[steps]).simulate(paths=100, seed=1)


def posterior(data):
    proposal = f"Normal(x, {2 / len(data) ** 0.5})"
    return MetropolisHastings(log_target="-sum((y - x)**2)/2", proposal=proposal, start=0).subs(y=data)


def summed_in_python(count):
    data = RANDOM.normal(size=count).tolist()
    return MetropolisHastings(log_target=lambda x: -sum((y - x) ** 2 for y in data), proposal="Normal(x, 1)", start=0)


def command(name, spec, *options):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        Path("spec.toml").write_text(spec)
        assert not app([name, "spec.toml", *options], standalone_mode=False)


def walk_spec(questions):
    asked = "".join(f'[[question]]\nask = "E(X.hits(0, {5 + k}))"\n' for k in range(questions))
    return f'[model.X]\ntype = "RandomWalk"\np = 0.4\nstart = 3\n{asked}'


def matrix_spec(cells):
    counts = RANDOM.integers(1, 9, (round(cells**0.5),) * 2).tolist()
    model = f'[model.X]\ntype = "MarkovChain"\nstart = 1\nnormalize = true\ntransitions = {counts}\n'
    return model + '[[question]]\nask = "E(X.hits(0))"\n'


def data_spec(count):
    model = '[model.X]\ntype = "MetropolisHastings"\nlog_target = "-sum((y - x)**2)/2"\nproposal = "Normal(x, 1)"\n'
    data = RANDOM.normal(size=count).round(3).tolist()
    return f'[parameters]\ny = {data}\n{model}start = 0\n[[question]]\nask = "E(X[oo])"\n'


# Each job as a function of its size, and the small size.
JOBS = {
    "dense-matrix": (lambda n: dense(n).is_irreducible(), 40_000),
    "dense-stationary": (lambda n: dense(n).stationary(), 40_000),
    "dense-hitting": (lambda n: E(dense(n).hits(0)).solve(), 40_000),
    "sparse-hitting": (lambda n: line(n).solve(), 1000),
    "labelled-dicts": (lambda n: ring(n).sample(10), 300),
    "many-moves": (lambda n: MarkovChain(moves=[(f"x + {k}", 1 / n) for k in range(n)], start=0).sample(10), 10),
    "explain": (lambda n: str(line(n).explain()), 10),
    "law": (lambda n: Law(Brownian().running_max()[1]).simulate(paths=n), 10_000),
    "sweep": (swept, 2),
    "simulated-sweep": (lambda n: swept(n, method="simulated", paths=1000), 2),
    "traced-callable": (lambda n: stepped(lambda x: x / 2 + Normal() if x > 0 else x + 1, n), 10_000),
    "opaque-callable": (lambda n: stepped(lambda x: x / 2 + (1, 2)[int(x) % 2], n), 50),
    "long-paths": (lambda n: Queue(1, 1.2).sample(n, paths=2), 10_000),
    "short-paths": (lambda n: RandomWalk().sample(3, paths=n), 30_000),
    "heavy-tailed-time": (lambda n: E(minimum(RandomWalk().hits(1), 10**5)).simulate(paths=n), 1000),
    "many-draws": (lambda n: E(median(IID(Uniform())[list(range(1, n + 1))])).simulate(paths=1000), 3),
    "data-as-a-list": (lambda n: posterior(RANDOM.normal(size=n).tolist()).sample(1000), 1000),
    "data-in-a-callable": (lambda n: summed_in_python(n).sample(1000), 60),
    "posterior-solve": (lambda n: E(posterior(RANDOM.normal(size=n))[oo]).solve(), 1000),
    "posterior-simulate": (lambda n: E(posterior(RANDOM.normal(size=n))[oo]).simulate(seed=1), 1000),
    "bootstrap-solve": (lambda n: Quantile(bootstrap(RANDOM.normal(size=n), np.mean), 0.9).solve(), 10),
    "bootstrap-simulate": (lambda n: Var(bootstrap(RANDOM.normal(size=n), np.std)).simulate(paths=1000), 1000),
    "spec-questions": (lambda n: command("check", walk_spec(n), "--seed", "1"), 1),
    "spec-matrix": (lambda n: command("solve", matrix_spec(n)), 900),
    "spec-data": (lambda n: command("solve", data_spec(n)), 1000),
    "sample-to-csv": (
        lambda n: command("sample", walk_spec(1), "--until", str(n), "--paths", "10", "--seed", "1"),
        1000,
    ),
    "report": (lambda n: command("solve", walk_spec(n), "--report", "report.html"), 1),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ProcsWarning)
    worst = 0.0
    print(f"{'':20}{'size':>8}{'seconds':>9}{'× 100':>9}{'growth':>8}")
    for name in sys.argv[1:] or JOBS:
        job, size = JOBS[name]
        _, small, large = (timed(job, one)[0] for one in (size + 1, size, 100 * size))
        worst = max(worst, growth := large / small / 100)
        print(f"{name:20}{size:8,}{small:9.3f}{large:9.2f}{growth:8.2f}", flush=True)
    sys.exit(worst > MOST_GROWTH)
