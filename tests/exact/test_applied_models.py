"""Everyday models whose form is a little off the textbook's."""

import numpy as np
import pytest
import sympy
from scipy.stats import binom

from procs import (
    BirthDeath,
    Diffusion,
    E,
    Exponential,
    MarkovChain,
    NoExactAnswer,
    OrnsteinUhlenbeck,
    PoissonProcess,
    RandomWalk,
    Uniform,
    first,
    oo,
    tan,
)


def test_a_reversion_that_is_a_sum_has_a_limit() -> None:
    assert E(OrnsteinUhlenbeck(Uniform(0, 2) + 1, 1, 1)[oo] ** 2).exact() == 1 + sympy.log(3) / 4
    square = E(Diffusion("1 - (a + 1)*x", 1, 0)[oo] ** 2).exact()
    assert square.subs("a", 1) == sympy.Rational(1, 2)


def test_a_certain_path_with_a_pole_is_not_taken_to_go_one_way() -> None:
    X = RandomWalk(p=1)
    for peak in ((1 / (X - 1.5)).running_max()[oo], (1 / (X - 1.5)).running_max()["n"], tan(X).running_max()["n"]):
        with pytest.raises(NoExactAnswer):
            E(peak).exact()
    assert E((-1 / (X + 1)).running_max()["n"]).exact().subs("n", 3) == sympy.Rational(-1, 4)


@pytest.mark.parametrize("birth", ["50/(1 + (x/20)**4)", "8 + 50*x**4/(30**4 + x**4)"])
def test_a_gene_with_hill_feedback_has_a_numeric_limit(birth: str) -> None:
    counts = np.arange(300.0)
    weights = np.cumprod([1, *(sympy.lambdify("x", birth)(counts[:-1]) / counts[1:])])
    assert float(E(BirthDeath(birth, "x")[oo]).numeric()) == pytest.approx(weights @ counts / weights.sum(), rel=1e-8)


def test_a_chain_binomial_epidemic_has_a_numeric_final_size() -> None:
    spared = np.tile(np.arange(51.0)[:, None], 52)  # by the numbers susceptible and infected
    for s in range(51):
        for i in range(1, 52):
            new = np.arange(s + 1)
            spared[s, i] = binom.pmf(new, s, 1 - 0.97**i) @ spared[s - new, new]
    X = MarkovChain(update={"new": "Binomial(S, 1 - 0.97**I)", "S": "S - new", "I": "new"}, start={"S": 50, "I": 1})
    assert float(E(X.S[X.I.hits(0)]).numeric()) == pytest.approx(spared[50, 1], rel=1e-9)


def test_a_refusal_in_nested_cases_names_them_once() -> None:
    N = PoissonProcess(1)
    with pytest.raises(NoExactAnswer, match="when c < 1 and c != 1"):
        E(first(N.compound(Exponential(1)) - "c" * N.time > 1)).exact()
