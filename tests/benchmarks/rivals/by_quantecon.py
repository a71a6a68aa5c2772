"""QuantEcon's `MarkovChain`."""

import numpy as np
from jobs import DENSE, FLOAT_ROWS, square
from quantecon import MarkovChain
from racing import Estimate, mean_of


def dense_chain(seed):
    paths = MarkovChain(DENSE).simulate(1000, init=0, num_reps=20_000, random_state=np.random.default_rng(seed))
    return mean_of(paths.sum(axis=1))


def float_law(seed):
    return Estimate(MarkovChain(square(FLOAT_ROWS, seed)).stationary_distributions[0, 0])
