"""Questions that the first few steps settle, against a list of every path.

Both sides of a `check` share the lowering, so only an outside answer can find a fault in it.
"""

from fractions import Fraction as F

import pytest
import sympy

from procs import (
    IID,
    Categorical,
    Corr,
    Cov,
    DiscreteUniform,
    E,
    MarkovChain,
    P,
    Quantile,
    RandomWalk,
    Var,
    first,
    where,
)
from procs import maximum as later
from procs import minimum as sooner
from tests import brute_force as brute
from tests.brute_force import HALF, exits, hits, returns, sees
from tests.tolerances import assert_near

N = 6
THIRD = F(1, 3)
STEP = [(-1, HALF), (0, F(1, 6)), (2, THIRD)]
MATRIX = [[F(1, 4), HALF, F(1, 4)], [THIRD, 0, 2 * THIRD], [HALF, THIRD, F(1, 6)]]
MODELS = {
    "walk": (RandomWalk(p=0.4, start=1), brute.walk_paths([(1, F(2, 5)), (-1, F(3, 5))], 1, N)),
    "leaps": (RandomWalk(step=STEP), brute.walk_paths(STEP, 0, N)),
    "matrix": (MarkovChain(MATRIX, start=[HALF, HALF, 0]), brute.chain_paths(MATRIX, {0: HALF, 1: HALF}, N)),
    "rule": (
        MarkovChain(moves=[("(x + t + 1) % 3", "1/(t + 2)"), ("(x - 1) % 3", "rest")], start=1),
        brute.rule_paths(lambda x, t: [((x + t + 1) % 3, F(1, t + 2)), ((x - 1) % 3, F(t + 1, t + 2))], 1, N),
    ),
}

