"""Linear rules with normal noise: x' = A·x + b + noise, or dX = (A·X + b) dt + C dW."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs
import sympy
from sympy import Expr, Matrix, S, oo

from procs.errors import Declined, NoLimit
from procs.exact.field import Field, simplified
from procs.exact.integrals import antiderivative, integral_of_pieces
from procs.exact.sequences import closed_form, limit_of
from procs.exact.solver import NotMine, Solver
from procs.formulas.nodes import Less, Node
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, substitute
from procs.laws.continuous import Normal
from procs.laws.draw import Draw
from procs.model.dynamics import Flow

_MOST_COORDINATES = 6


@attrs.frozen(eq=False)
class LinearRule:
    solver: Solver
    states: tuple[State, ...]
    slopes: Matrix
    constant: Matrix
    noise: Matrix  # its covariance, per step or per unit of time
    is_continuous: bool

    @classmethod
    def of_steps(cls, solver: Solver, states: Sequence[State], following: Sequence[Expr]) -> LinearRule:
        draws = [draw for draw in find(Draw, *following) if draw.is_fresh]
        if not all(isinstance(draw, Normal) for draw in draws):
            raise NotMine
        units = {draw: sympy.Dummy() for draw in draws}
        for draw in reversed(draws):
            following = [
                substitute(f, {draw: draw.parameters[0] + draw.parameters[1] * units[draw]}) for f in following
            ]
        lines = _lines(following, [*states, *units.values()])
        loadings = _matrix(lines, list(units.values()))
        constant = Matrix([constant for _, constant in lines])
        if constant.has(TIME) or loadings.has(TIME):
            raise NotMine
        return cls(solver, tuple(states), _matrix(lines, states), constant, loadings * loadings.T, False)._checked()

    @classmethod
    def of_flow(cls, solver: Solver, states: Sequence[State], flow: Flow) -> LinearRule:
        lines = _lines(flow.drift, states)
        loadings = Matrix(len(states), len(flow.noise), lambda i, k: flow.noise[k][i])
        return cls(
            solver, tuple(states), _matrix(lines, states), Matrix([c for _, c in lines]), loadings * loadings.T, True
        )._checked()

    def _checked(self) -> LinearRule:
        if any(contains(slope, Draw) for slope in self.slopes) or self.noise.has(*self.states):
            raise NotMine
        clock = {TIME} if self.is_continuous and self.slopes.is_diagonal() else set()
        if not clock.issuperset(find(State, *self.slopes)):
            raise NotMine
        if len(self.states) > _MOST_COORDINATES and not self.is_additive:
            raise Declined("it has too many linked coordinates")
        return self

    @property
    def is_additive(self) -> bool:
        return bool(self.slopes == (sympy.zeros if self.is_continuous else sympy.eye)(len(self.states)))

    def feels(self, states: Iterable[State]) -> bool:
        """Whether any drift depends on one of these."""
        return any(any(self.slopes[:, self.states.index(state)]) for state in states)

    def advance(self, state: Mapping[State, Expr], start: Expr, end: Expr) -> dict[State, Expr]:
        if end is oo:
            return self.in_the_limit(state)
        self.solver.nonzero(end - start)  # no time, no noise
        carried, shift, covariance = self.over(start, end)
        return self.drawn(self.carry(carried, state) + shift, covariance)

    def carry(self, carried: Matrix, state: Mapping[State, Expr]) -> Matrix:
        """A weight of 0 hides a value that does not exist, as an IID sequence has none at time 0."""
        rows = (zip(row, self.states, strict=True) for row in carried.tolist())
        return Matrix([sympy.Add(*(weight * state[key] for weight, key in row if weight != 0)) for row in rows])

    def in_the_limit(self, state: Mapping[State, Expr]) -> dict[State, Expr]:
        if len(self.states) > 1 and self.is_stable():
            return self.drawn(-self.slopes.LUsolve(self.constant).applyfunc(sympy.cancel), self.stationary_covariance())
        time = sympy.Dummy("t", positive=True, integer=not self.is_continuous or None)
        parts = [
            part.applyfunc(lambda entry: _or_nan(limit_of(self.solver, entry, time)))
            for part in self.over(S.Zero, time)
        ]
        drifts_off = self.is_additive and parts[1].has(S.NaN)  # then a bounded function of it still has a limit
        if parts[2].has(S.NaN) and len(self.states) == 1 and not self.noise.has(TIME) and not drifts_off:
            self.solver.nonzero(*self.noise)
            raise NoLimit("the variance of this process grows without bound, so it has no limit law.")
        if any(part.has(S.NaN) for part in parts):
            raise Declined("not all of its coordinates settle down")
        return self.drawn(self.carry(parts[0], state) + parts[1], parts[2])

    def is_stable(self) -> bool:
        """Hurwitz's test, for a flow that does not change with the time. Symbols are taken to pass it."""
        if not self.is_continuous or any(part.has(TIME) for part in (self.slopes, self.constant, self.noise)):
            return False
        size, terms = len(self.states), dict(enumerate(self.slopes.charpoly(sympy.Dummy()).all_coeffs()))
        table = Matrix(size, size, lambda i, j: terms.get(2 * j - i + 1, 0))
        minors = [*(table[:k, :k].det() for k in range(1, size)), terms[size]]
        return all(self.solver.facts.presume(Less(0, minor)) for minor in minors)

    def stationary_covariance(self) -> Matrix:
        """Lyapunov's equation, A·C + C·Aᵀ + noise = 0."""
        size = len(self.states)
        unknowns = {(i, j): sympy.Dummy() for i in range(size) for j in range(i, size)}
        covariance = Matrix(size, size, lambda i, j: unknowns[min(i, j), max(i, j)])
        change = self.slopes * covariance + covariance * self.slopes.T + self.noise
        (values,) = sympy.linsolve([change[key] for key in unknowns], list(unknowns.values()))
        return covariance.xreplace(dict(zip(unknowns.values(), values, strict=True)))

    def over(self, start: Expr, end: Expr) -> tuple[Matrix, Matrix, Matrix]:
        """The matrix that carries the state, the mean that is added, and the covariance that is added."""
        size, span = len(self.states), end - start
        pairs = size * (size + 1) // 2 + 1
        if not self.is_continuous:
            return (
                self.solved(sympy.eye(size), lambda m: self.slopes * m, size, span),
                self.solved(0 * self.constant, lambda m: self.slopes * m + self.constant, size + 1, span),
                self.solved(
                    sympy.zeros(size),
                    lambda m: self.slopes * m * self.slopes.T + self.noise,
                    pairs,
                    span,
                ),
            )
        lag = sympy.Dummy("lag", positive=True)
        if self.slopes.is_diagonal():
            carried, since = (
                sympy.diag(*map(self.growth(time, end), self.slopes.diagonal())) for time in (start, TIME)
            )
        else:
            lagged = self.solved(sympy.eye(size), lambda m: self.slopes * m, size, lag)
            carried, since = (lagged.xreplace({lag: end - time}) for time in (start, TIME))
            if lagged.has(sympy.sin, sympy.cos) and not (self.constant.has(TIME) or self.noise.has(TIME)):
                return (
                    carried,
                    self.solved(self.constant, lambda m: self.slopes * m, size + 1, span, integrated=True),
                    self.solved(
                        self.noise, lambda m: self.slopes * m + m * self.slopes.T, pairs, span, integrated=True
                    ),
                )
        shift, covariance = (
            part.applyfunc(lambda entry: over_time(self.solver, entry, start, end))
            for part in (since * self.constant, since * self.noise * since.T)
        )
        return carried, shift, covariance

    def growth(self, start: Expr, end: Expr) -> Callable[[Expr], Expr]:
        """What a coordinate with a given slope of its own is multiplied by, between two times."""

        def factor(slope: Expr) -> Expr:
            if contains(slope, Node):
                raise NotMine
            x = sympy.Dummy("t", positive=True)
            total = antiderivative(self.solver, substitute(slope, {TIME: x}), x) if slope.has(TIME) else slope * x
            return sympy.exp(substitute(total, {x: end}) - substitute(total, {x: start}))

        return factor

    def solved(
        self, first: Matrix, following: Callable[[Matrix], Matrix], order: int, span: Expr, integrated: bool = False
    ) -> Matrix:
        """The term at `span` of a sequence of matrices that obeys a recurrence of at most this order.

        In continuous time the terms are derivatives at 0; `integrated` asks for the integral of their function.
        """
        terms = [0 * first, first] if integrated else [first]
        direct = not self.is_continuous and span.is_Integer and span <= 24
        for _ in range(int(span) if direct else 2 * order):
            terms.append(following(terms[-1]).applyfunc(sympy.expand))
        if direct:
            return terms[-1]
        field = Field()
        return Matrix(
            *first.shape,
            lambda i, j: closed_form(
                self.solver, field, [field.element(term[i, j]) for term in terms], span, self.is_continuous, {}
            ),
        )

    def drawn(self, mean: Matrix, covariance: Matrix) -> dict[State, Expr]:
        """A normal vector from independent normals, by the LDLᵀ factors of its covariance."""
        values = mean
        for k in range(len(self.states)):
            variance = simplified(sympy.expand(covariance[k, k]))
            if variance != 0:
                self.solver.nonzero(variance)
                column = (covariance[:, k] / variance).applyfunc(lambda entry: simplified(sympy.expand(entry)))
                column[k] = 1
                values = values + column * Normal.once(0, sympy.sqrt(variance))
                covariance = covariance - column * column.T * variance
                covariance[k, :], covariance[:, k] = sympy.zeros(1, len(self.states)), sympy.zeros(len(self.states), 1)
        return dict(zip(self.states, values, strict=True))


def _or_nan(value: Expr | None) -> Expr:
    return S.NaN if value is None else value


def _lines(formulas: Sequence[Expr], variables: Sequence[Expr]) -> list[tuple[dict[Expr, Expr], Expr]]:
    lines = [line for formula in formulas if (line := linear_parts(formula, variables)) is not None]
    if len(lines) < len(formulas):
        raise NotMine
    return lines


def _matrix(lines: list[tuple[dict[Expr, Expr], Expr]], variables: Sequence[Expr]) -> Matrix:
    return Matrix(len(lines), len(variables), lambda i, j: lines[i][0].get(variables[j], 0))


def over_time(solver: Solver, formula: Expr, start: Expr, end: Expr) -> Expr:
    """The integral of a formula of the time, which may switch at fixed times."""
    if not formula.has(TIME):
        return formula * (end - start)
    x = sympy.Dummy("t", nonnegative=True)
    return integral_of_pieces(solver, formula.xreplace({TIME: x}), x, start, end)
