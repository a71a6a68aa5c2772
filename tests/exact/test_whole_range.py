"""A formula is held against the same question with the values put in first, at the edges and out of the usual order."""

import itertools

import pytest
import sympy
from sympy import Rational, nan, oo

from procs import (
    Binomial,
    Brownian,
    Corr,
    Diffusion,
    E,
    GeometricBrownian,
    Hypergeometric,
    Law,
    MarkovChain,
    Normal,
    P,
    PoissonProcess,
    Queue,
    RandomWalk,
    Var,
    exp,
    first,
)
from procs.errors import Undefined

HALF = Rational(1, 2)
WALK, DRIFTING, EVENTS = RandomWalk("p"), Brownian("m", "v"), PoissonProcess("r")
HEADS = Binomial("n", "p")
RANGES = {
    "passage by a time": (P(WALK.hits("b") <= 3), {"p": [0, 1, HALF], "b": [-1, 0, 2]}),
    "passage at a time": (P(WALK.hits(2) == "n"), {"p": [0, 1, HALF], "n": [0, 2, 3, 4]}),
    "race": (P(WALK.hits("a") < WALK.hits("b")), {"p": [Rational(1, 3)], "a": [-1, 0, 2], "b": [-2, 0, 1, 2]}),
    "high then low": (E(RandomWalk(start=3).hits("c", 0)), {"c": [-1, 1, 3, 5]}),
    "one barrier": (P(first(DRIFTING >= "b") <= 2), {"m": [-1, 0, 1], "v": [0, 1], "b": [-1, 0, 1]}),
    "exit with no noise": (E(DRIFTING.exits(-1, 2)), {"m": [-1, 0, 2], "v": [0, 1]}),
    "maximum of a price": (
        P(GeometricBrownian("m", "v", 2).running_max()[oo] > "b"),
        {"m": [0, 1], "v": [0, 2], "b": [-1, 0, 3]},
    ),
    "generating function": (E("z" ** RandomWalk().hits(-1, 2)), {"z": [-3, -HALF, 0, HALF, 1, Rational(3, 2), 2]}),
    "moment of an arrival": (E(exp("w" * EVENTS.arrival(2))), {"r": [1, 2], "w": [-1, 0, 1, 5]}),
    "a normal with no spread": (P(Normal("m", "s") == 1), {"m": [0, 1], "s": [0, 1]}),
    "an impossible step": (P(WALK[1] == 1, given=WALK[3] == 1), {"p": [0, HALF, 1]}),
    "an impossible count": (P(EVENTS[1] == "k", given=EVENTS["t"] == "k"), {"r": [0, 1], "t": [0, 2], "k": [0, 2]}),
    "the wrong parity": (E(WALK[2], given=WALK[30] == "c"), {"p": [HALF], "c": [-32, 1, 4]}),
    "no such state": (E(WALK[0] + 2, given=WALK[1] == "c"), {"p": [HALF], "c": [0, 1]}),
    "no head": (E(HEADS, given=HEADS > 0), {"n": [0, 1, 3], "p": [0, HALF]}),
    "a constant": (Corr(WALK[1], WALK["n"]), {"p": [0, HALF], "n": [0, 4]}),
    "an unstable queue": (E(Queue("a", "b", servers=2)[oo]), {"a": [0, 1, 2, 3], "b": [1]}),
    "two times that meet": (P(DRIFTING["s"] <= 1, given=DRIFTING[1] == 2).subs(m=0, v=1), {"s": [0, HALF, 1, 2]}),
    "claims of no size": (P(EVENTS.compound(Normal(0, "s"))[1] == 0), {"r": [0, 1], "s": [0, 1]}),
    "an urn of one": (Var(Hypergeometric("N", "k", 1)), {"N": [1, 2], "k": [0, 1]}),
    "growth with no noise": (E(Diffusion("x * (m - x)", 0, 1)[oo]), {"m": [-1, 0, 1, 2]}),
    "a push outwards": (Var(Diffusion("-k*x", "v", 0)[oo]), {"k": [-1, 0, 1], "v": [1]}),
    "no moves": (
        P(MarkovChain([["1 - a", "a"], ["b", "1 - b"]], start=0)["n"] == 0),
        {"a": [0, 1], "b": [0, 1], "n": [0, 3]},
    ),
}