# Each entry is one variable twice over: of the process X, and of a listed path x.
VARIABLES = {
    "start": (lambda X: X[0], lambda x: x[0]),
    "value": (lambda X: X[5], lambda x: x[5]),
    "three times": (lambda X: X[1] * X[5] - X[3] ** 2, lambda x: x[1] * x[5] - x[3] ** 2),
    "order of values": (lambda X: (X[2] < X[4]) & (X[4] <= X[6]), lambda x: x[2] < x[4] <= x[6]),
    "list of times": (lambda X: sum(X[[1, 2, 4]]) == 2, lambda x: x[1] + x[2] + x[4] == 2),
    "or, not": (lambda X: ~(X[2] == 1) | (X[3] > 1), lambda x: x[2] != 1 or x[3] > 1),
    "between": (lambda X: X[4].between(-0.5, 1), lambda x: -0.5 <= x[4] <= 1),
    "isin": (lambda X: X[4].isin([-1, 2, 0.5]), lambda x: x[4] in (-1, 2)),
    "remainder": (lambda X: X[5] % 3 + X[4] // 2, lambda x: x[5] % 3 + x[4] // 2),
    "where": (lambda X: where(X[2] > 0, X[5], -X[1]), lambda x: x[5] if x[2] > 0 else -x[1]),
    "clock": (lambda X: (X**2 - X.time)[4], lambda x: x[4] ** 2 - 4),
    "hit at": (lambda X: X.hits(2) == 3, lambda x: hits(x, 2) == 3),
    "hit at once": (lambda X: X.hits(0, 1) == 0, lambda x: hits(x, 0, 1) == 0),
    "hit not at": (lambda X: X.hits(2) != 1, lambda x: hits(x, 2) != 1),
    "hit by": (lambda X: X.hits(2) <= 5, lambda x: hits(x, 2) <= 5),
    "hit before": (lambda X: X.hits(2) < 5, lambda x: hits(x, 2) < 5),
    "hit by a fraction": (lambda X: X.hits(2) <= 2.5, lambda x: hits(x, 2) <= 2.5),
    "hit from a fraction": (lambda X: X.hits(2) >= 3.5, lambda x: hits(x, 2) >= 3.5),
    "hit at a fraction": (lambda X: X.hits(2) == 1.5, lambda x: False),
    "hit after a negative": (lambda X: X.hits(1) > -1, lambda x: True),
    "hit by a negative": (lambda X: X.hits(1) <= -0.5, lambda x: False),
    "scaled time": (lambda X: 7 - 2 * X.hits(2) > 0, lambda x: 7 - 2 * hits(x, 2) > 0),
    "exit": (lambda X: sooner(X.exits(-1.5, 1.5), N), lambda x: min(exits(x, -1.5, 1.5), N)),
    "return": (lambda X: sooner(X.returns(), N), lambda x: min(returns(x), N)),
    "late return": (lambda X: X.returns(after=3) <= 5, lambda x: returns(x, 3) <= 5),
    "pattern": (lambda X: sooner(X.sees([1, 0, 2]), N), lambda x: min(sees(x, [1, 0, 2]), N)),
    "pattern with overlap": (lambda X: X.sees([1, 0, 1]) <= N, lambda x: sees(x, [1, 0, 1]) <= N),
    "late pattern": (lambda X: X.sees([2, 1], after=3) <= 4, lambda x: sees(x, [2, 1], 3) <= 4),
    "moving barrier": (
        lambda X: first(X + X.time >= 4) <= 3,
        lambda x: any(x[t] + t >= 4 for t in range(4)),
    ),
    "after a number": (lambda X: sooner(X.hits(1, after=2), N), lambda x: min(hits(x, 1, after=2), N)),
    "after a time": (lambda X: X.hits(1, after=X.hits(2)) <= N, lambda x: hits(x, 1, after=hits(x, 2)) <= N),
    "after itself": (lambda X: X.hits(2, after=X.hits(2)) <= 3, lambda x: hits(x, 2) <= 3),
    "second visit": (lambda X: X.hits(2, after=X.hits(2) + 1) <= N, lambda x: hits(x, 2, after=hits(x, 2) + 1) <= N),
    "sooner": (lambda X: sooner(X.hits(2), X.returns(), 5), lambda x: min(hits(x, 2), returns(x), 5)),
    "later": (lambda X: later(X.hits(2), X.returns()) <= 5, lambda x: max(hits(x, 2), returns(x)) <= 5),
    "sum of times": (lambda X: X.hits(2) + X.returns() <= N, lambda x: hits(x, 2) + returns(x) <= N),
    "race": (lambda X: X.hits(2) < sooner(X.returns(), N), lambda x: hits(x, 2) < min(returns(x), N)),
    "race with a handicap": (
        lambda X: X.hits(2) + 1.5 < sooner(X.returns(), N),
        lambda x: hits(x, 2) + 1.5 < min(returns(x), N),
    ),
    "value at a time": (lambda X: X[sooner(X.exits(-1, 2), 5)] ** 2, lambda x: x[min(exits(x, -1, 2), 5)] ** 2),
    "three steps on": (lambda X: X[sooner(X.hits(2), 3) + 3] ** 2, lambda x: x[min(hits(x, 2), 3) + 3] ** 2),
    "one step back": (lambda X: X[sooner(X.returns(), 5) - 1] ** 2, lambda x: x[min(returns(x), 5) - 1] ** 2),
    "two steps back": (
        lambda X: X[sooner(X.hits(2, after=2), 5) - 2] ** 2,
        lambda x: x[min(hits(x, 2, after=2), 5) - 2] ** 2,
    ),
    "value at a sum of times": (
        lambda X: X[sooner(X.hits(2), 3) + sooner(X.returns(), 3)] ** 2,
        lambda x: x[min(hits(x, 2), 3) + min(returns(x), 3)] ** 2,
    ),
    "value at the later": (
        lambda X: X[later(sooner(X.hits(2), 5), 2)] ** 2,
        lambda x: x[max(min(hits(x, 2), 5), 2)] ** 2,
    ),
    "maximum": (lambda X: X.running_max()[5], lambda x: max(x[:6])),
    "minimum": (lambda X: X.running_min()[3], lambda x: min(x[:4])),
    "maximum above": (lambda X: X.running_max()[4] > 1.5, lambda x: max(x[:5]) > 1.5),
    "maximum equal": (lambda X: X.running_max()[4] == 2, lambda x: max(x[:5]) == 2),
    "minimum above": (lambda X: X.running_min()[4] > 0, lambda x: min(x[:5]) > 0),
    "maximum and end": (lambda X: (X.running_max()[5] >= 2) & (X[5] <= 0), lambda x: max(x[:6]) >= 2 and x[5] <= 0),
    "drawdown": (
        lambda X: (X.running_max() - X).running_max()[5],
        lambda x: max(max(x[: t + 1]) - x[t] for t in range(6)),
    ),
    "integral": (lambda X: X.integral()[4] ** 2, lambda x: sum(x[:4]) ** 2),
    "empty integral": (lambda X: X.integral()[0], lambda x: 0),
    "visits": (lambda X: (X == 1).integral()[N] >= 2, lambda x: x[:N].count(1) >= 2),
    "integral to a time": (lambda X: X.integral()[sooner(X.hits(2), 5)], lambda x: sum(x[: min(hits(x, 2), 5)])),
    "sums": (lambda X: X.sums()[3], lambda x: sum(x[1:4])),
    "previous": (lambda X: (X * X.previous())[4], lambda x: x[4] * x[3]),
    "previous at first": (lambda X: X.previous().previous()[1], lambda x: x[0]),
    "first fall": (
        lambda X: first(X.previous() > X) <= 2,
        lambda x: x[1] < x[0] or x[2] < x[1],
    ),
    "stopped": (lambda X: X.stop(X >= 2)[5] ** 2, lambda x: x[min(brute.first(x, lambda s: s >= 2), 5)] ** 2),
    "stopped at a number": (lambda X: X.stop(2)[5] * X[5], lambda x: x[2] * x[5]),
    "stopped twice": (lambda X: X.stop(X.hits(2)).stop(3)[5] ** 2, lambda x: x[min(hits(x, 2), 3)] ** 2),
    "stopped clock": (lambda X: (X + X.time).stop(X.hits(2))[4], lambda x: x[(t := min(hits(x, 2), 4))] + t),
    "integral of stopped": (
        lambda X: X.stop(X.hits(2)).integral()[5],
        lambda x: sum(x[min(hits(x, 2), t)] for t in range(5)),
    ),
    "previous of stopped": (lambda X: X.stop(X.hits(2)).previous()[5] ** 2, lambda x: x[min(hits(x, 2), 4)] ** 2),
    "stopped cannot hit": (
        lambda X: X.stop(X.hits(2)).hits(0, after=2) <= 5,
        lambda x: hits(x, 0, after=2) <= min(5, hits(x, 2)),
    ),
    "map of text": (lambda X: X.map("abs(x - t)")[3], lambda x: abs(x[3] - 3)),
    "map of a callable": (lambda X: X.map(lambda x: 3 if x > 1 else x * x)[3], lambda x: 3 if x[3] > 1 else x[3] ** 2),
}
CONDITIONS = {
    "the past": (lambda X: X[1] == 2, lambda x: x[1] == 2),
    "the future": (lambda X: X[N] >= 1, lambda x: x[N] >= 1),
    "both": (lambda X: (X[1] == 2) & (X[5] == 0), lambda x: x[1] == 2 and x[5] == 0),
    "a time": (lambda X: X.hits(2) > 4, lambda x: hits(x, 2) > 4),
    "an extreme": (lambda X: X.running_min()[N] >= 0, lambda x: min(x) >= 0),
}


@pytest.mark.parametrize("name", VARIABLES)
@pytest.mark.parametrize("model", MODELS)
def test_exact_mean(model, name):
    (X, paths), (ours, theirs) = MODELS[model], VARIABLES[name]
    assert E(ours(X)).exact() == brute.mean(paths, theirs)


@pytest.mark.parametrize("name", list(VARIABLES)[2::4])
def test_simulated_mean(name):
    (X, paths), (ours, theirs) = MODELS["leaps"], VARIABLES[name]
    assert_near(E(ours(X)).simulate(paths=200_000, seed=1), brute.mean(paths, theirs))


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", ["three times", "maximum", "one step back"])
@pytest.mark.parametrize("model", ["walk", "leaps", "matrix"])
def test_given(model, name, condition):
    (X, paths), (ours, theirs), (given, holds) = MODELS[model], VARIABLES[name], CONDITIONS[condition]
    assert E(ours(X), given=given(X)).exact() == brute.mean(paths, theirs, holds)


@pytest.mark.parametrize("model", ["matrix", "rule"])
def test_simulated_given_the_future(model):
    X, paths = MODELS[model]
    assert_near(E(X[2], given=X[3] == 1).simulate(seed=1), brute.mean(paths, lambda x: x[2], lambda x: x[3] == 1))


@pytest.mark.parametrize("model", MODELS)
def test_second_moments_and_quantiles(model):
    X, paths = MODELS[model]
    early, late = (lambda x: x[2]), (lambda x: x[5])
    shared = brute.covariance(paths, early, late)
    variances = brute.covariance(paths, early, early) * brute.covariance(paths, late, late)
    assert Cov(X[2], X[5]).exact() == shared
    assert sympy.simplify(Corr(X[2], X[5]).exact() - shared / sympy.sqrt(variances)) == 0
    assert Var(X[2], given=X[5] > 0).exact() == brute.covariance(paths, early, early, lambda x: x[5] > 0)
    for level in (F(1, 10), brute.mean(paths, lambda x: x[5] <= 0), F(9, 10)):
        assert Quantile(X[5], level).exact() == brute.quantile(paths, late, level)


def stopped(x, state):
    return tuple(x[min(t, hits(x, state))] for t in range(N + 1))


# Times that are read from a process which is itself built of times, or which never moves.
LAYERED = {
    "return of previous": (lambda X: X.previous().returns() + 3, lambda x: 4),
    "return of stopped": (lambda X: X.stop(X.hits(2)).returns(), lambda x: returns(stopped(x, 2))),
    "pattern in stopped": (lambda X: X.stop(X.hits(1)).sees([0, 0]) + 2, lambda x: sees(stopped(x, 1), [0, 0]) + 2),
    "pattern in a constant": (lambda X: (X - X).sees([0, 0]), lambda x: 1),
    "stopped constant": (lambda X: later((X - X).stop((X - X).hits(0)).hits(0), 2), lambda x: 2),
}


@pytest.mark.parametrize("name", LAYERED)
def test_layered_times(name):
    (X, paths), (ours, theirs) = MODELS["matrix"], LAYERED[name]
    assert E(sooner(ours(X), 5)).exact() == brute.mean(paths, lambda x: min(theirs(x), 5))


PAIRS = {
    "product": (lambda X, Y: (X * Y)[3], lambda x, y: x[3] * y[3]),
    "different times": (lambda X, Y: X[4] > Y[2], lambda x, y: x[4] > y[2]),
    "meeting": (lambda X, Y: first(X == Y) <= 3, lambda x, y: any(x[t] == y[t] for t in range(4))),
    "race": (lambda X, Y: X.hits(2) < sooner(Y.hits(2), 4), lambda x, y: hits(x, 2) < min(hits(y, 2), 4)),
    "at the other's time": (lambda X, Y: X[sooner(Y.hits(2), 4)] ** 2, lambda x, y: x[min(hits(y, 2), 4)] ** 2),
    "stopped by the other": (lambda X, Y: X.stop(Y == 2)[4] > 0, lambda x, y: x[min(hits(y, 2), 4)] > 0),
    "maximum of a gap": (lambda X, Y: (X - Y).running_max()[4], lambda x, y: max(x[t] - y[t] for t in range(5))),
}


@pytest.mark.parametrize("name", PAIRS)
def test_two_independent_processes(name):
    ours, theirs = PAIRS[name]
    paths = brute.independent(brute.walk_paths(STEP, 0, 4), brute.chain_paths(MATRIX, {0: HALF, 1: HALF}, 4))
    assert E(ours(MODELS["leaps"][0], MODELS["matrix"][0])).exact() == brute.mean(paths, lambda pair: theirs(*pair))


def test_value_at_an_independent_random_time():
    X, paths = MODELS["leaps"]
    truth = sum(brute.mean(paths, lambda x, t=t: x[t] > 0) for t in range(5)) / 5
    question = P(X[DiscreteUniform(0, 4)] > 0)
    assert question.exact() == truth
    assert_near(question.simulate(seed=1), truth)


def test_draws_begin_at_time_one():
    X = IID(Categorical({"H": THIRD, "T": 2 * THIRD}))
    paths = brute.rule_paths(lambda *_: [("H", THIRD), ("T", 2 * THIRD)], None, N)
    assert P(X.sees("HTH") <= N).exact() == brute.mean(paths, lambda x: sees(x, "HTH") <= N)
    assert P(first(X != "H") == 1).exact() == P(first(~(X == "H")) == 1).exact() == 2 * THIRD
    assert P((X == "H").sums()[N] == 2).exact() == brute.mean(paths, lambda x: x.count("H") == 2)


def test_walk_in_the_plane():
    X = RandomWalk(dim=2)
    moves = [(1, 0), (-1, 0), (0, 1), (0, -1)]
    paths = brute.rule_paths(lambda s, _: [((s[0] + a, s[1] + b), F(1, 4)) for a, b in moves], (0, 0), 4)
    assert P(X.returns() <= 4).exact() == brute.mean(paths, lambda x: returns(x) <= 4)
    assert P(X.x1[4] > X.x2[2]).exact() == brute.mean(paths, lambda x: x[4][0] > x[2][1])
