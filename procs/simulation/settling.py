"""When a process has reached its limit law, judged by trial chains.

A chain that is stuck near its start looks settled too. So the trial chains are shaken after a while, and must come back
to the law that they had before. A sampler is also started on each hill of its target, and must find the same law from
there. If not, the trial is repeated with four times as long to settle. Last, the rule's formulas are searched for wells
that lie beyond the reach of the shaking.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Expr

from procs.arrays import Floats
from procs.errors import Declined, ModelError
from procs.formulas.lists import Item, length_of
from procs.formulas.nodes import Select, is_condition
from procs.formulas.numbers import to_float
from procs.formulas.trees import find, rewrite
from procs.laws.draw import Draw
from procs.laws.lattice import Choice
from procs.laws.sampling import Accept
from procs.model.dynamics import World
from procs.model.landscape import landscape_of
from procs.model.monitors import InTheLimit, at
from procs.model.normal_form import normal_form
from procs.model.targets import Target
from procs.simulation.chains import Chains, Schedule, read_chains, states_behind
from procs.simulation.diagnostics import autocorrelation_time, r_hat
from procs.simulation.estimate import Options, Place
from procs.simulation.pilot import BUDGET
from procs.simulation.places import placed
from procs.simulation.shaking import shaken, unit_of_time
from procs.simulation.tails import largest_share, require_a_variance
from procs.simulation.wells import Field

_FEWEST_CHAINS, _MOST_CHAINS = 8, 2**12
_SHORTEST, _LONGEST = 2**7, 2**17  # units of time to settle in
_READINGS = 32  # in the time that is given to settle
_MOST_WATCHED, _FEW_STATES = 24, 32
_LEVELS = np.array([0.001, 0.005, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.995, 0.999])


class Settling(NamedTuple):
    """Times are in units. In discrete time a unit is a step."""

    unit: Expr
    unsettled: int  # the last time at which the law was seen to differ from its limit
    burn_in: int
    memory: float  # the autocorrelation time of what is asked about; inf if a chain keeps to a part of the law
    values: Floats  # of what is asked about, in the settled trial chains: variables × chains × readings


class _Trial(NamedTuple):
    before: Floats  # variables × chains × readings, up to the shaking
    during: Floats  # the same, while they are shaken and come back
    after: Floats  # and long after that


def settling(variables: Sequence[Expr], world: World, options: Options, work: float = 0) -> Settling:
    """The trials may take as much `work` as the run that they prepare, if that is more than their own budget."""
    unit, elsewhere = unit_of_time(world), _from_every_hill(world)
    # A rare event can look settled long before the state is, so that is watched too.
    states = states_behind(variables, world)
    items = [
        Item(state, k) if length_of(state) else state for state in states for k in range(min(state.length, 4) or 1)
    ]
    limits = [at(item, sympy.oo) for item in items[:_MOST_WATCHED]]
    watched = list(dict.fromkeys([*variables, *limits]))
    asked = [watched.index(variable) for variable in variables]
    # A parameter that is drawn once gives each chain a law of its own.
    rules = (formula for source in world.sources for formula in source.dynamics.formulas)
    mixed = list(map(watched.index, limits)) if all(draw.is_fresh for draw in find(Draw, *rules)) else []
    cost = _chains(watched, world, unit, 4 * _SHORTEST, 512, options).runner.kernel.cost
    length, reason, cycles = 4 * _SHORTEST if cost < 2000 else _SHORTEST, "", 0
    while True:
        chains = int(np.clip(BUDGET / 8 / (6 * length * cost), _FEWEST_CHAINS, _MOST_CHAINS)) // 8 * 8
        trial = _trial(watched, world, unit, length, chains, options)
        chains, late = trial.after.shape[1], trial.before[:, :, _READINGS // 2 :]
        cycling = max(map(_cycling, trial.after))
        cycles = cycles + 1 if cycling > max(4, chains / 8) else 0
        if cycles > 1:
            raise Declined("its law changes from one step to the next however long it runs, so it seems to be periodic")
        reason = "It mixes slowly, or has no limit"
        # A law can look settled while a few far-flung paths still carry its mean.
        # In a small sample a few values always carry much of the variance, so with few chains every reading counts.
        sample = late[:, :, ::4] if chains >= 256 else np.dstack([late, trial.after])
        means = (sample[k].ravel() for k, variable in zip(asked, variables, strict=True) if not is_condition(variable))
        if cycling < 4 and all(map(_alike, late, trial.after)) and all(map(_shares_its_variance, means)):
            other = None if elsewhere is None else _trial(watched, elsewhere, unit, length, chains, options, False)
            if other is not None and not all(map(_alike, other.after, trial.after)):
                reason = "Its target has several modes, and the chain seldom moves between them. Propose longer steps"
            elif any(map(_is_split, late[mixed], trial.after[mixed])):
                reason = "Its paths keep to separate regions, and seldom if ever move between them"
            else:
                _require_no_other_well(world, dict(zip(items, map(watched.index, limits), strict=False)), trial)
                values = trial.after[asked]
                is_whole = mixed and not any(map(_keeps_apart, trial.after[mixed]))
                memory = _memory(values, length) if is_whole else math.inf
                return Settling(unit, _last_unsettled(trial, length), length, memory, values)
        if length >= _LONGEST or 4 * 6 * length * cost * _FEWEST_CHAINS > max(2 * BUDGET, 4 * work):
            raise Declined(f"its law had not settled by the time {to_float(unit * length):,.6g}. {reason}")
        length *= 4


def once_settled(variables: Sequence[Expr], world: World, options: Options) -> Any:
    """The variables, read at a time when they have their limit law."""
    found = settling(variables, world, options)
    time = found.unit * found.burn_in
    later = rewrite(sympy.Tuple(*variables), lambda n: at(n.args[0], time) if isinstance(n, InTheLimit) else None)
    return normal_form(later, world)


def _from_every_hill(world: World) -> World | None:
    """The world with each sampler started on one of its target's hills, at random. None if no target has several."""
    changed = world
    for source in world.sources:
        with contextlib.suppress(Declined):
            if (target := Target.of(World((source,)))) is None:
                continue
            hills = (landscape := landscape_of(target)).hills
            if landscape.peaks.shape[1] > 1:
                peaks = [hill.peak for hill in hills if hill.log_mass > hills[0].log_mass - 12]
                which = Choice.once(*[sympy.Rational(1, len(peaks))] * len(peaks))
                start = (
                    Select(
                        which, *(sympy.Rational(round(x * grain), grain) if grain else sympy.Float(x) for x in column)
                    )
                    for grain, column in zip(target.grains, np.transpose(peaks), strict=True)
                )
                changed = changed.replacing(attrs.evolve(source, start=tuple(start)))
    return None if changed is world else changed


