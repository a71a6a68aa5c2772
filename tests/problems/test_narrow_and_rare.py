"""Narrow peaks, many jumps, very rare paths and rates that end at exactly 0. The error must cover the truth."""

import math

import pytest
from scipy import stats

from procs import (
    BirthDeath,
    Diffusion,
    E,
    MetropolisHastings,
    NoAnswer,
    P,
    Uniform,
    cosh,
    exp,
    floor,
    integrate,
    oo,
    sin,
)

U = Uniform()
SAMPLER = MetropolisHastings("exp(-x**2/2)", proposal="Normal(x, 1)", start=0)
BUMP = math.sqrt(math.pi / 1e10)  # the area under exp(−1e10·x²)
CASES = {
    "two logistics": (E(1 / (1 + exp(1e7 * (0.4 - U))) - 1 / (1 + exp(1e7 * (0.40001 - U))) + U), 0.50001),
    "a narrow sech": (E(1 / cosh((U - 0.4) * 1e5) + U), 0.5 + math.pi * 1e-5),
    "a bump inside a sine": (E(exp(-1e10 * (sin(U) - 0.4) ** 2) + U), 0.5 + BUMP / math.sqrt(0.84)),
    "a thousand windows": (P(U % 0.001 < 1e-6), 1e-3),
    "many steps": (E(floor(3000 * U) % 2), 0.5),
    "a plain integral": (integrate("exp(sin(x) - 1e10*(x - 3)**2)", x=(-5, 10)), BUMP * math.exp(math.sin(3))),
    "a sampler's window": (P(abs(SAMPLER[oo] - 0.3) < 1e-6), 2e-6 * stats.norm.pdf(0.3)),
    "far more jumps than usual": (P(BirthDeath("1*(x < 100)", 0)[1] == 90), stats.poisson.pmf(90, 1)),
    "past a rate of 0": (P(BirthDeath("0.7*(3 - x)", "x").hits(4) < 1), 0),
    "past a capacity": (P(BirthDeath("x*(1 - x/49) + (x == 0)", "x")[oo] > 49), 0),
}


@pytest.mark.parametrize("name", CASES)
def test_the_error_covers_the_truth(name):
    question, true = CASES[name]
    answer = question.numeric()
    assert answer.error <= 1e-7 * true
    assert abs(answer.value - true) <= answer.error + 1e-10 * true


def test_no_simulated_path_passes_a_rate_of_0():
    assert P(BirthDeath("1 - x/49", 0).hits(50) < oo).simulate(paths=100, seed=1).value == 0


def test_a_grid_refuses_a_spike_between_its_points():
    X = Diffusion(drift="1e3*exp(-1e8*(x - 0.3)**2)", volatility=1, start=0)
    with pytest.raises(NoAnswer, match="steeply"):
        P(X[X.exits(-1, 1)] == 1).numeric()
