import math

import numba
import numpy as np
import pytest
from scipy import special

import procs
from procs import Brownian, E, MarkovChain, P, RandomWalk
from tests.tolerances import assert_near

# Each is evaluated along the path -3, -2.75, …, 3.
FORMULAS = {
    "exp(x) + sin(x) * cos(2*x) + tan(x/3)": lambda x: math.exp(x) + math.sin(x) * math.cos(2 * x) + math.tan(x / 3),
    "log(x + 4) + sqrt(abs(x)) + (x + 4)**0.3": lambda x: math.log(x + 4) + math.sqrt(abs(x)) + (x + 4) ** 0.3,
    "x % 0.75 + 10 * (x % -2) + 100 * (x // 2)": lambda x: x % 0.75 + 10 * (x % -2) + 100 * (x // 2),
    "floor(x) + 10 * ceil(x) + min(x, 1) * max(x, -1)": lambda x: (
        math.floor(x) + 10 * math.ceil(x) + min(x, 1) * max(x, -1)
    ),
    "erf(x) + Phi(x) + gamma_function(x + 4)": lambda x: math.erf(x) + special.ndtr(x) + math.gamma(x + 4),
    "atan(x) + tanh(x) + asinh(x) + acos(x/4)": lambda x: (
        math.atan(x) + math.tanh(x) + math.asinh(x) + math.acos(x / 4)
    ),
    "log(x) if x > 0 else x**3 if x != -1 else 7": lambda x: math.log(x) if x > 0 else x**3 if x != -1 else 7,
}


@pytest.mark.parametrize("text", FORMULAS)
def test_compiled_formula_agrees_with_python(text):
    values = MarkovChain(update="x + 0.25", start=-3).map(text).sample(until=24, seed=1).values[0]
    np.testing.assert_allclose(values, [FORMULAS[text](-3 + k / 4) for k in range(25)], rtol=1e-12, atol=1e-13)


@pytest.fixture
def compilations(monkeypatch):
    calls, original = [], numba.cfunc
    monkeypatch.setattr(numba, "cfunc", lambda *args, **options: calls.append(args) or original(*args, **options))
    return calls


def test_a_sweep_over_a_walk_compiles_one_kernel(compilations):
    X = RandomWalk(p="p", start="a")
    win = P(X[X.hits(0, "c")] == "c")
    for p, a, c in [(0.45, 3, 7), (0.6, 2, 9), (0.3, 5, 8), (0.52, 4, 11)]:
        odds = (1 - p) / p
        assert_near(win.subs(p=p, a=a, c=c).simulate(paths=20_000, seed=1), (1 - odds**a) / (1 - odds**c))
    assert len(compilations) <= 1


def test_a_sweep_over_a_diffusion_compiles_one_kernel(compilations):
    question = E(procs.cos(Brownian(drift="m", volatility="s")[2]) ** 3)
    for m, s in [(0.3, 0.7), (0.2, 0.4), (0.6, 0.9)]:
        truth = (3 * math.cos(2 * m) * math.exp(-s * s) + math.cos(6 * m) * math.exp(-9 * s * s)) / 4
        assert_near(question.subs(m=m, s=s).simulate(paths=20_000, seed=1), truth)
    assert len(compilations) == 1
