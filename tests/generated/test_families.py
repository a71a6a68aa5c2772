"""A short seeded run. `python -m tests.generated` makes a long one."""

from collections import Counter

import pytest

from tests.generated.cases import UNDEFINED, Case, Truth
from tests.generated.families import FAMILIES, cases_of
from tests.generated.judging import Fault, judge


@pytest.mark.parametrize("family", FAMILIES)
def test_the_routes_agree(family):
    counts, size = Counter(), 6 + round(FAMILIES[family].share / 4)
    for case in cases_of(family, size, 0):
        counts.update(judge(case))
    assert counts["asked", "exact"] == size
    assert counts["oracle", "exact"] + counts["exact", "symbolic"] + counts["oracle", "numeric"] >= size / 2


@pytest.mark.parametrize("route", ["exact", "symbolic", "numeric", "simulated"])
@pytest.mark.parametrize("wrong", [Truth.near(1.25), UNDEFINED])
def test_a_wrong_answer_is_a_fault(route, wrong):
    case = Case('X = RandomWalk(p="$p")', "E(X[2])", {"p": 1}, lambda: wrong)
    with pytest.raises(Fault, match=route):
        judge(case, {route: 1})
