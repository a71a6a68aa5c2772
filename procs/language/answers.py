"""An answer: a value, the method that found it, and how far it can be off."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import attrs
from sympy import Expr

from procs.display.documents import WRITERS
from procs.display.expressions import typeset
from procs.display.latex import digits_latex
from procs.display.numbers import exact_and_decimal, exact_and_decimal_latex, to_its_error, with_error
from procs.errors import ModelError, UsageError, suggestion
from procs.exact.engine import Solution
from procs.formulas.numbers import to_float
from procs.simulation.estimate import Estimate, Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from procs.language.checks import Check


class Explanation(str):
    """A derivation. It is a string, and in a notebook it shows as typeset mathematics."""

    markdown: str
    latex: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return self.markdown


def explanation(derivation: Any, format: str = "text") -> Explanation:
    if format not in WRITERS:
        raise ModelError(f"there is no format {format!r}.{suggestion(format, WRITERS)}")
    result = Explanation(WRITERS[format](derivation))
    result.markdown, result.latex = WRITERS["markdown"](derivation), WRITERS["latex"](derivation)
    return result


@attrs.frozen(eq=False, repr=False)
class Answer:
    """`value` is a sympy expression if `method` is "exact", and a float if it is "numeric" or "simulated".

    `error` is 0, a bound, or a standard error that includes the time step's bias and the unfinished paths.
    """

    value: Any
    method: str
    error: float
    question: Any
    seed: int | None = None
    solution: Solution | None = None
    estimate: Estimate | None = None
    options: Options | None = None  # of the simulation

    def __float__(self) -> float:
        if not isinstance(self.value, float | Expr):
            raise UsageError("this answer is a whole law, not a number. Use its methods, such as .value.mean().")
        if isinstance(self.value, float):
            return self.value
        if self.value.free_symbols:
            names = ", ".join(sorted(map(str, self.value.free_symbols)))
            raise UsageError(
                f"this answer is a formula in {names}. Give values with subs() before asking for a number."
            )
        return to_float(self.value)

    def __format__(self, specification: str) -> str:
        return format(float(self), specification) if specification else str(self)

    def __str__(self) -> str:
        if not isinstance(self.value, float | Expr):
            return repr(self.value)
        if self.solution is not None:
            return exact_and_decimal(self.value)
        return with_error(self.value, self.error) if self.estimate else to_its_error(self.value, self.error)

    def __repr__(self) -> str:
        return f"{self.method} {self}" + (f" ({self.doubt})" if self.doubt else "")

    def _repr_latex_(self) -> str | None:
        if not isinstance(self.value, float | Expr):
            return None
        value = exact_and_decimal_latex(self.value) if self.solution else digits_latex(f"≈ {self}")
        return typeset(self.question.formula, self.question.world, value=rf" {value} \quad \text{{({self.method})}}")

    @property
    def _support(self) -> str:
        """What the value rests on, beyond what `str` shows."""
        if self.estimate is None:
            return "" if self.method == "exact" else f"error at most about {self.error:.1g}"
        unfinished = [f"{self.unfinished:,} unfinished"] * bool(self.unfinished)
        named = {
            "effective size {:,.0f}": self.effective_size,
            "R-hat {:.3f}": self.r_hat,
            "{:.0%} accepted": self.acceptance,
        }
        mixing = [text.format(value) for text, value in named.items() if value is not None]
        facts = [f"{self.paths:,} path{'s' * (self.paths != 1)}", *unfinished, *mixing, f"seed {self.seed}"]
        return ", ".join(facts) + (f"; {self.doubt}" if self.doubt else "")

    @property
    def doubt(self) -> str | None:
        """Why a simulated answer's error bar may be too narrow, if its sample gives a reason."""
        return self.estimate.doubt if self.estimate else None

    @property
    def paths(self) -> int | None:
        """How many were simulated."""
        return self.estimate.paths if self.estimate else None

    @property
    def unfinished(self) -> int | None:
        """How many of the paths had not ended when their steps ran out."""
        return self.estimate.unfinished if self.estimate else None

    @property
    def effective_size(self) -> float | None:
        """For a simulated limit: the number of independent draws that would give the same error."""
        return self.estimate.mixing.effective_size if self.estimate and self.estimate.mixing else None

    @property
    def r_hat(self) -> float | None:
        """For a simulated limit: the rank-normalised split R-hat. It is near 1 if each chain has seen the whole law."""
        return self.estimate.mixing.r_hat if self.estimate and self.estimate.mixing else None

    @property
    def acceptance(self) -> float | None:
        """For the simulated limit of a Metropolis–Hastings chain: the share of its proposals that were accepted."""
        return self.estimate.mixing.acceptance if self.estimate and self.estimate.mixing else None

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval for a simulated answer; for another, the range that its error allows."""
        if not 0 < level < 1:
            raise ModelError(f"the level must lie strictly between 0 and 1, but it is {level}.")
        value, estimate = float(self), self.estimate
        if estimate is None or math.isinf(value):
            return value - self.error, value + self.error
        if estimate.counts is None:
            reach = NormalDist().inv_cdf((1 + level) / 2) * estimate.noise + estimate.bracket
            return value - reach, value + reach
        from scipy.special import betaincinv

        # Clopper and Pearson's interval holds with few hits or none. Unfinished paths count against each end.
        (hits, trials), tail = estimate.counts, (1 - level) / 2
        most = hits + estimate.unfinished
        low = betaincinv(hits, trials - hits + 1, tail) if hits else 0.0
        high = betaincinv(most + 1, trials - most, 1 - tail) if most < trials else 1.0
        return max(0.0, float(low) - estimate.bias), min(1.0, float(high) + estimate.bias)

    def check(self, claim: Any = None, **simulation: Any) -> Check:
        """The check of its question."""
        return self.question.check(*[claim] * (claim is not None), **simulation)

    def plot(self, ax: Axes | None = None) -> Axes:
        """A law's picture; or how a simulated answer settles as the paths grow in number."""
        from procs.language.pictures import plot_convergence

        if not isinstance(self.value, float | Expr):
            return self.value.plot(ax)
        if self.estimate is None:
            raise UsageError("one number makes no picture. Use check().plot(), or the question's sweep().")
        return plot_convergence(self, None, ax)

    def explain(self, format: str = "text") -> Explanation:
        """The derivation of the exact answer."""
        return explanation(self.solution.derivation, format) if self.solution else self.question.explain(format)
