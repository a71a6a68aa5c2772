"""`sympy.stats.DiscreteMarkovChain`."""

import sympy
from jobs import RATIONAL_ROWS, chance_of_a_win, square
from racing import Estimate
from sympy.stats import DiscreteMarkovChain


def rational_law(seed):
    chain = DiscreteMarkovChain("X", trans_probs=sympy.Matrix(square(RATIONAL_ROWS, seed)))
    return Estimate(float(chain.stationary_distribution()[0]))


def exact_ruin(p):
    matrix = sympy.zeros(101)
    matrix[0, 0] = matrix[100, 100] = 1
    for fortune in range(1, 100):
        matrix[fortune, fortune - 1], matrix[fortune, fortune + 1] = 1 - p, p
    return DiscreteMarkovChain("X", trans_probs=matrix).absorbing_probabilities()[49, 1]


def rational_ruin(seed):
    return Estimate(float(exact_ruin(chance_of_a_win(seed))))


def symbolic_ruin(seed):
    p = sympy.Symbol(f"p{seed}")
    return Estimate(float(exact_ruin(p).subs(p, chance_of_a_win(seed))))
