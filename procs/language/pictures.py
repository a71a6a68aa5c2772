"""The work behind the plots of a law and of a simulation's convergence."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import sympy
from matplotlib.axes import Axes

from procs.arrays import Floats
from procs.display import plots
from procs.display.expressions import written
from procs.display.plots import answers, laws
from procs.errors import Declined, ModelError, NoAnswer, NoSimulatedAnswer, Undefined
from procs.formulas.nodes import TRUE, AllOf, Point, Where, components
from procs.formulas.numbers import as_function
from procs.formulas.printing import brief
from procs.language import routes
from procs.language.answers import Answer
from procs.language.questions import P, Question
from procs.language.variables import RandomVariable, event
from procs.model.dynamics import World
from procs.model.query import prepared
from procs.model.spelling import LawOf
from procs.simulation.estimate import Options

_SLOW, _PATIENCE = 0.1, 3.0  # seconds: for two points of a computed law, and for all that will be drawn
_RUNS, _FEWEST_PATHS, _FEWEST_CHAINS = 9, 100, 8


def plot_variable(
    variable: RandomVariable,
    given: Any,
    ax: Axes | None,
    paths: Any,
    seed: Any,
    name: str = "",
    patience: float = _PATIENCE,
) -> Axes:
    if len(variable.fields) > 2:
        raise ModelError(f"a plot shows one or two coordinates. Choose one, such as .{variable.fields[0]}.")
    condition = event("given=", TRUE if given is None else given)
    sample = _sample(variable, condition, paths, seed)
    if not len(sample):
        raise NoSimulatedAnswer("no path met the condition. It is impossible, or too rare for this many paths.")
    ax = plots.axes(ax)
    if isinstance(variable.formula, Point):
        laws.plot_scatter(sample, variable.fields, ax)
        return ax
    numbers = RandomVariable._of(variable.formula, variable.world)
    cdf = _at_points(lambda point: P(numbers <= point, given=condition), patience)

    def pmf(points: Floats) -> Floats:
        if not np.any(points % 1):
            return _at_points(lambda point: P(numbers == point, given=condition), patience)(points)
        margin = np.diff(points).min(initial=np.abs(points).max()) / 1000  # a float is only near a value such as √2
        return np.diff(cdf(np.add.outer(points, [-margin, margin]).ravel()))[::2]

    labels = None if variable.labels is None else list(map(brief, variable.labels))
    stated = LawOf(variable.formula, condition.formula) if given is not None else variable.formula
    name = name or written(stated, World.join([variable.world, condition.world]), variable.labels)
    laws.plot_law(sample[:, 0], labels, name, ax, laws.Known(pmf, cdf))
    return ax


def _sample(variable: RandomVariable, condition: RandomVariable, paths: Any, seed: Any) -> Floats:
    """Paths × coordinates, of the paths that meet the condition. A limit is read at a time when it has settled."""
    world = World.join([variable.world, condition.world])
    joint = LawOf(*components(variable.formula), condition.formula)
    routes.require_values(Question(joint, world), "a plot", NoSimulatedAnswer)
    joint, world = prepared(joint, world)
    rows = RandomVariable._of(Point(*joint.args), world).sample(paths, seed)
    return rows[rows[:, -1] != 0, :-1]


def _at_points(question: Callable[[Any], Question], patience: float) -> Callable[[Floats], Floats]:
    """One point at a time. Where that is slow, a formula for all of them is tried."""

    def answered(points: Floats) -> Floats:
        values, began = np.full(len(points), np.nan), time.process_time()
        with contextlib.suppress(NoAnswer, Undefined):
            order = sorted(range(len(points)), key=lambda k: -math.gcd(k, 64))  # from coarse to fine
            for done, k in enumerate(order):
                if done == 2 and _SLOW < time.process_time() - began < patience / 2:
                    values = np.fmax(values, _by_formula(question, points))
                if np.isnan(values[k]) and time.process_time() - began < patience:
                    values[k] = float(routes.deterministic(question(_short(points[k], np.ptp(points)))))
        return values

    return answered


def _short(point: float, span: float) -> float:
    """A decimal that exact methods take, unless it is too coarse for the points' span."""
    typed = float(f"{point:.12g}")
    return typed if abs(typed - point) <= 1e-7 * span else point


def _by_formula(question: Callable[[Any], Question], points: Floats) -> Floats:
    """NaN where there is no formula, or its assumptions fail."""
    point = sympy.Symbol("point")
    try:
        found = routes.exact(question(point), hurried=True).solution
        assert found is not None
        return as_function(Where(AllOf(*found.assumptions), found.value, sympy.nan), point)(points)
    except (NoAnswer, Declined):
        return np.full(len(points), np.nan)


def plot_convergence(simulated: Answer, reference: Answer | None, ax: Axes | None, name: str = "") -> Axes:
    """Independent simulations of growing size, up to the given one. Together they cost about as much as it did."""
    runs = [simulated]
    for options in _smaller(simulated):
        with contextlib.suppress(NoSimulatedAnswer):  # a few paths may meet no rare condition, nor a short chain mix
            runs.append(routes.simulated(simulated.question, options))
    readings = [answers.Reading(run.effective_size or run.paths or 0, float(run), *run.interval()) for run in runs]
    line = None if reference is None else (f"{reference.method} {float(reference):.6g}", float(reference))
    unit = "paths" if simulated.effective_size is None else "effective size"
    ax = plots.axes(ax)
    answers.plot_convergence(readings, unit, line, name or repr(simulated.question), ax)
    return ax


def _smaller(simulated: Answer) -> list[Options]:
    """Fewer paths; or for a limit whose chains have a stated length, shorter chains."""
    given, paths = simulated.options, simulated.paths
    assert given is not None and paths is not None
    if given.steps is not None:
        spared = given.burn_in or 0
        changes: list[dict[str, Any]] = [
            {"steps": spared + math.ceil((given.steps - spared) / 3**k)} for k in range(1, 6)
        ]
    else:
        fewest, count = (_FEWEST_PATHS, _RUNS) if simulated.effective_size is None else (_FEWEST_CHAINS, _RUNS // 2)
        sizes = np.geomspace(min(fewest, paths), paths, count + 1)[:-1]
        changes = [{"paths": size} for size in sorted(set(map(round, sizes)) - {paths})]
    same = attrs.evolve(given, paths=paths, within=None)
    return [attrs.evolve(same, seed=given.seed + k, **change) for k, change in enumerate(changes, 1)]
