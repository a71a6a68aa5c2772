"""Laws on whole numbers."""

from __future__ import annotations

import itertools
from typing import Any

import sympy
from sympy import Expr, S, exp, oo
from sympy.functions.combinatorial.numbers import stirling

from procs.formulas.nodes import AllOf, AtMost, Equal, Less, Maximum, Minimum, Node, Select, Where
from procs.formulas.requirements import Requirement, not_negative, probability, whole
from procs.formulas.symbols import Internal
from procs.formulas.trees import build, contains, power
from procs.laws.continuous import Gamma, Uniform
from procs.laws.draw import Draw
from procs.laws.special import BetaBelow, GammaAbove, GammaBelow

TOTAL_TOLERANCE = sympy.Rational(1, 10**12)
_MANY = 5000  # trials, past which most of a binomial's values are too rare to list


def totals_one(total: Expr) -> Requirement:
    gap = total - 1 if total.is_number or contains(total, Node) else sympy.cancel(total - 1)
    return Requirement("the total of the probabilities", total, AtMost(sympy.Abs(gap), TOTAL_TOLERANCE), "be 1")


class Lattice(Draw):
    is_lattice = True
    is_integer = True


class Tabled(Lattice):
    """A law whose probabilities are given as they are, so that none can overflow."""

    def float_density(self, x: Expr) -> Expr:
        return self.density(x)

    def log_density(self, x: Expr) -> Expr:
        return sympy.log(self.density(x))


class Choice(Tabled):
    """A position 0, 1, …, with one parameter for the probability of each."""

    def requirements(self) -> list[Requirement]:
        each = [probability(f"probability number {k}", weight) for k, weight in enumerate(self.parameters, 1)]
        return [*each, totals_one(sympy.Add(*self.parameters))]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, sympy.Integer(len(self.parameters) - 1)

    def density(self, x: Expr) -> Expr:
        return Select(x, *self.parameters)

    def mgf(self, s: Expr) -> Expr:
        return sympy.Add(*(weight * exp(s * k) for k, weight in enumerate(self.parameters)))

    def from_standard(self) -> Expr:
        uniform = Uniform.fresh(0, 1)
        return sympy.Add(*(AtMost(total, uniform) for total in itertools.accumulate(self.parameters[:-1])))


class Row(Tabled):
    """The next state of a matrix. Parameters: the `TransitionTable` as a payload, and the position of the row."""

    @property
    def table(self) -> Any:
        return self.parameters[0].content

    def requirements(self) -> list[Requirement]:
        return self.table.requirements()

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, sympy.Integer(self.table.size - 1)

    def density(self, x: Expr) -> Expr:
        rows = (Select(x, *self.table.dense_row(k)) for k in range(self.table.size))
        return Select(self.parameters[1], *rows)


class Listed(Tabled):
    """A position in the list of moves that a Python callable gives. Parameters: a `MoveList` payload, and the state."""

    def _ask(self, question: str, *arguments: Expr) -> Expr:
        return self.parameters[0].content.formula(question, *arguments, *self.parameters[1:])

    def requirements(self) -> list[Requirement]:
        least, total = self._ask("least"), self._ask("total")
        return [probability("a move's probability", least), totals_one(total)]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self._ask("count") - 1

    def density(self, x: Expr) -> Expr:
        return self._ask("weight", x)

    def from_standard(self) -> Expr:
        return self._ask("pick", Uniform.fresh(0, 1))


