from fractions import Fraction

import pytest
import sympy
from sympy import Rational

from procs import (
    IID,
    Bernoulli,
    Branching,
    Brownian,
    DiscreteUniform,
    E,
    MarkovChain,
    Martingale,
    NoExactAnswer,
    Normal,
    NotAMartingale,
    P,
    Poisson,
    RandomWalk,
    Var,
    ceil,
    cos,
    exp,
    find,
    first,
    floor,
    is_stopping_time,
    maximum,
    minimum,
    oo,
    sqrt,
    where,
)
from tests import brute_force as brute
from tests.problems.marking import assert_exact, assert_formula, assert_same, assert_solved

X = RandomWalk()
GENES = MarkovChain(update="Binomial(6, x/6)", start=2)
SWITCH = MarkovChain([[0.75, 0.25], [0.5, 0.5]], start=0)
DECAY = MarkovChain(update="x/2 + Normal(0, 1)", start=1)
PRODUCT = MarkovChain(update="x * 2 * Bernoulli(1/2)", start=1)
FAMILY = Branching([(0, 0.25), (2, 0.75)])
PLANE = RandomWalk(dim=2)
NORMAL = RandomWalk(step=Normal(0, 1))

VERDICTS = {
    "quartic": (lambda: X**4 - 6 * X.time * X**2 + 3 * X.time**2 + 2 * X.time, True),
    "quartic without its last term": (lambda: X**4 - 6 * X.time * X**2 + 3 * X.time**2, False),
    "distance less visits to zero": (lambda: abs(X) - (X == 0).integral(), True),
    "distance": (lambda: abs(X), False),
    "cosine": (lambda: cos(X) / sympy.cos(1) ** X.time, True),
    "betting the last fortune": (lambda: (X.previous() * (X - X.previous())).integral(), False),
    "one step behind": (lambda: X.previous(), False),
    "time times walk less its sum": (lambda: (X.time - 1) * X - X.integral(), True),
    "twice the maximum less the walk": (lambda: 2 * X.running_max() - X, False),
    "heterozygosity": (lambda: GENES * (6 - GENES) * 1.2**GENES.time, True),
    "an eigenvector": (lambda: (3 * SWITCH - 1) * 4**SWITCH.time, True),
    "rescaled autoregression": (lambda: DECAY * 2**DECAY.time, True),
    "extinction chance to the size": (lambda: Rational(1, 3) ** FAMILY, True),
    "another number to the size": (lambda: Rational(1, 2) ** FAMILY, False),
    "square distance in the plane": (lambda: PLANE.x1**2 + PLANE.x2**2 - PLANE.time, True),
    "product in the plane": (lambda: PLANE.x1 * PLANE.x2, True),
    "likelihood ratio": (lambda: exp(NORMAL - NORMAL.time / 2), True),
    "independent draws of mean zero": (lambda: IID(Normal(0, 1)), False),
    "fair until far away": (lambda: where(X < 1000, X, X + 1), False),
    "fair until late": (lambda: X + (X.time > 500), False),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_which_are_martingales(name):
    build, verdict = VERDICTS[name]
    assert build().is_martingale() is verdict


def test_drifts():
    assert_formula((RandomWalk(p="p") ** 2).drift(), lambda p, x: 2 * x * (2 * p - 1) + 1, p=[0, "1/3"], x=[3, -2])
    assert_formula((GENES**2).drift(), lambda x: x * (1 - x / 6), x=[0, 2, 5])
    assert_formula(abs(X).drift(), lambda x: int(x == 0), x=[-1, 0, 1, 4])
    assert_formula((X * X.time**2).drift(), lambda x, t: x * (2 * t + 1), x=[1, -2], t=[1, 4])


@pytest.mark.parametrize(
    ("build", "start"),
    [(lambda: SWITCH, 0), (lambda: DECAY**2, 1), (lambda: FAMILY, 1), (lambda: X.running_max(), 0)],
    ids=["switch", "autoregression", "family", "maximum"],
)
def test_a_compensated_process_keeps_its_mean(build, start):
    M = build().compensated()
    assert M.is_martingale()
    assert_exact(E(M[4]), start)


def test_the_martingales_of_a_walk_with_poisson_steps():
    found = RandomWalk(step=Poisson(2), start=3).martingales()
    assert [M.is_martingale() for M in found] == [True] * 3
    assert_exact(Var(found[0][5]), 10)
    assert_exact(E(found[2].subs(theta=1)[5]), sympy.exp(3))


def test_finding_the_base_of_an_exponential_martingale():
    Y = RandomWalk(step=[(2, 0.5), (-1, 0.5)])
    golden = (sympy.sqrt(5) - 1) / 2
    found = [value for value in find("r", martingale=sympy.Symbol("r") ** Y) if value > 0]
    assert len(found) == 2
    assert_same(found[0], golden)
    assert found[1] == 1
    assert_exact(P(Y.hits(-3) < oo), golden**3)


def test_finding_the_adjustment_coefficient():
    Y = RandomWalk(step=Normal(1, 2))
    assert find("r", martingale=exp(-Y * "r")) == [0, Rational(1, 2)]


def test_finding_the_bias_and_the_stake():
    Y = RandomWalk(p="p", start=1)
    assert find("p", P(Y[Y.hits(0, 3)] == 3) == Rational(4, 7)) == [Rational(2, 3)]
    Z = RandomWalk(start="a")
    assert find("a", E(Z.hits(0, 10)) == 21) == [3, 7]
    assert find("a", E(Z.hits(0, 10)) == 22) == []


UNSOUND = {
    "a fair walk until it is ahead": lambda: (X, X.hits(1)),
    "a fair walk until its return from one": lambda: (X, X.hits(0, after=X.hits(1)) + X.hits(1)),
    "a product until it is zero": lambda: (PRODUCT, PRODUCT.hits(0)),
    "a critical family until it dies": lambda: (Z := Branching(Poisson(1)), Z.hits(0)),
    "square less time, with one barrier": lambda: (X**2 - X.time, X.hits(2)),
    "an eigenvector that grows too fast": lambda: ((3 * SWITCH - 1) * 4**SWITCH.time, SWITCH.hits(1)),
    "a cosine that grows too fast": lambda: (cos(X * sympy.pi / 3) * 2**X.time, X.exits(-2, 2)),
    "de Moivre's, with the drift": lambda: (Rational(1, 3) ** (Y := RandomWalk(p=0.75)), Y.hits(2)),
    "a look ahead": lambda: (X, X.hits(-1, 2) - 1),
    "the later of two times": lambda: (X, maximum(X.hits(1), 5)),
}
SOUND = {
    "a capped wait": lambda: (PRODUCT, minimum(PRODUCT.hits(0), 10)),
    "a gene is lost or fixed": lambda: (GENES, GENES.hits(0, 6)),
    "square less time, with two barriers": lambda: (X**2 - X.time, X.exits(-2, 3)),
    "a centred walk, with the drift": lambda: ((Y := RandomWalk(p=0.75)) - Y.time / 2, Y.hits(2)),
    "normal steps leave an interval": lambda: (NORMAL, NORMAL.exits(-1, 2)),
}


@pytest.mark.parametrize("name", UNSOUND)
def test_optional_stopping_is_not_claimed(name):
    M, T = UNSOUND[name]()
    assert not M.optional_stopping(T).applies


@pytest.mark.parametrize("name", SOUND)
def test_optional_stopping_is_proved(name):
    M, T = SOUND[name]()
    assert M.optional_stopping(T).applies
    assert_exact(E(M[T] - M[0]), 0)


def test_stopped_means_that_are_not_the_start():
    assert_solved(E(PRODUCT[PRODUCT.hits(0)]), 0)
    with pytest.raises(NoExactAnswer):  # the mean is infinite, and must not be given as the start
        E(((3 * SWITCH - 1) * 4**SWITCH.time)[SWITCH.hits(1)]).exact()
    assert_exact(E((X**2 - X.time)[X.hits(2)]), -sympy.oo)


def test_a_product_of_mean_one_tends_to_zero():
    assert_formula(E(PRODUCT["n"]).exact(), lambda n: 1, n=[0, 30])
    assert_solved(E(PRODUCT[oo]), 0)


def test_the_time_and_the_place_of_an_exit():
    T = X.hits(-2, 5)
    assert_exact(E(T * X[T]), Rational(2 * 5 * (5 - 2), 3))


def test_walds_identity_with_dice():
    total = IID(DiscreteUniform(1, 6)).sums()
    T = first(total >= 10)
    matrix = [[Fraction(1 <= j - i <= 6, 6) for j in range(16)] for i in range(16)]
    rolls = brute.until_absorbed(matrix, dict.fromkeys(range(10, 16), 0), 1)[0]
    assert_exact(E(T), rolls)
    assert_exact(E(total[T]) / E(T), "7/2")
    assert_exact(E((total[T] - 3.5 * T) ** 2), rolls * Fraction(35, 12))


def test_a_maximal_inequality_is_attained():
    assert_solved(P(PRODUCT.hits(8) < oo), Fraction(1, 8))


def test_which_times_are_stopping_times():
    S, T = X.hits(1), X.hits(-1)
    assert all(map(is_stopping_time, [S + T, maximum(S, T), X.hits(0, after=S), 2 * S]))
    assert not any(map(is_stopping_time, [S - 1, maximum(S, T) - minimum(S, T)]))


def test_a_walk_of_unknown_bias_is_no_martingale():
    with pytest.raises(NotAMartingale):
        Martingale(RandomWalk(p=0.25 + Bernoulli(0.5) / 2))


def test_the_limit_of_a_game_with_two_ends():
    assert_exact(E(X.stop(X.hits(-2, 3))[oo] ** 2), 6)


def test_stopping_times_of_other_forms():
    walk, motion = RandomWalk(), Brownian()
    one, other, passage = walk.hits(1), walk.hits(-2), motion.hits(1)
    stopping = [one**2, 2**one, one * other, ceil(passage), where(walk[1] > 0, 2, 3), where(walk[one] > 0, one + 1, oo)]
    foreseeing = [passage**2, one / 2, sqrt(one), floor(passage), where(walk[3] > 0, 2, 3), where(one < 9, other, 9)]
    assert all(map(is_stopping_time, stopping))
    assert not any(map(is_stopping_time, foreseeing))
