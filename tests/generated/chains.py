"""Chains on the whole numbers: the text that builds each in procs, and its moves in plain Python."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests import brute_force as brute
from tests.generated.cases import parameters

CHANCES, RATES = "1/3 1/2 3/4 0 1", "1 2 1/2 0"
VALUES = {"p": CHANCES, "q": "1/4 1/2 0 1", "a": "1 0 2", "b": "2 0 1 3"}
IN_STEPS = parameters(**VALUES, n="3 0 1 2 4")
IN_TIME = parameters(**VALUES, u=RATES, v="1 2 1/2", n="1 0 1/2 2")
SMALL_MATRICES = brute.matrices(3, 4)


class Chain(NamedTuple):
    text: str
    start: Mapping[int, Fraction]
    moves: Callable  # from a state and a time to (state, probability or rate)
    is_finite: bool = False
    is_continuous: bool = False

    def table(self, reach):
        """The states that are reached without going beyond ±reach, and the matrix of weights among them."""
        states = [state for state, chance in self.start.items() if chance]
        weights = Counter()
        for state in states:
            for to, weight in self.moves(state, 0):
                to = min(max(to, -reach), reach)
                if weight and not (self.is_continuous and to == state):
                    states += [to] * (to not in states)
                    weights[state, to] += weight
        positions, matrix = {state: k for k, state in enumerate(states)}, np.zeros((len(states),) * 2)
        for (state, to), weight in weights.items():
            matrix[positions[state], positions[to]] = weight
        return np.array(states), np.array([float(self.start.get(state, 0)) for state in states]), matrix


def _written(matrix):
    return str([[str(entry) for entry in row] for row in matrix])


def _from_rows(matrix):
    return lambda x, _: enumerate(matrix[x])


def _binomial(count, chance):
    return [(k, math.comb(count, k) * chance**k * (1 - chance) ** (count - k)) for k in range(count + 1)]


def _stepping(law):
    return lambda x, _: [(x + step, chance) for step, chance in law]


@st.composite
def matrix_chains(draw, values, matrices=SMALL_MATRICES):
    """In some, one row depends on a parameter."""
    matrix, a, p = draw(matrices), int(values["a"]), values["p"]
    shown = [list(row) for row in matrix]
    if draw(st.booleans()):
        row, rest = draw(st.integers(0, len(matrix) - 3)), [0] * (len(matrix) - 2)
        matrix[row], shown[row] = [*rest, p, 1 - p], [*rest, "$p", "1 - $p"]
    start, law = draw(st.sampled_from([(a, {a: 1}), ("Binomial(2, 1/2)", dict(_binomial(2, brute.HALF)))]))
    return Chain(f"MarkovChain({_written(shown)}, start={start})", law, _from_rows(matrix), is_finite=True)


def laws(values):
    """Of a step: the text, and the pairs."""
    p, q = values["p"], values["q"]
    return st.sampled_from(
        [
            ('2 * Bernoulli("$p") - 1', [(1, p), (-1, 1 - p)]),
            ('Bernoulli("$p")', _binomial(1, p)),
            ('Binomial(2, "$p") - 1', [(k - 1, chance) for k, chance in _binomial(2, p)]),
            ('[(2, "$q"), (-1, "1 - $q")]', [(2, q), (-1, 1 - q)]),
            ('[(1, "$p / 2"), (0, 1/2), (-2, "(1 - $p) / 2")]', [(1, p / 2), (0, brute.HALF), (-2, (1 - p) / 2)]),
            ("DiscreteUniform(-1, 1)", [(k, Fraction(1, 3)) for k in (-1, 0, 1)]),
        ]
    )


def walks(values):
    a, p = int(values["a"]), values["p"]
    return st.one_of(
        st.just(Chain('RandomWalk(p="$p", start="$a")', {a: 1}, _stepping([(1, p), (-1, 1 - p)]))),
        laws(values).map(lambda law: Chain(f'RandomWalk(step={law[0]}, start="$a")', {a: 1}, _stepping(law[1]))),
        laws(values).map(lambda law: Chain(f"IID({law[0]}).sums()", {0: 1}, _stepping(law[1]))),
    )


def rules(values):
    a, p, q = int(values["a"]), values["p"], values["q"]

    def rule(text, moves, is_finite):
        return Chain(f'MarkovChain({text}, start="$a")', {a: 1}, lambda x, _: moves(x), is_finite)

    return st.sampled_from(
        [
            rule(
                'moves=[("x + 1", "$p"), ("max(x - 1, 0)", "rest")]',
                lambda x: [(x + 1, p), (max(x - 1, 0), 1 - p)],
                False,
            ),
            rule('moves=[("min(x + 1, 3)", "$p"), (0, "rest")]', lambda x: [(min(x + 1, 3), p), (0, 1 - p)], True),
            rule(
                'moves=[("x - 1", "x / 3"), ("x + 1", "rest")]',
                lambda x: [(x - 1, Fraction(x, 3)), (x + 1, 1 - Fraction(x, 3))],
                True,
            ),
            rule('update="(x + 2 * Bernoulli($p) - 1) % 4"', lambda x: [((x + 1) % 4, p), ((x - 1) % 4, 1 - p)], True),
            rule('update="Binomial(3, x / 3)"', lambda x: _binomial(3, Fraction(x, 3)), True),
            rule(
                'update="Binomial(x, $q) + Bernoulli($p)"',
                lambda x: [(k + j, kept * new) for k, kept in _binomial(x, q) for j, new in _binomial(1, p)],
                False,
            ),
        ]
    )


def branching(values):
    a, p = int(values["a"]), values["p"]

    def pairs(x, _):
        return [(2 * k, chance) for k, chance in _binomial(x, p)]

    return st.sampled_from(
        [
            Chain('Branching([(0, "1 - $p"), (2, "$p")], start="$a")', {a: 1}, pairs),
            Chain('Branching(Binomial(2, "$p"))', {1: 1}, lambda x, _: _binomial(2 * x, p)),
        ]
    )


def urns(values):
    """Their rules depend on the time, or on a draw that is made once."""
    a = int(values["a"])

    def polya(x, t):
        return [(x + 1, Fraction(x, t + 2)), (x, 1 - Fraction(x, t + 2))]

    def unknown_coin(x, t):
        up = Fraction(x + t + 2, 2 * t + 4)  # Laplace's rule of succession
        return [(x + 1, up), (x - 1, 1 - up)]

    return st.sampled_from(
        [
            Chain('MarkovChain(moves=[("x + 1", "x / (t + 2)"), ("x", "rest")], start="$a")', {a: 1}, polya),
            Chain("RandomWalk(p=Uniform(0, 1))", {0: 1}, unknown_coin),
        ]
    )


@st.composite
def rate_matrices(draw, values):
    size = draw(st.integers(3, 4))
    rates = [[draw(st.sampled_from([0, 0, 1, 2])) * (i != j) for j in range(size)] for i in range(size)]
    shown = [list(row) for row in rates]
    (rates[0][1], rates[1][2]), (shown[0][1], shown[1][2]) = (values["u"], values["v"]), ("$u", "$v")
    a = int(values["a"])
    return Chain(f"ContinuousMarkovChain({_written(shown)}, start={a})", {a: 1}, _from_rows(rates), True, True)


def jump_rules(values):
    a, p, u, v = int(values["a"]), values["p"], values["u"], values["v"]

    def by_one(text, birth, death, start=a, is_finite=False):
        return Chain(text, {start: 1}, lambda x, _: [(x + 1, birth(x)), (x - 1, death(x))], is_finite, True)

    def compound(law):
        moves = [(step, v * chance) for step, chance in law[1]]
        return Chain(f'PoissonProcess("$v").compound({law[0]})', {0: 1}, _stepping(moves), is_continuous=True)

    queue = 'Queue(arrival="$u", service="$v", start="$a"'
    return laws(values).map(compound) | st.sampled_from(
        [
            by_one(f"{queue}, capacity=3)", lambda x: u * (x < 3), lambda x: v * (x > 0), is_finite=True),
            by_one(f"{queue})", lambda x: u, lambda x: v * (x > 0)),
            by_one(f"{queue}, servers=2)", lambda x: u, lambda x: v * min(x, 2)),
            by_one('BirthDeath("$u", "$v * x", start="$a")', lambda x: u, lambda x: v * x),
            by_one('BirthDeath("$u * x / 4", "$v * x / 4", start="$a")', lambda x: u * x / 4, lambda x: v * x / 4),
            by_one('PoissonProcess("$v")', lambda x: v, lambda x: 0, 0),
            by_one('PoissonProcess("$v").thin("$p")', lambda x: v * p, lambda x: 0, 0),
            by_one('PoissonProcess("$u") - PoissonProcess("$v")', lambda x: u, lambda x: v, 0),
        ]
    )