class Binomial(Lattice):
    """Parameters: trials, probability. One trial is Bernoulli's law."""

    def requirements(self) -> list[Requirement]:
        trials, chance = self.parameters
        return [not_negative("Binomial's n", trials), whole("Binomial's n", trials), probability("p", chance)]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.parameters[0]

    def density(self, x: Expr) -> Expr:
        trials, chance = self.parameters
        return build(sympy.binomial, trials, x) * power(chance, x) * power(1 - chance, trials - x)

    def mgf(self, s: Expr) -> Expr:
        trials, chance = self.parameters
        return power(1 - chance + chance * exp(s), trials)

    def from_standard(self) -> Expr | None:
        trials, chance = self.parameters
        if trials.is_Integer and trials <= 8:
            return sympy.Add(*(Less(Uniform.fresh(0, 1), chance) for _ in range(int(trials))))
        return None

    def float_density(self, x: Expr) -> Expr:
        trials, chance = self.parameters
        if trials == 1:
            return Where(Equal(x, 1), chance, 1 - chance)
        return super().float_density(x)

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        trials, chance = self.parameters
        return BetaBelow(trials - x, x + 1, 1 - chance, chance), BetaBelow(x + 1, trials - x, chance, 1 - chance)

    def bulk(self) -> tuple[Expr, Expr]:
        trials, chance = self.parameters
        return _like_a_poisson(self, trials * chance) if trials.is_Integer and trials > _MANY else self.support()

    def certain_value(self) -> Expr:
        trials, chance = self.parameters
        return Where(Equal(trials * chance, 0), 0, Where(Equal(chance, 1), trials, S.NaN))

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        trials, chance = self.parameters
        return Binomial(kind.new(), count * trials, chance)


class DiscreteUniform(Tabled):
    """Parameters: low, high; both are possible."""

    def requirements(self) -> list[Requirement]:
        low, high = self.parameters
        ends = [whole("DiscreteUniform's low", low), whole("DiscreteUniform's high", high)]
        return [*ends, not_negative("DiscreteUniform's high − low", high - low)]

    def support(self) -> tuple[Expr, Expr]:
        return self.parameters[0], self.parameters[1]

    def density(self, x: Expr) -> Expr:
        low, high = self.parameters
        return 1 / (high - low + 1)

    def mgf(self, s: Expr) -> Expr:
        low, high = self.parameters
        return (exp(s * (high + 1)) - exp(s * low)) / ((exp(s) - 1) * (high - low + 1))

    def moment(self, order: int) -> Expr:
        low, high = self.parameters
        x = sympy.Dummy("x")
        total = sympy.bernoulli(order + 1, x) / (order + 1)  # Faulhaber: its differences are the powers
        return sympy.cancel((total.subs(x, high + 1) - total.subs(x, low)) / (high - low + 1))

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        low, high = self.parameters
        return (x - low + 1) / (high - low + 1), (high - x) / (high - low + 1)

    def from_standard(self) -> Expr:
        low, high = self.parameters
        return low + sympy.floor((high - low + 1) * Uniform.fresh(0, 1))


class NegativeBinomial(Lattice):
    """The failures before a number of successes.

    Parameters: successes, probability. One success is the geometric law.
    """

    def requirements(self) -> list[Requirement]:
        successes, chance = self.parameters
        possible = AllOf(Less(0, chance), AtMost(chance, 1))
        return [not_negative("NegativeBinomial's r", successes), Requirement("p", chance, possible, "lie in (0, 1]")]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        successes, chance = self.parameters
        ways = 1 if successes == 1 else build(sympy.binomial, x + successes - 1, x)
        return ways * power(chance, successes) * power(1 - chance, x)

    def mgf(self, s: Expr) -> Expr:
        successes, chance = self.parameters
        return power(chance / (1 - (1 - chance) * exp(s)), successes)

    def mgf_exists(self, s: Expr) -> Expr:
        return Less((1 - self.parameters[1]) * exp(s), 1)

    def from_standard(self) -> Expr:
        successes, chance = self.parameters
        if successes == 1:
            return Where(Less(chance, 1), sympy.floor(-Gamma.fresh(1, 1) / sympy.log(1 - chance)), 0)
        return Where(Equal(successes, 0), 0, Poisson.fresh(Gamma.fresh(successes, 1) * (1 - chance) / chance))

    def log_density(self, x: Expr) -> Expr:
        return Where(Equal(self.parameters[0], 0), Where(Equal(x, 0), 0, -oo), super().log_density(x))

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        successes, chance = self.parameters
        return BetaBelow(successes, x + 1, chance, 1 - chance), BetaBelow(x + 1, successes, 1 - chance, chance)

    def bulk(self) -> tuple[Expr, Expr]:
        successes, chance = self.parameters
        return S.Zero, sympy.ceiling((successes * (1 - chance) + 19 * sympy.sqrt(successes) + 180) / chance)

    def certain_value(self) -> Expr:
        successes, chance = self.parameters
        return Where(Equal(successes * (1 - chance), 0), 0, S.NaN)

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        successes, chance = self.parameters
        return NegativeBinomial(kind.new(), count * successes, chance)


