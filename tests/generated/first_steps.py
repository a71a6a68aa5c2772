"""Hitting times and limits of chains, whose oracle is linear algebra on the states that are near the start."""

import functools
import math

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import expm

from tests.generated import chains
from tests.generated.cases import UNDEFINED, Case, Truth, several

REACHES = (30, 60)  # a value counts if it is nearly the same with the states cut off at either distance
CERTAIN = 1 - 1e-6


class Table:
    def __init__(self, chain, reach):
        self.x, self.start, weights = chain.table(reach)
        self.generator = weights - np.diag(weights.sum(axis=1))
        self.is_continuous, self.is_far = chain.is_continuous, abs(self.x) == reach

    def moves(self, time):
        if self.is_continuous:
            return expm(self.generator * time)
        return np.linalg.matrix_power(self.generator + np.eye(len(self.x)), int(time))

    def at(self, time, payoff):
        return self.start @ self.moves(time) @ payoff

    def limit(self, payoff):
        early, late = self.start @ self.moves(2**13), self.start @ self.moves(2**14)
        if abs(early - late).sum() > 1e-9 and not self.is_continuous:
            return None
        laws = [
            [law @ (payoff == value) for value in np.unique(payoff)]
            for law in (late @ self.moves(lag) for lag in range(4))
        ]
        if late @ self.is_far > 1e-4:
            return None
        return late @ payoff if np.allclose(laws, laws[0]) else math.nan

    def stopped(self, stops, payoff=1.0, order=0, discount=1.0):
        """E[Tᵒʳᵈᵉʳ·discountᵀ·payoff; T < oo], for an order up to 2. Paths that go far are lost."""
        steps = (self.generator > 0) & ~(stops | self.is_far)[:, None]
        live = (np.linalg.matrix_power(steps | np.eye(len(steps), dtype=bool), len(steps)) @ stops) & ~stops
        loss = -math.log(discount) if self.is_continuous else 1 / discount - 1
        visits = np.linalg.inv(loss * np.eye(live.sum()) - self.generator[np.ix_(live, live)])
        ends = np.where(stops, payoff, 0.0)
        values = visits @ self.generator[live] @ ends
        once = visits @ values
        values = (values, once, 2 * visits @ once - (not self.is_continuous) * once)[order]
        return self.start[live] @ values + (order == 0) * self.start @ ends

    def if_certain(self, stops, value, otherwise):
        return value if self.stopped(stops) > CERTAIN else otherwise if self.is_settled(stops) else None

    def is_settled(self, stops):
        """Whether the chance of stopping would stay the same if far paths were followed."""
        return not self.is_far.any() or self.stopped(stops) < 0.8

    def given(self, stops, end, order):
        chance = self.stopped(stops, end)
        return self.stopped(stops, end, order) / chance if chance > 1e-9 else math.nan


def _time_variance(table, stops):
    return table.stopped(stops, order=2) - table.stopped(stops, order=1) ** 2


# In each, `b` is a level and `n` a time.
TIMES = {
    'X.hits("$b")': lambda x, b: x == b,
    'first(X >= "$b")': lambda x, b: x >= b,
    'first(X < "$b")': lambda x, b: x < b,
    'X.hits(0, "$b + 2")': lambda x, b: (x == 0) | (x == b + 2),
    'X.exits(-1, "$b + 1")': lambda x, b: (x <= -1) | (x >= b + 1),
}
ABOUT_A_TIME = {
    "P(T < oo)": lambda table, stops: table.stopped(stops),
    "E(T)": lambda table, stops: table.if_certain(stops, table.stopped(stops, order=1), math.inf),
    "Var(T)": lambda table, stops: table.if_certain(stops, _time_variance(table, stops), math.nan),
    "E(X[T])": lambda table, stops: table.if_certain(stops, table.stopped(stops, table.x), math.nan),
    "P(X[T] > 0)": lambda table, stops: table.stopped(stops, table.x > 0),
    "E(T, given=T < oo)": lambda table, stops: table.given(stops, 1.0, 1),
    "E(T**2, given=X[T] <= 0)": lambda table, stops: table.given(stops, table.x <= 0, 2),
    "E(2**-T)": lambda table, stops: table.stopped(stops, discount=0.5),
    "E(where(T < oo, T * X[T], 0))": lambda table, stops: table.stopped(stops, table.x, 1),
}
ABOUT_THE_LAW = {
    'P(X[oo] == "$b")': lambda table, b, n: table.limit(1.0 * (table.x == b)),
    'P(X[oo] > "$b")': lambda table, b, n: table.limit(1.0 * (table.x > b)),
    "E(X[oo])": lambda table, b, n: table.limit(table.x),
    "E(X[oo]**2)": lambda table, b, n: table.limit(table.x**2),
    'P(X["$n"] == "$b")': lambda table, b, n: table.at(n, table.x == b),
    'P(X["$n + 2"] <= "$b")': lambda table, b, n: table.at(n + 2, table.x <= b),
    'E(X["$n"])': lambda table, b, n: table.at(n, table.x),
    'Var(X["$n"])': lambda table, b, n: table.at(n, table.x**2) - table.at(n, table.x) ** 2,
    'E(2**-X["$n"])': lambda table, b, n: table.at(n, 0.5**table.x),
}


def _agreed(tables, compute):
    near, far = map(compute, tables())
    if near is None or far is None or math.isnan(near) != math.isnan(far):
        return None
    gap = 0 if near == far else abs(near - far)
    return UNDEFINED if math.isnan(far) else Truth.near(far, gap + 1e-8) if gap < 1e-3 else None


@st.composite
def passages_and_limits(draw):
    is_continuous = draw(st.booleans())
    values = draw(chains.IN_TIME if is_continuous else chains.IN_STEPS)
    in_steps = (chains.walks, chains.rules, chains.matrix_chains, chains.branching)
    kinds = (chains.jump_rules, chains.rate_matrices) if is_continuous else in_steps
    chain, time = draw(st.one_of(kind(values) for kind in kinds)), draw(st.sampled_from(list(TIMES)))
    tables = functools.cache(lambda: [Table(chain, reach) for reach in REACHES])
    b, n, model = float(values["b"]), float(values["n"]), f"X = {chain.text}"

    def case(text):
        if text in ABOUT_THE_LAW:
            return Case(model, text, values, lambda: _agreed(tables, lambda table: ABOUT_THE_LAW[text](table, b, n)))
        return Case(
            f"{model}; T = {time}",
            text,
            values,
            lambda: _agreed(tables, lambda table: ABOUT_A_TIME[text](table, TIMES[time](table.x, b))),
        )

    return [case(text) for text in draw(several(st.sampled_from([*ABOUT_A_TIME, *ABOUT_THE_LAW])))]
