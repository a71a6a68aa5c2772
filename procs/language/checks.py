"""`check`: a statistical test of one route against another, and of a claim against both."""

from __future__ import annotations

import contextlib
import math
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import sympy
from sympy import Expr

from procs.display.documents import Html
from procs.display.numbers import decimal
from procs.errors import ModelError, NoAnswer, NoSimulatedAnswer, ProcsError
from procs.formulas.nodes import is_condition
from procs.formulas.numbers import number, to_float
from procs.formulas.printing import brief
from procs.language import routes
from procs.language.answers import Answer
from procs.language.expressions import constant
from procs.model.derivation import Note, Table
from procs.model.query import Covariance, QuantileOf
from procs.simulation.estimate import ENLARGEMENT, MOST_FOR_A_QUANTILE, UNVARIED, Estimate, Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from procs.language.questions import Question

AGREE, DISAGREE, INCONCLUSIVE = "agree", "disagree", "inconclusive"

# A right answer is 3 standard errors off once in 370 runs, and then 4.5 off in a second run once in 150,000.
# The second run is larger, so that it catches a wrong answer even where the standard error is itself uncertain.
_SUSPICIOUS, _CONFIRMED = 3.0, 4.5
_FEWEST_HITS = 10


@attrs.frozen(eq=False, repr=False)
class Check:
    """True only if the verdict is "agree", so `assert question.check()` is a test."""

    verdict: str
    reason: str
    answer: Answer | None  # exact or numeric
    simulated: Answer | None

    def __bool__(self) -> bool:
        return self.verdict == AGREE

    def __repr__(self) -> str:
        parts = [f"{self.answer.method} {decimal(float(self.answer))}"] if self.answer else []
        parts += [f"simulated {self.simulated}"] if self.simulated else []
        return " | ".join([*parts, self.verdict if self else f"{self.verdict}: {self.reason}"])

    def _repr_html_(self) -> str:
        found = [one for one in (self.answer, self.simulated) if one is not None]
        rows = [(one.method, str(one), one._support) for one in found]
        question = [Note("{}", (repr(one.question),)) for one in found[:1]]
        return Html()([*question, Table((), (*rows, (self.verdict, self.reason, "")))])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Simulations of growing size, closing in on the exact or numeric answer."""
        from procs.language.pictures import plot_convergence

        if self.simulated is None:
            raise NoSimulatedAnswer(f"this check ran no simulation, so there is nothing to plot: {self.reason}.")
        return plot_convergence(self.simulated, self.answer, ax)


class Claim(NamedTuple):
    value: Expr
    slack: float  # half the last digit of a bare decimal; otherwise 0

    @classmethod
    def of(cls, claim: Any) -> Claim:
        value = constant("the claim", claim).formula
        if not isinstance(claim, float | Decimal) or not math.isfinite(claim):
            return cls(value, 0.0)
        digits = Decimal(str(claim))
        return cls(number(digits), max(0.5 * 10.0 ** int(digits.as_tuple().exponent), abs(float(claim)) * 2.0**-50))

    def matches(self, value: Any, error: float = 0.0) -> bool:
        value = number(value)
        if value == self.value or value.is_infinite or self.value.is_infinite:
            return bool(value == self.value)
        gap = value - self.value
        if not gap.is_number:
            return is_identically_zero(gap)
        if self.slack or error or value.has(sympy.Float):
            return abs(to_float(gap)) <= (self.slack + error) * (1 + 1e-9) + 2.0**-50 * abs(to_float(value))
        return bool(abs(gap.evalf(30, maxn=400)) < (abs(value.evalf()) or 1) / sympy.Integer(10) ** 200)


def is_identically_zero(formula: Expr) -> bool:
    """Judged at two unremarkable points, since a failure to simplify proves nothing."""
    symbols = sorted(formula.free_symbols, key=str)
    points = (
        {s: sympy.Rational(31 + 17 * k + 7 * turn, 211 + 29 * k) for k, s in enumerate(symbols)} for turn in range(2)
    )
    return all(abs(formula.xreplace(point).evalf(40, maxn=200)) < 1e-30 for point in points)


def check(question: Question, claim: Any, options: Options, answer: Answer | None = None) -> Check:
    """`answer` is one that is already known, by any route."""
    routes.require_values(question, "a check", NoSimulatedAnswer)
    claimed = None if claim is None else Claim.of(claim)
    if claimed is not None and not claimed.value.is_number:
        raise ModelError(f"the claim {brief(claimed.value)} needs values for its parameters.")
    simulation, reference = (answer, None) if answer and answer.estimate else (None, answer)
    obstacles = []
    try:
        reference = reference or routes.deterministic(question)
    except NoAnswer as refusal:
        obstacles.append(str(refusal).partition(" Call ")[0])
    try:
        simulation = simulation or routes.simulated(question, options)
    except NoSimulatedAnswer as refusal:
        obstacles.append(str(refusal))
    if reference is None and simulation is None:
        raise NoAnswer(" And ".join(obstacles))
    if claimed and reference and not claimed.matches(reference.value, reference.error):
        return Check(
            DISAGREE,
            f"the claim is {decimal(to_float(claimed.value))}, but the {reference.method} answer is "
            f"{decimal(float(reference))}",
            reference,
            simulation,
        )
    if simulation is None:
        verdict = (
            (AGREE, f"the claim matches the answer, though {obstacles[0]}") if claimed else (INCONCLUSIVE, obstacles[0])
        )
    elif reference is not None:
        verdict = compared(simulation, float(reference), reference.error, f"the {reference.method} answer")
        if verdict[0] == DISAGREE and _misses_rare_paths(simulation):
            verdict = INCONCLUSIVE, "most of the variance lies in paths that are too rare for the simulation to meet"
    elif claimed is not None:
        verdict = compared(simulation, to_float(claimed.value), claimed.slack, "the claim")
    else:
        verdict = INCONCLUSIVE, "only simulation applies, so there is nothing to compare it with"
    return Check(verdict[0], verdict[1].rstrip("."), reference, simulation)


def compared(simulation: Answer, value: float, slack: float, name: str) -> tuple[str, str]:
    """The verdict on a value that may be off by `slack`, and the reason for it."""
    estimate, options = simulation.estimate, simulation.options
    assert estimate is not None and options is not None
    if math.isinf(value) or math.isinf(estimate.value):
        if value == estimate.value and estimate.paths:
            return AGREE, "both are infinite"
        if math.isinf(value):
            return INCONCLUSIVE, "a simulation cannot confirm that a mean is infinite"
        return DISAGREE, f"some simulated paths never end, but {name} is finite"
    distance = _distance(estimate, value, slack)
    if estimate.doubt and (estimate.doubt != UNVARIED or distance > _SUSPICIOUS):
        return INCONCLUSIVE, estimate.doubt
    # An error bar that came out wide by chance would hide a fault, so it is taken at the least that it may really be.
    if distance * (1 + _SUSPICIOUS * estimate.wobble) > _SUSPICIOUS:
        paths = min(ENLARGEMENT * estimate.paths, max(estimate.paths, MOST_FOR_A_QUANTILE))
        try:
            larger = attrs.evolve(options, paths=paths, within=None, attempt=options.attempt + 1)
            second = routes.simulated(simulation.question, larger).estimate
        except NoSimulatedAnswer as refusal:
            return INCONCLUSIVE, str(refusal)
        assert second is not None
        if second.doubt:
            return INCONCLUSIVE, second.doubt
        again = _distance(second, value, slack)
        apart = f"two simulations lie {distance:.1f} and {again:.1f} standard errors from {name}"
        if again > _CONFIRMED:
            return DISAGREE, apart if distance + again < math.inf else f"two simulations rule out {name}"
        if again > _SUSPICIOUS:
            return INCONCLUSIVE, f"{apart}; use more paths"
        distance = again
    if estimate.bracket > max(2 * estimate.noise, 0.005 * abs(value)):
        return (
            INCONCLUSIVE,
            f"{estimate.unfinished:,} of {estimate.paths:,} paths did not finish, so the simulation gives only a range",
        )
    if estimate.counts and 0 < min(value, 1 - value) * estimate.counts[1] < _FEWEST_HITS and value < 0.5:
        return INCONCLUSIVE, f"the event is too rare: {estimate.counts[0]} of {estimate.counts[1]:,} paths hit it"
    return AGREE, f"the simulation lies {distance:.1f} standard errors from {name}"


def _misses_rare_paths(simulation: Answer) -> bool:
    """Whether something that it averages has far more variance than a sample of its size shows.

    A sample cannot hint at an event that it never met, so this asks the other routes.
    """
    question, options = simulation.question, simulation.options
    assert options is not None
    for estimand in (one for one in question._query.estimands if not isinstance(one, QuantileOf)):
        for term in (one for one in dict.fromkeys(estimand.products(estimand.variables)) if not is_condition(one)):
            variance = type(question)(Covariance(term, term, estimand.given), question.world)
            with contextlib.suppress(ProcsError):
                truth = float(routes.deterministic(variance))
                seen = routes.simulated(variance, attrs.evolve(options, paths=simulation.paths, within=None))
                if truth > 2 * seen.value:
                    return True
    return False


def _distance(estimate: Estimate, value: float, slack: float) -> float:
    """How many standard errors separate an estimate from a value that is itself uncertain by `slack`."""
    slack += 1e-12 * max(abs(value), abs(estimate.value)) + (1e-13 if estimate.counts is None else 0)
    gap = abs(estimate.value - value) - slack - estimate.bracket
    if gap <= 0:
        return 0.0
    if estimate.counts and not -slack <= value <= 1 + slack:
        return math.inf
    if estimate.counts is None or estimate.bias:
        return gap / estimate.noise if estimate.noise else math.inf
    from scipy.special import betainc, ndtri

    # The exact binomial tail, as the distance at which a normal tail is as small.
    hits, trials = estimate.counts
    if estimate.value > value:
        tail = betainc(hits, trials - hits + 1, min(max(value + slack, 0.0), 1.0))
    else:
        hits += estimate.unfinished
        tail = betainc(trials - hits, hits + 1, min(max(1 - value + slack, 0.0), 1.0))
    return max(0.0, -float(ndtri(tail))) if tail > 1e-300 else gap / estimate.noise