class Poisson(Lattice):
    """Parameter: the mean."""

    def requirements(self) -> list[Requirement]:
        return [not_negative("Poisson's mean", self.parameters[0])]

    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, oo

    def density(self, x: Expr) -> Expr:
        (mean,) = self.parameters
        return exp(-mean) * power(mean, x) / build(sympy.factorial, x)

    def mgf(self, s: Expr) -> Expr:
        return exp(self.parameters[0] * (exp(s) - 1))

    def certain_value(self) -> Expr:
        return Where(Equal(self.parameters[0], 0), 0, S.NaN)

    def sum_of(self, count: Expr, kind: type[Internal]) -> Expr:
        return Poisson(kind.new(), count * self.parameters[0])

    def tails(self, x: Expr) -> tuple[Expr, Expr]:
        return GammaAbove(x + 1, *self.parameters), GammaBelow(x + 1, *self.parameters)

    def bulk(self) -> tuple[Expr, Expr]:
        (mean,) = self.parameters
        return Maximum(sympy.floor(mean - 18 * sympy.sqrt(mean)), 0), sympy.ceiling(mean + 19 * sympy.sqrt(mean) + 60)


class Hypergeometric(Lattice):
    """The marked items among those drawn without replacement. Parameters: population, marked, draws."""

    has_mgf_formula = False

    def requirements(self) -> list[Requirement]:
        population, marked, draws = self.parameters
        counts = {"population": population, "marked": marked, "draws": draws}
        subjects = {f"Hypergeometric's {name}": count for name, count in counts.items()}
        return [
            *(test(subject, count) for subject, count in subjects.items() for test in (not_negative, whole)),
            *(
                Requirement(subject, count, AtMost(count, population), "be at most the population")
                for subject, count in list(subjects.items())[1:]
            ),
        ]

    def support(self) -> tuple[Expr, Expr]:
        population, marked, draws = self.parameters
        return Maximum(draws + marked - population, 0), Minimum(draws, marked)

    def density(self, x: Expr) -> Expr:
        population, marked, draws = self.parameters
        ways = build(sympy.binomial, marked, x) * build(sympy.binomial, population - marked, draws - x)
        return ways / build(sympy.binomial, population, draws)

    def moment(self, order: int) -> Expr:
        """From the means of the falling powers X(X − 1)…, which are 0 once a factor is."""
        population, marked, draws = self.parameters
        total, falling = S.Zero, S.One
        for k in range(order):
            top = (marked - k) * (draws - k)
            if top == 0 or population == k:
                break
            falling *= top / (Maximum(population - k, 1) if contains(population, Draw) else population - k)
            total += stirling(order, k + 1) * falling
        return total

    def bulk(self) -> tuple[Expr, Expr]:
        population, marked, draws = self.parameters
        return _like_a_poisson(self, marked * draws / Maximum(population, 1))

    def certain_value(self) -> Expr:
        low, high = self.support()
        return Where(Equal(low, high), low, S.NaN)


def _like_a_poisson(draw: Draw, mean: Expr) -> tuple[Expr, Expr]:
    """The bulk of a count whose tails are no heavier than those of the Poisson law with its mean."""
    (least, most), (low, high) = draw.support(), Poisson.once(mean).bulk()
    return Maximum(least, low), Minimum(most, high)
