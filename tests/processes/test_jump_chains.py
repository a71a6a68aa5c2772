"""What a chain in continuous time says of its own rule."""

import pytest
import sympy

from procs import ContinuousMarkovChain, Gamma, MarkovChain, ModelError, ProcsWarning, Queue


def test_the_rate_matrix_is_in_the_order_of_the_states():
    X = ContinuousMarkovChain({"up": {"worn": "a", "down": 1}, "worn": {"down": 0.4}}, start="up")
    a = sympy.Symbol("a")
    assert X.states() == ["up", "worn", "down"]
    assert X.rate_matrix() == sympy.Matrix([[-5 * a - 5, 5 * a, 5], [0, -2, 2], [0, 0, 0]]) / 5


def test_the_rate_matrix_of_a_rule():
    assert Queue(1, 2, servers=2, capacity=2).rate_matrix().tolist() == [[-1, 1, 0], [2, -3, 1], [0, 4, -4]]
    with pytest.raises(ModelError, match="transition_matrix"):
        MarkovChain([[0, 1], [1, 0]]).rate_matrix()


def test_a_law_given_as_a_service_rate_gets_a_note():
    with pytest.warns(ProcsWarning, match="drawn once"):
        Queue(2, Gamma(2, 8))
