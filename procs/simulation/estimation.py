"""Simulating a question until its answer is as precise as was asked, or the budget is spent."""

from __future__ import annotations

import math
from collections.abc import Sequence

from procs.errors import Declined, ModelError, NoSimulatedAnswer
from procs.formulas.nodes import TRUE
from procs.formulas.numbers import to_float
from procs.formulas.trees import contains
from procs.model.combination import Combination
from procs.model.divergence import with_infinite_answers
from procs.model.first_instant import require_a_clear_start
from procs.model.monitors import InTheLimit
from procs.model.query import Query, prepared, with_probabilities
from procs.simulation.estimate import UNVARIED, Estimate, Options
from procs.simulation.levels import Levels
from procs.simulation.pilot import BUDGET

_Z95 = 1.959964
_FIRST_PATHS, _FIRST_CHAINS = 2**14, 2**8
_LONGEST_ASKED = 1e15  # nanoseconds, about twelve days
_COUNTLESS = 1e100
_STEADY = 0.12  # the wobble of an error bar that rests on 17 values or more
_CORES_ELSEWHERE = 1000  # what a cluster or a GPU is taken to be worth, in judging whether a run would ever end


def estimate(query: Query, options: Options) -> Estimate:
    if not contains(query.formula, InTheLimit):
        if options.steps is not None or options.burn_in is not None:
            raise ModelError("steps= and burn_in= are for a question about a limit, X[oo]. Leave them out.")
        if options.paths == 1:
            raise ModelError("paths must be at least 2, since one path gives no error bar.")
    query = with_probabilities(with_infinite_answers(query))
    try:
        parts = [prepared(one, query.world) for one in query.estimands]
        for part in parts:
            require_a_clear_start(*part)
        runs = [Levels(*part, options, k) for k, part in enumerate(parts)]
        return _run(query, runs, options) if runs else Estimate(to_float(query.formula), 0.0, 0)
    except (Declined, NoSimulatedAnswer) as reason:
        raise NoSimulatedAnswer(f"this cannot be simulated: {str(reason).rstrip('.')}.") from None


def _run(query: Query, runs: Sequence[Levels], options: Options) -> Estimate:
    def affordable(budget: float) -> int:
        return int(budget / sum(run.path_cost for run in runs))

    def require_an_end(paths: float) -> None:
        if paths > affordable(_LONGEST_ASKED * (1 if options.place.on is None else _CORES_ELSEWHERE)):
            many = f"about {paths:.0e}" if paths < _COUNTLESS else "countless"
            raise NoSimulatedAnswer(f"that would take {many} paths, and many days. Ask for less precision")

    fewest = max(run.fewest_paths for run in runs)
    if options.paths is None and options.within is None and affordable(4 * BUDGET) < fewest:
        raise NoSimulatedAnswer("its paths are too long for the default budget. Set paths= to run it all the same")
    if options.paths is not None:
        require_an_end(options.paths)
        if options.paths > (most := min(run.samples[-1].most_paths for run in runs)):
            raise NoSimulatedAnswer(f"a quantile keeps every value, so it takes at most {most:,} paths")
    is_stepped = any(run.is_stepped for run in runs)
    paths = max(fewest, min(_FIRST_CHAINS if all(run.plan for run in runs) else _FIRST_PATHS, affordable(BUDGET / 16)))
    if options.paths is not None:
        paths = min(paths, options.paths) if is_stepped else options.paths
    while True:
        for run in runs:
            run.grow_to(paths)
        wanted = _paths_wanted(_combined(query, runs), options, runs)
        budget = math.inf if options.paths or options.within else BUDGET
        biased = [run for run in runs if run.can_refine and run.is_biased(max(paths, min(wanted, affordable(BUDGET))))]
        if biased and paths <= affordable(min(budget, 16 * BUDGET) / 2):
            for run in biased:
                run.refine()
            continue
        if budget < math.inf:
            wanted = min(wanted, affordable(budget))
        else:
            require_an_end(wanted)
        if wanted <= paths:
            return _finished(query, runs)
        paths = int(
            min(wanted if options.paths else max(1.05 * wanted, 1.1 * paths), (6 if is_stepped else 64) * paths)
        )


def _paths_wanted(estimate: Estimate, options: Options, runs: Sequence[Levels]) -> float:
    """As many as are needed by the present look of things."""
    most = min(run.samples[-1].most_paths for run in runs)
    if options.paths is not None:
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
    wanted = estimate.paths * min(_Z95 * estimate.noise / half_width, _COUNTLESS) ** 2
    if estimate.wobble > _STEADY:  # the error bar may be narrow by luck, so while paths are cheap it is not believed
        wanted = max(wanted, min(2 * estimate.paths, BUDGET / 64 / sum(run.path_cost for run in runs)))
    return min(most, wanted)


def _combined(query: Query, runs: Sequence[Levels], thorough: bool = False) -> Estimate:
    """The estimands are simulated independently, so their sampling errors add in squares."""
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

    def effects(field: str) -> list[float]:
        return combination.effects([getattr(part, field) for part in parts])

    doubt = min(filter(None, (part.doubt for part in parts)), key=UNVARIED.__eq__, default=None)
    if any(part.counts and min(part.counts[0], part.counts[1] - part.counts[0]) in range(1, 10) for part in parts):
        doubt = "one of its events was too rare to measure"
    sampling, bracket, bias = math.hypot(*effects("sampling")), sum(effects("bracket")), sum(effects("bias"))
    mixing = min(filter(None, (part.mixing for part in parts)), key=lambda one: one.effective_size, default=None)
    spread = math.hypot(*effects("spread")) if any(run.plan for run in runs) else sampling * math.sqrt(paths)
    wobble = max(part.wobble for part in parts)
    return Estimate(value, sampling, paths, unfinished, spread, bracket, bias, None, doubt, mixing, wobble)


def _finished(query: Query, runs: Sequence[Levels]) -> Estimate:
    result = _combined(query, runs, thorough=True)
    if math.isnan(result.value) or any(run.estimate().bracket > 0.49 for run in runs if result.bracket):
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
