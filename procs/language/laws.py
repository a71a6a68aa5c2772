"""`Law(v)`: the whole distribution of a variable."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import sympy
from sympy import Expr

from procs.display.expressions import typeset, written
from procs.errors import Declined, FormulaError, ModelError, NoAnswer, NoExactAnswer, suggestion
from procs.exact import engine
from procs.exact.field import simplified
from procs.exact.methods.increments import as_draws
from procs.exact.setting import Request
from procs.exact.solver import Solver
from procs.formulas.nodes import TRUE, Equal, Point, Select, Where
from procs.formulas.numbers import number
from procs.formulas.trees import contains, find, linear_parts, parameters, substitute
from procs.language import routes
from procs.language.answers import Answer, Explanation
from procs.language.checks import AGREE, Check
from procs.language.expressions import Expression, expression
from procs.language.questions import P, Question
from procs.language.tabulated import Tabulated
from procs.language.variables import Described, RandomVariable, event
from procs.laws.draw import Once, redraw
from procs.laws.lattice import Choice
from procs.laws.table import TransitionTable
from procs.model.dynamics import World
from procs.model.monitors import Observation
from procs.model.normal_form import normal_form
from procs.model.spelling import LawOf

_DEFAULT_PATHS = 100_000


@attrs.frozen(eq=False, repr=False)
class Distributed(Described):
    """A law that is known through its methods: `pmf`, `pdf`, `cdf`, `quantile`, `mean`, `variance` and `mgf`."""

    variable: RandomVariable
    given: RandomVariable

    @property
    def _stated(self) -> tuple[Expr, World]:
        return LawOf(self.variable.formula, self.given.formula), World.join([self.variable.world, self.given.world])

    def __repr__(self) -> str:
        return written(*self._stated)

    def _repr_latex_(self) -> str | None:
        return typeset(*self._stated)

    def _described(self) -> tuple[Any, Any]:
        return self.variable, self.given

    def _member(self, name: str) -> Any:
        known = (*Described.METHODS, *["exact"] * hasattr(self, "exact"))
        if name not in known:
            raise FormulaError(f"a law has no .{name} in a formula.{suggestion(name, known)}")
        return getattr(self, name)


class Law(Distributed):
    """The law of a variable, as a question. Its answer is a distribution."""

    _noun = "a whole law"

    def __init__(self, value: Any, /, given: Any = None) -> None:
        variable = RandomVariable._of(sympy.S.Zero, World())._admit(expression(value))
        if isinstance(variable.formula, Point):
            raise ModelError(
                f"Law() needs one variable. Use a coordinate: {', '.join(f'.{f}' for f in variable.fields)}."
            )
        whole = RandomVariable._of(variable.formula, variable.world, variable.labels)
        super().__init__(whole, event("given=", TRUE if given is None else given))

    def subs(self, /, **values: Any) -> Law:
        """The same question with values for parameters."""
        pair = Expression(
            Point(self.variable.formula, self.given.formula), World.join([self.variable.world, self.given.world])
        ).subs(**values)
        return Law(
            RandomVariable._of(pair.formula.args[0], pair.world, self.variable.labels),
            RandomVariable._of(pair.formula.args[1], pair.world),
        )

    @property
    def _numbers(self) -> RandomVariable:
        return RandomVariable._of(self.variable.formula, self.variable.world)

    def _point(self) -> Expr:
        taken = {
            symbol.name
            for symbol in parameters(self.variable.formula, *self.variable.world.formulas, *self.given.world.formulas)
        }
        return sympy.Symbol(next(name for name in ("k", "x", "y", "k_0") if name not in taken))

    def _at_a_point(self) -> Question:
        """The pmf or, for a continuous variable, the cdf."""
        pmf = P(self._numbers == self._point(), given=self.given)
        return pmf if pmf.exact() != 0 else P(self._numbers <= self._point(), given=self.given)

    def exact(self) -> Any:
        """A variable with this law; or, where its values are endless, an object whose methods are exact formulas."""
        if self.given.formula is TRUE and (named := self._named()) is not None:
            return named
        pmf = number(self._at_a_point().exact())
        spikes = [test for test in find(Equal, pmf) if test.has(self._point())]
        pmf = substitute(
            pmf,
            {
                choice: choice.args[0] * choice.args[1]
                for choice in find(Where, pmf)
                if choice.args[0] in spikes and choice.args[2] == 0
            },
        )
        line, places = linear_parts(pmf, spikes), [linear_parts(spike.gap, [self._point()]) for spike in spikes]
        if (
            line is None
            or line[1] != 0
            or simplified(sympy.Add(*line[0].values()) - 1) != 0  # the rest may be at oo, or spread out
            or None in places
            or any(weight.has(self._point()) for weight in line[0].values())
        ):
            return Distributed(self.variable, self.given)
        values = [-place[1] / place[0][self._point()] for place in places if place]
        formula = Select(Choice.once(*(line[0].get(spike, 0) for spike in spikes)), *values)
        return RandomVariable._of(formula, World((), self.variable.world.requirements), self.variable.labels)

    def _named(self) -> RandomVariable | None:
        def task(solver: Solver, formula: Expr, world: World) -> Expr:
            formula = normal_form(formula, world)
            formula = as_draws(solver, formula, world) if contains(formula, Observation) else formula
            if solver.facts.presumed:
                raise Declined("its kind of law depends on a parameter")
            return formula

        try:
            formula, theirs = engine.side_task(task, self.variable.formula, self.variable.world, Request())
        except Declined:
            return None
        return RandomVariable._of(
            redraw(theirs(formula), lambda draw: True, Once),
            World((), self.variable.world.requirements),
            self.variable.labels,
        )

    def explain(self, format: str = "text") -> Explanation:
        """The derivation of its pmf, or of its cdf."""
        return self._at_a_point().explain(format)

    def numeric(self) -> Answer:
        """A law whose methods are numeric where they cannot be exact."""
        lawful = Distributed(self.variable, self.given)
        return Answer(
            lawful,
            "numeric",
            P(self._numbers <= Distributed(self._numbers, self.given).quantile(0.5), given=self.given).numeric().error,
            self,
        )

    def simulate(
        self, paths: int | None = None, seed: int | None = None, workers: int | None = None, on: Any = None
    ) -> Answer:
        """The law of a sample. The error is the standard error of its cdf, at most."""
        chosen = routes.options(paths=_DEFAULT_PATHS if paths is None else paths, seed=seed)
        pair = RandomVariable._of(
            Point(self.variable.formula, self.given.formula),
            World.join([self.variable.world, self.given.world]),
            None,
            ("value", "given"),
        )
        sample = pair.sample(chosen.paths, chosen.seed, workers, on)
        values, counts = np.unique(sample[sample[:, 1] != 0, 0], return_counts=True)
        if not len(values) or np.isnan(values).any():
            raise NoAnswer("no path met the condition, or the variable had no value on some that did.")
        labels = self.variable.labels
        columns = values.astype(np.int64) if labels else np.arange(len(values))
        table = TransitionTable(
            np.array([0, len(values)]), columns, counts / counts.sum(), labels or values[:, None], True
        )
        return Answer(
            Tabulated.of(table, World(), ()), "simulated", 0.5 / float(np.sqrt(counts.sum())), self, chosen.seed
        )

    def solve(self, seed: int | None = None) -> Answer:
        """The exact law if there is one, else the numeric one, else that of a sample."""
        try:
            return Answer(self.exact(), "exact", 0.0, self)
        except NoExactAnswer:
            try:
                return self.numeric()
            except NoAnswer:
                return self.simulate(seed=seed)

    def check(self, **simulation: Any) -> Check:
        """Checks the cdf at three quantiles, and gives the first check that does not agree."""
        numbers = Distributed(self._numbers, self.given)
        levels = dict.fromkeys(numbers.quantile(level) for level in (0.1, 0.5, 0.9))
        checks = [P(self._numbers <= level, given=self.given).check(**simulation) for level in levels]
        return next((one for one in checks if one.verdict != AGREE), checks[0])
