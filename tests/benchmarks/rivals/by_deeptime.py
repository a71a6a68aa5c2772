"""deeptime's Markov state models, and its tools for dense and sparse matrices."""

from deeptime.markov.msm import MarkovStateModel
from deeptime.markov.tools.analysis import mfpt, stationary_distribution
from jobs import DENSE, FLOAT_ROWS, square
from racing import Estimate, mean_of
from scipy import sparse


def dense_chain(seed):
    model = MarkovStateModel(DENSE)
    return mean_of([model.simulate(1000, start=0, seed=seed * 20_000 + path).sum() for path in range(20_000)])


def float_law(seed):
    return Estimate(stationary_distribution(square(FLOAT_ROWS, seed))[0])


def passage_time(seed):
    return Estimate(mfpt(square(FLOAT_ROWS, seed), 0)[1])


def grid(_):
    """The whole edge is one last state, since `mfpt` takes long over each state of its target."""
    line = sparse.diags([0.25, 0.25], [-1, 1], shape=(199, 199))
    inside = sparse.kronsum(line, line)
    matrix = sparse.bmat([[inside, 1 - inside.sum(axis=1)], [None, [[1]]]], "csr")
    return Estimate(mfpt(matrix, 199**2)[199**2 // 2])
