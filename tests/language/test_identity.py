import copy
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy

from procs import IID, Brownian, Cov, E, MarkovChain, ModelError, P, ProcsError, RandomWalk, Uniform, Var, where

X = RandomWalk(p="p")
T = X.exits(-1, 2)


def test_instances_are_independent_and_their_offspring_are_not():
    Y, Z = RandomWalk(), RandomWalk()
    assert Cov(Y[4], Z[4]).exact() == Cov(Y[4], Y.starting_at(3)[4]).exact() == 0
    assert Cov(Y[4], (2 * Y + 1)[4]).exact() == 8
    assert E(Y.starting_at(3)[4]).exact() == 3


def test_a_law_as_a_step_is_drawn_afresh():
    U = Uniform()
    assert Var(IID(where(U < 0.5, 1, 0)).sums()[4]).exact() == 1
    assert Var(RandomWalk(step=U)[12]).exact() == 1


def test_subs_keeps_identity():
    assert P(X.subs(p=0.4)[T.subs(p=0.4)] == 2).exact() == F(4, 19)


def test_subs_leaves_the_original_alone():
    X.subs(p=1)
    assert sympy.expand(E(X[1]).exact()) == 2 * sympy.Symbol("p") - 1


def test_subs_of_a_formula():
    assert E(X[2]).subs(p="1 - q").subs(q=0.25).exact() == 1


def test_subs_is_simultaneous():
    question = E(Brownian(drift="a", start="b")[2])
    assert question.subs(a="b", b="a").exact() == sympy.Symbol("a") + 2 * sympy.Symbol("b")


def test_one_source_under_two_substitutions():
    with pytest.raises(ModelError, match="subs"):
        P(X.subs(p=0.4)[T.subs(p=0.5)] == 2).exact()


@pytest.mark.parametrize("subject", [X, T, X[3], E(T)], ids=["process", "time", "variable", "question"])
def test_subs_validates(subject):
    with pytest.raises(ModelError, match=r"1\.5|3/2"):
        subject.subs(p=1.5)
    with pytest.raises(ModelError, match="rho"):
        subject.subs(rho=0.5)


def test_an_answer_is_in_the_users_own_symbols():
    p = sympy.Symbol("p", positive=True)
    assert E(RandomWalk(p=p)[3]).exact().free_symbols == {p}


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_is_the_same_process(clone):
    chain = MarkovChain([[0.5, 0.5], [1, 0]], states=["a", "b"], start="a")
    assert P(clone(X)[clone(T)] == 2).subs(p=0.4).exact() == F(4, 19)
    assert P((clone(chain)[2] == "a") & (chain[2] == "a")).exact() == F(3, 4)
    assert clone(E(T)).subs(p=0.5).exact() == 2


def test_immutable():
    with pytest.raises((AttributeError, ProcsError)):
        X.p = 0.3
    with pytest.raises((TypeError, ProcsError)):
        X[3] = 1


def test_a_chain_keeps_its_own_copy_of_a_matrix():
    matrix = np.array([[0.25, 0.75], [1, 0]])
    chain = MarkovChain(matrix, start=0)
    matrix[0] = [1, 0]
    assert P(chain[1] == 1).exact() == F(3, 4)


@pytest.mark.parametrize(
    ("misuse", "hint"),
    [
        (lambda: bool(X[1] > 0), "&"),
        (lambda: 0 < X[1] < 2, "&"),
        (lambda: list(X), r"X\[|sample"),
        (lambda: X ^ 2, r"\*\*"),
        (lambda: P(X[1]), "event"),
        (lambda: E(X), r"X\["),
        (lambda: X + Brownian(), "mix"),
    ],
)
def test_misuse_says_what_to_write(misuse, hint):
    with pytest.raises(ProcsError, match=hint):
        misuse()
