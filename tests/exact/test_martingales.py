import pytest
import sympy

from procs import (
    Branching,
    Brownian,
    Diffusion,
    E,
    MarkovChain,
    Martingale,
    NotAMartingale,
    PoissonProcess,
    ProcsError,
    RandomWalk,
    exp,
    find,
    minimum,
)

FAIR, BIASED, B, N = RandomWalk(), RandomWalk(p="p"), Brownian(), PoissonProcess(2)
Z = Branching([(0, 0.25), (2, 0.75)])
URN = MarkovChain(moves=[("x + 1", "x/(t + 2)"), ("x", "rest")], start=1)
UNREACHED = MarkovChain([[1, 0, 0, 0], [0.5, 0, 0.5, 0], [0, 0, 1, 0], [1, 0, 0, 0]], start=1)

MARTINGALES = {
    "fair walk": lambda: FAIR,
    "square less time": lambda: FAIR**2 - FAIR.time,
    "cubic": lambda: FAIR**3 - 3 * FAIR.time * FAIR,
    "walk less drift": lambda: BIASED - BIASED.time * "2*p - 1",
    "de Moivre": lambda: 1.5 ** BIASED.subs(p=0.4),
    "stopped": lambda: FAIR.stop(FAIR >= 3),
    "product of independent walks": lambda: FAIR * RandomWalk(),
    "share in Pólya's urn": lambda: URN / (URN.time + 2),
    "scaled generations": lambda: Z / 1.5**Z.time,
    "unfair only where it cannot go": lambda: UNREACHED,
    "Brownian square": lambda: B**2 - B.time,
    "Brownian exponential": lambda: exp(2 * B - 2 * B.time),
    "with an integral": lambda: B**3 - 3 * B.integral(),
    "compensated count": lambda: N - 2 * N.time,
    "compensated square": lambda: (N - 2 * N.time) ** 2 - N,
    "compensator found": lambda: (N**2).compensated(),
}
OTHERS = {
    "biased walk": lambda: BIASED.subs(p=0.499999),
    "square": lambda: FAIR**2,
    "cube, whose mean is constant": lambda: FAIR**3,
    "distance": lambda: abs(FAIR),
    "lagged": lambda: FAIR.previous(),
    "Pólya's urn": lambda: URN,
    "Brownian distance": lambda: abs(B),
    "Brownian maximum": lambda: B.running_max(),
    "Brownian integral": lambda: B.integral(),
    "wrong exponent": lambda: exp(B - B.time),
    "count": lambda: N - N.time,
}


@pytest.mark.parametrize("name", MARTINGALES)
def test_is_a_martingale(name):
    assert MARTINGALES[name]().is_martingale() is True


@pytest.mark.parametrize("name", OTHERS)
def test_is_not_a_martingale(name):
    assert OTHERS[name]().is_martingale() is False
    with pytest.raises(NotAMartingale):
        Martingale(OTHERS[name]())


def test_a_strict_local_martingale_is_not_called_a_martingale():
    """dX = X² dW has no drift, and yet its mean falls."""
    X = Diffusion(drift=0, volatility="x**2", start=1)
    with pytest.raises(NotAMartingale):
        Martingale(X)
    with pytest.raises(ProcsError):
        E(X[1]).exact()


def test_drift():
    x, p = sympy.symbols("x p")
    assert sympy.expand((BIASED**2).drift()) == sympy.expand(p * (x + 1) ** 2 + (1 - p) * (x - 1) ** 2 - x**2)
    assert sympy.expand((Brownian(drift=1, volatility=2) ** 3).drift()) == 3 * x**2 + 12 * x
    assert sympy.expand((N**2).drift()) == 4 * x + 2


def test_a_declared_martingale_shares_its_randomness():
    assert E(Martingale(FAIR)[3] * FAIR[5]).exact() == 3


def test_optional_stopping_needs_a_hypothesis():
    assert FAIR.optional_stopping(FAIR.exits(-2, 3)).applies
    assert FAIR.optional_stopping(minimum(FAIR.hits(1), 100)).applies
    assert not FAIR.optional_stopping(FAIR.hits(1)).applies
    assert E(FAIR[FAIR.hits(1)]).exact() == 1


def test_find_the_constant_that_makes_it_fair():
    assert find("c", martingale=exp(B * "c" - 2 * B.time)) == [-2, 2]
