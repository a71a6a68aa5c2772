"""A question's answers over values of its parameters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from sympy import Expr

from procs.display.documents import Tabular
from procs.display.numbers import decimal
from procs.errors import ModelError, NoAnswer, Undefined, UsageError, suggestion
from procs.formulas.numbers import to_float
from procs.formulas.operations import is_list
from procs.formulas.printing import brief
from procs.formulas.trees import parameter_names
from procs.language import routes
from procs.language.answers import Answer
from procs.language.expressions import constant
from procs.language.extras import optional
from procs.model.derivation import Note, Step, Table
from procs.progress import Meter

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

    from procs.language.questions import Question

_MOST_POINTS, _MOST_ROWS = 100_000, 30
_WIDEST = 24  # characters; an exact answer that is longer is shown by its decimal


@attrs.frozen(eq=False, repr=False)
class Sweep(Tabular):
    """It is a sequence of answers, with the last parameter changing fastest. Where there is no answer it holds None."""

    question: Question
    parameters: Mapping[str, tuple[Expr, ...]]  # the values of each
    results: tuple[Answer | str, ...]  # an answer, or why there is none

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> Answer | None:
        if isinstance(position, slice):
            raise UsageError("a sweep takes one position. For several answers, slice list(sweep).")
        return _answer(self.results[position])

    def __iter__(self) -> Iterator[Answer | None]:
        return map(_answer, self.results)

    @property
    def values(self) -> np.ndarray:
        """The answers as floats, with an axis for each parameter; NaN where there is none."""
        floats = [math.nan if answer is None else float(answer) for answer in self]
        return np.reshape(floats, [len(values) for values in self.parameters.values()])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.values, dtype)

    def _rows(self) -> Iterator[tuple[tuple[Expr, ...], Answer | str]]:
        return zip(itertools.product(*self.parameters.values()), self.results, strict=True)

    def _steps(self) -> list[Step]:
        rows = [(*map(brief, point), *_cells(result)) for point, result in itertools.islice(self._rows(), _MOST_ROWS)]
        more = [Note(f"and {len(self) - _MOST_ROWS:,} more")] * (len(self) > _MOST_ROWS)
        return [Note("{}", (repr(self.question),)), Table((*self.parameters, "answer", "method"), tuple(rows)), *more]

    def to_pandas(self) -> pandas.DataFrame:
        """`value`, `error` and `method`, indexed by the parameters."""
        library = optional("pandas")
        levels = [[int(v) if v.is_Integer else to_float(v) for v in values] for values in self.parameters.values()]
        index = library.MultiIndex.from_product(levels, names=list(self.parameters))
        columns = {
            "value": self.values.ravel(),
            "error": [math.nan if answer is None else answer.error for answer in self],
            "method": [answer and answer.method for answer in self],
        }
        return library.DataFrame(columns, index if len(levels) > 1 else index.get_level_values(0))

    def plot(self, ax: Axes | None = None) -> Axes:
        """The answer against the first parameter, with a line for each setting of the others."""
        from procs.display.plots import answers, axes

        first, *others = self.parameters
        curves: dict[str, list[answers.Reading]] = {}
        for (place, *rest), result in self._rows():
            numbers = (float(result), *result.interval()) if isinstance(result, Answer) else (math.nan,) * 3
            setting = ", ".join(f"{name} = {brief(value)}" for name, value in zip(others, rest, strict=True))
            curves.setdefault(setting, []).append(answers.Reading(to_float(place), *numbers))
        ax = axes(ax)
        answers.plot_sweep(curves, first, repr(self.question), ax)
        return ax


def _answer(result: Answer | str) -> Answer | None:
    return result if isinstance(result, Answer) else None


def _cells(result: Answer | str) -> tuple[str, str]:
    if not isinstance(result, Answer):
        return "none", result
    is_long = result.solution is not None and result.value.is_number and len(str(result)) > _WIDEST
    return f"≈ {decimal(result.value)}" if is_long else str(result), result.method


def sweep(question: Question, keywords: Mapping[str, Any]) -> Sweep:
    """A keyword that is no parameter is `method`, or an option of the simulation."""
    known = parameter_names(question.formula, *question.world.formulas)
    swept = {name: listed_values(name, given) for name, given in keywords.items() if name in known}
    settings = {name: given for name, given in keywords.items() if name not in known}
    if stray := [name for name, given in settings.items() if is_list(given)]:
        raise ModelError(f"there is no parameter {stray[0]!r} here.{suggestion(stray[0], known) or ' It has none.'}")
    if not swept:
        raise ModelError(f"sweep() needs values for a parameter, as in sweep({[*known, 'p'][0]}=[0.1, 0.2]).")
    if (count := math.prod(map(len, swept.values()))) > _MOST_POINTS:
        raise ModelError(f"a sweep can have at most {_MOST_POINTS:,} points, and this has {count:,}.")
    # Every point is simulated with one seed, so that chance moves neighbouring answers alike.
    answer = routes.named(settings.pop("method", None), routes.options(**settings))
    questions = [question.subs(**dict(zip(swept, point, strict=True))) for point in itertools.product(*swept.values())]
    results: list[Answer | str] = []
    with (meter := Meter()).running("sweeping", count):
        for one in questions:
            try:
                results.append(answer(one))
            except (NoAnswer, Undefined) as refusal:
                results.append(str(refusal))
            meter.advance(1)
    if not any(isinstance(result, Answer) for result in results):
        raise NoAnswer(f"no point of the sweep has an answer. At the first, {results[0]}")
    return Sweep(question, swept, tuple(results))


def listed_values(name: str, given: Any) -> tuple[Expr, ...]:
    if not is_list(given) or not 0 < len(given) <= _MOST_POINTS:
        raise ModelError(f"{name} needs a list of 1 to {_MOST_POINTS:,} values. To fix it at one, use subs().")
    values = tuple(constant(name, value).formula for value in given)
    if not all(value.is_number for value in values):
        raise ModelError(f"the values of {name} must be numbers.")
    return values
