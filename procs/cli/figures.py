"""The pictures of a report. One that cannot be made is left out."""

from __future__ import annotations

import base64
import functools
import io
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from procs.display.expressions import written
from procs.errors import ProcsError
from procs.formulas.nodes import Comparison, is_condition
from procs.language import pictures
from procs.language.answers import Answer
from procs.language.chain import Chain
from procs.language.facts import state_count
from procs.language.process import Process
from procs.language.questions import Question
from procs.language.variables import RandomVariable
from procs.model.monitors import is_random
from procs.model.naming import labels_of
from procs.model.query import Covariance, Estimand
from procs.specs.answering import Outcome
from procs.specs.scope import Scope
from procs.specs.surveying import stopped_as_asked, usual_horizon

_SIZE, _PATHS, _DRAWS, _MOST_STATES = (4.4, 3.1), 6, 10_000, 16
_PATIENCE = 1.0  # seconds for computing the law of each question, of which there may be many
# Text stays text, for the browser to set; and the same picture gives the same bytes.
_STYLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "procs", "font.size": 9}


class Picture(NamedTuple):
    address: str  # a data: URL
    caption: str


def _picture(caption: str, draw: Callable[[Axes], object]) -> Iterator[Picture]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, image = Figure(_SIZE, layout="constrained"), io.BytesIO()
        try:
            draw(figure.subplots())
        except ProcsError:
            return
        figure.savefig(image, format="svg", metadata={"Date": None})
    yield Picture(f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}", caption)


def of_models(scope: Scope, seed: int | None) -> Iterator[Picture]:
    for name in scope.spec.models:
        if isinstance(model := scope.value(name), Process):
            yield from _of_process(name, model, scope, seed)
        else:
            draw = functools.partial(pictures.plot_variable, model, None, paths=_DRAWS, seed=seed, name=name)
            yield from _picture(f"The law of {name}", draw)


def _of_process(name: str, process: Process, scope: Scope, seed: int | None) -> Iterator[Picture]:
    def draw(ax: Axes) -> None:
        count = 1 if process.labels else 2 if process.fields else _PATHS
        shown, until = stopped_as_asked(scope, process), usual_horizon(scope, process)
        shown.sample(until if shown is process else 20 * until, count, seed).plot(ax)
        ax.set_ylabel(name if ax.get_ylabel() == "value" else ax.get_ylabel(), parse_math=False)

    if isinstance(process, Chain) and state_count(process) in range(2, _MOST_STATES + 1):
        yield from _picture(f"The states and moves of {name}", process.plot)
    yield from _picture(f"A sample of {name}", draw)


def of_outcome(outcome: Outcome, seed: int | None) -> list[Picture]:
    """The law of what is asked about, and the simulation's convergence. Without a check, one of them will do."""
    answer, check = outcome.value, outcome.check
    if not isinstance(answer, Answer) or (check is not None and check.simulated is None):
        return []

    def converge(ax: Axes) -> None:
        if check is not None:
            simulated, reference = check.simulated, check.answer
        else:
            simulated, reference = (answer, None) if answer.estimate else (answer.question.simulate(seed=seed), answer)
        pictures.plot_convergence(simulated, reference, ax, outcome.asked.ask)  # type: ignore[arg-type]

    found = list(_law(answer, outcome, seed))
    if check is not None or not found:
        found += _picture("Independent simulations of growing size", converge)
    return found


def _law(answer: Answer, outcome: Outcome, seed: int | None) -> Iterator[Picture]:
    """Of the variable whose mean, variance or quantile is asked for, or which an event compares with a number."""
    question: Question = answer.question
    estimand, world = question.formula, question.world
    if not isinstance(estimand, Estimand) or len(set(estimand.variables)) != 1:
        return
    subject, is_a_value = estimand.variables[0], not isinstance(estimand, Covariance)
    if isinstance(subject, Comparison) and len(sides := list(filter(is_random, subject.args))) == 1:
        subject, is_a_value = sides[0], False
    if is_condition(subject) or not is_random(subject):
        return
    name = written(subject, world, names=outcome.names)

    def draw(ax: Axes) -> None:
        variable = RandomVariable._of(subject, world, labels_of(subject, world))
        pictures.plot_variable(variable, RandomVariable._of(estimand.given, world), ax, _DRAWS, seed, name, _PATIENCE)
        if is_a_value and math.isfinite(float(answer)):
            ax.axvline(float(answer), color="black", linestyle="--", linewidth=1)

    given = "" if estimand.given == 1 else ", under the condition"
    yield from _picture(f"The law of {name}{given}{'; the dashed line is the answer' * is_a_value}", draw)