@pytest.mark.parametrize("name", RANGES)
def test_a_formula_gives_what_the_values_give(name):
    question, ranges = RANGES[name]
    formula = question.exact()
    for point in itertools.product(*ranges.values()):
        values = dict(zip(ranges, point, strict=True))
        try:
            truth = question.subs(**values).exact()
        except Undefined:
            truth = nan
        found = formula.subs(values)
        assert found == truth or abs(sympy.N(found - truth, 30)) < 1e-25, values


def test_a_motion_with_no_noise_goes_in_a_straight_line():
    assert E(Brownian(2, 0, 1).exits(0, 2)).exact() == HALF
    assert P(Brownian(0, 0).running_max()[oo] > 0).exact() == 0
    assert E(GeometricBrownian(1, 0, 1).hits(2)).exact() == sympy.log(2)


def test_a_diffusion_that_starts_at_rest_stays_there():
    assert P(Diffusion("x", "x", 0).hits(2) < oo).exact() == 0


@pytest.mark.parametrize(("drift", "rate"), [(0, 1), (1, Rational(1, 4)), (1, HALF), (-1, 1)])
def test_a_growing_weight_at_a_brownian_exit_solves_its_equation(drift, rate):
    x = sympy.Symbol("x")
    mean = E(exp(rate * Brownian(drift, 1, "x").exits(0, 2))).exact(assume=["0 < x", "x < 2"])
    assert abs(sympy.N((mean.diff(x, 2) / 2 + drift * mean.diff(x) + rate * mean).subs(x, HALF), 30, chop=True)) < 1e-20
    assert [sympy.simplify(mean.subs(x, end)) for end in (0, 2)] == [1, 1]


def test_a_growing_weight_is_infinite_from_the_first_eigenvalue_on():
    mean = E(exp("a" * Brownian().exits(-1, 1))).exact()
    assert mean.subs("a", sympy.pi**2 / 8) is oo and mean.subs("a", 12) is oo
    assert float(mean.subs("a", 1)) == pytest.approx(float(1 / sympy.cos(sympy.sqrt(2))))


def test_a_time_that_never_comes_takes_the_sign_of_its_factor():
    X = MarkovChain([[0, HALF, HALF], [0, 1, 0], [0, 0, 1]], start=0)
    T = X.hits(1)  # it never comes on the paths where X[1] is 2
    assert E(T * (X[1] - 1)).exact() is oo and E(T * (1 - X[1])).exact() is -oo
    assert E(T * X.hits(1, 2)).exact() is oo
    with pytest.raises(Undefined):
        E(T * (X[1] - 2)).exact()


def test_only_a_factor_that_is_always_zero_hides_a_missing_value():
    X = RandomWalk(Rational(2, 5))
    T = X.hits(2)
    assert E(X[T] * (oo > T)).exact() == 2 * Rational(2, 3) ** 2
    assert E(0 * X[T]).exact() == E(X[0] * X[T]).exact() == 0
    assert [E("c" * X[T]).exact().subs("c", c) for c in (0, 1)] == [0, nan]


def test_the_density_of_a_passage_time_to_any_level():
    density = Law(Brownian().hits("b")).exact().pdf("t")
    levy = sympy.exp(-2) * 2 / sympy.sqrt(2 * sympy.pi)
    assert [sympy.simplify(density.subs({"b": b, "t": 1})) for b in (-2, 0, 2)] == [levy, 0, levy]


def test_an_exponential_integral_has_a_branch_at_zero():
    pushed = Diffusion("a/x", "sqrt(x)/2", 1)
    assert P(pushed[pushed.exits(0.5, 3)] == 3).exact().subs("a", 0) == sympy.Rational(1, 5)
