"""CPU seconds to draw a million steps and save them as a PNG, beside Matplotlib's own `plot` of the same values.

python tests/benchmarks/plots.py
"""

import io
import time

import matplotlib
import numpy as np
from matplotlib import pyplot

from procs import IID, Brownian, MarkovChain, Normal, PoissonProcess, RandomWalk

STEPS, TARGET = 10**6, 2.0
WEATHER = MarkovChain([[0.9, 0.1], [0.5, 0.5]], states=["sun", "rain"], start="sun")
SAMPLES = {
    "walk": lambda: RandomWalk().sample(STEPS, seed=1),
    "Brownian motion": lambda: Brownian().sample(1, dt=f"1/{STEPS}", seed=1),
    "white noise": lambda: IID(Normal(0, 1)).sample(STEPS, seed=1),
    "labelled chain": lambda: WEATHER.sample(STEPS, seed=1),
    "Poisson events": lambda: PoissonProcess(1).sample(STEPS, seed=1),
    "walk in the plane": lambda: RandomWalk(dim=2).sample(STEPS, seed=1),
    "100 paths of noise": lambda: IID(Normal(0, 1)).sample(STEPS // 100, paths=100, seed=1),
    "fan of 1,000 walks": lambda: RandomWalk().sample(STEPS // 1000, paths=1000, seed=1),
}


def seconds(draw, paths):
    began = time.process_time()
    figure, ax = pyplot.subplots(layout="constrained")
    draw(paths, ax)
    figure.savefig(io.BytesIO())
    pyplot.close(figure)
    return time.process_time() - began


def by_procs(paths, ax):
    paths.plot(ax)


def by_hand(paths, ax):
    for times, values in map(paths.path, range(len(paths))):
        if values.ndim > 1:
            ax.plot(*values.T)
        else:
            ax.plot(times, values if paths.labels is None else np.where(values == "rain", 1, 0))


if __name__ == "__main__":
    matplotlib.use("Agg")
    seconds(by_procs, RandomWalk().sample(10))
    for name, sample in SAMPLES.items():
        paths = sample()
        own, plain = seconds(by_procs, paths), seconds(by_hand, paths)
        print(f"{name:20} {own:5.2f} s   {own / plain:5.2f} of plain Matplotlib{'   TOO SLOW' * (own > TARGET)}")
