"""A path that starts on the edge of the condition that it waits for, or waits for its own running maximum."""

import pytest
from sympy import Rational

from procs import (
    Bernoulli,
    Bessel,
    Brownian,
    Diffusion,
    E,
    GeometricBrownian,
    NoAnswer,
    P,
    PoissonProcess,
    first,
    oo,
    sin,
    sqrt,
)

B, C, D, N = Brownian(), Brownian(), Brownian(), PoissonProcess(1)
S, t = GeometricBrownian(0.5, 1, 1), B.time
FALL = Diffusion({"q": "p", "p": -1}, 0, start={"q": 0, "p": 0})


@pytest.mark.parametrize(
    "condition",
    [sqrt(t) < B, t < B**2, abs(B) > 0, B > C, (B > 0) & (C < 1), B.running_max() > B, B.integral() < B, sin(t) > N],
)
def test_it_comes_at_once(condition) -> None:
    assert E(first(condition)).exact() == 0


@pytest.mark.parametrize(
    "condition", [t < B**3, t**0.25 < B, sin(B) + t < B, (B > 0) & (t <= 0), (B > 0) & (C == 0) & (D == 0)]
)
def test_noise_that_cannot_be_shown_to_win_at_once_is_refused(condition) -> None:
    for method in ("exact", "simulate"):
        with pytest.raises(NoAnswer):
            getattr(P(first(condition) < 0.001), method)()


@pytest.mark.parametrize(
    "condition", [B.running_max() < B, B.running_min() > B, Bessel(3) < 0, (FALL.p < 0) & (FALL.q >= 0)]
)
def test_it_never_comes(condition) -> None:
    assert P(first(condition) < oo).exact() == 0


def test_a_start_that_is_sometimes_on_the_level() -> None:
    waits = P(first(Brownian(start=Bernoulli(0.5)) > 1) > 0)
    assert waits.exact() == Rational(1, 2)
    with pytest.raises(NoAnswer, match="very edge"):
        waits.simulate()


@pytest.mark.parametrize("at_a_peak", [B.running_max() <= B, S / S.running_max() >= 1])
def test_a_new_maximum_between_two_times_follows_the_arcsine_law(at_a_peak) -> None:
    answer = P(first(at_a_peak, after=1) < 2).simulate(paths=400_000, seed=1)
    assert abs(float(answer) - 1 / 2) < 3.5 * answer.error
    assert P(first(B.running_max() <= B, after=1) < 2).exact() == Rational(1, 2)


def test_a_smooth_coordinate_may_start_on_its_barrier() -> None:
    X = Diffusion({"q": "p", "p": 0}, {"q": 0, "p": 1}, start={"q": 0, "p": 0})
    answers = [P(first(q > t / 4) < 1).simulate(paths=4000, seed=1) for q in (X.q, B.integral())]
    assert abs(float(answers[0]) - float(answers[1])) < 6 * answers[0].error
