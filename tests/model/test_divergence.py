import math

import pytest

from procs import (
    Cauchy,
    Corr,
    E,
    Gamma,
    Geometric,
    LogNormal,
    Normal,
    Pareto,
    StudentT,
    Undefined,
    Uniform,
    Var,
    Weibull,
    exp,
    log,
    maximum,
    minimum,
    oo,
    sqrt,
)
from procs.model.divergence import infinite_mean

C, U, Z = Cauchy(), Uniform(), Normal()


@pytest.mark.parametrize(
    ("question", "sign"),
    [
        (E(abs(C)), 1),
        (E(minimum(C, 0)), -1),
        (E(C, given=C > 0), 1),
        (E(1 / U), 1),
        (E(1 / Z**2), 1),
        (E(Pareto(1) + Z), 1),
        (E((Pareto(0.5) - 1) ** 2), 1),
        (E(2 ** Geometric(0.5)), 1),
        (E(exp(LogNormal(0, 0.1))), 1),  # every sample, and every quadrature in floats, gives about 2.75
        (E(exp(Weibull(0.5) / 1000)), 1),
        (Var(StudentT(2)), 1),
        (Var(1 / Gamma(1.5)), 1),
    ],
)
def test_infinite_on_every_route(question, sign):
    assert question.exact() == sign * oo
    assert question.numeric().value == question.simulate(seed=1).value == sign * math.inf


@pytest.mark.parametrize(
    "question",
    [
        E(C),
        E(C + Z),
        E(1 / Z),
        E(Z / Normal()),
        E(1 / (U - Uniform())),
        E(StudentT(3) ** 3),
        E(Z * abs(C)),
        Var(Pareto(1)),
        Corr(StudentT(2), Z),
    ],
)
@pytest.mark.parametrize("route", ["exact", "numeric", "simulate"])
def test_refused_on_every_route(question, route):
    with pytest.raises(Undefined):
        getattr(question, route)()


@pytest.mark.parametrize(
    "variable",
    [
        Pareto(1.000001),
        Pareto(1.001) * log(Pareto(3)),
        (lambda L: L * log(L) ** 2)(Pareto(1.001)),
        1 / (U * (1 - log(U)) ** 2),
        sqrt(abs(C)),
        maximum(minimum(C, 5), -5),
        exp(Z**2 * 0.499),
        log(1 + exp(exp(Z))),
        1 / (U + 1e-9),
        exp(-LogNormal()),
        (lambda W: exp(W**3) / (1 + W**10))(Weibull(3)),
    ],
)
def test_a_mean_that_only_just_exists_is_not_called_infinite(variable):
    assert infinite_mean(variable.formula) is None


def test_a_check_does_not_count_that_reading_as_a_simulation():
    assert E(abs(C)).check(seed=1).verdict == "inconclusive"
