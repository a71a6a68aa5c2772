"""Very large and very small numbers. The oracles work in mpmath, so a tiny answer must have its digits."""

import mpmath
from hypothesis import strategies as st

from tests.generated.cases import Case, Truth, several

DIGITS = 120


def powers(*exponents):
    return st.sampled_from([f"{digit}e{exponent}" for exponent in exponents for digit in (1, 3)])


def _case(model, question, truth):
    def oracle():
        with mpmath.workdps(DIGITS):
            return Truth.closely(float(truth()), 1e-90)

    return Case(model, question, {}, oracle, is_numeric=True)


@st.composite
def extreme_chains(draw):
    """A ring with shortcuts, whose states may lie far from 0."""
    size, is_continuous = draw(st.integers(2, 5)), draw(st.booleans())
    weights = powers(-9, -4, 0, 4, 9) if is_continuous else powers(-11, -6, -3, -1)
    pairs = st.tuples(st.integers(0, size - 1), st.integers(0, size - 1)).filter(lambda pair: pair[0] != pair[1])
    edges = [*((k, (k + 1) % size) for k in range(size)), *draw(st.lists(pairs, max_size=2))]
    rates, offset = {edge: draw(weights) for edge in edges}, draw(st.sampled_from([0, 0, 10**6, 10**12]))
    moves = [(offset + new, f"{rate} * (x == {offset + old})") for (old, new), rate in rates.items()]
    kind, moves = ("ContinuousMarkovChain", moves) if is_continuous else ("MarkovChain", [*moves, ("x", "rest")])
    time = draw(powers(-9, -2, 0, 5, 11) if is_continuous else st.sampled_from(["1", "7", "3000", "1000000000000"]))
    level = draw(st.integers(1, size - 1))

    def generator(stop=None):
        matrix = mpmath.zeros(size)
        for (old, new), rate in rates.items():
            matrix[old, new] += mpmath.mpf(rate) * (old != stop)
            matrix[old, old] -= mpmath.mpf(rate) * (old != stop)
        return matrix

    def law(stop=None):
        moved = mpmath.expm(generator(stop) * mpmath.mpf(time)) if is_continuous else None
        return (moved or (mpmath.eye(size) + generator(stop)) ** int(time))[0, :]

    def moment(chances, order):
        return sum(chance * k**order for k, chance in enumerate(chances))

    def limit():
        balance = generator().T
        balance[0, :] = mpmath.ones(1, size)
        return mpmath.lu_solve(balance, mpmath.eye(size)[:, 0])

    def passage(order):
        equations, means = -generator(level), mpmath.ones(size, 1)
        equations[level, level], means[level] = 1, 0
        means = mpmath.lu_solve(equations, means)
        return means[0] if order == 1 else 2 * mpmath.lu_solve(equations, means)[0] - means[0] * (not is_continuous)

    truths = {
        f"P(X[{time}] == {offset + level})": lambda: law()[level],
        f"P(X[{time}] == {offset})": lambda: law()[0],
        f"E(X[{time}] - {offset})": lambda: moment(law(), 1),
        f"Var(X[{time}])": lambda: moment(law(), 2) - moment(law(), 1) ** 2,
        f"P(T <= {time})": lambda: law(level)[level],
        f"P(T > {time})": lambda: 1 - law(level)[level],
        f"P(X[oo] == {offset + level})": lambda: limit()[level],
        "Var(X[oo])": lambda: moment(limit(), 2) - moment(limit(), 1) ** 2,
        "E(T)": lambda: passage(1),
        "Var(T)": lambda: passage(2) - passage(1) ** 2,
    }
    model = f"X = {kind}(moves={moves}, start={offset}); T = X.hits({offset + level})"
    return [_case(model, text, truths[text]) for text in draw(st.lists(st.sampled_from(list(truths)), max_size=4))]


def _below(shape, x):
    return mpmath.gammainc(shape, 0, x, regularized=True)


def _above(shape, x):
    return mpmath.gammainc(shape, x, mpmath.inf, regularized=True)


# In each, `a` is of any size, `s` is small, and `k` is a modest whole number.
ABOUT_DRAWS = {
    "P(Normal({a}, {s}) > '{a} + {k} * {s}')": lambda a, s, k: mpmath.ncdf(-k),
    "P(Exponential({a}) < {s})": lambda a, s, k: -mpmath.expm1(-a * s),
    "P(Gamma({k}, {a}) < {s})": lambda a, s, k: _below(k, a * s),
    "P(Gamma({s}, 1) > {k})": lambda a, s, k: _above(s, k),
    "P(Poisson({s}) >= {k})": lambda a, s, k: _below(k, s),
    "P(Binomial(1000, {s}) >= {k})": lambda a, s, k: mpmath.betainc(k, 1001 - k, 0, s, regularized=True),
    "P(Exponential({a}) < Exponential({s}))": lambda a, s, k: a / (a + s),
    "P(Exponential({a}) + Exponential({a}) < {s})": lambda a, s, k: _below(2, a * s),
    "E(1 - exp(-{s} * Gamma({k}, {a})))": lambda a, s, k: 1 - (a / (a + s)) ** k,
    "E(1 - cos({s} * Normal(0, {k})))": lambda a, s, k: 1 - mpmath.exp(-((s * k) ** 2) / 2),
    "E(1 - Phi(Normal({k}, {s})))": lambda a, s, k: mpmath.ncdf(-k / mpmath.sqrt(1 + s**2)),
    "E(log(1 + Uniform(0, {a})))": lambda a, s, k: (1 + a) * mpmath.log1p(a) / a - 1,
    "E(1 - tanh(Uniform({k}, {k} + 1)))": lambda a, s, k: 1 - mpmath.log(mpmath.cosh(k + 1) / mpmath.cosh(k)),
    "E(maximum(Normal(0, {a}) - '{k} * {a}', 0))": lambda a, s, k: a * (mpmath.npdf(k) - k * mpmath.ncdf(-k)),
    "Var(exp(Normal({k}, {s})))": lambda a, s, k: mpmath.expm1(s**2) * mpmath.exp(2 * k + s**2),
    "Var(sqrt(Uniform({a}, '{a} + {k}')))": lambda a, s, k: a + k / 2 - (((a + k) ** 1.5 - a**1.5) / 1.5 / k) ** 2,
    "P(PoissonProcess({a})[{s}] >= {k})": lambda a, s, k: _below(k, a * s),
    "P(PoissonProcess({s}).arrival({k}) < {k})": lambda a, s, k: _below(k, s * k),
    "P(BirthDeath({s}, 'x')[{k}] >= {k})": lambda a, s, k: _below(k, -s * mpmath.expm1(-k)),
    "P(BirthDeath({s}, 1)[oo] >= {k})": lambda a, s, k: s**k,
    "P(RandomWalk(p={s}).hits({k}) < oo)": lambda a, s, k: (s / (1 - s)) ** k,
    "P(Brownian(volatility={a}).hits('{k} * {a}') < 1)": lambda a, s, k: 2 * mpmath.ncdf(-k),
}


@st.composite
def extreme_draws(draw):
    values = st.tuples(powers(-9, -3, 0, 4, 9), powers(-12, -7, -3, -1), st.sampled_from(["1", "2", "7", "19"]))
    return [
        _case("pass", text.format(a=a, s=s, k=k), lambda f=ABOUT_DRAWS[text], v=(a, s, k): f(*map(mpmath.mpf, v)))
        for text, (a, s, k) in draw(several(st.tuples(st.sampled_from(list(ABOUT_DRAWS)), values)))
    ]
