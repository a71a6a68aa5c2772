"""Formulas in two draws, whose oracle is a sample from NumPy."""

from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st

from tests.generated import terms
from tests.generated.cases import parameters, several
from tests.generated.terms import SAMPLE, Term, applied, comparisons, constants, often, parameter

VALUES = parameters(p="1/3 1/2 0 1", u="1 2 1/2", v="1 2 3", k="3 1 0", b="1 0 1/2 2")
LAWS = {
    'Bernoulli("$p")': lambda rng, at: rng.random(SAMPLE) < at.p,
    'Binomial("$k", "$p")': lambda rng, at: rng.binomial(at.k, at.p, SAMPLE),
    'Poisson("$u")': lambda rng, at: rng.poisson(at.u, SAMPLE),
    'Geometric("(1 + $p) / 2")': lambda rng, at: rng.geometric((1 + at.p) / 2, SAMPLE) - 1,
    'DiscreteUniform(-1, "$k")': lambda rng, at: rng.integers(-1, at.k + 1, SAMPLE),
    'Uniform(0, "$v")': lambda rng, at: rng.uniform(0, at.v, SAMPLE),
    'Exponential("$u")': lambda rng, at: rng.exponential(1 / at.u, SAMPLE),
    'Exponential("$v")': lambda rng, at: rng.exponential(1 / at.v, SAMPLE),
    'Gamma(2, "$v")': lambda rng, at: rng.gamma(2, 1 / at.v, SAMPLE),
    'Normal("$p", "$u")': lambda rng, at: rng.normal(at.p, at.u, SAMPLE),
    "Beta(2, 3)": lambda rng, at: rng.beta(2, 3, SAMPLE),
    'Poisson(Gamma(2, "$v"))': lambda rng, at: rng.poisson(rng.gamma(2, 1 / at.v, SAMPLE)),
    'Binomial("$k", Uniform(0, 1))': lambda rng, at: rng.binomial(at.k, rng.random(SAMPLE)),
}


def _questions():
    draws = st.sampled_from([Term("U", lambda sample: sample.U), Term("V", lambda sample: sample.V)])
    plain = often(
        draws,
        applied("(U + V)", np.add, *(st.just(Term(name, lambda s, name=name: getattr(s, name))) for name in "UV")),
        applied("(1 - {})", lambda value: 1 - value, draws),
        applied("floor({})", np.floor, draws),
        applied("minimum({}, {})", np.minimum, draws, draws | constants(1)),
    )
    events = terms.joined(comparisons(plain, often(constants(1, 0, 0.5, 2) | parameter("b"), draws), terms.ORDERS))
    return terms.questions(terms.arithmetic(plain, events), events)


QUESTIONS = _questions()


@st.composite
def static(draw):
    values, laws = draw(VALUES), {name: draw(st.sampled_from(list(LAWS))) for name in "UV"}

    def sample():
        rng = np.random.default_rng(0)
        at = SimpleNamespace(**{name: int(x) if x.denominator == 1 else float(x) for name, x in values.items()})
        drawn = {name: LAWS[law](rng, at).astype(float) for name, law in laws.items()}
        return SimpleNamespace(**drawn, weights=np.full(SAMPLE, 1 / SAMPLE), values=values, is_sample=True)

    return terms.cases(
        "; ".join(f"{name} = {law}" for name, law in laws.items()), values, draw(several(QUESTIONS)), sample
    )
