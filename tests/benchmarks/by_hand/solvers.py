"""Exact and numeric answers, by a direct call to a library."""

import math

import flint
import jobs
import numpy as np
from racing import Estimate
from scipy import sparse
from scipy.sparse.linalg import spsolve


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
