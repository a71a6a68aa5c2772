"""Simulating a question until its answer is as precise as was asked, or the budget is spent."""

from __future__ import annotations

import math
from collections.abc import Sequence

from procs.errors import Declined, NoSimulatedAnswer
from procs.formulas.nodes import TRUE
from procs.formulas.numbers import to_float
from procs.model.combination import Combination
from procs.model.divergence import with_infinite_answers
from procs.model.query import QuantileOf, Query, prepared
from procs.simulation.estimate import Estimate, Options
from procs.simulation.levels import Levels
from procs.simulation.long_run import after_burn_in
from procs.simulation.pilot import BUDGET
from procs.simulation.tally import MOST_FOR_A_QUANTILE

_Z95 = 1.959964
_FIRST_PATHS, _FEWEST_PATHS = 2**14, 256
_LONGEST_ASKED = 1e15  # nanoseconds, about twelve days


def estimate(query: Query, options: Options) -> Estimate:
    query = with_infinite_answers(query)
    try:
        runs = [
            Levels(*after_burn_in(*prepared(one, query.world), options), options, k)
            for k, one in enumerate(query.estimands)
        ]
        return _run(query, runs, options) if runs else Estimate(to_float(query.formula), 0.0, 0)
    except (Declined, NoSimulatedAnswer) as reason:
        raise NoSimulatedAnswer(f"this cannot be simulated: {str(reason).rstrip('.')}.") from None


def _run(query: Query, runs: Sequence[Levels], options: Options) -> Estimate:
    def affordable(budget: float) -> int:
        return int(budget / sum(run.path_cost for run in runs))

    if options.paths is None and options.within is None and affordable(4 * BUDGET) < _FEWEST_PATHS:
        raise NoSimulatedAnswer("its paths are too long for the default budget. Set paths= to run it all the same")
    is_stepped = any(run.is_stepped for run in runs)
    paths = max(_FEWEST_PATHS, min(_FIRST_PATHS, affordable(BUDGET / 16)))
    if options.paths is not None:
        paths = min(paths, options.paths) if is_stepped else options.paths
    while True:
        for run in runs:
            run.grow_to(paths)
        wanted = _paths_wanted(_combined(query, runs), options, runs)
        budget = math.inf if options.paths or (options.within and wanted < math.inf) else BUDGET
        biased = [run for run in runs if run.can_refine and run.is_biased(max(paths, min(wanted, affordable(BUDGET))))]
        if biased and paths <= affordable(min(budget, 16 * BUDGET) / 2):
            for run in biased:
                run.refine()
            continue
        if budget < math.inf:
            wanted = min(wanted, affordable(budget))
        elif wanted > affordable(_LONGEST_ASKED):
            raise NoSimulatedAnswer(f"that would take about {wanted:.0e} paths, and many days. Ask for less precision")
        if wanted <= paths:
            return _finished(query, runs)
        paths = int(
            min(wanted if options.paths else max(1.05 * wanted, 1.1 * paths), (6 if is_stepped else 64) * paths)
        )


def _paths_wanted(estimate: Estimate, options: Options, runs: Sequence[Levels]) -> float:
    """As many as are needed by the present look of things; inf if no number would do."""
    most = MOST_FOR_A_QUANTILE if any(isinstance(run.estimand, QuantileOf) for run in runs) else math.inf
    if options.paths is not None:
        if options.paths > most:
            raise NoSimulatedAnswer(f"a quantile keeps every value, so it takes at most {most:,} paths")
        return options.paths
    if math.isinf(estimate.value):
        return 0
    if not math.isfinite(estimate.error):
        return min(most, 2**24)
    half_width = options.within or max(0.005 * abs(estimate.value), 0.001 * estimate.spread)
    if (
        estimate.sampling == 0 and not estimate.bias
    ):  # nothing has varied yet: look a while longer for something that does
        return 2**18 if estimate.paths < 2**18 and sum(run.path_cost for run in runs) < BUDGET / 2**20 else 0
    if estimate.bracket >= half_width / 2:  # more paths will not narrow a bracket
        half_width = estimate.bracket
    elif estimate.bracket:
        half_width -= estimate.bracket
    if estimate.counts and min(estimate.counts[0], estimate.counts[1] - estimate.counts[0]) == 0 and not options.within:
        return 2**22
    return min(most, estimate.paths * (_Z95 * estimate.noise / half_width) ** 2)


def _combined(query: Query, runs: Sequence[Levels], thorough: bool = False) -> Estimate:
    """The estimands are simulated independently, so their errors add in squares."""
    parts = [run.estimate(thorough) for run in runs]
    if query.formula in query.estimands:
        return parts[0]
    paths, unfinished = parts[0].paths, sum(part.unfinished for part in parts)
    if not all(math.isfinite(part.error) for part in parts):
        return Estimate(math.nan, math.inf, paths, unfinished)
    combination = Combination(
        query.formula, {one: part.value for one, part in zip(query.estimands, parts, strict=True)}
    )
    value = combination.value

    def total(field: str) -> float:
        return math.hypot(*combination.effects([getattr(part, field) for part in parts]))

    doubt = next((part.doubt for part in parts if part.doubt), None)
    if any(part.counts and min(part.counts[0], part.counts[1] - part.counts[0]) in range(1, 10) for part in parts):
        doubt = "one of its events was too rare to measure"
    sampling = total("sampling")
    return Estimate(
        value, sampling, paths, unfinished, sampling * math.sqrt(paths), total("bracket"), total("bias"), None, doubt
    )


def _finished(query: Query, runs: Sequence[Levels]) -> Estimate:
    result = _combined(query, runs, thorough=True)
    if math.isnan(result.value) or result.bracket > 0.49:
        if result.unfinished:
            raise NoSimulatedAnswer(
                f"{result.unfinished:,} of {result.paths:,} paths had not finished when their steps ran out"
            )
        if any(run.estimand.given is not TRUE for run in runs):
            raise NoSimulatedAnswer(
                f"almost none of {result.paths:,} paths met the condition. It is impossible, too rare, or a single "
                "value of a continuous variable"
            )
        raise NoSimulatedAnswer(f"{result.paths:,} paths are too few for an error bar")
    return result