def _require_no_other_well(world: World, rows: Mapping[Expr, int], trial: _Trial) -> None:
    """`rows` says where each watched state is in the trial. A well is harmless if chains went there, and all left."""
    for source in world.sources:
        states = [state for state in source.coordinates if state in rows]
        before, during, after = (part[[rows[state] for state in states]] for part in trial)
        if not np.any(after[:, :, 0, None] != after):  # the chains have come to rest
            continue
        try:
            field = Field.of(source, states)
        except Declined:
            continue
        settled = before[:, :, _READINGS // 2 :].reshape(len(states), -1)
        wells = np.unique(field.wells(settled).round(6), axis=1).T
        reaches = np.abs(wells - np.median(settled, axis=1)).max(axis=1) / 8
        for reach, well in zip(np.sort(reaches), wells[np.argsort(reaches)], strict=True):
            went, stayed = (np.abs(part - well[:, None, None]).max(axis=0).min() <= reach for part in (during, after))
            if stayed or not went:
                place = ", ".join(f"{state} = {value:.6g}" for state, value in zip(states, well, strict=True))
                raise Declined(
                    f"a path that came to {place} would stay there or go farther, and the trial paths do not move "
                    "between there and the region where they settled. Ask about a fixed time instead"
                )


def _chains(watched: Sequence[Expr], world: World, unit: Expr, length: int, shake: int, options: Options) -> Chains:
    schedule = Schedule(unit, 0, length // _READINGS, 6 * _READINGS, True)
    return Chains.of(watched, shaken(world, unit * length, unit, shake), schedule, options.seed)


def _trial(
    watched: Sequence[Expr], world: World, unit: Expr, length: int, count: int, options: Options, shakes: bool = True
) -> _Trial:
    """Shaking may take a path where its rule fails, though it would never have gone there. Then it is made gentler."""
    has_proposals = bool(find(Accept, *world.formulas))
    has_jumps = any(source.dynamics.jumps for source in world.sources)
    *gentler, last = (min(length // 8, 64) if has_proposals else min(length, 512), 8, 0) if shakes else (0,)

    def run(shake: int) -> _Trial:
        chains = _chains(watched, world, unit, length, shake, options)
        key = (0, options.attempt, length, shakes)
        affordable = min(count, _most_chains(chains, key)) if has_jumps else count
        readings = placed(chains.runner, Place(options.place.workers)).spread(
            lambda runner, paths: read_chains(runner, chains.schedule, (*key, paths.start), paths.stop - paths.start),
            range(0, affordable, chains.chunk_size),
        )
        values = np.hstack([part.values for part in readings])
        return _Trial(*np.split(values, [_READINGS, 4 * _READINGS], axis=2))

    for shake in gentler:
        with contextlib.suppress(ModelError):
            return run(shake)
    return run(last)


def _most_chains(chains: Chains, key: tuple[int, ...]) -> int:
    """Jumps may come far faster later on than at the start, so a few chains are run first."""
    cost = chains.runner.kernel.cost * _FEWEST_CHAINS
    runner = attrs.evolve(chains.runner, cap=int(max(BUDGET / cost, 4 * chains.runner.length)))
    steps = read_chains(runner, chains.schedule, key, _FEWEST_CHAINS).steps
    return _FEWEST_CHAINS * max(1, int(BUDGET / chains.runner.kernel.cost / steps))


def _levels(*samples: Floats) -> Floats:
    pooled = np.concatenate([sample[:, :: max(1, sample.shape[1] // 4)].ravel() for sample in samples])
    return np.unique(np.quantile(np.nan_to_num(pooled), _LEVELS, method="inverted_cdf"))


def _below(values: Floats, levels: Floats) -> NDArray[np.bool_]:
    """levels × chains × readings."""
    return values <= levels[:, None, None]


def _alike(one: Floats, other: Floats) -> bool:
    """Whether two stretches of independent chains spend the same shares of time below each of some levels.

    A gap must be small, and not merely within its error: so that error must be small, or each chain must have mixed.
    """
    levels, chains = _levels(one, other), len(one)
    slack = 1e-9 * np.median(np.abs(levels))  # values that are closing in on a constant have reached it
    shares = [[_below(x, levels + shift).mean(axis=2).T for shift in (0, slack)] for x in (one, other)]
    gaps = np.hstack([shares[0][0] - shares[1][1], shares[1][0] - shares[0][1]])
    share, errors = np.tile(shares[1][0].mean(axis=0), 2), gaps.std(axis=0, ddof=1) / math.sqrt(chains)
    allowed = np.maximum((4 + 20 / chains) * errors, 0.01 * np.sqrt(share * (1 - share)) + 0.5 / one.size)
    if np.any(gaps.mean(axis=0) > allowed):
        return False
    return bool(errors.max() < 0.012 or r_hat(np.hstack([one[:256], other[:256]])) < 1.03)


def _is_split(earlier: Floats, later: Floats) -> bool:
    """Whether chains go on moving, each in a region of its own. The regions' shares may then be far from their limits.

    Chains that are coming to rest do not count. Nor do those with so few states that shaking has tried them all.
    """
    earlier, later = earlier[:256], later[:256]
    keeps_moving = np.mean(np.diff(later) ** 2) > np.mean(np.diff(earlier) ** 2) / 2
    return bool(keeps_moving and len(np.unique(later)) > _FEW_STATES and _keeps_apart(later))


def _shares_its_variance(values: Floats) -> bool:
    require_a_variance(values)
    return largest_share(values) <= 0.05


def _cycling(values: Floats) -> float:
    """About 1 if the law stands still. If it goes round a cycle, the chains all change together, and it is large."""
    changes = np.diff(_below(values, _levels(values)).view(np.int8))
    counts = np.array([np.count_nonzero(one) for one in changes])
    totals = changes.sum(axis=1, dtype=np.int32)
    rises, falls = (np.square(np.maximum(side * totals, 0)).sum(axis=1) for side in (1, -1))  # a trend has only one
    return float(np.max(2 * np.minimum(rises, falls) / (counts + 16)))


def _last_unsettled(trial: _Trial, length: int) -> int:
    last = 0
    for before, after in zip(trial.before, trial.after, strict=True):
        levels = _levels(after)
        share = np.mean(after[:, -4:, None] <= levels, axis=(0, 1))
        gaps = np.abs(np.mean(before[:, :, None] <= levels, axis=0) - share)
        allowed = 6 * np.sqrt((share * (1 - share) + 4 / len(before)) / len(before))
        last = max(last, *np.flatnonzero((gaps > allowed).any(axis=1)), 0)
    return int(last) * length // _READINGS


def _keeps_apart(values: Floats) -> bool:
    """Whether each chain sees only a part of the law, so that a few long ones cannot stand for many."""
    return r_hat(np.nan_to_num(values[:256])) > 1.2


def _memory(asked: Floats, length: int) -> float:
    if any(map(_keeps_apart, asked)):
        return math.inf
    return max(1.0, *map(autocorrelation_time, np.nan_to_num(asked[:, :256]))) * length / _READINGS
