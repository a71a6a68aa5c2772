"""Questions: stated by `P`, `E` and their kin, and answered only when asked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from sympy import Add, Expr

from procs.display.expressions import written
from procs.errors import ModelError
from procs.formulas.nodes import TRUE, AllOf, Comparison, Less
from procs.formulas.numbers import number
from procs.formulas.requirements import Requirement
from procs.formulas.trees import find
from procs.language import routes
from procs.language.expressions import Expression, constant
from procs.language.variables import event, variable
from procs.model.dynamics import World
from procs.model.query import Correlation, Covariance, Density, Estimand, Mean, QuantileOf, Query

if TYPE_CHECKING:
    from procs.language.answers import Answer, Explanation
    from procs.language.checks import Check
    from procs.language.sweeps import Sweep


class Question(Expression):
    """A number that is asked for. Arithmetic on questions gives a question."""

    _rank = 2
    _noun = "a question"
    _members: ClassVar[tuple[str, ...]] = ("exact",)

    @classmethod
    def _of(
        cls, formula: Expr, world: World, labels: tuple[Any, ...] | None = None, fields: tuple[str, ...] = ()
    ) -> Any:
        return Question._bare(formula, world)

    def __repr__(self) -> str:
        return written(self.formula, self.world)

    def __float__(self) -> float:
        return float(self.solve())

    def _admit(self, other: Expression) -> Expression:
        return other

    def _as_constant(self) -> Expression:
        """Inside a variable, as in `X[1] - E(X[1])`, a question stands for its exact answer."""
        return Expression(number(self.exact()))

    @property
    def _query(self) -> Query:
        return Query(self.formula, self.world)

    def exact(self, assume: Any = None) -> Expr:
        """A sympy formula with no float in it. `assume` states an order among symbols, such as "s < t"."""
        return routes.exact(self, assume).value

    def numeric(self) -> Answer:
        """The answer by a deterministic method, with a bound on its error."""
        return routes.numeric(self)

    def simulate(
        self,
        paths: int | None = None,
        seed: int | None = None,
        within: float | None = None,
        workers: int | None = None,
        on: Any = None,
        *,
        steps: float | None = None,
        burn_in: float | None = None,
    ) -> Answer:
        """The answer by simulation. `within` is the half-width wanted of the 95% interval.

        `workers` is a number of threads. `on` is a Dask client or "gpu", to run the paths there.
        About `X[oo]`, each path is a chain of `steps` steps, of which the first `burn_in` are not used.
        """
        chosen = routes.options(
            paths=paths, seed=seed, within=within, workers=workers, on=on, steps=steps, burn_in=burn_in
        )
        return routes.simulated(self, chosen)

    def solve(self, seed: int | None = None) -> Answer:
        """The exact answer if there is one, else the numeric one, else the simulated one."""
        return routes.best(self, routes.options(seed=seed))

    def check(self, claim: Any = None, **simulation: Any) -> Check:
        """Test the exact or numeric answer against a simulation, and against a claimed answer."""
        from procs.language.checks import check

        return check(self, claim, routes.options(**simulation))

    def sweep(self, /, **values: Any) -> Sweep:
        """The answers over lists of values of parameters. It also takes `method=` and the keywords of `simulate`."""
        from procs.language.sweeps import sweep

        return sweep(self, values)

    def explain(self, format: str = "text", assume: Any = None) -> Explanation:
        """The steps that the exact method took, as "text", "markdown", "latex" or "html"."""
        return routes.exact(self, assume).explain(format)


def _ask(kind: type[Estimand], name: str, variables: list[Any], given: Any, *others: Expression) -> Question:
    if isinstance(given, list | tuple):
        conditions = [event("given=", one) for one in given]
    else:
        conditions = [] if given is None else [event("given=", given)]
    parts = [*(variable(f"{name}()", one) for one in variables), *others]
    formula = kind(*(part.formula for part in parts), AllOf(TRUE, *(one.formula for one in conditions)))
    if any(side.is_extended_real is False for side in _compared_numbers(formula)):
        raise ModelError(f"{name}() compares with a number that is not real. Look for a division by 0, or a root.")
    return Question(formula, World.join(part.world for part in (*parts, *conditions)))


def _compared_numbers(formula: Expr) -> list[Expr]:
    sides = (side for test in find(Comparison | Density, formula) for side in test.args)
    return [term for side in sides for term in Add.make_args(side) if term.is_number]


def P(condition: Any, /, given: Any = None) -> Question:
    """The probability of an event."""
    return _ask(Mean, "P", [event("P()", condition)], given)


def E(value: Any, /, given: Any = None) -> Question:
    """The mean of a variable."""
    return _ask(Mean, "E", [value], given)


def Var(value: Any, /, given: Any = None) -> Question:
    """The variance of a variable."""
    once = variable("Var()", value)
    return _ask(Covariance, "Var", [once, once], given)


def Cov(one: Any, other: Any, /, given: Any = None) -> Question:
    """The covariance of two variables."""
    return _ask(Covariance, "Cov", [one, other], given)


def Corr(one: Any, other: Any, /, given: Any = None) -> Question:
    """The correlation of two variables."""
    return _ask(Correlation, "Corr", [one, other], given)


def Quantile(value: Any, /, level: Any, given: Any = None) -> Question:
    """The least value at which the cdf reaches the level."""
    share = constant("the level", level)
    inside = Requirement(
        "a quantile's level",
        share.formula,
        AllOf(Less(0, share.formula), Less(share.formula, 1)),
        "lie strictly between 0 and 1",
    )
    return _ask(QuantileOf, "Quantile", [value], given, Expression(share.formula, share.world.requiring([inside])))
