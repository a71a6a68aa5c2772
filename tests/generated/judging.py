"""Asks a case by several routes, and holds each pair of answers against each other."""

import itertools
import math
import warnings
import zlib
from collections import Counter

import numpy as np
import sympy

import procs
from procs.errors import NoAnswer, ProcsError
from procs.formulas.digits import decimal_value
from procs.language import routes
from tests.generated.cases import UNDEFINED, Truth

ROUTES = ("oracle", "exact", "symbolic", "numeric", "simulated")
# Of the questions, each route is asked one in so many. The last two compile a kernel for most.
ONE_IN = {"exact": 1, "symbolic": 5, "numeric": 32, "simulated": 64}
CONFIDENCE = 1 - 1e-7


class Fault(AssertionError):
    pass


def judge(case, one_in=ONE_IN):
    """Counts of the routes that were asked, those that refused, and the pairs that were compared."""
    with np.errstate(all="ignore"):
        answers = {"oracle": case.oracle()}
    for route, share in one_in.items():
        is_needed = route == "symbolic" and answers["oracle"] is None
        is_needed |= route == "numeric" and case.is_numeric
        is_chosen = is_needed or zlib.crc32(f"{route} {case}".encode()) % share == 0
        is_possible = case.parameters if route == "symbolic" else True
        if is_chosen and is_possible and (route == "exact" or not case.question.startswith("Law")):
            answers[route] = _answer(case, route)
    given = {route: answer for route, answer in answers.items() if answer is not None}
    if given.get("exact") is UNDEFINED and "oracle" not in given and "[oo]" in case.question:
        given.pop("simulated", None)  # a chain that escapes has no limit law, though an event's chance may settle
    if "simulated" in given and not all(_agree(given["simulated"], other) for other in given.values()):
        # A small sample may miss a rare outcome altogether, and then its interval has no width.
        given["simulated"] = _simulated(case, paths=400_000)
    pairs = list(itertools.combinations(given, 2))
    if not all(_agree(given[one], given[other]) for one, other in pairs):
        ranges = (f"{route} {low:.15g} to {high:.15g}" for route, (low, high) in given.items())
        raise Fault(f"{', '.join(ranges)} for\n{case}")
    asked = [("asked", route) for route in answers]
    return Counter([*asked, *(("declined", route) for route in answers if route not in given), *pairs])


def _agree(one, other):
    return one.meets(other) if one.exists and other.exists else one.exists == other.exists


def _answer(case, route):
    try:
        return {"exact": _exact, "symbolic": _symbolic, "numeric": _numeric, "simulated": _simulated}[route](case)
    except NoAnswer:
        return None
    except ProcsError as refusal:
        return None if "assume=" in str(refusal) else UNDEFINED  # it may speak of other values than these


def _built(case, symbols=()):
    names = vars(procs) | {"math": math}
    with warnings.catch_warnings(action="ignore", category=procs.ProcsWarning):  # that a callable is not traced
        exec(case.program(symbols), names)
    return names["question"]


def _number(formula):
    value = complex(decimal_value(sympy.S(formula))) if formula not in (sympy.nan, sympy.zoo) else math.nan
    return UNDEFINED if abs(value.imag) > 1e-15 or math.isnan(value.real) else Truth.closely(value.real)


def _exact(case):
    question = _built(case)
    return _number(routes.exact(question, hurried=True).value if isinstance(question, procs.Question) else question)


def _symbolic(case):
    """Solved with up to two parameters as symbols, whose values are put in last."""
    symbols = sorted(case.parameters, key=lambda name: zlib.crc32(f"{name} {case}".encode()))[:2]
    answer = routes.exact(_built(case, symbols), hurried=True)
    values = {sympy.Symbol(name): sympy.Rational(case.values[name]) for name in symbols}
    if not all(assumption.xreplace(values) == 1 for assumption in answer.solution.assumptions):
        return None
    return _number(answer.value.subs(values))


def _numeric(case):
    answer = _built(case).numeric()
    return Truth.closely(answer.value, answer.error)


def _simulated(case, paths=4000):
    low, high = _built(case).simulate(paths=paths, seed=1, workers=1).interval(CONFIDENCE)
    return Truth(Truth.near(low).low, Truth.near(high).high)
