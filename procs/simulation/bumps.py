"""A narrow bump in a drift. Steps that are wider than it all err alike, so comparing two of them shows nothing."""

from __future__ import annotations

import math

import numpy as np
import sympy
from sympy import Expr, S

from procs.formulas.enclosures import Enclosure
from procs.formulas.numbers import to_float
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import substitute
from procs.model.dynamics import Flow
from procs.model.intervals import natural_interval
from procs.model.system import System
from procs.model.timetable import details

_FELT = 0.02  # a smaller bump changes the odds of passing it by under 2%
_REACH, _CELLS, _SCALES = 4, 2**11, 24


def time_across_a_bump(system: System, horizon: float) -> float:
    """The time in which the noise carries a coordinate over the narrowest one that it can reach; inf if none."""
    flow, times = system.dynamics, [math.inf]
    start = {**dict(zip(system.coordinates, system.start, strict=True)), TIME: S.Zero}
    for k, x in enumerate(system.coordinates if isinstance(flow, Flow) else ()):
        assert isinstance(flow, Flow)
        others = {state: value for state, value in start.items() if state != x}
        drift, noise = (
            substitute(part, others) for part in (flow.drift[k], sympy.Add(*(r[k] ** 2 for r in flow.noise)))
        )
        variance = substitute(noise, start)
        if drift.free_symbols == {x} and not drift.is_polynomial(x) and variance.is_number and variance.is_positive:
            reach = _REACH * math.sqrt(to_float(variance) * horizon)
            ends = np.array([to_float(end - start[x]) for end in natural_interval(drift, noise, x, start[x])])
            margin = np.ptp(np.clip(ends, -reach, reach)) / 16  # an end is a pole, which has a scheme of its own
            low, high = to_float(start[x]) + np.clip(ends + margin * np.array([1, -1]), -reach, reach)
            times.append(_narrowest(2 * drift / variance, x, low, high) ** 2 / to_float(variance))
    return min(times)


def _narrowest(slope: Expr, x: State, low: float, high: float) -> float:
    """Across a bump the integral of the slope takes a step, so its second difference does not shrink with the width."""
    switches, _, steep = details(slope, x, low, high)
    if len(switches) + len(steep) < 2:
        return math.inf
    points = np.unique(np.concatenate([np.linspace(low, high, _CELLS), switches, steep]))
    middles = (points[1:] + points[:-1]) / 2
    slopes = np.nan_to_num(np.mean(Enclosure({x: (middles, middles)})(slope), axis=0), posinf=0, neginf=0)
    heights, widths = np.append(0, np.cumsum(slopes * np.diff(points))), (high - low) / 2.0 ** np.arange(4, _SCALES)

    def bend(width: float) -> float:
        inside = points[(points > low + width) & (points < high - width)]
        behind, here, ahead = (np.interp(inside + shift, points, heights) for shift in (-width, 0, width))
        return float(np.abs(ahead - 2 * here + behind).max())

    bends = np.array(list(map(bend, widths)))
    return float(widths[1:][(bends[1:] > _FELT) & (bends[1:] > 0.8 * bends[:-1])].min(initial=math.inf))
