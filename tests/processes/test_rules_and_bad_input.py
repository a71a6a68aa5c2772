import math
from fractions import Fraction as F

import pytest

from procs import (
    IID,
    Branching,
    Brownian,
    E,
    MarkovChain,
    ModelError,
    Normal,
    P,
    PoissonProcess,
    Quantile,
    RandomWalk,
    first,
)
from tests import brute_force as brute
from tests.tolerances import assert_near

X = RandomWalk()


def test_a_move_changes_only_the_coordinates_it_names():
    chain = MarkovChain(
        moves=[({"S": "S - 1", "I": "I + 1"}, "S*I/10"), ({"I": "I - 1"}, "I/8"), ({}, "rest")], start={"S": 3, "I": 1}
    )

    def moves(state, _):
        s, i = state
        return [((s - 1, i + 1), F(s * i, 10)), ((s, i - 1), F(i, 8)), (state, 1 - F(s * i, 10) - F(i, 8))]

    truth = brute.mean(brute.rule_paths(moves, (3, 1), 5), lambda x: x[5][0] * x[3][1])
    assert E(chain.S[5] * chain.I[3]).exact() == truth
    assert_near(E(chain.S[5] * chain.I[3]).simulate(seed=1), truth)


def test_an_update_reads_the_old_state():
    chain = MarkovChain(update={"a": "b", "b": "a + b"}, start={"a": 0, "b": 1})
    assert E(chain.a[10]).exact() == 55


def test_a_named_draw_is_shared_and_a_written_one_is_fresh():
    shared = MarkovChain(update={"coin": "Bernoulli(1/2)", "a": "coin", "b": "coin"}, start={"a": 0, "b": 0})
    assert P(shared.a[1] == shared.b[1]).exact() == 1
    assert P(MarkovChain(update="Bernoulli(1/2) - Bernoulli(1/2)", start=0)[1] == 0).exact() == F(1, 2)


def test_weights_matter_only_where_the_chain_can_go():
    urn = MarkovChain(moves=[("x - 1", "x/3"), ("x + 1", "1 - x/3")], start=0)
    assert E(urn.returns()).exact() == 8
    assert_near(E(urn.returns()).simulate(seed=1), 8)


BAD = {
    "probability above 1": (lambda: RandomWalk(p=1.2), r"p .*(1\.2|6/5)"),
    "probability below 0": (lambda: RandomWalk(p=-0.1), "p "),
    "NaN": (lambda: RandomWalk(start=math.nan), "NaN"),
    "infinite start": (lambda: RandomWalk(start=math.inf), "start"),
    "two kinds of step": (lambda: RandomWalk(p=0.3, step=Normal(0, 1)), "step"),
    "steps short of 1": (lambda: RandomWalk(step=[(1, 0.5), (-1, 0.2)]), r"0\.7|7/10"),
    "no dimensions": (lambda: RandomWalk(dim=0), "dim"),
    "negative rate": (lambda: PoissonProcess(-1), "rate"),
    "arrival 0": (lambda: PoissonProcess(1).arrival(0), "arrival"),
    "negative volatility": (lambda: Brownian(volatility=-1), "volatility"),
    "correlation above 1": (lambda: Brownian(dim=2, correlation=1.5), "correlation"),
    "negative offspring": (lambda: Branching([(-1, 0.5), (2, 0.5)]), "children"),
    "half a founder": (lambda: Branching([(0, 0.5), (2, 0.5)], start=0.5), "start"),
    "negative time": (lambda: X[-1], "negative"),
    "negative continuous time": (lambda: Brownian()[-0.5], "negative"),
    "negative time by subs": (lambda: X["n"].subs(n=-1), "negative"),
    "half a step": (lambda: X[1.5], "whole"),
    "draw number 0": (lambda: IID(Normal(0, 1))[0], r"X\[1\]"),
    "barriers reversed": (lambda: X.exits(3, -3), "low"),
    "first of a number": (lambda: first(X), "condition"),
    "level above 1": (lambda: Quantile(X[3], 95), "level"),
    "rule without a start": (lambda: MarkovChain(moves=[("x + 1", 1)]), "start"),
    "moves short of 1": (lambda: E(MarkovChain(moves=[("x + 1", 0.5), ("x", 0.2)], start=0)[1]).exact(), r"0\.7|7/10"),
    "weight bad later on": (
        lambda: E(MarkovChain(moves=[("x + 1", "x/3"), ("x", "rest")], start=1)[6]).exact(),
        "state 4",
    ),
    "unknown coordinate": (lambda: MarkovChain(moves=[({"J": 1}, 1)], start={"I": 0}), "J"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_named(name):
    build, hint = BAD[name]
    with pytest.raises(ModelError, match=hint):
        build()


def test_a_model_error_is_a_value_error():
    with pytest.raises(ValueError, match="p "):
        RandomWalk(p=2)
